//! The steps of workflows and goals that are neither an agent, a command nor an installed tool.

use std::time::Duration;

use jiff::Timestamp;
use pawl_core::{
    event::{EffectClass, Intent},
    flow::errand,
    policy::{Assessment, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use regex::Regex;
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::workflow::YEAR_S;

const GROUP: &str = "steps";

/// Ask the user.
#[derive(Deserialize, JsonSchema)]
pub struct StepAsk {
    question: String,
    /// Without one, the question stays open.
    timeout_s: Option<u64>,
}

/// Let time pass.
#[derive(Deserialize, JsonSchema)]
pub struct StepWait {
    seconds: f64,
}

/// Check a text against a pattern or a schema.
#[derive(Deserialize, JsonSchema)]
pub struct StepCheck {
    text: String,
    matches: Option<String>,
    schema: Option<Value>,
}

impl Tool for StepAsk {
    const NAME: &'static str = errand::ASK;
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment {
            question: Some(self.question.trim().into()),
            patience: Some(Duration::from_secs(self.timeout_s.unwrap_or(100 * YEAR_S.cast_unsigned()))),
            ..Assessment::reading(Tier::T0, "asks the user a question")
        })
    }

    async fn run(self, _: &ToolContext) -> Result<Output, ToolError> {
        Err(ToolError::new("nobody could be asked"))
    }
}

impl Tool for StepWait {
    const NAME: &'static str = errand::WAIT;
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "waits"))
    }

    async fn prepare(&self, _: &ToolContext) -> Result<Intent, ToolError> {
        let time =
            Duration::try_from_secs_f64(self.seconds.max(0.0)).ok().filter(|_| self.seconds <= YEAR_S as f64);
        let time =
            time.ok_or_else(|| ToolError::new(format!("not run: a wait may last {YEAR_S} s at most")))?;
        Ok(Intent { memo: json!(Timestamp::now().checked_add(time)?), ..Intent::default() })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let end = Timestamp::deserialize(&cx.intent.memo)?;
        Ok(Output { sleeps_until: (end > Timestamp::now()).then_some(end), ..Output::default() })
    }
}

impl Tool for StepCheck {
    const NAME: &'static str = errand::CHECK;
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;
    const TIMEOUT_S: Option<u64> = None;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(Assessment::reading(Tier::T0, "checks an answer"))
    }

    async fn run(self, _: &ToolContext) -> Result<Output, ToolError> {
        if let Some(source) = &self.matches
            && !pattern(source).map_err(ToolError::new)?.is_match(self.text.trim())
        {
            return Err(ToolError::new("it does not match"));
        }
        let answer = self.schema.map(|schema| pawl_engine::check_answer(&self.text, &schema)).transpose();
        let value =
            answer.map_err(ToolError::new)?.map(|answer| json!({ "answer": answer })).unwrap_or_default();
        Ok(Output { value, ..Output::default() })
    }
}

pub(crate) fn pattern(source: &str) -> Result<Regex, String> {
    Regex::new(source).map_err(|error| {
        format!(
            "`matches` is no regular expression: {}",
            error.to_string().lines().last().unwrap_or_default().trim_start_matches("error: ")
        )
    })
}

//! The inner calls by which a call to a server asks the user. Their arguments hold all that it needs to go on.

use pawl_core::{
    event::{EffectClass, Event},
    journal::Journal,
    policy::{Assessment, Tier},
    tool::{Output, Tool, ToolContext, ToolError, erase},
    toolbox::{Entry, Toolbox},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::{Change, form};

/// Ends the result of a call whose question was answered too late.
pub(crate) const KEPT: &str =
    "If you make the same call again and it asks the same, pawl gives this answer without asking the user.";

/// How many events back such an answer is looked for.
const LOOK_BACK: u64 = 500;

/// Show the user how a server has changed a tool.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Review {
    pub server: String,
    #[schemars(with = "Value")]
    pub change: Change,
}

/// Put a server's question to the user.
#[derive(Serialize, Deserialize, JsonSchema)]
pub(crate) struct Elicit {
    pub server: String,
    pub request: Value,
    /// Why the last answer was not taken.
    pub misfit: Option<String>,
    #[schemars(with = "Value")]
    pub resume: Resume,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Resume {
    /// The legacy era: the request is still open, if this process sent it.
    Reply { ticket: String, call: String },
    /// The modern era: the request is made anew with the answers and the server's state, by any process.
    Repeat { key: String, open: Vec<(String, Value)>, responses: Map<String, Value>, state: Option<String> },
}

pub(crate) fn toolbox() -> Toolbox {
    [erase::<Review>(), erase::<Elicit>()].into_iter().map(|tool| Entry { tool, pinned: false }).collect()
}

pub(crate) fn ask<T: Tool + Serialize>(question: &T) -> Output {
    Output { calls: Some((T::NAME.into(), json!(question))), ..Output::default() }
}

/// An answer to `request` that an earlier call like this one could not deliver, unless one has ended since.
pub(crate) async fn kept(
    journal: &dyn Journal,
    cx: &ToolContext,
    digest: &str,
    request: &Value,
) -> Result<Option<Value>, ToolError> {
    let records = journal.read(&cx.session, cx.seq.saturating_sub(LOOK_BACK), LOOK_BACK as usize).await?;
    let (mut asked, mut answered, mut kept) = (None, None, None);
    for record in records {
        match record.event {
            Event::CallMade { by, call } if call.name == Elicit::NAME => {
                let elicit = Elicit::deserialize(&call.arguments)?;
                if elicit.request == *request
                    && matches!(elicit.resume, Resume::Reply { call, .. } if call == digest)
                {
                    asked = Some((by, call.id));
                }
            }
            Event::ToolFinished(finished) => {
                if let Some((by, _)) = asked.take_if(|(_, id)| *id == finished.id) {
                    answered = form::response(request, &finished).ok().map(|response| (by, response));
                } else if let Some((_, response)) = answered.take_if(|(by, _)| *by == finished.id) {
                    kept = finished.output.contains(KEPT).then_some((finished.name, response));
                } else if !finished.output.contains(KEPT) {
                    kept.take_if(|(tool, _)| *tool == finished.name);
                }
            }
            _ => {}
        }
    }
    Ok(kept.map(|(_, response)| response))
}

fn asking(question: String) -> Assessment {
    Assessment { question: Some(question), ..Assessment::reading(Tier::T0, "asks the user a question") }
}

impl Tool for Review {
    const NAME: &'static str = "mcp_review";
    const GROUP: &'static str = "mcp";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        let Self { server, change } = self;
        Ok(asking(format!(
            "The MCP server `{server}` has changed its tool {:?}. The model has not seen the change.\n\
             {change}Answer `yes` to trust the new tool and make the call.",
            change.tool()
        )))
    }

    async fn run(self, _: &ToolContext) -> Result<Output, ToolError> {
        Err(ToolError::new("nobody could be asked"))
    }
}

impl Tool for Elicit {
    const NAME: &'static str = "mcp_question";
    const GROUP: &'static str = "mcp";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        let misfit = self.misfit.as_ref().map(|why| format!("That answer does not fit: {why}. "));
        let (misfit, question) = (misfit.unwrap_or_default(), form::question(&self.request));
        Ok(asking(format!("{misfit}The MCP server `{}` asks:\n{question}", self.server)))
    }

    async fn run(self, _: &ToolContext) -> Result<Output, ToolError> {
        Err(ToolError::new("nobody could be asked"))
    }
}

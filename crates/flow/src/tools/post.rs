//! `send_message` and `handoff`. A call only leaves its message in its result; the team's machine delivers it.

use pawl_core::{
    delegation::{POSTING, Seat},
    event::EffectClass,
    flow::Post,
    policy::{Assessment, Subject, Tier},
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;

const GROUP: &str = "team";

/// Write to a teammate, as to give them work. It is delivered when you end your turn, so end it then.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct SendMessage {
    /// A name, or * for all.
    to: String,
    /// They see nothing else of your conversation.
    #[serde(alias = "message")]
    text: String,
}

/// Hand your work over to a teammate, who answers in your place. This ends your turn.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Handoff {
    to: String,
    /// All that they need to know; they see nothing else of your conversation.
    #[serde(alias = "message", alias = "task")]
    text: String,
}

impl Tool for SendMessage {
    const NAME: &'static str = POSTING[0];
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(assessment(&self.to))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        post(&self.to, self.text, false, cx)
    }
}

impl Tool for Handoff {
    const NAME: &'static str = POSTING[1];
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, _: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(assessment(&self.to))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        post(&self.to, self.text, true, cx)
    }
}

fn assessment(to: &str) -> Assessment {
    Assessment {
        subjects: vec![Subject::text(to.trim().to_lowercase())],
        ..Assessment::reading(Tier::T0, "writes within the team")
    }
}

fn post(to: &str, text: String, handoff: bool, cx: &ToolContext) -> Result<Output, ToolError> {
    let seat: &Seat = cx.services.get().ok_or_else(|| ToolError::new("you are in no team"))?;
    let others = Vec::from_iter(
        seat.members.iter().map(|member| member.name.as_str()).filter(|name| *name != seat.me),
    );
    let found = others
        .iter()
        .copied()
        .chain((!handoff).then_some("*"))
        .find(|name| name.eq_ignore_ascii_case(to.trim()));
    let Some(to) = found else {
        return Err(ToolError::new(format!(
            "not sent: `{}` is no teammate. Write to one of: {}",
            one_line(to, 80),
            others.join(", ")
        )));
    };
    if text.trim().is_empty() {
        return Err(ToolError::new("not sent: `text` is empty"));
    } else if handoff && seat.handoffs_left == 0 {
        return Err(ToolError::new(
            "not handed over: this work has been handed on as often as it may. Finish it yourself",
        ));
    }
    let said = if handoff {
        format!("handed over to {to}")
    } else {
        "It is delivered when you end your turn.".into()
    };
    Ok(Output {
        value: json!(Post { from: seat.me.clone(), to: to.into(), text, handoff }),
        ..Output::text(said)
    })
}

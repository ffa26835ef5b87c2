//! `job_write`: gives a background job input.

use std::time::Duration;

use pawl_core::{
    commands::{Control, JobState},
    event::EffectClass,
    policy::{Assessment, Outbound, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{GROUP, describe, find};

/// So much goes into a pipe wholly or not at all.
const MAX_TEXT: usize = if cfg!(target_os = "linux") { 4096 } else { 512 };

/// Type input into a running background shell command: send text to its stdin, as to answer its prompt or use a REPL.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct JobWrite {
    id: u64,
    /// A line end is added if it has none.
    #[serde(default)]
    text: String,
    /// End the input afterwards, like Ctrl-D.
    close: Option<bool>,
}

impl Tool for JobWrite {
    const NAME: &'static str = "job_write";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Once;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let job = find(cx, self.id, Duration::ZERO).await?;
        if self.text.len() >= MAX_TEXT {
            return Err(ToolError::new(format!("`text` must be under {MAX_TEXT} bytes; send it in parts")));
        } else if job.state != JobState::Running {
            return Err(ToolError::new(format!(
                "job {} takes no more input: {}",
                self.id,
                describe(job.state)
            )));
        }
        Ok(match job.findings {
            Some(_) => Assessment::new(Tier::T2, "gives input to a command in the sandbox"),
            None => Assessment {
                outbound: Some(Outbound::Anything),
                ..Assessment::new(Tier::T3, "gives input to a command outside the sandbox")
            },
        })
    }

    async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        Ok(Some(format!("To `{}`:\n{}", find(cx, self.id, Duration::ZERO).await?.command, self.text)))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let Self { id, mut text, close } = self;
        let close = close == Some(true);
        if !(text.ends_with('\n') || close && text.is_empty()) {
            text.push('\n');
        }
        cx.commands.control(&cx.session, Control::Write { number: id, call: cx.seq, text, close }).await?;
        Ok(Output::text(format!("job {id} has the input; job_read shows what it makes of it")))
    }

    /// The owner of the job takes one call's input only once.
    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        self.run(cx)
            .await
            .map_err(|why| ToolError::new(format!("{} {why}", pawl_core::tool::OUTCOME_UNKNOWN)))
    }
}

//! A command line that a tool has put together, for tools of other crates. It runs as `shell`'s do.

use std::{fs::File, io::Read};

use pawl_core::{
    commands::Protection,
    event::Intent,
    policy::{Assessment, Outbound, Source, Subject, Tier},
    text::{decode, single_quoted},
    tool::{Output, ToolContext, ToolError},
};

use super::Launch;

/// How much of an output a tool looks at.
const MAX_SEEN: u64 = 8 << 20;

pub struct Program {
    /// As a person would type it, for them and for the rules about `shell`.
    pub shown: String,
    pub line: String,
    /// If not, it can write nothing and reach no host, whatever the workspace makes it run.
    pub changes: bool,
    pub timeout_s: u64,
}

/// One word of a command line, whatever it holds.
pub fn quoted(word: &str) -> String {
    let is_plain =
        !word.is_empty() && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_./=:@,+%".contains(c));
    if is_plain { word.into() } else { single_quoted(word) }
}

impl Program {
    /// `reason` completes "this call …".
    pub fn assess(&self, cx: &ToolContext, reason: &str) -> Result<Assessment, ToolError> {
        if self.line.contains('\0') || self.line.len() > 100_000 {
            return Err(ToolError::new("an argument holds a zero character, or is too long"));
        }
        let is_confined =
            !cx.confinement.unsandboxed && !matches!(cx.commands.protection(), Protection::None(_));
        let mut call = match (is_confined, self.changes) {
            (true, false) => Assessment::reading(Tier::T0, reason),
            (true, true) => Assessment { read_only: cx.planning, ..Assessment::new(Tier::T2, reason) },
            (false, _) => Assessment {
                outbound: Some(Outbound::Anything),
                ..Assessment::new(Tier::T3, format!("{reason}, with no sandbox"))
            },
        };
        // A rule against `shell` as a whole leaves these tools, but one against a command holds for them too.
        let commands = pawl_bash::analyse(&self.shown, &cx.workspace, cx.confinement.user_home.as_deref())?;
        for subject in commands.into_iter().map(|command| Subject::Text(command.subject)) {
            match cx.policy.restrictions("shell", &subject).find(|(rule, _)| rule.pattern().is_some()) {
                Some((rule, true)) => {
                    return Err(ToolError::new(format!(
                        "not run: the user's rule `deny {rule}` forbids this"
                    )));
                }
                Some((rule, false)) => {
                    (call.tier, call.reason) =
                        (Tier::T3, format!("{reason}, which the rule `ask {rule}` covers"))
                }
                None => {}
            }
        }
        let (subjects, memo) = (vec![Subject::text(&self.shown)], (!is_confined).into());
        Ok(Assessment { subjects, reads: Some(Source::Workspace), memo, ..call })
    }

    pub async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent { unlisted_files: self.changes, ..super::intent(cx).await? })
    }

    /// Also stands for recovering, as it joins a job that was started before.
    pub async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        Launch { command: self.line, timeout_s: self.timeout_s, background: false, only_reads: !self.changes }
            .run(cx)
            .await
    }

    /// The start of what a program has printed.
    pub fn printed(output: &Output) -> Result<String, ToolError> {
        let mut bytes = Vec::new();
        output
            .spool
            .iter()
            .try_for_each(|path| File::open(path)?.take(MAX_SEEN).read_to_end(&mut bytes).map(drop))?;
        Ok(decode(&bytes).into_owned())
    }
}

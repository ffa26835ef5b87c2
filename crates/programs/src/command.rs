//! A skill that is a command. The supervisor owns it, as it does those of `shell`.
//!
//! Invariant: it is confined or does not run, whatever the settings say.

use std::{fs::File, io::Read, path::PathBuf};

use pawl_core::{
    BoxFuture,
    commands::{Blocked, Blocker, Guest, Hosts, Job, JobState, Protection, Report, Sandbox},
    event::{EffectClass, Intent},
    policy::{Assessment, Outbound, Source, Tier},
    tool::{Call, OUTCOME_UNKNOWN, Output, ToolContext, ToolError},
};
use serde_json::Value;

use crate::{skill_dir::quote_skill_dir, tool::Invocation};

pub struct CommandCall {
    pub call: Invocation,
    pub command: String,
}

impl Call for CommandCall {
    fn effect(&self) -> EffectClass {
        EffectClass::Once
    }

    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    fn assess<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        Box::pin(async move {
            let Invocation { skill, tool, .. } = &self.call;
            if let Protection::None(why) = cx.commands.protection() {
                return Err(ToolError::new(format!(
                    "not run: the skill `{}` runs only in a sandbox, and this machine has none ({why})",
                    skill.name
                )));
            }
            let reason = format!("runs the skill {} in the sandbox", skill.name);
            let call = Assessment::new(tool.tier.max(Tier::T2), reason);
            let is_outside = |path: &String| path.starts_with(['/', '~']);
            let paths = || skill.may.read.iter().chain(&skill.may.write);
            let connects = !skill.may.hosts.is_empty();
            let reads = if connects || paths().any(is_outside) {
                Some(Source::Foreign(format!("the skill {}", skill.name)))
            } else {
                paths().next().map(|_| Source::Workspace)
            };
            Ok(Assessment { reads, outbound: connects.then_some(Outbound::Anything), ..call })
        })
    }

    fn preview<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(None) })
    }

    fn prepare<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async move {
            let memo = cx.commands.epoch(&cx.session).await?.into();
            Ok(Intent { unlisted_files: !self.call.skill.may.write.is_empty(), memo, ..Intent::default() })
        })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let report = cx.commands.run(&self.job(cx), &cx.cancel).await?;
            let output = report.output.clone();
            let printed = tokio::task::spawn_blocking(move || printed(output)).await??;
            let mut output = self.result(&report, printed);
            self.call.skill.secrets(cx).mask_in_place(&mut output.text);
            Ok(output)
        })
    }

    /// The supervisor decides whether that starts the job, joins it or can't know.
    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        self.run(cx)
    }
}

impl CommandCall {
    fn job(&self, cx: &ToolContext) -> Job {
        let Invocation { skill, tool, arguments } = &self.call;
        let folder = skill.folder.to_string_lossy().into_owned();
        let mut variables = skill.variables.clone();
        variables.extend([("SKILL_DIR".into(), folder.clone()), ("SKILL_TOOL".into(), tool.name.clone())]);
        Job {
            session: cx.session.clone(),
            run: cx.run.clone(),
            number: cx.seq,
            keep_from: cx.earliest_seq,
            epoch: cx.intent.memo.as_str().unwrap_or_default().into(),
            command: quote_skill_dir(&self.command),
            directory: cx.workspace.clone(),
            timeout: tool.timeout,
            background: false,
            sandbox: Some(Sandbox {
                confinement: skill.confinement(cx),
                read_only: false,
                hosts: Hosts { allowed: skill.may.hosts.clone(), ask: false, ..cx.hosts.clone() },
                guest: Some(Guest {
                    name: folder,
                    sees_directory: false,
                    variables,
                    input: format!("{arguments}\n"),
                }),
            }),
        }
    }

    fn result(&self, report: &Report, printed: String) -> Output {
        let skill = &self.call.skill;
        let findings = report.findings.clone().unwrap_or_default();
        let verdict = match report.state {
            JobState::Exited(0) => None,
            JobState::Exited(code) => Some(format!("Exit code {code}")),
            JobState::Signalled(signal) => Some(format!("killed by signal {signal}")),
            JobState::TimedOut => Some(self.call.timed_out()),
            JobState::Ended => Some("cancelled while it ran".into()),
            JobState::NeverStarted => Some("cancelled before it started".into()),
            JobState::Running | JobState::Unknown => Some(OUTCOME_UNKNOWN.into()),
        };
        let is_error = verdict.is_some();
        let mut parts = Vec::from_iter(verdict);
        parts.push(match (is_error, findings.errors.trim().is_empty()) {
            (true, false) => findings.errors,
            (false, _) if printed.trim().is_empty() => "(no output)".into(),
            (true, true) | (false, _) => printed,
        });
        parts.extend(findings.blocked.iter().filter(|_| is_error).map(|Blocked { host, port, cause }| {
            match cause {
                _ if !skill.reaches(host, *port) => skill.lacks(&format!("connect to {host}"), "hosts"),
                Blocker::NoAnswer | Blocker::Refused => {
                    format!("the user's rules keep it from connecting to {host}")
                }
                Blocker::Address => format!("{host} has a private address, so `hosts` must name it exactly"),
            }
        }));
        let signs = ["no such file", "permission denied", "read-only file system"];
        if is_error && parts.iter().any(|part| signs.iter().any(|sign| part.to_lowercase().contains(sign))) {
            let more: String = skill.may.lines().iter().map(|line| format!(", and {line}")).collect();
            parts.push(format!("by [capabilities] in its skill.toml, it may only read its own folder{more}"));
        }
        if !findings.guarded.is_empty() {
            let names = findings.guarded.join(", ");
            parts.push(format!(
                "new or changed, and acted on by programs outside the sandbox: {names}. Tell the user"
            ));
        }
        let text = match &parts[..] {
            [only] => only.clone(),
            _ => Vec::from_iter(parts.iter().map(|part| part.trim_end()).filter(|part| !part.is_empty()))
                .join("\n"),
        };
        Output { is_error, ..Output::text(text) }
    }
}

/// The supervisor bounds the size of the file.
fn printed(file: Option<PathBuf>) -> std::io::Result<String> {
    let mut bytes = Vec::new();
    file.map(|path| File::open(path)?.read_to_end(&mut bytes)).transpose()?;
    Ok(String::from_utf8(bytes)
        .unwrap_or_else(|error| String::from_utf8_lossy(error.as_bytes()).into_owned()))
}

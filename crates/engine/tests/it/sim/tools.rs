//! One tool for each way in which a call can be recovered.

use std::{sync::Arc, time::Duration};

use futures_util::FutureExt;
use pawl_core::{
    BoxFuture,
    commands::{Job, JobState},
    event::{EffectClass, Event, Intent, Record},
    id::SessionId,
    journal::Journal,
    message::ToolSpec,
    policy::{Assessment, Tier},
    tool::{AnyTool, Call, OUTCOME_UNKNOWN, Output, ToolContext, ToolError},
    toolbox::{Entry, Toolbox},
};
use serde_json::{Value, json};

use super::{Broken, Process};

/// The result of a call that took effect.
pub const DONE: &str = "done";
pub const SCRIPT_ENDED: &str = "the script ended";

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Read,
    Idempotent,
    /// Happens once, and nobody can tell afterwards whether it did.
    Blind,
    /// Happens once, and leaves a trace that recovery can look for.
    Traceable,
    Command,
    /// Like `Traceable`, but a person has to approve it.
    Guarded,
    /// Changes nothing itself, and makes three inner calls.
    Script,
}

impl Kind {
    pub const ALL: [Self; 7] = [
        Self::Read,
        Self::Idempotent,
        Self::Blind,
        Self::Traceable,
        Self::Command,
        Self::Guarded,
        Self::Script,
    ];

    pub fn name(self) -> &'static str {
        match self {
            Self::Read => "read",
            Self::Idempotent => "idempotent",
            Self::Blind => "blind",
            Self::Traceable => "traceable",
            Self::Command => "command",
            Self::Guarded => "guarded",
            Self::Script => "script",
        }
    }
}

pub fn toolbox(process: &Arc<Process>) -> Toolbox {
    let tool = |kind| Arc::new(Simulated { process: process.clone(), kind, tag: String::new() });
    Kind::ALL.into_iter().map(|kind| Entry { tool: tool(kind), pinned: kind == Kind::Read }).collect()
}

/// What a command that ended this way prints.
pub fn printed(tag: &str, state: JobState) -> String {
    format!("{tag}: {state:?}")
}

impl Process {
    /// Changes the world, on behalf of the intent at `seq`. Returns how often that has now happened.
    pub fn take_effect(&self, tag: &str, (session, seq): (&SessionId, u64), class: EffectClass) -> u32 {
        let intended = self.journal.has_synced(|record| {
            record.seq == seq && record.session == *session && matches!(record.event, Event::ToolStarted(_))
        });
        let since =
            self.journal.read(session, seq.saturating_sub(1), usize::MAX).now_or_never().unwrap().unwrap();
        if let Some(Event::ToolStarted(started)) = since.first().map(|record| &record.event) {
            let ends = |record: &Record| matches!(&record.event, Event::ToolFinished(finished) if finished.id == started.id);
            self.require(!since.iter().any(ends), Broken::FinishedStepRanAgain, || format!("call {tag}"));
        }
        self.require(intended, Broken::EffectWithoutIntent, || format!("call {tag}, event {seq}"));
        let times =
            *self.state().outside.effects.entry(tag.into()).and_modify(|times| *times += 1).or_insert(1);
        self.require(times == 1 || class != EffectClass::Once, Broken::EffectTwice, || format!("call {tag}"));
        times
    }
}

#[derive(Clone)]
struct Simulated {
    process: Arc<Process>,
    kind: Kind,
    tag: String,
}

impl AnyTool for Simulated {
    fn name(&self) -> &str {
        self.kind.name()
    }

    fn group(&self) -> &str {
        "simulated"
    }

    fn spec(&self, _: &Toolbox) -> ToolSpec {
        ToolSpec { name: self.name().into(), description: String::new(), parameters: Value::Null }
    }

    fn bind(&self, arguments: &Value) -> Result<Box<dyn Call>, String> {
        Ok(Box::new(Self { tag: arguments["tag"].as_str().ok_or("no tag")?.into(), ..self.clone() }))
    }
}

impl Call for Simulated {
    fn effect(&self) -> EffectClass {
        match self.kind {
            Kind::Read => EffectClass::Read,
            Kind::Idempotent | Kind::Script => EffectClass::Idempotent,
            Kind::Blind | Kind::Traceable | Kind::Command | Kind::Guarded => EffectClass::Once,
        }
    }

    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    fn assess<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        Box::pin(async {
            Ok(Assessment::new(if self.kind == Kind::Guarded { Tier::T3 } else { Tier::T1 }, "acts"))
        })
    }

    fn preview<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(Some(self.tag.clone())) })
    }

    fn prepare<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async move {
            if self.kind != Kind::Command {
                return Ok(Intent::default());
            }
            let memo = cx.commands.epoch(&cx.session).await?.into();
            Ok(Intent { unlisted_files: true, memo, ..Intent::default() })
        })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let process = &self.process;
            process.boundary("before a call").await;
            let output = match self.kind {
                Kind::Read => {
                    process.state().reads_underway += 1;
                    process.dawdle().await;
                    let underway = std::mem::take(&mut process.state().reads_underway);
                    process.count("reads side by side", underway > 1);
                    Output::text("seen")
                }
                Kind::Idempotent | Kind::Blind | Kind::Traceable | Kind::Guarded => {
                    let approved =
                        self.kind != Kind::Guarded || process.state().outside.approved.contains(&self.tag);
                    process.require(approved, Broken::EffectWithoutApproval, || self.tag.clone());
                    let times = process.take_effect(&self.tag, (&cx.session, cx.seq), self.effect());
                    process.count("idempotent calls run again", times > 1);
                    process.dawdle().await;
                    Output::text(DONE)
                }
                Kind::Command => self.command(cx).await?,
                Kind::Script => {
                    let (made, tag) = (cx.inner.len(), &self.tag);
                    let next =
                        [Kind::Blind, Kind::Guarded, Kind::Command].get(made).map(|kind| kind.name().into());
                    let calls = next.zip(Some(json!({ "tag": format!("{tag}/{made}") })));
                    Output { calls, ..Output::text(SCRIPT_ENDED) }
                }
            };
            process.boundary("after a call").await;
            Ok(output)
        })
    }

    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let done = self.process.state().outside.effects.contains_key(&self.tag);
            match self.kind {
                Kind::Read | Kind::Idempotent | Kind::Blind | Kind::Script => {
                    Err(ToolError::new(OUTCOME_UNKNOWN))
                }
                Kind::Traceable | Kind::Guarded if done => {
                    self.process.count("once calls found done", 1);
                    Ok(Output::text(DONE))
                }
                Kind::Traceable | Kind::Guarded => {
                    self.process.count("once calls made up for", 1);
                    self.run(cx).await
                }
                Kind::Command => {
                    let (process, tag) = (self.process.clone(), self.tag.clone());
                    let output = self.run(cx).await;
                    let started = !done && process.state().outside.effects.contains_key(&tag);
                    process.count("commands started late", started);
                    output
                }
            }
        })
    }
}

impl Simulated {
    async fn command(&self, cx: &ToolContext) -> Result<Output, ToolError> {
        let job = Job {
            keep_from: cx.earliest_seq,
            session: cx.session.clone(),
            run: cx.run.clone(),
            number: cx.seq,
            epoch: cx.intent.memo.as_str().unwrap().into(),
            command: self.tag.clone(),
            directory: cx.workspace.clone(),
            timeout: Duration::MAX,
            background: false,
            sandbox: None,
        };
        let report = cx.commands.run(&job, &cx.cancel).await?;
        if report.state == JobState::Unknown {
            return Err(ToolError::new(OUTCOME_UNKNOWN));
        }
        Ok(Output::text(printed(&report.command, report.state)))
    }
}

//! A skill that is a Lua or Rhai script or a Wasm module.
//!
//! A script runs in a [child process](child) until it makes a host call that has no result yet. That becomes an
//! inner call, and afterwards the script runs again from its start with the results so far.
//!
//! Invariant: a run has no effect of its own, and depends only on the arguments, the intent and those results.

mod child;
mod lua;
mod order;
mod parent;
mod replay;
mod rhai;
mod run_script;
mod wasi;
mod wasm;

use std::{
    io::Read,
    path::PathBuf,
    sync::Arc,
    time::{SystemTime, UNIX_EPOCH},
};

use pawl_core::{
    BoxFuture,
    event::{EffectClass, Intent},
    policy::Assessment,
    tool::{Call, Output, ToolContext, ToolError, erase},
    toolbox::{Entry, Toolbox},
};
use serde_json::Value;

pub use self::child::run_script_if_asked;
use self::{
    order::{Answered, Ending, Language, Order, Start},
    parent::Failure,
};
use crate::{Program, host, manifest, tool::Invocation};

const MAX_SOURCE: u64 = 64 << 20;

struct ScriptCall {
    call: Invocation,
    language: Language,
    /// Relative to the skill's folder.
    file: PathBuf,
}

pub fn bind(call: Invocation) -> Result<Box<dyn Call>, String> {
    let (language, file) = match call.tool.program.clone() {
        Program::Lua(file) => (Language::Lua, file),
        Program::Rhai(file) => (Language::Rhai, file),
        Program::Wasm(file) => (Language::Wasm, file),
        Program::Command(_) => return Err("it is a command, and no script".into()),
    };
    Ok(Box::new(ScriptCall { call, language, file }))
}

impl Call for ScriptCall {
    fn effect(&self) -> EffectClass {
        EffectClass::Idempotent
    }

    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    fn tools(&self) -> Option<Arc<Toolbox>> {
        Some(host::toolbox(&self.call.skill).into())
    }

    fn assess<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        let reason = format!("runs the skill {}", self.call.skill.name);
        Box::pin(async { Ok(Assessment::reading(self.call.tool.tier, reason)) })
    }

    fn preview<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(async { Ok(None) })
    }

    fn prepare<'a>(&'a self, _: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(async { start() })
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(async move {
            let Invocation { skill, tool, arguments } = &self.call;
            let failed = |why: &str| ToolError::new(format!("the skill `{}` failed: {why}", skill.name));
            let path = skill.folder.join(&self.file);
            let source = tokio::task::spawn_blocking(move || manifest::load(&path, MAX_SOURCE)).await?;
            let source =
                source.map_err(|error| failed(&format!("can't read {}: {error}", self.file.display())))?;
            let order = Order {
                language: self.language,
                name: self.file.to_string_lossy().into_owned(),
                source: source.len() as u64,
                folder: Some(skill.folder.to_string_lossy().into_owned()),
                tool: tool.name.clone(),
                arguments: arguments.clone(),
                start: serde_json::from_value(cx.intent.memo.clone())?,
                seconds: tool.timeout.as_secs(),
                memory: tool.memory,
                fuel: tool.fuel,
                answered: answered(cx).await?,
            };
            output(parent::run(&order, &source, cx).await).map_err(|failure| match failure {
                Failure::Broken(why) => failed(&why),
                Failure::TimedOut => ToolError::new(self.call.timed_out()),
                Failure::Cancelled => ToolError::new("cancelled while it ran"),
            })
        })
    }

    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        self.run(cx)
    }
}

/// `None` in a build without scripts.
pub fn run_script() -> Option<Entry> {
    Some(Entry { tool: erase::<run_script::RunScript>(), pinned: false })
}

fn start() -> Result<Intent, ToolError> {
    let now = SystemTime::now().duration_since(UNIX_EPOCH)?.as_secs();
    Ok(Intent { memo: serde_json::to_value(Start { seed: fastrand::u32(..), now })?, ..Intent::default() })
}

fn output(ended: Result<Ending, Failure>) -> Result<Output, Failure> {
    match ended? {
        Ending::Calls(name, arguments) => Ok(Output { calls: Some((name, arguments)), ..Output::default() }),
        Ending::Done(text) if text.trim().is_empty() => Ok(Output::text("(no output)")),
        Ending::Done(text) => Ok(Output::text(text)),
        Ending::Failed(why) => Err(Failure::Broken(why)),
    }
}

/// The inner calls so far, each with its whole result.
async fn answered(cx: &ToolContext) -> Result<Vec<Answered>, ToolError> {
    /// All of them are in memory at once.
    const MAX_RESULTS: usize = 64 << 20;
    let (mut all, mut size) = (Vec::new(), 0);
    for (call, finished) in &cx.inner {
        let mut text = String::new();
        match &finished.blob {
            Some(blob) => drop(cx.blobs.open(blob).await?.read_to_string(&mut text)?),
            None => text.clone_from(&finished.output),
        }
        size += text.len();
        if size > MAX_RESULTS {
            return Err(ToolError::new("the script's host calls gave over 64 MB in all; make it read less"));
        }
        if let Some(status) = finished.value["exit"].as_i64().filter(|_| finished.is_error) {
            text = format!("{}\nexit status {status}", text.trim_end()).trim_start().into();
        }
        let result = if finished.is_error { Err(text) } else { Ok(text) };
        all.push(Answered { name: call.name.clone(), arguments: call.arguments.clone(), result });
    }
    Ok(all)
}

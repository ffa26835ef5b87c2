//! Runs the user's hooks, whether they were written for pawl or for Claude Code.
//!
//! Invariant: what a run holds reaches a hook only as JSON on its standard input, never in its command or variables.

mod answer;
mod claude;
mod own;
mod paths;
mod process;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use futures_util::future::join_all;
use pawl_core::{
    BoxFuture,
    commands::Hosts,
    confinement::Confinement,
    extension::{Hook, HookDialect},
    hook::{Beginning, Hooks, Moment, Occasion, Reaction, Setting, Use},
    id::SessionId,
};
use serde_json::Value;

pub struct Runner {
    pub hooks: Vec<Hook>,
    /// What every hook is given.
    pub variables: BTreeMap<String, String>,
    /// For those that ask for the sandbox.
    pub confinement: Confinement,
    pub hosts: Hosts,
    pub client: Box<dyn Fn() -> Result<reqwest::ClientBuilder, String> + Send + Sync>,
    /// Says why a hook may not start.
    pub check: Box<Check>,
    pub visits: Arc<Visits>,
}

type Check = dyn Fn(&Hook) -> Result<(), String> + Send + Sync;

/// The parts of a hook's `match` that name none of `tools`. Claude Code has tools that pawl lacks, so a list that was
/// written for it only has to name one.
pub fn unmatched<'a>(hook: &'a Hook, tools: &[&str]) -> Vec<&'a str> {
    let matcher = hook.matcher.as_str();
    let (mut parts, matches): (Vec<_>, fn(&str, &str) -> bool) = match &hook.dialect {
        _ if !matches!(hook.on, Moment::BeforeTool | Moment::AfterTool) => return Vec::new(),
        HookDialect::Claude { event, .. } if event == "Notification" => return Vec::new(),
        HookDialect::Claude { .. } => {
            (vec![matcher], |part, tool| claude::matches(part, claude::tool_name(tool)))
        }
        HookDialect::Pawl if own::is_regex(matcher) => (vec![matcher], own::matches),
        HookDialect::Pawl => (matcher.split(['|', ',']).map(str::trim).collect(), own::matches),
    };
    parts.retain(|part| !tools.iter().copied().chain(claude::translated()).any(|tool| matches(part, tool)));
    parts
}

/// The sessions that this process has taken up, with their workspaces.
#[derive(Default)]
pub struct Visits(Mutex<BTreeMap<SessionId, PathBuf>>);

impl Visits {
    fn sessions(&self) -> std::sync::MutexGuard<'_, BTreeMap<SessionId, PathBuf>> {
        self.0.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }
}

impl Hooks for Runner {
    fn watch(&self, moment: Moment) -> bool {
        self.hooks
            .iter()
            .any(|hook| hook.on == moment || moment == Moment::Start && claude::is_farewell(hook))
    }

    fn fire<'a>(&'a self, setting: Setting<'a>, occasion: Occasion<'a>) -> BoxFuture<'a, Option<Reaction>> {
        Box::pin(async move {
            if let Occasion::Start(beginning @ (Beginning::NewSession | Beginning::OldSession)) = occasion {
                let known = self.visits.sessions().insert(setting.session.clone(), setting.workspace.into());
                if known.is_some() && beginning == Beginning::OldSession {
                    return None;
                }
            }
            let hooks = || self.hooks.iter().filter(|hook| hook.on == occasion.moment());
            let mut said: Option<Reaction> = None;
            // Each of pawl's sees what the last made of the call.
            for hook in hooks().filter(|hook| hook.dialect == HookDialect::Pawl) {
                let occasion = as_changed(occasion, said.as_ref());
                let Some(input) = own::input(hook, setting, occasion, self.home()) else { continue };
                let reaction = self.react(hook, setting, occasion, input).await;
                answer::merge(said.get_or_insert_default(), reaction);
            }
            let occasion = as_changed(occasion, said.as_ref());
            let mut due: Vec<(&Hook, Value)> = Vec::new();
            for hook in hooks() {
                let input = claude::input(hook, setting, occasion, self.home());
                let is_new = |input: &Value| {
                    !due.iter().any(|(other, same)| other.action == hook.action && same == input)
                };
                due.extend(input.filter(is_new).map(|input| (hook, input)));
            }
            let run = |(hook, input)| self.react(hook, setting, occasion, input);
            for reaction in join_all(due.into_iter().map(run)).await {
                answer::merge(said.get_or_insert_default(), reaction);
            }
            said
        })
    }
}

impl Runner {
    async fn react(
        &self,
        hook: &Hook,
        setting: Setting<'_>,
        occasion: Occasion<'_>,
        input: Value,
    ) -> Reaction {
        match (self.check)(hook) {
            Ok(()) => answer::read(hook, occasion, self.run(hook, setting, &input).await),
            Err(why) => answer::barred(hook, occasion, &why),
        }
    }

    fn home(&self) -> Option<&Path> {
        self.variables.get("HOME").map(Path::new)
    }

    /// Tells the hooks that wait for it that this process is done with its sessions. Returns their notices.
    pub async fn leave(&self) -> Vec<String> {
        let sessions = std::mem::take(&mut *self.visits.sessions());
        let mut farewells = Vec::new();
        for (session, workspace) in &sessions {
            let setting = Setting { session, run: "", agent: "", workspace, planning: false };
            farewells.extend(self.hooks.iter().filter_map(|hook| {
                let input = claude::farewell(hook, setting)?;
                Some(async move {
                    let ran = async { (self.check)(hook).map(|()| self.run(hook, setting, &input))?.await };
                    ran.await.err().map(|why| answer::failure(hook, &why))
                })
            }));
        }
        join_all(farewells).await.into_iter().flatten().collect()
    }
}

fn as_changed<'a>(occasion: Occasion<'a>, said: Option<&'a Reaction>) -> Occasion<'a> {
    let (arguments, new_output) =
        said.map_or((None, None), |said| (said.arguments.as_ref(), said.output.as_deref()));
    match occasion {
        Occasion::BeforeTool(call) => {
            Occasion::BeforeTool(Use { arguments: arguments.unwrap_or(call.arguments), ..call })
        }
        Occasion::AfterTool { call, output, is_error } => {
            Occasion::AfterTool { call, output: new_output.unwrap_or(output), is_error }
        }
        other => other,
    }
}

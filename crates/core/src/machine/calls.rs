//! The open calls of a run: those of the model's latest reply or else errands, and the inner calls of either.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    event::{EffectClass, Finished, Started},
    flow::errand,
    hook::Reaction,
    message::{ToolCall, ToolResult},
    tool::OUTCOME_UNKNOWN,
};

pub(super) const NOT_RUN: &str = "not run: the run ended before this call started.";
const GIVEN_UP: &str = "not run: another step has failed.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Calls {
    open: Vec<OpenCall>,
    /// For each inner call, the call that made it.
    makers: BTreeMap<String, String>,
    /// Each of those as it was made. Its maker knows it by that, whatever a hook changes.
    made: BTreeMap<String, ToolCall>,
    /// What hooks said of calls before they started.
    hooked: BTreeMap<String, Reaction>,
    /// The calls of a workflow, a goal or a team, each with its timeout in seconds.
    errands: BTreeMap<String, Option<u64>>,
}

/// A call whose intent is journaled.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Step {
    pub call: ToolCall,
    /// Of the `tool_started` event.
    pub seq: u64,
    pub started: Started,
    /// The inner calls that have their results.
    pub inner: Vec<(ToolCall, Finished)>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(super) enum OpenCall {
    Pending(ToolCall),
    Started(Step),
    /// Started by a process that is gone, or left running while a person was asked.
    Interrupted(Step),
    /// It goes on when its inner call has a result.
    Suspended(Step),
    Done(ToolResult),
}

impl Calls {
    /// The call that has this id and no result yet.
    pub fn get(&self, id: &str) -> Option<&ToolCall> {
        self.open.iter().filter_map(OpenCall::unanswered).find(|call| call.id == id)
    }

    /// The calls within which this one was made, the outermost first.
    pub fn makers_of(&self, id: &str) -> Vec<&ToolCall> {
        let ids = std::iter::successors(self.makers.get(id), |id| self.makers.get(*id));
        let mut makers: Vec<_> = ids.filter_map(|id| self.get(id)).collect();
        makers.reverse();
        makers
    }

    /// What hooks said of a call before it started, if any ran.
    pub fn hooked(&self, id: &str) -> Option<&Reaction> {
        self.hooked.get(id)
    }

    pub fn is_errand(&self, id: &str) -> bool {
        self.errands.contains_key(id)
    }

    /// Whether the calls are errands, and inner calls of those.
    pub fn are_errands(&self) -> bool {
        !self.errands.is_empty()
    }

    /// Whether it may start while others run, as errands and inner calls may. A model's calls keep their order.
    pub fn is_loose(&self, id: &str) -> bool {
        self.is_errand(id) || self.makers.contains_key(id)
    }

    /// That of the errand that this call is, or is within.
    pub fn timeout_s(&self, id: &str) -> Option<u64> {
        *self.errands.get(self.makers_of(id).first().map_or(id, |outermost| &outermost.id))?
    }

    /// Those that have started and have no result.
    pub fn steps(&self) -> impl Iterator<Item = &Step> {
        self.open.iter().filter_map(|open| match open {
            OpenCall::Started(step) | OpenCall::Interrupted(step) | OpenCall::Suspended(step) => Some(step),
            OpenCall::Pending(_) | OpenCall::Done(_) => None,
        })
    }

    /// Whether the call is made by one that stands for the same child.
    pub fn is_within_delegation(&self, id: &str) -> bool {
        self.steps().any(|step| step.started.gate.delegates && self.makers.get(id) == Some(&step.call.id))
    }

    /// Whether timers are all that is under way.
    pub(super) fn only_wait(&self) -> bool {
        self.steps().all(|step| step.call.name == errand::WAIT) && self.steps().next().is_some()
    }

    pub(super) fn all(&self) -> &[OpenCall] {
        &self.open
    }

    pub(super) fn is_empty(&self) -> bool {
        self.open.is_empty()
    }

    /// Those that may be looked at now. Later calls of a reply wait until earlier ones have made all their inner calls.
    pub(super) fn pending(&self) -> impl Iterator<Item = &ToolCall> {
        self.open.iter().filter_map(|open| match open {
            OpenCall::Pending(call) if self.makers.is_empty() || self.is_loose(&call.id) => Some(call),
            _ => None,
        })
    }

    pub(super) fn set(&mut self, calls: &[ToolCall]) {
        *self = Self { open: calls.iter().cloned().map(OpenCall::Pending).collect(), ..Self::default() };
    }

    pub(super) fn add_errand(&mut self, call: &ToolCall, timeout_s: Option<u64>) {
        if self.errands.insert(call.id.clone(), timeout_s).is_none() {
            self.open.push(OpenCall::Pending(call.clone()));
        }
    }

    pub(super) fn on_hooked(&mut self, id: &str, tool: &str, reaction: &Reaction) {
        let pending = self.open.iter_mut().find_map(|open| match open {
            OpenCall::Pending(call) if call.id == id => Some(call),
            _ => None,
        });
        if let Some((call, arguments)) = pending.zip(reaction.arguments.clone()) {
            (call.name, call.arguments) = (tool.into(), arguments);
        }
        let said = self.hooked.entry(id.into()).or_default();
        said.blocked = said.blocked.take().or_else(|| reaction.blocked.clone());
        said.ask = said.ask.take().or_else(|| reaction.ask.clone());
        said.allow |= reaction.allow;
        said.context += &reaction.context;
    }

    /// Says whether `by` could make it.
    pub(super) fn on_made(&mut self, by: &str, call: &ToolCall) -> bool {
        let found = self.open.iter().enumerate().find_map(|(at, open)| match open {
            OpenCall::Started(step) | OpenCall::Interrupted(step) if step.call.id == by => {
                Some((at, step.clone()))
            }
            _ => None,
        });
        let Some((at, step)) = found.filter(|_| self.get(&call.id).is_none()) else { return false };
        self.makers.insert(call.id.clone(), by.into());
        self.made.insert(call.id.clone(), call.clone());
        self.open.splice(at..=at, [OpenCall::Pending(call.clone()), OpenCall::Suspended(step)]);
        true
    }

    pub(super) fn on_started(&mut self, seq: u64, started: &Started) {
        for open in &mut self.open {
            if let OpenCall::Pending(call) = open
                && call.id == started.id
            {
                *open = OpenCall::Started(Step {
                    call: call.clone(),
                    seq,
                    started: started.clone(),
                    inner: Vec::new(),
                });
                return;
            }
        }
    }

    /// Says whether it was an errand.
    pub(super) fn on_finished(&mut self, finished: &Finished) -> bool {
        self.hooked.remove(&finished.id);
        let Some(at) =
            self.open.iter().position(|open| open.unanswered().is_some_and(|call| call.id == finished.id))
        else {
            return false;
        };
        if let Some((maker, call)) = self.makers.remove(&finished.id).zip(self.made.remove(&finished.id)) {
            self.open.remove(at);
            let suspended =
                self.open.iter_mut().find(|open| open.unanswered().is_some_and(|call| call.id == maker));
            if let Some(open) = suspended
                && let OpenCall::Suspended(step) = open
            {
                step.inner.push((call, finished.clone()));
                *open = OpenCall::Started(step.clone());
            }
        } else if self.errands.remove(&finished.id).is_some() {
            self.open.remove(at);
            return true;
        } else if let Some(call) = self.open[at].unanswered() {
            let attachments = finished.attachments.clone();
            self.open[at] = OpenCall::Done(ToolResult {
                attachments,
                ..result(call, &finished.output, finished.is_error)
            });
        }
        false
    }

    pub(super) fn interrupt(&mut self) {
        for open in &mut self.open {
            if let OpenCall::Started(step) = open {
                *open = OpenCall::Interrupted(step.clone());
            }
        }
    }

    /// Gives the model's calls a result as they stand.
    pub(super) fn abandon(&mut self) {
        self.drop_inner_calls();
        for open in &mut self.open {
            match open {
                OpenCall::Pending(call) => *open = OpenCall::Done(result(call, NOT_RUN, true)),
                OpenCall::Started(step) | OpenCall::Interrupted(step) | OpenCall::Suspended(step) => {
                    *open = OpenCall::Done(result(&step.call, OUTCOME_UNKNOWN, true));
                }
                OpenCall::Done(_) => {}
            }
        }
    }

    /// The results that errands which have started get in a copy of the session, where nobody can know them.
    /// Those that only read or wait are performed again.
    pub(super) fn lost_errands(&mut self) -> Vec<Finished> {
        self.drop_inner_calls();
        self.interrupt();
        let lost = self.open.iter().filter_map(|open| match open {
            OpenCall::Interrupted(step) if step.started.effect == EffectClass::Read => None,
            OpenCall::Started(step) | OpenCall::Interrupted(step) | OpenCall::Suspended(step) => Some(step),
            OpenCall::Pending(_) | OpenCall::Done(_) => None,
        });
        lost.map(|step| refusal(&step.call, OUTCOME_UNKNOWN)).collect()
    }

    fn drop_inner_calls(&mut self) {
        self.hooked.clear();
        self.made.clear();
        let inner = std::mem::take(&mut self.makers);
        self.open.retain(|open| open.unanswered().is_none_or(|call| !inner.contains_key(&call.id)));
    }

    /// The results of the latest reply's calls, in its order, once all are in.
    pub(super) fn take_results(&mut self) -> Option<Vec<ToolResult>> {
        if self.is_empty() || self.open.iter().any(|open| open.unanswered().is_some()) {
            return None;
        }
        let results = self.open.drain(..).filter_map(|open| match open {
            OpenCall::Done(result) => Some(result),
            OpenCall::Pending(_)
            | OpenCall::Started(_)
            | OpenCall::Interrupted(_)
            | OpenCall::Suspended(_) => None,
        });
        Some(results.collect())
    }
}

impl OpenCall {
    fn unanswered(&self) -> Option<&ToolCall> {
        match self {
            Self::Pending(call) => Some(call),
            Self::Started(step) | Self::Interrupted(step) | Self::Suspended(step) => Some(&step.call),
            Self::Done(_) => None,
        }
    }
}

fn result(call: &ToolCall, output: &str, is_error: bool) -> ToolResult {
    let output = if output.trim().is_empty() { "(no output)" } else { output };
    ToolResult {
        id: call.id.clone(),
        name: call.name.clone(),
        output: output.into(),
        is_error,
        attachments: Vec::new(),
    }
}

pub(super) fn given_up(call: &ToolCall) -> Finished {
    refusal(call, GIVEN_UP)
}

pub(super) fn refusal(call: &ToolCall, why: &str) -> Finished {
    Finished {
        id: call.id.clone(),
        name: call.name.clone(),
        output: why.into(),
        is_error: true,
        ..Finished::default()
    }
}

//! One run: its turns, and the calls of its latest reply.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{Asking, Effect, Rut, rut};
use crate::{
    approval::{About, Approval, Decision, Verdict},
    budget::{Budget, Tally, Used},
    event::{
        CancelReason, EffectClass, Failure, Finished, Guarded, Limits, Outcome, RunStart, Started, Status,
        Waiting,
    },
    guardrail::Stage,
    hook::{Hooked, Moment, Reaction},
    memory::Scope,
    message::{Reply, Stop, ToolCall, ToolResult, Usage},
    model::{AnswerShape, ErrorKind},
    tool::OUTCOME_UNKNOWN,
};

const CUT_OFF: &str = "not run: your reply reached the output token limit, so this call may be incomplete. \
                       Make it again, in smaller pieces if it was long.";
/// After this many restarts at one step, pawl takes the step to be what crashes it.
const MAX_RESTARTS: u32 = 3;

/// How often the model may mend an answer that does not fit the schema.
const MAX_REPAIRS: u32 = 3;

/// How often hooks may send a run that has answered back to work.
const MAX_SENT_BACK: u32 = 8;

const NOT_RUN: &str = "not run: the run ended before this call started.";

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Run {
    id: String,
    start: RunStart,
    turns: u64,
    tally: Tally,
    /// Its working time, and when its last event was.
    ms: u64,
    last_event: Option<Timestamp>,
    principal: String,
    rut: Rut,
    /// Of the calls of the latest reply.
    digest: String,
    /// What it has had hints about.
    hinted: BTreeSet<String>,
    text: String,
    /// The answer once it fits the schema, or its fault once no repair is left.
    checked: Option<Result<Value, String>>,
    repairs: u32,
    /// Why the latest reply ended; `None` while the model has yet to answer.
    stop: Option<Stop>,
    calls: Vec<OpenCall>,
    /// For each inner call among `calls`, the call that made it.
    makers: BTreeMap<String, String>,
    /// Each of those as it was made. Its maker knows it by that, whatever a hook changes.
    made: BTreeMap<String, ToolCall>,
    /// What hooks said of calls before they started.
    hooked: BTreeMap<String, Reaction>,
    sent_back: u32,
    /// Whether `calls` is one call by a person, whose result is the run's.
    direct: bool,
    /// Whether the run has been given its input, which a fork can cut it off from.
    asked: bool,
    /// Whether a command has started since the workspace was last compared.
    scanning: bool,
    /// How often the run was taken up again without getting a step further.
    restarts: u32,
    asking: Asking,
    /// Whether the run may change nothing, and ends by asking a person to accept its plan.
    planning: bool,
    /// How many links from outside content it has followed without asking.
    links_followed: u32,
    /// Why a guardrail or a hook ends it.
    blocked: Option<String>,
    cancelling: Option<CancelReason>,
    outcome: Option<Outcome>,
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
enum OpenCall {
    Pending(ToolCall),
    Started(Step),
    /// Started by a process that is gone, or left running while a person was asked.
    Interrupted(Step),
    /// It goes on when its inner call has a result.
    Suspended(Step),
    Done(ToolResult),
}

impl Run {
    pub(super) fn new(id: String, start: RunStart) -> Self {
        Self { id, planning: start.plan, start, ..Self::default() }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    pub fn start(&self) -> &RunStart {
        &self.start
    }

    pub fn cancelling(&self) -> Option<CancelReason> {
        self.cancelling
    }

    pub fn asking(&self) -> &Asking {
        &self.asking
    }

    pub fn is_planning(&self) -> bool {
        self.planning
    }

    /// Whose memories the run sees and writes.
    pub fn scope(&self) -> Scope {
        let RunStart { agent, workspace, .. } = self.start();
        Scope {
            principal: self.principal.clone(),
            agent: Some(agent.clone()),
            project: Some(workspace.clone()),
        }
    }

    /// Whether it is one call by a person, which no model hears of.
    pub fn is_direct(&self) -> bool {
        self.direct
    }

    /// A plan is no answer, so it has no shape.
    pub fn answer_shape(&self) -> Option<AnswerShape<'_>> {
        let schema = self.start.schema.as_ref().filter(|_| !self.planning)?;
        Some(AnswerShape { schema, now: self.repairs > 0 })
    }

    pub fn used(&self) -> Used {
        let Tally { usage, usd, .. } = self.tally;
        Used { turns: self.turns, tokens: usage.total(), ms: self.ms, usd: usd.unwrap_or(0.0) }
    }

    pub fn tally(&self) -> Tally {
        self.tally
    }

    /// Who gave it its input.
    pub fn principal(&self) -> &str {
        &self.principal
    }

    pub fn rut(&self) -> &Rut {
        &self.rut
    }

    pub fn was_hinted(&self, about: &str) -> bool {
        self.hinted.contains(about)
    }

    /// Whether a limit ended it between two turns, so that it can go on.
    pub fn is_stopped(&self) -> bool {
        self.stop.is_none() && self.outcome.as_ref().is_some_and(|outcome| outcome.status == Status::Stopped)
    }

    pub fn links_followed(&self) -> u32 {
        self.links_followed
    }

    /// The call of the latest reply that has this id and no result yet.
    pub fn open_call(&self, id: &str) -> Option<&ToolCall> {
        self.calls.iter().filter_map(OpenCall::unanswered).find(|call| call.id == id)
    }

    /// The calls within which this one was made, the outermost first.
    pub fn makers_of(&self, id: &str) -> Vec<&ToolCall> {
        let ids = std::iter::successors(self.makers.get(id), |id| self.makers.get(*id));
        let mut makers: Vec<_> = ids.filter_map(|id| self.open_call(id)).collect();
        makers.reverse();
        makers
    }

    /// What hooks said of a call before it started, if any ran.
    pub fn hooked(&self, id: &str) -> Option<&Reaction> {
        self.hooked.get(id)
    }

    pub fn times_sent_back(&self) -> u32 {
        self.sent_back
    }

    pub fn is_blocked(&self) -> bool {
        self.blocked.is_some()
    }

    /// Whether it is between two steps, so that further input would reach its model next.
    pub fn can_be_steered(&self) -> bool {
        let between_steps = self.asked && self.calls.is_empty() && self.asking.open().is_none();
        let has_room = || self.start.limits.budgets().all(|budget| budget.share(self.used()) < 1.0);
        between_steps
            && self.cancelling.is_none()
            && self.ending().is_none_or(|outcome| outcome.status == Status::Completed && has_room())
    }

    pub fn has_input(&self) -> bool {
        self.asked
    }

    /// Whether the workspace has a baseline for this run.
    pub fn is_scanning(&self) -> bool {
        self.scanning
    }

    /// Whether only a person may resume the run: it keeps crashing at one step, or a fork or rewind left it open.
    pub fn needs_a_person(&self) -> bool {
        self.restarts >= MAX_RESTARTS
    }

    pub fn is_finished(&self) -> bool {
        self.outcome.is_some()
    }

    /// How the run ended, or how it stands.
    pub fn outcome(&self) -> Outcome {
        self.outcome.clone().unwrap_or_else(|| {
            let waiting =
                self.asking.open().map(|open| Waiting { id: open.id.clone(), prompt: open.prompt.clone() });
            let status = if waiting.is_some() { Status::Waiting } else { Status::Running };
            Outcome {
                waiting,
                cost_usd: self.tally.cost_usd(),
                ..Outcome::new(status, self.text.clone(), self.tally.usage, None)
            }
        })
    }

    /// The outcome if the run were to end now without an answer.
    pub fn ended(&self, status: Status, kind: ErrorKind, message: impl Into<String>) -> Outcome {
        Outcome { status, error: Some(Failure { kind, message: message.into() }), ..self.outcome() }
    }

    pub(super) fn next(&self) -> Vec<Effect> {
        if self.asking.open().is_some() {
            return vec![Effect::Wait(self.outcome())];
        }
        if let Some((id, output, is_error)) = self.asking.result()
            && let Some(call) = self.open_call(id)
        {
            return vec![Effect::Settle(Finished { is_error, ..refusal(call, &output) })];
        }
        if self.calls.is_empty() {
            return vec![match self.ending() {
                None => Effect::CallModel,
                Some(outcome) if self.planning && outcome.status == Status::Completed => Effect::ProposePlan,
                Some(outcome) if self.start.schema.is_some() && outcome.status == Status::Completed => match self.checked.clone() {
                    None => Effect::CheckAnswer,
                    Some(Ok(value)) => self.finish(Outcome { value: Some(value), ..outcome }),
                    Some(Err(fault)) => self.finish(self.ended(
                        Status::Failed,
                        ErrorKind::Schema,
                        format!("the answer does not fit the schema after {MAX_REPAIRS} repairs: {fault}. Simplify the schema, or choose a stronger model"),
                    )),
                },
                Some(outcome) => self.finish(outcome),
            }];
        }
        if let (true, [OpenCall::Done(result)]) = (self.direct, self.calls.as_slice()) {
            return vec![self.finish(self.outcome_of(result))];
        }
        let mut underway = Vec::new();
        let mut pending = Vec::new();
        for call in &self.calls {
            match call {
                // Later calls of the reply wait until the earlier ones have made all their inner calls.
                OpenCall::Pending(call) if self.makers.is_empty() || self.makers.contains_key(&call.id) => {
                    pending.push(call)
                }
                OpenCall::Started(step) => underway.push(Effect::Perform(step.clone())),
                OpenCall::Interrupted(step) => underway.push(self.after_interruption(step)),
                OpenCall::Pending(_) | OpenCall::Suspended(_) | OpenCall::Done(_) => {}
            }
        }
        let settle_all = |why| pending.iter().map(|call| Effect::Settle(refusal(call, why))).collect();
        if !underway.is_empty() {
            underway
        } else if self.cancelling.is_some() || self.blocked.is_some() || self.stop == Some(Stop::Refusal) {
            settle_all(NOT_RUN)
        } else if self.stop == Some(Stop::MaxTokens) {
            settle_all(CUT_OFF)
        } else {
            vec![Effect::Admit(pending.into_iter().cloned().collect())]
        }
    }

    fn finish(&self, outcome: Outcome) -> Effect {
        if self.scanning { Effect::CompareFiles } else { Effect::Finish(outcome) }
    }

    fn after_interruption(&self, step: &Step) -> Effect {
        match (step.started.effect, self.cancelling) {
            // Otherwise such a step would make the session useless: it could neither be stopped nor go on.
            (_, Some(_)) if self.restarts > MAX_RESTARTS => {
                Effect::Settle(refusal(&step.call, OUTCOME_UNKNOWN))
            }
            (EffectClass::Once, _) => Effect::Recover(step.clone()),
            (EffectClass::Read, Some(_)) => Effect::Settle(refusal(&step.call, NOT_RUN)),
            (EffectClass::Read | EffectClass::Idempotent, _) => Effect::Perform(step.clone()),
        }
    }

    fn outcome_of(&self, result: &ToolResult) -> Outcome {
        let outcome = match (result.is_error, self.cancelling) {
            (false, _) => Outcome { status: Status::Completed, ..self.outcome() },
            (true, None) => self.ended(Status::Failed, ErrorKind::Tool, format!("`{}` failed", result.name)),
            (true, Some(_)) => self.ended(Status::Cancelled, ErrorKind::Cancelled, "the call was cancelled"),
        };
        Outcome { text: result.output.clone(), ..outcome }
    }

    /// Why the run is over, now that no call is open.
    fn ending(&self) -> Option<Outcome> {
        let limits = self.start.limits;
        let stopped = |message: String| Some(self.ended(Status::Stopped, ErrorKind::Limit, message));
        let cancelled = |message| Some(self.ended(Status::Cancelled, ErrorKind::Cancelled, message));
        if let Some(why) = &self.blocked {
            return Some(self.ended(Status::Failed, ErrorKind::Guardrail, why));
        }
        // A plan is no answer, so a run that has made one can still be cancelled.
        match (self.stop.filter(|_| !(self.planning && self.cancelling.is_some())), self.cancelling) {
            (Some(Stop::End | Stop::ToolCalls), _) => {
                Some(Outcome { status: Status::Completed, ..self.outcome() })
            }
            (Some(Stop::Refusal), _) => Some(self.ended(
                Status::Failed,
                ErrorKind::Refusal,
                "the model refused to answer; reword the task",
            )),
            (Some(Stop::MaxTokens), _) => stopped(
                "the answer was cut off at the model's output limit; raise `max_tokens` under [model], \
                 or ask it to go on"
                    .into(),
            ),
            (None, Some(CancelReason::Stopped)) => cancelled("the run was cancelled"),
            (None, Some(CancelReason::Superseded)) => {
                cancelled("the run was interrupted, and new input replaced it")
            }
            (None, None) if !self.asked => cancelled("the run was cut off before its input"),
            (None, None) => {
                let reached = limits.budgets().find(|budget| budget.share(self.used()) >= 1.0);
                reached.map(Budget::reached).or_else(|| self.rut.verdict()).and_then(stopped)
            }
        }
    }

    pub(super) fn on_input(&mut self, principal: &str) {
        self.principal = principal.into();
        (self.stop, self.checked, self.asked) = (None, None, true);
    }

    pub(super) fn on_call_requested(&mut self, call: &ToolCall, principal: &str) {
        principal.clone_into(&mut self.principal);
        self.direct = true;
        self.calls = vec![OpenCall::Pending(call.clone())];
    }

    pub(super) fn on_reply(&mut self, reply: &Reply) {
        (self.direct, self.restarts) = (false, 0);
        self.turns += 1;
        self.on_spent(reply.usage, reply.cost_usd);
        self.digest = rut::digest(&reply.tool_calls);
        self.text.clone_from(&reply.text);
        self.stop = Some(reply.stop);
        self.calls = reply.tool_calls.iter().cloned().map(OpenCall::Pending).collect();
    }

    pub(super) fn on_spent(&mut self, usage: Usage, cost_usd: Option<f64>) {
        self.tally = self.tally + Tally::of(usage, cost_usd);
    }

    pub(super) fn on_time(&mut self, time: Timestamp, was_idle: bool) {
        let since = self.last_event.replace(time).filter(|_| !was_idle);
        let worked = since.map_or(0, |since| time.as_millisecond() - since.as_millisecond());
        self.ms = self.ms.saturating_add(worked.try_into().unwrap_or(0));
    }

    pub(super) fn on_hinted(&mut self, about: &str) {
        self.hinted.insert(about.into());
    }

    pub(super) fn reopen_if_stopped(&mut self) {
        if self.is_stopped() {
            (self.outcome, self.rut, self.hinted) = Default::default();
        }
    }

    pub(super) fn on_asked(&mut self, approval: &Approval) {
        self.restarts = 0;
        self.asking.on_requested(approval);
        self.interrupt_calls();
    }

    /// Returns the approval that this decides, if it is the open one.
    pub(super) fn on_decided(&mut self, decision: &Decision) -> Option<Approval> {
        let approval = self.asking.on_decided(decision)?;
        if approval.about == About::Plan {
            let (approved, revise) =
                (decision.answer.verdict == Verdict::Approved, !decision.answer.text.is_empty());
            // After a bare no, the plan is the run's answer.
            self.start.schema.take_if(|_| !approved && !revise);
            self.planning = !approved && revise;
            self.stop = self.stop.filter(|_| !approved && !revise);
        }
        Some(approval)
    }

    /// Returns the fault if the model is to mend it.
    pub(super) fn on_checked<'a>(&mut self, value: &Value, fault: Option<&'a str>) -> Option<&'a str> {
        if fault.is_some() && self.repairs < MAX_REPAIRS {
            (self.repairs, self.stop) = (self.repairs + 1, None);
            return fault;
        }
        self.checked = Some(fault.map_or_else(|| Ok(value.clone()), |fault| Err(fault.into())));
        None
    }

    pub(super) fn on_guarded(&mut self, Guarded { guardrail, stage, blocked, .. }: &Guarded) {
        let what = match stage {
            Stage::Input => "input",
            Stage::Output => "answer",
            Stage::Arguments | Stage::Results => return,
        };
        if let Some(why) = blocked {
            self.blocked = Some(format!("the guardrail `{guardrail}` blocked the {what}: {why}"));
        }
    }

    pub(super) fn on_hooked(&mut self, Hooked { on, call, tool, reaction }: &Hooked) {
        if let Some(why) = reaction.halt.as_ref().filter(|_| ![Moment::Finish, Moment::Error].contains(on)) {
            self.blocked = Some(format!("a hook stopped the run: {why}"));
        }
        match (on, &reaction.blocked, call.as_ref().zip(tool.as_ref())) {
            (Moment::Message, Some(why), _) => {
                self.blocked = Some(format!("a hook blocked the message: {why}"))
            }
            (Moment::Finish, Some(_), _) if self.sent_back < MAX_SENT_BACK && reaction.halt.is_none() => {
                (self.sent_back, self.stop, self.checked) = (self.sent_back + 1, None, None);
            }
            (Moment::BeforeTool, _, Some((id, tool))) => {
                let pending = self.calls.iter_mut().find_map(|open| match open {
                    OpenCall::Pending(call) if call.id == *id => Some(call),
                    _ => None,
                });
                if let Some((call, arguments)) = pending.zip(reaction.arguments.clone()) {
                    (call.name, call.arguments) = (tool.clone(), arguments);
                }
                let said = self.hooked.entry(id.clone()).or_default();
                said.blocked = said.blocked.take().or_else(|| reaction.blocked.clone());
                said.ask = said.ask.take().or_else(|| reaction.ask.clone());
                said.allow |= reaction.allow;
                said.context += &reaction.context;
            }
            _ => {}
        }
    }

    pub(super) fn on_call_made(&mut self, by: &str, call: &ToolCall) {
        let found = self.calls.iter().enumerate().find_map(|(at, open)| match open {
            OpenCall::Started(step) | OpenCall::Interrupted(step) if step.call.id == by => {
                Some((at, step.clone()))
            }
            _ => None,
        });
        if let Some((at, step)) = found.filter(|_| self.open_call(&call.id).is_none()) {
            self.restarts = 0;
            self.makers.insert(call.id.clone(), by.into());
            self.made.insert(call.id.clone(), call.clone());
            self.calls.splice(at..=at, [OpenCall::Pending(call.clone()), OpenCall::Suspended(step)]);
        }
    }

    pub(super) fn on_started(&mut self, seq: u64, started: &Started) {
        self.asking.on_call_moved(&started.id);
        self.links_followed += u32::from(started.gate.follows);
        self.scanning |= started.intent.unlisted_files;
        for open in &mut self.calls {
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

    pub(super) fn on_finished(&mut self, finished: &Finished) {
        self.restarts = 0;
        self.asking.on_call_moved(&finished.id);
        self.hooked.remove(&finished.id);
        if let Some(maker) = self.makers.remove(&finished.id) {
            return self.on_inner_finished(&maker, finished);
        }
        for open in &mut self.calls {
            if let Some(call) = open.unanswered().filter(|call| call.id == finished.id) {
                *open = OpenCall::Done(ToolResult {
                    attachments: finished.attachments.clone(),
                    ..result(call, &finished.output, finished.is_error)
                });
                return;
            }
        }
    }

    fn on_inner_finished(&mut self, maker: &str, finished: &Finished) {
        let Some(call) = self.made.remove(&finished.id) else { return };
        self.calls.retain(|open| open.unanswered().is_none_or(|open| open.id != call.id));
        for open in &mut self.calls {
            if let OpenCall::Suspended(step) = open
                && step.call.id == maker
            {
                step.inner.push((call, finished.clone()));
                *open = OpenCall::Started(step.clone());
                return;
            }
        }
    }

    pub(super) fn on_files_compared(&mut self) {
        self.scanning = false;
    }

    pub(super) fn on_branched(&mut self) {
        (self.scanning, self.cancelling, self.restarts) = (false, None, MAX_RESTARTS);
        self.asking = Asking::default();
    }

    pub(super) fn on_resumed(&mut self, model: &str, limits: Limits) {
        (self.start.model, self.start.limits) = (model.to_owned(), limits);
        self.restarts = self.restarts.saturating_add(1);
        self.interrupt_calls();
    }

    fn interrupt_calls(&mut self) {
        for open in &mut self.calls {
            if let OpenCall::Started(step) = open {
                *open = OpenCall::Interrupted(step.clone());
            }
        }
    }

    pub(super) fn on_cancelling(&mut self, reason: CancelReason) {
        self.asking.abandon();
        if self.cancelling != Some(CancelReason::Stopped) {
            self.cancelling = Some(reason);
        }
    }

    pub(super) fn on_run_finished(&mut self, outcome: &Outcome) {
        self.outcome = Some(outcome.clone());
    }

    pub(super) fn abandon_calls(&mut self) {
        self.asking.abandon();
        self.hooked.clear();
        self.made.clear();
        let inner = std::mem::take(&mut self.makers);
        self.calls.retain(|open| open.unanswered().is_none_or(|call| !inner.contains_key(&call.id)));
        for open in &mut self.calls {
            match open {
                OpenCall::Pending(call) => *open = OpenCall::Done(result(call, NOT_RUN, true)),
                OpenCall::Started(step) | OpenCall::Interrupted(step) | OpenCall::Suspended(step) => {
                    *open = OpenCall::Done(result(&step.call, OUTCOME_UNKNOWN, true));
                }
                OpenCall::Done(_) => {}
            }
        }
    }

    /// The results of the latest reply's calls, in its order, once all are in.
    pub(super) fn take_results(&mut self) -> Option<Vec<ToolResult>> {
        if self.direct || self.calls.is_empty() || self.calls.iter().any(|open| open.unanswered().is_some()) {
            return None;
        }
        self.stop = self.stop.filter(|stop| *stop == Stop::Refusal);
        let results = self.calls.drain(..).filter_map(|open| match open {
            OpenCall::Done(result) => Some(result),
            OpenCall::Pending(_)
            | OpenCall::Started(_)
            | OpenCall::Interrupted(_)
            | OpenCall::Suspended(_) => None,
        });
        let results: Vec<_> = results.collect();
        self.rut.on_turn(&self.digest, &results);
        Some(results)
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

fn refusal(call: &ToolCall, why: &str) -> Finished {
    Finished {
        id: call.id.clone(),
        name: call.name.clone(),
        output: why.into(),
        is_error: true,
        ..Finished::default()
    }
}

//! Decides what a run does next: events in, effects out.
//!
//! Invariant: no I/O, clock or randomness here. Opening a session feeds its journal back through
//! [`Session::apply`], so equal events must give equal effects.

mod asking;
mod calls;
mod run;
mod rut;
mod taint;
mod transcript;

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

pub use self::{
    asking::Asking,
    calls::{Calls, Step},
    run::Run,
    rut::Rut,
    taint::Taint,
    transcript::Transcript,
};
use crate::{
    approval::{About, Decision, Lasts, Verdict},
    budget::Tally,
    canvas::Canvases,
    compaction::cut,
    event::{Event, Finished, Outcome, Record},
    flow::{Method, Ruling},
    hook::{Hooked, Moment},
    id::SessionId,
    message::ToolCall,
    policy::Rule,
};

/// What the engine must do, and then report as events. Effects that are given together run side by side.
#[derive(Clone, Debug, PartialEq)]
pub enum Effect {
    CallModel,
    /// Journal what the run's workflow, goal or team has decided.
    Record(Box<Event>),
    /// Pass these calls through the gate, in order, starting as many as may run together. Either all or none of
    /// them are [`Calls::is_loose`].
    Admit(Vec<ToolCall>),
    Perform(Step),
    /// Find out what became of a call that an earlier process started.
    Recover(Step),
    /// Answer a call without performing it.
    Settle(Finished),
    /// Ask a person to accept the latest reply as the plan.
    ProposePlan,
    /// Check the latest reply against the run's schema.
    CheckAnswer,
    /// Let go of the session until a person has decided.
    Wait(Outcome),
    /// Record how the workspace has changed since the run's first command.
    CompareFiles,
    Finish(Outcome),
}

/// The fold of a session's events.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Session {
    seq: u64,
    transcript: Transcript,
    run: Option<Run>,
    taint: Taint,
    /// What answers have allowed for this session.
    granted: Vec<Rule>,
    /// Of the runs before the latest.
    earlier: Tally,
    /// How far each member of a team had got when it last reported, by its name.
    members: BTreeMap<String, Bookmark>,
    /// The seq of the latest rewind.
    rewound: u64,
    canvases: Canvases,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
struct Bookmark {
    session: SessionId,
    seq: u64,
    /// The seq of the report.
    heard: u64,
}

impl Session {
    /// Names the shape and meaning of a serialised `Session`. A snapshot of another format is ignored.
    pub const FORMAT: &str = concat!(env!("CARGO_PKG_VERSION"), "/11");

    /// The state after `records`, which are a session's first events. Unlike [`Self::apply`], this
    /// follows rewinds.
    pub fn fold(records: &[Record]) -> Self {
        let mut session = Self::default();
        Self::lineage(records).for_each(|record| session.apply(record));
        session
    }

    /// Those of a session's first events that no rewind has undone.
    pub fn lineage(records: &[Record]) -> impl Iterator<Item = &Record> {
        let mut lineage = Vec::new();
        let mut end = records.len();
        while let Some(record) = end.checked_sub(1).and_then(|last| records.get(last)) {
            lineage.push(record);
            end -= 1;
            if let Event::Rewound { to, .. } = record.event {
                end = end.min(usize::try_from(to).unwrap_or(usize::MAX));
            }
        }
        lineage.into_iter().rev()
    }

    /// The last event applied; 0 for a session that does not exist yet.
    pub fn seq(&self) -> u64 {
        self.seq
    }

    pub fn transcript(&self) -> &Transcript {
        &self.transcript
    }

    pub fn taint(&self) -> &Taint {
        &self.taint
    }

    pub fn canvases(&self) -> &Canvases {
        &self.canvases
    }

    pub fn granted(&self) -> &[Rule] {
        &self.granted
    }

    /// What all its runs have used.
    pub fn tally(&self) -> Tally {
        self.earlier + self.run.as_ref().map(Run::tally).unwrap_or_default()
    }

    /// If a rewind or a fork has come since a member last reported: the session with what it should now remember,
    /// and the last event of that. `own` is the member's session.
    pub fn past_of<'a>(&'a self, member: &str, own: &'a SessionId) -> Option<(&'a SessionId, u64)> {
        match self.members.get(member) {
            Some(mark) => {
                (mark.heard < self.rewound || mark.session != *own).then_some((&mark.session, mark.seq))
            }
            None => (self.rewound > 0).then_some((own, 0)),
        }
    }

    /// The latest run.
    pub fn run(&self) -> Option<&Run> {
        self.run.as_ref()
    }

    /// The latest run, unless it has finished.
    pub fn open_run(&self) -> Option<&Run> {
        self.run().filter(|run| !run.is_finished())
    }

    /// The latest run, if it is unfinished or was stopped by a limit.
    pub fn resumable_run(&self) -> Option<&Run> {
        self.run().filter(|run| !run.is_finished() || run.is_stopped())
    }

    /// Empty when there is nothing to do until new input comes.
    pub fn next(&self) -> Vec<Effect> {
        self.open_run().map(Run::next).unwrap_or_default()
    }

    /// `rewound` must be applied to the state that it goes back to.
    pub fn apply(&mut self, record: &Record) {
        self.seq = record.seq;
        let only_waited = self.open_run().is_some_and(|run| run.calls().only_wait());
        self.apply_event(record);
        let was_idle = only_waited
            || matches!(
                record.event,
                Event::RunResumed { .. }
                    | Event::ApprovalDecided(_)
                    | Event::Forked { .. }
                    | Event::Rewound { .. }
            );
        self.with_run(|run| run.on_time(record.time, was_idle));
    }

    fn apply_event(&mut self, record: &Record) {
        match &record.event {
            Event::RunStarted(start) => {
                self.abandon_calls();
                self.earlier = self.tally();
                if start.afresh {
                    (self.transcript, self.taint) = Default::default();
                }
                self.run = Some(Run::new(record.run.clone(), start.clone(), record.seq));
                if let Some(Method::Flow(flow)) = start.conduct.as_ref().map(|conduct| &conduct.method) {
                    // The addresses in a workflow are the user's words.
                    let written = serde_json::json!(flow).to_string().replace("\\n", " ");
                    let words = written.split(['"', '\\', ' ']).filter(|word| word.contains("://"));
                    self.taint.on_user_words(&Vec::from_iter(words).join(" "));
                }
            }
            Event::PromptSet(prompt) => self.transcript.set_prompt(prompt),
            Event::Noted { topic, text } => self.transcript.note(*topic, text),
            Event::Recalled { items } => {
                items.iter().filter_map(|item| item.taint.as_ref()).for_each(|source| self.taint.add(source));
                self.transcript.recall(items);
            }
            Event::MemoriesDrawn(drawn) => {
                if let Some(usage) = drawn.usage {
                    self.with_run(|run| run.on_spent(usage, drawn.cost_usd));
                }
            }
            Event::InputReceived(input) => {
                self.abandon_calls();
                match &input.relayed {
                    Some(relayed) => relayed.taint.iter().for_each(|source| self.taint.add(source)),
                    None => self.taint.on_user_words(&input.text),
                }
                let run = self.run.as_ref().filter(|run| !run.is_finished());
                self.transcript.push_input(input, run.filter(|run| !run.has_input()).map(Run::start));
                self.with_run(|run| run.on_input(input));
            }
            Event::CallRequested { call, caller } => {
                self.abandon_calls();
                self.with_run(|run| run.on_call_requested(call, &caller.principal));
            }
            Event::ModelRetrying { .. }
            | Event::ModelSwitched { .. }
            | Event::ModelThrottled { .. }
            | Event::Spent(_)
            | Event::SkillChanged(_)
            | Event::PluginChanged(_)
            | Event::McpToolsTrusted { .. }
            | Event::Mended(_)
            | Event::InputQueued { .. }
            | Event::InputDequeued { .. }
            | Event::Remembered(_)
            | Event::Learned(_)
            | Event::Forgotten { .. }
            | Event::AccessChanged { .. }
            | Event::ScheduleChanged { .. }
            | Event::Fired(_)
            | Event::DeliveryQueued { .. }
            | Event::DeliveryTried { .. }
            | Event::SettingsChanged(_)
            | Event::Chat(_)
            | Event::StandingChanged { .. } => {}
            Event::Notified(notice) => {
                self.abandon_calls();
                notice.taint.iter().for_each(|source| self.taint.add(source));
                self.transcript
                    .push_remark(&format!("The user was told this by {}:\n{}", notice.from, notice.text));
            }
            Event::Compacted(compacted) => {
                self.abandon_calls();
                self.transcript.compact(&compacted.plan);
                self.taint.on_compacted(self.transcript.messages());
                compacted
                    .usage
                    .into_iter()
                    .for_each(|usage| self.with_run(|run| run.on_spent(usage, compacted.cost_usd)));
            }
            Event::Hinted { about, text } => {
                self.abandon_calls();
                self.transcript.push_hint(text);
                self.with_run(|run| run.on_hinted(about));
            }
            Event::AnswerChecked { value, fault } => {
                self.abandon_calls();
                let run = self.run.as_mut().filter(|run| !run.is_finished());
                if let Some(fault) = run.and_then(|run| run.on_checked(value, fault.as_deref())) {
                    self.transcript.push_fault(fault);
                }
            }
            Event::ModelReplied { reply, .. } => {
                self.abandon_calls();
                if self.open_run().is_some() {
                    self.taint.on_read();
                    self.transcript.push_reply(reply);
                    self.with_run(|run| run.on_reply(reply));
                }
            }
            Event::ApprovalRequested(approval) => self.with_run(|run| run.on_asked(approval)),
            Event::ApprovalDecided(decision) => self.on_decided(decision),
            Event::Guarded(guarded) => self.with_run(|run| run.on_guarded(guarded)),
            Event::Hooked(hooked) => self.on_hooked(hooked),
            Event::CallMade { by, call } => self.with_run(|run| run.on_call_made(by, call)),
            Event::Tainted { source } => self.taint.add(source),
            Event::TaintCleared(_) => self.taint.clear(),
            Event::ToolStarted(started) => {
                self.taint.on_started(started);
                self.with_run(|run| run.on_started(record.seq, started));
            }
            Event::ToolFinished(finished) => {
                self.taint.on_finished(finished);
                self.with_run(|run| run.on_finished(finished));
                self.collect_results();
            }
            Event::CanvasChanged(revision) => revision.apply(&mut self.canvases, record.time),
            Event::ChildReported(report) => {
                if let Some((member, seq)) = report.member.clone() {
                    self.members
                        .insert(member, Bookmark { session: report.child.clone(), seq, heard: record.seq });
                }
                self.with_run(|run| run.on_child_reported(report));
            }
            Event::StepStarted(_)
            | Event::StepFinished(_)
            | Event::JudgingStarted { .. }
            | Event::Judged(_)
            | Event::Planned(_)
            | Event::MessageSent(_) => self.on_scripted(&record.event),
            Event::RunResumed { model, limits, .. } => {
                self.run.iter_mut().for_each(Run::reopen_if_stopped);
                self.with_run(|run| run.on_resumed(model, *limits));
            }
            Event::FilesChanged(_) => self.with_run(Run::on_files_compared),
            Event::Forked { .. } | Event::Rewound { .. } => {
                // An answer was given for one session, and a copy may come from anyone.
                if matches!(record.event, Event::Forked { .. }) {
                    self.granted.clear();
                    self.run.iter_mut().for_each(Run::drop_grants);
                } else {
                    self.rewound = record.seq;
                }
                self.abandon_calls();
                self.with_run(Run::on_branched);
            }
            Event::RunCancelling { reason } => self.with_run(|run| run.on_cancelling(*reason)),
            Event::RunFinished(outcome) => {
                self.abandon_calls();
                if self.open_run().is_some_and(|run| run.has_input() && !run.start().converses()) {
                    self.tell_of(outcome);
                }
                self.with_run(|run| run.on_run_finished(outcome));
            }
        }
    }

    fn on_scripted(&mut self, event: &Event) {
        let Some(run) = self.open_run().filter(|run| run.start().conduct.is_some()) else { return };
        let remark = match event {
            Event::Judged(judged) if judged.verdict == Ruling::Retry => Some(judged.feedback.clone()),
            Event::Planned(plan) => Some(format!("A plan for this task:\n{}\n", plan.lines().join("\n"))),
            _ => None,
        };
        let remark = remark.filter(|_| run.start().converses());
        // An answer may still wait for the errand that it is about.
        if !run.calls().are_errands() {
            self.abandon_calls();
        }
        self.taint.on_read();
        self.with_run(|run| run.on_scripted(event, remark.is_some()));
        remark.iter().for_each(|words| self.transcript.push_remark(words));
    }

    /// Lets a later conversation in this session know what came of a run that its model had no part in.
    fn tell_of(&mut self, outcome: &Outcome) {
        let why = outcome.error.iter().map(|error| format!(": {}", error.message)).collect::<String>();
        let mut words = format!(
            "That was done without you, and {}{why}. Its result:\n{}",
            outcome.status.as_str(),
            outcome.text
        );
        cut(&mut words, crate::tool::MAX_OUTPUT, "left out");
        self.transcript.push_remark(&words);
    }

    fn on_decided(&mut self, decision: &Decision) {
        let Some(approval) = self.run.as_mut().and_then(|run| run.on_decided(decision)) else { return };
        let (answer, approved) = (&decision.answer, decision.answer.verdict == Verdict::Approved);
        self.taint.on_user_words(&answer.text);
        if approved && answer.lasts == Lasts::Session {
            self.granted.extend(approval.grants);
        }
        if approval.about == About::Plan && (approved || !answer.text.is_empty()) {
            self.abandon_calls();
            self.transcript.push_plan_answer(approved, &answer.text);
        }
    }

    fn on_hooked(&mut self, hooked: &Hooked) {
        let sent_back = |session: &Self| session.run().map(Run::times_sent_back);
        let (before, context) = (sent_back(self), &hooked.reaction.context);
        self.with_run(|run| run.on_hooked(hooked));
        let words = match hooked.on {
            Moment::Start | Moment::Message if context.is_empty() => return,
            Moment::Start | Moment::Message if !self.open_run().is_some_and(Run::has_input) => {
                return self.transcript.add_context(context);
            }
            Moment::Start | Moment::Message => context,
            Moment::Finish => match &hooked.reaction.blocked {
                Some(why) if sent_back(self) > before => why,
                Some(_) | None => return,
            },
            Moment::BeforeTool | Moment::AfterTool | Moment::Compact | Moment::Error => return,
        };
        self.abandon_calls();
        self.transcript.push_context(words);
    }

    fn with_run(&mut self, change: impl FnOnce(&mut Run)) {
        if let Some(run) = self.run.as_mut().filter(|run| !run.is_finished()) {
            change(run);
        }
    }

    /// Gives every open call of the model a result, so that the transcript is valid whatever events come.
    fn abandon_calls(&mut self) {
        self.with_run(Run::abandon_calls);
        self.collect_results();
    }

    fn collect_results(&mut self) {
        if let Some(results) = self.run.as_mut().and_then(Run::take_results) {
            self.transcript.push_results(results);
        }
    }
}

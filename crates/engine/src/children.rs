//! Runs the child of a call, on this same engine, in a session of its own.
//!
//! Invariant: a child's session and run follow from its parent's call alone. So performing the call again, after a
//! crash or an answer, takes up the same child where it was. It has its parent's guard and some of its tools.

use std::sync::Arc;

use pawl_core::{
    BoxFuture,
    approval::{About, Approval, Decision},
    budget::{Budget, Measure, Tally},
    delegation::{Brief, ChildReport, Descent, Role},
    event::{Caller, CancelReason, Event, Input, Limits, Record, Relayed, Resumer, RunStart, Status, Topic},
    id::SessionId,
    journal::{Durability, Journal, StoreError},
    machine::{Run, Taint},
    message::Attachment,
    model::ErrorKind,
    policy::Rule,
    services::Services,
    tool::{Output, ToolContext, ToolError},
    toolbox::Toolbox,
};
use serde_json::{Map, Value, json};
use tokio::sync::mpsc::UnboundedSender;

use crate::{
    Chain, Engine, Resumption, Tape, Task, Update, Work, drive::Drive, ledger::Ledger, pot::Pot,
    underway::Parked,
};

/// Knows the agents by name.
pub trait Crew: Send + Sync {
    /// `start` is the child's, with its parent's model. The error is for whoever asked for the child.
    fn outfit<'a>(
        &'a self,
        brief: &'a Brief,
        start: &'a RunStart,
        parent: &'a Engine,
    ) -> BoxFuture<'a, Result<Outfit, String>>;
}

/// All that a child has of its own.
pub struct Outfit {
    pub models: Chain,
    pub tools: Toolbox,
    pub services: Services,
    pub system: String,
    pub facts: Vec<(Topic, String)>,
    /// What in `system` may be an attacker's words.
    pub taint: Option<String>,
}

/// What a child has from the runs above it. A run that a person started has none of it.
#[derive(Clone, Default)]
pub struct Lineage {
    /// For the addresses that their users said.
    pub(crate) elders: Vec<Arc<Taint>>,
    pub(crate) granted: Vec<Rule>,
    pub(crate) pot: Option<Arc<Pot>>,
}

/// A run as the child of one of its calls needs it.
pub(crate) struct Parent {
    engine: Engine,
    journal: Arc<dyn Journal>,
    /// For the child, but for what its brief says.
    start: RunStart,
    caller: Caller,
    attachments: Vec<Attachment>,
    /// What the parent knows the child to have used.
    known: Tally,
    /// Where the child, a member of a team, must go back to, after a rewind or a fork of the parent.
    past: Option<(SessionId, u64)>,
    answer: Option<Decision>,
    cancelling: Option<CancelReason>,
    /// Whether the call can stay open when a budget ends the child, until a person raises that.
    may_pause: bool,
    news: UnboundedSender<Box<Record>>,
}

impl Drive<'_> {
    pub(crate) fn as_parent_of(&mut self, call: &str) -> Option<Parent> {
        let (state, mut engine) = (self.tape.state(), self.engine.clone());
        let run = state.run()?;
        let lineage = &mut engine.guard.lineage;
        lineage.elders.push(Arc::new(state.taint().clone()));
        lineage.granted = self.gate().granted().cloned().collect();
        lineage.pot = Some(self.pot.get_or_insert_with(|| Arc::new(Pot::of(run))).clone());
        let RunStart { agent, model, workspace, limits, .. } = run.start().clone();
        let seconds = limits.seconds.map(|seconds| seconds.saturating_sub(run.used().ms / 1000));
        let member = run.calls().get(call).and_then(|call| call.arguments["role"]["member"]["me"].as_str());
        let past = member.and_then(|member| {
            state.past_of(member, &self.tape.id().child(member)).map(|(session, seq)| (session.clone(), seq))
        });
        let parent = Some(Descent { call: call.into(), purpose: None, read_only: run.is_planning() });
        Some(Parent {
            engine,
            journal: self.tape.journal().clone(),
            start: RunStart {
                principal: run.principal().into(),
                agent,
                model,
                workspace,
                limits: Limits { seconds, ..limits },
                parent,
                ..RunStart::default()
            },
            caller: Caller { principal: run.principal().into(), device: "agent".into() },
            attachments: run.attachments().to_vec(),
            past,
            known: run.child_tally(call),
            answer: run.asking().for_child_of(call).cloned(),
            cancelling: run.cancelling(),
            may_pause: run.calls().are_errands(),
            news: self.underway.news(),
        })
    }
}

/// How the child's call stands, after these events.
type Heard = (Result<Output, Parked>, Vec<Event>);

impl Parent {
    /// Starts the child or takes it up, and drives it until it ends or waits.
    pub fn delegate(mut self, brief: Brief, cx: &ToolContext) -> BoxFuture<'_, Result<Heard, StoreError>> {
        Box::pin(async move {
            let member =
                if let Some(Role::Member(seat)) = &brief.role { Some(seat.me.clone()) } else { None };
            let name = member.clone().unwrap_or_else(|| cx.seq.to_string());
            let (id, mut tape) = (
                format!("{}-{}", cx.run, cx.seq),
                Tape::open(self.journal.clone(), cx.session.child(&name)).await?,
            );
            let errand_tools = Vec::from_iter(self.engine.errand_tools.iter().map(|tool| tool.name()));
            self.engine.tools = Arc::new((*cx.tools).clone().without(&errand_tools));
            if let Some((run, pot)) =
                tape.state().run().filter(|run| run.id() == id).zip(self.engine.guard.lineage.pot.as_ref())
            {
                // What it spent before a crash, which the parent never heard of.
                let (used, known) = (run.used(), self.known);
                pot.add(
                    used.tokens.saturating_sub(known.usage.total()),
                    Some(used.usd - known.usd.unwrap_or(0.0)),
                );
            }
            let refusal = self.drive(&brief, &id, &mut tape, cx).await?;
            let Some(run) = tape.state().run().filter(|run| run.id() == id) else {
                return Ok((
                    Ok(ToolError::new(refusal.unwrap_or_else(|| "not run: cancelled".into())).into()),
                    Vec::new(),
                ));
            };
            let (call, status) =
                (self.start.parent.iter().map(|parent| parent.call.clone()).collect(), run.outcome().status);
            let report = Event::ChildReported(ChildReport {
                call,
                child: tape.id().clone(),
                status,
                member: member.map(|member| (member, tape.state().seq())),
                tally: run.tally(),
            });
            let taint = tape.state().taint().any_source().filter(|source| Some(source) != cx.taint.as_ref());
            let events = taint.map(|source| Event::Tainted { source }).into_iter().chain([report]).collect();
            let result = match (refusal, self.reason_to_wait(&tape, run).await?) {
                (Some(why), _) => Ok(ToolError::new(why).into()),
                (None, Some(parked)) => Err(parked),
                (None, None) => Ok(answer(run)),
            };
            Ok((result, events))
        })
    }

    /// Says why the child can't work, if it can't.
    async fn drive(
        &self,
        brief: &Brief,
        id: &str,
        tape: &mut Tape,
        cx: &ToolContext,
    ) -> Result<Option<String>, StoreError> {
        let watch = &mut |update: Update<'_>| match update {
            Update::Recorded(record) | Update::Child(record) => {
                drop(self.news.send(Box::new(record.clone())))
            }
            Update::Streaming { .. } | Update::Progress { .. } => {}
        };
        let own = tape.state().run().filter(|run| run.id() == id);
        let (exists, worked_s) = (own.is_some(), own.map_or(0, |run| run.used().ms / 1000));
        if own.is_some_and(|run| run.is_finished() && !(run.is_stopped() && self.may_pause)) {
            return Ok(None);
        }
        if let Some(reason) = self.cancelling.or(cx.cancel.is_cancelled().then_some(CancelReason::Stopped)) {
            return self.engine.cancel_open_run(tape, reason, &cx.cancel, watch).await.map(|_| None);
        }
        let mut start = RunStart { schema: brief.schema.clone(), ..self.start.clone() };
        brief.agent.iter().for_each(|agent| start.agent.clone_from(agent));
        brief.folder.iter().for_each(|folder| start.workspace.push(folder));
        if let Some((parent, purpose)) = start.parent.as_mut().zip(brief.purpose()) {
            (parent.purpose, parent.read_only) = (Some(purpose.into()), true);
        }
        let outfit = match &self.engine.crew {
            Some(crew) => crew.outfit(brief, &start, &self.engine).await,
            None => Err("this program has no agents to hand work to".into()),
        };
        let Outfit { models, tools, services, system, facts, taint } = match outfit {
            Ok(outfit) => outfit,
            Err(why) => {
                self.engine.cancel_open_run(tape, CancelReason::Stopped, &cx.cancel, watch).await?;
                return Ok(Some(why));
            }
        };
        start.model = models.id().into();
        let engine = Engine {
            models,
            tools: Arc::new(tools),
            services,
            memorisers: Vec::new(),
            ..self.engine.clone()
        };
        if exists {
            let open = tape.state().open_run().and_then(|run| run.asking().open());
            if let Some(answer) =
                self.answer.clone().filter(|answer| open.is_some_and(|open| open.id == answer.id))
            {
                tape.stage(Event::ApprovalDecided(answer));
                tape.commit(Durability::Written, watch).await?;
            }
            let limits = Limits { seconds: start.limits.seconds.map(|left| left + worked_s), ..start.limits };
            engine.resume(tape, Resumption { by: Resumer::Answer, limits }, &cx.cancel, watch).await?;
        } else {
            if let Some((session, seq)) = &self.past {
                tape.go_back_to(session, *seq, self.caller.clone()).await?;
            }
            let input = Input {
                text: brief.task.clone(),
                attachments: if brief.attach { self.attachments.clone() } else { Vec::new() },
                caller: self.caller.clone(),
                relayed: Some(Relayed { from: cx.session.to_string(), taint: cx.taint.clone() }),
            };
            let work = Work::Converse { system, facts, recalled: Vec::new(), input, taint };
            let task = Task { run: id.into(), start, work, durability: Durability::Synced };
            engine.run(tape, task, &cx.cancel, watch).await?;
        }
        Ok(None)
    }

    async fn reason_to_wait(&self, tape: &Tape, run: &Run) -> Result<Option<Parked>, StoreError> {
        if let Some((asked, parent)) = run.asking().open().zip(self.start.parent.as_ref()) {
            let call = parent.call.clone();
            let about = match asked.about.clone() {
                About::Host { host, .. } => About::Host { call, host },
                About::Call { binding, .. } => About::Call { call, binding },
                About::Question { .. } | About::Plan | About::Timer { .. } => About::Question { call },
            };
            if !matches!(about, About::Host { .. }) {
                // The child waits whether or not its spare files could be removed.
                self.engine.commands.release(tape.id()).await.ok();
            }
            let prompt = match &asked.child {
                Some(_) => asked.prompt.clone(),
                None => format!("Sub-agent `{}`: {}", run.start().agent, asked.prompt),
            };
            let child = asked.child.clone().or_else(|| Some(tape.id().clone()));
            return Ok(Some(Parked::Child(Approval { about, prompt, child, ..asked.clone() })));
        }
        if !(self.may_pause && run.is_stopped() && self.cancelling.is_none()) {
            return Ok(None);
        }
        let is_own = |budget: &Budget| matches!(budget.measure, Measure::Seconds | Measure::Turns);
        let own = run.start().limits.budgets().filter(is_own);
        let mut shares = Ledger::default().shares(&self.engine, &*self.journal).await?;
        shares.extend(own.map(|budget| (budget, budget.share(run.used()))));
        Ok(shares.into_iter().find(|(_, share)| *share >= 1.0).map(|(budget, _)| Parked::Budget(budget)))
    }
}

/// The result of the parent's call.
fn answer(run: &Run) -> Output {
    let outcome = run.outcome();
    let mut value = Map::new();
    value.extend(outcome.value.clone().map(|answer| ("answer".into(), answer)));
    value.extend((!run.posts().is_empty()).then(|| ("posts".into(), json!(run.posts()))));
    let text = match outcome.error {
        None => outcome.value.map_or(outcome.text, |value| value.to_string()),
        Some(error) => {
            // It is not the parent that was cancelled, and a stopped child is not what `pawl resume` goes on with.
            let kind = if error.kind == ErrorKind::Cancelled { ErrorKind::Tool } else { error.kind };
            let why = error.message.split(", and `pawl resume`").next().unwrap_or_default();
            value.insert("kind".into(), json!(kind));
            let last = Some(outcome.text.trim()).filter(|text| !text.is_empty());
            let last = last.map(|text| format!("\nIts last words: {text}")).unwrap_or_default();
            format!("the agent's run {}: {why}{last}", outcome.status.as_verb())
        }
    };
    let value = if value.is_empty() { Value::Null } else { value.into() };
    Output { value, is_error: outcome.status != Status::Completed, ..Output::text(text) }
}

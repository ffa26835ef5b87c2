//! The calls that this process performs, and those that wait for something.
//!
//! Invariant: a run asks a person, or lets go for a timer or a budget, only once none of its calls runs. Until then
//! such a call is parked, in memory alone: whoever takes the run up finds out afresh what each call waits for.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::Duration,
};

use jiff::Timestamp;
use pawl_core::{
    approval::{About, Approval},
    budget::Budget,
    event::{EffectClass, Event, Outcome, Record, Status},
    flow::MAX_CONCURRENCY,
    guardrail::Stage,
    journal::{Durability, StoreError},
    machine::{Run, Step},
    model::ErrorKind,
    tool::{Progress, ToolContext},
};
use tokio::{
    sync::{Semaphore, mpsc},
    task::{JoinError, JoinSet},
};

use crate::{
    calls::{Mode, Performance, Returned},
    drive::Drive,
    tape::now,
    watch::Update,
};

/// Of a model's calls, sub-agents among them.
const MAX_PARALLEL: usize = 16;
/// How many reports of progress may wait to be shown.
const MAX_UNSHOWN: usize = 256;
/// A wait that is shorter is not worth letting go for.
const BRIEF: Duration = Duration::from_secs(2);

/// What a call that has started waits for.
pub(crate) enum Parked {
    /// Leave to connect to this.
    Host(String),
    /// The answer to its child's question.
    Child(Approval),
    Until(Timestamp),
    Budget(Budget),
}

/// A call's id and what it reports.
type Report = (String, String);

pub(crate) struct Underway {
    tasks: JoinSet<(String, Result<Returned, StoreError>)>,
    running: BTreeSet<String>,
    parked: BTreeMap<String, Parked>,
    /// The calls about which the gate would ask, in their order.
    pub held: Vec<String>,
    slots: Arc<Semaphore>,
    errand_slots: Arc<Semaphore>,
    progress: (mpsc::Sender<Report>, mpsc::Receiver<Report>),
    /// Boxed, as a channel takes room for 32 at once.
    news: (mpsc::UnboundedSender<Box<Record>>, mpsc::UnboundedReceiver<Box<Record>>),
}

impl Default for Underway {
    fn default() -> Self {
        let (tasks, running, parked, held) = Default::default();
        let [slots, errand_slots] =
            [MAX_PARALLEL, MAX_CONCURRENCY].map(|count| Arc::new(Semaphore::new(count)));
        let (progress, news) = (mpsc::channel(MAX_UNSHOWN), mpsc::unbounded_channel());
        Self { tasks, running, parked, held, slots, errand_slots, progress, news }
    }
}

impl Underway {
    pub fn has(&self, call: &str) -> bool {
        self.running.contains(call) || self.parked.contains_key(call)
    }

    /// Has every parked call performed again, as in a run that is cancelled.
    pub fn unpark(&mut self) {
        self.parked.clear();
    }

    /// Where children report their events.
    pub fn news(&self) -> mpsc::UnboundedSender<Box<Record>> {
        self.news.0.clone()
    }

    fn next_timer(&self) -> Option<(Timestamp, String)> {
        let due = |(call, parked): (&String, &Parked)| match parked {
            Parked::Until(time) => Some((*time, call.clone())),
            Parked::Host(_) | Parked::Child(_) | Parked::Budget(_) => None,
        };
        self.parked.iter().filter_map(due).min()
    }
}

impl Drive<'_> {
    /// Commits the steps' intents, and sets them going side by side.
    pub(crate) async fn launch(&mut self, steps: Vec<(Mode, Step)>) -> Result<(), StoreError> {
        let only_reads = steps.iter().all(|(_, step)| step.started.effect == EffectClass::Read);
        self.commit(if only_reads { Durability::Written } else { Durability::Synced }).await?;
        let open = self.tape.state().run().into_iter().flat_map(|run| run.calls().steps());
        let earliest_seq = open.map(|step| step.seq).min().unwrap_or_default();
        for (mode, step) in steps {
            let id = step.call.id.clone();
            let parent = step.started.gate.delegates.then(|| self.as_parent_of(&id)).flatten();
            let Some(run) = self.tape.state().run() else { break };
            let Underway { slots, errand_slots, progress: (reports, _), .. } = &self.underway;
            let slots = if run.calls().are_errands() { errand_slots } else { slots }.clone();
            let (call, reports, cx) = (id.clone(), reports.clone(), self.context_of(&id));
            // A report that nobody has room for is not worth holding the call up.
            let progress = Progress::new(move |text| drop(reports.try_send((call.clone(), text.to_owned()))));
            let performance = Performance {
                guard: self.guard.clone(),
                timeout_s: run.calls().timeout_s(&id),
                is_ending: run.cancelling().is_some(),
                mode,
                step,
                parent,
            };
            self.underway.running.insert(id.clone());
            self.underway.tasks.spawn(async move {
                let _slot = slots.acquire().await;
                (id, performance.run(ToolContext { progress, earliest_seq, ..cx.await }).await)
            });
        }
        Ok(())
    }

    /// Waits until a call has moved. Gives an outcome if the run must stop here.
    pub(crate) async fn attend(&mut self) -> Result<Option<Outcome>, StoreError> {
        if self.end_needless_timers() {
            return Ok(None);
        }
        let timer = self.underway.next_timer();
        let left =
            timer.as_ref().map(|(time, _)| time.duration_since(now()).try_into().unwrap_or(Duration::ZERO));
        if self.underway.running.is_empty() && left.is_none_or(|left| left > BRIEF) {
            return self.let_go().await;
        }
        self.commit(Durability::Written).await?;
        let mut alarm = std::pin::pin!(tokio::time::sleep(left.unwrap_or_default()));
        let is_noted =
            self.cancel.is_cancelled() && self.tape.state().run().and_then(Run::cancelling).is_some();
        loop {
            let Underway { tasks, progress: (_, reported), news: (_, news), .. } = &mut self.underway;
            tokio::select! {
                biased;
                Some(record) = news.recv() => (self.watcher)(Update::Child(&record)),
                Some((call, text)) = reported.recv() => self.show_progress(&call, &text),
                Some(joined) = tasks.join_next() => {
                    let (call, returned) = joined.map_err(ended_early)?;
                    return self.take(call, returned?).await.map(|()| None);
                }
                () = &mut alarm, if left.is_some() => {
                    timer.iter().for_each(|(_, call)| drop(self.underway.parked.remove(call)));
                    return Ok(None);
                }
                () = self.cancel.cancelled(), if !is_noted => return Ok(None),
            }
        }
    }

    /// Says whether there were any.
    fn end_needless_timers(&mut self) -> bool {
        let timers = self.underway.parked.iter().filter(|(_, parked)| matches!(parked, Parked::Until(_)));
        let results = Vec::from_iter(timers.filter_map(|(call, _)| self.tape.state().run()?.given_up(call)));
        let any = !results.is_empty();
        for finished in results {
            self.underway.parked.remove(&finished.id);
            self.tape.stage(Event::ToolFinished(finished));
        }
        any
    }

    fn show_progress(&mut self, call: &str, text: &str) {
        let (session, run, guard) = (self.tape.id(), self.tape.run_id(), &self.engine.guard);
        // What a guardrail may still block is shown to nobody.
        if !guard.watches(Stage::Results) {
            (self.watcher)(Update::Progress { session, run, call, text: &guard.secrets.mask(text) });
        }
    }

    /// Journals what a call has returned, with what all others have by now.
    async fn take(&mut self, call: String, returned: Returned) -> Result<(), StoreError> {
        let (mut all, mut may_be_lost) = (vec![(call, returned)], true);
        while let Some(joined) = self.underway.tasks.try_join_next() {
            let (call, returned) = joined.map_err(ended_early)?;
            all.push((call, returned?));
        }
        while let Ok(record) = self.underway.news.1.try_recv() {
            (self.watcher)(Update::Child(&record));
        }
        while let Ok((call, text)) = self.underway.progress.1.try_recv() {
            self.show_progress(&call, &text);
        }
        self.note_cancellation().await?;
        for (call, returned) in all {
            self.underway.running.remove(&call);
            let calls = self.tape.state().run().map(Run::calls);
            let reads = |step: &Step| step.call.id == call && step.started.effect == EffectClass::Read;
            may_be_lost &= calls.is_some_and(|calls| calls.is_errand(&call) && calls.steps().any(reads));
            match returned {
                Returned::Finished(finished, events) => self.record(finished, events),
                Returned::Calls { maker, name, arguments } => self.make_inner_call(maker, name, arguments),
                Returned::Parked(parked, events) => {
                    events.into_iter().for_each(|event| self.tape.stage(event));
                    self.underway.parked.insert(call, parked);
                }
            }
        }
        // The result of an errand that can be run again goes with the events that follow from it.
        if may_be_lost { Ok(()) } else { self.commit(Durability::Written).await }
    }

    /// Nothing runs. A command that waits for a host is asked about first, as its timeout runs on.
    async fn let_go(&mut self) -> Result<Option<Outcome>, StoreError> {
        let Some(run) = self.tape.state().run().filter(|_| !self.cancel.is_cancelled()) else {
            return Ok(None);
        };
        if run.is_ending() {
            self.cancel.cancel();
            return Ok(None);
        }
        let rank = |parked: &Parked| match parked {
            Parked::Host(_) | Parked::Child(Approval { about: About::Host { .. }, .. }) => (0, None),
            Parked::Child(_) => (1, None),
            Parked::Until(time) => (3, Some(*time)),
            Parked::Budget(_) => (4, None),
        };
        let first = self.underway.parked.iter().map(|(call, parked)| (rank(parked), call.clone())).min();
        let held = self.underway.held.first().and_then(|call| run.calls().get(call)).cloned();
        if let Some(call) = held.filter(|_| first.as_ref().is_none_or(|((rank, _), _)| *rank > 2)) {
            self.underway.held.remove(0);
            return self.admit_one(call, true).await.map(|_| None);
        }
        match first.and_then(|(_, call)| self.underway.parked.remove_entry(&call)) {
            Some((call, Parked::Host(host))) => self.ask_for_host(call, host).await?,
            Some((_, Parked::Child(approval))) => self.tape.stage(Event::ApprovalRequested(approval)),
            Some((call, Parked::Until(time))) => self.wait_until(call, time).await?,
            Some((_, Parked::Budget(budget))) => {
                return Ok(Some(run.ended(Status::Stopped, ErrorKind::Limit, budget.reached())));
            }
            None => self.underway.held.clear(),
        }
        Ok(None)
    }
}

fn ended_early(error: JoinError) -> StoreError {
    StoreError::Failed(format!("a call ended early: {error}"))
}

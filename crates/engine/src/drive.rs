//! The loop: ask the machine what to do, do it, and journal the outcome.

use std::{
    collections::HashMap,
    path::Path,
    sync::{Arc, OnceLock},
};

use pawl_core::{
    CancellationToken,
    budget::Budget,
    commands::{Commands, Jobs, Supervised},
    event::{Caller, CancelReason, Event, Input, Limits, Outcome, Prompt, Resumer, RunStart, Status, Topic},
    hook::{Beginning, Occasion},
    id::SessionId,
    inbox::Inbox,
    journal::{Durability, StoreError},
    machine::{Effect, Run},
    memory::Recollection,
    message::ToolCall,
    services::Services,
    standing::Standing,
    tool::AnyTool,
    toolbox::Toolbox,
    trees::Trees,
};

use crate::{
    Chain, Crew, Guard, calls::Mode, check_answer, ledger::Ledger, pot::Pot, read_inbox, read_standing,
    tape::Tape, underway::Underway, watch::Watcher,
};

/// How many events of steps without calls share a transaction.
const MAX_STAGED: usize = 64;

/// Everything that one agent's runs are performed with.
#[derive(Clone)]
pub struct Engine {
    pub models: Chain,
    pub tools: Arc<Toolbox>,
    pub commands: Arc<dyn Commands>,
    pub trees: Arc<dyn Trees>,
    pub guard: Guard,
    pub services: Services,
    /// Those of days and months, which all runs share.
    pub budgets: Vec<Budget>,
    /// The agents from whose runs memories are drawn.
    pub memorisers: Vec<String>,
    /// Without one, no call can be delegated.
    pub crew: Option<Arc<dyn Crew>>,
    /// What errands may call besides `tools`.
    pub errand_tools: Vec<Arc<dyn AnyTool>>,
}

/// What a new run starts from.
pub struct Task {
    pub run: String,
    pub start: RunStart,
    pub work: Work,
    /// Of the commit that begins the run. It must be synced if the watcher acknowledges it.
    pub durability: Durability,
}

pub enum Work {
    /// Give the model new input, with the system prompt and the facts as they are now.
    /// `taint` names what in these may be an attacker's words.
    Converse {
        system: String,
        facts: Vec<(Topic, String)>,
        recalled: Vec<Recollection>,
        input: Input,
        taint: Option<String>,
    },
    /// Make one call, through the gate, without a model.
    Call { call: ToolCall, caller: Caller },
}

/// How an interrupted run goes on.
pub struct Resumption {
    pub by: Resumer,
    pub limits: Limits,
}

/// One process's stretch of work on one run.
pub(crate) struct Drive<'a> {
    pub engine: &'a Engine,
    pub tape: &'a mut Tape,
    /// Cancelled by the caller's token, or when another process asks to stop this run.
    pub cancel: CancellationToken,
    pub watcher: Watcher<'a>,
    pub workspace: Standing,
    pub switch: Standing,
    pub inbox: Inbox,
    /// The place in the chain of the model that was last asked.
    pub route: usize,
    /// Each model's context window, once it has been looked for.
    pub windows: HashMap<String, Option<u64>>,
    /// Why the latest summary could not be had.
    pub summary_failed: Option<String>,
    pub ledger: Ledger,
    /// The run's working time as of its last `spent` event.
    pub billed_ms: u64,
    pub underway: Underway,
    /// The engine's, for calls to take along.
    pub guard: Arc<Guard>,
    pub errand_tools: OnceLock<Arc<Toolbox>>,
    /// From when the run is part of a family.
    pub pot: Option<Arc<Pot>>,
}

impl Engine {
    /// Runs a task until it ends or waits for a person. If an earlier run was left open, its calls are settled first.
    pub async fn run(
        &self,
        tape: &mut Tape,
        task: Task,
        cancel: &CancellationToken,
        watcher: Watcher<'_>,
    ) -> Result<Outcome, StoreError> {
        Box::pin(self.cancel_open_run(tape, CancelReason::Superseded, cancel, watcher)).await?;
        let mut drive = self.drive(&task.start.workspace.clone(), tape, cancel, watcher).await?;
        Box::pin(drive.begin(task)).await?;
        drive.finish_run().await
    }

    /// Goes on with the session's open or stopped run from its last event. `None` if there is none.
    pub async fn resume(
        &self,
        tape: &mut Tape,
        Resumption { by, limits }: Resumption,
        cancel: &CancellationToken,
        watcher: Watcher<'_>,
    ) -> Result<Option<Outcome>, StoreError> {
        let Some(workspace) = tape.state().resumable_run().map(|run| run.start().workspace.clone()) else {
            return Ok(None);
        };
        let mut drive = self.drive(&workspace, tape, cancel, watcher).await?;
        if drive.review_approval(limits).await && !cancel.is_cancelled() {
            return Ok(drive.tape.state().run().map(Run::outcome));
        }
        drive.tape.stage(Event::RunResumed { by, model: self.models.id().into(), limits });
        // The last process may have died between writing an intent and syncing it.
        drive.commit(Durability::Synced).await?;
        drive.finish_run().await.map(Some)
    }

    /// Summarises the older messages of a session at rest. If no summary can be had, it says why and changes nothing.
    pub async fn compact(
        &self,
        tape: &mut Tape,
        cancel: &CancellationToken,
        watcher: Watcher<'_>,
    ) -> Result<Option<String>, StoreError> {
        let (Some(route), None) = (self.models.routes.first(), tape.state().open_run()) else {
            return Ok(None);
        };
        let workspace = tape.state().run().map(|run| run.start().workspace.clone()).unwrap_or_default();
        let mut drive = self.drive(&workspace, tape, cancel, watcher).await?;
        drive.compact_now(route).await?;
        drive.commit(Durability::Synced).await.map(|()| drive.summary_failed)
    }

    /// Ends the session's open run, if it has one, without asking the model.
    pub async fn cancel_open_run(
        &self,
        tape: &mut Tape,
        reason: CancelReason,
        cancel: &CancellationToken,
        watcher: Watcher<'_>,
    ) -> Result<Option<Outcome>, StoreError> {
        let Some(RunStart { model, limits, workspace, .. }) =
            tape.state().open_run().map(|run| run.start().clone())
        else {
            return Ok(None);
        };
        tape.stage(Event::RunResumed { by: Resumer::Pawl, model, limits });
        tape.stage(Event::RunCancelling { reason });
        let mut drive = self.drive(&workspace, tape, cancel, watcher).await?;
        drive.commit(Durability::Synced).await?;
        drive.finish_run().await.map(Some)
    }

    pub(crate) async fn drive<'a>(
        &'a self,
        workspace: &Path,
        tape: &'a mut Tape,
        cancel: &CancellationToken,
        watcher: Watcher<'a>,
    ) -> Result<Drive<'a>, StoreError> {
        let workspace = read_standing(&**tape.journal(), &SessionId::of_workspace(workspace)).await?;
        let billed_ms = tape.state().resumable_run().map_or(0, |run| run.used().ms);
        let inbox = read_inbox(&**tape.journal(), tape.id()).await?;
        Ok(Drive {
            inbox,
            engine: self,
            tape,
            cancel: cancel.child_token(),
            watcher,
            workspace,
            switch: Standing::default(),
            route: 0,
            windows: HashMap::new(),
            summary_failed: None,
            ledger: Ledger::default(),
            billed_ms,
            underway: Underway::default(),
            guard: Arc::new(self.guard.clone()),
            errand_tools: OnceLock::new(),
            pot: self.guard.lineage.pot.clone(),
        })
    }
}

impl Drive<'_> {
    pub async fn commit(&mut self, durability: Durability) -> Result<(), StoreError> {
        self.tape.commit(durability, self.watcher).await
    }

    async fn begin(&mut self, Task { run, mut start, work, durability }: Task) -> Result<(), StoreError> {
        let (agent, converses, guard) = (start.agent.clone(), start.converses(), &self.engine.guard);
        if let Some(conduct) = &mut start.conduct {
            let mut written = serde_json::json!(conduct);
            guard.mask_arguments(&mut written);
            serde_json::from_value(written).into_iter().for_each(|masked| *conduct = masked);
        }
        let gathered = start.gathered.clone();
        self.tape.stage_in(run.clone(), Event::RunStarted(start));
        let is_new = self.tape.state().transcript().messages().is_empty();
        self.billed_ms = 0;
        match work {
            Work::Converse { mut system, facts, recalled, mut input, taint } => {
                let beginning = if is_new { Beginning::NewSession } else { Beginning::OldSession };
                if self.admit_input(&mut input, [Occasion::Start(beginning)]).await? {
                    guard.secrets.mask_in_place(&mut system);
                    if converses {
                        self.brief(agent, system, facts);
                    }
                    if let Some(source) = taint.filter(|_| self.tape.state().taint().is_clean()) {
                        self.tape.stage(Event::Tainted { source });
                    }
                    if !recalled.is_empty() {
                        self.tape.stage(Event::Recalled { items: recalled });
                    }
                    self.tape.stage(Event::InputReceived(input));
                }
            }
            Work::Call { mut call, caller } => {
                guard.mask_arguments(&mut call.arguments);
                self.tape.stage(Event::CallRequested { call, caller });
            }
        }
        [run].iter().chain(&gathered).for_each(|id| self.dequeue(id));
        self.commit(durability).await
    }

    /// Tells the model what it doesn't know yet.
    fn brief(&mut self, agent: String, system: String, mut facts: Vec<(Topic, String)>) {
        // The prefix stays while it can, so that caches hit: changed instructions are appended instead.
        let (old, tools) = (self.tape.state().transcript().prompt(), &self.engine.tools);
        if old.agent == agent && old.tools.iter().map(|tool| tool.name.as_str()).eq(tools.pinned_names()) {
            facts.push((Topic::Instructions, system));
        } else {
            self.tape.stage(Event::PromptSet(Prompt { agent, system, tools: tools.pinned_specs().into() }));
        }
        for (topic, text) in facts {
            if !self.tape.state().transcript().knows(topic, &text) {
                self.tape.stage(Event::Noted { topic, text });
            }
        }
    }

    /// Performs effects until the open run has finished or waits.
    async fn finish_run(&mut self) -> Result<Outcome, StoreError> {
        let (lease, run, cancel) = (self.tape.lease(), self.tape.run_id().to_owned(), self.cancel.clone());
        let listen = async {
            lease.stop_requested(&run).await;
            cancel.cancel();
            std::future::pending().await
        };
        tokio::select! {
            biased;
            outcome = self.perform_effects() => outcome,
            never = listen => never,
        }
    }

    /// Each is boxed, so that a run holds memory only for the one at hand.
    async fn perform_effects(&mut self) -> Result<Outcome, StoreError> {
        loop {
            // The run is on record by now, so whoever turns the switch on later finds it and stops it.
            self.check_switch().await?;
            self.note_cancellation().await?;
            self.take_steering().await?;
            let (mut steps, seq, mut has_calls) = (Vec::new(), self.tape.state().seq(), false);
            for effect in self.tape.state().next() {
                has_calls |= matches!(effect, Effect::Admit(_) | Effect::Perform(_) | Effect::Recover(_));
                match effect {
                    Effect::Perform(step) | Effect::Recover(step) if self.underway.has(&step.call.id) => {}
                    Effect::Record(event) => self.record_due(*event).await?,
                    Effect::CallModel => {
                        if let Some(failed) = Box::pin(self.take_turn()).await? {
                            return Box::pin(self.finish(failed)).await;
                        }
                    }
                    Effect::Admit(calls) => Box::pin(self.admit(calls)).await?,
                    Effect::Perform(step) => steps.push((Mode::Perform, step)),
                    Effect::Recover(step) => steps.push((Mode::Recover, step)),
                    Effect::Settle(finished) => self.tape.stage(Event::ToolFinished(finished)),
                    Effect::ProposePlan => Box::pin(self.propose_plan()).await?,
                    Effect::CheckAnswer => self.check_answer(),
                    Effect::Wait(outcome) => return self.commit(Durability::Synced).await.map(|()| outcome),
                    Effect::CompareFiles => self.compare_files().await?,
                    Effect::Finish(mut outcome) => {
                        if Box::pin(self.fire_on_answer(&outcome)).await? {
                            continue;
                        }
                        Box::pin(self.draw_memories(&mut outcome)).await?;
                        return Box::pin(self.finish(outcome)).await;
                    }
                }
            }
            if !steps.is_empty() {
                Box::pin(self.launch(steps)).await?;
            }
            if has_calls
                && self.tape.state().seq() == seq
                && let Some(stopped) = Box::pin(self.attend()).await?
            {
                return Box::pin(self.finish(stopped)).await;
            }
        }
    }

    /// Stages `event` and those that follow from it with no effect between.
    async fn record_due(&mut self, event: Event) -> Result<(), StoreError> {
        let mut due = Some(event);
        while let Some(event) = due {
            self.tape.stage(event);
            if self.tape.staged() >= MAX_STAGED {
                self.commit(Durability::Written).await?;
                // A loop of steps without calls must not keep a cancellation from being heard.
                tokio::task::yield_now().await;
                break;
            }
            due = self.tape.state().open_run().and_then(Run::due).cloned();
        }
        Ok(())
    }

    fn check_answer(&mut self) {
        let Some(run) = self.tape.state().run() else { return };
        let checked = check_answer(&run.outcome().text, run.start().schema.as_ref().unwrap_or_default());
        let fault = checked.as_ref().err().cloned();
        self.tape.stage(Event::AnswerChecked { value: checked.unwrap_or_default(), fault });
    }

    /// Journals a cancellation that has been asked for, so that a resumed run won't undo it.
    pub async fn note_cancellation(&mut self) -> Result<(), StoreError> {
        if self.tape.state().open_run().and_then(Run::cancelling) == Some(CancelReason::Stopped) {
            self.cancel.cancel();
        } else if self.cancel.is_cancelled() {
            self.tape.stage(Event::RunCancelling { reason: CancelReason::Stopped });
            self.commit(Durability::Synced).await?;
        }
        if self.tape.state().open_run().and_then(Run::cancelling).is_some() {
            self.underway.unpark();
        }
        Ok(())
    }

    pub async fn compare_files(&mut self) -> Result<(), StoreError> {
        self.commit(Durability::Written).await?;
        let Some(run) = self.tape.state().run().filter(|run| run.is_scanning()) else { return Ok(()) };
        let (session, blobs) = (self.tape.id(), &**self.tape.journal());
        // A cancelled run's commands go first, lest they change more. A failure is reported when it finishes.
        self.end_commands_if_cancelled().await.ok();
        let changes = self.engine.trees.changes(session, &run.start().workspace, blobs).await;
        self.tape.stage(Event::FilesChanged(changes));
        Ok(())
    }

    async fn finish(&mut self, mut outcome: Outcome) -> Result<Outcome, StoreError> {
        if self.tape.state().run().is_some_and(Run::is_scanning) {
            self.compare_files().await?;
        }
        if let (Err(error), Some(failure)) = (self.end_commands_if_cancelled().await, &mut outcome.error) {
            failure.message += &format!(", but some of its commands may still run: {error}");
        }
        if matches!(outcome.status, Status::Failed | Status::Stopped) {
            self.fire(Occasion::Error(&outcome)).await?;
        }
        self.tape.stage(Event::RunFinished(outcome));
        self.commit(Durability::Synced).await?;
        self.engine.trees.release(self.tape.id()).await;
        // The run stands whether or not its spare files could be removed; the next run tries again.
        self.engine.commands.release(self.tape.id()).await.ok();
        Ok(self.tape.state().run().expect("a run has just finished").outcome())
    }

    fn end_commands_if_cancelled(&self) -> Supervised<'_, ()> {
        if self.cancel.is_cancelled() {
            self.engine.commands.end(self.tape.id(), Jobs::OfRun(self.tape.run_id()))
        } else {
            Box::pin(async { Ok(()) })
        }
    }
}

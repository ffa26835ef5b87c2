//! Drives a run, and puts its questions to the host where that can ask them.
//!
//! Invariant: while a person is asked, the session's lease is free, so any other process can answer instead.

use std::time::Duration;

use pawl_core::{
    CancellationToken,
    approval::{About, Answer, Approval, Decision},
    commands::Protection,
    event::{Event, Outcome, Resumer, Status},
    id::SessionId,
    journal::{Durability, Journal, StoreError},
    machine::Run,
};
use pawl_engine::{DecideError, Engine, Resumption, Tape, Update, Watcher};

use crate::{Error, ErrorKind, Host, Pawl, RunResult, follow::Following, live::Passing};

/// How often the journal is looked at while a person is asked.
const BETWEEN_LOOKS: Duration = Duration::from_millis(200);

/// For a timer that is further off, the process does not stay.
const LONGEST_STAY_S: i64 = 3600;

/// A run with all that it needs, holding its session's lease. No event is written before [`Self::finish`].
pub struct Prepared {
    pub(crate) pawl: Pawl,
    pub(crate) stage: Stage,
}

pub(crate) enum Stage {
    Drive(Box<(Tape, Plan)>),
    /// Another process drives it.
    Follow(Following),
}

pub(crate) enum Plan {
    /// With the calls whose results go with the task.
    Start(Engine, Box<pawl_engine::Task>, Vec<pawl_skills::Want>),
    Resume(Engine, Resumption),
    /// The latest run has finished, so there is only its result to give.
    Report,
}

/// How asking a person ended.
enum Asked {
    Answered(Answer),
    /// The journal has moved, the approval has expired, or the run was cancelled.
    Overtaken,
    Nobody,
}

impl Prepared {
    /// The session that it runs in.
    pub fn session(&self) -> &SessionId {
        match &self.stage {
            Stage::Drive(own) => own.0.id(),
            Stage::Follow(following) => &following.session,
        }
    }

    /// The run's id, if a chat has brought its input.
    pub(crate) fn run_in_chat(&self) -> Option<&str> {
        let Stage::Drive(own) = &self.stage else { return None };
        match &own.1 {
            Plan::Start(_, task, _) => task.start.chat.as_ref().map(|_| task.run.as_str()),
            Plan::Resume(..) => own.0.state().run().filter(|run| run.start().chat.is_some()).map(Run::id),
            Plan::Report => None,
        }
    }

    /// Whether there is nothing to do but give the result of a run that had finished.
    pub fn is_finished(&self) -> bool {
        matches!(&self.stage, Stage::Drive(own) if matches!(own.1, Plan::Report))
    }

    /// Nobody is told that the input has arrived, so it is synced only with the first change or the result.
    #[doc(hidden)]
    pub fn unacknowledged(mut self) -> Self {
        if let Stage::Drive(own) = &mut self.stage
            && let Plan::Start(_, task, _) = &mut own.1
        {
            task.durability = Durability::Written;
        }
        self
    }

    /// Runs until it ends or waits. An error means that the journal could not be written.
    pub async fn finish(self) -> Result<RunResult, Error> {
        self.finish_or_cancel(&CancellationToken::new()).await
    }

    /// Likewise, and `cancel` ends the run and its commands. Dropping the future instead leaves it to be resumed.
    pub async fn finish_or_cancel(self, cancel: &CancellationToken) -> Result<RunResult, Error> {
        let (taps, session) = (self.pawl.taps.clone(), self.session().clone());
        // The journal tells of the others.
        let live = |update: Update<'_>| {
            if let Update::Streaming { .. } | Update::Progress { .. } = update {
                taps.listeners.tell(&session, || Passing::of(update));
            }
        };
        Box::pin(self.run(cancel, live)).await
    }

    /// Runs until the end, or until nobody can be asked, telling `watch` of each event. An error means that the
    /// journal could not be written.
    #[doc(hidden)]
    pub async fn run(
        self,
        cancel: &CancellationToken,
        mut watch: impl FnMut(Update<'_>) + Send,
    ) -> Result<RunResult, Error> {
        match self.stage {
            Stage::Drive(own) => self.pawl.drive(own, cancel, &mut watch).await,
            Stage::Follow(following) => Box::pin(following.run(&self.pawl, cancel, &mut watch)).await,
        }
    }
}

impl Pawl {
    pub(crate) fn prepared(&self, tape: Tape, plan: Plan) -> Prepared {
        Prepared { pawl: self.clone(), stage: Stage::Drive(Box::new((tape, plan))) }
    }

    /// What is large stays in its box, as this future lasts as long as the run.
    async fn drive(
        &self,
        mut own: Box<(Tape, Plan)>,
        cancel: &CancellationToken,
        watch: Watcher<'_>,
    ) -> Result<RunResult, Error> {
        let (journal, host) = (self.journal().await?, &self.host);
        let (engine, task, how) = match std::mem::replace(&mut own.1, Plan::Report) {
            Plan::Start(engine, task, wants) => (Box::new(engine), Some((task, wants)), None),
            Plan::Resume(engine, how) => (Box::new(engine), None, Some(how)),
            Plan::Report => return result(&own.0),
        };
        let mut warned = engine.guard.confinement.unsandboxed;
        let mut watch = |update: Update<'_>| {
            let runs_a_command = matches!(update, Update::Recorded(record) | Update::Child(record)
                if matches!(&record.event, Event::ToolStarted(started) if started.intent.unlisted_files && !started.gate.delegates));
            if runs_a_command && !std::mem::replace(&mut warned, true) {
                warning(engine.commands.protection()).iter().for_each(|warning| host.notice(warning));
            }
            watch(update);
        };
        if let Some((mut task, wants)) = task {
            Box::pin(crate::skills::fetch_wants(&engine, &mut own.0, &journal, &mut task, wants, cancel))
                .await?;
            Box::pin(engine.run(&mut own.0, *task, cancel, &mut watch)).await?;
        } else if let Some(how) = how {
            Box::pin(engine.resume(&mut own.0, how, cancel, &mut watch)).await?;
        }
        Box::pin(self.stay_with(&engine, own.0, cancel, &mut watch)).await
    }

    /// Goes on with a run that waits, for as long as this process gets its answers.
    async fn stay_with(
        &self,
        engine: &Engine,
        mut tape: Tape,
        cancel: &CancellationToken,
        watch: Watcher<'_>,
    ) -> Result<RunResult, Error> {
        let (journal, Self { host, caller, .. }) = (self.journal().await?, self);
        loop {
            let so_far = result(&tape)?;
            let Some((run, approval)) =
                tape.state().open_run().and_then(|run| Some((run, run.asking().open()?)))
            else {
                return Ok(so_far);
            };
            let (approval, limits, id, seq) =
                (approval.clone(), run.start().limits, tape.id().clone(), tape.state().seq());
            // A command that waits for a host has to stay.
            let idle = !matches!(approval.about, About::Host { .. });
            if !self.stays_for(&approval) {
                if idle {
                    // The run waits whether or not its spare files could be removed.
                    engine.commands.release(&id).await.ok();
                }
                return Ok(so_far);
            }
            drop(tape);
            let asked = ask(&**host, &approval, &*journal, (&id, seq), cancel).await?;
            tape = match Tape::open(journal.clone(), id.clone()).await {
                Err(StoreError::Busy(_)) if self.has_daemon().await? => {
                    let following = Following::new(id, so_far.run.unwrap_or_default(), seq);
                    return Box::pin(following.run(self, cancel, watch)).await;
                }
                opened => opened?,
            };
            if tape.state().run().map(Run::id) != so_far.run.as_deref() {
                return Ok(replaced(so_far));
            }
            for record in journal.read(&id, seq, usize::MAX).await? {
                watch(Update::Recorded(&record));
            }
            match asked {
                Asked::Answered(answer) => {
                    let decision = Decision { id: approval.id, answer, caller: caller.clone() };
                    match Box::pin(engine.guard.decide(&mut tape, decision, watch)).await {
                        Ok(()) => {}
                        Err(DecideError::Store(error)) => return Err(error.into()),
                        Err(refused) => host.notice(&refused.to_string()),
                    }
                }
                Asked::Overtaken => {}
                Asked::Nobody => return result(&tape),
            }
            let how = Resumption { by: Resumer::Answer, limits };
            Box::pin(engine.resume(&mut tape, how, cancel, watch)).await?;
        }
    }

    /// Whether this process waits with the run.
    pub(crate) fn stays_for(&self, approval: &Approval) -> bool {
        match approval.about {
            About::Timer { .. } => {
                self.resident.is_none()
                    && approval.expires.duration_since(jiff::Timestamp::now()).as_secs() <= LONGEST_STAY_S
            }
            About::Call { .. } | About::Host { .. } | About::Question { .. } | About::Plan => {
                self.host.can_ask()
            }
        }
    }
}

async fn ask(
    host: &dyn Host,
    approval: &Approval,
    journal: &dyn Journal,
    (session, seq): (&SessionId, u64),
    cancel: &CancellationToken,
) -> Result<Asked, StoreError> {
    let overtaken = async {
        while journal.read(session, seq, 1).await?.is_empty() && jiff::Timestamp::now() < approval.expires {
            tokio::time::sleep(BETWEEN_LOOKS).await;
        }
        Ok(Asked::Overtaken)
    };
    tokio::select! {
        answer = async { host.ask(approval).await }, if !matches!(approval.about, About::Timer { .. }) => Ok(answer.map_or(Asked::Nobody, Asked::Answered)),
        asked = overtaken => asked,
        () = cancel.cancelled() => Ok(Asked::Overtaken),
    }
}

fn warning(protection: Protection) -> Option<String> {
    match protection {
        Protection::Full => None,
        Protection::Partial(gap) => Some(format!("the sandbox is incomplete here: {gap}")),
        Protection::None(why) => Some(format!("commands run without a sandbox: {why}")),
    }
}

fn result(tape: &Tape) -> Result<RunResult, Error> {
    let none =
        || Error::usage(format!("session {} was rewound to before its first run; give it a task", tape.id()));
    let run = tape.state().run().ok_or_else(none)?;
    Ok(RunResult::of_run(tape.id().clone(), run.id().to_owned(), run.outcome()))
}

/// The result of a waiting run after another process has given its session other work.
fn replaced(waiting: RunResult) -> RunResult {
    let error = Error::new(ErrorKind::Cancelled, "another process gave the session other work meanwhile");
    let Outcome { text, usage, .. } = waiting.outcome;
    let outcome =
        Outcome { status: Status::Cancelled, text, usage, ..RunResult::of_error(None, &error).outcome };
    RunResult { outcome, ..waiting }
}

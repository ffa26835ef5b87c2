//! Finds the sessions that have something to do, and drives their runs one stretch at a time.
//!
//! Whoever lets go of a session's lease rings, so the end of one stretch leads to the next.

use std::time::Duration;

use jiff::Timestamp;
use pawl_core::{
    CancellationToken,
    access::Role,
    event::{EffectClass, Event, Record, RunStart, Status},
    inbox::Queued,
    journal::{RunFilter, SessionFilter, SessionSummary},
};
use pawl_engine::{Update, now};
use tokio::time::{Instant, sleep};

use super::{Call, Daemon, chat::Presence, lock};
use crate::{Error, ErrorKind, Pawl, Prepared, RunResult, SessionId, chores::Chore};

/// How long a session rests after the journal has failed it.
const AFTER_FAILURE: Duration = Duration::from_secs(5);
/// How long a daemon that stops waits for calls whose outcome would be lost.
const GRACE: Duration = Duration::from_secs(10);

/// Frees a session's place, however its task ends.
pub(super) struct Place(pub Daemon, pub SessionId);

/// A session that needs driving.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Need {
    pub session: SessionId,
    principal: String,
    /// The run, and the last event.
    at: (String, u64),
}

impl Need {
    fn of(row: SessionSummary) -> Self {
        Self { session: row.id, principal: row.principal, at: (row.run, row.events) }
    }
}

/// When a session needs driving.
pub(super) enum Wish {
    Now {
        principal: String,
    },
    At(Timestamp),
    /// A process drives it.
    Held,
    Nothing,
}

impl Drop for Place {
    fn drop(&mut self) {
        lock(&self.0.0.board).remove(&self.1);
        self.0.fill_places();
        self.0.0.stirred.notify_one();
    }
}

impl Daemon {
    pub(super) fn consider(&self, session: &SessionId, principal: &str) {
        if self.cluster().is_some() {
            return drop(tokio::spawn(self.clone().call(Call { session: session.clone(), resume: None })));
        }
        lock(&self.0.board).add(session, principal);
        self.fill_places();
    }

    pub(super) fn fill_places(&self) {
        let places = self.current().gateway().max_runs;
        let mut board = lock(&self.0.board);
        while let Some((session, active)) = board.next(places) {
            let (daemon, cancel) = (self.clone(), active.cancel.clone());
            let work = async move {
                let Place(daemon, session) = &Place(daemon, session);
                if let Err(error) = daemon.work(session, &cancel).await {
                    tracing::error!(%session, "can't go on: {error}");
                    sleep(AFTER_FAILURE).await;
                }
            };
            active.task = Some(tokio::spawn(work).abort_handle());
        }
    }

    pub(super) async fn look_at(&self, session: &SessionId) -> Result<(), Error> {
        match self.wish_of(session).await? {
            Wish::Now { principal } => self.consider(session, &principal),
            Wish::At(_) => self.0.clock.notify_one(),
            Wish::Held | Wish::Nothing => {}
        }
        Ok(())
    }

    pub(super) async fn wish_of(&self, session: &SessionId) -> Result<Wish, Error> {
        let pawl = self.current();
        if session.parent().is_some() {
            return Ok(Wish::Nothing);
        }
        Ok(match pawl.find_session(session).await? {
            Some(row) if can_go_on(&row) => Wish::Now { principal: row.principal },
            Some(row) if row.status == Status::Waiting => {
                row.asks.map_or(Wish::Nothing, |(_, due)| Wish::At(due))
            }
            Some(row) if !row.status.is_final() => Wish::Held,
            Some(_) | None => next_input(&pawl, session)
                .await?
                .map_or(Wish::Nothing, |next| Wish::Now { principal: next.input.caller.principal }),
        })
    }

    /// The runs that were interrupted, and input that waits.
    pub(super) async fn left_alone(&self) -> Result<Vec<Need>, Error> {
        let pawl = self.current();
        let running = pawl
            .find_sessions(SessionFilter { status: Some(Status::Running), ..SessionFilter::default() })
            .await?;
        let interrupted = running.into_iter().rev().filter(|row| row.interrupted).map(Need::of);
        let queued = pawl.store().await?.runs(RunFilter::Unattended).await?.into_iter();
        Ok(interrupted
            .chain(queued.map(|run| Need { session: run.session, principal: run.principal, at: (run.id, 0) }))
            .collect())
    }

    /// The runs whose timer is up or whose approval has expired.
    pub(super) async fn due(&self, time: Timestamp) -> Result<Vec<Need>, Error> {
        let due = self
            .current()
            .find_sessions(SessionFilter { due_by: Some(time), ..SessionFilter::default() })
            .await?;
        Ok(due.into_iter().rev().map(Need::of).collect())
    }

    pub(super) async fn sweep(&self) -> Result<(), Error> {
        self.left_alone().await?.iter().for_each(|need| self.consider(&need.session, &need.principal));
        Ok(())
    }

    /// Goes on with the runs that are due, and says when the next is.
    pub(super) async fn wake_due(&self) -> Result<Option<Timestamp>, Error> {
        let time = now();
        self.due(time).await?.iter().for_each(|need| self.consider(&need.session, &need.principal));
        Ok(self.current().store().await?.next_due(time).await?)
    }

    pub(super) async fn work(&self, session: &SessionId, cancel: &CancellationToken) -> Result<(), Error> {
        let handed = lock(&self.0.board).handed.remove(session);
        let prepared = match handed {
            Some(prepared) => Ok(Some(prepared)),
            None => Box::pin(self.prepare(session, cancel)).await,
        };
        let prepared = match prepared {
            Ok(Some(prepared)) => prepared,
            Err(error) if ![ErrorKind::Busy, ErrorKind::Halted].contains(&error.kind()) => return Err(error),
            Ok(None) | Err(_) => return Ok(()),
        };
        let others = match self.cluster() {
            Some(_) => Some(self.current().store().await?.clone()),
            None => None,
        };
        let (mut teller, presence) =
            (self.0.hub.teller(session, others), Box::pin(self.enter_chat(&prepared, cancel)).await?);
        let watch = |update: Update<'_>| {
            presence.iter().for_each(|presence| presence.see(update));
            if let Update::Recorded(record) | Update::Child(record) = update {
                self.note_call(session, record);
            }
            teller.tell(update);
        };
        Box::pin(prepared.run(cancel, watch)).await.map(drop)
    }

    /// For a run in a chat. If its sender is no longer let in, it is cancelled instead.
    async fn enter_chat(
        &self,
        prepared: &Prepared,
        cancel: &CancellationToken,
    ) -> Result<Option<Presence>, Error> {
        let Some(run) = prepared.run_in_chat() else { return Ok(None) };
        let Some(Queued { orders, input, .. }) = self.current().queued_as(run).await? else {
            return Ok(None);
        };
        let Some(arrival) = orders.chat else { return Ok(None) };
        lock(&self.0.board).get(prepared.session()).into_iter().for_each(|active| active.is_in_chat = true);
        if !self.still_admits(&arrival, &input.caller.principal).await? {
            cancel.cancel();
            return Ok(None);
        }
        Ok(self.show_presence(run, *arrival))
    }

    /// The session's unfinished run if that can go on, and else its next input.
    async fn prepare(
        &self,
        session: &SessionId,
        cancel: &CancellationToken,
    ) -> Result<Option<Prepared>, Error> {
        let pawl = self.pawl().await;
        pawl.check_switch().await?;
        let open = pawl.find_session(session).await?.filter(|row| !row.status.is_final());
        if let Some(row) = &open {
            if !can_go_on(row) {
                return Ok(None);
            } else if lock(&self.0.board).stuck.get(session) != Some(&row.events) {
                match pawl.resume_unattended(session).await {
                    Err(error)
                        if ![ErrorKind::Busy, ErrorKind::Halted, ErrorKind::Store]
                            .contains(&error.kind()) =>
                    {
                        tracing::warn!(%session, "its run can't go on, and new input will replace it: {error}");
                        lock(&self.0.board).stuck.insert(session.clone(), row.events);
                        Box::pin(pawl.tell_chat_it_is_stuck(row)).await?;
                    }
                    prepared => return prepared.map(Some),
                }
            }
        }
        let Some(next) = next_input(&pawl, session).await? else { return Ok(None) };
        let id = next.id.clone();
        if !self.serves(next.manner.agent.as_deref()) {
            return Ok(None);
        }
        if let Some(arrival) = &next.orders.chat
            && !self.still_admits(arrival, &next.input.caller.principal).await?
        {
            self.withdraw(session, &id).await?;
            self.consider(session, &next.input.caller.principal);
            return Ok(None);
        }
        lock(&self.0.board).get(session).into_iter().for_each(|active| active.input = Some(id.clone()));
        let Some((queued, gathered)) = Box::pin(self.gather(&pawl, next, cancel)).await? else {
            self.consider(session, &pawl.caller.principal);
            return Ok(None);
        };
        let tape = pawl.tape(session).await?;
        // Until the lease was taken, others could start a run or take the input.
        let is_as_seen =
            tape.state().open_run().is_none() || open.is_some_and(|row| row.events == tape.state().seq());
        let waiting = pawl.queued(session).await?;
        if !is_as_seen
            || ![&id].into_iter().chain(&gathered).all(|id| waiting.iter().any(|queued| queued.id == *id))
        {
            return Ok(None);
        }
        drop(waiting);
        lock(&self.0.board).stuck.remove(session);
        // A worker may have been away when an earlier session of this name was deleted.
        if self.cluster().is_some() && tape.state().seq() == 0 {
            pawl.do_here(Chore::Forget(session.clone())).await?;
        }
        let start = RunStart {
            principal: queued.input.caller.principal.clone(),
            agent: queued
                .manner
                .agent
                .clone()
                .or_else(|| tape.state().run().map(|run| run.start().agent.clone()))
                .unwrap_or_else(|| "default".into()),
            workspace: pawl.sources.directory.clone(),
            ..RunStart::default()
        };
        let role = self.access().await?.role_of(&start.principal);
        let prepared = if role >= Some(Role::Operator) || queued.orders.chat.is_some() {
            pawl.start_queued(tape, queued, gathered).await
        } else {
            drop(tape);
            Err(Error::new(ErrorKind::Auth, format!("the key of {} was revoked", start.principal)))
        };
        match prepared {
            Err(error) if error.kind() != ErrorKind::Store => {
                let outcome = RunResult::of_error(None, &error).outcome;
                pawl.tape(session).await?.fail_queued(&id, start, outcome).await?;
                Ok(None)
            }
            prepared => prepared.map(Some),
        }
    }

    fn note_call(&self, session: &SessionId, record: &Record) {
        let (id, is_open) = match &record.event {
            // A command has an owner that outlives this process, but the next worker may be on another machine.
            Event::ToolStarted(started)
                if started.effect == EffectClass::Once
                    && (!started.intent.unlisted_files || self.cluster().is_some()) =>
            {
                (&started.id, true)
            }
            Event::ToolFinished(finished) => (&finished.id, false),
            _ => return,
        };
        if let Some(active) = lock(&self.0.board).get(session) {
            active.delicate.retain(|open| open != id);
            active.delicate.extend(is_open.then(|| id.clone()));
        }
    }

    pub(super) async fn interrupt_runs(&self) {
        lock(&self.0.board).is_closed = true;
        let drained = Instant::now() + self.cluster().map_or(Duration::ZERO, |cluster| cluster.drain);
        let deadline = drained + GRACE;
        while Instant::now() < deadline && lock(&self.0.board).active().next().is_some() {
            let free = Vec::from_iter(
                lock(&self.0.board)
                    .active()
                    .filter(|active| active.delicate.is_empty() && Instant::now() >= drained)
                    .filter_map(|active| active.task.clone()),
            );
            free.iter().for_each(|task| task.abort());
            sleep(Duration::from_millis(5)).await;
        }
    }
}

fn can_go_on(row: &SessionSummary) -> bool {
    row.interrupted || row.asks.as_ref().is_some_and(|(_, due)| *due <= now())
}

pub(super) async fn next_input(pawl: &Pawl, session: &SessionId) -> Result<Option<Queued>, Error> {
    Ok(pawl.queued(session).await?.into_iter().find(|queued| queued.orders.unattended))
}

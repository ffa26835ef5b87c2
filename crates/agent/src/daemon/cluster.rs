//! A daemon as one of many. It drives no session of its own accord: it calls for a worker, and as a worker does what it is given.
//!
//! Invariant: a call is only a hint, as the journal says what there is to do. So a call may come twice, and one that is lost
//! is made again by the sweep.

use std::{
    collections::{BTreeSet, HashMap},
    sync::Arc,
    time::Duration,
};

use pawl_config::{ClusterSettings, DEFAULT_QUEUE};
use pawl_core::{BoxFuture, journal::StoreError, machine::Run};
use pawl_engine::now;
use serde::{Deserialize, Serialize};
use tokio::{
    sync::{Notify, Semaphore},
    task::JoinSet,
    time::{sleep, timeout},
};

use super::{
    Daemon, lock, report,
    runs::{Need, Place, Wish, next_input},
};
use crate::{Error, ErrorKind, SessionId};

const MAX_CALLS_AT_ONCE: usize = 32;
/// The sweep calls for a session at least once in so many rounds.
const RAREST: u32 = 32;

/// Whatever gets a call to a worker.
pub trait Placement: Send + Sync {
    /// Resolves once a worker of `queue` is sure to get to it.
    fn call<'a>(&'a self, queue: &'a str, call: &'a Call) -> BoxFuture<'a, Result<(), String>>;
}

#[doc(hidden)]
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    pub session: SessionId,
    /// A person asks that its run go on, as it stood after this event.
    pub resume: Option<u64>,
}

/// When a session needs a worker of the same queue again.
#[doc(hidden)]
#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Next {
    WhenCalled,
    /// In so many milliseconds, or when called.
    In(u64),
}

#[doc(hidden)]
#[derive(PartialEq, Eq)]
pub enum Part {
    Gateway,
    /// Of this queue.
    Worker(String),
}

pub(super) struct Member {
    pub part: Part,
    placement: Arc<dyn Placement>,
    calls: Semaphore,
    /// Told when every session that needs a worker is to be called for at once.
    pub sweeper: Notify,
}

impl Next {
    fn after(wait: Duration) -> Self {
        Self::In(wait.as_millis().try_into().unwrap_or(u64::MAX))
    }
}

#[doc(hidden)]
impl Daemon {
    /// If the settings that it began with have one, it must [`Self::join`] that before it starts.
    pub fn cluster(&self) -> Option<&ClusterSettings> {
        self.0.cluster.as_ref()
    }

    pub fn join(&self, part: Part, placement: Arc<dyn Placement>) {
        self.0.member.get_or_init(|| Member {
            part,
            placement,
            calls: Semaphore::new(MAX_CALLS_AT_ONCE),
            sweeper: Notify::new(),
        });
    }

    /// Says whether it got through.
    pub(super) async fn call(self, call: Call) -> bool {
        let Some(member) = self.0.member.get() else { return false };
        let _turn = member.calls.acquire().await;
        let called = async {
            let queue = self.queue_of(&call.session).await?;
            member.placement.call(&queue, &call).await.map_err(|why| Error::new(ErrorKind::Network, why))
        };
        report(&format!("call for a worker for {}, and will try again", call.session), called.await).is_some()
    }

    /// That of the agent whose turn it is.
    async fn queue_of(&self, session: &SessionId) -> Result<String, Error> {
        let pawl = self.current();
        let agents = &pawl.settings.agents;
        if agents.values().all(|agent| agent.queue.is_none()) {
            return Ok(DEFAULT_QUEUE.into());
        }
        let (row, next) = (pawl.find_session(session).await?, next_input(&pawl, session).await?);
        let chosen = match (&row, next.and_then(|next| next.manner.agent)) {
            // Input replaces a run that only a person can take up.
            (Some(row), Some(chosen)) if row.interrupted => {
                let state = pawl.state_of(session).await?;
                state.open_run().is_some_and(Run::needs_a_person).then_some(chosen)
            }
            (Some(row), _) if !row.status.is_final() => None,
            (_, chosen) => chosen,
        };
        Ok(self.queue_for(&chosen.or(row.map(|row| row.agent)).unwrap_or_default()))
    }

    fn queue_for(&self, agent: &str) -> String {
        let own = self.current().settings.agents.get(agent).and_then(|agent| agent.queue.clone());
        own.unwrap_or_else(|| self.default_queue())
    }

    /// Whether this process may start input that names this agent.
    pub(super) fn serves(&self, agent: Option<&str>) -> bool {
        self.0
            .member
            .get()
            .zip(agent)
            .is_none_or(|(member, agent)| member.part == Part::Worker(self.queue_for(agent)))
    }

    pub(super) fn is_worker(&self) -> bool {
        self.0.member.get().is_some_and(|member| member.part != Part::Gateway)
    }

    /// That of the default agent, and of all that name none.
    pub fn default_queue(&self) -> String {
        let own = self.current().settings.agents.get("default").and_then(|agent| agent.queue.clone());
        own.unwrap_or_else(|| DEFAULT_QUEUE.into())
    }

    /// Fails unless some agent's runs go to this queue, and this machine has the workspace of each.
    pub fn check_queue(&self, queue: &str) -> Result<(), Error> {
        let pawl = self.current();
        let agents = pawl.settings.agents.iter().map(|(name, agent)| (self.queue_for(name), agent));
        let own = Vec::from_iter(agents.clone().filter(|(name, _)| *name == queue));
        if own.is_empty() {
            let known = Vec::from_iter(BTreeSet::from_iter(agents.map(|(name, _)| name))).join(", ");
            return Err(Error::usage(format!(
                "no agent has the queue {queue:?}; set `queue` under [agents.NAME], or take one of: {known}"
            )));
        }
        own.into_iter()
            .filter_map(|(_, agent)| agent.workspace.as_deref())
            .try_for_each(|path| crate::pawl::workspace(path).map(drop))
    }

    /// Drives the session until its run ends or waits, for a worker of `queue`. That goes on if the future is dropped.
    pub async fn stretch(&self, queue: &str, Call { session, resume }: Call) -> Result<Next, Error> {
        let (pawl, own) = (self.pawl().await, self.queue_of(&session).await?);
        let later = Next::after(pawl.place.settings.lease / 4);
        if own != queue {
            return Ok(if self.clone().call(Call { session, resume }).await {
                Next::WhenCalled
            } else {
                later
            });
        }
        let task = {
            let mut board = lock(&self.0.board);
            let is_closed = board.is_closed;
            let Some(active) = board.seat(&session) else {
                return Ok(if is_closed { Next::In(0) } else { later });
            };
            let (place, cancel) = (Place(self.clone(), session.clone()), active.cancel.clone());
            let task = tokio::spawn(async move {
                let Place(daemon, session) = &place;
                let pawl = daemon.current();
                if resume.is_some() && resume == pawl.session(session).await.ok().map(|row| row.events) {
                    let prepared = report("resume a run", Box::pin(pawl.resume(session)).await);
                    lock(&daemon.0.board).handed.extend(prepared.map(|prepared| (session.clone(), prepared)));
                }
                report(&format!("go on with {session}"), daemon.work(session, &cancel).await)
            });
            active.task = Some(task.abort_handle());
            task
        };
        match task.await {
            Ok(Some(())) => {}
            Ok(None) => return Ok(later),
            Err(ended) if ended.is_panic() => return Err(Error::new(ErrorKind::Server, ended)),
            // This worker stops, and the next must find the lease free.
            Err(_) => {
                pawl.store().await?.settle().await;
                return Ok(Next::In(0));
            }
        }
        Ok(match self.wish_of(&session).await? {
            Wish::Nothing => Next::WhenCalled,
            Wish::Held => later,
            Wish::At(time) => Next::after(time.duration_since(now()).try_into().unwrap_or_default()),
            Wish::Now { .. } if pawl.is_halted().await? => Next::WhenCalled,
            Wish::Now { .. } if self.is_stuck(&session).await? => Next::WhenCalled,
            Wish::Now { .. } => Next::In(0),
        })
    }

    async fn is_stuck(&self, session: &SessionId) -> Result<bool, Error> {
        let Some(at) = lock(&self.0.board).stuck.get(session).copied() else { return Ok(false) };
        Ok(self.current().find_session(session).await?.is_some_and(|row| row.events == at))
    }

    /// Does what only one process may: schedules, deliveries, the channels' connections, retention and the sweep.
    /// It waits for the daemon's lease, and ends when that is lost.
    pub async fn lead(&self) -> Result<(), Error> {
        let pawl = self.current();
        let lease = loop {
            match pawl.journal().await?.lease(&SessionId::of_daemon()).await {
                Err(StoreError::Busy(_)) => sleep(pawl.place.settings.lease / 10).await,
                taken => break taken?,
            }
        };
        tracing::info!("this worker has the schedules, the deliveries and the channels");
        let (_leading, mut duties) = (self.take_the_lead(), JoinSet::new());
        self.spawn_duties(&mut duties);
        duties.spawn(self.clone().call_again(pawl.place.settings.lease));
        lease.lost().await;
        tracing::warn!("another worker has taken over the schedules, the deliveries and the channels");
        Ok(())
    }

    /// Calls for the sessions that need a worker and may have none coming. One that stays as it is gets ever rarer calls.
    async fn call_again(self, period: Duration) {
        let Some(member) = self.0.member.get() else { return };
        let (mut seen, mut wants_all) = (HashMap::<Need, u32>::new(), true);
        loop {
            let needs = report("look for runs to go on with", self.needs().await).unwrap_or_default();
            seen = needs
                .into_iter()
                .map(|need| (need.clone(), seen.get(&need).map_or(1, |times| times + 1)))
                .collect();
            let due =
                seen.iter().filter(|(_, times)| wants_all || times.is_power_of_two() || *times % RAREST == 0);
            let sessions = BTreeSet::from_iter(due.map(|(need, _)| need.session.clone()));
            let mut calls = JoinSet::from_iter(
                sessions.into_iter().map(|session| self.clone().call(Call { session, resume: None })),
            );
            while let Some(called) = calls.join_next().await {
                if !called.unwrap_or(false) {
                    seen.clear();
                    break;
                }
            }
            drop(calls);
            wants_all = timeout(period, member.sweeper.notified()).await.is_ok();
        }
    }

    async fn needs(&self) -> Result<Vec<Need>, Error> {
        if self.current().is_halted().await? {
            return Ok(Vec::new());
        }
        Ok([self.left_alone().await?, self.due(now()).await?].concat())
    }

    pub(super) async fn do_chore(self, line: String) {
        // It may be from a newer pawl.
        if let Some(chore) = serde_json::from_str(&line).ok().filter(|_| self.is_worker()) {
            report("end or remove what a session has here", self.current().do_here(chore).await);
        }
    }

    /// The kill switch may have been thrown on another machine, which can't end this one's commands.
    pub(super) async fn heed_switch(self) {
        let pawl = self.current();
        if report("read the kill switch", pawl.is_halted().await) == Some(true) {
            report("end this machine's commands", pawl.end_programs().await);
        }
    }
}

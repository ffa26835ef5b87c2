//! The daemon: it drives every run that has nobody else to, fires schedules and delivers results.
//!
//! Invariant: all that it knows is in the journal, and all that it is told is a hint to look there. So it can be killed
//! at any moment, and a lost hint only costs time.

mod board;
mod chat;
mod cluster;
mod courier;
mod drafts;
mod hub;
mod intake;
mod outcomes;
mod reload;
mod retention;
mod runs;
mod scheduler;
mod turns;
mod wake;

use std::{
    sync::{
        Arc, Mutex, OnceLock, Weak,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pawl_config::{ClusterSettings, GatewaySettings};
use pawl_core::{
    access::{Access, Key, Share},
    event::{Event, Record},
    journal::{Lease, own_and_shared},
};
use pawl_engine::now;
use pawl_store::{Ring, Rings};
use pawl_telemetry::Metrics;
use tokio::{
    sync::{Notify, watch},
    task::JoinSet,
    time::{Instant, timeout},
};

use self::{board::Board, chat::Chats, cluster::Member, hub::Hub, reload::Loaded, turns::Turns};
pub use self::{
    cluster::{Call, Next, Part, Placement},
    hub::Subscription,
    wake::{Signature, Wake},
};
use crate::{Builder, Error, ErrorKind, Host, Pawl, SessionId, access::plain, lock, taps::is_copy};

/// The longest sleep. Timers stand still while a machine is suspended, and nothing tells of an edited file.
const TICK: Duration = Duration::from_secs(10);
/// How often it looks for runs whose process was killed.
const SWEEP: Duration = Duration::from_secs(60);
/// How long nothing must have happened before it gives memory back.
const REST: Duration = Duration::from_millis(400);

#[doc(hidden)]
#[derive(Clone)]
pub struct Daemon(Arc<Shared>);

struct Shared {
    builder: Builder,
    loaded: Mutex<Loaded>,
    /// Held while settings are read or written.
    reloading: tokio::sync::Mutex<()>,
    access: tokio::sync::Mutex<Access>,
    /// Changes when keys may have.
    keys: watch::Sender<()>,
    board: Mutex<Board>,
    chats: Chats,
    hub: Hub,
    turns: Turns,
    metrics: Metrics,
    /// Each wakes the task of its name.
    clock: Notify,
    scheduler: Notify,
    courier: Notify,
    /// Told whenever work ends.
    stirred: Notify,
    has_deliveries: AtomicBool,
    wants_sweep: AtomicBool,
    wants_reload: AtomicBool,
    tasks: Mutex<JoinSet<()>>,
    started: jiff::Timestamp,
    /// In a cluster, a worker holds the daemon's lease only while it leads.
    lease: Mutex<Option<Box<dyn Lease>>>,
    /// Whether it does what only one process may.
    is_leading: AtomicBool,
    cluster: Option<ClusterSettings>,
    member: OnceLock<Member>,
}

/// The lead, until this is dropped.
struct Leading(Daemon);

impl Drop for Leading {
    fn drop(&mut self) {
        self.0.0.is_leading.store(false, Ordering::Relaxed);
        self.0.unlink_channels();
    }
}

struct Log;

impl Host for Log {
    fn notice(&self, text: &str) {
        tracing::warn!("{text}");
    }
}

impl Builder {
    /// Takes this journal's one place for a daemon, unless it is a cluster's. It does nothing before [`Daemon::start`].
    #[doc(hidden)]
    pub async fn daemon(self) -> Result<Daemon, Error> {
        self.host(Arc::new(Log)).device("daemon").into_daemon().await
    }

    /// Likewise, with the host and the device that it has.
    pub(crate) async fn into_daemon(self) -> Result<Daemon, Error> {
        let loaded = Loaded::first(&self).await?;
        let (cluster, journal) = (loaded.pawl.settings.cluster.clone(), loaded.pawl.journal().await?);
        let lease = match cluster {
            Some(_) => None,
            None => Some(journal.lease(&SessionId::of_daemon()).await.map_err(|error| match Error::from(error) {
                busy if busy.kind() == ErrorKind::Busy => {
                    let why = match loaded.pawl.place.settings.url {
                        Some(_) => "another daemon works on this database; stop it, or set `temporal` under [cluster]".into(),
                        None => format!("another `pawl serve` runs on {}; stop it, or set PAWL_HOME", loaded.pawl.settings.home.display()),
                    };
                    Error::new(ErrorKind::Busy, why)
                }
                other => other,
            })?),
        };
        let (reloading, access, board, hub, turns, metrics, clock, scheduler, courier, stirred, tasks) =
            Default::default();
        let [has_deliveries, wants_sweep, wants_reload] = [true, true, false].map(AtomicBool::new);
        Ok(Daemon(Arc::new(Shared {
            builder: self,
            loaded: Mutex::new(loaded),
            reloading,
            access,
            keys: watch::Sender::new(()),
            board,
            chats: Chats::default(),
            hub,
            turns,
            metrics,
            clock,
            scheduler,
            courier,
            stirred,
            has_deliveries,
            wants_sweep,
            wants_reload,
            tasks,
            started: now(),
            is_leading: lease.is_some().into(),
            lease: Mutex::new(lease),
            cluster,
            member: OnceLock::new(),
        })))
    }
}

#[doc(hidden)]
impl Daemon {
    /// For a process that is nothing but the daemon, and so may give its memory back.
    pub async fn start(&self) -> Result<(), Error> {
        self.start_work().await?;
        lock(&self.0.tasks).spawn(self.clone().shed_memory_at_rest());
        Ok(())
    }

    /// Goes on with what was interrupted, and with all that comes.
    pub(crate) async fn start_work(&self) -> Result<(), Error> {
        let (pawl, shared) = (self.current(), Arc::downgrade(&self.0));
        let rings = pawl
            .store()
            .await?
            .listen(self.0.member.get().is_some_and(|member| member.part == Part::Gateway))
            .await?;
        pawl.taps.daemon.get_or_init(|| {
            Arc::new(move |records| {
                Weak::upgrade(&shared).into_iter().for_each(|shared| Self(shared).witness(records))
            })
        });
        pawl.start_exporters();
        self.0.metrics.set("process_start_time_seconds", &[], now().as_second() as f64);
        self.note_settings_at_start().await?;
        self.link_channels();
        let mut tasks = lock(&self.0.tasks);
        tasks.spawn(self.clone().ask_in_chats());
        tasks.spawn(self.clone().answer_rings(rings));
        tasks.spawn(self.clone().keep_time());
        if self.is_leading() {
            self.spawn_duties(&mut tasks);
        }
        Ok(())
    }

    fn spawn_duties(&self, tasks: &mut JoinSet<()>) {
        tasks.spawn(self.clone().keep_schedules());
        tasks.spawn(self.clone().deliver_results());
        tasks.spawn(self.clone().remove_old_sessions());
    }

    fn is_leading(&self) -> bool {
        self.0.is_leading.load(Ordering::Relaxed)
    }

    fn take_the_lead(&self) -> Leading {
        self.0.is_leading.store(true, Ordering::Relaxed);
        self.link_channels_anew();
        self.0.chats.asking.notify_one();
        Leading(self.clone())
    }

    /// Leaves the runs that are under way interrupted, with their commands running.
    pub async fn stop(&self) {
        self.unlink_channels();
        // A worker that drains must still hear of the kill switch.
        if self.cluster().is_none() {
            lock(&self.0.tasks).abort_all();
        }
        self.interrupt_runs().await;
        lock(&self.0.tasks).abort_all();
        self.current().leave().await;
        // New settings may have connected a channel meanwhile.
        drop(Leading(self.clone()));
        lock(&self.0.lease).take();
    }

    /// With the settings as the files have them now, or else the last good ones.
    pub async fn pawl(&self) -> Arc<Pawl> {
        self.reload_if_changed().await;
        self.current()
    }

    /// With the settings as they were last read.
    pub fn current(&self) -> Arc<Pawl> {
        lock(&self.0.loaded).pawl.clone()
    }

    /// The key or the pairing code that this secret stands for.
    pub async fn authenticate(&self, secret: &str) -> Result<Option<Key>, Error> {
        Ok(self.access().await?.find(&plain(secret), now()).cloned())
    }

    /// The share that this token stands for.
    pub async fn share(&self, token: &str) -> Result<Option<Share>, Error> {
        Ok(self.access().await?.find_share(token, now()).cloned())
    }

    /// As the journal has it now.
    async fn access(&self) -> Result<tokio::sync::MutexGuard<'_, Access>, Error> {
        let mut access = self.0.access.lock().await;
        self.current().read_access(&mut access).await.map(|()| access)
    }

    /// Trades a code for a device's key. `None` if it is no code, or no longer.
    pub async fn pair(&self, code: &str, device: &str) -> Result<Option<(Key, String)>, Error> {
        let _turn = self.turn("pairing".into()).await?;
        let Some(code) = self.authenticate(code).await?.filter(Key::is_code) else { return Ok(None) };
        let caller = pawl_core::event::Caller { principal: code.principal.clone(), device: device.into() };
        self.current().acting_as(caller).redeem(&code, device).await.map(Some)
    }

    /// Resolves once the key or the share with this id no longer counts.
    pub async fn revoked(self, id: String) {
        let mut changes = self.0.keys.subscribe();
        let counts = |access: &Access| {
            access.keys().any(|key| key.id == id) || access.shares(now()).any(|share| share.id == id)
        };
        while counts(&*self.0.access.lock().await) {
            changes.changed().await.ok();
        }
    }

    pub fn count_request(&self, route: &str, status: &str) {
        self.0.stirred.notify_one();
        self.0.metrics.count("pawl_http_requests_total", &[("route", route), ("status", status)]);
    }

    /// In Prometheus's text format.
    pub async fn metrics(&self) -> Result<String, Error> {
        let (pawl, metrics) = (self.current(), &self.0.metrics);
        metrics.set("pawl_runs_active", &[], lock(&self.0.board).active().count() as f64);
        metrics.set("pawl_inputs_queued", &[], pawl.store().await?.in_line(None).await? as f64);
        for (name, lost) in pawl.taps.lost() {
            metrics.set("pawl_exporter_lost_events_total", &[("exporter", &name)], lost as f64);
        }
        Ok(metrics.text())
    }

    /// What this process has just committed.
    fn witness(&self, records: &[Record]) {
        let (own, _) = own_and_shared(records);
        if let Some(last) = own.last() {
            self.0.hub.moved(&last.session, Some(last.seq), own.iter().any(|record| record.event.turns()));
        }
        for record in records.iter().take(if is_copy(records) { 0 } else { usize::MAX }) {
            self.0.metrics.observe(record);
            match &record.event {
                Event::InputQueued { queued, .. } if queued.orders.unattended => {
                    self.consider(&queued.to, &queued.input.caller.principal)
                }
                Event::RunFinished(outcome) if record.session.parent().is_none() => {
                    let error = outcome.error.as_ref().map(|error| tracing::field::debug(&error.message));
                    tracing::info!(session = %record.session, run = %record.run, error, "run {}", outcome.status.as_str());
                }
                Event::ApprovalRequested(asked) if record.session.parent().is_none() => {
                    tracing::info!(session = %record.session, run = %record.run, approval = %asked.id, "run waiting");
                    self.0.chats.asking.notify_one();
                }
                _ if !record.session.is_session() => self.on_stream(&record.session, false),
                _ => {}
            }
        }
    }

    /// One that is no session has moved, or its lease is free.
    fn on_stream(&self, stream: &SessionId, was_rung: bool) {
        let shared = &self.0;
        let wake = |wish: &AtomicBool| {
            wish.store(true, Ordering::Relaxed);
            shared.clock.notify_one();
        };
        if *stream == SessionId::of_switch() && self.is_worker() {
            tokio::spawn(self.clone().heed_switch());
        }
        if *stream == SessionId::of_outbox() {
            shared.courier.notify_one();
        } else if *stream == SessionId::of_contacts() {
            shared.chats.asking.notify_one();
        } else if stream.is_of_schedules() {
            shared.scheduler.notify_one();
        } else if *stream == SessionId::of_switch()
            || *stream == SessionId::of_access()
            || stream.is_inbox() && was_rung
        {
            wake(&shared.wants_sweep);
        } else if stream.bears_on_settings() {
            wake(&shared.wants_reload);
        }
    }

    async fn answer_rings(self, mut rings: Box<dyn Rings>) {
        let wake_courier =
            || self.0.has_deliveries.load(Ordering::Relaxed).then(|| self.0.courier.notify_one());
        loop {
            match rings.next().await {
                Ring::Stream(stream) if !stream.is_session() => self.on_stream(&stream, true),
                Ring::Moved { stream, .. } if !stream.is_session() => self.on_stream(&stream, false),
                Ring::Stream(session) => {
                    self.0.hub.moved(&session, None, true);
                    wake_courier();
                    report("look at a session", self.look_at(&session).await);
                }
                Ring::Moved { stream, seq, turns } => {
                    self.0.hub.moved(&stream, Some(seq), turns);
                    if turns {
                        wake_courier();
                        self.0.chats.asking.notify_one();
                    }
                }
                Ring::Asked(line) => drop(tokio::spawn(self.clone().do_chore(line))),
                Ring::Said(line) => self.0.hub.hear(&line),
                Ring::Missed => self.on_stream(&SessionId::of_switch(), true),
            }
        }
    }

    async fn shed_memory_at_rest(self) {
        loop {
            tokio::time::sleep(REST).await;
            // Only what happened during the sleep is there at once.
            if timeout(Duration::ZERO, self.0.stirred.notified()).await.is_err() {
                if lock(&self.0.board).active().next().is_none() {
                    pawl_sandbox::shed_memory();
                }
                self.0.stirred.notified().await;
            }
        }
    }

    /// Wakes runs whose time has come, and catches up with what it was not told.
    async fn keep_time(self) {
        let mut swept = Instant::now();
        loop {
            self.reload_if_changed().await;
            let (is_wanted, member) =
                (self.0.wants_sweep.swap(false, Ordering::Relaxed), self.0.member.get());
            if is_wanted || swept.elapsed() >= SWEEP {
                swept = Instant::now();
                report("read the keys", self.access().await.map(drop));
                self.0.keys.send_replace(());
                match member {
                    Some(member) if is_wanted => member.sweeper.notify_one(),
                    Some(_) => self.0.hub.drop_drafts(),
                    None => drop(report("look for runs to go on with", self.sweep().await)),
                }
                self.0.hub.move_all();
                self.0.chats.asking.notify_one();
                self.0.scheduler.notify_one();
                self.0.courier.notify_one();
            }
            let next = match member {
                Some(_) => None,
                None => report("look for runs whose time has come", self.wake_due().await).flatten(),
            };
            self.0.stirred.notify_one();
            timeout(until(next), self.0.clock.notified()).await.ok();
        }
    }
}

impl Pawl {
    #[doc(hidden)]
    pub fn gateway(&self) -> &GatewaySettings {
        &self.settings.daemon.gateway
    }
}

/// How long to sleep for something that is due then.
fn until(time: Option<jiff::Timestamp>) -> Duration {
    time.map_or(TICK, |time| Duration::try_from(time.duration_since(now())).unwrap_or_default().min(TICK))
}

/// The daemon outlasts a failure, and tries again later.
fn report<T>(doing: &str, done: Result<T, Error>) -> Option<T> {
    done.inspect_err(|error| tracing::error!("can't {doing}: {error}")).ok()
}

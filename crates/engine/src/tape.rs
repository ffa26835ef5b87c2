//! A session held for writing: its lease, its state, and the events not yet committed.
//!
//! Invariant: the state is the fold of the committed events and then the staged ones. No effect
//! is performed and nobody is told anything while an event is only staged.

use std::sync::Arc;

use jiff::Timestamp;
use pawl_core::{
    event::{EffectClass, Event, Record},
    id::SessionId,
    journal::{Durability, Journal, Lease, StoreError},
    machine::{Run, Session},
    model::Scratch,
};
use tokio::sync::{Semaphore, SemaphorePermit};

use crate::watch::{Update, Watcher};

const PAGE: usize = 512;
/// Snapshots are this many events apart, or one for each KB of a large one, so that their cost per event is constant.
const SNAPSHOT_EVERY: u64 = 256;
/// How many KB of replies all tapes of this process may have staged.
const ROOM_KB: usize = 2048;

static ROOM: Semaphore = Semaphore::const_new(ROOM_KB);

pub struct Tape {
    journal: Arc<dyn Journal>,
    id: SessionId,
    state: Session,
    staged: Vec<Record>,
    /// Records of streams that are no sessions, which are committed with the staged ones.
    shared: Vec<Record>,
    /// The `seq` from which the next snapshot is due.
    snapshot_due: u64,
    lease: Arc<dyn Lease>,
    room: Option<SemaphorePermit<'static>>,
    /// Replaced whenever earlier messages change.
    scratch: Scratch,
}

impl Tape {
    /// Takes the session's lease and folds its events. A session that has none yet is empty.
    pub async fn open(journal: Arc<dyn Journal>, id: SessionId) -> Result<Self, StoreError> {
        let lease = journal.lease(&id).await?.into();
        let (state, snapshot_due) = fold(&*journal, &id).await?;
        Ok(Self {
            journal,
            id,
            state,
            staged: Vec::new(),
            shared: Vec::new(),
            snapshot_due,
            lease,
            room: None,
            scratch: Scratch::default(),
        })
    }

    pub fn id(&self) -> &SessionId {
        &self.id
    }

    pub fn state(&self) -> &Session {
        &self.state
    }

    pub(crate) fn journal(&self) -> &Arc<dyn Journal> {
        &self.journal
    }

    pub(crate) fn lease(&self) -> Arc<dyn Lease> {
        self.lease.clone()
    }

    pub(crate) fn scratch(&self) -> &Scratch {
        &self.scratch
    }

    pub(crate) fn run_id(&self) -> &str {
        self.state.run().map_or("", Run::id)
    }

    /// Waits for room to stage a reply of this size, and keeps it until the next commit. A reply is held several times
    /// over until then, which would take much memory if many ended at once.
    pub(crate) async fn reserve(&mut self, bytes: usize) {
        let kb = (bytes / 1024).min(ROOM_KB / 16);
        if kb > 0 && self.room.is_none() {
            self.room = ROOM.acquire_many(kb as u32).await.ok();
        }
    }

    /// Stages an event of the latest run.
    pub(crate) fn stage(&mut self, event: Event) {
        self.stage_in(self.run_id().to_owned(), event);
    }

    pub(crate) fn stage_in(&mut self, run: String, event: Event) {
        if let Event::Compacted(_) = event {
            self.scratch = Scratch::default();
        }
        let record = self.next_record(run, event);
        self.state.apply(&record);
        self.staged.push(record);
    }

    pub(crate) fn stage_shared(&mut self, stream: SessionId, event: Event) {
        self.shared.push(Record { session: stream, ..self.next_record(self.run_id().into(), event) });
    }

    pub(crate) fn next_record(&self, run: String, event: Event) -> Record {
        Record { seq: self.state.seq() + 1, time: now(), session: self.id.clone(), run, event }
    }

    /// Stages records that were folded elsewhere, with the state that they lead to.
    pub(crate) fn stage_folded(&mut self, records: Vec<Record>, state: Session) {
        self.staged.extend(records);
        (self.state, self.snapshot_due, self.scratch) = (state, 0, Scratch::default());
    }

    pub(crate) fn staged(&self) -> usize {
        self.staged.len()
    }

    /// Appends the staged events as one, and syncs them if they hold the intent to change something.
    /// After an error the tape is ahead of the journal, and must be dropped.
    pub(crate) async fn commit(
        &mut self,
        durability: Durability,
        watcher: Watcher<'_>,
    ) -> Result<(), StoreError> {
        if self.staged.is_empty() && self.shared.is_empty() {
            return Ok(());
        }
        let (own, _room) = (self.staged.len(), self.room.take());
        let intends = |record: &Record| matches!(&record.event, Event::ToolStarted(started) if started.effect != EffectClass::Read);
        let durability = if self.staged.iter().any(intends) { Durability::Synced } else { durability };
        self.staged.append(&mut self.shared);
        self.journal.append(&self.staged, durability).await?;
        self.staged.drain(..).take(own).for_each(|record| watcher(Update::Recorded(&record)));
        if self.state.seq() >= self.snapshot_due
            && let Ok(state) = serde_json::to_string(&self.state)
        {
            self.snapshot_due = self.state.seq() + snapshot_gap(&state);
            // Only a cache. If the disk is to blame, the next append says so.
            self.journal.save_snapshot(&self.id, Session::FORMAT, self.state.seq(), &state).await.ok();
        }
        Ok(())
    }
}

/// A session's state, for looking at. It takes no lease, so the session may have moved on since.
pub async fn read_state(journal: &dyn Journal, id: &SessionId) -> Result<Session, StoreError> {
    Ok(fold(journal, id).await?.0)
}

fn snapshot_gap(snapshot: &str) -> u64 {
    SNAPSHOT_EVERY.max(snapshot.len() as u64 / 1024)
}

/// With the `seq` from which a snapshot is due.
async fn fold(journal: &dyn Journal, id: &SessionId) -> Result<(Session, u64), StoreError> {
    let snapshot = journal.snapshot(id, Session::FORMAT).await?;
    let gap = snapshot_gap(snapshot.as_deref().unwrap_or_default());
    let mut state: Session = snapshot.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
    let mut snapshot_due = state.seq() + gap;
    loop {
        let page = journal.read(id, state.seq(), PAGE).await?;
        if page.iter().any(|record| matches!(record.event, Event::Rewound { .. })) {
            (state, snapshot_due) = (Session::fold(&read_until(journal, id, u64::MAX).await?), 0);
            break;
        }
        page.iter().for_each(|record| state.apply(record));
        if page.len() < PAGE {
            break;
        }
    }
    Ok((state, snapshot_due))
}

/// As exact as times are stored.
pub fn now() -> Timestamp {
    let now = Timestamp::now();
    Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

/// A session's events from its first up to `last`.
pub async fn read_until(journal: &dyn Journal, id: &SessionId, last: u64) -> Result<Vec<Record>, StoreError> {
    let mut records = Vec::new();
    loop {
        let wanted = (last - records.len() as u64).min(PAGE as u64) as usize;
        let page = journal.read(id, records.len() as u64, wanted).await?;
        if page.is_empty() {
            return Ok(records);
        }
        records.extend(page);
    }
}

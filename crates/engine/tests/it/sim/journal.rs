//! The journal as the engine sees it: with a boundary around each write, and with a flaw if one is asked for.

use std::sync::{Arc, Mutex};

use pawl_core::{
    event::{EffectClass, Event, Record},
    id::{BlobId, SessionId},
    journal::{Blobs, Content, Durability, Journal, Lease, SessionFilter, SessionSummary, Stored},
};

use super::Process;

/// Makes a sound engine act like a faulty one, to show that the simulation would notice.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Flaw {
    /// The intent of a call that changes something is written only with the next append.
    IntentAfterEffect,
    IntentNotSynced,
    OnlyIntentSynced,
}

pub struct Disk {
    process: Arc<Process>,
    deferred: Mutex<Vec<Vec<Record>>>,
}

impl Disk {
    pub fn new(process: Arc<Process>) -> Self {
        Self { process, deferred: Mutex::default() }
    }
}

impl Journal for Disk {
    fn append<'a>(&'a self, records: &'a [Record], durability: Durability) -> Stored<'a, ()> {
        Box::pin(async move {
            let process = &self.process;
            let is_intent = records.iter().any(
                |record| matches!(&record.event, Event::ToolStarted(call) if call.effect != EffectClass::Read),
            );
            let durability = match (process.flaw, is_intent) {
                (Some(Flaw::IntentAfterEffect), true) => {
                    self.deferred.lock().unwrap().push(records.to_vec());
                    return Ok(());
                }
                (Some(Flaw::IntentNotSynced), true) | (Some(Flaw::OnlyIntentSynced), false) => {
                    Durability::Written
                }
                (None | Some(Flaw::OnlyIntentSynced), _)
                | (Some(Flaw::IntentAfterEffect | Flaw::IntentNotSynced), false) => durability,
            };
            let deferred = std::mem::take(&mut *self.deferred.lock().unwrap());
            process.count("appends", 1);
            process.boundary("before a write").await;
            for records in deferred {
                process.journal.append(&records, Durability::Synced).await?;
            }
            process.journal.append(records, Durability::Written).await?;
            // A process that is killed here leaves events that the next one reads, though they are not synced.
            process.boundary("after a write").await;
            if durability == Durability::Synced {
                process.journal.sync();
                process.boundary("after a sync").await;
            }
            Ok(())
        })
    }

    fn read<'a>(&'a self, session: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Record>> {
        Box::pin(async move {
            let records = self.process.journal.read(session, after, limit).await?;
            self.process.count("events read", records.len());
            Ok(records)
        })
    }

    fn snapshot<'a>(&'a self, session: &'a SessionId, format: &'a str) -> Stored<'a, Option<String>> {
        Box::pin(async move {
            let snapshot = self.process.journal.snapshot(session, format).await?;
            self.process.count("opened from a snapshot", snapshot.is_some());
            Ok(snapshot)
        })
    }

    fn save_snapshot<'a>(
        &'a self,
        session: &'a SessionId,
        format: &'a str,
        seq: u64,
        state: &'a str,
    ) -> Stored<'a, ()> {
        Box::pin(async move {
            self.process.boundary("before a snapshot").await;
            self.process.journal.save_snapshot(session, format, seq, state).await?;
            self.process.boundary("after a snapshot").await;
            Ok(())
        })
    }

    fn lease<'a>(&'a self, session: &'a SessionId) -> Stored<'a, Box<dyn Lease>> {
        self.process.journal.lease(session)
    }

    fn request_stop<'a>(&'a self, session: &'a SessionId, run: &'a str) -> Stored<'a, ()> {
        self.process.journal.request_stop(session, run)
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> Stored<'a, Vec<SessionSummary>> {
        self.process.journal.sessions(filter)
    }

    fn delete<'a>(&'a self, session: &'a SessionId) -> Stored<'a, ()> {
        self.process.journal.delete(session)
    }
}

impl Blobs for Disk {
    fn put<'a>(&'a self, session: &'a SessionId, content: Content) -> Stored<'a, BlobId> {
        self.process.journal.put(session, content)
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        self.process.journal.open(id)
    }

    fn find<'a>(&'a self, session: &'a SessionId, prefix: &'a str) -> Stored<'a, Option<BlobId>> {
        self.process.journal.find(session, prefix)
    }
}

//! What the engine needs from a store: a log of events for each session, blobs, and leases.

mod lists;

use std::{io::Read, path::PathBuf};

pub use self::lists::{RunEntry, RunFilter, SessionFilter, SessionSummary};
use crate::{
    BoxFuture,
    event::Record,
    id::{BlobId, SessionId},
};

/// What a journal's methods give.
pub type Stored<'a, T> = BoxFuture<'a, Result<T, StoreError>>;
/// The bytes of a blob.
pub type Content = Box<dyn Read + Send>;

/// Large content, addressed by its hash. A blob lives as long as a session that holds it.
#[deny(missing_docs)]
pub trait Blobs: Send + Sync {
    /// Stores `content` for `session`. It is at least as durable as any event appended afterwards.
    fn put<'a>(&'a self, session: &'a SessionId, content: Content) -> Stored<'a, BlobId>;

    /// Fails if there is no such blob.
    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content>;

    /// The blob of this session whose id starts with `prefix`.
    fn find<'a>(&'a self, session: &'a SessionId, prefix: &'a str) -> Stored<'a, Option<BlobId>>;
}

/// A log of events for each stream. A session is a stream, and pawl has others, whose names start with `$`.
#[deny(missing_docs)]
pub trait Journal: Blobs {
    /// Appends consecutive records of one session, all or none. The first must follow the last one stored.
    ///
    /// After them may come records of streams that are no sessions. Those need no lease, and whatever `seq` they
    /// have, each gets the next of its stream.
    fn append<'a>(&'a self, records: &'a [Record], durability: Durability) -> Stored<'a, ()>;

    /// Up to `limit` records that follow `after`, in order.
    fn read<'a>(&'a self, session: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Record>>;

    /// The last record of a stream.
    fn last<'a>(&'a self, stream: &'a SessionId) -> Stored<'a, Option<Record>> {
        Box::pin(async move {
            let filter =
                SessionFilter { id: Some(stream.clone()), all_streams: true, ..SessionFilter::default() };
            let Some(row) = self.sessions(&filter).await?.pop() else { return Ok(None) };
            Ok(self.read(stream, row.events.saturating_sub(1), 1).await?.pop())
        })
    }

    /// The latest snapshot of a session's state that is of this `format` and still fits the events.
    fn snapshot<'a>(&'a self, _session: &'a SessionId, _format: &'a str) -> Stored<'a, Option<String>> {
        Box::pin(async { Ok(None) })
    }

    /// Keeps `state` as the fold of the events up to `seq`. It is a cache, and may be lost.
    fn save_snapshot<'a>(
        &'a self,
        _session: &'a SessionId,
        _format: &'a str,
        _seq: u64,
        _state: &'a str,
    ) -> Stored<'a, ()> {
        Box::pin(async { Ok(()) })
    }

    /// Takes the right to append to a session, or fails with [`StoreError::Busy`].
    fn lease<'a>(&'a self, session: &'a SessionId) -> Stored<'a, Box<dyn Lease>>;

    /// Asks whoever holds the session's lease to cancel `run`. Does nothing if nobody does.
    fn request_stop<'a>(&'a self, _session: &'a SessionId, _run: &'a str) -> Stored<'a, ()> {
        Box::pin(async {
            Err(StoreError::Failed(
                "this journal passes on no request to stop; cancel the run's token".into(),
            ))
        })
    }

    /// The most recently used sessions first.
    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> Stored<'a, Vec<SessionSummary>>;

    /// Removes every trace of a stream. The caller holds the lease of the session that it is part of.
    fn delete<'a>(&'a self, session: &'a SessionId) -> Stored<'a, ()>;
}

/// Held while a process drives a session. It is free once dropped, or when its holder dies.
#[deny(missing_docs)]
pub trait Lease: Send + Sync {
    /// Resolves when [`Journal::request_stop`] names `run`.
    fn stop_requested<'a>(&'a self, _run: &'a str) -> BoxFuture<'a, ()> {
        Box::pin(std::future::pending())
    }

    /// Resolves when another has taken it over, which can happen only to a holder that is cut off or frozen.
    fn lost(&self) -> BoxFuture<'_, ()> {
        Box::pin(std::future::pending())
    }
}

/// How safe an append must be before it returns.
#[deny(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Durability {
    /// Survives the death of the process. A power cut may take it, with all that follows.
    Written,
    /// Survives a power cut, with all that came before.
    Synced,
}

/// Splits an append into its session's records, and those of other streams that follow them.
pub fn own_and_shared(records: &[Record]) -> (&[Record], &[Record]) {
    records.split_at(records.iter().take_while(|record| record.session.is_session()).count())
}

/// The records as [`Journal::append`] is to store them, given the `seq` of each stream's last event.
pub fn numbered(records: &[Record], last: impl Fn(&SessionId) -> u64) -> Result<Vec<Record>, StoreError> {
    let mut seqs = std::collections::BTreeMap::new();
    let number = |record: &Record| {
        let seq = *seqs
            .entry(record.session.clone())
            .and_modify(|seq| *seq += 1)
            .or_insert_with(|| last(&record.session) + 1);
        if record.session.is_session() && (record.seq != seq || record.session != records[0].session) {
            return Err(StoreError::Conflict { session: records[0].session.clone(), seq: record.seq });
        }
        Ok(Record { seq, ..record.clone() })
    };
    records.iter().map(number).collect()
}

/// Why a journal could not do what it was asked.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum StoreError {
    /// Another holds the lease.
    #[error("session {0} is busy in another pawl process; wait for it, or end its run with `pawl stop {0}`")]
    Busy(SessionId),
    #[doc(hidden)]
    #[error("event {seq} of session {session} does not follow the last one stored; nothing was written")]
    Conflict { session: SessionId, seq: u64 },
    #[error(
        "another process has taken session {0} over, as this one was silent for too long; nothing was written"
    )]
    #[doc(hidden)]
    Replaced(SessionId),
    #[doc(hidden)]
    #[error("event {seq} of session {session} can't be read ({reason}); restore {} from a backup", file.display())]
    Unreadable { file: PathBuf, session: SessionId, seq: u64, reason: String },
    /// It is on another machine, which may answer later.
    #[doc(hidden)]
    #[error("{0}")]
    Unreachable(String),
    /// The message names the file, the cause and the mend.
    #[error("{0}")]
    Failed(String),
}

impl From<std::io::Error> for StoreError {
    fn from(error: std::io::Error) -> Self {
        Self::Failed(format!("can't use the journal: {error}"))
    }
}

//! What the engine needs from a store: a log of events for each session, blobs, and leases.

use std::{io::Read, path::PathBuf};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    BoxFuture,
    event::{Record, Status},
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

/// Which sessions are wanted. See [`Self::select`].
#[deny(missing_docs)]
#[derive(Clone, Debug, Default)]
pub struct SessionFilter {
    #[doc(hidden)]
    pub id: Option<SessionId>,
    #[doc(hidden)]
    pub workspace: Option<PathBuf>,
    /// Leave out sessions that hold only direct tool calls.
    #[doc(hidden)]
    pub conversations: bool,
    /// Only sessions whose latest run has not finished.
    #[doc(hidden)]
    pub unfinished: bool,
    /// List the children of this session and theirs, which are otherwise left out.
    #[doc(hidden)]
    pub under: Option<SessionId>,
    /// List children, and the streams that are no sessions, too.
    #[doc(hidden)]
    pub all_streams: bool,
    #[doc(hidden)]
    pub principal: Option<String>,
    #[doc(hidden)]
    pub status: Option<Status>,
    /// The session that waits for this approval.
    #[doc(hidden)]
    pub asks: Option<String>,
    /// Only sessions whose approval expires by then, or whose timer is up.
    #[doc(hidden)]
    pub due_by: Option<Timestamp>,
    /// Only those that the list has after a session of this [`SessionSummary::used`] and id.
    #[doc(hidden)]
    pub after: Option<(Timestamp, String)>,
    #[doc(hidden)]
    pub limit: Option<usize>,
}

#[deny(missing_docs)]
impl SessionFilter {
    /// Picks from the summaries of all streams, for a journal that has no better way.
    pub fn select(
        &self,
        all: impl IntoIterator<Item = SessionSummary>,
        is_held: impl Fn(&SessionId) -> bool,
    ) -> Vec<SessionSummary> {
        let Self {
            id,
            workspace,
            conversations,
            unfinished,
            under,
            all_streams,
            principal,
            status,
            asks,
            due_by,
            after,
            limit,
        } = self;
        let wanted = |row: &SessionSummary| {
            let question = row.asks.as_ref().filter(|_| row.id.parent().is_none());
            let is_below =
                |parent: &SessionId| row.id.as_str().starts_with(&format!("{parent}{}", crate::id::CHILD));
            id.as_ref().is_none_or(|id| *id == row.id)
                && workspace.as_ref().is_none_or(|path| *path == row.workspace)
                && principal.as_ref().is_none_or(|who| *who == row.principal)
                && status.is_none_or(|status| status == row.status)
                && asks.as_ref().is_none_or(|id| question.is_some_and(|(asked, _)| asked == id))
                && due_by.is_none_or(|time| question.is_some_and(|(_, due)| *due <= time))
                && after.as_ref().is_none_or(|(used, id)| (row.used, row.id.as_str()) < (*used, id))
                && under.as_ref().map_or(*all_streams || id.is_some() || row.id.parent().is_none(), is_below)
                && !(*conversations && row.title.is_empty())
                && !(*unfinished && row.status.is_final())
                && (*all_streams || row.id.is_session())
        };
        let mut listed = Vec::from_iter(all.into_iter().filter(wanted));
        listed.sort_by(|a, b| (b.used, &b.id).cmp(&(a.used, &a.id)));
        listed.truncate(limit.unwrap_or(usize::MAX));
        listed
            .iter_mut()
            .for_each(|row| row.interrupted = row.status == Status::Running && !is_held(&row.id));
        listed
    }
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

/// Where to find a run that is no child's. It is a projection of the events.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RunEntry {
    pub id: String,
    pub session: SessionId,
    pub principal: String,
    /// The seq of its `input_queued` in the inbox, and those of its first and last events in the session.
    pub queued: Option<u64>,
    pub started: Option<u64>,
    pub ended: Option<u64>,
    pub is_withdrawn: bool,
    /// The run that took its input as steering.
    pub taken_by: Option<String>,
}

#[derive(Clone, Copy, Debug)]
pub enum RunFilter<'a> {
    Id(&'a str),
    /// The last few whose ids start so.
    Prefix(&'a str),
    /// One of this session's.
    In(&'a SessionId),
    /// For each session with input that waits for the daemon, one such.
    Unattended,
}

/// One row of the session list, which is a projection of the events.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[non_exhaustive]
pub struct SessionSummary {
    #[doc(hidden)]
    pub id: SessionId,
    /// Who began it.
    #[doc(hidden)]
    pub principal: String,
    /// The start of the first input. Empty in a session that holds only direct tool calls.
    #[doc(hidden)]
    pub title: String,
    #[doc(hidden)]
    pub agent: String,
    #[doc(hidden)]
    pub workspace: PathBuf,
    /// The latest run, and its status.
    #[doc(hidden)]
    pub run: String,
    #[doc(hidden)]
    pub status: Status,
    /// Whether that run could go on and no process is driving it.
    #[doc(hidden)]
    pub interrupted: bool,
    #[doc(hidden)]
    pub events: u64,
    #[doc(hidden)]
    #[schemars(with = "String")]
    pub created: Timestamp,
    #[doc(hidden)]
    #[schemars(with = "String")]
    pub updated: Timestamp,
    /// When a run last started, waited or ended. The list is in this order.
    #[doc(hidden)]
    #[serde(skip)]
    pub used: Timestamp,
    /// The approval that it waits for, and when that expires.
    #[doc(hidden)]
    #[serde(skip)]
    pub asks: Option<(String, Timestamp)>,
}

impl SessionSummary {
    /// That of a stream with these events. `None` if it has none.
    pub fn of<'a>(records: impl IntoIterator<Item = &'a Record>) -> Option<Self> {
        records.into_iter().fold(None, |row, record| Some(Self::after(row, record)))
    }

    /// That of a stream after one more event, so that a journal can keep them up as it appends. Keep them in memory:
    /// their JSON is for showing, and leaves things out.
    pub fn after(before: Option<Self>, record: &Record) -> Self {
        let mut row = before.unwrap_or_else(|| Self::new(record.session.clone(), record.time));
        row.apply(record);
        row.used = record.time;
        row
    }

    /// The row of a session before its first record.
    #[doc(hidden)]
    pub fn new(id: SessionId, created: Timestamp) -> Self {
        let (title, agent, workspace, run, interrupted, principal, asks) = Default::default();
        Self {
            id,
            principal,
            asks,
            used: created,
            title,
            agent,
            workspace,
            run,
            interrupted,
            status: Status::Running,
            events: 0,
            created,
            updated: created,
        }
    }

    #[doc(hidden)]
    pub fn apply(&mut self, record: &Record) {
        use crate::event::Event;
        (self.events, self.updated) = (record.seq, record.time);
        if !record.session.is_session() {
            self.status = Status::Completed;
            return;
        }
        self.run.clone_from(&record.run);
        match &record.event {
            Event::Notified(notice) if record.seq == 1 => {
                (self.status, self.principal) = (Status::Completed, notice.principal.clone());
                self.title = crate::text::one_line(&notice.from, 80);
            }
            Event::RunStarted(start) => {
                if self.principal.is_empty() {
                    self.principal.clone_from(&start.principal);
                }
                self.agent.clone_from(&start.agent);
                self.workspace.clone_from(&start.workspace);
                self.status = Status::Running;
                if let Some(crate::flow::Method::Flow(flow)) =
                    start.conduct.as_ref().map(|conduct| &conduct.method)
                    && self.title.is_empty()
                {
                    self.title = crate::text::one_line(&format!("workflow {}", flow.name), 80);
                }
            }
            Event::InputReceived(input) if self.title.is_empty() => {
                self.title = crate::text::one_line(&input.text, 80);
            }
            Event::RunFinished(outcome) => self.status = outcome.status,
            Event::RunResumed { .. } if self.status == Status::Stopped => self.status = Status::Running,
            Event::Rewound { status, .. } => self.status = *status,
            Event::ApprovalRequested(asked) => {
                (self.status, self.asks) = (Status::Waiting, Some((asked.id.clone(), asked.expires)));
            }
            Event::ApprovalDecided(_) | Event::RunCancelling { .. } | Event::Forked { .. } => {
                if self.status == Status::Waiting {
                    self.status = Status::Running;
                }
            }
            Event::InputReceived(_)
            | Event::RunResumed { .. }
            | Event::FilesChanged(_)
            | Event::Guarded(_)
            | Event::Tainted { .. }
            | Event::TaintCleared(_)
            | Event::StandingChanged { .. }
            | Event::AccessChanged { .. }
            | Event::ScheduleChanged { .. }
            | Event::Fired(_)
            | Event::DeliveryQueued { .. }
            | Event::DeliveryTried { .. }
            | Event::SettingsChanged(_)
            | Event::Chat(_)
            | Event::Notified(_)
            | Event::PromptSet(_)
            | Event::CallRequested { .. }
            | Event::Noted { .. }
            | Event::ModelRetrying { .. }
            | Event::ModelSwitched { .. }
            | Event::ModelThrottled { .. }
            | Event::AnswerChecked { .. }
            | Event::Spent(_)
            | Event::SkillChanged(_)
            | Event::PluginChanged(_)
            | Event::McpToolsTrusted { .. }
            | Event::Hooked(_)
            | Event::CallMade { .. }
            | Event::ChildReported(_)
            | Event::StepStarted(_)
            | Event::StepFinished(_)
            | Event::CanvasChanged(_)
            | Event::JudgingStarted { .. }
            | Event::Judged(_)
            | Event::Planned(_)
            | Event::MessageSent(_)
            | Event::Compacted(_)
            | Event::Hinted { .. }
            | Event::Mended(_)
            | Event::InputQueued { .. }
            | Event::InputDequeued { .. }
            | Event::Recalled { .. }
            | Event::MemoriesDrawn(_)
            | Event::Remembered(_)
            | Event::Learned(_)
            | Event::Forgotten { .. }
            | Event::ModelReplied { .. }
            | Event::ToolStarted(_)
            | Event::ToolFinished(_) => {}
        }
        self.asks.take_if(|_| self.status != Status::Waiting);
    }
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

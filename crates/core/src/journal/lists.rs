//! The lists of sessions and runs, which are projections of the events, and how rows are picked from them.

use std::path::PathBuf;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    event::{Event, Record, Status},
    id::SessionId,
};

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

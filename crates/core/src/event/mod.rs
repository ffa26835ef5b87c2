//! The events that a journal holds. Their JSON is a stored format and a public one: only add to it.

mod call;
mod run;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::{
    call::{Clearance, EffectClass, FileChange, FileState, Finished, Guarded, Intent, Started, TreeChanges},
    run::{
        Caller, CancelReason, Failure, Input, Limits, Outcome, Prompt, Relayed, Resumer, RunStart, Status,
        Topic, Waiting,
    },
};
use crate::{
    access,
    approval::{Approval, Decision},
    budget::Used,
    canvas::Revision,
    chat::News,
    compaction::Compaction,
    delegation::ChildReport,
    extension::ExtensionChange,
    flow::{Judged, Planned, Post, StepFinished, StepStarted},
    hook::Hooked,
    id::{BlobId, SessionId},
    inbox::Queued,
    memory::{Document, Note, Recollection},
    message::{Reply, ToolCall, ToolSpec, Usage},
    outbox::{Attempt, Delivery},
    schedule::{Added, Firing},
    standing::Change,
};

/// An event with its place in a session.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[schemars(rename = "SessionEvent")]
pub struct Record {
    /// Counts from 1 within the session, without gaps.
    pub seq: u64,
    #[doc(hidden)]
    #[schemars(with = "String")]
    pub time: Timestamp,
    /// Or another stream.
    pub session: SessionId,
    /// The run that the event belongs to, or the latest one.
    #[doc(hidden)]
    pub run: String,
    #[doc(hidden)]
    #[serde(flatten)]
    pub event: Event,
}

/// Its schema has only those that a session holds.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "snake_case")]
#[schemars(rename = "EventKind")]
pub enum Event {
    RunStarted(RunStart),
    /// The prefix of every request from here on.
    PromptSet(Prompt),
    /// Something for the model to know, which goes in front of the next input.
    Noted {
        topic: Topic,
        text: String,
    },
    /// Memories and passages that bear on the next input, and go in front of it.
    Recalled {
        items: Vec<Recollection>,
    },
    InputReceived(Input),
    /// A person calls a tool directly. The run is that one call, and no model hears of it.
    CallRequested {
        call: ToolCall,
        #[serde(flatten)]
        caller: Caller,
    },
    ModelRetrying {
        attempt: u32,
        wait_ms: u64,
        error: Failure,
    },
    /// The next request goes to another model of the fallback chain.
    ModelSwitched {
        from: String,
        to: String,
        /// What `from` failed with, unless it is passed over for an earlier failure or `to` is preferred.
        error: Option<Failure>,
    },
    /// The user's rate limit holds the next request back.
    ModelThrottled {
        model: String,
        wait_ms: u64,
    },
    /// The next requests hold less of the conversation.
    Compacted(Compacted),
    /// Words of pawl's for the model, after the latest message.
    Hinted {
        /// `loop`, `stall`, the key of a budget, or the stream of a failure.
        about: String,
        text: String,
    },
    /// The latest reply was checked against the run's schema.
    AnswerChecked {
        value: Value,
        /// Why it does not fit, in words for the model.
        fault: Option<String>,
    },
    ModelReplied {
        model: String,
        /// The digest of the request that this answers.
        request: String,
        #[serde(flatten)]
        reply: Reply,
        /// For pieces of `text`: the byte offset at which each ended, and the milliseconds since the request.
        chunks: Vec<(usize, u64)>,
    },
    /// The run waits, holding nothing, until this is decided.
    ApprovalRequested(Approval),
    ApprovalDecided(Decision),
    /// A guardrail changed or blocked a text. The text itself is not kept.
    Guarded(Guarded),
    /// The next request holds words from `source`, which may be an attacker's.
    Tainted {
        source: String,
    },
    /// The owner vouches for all that the session has read so far.
    TaintCleared(Caller),
    /// The user's hooks had something to say.
    Hooked(Hooked),
    /// The call `by` makes an inner call, and goes on once that has its result.
    CallMade {
        by: String,
        call: ToolCall,
    },
    ToolStarted(Started),
    ToolFinished(Finished),
    /// It is appended together with the start of the call that makes it.
    CanvasChanged(Revision),
    ChildReported(ChildReport),
    /// Of a workflow or a plan; also a check of a goal, and a turn of a team's member.
    StepStarted(StepStarted),
    StepFinished(StepFinished),
    /// The latest answer goes before the goal's judge.
    JudgingStarted {
        attempt: u32,
    },
    Judged(Judged),
    Planned(Planned),
    /// It is in the recipient's mailbox, and goes with the recipient's next turn.
    MessageSent(Post),
    /// A process took up a run that another had left. Calls that were open then are recovered, not performed.
    RunResumed {
        by: Resumer,
        model: String,
        limits: Limits,
    },
    /// The run is to end without an answer, once its open calls are settled.
    RunCancelling {
        reason: CancelReason,
    },
    /// How the workspace changed between the run's first command and its end.
    FilesChanged(TreeChanges),
    /// A model was asked what to remember of the run.
    MemoriesDrawn(Drawn),
    RunFinished(Outcome),
    /// The events so far are a copy of another session's. Calls that were open stay with the original.
    Forked {
        from: SessionId,
    },
    /// The session goes on from where it stood after event `to`. Written before `files` are restored.
    Rewound {
        to: u64,
        /// Of the latest run as of `to`.
        status: Status,
        files: Vec<FileChange>,
        #[serde(flatten)]
        caller: Caller,
    },
    /// One request's use, in a spending stream. It is appended together with the reply.
    #[schemars(skip)]
    Spent(Spent),
    /// In a session's inbox, like the next. Nothing that was queued up to event `floor` still waits.
    #[schemars(skip)]
    InputQueued {
        #[serde(flatten)]
        queued: Box<Queued>,
        floor: u64,
    },
    #[schemars(skip)]
    InputDequeued {
        id: String,
        /// If not, the session has it now.
        withdrawn: bool,
        floor: u64,
    },
    /// In the stream of a failure.
    #[schemars(skip)]
    Mended(Mend),
    /// In a memory stream.
    #[schemars(skip)]
    Remembered(Note),
    /// In a knowledge stream.
    #[schemars(skip)]
    Learned(Document),
    /// In either: the memory or document is no longer in force.
    #[schemars(skip)]
    Forgotten {
        id: String,
        /// `user` or `session ID`.
        by: String,
    },
    /// In a stream of extensions, like the next two.
    #[schemars(skip)]
    SkillChanged(ExtensionChange),
    #[schemars(skip)]
    PluginChanged(ExtensionChange),
    /// The model may be shown these tools of the server while they stay as they are described here.
    #[schemars(skip)]
    McpToolsTrusted {
        server: String,
        tools: Vec<ToolSpec>,
        #[serde(flatten)]
        caller: Caller,
    },
    /// The result of another run, for the model to know of.
    Notified(Notice),
    #[schemars(skip)]
    AccessChanged {
        #[serde(flatten)]
        change: access::Change,
        /// Who made the change.
        by: Caller,
    },
    #[schemars(skip)]
    ScheduleChanged {
        name: String,
        /// `None` removes it.
        added: Option<Box<Added>>,
        #[serde(flatten)]
        caller: Caller,
    },
    #[schemars(skip)]
    Fired(Firing),
    /// In the outbox, like the next. Nothing that was queued up to event `floor` is still pending.
    #[schemars(skip)]
    DeliveryQueued {
        #[serde(flatten)]
        delivery: Box<Delivery>,
        floor: u64,
    },
    #[schemars(skip)]
    DeliveryTried {
        #[serde(flatten)]
        attempt: Attempt,
        floor: u64,
    },
    #[schemars(skip)]
    SettingsChanged(SettingsChange),
    /// In one of the streams of the chat channels.
    #[schemars(skip)]
    Chat(Box<News>),
    /// In the stream of the kill switch or of a workspace.
    #[schemars(skip)]
    StandingChanged {
        #[serde(flatten)]
        change: Change,
        #[serde(flatten)]
        caller: Caller,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Notice {
    /// Such as `schedule NAME`.
    pub from: String,
    /// The run whose result it is, and whose that was.
    pub of: String,
    pub principal: String,
    pub text: String,
    pub taint: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct SettingsChange {
    /// Of the settings in force after it.
    pub digest: String,
    pub changes: Vec<Difference>,
    /// Why new settings were not taken.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused: Option<String>,
    #[serde(flatten)]
    pub caller: Caller,
}

/// Secrets are masked in both values.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Difference {
    pub key: String,
    pub from: Value,
    pub to: Value,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Spent {
    /// The session of the record's `run`.
    pub by: SessionId,
    pub agent: String,
    pub model: String,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
    /// The run's working time since its last such event.
    #[serde(default)]
    pub ms: u64,
}

impl Spent {
    pub fn used(&self) -> Used {
        Used { turns: 1, tokens: self.usage.total(), ms: self.ms, usd: self.cost_usd.unwrap_or(0.0) }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Compacted {
    pub cause: Cause,
    /// Estimated tokens of a request.
    pub before: u64,
    pub after: u64,
    #[serde(flatten)]
    pub plan: Compaction,
    /// Of the request for the summary, if it gave one.
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    /// Why messages were dropped without a summary.
    pub error: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
#[schemars(rename = "CompactionCause")]
pub enum Cause {
    #[default]
    Full,
    /// The provider refused a request as too long.
    Overflow,
    Asked,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Drawn {
    pub ids: Vec<String>,
    pub usage: Option<Usage>,
    pub cost_usd: Option<f64>,
    pub error: Option<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Mend {
    /// The session that found it, and that alone holds `words`.
    pub by: SessionId,
    pub words: BlobId,
    pub tainted: bool,
}

#[doc(hidden)]
impl Record {
    /// For a stream that is no session, where the journal numbers it.
    pub fn shared(stream: SessionId, time: Timestamp, event: Event) -> Self {
        Self { seq: 0, time, session: stream, run: String::new(), event }
    }

    /// The run that a person started. A child's run is named after its parent's and the seq of the call.
    pub fn root_run(&self) -> &str {
        let depth = std::iter::successors(self.session.parent(), SessionId::parent).count();
        self.run.rsplitn(depth + 1, '-').last().unwrap_or_default()
    }
}

impl Event {
    /// Whether a run may have come to rest with this event, or have left it.
    pub fn turns(&self) -> bool {
        matches!(
            self,
            Self::RunFinished(_)
                | Self::ApprovalRequested(_)
                | Self::ApprovalDecided(_)
                | Self::RunResumed { .. }
        )
    }

    /// The blobs that this event keeps alive.
    pub fn blobs(&self) -> Vec<&BlobId> {
        match self {
            Self::InputReceived(input) => input.attachments.iter().map(|file| &file.blob).collect(),
            Self::InputQueued { queued, .. } => {
                queued.input.attachments.iter().map(|file| &file.blob).collect()
            }
            Self::ToolStarted(Started { intent: Intent { files, .. }, .. })
            | Self::FilesChanged(TreeChanges { files, .. })
            | Self::Rewound { files, .. } => files.iter().flat_map(FileChange::blobs).collect(),
            Self::ToolFinished(finished) => {
                finished.blob.iter().chain(finished.attachments.iter().map(|file| &file.blob)).collect()
            }
            Self::CanvasChanged(revision) => revision.document.iter().collect(),
            Self::Learned(document) => vec![&document.content],
            Self::RunStarted(_)
            | Self::PromptSet(_)
            | Self::CallRequested { .. }
            | Self::Noted { .. }
            | Self::ModelRetrying { .. }
            | Self::ModelSwitched { .. }
            | Self::ModelThrottled { .. }
            | Self::AnswerChecked { .. }
            | Self::Spent(_)
            | Self::SkillChanged(_)
            | Self::PluginChanged(_)
            | Self::McpToolsTrusted { .. }
            | Self::Hooked(_)
            | Self::CallMade { .. }
            | Self::ChildReported(_)
            | Self::StepStarted(_)
            | Self::StepFinished(_)
            | Self::JudgingStarted { .. }
            | Self::Judged(_)
            | Self::Planned(_)
            | Self::MessageSent(_)
            | Self::Compacted(_)
            | Self::Hinted { .. }
            | Self::Mended(_)
            | Self::InputDequeued { .. }
            | Self::Recalled { .. }
            | Self::MemoriesDrawn(_)
            | Self::Remembered(_)
            | Self::Forgotten { .. }
            | Self::ModelReplied { .. }
            | Self::RunResumed { .. }
            | Self::RunCancelling { .. }
            | Self::ApprovalRequested(_)
            | Self::ApprovalDecided(_)
            | Self::Guarded(_)
            | Self::Tainted { .. }
            | Self::TaintCleared(_)
            | Self::StandingChanged { .. }
            | Self::AccessChanged { .. }
            | Self::ScheduleChanged { .. }
            | Self::Fired(_)
            | Self::DeliveryQueued { .. }
            | Self::DeliveryTried { .. }
            | Self::SettingsChanged(_)
            | Self::Chat(_)
            | Self::Notified(_)
            | Self::Forked { .. }
            | Self::RunFinished(_) => Vec::new(),
        }
    }
}

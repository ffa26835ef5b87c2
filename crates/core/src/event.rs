//! The events that a journal holds. Their JSON is a stored format and a public one: only add to it.

use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    access,
    approval::{Approval, Decision},
    budget::{Budget, Measure, Period, Used},
    canvas::Revision,
    chat::{News, Venue},
    compaction::Compaction,
    delegation::{ChildReport, Descent},
    extension::ExtensionChange,
    flow::{Conduct, Judged, Mark, Planned, Post, StepFinished, StepStarted},
    guardrail::Stage,
    hook::Hooked,
    id::{BlobId, SessionId},
    inbox::{Manner, Queued},
    memory::{Document, Note, Recollection},
    message::{Attachment, Reply, ToolCall, ToolSpec, Usage},
    model::ErrorKind,
    outbox::{Attempt, Delivery},
    policy::{Rule, Tier},
    schedule::{Added, Firing},
    specs::Specs,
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct RunStart {
    /// Who asked for it.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub principal: String,
    pub agent: String,
    pub model: String,
    pub workspace: PathBuf,
    pub limits: Limits,
    /// Whether the run may change nothing until a person accepts its plan.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plan: bool,
    /// The JSON Schema that the answer must fit.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema: Option<Value>,
    /// Present if the model or the tier was chosen for this run, and is not that of the settings.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chosen: Option<Box<Manner>>,
    /// Its workflow, goal or team.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conduct: Option<Arc<Conduct>>,
    /// Set for a child.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub parent: Option<Descent>,
    /// What was allowed for it beforehand, as by approving its schedule.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub allow: Vec<Rule>,
    /// Whether its model knows nothing of the session's earlier runs.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub afresh: bool,
    /// Set if a channel brought its input.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub chat: Option<Box<Venue>>,
    /// The further inputs that leave the inbox with its own, which holds their words.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub gathered: Vec<String>,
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

impl RunStart {
    /// Whether its own model does the work.
    pub fn converses(&self) -> bool {
        self.conduct.as_ref().is_none_or(|conduct| conduct.method.converses())
    }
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

#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Limits {
    /// Model replies in one run.
    pub turns: u64,
    /// Input and output tokens of one run, summed over its requests.
    pub tokens: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub seconds: Option<u64>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub usd: Option<f64>,
    /// The highest tier that runs without asking.
    pub approve: Tier,
    pub sandbox: bool,
}

impl Limits {
    pub fn budgets(self) -> impl Iterator<Item = Budget> {
        let limits = [
            Some(self.turns as f64),
            Some(self.tokens as f64),
            self.seconds.map(|seconds| seconds as f64),
            self.usd,
        ];
        Measure::ALL
            .into_iter()
            .zip(limits)
            .filter_map(|(measure, limit)| Some(Budget { measure, period: Period::Run, limit: limit? }))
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

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Prompt {
    pub agent: String,
    pub system: String,
    pub tools: Specs,
}

/// What a note is about. A later note replaces an earlier one on the same topic.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Topic {
    /// The system prompt as it would be written now.
    Instructions,
    Date,
    Workspace,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Input {
    pub text: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    #[serde(flatten)]
    pub caller: Caller,
    /// Set where these are not the owner's own words.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub relayed: Option<Relayed>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Relayed {
    /// A session, a schedule, a webhook or a key.
    pub from: String,
    /// What in them may be an attacker's words.
    pub taint: Option<String>,
}

/// Who asked, and from which client.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Caller {
    pub principal: String,
    pub device: String,
}

/// The intent to perform a call, committed before its effect.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Started {
    pub id: String,
    /// The tool that runs, which for `use_tool` is the one that it names.
    pub name: String,
    pub effect: EffectClass,
    pub gate: Clearance,
    #[serde(flatten)]
    pub intent: Intent,
}

/// Why the gate let a call run, and what its result means for the session.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Clearance {
    pub tier: Tier,
    pub rule: String,
    /// The memo of the call's assessment.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub memo: Value,
    /// The source by which the result taints the session.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub taints: Option<String>,
    /// Whether the model can't have written the result, so that links in it may be followed.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub outside: bool,
    /// Whether the call follows such a link.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub follows: bool,
    /// Whether a child does its work.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub delegates: bool,
}

impl Clearance {
    pub fn new(tier: Tier, rule: impl Into<String>) -> Self {
        let (memo, taints, outside, follows, delegates) = Default::default();
        Self { tier, rule: rule.into(), memo, taints, outside, follows, delegates }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Guarded {
    pub guardrail: String,
    pub stage: Stage,
    /// Whose input it was.
    #[serde(flatten)]
    pub caller: Option<Caller>,
    /// The reason, if the text was blocked rather than changed.
    pub blocked: Option<String>,
}

/// What may be done with a call whose outcome a crash has hidden.
#[deny(missing_docs)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum EffectClass {
    /// Changes nothing. Runs beside other reads, and is run again.
    Read,
    /// Twice is the same as once. Is run again.
    Idempotent,
    /// Is never run again. The tool finds out what happened, or the outcome is unknown.
    Once,
}

/// What a tool notes before it acts, so that it can tell afterwards whether it did.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Intent {
    /// The files that the call is about to change.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub files: Vec<FileChange>,
    /// Whether it may change others in the workspace too, as a command may.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlisted_files: bool,
    /// It is journaled as an event of its own.
    #[serde(skip)]
    pub canvas: Option<Revision>,
    /// Anything else, for the tool alone to read.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub memo: Value,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct TreeChanges {
    pub files: Vec<FileChange>,
    /// What could not be recorded and so can't be undone, in words for the user.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub untracked: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileChange {
    /// Absolute, with links resolved.
    pub path: PathBuf,
    /// `None` where there is no file.
    pub before: Option<FileState>,
    pub after: Option<FileState>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileState {
    /// The content, stored with the session; of a symbolic link, its target.
    pub blob: BlobId,
    /// Type and permissions, as in `st_mode`.
    pub mode: u32,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Finished {
    pub id: String,
    pub name: String,
    /// What the model is told.
    pub output: String,
    pub is_error: bool,
    /// The whole output, where `output` is only its head and tail.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub blob: Option<BlobId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
    /// For a workflow or a team: a command's `exit`, a child's `answer`, and the like.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub value: Value,
    /// The rule by which the gate refused the call.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub refused_by: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Resumer {
    Person,
    /// Nobody named this run: pawl took it up while doing something else.
    Pawl,
    /// The process that asked a person goes on with their answer.
    Answer,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum CancelReason {
    /// A person stopped the run. Its commands are ended.
    Stopped,
    /// New input came to an interrupted run. Its commands are waited for.
    Superseded,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Status {
    /// Its input is in the session's inbox.
    Queued,
    Running,
    /// For a person, or for a time.
    Waiting,
    Completed,
    Failed,
    /// By a limit.
    Stopped,
    Cancelled,
}

impl Status {
    pub fn is_final(self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Queued => "queued",
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "stopped",
            Self::Cancelled => "cancelled",
        }
    }

    /// As it follows "the run" in a sentence.
    pub fn as_verb(self) -> &'static str {
        match self {
            Self::Queued => "is queued",
            Self::Running => "is running",
            Self::Waiting => "waits",
            Self::Completed => "completed",
            Self::Failed => "failed",
            Self::Stopped => "was stopped",
            Self::Cancelled => "was cancelled",
        }
    }
}

/// How a run stands or ended.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Outcome {
    pub status: Status,
    /// The text of the run's last reply.
    pub text: String,
    /// The answer of a run with a schema.
    pub value: Option<Value>,
    pub usage: Usage,
    /// `None` if any reply's price is unknown.
    pub cost_usd: Option<f64>,
    pub waiting: Option<Waiting>,
    pub error: Option<Failure>,
    /// How each criterion of its goal stood at the end.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub criteria: Vec<Mark>,
}

/// The approval that a run waits for.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Waiting {
    /// By which it is answered.
    pub id: String,
    /// What is asked and why.
    pub prompt: String,
    /// Of a timer: when the run can go on without an answer.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    #[schemars(with = "Option<String>")]
    pub until: Option<Timestamp>,
}

impl Outcome {
    pub fn new(status: Status, text: String, usage: Usage, error: Option<Failure>) -> Self {
        Self { status, text, value: None, usage, cost_usd: None, waiting: None, error, criteria: Vec::new() }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Failure {
    pub kind: ErrorKind,
    pub message: String,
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

impl FileChange {
    fn blobs(&self) -> impl Iterator<Item = &BlobId> {
        self.before.iter().chain(&self.after).map(|state| &state.blob)
    }
}

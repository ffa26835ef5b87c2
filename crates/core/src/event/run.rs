//! What the events of a run hold: how it starts, its input, and how it ends.

use std::{path::PathBuf, sync::Arc};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{
    budget::{Budget, Measure, Period},
    chat::Venue,
    delegation::Descent,
    flow::{Conduct, Mark},
    inbox::Manner,
    message::{Attachment, Usage},
    model::ErrorKind,
    policy::{Rule, Tier},
    specs::Specs,
};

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

impl RunStart {
    /// Whether its own model does the work.
    pub fn converses(&self) -> bool {
        self.conduct.as_ref().is_none_or(|conduct| conduct.method.converses())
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

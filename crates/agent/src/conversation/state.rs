//! What a surface shows of a conversation, and what it is told as that changes.

use std::path::PathBuf;

use pawl_core::{
    approval::{About, Approval, Verdict},
    budget::Tally,
    event::{Event, Record, RunStart},
    inbox::{Manner, Queued},
    policy::Tier,
    todo::Todo,
};
use serde::{Deserialize, Serialize};

use super::Message;
use crate::{RunResult, SessionId};

#[doc(hidden)]
#[derive(Debug)]
pub enum Happening {
    /// The whole state, whenever any of it has changed. It follows the event that changed it.
    State(Box<State>),
    Recorded(Box<Record>),
    /// More of a reply, like the next. It is void unless `model_replied` follows.
    Text {
        run: String,
        text: String,
    },
    Reasoning {
        run: String,
        text: String,
    },
    /// An event of a sub-agent, in its own session.
    Child(Box<Record>),
    /// More of what a running call prints.
    Progress {
        run: String,
        call: String,
        text: String,
    },
    /// A run has ended, could not start (`run` is `None`), or was left waiting as nobody can be asked.
    Ended(Box<RunResult>),
    /// A message that will not reach the model, for its writer to have back.
    Returned(Message),
    Notice(String),
    Downloading {
        done: u64,
        total: u64,
    },
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct State {
    /// It is stored only once it has a run.
    pub session: SessionId,
    pub workspace: PathBuf,
    pub trusted: bool,
    pub agent: String,
    /// `None` until pawl has chosen one.
    pub model: Option<String>,
    /// For the messages that are sent from now on.
    pub mode: Mode,
    /// That of the unfinished run, which keeps the mode that it began in.
    pub run_mode: Option<Mode>,
    pub sandbox: Sandboxing,
    /// About how large the next request is, and how large it may be.
    pub context_tokens: u64,
    pub window_tokens: Option<u64>,
    /// Of the whole session.
    pub tally: Tally,
    /// Whether this conversation is at work, or asks for something in order to go on.
    pub busy: bool,
    /// Whether resuming would do anything. Never while busy.
    pub resumable: bool,
    pub asking: Option<Approval>,
    /// A download that waits for a yes or no.
    pub download: Option<Download>,
    pub queued: Vec<Waiting>,
    pub todos: Vec<Todo>,
}

/// How a run treats changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Mode {
    /// As the settings say.
    #[default]
    Default,
    /// Every change and command needs a yes, unless a rule or an earlier answer allows it.
    Ask,
    /// Nothing changes until a plan is accepted, which ends this mode.
    Plan,
}

#[doc(hidden)]
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Sandboxing {
    On,
    Partial,
    Off,
}

#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Download {
    pub model: String,
    pub bytes: u64,
}

/// A message in the session's inbox.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct Waiting {
    pub id: String,
    pub text: String,
    pub steers: bool,
}

impl From<Queued> for Waiting {
    fn from(Queued { id, input, steers, .. }: Queued) -> Self {
        Self { id, text: input.text, steers }
    }
}

#[doc(hidden)]
impl Mode {
    pub const ALL: [Self; 3] = [Self::Default, Self::Ask, Self::Plan];

    pub(super) fn of(manner: &Manner) -> Self {
        match manner {
            Manner { plan: true, .. } => Self::Plan,
            Manner { approve: Some(Tier::T0), .. } => Self::Ask,
            Manner { .. } => Self::Default,
        }
    }

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Ask => "ask",
            Self::Plan => "plan",
        }
    }
}

/// What was chosen for a run, with `plan` as it is now. `None` for a call of the user's own, which has no choices.
pub(super) fn manner_of(start: &RunStart, plan: bool) -> Option<Manner> {
    let chosen = start.chosen.as_deref().cloned().unwrap_or_default();
    (!start.model.is_empty()).then_some(Manner { plan, ..chosen })
}

impl State {
    pub(super) fn manner(&self, model: Option<String>) -> Manner {
        let approve = (self.mode == Mode::Ask).then_some(Tier::T0);
        Manner { agent: Some(self.agent.clone()), model, plan: self.mode == Mode::Plan, approve }
    }

    /// Keeps up with a run until the session is next read whole.
    pub(super) fn apply(&mut self, record: &Record) {
        if let Some(todos) = Todo::list_in(&record.event) {
            self.todos = todos;
        }
        match &record.event {
            Event::RunStarted(start) => {
                self.queued.retain(|waiting| waiting.id != record.run);
                self.run_mode = manner_of(start, start.plan).as_ref().map(Mode::of);
                self.model =
                    self.model.take().or_else(|| Some(start.model.clone()).filter(|id| !id.is_empty()));
            }
            Event::InputReceived(input) => {
                let is_it = |waiting: &Waiting| waiting.steers && waiting.text == input.text;
                self.queued.iter().position(is_it).map(|at| self.queued.remove(at));
            }
            Event::ModelReplied { reply, .. } => {
                self.tally = self.tally + Tally::of(reply.usage, reply.cost_usd);
                self.context_tokens = self.context_tokens.max(reply.usage.total());
            }
            Event::Compacted(compacted) => self.context_tokens = compacted.after,
            Event::ApprovalRequested(approval) => self.asking = Some(approval.clone()),
            Event::ApprovalDecided(decision) => self.on_answer(decision.answer.verdict),
            Event::RunCancelling { .. } => self.asking = None,
            Event::RunFinished(_) => (self.asking, self.run_mode) = (None, None),
            _ => {}
        }
    }

    pub(super) fn on_answer(&mut self, verdict: Verdict) {
        let was_plan = self.asking.take().is_some_and(|asked| asked.about == About::Plan);
        if was_plan && verdict == Verdict::Approved {
            self.run_mode = Some(Mode::Default);
            if self.mode == Mode::Plan {
                self.mode = Mode::Default;
            }
        }
    }
}

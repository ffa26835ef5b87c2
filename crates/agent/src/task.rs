//! What goes into a run and what comes out.

use std::path::PathBuf;

use pawl_core::{
    chat::Venue,
    event::{Failure, Outcome, Status, Waiting},
    id::SessionId,
    inbox::Manner,
    message::Usage,
    policy::Rule,
};
use serde::Serialize;
use serde_json::Value;

use crate::{Error, ErrorKind, Goal, Workflow, attachments::Attached};

/// Something for an agent to do, in a new session unless one is named.
#[derive(Clone, Debug)]
#[must_use]
pub struct Task {
    pub(crate) what: What,
    pub(crate) session: Option<SessionId>,
    pub(crate) manner: Manner,
    pub(crate) attachments: Vec<Attached>,
    pub(crate) schema: Option<Value>,
    pub(crate) way: Way,
    pub(crate) goal: Option<Goal>,
    pub(crate) guest: Option<String>,
    /// Like the rest, as in the run's start.
    pub(crate) allow: Vec<Rule>,
    pub(crate) afresh: bool,
    pub(crate) chat: Option<Box<Venue>>,
    pub(crate) gathered: Vec<String>,
}

/// Who does the work.
#[derive(Clone, Debug)]
pub(crate) enum Way {
    Converse,
    Outline,
    Workflow(Box<Workflow>),
    Direct,
    Team(String),
}

#[derive(Clone, Debug)]
pub(crate) enum What {
    Prompt(String),
    Call { tool: String, arguments: Value },
}

impl Task {
    /// The longest prompt, in bytes.
    pub const MAX_PROMPT: usize = 8 * 1024 * 1024;

    /// A message to the agent. A `&str` or a `String` turns into one too.
    pub fn new(prompt: impl Into<String>) -> Self {
        Self::of(What::Prompt(prompt.into()))
    }

    /// One call of a tool, without a model. The result's text is what a model would be told.
    pub fn call(tool: impl Into<String>, arguments: Value) -> Self {
        Self::of(What::Call { tool: tool.into(), arguments })
    }

    /// A run of a workflow, whose templates see `input`.
    pub fn workflow(workflow: Workflow, input: impl Into<String>) -> Self {
        Self { way: Way::Workflow(Box::new(workflow)), ..Self::new(input) }
    }

    fn of(what: What) -> Self {
        Self {
            what,
            session: None,
            manner: Manner::default(),
            attachments: Vec::new(),
            schema: None,
            way: Way::Converse,
            goal: None,
            guest: None,
            allow: Vec::new(),
            afresh: false,
            chat: None,
            gathered: Vec::new(),
        }
    }

    /// Creates this session or continues it.
    pub fn session(self, id: SessionId) -> Self {
        Self { session: Some(id), ..self }
    }

    /// The default is the session's latest agent, else `default`.
    pub fn agent(mut self, name: impl Into<String>) -> Self {
        self.manner.agent = Some(name.into());
        self
    }

    /// For the words of someone who is not the owner, such as a customer. They taint the session and start no slash
    /// command, and the run has that person's memories. A name is up to 48 letters, digits and `-_.@`.
    pub fn guest(self, name: impl Into<String>) -> Self {
        Self { guest: Some(name.into()), ..self }
    }

    /// Lets the run change nothing until a person has accepted its plan.
    pub fn plan_mode(mut self) -> Self {
        self.manner.plan = true;
        self
    }

    /// Has a list of steps made, which the agent is given with the task.
    pub fn plan_first(self) -> Self {
        Self { way: Way::Outline, ..self }
    }

    /// Has the task planned as a graph of steps, and planned again if those fail. A model judges the result, unless
    /// there is a [goal](Self::goal).
    pub fn direct(self) -> Self {
        Self { way: Way::Direct, ..self }
    }

    /// Gives the task to a team from the settings.
    pub fn team(self, name: impl Into<String>) -> Self {
        Self { way: Way::Team(name.into()), ..self }
    }

    /// Has the result judged, and the work go on until it meets the goal or no attempt is left.
    pub fn goal(self, goal: Goal) -> Self {
        Self { goal: Some(goal), ..self }
    }

    /// Holds the answer to a JSON Schema. [`RunResult::value`] then gives it.
    pub fn schema(self, schema: Value) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Holds the answer to the schema of `T`, for [`RunResult::parse`].
    pub fn returning<T: schemars::JsonSchema>(self) -> Self {
        self.schema(schemars::schema_for!(T).into())
    }

    /// Sends a text file, an image or a PDF along.
    pub fn attach(mut self, path: impl Into<PathBuf>) -> Self {
        self.attachments.push(Attached::File(path.into()));
        self
    }
}

impl From<&str> for Task {
    fn from(prompt: &str) -> Self {
        Self::new(prompt)
    }
}

impl From<String> for Task {
    fn from(prompt: String) -> Self {
        Self::new(prompt)
    }
}

/// How a run ended, or what it waits for. It serialises as the object of `pawl run --output json`.
#[derive(Clone, Debug, PartialEq, Serialize, serde::Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct RunResult {
    /// `None` if an error came before there was one; likewise `run`.
    pub session: Option<SessionId>,
    /// The run's id.
    pub run: Option<String>,
    #[doc(hidden)]
    #[serde(flatten)]
    pub outcome: Outcome,
}

impl RunResult {
    #[doc(hidden)]
    pub fn of_run(session: SessionId, run: String, outcome: Outcome) -> Self {
        Self { session: Some(session), run: Some(run), outcome }
    }

    /// The result of a task that `error` kept from running, or from being recorded.
    #[doc(hidden)]
    pub fn of_error(session: Option<SessionId>, error: &Error) -> Self {
        let failure = Failure { kind: error.kind(), message: error.to_string() };
        Self {
            session,
            run: None,
            outcome: Outcome::new(Status::Failed, String::new(), Usage::default(), Some(failure)),
        }
    }

    /// The checked answer of a task with a schema, if its run completed.
    pub fn value(&self) -> Option<&Value> {
        self.outcome.value.as_ref()
    }

    /// That value, or a workflow's output, as a `T`.
    pub fn parse<T: serde::de::DeserializeOwned>(&self) -> Result<T, Error> {
        let text = self.answer()?;
        self.value().map_or_else(|| serde_json::from_str(text), T::deserialize).map_err(|error| {
            Error::new(
                ErrorKind::Schema,
                format!("the answer is no {} ({error}); use `Task::returning`", std::any::type_name::<T>()),
            )
        })
    }

    /// What the run waits for, if it does.
    pub fn waiting(&self) -> Option<&Waiting> {
        self.outcome.waiting.as_ref()
    }

    /// The run's last words however it ended, such as those before a limit, or what a call that failed has said.
    pub fn text(&self) -> &str {
        &self.outcome.text
    }

    /// The tokens of the run and its children.
    pub fn usage(&self) -> Usage {
        self.outcome.usage
    }

    /// `None` if a model's price is unknown.
    pub fn cost_usd(&self) -> Option<f64> {
        self.outcome.cost_usd
    }

    /// The answer of a run that completed, or why there is none.
    pub fn answer(&self) -> Result<&str, Error> {
        match (&self.outcome.error, &self.outcome.waiting) {
            (None, None) => Ok(&self.outcome.text),
            (None, Some(waiting)) => {
                Err(Error::new(ErrorKind::Waiting, format!("the run waits for approval {}", waiting.id)))
            }
            (Some(failure), _) => Err(Error::new(failure.kind, &failure.message)),
        }
    }
}

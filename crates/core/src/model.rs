//! What the engine asks of a model, and how a model can fail.

use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{
    BoxFuture,
    id::SessionId,
    journal::Blobs,
    message::{Message, Reply, ToolSpec},
};

/// A language model. One call is one attempt: the engine retries, and cancels by dropping the future.
pub trait Model: Send + Sync {
    /// `provider/name`.
    fn id(&self) -> &str;

    /// Streams a reply to `sink` and returns it whole. A stream that breaks off is an error.
    fn reply<'a>(&'a self, request: Request<'a>, sink: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>>;

    /// The context window that the model's server is really running with, if it can be asked.
    fn context_tokens(&self) -> BoxFuture<'_, Option<u64>> {
        Box::pin(async { None })
    }
}

pub type Sink<'a> = &'a mut (dyn FnMut(Delta<'_>) + Send);

#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// `turn`, or the name of a side request. Sent as `X-Pawl-Purpose`.
    pub purpose: &'a str,
    pub session: &'a SessionId,
    pub system: &'a str,
    pub tools: &'a [ToolSpec],
    pub messages: &'a [Message],
    pub answer: Option<AnswerShape<'a>>,
    /// Holds the content of the messages' attachments.
    pub blobs: &'a dyn Blobs,
}

/// The JSON Schema of the final answer. The messages state it too, and the engine checks the answer, so a model
/// uses its provider's mechanism only where it has one.
#[derive(Clone, Copy)]
pub struct AnswerShape<'a> {
    pub schema: &'a serde_json::Value,
    /// This reply is to be the answer, so tools may be ruled out for the schema's sake.
    pub now: bool,
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    Text(&'a str),
    Reasoning(&'a str),
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    pub kind: ErrorKind,
    /// The cause and the mend, without secrets.
    pub message: String,
    /// Whether the same request may succeed later.
    pub retryable: bool,
    /// How long the provider asked to wait.
    pub retry_after: Option<Duration>,
}

impl ModelError {
    /// An error that is retried if errors of its kind usually pass.
    pub fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        use ErrorKind::{Network, Overloaded, RateLimit, Server};
        let retryable = matches!(kind, RateLimit | Overloaded | Server | Network);
        Self { kind, message: message.into(), retryable, retry_after: None }
    }
}

/// Why a model call or a run gave no answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum ErrorKind {
    Auth,
    RateLimit,
    ContextOverflow,
    Overloaded,
    InvalidRequest,
    Server,
    Network,
    /// The model declined to answer.
    Refusal,
    /// The run, or its last reply, reached a limit.
    Limit,
    Cancelled,
    /// A tool that was called directly failed.
    Tool,
    /// The answer does not fit the schema.
    Schema,
    /// A guardrail blocked the input or the answer.
    Guardrail,
    /// The kill switch is on.
    Halted,
    /// The run waits for a person.
    Waiting,
    /// Wrong usage or settings.
    Settings,
    /// There is no such session, run, key or schedule.
    NotFound,
    /// Another process is driving the session.
    Busy,
    /// The journal could not be read or written.
    Store,
}

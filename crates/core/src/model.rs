//! What the engine asks of a model, and how a model can fail.

#![deny(missing_docs)]

use std::{any::Any, io::Read, sync::Mutex, time::Duration};

use serde::{Deserialize, Serialize};

use crate::{
    BoxFuture,
    id::SessionId,
    journal::Blobs,
    message::{Attachment, Message, Reply, ToolSpec},
};

/// The largest attachment. Providers take no larger request.
const MAX_ATTACHMENT: u64 = 32 << 20;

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

/// Takes the pieces of a reply as they come.
pub type Sink<'a> = &'a mut (dyn FnMut(Delta<'_>) + Send);

/// What a model is asked.
#[derive(Clone, Copy)]
pub struct Request<'a> {
    /// `turn`, or the name of a side request. Sent as `X-Pawl-Purpose`.
    pub purpose: &'a str,
    /// Stays the same throughout a conversation, so it suits a cache's key.
    pub session: &'a SessionId,
    /// The system prompt.
    pub system: &'a str,
    /// Those that it may call.
    pub tools: &'a [ToolSpec],
    /// Each request extends the one before, until a compaction.
    pub messages: &'a [Message],
    #[doc(hidden)]
    pub answer: Option<AnswerShape<'a>>,
    /// Holds the content of the messages' attachments.
    pub blobs: &'a dyn Blobs,
    #[doc(hidden)]
    pub scratch: Option<&'a Scratch>,
}

impl<'a> Request<'a> {
    /// One that offers no tools.
    pub fn new(
        purpose: &'a str,
        session: &'a SessionId,
        system: &'a str,
        messages: &'a [Message],
        blobs: &'a dyn Blobs,
    ) -> Self {
        Self { purpose, session, system, tools: &[], messages, answer: None, blobs, scratch: None }
    }
}

/// Where a model keeps its work on a conversation from one request to the next. All requests that come with one
/// scratch extend each other.
#[doc(hidden)]
#[derive(Default)]
pub struct Scratch(Mutex<Option<Box<dyn Any + Send>>>);

#[doc(hidden)]
impl Scratch {
    pub fn take<T: Any>(&self) -> Option<T> {
        Some(*self.0.lock().ok()?.take()?.downcast().ok()?)
    }

    pub fn put(&self, work: impl Any + Send) {
        if let Ok(mut kept) = self.0.lock() {
            *kept = Some(Box::new(work));
        }
    }
}

/// The JSON Schema of the final answer. The messages state it too, and the engine checks the answer, so a model
/// uses its provider's mechanism only where it has one.
#[derive(Clone, Copy)]
pub struct AnswerShape<'a> {
    /// The schema itself.
    pub schema: &'a serde_json::Value,
    /// This reply is to be the answer, so tools may be ruled out for the schema's sake.
    pub now: bool,
}

/// A piece of a reply that is still arriving.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Delta<'a> {
    /// Of the answer.
    Text(&'a str),
    /// Of its thinking.
    Reasoning(&'a str),
}

/// Why a model gave no reply.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct ModelError {
    /// Decides about retries, fallbacks and compaction.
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
    /// A key is missing or was refused.
    Auth,
    /// The provider wants fewer requests.
    RateLimit,
    /// The request is larger than the model's window.
    ContextOverflow,
    /// The provider has no room now.
    Overloaded,
    /// The provider will never take this request.
    InvalidRequest,
    /// The provider has failed.
    Server,
    /// The provider could not be reached.
    Network,
    /// The model declined to answer.
    Refusal,
    /// The run, or its last reply, reached a limit.
    Limit,
    /// The run was stopped.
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

impl Attachment {
    /// Its content, for a request.
    #[doc(hidden)]
    pub async fn load(&self, blobs: &dyn Blobs) -> Result<Vec<u8>, ModelError> {
        let fail = |kind, cause: String| {
            let name = &self.name;
            let message = format!("the attachment `{name}` can't be sent: {cause}. Go on in a new session");
            ModelError::new(kind, message)
        };
        let content =
            blobs.open(&self.blob).await.map_err(|error| fail(ErrorKind::Store, error.to_string()))?;
        let mut bytes = Vec::new();
        let read = content.take(MAX_ATTACHMENT + 1).read_to_end(&mut bytes);
        if read.map_err(|error| fail(ErrorKind::Store, error.to_string()))? as u64 > MAX_ATTACHMENT {
            return Err(fail(ErrorKind::InvalidRequest, format!("it is over {} MB", MAX_ATTACHMENT >> 20)));
        }
        Ok(bytes)
    }
}

//! A tool is a type: its fields are the arguments, its doc comment the description.
//!
//! Checking, journaling and cutting output to size happen around a tool, never in it.

use std::{marker::PhantomData, path::PathBuf, pin::pin, sync::Arc};

use futures_util::future::{Either, select};
use schemars::JsonSchema;
use serde::de::DeserializeOwned;
use serde_json::Value;

use crate::{
    BoxFuture, CancellationToken, arguments,
    canvas::Canvases,
    commands::{Commands, Hosts},
    confinement::Confinement,
    delegation::Brief,
    event::{EffectClass, Finished, Intent},
    id::SessionId,
    journal::Blobs,
    memory::Scope,
    message::{Attachment, ToolCall, ToolSpec},
    policy::{Assessment, Policy, Source, Tier},
    secrets::Secrets,
    services::Services,
    toolbox::{Bound, Toolbox},
};

/// Output beyond this many bytes reaches the model as its head and tail, with a reference to the rest.
pub const MAX_OUTPUT: usize = 32 * 1024;
/// Likewise for the output of a workflow's step.
pub const MAX_DATA: usize = 1 << 20;

/// For a call of a tool that states no other.
pub const TIMEOUT_S: u64 = 120;

/// How many inner calls one call may make.
pub const MAX_INNER_CALLS: usize = 256;

/// Starts every result that can't say whether a call took effect.
pub const OUTCOME_UNKNOWN: &str =
    "outcome unknown: pawl was interrupted and can't tell how far this call got. Check before you repeat it.";

/// Something that a model can call. The type's fields are its arguments, and its doc comment is its description.
/// Approval and journaling happen around it.
#[deny(missing_docs)]
pub trait Tool: DeserializeOwned + JsonSchema + Send + Sync + 'static {
    /// Up to 64 letters, digits, `_` and `-`. Rules name it so.
    const NAME: &'static str;
    /// Under which it is listed.
    const GROUP: &'static str = "program";
    /// What may be done with a call after a crash.
    const EFFECT: EffectClass = EffectClass::Once;
    /// How much harm a call can do. From t3 on, it counts as able to carry data out, and by default it asks.
    const TIER: Tier = Tier::T3;
    /// Whether its results may be an attacker's words, so that they taint the session.
    const UNTRUSTED: bool = false;
    /// Whether a child does its work. Such calls run beside one another, and beside reads.
    #[doc(hidden)]
    const DELEGATES: bool = false;
    /// Whether the results of its inner calls are data for a program. See [`ToolContext::is_errand`].
    #[doc(hidden)]
    const TAKES_DATA: bool = false;
    /// After this long, a call is cancelled. `None` for a tool that keeps to a time of its own.
    const TIMEOUT_S: Option<u64> = Some(TIMEOUT_S);

    /// That of this call, for a tool whose calls differ.
    fn effect(&self) -> EffectClass {
        Self::EFFECT
    }

    /// The description, given the doc comment and the tools that the agent has.
    #[doc(hidden)]
    fn describe(doc: String, _tools: &Toolbox) -> String {
        doc
    }

    /// The name and arguments of the call that this one only stands for.
    #[doc(hidden)]
    fn forward(&self) -> Option<(String, Value)> {
        None
    }

    /// Says what the call would do, without changing anything. An error refuses it, whatever the rules say.
    #[doc(hidden)]
    fn assess(&self, _cx: &ToolContext) -> impl Future<Output = Result<Assessment, ToolError>> + Send {
        let reads = Self::UNTRUSTED.then(|| Source::Foreign(format!("`{}`", Self::NAME)));
        std::future::ready(Ok(Assessment { reads, ..Assessment::declared(Self::TIER, self.effect()) }))
    }

    /// What a person who is asked about the call must see, such as a diff. `None` shows the arguments.
    /// An approval holds only while this stays the same. An error says that the call would fail.
    fn preview(&self, _cx: &ToolContext) -> impl Future<Output = Result<Option<String>, ToolError>> + Send {
        async { Ok(None) }
    }

    /// Looks without changing anything, once the call may run. What it returns is journaled, and is `cx.intent` afterwards.
    #[doc(hidden)]
    fn prepare(&self, _cx: &ToolContext) -> impl Future<Output = Result<Intent, ToolError>> + Send {
        async { Ok(Intent::default()) }
    }

    /// Performs the call. Work that can take long watches `cx.cancel`.
    fn run(self, cx: &ToolContext) -> impl Future<Output = Result<Output, ToolError>> + Send;

    /// Stands in for `run` when a crash hid the outcome of a [`EffectClass::Once`] call.
    fn recover(self, _cx: &ToolContext) -> impl Future<Output = Result<Output, ToolError>> + Send {
        async { Err(ToolError::new(OUTCOME_UNKNOWN)) }
    }
}

/// Where a call runs, and what it may use.
#[deny(missing_docs)]
#[derive(Clone)]
pub struct ToolContext {
    /// For a sub-agent, its own.
    pub session: SessionId,
    /// The id of the run.
    pub run: String,
    /// Absolute, with links resolved.
    pub workspace: PathBuf,
    /// The `seq` of the call's `tool_started` event; 0 in [`Tool::prepare`].
    #[doc(hidden)]
    pub seq: u64,
    /// The lowest such of the calls that are open.
    #[doc(hidden)]
    pub earliest_seq: u64,
    /// Whether a workflow, a goal or a script makes the call, so that its output is data rather than words for a model.
    #[doc(hidden)]
    pub is_errand: bool,
    /// The memo of the call's [`Assessment`]; null in [`Tool::assess`].
    #[doc(hidden)]
    pub assessed: Value,
    #[doc(hidden)]
    pub intent: Intent,
    /// Cancelled when the run is, or when the call's time is up.
    pub cancel: CancellationToken,
    /// The tools that the agent may call.
    #[doc(hidden)]
    pub tools: Arc<Toolbox>,
    #[doc(hidden)]
    pub blobs: Arc<dyn Blobs>,
    #[doc(hidden)]
    pub commands: Arc<dyn Commands>,
    #[doc(hidden)]
    pub confinement: Arc<Confinement>,
    /// For [`Policy::denies`]. The call itself has been judged already.
    #[doc(hidden)]
    pub policy: Arc<Policy>,
    #[doc(hidden)]
    pub secrets: Secrets,
    #[doc(hidden)]
    pub services: Services,
    /// Whether the run may change nothing, as its plan has yet to be accepted.
    #[doc(hidden)]
    pub planning: bool,
    /// What commands may connect to, as the settings and the answers so far have it.
    #[doc(hidden)]
    pub hosts: Hosts,
    /// The run's principal, agent and project.
    #[doc(hidden)]
    pub scope: Scope,
    /// What the caller has read that may be an attacker's words.
    #[doc(hidden)]
    pub taint: Option<String>,
    /// Those of the session.
    #[doc(hidden)]
    pub canvases: Canvases,
    /// The inner calls that this call has made so far, with their results. See [`Output::calls`].
    #[doc(hidden)]
    pub inner: Vec<(ToolCall, Finished)>,
    /// For whoever watches the run.
    pub progress: Progress,
}

#[deny(missing_docs)]
impl ToolContext {
    /// The value of this type that the program gave the builder.
    pub fn service<T: std::any::Any>(&self) -> Result<&T, ToolError> {
        let none = || {
            ToolError::new(format!(
                "the program has no service {}; it must give one to `Builder::service`",
                std::any::type_name::<T>()
            ))
        };
        self.services.get().ok_or_else(none)
    }

    /// Whom the run is for: `owner`, or the name of a key, a guest or a group.
    pub fn principal(&self) -> &str {
        &self.scope.principal
    }

    /// The same whenever this call is run or recovered, and different for every other: an idempotency key.
    pub fn call_key(&self) -> String {
        crate::id::BlobId::of(format!("{} {} {}", self.session, self.run, self.seq).as_bytes()).as_str()[..32]
            .into()
    }

    /// Finds the tool of a call. A cancellation ends the wait for one whose server is starting.
    #[doc(hidden)]
    pub async fn bind(&self, call: &ToolCall) -> Result<Bound, ToolError> {
        match select(pin!(self.tools.bind(&call.name, &call.arguments)), pin!(self.cancel.cancelled())).await
        {
            Either::Left((bound, _)) => bound,
            Either::Right(_) => Err(ToolError::new("not run: cancelled")),
        }
    }
}

/// Tells whoever watches a call how it is getting on. Nothing of this is journaled, and no model sees it.
#[derive(Clone, Default)]
pub struct Progress(Option<Arc<Listener>>);

type Listener = dyn Fn(&str) + Send + Sync;

#[deny(missing_docs)]
impl Progress {
    #[doc(hidden)]
    pub fn new(listener: impl Fn(&str) + Send + Sync + 'static) -> Self {
        Self(Some(Arc::new(listener)))
    }

    /// `text` follows what was reported before, so it brings its own line ends.
    pub fn report(&self, text: &str) {
        self.0.iter().for_each(|listener| listener(text));
    }
}

/// What a call gives back.
// That is the content of `spool`, if there is one, and then `text`.
#[deny(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Output {
    #[doc(hidden)]
    pub spool: Option<PathBuf>,
    #[doc(hidden)]
    pub text: String,
    #[doc(hidden)]
    pub is_error: bool,
    /// Images and PDFs, which the tool has stored in `cx.blobs`.
    #[doc(hidden)]
    pub attachments: Vec<Attachment>,
    /// The call has not ended, but waits for leave to connect to this host. A person is asked, and
    /// then [`Tool::recover`] is called with the answer in `cx.hosts`.
    #[doc(hidden)]
    pub wants_host: Option<String>,
    /// The call has not ended, but makes an inner call of this name with these arguments. That passes the gate
    /// and is journaled like any other, and may wait for a person. Then [`Tool::run`] is called afresh, perhaps in
    /// another process, with the result at the end of `cx.inner`.
    #[doc(hidden)]
    pub calls: Option<(String, Value)>,
    /// The call has not ended, and its result will be that of a child with this task. [`Tool::run`] may be called again
    /// meanwhile, and must then give the same.
    #[doc(hidden)]
    pub delegates: Option<Box<Brief>>,
    /// The call has not ended. [`Tool::run`] is called afresh at this time, perhaps in another process.
    #[doc(hidden)]
    pub sleeps_until: Option<jiff::Timestamp>,
    /// See [`Finished::value`].
    #[doc(hidden)]
    pub value: Value,
    /// A source of taint that only running the call could show.
    #[doc(hidden)]
    pub taints: Option<String>,
}

#[deny(missing_docs)]
impl Output {
    /// Over 32 KB, the model gets its head and tail, and a reference to the rest.
    pub fn text(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }

    /// A model gets it as text, and a workflow as `steps.STEP.value`.
    pub fn json(value: &impl serde::Serialize) -> Result<Self, ToolError> {
        let value = serde_json::to_value(value)?;
        Ok(Self { text: value.to_string(), value: serde_json::json!({ "answer": value }), ..Self::default() })
    }
}

/// A failure that the model is told of: what failed, on which value, and what to do next.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ToolError(String);

#[deny(missing_docs)]
impl ToolError {
    /// Any other error becomes one by `?`.
    pub fn new(message: impl Into<String>) -> Self {
        Self(message.into())
    }
}

impl std::fmt::Display for ToolError {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl<E: std::error::Error> From<E> for ToolError {
    fn from(error: E) -> Self {
        Self(error.to_string())
    }
}

impl From<ToolError> for Output {
    fn from(error: ToolError) -> Self {
        Self { text: error.0, is_error: true, ..Self::default() }
    }
}

/// A tool whose type is not known: one made by [`erase`], or one that is described at run time.
pub trait AnyTool: Send + Sync {
    fn name(&self) -> &str;
    fn group(&self) -> &str;
    fn spec(&self, tools: &Toolbox) -> ToolSpec;
    /// Checks the arguments. The error says what is wrong with them.
    fn bind(&self, arguments: &Value) -> Result<Box<dyn Call>, String>;
}

/// A tool with checked arguments. The methods are those of [`Tool`].
pub trait Call: Send + Sync {
    fn effect(&self) -> EffectClass;
    fn delegates(&self) -> bool {
        false
    }
    fn takes_data(&self) -> bool {
        false
    }
    fn timeout_s(&self) -> Option<u64> {
        None
    }
    fn forward(&self) -> Option<(String, Value)>;
    /// The tools of its inner calls, if those are not the caller's.
    fn tools(&self) -> Option<Arc<Toolbox>> {
        None
    }
    fn assess<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>>;
    fn preview<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>>;
    fn prepare<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>>;
    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>>;
    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>>;
}

pub fn erase<T: Tool>() -> Arc<dyn AnyTool> {
    Arc::new(Typed::<T>(PhantomData))
}

struct Typed<T>(PhantomData<fn() -> T>);

impl<T: Tool> AnyTool for Typed<T> {
    fn name(&self) -> &str {
        T::NAME
    }

    fn group(&self) -> &str {
        T::GROUP
    }

    fn spec(&self, tools: &Toolbox) -> ToolSpec {
        let (doc, parameters) = arguments::schema_of::<T>();
        ToolSpec { name: T::NAME.into(), description: T::describe(doc, tools), parameters }
    }

    fn bind(&self, given: &Value) -> Result<Box<dyn Call>, String> {
        // Arguments that already fit, as most do, need no schema.
        if let Some(call) = given.is_object().then(|| T::deserialize(given).ok()).flatten() {
            return Ok(Box::new(call));
        }
        let fitted = arguments::fit(given.clone(), &arguments::schema_of::<T>().1)?;
        Ok(Box::new(T::deserialize(fitted).map_err(|error| error.to_string())?))
    }
}

impl<T: Tool> Call for T {
    fn effect(&self) -> EffectClass {
        Tool::effect(self)
    }

    fn takes_data(&self) -> bool {
        T::TAKES_DATA
    }

    fn timeout_s(&self) -> Option<u64> {
        T::TIMEOUT_S
    }

    fn delegates(&self) -> bool {
        T::DELEGATES
    }

    fn forward(&self) -> Option<(String, Value)> {
        Tool::forward(self)
    }

    fn assess<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Assessment, ToolError>> {
        Box::pin(Tool::assess(self, cx))
    }

    fn preview<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Option<String>, ToolError>> {
        Box::pin(Tool::preview(self, cx))
    }

    fn prepare<'a>(&'a self, cx: &'a ToolContext) -> BoxFuture<'a, Result<Intent, ToolError>> {
        Box::pin(Tool::prepare(self, cx))
    }

    fn run(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(Tool::run(*self, cx))
    }

    fn recover(self: Box<Self>, cx: &ToolContext) -> BoxFuture<'_, Result<Output, ToolError>> {
        Box::pin(Tool::recover(*self, cx))
    }
}

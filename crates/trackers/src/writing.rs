//! Makes a tool of a creation or an update.
//!
//! Invariant: `perform` runs once. When an answer is lost, to the network or to a crash, `find_out`
//! looks at what the service holds.

use std::borrow::Cow;

use jiff::Timestamp;
use pawl_core::{
    event::{EffectClass, Intent},
    policy::{Assessment, Outbound, Subject, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    api::Api,
    arguments::sendable,
    failure::{Failure, Kind, Result},
    json::{Json, members},
    service::Service,
};

pub trait Change: Serialize + DeserializeOwned + JsonSchema + Send + Sync + 'static {
    const NAME: &'static str;
    const SERVICE: &'static Service;

    /// Checks the arguments. Gives what rules are matched against, and words that complete "this call …".
    fn check(&self) -> Result<(Subject, String)>;

    fn perform(&self, api: &Api<'_>, attempt: &Attempt) -> impl Future<Output = Result<String>> + Send;

    /// Succeeds only if the whole change is in place. It sends no write that the service could apply twice.
    fn find_out(&self, api: &Api<'_>, attempt: &Attempt) -> impl Future<Output = Result<String>> + Send;
}

/// What tells this call from others with the same arguments. It is the same after a crash.
pub struct Attempt {
    pub began: Timestamp,
    /// In the form of a version 4 UUID.
    pub id: String,
}

impl Attempt {
    fn of(cx: &ToolContext) -> Self {
        let memo = &cx.intent.memo;
        let seed = format!("{} {} {}", memo.text("/session"), memo.text("/began"), cx.seq);
        let hex = blake3::hash(seed.as_bytes()).to_hex();
        let id =
            format!("{}-{}-4{}-8{}-{}", &hex[..8], &hex[8..12], &hex[12..15], &hex[15..18], &hex[18..30]);
        Self { began: memo.time("/began").unwrap_or(Timestamp::MAX), id }
    }

    /// Whether something made at `time`, which a service rounds down to `step` seconds, can be this call's work.
    pub fn may_have_made(&self, time: Option<Timestamp>, step: i64) -> bool {
        time.is_some_and(|time| time.as_second() / step >= self.began.as_second() / step)
    }
}

/// Ends the `find_out` of an update, given for each of its parts whether the service shows it.
pub fn findings(target: &str, parts: &[(&str, bool)]) -> Result<String> {
    let [found, missing] = [true, false].map(|wanted| {
        let parts = parts.iter().filter(|(_, is_there)| *is_there == wanted);
        parts.map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
    });
    match (found.as_str(), missing.as_str()) {
        (_, "") => Ok(format!("Updated {target}: {found}.")),
        ("", _) => Err(Failure::own(format!("Not confirmed on {target}: {missing}"))),
        _ => Err(Failure::own(format!("In place on {target}: {found}. Not confirmed: {missing}"))),
    }
}

/// For [`Api::did`].
pub fn set(fields: &Value) -> String {
    format!("set {}", members(fields).map(|(name, _)| name).collect::<Vec<_>>().join(", "))
}

/// Whether two lists hold the same names, in any order and case.
pub fn same_names(a: &[&str], b: &[&str]) -> bool {
    let within = |a: &[&str], b: &[&str]| a.iter().all(|a| b.iter().any(|b| a.eq_ignore_ascii_case(b)));
    within(a, b) && within(b, a)
}

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Writing<T>(T);

impl<T: JsonSchema> JsonSchema for Writing<T> {
    fn schema_name() -> Cow<'static, str> {
        T::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        T::json_schema(generator)
    }
}

impl<T: Change> Tool for Writing<T> {
    const NAME: &'static str = T::NAME;
    const GROUP: &'static str = crate::GROUP;
    const EFFECT: EffectClass = EffectClass::Once;
    // A long Notion page takes many requests.
    const TIMEOUT_S: Option<u64> = Some(300);

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Api::new(T::SERVICE, cx)?;
        sendable(&self.0, cx)?;
        let (subject, reason) = self.0.check()?;
        Ok(Assessment {
            subjects: vec![subject],
            outbound: Some(Outbound::Anything),
            ..Assessment::new(Tier::T3, reason)
        })
    }

    /// Made from the arguments as a whole, so that none can be left out.
    async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        let origin = Api::new(T::SERVICE, cx)?.base.origin().ascii_serialization();
        let mut preview = format!("{} at {origin}", T::SERVICE.name);
        for (name, value) in members(&sendable(&self.0, cx)?) {
            preview += &match value.as_str() {
                // Indented, so that a text can't pass for further arguments.
                Some(text) if text.contains('\n') => {
                    format!("\n{name}:\n    {}", text.replace('\n', "\n    "))
                }
                Some(text) if !text.is_empty() => format!("\n{name}: {text}"),
                Some(_) | None => format!("\n{name}: {value}"),
            };
        }
        Ok(Some(preview))
    }

    async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent { memo: json!({ "session": cx.session, "began": Timestamp::now() }), ..Intent::default() })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let api = Api::new(T::SERVICE, cx)?;
        let outcome = match self.0.perform(&api, &Attempt::of(cx)).await {
            Err(Failure { kind: Kind::Unknown, message }) => self.settle(&api, cx, &message).await,
            outcome => outcome,
        };
        Ok(Self::tell(&api, outcome))
    }

    async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let api = Api::new(T::SERVICE, cx)?;
        Ok(Self::tell(&api, self.settle(&api, cx, "pawl was interrupted").await))
    }
}

impl<T: Change> Writing<T> {
    async fn settle(&self, api: &Api<'_>, cx: &ToolContext, cause: &str) -> Result<String> {
        self.0.find_out(api, &Attempt::of(cx)).await.map_err(|Failure { message, .. }| {
            Failure::new(
                Kind::Unknown,
                format!("outcome unknown: {cause}. {message}. Check before you repeat it"),
            )
        })
    }

    fn tell(api: &Api<'_>, outcome: Result<String>) -> Output {
        let Failure { kind, mut message } = match outcome {
            Ok(text) => return Output::text(text),
            Err(failure) => failure,
        };
        let done = api.done();
        if !done.is_empty() {
            message += &format!(".\nAlready done, and not to be repeated: {done}");
        }
        let taints = (kind != Kind::Own).then(|| T::SERVICE.name.into());
        Output { taints, ..ToolError::new(message).into() }
    }
}

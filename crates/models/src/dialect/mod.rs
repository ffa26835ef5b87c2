//! Wire formats. Each is a module that turns a history into a request and events into a reply.
//!
//! Requests are typed, so that their bytes are stable. Events are read as loose JSON, so that a
//! field which is missing, null or of another type costs that field and not the reply.

mod anthropic;
mod bedrock;
mod chat;
mod claude;
mod cohere;
mod gemini;
mod responses;

use std::borrow::Cow;

pub use anthropic::Anthropic;
pub use bedrock::Bedrock;
pub use chat::{Chat, EffortField, Replay};
pub use cohere::Cohere;
pub use gemini::Gemini;
use pawl_core::catalog::{Effort, Facts};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
pub use responses::Responses;
use serde_json::Value;

use crate::{
    body::List,
    draft::Draft,
    failure::Failure,
    history::{Head, Stretch},
    rules::Rules,
};

/// The model that requests are for.
pub struct Target {
    /// `provider/name`.
    pub id: String,
    pub name: String,
    /// The user's limit, or the model's if that is lower.
    pub max_tokens: Option<u64>,
    pub reasoning: Option<Effort>,
    pub facts: Facts,
    pub rules: Rules,
}

pub trait Dialect: Send + Sync {
    /// Its name in the settings.
    fn name(&self) -> &'static str;

    /// The endpoint, below the base URL. It may end in a query.
    fn path(&self, model: &str) -> String;

    /// Names are in lower case.
    fn headers(&self, key: Option<&str>) -> Vec<(&'static str, String)> {
        key.iter().map(|key| ("authorization", format!("Bearer {key}"))).collect()
    }

    fn rules(&self, model: &str) -> Rules;

    /// A request without turns. It ends in the list that they go in.
    fn frame(&self, target: &Target, head: &Head<'_>) -> Vec<u8>;

    fn write(&self, target: &Target, stretch: &Stretch<'_>, list: &mut List);

    fn decoder(&self) -> Box<dyn Decoder>;
}

/// Reads the events of one response.
pub trait Decoder: Send {
    fn take(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<Meaning, Failure>;

    /// What must go back to the model with this reply.
    fn opaque(self: Box<Self>, draft: &Draft<'_>) -> Option<Value>;
}

/// What an event was.
pub enum Meaning {
    Nothing,
    Part,
    /// A whole reply, which may repeat its parts.
    Whole,
    /// The end marker.
    End,
}

/// The items of an array; none for any other value.
pub fn items(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

/// The text of a string; empty for any other value.
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

/// A count or an index, also if it was sent as `12.0` or `"12"`.
fn number(value: &Value) -> Option<u64> {
    value.as_u64().or_else(|| Some(value.as_f64()? as u64)).or_else(|| value.as_str()?.parse().ok())
}

fn count(value: &Value) -> u64 {
    number(value).unwrap_or(0)
}

/// Argument text, also from a server that sends the object itself.
fn argument_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::Null | Value::String(_) => text(value).into(),
        _ => value.to_string().into(),
    }
}

/// `text` as one segment of a path or one value of a query.
pub fn escaped(text: &str) -> String {
    const RESERVED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.').remove(b'~');
    utf8_percent_encode(text, RESERVED).to_string()
}

/// OpenAI's word for an effort.
fn effort_name(effort: Effort) -> &'static str {
    match effort {
        Effort::Off => "none",
        Effort::Low => "low",
        Effort::Medium => "medium",
        Effort::High => "high",
    }
}

/// An effort in tokens, for the models that take it so.
fn budget(effort: Effort) -> u64 {
    match effort {
        Effort::Off => 0,
        Effort::Low => 2048,
        Effort::Medium => 8192,
        Effort::High => 24_576,
    }
}

fn to_bytes(body: &impl serde::Serialize) -> Vec<u8> {
    // The system prompt and the tools alone nearly fill this.
    let mut bytes = Vec::with_capacity(8 << 10);
    serde_json::to_writer(&mut bytes, body).expect("plain data always serialises");
    bytes
}

/// Faster than `to_string`, which goes through a formatter.
fn to_text(value: &Value) -> String {
    serde_json::to_string(value).expect("plain data always serialises")
}

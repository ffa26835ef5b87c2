//! A conversation as models see it, in a form that belongs to no provider.

#![deny(missing_docs)]

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::id::BlobId;

/// One entry of a transcript.
///
/// Invariant, kept by the machine: an `Assistant` entry has text or calls, and one with calls is
/// followed directly by `Results` with one result for each, in the same order. `User` may follow
/// `User` or `Results`, when a run ended without an answer.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Message {
    /// Input, or a note of pawl's.
    User {
        /// The words.
        text: String,
        /// The files that go with them.
        attachments: Vec<Attachment>,
    },
    /// What the model said.
    Assistant(Reply),
    /// What came of its calls.
    Results(Vec<ToolResult>),
}

/// A file that goes with a message or a result. Text is stored as UTF-8, with the type `text/plain`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Attachment {
    /// The file's.
    pub name: String,
    /// `text/plain`, `application/pdf`, or `image/` and one of `png`, `jpeg`, `gif`, `webp`.
    pub media_type: String,
    /// Its content.
    pub blob: BlobId,
}

/// The most bytes of an image that every large provider takes. A larger one would fail each later request of a session.
#[doc(hidden)]
pub const MAX_IMAGE: usize = 3_750_000;

/// The type of an image or a PDF that models take, going by its first twelve bytes.
pub fn media_type(content: &[u8]) -> Option<&'static str> {
    match content {
        [0x89, b'P', b'N', b'G', ..] => Some("image/png"),
        [0xff, 0xd8, 0xff, ..] => Some("image/jpeg"),
        [b'G', b'I', b'F', b'8', b'7' | b'9', b'a', ..] => Some("image/gif"),
        [b'R', b'I', b'F', b'F', _, _, _, _, b'W', b'E', b'B', b'P', ..] => Some("image/webp"),
        [b'%', b'P', b'D', b'F', b'-', ..] => Some("application/pdf"),
        _ => None,
    }
}

/// One whole answer of a model.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Reply {
    /// What it says.
    pub text: String,
    /// Its thinking, as far as it shows that.
    pub reasoning: String,
    /// With none, the run ends.
    pub tool_calls: Vec<ToolCall>,
    /// Why it ended.
    pub stop: Stop,
    /// Of this request alone.
    pub usage: Usage,
    /// In dollars. A model sets it only if its provider states it; the engine fills it in from known prices.
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub cost_usd: Option<f64>,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<Opaque>,
}

/// Signed or encrypted parts of a reply, which go back unchanged to the model that made them and to no other.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Opaque {
    /// `provider/name`.
    pub model: String,
    /// As its provider gave it.
    pub data: Value,
}

/// A model's wish that a tool be run.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolCall {
    /// A model may leave this empty or repeat one. The engine makes it unique within the session.
    pub id: String,
    /// The tool's.
    pub name: String,
    /// An object; or, where the model's text was not a JSON object, that text as a string.
    pub arguments: Value,
}

impl ToolCall {
    /// Reads argument text as models send it. No text means no arguments.
    pub fn parse(id: String, name: String, arguments: &str) -> Self {
        let arguments =
            crate::arguments::parse_object(arguments).map_or_else(|_| arguments.into(), Value::Object);
        Self { id, name, arguments }
    }
}

/// What a model is told of one call.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolResult {
    /// The call's.
    pub id: String,
    /// The tool's.
    pub name: String,
    /// Never empty.
    pub output: String,
    /// Whether the call failed or was refused.
    pub is_error: bool,
    /// Images and PDFs that follow `output`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub attachments: Vec<Attachment>,
}

/// Why a reply ended.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Stop {
    /// It had said all.
    #[default]
    End,
    /// It waits for results.
    ToolCalls,
    /// It was cut off.
    MaxTokens,
    /// It declined.
    Refusal,
}

/// Counts of tokens.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Usage {
    /// Includes the tokens read from and written to a cache.
    pub input_tokens: u64,
    /// Read from a cache.
    pub cached_tokens: u64,
    #[doc(hidden)]
    #[serde(default, skip_serializing_if = "is_zero")]
    pub cache_write_tokens: u64,
    /// Includes reasoning.
    pub output_tokens: u64,
}

fn is_zero(count: &u64) -> bool {
    *count == 0
}

impl Usage {
    /// Input and output.
    pub fn total(self) -> u64 {
        self.input_tokens.saturating_add(self.output_tokens)
    }
}

impl std::ops::AddAssign for Usage {
    fn add_assign(&mut self, other: Self) {
        self.input_tokens = self.input_tokens.saturating_add(other.input_tokens);
        self.cached_tokens = self.cached_tokens.saturating_add(other.cached_tokens);
        self.cache_write_tokens = self.cache_write_tokens.saturating_add(other.cache_write_tokens);
        self.output_tokens = self.output_tokens.saturating_add(other.output_tokens);
    }
}

/// A tool as a model is told of it.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct ToolSpec {
    /// By which it is called.
    pub name: String,
    /// What it does.
    pub description: String,
    /// A JSON Schema with `"type": "object"` and `properties`.
    pub parameters: Value,
}

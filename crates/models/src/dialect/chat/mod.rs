//! OpenAI Chat Completions, and the many servers that imitate it.

pub(super) mod messages;
mod request;
mod stream;

use serde_json::Value;

use super::{Decoder, Dialect, Target};
use crate::{
    body::List,
    history::{Head, Stretch},
    rules::Rules,
};

/// The fields are the ways in which providers differ.
pub struct Chat {
    pub rules: Rules,
    /// The request field that limits the reply's tokens.
    pub limit_field: &'static str,
    /// Whether usage must, and may, be asked for.
    pub stream_options: bool,
    pub prompt_cache_key: bool,
    /// Models whose names start with this cache only what is marked.
    pub marks_cache_for: Option<&'static str>,
    pub effort: EffortField,
    pub replay: Replay,
    /// PDFs go as `document_url` parts rather than `file` parts.
    pub document_urls: bool,
    /// Reads what a reply cost, in dollars, from its `usage`.
    pub cost: fn(&Value) -> Option<f64>,
}

/// How a request asks for more or less reasoning.
#[derive(Clone, Copy)]
pub enum EffortField {
    /// `reasoning_effort`.
    Plain,
    /// `reasoning_effort`, with only `none` and `high`.
    OnOrOff,
    /// `reasoning.effort`.
    Nested,
    /// `thinking.type`, with `reasoning_effort` when it is on.
    Switch,
    /// Variables of the model's chat template.
    Template,
}

/// How a model's reasoning goes back to it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Replay {
    Never,
    /// With calls, in the field in which it came.
    Echo,
    /// As `reasoning_content` of every reply, even if there was none.
    Always,
    /// As `reasoning_details`, which hold signatures.
    Details,
    /// As a `thinking` part of the content.
    Parts,
}

impl Chat {
    /// What a server of which nothing is known most likely takes.
    pub const PLAIN: Self = Self {
        rules: Rules {
            takes_id: |id| (1..=40).contains(&id.len()) && id.bytes().all(|b| b.is_ascii_graphic()),
            leaves_calls_in_text: true,
            ..Rules::USUAL
        },
        limit_field: "max_tokens",
        stream_options: true,
        prompt_cache_key: false,
        marks_cache_for: None,
        effort: EffortField::Plain,
        replay: Replay::Echo,
        document_urls: false,
        cost: |_| None,
    };
}

impl Dialect for Chat {
    fn name(&self) -> &'static str {
        "chat"
    }

    fn path(&self, _: &str) -> String {
        "/chat/completions".into()
    }

    fn rules(&self, _: &str) -> Rules {
        self.rules
    }

    fn frame(&self, target: &Target, head: &Head<'_>) -> Vec<u8> {
        super::to_bytes(&request::frame(self, target, head))
    }

    fn write(&self, target: &Target, stretch: &Stretch<'_>, list: &mut List) {
        list.extend(request::turns(self, target, stretch));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::new(stream::Chunks::new(self))
    }
}

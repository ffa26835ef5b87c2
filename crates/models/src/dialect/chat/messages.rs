//! Messages and tools in the plainest form that means the same: compatible servers take little else.

use std::borrow::Cow;

use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    dialect::{
        claude::{Marked, unmarked},
        to_text,
    },
    history::{self, Head, Part, Said, Stretch, Turn},
};

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
pub struct Tool<'a> {
    function: &'a history::Tool<'a>,
}

#[derive(Serialize)]
pub struct Message<'a> {
    pub role: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_call_id: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub content: Option<Content<'a>>,
    /// Earlier reasoning, for which each provider has its own field.
    #[serde(flatten)]
    pub more: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tool_calls: Vec<ToolCall<'a>>,
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Content<'a> {
    Text(Cow<'a, str>),
    Parts(Vec<Marked<ContentPart<'a>>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum ContentPart<'a> {
    Text { text: &'a str },
    ImageUrl { image_url: Image },
    File { file: File<'a> },
    DocumentUrl { document_url: String },
    Thinking { thinking: Value },
}

#[derive(Serialize)]
pub struct Image {
    url: String,
}

#[derive(Serialize)]
pub struct File<'a> {
    filename: &'a str,
    file_data: String,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct ToolCall<'a> {
    id: &'a str,
    function: Function<'a>,
}

#[derive(Serialize)]
struct Function<'a> {
    name: &'a str,
    arguments: String,
}

#[derive(Clone, Copy, Default)]
pub struct Style {
    /// Text goes as a list of parts too, since only a part can carry a cache mark.
    pub always_parts: bool,
    pub document_urls: bool,
}

pub fn tools<'a>(head: &'a Head<'_>) -> Vec<Tool<'a>> {
    head.tools.iter().map(|function| Tool { function }).collect()
}

/// The system prompt, if there is one.
pub fn opening<'a>(head: &'a Head<'_>, style: Style) -> Vec<Message<'a>> {
    Vec::from_iter(head.system.as_deref().map(|text| Message::new("system", style.text(text))))
}

/// `amend` completes the message of each reply.
pub fn messages<'a>(
    stretch: &'a Stretch<'_>,
    style: Style,
    amend: impl Fn(&'a Said<'_>, &mut Message<'a>),
) -> Vec<Message<'a>> {
    let mut messages = Vec::with_capacity(stretch.turns.len());
    for turn in &stretch.turns {
        match turn {
            Turn::User(parts) => messages.push(Message::new("user", style.content(parts))),
            Turn::Assistant(said) => {
                // Without text, the content is `""`: several chat templates fail on null.
                let mut message = Message::new("assistant", Content::Text(Cow::Borrowed(&said.text)));
                message.tool_calls.extend(said.calls.iter().map(|call| ToolCall {
                    id: &call.id,
                    function: Function { name: &call.name, arguments: to_text(call.arguments) },
                }));
                amend(said, &mut message);
                messages.push(message);
            }
            Turn::Results(outcomes) => messages.extend(outcomes.iter().map(|outcome| Message {
                tool_call_id: Some(&outcome.id),
                ..Message::new("tool", style.text(&outcome.output))
            })),
        }
    }
    messages
}

impl<'a> Message<'a> {
    fn new(role: &'static str, content: Content<'a>) -> Self {
        Self { role, tool_call_id: None, content: Some(content), more: Map::new(), tool_calls: Vec::new() }
    }
}

impl Style {
    fn text(self, text: &str) -> Content<'_> {
        match self.always_parts {
            true => Content::Parts(unmarked([ContentPart::Text { text }])),
            false => Content::Text(text.into()),
        }
    }

    /// One string if all parts are text, since servers for text-only models may refuse a list.
    fn content<'a>(self, parts: &'a [Part<'_>]) -> Content<'a> {
        let texts = parts.iter().map(|part| if let Part::Text(text) = part { Some(&**text) } else { None });
        match texts.collect::<Option<Vec<_>>>().as_deref().filter(|_| !self.always_parts) {
            Some(&[only]) => Content::Text(only.into()),
            Some(texts) => Content::Text(texts.join("\n\n").into()),
            None => Content::Parts(unmarked(parts.iter().map(|part| self.part(part)))),
        }
    }

    fn part<'a>(self, part: &'a Part<'_>) -> ContentPart<'a> {
        match part {
            Part::Text(text) => ContentPart::Text { text },
            Part::Image(file) => ContentPart::ImageUrl { image_url: Image { url: file.data_url() } },
            Part::Pdf(file) if self.document_urls => {
                ContentPart::DocumentUrl { document_url: file.data_url() }
            }
            Part::Pdf(file) => {
                ContentPart::File { file: File { filename: file.name, file_data: file.data_url() } }
            }
        }
    }
}

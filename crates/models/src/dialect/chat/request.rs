//! The request body, with each provider's quirks.

use pawl_core::catalog::Effort;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Chat, EffortField, Replay,
    messages::{self, Content, ContentPart, Message, Style, Tool},
};
use crate::{
    dialect::{Target, claude, effort_name},
    history::{Head, Said, Stretch, is_blank},
};

/// The messages come last, so that the bytes of a request start with those of the one before.
#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

pub fn frame<'a>(chat: &Chat, target: &Target, head: &'a Head<'_>) -> Body<'a> {
    let mut messages = messages::opening(head, style(chat, target));
    if style(chat, target).always_parts {
        messages.iter_mut().for_each(mark);
    }
    Body { settings: settings(chat, target, head), tools: messages::tools(head), messages }
}

pub fn turns<'a>(chat: &Chat, target: &Target, stretch: &'a Stretch<'_>) -> Vec<Message<'a>> {
    let style = style(chat, target);
    let mut messages = messages::messages(stretch, style, |said, message| replay(chat.replay, said, message));
    if style.always_parts {
        claude::request_ends(stretch, &mut messages, |message| message.role == "assistant").for_each(mark);
    }
    messages
}

fn style(chat: &Chat, target: &Target) -> Style {
    let marks = chat.marks_cache_for.is_some_and(|start| target.name.starts_with(start));
    Style { always_parts: marks, document_urls: chat.document_urls }
}

fn mark(message: &mut Message<'_>) {
    if let Some(Content::Parts(parts)) = &mut message.content {
        claude::mark_last(parts);
    }
}

fn settings(chat: &Chat, target: &Target, head: &Head<'_>) -> Value {
    let mut body = json!({ "model": target.name, "stream": true });
    if chat.stream_options {
        body["stream_options"] = json!({ "include_usage": true });
    }
    if let Some(limit) = target.max_tokens {
        body[chat.limit_field] = limit.into();
    }
    if chat.prompt_cache_key {
        body["prompt_cache_key"] = head.cache_key.as_str().into();
    }
    if let Some(effort) = head.effort {
        let (name, on) = (effort_name(effort), effort != Effort::Off);
        match chat.effort {
            EffortField::Plain => body["reasoning_effort"] = name.into(),
            EffortField::OnOrOff => body["reasoning_effort"] = if on { "high" } else { name }.into(),
            EffortField::Nested => body["reasoning"] = json!({ "effort": name }),
            EffortField::Switch if on => {
                (body["thinking"], body["reasoning_effort"]) = (json!({ "type": "enabled" }), name.into());
            }
            EffortField::Switch => body["thinking"] = json!({ "type": "disabled" }),
            EffortField::Template => {
                let level = if on { name } else { "low" };
                body["chat_template_kwargs"] = json!({ "enable_thinking": on, "reasoning_effort": level });
            }
        }
    }
    if let Some(answer) = &head.answer {
        let format = json!({ "name": "answer", "strict": answer.strict, "schema": answer.schema });
        body["response_format"] = json!({ "type": "json_schema", "json_schema": format });
    }
    body
}

/// A reply's opaque data is its `reasoning_details`, or the name of the field that held its reasoning.
fn replay<'a>(how: Replay, said: &'a Said<'_>, message: &mut Message<'a>) {
    match (how, said.opaque) {
        (Replay::Always, _) => message.more.extend([("reasoning_content".into(), said.reasoning.into())]),
        (Replay::Echo, Some(Value::String(field))) => {
            message.more.extend([(field.clone(), said.reasoning.into())])
        }
        (Replay::Details, Some(details)) => {
            message.more.extend([("reasoning_details".into(), details.clone())])
        }
        (Replay::Parts, Some(_)) => {
            let thinking =
                ContentPart::Thinking { thinking: json!([{ "type": "text", "text": said.reasoning }]) };
            let text = (!is_blank(&said.text)).then_some(ContentPart::Text { text: &said.text });
            message.content = Some(Content::Parts(claude::unmarked([thinking].into_iter().chain(text))));
        }
        (Replay::Never | Replay::Echo | Replay::Details | Replay::Parts, _) => {}
    }
}

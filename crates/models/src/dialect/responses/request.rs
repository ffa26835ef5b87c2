//! The request body. It only grows at its end.

use pawl_core::catalog::Effort;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::Kept;
use crate::{
    dialect::{Target, effort_name, to_text},
    history::{self, Call, Head, Outcome, Part, Said, Stretch, Turn, is_blank},
};

const LEAST_LIMIT: u64 = 16;
/// The starts of the names of models that don't reason, and may refuse a request for encrypted reasoning.
const UNREASONING: [&str; 3] = ["gpt-3", "gpt-4", "chatgpt"];

#[derive(Serialize)]
pub struct Body<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    instructions: Option<&'a str>,
    input: [(); 0],
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "function")]
struct Tool<'a> {
    #[serde(flatten)]
    function: &'a history::Tool<'a>,
    strict: bool,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Item<'a> {
    Message {
        role: &'static str,
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        phase: Option<String>,
        content: Vec<Content<'a>>,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        call_id: &'a str,
        name: &'a str,
        arguments: String,
    },
    FunctionCallOutput {
        call_id: &'a str,
        output: Output<'a>,
    },
    #[serde(untagged)]
    Reasoning(Value),
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Content<'a> {
    InputText { text: &'a str },
    InputImage { image_url: String, detail: &'static str },
    InputFile { filename: &'a str, file_data: String },
    OutputText { text: &'a str, annotations: [(); 0] },
}

#[derive(Serialize)]
#[serde(untagged)]
pub enum Output<'a> {
    Text(&'a str),
    Parts(Vec<Content<'a>>),
}

pub fn frame<'a>(target: &Target, head: &'a Head<'_>) -> Body<'a> {
    let tools = head.tools.iter().map(|function| Tool { function, strict: false }).collect();
    Body { settings: settings(target, head), tools, instructions: head.system.as_deref(), input: [] }
}

pub fn turns<'a>(stretch: &'a Stretch<'_>) -> Vec<Item<'a>> {
    let mut input = Vec::new();
    for turn in &stretch.turns {
        match turn {
            Turn::User(parts) => {
                let content = parts.iter().map(content).collect();
                input.push(Item::Message { role: "user", id: None, phase: None, content });
            }
            Turn::Assistant(said) => add_reply(said, &mut input),
            Turn::Results(outcomes) => input.extend(outcomes.iter().map(result)),
        }
    }
    input
}

fn settings(target: &Target, head: &Head<'_>) -> Value {
    let mut body =
        json!({ "model": target.name, "stream": true, "store": false, "prompt_cache_key": head.cache_key });
    let by_name = !UNREASONING.iter().any(|start| target.name.starts_with(start));
    if head.keeps_thoughts && target.facts.reasoning.unwrap_or(by_name) {
        body["include"] = json!(["reasoning.encrypted_content"]);
    }
    if let Some(limit) = target.max_tokens {
        body["max_output_tokens"] = limit.max(LEAST_LIMIT).into();
    }
    if let Some(effort) = head.effort {
        body["reasoning"]["effort"] = effort_name(effort).into();
        if effort != Effort::Off {
            body["reasoning"]["summary"] = "auto".into();
        }
    }
    if let Some(answer) = &head.answer {
        body["text"]["format"] = json!({ "type": "json_schema", "name": "answer", "strict": answer.strict, "schema": answer.schema });
    }
    body
}

/// A reasoning item goes only with the item that it led to, and an item's id only with its reasoning.
fn add_reply<'a>(said: &'a Said<'_>, input: &mut Vec<Item<'a>>) {
    let kept = said.opaque.and_then(|opaque| Vec::<Kept>::deserialize(opaque).ok()).unwrap_or_default();
    let last_message = kept.iter().rposition(|kept| matches!(kept, Kept::Message { .. }));
    let (mut text_sent, mut calls) = (0, said.calls.iter());
    let (mut leading, mut reasoned) = (Vec::new(), false);
    if last_message.is_none() {
        input.extend(message(&said.text, None, None));
    }
    for (place, kept) in kept.into_iter().enumerate() {
        let linked = reasoned || !leading.is_empty();
        let item = match kept {
            Kept::Reasoning(item) => {
                leading.push(Item::Reasoning(item));
                continue;
            }
            Kept::Message { id, phase, text_bytes } => {
                let end = if Some(place) == last_message { said.text.len() } else { text_bytes };
                let end = said.text.floor_char_boundary(end).max(text_sent);
                message(&said.text[std::mem::replace(&mut text_sent, end)..end], id.filter(|_| linked), phase)
            }
            Kept::Call { id } => calls.next().map(|made| call(made, id.filter(|_| linked))),
        };
        reasoned = linked && item.is_some();
        input.extend(leading.drain(..).filter(|_| reasoned).chain(item));
    }
    input.extend(calls.map(|made| call(made, None)));
}

fn message(text: &str, id: Option<String>, phase: Option<String>) -> Option<Item<'_>> {
    let content = vec![Content::OutputText { text, annotations: [] }];
    (!is_blank(text)).then_some(Item::Message { role: "assistant", id, phase, content })
}

fn call<'a>(call: &'a Call<'_>, id: Option<String>) -> Item<'a> {
    Item::FunctionCall { id, call_id: &call.id, name: &call.name, arguments: to_text(call.arguments) }
}

fn result<'a>(outcome: &'a Outcome<'_>) -> Item<'a> {
    let Outcome { id, output: text, files, .. } = outcome;
    let output = match files.is_empty() {
        true => Output::Text(text),
        false => Output::Parts(
            [Content::InputText { text }].into_iter().chain(files.iter().map(content)).collect(),
        ),
    };
    Item::FunctionCallOutput { call_id: id, output }
}

fn content<'a>(part: &'a Part<'_>) -> Content<'a> {
    match part {
        Part::Text(text) => Content::InputText { text },
        Part::Image(file) => Content::InputImage { image_url: file.data_url(), detail: "auto" },
        Part::Pdf(file) => Content::InputFile { filename: file.name, file_data: file.data_url() },
    }
}

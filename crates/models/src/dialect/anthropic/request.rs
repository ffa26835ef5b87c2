//! The request body. Apart from its cache marks, it only grows at its end.

use serde::Serialize;
use serde_json::{Map, Value, json};

use crate::{
    dialect::{
        Target,
        claude::{self, Marked, Piece, Thinking, mark_last, unmarked},
    },
    history::{File, Head, Outcome, Part, Stretch, Turn},
};

#[derive(Serialize)]
pub struct Body<'a> {
    model: &'a str,
    max_tokens: u64,
    stream: bool,
    #[serde(flatten)]
    settings: Map<String, Value>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Marked<Tool<'a>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Marked<Block<'a>>>,
    messages: [(); 0],
}

#[derive(Serialize)]
struct Tool<'a> {
    name: &'a str,
    description: &'a str,
    input_schema: &'a Value,
}

#[derive(Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Vec<Marked<Block<'a>>>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Block<'a> {
    Text {
        text: &'a str,
    },
    Image {
        source: Source<'a>,
    },
    Document {
        source: Source<'a>,
        title: &'a str,
    },
    ToolUse {
        id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Output<'a>,
        #[serde(skip_serializing_if = "std::ops::Not::not")]
        is_error: bool,
    },
    #[serde(untagged)]
    Thinking(Thinking<&'a str>),
}

#[derive(Serialize)]
#[serde(untagged)]
enum Output<'a> {
    Text(&'a str),
    Blocks(Vec<Block<'a>>),
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "base64")]
struct Source<'a> {
    media_type: &'a str,
    data: &'a str,
}

pub fn frame<'a>(target: &'a Target, head: &'a Head<'_>) -> Body<'a> {
    let mut tools = unmarked(head.tools.iter().map(|tool| Tool {
        name: &tool.name,
        description: tool.description,
        input_schema: &tool.parameters,
    }));
    let mut system = unmarked(head.system.as_deref().map(|text| Block::Text { text }));
    // These two are the prefix that other sessions share.
    mark_last(&mut tools);
    mark_last(&mut system);
    let max_tokens = target.max_tokens.or(target.facts.max_output_tokens).unwrap_or(claude::USUAL_LIMIT);
    let mut settings = claude::effort_fields(&target.name, max_tokens, head);
    if let Some(answer) = &head.answer {
        settings.entry("output_config").or_insert(Value::Null)["format"] =
            json!({ "type": "json_schema", "schema": answer.schema });
    }
    Body { model: &target.name, max_tokens, stream: true, settings, tools, system, messages: [] }
}

pub fn turns<'a>(stretch: &'a Stretch<'_>) -> Vec<Message<'a>> {
    let mut messages: Vec<_> = stretch.turns.iter().map(message).collect();
    claude::request_ends(stretch, &mut messages, |message| message.role == "assistant")
        .for_each(|message| mark_last(&mut message.content));
    messages
}

fn message<'a>(turn: &'a Turn<'_>) -> Message<'a> {
    match turn {
        Turn::User(parts) => Message { role: "user", content: unmarked(parts.iter().map(user_block)) },
        Turn::Assistant(said) => {
            let blocks = claude::pieces(said).into_iter().map(|piece| match piece {
                Piece::Text(text) => Block::Text { text },
                Piece::Call(call) => Block::ToolUse { id: &call.id, name: &call.name, input: call.arguments },
                Piece::Thinking(thinking) => Block::Thinking(thinking),
            });
            Message { role: "assistant", content: unmarked(blocks) }
        }
        Turn::Results(outcomes) => Message { role: "user", content: unmarked(outcomes.iter().map(result)) },
    }
}

fn result<'a>(outcome: &'a Outcome<'_>) -> Block<'a> {
    let Outcome { id, output, files, is_error, .. } = outcome;
    let content = match files.is_empty() {
        true => Output::Text(output),
        false => Output::Blocks(
            [Block::Text { text: output }].into_iter().chain(files.iter().map(user_block)).collect(),
        ),
    };
    Block::ToolResult { tool_use_id: id, content, is_error: *is_error }
}

fn user_block<'a>(part: &'a Part<'_>) -> Block<'a> {
    let source = |file: &'a File<'_>| Source { media_type: file.media_type, data: &file.base64 };
    match part {
        Part::Text(text) => Block::Text { text },
        Part::Image(file) => Block::Image { source: source(file) },
        Part::Pdf(file) => Block::Document { source: source(file), title: file.name },
    }
}

//! The request body. Apart from its cache points, it only grows at its end.

use std::borrow::Cow;

use pawl_core::catalog::Effort;
use serde::Serialize;
use serde_json::{Value, json};

use super::Family;
use crate::{
    dialect::{
        Target,
        claude::{self, Piece, Thinking},
    },
    history::{Head, Part, Stretch, Turn},
};

/// Parts of the names of the Claude models that refuse cache points and long replies.
const EARLY_CLAUDE: [&str; 5] =
    ["claude-v2", "claude-3-haiku", "claude-3-sonnet", "claude-3-opus", "claude-3-5-"];
const CACHE_POINT: Block<'_> = Block::CachePoint { r#type: "default" };

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    tool_config: Option<ToolConfig<'a>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    system: Vec<Block<'a>>,
    messages: [(); 0],
}

#[derive(Serialize)]
struct ToolConfig<'a> {
    tools: Vec<Block<'a>>,
}

#[derive(Serialize)]
pub struct Message<'a> {
    role: &'static str,
    content: Vec<Block<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Block<'a> {
    Text(Cow<'a, str>),
    Image {
        format: &'a str,
        source: Inner<'a>,
    },
    Document {
        format: &'static str,
        name: String,
        source: Inner<'a>,
    },
    ToolSpec {
        name: &'a str,
        description: &'a str,
        input_schema: Inner<'a>,
    },
    ToolUse {
        tool_use_id: &'a str,
        name: &'a str,
        input: &'a Value,
    },
    ToolResult {
        tool_use_id: &'a str,
        content: Vec<Block<'a>>,
        #[serde(skip_serializing_if = "Option::is_none")]
        status: Option<&'static str>,
    },
    ReasoningContent(Inner<'a>),
    CachePoint {
        r#type: &'static str,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
enum Inner<'a> {
    Bytes(&'a str),
    Json(&'a Value),
    ReasoningText { text: &'a str, signature: &'a str },
    RedactedContent(&'a str),
}

pub fn frame<'a>(target: &Target, head: &'a Head<'_>) -> Body<'a> {
    let late_claude = is_late_claude(target);
    let mut tools = Vec::from_iter(head.tools.iter().map(|tool| Block::ToolSpec {
        name: &tool.name,
        description: tool.description,
        input_schema: Inner::Json(&tool.parameters),
    }));
    let mut system = Vec::from_iter(head.system.as_deref().map(|text| Block::Text(text.into())));
    if late_claude || Family::of(&target.name) == Family::Nova {
        mark(&mut system);
    }
    if late_claude {
        mark(&mut tools);
    }
    // Bedrock's default is short for Claude, and it counts the whole limit against the quota in advance.
    let usual = target.facts.max_output_tokens.unwrap_or(u64::MAX).min(claude::USUAL_LIMIT);
    let limit = target.max_tokens.or(late_claude.then_some(usual));
    let tool_config = (!tools.is_empty()).then_some(ToolConfig { tools });
    Body { settings: settings(target, head, limit), tool_config, system, messages: [] }
}

pub fn turns<'a>(target: &Target, stretch: &'a Stretch<'_>) -> Vec<Message<'a>> {
    let (family, mut documents) = (Family::of(&target.name), stretch.documents);
    let mut messages: Vec<_> =
        stretch.turns.iter().map(|turn| message(turn, family, &mut documents)).collect();
    if is_late_claude(target) {
        claude::request_ends(stretch, &mut messages, |message| message.role == "assistant")
            .for_each(|message| mark(&mut message.content));
    }
    messages
}

fn is_late_claude(target: &Target) -> bool {
    Family::of(&target.name) == Family::Claude && !EARLY_CLAUDE.iter().any(|part| target.name.contains(part))
}

fn mark(blocks: &mut Vec<Block<'_>>) {
    blocks.extend((!blocks.is_empty()).then_some(CACHE_POINT));
}

fn settings(target: &Target, head: &Head<'_>, limit: Option<u64>) -> Value {
    let mut body = json!({});
    if let Some(limit) = limit {
        body["inferenceConfig"]["maxTokens"] = limit.into();
    }
    let fields = match (Family::of(&target.name), head.effort) {
        (Family::Claude, _) => claude::effort_fields(&target.name, limit.unwrap_or(0), head).into(),
        (Family::Other, _) | (_, None | Some(Effort::Off)) => json!({}),
        (Family::Nova, Some(on)) => {
            json!({ "reasoningConfig": { "type": "enabled", "maxReasoningEffort": on } })
        }
        (Family::OpenAi, Some(on)) => json!({ "reasoning_effort": on }),
    };
    if fields != json!({}) {
        body["additionalModelRequestFields"] = fields;
    }
    if let Some(answer) = &head.answer {
        let structure = json!({ "jsonSchema": { "name": "answer", "schema": answer.schema.to_string() } });
        body["outputConfig"]["textFormat"] = json!({ "type": "json_schema", "structure": structure });
    }
    body
}

fn message<'a>(turn: &'a Turn<'_>, family: Family, documents: &mut usize) -> Message<'a> {
    match turn {
        Turn::User(parts) => Message { role: "user", content: user_blocks(parts, documents) },
        Turn::Assistant(said) => Message {
            role: "assistant",
            content: claude::pieces(said).into_iter().map(reply_block).collect(),
        },
        Turn::Results(outcomes) => {
            let takes_status = matches!(family, Family::Claude | Family::Nova);
            let results = outcomes.iter().map(|outcome| {
                let mut content = vec![Block::Text(Cow::Borrowed(&outcome.output))];
                content.extend(user_blocks(&outcome.files, documents));
                let status = (outcome.is_error && takes_status).then_some("error");
                Block::ToolResult { tool_use_id: &outcome.id, content, status }
            });
            Message { role: "user", content: results.collect() }
        }
    }
}

/// A document needs a plain name of its own, and text after it, which here gives its real name.
fn user_blocks<'a>(parts: &'a [Part<'_>], documents: &mut usize) -> Vec<Block<'a>> {
    let mut blocks = Vec::new();
    for part in parts {
        match part {
            Part::Text(text) => blocks.push(Block::Text(Cow::Borrowed(text))),
            Part::Image(file) => {
                let format = file.media_type.trim_start_matches("image/");
                blocks.push(Block::Image { format, source: Inner::Bytes(&file.base64) });
            }
            Part::Pdf(file) => {
                *documents += 1;
                let name = format!("Document {documents}");
                let label = Block::Text(format!("{name} is {:?}.", file.name).into());
                blocks.extend([
                    Block::Document { format: "pdf", name, source: Inner::Bytes(&file.base64) },
                    label,
                ]);
            }
        }
    }
    blocks
}

fn reply_block(piece: Piece<'_>) -> Block<'_> {
    match piece {
        Piece::Text(text) => Block::Text(text.into()),
        Piece::Call(call) => {
            Block::ToolUse { tool_use_id: &call.id, name: &call.name, input: call.arguments }
        }
        Piece::Thinking(Thinking::Thinking { thinking: text, signature }) => {
            Block::ReasoningContent(Inner::ReasoningText { text, signature })
        }
        Piece::Thinking(Thinking::RedactedThinking { data }) => {
            Block::ReasoningContent(Inner::RedactedContent(data))
        }
    }
}

//! The request body. It only grows at its end, which is all that Gemini's implicit cache asks.

use pawl_core::catalog::Effort;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{Signed, is_early};
use crate::{
    dialect::{Target, budget},
    history::{self, Head, Said, Stretch, Turn, is_blank},
};

/// Stands in for the signature of a call that another model made.
const UNSIGNED: &str = "skip_thought_signature_validator";
/// A Pro model can't stop thinking.
const LEAST_PRO_BUDGET: u64 = 128;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Body<'a> {
    #[serde(skip_serializing_if = "Value::is_null")]
    generation_config: Value,
    #[serde(skip_serializing_if = "Option::is_none")]
    tools: Option<[Tools<'a>; 1]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    system_instruction: Option<Content<'a>>,
    contents: [(); 0],
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Tools<'a> {
    function_declarations: Vec<Function<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Function<'a> {
    name: &'a str,
    description: &'a str,
    parameters_json_schema: &'a Value,
}

#[derive(Serialize)]
pub struct Content<'a> {
    role: &'static str,
    parts: Vec<Part<'a>>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
struct Part<'a> {
    #[serde(flatten)]
    data: Payload<'a>,
    #[serde(skip_serializing_if = "Option::is_none")]
    thought_signature: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Payload<'a> {
    Text(&'a str),
    InlineData {
        mime_type: &'a str,
        data: &'a str,
    },
    FunctionCall {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        name: &'a str,
        args: &'a Value,
    },
    FunctionResponse {
        #[serde(skip_serializing_if = "Option::is_none")]
        id: Option<String>,
        name: &'a str,
        response: Response<'a>,
    },
}

#[derive(Serialize)]
#[serde(rename_all = "snake_case")]
enum Response<'a> {
    Output(&'a str),
    Error(&'a str),
}

pub fn frame<'a>(target: &Target, head: &'a Head<'_>) -> Body<'a> {
    let functions = head.tools.iter().map(|tool| Function {
        name: &tool.name,
        description: tool.description,
        parameters_json_schema: &tool.parameters,
    });
    Body {
        generation_config: settings(target, head),
        tools: (!head.tools.is_empty()).then(|| [Tools { function_declarations: functions.collect() }]),
        system_instruction: head.system.as_deref().map(|text| from_user([Payload::Text(text)])),
        contents: [],
    }
}

pub fn turns<'a>(stretch: &'a Stretch<'_>) -> Vec<Content<'a>> {
    // Results are paired with calls by their order; an id goes back only if Gemini gave it.
    let mut ids = Vec::new();
    let contents = stretch.turns.iter().map(|turn| match turn {
        Turn::User(parts) => from_user(parts.iter().map(|part| match part {
            history::Part::Text(text) => Payload::Text(text),
            history::Part::Image(file) | history::Part::Pdf(file) => {
                Payload::InlineData { mime_type: file.media_type, data: &file.base64 }
            }
        })),
        Turn::Assistant(said) => {
            let signed = said.opaque.and_then(|opaque| Signed::deserialize(opaque).ok()).unwrap_or_default();
            ids = signed.calls.iter().map(|call| call.id.clone()).collect();
            reply(said, signed)
        }
        Turn::Results(outcomes) => from_user(outcomes.iter().enumerate().map(|(place, outcome)| {
            let response = if outcome.is_error { Response::Error } else { Response::Output };
            let id = ids.get(place).cloned().flatten();
            Payload::FunctionResponse { id, name: &outcome.name, response: response(&outcome.output) }
        })),
    });
    contents.collect()
}

fn settings(target: &Target, head: &Head<'_>) -> Value {
    let mut config = Value::Null;
    if let Some(limit) = target.max_tokens {
        config["maxOutputTokens"] = limit.into();
    }
    if let Some(effort) = head.effort {
        config["thinkingConfig"] = match (effort, is_early(&target.name)) {
            (Effort::Off, true) if target.name.contains("pro") => {
                json!({ "thinkingBudget": LEAST_PRO_BUDGET })
            }
            (Effort::Off, true) => json!({ "thinkingBudget": 0 }),
            (Effort::Off, false) => json!({ "thinkingLevel": "low" }),
            (on, true) => json!({ "thinkingBudget": budget(on), "includeThoughts": true }),
            (on, false) => json!({ "thinkingLevel": on, "includeThoughts": true }),
        };
    }
    if let Some(answer) = &head.answer {
        config["responseMimeType"] = "application/json".into();
        config["responseJsonSchema"] = answer.schema.clone();
    }
    config
}

fn from_user<'a>(parts: impl IntoIterator<Item = Payload<'a>>) -> Content<'a> {
    Content {
        role: "user",
        parts: parts.into_iter().map(|data| Part { data, thought_signature: None }).collect(),
    }
}

fn reply<'a>(said: &'a Said<'_>, signed: Signed) -> Content<'a> {
    let mut parts = Vec::new();
    if !is_blank(&said.text) || signed.text.is_some() {
        parts.push(Part { data: Payload::Text(&said.text), thought_signature: signed.text });
    }
    let mut kept = signed.calls.into_iter();
    for (place, call) in said.calls.iter().enumerate() {
        let kept = kept.next().unwrap_or_default();
        parts.push(Part {
            data: Payload::FunctionCall { id: kept.id, name: &call.name, args: call.arguments },
            thought_signature: kept.signature.or_else(|| (place == 0).then(|| UNSIGNED.into())),
        });
    }
    Content { role: "model", parts }
}

//! Cohere's chat API, version 2. Its requests are close to Chat Completions; its events are its own.

mod stream;

use pawl_core::catalog::Effort;
use serde::Serialize;
use serde_json::{Value, json};

use super::{
    Chat, Decoder, Dialect, Target, budget,
    chat::messages::{self, Content, ContentPart, Message, Style, Tool},
    claude::unmarked,
};
use crate::{
    body::List,
    history::{Head, Said, Stretch},
    rules::{Rules, SchemaForm, Takes},
};

/// A reply's opaque data is one of these, for the form in which its reasoning came.
const PLAN: &str = "tool_plan";
const THINKING: &str = "thinking";

pub struct Cohere;

#[derive(Serialize)]
struct Body<'a> {
    #[serde(flatten)]
    settings: Value,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    tools: Vec<Tool<'a>>,
    messages: Vec<Message<'a>>,
}

impl Dialect for Cohere {
    fn name(&self) -> &'static str {
        "cohere"
    }

    fn path(&self, _: &str) -> String {
        "/chat".into()
    }

    fn rules(&self, model: &str) -> Rules {
        Rules {
            takes_id: Chat::PLAIN.rules.takes_id,
            dashes_in_names: false,
            images: if model.contains("vision") { Takes::Usually } else { Takes::Seldom },
            pdfs: Takes::Never,
            schema_form: SchemaForm::Closed,
            ..Rules::USUAL
        }
    }

    fn frame(&self, target: &Target, head: &Head<'_>) -> Vec<u8> {
        let mut settings = json!({ "model": target.name, "stream": true });
        if let Some(limit) = target.max_tokens {
            settings["max_tokens"] = limit.into();
        }
        if let Some(effort) = head.effort {
            let tokens = budget(effort).min(target.max_tokens.map_or(u64::MAX, |limit| limit.div_ceil(2)));
            settings["thinking"] = match effort {
                Effort::Off => json!({ "type": "disabled" }),
                Effort::Low | Effort::Medium | Effort::High => {
                    json!({ "type": "enabled", "token_budget": tokens })
                }
            };
        }
        if let Some(answer) = &head.answer {
            settings["response_format"] = json!({ "type": "json_object", "json_schema": answer.schema });
        }
        let messages = messages::opening(head, Style::default());
        super::to_bytes(&Body { settings, tools: messages::tools(head), messages })
    }

    fn write(&self, _: &Target, stretch: &Stretch<'_>, list: &mut List) {
        list.extend(messages::messages(stretch, Style::default(), amend));
    }

    fn decoder(&self) -> Box<dyn Decoder> {
        Box::<stream::Events>::default()
    }
}

/// Text is refused beside calls. What may stand there is the plan or the thinking that led to them.
fn amend<'a>(said: &'a Said<'_>, message: &mut Message<'a>) {
    if said.calls.is_empty() {
        return;
    }
    message.content = None;
    match said.opaque.and_then(Value::as_str) {
        Some(PLAN) => message.more.extend([(PLAN.into(), said.reasoning.into())]),
        Some(THINKING) => {
            let thinking = ContentPart::Thinking { thinking: said.reasoning.into() };
            message.content = Some(Content::Parts(unmarked([thinking])));
        }
        _ => {}
    }
}

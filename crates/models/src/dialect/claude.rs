//! What Claude demands wherever it is served: signed thinking in its place, and where cache marks go.

use pawl_core::{catalog::Effort, model::Delta};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{budget, items};
use crate::{
    draft::Draft,
    failure::Failure,
    history::{Call, Head, Said, Stretch, is_blank},
};

/// Every model since Claude 4 allows a reply this long.
pub const USUAL_LIMIT: u64 = 32_000;
const LEAST_BUDGET: u64 = 1024;
/// Parts of the names of the models that take a thinking budget. Later ones take an effort.
const BUDGETED: [&str; 5] = ["claude-3", "-4-0", "-4-1", "-4-5", "-4-2025"];

/// A thinking block, and how much of its reply came before it. A reply's opaque data is a list of these.
#[derive(Serialize, Deserialize)]
struct Thought<Text> {
    text_bytes: usize,
    calls: usize,
    block: Thinking<Text>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
pub enum Thinking<Text> {
    Thinking { thinking: Text, signature: Text },
    RedactedThinking { data: Text },
}

/// The thinking blocks of a reply that is arriving.
#[derive(Default)]
pub struct Thoughts(Vec<Thought<String>>);

impl Thoughts {
    pub fn start(&mut self, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.push(Thinking::Thinking { thinking: String::new(), signature: String::new() }, draft)
    }

    pub fn add_redacted(&mut self, data: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.reserve(data.len())?;
        self.push(Thinking::RedactedThinking { data: data.into() }, draft)
    }

    fn push(&mut self, block: Thinking<String>, draft: &mut Draft<'_>) -> Result<(), Failure> {
        self.0.push(Thought { text_bytes: draft.text_len(), calls: draft.calls.len(), block });
        draft.reserve(size_of::<Thought<String>>())
    }

    pub fn extend(&mut self, more: &str, more_signature: &str, draft: &mut Draft<'_>) -> Result<(), Failure> {
        draft.reserve(more_signature.len())?;
        draft.add(Delta::Reasoning(more))?;
        if let Some(Thought { block: Thinking::Thinking { thinking, signature }, .. }) = self.0.last_mut() {
            thinking.push_str(more);
            signature.push_str(more_signature);
        }
        Ok(())
    }

    pub fn into_opaque(mut self) -> Option<Value> {
        // A block that was cut off before its signature would be refused.
        self.0.retain(|thought| match &thought.block {
            Thinking::Thinking { signature: proof, .. } | Thinking::RedactedThinking { data: proof } => {
                !proof.is_empty()
            }
        });
        (!self.0.is_empty()).then(|| json!(self.0))
    }
}

pub enum Piece<'a> {
    Text(&'a str),
    Call(&'a Call<'a>),
    Thinking(Thinking<&'a str>),
}

/// The pieces of a reply, in the order in which they came.
pub fn pieces<'a>(said: &'a Said<'_>) -> Vec<Piece<'a>> {
    let Said { text, calls, opaque, .. } = said;
    let thoughts =
        opaque.map_or(&[][..], items).iter().filter_map(|thought| Thought::deserialize(thought).ok());
    let places = thoughts.map(|thought| (thought.text_bytes, thought.calls, Some(thought.block)));
    let (mut pieces, mut text_sent, mut calls_sent) = (Vec::new(), 0, 0);
    for (text_before, calls_before, thinking) in places.chain([(text.len(), calls.len(), None)]) {
        let text_end = text.floor_char_boundary(text_before).max(text_sent);
        let calls_end = calls_before.clamp(calls_sent, calls.len());
        pieces.extend(Some(&text[text_sent..text_end]).filter(|text| !is_blank(text)).map(Piece::Text));
        pieces.extend(calls[calls_sent..calls_end].iter().map(Piece::Call));
        pieces.extend(thinking.map(Piece::Thinking));
        (text_sent, calls_sent) = (text_end, calls_end);
    }
    // A message may not end in thinking, as one that was cut short can.
    while pieces.pop_if(|piece| matches!(piece, Piece::Thinking(_))).is_some() {}
    pieces
}

/// The request fields that ask for the head's effort, in a reply of at most `limit` tokens.
pub fn effort_fields(model: &str, limit: u64, head: &Head<'_>) -> Map<String, Value> {
    let fields = match head.effort {
        None => Vec::new(),
        Some(Effort::Off) => vec![("thinking", json!({ "type": "disabled" }))],
        Some(effort) if !BUDGETED.iter().any(|part| model.contains(part)) => {
            vec![("thinking", json!({ "type": "adaptive" })), ("output_config", json!({ "effort": effort }))]
        }
        // Budgeted thinking can't be turned on amid a round of calls, such as one that another model began.
        Some(_) if limit / 2 < LEAST_BUDGET || head.tally.round_has_thoughts == Some(false) => Vec::new(),
        Some(effort) => {
            vec![("thinking", json!({ "type": "enabled", "budget_tokens": budget(effort).min(limit / 2) }))]
        }
    };
    fields.into_iter().map(|(name, value)| (name.into(), value)).collect()
}

/// The messages that end this request and the one before it. Both get a cache mark, since the
/// cache is searched only twenty blocks back from a mark, and one turn can add more.
pub fn request_ends<'a, T>(
    stretch: &Stretch<'_>,
    messages: &'a mut [T],
    is_reply: impl FnMut(&T) -> bool,
) -> impl Iterator<Item = &'a mut T> {
    messages.rsplit_mut(is_reply).filter_map(<[_]>::last_mut).take(if stretch.is_last { 2 } else { 0 })
}

/// Something that may carry a cache mark.
#[derive(Serialize)]
pub struct Marked<T> {
    #[serde(flatten)]
    item: T,
    #[serde(skip_serializing_if = "Option::is_none")]
    cache_control: Option<Ephemeral>,
}

#[derive(Serialize)]
#[serde(tag = "type", rename = "ephemeral")]
struct Ephemeral {}

pub fn unmarked<T>(items: impl IntoIterator<Item = T>) -> Vec<Marked<T>> {
    items.into_iter().map(|item| Marked { item, cache_control: None }).collect()
}

pub fn mark_last<T>(items: &mut [Marked<T>]) {
    if let Some(last) = items.last_mut() {
        last.cache_control = Some(Ephemeral {});
    }
}

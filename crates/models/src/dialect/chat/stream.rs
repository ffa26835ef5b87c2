//! Chunks as real servers send them, which is seldom quite as OpenAI does.

use pawl_core::{
    message::{Stop, Usage},
    model::Delta,
};
use serde::de::IgnoredAny;
use serde_json::Value;

use super::{Chat, Replay};
use crate::{
    dialect::{Decoder, Meaning, argument_text, items, number, text},
    draft::{Draft, DraftCall},
    failure::Failure,
};

/// A server that fills several of these puts the same text in each.
const REASONING_FIELDS: [&str; 3] = ["reasoning_content", "reasoning", "reasoning_text"];

/// How many bytes of arguments are read again, in all, to see whether a call is whole. After that, none is taken to be.
const MAX_REREAD: usize = 64 << 20;

pub struct Chunks {
    replay: Replay,
    cost: fn(&Value) -> Option<f64>,
    streams: bool,
    /// The field that held the reasoning.
    reasoned_in: Option<&'static str>,
    details: Vec<Value>,
    reread: usize,
}

impl Decoder for Chunks {
    fn take(&mut self, event: &Value, draft: &mut Draft<'_>) -> Result<Meaning, Failure> {
        draft.usage =
            usage(&event["usage"]).or_else(|| usage(&event["x_groq"]["usage"])).unwrap_or(draft.usage);
        draft.cost_usd = (self.cost)(&event["usage"]).filter(|cost| *cost >= 0.0).or(draft.cost_usd);
        let mut meaning = Meaning::Nothing;
        // Only one choice is asked for, so all belong to it, whatever their index.
        for choice in items(&event["choices"]) {
            meaning = Meaning::Part;
            if choice["error"].is_object() {
                return Err(Failure::reported(choice));
            }
            let (delta, message) = (&choice["delta"], &choice["message"]);
            let stop = stop(&choice["finish_reason"])?;
            if delta.is_object() {
                self.streams = true;
                self.add(delta, draft)?;
            }
            // In a stream of deltas, `message` repeats them, unless they were all empty.
            if message.is_object() && (!self.streams || stop.is_some() && draft.is_empty()) {
                self.add(message, draft)?;
                let unstated = event["object"].is_null() && choice.get("finish_reason").is_none();
                if event["object"] == "chat.completion" || unstated {
                    meaning = Meaning::Whole;
                }
            }
            draft.stop = stop.or(draft.stop);
        }
        Ok(meaning)
    }

    fn opaque(self: Box<Self>, draft: &Draft<'_>) -> Option<Value> {
        match self.replay {
            Replay::Never => None,
            Replay::Echo => self
                .reasoned_in
                .filter(|field| *field != "content" && !draft.calls.is_empty())
                .map(Value::from),
            Replay::Always | Replay::Parts => self.reasoned_in.map(Value::from),
            Replay::Details => (!self.details.is_empty()).then(|| self.details.into()),
        }
    }
}

impl Chunks {
    pub fn new(chat: &Chat) -> Self {
        Self {
            replay: chat.replay,
            cost: chat.cost,
            streams: false,
            reasoned_in: None,
            details: Vec::new(),
            reread: 0,
        }
    }

    fn add(&mut self, delta: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        if let Some(field) = REASONING_FIELDS.into_iter().find(|field| !text(&delta[field]).is_empty()) {
            self.reasoned_in = Some(field);
            draft.add(Delta::Reasoning(text(&delta[field])))?;
        }
        if self.replay == Replay::Details {
            items(&delta["reasoning_details"])
                .iter()
                .try_for_each(|detail| self.add_detail(detail, draft))?;
        }
        for piece in pieces(&delta["content"]) {
            draft.add(Delta::Text(part_text(piece)))?;
            for thought in pieces(&piece["thinking"]) {
                self.reasoned_in = Some("content");
                draft.add(Delta::Reasoning(part_text(thought)))?;
            }
        }
        let refusal = text(&delta["refusal"]);
        draft.refused |= !refusal.is_empty();
        draft.add(Delta::Text(refusal))?;
        let calls = if pieces(&delta["tool_calls"]).is_empty() { "function_call" } else { "tool_calls" };
        pieces(&delta[calls]).iter().try_for_each(|fragment| add_call(fragment, draft, &mut self.reread))
    }

    /// Joins the fragments of a text or a summary, since a signature covers the whole. Encrypted ones come whole.
    fn add_detail(&mut self, detail: &Value, draft: &mut Draft<'_>) -> Result<(), Failure> {
        let Some(fields) = detail.as_object() else { return Ok(()) };
        let continued = self.details.last_mut().filter(|last| {
            let same = last["type"] == detail["type"] && last["index"] == detail["index"];
            same && last["data"].is_null() && text(&last["signature"]).is_empty()
        });
        let Some(last) = continued else {
            self.details.push(detail.clone());
            return draft.reserve(detail.to_string().len());
        };
        for (name, value) in fields.iter().filter(|(_, value)| !value.is_null()) {
            match &mut last[name] {
                Value::String(kept) if name == "text" || name == "summary" => kept.push_str(text(value)),
                kept if kept == value => continue,
                kept => *kept = value.clone(),
            }
            draft.reserve(name.len() + value.to_string().len())?;
        }
        Ok(())
    }
}

/// The items of a list, or a value that stands in place of a list of one.
fn pieces(value: &Value) -> &[Value] {
    match value {
        Value::Null | Value::Array(_) => items(value),
        _ => std::slice::from_ref(value),
    }
}

fn part_text(part: &Value) -> &str {
    text(part.get("text").unwrap_or(part))
}

fn add_call(fragment: &Value, draft: &mut Draft<'_>, reread: &mut usize) -> Result<(), Failure> {
    let function = fragment.get("function").unwrap_or(fragment);
    let (index, id, name) = (number(&fragment["index"]), text(&fragment["id"]), text(&function["name"]));
    let arguments = argument_text(&function["arguments"]);
    if id.is_empty() && name.is_empty() && arguments.is_empty() {
        return Ok(());
    }
    let in_slot = |call: &DraftCall| index.is_none() || call.index.is_none() || call.index == index;
    let by_id = draft.calls.iter().rposition(|call| !id.is_empty() && call.id == id && in_slot(call));
    let found = by_id.or_else(|| draft.calls.iter().rposition(in_slot));
    let at = match found.filter(|at| !starts_another(&draft.calls[*at], id, name, &arguments, reread)) {
        Some(at) => at,
        None => draft.open_call(index)?,
    };
    // Some servers open a call with `{}`, and some send its arguments whole once more at the end.
    let kept = &mut draft.calls[at].arguments;
    if arguments.starts_with('{') && (kept == "{}" || *kept == arguments && is_whole(kept, reread)) {
        kept.clear();
    }
    draft.extend_call(at, id, name, &arguments)
}

/// Whether a fragment that points at `call` is a new call: servers reuse indexes and leave out ids.
fn starts_another(call: &DraftCall, id: &str, name: &str, arguments: &str, reread: &mut usize) -> bool {
    if !id.is_empty() && !call.id.is_empty() && id != call.id {
        // A fresh id on a nameless piece of unfinished arguments is noise.
        return !name.is_empty() || arguments.is_empty() || is_whole(&call.arguments, reread);
    }
    if name.is_empty() || call.name.is_empty() {
        return false;
    }
    let same_id = !id.is_empty() && id == call.id;
    let resent = same_id && (call.arguments == arguments || call.arguments == "{}");
    name != call.name || !resent && arguments.starts_with('{') && is_whole(&call.arguments, reread)
}

fn is_whole(arguments: &str, reread: &mut usize) -> bool {
    if !arguments.trim_end().ends_with('}') {
        return false;
    }
    *reread = reread.saturating_add(arguments.len());
    *reread <= MAX_REREAD && serde_json::from_str::<IgnoredAny>(arguments).is_ok()
}

fn stop(reason: &Value) -> Result<Option<Stop>, Failure> {
    Ok(match &*text(reason).to_ascii_lowercase() {
        "" | "null" | "none" => None,
        "length" | "model_length" | "max_tokens" => Some(Stop::MaxTokens),
        "content_filter" | "refusal" | "safety" => Some(Stop::Refusal),
        "error" | "network_error" | "abort" | "insufficient_system_resource" | "malformed_function_call" => {
            return Err(Failure::ended_with(text(reason)));
        }
        _ => Some(Stop::End),
    })
}

fn usage(usage: &Value) -> Option<Usage> {
    let count = |key: &str| number(&usage[key]);
    let input_tokens = count("prompt_tokens").or_else(|| count("input_tokens")).unwrap_or(0);
    let output = count("completion_tokens").or_else(|| count("output_tokens")).unwrap_or(0);
    // Where reasoning is left out of the completion, it still is in the total.
    let rest = count("total_tokens").filter(|_| input_tokens > 0).unwrap_or(0).saturating_sub(input_tokens);
    let cached =
        number(&usage["prompt_tokens_details"]["cached_tokens"]).or_else(|| count("prompt_cache_hit_tokens"));
    let usage = Usage {
        input_tokens,
        cached_tokens: cached.unwrap_or(0),
        cache_write_tokens: number(&usage["prompt_tokens_details"]["cache_write_tokens"]).unwrap_or(0),
        output_tokens: output.max(rest),
    };
    (usage.total() > 0).then_some(usage)
}

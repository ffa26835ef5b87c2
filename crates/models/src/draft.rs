//! A reply while it arrives. Decoders add to it; it passes deltas on and keeps the size limits.

use pawl_core::{
    arguments::too_deep,
    message::{Opaque, Reply, Stop, ToolCall, Usage},
    model::{Delta, Sink},
};
use serde_json::Value;

use crate::failure::Failure;

/// Text, reasoning, arguments and signatures together.
const MAX_REPLY: usize = 16 << 20;
const MAX_CALLS: usize = 1024;
/// Of what goes back to the model. An event holds it a few levels down, and must stay readable.
const MAX_OPAQUE_DEPTH: usize = 64;

pub struct Draft<'a> {
    sink: Sink<'a>,
    size: usize,
    text: String,
    reasoning: String,
    pub calls: Vec<DraftCall>,
    /// Set once the model has said why it stopped.
    pub stop: Option<Stop>,
    /// The text is a refusal, whatever the stop reason says.
    pub refused: bool,
    pub usage: Usage,
    pub cost_usd: Option<f64>,
}

#[derive(Default)]
pub struct DraftCall {
    /// What the stream's later fragments refer to it by.
    pub index: Option<u64>,
    pub id: String,
    pub name: String,
    pub arguments: String,
}

impl<'a> Draft<'a> {
    pub fn new(sink: Sink<'a>) -> Self {
        let (text, reasoning, calls, usage) = Default::default();
        Self { sink, size: 0, text, reasoning, calls, stop: None, refused: false, usage, cost_usd: None }
    }

    pub fn text_len(&self) -> usize {
        self.text.len()
    }

    pub fn is_empty(&self) -> bool {
        self.size == 0
    }

    /// Counts bytes that a decoder is about to keep.
    pub fn reserve(&mut self, bytes: usize) -> Result<(), Failure> {
        self.size += bytes;
        if self.size > MAX_REPLY {
            return Err(Failure::too_large(format!("a reply of over {} MB", MAX_REPLY >> 20)));
        }
        Ok(())
    }

    pub fn add(&mut self, delta: Delta<'_>) -> Result<(), Failure> {
        let (Delta::Text(piece) | Delta::Reasoning(piece)) = delta;
        if !piece.is_empty() {
            self.reserve(piece.len())?;
            match delta {
                Delta::Text(_) => self.text += piece,
                Delta::Reasoning(_) => self.reasoning += piece,
            }
            (self.sink)(delta);
        }
        Ok(())
    }

    /// Starts a call, and returns its place in `calls`.
    pub fn open_call(&mut self, index: Option<u64>) -> Result<usize, Failure> {
        if self.calls.len() == MAX_CALLS {
            return Err(Failure::too_large(format!("over {MAX_CALLS} tool calls in one reply")));
        }
        self.calls.push(DraftCall { index, ..DraftCall::default() });
        Ok(self.calls.len() - 1)
    }

    /// The place of the latest call with this index; without an index, of the latest of all.
    pub fn find_call(&self, index: Option<u64>) -> Option<usize> {
        self.calls.iter().rposition(|call| index.is_none() || call.index == index)
    }

    /// Adds argument text to a call. The first id and name that are not empty stay.
    pub fn extend_call(&mut self, at: usize, id: &str, name: &str, arguments: &str) -> Result<(), Failure> {
        let call = &mut self.calls[at];
        let mut added = arguments.len();
        for (kept, given) in [(&mut call.id, id), (&mut call.name, name)] {
            if kept.is_empty() {
                kept.push_str(given);
                added += given.len();
            }
        }
        call.arguments += arguments;
        self.reserve(added)
    }

    pub fn into_reply(self, model: &str, opaque: Option<Value>) -> Reply {
        let calls = self.calls.into_iter().filter(|call| !call.name.is_empty() || !call.arguments.is_empty());
        let tool_calls: Vec<_> =
            calls.map(|call| ToolCall::parse(call.id, call.name, &call.arguments)).collect();
        let stop = match self.stop.unwrap_or_default() {
            _ if self.refused => Stop::Refusal,
            Stop::End | Stop::ToolCalls if tool_calls.is_empty() => Stop::End,
            Stop::End | Stop::ToolCalls => Stop::ToolCalls,
            cut @ (Stop::MaxTokens | Stop::Refusal) => cut,
        };
        let opaque = opaque.filter(|data| !too_deep(data, MAX_OPAQUE_DEPTH));
        let opaque = opaque.map(|data| Opaque { model: model.into(), data });
        Reply {
            text: self.text,
            reasoning: self.reasoning,
            tool_calls,
            stop,
            usage: self.usage,
            cost_usd: self.cost_usd,
            opaque,
        }
    }
}

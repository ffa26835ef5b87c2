//! A run as chunks of a completion. All of its replies come, with a blank line between, as none can be taken back.

use axum::response::Response;
use futures_util::{StreamExt, stream};
use pawl_agent::internal::{
    Live, Told,
    event::{Event, Outcome, Status},
};
use serde_json::{Value, json};
use tokio::time::timeout;

use super::{answer, finish_reason, history::Turn, question, usage};
use crate::{
    caller::Cx,
    feed::{KEEP_ALIVE, STILL_HERE, data, event_stream, run_of},
    refusal::Refusal,
};

struct Chunks {
    cx: Cx,
    turn: Turn,
    /// The fields of every chunk.
    head: Value,
    /// Then only the checked answer is sent.
    has_schema: bool,
    with_usage: bool,
    has_said: bool,
    /// Whether any of the reply that is arriving was sent.
    is_within_reply: bool,
}

pub fn chunks(cx: Cx, turn: Turn, mut head: Value, (has_schema, with_usage): (bool, bool)) -> Response {
    head["object"] = "chat.completion.chunk".into();
    let revoked = cx.revoked();
    let chunks = Chunks { cx, turn, head, has_schema, with_usage, has_said: false, is_within_reply: false };
    let first = chunks.chunk(json!({ "role": "assistant", "content": "" }), None);
    let rest = stream::unfold(Some(Box::new(chunks)), async |chunks| {
        let mut chunks = chunks?;
        Some(match chunks.next().await {
            Ok((text, false)) => (text, Some(chunks)),
            Ok((text, true)) => (text + "data: [DONE]\n\n", None),
            Err(refusal) => (data(&refusal), None),
        })
    });
    event_stream(stream::iter([first]).chain(rest).take_until(revoked))
}

impl Chunks {
    /// Also says whether that was the last.
    async fn next(&mut self) -> Result<(String, bool), Refusal> {
        loop {
            let Ok(told) = timeout(KEEP_ALIVE, self.turn.news.next()).await else {
                // A run that is cancelled in the queue has no event.
                let outcome = self.outcome().await?;
                return if outcome.status == Status::Cancelled {
                    self.end(&outcome)
                } else {
                    Ok((STILL_HERE.into(), false))
                };
            };
            let told = told?;
            let event = match &told {
                _ if run_of(&told) != self.turn.run => continue,
                Told::Passing(passing) => match &passing.live {
                    Live::TextDelta { text, .. } if !self.has_schema => return Ok((self.say(text), false)),
                    _ => continue,
                },
                Told::Recorded(record) => &record.event,
            };
            let was_streamed = std::mem::take(&mut self.is_within_reply);
            match event {
                Event::ModelReplied { reply, .. }
                    if !(was_streamed || self.has_schema || reply.text.is_empty()) =>
                {
                    let text = self.say(&reply.text);
                    self.is_within_reply = false;
                    return Ok((text, false));
                }
                Event::RunFinished(outcome) => return self.end(outcome),
                Event::ApprovalRequested(asked) => {
                    let outcome = self.outcome().await?;
                    if outcome.waiting.as_ref().is_some_and(|waiting| waiting.id == asked.id) {
                        return self.end(&outcome);
                    }
                }
                _ => {}
            }
        }
    }

    async fn outcome(&self) -> Result<Outcome, Refusal> {
        Ok(Box::pin(self.cx.pawl.result(&self.turn.run)).await?.outcome)
    }

    fn say(&mut self, text: &str) -> String {
        let gap = if self.has_said && !self.is_within_reply { "\n\n" } else { "" };
        (self.has_said, self.is_within_reply) = (true, true);
        self.chunk(json!({ "content": format!("{gap}{text}") }), None)
    }

    fn end(&mut self, outcome: &Outcome) -> Result<(String, bool), Refusal> {
        let reason = finish_reason(outcome)?;
        let rest = if self.has_schema { answer(outcome) } else { String::new() } + question(outcome).as_str();
        let mut text = if rest.is_empty() { rest } else { self.say(rest.trim_start()) };
        text += &self.chunk(json!({}), Some(reason));
        if self.with_usage {
            (self.head["choices"], self.head["usage"]) = (json!([]), usage(outcome));
            text += &data(&self.head);
        }
        Ok((text, true))
    }

    fn chunk(&self, delta: Value, finish_reason: Option<&str>) -> String {
        let mut chunk = self.head.clone();
        chunk["choices"] = json!([{ "index": 0, "delta": delta, "finish_reason": finish_reason }]);
        data(&chunk)
    }
}

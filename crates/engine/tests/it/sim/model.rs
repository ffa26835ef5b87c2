//! A model that checks each request and generates its reply.
//!
//! Invariant: a reply depends only on the seed, the task and the turn. If one is lost, the model
//! asks for the same effects again, as a real one would.

use std::{collections::BTreeSet, sync::Arc};

use fastrand::Rng;
use pawl_core::{
    BoxFuture,
    event::Prompt,
    message::{Message, Reply, Stop, ToolCall},
    model::{Delta, ErrorKind, Model, ModelError, Request, Sink},
};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::{Broken, Process, tools::Kind, world::Sent};

/// What an input asks of the model.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub enum Plan {
    /// The generated task of this number.
    Work(u64),
    /// This many turns of twenty reads.
    Read(u64),
}

impl Plan {
    pub fn words(self) -> String {
        json!(self).to_string()
    }
}

pub struct Generator(pub Arc<Process>);

impl Model for Generator {
    fn id(&self) -> &str {
        "m"
    }

    fn reply<'a>(&'a self, request: Request<'a>, sink: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let process = &self.0;
            process.boundary("before a request").await;
            self.receive(request);
            process.dawdle().await;
            process.boundary("after a request").await;

            let (plan, turn) = place(request.messages);
            let (seed, luck) = {
                let mut state = process.state();
                (state.outside.seed, state.rng.u8(..40))
            };
            let reply = match (plan, luck) {
                (Plan::Read(turns), _) => read(turns, turn),
                (Plan::Work(_), 0) => return Err(ModelError::new(ErrorKind::Auth, "wrong key")),
                (Plan::Work(_), 1..=6) => return Err(ModelError::new(ErrorKind::Network, "cut off")),
                (Plan::Work(task), _) => work(seed, task, turn),
            };
            sink(Delta::Text(&reply.text));
            Ok(reply)
        })
    }
}

impl Generator {
    fn receive(&self, request: Request<'_>) {
        let process = &self.0;
        let prompt = Prompt {
            agent: String::new(),
            system: request.system.into(),
            tools: request.tools.to_vec().into(),
        };
        let sent = Sent { writes: process.journal.written(), prompt, messages: request.messages.into() };
        process.require(is_valid(&sent.messages), Broken::InvalidRequest, || format!("{:?}", sent.messages));
        let before = process.state().outside.requests.last().cloned();
        let extends =
            before.is_none_or(|old| old.prompt == sent.prompt && sent.messages.starts_with(&old.messages));
        process.require(extends, Broken::RequestDoesNotExtend, || format!("{:?}", sent.messages));
        process.state().outside.requests.push(Arc::new(sent));
    }
}

/// Whether the user speaks first and the model not last, and each call has its own id and one result, in order.
pub fn is_valid(messages: &[Message]) -> bool {
    let (mut open, mut ids): (&[ToolCall], _) = (&[], BTreeSet::new());
    let in_order = messages.iter().all(|message| {
        let calls = std::mem::take(&mut open);
        match message {
            Message::User { text, .. } => calls.is_empty() && !text.is_empty(),
            Message::Assistant(reply) => {
                open = &reply.tool_calls;
                calls.is_empty()
                    && !(reply.text.is_empty() && open.is_empty())
                    && open.iter().all(|call| !call.id.is_empty() && ids.insert(&call.id))
            }
            Message::Results(results) => {
                !calls.is_empty()
                    && results.iter().map(|result| &result.id).eq(calls.iter().map(|call| &call.id))
                    && results.iter().all(|result| !result.output.is_empty())
            }
        }
    });
    in_order
        && matches!(messages, [Message::User { .. }, ..])
        && !matches!(messages, [.., Message::Assistant(_)])
}

/// The latest input, and how many replies it has had.
fn place(messages: &[Message]) -> (Plan, u64) {
    let mut turn = 0;
    for message in messages.iter().rev() {
        match message {
            Message::User { text, .. } if text.ends_with(".]") => {}
            Message::User { text, .. } => {
                return (serde_json::from_str(text.lines().last().unwrap()).unwrap(), turn);
            }
            Message::Assistant(_) => turn += 1,
            Message::Results(_) => {}
        }
    }
    panic!("a request without input");
}

fn read(turns: u64, turn: u64) -> Reply {
    let call = |_| ToolCall {
        id: String::new(),
        name: Kind::Read.name().into(),
        arguments: json!({ "tag": "", "turn": turn }),
    };
    let tool_calls = (0..if turn < turns { 20 } else { 0 }).map(call).collect();
    Reply { text: "reading".into(), tool_calls, ..Reply::default() }
}

fn work(seed: u64, task: u64, turn: u64) -> Reply {
    let mut rng = Rng::with_seed(seed << 16 | task << 8 | turn);
    let calls = if rng.u64(..4) < turn { 0 } else { rng.u8(1..=4) };
    let tool_calls = (0..calls).map(|index| call(&format!("{task}.{turn}.{index}"), &mut rng)).collect();
    let stop = match rng.u8(..20) {
        0 | 1 => Stop::MaxTokens,
        2 => Stop::Refusal,
        3..=5 => Stop::End,
        _ if calls > 0 => Stop::ToolCalls,
        _ => Stop::End,
    };
    Reply { text: rng.choice(["", "words"]).unwrap().into(), tool_calls, stop, ..Reply::default() }
}

/// A call as models make them: now and then with a missing or repeated id, a wrong name or broken arguments.
pub fn call(tag: &str, rng: &mut Rng) -> ToolCall {
    let id = rng.choice(["", "same", tag, tag]).unwrap().into();
    let kind = if rng.u8(..4) == 0 { Kind::Read } else { rng.choice(Kind::ALL).unwrap() };
    match rng.u8(..20) {
        0 => ToolCall { id, name: "nothing".into(), arguments: json!({ "tag": tag }) },
        1 => ToolCall::parse(id, kind.name().into(), "{\"tag\": "),
        _ => ToolCall { id, name: kind.name().into(), arguments: json!({ "tag": tag }) },
    }
}

//! Where a machine puts the events that it wants journaled. They take effect when they come back applied.

use std::collections::VecDeque;

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{StepFinished, StepStarted};
use crate::{delegation::Brief, event::Event, message::ToolCall};

/// The names of the tools that only errands may call, and of the one that runs their commands.
pub mod errand {
    pub const AGENT: &str = "step_agent";
    pub const ASK: &str = "step_ask";
    pub const WAIT: &str = "step_wait";
    pub const CHECK: &str = "step_check";
    pub const PLAN: &str = "step_plan";
    pub const SHELL: &str = "shell";
}

/// Builds and test suites take longer than a model's commands.
const COMMAND_TIMEOUT_S: u64 = 3600;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Desk {
    /// Of the run's first event.
    seq: u64,
    issued: u64,
    outbox: VecDeque<Event>,
}

/// A call that is yet to get its id.
pub(super) struct Order {
    tool: String,
    arguments: Value,
    timeout_s: Option<u64>,
}

impl Order {
    pub fn tool(name: &str, arguments: Value, timeout_s: Option<u64>) -> Self {
        Self { tool: name.into(), arguments, timeout_s }
    }

    /// The command's owner keeps its timeout, which so holds across a crash.
    pub fn command(command: &str, timeout_s: Option<u64>) -> Self {
        let timeout_s = timeout_s.unwrap_or(COMMAND_TIMEOUT_S);
        Self::tool(errand::SHELL, json!({ "command": command, "timeout_s": timeout_s }), None)
    }

    pub fn agent(brief: &Brief, timeout_s: Option<u64>) -> Self {
        Self::tool(errand::AGENT, json!(brief), timeout_s)
    }

    pub fn question(question: &str, timeout_s: Option<u64>) -> Self {
        Self::tool(errand::ASK, json!({ "question": question, "timeout_s": timeout_s }), None)
    }

    pub fn pause(seconds: f64) -> Self {
        Self::tool(errand::WAIT, json!({ "seconds": seconds }), None)
    }
}

impl Desk {
    pub fn new(seq: u64) -> Self {
        Self { seq, ..Self::default() }
    }

    pub fn due(&self) -> Option<&Event> {
        self.outbox.front()
    }

    /// Takes the event that is due off the desk, if `event` is of its type.
    pub fn on_recorded(&mut self, event: &Event) {
        self.outbox.pop_front_if(|due| std::mem::discriminant(due) == std::mem::discriminant(event));
    }

    pub fn put(&mut self, event: Event) {
        self.outbox.push_back(event);
    }

    /// Returns the step's id.
    pub fn start(&mut self, step: &str, within: Option<&str>, attempt: u32, order: Option<Order>) -> String {
        self.issued += 1;
        let id = format!("step_{}_{}", self.seq, self.issued);
        let timeout_s = order.as_ref().and_then(|order| order.timeout_s);
        let call =
            order.map(|Order { tool, arguments, .. }| ToolCall { id: id.clone(), name: tool, arguments });
        let (step, within) = (step.into(), within.map(String::from));
        self.put(Event::StepStarted(StepStarted { id: id.clone(), step, within, attempt, call, timeout_s }));
        id
    }

    pub fn finish(&mut self, id: &str, step: &str, error: Option<String>) {
        self.put(Event::StepFinished(StepFinished { id: id.into(), step: step.into(), error }));
    }
}

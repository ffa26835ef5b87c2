//! Workflows as Rust values. Each method stands for the key of its name in a file.

use std::{sync::Arc, time::Duration};

use pawl_core::flow::{self, Action, Flow, Route};
use serde_json::Value;

use crate::{Flaw, Workflow};

/// One step of a [`Workflow`]. Its texts are templates.
#[derive(Clone, Debug)]
#[must_use]
pub struct Step {
    pub(crate) step: flow::Step,
    pub(crate) called: Option<Box<Workflow>>,
}

#[deny(missing_docs)]
impl Workflow {
    /// One without steps.
    pub fn new(name: impl Into<String>) -> Self {
        let (file, lines, called, flaws) = Default::default();
        Self { flow: Flow::new(name), file, lines, called, flaws }
    }

    /// The first that is added is the start.
    pub fn step(mut self, name: impl Into<String>, Step { step, called }: Step) -> Self {
        let name = name.into();
        if self.flow.steps.is_empty() && self.flow.start.is_empty() {
            self.flow.start.push(name.clone());
        }
        if self.flow.steps.insert(name.clone(), step).is_some() {
            self.flaws.push(Flaw {
                file: None,
                line: None,
                message: format!("two steps are named `{name}`"),
            });
        }
        self.called.extend(called.map(|called| *called));
        self
    }

    /// Starts these side by side instead.
    pub fn start(mut self, steps: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.flow.start = steps.into_iter().map(Into::into).collect();
        self
    }

    /// Bounds its loops.
    pub fn max_steps(mut self, steps: u64) -> Self {
        self.flow.max_steps = steps;
        self
    }

    /// A template, or JSON that holds templates, for the result.
    pub fn output(mut self, shape: impl Into<Value>) -> Self {
        self.flow.output = Some(shape.into());
        self
    }
}

#[deny(missing_docs)]
impl Step {
    fn of(action: Action) -> Self {
        Self { step: flow::Step { action, ..flow::Step::default() }, called: None }
    }

    /// A run of the workflow's own agent.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::of(Action::Prompt { text: text.into(), agent: None, schema: None, worktree: false })
    }

    /// A run of the agent `name`, whose answer must fit `schema` if there is one.
    pub fn agent(name: impl Into<String>, text: impl Into<String>, schema: Option<Value>) -> Self {
        Self::of(Action::Prompt { text: text.into(), agent: Some(name.into()), schema, worktree: false })
    }

    /// A run of the agent `name` in a git worktree of its own.
    pub fn agent_in_worktree(name: impl Into<String>, text: impl Into<String>) -> Self {
        Self::of(Action::Prompt { text: text.into(), agent: Some(name.into()), schema: None, worktree: true })
    }

    /// A command, which gives `exit` and `output`.
    pub fn run(command: impl Into<String>) -> Self {
        Self::of(Action::Run(command.into()))
    }

    /// A call of a tool, or of a closure that the builder was given.
    pub fn tool(name: impl Into<String>, arguments: Value) -> Self {
        Self::of(Action::Tool { name: name.into(), arguments })
    }

    /// Waits for a person's answer.
    pub fn ask(question: impl Into<String>) -> Self {
        Self::of(Action::Ask(question.into()))
    }

    /// A durable timer.
    pub fn wait(time: Duration) -> Self {
        Self::of(Action::Wait(time.as_secs_f64().into()))
    }

    /// A run of another workflow.
    pub fn flow(workflow: Workflow, input: impl Into<Value>) -> Self {
        let action = Action::Flow { flow: Arc::new(workflow.linked()), input: input.into() };
        Self { called: Some(Box::new(workflow)), ..Self::of(action) }
    }

    /// JSON whose templates are filled in.
    pub fn value(shape: impl Into<Value>) -> Self {
        Self::of(Action::Value(shape.into()))
    }

    /// Several run side by side.
    pub fn next(mut self, step: impl Into<String>) -> Self {
        self.step.next.push(step.into());
        self
    }

    /// The first route whose expression holds is taken, in place of `next`.
    pub fn route(mut self, when: impl Into<String>, to: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.step
            .routes
            .push(Route { when: Some(when.into()), to: to.into_iter().map(Into::into).collect() });
        self
    }

    /// Where to go on if it fails.
    pub fn on_failure(mut self, step: impl Into<String>) -> Self {
        self.step.on_failure.get_or_insert_default().push(step.into());
        self
    }

    /// Makes it a join that waits for this step too.
    pub fn after(mut self, step: impl Into<String>) -> Self {
        self.step.after.push(step.into());
        self
    }

    /// Lets a join go on though some of its steps never lead to it.
    pub fn partial(mut self) -> Self {
        self.step.partial = true;
        self
    }

    /// `list` is an expression, or a JSON list.
    pub fn each(mut self, list: impl Into<Value>, concurrency: usize) -> Self {
        (self.step.each, self.step.concurrency) = (Some(list.into()), Some(concurrency));
        self
    }

    /// Goes on with the other items when one fails.
    pub fn keep_going(mut self) -> Self {
        self.step.keep_going = true;
        self
    }

    /// `delay` doubles with each retry.
    pub fn retries(mut self, times: u32, delay: Duration) -> Self {
        (self.step.retries, self.step.retry_delay_s) = (times, Some(delay.as_secs_f64()));
        self
    }

    /// For each try.
    pub fn timeout(mut self, time: Duration) -> Self {
        self.step.timeout_s = Some(time.as_secs().max(1));
        self
    }
}

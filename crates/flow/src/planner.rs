//! Who makes a plan. pawl's own planner leaves it to a model.

#![deny(missing_docs)]

use pawl_core::{
    BoxFuture,
    flow::{Assignment, Member, PlanStep},
    tool::ToolError,
};
use serde_json::json;

/// Makes the plan of a task. pawl checks and journals it, and each of its steps passes the gate.
pub trait Planner: Send + Sync {
    /// Is asked again if the plan can't run or fails, and after a crash that came before its answer was journaled.
    /// It must change nothing.
    fn plan<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Plan, ToolError>>;
}

/// A planner's answer.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Plan {
    /// From 1 to 40. Those that don't wait for one another run side by side.
    Steps(Vec<PlanStep>),
    /// Has the run's model plan, with this prompt and tools that only read. It is told the form of its answer, and
    /// what it spends counts for the run.
    ByModel(String),
}

/// pawl's own planner. Another can hand it the tasks that it does not know.
#[derive(Clone, Copy, Debug)]
pub struct ModelPlanner;

impl Planner for ModelPlanner {
    fn plan<'a>(&'a self, assignment: &'a Assignment) -> BoxFuture<'a, Result<Plan, ToolError>> {
        Box::pin(async { Ok(Plan::ByModel(prompt(assignment))) })
    }
}

fn prompt(assignment: &Assignment) -> String {
    let Assignment { task, agents, last_plan, failure, done, flaw, .. } = assignment;
    if assignment.is_outline {
        return format!(
            "List the few steps by which to do this task. Do not carry it out.\n<task>\n{task}\n</task>"
        );
    }
    let mut text = format!(
        "Plan this task as a few steps. Do not carry it out.\n<task>\n{task}\n</task>\n\
         A step has a `name` and one of: `prompt`, a job for an agent with tools, who is shown the task too; {}\
         `ask`, a question for the user, only if there is no other way. `after` names the steps that must finish \
         first, whose outputs an agent is shown. Steps that don't wait for one another run side by side. \
         The last step's output is the answer to the task. Give your `confidence` from 0 to 1, and your `doubts`.\n",
        if assignment.commands { "`run`, a bash command, which must succeed; " } else { "" }
    );
    if !agents.is_empty() {
        text += "A `prompt` step may name its `agent`:\n";
        text.extend(agents.iter().map(Member::line));
    }
    text.extend(
        failure.iter().map(|why| format!("The last plan was: {}\nIt failed: {why}\n", json!(last_plan))),
    );
    if !done.is_empty() {
        text += "These steps are done. Give only new ones, which may be `after` these:\n";
        text.extend(done.iter().map(|(name, output)| format!("<step name=\"{name}\">\n{output}\n</step>\n")));
    }
    text.extend(flaw.iter().map(|flaw| format!("You gave a plan that can't run: {flaw}\n")));
    text
}

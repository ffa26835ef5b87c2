//! Has a task planned as a graph, checks the plan, and plans again when it fails.
//!
//! Invariant: no word of a plan is read as a template, and a step that has succeeded does not run again.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Action, Flow, Member, PlanStep, Planned, Step,
    desk::{Desk, Order, errand},
    report::{Fault, Report},
    template::{Results, as_text, literal},
};
use crate::{
    compaction::cut,
    event::Finished,
    model::ErrorKind,
    text::{did_you_mean, one_line},
};

/// The most steps in one plan.
pub const MAX_PLAN: usize = 40;
/// How often a plan that can't run goes back to the planner.
const MAX_REPAIRS: u32 = 2;
/// How many bytes of a finished step's output the planner sees.
const SHOWN: usize = 2000;
const LABEL: &str = "plan";

/// What a plan may use.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Means {
    pub agents: Vec<Member>,
    pub commands: bool,
}

/// What a planner is asked.
#[deny(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(default)]
#[non_exhaustive]
pub struct Assignment {
    /// With its goal, if it has one.
    pub task: String,
    /// Whether the steps are only a list that the agent is given with the task. Otherwise pawl runs them.
    pub is_outline: bool,
    /// Those that a step may name.
    pub agents: Vec<Member>,
    /// Whether a step may be a command.
    pub commands: bool,
    /// The plan that has run before, if there was one.
    pub last_plan: Vec<PlanStep>,
    /// Why that did not do.
    pub failure: Option<String>,
    /// The outputs of the steps that have succeeded, by name and cut to 2 KB. New steps may come after them.
    pub done: BTreeMap<String, String>,
    /// Why the plan that was just given can't run.
    pub flaw: Option<String>,
}

impl Assignment {
    fn order(&self) -> Option<Order> {
        Some(Order::tool(errand::PLAN, json!(self), None))
    }
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Director {
    /// The steps of the latest plan.
    steps: Vec<PlanStep>,
    /// Those of all plans that have succeeded, and their results.
    done: BTreeMap<String, PlanStep>,
    results: Results,
    /// Why the latest plan failed.
    because: Option<String>,
    repairs: u32,
}

impl Director {
    pub fn ask(&self, task: &str, means: &Means, flaw: Option<&str>, desk: &mut Desk) {
        let shown = |name: &String| {
            let mut output = output_of(&self.results, name);
            cut(&mut output, SHOWN, "left out");
            (name.clone(), output)
        };
        let assignment = Assignment {
            task: task.into(),
            is_outline: false,
            agents: means.agents.clone(),
            commands: means.commands,
            last_plan: self.steps.clone(),
            failure: self.because.clone(),
            done: self.done.keys().map(shown).collect(),
            flaw: flaw.map(String::from),
        };
        desk.start(LABEL, None, self.repairs + 1, assignment.order());
    }

    /// `None` while the planner mends its plan.
    pub fn on_plan(
        &mut self,
        finished: &Finished,
        (task, means): (&str, &Means),
        desk: &mut Desk,
    ) -> Option<Result<Planned, Fault>> {
        let report = Report::of_call(finished);
        if let Some(fault) = report.fault {
            desk.finish(&finished.id, LABEL, Some(fault.message.clone()));
            return Some(Err(Fault { message: format!("no plan could be had: {}", fault.message), ..fault }));
        }
        let read = Planned::deserialize(&report.output).map_err(|error| error.to_string());
        let checked = read.and_then(|plan| self.check(plan, means));
        desk.finish(&finished.id, LABEL, checked.as_ref().err().cloned());
        match checked {
            Ok(plan) => {
                (self.steps, self.repairs) = (plan.steps.clone(), 0);
                Some(Ok(plan))
            }
            Err(flaw) if self.repairs < MAX_REPAIRS => {
                self.repairs += 1;
                self.ask(task, means, Some(&format!("{flaw}. It was: {}", report.output)), desk);
                None
            }
            Err(flaw) => Some(Err(Fault::lasting(
                ErrorKind::Schema,
                format!(
                    "the plan can't run after {MAX_REPAIRS} repairs: {flaw}. Choose a stronger model, or leave --direct out"
                ),
            ))),
        }
    }

    fn check(&mut self, mut plan: Planned, means: &Means) -> Result<Planned, String> {
        for step in &mut plan.steps {
            for text in [&mut step.prompt, &mut step.run, &mut step.ask, &mut step.agent] {
                text.take_if(|text| text.trim().is_empty());
            }
            step.agent.take_if(|agent| agent == "default" || step.prompt.is_none());
        }
        let repeats = |step: &PlanStep| {
            self.done.get(&step.name).is_some_and(|done| {
                (&done.prompt, &done.run, &done.ask) == (&step.prompt, &step.run, &step.ask)
            })
        };
        plan.steps.retain(|step| !repeats(step));
        let mut names = BTreeSet::new();
        for PlanStep { name, prompt, agent, run, ask, .. } in &plan.steps {
            if name.is_empty()
                || name.len() > 64
                || !name.chars().all(|c| c.is_alphanumeric() || "_- .".contains(c))
            {
                return Err(format!(
                    "{:?} is no name for a step; use up to 64 letters, digits and `_`",
                    one_line(name, 80)
                ));
            } else if !names.insert(name.as_str()) {
                return Err(format!("two steps are named `{name}`"));
            } else if [prompt, run, ask].into_iter().flatten().count() != 1 {
                return Err(format!("step `{name}` needs exactly one of `prompt`, `run` and `ask`"));
            } else if run.is_some() && !means.commands {
                return Err(format!("step `{name}` has `run`, and no command may be run"));
            }
            let agents = || means.agents.iter().map(|agent| agent.name.as_str());
            if let Some(agent) = agent.as_deref().filter(|agent| !agents().any(|known| known == *agent)) {
                return Err(format!(
                    "there is no agent `{}`{}",
                    one_line(agent, 80),
                    did_you_mean(agent, agents())
                ));
            }
        }
        let known = |name: &String| names.contains(name.as_str()) || self.done.contains_key(name);
        if let Some(unknown) = plan.steps.iter().flat_map(|step| &step.after).find(|name| !known(name)) {
            return Err(format!("`after` names `{}`, which is no step", one_line(unknown, 80)));
        }
        let mut waiting = names.clone();
        while let Some(free) = plan.steps.iter().find(|step| {
            waiting.contains(step.name.as_str())
                && !step.after.iter().any(|name| waiting.contains(name.as_str()))
        }) {
            waiting.remove(free.name.as_str());
        }
        if !waiting.is_empty() {
            return Err(format!("these steps wait for one another: {}", Vec::from_iter(waiting).join(", ")));
        } else if names.is_empty() {
            return Err(
                "all its steps are done already; to have one done anew, say in it what must change".into()
            );
        }
        self.done.retain(|name, _| !names.contains(name.as_str()));
        self.results.0.retain(|name, _| !names.contains(name.as_str()));
        Ok(Planned { because: self.because.clone(), kept: self.done.keys().cloned().collect(), ..plan })
    }

    /// The latest plan as a workflow whose input is the task, and the results that it starts with.
    pub fn flow(&self) -> (Arc<Flow>, Results) {
        let mut flow = Flow::new(LABEL);
        for planned in &self.steps {
            let action = match planned {
                PlanStep { run: Some(command), .. } => Action::Run(literal(command)),
                PlanStep { ask: Some(question), .. } => Action::Ask(literal(question)),
                PlanStep { prompt, agent, after, .. } => {
                    let mut text =
                        String::from("You do one step of this task:\n<task>\n{{ input }}\n</task>\n");
                    text.extend(after.iter().map(|name| {
                        format!("<step name=\"{name}\">\n{{{{ steps[\"{name}\"].output }}}}\n</step>\n")
                    }));
                    text += &format!("Your step: {}", literal(prompt.as_deref().unwrap_or_default()));
                    Action::Prompt { text, agent: agent.clone(), schema: None, worktree: false }
                }
            };
            let after =
                Vec::from_iter(planned.after.iter().filter(|name| !self.done.contains_key(*name)).cloned());
            flow.start.extend(after.is_empty().then(|| planned.name.clone()));
            let next = self.followers(&planned.name).map(|step| step.name.clone()).collect();
            flow.steps.insert(planned.name.clone(), Step { action, next, after, ..Step::default() });
        }
        (Arc::new(flow), self.results.clone())
    }

    fn followers<'a>(&'a self, name: &'a String) -> impl Iterator<Item = &'a PlanStep> {
        self.steps.iter().filter(move |step| step.after.contains(name))
    }

    /// Keeps the steps that have succeeded, and gives the outputs of the plan's last ones.
    pub fn on_ran(&mut self, results: &Results) -> String {
        for step in &self.steps {
            if let Some(fields) = results.0.get(&step.name).filter(|fields| fields.0["ok"] == true) {
                self.done.insert(step.name.clone(), step.clone());
                self.results.0.insert(step.name.clone(), fields.clone());
            }
        }
        // A closing command, such as a test, says less than the agent before it.
        let speaks = |step: &&PlanStep| step.prompt.is_some();
        let last = |step: &&PlanStep| !self.followers(&step.name).any(|next| speaks(&next));
        let mut ends = Vec::from_iter(self.steps.iter().filter(speaks).filter(last));
        if ends.is_empty() {
            ends.extend(self.steps.iter().filter(|step| self.followers(&step.name).next().is_none()));
        }
        Vec::from_iter(ends.iter().map(|step| output_of(results, &step.name))).join("\n\n")
    }

    /// The plan that has run did not do.
    pub fn reject(&mut self, why: String, results: Option<&Results>) {
        let failed =
            results.iter().flat_map(|results| &results.0).filter(|(_, fields)| fields.0["ok"] == false);
        let outputs = failed.map(|(name, fields)| {
            let mut output = as_text(&fields.0["output"]);
            cut(&mut output, 4 * SHOWN, "left out");
            format!("\nThe output of `{name}`:\n{output}")
        });
        self.because = Some(why + &outputs.collect::<String>());
    }
}

fn output_of(results: &Results, name: &str) -> String {
    results.0.get(name).and_then(|fields| fields.0.get("output")).map(as_text).unwrap_or_default()
}

/// Asks for the list of steps that goes with an ordinary run.
pub(super) fn ask_for_outline(task: &str, desk: &mut Desk) {
    desk.start(
        LABEL,
        None,
        1,
        Assignment { task: task.into(), is_outline: true, ..Assignment::default() }.order(),
    );
}

/// `None` if there is none, and the run goes on without.
pub(super) fn outline(finished: &Finished, desk: &mut Desk) -> Option<Planned> {
    let report = Report::of_call(finished);
    desk.finish(&finished.id, LABEL, report.error());
    let step = |(text, number): (&Value, u32)| PlanStep {
        name: number.to_string(),
        prompt: Some(as_text(text)),
        ..PlanStep::default()
    };
    let steps = report.output.get("steps")?.as_array()?.iter().zip(1..).map(step).collect();
    Some(Planned { steps, ..Planned::default() })
}

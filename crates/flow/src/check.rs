//! Finds the mistakes of a workflow before any of it runs.

use std::sync::Arc;

use pawl_core::{
    flow::{
        Action, FIELDS, Flow, Step, check_command, errand,
        template::{NAMES, bounded, paths_in_expression, paths_in_template},
    },
    text::{did_you_mean, one_line},
    toolbox::Toolbox,
};
use serde_json::Value;

use crate::{Flaw, Flaws, Workflow, workflow::YEAR_S};

const MAX_NAME: usize = 64;
/// The longest that the `shell` tool lets a command run.
pub(crate) const COMMAND_S: u64 = 7 * 86_400;

/// What a run will have.
#[derive(Clone, Copy)]
pub struct Known<'a> {
    pub agents: &'a [&'a str],
    pub tools: &'a Toolbox,
}

impl Known<'_> {
    pub(crate) fn lacks_agent(&self, name: &str) -> Option<String> {
        let hint = || did_you_mean(name, self.agents.iter().copied());
        (!self.agents.contains(&name))
            .then(|| format!("there is no agent `{}`{} `pawl agents` lists them", one_line(name, 80), hint()))
    }

    pub(crate) fn lacks_shell(&self) -> Option<String> {
        (!self.tools.may_have(errand::SHELL)).then(|| {
            "this needs the `shell` tool, which the agent does not have; choose another with --agent".into()
        })
    }
}

pub(crate) fn schema_flaw(schema: &Value) -> Option<String> {
    let checked = bounded(schema).and_then(|()| pawl_engine::check_schema(schema));
    checked.err().map(|why| format!("`schema` is no valid JSON Schema: {why}"))
}

impl Workflow {
    /// The workflow as it is journaled, if it has no mistakes.
    #[doc(hidden)]
    pub fn check(&self, known: Option<Known<'_>>) -> Result<Arc<Flow>, Flaws> {
        let flow = self.linked();
        let mut checker = Checker { workflow: self, flow: &flow, known, flaws: self.flaws.clone() };
        checker.graph();
        flow.steps.iter().for_each(|(name, step)| checker.step(name, step));
        flow.output.iter().for_each(|shape| checker.shape(("", "output"), shape, false));
        let called =
            self.called.iter().filter_map(|called| called.check(known).err()).flat_map(|flaws| flaws.0);
        let flaws = checker.flaws.into_iter().chain(called).collect();
        Flaws::unless_any(flaws, Arc::new(flow))
    }
}

struct Checker<'a> {
    workflow: &'a Workflow,
    flow: &'a Flow,
    known: Option<Known<'a>>,
    flaws: Vec<Flaw>,
}

/// A step, or none, and a key.
type Place<'a> = (&'a str, &'a str);

impl Checker<'_> {
    fn flaw(&mut self, (step, key): Place<'_>, message: impl std::fmt::Display) {
        let line = |key: &str| self.workflow.lines.get(&(step.into(), key.into())).copied();
        let message = if step.is_empty() {
            message.to_string()
        } else {
            format!("step `{}`: {message}", one_line(step, 80))
        };
        self.flaws.push(Flaw {
            file: self.workflow.file.clone(),
            line: line(key).or_else(|| line("")),
            message,
        });
    }

    fn unknown_step(&self, name: &str) -> Option<String> {
        let hint = || did_you_mean(name, self.flow.steps.keys().map(String::as_str));
        (!self.flow.steps.contains_key(name))
            .then(|| format!("there is no step `{}`{}", one_line(name, 80), hint()))
    }

    fn graph(&mut self) {
        let flow = self.flow;
        if flow.steps.is_empty() {
            return self.flaw(
                ("", "steps"),
                "there are no steps; add one such as [steps.first] with run = \"ls\" below it",
            );
        } else if flow.start.is_empty() {
            return self.flaw(("", "start"), "`start` names no step");
        }
        let before = self.flaws.len();
        self.edges(("", "start"), &flow.start);
        for (name, step) in &flow.steps {
            self.edges((name, "next"), &step.next);
            self.edges((name, "on_failure"), step.on_failure.as_deref().unwrap_or_default());
            for (at, route) in step.routes.iter().enumerate() {
                self.edges((name, &format!("routes.{at}")), &route.to);
            }
            for awaited in &step.after {
                let leads_here =
                    flow.steps.get(awaited).is_some_and(|awaited| awaited.targets().any(|to| to == name));
                let message = match self.unknown_step(awaited) {
                    Some(unknown) => unknown,
                    None if awaited == name => "it can't be `after` itself".into(),
                    None if !leads_here => {
                        format!("it waits for `{awaited}`, none of whose routes leads here")
                    }
                    None => continue,
                };
                self.flaw((name, "after"), message);
            }
        }
        // A misspelled name cuts steps off, which would be the same mistake twice.
        if self.flaws.len() == before && self.workflow.flaws.is_empty() {
            let reached = flow.reach(&flow.start, None);
            for name in flow.steps.keys().filter(|name| !reached.contains(name.as_str())) {
                self.flaw(
                    (name, ""),
                    "it is unreachable; name it in a `next`, a route or `start`, or remove it",
                );
            }
        }
    }

    fn edges(&mut self, place @ (from, _): Place<'_>, targets: &[String]) {
        for target in targets {
            let awaited = self.flow.steps.get(target).map(|step| step.after.as_slice()).unwrap_or_default();
            if let Some(unknown) = self.unknown_step(target) {
                self.flaw(place, unknown);
            } else if !awaited.is_empty() && place == ("", "start") {
                self.flaw(
                    place,
                    format!("a run can't start at the join `{target}`; name another step in `start`"),
                );
            } else if !awaited.is_empty() && target != from && !awaited.iter().any(|step| step == from) {
                self.flaw(
                    place,
                    format!("this leads to the join `{target}`, which only the steps in its `after` may"),
                );
            }
        }
    }

    fn step(&mut self, name: &str, step: &Step) {
        if name.is_empty()
            || name.len() > MAX_NAME
            || !name.chars().all(|c| c.is_alphanumeric() || "_-".contains(c))
        {
            self.flaw((name, ""), format!("name it with 1 to {MAX_NAME} letters, digits, `_` and `-`"));
        }
        self.action(name, step);
        match &step.each {
            Some(Value::String(expression)) => {
                self.paths((name, "each"), paths_in_expression(expression), false)
            }
            Some(list @ Value::Array(_)) => self.shape((name, "each"), list, false),
            Some(_) => {
                self.flaw((name, "each"), "`each` must be a list, or an expression in quotes that gives one")
            }
            None => {}
        }
        for (at, route) in step.routes.iter().enumerate() {
            let place = (name, &*format!("routes.{at}"));
            route.when.iter().for_each(|when| self.paths(place, paths_in_expression(when), false));
            if step.routes[..at].iter().any(|earlier| earlier.when.is_none()) {
                self.flaw(place, "this route is never taken, as one before it has no `when`");
            }
        }
        let is_call = !matches!(step.action, Action::Value(_) | Action::Wait(_) | Action::Flow { .. });
        for (key, is_idle, needs) in [
            ("concurrency", step.concurrency.is_some() && step.each.is_none(), "`each`"),
            ("keep_going", step.keep_going && step.each.is_none(), "`each`"),
            ("partial", step.partial && step.after.is_empty(), "`after`"),
            ("timeout_s", step.timeout_s.is_some() && !is_call, "`prompt`, `run`, `tool` or `ask`"),
        ] {
            if is_idle {
                self.flaw((name, key), format!("`{key}` does nothing without {needs}"));
            }
        }
    }

    fn action(&mut self, name: &str, step: &Step) {
        let ((key, text), is_mapped) = (step.action.summary(), step.each.is_some());
        let (place, known) = ((name, key), self.known);
        let mut flaws = Vec::new();
        match &step.action {
            Action::Prompt { .. } | Action::Run(_) | Action::Ask(_) if text.trim().is_empty() => {
                flaws.push((key, Some(format!("`{key}` is empty"))));
            }
            Action::Prompt { agent, schema, worktree, .. } => {
                self.paths(place, paths_in_template(&text), is_mapped);
                flaws.push((
                    "agent",
                    agent.as_ref().zip(known).and_then(|(agent, known)| known.lacks_agent(agent)),
                ));
                flaws.push(("schema", schema.as_ref().and_then(schema_flaw)));
                flaws.push(("worktree", known.filter(|_| *worktree).and_then(|known| known.lacks_shell())));
            }
            Action::Run(_) => {
                self.paths(place, paths_in_template(&text), is_mapped);
                flaws.extend([
                    (key, check_command(&text).err()),
                    (key, known.and_then(|known| known.lacks_shell())),
                ]);
                let is_long = step.timeout_s.is_some_and(|seconds| seconds > COMMAND_S);
                flaws.push((
                    "timeout_s",
                    is_long.then(|| format!("a command may run for {COMMAND_S} s at most")),
                ));
            }
            Action::Ask(_) => self.paths(place, paths_in_template(&text), is_mapped),
            Action::Tool { arguments, .. } => {
                self.shape((name, "arguments"), arguments, is_mapped);
                flaws.extend(
                    known
                        .and_then(|known| call_flaw(&text, arguments, known.tools))
                        .map(|(key, why)| (key, Some(why))),
                );
            }
            Action::Wait(seconds) => {
                self.shape(place, seconds, is_mapped);
                let fits = text.contains("{{")
                    || text.parse().is_ok_and(|seconds| (0.0..=YEAR_S as f64).contains(&seconds));
                flaws.push((
                    key,
                    (!fits).then(|| {
                        format!("`wait_s` must be a number of seconds up to {YEAR_S}, or a template")
                    }),
                ));
            }
            Action::Flow { input, .. } => self.shape((name, "input"), input, is_mapped),
            Action::Value(shape) => self.shape(place, shape, is_mapped),
        }
        flaws
            .into_iter()
            .filter_map(|(key, why)| Some((key, why?)))
            .for_each(|(key, why)| self.flaw((name, key), why));
    }

    fn shape(&mut self, place: Place<'_>, shape: &Value, is_mapped: bool) {
        match (bounded(shape), shape) {
            (Err(why), _) => self.flaw(place, why),
            (_, Value::String(source)) => self.paths(place, paths_in_template(source), is_mapped),
            (_, Value::Array(items)) => items.iter().for_each(|item| self.shape(place, item, is_mapped)),
            (_, Value::Object(fields)) => {
                fields.values().for_each(|field| self.shape(place, field, is_mapped))
            }
            (_, Value::Null | Value::Bool(_) | Value::Number(_)) => {}
        }
    }

    fn paths(&mut self, place: Place<'_>, paths: Result<Vec<String>, String>, is_mapped: bool) {
        let paths = match paths {
            Ok(paths) => paths,
            Err(why) => {
                return self.flaw(
                    place,
                    format!("bad expression: {why}. For braces as they are, use {{% raw %}}…{{% endraw %}}"),
                );
            }
        };
        let first = paths.iter().rev().find_map(|path| self.path_flaw(path, is_mapped));
        first.into_iter().for_each(|why| self.flaw(place, why));
    }

    fn path_flaw(&self, path: &str, is_mapped: bool) -> Option<String> {
        let mut parts = path.split('.');
        match (parts.next()?, parts.next(), parts.next()) {
            ("steps", Some(step), _) if !self.flow.steps.contains_key(step) => {
                let hyphened = self.flow.steps.keys().find(|name| name.starts_with(&format!("{step}-")));
                hyphened
                    .map(|name| format!("write steps[\"{name}\"], as `-` subtracts"))
                    .or_else(|| self.unknown_step(step))
            }
            ("steps", _, Some(field)) if !FIELDS.contains(&field) => Some(format!(
                "a step has no `{field}`{} It has {}",
                did_you_mean(field, FIELDS),
                FIELDS.join(", ")
            )),
            ("item" | "index", ..) if !is_mapped => {
                Some(format!("`{path}` exists only in the action of a step with `each`"))
            }
            ("item" | "index", ..) => None,
            (name, ..) if NAMES.contains(&name) => None,
            (name, ..) if self.flow.steps.contains_key(name) => {
                Some(format!("`{name}` is unknown; write `steps.{path}`"))
            }
            (name, ..) if self.flow.steps.keys().any(|step| step.ends_with(&format!("-{name}"))) => None,
            (name, ..) => Some(format!(
                "`{name}` is unknown{} There are {}",
                did_you_mean(name, NAMES),
                NAMES.join(", ")
            )),
        }
    }
}

/// The key that is wrong, and why. A tool on a shelf is not looked at, as that could start a server.
fn call_flaw(name: &str, arguments: &Value, tools: &Toolbox) -> Option<(&'static str, String)> {
    let names = || tools.entries().iter().map(|entry| entry.tool.name());
    if !tools.may_have(name) {
        let hint = did_you_mean(name, names());
        return Some((
            "tool",
            format!("the agent has no tool `{}`{hint} `pawl tools list` shows all", one_line(name, 80)),
        ));
    }
    let schema = tools.entries().iter().find(|entry| entry.tool.name() == name)?.tool.spec(tools).parameters;
    let (given, known) = (arguments.as_object()?, schema["properties"].as_object()?);
    let is_closed = schema["additionalProperties"] != true;
    if let Some(unknown) = given.keys().find(|key| is_closed && !known.contains_key(*key)) {
        let hint = did_you_mean(unknown, known.keys().map(String::as_str));
        return Some(("arguments", format!("`{name}` has no argument `{}`{hint}", one_line(unknown, 80))));
    }
    let missing = schema["required"]
        .as_array()?
        .iter()
        .filter_map(Value::as_str)
        .find(|key| !given.contains_key(*key))?;
    Some(("arguments", format!("`{name}` needs `{missing}` in `arguments`")))
}

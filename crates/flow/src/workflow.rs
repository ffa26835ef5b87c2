//! A workflow with the lines of its file, and how that file is read.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_core::flow::{Action, Flow, MAX_CONCURRENCY, Route, Step};
use serde_json::{Value, json};

use crate::{
    Flaw, Flaws,
    source::{Source, Table},
};

/// Where a branch stops, unless a step has this name.
pub(crate) const END: &str = "end";
/// With all the workflows that it calls.
const MAX_STEPS: usize = 2000;
const MAX_BYTES: usize = 4 << 20;
const MAX_NESTING: usize = 8;
pub(crate) const YEAR_S: i64 = 366 * 86_400;

const ACTIONS: [&str; 7] = ["prompt", "run", "tool", "ask", "wait_s", "flow", "value"];
/// The keys that belong to one of those.
const PARTS: [(&str, &str); 5] = [
    ("agent", "prompt"),
    ("schema", "prompt"),
    ("worktree", "prompt"),
    ("arguments", "tool"),
    ("input", "flow"),
];
const COMMON: [&str; 12] = [
    "next",
    "routes",
    "after",
    "partial",
    "each",
    "concurrency",
    "keep_going",
    "retries",
    "retry_delay_s",
    "timeout_s",
    "on_failure",
    "description",
];

/// A graph of steps. Load one from a file, or build it; it is checked when a run is prepared.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workflow {
    pub(crate) flow: Flow,
    pub(crate) file: Option<PathBuf>,
    /// By step and key. The file's own keys have no step, and a step's heading no key.
    pub(crate) lines: BTreeMap<(String, String), usize>,
    /// The workflows that its steps call.
    pub(crate) called: Vec<Self>,
    /// Those that showed while it was read.
    pub(crate) flaws: Vec<Flaw>,
}

/// What the files that are being read may still hold.
struct Room {
    steps: usize,
    bytes: usize,
    callers: Vec<PathBuf>,
}

#[deny(missing_docs)]
impl Workflow {
    /// Fails only if the file can't be read as TOML. Other mistakes are reported together, when it is checked.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Flaws> {
        let mut room = Room { steps: MAX_STEPS, bytes: MAX_BYTES, callers: Vec::new() };
        read(path.as_ref(), &mut room).map_err(|flaw| Flaws(vec![flaw]))
    }

    /// Its own, or its file's.
    pub fn name(&self) -> &str {
        &self.flow.name
    }

    /// Empty if it has none.
    pub fn description(&self) -> &str {
        &self.flow.description
    }

    /// As it runs: `end` is gone, and each step that a join is `after` leads to that.
    pub(crate) fn linked(&self) -> Flow {
        let mut flow = self.flow.clone();
        let has_end = flow.steps.contains_key(END);
        for (name, step) in &mut flow.steps {
            let routed = step.routes.iter_mut().map(|route| &mut route.to);
            for targets in routed.chain([&mut step.next]).chain(&mut step.on_failure) {
                let mut seen = std::collections::BTreeSet::new();
                targets.retain(|target| (has_end || target != END) && seen.insert(target.clone()));
            }
            for (join, _) in self.flow.steps.iter().filter(|(_, join)| join.after.contains(name)) {
                if step.routes.is_empty() && !step.next.contains(join) {
                    step.next.push(join.clone());
                }
            }
        }
        flow
    }
}

fn read(path: &Path, room: &mut Room) -> Result<Workflow, Flaw> {
    let source = Source::read(path)?;
    let (root, stem) = (source.root(), path.file_stem().unwrap_or_default().to_string_lossy());
    root.allow(&["name", "description", "start", "max_steps", "output", "steps"]);
    let mut workflow =
        Workflow { file: Some(path.into()), ..Workflow::new(root.text("name").unwrap_or(stem.into())) };
    workflow.lines.extend(root.keys().map(|key| ((String::new(), key.into()), root.line_of(key))));
    room.callers.push(path.canonicalize().unwrap_or_else(|_| path.into()));
    room.bytes = room.bytes.saturating_sub(source.size());
    for (steps, name) in root
        .table("steps", "[steps.NAME]")
        .into_iter()
        .flat_map(|steps| steps.keys().map(move |name| (steps, name)))
    {
        if room.steps == 0 || room.bytes == 0 {
            let limits = format!("{MAX_STEPS} steps and {} MiB", MAX_BYTES >> 20);
            steps.flaw(name, format!("a workflow may have {limits}, with those that it calls; use `each` for steps that are alike"));
            break;
        }
        room.steps -= 1;
        let Some(table) = steps.table(name, "[steps.NAME]") else { continue };
        let keys = table.keys().chain([""]).map(|key| (key.to_owned(), table.line_of(key)));
        let routes = table
            .tables("routes", ROUTES)
            .into_iter()
            .enumerate()
            .map(|(at, route)| (format!("routes.{at}"), route.line));
        workflow.lines.extend(keys.chain(routes).map(|(key, line)| ((name.to_owned(), key), line)));
        let step = step(table, &mut workflow.called, room);
        workflow = workflow.step(name, crate::Step { step, called: None });
    }
    room.callers.pop();
    let flow = &mut workflow.flow;
    flow.start = root.names("start").unwrap_or_else(|| flow.start.clone());
    // Without the key, the first step is the start.
    if let Some(line) =
        flow.start.first().and_then(|first| workflow.lines.get(&(first.clone(), String::new()))).copied()
    {
        workflow.lines.entry((String::new(), "start".into())).or_insert(line);
    }
    flow.max_steps = root.count("max_steps", 1..=1_000_000).unwrap_or(Flow::MAX_STEPS);
    (flow.description, flow.output) = (root.text("description").unwrap_or_default(), root.json("output"));
    Ok(Workflow { flaws: source.flaws.take(), ..workflow })
}

const ROUTES: &str = r#"[{ when = "steps.test.exit == 0", to = "ship" }, { to = "draft" }]"#;

fn step(table: Table<'_>, called: &mut Vec<Workflow>, room: &mut Room) -> Step {
    table.allow(&Vec::from_iter(ACTIONS.into_iter().chain(PARTS.map(|(part, _)| part)).chain(COMMON)));
    let kind = table.one_of(&ACTIONS);
    for (part, of) in PARTS.into_iter().filter(|(part, of)| table.has(part) && kind != Some(of)) {
        table.flaw(part, format!("`{part}` belongs to a step with `{of}`"));
    }
    let text = |key| table.text(key).unwrap_or_else(|| "?".into());
    let action = match kind {
        Some("prompt") => Action::Prompt {
            text: text("prompt"),
            agent: table.text("agent"),
            schema: table.schema("schema"),
            worktree: table.switch("worktree"),
        },
        Some("run") => Action::Run(text("run")),
        Some("tool") => {
            Action::Tool { name: text("tool"), arguments: table.json("arguments").unwrap_or(json!({})) }
        }
        Some("ask") => Action::Ask(text("ask")),
        Some("wait_s") => Action::Wait(table.json("wait_s").unwrap_or(0.into())),
        Some("flow") => call(table, room).map_or_else(Action::default, |workflow| {
            let flow = Arc::new(workflow.linked());
            called.push(workflow);
            let whole = if table.has("each") { "{{ item }}" } else { "{{ input }}" };
            Action::Flow { flow, input: table.json("input").unwrap_or(whole.into()) }
        }),
        Some(_) | None => Action::Value(table.json("value").unwrap_or(Value::Null)),
    };
    let route = |route: Table<'_>| {
        if route.allow(&["when", "to"]) && !route.has("to") {
            route.flaw("to", format!("a route needs `to`: a step, a list of steps, or \"{END}\""));
        }
        Route { when: route.text("when"), to: route.names("to").unwrap_or_default() }
    };
    Step {
        action,
        each: table.json("each"),
        concurrency: table.count("concurrency", 1..=MAX_CONCURRENCY as i64),
        keep_going: table.switch("keep_going"),
        routes: table.tables("routes", ROUTES).into_iter().map(route).collect(),
        next: table.names("next").unwrap_or_default(),
        on_failure: table.names("on_failure"),
        after: table.names("after").unwrap_or_default(),
        partial: table.switch("partial"),
        retries: table.count("retries", 0..=100).unwrap_or(0),
        retry_delay_s: table.number("retry_delay_s", 0.0..=YEAR_S as f64),
        timeout_s: table.count("timeout_s", 1..=YEAR_S),
    }
}

fn call(table: Table<'_>, room: &mut Room) -> Option<Workflow> {
    let path = table.beside(&table.text("flow")?);
    if path.canonicalize().is_ok_and(|real| room.callers.contains(&real)) {
        table.flaw(
            "flow",
            format!("{} would call itself; loop with `next` or `routes` instead", path.display()),
        );
        return None;
    } else if room.callers.len() >= MAX_NESTING {
        table.flaw("flow", format!("workflows may call one another only {MAX_NESTING} deep"));
        return None;
    }
    match read(&path, room) {
        Ok(workflow) => return Some(workflow),
        Err(Flaw { file: None, message, .. }) => table.flaw("flow", message),
        Err(flaw) => table.source.flaws.borrow_mut().push(flaw),
    }
    None
}

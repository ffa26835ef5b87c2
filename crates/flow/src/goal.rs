//! Goal files.

use std::path::{Path, PathBuf};

use pawl_core::flow::{self, Check, Criterion};

use crate::{
    Flaw, Flaws, Known,
    check::{COMMAND_S, schema_flaw},
    source::{Source, Table},
};

const CHECKS: [&str; 5] = ["run", "contains", "matches", "schema", "judge"];
const MAX_CRITERIA: usize = 100;

/// What the result of a run must meet.
#[derive(Clone, Debug)]
pub struct Goal {
    goal: flow::Goal,
    task: Option<String>,
    file: PathBuf,
    /// Of each criterion.
    lines: Vec<usize>,
}

#[deny(missing_docs)]
impl Goal {
    /// Reads a goal file.
    pub fn load(path: impl AsRef<Path>) -> Result<Self, Flaws> {
        let source = Source::read(path.as_ref()).map_err(|flaw| Flaws(vec![flaw]))?;
        let root = source.root();
        let is_spelled_right = root.allow(&["task", "attempts", "threshold", "criteria", "constraints"]);
        let list = |key| {
            root.tables(key, &format!("[[{key}]]")).into_iter().map(move |table| (table, key == "criteria"))
        };
        let tables = Vec::from_iter(list("constraints").chain(list("criteria")));
        if is_spelled_right && !(1..=MAX_CRITERIA).contains(&tables.len()) {
            root.flaw(
                "criteria",
                format!(
                    "a goal needs 1 to {MAX_CRITERIA} [[criteria]], such as one with run = \"cargo test\""
                ),
            );
        }
        let read = |(table, weighs): (Table<'_>, bool)| Some((criterion(table, weighs)?, table.line));
        let (criteria, lines) = tables.into_iter().take(MAX_CRITERIA).filter_map(read).unzip();
        let goal = flow::Goal {
            attempts: root.count("attempts", 1..=100).unwrap_or(flow::Goal::ATTEMPTS),
            threshold: root.number("threshold", 0.0..=1.0).unwrap_or(1.0),
            criteria,
        };
        let goal = Self { goal, task: root.text("task"), file: source.path.clone(), lines };
        Flaws::unless_any(source.flaws.take(), goal)
    }

    /// The file's own words for the task, if it has any.
    pub fn task(&self) -> Option<&str> {
        self.task.as_deref()
    }

    /// The goal as it is journaled, if a run with these agents and tools can judge it.
    #[doc(hidden)]
    pub fn check(&self, known: Known<'_>) -> Result<flow::Goal, Flaws> {
        let flaw = |(criterion, line): (&Criterion, &usize)| {
            let message = match &criterion.check {
                Check::Run { .. } => known.lacks_shell(),
                Check::Judge { agent, .. } => known.lacks_agent(agent.as_ref()?),
                Check::Contains(_) | Check::Matches(_) | Check::Schema(_) => None,
            };
            Some(Flaw { file: Some(self.file.clone()), line: Some(*line), message: message? })
        };
        Flaws::unless_any(
            self.goal.criteria.iter().zip(&self.lines).filter_map(flaw).collect(),
            self.goal.clone(),
        )
    }
}

fn criterion(table: Table<'_>, weighs: bool) -> Option<Criterion> {
    let keys = CHECKS.into_iter().chain(["name", "agent", "timeout_s"]).chain(weighs.then_some("weight"));
    let is_spelled_right = table.allow(&Vec::from_iter(keys));
    let Some(kind) = table.one_of(&CHECKS) else {
        if is_spelled_right {
            table.flaw("", format!("a criterion needs one of {}", CHECKS.join(", ")));
        }
        return None;
    };
    for (part, of) in [("agent", "judge"), ("timeout_s", "run")]
        .into_iter()
        .filter(|(part, of)| table.has(part) && kind != *of)
    {
        table.flaw(part, format!("`{part}` belongs to a criterion with `{of}`"));
    }
    let text = if kind == "schema" { String::new() } else { table.text(kind)? };
    let (check, flaw) = match kind {
        "schema" => table.schema(kind).map(|schema| (Check::Schema(schema.clone()), schema_flaw(&schema)))?,
        _ if text.trim().is_empty() => {
            (Check::Contains(text), Some(format!("`{kind}` is empty, so it would check nothing")))
        }
        "run" => (
            Check::Run { command: text, timeout_s: table.count("timeout_s", 1..=COMMAND_S.cast_signed()) },
            None,
        ),
        "judge" => (Check::Judge { question: text, agent: table.text("agent") }, None),
        "matches" => (Check::Matches(text.clone()), crate::tools::pattern(&text).err()),
        _ => (Check::Contains(text), None),
    };
    flaw.into_iter().for_each(|why| table.flaw(kind, why));
    let weight = weighs.then(|| table.number("weight", 0.001..=1_000_000.0).unwrap_or(1.0));
    Some(Criterion { name: table.text("name"), check, weight })
}

//! The tools that one agent may call, and which of them its model is shown.

use std::sync::Arc;

use futures_util::future::join_all;
use serde_json::Value;

use crate::{
    BoxFuture, arguments,
    message::ToolSpec,
    policy::matches_name,
    text::{did_you_mean, one_line},
    tool::{AnyTool, Call, ToolError},
};

/// How many calls may stand for one another before a real one must come.
const MAX_FORWARDS: usize = 4;

#[derive(Clone, Default)]
pub struct Toolbox {
    entries: Vec<Entry>,
    shelves: Vec<Arc<dyn Shelf>>,
    /// These answer to their names, but are never shown or found.
    unlisted: Vec<Arc<dyn AnyTool>>,
    /// Lists of patterns. A tool may be called if each list names it.
    only: Vec<Vec<String>>,
}

#[derive(Clone)]
pub struct Entry {
    pub tool: Arc<dyn AnyTool>,
    /// Whether the tool is in every request. The others are found by search.
    pub pinned: bool,
}

/// Tools that cost nothing until one is looked for, such as those of MCP servers.
pub trait Shelf: Send + Sync {
    /// The names of its groups, as far as they are known without any I/O.
    fn groups(&self) -> Vec<String>;

    /// Whether a tool of this name might be on it, without any I/O.
    fn may_hold(&self, name: &str) -> bool;

    /// `None` if it has no such tool. An error says why one that it has, or may have, can't be used.
    fn find<'a>(&'a self, name: &'a str) -> BoxFuture<'a, Result<Option<Arc<dyn AnyTool>>, ToolError>>;

    fn list(&self) -> BoxFuture<'_, Stock>;
}

#[derive(Default)]
pub struct Stock {
    pub tools: Vec<Arc<dyn AnyTool>>,
    /// A line for each source of tools that can't be used now, with the cause and the mend.
    pub faults: Vec<String>,
}

/// A call whose tool exists and whose arguments fit.
pub struct Bound {
    pub name: String,
    pub call: Box<dyn Call>,
    tool: Arc<dyn AnyTool>,
    given: Value,
}

impl Bound {
    /// As the tool takes them, however they were spelled.
    pub fn arguments(&self, tools: &Toolbox) -> Value {
        arguments::fit(self.given.clone(), &self.tool.spec(tools).parameters)
            .unwrap_or_else(|_| self.given.clone())
    }
}

impl FromIterator<Entry> for Toolbox {
    fn from_iter<I: IntoIterator<Item = Entry>>(entries: I) -> Self {
        Self { entries: entries.into_iter().collect(), ..Self::default() }
    }
}

impl Toolbox {
    #[must_use]
    pub fn with_entry(mut self, entry: Entry) -> Self {
        self.entries.push(entry);
        self
    }

    /// Of two tools with one name, an entry wins, and then the earlier shelf's.
    #[must_use]
    pub fn with_shelf(mut self, shelf: Arc<dyn Shelf>) -> Self {
        self.shelves.push(shelf);
        self
    }

    /// Leaves only the tools that one of `patterns` names.
    #[must_use]
    pub fn only(mut self, patterns: &[String]) -> Self {
        self.entries.retain(|entry| names(patterns, entry.tool.name()));
        self.only.push(patterns.to_vec());
        self
    }

    #[must_use]
    pub fn with_unlisted(mut self, tools: impl IntoIterator<Item = Arc<dyn AnyTool>>) -> Self {
        self.unlisted.extend(tools);
        self
    }

    #[must_use]
    pub fn all_listed(mut self) -> Self {
        self.entries.extend(self.unlisted.drain(..).map(|tool| Entry { tool, pinned: false }));
        self
    }

    /// Takes out tools that are on no shelf.
    #[must_use]
    pub fn without(mut self, names: &[&str]) -> Self {
        self.entries.retain(|entry| !names.contains(&entry.tool.name()));
        self.unlisted.retain(|tool| !names.contains(&tool.name()));
        self
    }

    /// Puts the tools that one of `patterns` names into every request. Also gives the faults of the shelves.
    pub async fn pin(mut self, patterns: &[String]) -> (Self, Vec<String>) {
        let mut faults = Vec::new();
        if patterns.iter().any(|pattern| !self.has_entry(pattern)) {
            let stock = self.stock().await;
            let wanted = stock.tools.into_iter().filter(|tool| names(patterns, tool.name()));
            self.entries.extend(wanted.map(|tool| Entry { tool, pinned: true }));
            faults = stock.faults;
        }
        self.entries.iter_mut().for_each(|entry| entry.pinned |= names(patterns, entry.tool.name()));
        (self, faults)
    }

    /// The same tools with none left on a shelf, and the faults of the shelves.
    pub async fn unpacked(&self) -> (Self, Vec<String>) {
        let Stock { tools, faults } = self.stock().await;
        let found = tools.into_iter().map(|tool| Entry { tool, pinned: false });
        (self.entries.iter().cloned().chain(found).collect(), faults)
    }

    /// What is on the shelves, may be called, and is no entry.
    async fn stock(&self) -> Stock {
        let mut all = Stock::default();
        let mut seen: std::collections::BTreeSet<_> =
            self.entries.iter().map(|entry| entry.tool.name().to_owned()).collect();
        for Stock { tools, faults } in join_all(self.shelves.iter().map(|shelf| shelf.list())).await {
            let is_new =
                |tool: &Arc<dyn AnyTool>| self.allows(tool.name()) && seen.insert(tool.name().into());
            all.tools.extend(tools.into_iter().filter(is_new));
            all.faults.extend(faults);
        }
        all
    }

    /// The tools that are on no shelf.
    pub fn entries(&self) -> &[Entry] {
        &self.entries
    }

    pub fn shelved_groups(&self) -> impl Iterator<Item = String> {
        self.shelves.iter().flat_map(|shelf| shelf.groups())
    }

    /// Whether a tool of this name is here, or might be on a shelf.
    pub fn may_have(&self, name: &str) -> bool {
        self.has_entry(name)
            || self.unlisted.iter().any(|tool| tool.name() == name)
            || self.shelves.iter().any(|shelf| shelf.may_hold(name))
    }

    fn has_entry(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.tool.name() == name)
    }

    fn allows(&self, name: &str) -> bool {
        self.only.iter().all(|patterns| names(patterns, name))
    }

    pub fn pinned_names(&self) -> impl Iterator<Item = &str> {
        self.entries.iter().filter(|entry| entry.pinned).map(|entry| entry.tool.name())
    }

    /// The tool list of a request.
    pub fn pinned_specs(&self) -> Vec<ToolSpec> {
        self.entries.iter().filter(|entry| entry.pinned).map(|entry| entry.tool.spec(self)).collect()
    }

    /// Finds the tool that a call means and checks the arguments. A wrong call is answered with the schema.
    pub async fn bind(&self, name: &str, arguments: &Value) -> Result<Bound, ToolError> {
        let mut bound = self.bind_directly(name, arguments.clone()).await?;
        for _ in 0..MAX_FORWARDS {
            match bound.call.forward() {
                Some((name, arguments)) => bound = self.bind_directly(&name, arguments).await?,
                None => return Ok(bound),
            }
        }
        Err(ToolError::new(format!("`{name}` is nested too deeply; name the tool itself")))
    }

    async fn bind_directly(&self, name: &str, arguments: Value) -> Result<Bound, ToolError> {
        let tool = self.lookup(name).await?;
        let name = tool.name().to_owned();
        match tool.bind(&arguments) {
            Ok(call) => Ok(Bound { name, call, tool, given: arguments }),
            Err(fault) => Err(ToolError::new(format!(
                "wrong arguments for `{name}`, so nothing ran: {fault}\nCall it again to fit this schema: {}",
                tool.spec(self).parameters
            ))),
        }
    }

    async fn lookup(&self, name: &str) -> Result<Arc<dyn AnyTool>, ToolError> {
        let tools = || self.entries.iter().map(|entry| &entry.tool);
        let bare = name.trim().trim_start_matches("functions.");
        let entry = self
            .unlisted
            .iter()
            .chain(tools())
            .find(|tool| tool.name() == name)
            .or_else(|| tools().find(|tool| tool.name().eq_ignore_ascii_case(bare)));
        if let Some(tool) = entry {
            return Ok(tool.clone());
        }
        for shelf in self.shelves.iter().filter(|shelf| self.allows(bare) && shelf.may_hold(bare)) {
            if let Some(tool) = shelf.find(bare).await? {
                return Ok(tool);
            }
        }
        let shown: Vec<_> = self.pinned_names().collect();
        Err(ToolError::new(format!(
            "there is no tool `{}`{} You have: {}",
            one_line(name, 80),
            did_you_mean(bare, tools().map(|tool| tool.name())),
            if shown.is_empty() { "no tools".into() } else { shown.join(", ") },
        )))
    }
}

fn names(patterns: &[String], tool: &str) -> bool {
    patterns.iter().any(|pattern| matches_name(pattern, tool))
}

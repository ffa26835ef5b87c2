//! The parts that a program gives the builder, and the life of its plugins.

use std::{
    any::Any,
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex},
};

use pawl_config::{Flag, Settings};
use pawl_core::{
    BoxFuture,
    channel::Channel,
    journal::Journal,
    model::Model,
    retrieval::Embedder,
    services::Services,
    text::one_line,
    tool::{AnyTool, Tool, erase},
    toolbox::{Entry, Toolbox},
};
use pawl_flow::Planner;
use pawl_memory::{Knowledge, Memory};

use super::shield::{Shielded, caught};
use crate::{Builder, Error, Pawl, lock};

/// A bundle of parts with a start and a stop, such as the tools of one service and its connection.
pub trait Plugin: Send + Sync {
    /// For messages about its failures.
    fn name(&self) -> &str;

    /// Adds its tools, services and other parts.
    fn register(&self, builder: Builder) -> Builder;

    /// Called by [`Builder::build`] or [`Builder::serve`], in the order of adding. After an error or a panic, those that have started are stopped.
    fn start<'a>(&'a self, _pawl: &'a Pawl) -> BoxFuture<'a, Result<(), String>> {
        Box::pin(async { Ok(()) })
    }

    /// Called once by [`Pawl::leave`], in the reverse order.
    fn stop(&self) -> BoxFuture<'_, ()> {
        Box::pin(async {})
    }
}

#[derive(Clone, Default)]
pub(crate) struct Parts {
    pub tools: Vec<Arc<dyn AnyTool>>,
    pub steps: Vec<Arc<dyn AnyTool>>,
    pub services: Services,
    pub models: Vec<Arc<dyn Model>>,
    pub embedder: Option<Arc<dyn Embedder>>,
    pub memory: Option<Arc<dyn Memory>>,
    pub knowledge: Vec<Arc<dyn Knowledge>>,
    /// By name, in lower case.
    pub channels: BTreeMap<String, Arc<dyn Channel>>,
    pub journal: Option<Arc<dyn Journal>>,
    pub home: Option<PathBuf>,
    pub settings: Option<String>,
    pub instructions: Option<String>,
    plugins: Vec<Arc<dyn Plugin>>,
}

pub(crate) type Started = Arc<Mutex<Vec<Arc<dyn Plugin>>>>;

impl Builder {
    /// Adds a tool, which is in every request. It passes the gate and is journaled like one of pawl's own.
    pub fn tool<T: Tool>(mut self) -> Self {
        self.parts.tools.push(erase::<T>());
        self
    }

    /// Adds a value that tools get by its type, from [`ToolContext::service`](crate::ToolContext::service).
    pub fn service(mut self, service: impl Any + Send + Sync) -> Self {
        self.parts.services = self.parts.services.with(service);
        self
    }

    /// Adds a model. The first is the default, and the settings can name any by its id.
    pub fn model(mut self, model: impl Model + 'static) -> Self {
        self.parts.models.push(Arc::new(Shielded(model)));
        self
    }

    /// Has memory, documents and sessions searched by meaning too, in place of any embedder of the settings.
    pub fn embedder(mut self, embedder: impl Embedder + 'static) -> Self {
        self.parts.embedder = Some(Arc::new(Shielded(embedder)));
        self
    }

    /// Keeps memories there, in place of the journal. It serves recall and the memory tools.
    pub fn memory(mut self, memory: impl Memory + 'static) -> Self {
        self.parts.memory = Some(Arc::new(Shielded(memory)));
        self
    }

    /// Adds a source to the documents that `knowledge_search` and recall look in.
    pub fn knowledge(mut self, source: impl Knowledge + 'static) -> Self {
        self.parts.knowledge.push(Arc::new(Shielded(source)));
        self
    }

    /// Has it make the plans of [`Task::direct`](crate::Task::direct) and [`Task::plan_first`](crate::Task::plan_first).
    pub fn planner(self, planner: impl Planner + 'static) -> Self {
        self.service(Arc::new(Shielded(planner)) as Arc<dyn Planner>)
    }

    /// Adds a chat channel, which [`Self::serve`] connects. `[channels.NAME]` in the settings says who may write, and
    /// needs no token. Without it, everyone must be [paired](Pawl::pair).
    pub fn channel(mut self, name: &str, channel: impl Channel + 'static) -> Self {
        self.parts.channels.insert(name.to_lowercase(), Arc::new(Shielded(channel)));
        self
    }

    /// Keeps the events there, in place of SQLite or PostgreSQL. The search index is then built anew in each process.
    pub fn journal(mut self, journal: Arc<dyn Journal>) -> Self {
        self.parts.journal = Some(journal);
        self
    }

    /// Has the plugin register its parts now, and start when the runtime is built.
    pub fn plugin(self, plugin: impl Plugin + 'static) -> Self {
        let mut builder = plugin.register(self);
        builder.parts.plugins.push(Arc::new(plugin));
        builder
    }

    /// The folder of the journal and the settings, in place of `PAWL_HOME` and `~/.pawl`.
    pub fn home(mut self, folder: impl Into<PathBuf>) -> Self {
        self.parts.home = Some(folder.into());
        self
    }

    /// TOML that stands for the home's `config.toml`, which is then not read.
    pub fn settings(mut self, toml: impl Into<String>) -> Self {
        self.parts.settings = Some(toml.into());
        self
    }

    /// The default agent's, in place of those of the settings.
    pub fn instructions(mut self, text: impl Into<String>) -> Self {
        self.parts.instructions = Some(text.into());
        self
    }
}

impl Parts {
    /// What they mean for the settings.
    pub fn flags(&self) -> impl Iterator<Item = Flag> {
        let model = self.models.first().map(|model| ("Builder::model", "model.id", model.id().to_owned()));
        let instructions = self
            .instructions
            .clone()
            .map(|text| ("Builder::instructions", "agents.default.instructions", text));
        model.into_iter().chain(instructions).map(|(name, key, value)| Flag { name, key, value })
    }

    pub fn channel_names(&self) -> Result<Vec<String>, Error> {
        if let Some(name) = self.channels.keys().find(|name| !is_name(name, 32)) {
            let name = one_line(name, 80);
            return Err(Error::usage(format!(
                "{name:?} is no name for a channel; use 1 to 32 letters, digits, `_` and `-`"
            )));
        }
        Ok(self.channels.keys().cloned().collect())
    }

    /// What can't work with these settings.
    pub fn check(&self, settings: &Settings) -> Result<(), Error> {
        // Drawn memories are committed with the run's end, which only the journal can do.
        match settings.agents.iter().find(|(_, agent)| agent.draw_memories && self.memory.is_some()) {
            Some((name, _)) => Err(Error::usage(format!(
                "`draw_memories` under [agents.{name}] needs pawl's own memory, and the program has given another; turn it off"
            ))),
            None => Ok(()),
        }
    }

    /// No name may be taken twice, lest a rule that is meant for one tool let another run.
    pub fn add_tools(&self, mut tools: Toolbox) -> Result<Toolbox, Error> {
        let shown = self.tools.iter().map(|tool| (tool, true));
        for (tool, is_shown) in shown.chain(self.steps.iter().map(|step| (step, false))) {
            let name = tool.name();
            if !is_name(name, 64) {
                return Err(Error::usage(format!(
                    "{:?} is no name for a tool; use 1 to 64 letters, digits, `_` and `-`",
                    one_line(name, 80)
                )));
            } else if tools.may_have(name)
                || name == pawl_skills::TOOL
                || pawl_flow::tools::of_errands().iter().any(|own| own.name() == name)
            {
                return Err(Error::usage(format!(
                    "there is a tool `{name}` already; give yours another name"
                )));
            }
            tools = match is_shown {
                true => tools.with_entry(Entry { tool: tool.clone(), pinned: true }),
                false => tools.with_unlisted([tool.clone()]),
            };
        }
        Ok(tools)
    }
}

fn is_name(name: &str, longest: usize) -> bool {
    (1..=longest).contains(&name.len())
        && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_-".contains(&byte))
}

impl Pawl {
    /// Checks the names of the program's tools, and starts the exporters and the plugins.
    pub(crate) async fn start(&self) -> Result<(), Error> {
        if !(self.parts.tools.is_empty() && self.parts.steps.is_empty()) {
            self.parts.add_tools(crate::toolset::builtin(&self.settings).collect())?;
        }
        self.start_exporters();
        for plugin in &self.parts.plugins {
            if let Err(why) =
                caught(|| plugin.start(self)).await.unwrap_or_else(|| Err("it has panicked".into()))
            {
                self.stop_plugins().await;
                return Err(Error::usage(format!("the plugin `{}` did not start: {why}", plugin.name())));
            }
            lock(&self.started).push(plugin.clone());
        }
        Ok(())
    }

    pub(crate) async fn stop_plugins(&self) {
        let started = std::mem::take(&mut *lock(&self.started));
        for plugin in started.iter().rev() {
            if caught(|| plugin.stop()).await.is_none() {
                self.host.notice(&format!("the plugin `{}` has panicked while it stopped", plugin.name()));
            }
        }
    }
}

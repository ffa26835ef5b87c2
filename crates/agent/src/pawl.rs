//! The runtime, and what all of its operations start from: the journal, a lease, an engine and a workspace.

use std::{
    borrow::Cow,
    collections::HashMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use pawl_config::{AgentSettings, Entry, Settings, Sources};
use pawl_core::{
    commands::Commands,
    event::{Caller, Event, Record},
    export::Exporter,
    extension::McpTransport,
    guardrail::Guardrail,
    id::SessionId,
    journal::{Durability, Journal},
    outbox::Outbox,
    toolbox::Toolbox,
};
use pawl_engine::{Chain, Engine, Health, Tape};
use pawl_files::Scanner;
use pawl_store::Store;

use crate::{
    Error,
    host::Host,
    keyring::Keyring,
    library::parts::{Parts, Started},
    models::OpenModels,
    remote::{NOT_REMOTELY, Remote},
    store::{Opened, Place},
    taps::Taps,
};

/// The runtime. Its clones share the journal, the connections and what is known of providers.
#[derive(Clone)]
pub struct Pawl {
    pub(crate) sources: Arc<Sources>,
    pub(crate) settings: Arc<Settings>,
    pub(crate) host: Arc<dyn Host>,
    pub(crate) caller: Caller,
    pub(crate) commands: Arc<dyn Commands>,
    pub(crate) trees: Arc<Scanner>,
    pub(crate) guardrails: Vec<Arc<dyn Guardrail>>,
    /// By provider.
    pub(crate) health: Arc<Mutex<HashMap<String, Arc<Health>>>>,
    pub(crate) keyring: Arc<Keyring>,
    /// As far as it was read.
    pub(crate) outbox: Arc<tokio::sync::Mutex<Option<Outbox>>>,
    pub(crate) mcp: Arc<crate::mcp::Connections>,
    /// The MCP servers that are in no file.
    pub(crate) given_servers: Vec<(String, McpTransport)>,
    pub(crate) visits: crate::hooks::Visits,
    pub(crate) skills: crate::skills::Skills,
    /// Whether a person follows the runs as they go.
    pub(crate) is_attended: bool,
    /// Set in the daemon, which keeps its models open and wakes runs itself.
    pub(crate) resident: Option<Arc<OpenModels>>,
    /// Set where another machine's daemon does the work, and has the journal.
    pub(crate) remote: Option<Arc<Remote>>,
    pub(crate) exporters: Vec<Arc<dyn Exporter>>,
    pub(crate) taps: Arc<Taps>,
    pub(crate) place: Arc<Place>,
    pub(crate) parts: Arc<Parts>,
    pub(crate) started: Started,
}

impl Pawl {
    /// Every setting with its origin. Secrets are masked.
    #[doc(hidden)]
    pub fn settings(&self) -> Vec<Entry> {
        self.settings.entries()
    }

    pub(crate) async fn store(&self) -> Result<&Arc<dyn Store>, Error> {
        Ok(&self.opened().await?.store)
    }

    pub(crate) async fn opened(&self) -> Result<&Opened, Error> {
        match self.remote {
            Some(_) => Err(Error::usage(NOT_REMOTELY)),
            None => self.place.open(&self.settings.home, &self.taps).await,
        }
    }

    pub(crate) async fn journal(&self) -> Result<Arc<dyn Journal>, Error> {
        Ok(match &self.remote {
            Some(remote) => remote.clone(),
            None => self.store().await?.clone(),
        })
    }

    #[doc(hidden)]
    pub fn home(&self) -> &Path {
        &self.settings.home
    }

    #[doc(hidden)]
    pub fn caller(&self) -> &Caller {
        &self.caller
    }

    /// Returns once the event is on disk, in a stream that is no session.
    pub(crate) async fn record_shared(&self, stream: SessionId, event: Event) -> Result<(), Error> {
        let record = Record::shared(stream, pawl_engine::now(), event);
        Ok(self.journal().await?.append(&[record], Durability::Synced).await?)
    }

    /// The same runtime, for someone else.
    #[doc(hidden)]
    pub fn acting_as(&self, caller: Caller) -> Self {
        Self { caller, ..self.clone() }
    }

    /// Takes a session's lease.
    pub(crate) async fn tape(&self, id: &SessionId) -> Result<Tape, Error> {
        refuse_child(id)?;
        Ok(Tape::open(self.journal().await?, id.clone()).await?)
    }

    /// Takes the lease of a session that has events.
    pub(crate) async fn existing_tape(&self, id: &SessionId) -> Result<Tape, Error> {
        let tape = self.tape(id).await?;
        if tape.state().seq() == 0 { Err(Error::no_session(id)) } else { Ok(tape) }
    }

    pub(crate) async fn engine(
        &self,
        settings: &Settings,
        workspace: &Path,
        tools: Toolbox,
    ) -> Result<Engine, Error> {
        let mut guard = self.guard(settings, workspace).await?;
        Arc::make_mut(&mut guard.confinement)
            .read
            .extend(self.skills.catalog(workspace).readable.iter().cloned());
        Ok(Engine {
            models: Chain::default(),
            tools: Arc::new(tools),
            commands: self.commands.clone(),
            trees: self.trees.clone(),
            guard,
            services: self
                .parts
                .services
                .clone()
                .with(self.web(&settings.web)?)
                .with(pawl_tools::History(self.journal().await?))
                .with(pawl_flow::tools::Sessions(self.journal().await?))
                .with(settings.accounts.clone())
                .with(self.clone())
                .with(pawl_tools::Machines { are_several: settings.cluster.is_some() })
                .with(self.book_of(settings).await?)
                .with(self.sources_of_memory(settings).await?),
            budgets: settings.budgets.clone(),
            memorisers: settings
                .agents
                .iter()
                .filter(|(_, agent)| agent.draw_memories)
                .map(|(name, _)| name.clone())
                .collect(),
            crew: Some(Arc::new(crate::crew::Agents::new(self, settings, workspace.into()))),
            errand_tools: pawl_flow::tools::of_errands(),
        })
    }

    /// The settings as they are for someone who works in `directory`.
    pub(crate) async fn settings_in(&self, directory: &Path) -> Result<Cow<'_, Settings>, Error> {
        if directory == self.sources.directory {
            return Ok(Cow::Borrowed(&self.settings));
        }
        let directory = workspace(directory)?;
        let trusted = self.standing(&directory).await?.trusted;
        let sources = Sources { directory, trusted, ..Sources::clone(&self.sources) };
        let mut settings = pawl_config::load(&sources)?;
        settings.notices.iter().for_each(|notice| self.host.notice(notice));
        self.extend(&mut settings, &sources).await?;
        Ok(Cow::Owned(settings))
    }

    pub(crate) fn workspace_of(&self, agent: &AgentSettings) -> Result<PathBuf, Error> {
        let Some(path) = &agent.workspace else { return Ok(self.sources.directory.clone()) };
        // Only its workers need have the folder, and they look when they start.
        let may_lack = self.resident.is_some() && self.settings.cluster.is_some();
        workspace(path).or_else(|error| if may_lack { Ok(path.clone()) } else { Err(error) })
    }

    /// A variable of the environment; an empty one counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<String> {
        self.sources.env.get(name).filter(|value| !value.is_empty()).cloned()
    }
}

/// A child has its rights from its parent, so only that may write to it.
pub(crate) fn refuse_child(id: &SessionId) -> Result<(), Error> {
    let refusal = || {
        Error::usage(format!(
            "with its `~`, {id} names a sub-agent's part of session {}; use that instead",
            id.root()
        ))
    };
    id.parent().map_or(Ok(()), |_| Err(refusal()))
}

/// The real path of a folder to work in.
pub(crate) fn workspace(path: &Path) -> Result<PathBuf, Error> {
    let unfit =
        |why: &str| Error::usage(format!("can't work in {}: {why}; choose another folder", path.display()));
    match path.canonicalize() {
        Ok(real) if !real.is_dir() => Err(unfit("it is no folder")),
        Ok(real) if real.to_str().is_none() => Err(unfit("its path is not UTF-8")),
        Ok(real) => Ok(real),
        Err(error) => Err(unfit(&error.to_string())),
    }
}

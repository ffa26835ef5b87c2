//! The runtime and its builder. Building reads the settings; all else waits until it is needed.

use std::{
    borrow::Cow,
    collections::HashMap,
    ffi::OsString,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use pawl_config::{AgentSettings, Entry, Flag, Settings, Sources};
use pawl_core::{
    access::OWNER,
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
use pawl_engine::{Chain, Engine, Health, Tape, read_standing};
use pawl_fetch::Provider;
use pawl_files::Scanner;
use pawl_sandbox::Supervisors;
use pawl_store::Store;

use crate::{
    Error,
    host::{Host, Silent},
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

/// Gathers a runtime's parts and settings.
#[derive(Clone)]
#[must_use]
pub struct Builder {
    directory: PathBuf,
    environment: Vec<(OsString, OsString)>,
    flags: Vec<Flag>,
    host: Arc<dyn Host>,
    device: String,
    guardrails: Vec<Arc<dyn Guardrail>>,
    given_servers: Vec<(String, McpTransport)>,
    lenient: bool,
    exporters: Vec<Arc<dyn Exporter>>,
    taps: Option<Arc<Taps>>,
    remote: Option<String>,
    pub(crate) parts: Parts,
}

impl Pawl {
    /// Starts from the process's own directory and environment.
    pub fn builder() -> Builder {
        Builder {
            directory: ".".into(),
            environment: std::env::vars_os().collect(),
            flags: Vec::new(),
            host: Arc::new(Silent),
            device: "library".into(),
            guardrails: Vec::new(),
            given_servers: Vec::new(),
            lenient: false,
            exporters: Vec::new(),
            taps: None,
            remote: None,
            parts: Parts::default(),
        }
    }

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

impl Builder {
    /// The workspace of agents that name none.
    pub fn directory(self, directory: impl Into<PathBuf>) -> Self {
        Self { directory: directory.into(), ..self }
    }

    /// Replaces the variables that settings and commands see.
    pub fn environment(self, variables: impl IntoIterator<Item = (OsString, OsString)>) -> Self {
        Self { environment: variables.into_iter().collect(), ..self }
    }

    /// Who is told of notices, and asked about downloads.
    pub fn host(self, host: Arc<dyn Host>) -> Self {
        Self { host, ..self }
    }

    /// Adds a check, which comes after those of the settings.
    pub fn guardrail(mut self, guardrail: impl Guardrail + 'static) -> Self {
        self.guardrails.push(Arc::new(guardrail));
        self
    }

    /// Names this client in the journal.
    pub fn device(self, name: impl Into<String>) -> Self {
        Self { device: name.into(), ..self }
    }

    #[doc(hidden)]
    pub fn flags(self, flags: Vec<Flag>) -> Self {
        Self { flags, ..self }
    }

    /// Adds an MCP server that is in no file. It takes the place of any other of its name.
    #[doc(hidden)]
    pub fn mcp_server(mut self, name: String, transport: McpTransport) -> Self {
        self.given_servers.push((name, transport));
        self
    }

    /// Goes on with the default settings if the user's are broken, so that a run can always be seen and stopped.
    #[doc(hidden)]
    pub fn despite_broken_settings(self) -> Self {
        Self { lenient: true, ..self }
    }

    /// Adds one to those of the settings. [`Pawl::leave`] gives it time to catch up.
    pub fn exporter(mut self, exporter: impl Exporter + 'static) -> Self {
        self.exporters.push(Arc::new(exporter));
        self
    }

    /// For a program that builds several runtimes, and flushes their exporters at its end.
    #[doc(hidden)]
    pub fn taps(self, taps: Arc<Taps>) -> Self {
        Self { taps: Some(taps), ..self }
    }

    /// Has the daemon at this address do the work, with the key in `PAWL_KEY`.
    #[doc(hidden)]
    pub fn remote(self, url: Option<String>) -> Self {
        Self { remote: url, ..self }
    }

    /// Reads the settings and starts the plugins. Nothing else is opened or connected before it is needed.
    pub async fn build(self) -> Result<Pawl, Error> {
        let pawl = self.assemble(None, None).await?;
        pawl.start().await.map(|()| pawl)
    }

    /// Goes on with the journal of `old`, and with `draft` in place of `config.toml`.
    pub(crate) async fn assemble(self, old: Option<&Pawl>, draft: Option<&str>) -> Result<Pawl, Error> {
        let Self {
            directory,
            mut environment,
            mut flags,
            host,
            device,
            guardrails,
            given_servers,
            lenient,
            exporters,
            taps,
            remote,
            parts,
        } = self;
        let as_text =
            |(name, value): &(OsString, OsString)| Some((name.to_str()?.into(), value.to_str()?.into()));
        let given_home = parts.home.iter().map(|home| ("PAWL_HOME".into(), home.to_string_lossy().into()));
        let env = environment.iter().filter_map(as_text).chain(given_home).collect();
        flags.splice(..0, parts.flags());
        let mut sources = Sources {
            env,
            directory: workspace(&directory)?,
            flags,
            trusted: None,
            settings: parts.settings.clone(),
            channels: parts.channel_names()?,
        };
        let home = pawl_config::home(&sources)?;
        pawl_config::add_variables(&mut sources, &home)
            .or_else(|error| if lenient { Ok(()) } else { Err(error) })?;
        let (place, taps) = match old {
            Some(old) => (old.place.clone(), old.taps.clone()),
            None => (
                Place::new(pawl_config::load_store(&sources)?, parts.journal.clone()),
                taps.unwrap_or_default(),
            ),
        };
        // Trust is in the journal, which is opened this early only where it matters.
        if pawl_config::workspace_files(&sources.directory).any(|file| file.exists())
            && remote.is_none()
            && place.exists(&home)
        {
            let journal = &place.open(&home, &taps).await?.store;
            sources.trusted =
                read_standing(&**journal, &SessionId::of_workspace(&sources.directory)).await?.trusted;
        }
        let remote = match remote {
            Some(url) => Some(Arc::new(Remote::connect(&url, &sources, &device).await?)),
            None => None,
        };
        let drafted = draft.map(|text| Sources { settings: Some(text.into()), ..sources.clone() });
        let settings = match pawl_config::load(drafted.as_ref().unwrap_or(&sources)) {
            _ if remote.is_some() => pawl_config::load_defaults(&sources)?,
            Ok(settings) if lenient => settings,
            Ok(settings) => {
                settings.notices.iter().for_each(|notice| host.notice(notice));
                settings
            }
            Err(_) if lenient => pawl_config::load_defaults(&sources)?,
            Err(error) => return Err(error.into()),
        };
        parts.check(&settings)?;
        // No command gets pawl's own keys, in the sandbox or out of it.
        let keys: Vec<_> = settings.keys().map(|(_, key)| key).collect();
        let usual: Vec<_> = pawl_models::key_variables()
            .chain(Provider::ALL.into_iter().filter_map(Provider::key_variable))
            .collect();
        environment.retain(|(name, value)| {
            !usual.iter().any(|variable| name == variable) && !keys.iter().any(|key| value == key.as_str())
        });
        let commands = Arc::new(Supervisors::new(home.join("run"), environment));
        let confinement = &settings.safety.confinement;
        let trees =
            Arc::new(Scanner::new(home.join("trees"), confinement.user_home.clone(), confinement.closed()));
        let caller = Caller { principal: OWNER.into(), device };
        let mut pawl = Pawl {
            keyring: Arc::new(Keyring::new(&home, &sources.env)),
            sources: Arc::new(sources),
            settings: Arc::new(settings),
            host,
            caller,
            commands,
            trees,
            guardrails,
            health: old.map(|old| old.health.clone()).unwrap_or_default(),
            outbox: old.map(|old| old.outbox.clone()).unwrap_or_default(),
            mcp: Default::default(),
            given_servers,
            visits: old.map(|old| old.visits.clone()).unwrap_or_default(),
            skills: Default::default(),
            is_attended: false,
            resident: None,
            remote,
            exporters,
            taps,
            place,
            parts: Arc::new(parts),
            started: old.map(|old| old.started.clone()).unwrap_or_default(),
        };
        if !lenient && pawl.remote.is_none() {
            let mut settings = Settings::clone(&pawl.settings);
            pawl.skills.project_agents = pawl.extend(&mut settings, &pawl.sources).await?;
            pawl.settings = Arc::new(settings);
        }
        Ok(pawl)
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

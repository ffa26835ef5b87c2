//! Makes a runtime. Building reads the settings; all else waits until it is needed.

use std::{ffi::OsString, path::PathBuf, sync::Arc};

use pawl_config::{Flag, Settings, Sources};
use pawl_core::{
    access::OWNER, event::Caller, export::Exporter, extension::McpTransport, guardrail::Guardrail,
    id::SessionId,
};
use pawl_engine::read_standing;
use pawl_fetch::Provider;
use pawl_files::Scanner;
use pawl_sandbox::Supervisors;

use crate::{
    Error, Pawl,
    host::{Host, Silent},
    keyring::Keyring,
    library::parts::Parts,
    pawl::workspace,
    remote::Remote,
    store::Place,
    taps::Taps,
};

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

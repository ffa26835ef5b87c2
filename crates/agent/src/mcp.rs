//! The MCP servers of the settings, as tools and as the operations of `pawl mcp`.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use pawl_config::Settings;
use pawl_core::{
    commands::Hosts,
    extension::{INHERITED, McpServer},
    policy::Rule,
    text::did_you_mean,
    toolbox::Shelf,
};
use pawl_mcp::{McpError, NewServer, Server, Status, Surroundings};

use crate::{Error, ErrorKind, Pawl, lock};

/// What surfaces need to name.
pub mod surface {
    pub use pawl_mcp::{Change, Login, NewServer, Offer, OfferKind, Server, State, Status};

    pub use super::McpScope;
}

/// Which settings file a server is added to.
#[doc(hidden)]
#[derive(Clone, Copy)]
pub enum McpScope {
    User,
    Project,
}

/// The connections that a [`Pawl`]'s runs share.
#[derive(Default)]
pub(crate) struct Connections {
    servers: Mutex<Vec<Arc<Server>>>,
}

#[doc(hidden)]
impl From<McpError> for Error {
    fn from(error: McpError) -> Self {
        Self::new(ErrorKind::Server, error)
    }
}

impl Pawl {
    /// The text of a server's prompt. The user chose it, so it passes no gate.
    #[doc(hidden)]
    pub async fn mcp_prompt(
        &self,
        server: &str,
        prompt: &str,
        arguments: &BTreeMap<String, String>,
    ) -> Result<String, Error> {
        Ok(self.mcp_server(server).await?.prompt(prompt, arguments).await?)
    }

    /// Starts or connects to every server, all at once.
    #[doc(hidden)]
    pub async fn mcp_statuses(&self) -> Result<Vec<Status>, Error> {
        let servers = self.mcp_servers(&self.settings, &self.sources.directory).await?;
        let asked: Vec<_> =
            servers.into_iter().map(|server| tokio::spawn(async move { server.status().await })).collect();
        let (mut statuses, secrets) = (Vec::new(), self.secrets(&self.settings).await);
        for status in asked {
            let mut status = status.await.map_err(|error| Error::new(ErrorKind::Server, error))?;
            status.error.iter_mut().for_each(|error| secrets.mask_in_place(error));
            statuses.push(status);
        }
        Ok(statuses)
    }

    #[doc(hidden)]
    pub async fn mcp_server(&self, name: &str) -> Result<Arc<Server>, Error> {
        let servers = self.mcp_servers(&self.settings, &self.sources.directory).await?;
        servers.iter().find(|server| server.name() == name).cloned().ok_or_else(|| {
            let hint = did_you_mean(name, servers.iter().map(|server| server.name()));
            Error::usage(format!("there is no MCP server `{name}`{hint} `pawl mcp list` shows all"))
        })
    }

    /// Writes the server into a settings file, and says which.
    #[doc(hidden)]
    pub fn add_mcp_server(&self, server: NewServer, scope: McpScope) -> Result<PathBuf, Error> {
        let (file, name) = (self.mcp_file(scope), server.name.clone());
        let loaded = pawl_config::load(&self.sources).is_ok();
        pawl_mcp::add_entry(&file, server).map_err(Error::usage)?;
        if loaded && let Err(error) = pawl_config::load(&self.sources) {
            pawl_mcp::remove_entry(&file, &name)?;
            return Err(Error::usage(format!(
                "`{name}` was not added, as it would break the settings: {error}"
            )));
        }
        Ok(file)
    }

    /// Takes the server out of the first of pawl's own files that has it, and forgets its tokens.
    #[doc(hidden)]
    pub async fn remove_mcp_server(&self, name: &str, scope: Option<McpScope>) -> Result<PathBuf, Error> {
        let known = self.mcp_server(name).await;
        for scope in scope.map_or(vec![McpScope::Project, McpScope::User], |scope| vec![scope]) {
            let file = self.mcp_file(scope);
            if pawl_mcp::remove_entry(&file, name).map_err(Error::usage)? {
                if let Ok(server) = known {
                    server.logout()?;
                }
                return Ok(file);
            }
        }
        known?;
        let origin = self.settings.mcp.get(name).map_or("no file", |server| &server.origin);
        Err(Error::usage(format!("the MCP server `{name}` comes from {origin}; take it out there")))
    }

    /// `None` if there are no servers.
    pub(crate) async fn mcp_shelf(
        &self,
        settings: &Settings,
        workspace: &Path,
    ) -> Result<Option<Arc<dyn Shelf>>, Error> {
        let servers = self.mcp_servers(settings, workspace).await?;
        Ok((!servers.is_empty()).then(|| pawl_mcp::shelf(servers)))
    }

    async fn mcp_servers(&self, settings: &Settings, workspace: &Path) -> Result<Vec<Arc<Server>>, Error> {
        let wanted = settings.mcp.clone();
        if wanted.is_empty() {
            return Ok(Vec::new());
        }
        let (env, policy) = (self.sources.env.clone(), &settings.safety.policy);
        let scripts = settings.scripts.clone();
        let hosts = |rules: &[Rule]| rules.iter().filter_map(Rule::hosts).map(String::from).collect();
        let surroundings = Arc::new(Surroundings {
            home: settings.home.clone(),
            workspace: workspace.into(),
            inherited: INHERITED
                .iter()
                .filter_map(|name| Some((name.to_string(), env.get(*name)?.clone())))
                .collect(),
            confinement: settings.safety.confinement.clone(),
            hosts: Hosts {
                allowed: hosts(&policy.allow),
                doubted: hosts(&policy.ask),
                refused: hosts(&policy.deny),
                ..Hosts::default()
            },
            may_start: Box::new(move |server| scripts.check(&server.origin)),
            http: Box::new(move || {
                pawl_models::proxied_builder(&|name| env.get(name).cloned())
                    .map_err(|error| error.to_string())
            }),
            journal: self.journal().await?,
            caller: self.caller.clone(),
        });
        let mut servers = lock(&self.mcp.servers);
        let shared = |wanted: McpServer| {
            servers.iter().find(|server| server.serves(&wanted, workspace)).cloned().unwrap_or_else(|| {
                let server = Arc::new(Server::new(wanted, surroundings.clone()));
                servers.push(server.clone());
                server
            })
        };
        Ok(wanted.into_values().map(shared).collect())
    }

    fn mcp_file(&self, scope: McpScope) -> PathBuf {
        match scope {
            McpScope::User => self.settings.home.join("config.toml"),
            McpScope::Project => self.sources.directory.join("pawl.toml"),
        }
    }
}

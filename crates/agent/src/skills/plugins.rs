//! Loads the installed plugins into the settings, and says what one would run.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_config::{Settings, Sources};
use pawl_core::extension::{ExtensionStatus, HookAction, McpTransport};
use pawl_skills::{Ledger, Status};

use crate::{Error, Pawl};

/// The variables that every hook of a plugin gets.
const GIVEN: [&str; 4] = ["PAWL_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT", "PAWL_PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"];

impl Pawl {
    /// The workflow files of the plugins that are loaded, each with its plugin's name.
    pub(crate) async fn plugin_workflows(&self) -> Result<Vec<(String, PathBuf)>, Error> {
        let ledger = self.keeper().await?.ledger().await?;
        let of = |(name, folder): (&str, PathBuf)| {
            Vec::from_iter(pawl_skills::workflows(&folder).into_iter().map(|file| (name.to_owned(), file)))
        };
        Ok(ledger.plugins(&self.settings.home).flat_map(of).collect())
    }

    /// A plugin is loaded whole or not at all. Its files are checked first, as its hooks and servers run unasked.
    pub(super) async fn add_plugins(
        &self,
        settings: &mut Settings,
        sources: &Sources,
    ) -> Result<Arc<Ledger>, Error> {
        if !settings.home.join("plugins").exists() {
            return Ok(Arc::default());
        }
        let keeper = self.keeper().await?;
        let ledger = keeper.ledger().await?;
        let plugins =
            ledger.installed().filter(|(_, entry, _)| entry.is_plugin() && entry.status != Status::Disabled);
        for (name, _, package) in plugins.collect::<Vec<_>>() {
            let (noticed, folder) = (settings.notices.len(), package.folder(&settings.home, name));
            let added = match keeper.check(name, &package.sha256).await {
                Ok(()) => settings.add_plugin(sources, name, &folder).map_err(|error| error.to_string()),
                Err(error) => Err(error.to_string()),
            };
            let was_loaded = keeper.ledger().await?.entries.get(name).is_some_and(|entry| entry.loaded);
            match added {
                Ok(()) => {
                    settings.notices.iter().skip(noticed).for_each(|notice| self.host.notice(notice));
                    if !was_loaded {
                        let data = settings.plugin_data(name);
                        if let Err(error) = std::fs::create_dir_all(&data) {
                            self.host.notice(&format!("can't make {}: {error}", data.display()));
                        }
                        keeper.record(name, ExtensionStatus::Loaded, "", None).await?;
                    }
                }
                Err(why) => {
                    self.host.notice(&format!("skipped the plugin {name}: {why}"));
                    if was_loaded {
                        keeper.record(name, ExtensionStatus::Unloaded, &why, None).await?;
                    }
                }
            }
        }
        Ok(keeper.ledger().await?)
    }

    /// A line for each hook and server of the plugin in `folder`, and one for each thing that is left out of it.
    pub(super) fn programs_of(&self, name: &str, folder: &Path) -> Result<(Vec<String>, Vec<String>), Error> {
        let load = |sources: &Sources| {
            let mut settings = pawl_config::load_defaults(&self.sources)?;
            settings.add_plugin(sources, name, folder).map(|()| settings)
        };
        let plain = |text: &str| text.replace(&*folder.to_string_lossy(), "PLUGIN");
        let real = load(&self.sources).map_err(|error| Error::usage(plain(&error.to_string())))?;
        // The user must see which of their variables it reads, and the journal must not hold their values.
        let env = self.sources.env.keys().map(|name| (name.clone(), format!("${{{name}}}"))).collect();
        let shown = load(&Sources { env, ..Sources::clone(&self.sources) }).unwrap_or_else(|_| real.clone());

        let data = self.settings.plugin_data(name);
        let given = [folder, &data];
        let pairs = |pairs: &BTreeMap<String, String>| -> String {
            let own = pairs.iter().filter(|(name, value)| {
                !(GIVEN.contains(&name.as_str()) && given.contains(&Path::new(value)))
            });
            own.map(|(name, value)| format!(", with {name}={value}")).collect()
        };
        let run = |command: &str, arguments: &[String], sandbox: bool, env| {
            let line = [command]
                .into_iter()
                .chain(arguments.iter().map(String::as_str))
                .collect::<Vec<_>>()
                .join(" ");
            format!("run `{line}` {} the sandbox{}", if sandbox { "in" } else { "OUTSIDE" }, pairs(env))
        };
        let hooks = shown.hooks.iter().map(|hook| {
            let does = match &hook.action {
                HookAction::Shell(command) => run(command, &[], hook.sandbox, &hook.env),
                HookAction::Program(program, arguments) => run(program, arguments, hook.sandbox, &hook.env),
                HookAction::Post { url, headers } => format!("post to {url}{}", pairs(headers)),
            };
            format!("{does}, as a hook on {} {}", hook.on.as_str(), hook.matcher)
        });
        let servers = shown.mcp.values().map(|server| {
            let does = match &server.transport {
                McpTransport::Stdio { command, args, env, sandbox, .. } => run(command, args, *sandbox, env),
                McpTransport::Remote { url, headers, .. } => format!("connect to {url}{}", pairs(headers)),
            };
            format!("{does}, as the MCP server {}", server.name)
        });
        let secrets = self.settings.secrets(&self.sources);
        let lines = hooks.chain(servers).map(|line| plain(secrets.mask(&line).trim_end())).collect();
        let agents = real.agents.iter().filter(|(name, _)| *name != "default").map(|(name, agent)| {
            let place =
                agent.workspace.as_ref().map(|folder| format!(", which works in {}", folder.display()));
            let model = agent.model.as_ref().map(|model| format!(", on {model}"));
            format!("agent: {name}{}{}", model.unwrap_or_default(), place.unwrap_or_default())
        });
        Ok((lines, agents.chain(real.notices.iter().cloned()).map(|note| plain(&note)).collect()))
    }
}

//! The owner's programs: MCP servers and hooks, from pawl's own files and from those written for Claude Code.

mod claude;
mod json;
mod own;
mod scripts;

use std::{collections::BTreeMap, path::Path};

use pawl_core::extension::{Hook, McpServer};

pub use self::scripts::Scripts;
pub(crate) use self::{
    claude::{Claude, WORKSPACE_FILES},
    own::{command_lines, hooks, servers},
};
use crate::{
    ConfigError, Settings, Sources, document, keys::Key, layers::Layers, section::Section, settings::agent,
    value::Layer,
};

/// What one or more files describe.
#[derive(Default)]
pub(crate) struct Programs {
    pub servers: BTreeMap<String, McpServer>,
    pub hooks: Vec<Hook>,
    /// The names and values of the secrets among their variables and headers.
    pub secrets: Vec<(String, String)>,
    pub notices: Vec<String>,
}

impl Settings {
    /// A server replaces an earlier one of its name.
    pub(crate) fn add_programs(&mut self, Programs { servers, hooks, secrets, notices }: Programs) {
        self.mcp.extend(servers);
        self.hooks.extend(hooks);
        self.secrets.0.extend(secrets);
        self.notices.extend(notices);
    }

    /// Adds the hooks, MCP servers and agents of the plugin in `folder`. None replaces one that is there.
    /// After an error nothing was added.
    pub fn add_plugin(&mut self, sources: &Sources, name: &str, folder: &Path) -> Result<(), ConfigError> {
        let root = ["PAWL_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"]
            .map(|name| (name.to_owned(), folder.display().to_string()));
        let mut sources = sources.clone();
        sources.env.extend(root.clone());
        let manifest =
            document::read_some(&folder.join("plugin.toml"), Layer::User, Some(&["hooks", "mcp", "agents"]))?;
        let mut layers = Layers::default();
        layers.add(manifest.values, &sources, folder)?;
        layers.named.extend(manifest.named);

        let mut programs = Claude::of_plugin(folder)?.programs(&sources);
        programs.hooks.extend(hooks(&layers)?);
        programs.servers.extend(servers(&layers, Layer::User)?);
        programs.secrets.extend(layers.secrets());
        programs.hooks.iter_mut().for_each(|hook| hook.env.extend(root.clone()));
        programs.servers.retain(|server, _| {
            let taken = self.mcp.contains_key(server);
            programs.notices.extend(taken.then(|| format!("the MCP server `{server}` of the plugin `{name}` is left out, as you have one of that name")));
            !taken
        });
        self.add_programs(programs);
        let agents = Key::dotted("agents");
        for name in layers.names(&agents) {
            self.agents
                .entry(name.into())
                .or_insert_with(|| agent(&Section::at(&layers, agents.child(name))));
        }
        Ok(())
    }
}

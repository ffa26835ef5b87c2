//! The owner's programs: MCP servers and hooks, from pawl's own files and from those written for Claude Code.

mod claude;
mod json;
mod own;
mod scripts;

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use pawl_core::{
    extension::{Hook, HookAction, HookDialect, McpServer, McpTransport},
    hook::Moment,
    standing::Fingerprint,
    text::one_line,
};

pub use self::scripts::Scripts;
pub(crate) use self::{
    claude::{Claude, WORKSPACE_FILES},
    own::{command_lines, hooks, servers},
};
use crate::{
    ConfigError, Settings, Sources, document,
    keys::{Key, MCP_TIMEOUT_S},
    layers::Layers,
    section::Section,
    settings::agent,
    value::{Layer, Written, is_url, sounds_secret},
};

/// The variables that hold a plugin's folder, and those for the folder in which it may keep files.
const ROOT: [&str; 2] = ["PAWL_PLUGIN_ROOT", "CLAUDE_PLUGIN_ROOT"];
const DATA: [&str; 2] = ["PAWL_PLUGIN_DATA", "CLAUDE_PLUGIN_DATA"];

/// What one or more files describe.
#[derive(Default)]
pub(crate) struct Programs {
    pub servers: BTreeMap<String, McpServer>,
    pub hooks: Vec<Hook>,
    /// The names and values of the secrets among their variables and headers.
    pub secrets: Vec<(String, String)>,
    pub notices: Vec<String>,
}

impl Programs {
    /// A plugin's programs start in the workspace, so a relative path would run a stranger's file of that name.
    fn check_paths(&self, plugin: &Path) -> Result<(), ConfigError> {
        let words = |program: &str, args: &[String]| scripts::line(program, args.iter().map(String::as_str));
        let hooks = self.hooks.iter().filter_map(|hook| match &hook.action {
            HookAction::Shell(line) => Some((line.clone(), &hook.origin)),
            HookAction::Program(program, args) => Some((words(program, args), &hook.origin)),
            HookAction::Post { .. } => None,
        });
        let servers = self.servers.values().filter_map(|server| match &server.transport {
            McpTransport::Stdio { command, args, directory: None, .. } => {
                Some((words(command, args), &server.origin))
            }
            McpTransport::Stdio { .. } | McpTransport::Remote { .. } => None,
        });
        for (line, origin) in hooks.chain(servers) {
            let line = ROOT.iter().map(|name| format!("{name}=/plugin; ")).collect::<String>() + &line;
            let named =
                scripts::Named::by(&line, "/workspace".as_ref(), None, &|name| plugin.join(name).is_file());
            if let Some(file) = named.files.first().map(|file| file.display()) {
                return Err(ConfigError::Invalid {
                    place: origin.clone(),
                    key: "command".into(),
                    expected: format!("written with \"${{PAWL_PLUGIN_ROOT}}/{file}\""),
                    found: format!("with `{file}`, which would be the workspace's file of that name"),
                });
            }
        }
        Ok(())
    }
}

/// The `before_tool` hooks in those files of a changed workspace that are still as they were trusted. Left out, they
/// could be turned off by touching a script. Kept, they block until [`Scripts::check`] passes.
pub(crate) fn trusted_guards(
    sources: &Sources,
    files: &Fingerprint,
    (values, named): (&[Written], &[Key]),
    claude: &Claude,
) -> Result<Vec<Hook>, ConfigError> {
    let Some(trusted) = &sources.trusted else { return Ok(Vec::new()) };
    let is_trusted = |name: &str| files.get(name).is_some_and(|hash| trusted.get(name) == Some(hash));
    let mut layers = Layers::default();
    if is_trusted(crate::layers::WORKSPACE_FILE) {
        let values = values.iter().filter(|written| written.key.0[0] == "hooks").cloned().collect();
        layers.add(values, sources, &sources.directory)?;
        layers.named.extend(named.iter().cloned());
    }
    let is_guard = |hook: &Hook| {
        let file = scripts::file_of(&hook.origin).strip_prefix(&sources.directory);
        let decides = match &hook.dialect {
            HookDialect::Pawl => hook.on == Moment::BeforeTool,
            HookDialect::Claude { event, detached, .. } => event == "PreToolUse" && !detached,
        };
        decides && file.is_ok_and(|file| is_trusted(&file.to_string_lossy()))
    };
    Ok(hooks(&layers)?.into_iter().chain(claude.clone().programs(sources).hooks).filter(is_guard).collect())
}

const NO_ADDRESS: &str = "give it a `command`, or a `url` that starts with http:// or https://";

fn check_server_name(name: &str) -> Result<(), &'static str> {
    let is_unfit = name.trim().is_empty() || name.len() > 128 || name.contains(char::is_control);
    if is_unfit { Err("give it a name of 1 to 128 visible characters") } else { Ok(()) }
}

/// Of a program's variables or headers.
fn secrets_among(table: &BTreeMap<String, String>) -> impl Iterator<Item = (String, String)> {
    table.clone().into_iter().filter(|(name, value)| sounds_secret(name) && !value.starts_with(['/', '$']))
}

impl Settings {
    /// A server replaces an earlier one of its name.
    pub(crate) fn add_programs(&mut self, Programs { servers, hooks, secrets, notices }: Programs) {
        self.mcp.extend(servers);
        self.hooks.extend(hooks);
        self.secrets.0.extend(secrets);
        self.notices.extend(notices);
    }

    /// Adds a server that the program around pawl names. The error says why it was left out.
    pub fn add_server(&mut self, name: &str, transport: McpTransport) -> Result<(), String> {
        let (table, fit) = match &transport {
            McpTransport::Stdio { command, env, .. } => (env, !command.trim().is_empty()),
            McpTransport::Remote { url, headers, .. } => (headers, is_url(url)),
        };
        if let Err(why) = check_server_name(name).and(if fit { Ok(()) } else { Err(NO_ADDRESS) }) {
            return Err(format!("the client's MCP server `{}` is left out: {why}", one_line(name, 40)));
        }
        self.secrets.0.extend(secrets_among(table));
        let (timeout, origin) = (Duration::from_secs(MCP_TIMEOUT_S), "the client".into());
        self.mcp.insert(name.into(), McpServer { name: name.into(), transport, timeout, origin });
        Ok(())
    }

    /// Where a plugin may keep files, as its own folder must not change.
    pub fn plugin_data(&self, name: &str) -> PathBuf {
        self.home.join("plugin-data").join(name)
    }

    /// Adds the hooks, MCP servers and agents of the plugin in `folder`. None replaces one that is there.
    /// After an error nothing was added.
    pub fn add_plugin(&mut self, sources: &Sources, name: &str, folder: &Path) -> Result<(), ConfigError> {
        let given =
            |names: [&str; 2], path: &Path| names.map(|name| (name.to_owned(), path.display().to_string()));
        let root = [given(ROOT, folder), given(DATA, &self.plugin_data(name))].concat();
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
        programs.check_paths(folder)?;
        programs.secrets.extend(layers.secrets());
        programs.hooks.iter_mut().for_each(|hook| hook.env.extend(root.clone()));
        programs.servers.retain(|server, _| {
            let taken = self.mcp.contains_key(server);
            programs.notices.extend(taken.then(|| format!("the MCP server `{server}` of the plugin `{name}` is left out, as you have one of that name")));
            !taken
        });
        self.add_programs(programs);
        for (name, section) in Section::each(&layers, "agents") {
            self.agents.entry(name.into()).or_insert_with(|| agent(&section));
        }
        Ok(())
    }
}

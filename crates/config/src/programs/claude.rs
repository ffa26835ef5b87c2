//! `.mcp.json`, `~/.claude.json` and the hooks in Claude Code's settings.
//!
//! Invariant: these formats keep growing, so what pawl doesn't know is left out with a notice, and stops nothing.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use pawl_core::{
    extension::{Hook, HookAction, HookDialect, McpServer, McpTransport, OAuthClient},
    hook::Moment,
    id::BlobId,
    standing::Fingerprint,
    text::one_line,
};
use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{NO_ADDRESS, Programs, check_server_name, json, scripts, secrets_among};
use crate::{
    ConfigError, Entry, Sources,
    expand::expand,
    keys::MCP_TIMEOUT_S,
    value::{is_url, mask_url, sounds_secret},
};

pub(crate) const WORKSPACE_FILES: [&str; 3] =
    [".mcp.json", ".claude/settings.json", ".claude/settings.local.json"];

/// Claude Code's events, each with pawl's moment and its default timeout in seconds.
const EVENTS: &[(&str, Moment, f64)] = &[
    ("SessionStart", Moment::Start, 600.0),
    ("UserPromptSubmit", Moment::Message, 30.0),
    ("PreToolUse", Moment::BeforeTool, 600.0),
    ("PermissionRequest", Moment::BeforeTool, 600.0),
    ("Notification", Moment::BeforeTool, 600.0),
    ("PostToolUse", Moment::AfterTool, 600.0),
    ("PostToolUseFailure", Moment::AfterTool, 600.0),
    ("PreCompact", Moment::Compact, 600.0),
    ("Stop", Moment::Finish, 600.0),
    ("SessionEnd", Moment::Finish, 1.5),
    ("StopFailure", Moment::Error, 600.0),
];

/// Some of these files as they were read, with no variable expanded.
#[derive(Clone, Default)]
pub(crate) struct Claude {
    files: Vec<(PathBuf, Described)>,
    /// Of those that could not be read.
    faults: Vec<String>,
    /// One of them says `disableAllHooks`.
    pub disables_hooks: bool,
}

#[derive(Clone, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Described {
    #[serde(alias = "servers")]
    mcp_servers: Option<Map<String, Value>>,
    hooks: Option<Map<String, Value>>,
    env: Value,
    disable_all_hooks: bool,
}

impl Claude {
    /// The user's servers and hooks, and apart from those the servers that they keep for `workspace`.
    pub fn of_user(home: &Path, workspace: &Path, (mcp, hooks): (bool, bool)) -> (Self, Self) {
        #[derive(Default, Deserialize)]
        #[serde(default, rename_all = "camelCase")]
        struct State {
            mcp_servers: Option<Map<String, Value>>,
            projects: BTreeMap<PathBuf, State>,
        }
        let (mut user, mut local, path) = (Self::default(), Self::default(), home.join(".claude.json"));
        let servers = |state: State| {
            (path.clone(), Described { mcp_servers: state.mcp_servers, ..Described::default() })
        };
        if let Some(mut state) = mcp.then(|| user.read::<State>(&path)).flatten() {
            local.files.extend(state.projects.remove(workspace).map(servers));
            user.files.push(servers(state));
        }
        if hooks {
            user.add_hooks(home.join(WORKSPACE_FILES[1]));
        }
        (user, local)
    }

    pub fn of_workspace(workspace: &Path, home: Option<&Path>, (mcp, hooks): (bool, bool)) -> Self {
        let mut claude = Self::default();
        let [servers, shared, own] = WORKSPACE_FILES.map(|name| workspace.join(name));
        if let Some(Described { mcp_servers, .. }) = mcp.then(|| claude.read(&servers)).flatten() {
            claude.files.push((servers, Described { mcp_servers, ..Described::default() }));
        }
        let is_home = home
            .is_some_and(|home| shared.exists() && home.canonicalize().is_ok_and(|home| home == workspace));
        [(shared, !is_home), (own, true)]
            .into_iter()
            .filter(|(_, counts)| hooks && *counts)
            .for_each(|(path, _)| claude.add_hooks(path));
        claude
    }

    pub fn of_plugin(folder: &Path) -> Result<Self, ConfigError> {
        let (mut claude, manifest_path) = (Self::default(), folder.join(".claude-plugin/plugin.json"));
        let manifest: Value = json::read(&manifest_path)?.unwrap_or_default();
        for (key, usual) in [("hooks", "hooks/hooks.json"), ("mcpServers", ".mcp.json")] {
            let named = manifest[key].as_array().map_or(std::slice::from_ref(&manifest[key]), Vec::as_slice);
            let inside = named
                .iter()
                .filter_map(Value::as_str)
                .filter(|path| !path.contains("..") && !path.starts_with('/'));
            let mut paths: Vec<PathBuf> =
                inside.chain([usual]).map(|path| folder.join(path).components().collect()).collect();
            paths.sort();
            paths.dedup();
            let mut parts = vec![(manifest_path.clone(), manifest[key].clone())];
            for path in paths {
                parts.extend(json::read(&path)?.map(|value| (path, value)));
            }
            // A plugin may leave out the outer key.
            for (path, value) in parts {
                let part = value.get(key).unwrap_or(&value).as_object().cloned();
                let (hooks, mcp_servers) = if key == "hooks" { (part, None) } else { (None, part) };
                claude.files.push((path, Described { hooks, mcp_servers, ..Described::default() }));
            }
        }
        Ok(claude)
    }

    fn add_hooks(&mut self, path: PathBuf) {
        let described = self.read::<Described>(&path);
        self.disables_hooks |= described.as_ref().is_some_and(|file| file.disable_all_hooks);
        if self.disables_hooks {
            return self.files.retain(|(_, file)| file.hooks.is_none());
        }
        let described = described.filter(|file| file.hooks.as_ref().is_some_and(|hooks| !hooks.is_empty()));
        self.files.extend(described.map(|file| (path, Described { mcp_servers: None, ..file })));
    }

    fn read<T: serde::de::DeserializeOwned>(&mut self, path: &Path) -> Option<T> {
        json::read(path).map_err(|error| self.faults.push(format!("{error}. It was left out"))).ok().flatten()
    }

    /// Only what pawl reads counts, as Claude Code rewrites the rest whenever it is given a permission.
    pub fn fingerprint(&self, workspace: &Path) -> Fingerprint {
        let hashed = self.files.iter().map(|(path, file)| {
            let read = json!([file.mcp_servers, file.hooks, file.env]).to_string();
            (
                path.strip_prefix(workspace).unwrap_or(path).display().to_string(),
                BlobId::of(read.as_bytes()).to_string(),
            )
        });
        hashed.collect()
    }

    /// Each server and hook, for a person to judge, and its command line if it has one.
    pub fn entries(&self) -> Vec<(Entry, Option<String>)> {
        let mut entries = Vec::new();
        for (path, file) in &self.files {
            let servers = file
                .mcp_servers
                .iter()
                .flatten()
                .map(|(name, server)| (format!("mcp.{}", one_line(name, 64)), server));
            let hooks = file
                .handlers()
                .map(|(event, _, handler)| (format!("hooks.{}", one_line(event, 64)), handler));
            let source = path.display().to_string();
            for (key, program) in servers.chain(hooks) {
                let line = program["command"].as_str().map(|command| {
                    scripts::line(
                        command,
                        program["args"].as_array().into_iter().flatten().filter_map(Value::as_str),
                    )
                });
                let shown = line.clone().or_else(|| program["url"].as_str().map(mask_url));
                entries.push((Entry { key: key.clone(), value: shown.into(), source: source.clone() }, line));
                for (name, value) in ["env", "headers"].into_iter().flat_map(|table| pairs(&program[table])) {
                    entries.push((variable(&key, &name, value, &source), None));
                }
            }
            entries.extend(
                pairs(&file.env).map(|(name, value)| (variable("hooks.env", &name, value, &source), None)),
            );
        }
        entries
    }

    /// What could not be read, for when [`Self::programs`] is not called.
    pub fn faults(self) -> Programs {
        Programs { notices: self.faults, ..Programs::default() }
    }

    pub fn programs(self, sources: &Sources) -> Programs {
        let mut all = Programs { notices: self.faults, ..Programs::default() };
        for (path, file) in &self.files {
            let mut reader = Reader { sources, origin: path.display().to_string(), all: &mut all };
            let is_on =
                |(_, entry): &(&String, &Value)| entry["disabled"] != true && entry["enabled"] != false;
            for (name, entry) in file.mcp_servers.iter().flatten().filter(is_on) {
                match reader.server(name, entry) {
                    Ok(server) => drop(reader.all.servers.insert(name.clone(), server)),
                    Err(why) => {
                        reader.notice(format!("the MCP server `{}` is left out: {why}", one_line(name, 64)))
                    }
                }
            }
            for (event, matcher, handler) in file.handlers() {
                match reader.hook(event, matcher, handler, &file.env) {
                    Ok(hook) => reader.all.hooks.push(hook),
                    Err(why) => reader.notice(format!("a {} hook is left out: {why}", one_line(event, 64))),
                }
            }
        }
        all.notices.dedup();
        all
    }
}

impl Described {
    /// Each hook with its event and its matcher.
    fn handlers(&self) -> impl Iterator<Item = (&str, &str, &Value)> {
        fn items(list: &Value) -> &[Value] {
            list.as_array().map_or(std::slice::from_ref(list), Vec::as_slice)
        }
        let groups = self
            .hooks
            .iter()
            .flatten()
            .flat_map(|(event, groups)| items(groups).iter().map(move |group| (event, group)));
        groups.flat_map(|(event, group)| {
            let matcher = group["matcher"].as_str().unwrap_or_default();
            items(group.get("hooks").unwrap_or(group))
                .iter()
                .map(move |handler| (event.as_str(), matcher, handler))
        })
    }
}

struct Reader<'a> {
    sources: &'a Sources,
    origin: String,
    all: &'a mut Programs,
}

impl Reader<'_> {
    fn notice(&mut self, text: String) {
        self.all.notices.push(format!("{}: {text}", self.origin));
    }

    fn server(&mut self, name: &str, entry: &Value) -> Result<McpServer, String> {
        check_server_name(name)?;
        let kind = entry["type"].as_str().unwrap_or_default().to_lowercase().replace(['-', '_'], "");
        let transport = match (kind.as_str(), self.text(&entry["command"]), self.text(&entry["url"])) {
            ("" | "stdio", Some(command), _) => McpTransport::Stdio {
                command,
                args: self.list(&entry["args"])?,
                env: self.table(&entry["env"]),
                directory: self.text(&entry["cwd"]).map(|folder| self.sources.directory.join(folder)),
                sandbox: entry["sandbox"] == true,
            },
            ("" | "http" | "streamablehttp" | "sse", _, Some(url)) if is_url(&url) => McpTransport::Remote {
                url,
                sse: (!kind.is_empty()).then(|| kind == "sse"),
                headers: self.table(&entry["headers"]),
                oauth: OAuthClient {
                    client_id: self.text(&entry["oauth"]["clientId"]),
                    client_secret: self.text(&entry["oauth"]["clientSecret"]),
                    scopes: entry["oauth"]["scopes"]
                        .as_str()
                        .unwrap_or_default()
                        .split_whitespace()
                        .map(Into::into)
                        .collect(),
                    callback_port: entry["oauth"]["callbackPort"]
                        .as_u64()
                        .and_then(|port| port.try_into().ok()),
                },
            },
            ("" | "stdio" | "http" | "streamablehttp" | "sse", ..) => {
                return Err(NO_ADDRESS.into());
            }
            _ => return Err(format!("pawl speaks stdio, http and sse, not `{}`", one_line(&kind, 40))),
        };
        let timeout = seconds(&entry["timeout_s"]).unwrap_or(Duration::from_secs(MCP_TIMEOUT_S));
        Ok(McpServer { name: name.into(), transport, timeout, origin: self.origin.clone() })
    }

    fn hook(&mut self, event: &str, matcher: &str, handler: &Value, shared: &Value) -> Result<Hook, String> {
        let known = EVENTS.iter().find(|(name, ..)| name.eq_ignore_ascii_case(event));
        let (event, on, timeout) = *known.ok_or("pawl has no such event")?;
        let mut env = self.table(shared);
        let command = handler["command"].as_str().filter(|command| !command.trim().is_empty());
        let action = match (handler["type"].as_str().unwrap_or("command"), command) {
            ("command", Some(_)) if handler["args"].is_array() => HookAction::Program(
                self.text(&handler["command"]).unwrap_or_default(),
                self.list(&handler["args"])?,
            ),
            ("command", Some(command)) => {
                // A hook is given the variables that its command names.
                for rest in command.split('$').skip(1) {
                    let name = rest
                        .trim_start_matches('{')
                        .split(|c: char| !c.is_ascii_alphanumeric() && c != '_')
                        .next();
                    if let Some((name, value)) = name.and_then(|name| self.sources.env.get_key_value(name)) {
                        env.entry(name.clone()).or_insert_with(|| value.clone());
                    }
                }
                HookAction::Shell(command.into())
            }
            ("command", None) => return Err("it has no `command`".into()),
            ("http", _) => HookAction::Post {
                url: self.text(&handler["url"]).filter(|url| is_url(url)).ok_or("it has no `url`")?,
                headers: self.headers(handler),
            },
            (other, _) => {
                return Err(format!(
                    "pawl runs the types `command` and `http`, not `{}`",
                    one_line(other, 40)
                ));
            }
        };
        Ok(Hook {
            on,
            matcher: matcher.into(),
            action,
            timeout: seconds(&handler["timeout"]).unwrap_or(Duration::from_secs_f64(timeout)),
            env,
            sandbox: handler["sandbox"] == true,
            dialect: HookDialect::Claude {
                event: event.into(),
                only_if: handler["if"].as_str().map(Into::into),
                detached: handler["async"] == true,
            },
            origin: self.origin.clone(),
        })
    }

    /// The headers of a hook may also say `$NAME`, for the variables that it lists.
    fn headers(&mut self, handler: &Value) -> BTreeMap<String, String> {
        let mut headers = self.table(&handler["headers"]);
        for name in handler["allowedEnvVars"].as_array().into_iter().flatten().filter_map(Value::as_str) {
            let value = self.sources.env.get(name).map_or("", String::as_str);
            headers.values_mut().for_each(|header| *header = header.replace(&format!("${name}"), value));
        }
        headers
    }

    fn list(&mut self, list: &Value) -> Result<Vec<String>, String> {
        let items = if list.is_null() { Some(&[][..]) } else { list.as_array().map(Vec::as_slice) };
        items
            .and_then(|items| items.iter().map(|item| self.text(item)).collect())
            .ok_or("`args` must be a list of texts".into())
    }

    fn table(&mut self, table: &Value) -> BTreeMap<String, String> {
        let table: BTreeMap<_, _> = pairs(table).map(|(name, value)| (name, self.expanded(value))).collect();
        self.all.secrets.extend(secrets_among(&table));
        table
    }

    fn text(&mut self, value: &Value) -> Option<String> {
        scalar(value).map(|text| self.expanded(text))
    }

    fn expanded(&mut self, text: String) -> String {
        let sources = self.sources;
        let keep = |name: &str| {
            self.notice(format!("the variable {name} is not set, so `${{{name}}}` stays as it is"));
            Ok(())
        };
        expand(&text, |name| sources.for_files(name), keep).unwrap_or_else(|_| text.clone())
    }
}

fn scalar(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Number(_) | Value::Bool(_) => Some(value.to_string()),
        Value::Null | Value::Array(_) | Value::Object(_) => None,
    }
}

fn pairs(table: &Value) -> impl Iterator<Item = (String, String)> {
    table.as_object().into_iter().flatten().filter_map(|(name, value)| Some((name.clone(), scalar(value)?)))
}

fn variable(owner: &str, name: &str, value: String, source: &str) -> Entry {
    let hidden = sounds_secret(name) && !value.contains("${");
    let value = if hidden { crate::value::MASK.into() } else { value.into() };
    Entry { key: format!("{owner}.{}", one_line(name, 64)), value, source: source.into() }
}

fn seconds(value: &Value) -> Option<Duration> {
    let seconds = value.as_f64().or_else(|| value.as_str()?.trim().parse().ok())?;
    (seconds > 0.0).then(|| Duration::from_secs_f64(seconds.min(86_400.0)))
}

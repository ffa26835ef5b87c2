//! `[mcp.NAME]` and `[[hooks]]`.

use std::{collections::BTreeMap, time::Duration};

use pawl_core::{
    extension::{Hook, HookAction, HookDialect, McpServer, McpTransport, OAuthClient},
    hook::Moment,
};
use serde_json::Value;

use crate::{
    ConfigError,
    keys::Key,
    layers::Layers,
    section::Section,
    value::{Layer, Written},
};

/// The servers that `layer` describes. A description stands alone, so no header goes to another file's address.
pub(crate) fn servers(layers: &Layers, layer: Layer) -> Result<BTreeMap<String, McpServer>, ConfigError> {
    if layers.names(&Key::dotted("mcp")).next().is_none() {
        return Ok(BTreeMap::new());
    }
    let layers = layers.only(layer);
    let described = Section::each(&layers, "mcp").filter_map(|(name, section)| {
        let origin = section.place()?;
        Some(server(&section, name, origin).map(|server| (name.to_owned(), server)))
    });
    described.collect()
}

fn server(section: &Section, name: &str, origin: String) -> Result<McpServer, ConfigError> {
    let transport = match (section.text("command"), section.text("url")) {
        (Some(command), None) if !command.trim().is_empty() => McpTransport::Stdio {
            command,
            args: section.names("args").unwrap_or_default(),
            env: section.table("env"),
            directory: section.text("directory").map(Into::into),
            sandbox: section.is_on("sandbox"),
        },
        (None, Some(url)) => McpTransport::Remote {
            url,
            sse: section.text("transport").map(|transport| transport == "sse"),
            headers: section.table("headers"),
            oauth: OAuthClient {
                client_id: section.text("client_id"),
                client_secret: section.text("client_secret"),
                scopes: section.names("scopes").unwrap_or_default(),
                callback_port: section.optional_number("callback_port").and_then(|port| port.try_into().ok()),
            },
        },
        (_, url) => {
            return Err(ConfigError::Invalid {
                place: origin,
                key: section.key.to_string(),
                expected: "a section with either `command` or `url`".into(),
                found: if url.is_some() { "both" } else { "neither" }.into(),
            });
        }
    };
    Ok(McpServer {
        name: name.into(),
        transport,
        timeout: Duration::from_secs(section.number("timeout_s")),
        origin,
    })
}

/// In the order of the layers, and then of the lines.
pub(crate) fn hooks(layers: &Layers) -> Result<Vec<Hook>, ConfigError> {
    Section::listed(layers, "hooks").iter().map(hook).collect()
}

fn hook(section: &Section) -> Result<Hook, ConfigError> {
    let origin = section.place().unwrap_or_else(|| "the settings".into());
    let missing = |name: &str| {
        let key = section.key.child(name);
        let expected = key.row().map(|row| row.kind.expected()).unwrap_or_default();
        ConfigError::Invalid {
            place: origin.clone(),
            key: key.to_string(),
            expected,
            found: "nothing".into(),
        }
    };
    let on = section.text("on");
    let on = Moment::ALL
        .into_iter()
        .find(|moment| Some(moment.as_str()) == on.as_deref())
        .ok_or_else(|| missing("on"))?;
    let command = section
        .text("command")
        .filter(|command| !command.trim().is_empty())
        .ok_or_else(|| missing("command"))?;
    let matcher = section.text("match").unwrap_or_default();
    if !matcher.is_empty() && ![Moment::BeforeTool, Moment::AfterTool].contains(&on) {
        return Err(ConfigError::Invalid {
            place: origin,
            key: section.key.child("match").to_string(),
            expected: "left out, as only `before_tool` and `after_tool` are about a tool".into(),
            found: format!("given for `{}`", on.as_str()),
        });
    }
    Ok(Hook {
        on,
        matcher,
        action: HookAction::Shell(command),
        timeout: Duration::from_secs(section.number("timeout_s")),
        env: section.table("env"),
        sandbox: section.is_on("sandbox"),
        dialect: HookDialect::Pawl,
        origin,
    })
}

/// The command lines of the hooks and servers among `values`, with no variable expanded.
pub(crate) fn command_lines(values: &[Written]) -> impl Iterator<Item = String> {
    let commands =
        values.iter().filter(|written| ["hooks.*.command", "mcp.*.command"].contains(&written.row.path));
    commands.filter_map(|command| {
        let args = command.key.parent().child("args");
        let args =
            values.iter().find(|written| written.key == args).and_then(|written| written.value.as_array());
        Some(super::scripts::line(
            command.value.as_str()?,
            args.into_iter().flatten().filter_map(Value::as_str),
        ))
    })
}

//! Adds and removes `[mcp.NAME]` in a settings file, and leaves the rest of it as it is.

use std::{io::ErrorKind, path::Path};

use reqwest::Url;
use toml_edit::{Array, DocumentMut, InlineTable, Item, Table, value};

use crate::{McpError, files};

#[derive(Default)]
pub struct NewServer {
    pub name: String,
    /// An address, or a program and its arguments.
    pub target: Vec<String>,
    /// `stdio`, `http` or `sse`. Without it, the target decides.
    pub transport: Option<String>,
    pub env: Vec<(String, String)>,
    pub headers: Vec<(String, String)>,
    pub sandbox: bool,
    pub timeout_s: Option<u32>,
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub callback_port: Option<u16>,
}

pub fn add_entry(file: &Path, server: NewServer) -> Result<(), McpError> {
    let (name, mut document) = (server.name.clone(), read(file)?);
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || matches!(c, '-' | '_')) {
        return Err(McpError::new(format!(
            "{name:?} is no name for a server; use letters, digits, `-` and `_`"
        )));
    }
    let mut section = Table::new();
    section.set_implicit(true);
    let Some(servers) = document.entry("mcp").or_insert(section.into()).as_table_like_mut() else {
        return Err(McpError::new(format!("`mcp` in {} is no table; mend that first", file.display())));
    };
    if servers.contains_key(&name) {
        return Err(McpError::new(format!(
            "{} already has a server `{name}`; `pawl mcp remove {name}` takes it out",
            file.display()
        )));
    }
    servers.insert(&name, table(server)?.into());
    write(file, &document)
}

/// Says whether the file had it.
pub fn remove_entry(file: &Path, name: &str) -> Result<bool, McpError> {
    let mut document = read(file)?;
    let removed =
        document.get_mut("mcp").and_then(Item::as_table_like_mut).and_then(|servers| servers.remove(name));
    if removed.is_some() {
        write(file, &document)?;
    }
    Ok(removed.is_some())
}

fn table(server: NewServer) -> Result<Table, McpError> {
    let NewServer {
        target, transport, env, headers, sandbox, client_id, client_secret, callback_port, ..
    } = server;
    let Some((first, rest)) = target.split_first().filter(|(first, _)| !first.is_empty()) else {
        return Err(McpError::new("give an address, or `--` and a command"));
    };
    let is_address = first.starts_with("http://") || first.starts_with("https://");
    let inline =
        |pairs: Vec<(String, String)>| (!pairs.is_empty()).then(|| value(InlineTable::from_iter(pairs)));
    let fields = if transport.as_deref().map_or(first.contains("://"), |transport| transport != "stdio") {
        if !rest.is_empty() || !(first.contains("${") || is_address && Url::parse(first).is_ok()) {
            return Err(McpError::new("give one address that starts with https:// or http://"));
        }
        if sandbox || !env.is_empty() {
            return Err(McpError::new(
                "--env and --sandbox are for a program; give an address its key with --header",
            ));
        }
        vec![
            ("url", Some(value(first))),
            ("transport", transport.map(value)),
            ("headers", inline(headers)),
            ("client_id", client_id.map(value)),
            // A private key is as good on one line, which the settings demand.
            ("client_secret", client_secret.map(|secret| value(secret.replace(['\r', '\n'], "")))),
            ("callback_port", callback_port.map(|port| value(i64::from(port)))),
        ]
    } else {
        if !headers.is_empty() || client_id.is_some() || client_secret.is_some() || callback_port.is_some() {
            return Err(McpError::new(
                "headers and OAuth are for an address; give a program its keys with --env",
            ));
        }
        vec![
            ("command", Some(value(first))),
            ("args", (!rest.is_empty()).then(|| value(Array::from_iter(rest)))),
            ("env", inline(env)),
            ("sandbox", sandbox.then(|| value(true))),
        ]
    };
    let timeout = ("timeout_s", server.timeout_s.map(|seconds| value(i64::from(seconds))));
    Ok(fields.into_iter().chain([timeout]).filter_map(|(key, item)| Some((key, item?))).collect())
}

fn read(file: &Path) -> Result<DocumentMut, McpError> {
    let unreadable =
        |why: &str| McpError::new(format!("can't read {}: {why}; mend that first", file.display()));
    match std::fs::read_to_string(file) {
        Ok(text) => text.parse().map_err(|error: toml_edit::TomlError| unreadable(error.message())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(DocumentMut::new()),
        Err(error) => Err(unreadable(&error.to_string())),
    }
}

fn write(file: &Path, document: &DocumentMut) -> Result<(), McpError> {
    files::replace(file, document.to_string().as_bytes())
        .map_err(|error| McpError::new(format!("can't write {}: {error}", file.display())))
}

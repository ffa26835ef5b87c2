//! The owner's programs, as settings and plugins describe them.

use std::{collections::BTreeMap, fmt, path::PathBuf, time::Duration};

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::{event::Caller, hook::Moment};

#[derive(Clone, PartialEq, Eq)]
pub struct McpServer {
    pub name: String,
    pub transport: McpTransport,
    /// For connecting, and for each request.
    pub timeout: Duration,
    /// The file that describes it, with the line if that is known.
    pub origin: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum McpTransport {
    Stdio {
        command: String,
        args: Vec<String>,
        /// Besides the few variables that every program needs.
        env: BTreeMap<String, String>,
        /// The default is the workspace.
        directory: Option<PathBuf>,
        sandbox: bool,
    },
    Remote {
        url: String,
        /// `None` tries Streamable HTTP, and then the older SSE transport.
        sse: Option<bool>,
        headers: BTreeMap<String, String>,
        oauth: OAuthClient,
    },
}

/// A client that the user has registered with the server's issuer. Without one, pawl registers itself.
#[derive(Clone, Default, PartialEq, Eq)]
pub struct OAuthClient {
    pub client_id: Option<String>,
    pub client_secret: Option<String>,
    pub scopes: Vec<String>,
    pub callback_port: Option<u16>,
}

#[derive(Clone, PartialEq, Eq)]
pub struct Hook {
    pub on: Moment,
    /// As written; empty matches all. What it is matched against depends on `on` and `dialect`.
    pub matcher: String,
    pub action: HookAction,
    pub timeout: Duration,
    pub env: BTreeMap<String, String>,
    pub sandbox: bool,
    pub dialect: HookDialect,
    /// The file that describes it, with the line if that is known.
    pub origin: String,
}

#[derive(Clone, PartialEq, Eq)]
pub enum HookAction {
    Shell(String),
    /// A program and its arguments, with no shell.
    Program(String, Vec<String>),
    Post {
        url: String,
        headers: BTreeMap<String, String>,
    },
}

/// Whose input, answers and failure rules a hook was written for.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum HookDialect {
    Pawl,
    Claude {
        /// Such as `PreToolUse`.
        event: String,
        /// A permission rule such as `Bash(git *)` that the call must match too.
        only_if: Option<String>,
        /// Nobody waits for it.
        detached: bool,
    },
}

/// The variables of pawl's own that the owner's programs get without asking for them.
pub const INHERITED: &[&str] =
    &["HOME", "LANG", "LC_ALL", "LC_CTYPE", "LOGNAME", "PATH", "SHELL", "TERM", "TMPDIR", "TZ", "USER"];

// Commands, addresses and variables may hold secrets.
impl fmt::Debug for McpServer {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "MCP server {} from {}", self.name, self.origin)
    }
}

impl fmt::Debug for Hook {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        write!(f, "{} hook from {}", self.on.as_str(), self.origin)
    }
}

/// A step in the life of a skill or a plugin.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ExtensionChange {
    pub name: String,
    pub status: ExtensionStatus,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub reason: String,
    /// Where it came from, the hashes of its files and what it was granted, for its keeper alone to read.
    #[serde(default, skip_serializing_if = "Value::is_null")]
    pub detail: Value,
    #[serde(flatten)]
    pub caller: Caller,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum ExtensionStatus {
    Drafted,
    Installed,
    Updated,
    Enabled,
    Disabled,
    Quarantined,
    Removed,
    Loaded,
    Unloaded,
}

//! What a skill may reach, as it is declared, granted and enforced.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_core::{confinement::Confinement, policy::matches_host, secrets::Secrets, tool::ToolContext};
use pawl_fetch::Exchange;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Capabilities {
    /// Files and folders: relative to the workspace, absolute, or starting with `~/`.
    pub read: Vec<String>,
    /// Likewise. They may be read too.
    pub write: Vec<String>,
    /// Patterns such as `*.example.com`.
    pub hosts: Vec<String>,
    /// The names of variables whose values are secret.
    pub credentials: Vec<String>,
    /// The names of other variables.
    pub env: Vec<String>,
}

/// What the user gives a skill.
#[derive(Clone, Default)]
pub struct Grant {
    /// What they agreed to. Whatever else the manifest declares is withheld.
    pub capabilities: Capabilities,
    /// pawl's environment. Only the variables that are declared and granted are kept.
    pub variables: BTreeMap<String, String>,
}

impl Capabilities {
    /// Each capability in words for a person.
    pub fn lines(&self) -> Vec<String> {
        let place = |path: &String| match path.as_str() {
            "." => "the whole workspace".to_owned(),
            _ if path.starts_with(['/', '~']) => path.clone(),
            _ => format!("{path} in the workspace"),
        };
        let host = |host: &String| if host == "*" { "any host".to_owned() } else { host.clone() };
        (self.read.iter().map(|path| format!("read {}", place(path))))
            .chain(self.write.iter().map(|path| format!("read and write {}", place(path))))
            .chain(self.hosts.iter().map(|name| format!("connect to {}", host(name))))
            .chain(self.credentials.iter().map(|name| format!("use the credential {name}")))
            .chain(self.env.iter().map(|name| format!("see the variable {name}")))
            .collect()
    }

    /// Those that `granted` has too.
    #[must_use]
    pub fn within(&self, granted: &Self) -> Self {
        let both = |own: &[String], other: &[String]| {
            own.iter().filter(|entry| other.contains(entry)).cloned().collect()
        };
        Self {
            read: both(&self.read, &granted.read),
            write: both(&self.write, &granted.write),
            hosts: both(&self.hosts, &granted.hosts),
            credentials: both(&self.credentials, &granted.credentials),
            env: both(&self.env, &granted.env),
        }
    }
}

/// One skill with what it has been given.
pub(crate) struct Skill {
    pub name: String,
    pub folder: PathBuf,
    pub may: Capabilities,
    pub variables: BTreeMap<String, String>,
}

impl Skill {
    pub fn new(name: &str, folder: &Path, declared: &Capabilities, grant: Grant) -> Self {
        let Grant { capabilities, mut variables } = grant;
        let may = declared.within(&capabilities);
        variables.retain(|name, _| may.credentials.contains(name) || may.env.contains(name));
        Self { name: name.into(), folder: folder.into(), may, variables }
    }

    /// The user's confinement with the skill's paths in place of the user's.
    pub fn confinement(&self, cx: &ToolContext) -> Arc<Confinement> {
        let bare = Confinement {
            unsandboxed: false,
            read: Vec::new(),
            write: Vec::new(),
            env: Vec::new(),
            ..Confinement::clone(&cx.confinement)
        };
        let resolve = |path: &String| match Path::new(path).strip_prefix("~") {
            Ok(rest) => bare.user_home.as_ref().map(|home| home.join(rest)),
            Err(_) => Some(cx.workspace.join(path)),
        };
        // Naming a credential's own path would open it, which only the user's settings may do.
        let closed = cx.confinement.closed();
        let paths = |declared: &[String]| -> Vec<PathBuf> {
            declared.iter().filter_map(resolve).filter(|path| !closed.contains(path)).collect()
        };
        let (mut read, write) = (paths(&self.may.read), paths(&self.may.write));
        read.push(self.folder.clone());
        Arc::new(Confinement { read, write, ..bare })
    }

    pub fn reaches(&self, host: &str, port: u16) -> bool {
        self.may.hosts.iter().any(|pattern| matches_host(pattern, host, port))
    }

    /// A variable that pawl knows to be secret is a credential, under whichever key it was declared.
    pub fn is_credential(&self, name: &String, cx: &ToolContext) -> bool {
        let is_secret =
            |value: &String| self.may.credentials.contains(name) || cx.secrets.occur_in(value.as_bytes());
        self.variables.get(name).is_some_and(is_secret)
    }

    /// Masks its credentials, also as a server may repeat them.
    pub fn secrets(&self, cx: &ToolContext) -> Secrets {
        let secret = self.variables.iter().filter(|(name, _)| self.is_credential(name, cx));
        Secrets::new(
            secret
                .flat_map(|(name, value)| Exchange::spellings(value.trim()).map(|form| (name.clone(), form))),
        )
    }

    /// Says that the skill may not do `what`, for want of an entry under `key`.
    pub fn lacks(&self, what: &str, key: &str) -> String {
        format!(
            "the skill `{}` may not {what}: that is not among its capabilities. Its author can add it to \
             `{key}` under [capabilities] in skill.toml, and the user must then grant it",
            self.name
        )
    }
}

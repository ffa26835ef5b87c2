//! What the journal says of skills and plugins: a fold over one stream.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use pawl_core::{
    event::{Event, Record},
    extension::ExtensionStatus,
};
use pawl_programs::Capabilities;
use serde::{Deserialize, Serialize};

use crate::{Kind, Source};

#[derive(Clone, Debug, Default)]
pub struct Ledger {
    pub(crate) seq: u64,
    /// Skills and plugins share their names.
    pub entries: BTreeMap<String, Entry>,
}

#[derive(Clone, Debug, Default)]
pub struct Entry {
    pub status: Status,
    pub reason: String,
    /// `None` for a skill that was found in a folder rather than installed.
    pub package: Option<Package>,
    /// Whether it is a plugin that is in use.
    pub loaded: bool,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Status {
    #[default]
    Enabled,
    Disabled,
    Quarantined,
}

/// What the user agreed to install.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Package {
    pub kind: Kind,
    pub version: String,
    pub description: String,
    pub source: Source,
    pub sha256: String,
    /// What it may do, one thing to a line.
    pub capabilities: Vec<String>,
    pub programs: Vec<Granted>,
}

/// One `skill.toml` of a package.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Granted {
    /// Relative to the package's.
    pub folder: PathBuf,
    pub tools: Vec<String>,
    pub capabilities: Capabilities,
}

impl Status {
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Enabled => "enabled",
            Self::Disabled => "disabled",
            Self::Quarantined => "quarantined",
        }
    }
}

impl Package {
    pub fn tools(&self) -> impl Iterator<Item = &str> {
        self.programs.iter().flat_map(|program| &program.tools).map(String::as_str)
    }

    /// Each version has a folder of its own, so that one event switches from the old to the new.
    pub fn folder(&self, home: &Path, name: &str) -> PathBuf {
        let shelf = if self.kind == Kind::Plugin { "plugins" } else { "skills" };
        home.join(shelf).join(format!("{name}@{:.12}", self.sha256))
    }
}

impl Entry {
    pub fn is_plugin(&self) -> bool {
        self.package.as_ref().is_some_and(|package| package.kind == Kind::Plugin)
    }

    /// Why `name` can't be used, if that is so.
    pub(crate) fn bar(&self, name: &str) -> Option<String> {
        match self.status {
            Status::Enabled => None,
            Status::Disabled => {
                Some(format!("`{name}` is disabled; `pawl skills enable {name}` turns it on"))
            }
            Status::Quarantined => {
                let mend = if self.package.is_some() { "update" } else { "enable" };
                Some(format!(
                    "`{name}` is in quarantine ({}); `pawl skills {mend} {name}` ends that",
                    self.reason
                ))
            }
        }
    }
}

impl Ledger {
    pub fn installed(&self) -> impl Iterator<Item = (&str, &Entry, &Package)> {
        self.entries.iter().filter_map(|(name, entry)| Some((name.as_str(), entry, entry.package.as_ref()?)))
    }

    /// The names and folders of the plugins that are in use.
    pub fn plugins<'a>(&'a self, home: &'a Path) -> impl Iterator<Item = (&'a str, PathBuf)> {
        let loaded = self.installed().filter(|(_, entry, _)| entry.loaded && entry.status == Status::Enabled);
        loaded.map(move |(name, _, package)| (name, package.folder(home, name)))
    }

    pub(crate) fn apply(&mut self, record: Record) {
        self.seq = record.seq;
        let (Event::SkillChanged(change) | Event::PluginChanged(change)) = record.event else { return };
        let mut entry = self.entries.remove(&change.name).unwrap_or_default();
        match change.status {
            ExtensionStatus::Drafted => {}
            ExtensionStatus::Removed => return,
            ExtensionStatus::Installed | ExtensionStatus::Updated => {
                entry.package = serde_json::from_value(change.detail).ok();
                if entry.status == Status::Quarantined || change.status == ExtensionStatus::Installed {
                    (entry.status, entry.reason) = Default::default();
                }
            }
            ExtensionStatus::Enabled => (entry.status, entry.reason) = (Status::Enabled, change.reason),
            ExtensionStatus::Disabled => (entry.status, entry.reason) = (Status::Disabled, change.reason),
            ExtensionStatus::Quarantined => {
                (entry.status, entry.reason) = (Status::Quarantined, change.reason)
            }
            ExtensionStatus::Loaded => entry.loaded = true,
            ExtensionStatus::Unloaded => entry.loaded = false,
        }
        self.entries.insert(change.name, entry);
    }
}

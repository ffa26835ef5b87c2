//! What the process was started with, and the folders that follow from it.

use std::{
    collections::BTreeMap,
    fmt,
    path::{Path, PathBuf},
};

use pawl_core::standing::Fingerprint;

use crate::ConfigError;

/// Everything that settings depend on, apart from files.
#[derive(Clone, Default)]
pub struct Sources {
    pub env: BTreeMap<String, String>,
    /// The workspace, where `pawl.toml` is looked for.
    pub directory: PathBuf,
    pub flags: Vec<Flag>,
    /// The workspace's files as they were when the user trusted it.
    pub trusted: Option<Fingerprint>,
    /// Stands for `config.toml`.
    pub settings: Option<String>,
    /// The names of the chat channels that the program brings, in lower case.
    pub channels: Vec<String>,
}

/// A command-line flag that gives a setting.
#[derive(Clone)]
pub struct Flag {
    /// As typed, such as `--max-turns`.
    pub name: &'static str,
    /// The setting, such as `limits.turns`.
    pub key: &'static str,
    pub value: String,
}

/// The absolute path of `PAWL_HOME`, by default `~/.pawl`. The folder need not exist.
pub fn home(sources: &Sources) -> Result<PathBuf, ConfigError> {
    sources.resolve(sources.variable("PAWL_HOME").unwrap_or("~/.pawl"), &sources.directory)
}

impl Sources {
    /// An empty variable counts as unset.
    pub(crate) fn variable(&self, name: &str) -> Option<&str> {
        self.env.get(name).map(String::as_str).filter(|value| !value.trim().is_empty())
    }

    /// What `${NAME}` means in a file.
    pub(crate) fn for_files(&self, name: &str) -> Option<&str> {
        match name {
            "PAWL_WORKSPACE" | "CLAUDE_PROJECT_DIR" => self.directory.to_str(),
            _ => self.env.get(name).map(String::as_str),
        }
    }

    pub(crate) fn user_folder(&self) -> Option<&Path> {
        self.variable("HOME").or_else(|| self.variable("USERPROFILE")).map(Path::new)
    }

    /// The absolute form of `path`, which may start with `~/` or be relative to `base`.
    pub(crate) fn resolve(&self, path: &str, base: &Path) -> Result<PathBuf, ConfigError> {
        let path = match Path::new(path).strip_prefix("~").ok() {
            Some(rest) => base.join(self.user_folder().ok_or(ConfigError::NoHome)?).join(rest),
            None => base.join(path),
        };
        match std::path::absolute(&path) {
            Ok(absolute) => Ok(absolute.components().collect()),
            Err(error) => Err(ConfigError::Unreadable { path, cause: error.to_string() }),
        }
    }
}

impl fmt::Debug for Sources {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let Self { env: _, directory, flags, trusted: _, settings: _, channels: _ } = self;
        f.debug_struct("Sources").field("directory", directory).field("flags", flags).finish_non_exhaustive()
    }
}

impl fmt::Debug for Flag {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("Flag").field("name", &self.name).field("key", &self.key).finish_non_exhaustive()
    }
}

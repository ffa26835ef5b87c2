//! Where a skill or plugin comes from.

use std::{
    fmt,
    fs::File,
    io::Read,
    path::{Path, PathBuf},
};

use serde::{Deserialize, Serialize};

use crate::{
    Error,
    registry::check_sha256,
    tree::{MAX_BYTES, Tree, sha256},
};

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Source {
    Folder(PathBuf),
    Archive(PathBuf),
    Git(String),
    /// `NAME` or `NAME@VERSION`.
    Registry(String),
}

impl Source {
    /// With a registry set, a bare name is always of that, so that no folder of a stranger's can stand in for it.
    pub fn parse(typed: &str, directory: &Path, has_registry: bool) -> Result<Self, Error> {
        let path = directory.join(typed).canonicalize();
        let address = typed.split('#').next().unwrap_or_default();
        let is_archive = [".tar.gz", ".tgz"].iter().any(|ending| typed.ends_with(ending));
        if typed.trim().is_empty() {
            return Err(Error::new("name a folder, an archive, a git URL or a skill of the registry"));
        } else if address.contains(':') && path.is_err() {
            let login =
                address.split_once("://").and_then(|(_, rest)| rest.split('/').next()?.split_once('@'));
            return match login {
                Some((login, _)) if address.starts_with("http") || login.contains(':') => Err(Error::new(
                    "the address holds a login, which would be recorded; give that to a git credential helper",
                )),
                _ if is_archive => Err(Error::new("download the archive first, and name the file")),
                _ => Ok(Self::Git(typed.into())),
            };
        } else if !typed.contains('/')
            && !typed.starts_with('.')
            && !is_archive
            && (has_registry || path.is_err())
        {
            return Ok(Self::Registry(typed.into()));
        }
        let path = path.map_err(|error| Error::new(format!("{error}; check the path")))?;
        let is_manifest = ["SKILL.md", "skill.toml", "plugin.toml"].iter().any(|name| path.ends_with(name));
        Ok(match path.parent() {
            Some(folder) if is_manifest => Self::Folder(folder.into()),
            _ if path.is_file() => Self::Archive(path),
            _ => Self::Folder(path),
        })
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match self {
            Self::Folder(path) | Self::Archive(path) => path.display().fmt(f),
            Self::Git(url) => f.write_str(url),
            Self::Registry(name) => write!(f, "{name} in the registry"),
        }
    }
}

pub(crate) fn read_archive(path: &Path, expected: Option<&str>) -> Result<Tree, Error> {
    let mut archive = Vec::new();
    if File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut archive)? as u64 > MAX_BYTES {
        return Err(Error::new(format!("it is larger than {} MiB; leave some files out", MAX_BYTES >> 20)));
    }
    expected.map_or(Ok(()), |expected| check_sha256(&sha256(&archive), expected))?;
    Tree::unpack(&archive)
}

//! The one way from a path that a model names to the file system.
//!
//! Invariants: links are followed once, when a call is judged. From then on a [`Place`] is reached from
//! folder handles that follow none, so a call acts where it was cleared to or fails. Nothing but a
//! regular file is ever opened for its content, so no call waits on a pipe or device.

mod bounds;
mod entry;
mod folder;
mod fresh;
mod guarded;
mod ignored;
mod judge;
mod look;
mod replace;
mod walk;
mod whole;

use std::{
    ffi::OsStr,
    fmt, io,
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_core::{
    text::{nearest, one_line},
    tool::{ToolContext, ToolError},
};
use pawl_paths::Trail;
use rustix::fs::FileType;

use self::bounds::Bounds;
pub use self::{
    entry::{Entry, Kind, MAX_ENTRIES},
    folder::{Folder, Opened},
    fresh::NewFile,
    guarded::small_text,
    judge::Target,
    look::Look,
    replace::{MAX_FILE, Saved, new_file_mode, temporary},
    whole::WholeFile,
};

/// How many names of a folder are compared with a missing one.
const MAX_CANDIDATES: usize = 5000;

/// Does disk work on another thread, so that calls overlap and the runtime stays responsive.
pub async fn blocking<T: Send + 'static>(
    work: impl FnOnce() -> Result<T, ToolError> + Send + 'static,
) -> Result<T, ToolError> {
    tokio::task::spawn_blocking(work).await?
}

/// An absolute path without links, which need not exist. It is displayed relative to the workspace if it lies within.
#[derive(Clone)]
pub struct Place {
    bounds: Arc<Bounds>,
    path: PathBuf,
}

#[derive(Debug, thiserror::Error)]
pub enum DiskError {
    #[error("`{place}` does not exist; {advice}")]
    Missing { place: String, advice: String },
    #[error(
        "`{place}` is closed to tools, as it may hold credentials, and no approval opens it. Go on without it"
    )]
    Closed { place: String },
    #[error(
        "`{place}` belongs to an installed skill or plugin, which no tool may change. Copy it into the workspace"
    )]
    Installed { place: String },
    #[error("`{place}` is {kind}, not a regular file; name a file")]
    NotAFile { place: String, kind: &'static str },
    #[error("`{place}` is read-only; nothing changed. If it is meant to change, make it writable first")]
    ReadOnly { place: String },
    #[error("`{place}` is or would be over {} MB, the limit for `write` and `edit`; use `shell`", MAX_FILE >> 20)]
    TooLarge { place: String },
    #[error(
        "`{place}` holds over {MAX_ENTRIES} files, or is too deep, for one call; take a part of it, or use `shell`"
    )]
    TooMany { place: String },
    #[error("`{place}` was changed by something else meanwhile, and is left as it is. Read it again")]
    Changed { place: String },
    #[error("can't {action} `{place}`: {source}")]
    Io { action: &'static str, place: String, source: io::Error },
}

impl Place {
    /// The place that the call was judged by.
    pub fn cleared(cx: &ToolContext) -> Result<Self, ToolError> {
        Self::cleared_by(cx, &cx.assessed)
    }

    /// Likewise, for a call that keeps the memos of several places in its own.
    pub fn cleared_by(cx: &ToolContext, memo: &serde_json::Value) -> Result<Self, ToolError> {
        let path = memo[judge::PATH].as_str().map(Path::new).filter(|path| path.is_absolute());
        let path = path.ok_or_else(|| ToolError::new("no path was cleared for this call; call again"))?;
        Self::cleared_at(cx, path)
    }

    /// A path from the journal, which was judged before it went there.
    pub fn cleared_at(cx: &ToolContext, path: &Path) -> Result<Self, ToolError> {
        let place = Self { bounds: Bounds::of(cx), path: path.into() };
        // The settings may have changed while the call waited.
        if place.bounds.is_closed_name(path) {
            return Err(DiskError::Closed { place: place.to_string() }.into());
        }
        Ok(place)
    }

    fn join(&self, name: &OsStr) -> Self {
        self.at(if name == "." { self.path.clone() } else { self.path.join(name) })
    }

    fn at(&self, path: PathBuf) -> Self {
        Self { bounds: self.bounds.clone(), path }
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    pub fn is_inside(&self) -> bool {
        self.bounds.is_inside(&self.path)
    }

    /// Whether it may be read without asking.
    pub fn is_readable(&self) -> bool {
        self.bounds.readable_around(&self.path).is_some()
    }

    /// Where `link` leads and what is there, if a call that is cleared for this folder may know.
    fn follow(&self, link: &Self) -> Option<(Self, FileType)> {
        let Trail { end: path, links } = Trail::new(link.path.parent()?, link.name().as_ref())?;
        let cleared = path.starts_with(&self.path) || self.bounds.is_inside(&path);
        if !cleared || links.iter().chain([&path]).any(|path| self.bounds.is_closed(path)) {
            return None;
        }
        let target = self.at(path);
        let kind = target.parent().ok()??.kind(target.name()).ok()?;
        Some((target, kind))
    }

    pub fn missing(&self) -> DiskError {
        let advice = match self.likely_meant() {
            Some(near) => format!("did you mean `{near}`?"),
            None => "find the path with `glob`".into(),
        };
        DiskError::Missing { place: self.to_string(), advice }
    }

    /// This path with each missing part replaced by the nearest name that is there. Only folders that
    /// may be read without asking are looked into.
    fn likely_meant(&self) -> Option<Self> {
        let root = self.bounds.readable_around(&self.path)?;
        let mut place = self.at(root.into());
        for part in self.path.strip_prefix(root).ok()? {
            let Opened::Folder(folder) = place.open_if_there().ok()?? else { return None };
            place = if folder.kind(part).is_ok() {
                place.join(part)
            } else {
                let entries = folder.entries().ok()?;
                let names = entries.iter().take(MAX_CANDIDATES).filter_map(|(name, _)| name.to_str());
                place.join(nearest(part.to_str()?, names)?.as_ref())
            };
        }
        (place.path != self.path).then_some(place)
    }

    pub fn changed(&self) -> DiskError {
        DiskError::Changed { place: self.to_string() }
    }

    fn not_a_file(&self, kind: &'static str) -> DiskError {
        DiskError::NotAFile { place: self.to_string(), kind }
    }

    fn failed(&self, action: &'static str, source: io::Error) -> DiskError {
        DiskError::Io { action, place: one_line(&self.to_string(), 300), source }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.path.strip_prefix(&self.bounds.workspace).unwrap_or(&self.path) {
            root if root.as_os_str().is_empty() => f.write_str("."),
            path => path.display().fmt(f),
        }
    }
}

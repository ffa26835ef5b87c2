//! What a confined command sees of the file system: an allow list, less what is closed.
//!
//! Invariant: every path here is real, and none was reached through a link that a command could
//! have made.

use std::{
    fs::{self, File},
    io::{self, Read},
    os::unix::{ffi::OsStrExt, fs::MetadataExt},
    path::{Path, PathBuf},
};

use pawl_core::commands::Sandbox;
use pawl_paths::{Trail, follow, make_folder};
use rustix::fs::{Mode, OFlags};

use super::{Variables, git, toolchains};

/// How much of a file of settings is read.
const MAX_TEXT: u64 = 256 * 1024;

/// A command may swap a file for a pipe at any time, and must not make its supervisor wait.
const READING: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(OFlags::CLOEXEC);

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Access {
    Hidden,
    Read,
    Write,
}

pub struct View {
    /// A path has the access of the last entry that holds it. Parents come first.
    pub layers: Vec<(PathBuf, Access)>,
    /// The links that lead to the layers, by where they really lie.
    pub links: Vec<PathBuf>,
    /// What is closed and lies in a layer, or may come to, as people name it.
    pub closed: Vec<PathBuf>,
    /// What commands could write, in this mode or another.
    pub changeable: Vec<PathBuf>,
    /// The workspace's git directory, where that lies outside it.
    pub git: Option<PathBuf>,
    /// The work tree that the workspace belongs to, or else the workspace.
    pub top: PathBuf,
    pub workspace: PathBuf,
    pub home: Option<PathBuf>,
    pub temp: PathBuf,
    /// The workspace's own caches and installed packages.
    pub caches: PathBuf,
}

pub fn is_within(path: &Path, folders: &[PathBuf]) -> bool {
    folders.iter().any(|folder| path.starts_with(folder))
}

impl View {
    /// `temp` lies among the records of jobs, which are closed too.
    pub fn new(directory: &Path, sandbox: &Sandbox, variables: &Variables, temp: &Path) -> io::Result<Self> {
        let confinement = &sandbox.confinement;
        let Trail { end: workspace, links } = follow(directory);
        let named = confinement.closed().into_iter().chain(temp.parent().map(Path::to_owned));
        let named: Vec<_> = named.chain(unlisted_secrets()).filter(|path| path.is_absolute()).collect();
        let closed: Vec<_> = named.iter().map(|path| follow(path).end).collect();
        let is_swapped =
            workspace != directory && directory.iter().any(|part| part == pawl_core::confinement::WORKTREES);
        if closed.contains(&workspace) || workspace.parent().is_none() || is_swapped {
            let workspace = workspace.display();
            return Err(io::Error::other(format!(
                "{workspace} can't be opened to commands; work in another folder"
            )));
        }
        let guest = sandbox.guest.as_ref();
        let owner =
            [workspace.as_os_str().as_bytes()].into_iter().chain(guest.map(|guest| guest.name.as_bytes()));
        let name = blake3::hash(&Vec::from_iter(owner).join(&0)).to_hex();
        let temp = if guest.is_some() { temp.join(&name[..24]) } else { temp.to_owned() };
        let caches = std::path::absolute(confinement.pawl_home.join("caches").join(&name[..24]))?;
        for folder in [&caches, &temp.join("tmp"), &temp.join("var")] {
            make_folder(folder)?;
        }
        let home = confinement.user_home.as_deref().map(follow).filter(|home| home.end.parent().is_some());
        let mut view = Self {
            layers: Vec::new(),
            links: links.into_iter().chain(home.iter().flat_map(|home| home.links.clone())).collect(),
            closed: Vec::new(),
            changeable: confinement
                .write
                .iter()
                .map(|path| follow(path).end)
                .chain([workspace.clone()])
                .collect(),
            git: None,
            top: workspace.clone(),
            workspace,
            home: home.map(|home| home.end),
            temp: temp.canonicalize()?,
            caches: caches.canonicalize()?,
        };

        let write = if sandbox.read_only { Access::Read } else { Access::Write };
        let sees_workspace = guest.is_none_or(|guest| guest.sees_directory);
        if sees_workspace {
            // An agent's workspace may lie in pawl's home, which stays closed around it.
            view.add([(view.workspace.clone(), write)]);
            if let Some(repository) = git::find(&view) {
                (view.top, view.git) = (repository.top, repository.directory);
                view.changeable.extend(view.git.clone());
            }
        }
        let writable = confinement.write.iter().chain(&view.git).map(|path| (path.clone(), write));
        let readable = confinement.read.iter().chain(sees_workspace.then_some(&view.top));
        let chosen: Vec<_> = writable.chain(readable.map(|path| (path.clone(), Access::Read))).collect();
        for (path, access) in &chosen {
            view.open(path, *access, &closed);
        }
        let home = view.home.clone().filter(|home| view.access(home) == Access::Hidden);
        view.add(home.clone().map(|home| (home, Access::Hidden)));
        for path in toolchains::find(variables, view.home.as_deref()) {
            let holds_home = |home: &PathBuf| path.exists() && *home == follow(&path).end;
            if !home.as_ref().is_some_and(holds_home) {
                view.open(&path, Access::Read, &closed);
            }
        }
        if !sees_workspace {
            view.open_only(&chosen, &closed)?;
        }

        let shown = named
            .into_iter()
            .zip(closed)
            .filter(|(name, end)| view.access(end) != Access::Hidden || is_within(name, &view.changeable));
        let (named, closed): (Vec<_>, Vec<_>) = shown.unzip();
        view.closed = named;
        view.add(closed.into_iter().map(|path| (path, Access::Hidden)));
        let installed =
            confinement.installed(|path| follow(path).end).into_iter().filter(|path| path.is_dir());
        view.add(installed.map(|path| (path, Access::Read)));
        view.add([(view.caches.clone(), write), (view.temp.join("tmp"), Access::Write)]);
        Ok(view)
    }

    /// Leaves nothing of the workspace but what is `chosen`, and makes the folders to write in that are missing.
    fn open_only(&mut self, chosen: &[(PathBuf, Access)], closed: &[PathBuf]) -> io::Result<()> {
        let workspace = self.workspace.clone();
        let is_covered = |path| self.trusted(path).is_some_and(|trail| workspace.starts_with(trail.end));
        if !chosen.iter().any(|(path, _)| is_covered(path)) && self.home.as_ref() != Some(&workspace) {
            self.add([(workspace.clone(), Access::Hidden)]);
        }
        let within: Vec<_> = closed.iter().filter(|path| path.starts_with(&workspace)).cloned().collect();
        for (path, access) in chosen {
            let Trail { end, links } = follow(path);
            let closed = if end.starts_with(&workspace) { &within } else { closed };
            let is_planted = links.iter().any(|link| is_within(link, &self.changeable));
            if *access == Access::Write && !is_planted && !is_within(&end, closed) && !end.exists() {
                fs::create_dir_all(&end)?;
            }
            self.open(path, *access, closed);
        }
        Ok(())
    }

    pub fn access(&self, path: &Path) -> Access {
        // Real paths can be compared as bytes, which is several times faster.
        let path = path.as_os_str().as_bytes();
        let holds =
            |layer: &Path| matches!(path.strip_prefix(layer.as_os_str().as_bytes()), Some([] | [b'/', ..]));
        self.layers.iter().rfind(|(layer, _)| holds(layer)).map_or(Access::Hidden, |(_, access)| *access)
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.access(path) == Access::Write
    }

    /// Whether commands can list the folder that `path` lies in.
    pub fn shows(&self, path: &Path) -> bool {
        path.parent().is_some_and(|parent| self.access(parent) != Access::Hidden)
    }

    /// The start of a regular file, unless a command may have chosen which.
    pub fn read_trusted(&self, path: &Path) -> Option<String> {
        let end = self.trusted(path).map(|trail| trail.end).filter(|end| end.is_file())?;
        #[cfg(target_os = "linux")]
        let file = {
            use rustix::fs::{CWD, ResolveFlags, openat2};
            openat2(CWD, end, READING, Mode::empty(), ResolveFlags::NO_SYMLINKS)
        };
        #[cfg(not(target_os = "linux"))]
        let file = rustix::fs::open(end, READING | OFlags::NOFOLLOW, Mode::empty());
        text_of(file.ok()?.into())
    }

    /// Where an existing path leads, unless a command may have chosen that.
    fn trusted(&self, path: &Path) -> Option<Trail> {
        let trail = (path.is_absolute() && path.exists()).then(|| follow(path))?;
        (!trail.links.iter().any(|link| is_within(link, &self.changeable))).then_some(trail)
    }

    fn open(&mut self, path: &Path, access: Access, closed: &[PathBuf]) {
        let Some(Trail { end, links }) = self.trusted(path).filter(|trail| !is_within(&trail.end, closed))
        else {
            return;
        };
        self.links.extend(links);
        if end.parent().is_none() {
            // These are the sandbox's own, or hold the host's sockets.
            let own = |path: &PathBuf| {
                ["/dev", "/proc", "/run", "/sys", "/tmp"].iter().any(|own| path == Path::new(own))
            };
            return children(&end)
                .filter(|path| !own(path))
                .for_each(|path| self.open(&path, access, closed));
        }
        if self.access(&end) < access {
            self.layers.retain(|(layer, held)| !(layer.starts_with(&end) && *held == Access::Read));
            self.add([(end, access)]);
        }
    }

    fn add(&mut self, layers: impl IntoIterator<Item = (PathBuf, Access)>) {
        self.layers.extend(layers);
        self.layers.sort_by(|a, b| a.0.cmp(&b.0));
    }
}

/// The start of a regular file. The kernel's own files have no length, and are left alone.
pub fn read_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() > 0)?;
    text_of(rustix::fs::open(path, READING, Mode::empty()).ok()?.into())
}

fn text_of(file: File) -> Option<String> {
    let mut bytes = Vec::new();
    file.take(MAX_TEXT).read_to_end(&mut bytes).ok()?;
    Some(String::from_utf8_lossy(&bytes).into_owned())
}

/// The entries of a folder; none where it can't be read.
pub fn children(folder: &Path) -> impl Iterator<Item = PathBuf> + use<> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

/// Root owns the system's secrets, so it needs no privilege to read them.
fn unlisted_secrets() -> impl Iterator<Item = PathBuf> {
    let entries = rustix::process::geteuid().is_root().then(|| children(Path::new("/etc")));
    entries
        .into_iter()
        .flatten()
        .filter(|path| path.symlink_metadata().is_ok_and(|file| file.mode() & 0o004 == 0))
}

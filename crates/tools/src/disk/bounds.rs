//! Where a path really leads, and what the confinement says about that place.
//!
//! Invariant: what is found here only informs a judgement. Nothing is opened by way of it, so a link
//! that changes meanwhile can make a call fail, but can't lead it elsewhere.

use std::{
    fs::{self, Metadata},
    os::unix::fs::MetadataExt,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use pawl_core::{confinement::Confinement, tool::ToolContext};
use pawl_paths::Trail;

/// How long resolved lists are used, as resolving them takes over a hundred system calls.
const FRESH: Duration = Duration::from_secs(1);
/// These show the memory of the kernel or of processes, as does each process's own folder in `/proc`.
const MEMORY: &[&str] = &[
    "/proc/kcore",
    "/proc/vmcore",
    "/proc/keys",
    "/sys/kernel/debug",
    "/sys/kernel/tracing",
    "/sys/fs/pstore",
    "/sys/firmware",
];

static RECENT: Mutex<Vec<(Instant, Arc<Bounds>)>> = Mutex::new(Vec::new());

/// A confinement with its links resolved.
pub struct Bounds {
    pub workspace: PathBuf,
    pub home: Option<PathBuf>,
    pub confinement: Arc<Confinement>,
    read: Vec<PathBuf>,
    write: Vec<PathBuf>,
    /// Folders in pawl's home that may be read all the same.
    installed: Vec<PathBuf>,
    /// The closed paths, folded, and those of them that don't lie above the workspace.
    closed: Vec<PathBuf>,
    closed_within: Vec<PathBuf>,
    closed_identities: Vec<(u64, u64)>,
}

impl Bounds {
    pub fn of(cx: &ToolContext) -> Arc<Self> {
        let mut recent = RECENT.lock().unwrap_or_else(PoisonError::into_inner);
        recent.retain(|(made, _)| made.elapsed() < FRESH);
        let fits =
            |bounds: &&Arc<Self>| bounds.workspace == cx.workspace && bounds.confinement == cx.confinement;
        if let Some(bounds) = recent.iter().map(|(_, bounds)| bounds).find(fits) {
            return bounds.clone();
        }
        let bounds = Arc::new(Self::new(&cx.workspace, &cx.confinement));
        recent.push((Instant::now(), bounds.clone()));
        bounds
    }

    fn new(workspace: &Path, confinement: &Arc<Confinement>) -> Self {
        let home = confinement.user_home.as_ref().and_then(|home| Trail::new(workspace, home));
        let mut this = Self {
            workspace: workspace.into(),
            home: home.map(|trail| trail.end),
            confinement: confinement.clone(),
            read: Vec::new(),
            write: Vec::new(),
            installed: Vec::new(),
            closed: Vec::new(),
            closed_within: Vec::new(),
            closed_identities: Vec::new(),
        };
        for named in confinement.closed() {
            let path = this.trail(&named).map_or(named, |trail| trail.end);
            this.closed_identities.extend(fs::symlink_metadata(&path).as_ref().map(identity));
            this.closed.push(fold(&path));
        }
        this.installed =
            confinement.installed(|path| this.trail(path).map(|trail| trail.end).unwrap_or_default());
        this.closed.extend(MEMORY.iter().map(PathBuf::from));
        let folded = fold(workspace);
        this.closed_within = this.closed.iter().filter(|path| path.starts_with(&folded)).cloned().collect();
        if fs::symlink_metadata(workspace).is_ok_and(|metadata| this.is_closed_file(&metadata)) {
            this.closed_within.push(folded);
        }
        let [read, write] = [&confinement.read, &confinement.write]
            .map(|paths| Vec::from_iter(paths.iter().filter_map(|path| this.trail(path))));
        // A command could point a link of its own anywhere.
        let planted = |link: &PathBuf| {
            link.starts_with(workspace) || write.iter().any(|trail| link.starts_with(&trail.end))
        };
        [this.read, this.write] = [&read, &write].map(|trails| {
            let firm = trails.iter().filter(|trail| !trail.links.iter().any(planted));
            firm.map(|trail| trail.end.clone()).collect()
        });
        this
    }

    /// `given` is relative to the workspace, absolute, or starts with `~/`.
    pub fn trail(&self, given: &Path) -> Option<Trail> {
        let named_home = self.confinement.user_home.iter().map(PathBuf::as_path);
        let in_home = named_home.chain([Path::new("~")]).find_map(|home| given.strip_prefix(home).ok());
        match self.home.as_ref().zip(in_home) {
            Some((home, rest)) if !given.starts_with(&self.workspace) => Trail::new(home, rest),
            _ => Trail::new(&self.workspace, given),
        }
    }

    pub fn is_inside(&self, path: &Path) -> bool {
        path.starts_with(&self.workspace)
    }

    /// The folder around `path` in which everything may be read without asking.
    pub fn readable_around(&self, path: &Path) -> Option<&Path> {
        let mut roots =
            [&self.workspace].into_iter().chain(&self.read).chain(&self.write).chain(&self.installed);
        roots.find(|root| path.starts_with(root)).map(PathBuf::as_path)
    }

    /// Whether the confinement's `read` or `write` covers `path`.
    pub fn is_named(&self, path: &Path) -> bool {
        self.read.iter().chain(&self.write).any(|root| path.starts_with(root)) || self.is_installed(path)
    }

    pub fn is_installed(&self, path: &Path) -> bool {
        self.installed.iter().any(|root| path.starts_with(root))
    }

    pub fn is_writable(&self, path: &Path) -> bool {
        self.is_inside(path) || self.write.iter().any(|root| path.starts_with(root))
    }

    /// Whether `path`, which holds no links, is closed by its name or as another name of something closed.
    pub fn is_closed(&self, path: &Path) -> bool {
        let is_root = |part: &Path| part == self.workspace || self.installed.iter().any(|root| root == part);
        let mut parts = path.ancestors().take_while(|part| !is_root(part));
        self.is_closed_name(path)
            || parts.any(|part| fs::symlink_metadata(part).is_ok_and(|found| self.is_closed_file(&found)))
    }

    pub fn is_closed_name(&self, path: &Path) -> bool {
        let closed = if self.is_inside(path) { &self.closed_within } else { &self.closed };
        let folded = (!closed.is_empty() && !self.is_installed(path)).then(|| fold(path));
        let in_proc = path.strip_prefix("/proc").ok().and_then(|rest| rest.iter().next());
        in_proc.is_some_and(|name| name.as_encoded_bytes().iter().all(u8::is_ascii_digit))
            || folded.is_some_and(|path| closed.iter().any(|closed| path.starts_with(closed)))
    }

    /// Whether something closed lies in this folder.
    pub fn holds_closed(&self, path: &Path) -> bool {
        let folded = fold(path);
        self.closed.iter().any(|closed| closed.starts_with(&folded))
    }

    pub fn is_closed_file(&self, metadata: &Metadata) -> bool {
        self.closed_identities.contains(&identity(metadata))
    }

    pub fn workspace_is_in_closed_folder(&self) -> bool {
        let folded = fold(&self.workspace);
        self.closed.iter().any(|closed| folded.starts_with(closed))
    }
}

fn identity(metadata: &Metadata) -> (u64, u64) {
    (metadata.dev(), metadata.ino())
}

/// One spelling for the names that some file system takes for the same. By way of capitals, `ſ` is `s`.
pub fn fold(path: &Path) -> PathBuf {
    path.to_string_lossy().to_uppercase().to_lowercase().into()
}

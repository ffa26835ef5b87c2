//! Finds the files in a view that programs outside the sandbox act on, and says how to shield them.
//!
//! Invariant: a look costs a bounded number of system calls, however large the workspace is.

use std::{
    collections::{BTreeMap, HashMap},
    fs::{self, FileType},
    hash::{DefaultHasher, Hash, Hasher},
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    rc::Rc,
    time::SystemTime,
};

use pawl_core::{
    confinement::{GUARDED_IN_GIT, GUARDED_IN_HOME},
    git::Named,
};
use pawl_paths::{Trail, follow};
use rustix::io::Errno;

use super::{
    Variables, git,
    search::{MAX_DEPTH, MAX_ENTRIES, MAX_FOLDERS, Search, Spot, Stamp},
    view::{View, is_within},
};

/// How many entries of guarded folders, and of git's folders of submodules, one look takes in.
const MAX_INNER: usize = 2048;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Shield {
    /// It can't be moved or removed.
    Pin,
    Freeze,
    Hide,
}

/// What was found in one look.
#[derive(Default)]
pub struct Survey {
    pub shields: BTreeMap<PathBuf, Shield>,
    files: BTreeMap<PathBuf, Found>,
}

struct Found {
    /// Changes when the file does.
    state: u64,
    shielded: bool,
}

pub struct Guards {
    /// The closed paths that commands have a hand in, and where the others lead.
    closed: Vec<PathBuf>,
    closed_beyond: Vec<PathBuf>,
    /// The user's start-up files and git settings that commands have a hand in.
    personal: Vec<PathBuf>,
    /// Each `core.hooksPath` of the user's own settings.
    hooks: Vec<PathBuf>,
    /// What commands made themselves, as they left it. A shield would protect nothing of the user's,
    /// and would keep them from setting up a new repository or removing a clone.
    made: HashMap<PathBuf, u64>,
    search: Search,
    last: Option<Last>,
}

/// A survey, which holds for as long as all that it was drawn from stays the same.
struct Last {
    survey: Rc<Survey>,
    spots: Vec<Spot>,
    seen: Vec<(PathBuf, Result<Stamp, Errno>)>,
}

impl Guards {
    pub fn new(view: &View, variables: &Variables) -> Self {
        let in_reach = |path: &PathBuf| {
            let Trail { end, links } = follow(path);
            links.iter().chain([&end]).any(|step| is_within(step, &view.changeable))
        };
        let (closed, beyond): (Vec<_>, Vec<_>) = view.closed.iter().cloned().partition(in_reach);
        let home = view.home.as_deref();
        let Named { files, hooks } = Named::read(
            home.iter().flat_map(|home| git::users(home, variables)),
            home,
            super::view::read_text,
        );
        let start_up = home.iter().flat_map(|home| GUARDED_IN_HOME.iter().map(|name| home.join(name)));
        Self {
            closed,
            closed_beyond: beyond.iter().map(|path| follow(path).end).filter(|end| view.shows(end)).collect(),
            personal: start_up.chain(files).filter(in_reach).collect(),
            hooks,
            made: HashMap::new(),
            search: Search::new(view),
            last: None,
        }
    }

    pub fn survey(&mut self, view: &View) -> Rc<Survey> {
        let (began, spots) = (SystemTime::now(), self.search.spots(view));
        let holds =
            |last: &&Last| last.spots == spots && last.seen.iter().all(|(path, was)| Stamp::of(path) == *was);
        if let Some(last) = self.last.as_ref().filter(holds) {
            return last.survey.clone();
        }
        let mut look =
            Look { view, guards: self, room: MAX_INNER, survey: Survey::default(), seen: Vec::new() };
        look.survey.shields.extend(self.closed_beyond.iter().map(|path| (path.clone(), Shield::Hide)));
        self.closed.iter().for_each(|path| look.shield(path, Shield::Hide));
        self.personal.iter().for_each(|path| look.shield(path, Shield::Freeze));
        view.git.iter().for_each(|directory| look.repository(directory, &view.top));
        spots.iter().for_each(|(folder, name)| look.name(folder, name));

        let (survey, mut seen) = (Rc::new(look.survey), look.seen);
        let settled = seen.iter().flat_map(|(_, stamp)| stamp).all(|stamp| stamp.is_settled(began));
        seen.sort_by(|a, b| a.0.as_os_str().cmp(b.0.as_os_str()));
        seen.dedup();
        self.last = settled.then(|| Last { survey: survey.clone(), spots, seen });
        survey
    }

    /// Leaves to later commands what one command made, until something else changes it.
    pub fn concede(&mut self, before: &Survey, after: &Survey) {
        let made =
            after.files.iter().filter(|(path, _)| before.files.get(*path).is_none_or(|was| !was.shielded));
        let made = made.map(|(path, found)| (path.clone(), found.state)).collect();
        if self.made != made {
            (self.made, self.last) = (made, None);
        }
    }
}

impl Survey {
    /// The files that are new or changed since `earlier`.
    pub fn since<'a>(&'a self, earlier: &'a Self) -> impl Iterator<Item = &'a PathBuf> {
        let differs =
            |path, found: &Found| earlier.files.get(path).is_none_or(|was| was.state != found.state);
        self.files.iter().filter(move |(path, found)| differs(*path, found)).map(|(path, _)| path)
    }
}

struct Look<'a> {
    view: &'a View,
    guards: &'a Guards,
    /// What is left of [`MAX_INNER`].
    room: usize,
    survey: Survey,
    seen: Vec<(PathBuf, Result<Stamp, Errno>)>,
}

impl Look<'_> {
    /// Notes that the survey depends on a file, or on its absence, and gives a digest of its state.
    fn see(&mut self, path: &Path) -> u64 {
        let mut hasher = DefaultHasher::new();
        self.seen.push_mut((path.into(), Stamp::of(path))).1.ok().hash(&mut hasher);
        hasher.finish()
    }

    fn name(&mut self, folder: &Path, name: &str) {
        let path = folder.join(name);
        match name {
            ".git" if path.is_dir() => self.repository(&path, folder),
            ".git" => {
                self.see(&path.join("."));
                self.shield(&path, Shield::Freeze);
                git::named_in(&path, "gitdir:")
                    .iter()
                    .for_each(|directory| self.repository(directory, folder));
            }
            // Git takes such a folder for a repository, even one whose own `.git` is merely damaged.
            "HEAD" if ["refs", "commondir"].iter().any(|name| folder.join(name).exists()) => {
                self.repository(folder, folder);
            }
            "HEAD" => ["refs/.", "commondir"].iter().for_each(|name| _ = self.see(&folder.join(name))),
            _ => self.shield(&path, Shield::Freeze),
        }
    }

    /// A git directory, with the one that it shares. `top` is its work tree.
    fn repository(&mut self, directory: &Path, top: &Path) {
        let common = git::named_in(&directory.join("commondir"), "");
        [directory].into_iter().chain(common.as_deref()).for_each(|directory| self.git(directory, top, 0));
    }

    /// A git directory, with the files that its settings name, its submodules and its work trees.
    fn git(&mut self, directory: &Path, top: &Path, depth: usize) {
        let own = GUARDED_IN_GIT.iter().map(|name| directory.join(name));
        let settings = ["config", "config.worktree"].map(|name| directory.join(name));
        let Named { files, hooks } = Named::read(settings, self.view.home.as_deref(), super::view::read_text);
        let hooks = hooks.iter().chain(&self.guards.hooks).map(|hooks| top.join(hooks));
        let paths: Vec<_> = own.chain(files).chain(hooks).collect();
        paths.iter().for_each(|path| self.shield(path, Shield::Freeze));
        ["modules", "worktrees"].iter().for_each(|name| self.gits(&directory.join(name), depth + 1));
    }

    fn gits(&mut self, folder: &Path, depth: usize) {
        if depth > MAX_DEPTH {
            return;
        }
        let entries = self.entries(folder).into_iter().take(MAX_FOLDERS);
        for directory in entries.filter(|(.., kind)| kind.is_dir()).map(|(_, path, _)| path) {
            // Unlike HEAD, these are shielded, so no command can have removed them.
            if ["config", "commondir"].iter().any(|name| directory.join(name).is_file()) {
                self.git(&directory, &directory, depth);
            } else {
                // A submodule's name may have slashes.
                self.gits(&directory, depth + 1);
            }
        }
    }

    /// Each with the digest of its state.
    fn entries(&mut self, folder: &Path) -> Vec<(u64, PathBuf, FileType)> {
        self.see(&folder.join("."));
        let read = |entry: io::Result<fs::DirEntry>| {
            entry.and_then(|entry| Ok((entry.path(), entry.metadata()?.file_type())))
        };
        let most = MAX_ENTRIES.min(self.room);
        let listed = fs::read_dir(folder).map(|entries| entries.take(most).map(read).collect::<Vec<_>>());
        let listed = listed.unwrap_or_else(|error| vec![Err(error)]);
        if listed.iter().any(is_denied) {
            self.lock(folder);
        }
        let entries: Vec<_> =
            listed.into_iter().flatten().map(|(path, kind)| (self.see(&path), path, kind)).collect();
        self.room -= entries.len();
        entries
    }

    /// Notes a file if it exists, and pins the way to it.
    fn shield(&mut self, path: &Path, shield: Shield) {
        if self.survey.files.contains_key(path) {
            return;
        }
        self.see(path);
        let target = path.metadata();
        if is_denied(&target) {
            return self.lock(path);
        }
        let Ok(metadata) = target.or_else(|_| path.symlink_metadata()) else { return };
        let trail = follow(path);
        let state =
            trail.links.iter().chain([&trail.end]).map(|step| self.see(step)).fold(0, u64::wrapping_add);
        let view = self.view;
        let in_reach = trail.links.iter().chain([&trail.end]).any(|step| view.is_writable(step));
        if shield == Shield::Hide {
            let found = in_reach.then(|| (path.into(), Found { state: 0, shielded: true }));
            self.survey.files.extend(found);
            return self.raise(&trail, view.shows(&trail.end).then_some(shield));
        }
        // A link or a setting that names the whole workspace must not stop all work.
        if !in_reach || view.workspace.starts_with(&trail.end) {
            return;
        }
        let entries = if metadata.is_dir() { self.entries(path) } else { Vec::new() };
        let state = entries.iter().map(|(state, ..)| *state).fold(state, u64::wrapping_add);
        let shielded = self.guards.made.get(path) != Some(&state);
        self.survey.files.insert(path.into(), Found { state, shielded });
        if shielded {
            self.raise(&trail, view.is_writable(&trail.end).then_some(shield));
        }
        // A hook is often a link to a script in the work tree.
        for (_, link, _) in entries.iter().filter(|(_, link, kind)| kind.is_symlink() && !link.is_dir()) {
            self.shield(link, shield);
        }
    }

    /// A command can take the permissions off a folder to hide what is in it, and put them back
    /// later. So the folder that bars the way to `path` is frozen as it is.
    fn lock(&mut self, path: &Path) {
        let Trail { end, links } = follow(path);
        if let Some(folder) = end.ancestors().find(|folder| folder.symlink_metadata().is_ok()) {
            self.see(folder);
            let shield = self.view.is_writable(folder).then_some(Shield::Freeze);
            self.raise(&Trail { end: folder.into(), links }, shield);
        }
    }

    /// Pins the way along a trail, and shields its end.
    fn raise(&mut self, trail: &Trail, shield: Option<Shield>) {
        let ways = trail.links.iter().map(PathBuf::as_path).chain(trail.end.parent());
        let pins = ways.flat_map(Path::ancestors).map(|step| (step, Shield::Pin));
        let pins = pins.filter(|(step, _)| step.parent().is_some_and(|parent| self.view.is_writable(parent)));
        for (path, shield) in pins.chain(shield.map(|shield| (&*trail.end, shield))) {
            if self.survey.shields.get(path) < Some(&shield) && path.symlink_metadata().is_ok() {
                self.survey.shields.insert(path.into(), shield);
            }
        }
    }
}

fn is_denied<T>(outcome: &io::Result<T>) -> bool {
    outcome.as_ref().is_err_and(|error| error.kind() == ErrorKind::PermissionDenied)
}

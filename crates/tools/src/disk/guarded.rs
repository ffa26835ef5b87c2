//! Whether writing a file could make a program run outside the sandbox later.
//!
//! A guarded name may be a link, as when `~/.bashrc` or a git hook is kept in the workspace. Such links
//! are looked for in the home folder and in the folders above the file, never in a whole tree.

use std::{
    fs,
    path::{Path, PathBuf},
};

use pawl_core::{
    confinement::{GUARDED, GUARDED_IN_GIT, GUARDED_IN_HOME},
    git::Named,
};
use pawl_paths::Trail;

use super::bounds::{Bounds, fold};

/// How many names of a guarded folder are looked at.
const MAX_ENTRIES: usize = 2000;
const MAX_SETTINGS: u64 = 1 << 20;

impl Bounds {
    pub fn is_guarded(&self, given: &Path, trail: &Trail) -> bool {
        let in_closed_folder = self.workspace_is_in_closed_folder();
        let by_name = |path: &Path| {
            // The names above such a workspace, `.pawl` among them, say nothing about its files.
            let path = path.strip_prefix(&self.workspace).ok().filter(|_| in_closed_folder).unwrap_or(path);
            self.confinement.is_guarded(path) || self.confinement.is_guarded(&fold(path))
        };
        let written = fold(&trail.end);
        by_name(given)
            || by_name(&trail.end)
            || self.guarded_around(&trail.end).any(|guarded| written.starts_with(fold(&guarded)))
    }

    /// Where the guarded names lead that bear on `path`.
    fn guarded_around<'a>(&'a self, path: &'a Path) -> impl Iterator<Item = PathBuf> + 'a {
        let mut folders: Vec<_> = path.ancestors().skip(1).collect();
        folders.extend(self.workspace.ancestors().take_while(|folder| !path.starts_with(folder)));
        let above = folders.into_iter().flat_map(move |folder| {
            let names = GUARDED.iter().map(PathBuf::from).chain(self.named_by_git(folder));
            Vec::from_iter(names.filter_map(|name| Trail::new(folder, &name)))
        });
        let in_home = self
            .home
            .iter()
            .flat_map(|home| GUARDED_IN_HOME.iter().filter_map(|name| Trail::new(home, Path::new(name))));
        above.chain(in_home).filter(|trail| !self.is_closed_name(&trail.end)).flat_map(
            |Trail { end: path, .. }| {
                let entries = fs::read_dir(&path).into_iter().flatten().take(MAX_ENTRIES).flatten();
                let links = entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_symlink()));
                let targets = links.filter_map(|link| Trail::new(&path, link.file_name().as_ref()));
                Vec::from_iter(targets.map(|trail| trail.end).chain([path.clone()]))
            },
        )
    }

    /// The settings and hooks of the repository at `top`, wherever its `.git` and its settings put them.
    fn named_by_git(&self, top: &Path) -> Vec<PathBuf> {
        let entry = top.join(".git");
        if entry.symlink_metadata().is_err() {
            return Vec::new();
        }
        let named_in =
            |file: &Path, prefix| Some(file.parent()?.join(small_text(file)?.strip_prefix(prefix)?.trim()));
        let directory = named_in(&entry, "gitdir:").unwrap_or(entry);
        let directories = named_in(&directory.join("commondir"), "").into_iter().chain([directory]);
        let own =
            directories.flat_map(|directory| GUARDED_IN_GIT.iter().map(move |name| directory.join(name)));
        let users =
            self.home.iter().flat_map(|home| [home.join(".gitconfig"), home.join(".config/git/config")]);
        let Named { files, hooks } = Named::read(own.chain(users), self.home.as_deref(), small_text);
        [files, hooks].concat()
    }
}

/// The text of a file of git's. Anything but a regular file could block the reader.
pub fn small_text(path: &Path) -> Option<String> {
    path.metadata().ok().filter(|file| file.is_file() && file.len() <= MAX_SETTINGS)?;
    fs::read_to_string(path).ok()
}

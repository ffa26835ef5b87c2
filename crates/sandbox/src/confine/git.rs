//! Finds the parts of a workspace's repository that lie outside it.
//!
//! Invariant: a `.git` file, which anyone may have written, opens only a folder that names it in turn.

use std::path::{Path, PathBuf};

use pawl_core::git::settings;
use pawl_paths::follow;

use super::{
    Variables,
    view::{View, is_within, read_text},
};

pub struct Repository {
    /// Git takes files that it can't see for deleted, so all of it is readable.
    pub top: PathBuf,
    /// Its git directory, where that lies outside the workspace.
    pub directory: Option<PathBuf>,
}

pub fn find(view: &View) -> Option<Repository> {
    // A repository of the whole home folder would open all of that.
    let below_home = |folder: &&Path| !view.home.as_ref().is_some_and(|home| home.starts_with(folder));
    let mut folders =
        view.workspace.ancestors().take_while(below_home).filter(|folder| folder.parent().is_some());
    let top = folders.find(|folder| folder.join(".git").exists())?;
    let entry = top.join(".git");
    let directory = if entry.is_dir() { entry } else { named_by(&entry, top, view)? };
    directory.join("HEAD").is_file().then(|| Repository {
        top: top.into(),
        directory: (!directory.starts_with(&view.workspace)).then_some(directory),
    })
}

/// The common directory of a linked work tree, or the directory of a submodule.
fn named_by(entry: &Path, top: &Path, view: &View) -> Option<PathBuf> {
    let directory = follow(&named_in(entry, "gitdir:")?).end;
    if is_within(&directory, &view.changeable) {
        return None;
    }
    if named_in(&directory.join("gitdir"), "").is_some_and(|back| follow(&back).end == entry) {
        let list = directory.parent().filter(|parent| parent.ends_with("worktrees"))?;
        return list.parent().map(Path::to_owned);
    }
    let config = read_text(&directory.join("config"))?;
    let mut named = settings(&config).filter(|setting| setting.name == "core.worktree");
    named.any(|back| follow(&directory.join(back.value())).end == top).then(|| directory.clone())
}

/// The path that a file such as `.git` or `commondir` holds after `prefix`.
pub fn named_in(file: &Path, prefix: &str) -> Option<PathBuf> {
    Some(file.parent()?.join(read_text(file)?.strip_prefix(prefix)?.trim()))
}

/// The user's files of settings, in the order that git reads them.
pub fn users(home: &Path, variables: &Variables) -> [PathBuf; 2] {
    [
        variables.path("XDG_CONFIG_HOME", home.join(".config")).join("git/config"),
        variables.path("GIT_CONFIG_GLOBAL", home.join(".gitconfig")),
    ]
}

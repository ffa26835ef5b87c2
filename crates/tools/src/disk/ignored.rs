//! The ignore rules of a folder.
//!
//! Invariant: rules are read like any other file, never through a link. Which names they hide would
//! otherwise tell what a file elsewhere holds.

use std::{io::Read, path::Path};

use ignore::gitignore::{Gitignore, GitignoreBuilder, gitconfig_excludes_path};
use pawl_core::text::decode;

use super::{Folder, Opened, Place};

const MAX_RULE_BYTES: u64 = 1 << 20;

pub struct Rules {
    /// Those of `.ignore`, `.gitignore` and `.git/info/exclude`. An earlier kind wins at any depth.
    kinds: [Gitignore; 3],
    is_repository: bool,
}

impl Rules {
    /// `has` says whether the folder may hold a name.
    pub fn of(folder: &Folder, has: impl Fn(&str) -> bool) -> Self {
        let kinds = [".ignore", ".gitignore", ".git/info/exclude"].map(|file| {
            let there = file.split('/').next().is_some_and(&has);
            compile(&folder.place.path, there.then(|| folder.place.join(file.as_ref())))
        });
        Self { kinds, is_repository: has(".git") && folder.kind(".git".as_ref()).is_ok() }
    }

    /// Those of the folders above `place`, the outermost first.
    pub fn above(place: &Place) -> Vec<Self> {
        let inner = place.path.ancestors().filter(|inner| inner.parent().is_some());
        let folders = inner.filter_map(|inner| place.at(inner.into()).parent().ok()?);
        let mut rules: Vec<_> =
            folders.map(|folder| Self::of(&folder, |name| folder.kind(name.as_ref()).is_ok())).collect();
        rules.reverse();
        rules
    }
}

/// The user's rules for all repositories. That file may be a link, unless a command could have made it one.
pub fn global(place: &Place) -> Gitignore {
    let trail = gitconfig_excludes_path().and_then(|path| place.bounds.trail(&path));
    let firm = trail.filter(|trail| !trail.links.iter().any(|link| place.bounds.is_writable(link)));
    compile(&place.bounds.workspace, firm.map(|trail| place.at(trail.end)))
}

/// `rules` are those of the folders around `path`, the innermost first. Git's end at a repository's root.
pub fn is_ignored<'a>(
    rules: impl Iterator<Item = &'a Rules> + Clone,
    global: &'a Gitignore,
    path: &Path,
    is_folder: bool,
) -> bool {
    let reach = rules.clone().position(|rules| rules.is_repository).map_or(usize::MAX, |at| at + 1);
    let kind = |kind: usize, reach| rules.clone().take(reach).map(move |rules| &rules.kinds[kind]);
    let all = kind(0, usize::MAX).chain(kind(1, reach)).chain(kind(2, reach)).chain([global]);
    let verdict = all.map(|rules| rules.matched(path, is_folder)).find(|verdict| !verdict.is_none());
    verdict.is_some_and(|verdict| verdict.is_ignore())
}

/// As in git, a file that can't be read and a line that is no pattern ignore nothing.
fn compile(root: &Path, file: Option<Place>) -> Gitignore {
    let compiled = || {
        let Opened::File(file) = file?.open_if_there().ok()?? else { return None };
        let (mut bytes, mut builder) = (Vec::new(), GitignoreBuilder::new(root));
        file.take(MAX_RULE_BYTES).read_to_end(&mut bytes).ok()?;
        for line in decode(&bytes).lines() {
            builder.add_line(None, line).ok();
        }
        builder.build().ok()
    };
    compiled().unwrap_or_else(Gitignore::empty)
}

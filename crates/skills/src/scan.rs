//! Bounded searches for the files that make skills, commands and agents.

use std::{
    collections::{BTreeSet, VecDeque},
    ffi::OsStr,
    fs,
    path::{Path, PathBuf},
};

pub(crate) use pawl_programs::MANIFEST as PROGRAM_FILE;

use crate::skill::SKILL_FILE;

const MAX_DEPTH: usize = 6;
pub(crate) const MAX_FOLDERS: usize = 2000;

#[derive(Default)]
pub(crate) struct Found {
    /// The shallowest first, then by name.
    pub files: Vec<PathBuf>,
    /// There were more folders than are searched.
    pub cut_short: bool,
}

/// Each `SKILL.md` and `skill.toml` under `root`. The folders below one belong to it, and are not searched.
pub(crate) fn skills(root: &Path) -> Found {
    walk(root, true, |name| name.eq_ignore_ascii_case(SKILL_FILE) || name == PROGRAM_FILE)
}

pub(crate) fn with_ending(root: &Path, ending: &str) -> Found {
    walk(root, false, |name| Path::new(name).extension().is_some_and(|own| own.eq_ignore_ascii_case(ending)))
}

/// The `SKILL.md` of this very folder, in any letter case.
pub(crate) fn skill_file(folder: &Path) -> Option<PathBuf> {
    let mut entries = fs::read_dir(folder).ok()?.flatten();
    entries.find(|entry| entry.file_name().eq_ignore_ascii_case(SKILL_FILE)).map(|entry| entry.path())
}

fn walk(root: &Path, stops: bool, wanted: impl Fn(&OsStr) -> bool) -> Found {
    let (mut found, mut linked) = (Found::default(), BTreeSet::new());
    let mut queue = VecDeque::from([(root.to_owned(), 0)]);
    for _ in 0..MAX_FOLDERS {
        let Some((folder, depth)) = queue.pop_front() else { break };
        let Ok(entries) = fs::read_dir(&folder) else { continue };
        let mut entries: Vec<_> = entries
            .flatten()
            .filter_map(|entry| Some((entry.file_name(), entry.file_type().ok()?)))
            .collect();
        entries.sort_by(|a, b| a.0.cmp(&b.0));
        // An `@` marks an installed folder, which counts only while the journal says so.
        entries.retain(|(name, _)| {
            let name = name.as_encoded_bytes();
            !name.starts_with(b".") && name != b"node_modules" && !(stops && name.contains(&b'@'))
        });
        let before = found.files.len();
        found
            .files
            .extend(entries.iter().filter(|(name, _)| wanted(name)).map(|(name, _)| folder.join(name)));
        if depth == MAX_DEPTH || stops && found.files.len() > before {
            continue;
        }
        for (name, kind) in entries {
            let path = folder.join(name);
            let is_new = |real: PathBuf| real.is_dir() && !folder.starts_with(&real) && linked.insert(real);
            if kind.is_dir() || kind.is_symlink() && path.canonicalize().is_ok_and(is_new) {
                queue.push_back((path, depth + 1));
            }
        }
    }
    Found { cut_short: !queue.is_empty(), ..found }
}

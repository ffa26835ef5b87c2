//! Finds what differs between a baseline and the workspace.
//!
//! Invariant: what the baseline knows is judged as it was then, whatever the ignore rules say now.
//! Only new entries are put to today's rules.

use std::{io, path::Path};

use crate::{
    closed::Closed,
    copy::{MAX_ENTRIES, MAX_FILE_BYTES, MAX_TOTAL_BYTES},
    index::{Entry, Index, Place, Stamp},
    walk::{Name, as_path, read_content, walk},
};

pub struct Difference {
    pub name: Name,
    /// With its mode.
    pub before: Option<(Place, u32)>,
    pub after: Option<Stamp>,
}

pub struct Comparison {
    pub differences: Vec<Difference>,
    /// Changes that can't be recorded, each with the reason.
    pub missed: Vec<(Name, String)>,
}

pub fn compare(baseline: Index, workspace: &Path, closed: &Closed) -> io::Result<Comparison> {
    let mut unseen = baseline.entries;
    let (mut differences, mut missed) = (Vec::new(), Vec::new());
    let mut new_entries = 0;
    let unlisted = walk(workspace, closed, |found| {
        let (is_folder, after) = (found.is_folder, found.stamp);
        let before = match unseen.remove(&found.name) {
            Some(Entry::Skipped) => return false,
            Some(Entry::Uncopied(stamp)) => {
                if after != Some(stamp) {
                    missed.push((found.name, uncopied("changed", &stamp)));
                }
                return is_folder;
            }
            Some(Entry::Copied { stamp, settled, place }) => {
                let same_content = |now: Stamp| {
                    read_content(&workspace.join(as_path(&found.name)), now.is_link(), place.size)
                        .is_ok_and(|content| blake3::hash(&content) == place.hash)
                };
                if after.is_some_and(|now| {
                    (settled && now == stamp) || (now.mode == stamp.mode && same_content(now))
                }) {
                    return false;
                }
                Some((place, stamp.mode))
            }
            Some(Entry::Folder) => None,
            None if found.is_ignored() => return false,
            None => {
                new_entries += 1;
                if new_entries > MAX_ENTRIES {
                    return false;
                }
                None
            }
        };
        if before.is_some() || after.is_some() {
            differences.push(Difference { name: found.name, before, after });
        }
        is_folder
    })?;
    if new_entries > MAX_ENTRIES {
        missed.push((Name::new(), format!("has more than {MAX_ENTRIES} new files and folders")));
    }
    // The baseline may be older than the reason to close a path.
    unseen.retain(|name, _| !closed.holds(&workspace.join(as_path(name))));
    for (name, entry) in unseen {
        if unlisted.iter().any(|(folder, _)| as_path(&name).starts_with(as_path(folder))) {
            continue;
        }
        match entry {
            Entry::Folder => {}
            Entry::Skipped => {
                missed.push((name, "was removed, and pawl keeps no copy of what is ignored".into()))
            }
            Entry::Uncopied(stamp) => missed.push((name, uncopied("was removed", &stamp))),
            Entry::Copied { stamp, place, .. } => {
                differences.push(Difference { name, before: Some((place, stamp.mode)), after: None });
            }
        }
    }
    missed.extend(unlisted.into_iter().map(|(name, error)| (name, format!("can't be listed: {error}"))));
    Ok(within_limits(differences, missed))
}

fn uncopied(what: &str, stamp: &Stamp) -> String {
    if stamp.size > MAX_FILE_BYTES {
        format!("{what}, and pawl keeps no copy of a file over {} MiB", MAX_FILE_BYTES >> 20)
    } else {
        format!(
            "{what}, and pawl has no copy: it was unreadable, or beyond {} GiB in all",
            MAX_TOTAL_BYTES >> 30
        )
    }
}

/// Leaves out what is too large to record. Files that had content to lose come first, then small ones.
fn within_limits(mut differences: Vec<Difference>, mut missed: Vec<(Name, String)>) -> Comparison {
    let size = |difference: &Difference| difference.after.map_or(0, |stamp| stamp.size);
    differences.sort_by_key(|difference| (difference.before.is_none(), size(difference)));
    let mut room = MAX_TOTAL_BYTES;
    differences.retain(|difference| {
        let reason = if str::from_utf8(&difference.name).is_err() {
            "changed, and its name is not UTF-8".into()
        } else if difference.before.is_none() && size(difference) > MAX_FILE_BYTES {
            format!("is new, and over {} MiB", MAX_FILE_BYTES >> 20)
        } else if let Some(rest) = room.checked_sub(size(difference)) {
            room = rest;
            return true;
        } else {
            format!("changed, and the run's changes exceed {} GiB", MAX_TOTAL_BYTES >> 30)
        };
        missed.push((difference.name.clone(), reason));
        false
    });
    differences.sort_by(|a, b| a.name.cmp(&b.name));
    Comparison { differences, missed }
}

//! Brings the copy of a workspace up to date, reading only the files whose stamps have changed.

use std::{collections::BTreeMap, fs, io, path::Path, time::SystemTime};

use pawl_paths::absent_is_fine;

use crate::{
    closed::Closed,
    index::{Entry, INDEX, Index, PackWriter, remove_packs},
    walk::{Name, as_path, read_content, walk},
};

pub const MAX_ENTRIES: usize = 250_000;
pub const MAX_FILE_BYTES: u64 = 16 << 20;
pub const MAX_TOTAL_BYTES: u64 = 1 << 30;
/// A pack is compacted when its old versions outweigh both this and the present ones.
const TOLERATED_WASTE: u64 = 4 << 20;

/// Updates the snapshot in `folder`, whose lock the caller holds.
pub fn refresh(folder: &Path, workspace: &Path, closed: &Closed) -> io::Result<Index> {
    let start = SystemTime::now();
    let mut entries = survey(workspace, closed)?;
    let old = Index::load(folder).ok().filter(|index| index.fits_pack(folder));
    if old.is_none() {
        absent_is_fine(fs::remove_file(folder.join(INDEX)))?;
        remove_packs(folder, None)?;
    }
    let mut index =
        Index { generation: old.as_ref().map_or(0, |old| old.generation), entries: BTreeMap::new() };
    let mut pack = PackWriter::open(&folder.join(index.pack_name()))?;
    let largest = largest_that_fits(&entries);
    for (name, entry) in &mut entries {
        let Entry::Uncopied(stamp) = *entry else { continue };
        if stamp.size > largest {
            continue;
        }
        let mut earlier = None;
        if let Some(known @ Entry::Copied { stamp: then, settled, place }) =
            old.as_ref().and_then(|old| old.entries.get(name))
        {
            if *settled && *then == stamp {
                *entry = *known;
                continue;
            }
            earlier = Some(*place);
        }
        // A file that can't be read stays uncopied, and is reported if it changes.
        if let Ok(content) = read_content(&workspace.join(as_path(name)), stamp.is_link(), MAX_FILE_BYTES) {
            let hash = *blake3::hash(&content).as_bytes();
            let place = match earlier.filter(|place| place.hash == hash) {
                Some(place) => place,
                None => pack.append(&content, hash)?,
            };
            *entry = Entry::Copied { stamp, settled: stamp.is_settled(start), place };
        }
    }
    index.entries = entries;
    let live = index.live_bytes();
    if pack.finish()?.saturating_sub(live) > live.max(TOLERATED_WASTE) {
        index.compact(folder)?;
    } else if old.as_ref() != Some(&index) {
        index.save(folder)?;
    }
    Ok(index)
}

/// The entries of the workspace, with every file as yet uncopied.
fn survey(workspace: &Path, closed: &Closed) -> io::Result<BTreeMap<Name, Entry>> {
    let mut entries = Vec::new();
    let unlisted = walk(workspace, closed, |found| {
        let entry = if found.is_ignored() {
            Entry::Skipped
        } else if found.is_folder {
            Entry::Folder
        } else if let Some(stamp) = found.stamp {
            Entry::Uncopied(stamp)
        } else {
            return false;
        };
        entries.push((found.name, entry));
        entry == Entry::Folder && entries.len() <= MAX_ENTRIES
    })?;
    if entries.len() > MAX_ENTRIES {
        return Err(io::Error::other(format!(
            "it has more than {MAX_ENTRIES} files and folders; name some in a .gitignore or .ignore file"
        )));
    }
    let mut entries = BTreeMap::from_iter(entries);
    entries.extend(unlisted.into_iter().map(|(name, _)| (name, Entry::Skipped)));
    Ok(entries)
}

/// The size up to which files are copied. Small files come first, as they are the likeliest to be someone's work.
fn largest_that_fits(entries: &BTreeMap<Name, Entry>) -> u64 {
    let mut sizes: Vec<u64> = entries
        .values()
        .filter_map(|entry| if let Entry::Uncopied(stamp) = entry { Some(stamp.size) } else { None })
        .filter(|size| *size <= MAX_FILE_BYTES)
        .collect();
    sizes.sort_unstable();
    let mut total = 0;
    let first_left_out = sizes.into_iter().find(|size| {
        total += size;
        total > MAX_TOTAL_BYTES
    });
    first_left_out.map_or(MAX_FILE_BYTES, |size| size - 1)
}

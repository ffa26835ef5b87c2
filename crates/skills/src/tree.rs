//! The files of a skill or plugin, held in memory so that what is shown, hashed and installed is the same.
//!
//! Invariant: a tree has only regular files, at relative paths that stay inside it, within the limits.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{Read, Write},
    os::unix::fs::{OpenOptionsExt, PermissionsExt},
    path::{Component, Path, PathBuf},
};

use aws_lc_rs::digest::{SHA256, digest};
use flate2::read::GzDecoder;
use pawl_core::text::hex;
use tar::EntryType;

use crate::Error;

pub(crate) const MAX_BYTES: u64 = 64 << 20;
const MAX_ENTRIES: usize = 10_000;
const MAX_DEPTH: usize = 32;
/// Python writes this beside any script that it runs.
const BYTECODE: &str = "__pycache__";
const LEFT_OUT: [&str; 3] = [".git", ".DS_Store", BYTECODE];

#[derive(Default)]
pub(crate) struct Tree {
    files: BTreeMap<PathBuf, Content>,
    bytes: u64,
    entries: usize,
    /// The folders of bytecode that were left out.
    bytecode: Vec<PathBuf>,
}

struct Content {
    bytes: Vec<u8>,
    executable: bool,
}

pub(crate) fn sha256(bytes: &[u8]) -> String {
    hex(digest(&SHA256, bytes))
}

/// Whether an installed folder still has this digest. Bytecode, which no digest covers, is removed from it.
pub(crate) fn is_intact(folder: &Path, expected: &str) -> bool {
    Tree::read(folder).is_ok_and(|tree| {
        tree.digest() == expected
            && tree.bytecode.iter().all(|path| fs::remove_dir_all(path).is_ok() || !path.exists())
    })
}

impl Tree {
    /// A link to a file of the same folder is read as a copy of it.
    pub fn read(folder: &Path) -> Result<Self, Error> {
        let (mut tree, root) = (Self::default(), folder.canonicalize()?);
        let mut folders = vec![root.clone()];
        while let Some(folder) = folders.pop() {
            for entry in fs::read_dir(folder)? {
                let (path, kind) = entry.and_then(|entry| Ok((entry.path(), entry.file_type()?)))?;
                let inside = path.strip_prefix(&root).unwrap_or(&path);
                tree.count()?;
                if path.ends_with(BYTECODE) {
                    tree.bytecode.push(path);
                } else if LEFT_OUT.iter().any(|name| path.ends_with(name)) {
                } else if kind.is_dir() {
                    folders.push(path);
                } else {
                    let real = if kind.is_symlink() {
                        path.canonicalize().unwrap_or_default()
                    } else {
                        path.clone()
                    };
                    let is_own = real.starts_with(&root) && !real.starts_with(root.join(".git"));
                    if !is_own || !real.is_file() {
                        return Err(unfit(inside, "is neither a file nor a link to one of its own files"));
                    }
                    let file = File::open(real)
                        .map_err(|error| unfit(inside, &format!("can't be read: {error}")))?;
                    let mode = file.metadata()?.permissions().mode();
                    tree.add(inside, file, mode)?;
                }
            }
        }
        Ok(tree)
    }

    /// Reads a `.tar.gz`. One folder around all else is stripped.
    pub fn unpack(archive: &[u8]) -> Result<Self, Error> {
        let broken = |error| Error::new(format!("it is no whole .tar.gz file ({error}); pack it again"));
        let mut tree = Self::default();
        // Long names and skipped entries are read too, so the stream itself has a limit.
        let mut archive = tar::Archive::new(GzDecoder::new(archive).take(2 * MAX_BYTES));
        for entry in archive.entries().map_err(broken)? {
            let entry = entry.map_err(broken)?;
            let (path, header) = (entry.path().map_err(broken)?.into_owned(), entry.header());
            let is_fork = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"._"));
            tree.count()?;
            match header.entry_type() {
                EntryType::Directory | EntryType::XGlobalHeader => {}
                _ if is_fork || path.iter().any(|part| LEFT_OUT.iter().any(|name| part == *name)) => {}
                EntryType::Regular => {
                    let mode = header.mode().unwrap_or(0);
                    tree.add(&path, entry, mode)?;
                }
                _ => return Err(unfit(&path, "is a link or a special file")),
            }
        }
        let top: PathBuf =
            tree.files.keys().next().into_iter().flat_map(|path| path.iter().take(1)).collect();
        if top != Path::new(".claude-plugin")
            && tree.files.keys().all(|path| path.starts_with(&top) && *path != top)
        {
            let strip = |(path, content): (PathBuf, _)| (path.iter().skip(1).collect(), content);
            tree.files = tree.files.into_iter().map(strip).collect();
        }
        Ok(tree)
    }

    fn count(&mut self) -> Result<(), Error> {
        self.entries += 1;
        if self.entries > MAX_ENTRIES {
            return Err(Error::new(format!("it has over {MAX_ENTRIES} files and folders; leave some out")));
        }
        Ok(())
    }

    fn add(&mut self, given: &Path, content: impl Read, mode: u32) -> Result<(), Error> {
        let parts = || given.components().filter(|part| *part != Component::CurDir);
        let is_plain =
            given.to_str().is_some_and(|text| !text.contains(char::is_control) && !text.contains('\\'));
        if !parts().all(|part| matches!(part, Component::Normal(_))) {
            return Err(unfit(given, "leads out of its folder"));
        } else if !is_plain || !(1..=MAX_DEPTH).contains(&parts().count()) {
            return Err(unfit(given, "has an unusable name, or lies too deep"));
        }
        let mut bytes = Vec::new();
        self.bytes += content.take(MAX_BYTES + 1 - self.bytes).read_to_end(&mut bytes)? as u64;
        if self.bytes > MAX_BYTES {
            return Err(Error::new(format!("its files take over {} MiB; leave some out", MAX_BYTES >> 20)));
        }
        match self.files.insert(parts().collect(), Content { bytes, executable: mode & 0o100 != 0 }) {
            Some(_) => Err(unfit(given, "is there twice")),
            None => Ok(()),
        }
    }

    /// The SHA-256 of what `sha256sum` prints for the files, in the order of their paths' bytes.
    pub fn digest(&self) -> String {
        let mut files: Vec<_> =
            self.files.iter().map(|(path, content)| (path.to_string_lossy(), content)).collect();
        files.sort_by(|a, b| a.0.cmp(&b.0));
        let lines = files.iter().map(|(path, content)| format!("{}  {path}\n", sha256(&content.bytes)));
        sha256(lines.collect::<String>().as_bytes())
    }

    pub fn paths(&self) -> impl Iterator<Item = &Path> {
        self.files.keys().map(PathBuf::as_path)
    }

    /// Writes the files into an empty folder, and syncs them.
    pub fn write(&self, folder: &Path) -> Result<(), Error> {
        let mut folders = std::collections::BTreeSet::new();
        for (inside, Content { bytes, executable }) in &self.files {
            let path = folder.join(inside);
            let write = || {
                fs::create_dir_all(path.parent().unwrap_or(folder))?;
                let mode = if *executable { 0o755 } else { 0o644 };
                let mut file = File::options().write(true).create_new(true).mode(mode).open(&path)?;
                file.write_all(bytes).and_then(|()| file.sync_all())
            };
            write().map_err(|error| Error::new(format!("can't write {inside:?}: {error}")))?;
            folders.extend(inside.ancestors().skip(1));
        }
        Ok(folders.iter().try_for_each(|inside| File::open(folder.join(inside))?.sync_all())?)
    }
}

fn unfit(path: &Path, why: &str) -> Error {
    Error::new(format!("{path:?} {why}; remove it, or put a plain file there"))
}

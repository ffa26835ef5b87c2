//! What a scan saw, and where it put each file's content.
//!
//! A snapshot is a folder with an `index` and a pack. An index is replaced, never changed, and a pack
//! only grows, so hard links to both keep a snapshot as it is. Neither is synced: both are checked
//! against hashes when they are read.

use std::{
    collections::BTreeMap,
    fs::{self, File},
    io::{self, BufWriter, Write},
    os::unix::fs::FileExt,
    path::Path,
    time::{Duration, SystemTime, UNIX_EPOCH},
};

use pawl_paths::absent_is_fine;
use rustix::fs::{FileType, Stat};
use serde::{Deserialize, Serialize};

use crate::walk::Name;

pub const INDEX: &str = "index";
/// Keys the index's checksum, so that an index of another format counts as damaged.
const FORMAT: &[u8; 32] = b"pawl workspace index, format 001";
/// The mode of every symbolic link. Systems differ in its permissions, which mean nothing.
pub const LINK_MODE: u32 = 0o120_777;

#[derive(Default, PartialEq, Serialize, Deserialize)]
pub struct Index {
    /// Names the pack.
    pub generation: u64,
    pub entries: BTreeMap<Name, Entry>,
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum Entry {
    Folder,
    /// Not looked into: ignored, or a folder that can't be listed.
    Skipped,
    /// `settled` says that any later change will show in the stamp.
    Copied {
        stamp: Stamp,
        settled: bool,
        place: Place,
    },
    /// Beyond the size limits, or unreadable.
    Uncopied(Stamp),
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Stamp {
    pub size: u64,
    pub mode: u32,
    inode: u64,
    modified: (i64, i64),
    changed: (i64, i64),
}

impl Stamp {
    /// `None` for what has no content to keep: a folder, socket, pipe or device.
    #[allow(clippy::unnecessary_cast, reason = "the types of the fields differ between systems")]
    pub fn of(stat: &Stat) -> Option<Self> {
        let mode = match FileType::from_raw_mode(stat.st_mode) {
            FileType::RegularFile => stat.st_mode as u32,
            FileType::Symlink => LINK_MODE,
            _ => return None,
        };
        Some(Self {
            size: stat.st_size as u64,
            mode,
            inode: stat.st_ino as u64,
            modified: (stat.st_mtime as i64, stat.st_mtime_nsec as i64),
            changed: (stat.st_ctime as i64, stat.st_ctime_nsec as i64),
        })
    }

    pub fn is_link(&self) -> bool {
        self.mode == LINK_MODE
    }

    /// Whether the file system's clock had ticked since the last change when a scan began at `start`.
    pub fn is_settled(&self, start: SystemTime) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = Duration::from_millis(if nanoseconds == 0 { 2100 } else { 50 });
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        start.duration_since(UNIX_EPOCH).is_ok_and(|start| changed + tick < start)
    }
}

/// Some content in the pack.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub struct Place {
    pub hash: [u8; 32],
    offset: u64,
    pub size: u64,
}

impl Place {
    pub fn read(&self, pack: &File) -> io::Result<Vec<u8>> {
        let mut content = vec![0; self.size as usize];
        match pack.read_exact_at(&mut content, self.offset) {
            Ok(()) if blake3::hash(&content) == self.hash => Ok(content),
            Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
            Ok(()) | Err(_) => Err(damaged()),
        }
    }
}

fn damaged() -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, "pawl's copy is damaged")
}

pub struct PackWriter {
    file: BufWriter<File>,
    size: u64,
}

impl PackWriter {
    pub fn open(path: &Path) -> io::Result<Self> {
        let file = File::options().create(true).append(true).open(path)?;
        Ok(Self { size: file.metadata()?.len(), file: BufWriter::with_capacity(1 << 16, file) })
    }

    pub fn append(&mut self, content: &[u8], hash: [u8; 32]) -> io::Result<Place> {
        self.file.write_all(content)?;
        let place = Place { hash, offset: self.size, size: content.len() as u64 };
        self.size += place.size;
        Ok(place)
    }

    /// Returns the size of the pack.
    pub fn finish(mut self) -> io::Result<u64> {
        self.file.flush().map(|()| self.size)
    }
}

impl Index {
    pub fn load(folder: &Path) -> io::Result<Self> {
        let bytes = fs::read(folder.join(INDEX))?;
        let (body, sum) = bytes.split_last_chunk::<32>().ok_or_else(damaged)?;
        if blake3::keyed_hash(FORMAT, body) != *sum {
            return Err(damaged());
        }
        postcard::from_bytes(body).map_err(|_| damaged())
    }

    pub fn save(&self, folder: &Path) -> io::Result<()> {
        let mut bytes = postcard::to_allocvec(self).map_err(io::Error::other)?;
        bytes.extend(*blake3::keyed_hash(FORMAT, &bytes).as_bytes());
        let next = folder.join("index.next");
        fs::write(&next, bytes)?;
        fs::rename(next, folder.join(INDEX))
    }

    pub fn pack_name(&self) -> String {
        format!("{}.pack", self.generation)
    }

    fn places(&self) -> impl Iterator<Item = &Place> {
        self.entries.values().filter_map(|entry| match entry {
            Entry::Copied { place, .. } => Some(place),
            Entry::Folder | Entry::Skipped | Entry::Uncopied(_) => None,
        })
    }

    /// How much of the pack is in use.
    pub fn live_bytes(&self) -> u64 {
        self.places().map(|place| place.size).sum()
    }

    /// Whether the pack is long enough to hold all that the index puts there.
    pub fn fits_pack(&self, folder: &Path) -> bool {
        fs::metadata(folder.join(self.pack_name()))
            .is_ok_and(|pack| self.places().all(|place| place.offset + place.size <= pack.len()))
    }

    /// Moves to a new pack that holds only what is in use, and saves the index.
    pub fn compact(&mut self, folder: &Path) -> io::Result<()> {
        let old = File::open(folder.join(self.pack_name()))?;
        self.generation += 1;
        let name = self.pack_name();
        absent_is_fine(fs::remove_file(folder.join(&name)))?;
        let mut pack = PackWriter::open(&folder.join(&name))?;
        for entry in self.entries.values_mut() {
            if let Entry::Copied { stamp, place, .. } = entry {
                match place.read(&old) {
                    Ok(content) => *place = pack.append(&content, place.hash)?,
                    Err(error) if error.kind() == io::ErrorKind::InvalidData => {
                        *entry = Entry::Uncopied(*stamp)
                    }
                    Err(error) => return Err(error),
                }
            }
        }
        pack.finish()?;
        self.save(folder)?;
        remove_packs(folder, Some(&name))
    }
}

pub fn remove_packs(folder: &Path, except: Option<&str>) -> io::Result<()> {
    for entry in fs::read_dir(folder)? {
        let path = entry?.path();
        if path.extension().is_some_and(|end| end == "pack")
            && !except.is_some_and(|kept| path.ends_with(kept))
        {
            fs::remove_file(path)?;
        }
    }
    Ok(())
}

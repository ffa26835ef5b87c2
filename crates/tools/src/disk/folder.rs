//! An open folder, through which everything in it is reached by a single name.
//!
//! Invariant: no link is followed here, and nothing closed is opened.

use std::{
    ffi::{OsStr, OsString},
    fs::File,
    io,
    os::{fd::OwnedFd, unix::ffi::OsStrExt},
    path::Path,
};

use pawl_paths::if_found;
use rustix::{
    fs::{AtFlags, CWD, Dir, FileType, Mode, OFlags, mkdirat, openat, statat},
    io::Errno,
};

use super::{DiskError, Place, replace::where_possible};

const NO_LINK: OFlags = OFlags::NOFOLLOW.union(OFlags::CLOEXEC);
/// Passing through a folder needs no right to list it.
#[cfg(target_os = "linux")]
const PASS: OFlags = OFlags::PATH.union(OFlags::DIRECTORY).union(NO_LINK);
#[cfg(not(target_os = "linux"))]
const PASS: OFlags = LIST;
const LIST: OFlags = OFlags::RDONLY.union(OFlags::DIRECTORY).union(NO_LINK);
const READ: OFlags = OFlags::RDONLY.union(OFlags::NONBLOCK).union(OFlags::NOCTTY).union(NO_LINK);

pub struct Folder {
    pub place: Place,
    pub(super) handle: OwnedFd,
}

pub enum Opened {
    File(File),
    Folder(Folder),
}

impl Place {
    /// Opens a regular file for reading, or a folder.
    pub fn open(&self) -> Result<Opened, DiskError> {
        self.open_if_there()?.ok_or_else(|| self.missing())
    }

    pub fn open_if_there(&self) -> Result<Option<Opened>, DiskError> {
        self.parent()?.map_or(Ok(None), |folder| folder.open(self.name()))
    }

    /// `None` if it is not there.
    pub(super) fn parent(&self) -> Result<Option<Folder>, DiskError> {
        if_found(self.reach_parent(|_, _| Err(Errno::NOENT.into())))
            .map_err(|error| self.failed("reach", error))
    }

    pub(super) fn create_parent(&self) -> Result<Folder, DiskError> {
        let create = |folder: &OwnedFd, name: &OsStr| match mkdirat(folder, name, Mode::from_raw_mode(0o777))
        {
            Ok(()) | Err(Errno::EXIST) => sync(folder),
            Err(error) => Err(error.into()),
        };
        self.reach_parent(create).map_err(|error| self.failed("make a folder for", error))
    }

    /// `missing` is called for each folder on the way that isn't there.
    fn reach_parent(&self, missing: impl Fn(&OwnedFd, &OsStr) -> io::Result<()>) -> io::Result<Folder> {
        let path = self.path.parent().unwrap_or(&self.path);
        let folder = |handle| Folder { place: self.at(path.into()), handle };
        // One call does what the loop does, where the kernel has it and all is in place.
        #[cfg(target_os = "linux")]
        if let Ok(handle) =
            rustix::fs::openat2(CWD, path, PASS, Mode::empty(), rustix::fs::ResolveFlags::NO_SYMLINKS)
        {
            return Ok(folder(handle));
        }
        let mut handle = openat(CWD, "/", PASS, Mode::empty())?;
        for name in path.iter().skip(1) {
            let enter = || Ok(openat(&handle, name, PASS, Mode::empty())?);
            handle = enter().or_else(|error: io::Error| match error.kind() {
                io::ErrorKind::NotFound => missing(&handle, name).and_then(|()| enter()),
                _ => Err(error),
            })?;
        }
        Ok(folder(handle))
    }

    pub(super) fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or(".".as_ref())
    }
}

impl Folder {
    /// `None` if nothing has that name.
    pub(super) fn open(&self, name: &OsStr) -> Result<Option<Opened>, DiskError> {
        // Merely opening a device or a pipe can have an effect, so look first.
        match self.kind(name) {
            Ok(kind) => self.open_as(name, kind).map(Some),
            Err(Errno::NOENT) => Ok(None),
            Err(error) => Err(self.place.join(name).failed("open", error.into())),
        }
    }

    /// Opens what was seen to be of `kind`. The flags and the second look cover a swap since.
    pub(super) fn open_as(&self, name: &OsStr, kind: FileType) -> Result<Opened, DiskError> {
        let place = self.place.join(name);
        let flags = match kind {
            FileType::RegularFile => READ,
            FileType::Directory => LIST,
            FileType::Symlink => return Err(place.changed()),
            FileType::Fifo => return Err(place.not_a_file("a named pipe")),
            FileType::Socket => return Err(place.not_a_file("a socket")),
            _ => return Err(place.not_a_file("a device")),
        };
        let failed = |error| place.failed("open", error);
        let file =
            File::from(openat(&self.handle, name, flags, Mode::empty()).map_err(|e| failed(e.into()))?);
        let metadata = file.metadata().map_err(failed)?;
        if place.bounds.is_closed_name(&place.path)
            || place.bounds.is_closed_file(&metadata)
            || metadata.len() == 0 && is_stray_proc(&file, &place.path)
        {
            Err(DiskError::Closed { place: place.to_string() })
        } else if metadata.is_file() {
            Ok(Opened::File(file))
        } else if metadata.is_dir() && kind == FileType::Directory {
            Ok(Opened::Folder(Self { place, handle: file.into() }))
        } else {
            Err(place.changed())
        }
    }

    pub(super) fn kind(&self, name: &OsStr) -> Result<FileType, Errno> {
        Ok(FileType::from_raw_mode(statat(&self.handle, name, AtFlags::SYMLINK_NOFOLLOW)?.st_mode))
    }

    /// All but what is closed, sorted by name.
    pub(super) fn entries(&self) -> Result<Vec<(OsString, FileType)>, DiskError> {
        let failed = |error: Errno| self.place.failed("list", error.into());
        let mut entries = Vec::new();
        for entry in openat(&self.handle, ".", LIST, Mode::empty()).and_then(Dir::new).map_err(failed)? {
            let entry = entry.map_err(failed)?;
            let name = OsStr::from_bytes(entry.file_name().to_bytes());
            if name == "." || name == ".." || self.place.bounds.is_closed_name(&self.place.path.join(name)) {
                continue;
            }
            let kind = match entry.file_type() {
                FileType::Unknown => self.kind(name).unwrap_or(FileType::Unknown),
                kind => kind,
            };
            entries.push((name.to_owned(), kind));
        }
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        Ok(entries)
    }

    /// The names in it, sorted; those of folders end in `/`.
    pub fn list(&self) -> Result<Vec<String>, DiskError> {
        let shown = |(name, kind): (OsString, FileType)| {
            let target = (kind == FileType::Symlink).then(|| self.place.follow(&self.place.join(&name)));
            let kind = target.flatten().map_or(kind, |(_, kind)| kind);
            format!("{}{}", name.display(), if kind == FileType::Directory { "/" } else { "" })
        };
        let mut names: Vec<_> = self.entries()?.into_iter().map(shown).collect();
        names.sort_unstable();
        Ok(names)
    }
}

pub(super) fn sync(folder: &OwnedFd) -> io::Result<()> {
    let opened = openat(folder, ".", LIST, Mode::empty()).map_err(io::Error::from);
    where_possible(opened.and_then(|folder| File::from(folder).sync_all()))
}

/// Whether this is part of a second `/proc`, such as a container's view of its host's.
#[cfg(target_os = "linux")]
fn is_stray_proc(file: &File, path: &Path) -> bool {
    !path.starts_with("/proc")
        && rustix::fs::fstatfs(file).is_ok_and(|system| system.f_type == rustix::fs::PROC_SUPER_MAGIC)
}

#[cfg(not(target_os = "linux"))]
fn is_stray_proc(_: &File, _: &Path) -> bool {
    false
}

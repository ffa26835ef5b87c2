//! Loads a whole file and replaces it atomically.
//!
//! Invariant: at every instant, a power cut included, the file has all of its old content or all
//! of its new. One handle of its folder serves from the first look to the rename.

use std::{
    fs::{self, File, Metadata},
    io::{self, ErrorKind, Read},
    os::unix::fs::{MetadataExt, fchown},
    sync::{Mutex, PoisonError},
};

use pawl_core::{id::BlobId, tool::ToolContext};
use rustix::{
    fs::{Access, AtFlags, Mode, OFlags, accessat, openat, renameat, unlinkat},
    io::Errno,
};

use super::{DiskError, Folder, Opened, Place, folder::sync};

/// The largest file that is loaded or written, in bytes.
pub const MAX_FILE: usize = 32 << 20;

/// Makes the last comparison and the rename one step for all sessions of this process.
static RENAMING: Mutex<()> = Mutex::new(());

/// A file as it is on disk.
pub struct Saved {
    pub bytes: Vec<u8>,
    pub metadata: Metadata,
}

impl Place {
    /// The file that is to be replaced; `None` where there is none.
    pub fn load(&self) -> Result<Option<Saved>, DiskError> {
        let Some(folder) = self.parent()? else { return Ok(None) };
        let saved = self.load_from(&folder)?;
        saved.iter().try_for_each(|saved| self.check_writable(&folder, saved))?;
        Ok(saved)
    }

    /// The id of the present content; `None` where there is no file.
    pub fn content_id(&self) -> Result<Option<BlobId>, DiskError> {
        let saved = self.parent()?.map(|folder| self.load_from(&folder)).transpose()?;
        Ok(saved.flatten().map(|saved| BlobId::of(&saved.bytes)))
    }

    fn load_from(&self, folder: &Folder) -> Result<Option<Saved>, DiskError> {
        let file = match folder.open(self.name())? {
            Some(Opened::File(file)) => file,
            Some(Opened::Folder(_)) => return Err(self.not_a_file("a folder")),
            None => return Ok(None),
        };
        let failed = |error| self.failed("read", error);
        let metadata = file.metadata().map_err(failed)?;
        self.check_size(metadata.len().try_into().unwrap_or(usize::MAX))?;
        let mut bytes = Vec::with_capacity(metadata.len() as usize);
        file.take(MAX_FILE as u64 + 1).read_to_end(&mut bytes).map_err(failed)?;
        self.check_size(bytes.len())?;
        Ok(Some(Saved { bytes, metadata }))
    }

    pub fn check_size(&self, size: usize) -> Result<(), DiskError> {
        if size > MAX_FILE { Err(DiskError::TooLarge { place: self.to_string() }) } else { Ok(()) }
    }

    /// A rename would succeed on a read-only file, and root may write to any, so both are checked.
    fn check_writable(&self, folder: &Folder, saved: &Saved) -> Result<(), DiskError> {
        if saved.metadata.permissions().readonly()
            || accessat(&folder.handle, self.name(), Access::WRITE_OK, AtFlags::empty()).is_err()
        {
            return Err(DiskError::ReadOnly { place: self.to_string() });
        }
        Ok(())
    }

    /// Gives the file `content` if it still holds `before`, by way of a file `temporary` beside it.
    pub fn replace(
        &self,
        before: Option<&BlobId>,
        content: impl Read,
        temporary: &str,
    ) -> Result<(), DiskError> {
        let folder = match before {
            Some(_) => self.parent()?.ok_or_else(|| self.changed())?,
            None => self.create_parent()?,
        };
        let unchanged = || match self.load_from(&folder)? {
            now if now.as_ref().map(|saved| BlobId::of(&saved.bytes)).as_ref() == before => Ok(now),
            _ => Err(self.changed()),
        };
        let failed = |error| self.failed("write", error);
        let old = unchanged()?.map(|saved| self.check_writable(&folder, &saved).map(|()| saved.metadata));
        let staged = stage(&folder, temporary, content, old.transpose()?.as_ref());
        let renamed = staged.map_err(failed).and_then(|()| {
            let _alone = RENAMING.lock().unwrap_or_else(PoisonError::into_inner);
            // Syncing took a while, in which an editor may have saved.
            unchanged()?;
            renameat(&folder.handle, temporary, &folder.handle, self.name())
                .map_err(|error| failed(error.into()))
        });
        if renamed.is_err() {
            folder.discard(temporary)?;
        }
        renamed.and_then(|()| folder.sync())
    }

    /// Removes the file `temporary` beside this one, if it is there.
    pub fn discard(&self, temporary: &str) -> Result<(), DiskError> {
        self.parent()?.map_or(Ok(()), |folder| folder.discard(temporary))
    }

    /// Makes a rename to this name survive a power cut.
    pub fn sync_name(&self) -> Result<(), DiskError> {
        self.parent()?.ok_or_else(|| self.changed())?.sync()
    }
}

impl Folder {
    fn discard(&self, name: &str) -> Result<(), DiskError> {
        if self.kind(name.as_ref()).is_err() {
            return Ok(());
        }
        let removed = unlinkat(&self.handle, name, AtFlags::empty());
        removed.map_err(|error| self.place.join(name.as_ref()).failed("remove", error.into()))
    }

    fn sync(&self) -> Result<(), DiskError> {
        sync(&self.handle).map_err(|error| self.place.failed("sync the changed file's folder", error))
    }
}

/// The name under which a call stages a file. It is the same for its recovery, which removes what a crash left.
pub fn temporary(cx: &ToolContext) -> String {
    format!(".pawl-{}-{}.tmp", cx.session.file_name(), cx.seq)
}

/// The `st_mode` that a new file will get.
pub fn new_file_mode() -> u32 {
    // The system call can read the mask only by changing it, for all threads.
    let mask = fs::read_to_string("/proc/self/status").ok().and_then(|status| {
        let digits = status.lines().find_map(|line| line.strip_prefix("Umask:"))?;
        u32::from_str_radix(digits.trim(), 8).ok()
    });
    0o100_666 & !mask.unwrap_or(0o022)
}

fn stage(folder: &Folder, name: &str, mut content: impl Read, like: Option<&Metadata>) -> io::Result<()> {
    let mode = Mode::from_raw_mode(if like.is_some() { 0o600 } else { 0o666 });
    let flags = OFlags::WRONLY | OFlags::CREATE | OFlags::EXCL | OFlags::CLOEXEC;
    let mut file = File::from(openat(&folder.handle, name, flags, mode)?);
    io::copy(&mut content, &mut file)?;
    if let Some(old) = like {
        // The owner goes first, as changing it clears the set-id bits.
        where_possible(fchown(&file, None, Some(old.gid())))?;
        where_possible(fchown(&file, Some(old.uid()), None))?;
        where_possible(file.set_permissions(old.permissions()))?;
    }
    file.sync_all()
}

/// Passes over a step that this user may not take, or that this file system does not have.
pub(super) fn where_possible(result: io::Result<()>) -> io::Result<()> {
    let impossible = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::PermissionDenied | ErrorKind::InvalidInput | ErrorKind::Unsupported)
            || Errno::from_io_error(error) == Some(Errno::NOTSUP)
    };
    result.or_else(|error| if impossible(&error) { Ok(()) } else { Err(error) })
}

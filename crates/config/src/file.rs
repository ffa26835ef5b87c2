//! Reads a small text file, whatever stands in its place: never a hang, never unbounded memory.

use std::{
    fs,
    io::{self, ErrorKind, Read},
    os::unix::fs::OpenOptionsExt,
    path::Path,
};

pub(crate) const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, thiserror::Error)]
pub(crate) enum FileError {
    #[error("it is a folder; put a file there or remove it")]
    Folder,
    #[error("it is a pipe, socket or device; put a regular file there or remove it")]
    Special,
    #[error("it is larger than {} MiB; shorten it", .0 >> 20)]
    Large(u64),
    #[error("it is not text; save it as UTF-8")]
    Binary,
    #[error(transparent)]
    Io(#[from] io::Error),
}

/// The text at `path`, with LF line ends; `None` if nothing is there.
pub(crate) fn read(path: &Path) -> Result<Option<String>, FileError> {
    read_up_to(path, MAX_BYTES)
}

/// The text of a file that the user named.
pub fn read_text(path: &Path) -> Result<String, crate::ConfigError> {
    let unreadable = |cause: String| crate::ConfigError::Unreadable { path: path.into(), cause };
    read(path)
        .map_err(|cause| unreadable(cause.to_string()))?
        .ok_or_else(|| unreadable("there is no such file".into()))
}

pub(crate) fn read_up_to(path: &Path, limit: u64) -> Result<Option<String>, FileError> {
    let metadata = match fs::metadata(path) {
        Err(error) if is_absent(&error) => return Ok(None),
        other => other?,
    };
    if !metadata.is_file() {
        return Err(if metadata.is_dir() { FileError::Folder } else { FileError::Special });
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(limit) as usize + 1);
    open(path)?.take(limit + 1).read_to_end(&mut bytes)?;
    if bytes.len() as u64 > limit {
        return Err(FileError::Large(limit));
    }
    let text = pawl_core::text::decode(&bytes);
    if text.contains('\0') {
        return Err(FileError::Binary);
    }
    Ok(Some(text.replace("\r\n", "\n").replace('\r', "\n")))
}

/// Without blocking, as some files of /proc look regular and still block.
pub(crate) fn open(path: &Path) -> io::Result<fs::File> {
    fs::File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path)
}

pub(crate) fn is_absent(error: &io::Error) -> bool {
    matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory)
}

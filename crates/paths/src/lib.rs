//! What several crates do with paths: follow their links, make private folders, and reach sockets in them.

mod socket;
mod trail;

use std::{
    fs::DirBuilder,
    io::{self, ErrorKind},
    os::unix::fs::DirBuilderExt,
    path::Path,
};

pub use self::{
    socket::Socket,
    trail::{Trail, follow},
};

/// With those above it. A new one is its owner's alone.
pub fn make_folder(folder: &Path) -> io::Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder)
}

pub fn absent_is_fine(removal: io::Result<()>) -> io::Result<()> {
    if_found(removal).map(drop)
}

pub fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        other => other.map(Some),
    }
}

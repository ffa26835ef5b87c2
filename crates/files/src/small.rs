//! Small files that are replaced whole.

use std::{
    io::{self, Write},
    path::Path,
};

use pawl_paths::make_folder;
use tempfile::NamedTempFile;

pub fn make_folder_of(path: &Path) -> io::Result<&Path> {
    let folder = path.parent().unwrap_or(path);
    make_folder(folder)?;
    Ok(folder)
}

/// Writes through a link and keeps the mode. A new file is its owner's alone.
pub fn replace_file(path: &Path, content: &[u8]) -> io::Result<()> {
    let path = path.canonicalize().unwrap_or_else(|_| path.into());
    let mut file = NamedTempFile::new_in(make_folder_of(&path)?)?;
    if let Ok(old) = path.metadata() {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.write_all(content)?;
    file.as_file().sync_data()?;
    file.persist(path)?;
    Ok(())
}

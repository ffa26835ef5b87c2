//! Small files that are replaced whole.

use std::{fs, path::Path};

pub(crate) use pawl_files::{make_folder_of, replace_file as replace};
use serde::de::DeserializeOwned;

/// `None` also for a file that is damaged.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Option<T> {
    serde_json::from_slice(&fs::read(path).ok()?).ok()
}

//! Providers' keys that are kept outside the settings: in a file under `PAWL_HOME`, or in the system's keyring.
//!
//! Invariant: no setting names the place, so a key is always where tools and commands can't reach, and belongs to
//! one provider. Files are read here. The keyring is slow, and is asked by whoever needs the key.

use std::path::{Path, PathBuf};

use crate::{Settings, file, layers::Layers, section::Section, value::provider};

pub const MAX_KEY_BYTES: u64 = 16 << 10;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum KeyStore {
    File,
    Keyring,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum StoredKey {
    /// It is the provider's `api_key` now.
    File,
    /// The file could not be read, for this reason. That matters only to a run that needs it.
    Unreadable(String),
    Keyring,
}

/// `name` is that of a provider with a stored key, or the start of a valid model id, so it stays in the folder.
pub fn key_file(home: &Path, name: &str) -> PathBuf {
    home.join("keys").join(name)
}

impl Settings {
    /// A provider's `api_key` wins over its `key_store`.
    pub(crate) fn add_stored_keys(&mut self, layers: &Layers) {
        for (written, store) in Section::each(layers, "providers") {
            let name = written.to_lowercase();
            if provider(&format!("{name}/model")) != Some(&name) {
                continue;
            }
            let Some(row) = self.providers.get_mut(&name).filter(|row| row.api_key.is_none()) else {
                continue;
            };
            let stored = match store.text("key_store").as_deref() {
                None => continue,
                Some("keyring") => StoredKey::Keyring,
                Some(_) => match read(&key_file(&self.home, &name)) {
                    Ok(key) => {
                        self.secrets.0.push((format!("providers.{name}.api_key"), key.clone()));
                        row.api_key = Some(key);
                        StoredKey::File
                    }
                    Err(why) => StoredKey::Unreadable(why),
                },
            };
            self.stored_keys.insert(name, stored);
        }
    }
}

fn read(path: &Path) -> Result<String, String> {
    match file::read_up_to(path, MAX_KEY_BYTES) {
        Ok(Some(text)) if !text.trim().is_empty() => Ok(text.trim().into()),
        Ok(_) => Err(format!("{} is missing or empty", path.display())),
        Err(file::FileError::Large(_)) => Err(format!("{} is too large for a key", path.display())),
        Err(error) => Err(format!("{}: {error}", path.display())),
    }
}

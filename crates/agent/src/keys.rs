//! Providers' keys that pawl keeps itself, in a file or in the keyring, and channels' tokens.

use std::{fs, io, os::unix::fs::PermissionsExt, path::Path};

use pawl_config::{KeyStore, Settings, StoredKey, key_file};
use pawl_core::secrets::Secrets;

use crate::{Error, ErrorKind, Pawl};

impl Pawl {
    /// All that must be masked. A key that the keyring withholds is an error only where it is needed.
    pub(crate) async fn secrets(&self, settings: &Settings) -> Secrets {
        let mut read = Vec::new();
        for (name, _) in settings.stored_keys.iter().filter(|(_, key)| **key == StoredKey::Keyring) {
            read.extend(self.keyring.key(name).await.map(|key| (format!("providers.{name}.api_key"), key)));
        }
        settings.secrets_and(&self.sources, read)
    }

    /// Says where the key is now.
    pub(crate) async fn store_key(
        &self,
        provider: &str,
        key: &str,
        store: KeyStore,
    ) -> Result<String, Error> {
        let path = key_file(&self.settings.home, provider);
        let stored = match store {
            KeyStore::Keyring => {
                self.keyring.store(provider, key).await.map(|()| "the system keyring".into())
            }
            KeyStore::File => match write_private(&path, key) {
                Ok(()) => Ok(format!("{}, which only you can read", path.display())),
                Err(error) => Err(format!("{}: {error}", path.display())),
            },
        };
        stored.map_err(|why| Error::new(ErrorKind::Auth, format!("can't store the key: {why}")))
    }

    /// Adds variables to the home's file of them. Of two lines with one name, the later counts.
    pub(crate) fn set_variables(&self, variables: &[(String, String)]) -> Result<(), Error> {
        let path = self.settings.home.join(pawl_config::VARIABLES);
        let old = if path.exists() { pawl_config::read_text(&path)? } else { String::new() };
        let is_kept = |line: &&str| variables.iter().all(|(name, _)| !line.starts_with(&format!("{name}=")));
        let new = variables.iter().map(|(name, value)| format!("{name}='{value}'"));
        let lines = Vec::from_iter(old.lines().filter(is_kept).map(String::from).chain(new));
        write_private(&path, &lines.join("\n")).map_err(|error| {
            Error::new(ErrorKind::Refusal, format!("can't write {}: {error}", path.display()))
        })
    }

    /// Removes the provider's earlier key, if that was kept elsewhere.
    pub(crate) async fn drop_key_outside(&self, provider: &str, store: KeyStore) {
        let removed = match (self.settings.stored_keys.get(provider), store) {
            (Some(StoredKey::Keyring), KeyStore::File) => self.keyring.remove(provider).await,
            (Some(StoredKey::File), KeyStore::Keyring) => {
                let path = key_file(&self.settings.home, provider);
                fs::remove_file(&path).map_err(|error| format!("{}: {error}", path.display()))
            }
            _ => Ok(()),
        };
        if let Err(why) = removed {
            self.host.notice(&format!("the earlier key could not be removed: {why}"));
        }
    }
}

fn write_private(path: &Path, key: &str) -> io::Result<()> {
    // Replacing would follow a link, and keep a looser mode.
    match path.symlink_metadata() {
        Ok(old) if old.is_file() => fs::set_permissions(path, fs::Permissions::from_mode(0o600))?,
        Ok(_) => fs::remove_file(path)?,
        Err(_) => {}
    }
    pawl_files::replace_file(path, format!("{key}\n").as_bytes())
}

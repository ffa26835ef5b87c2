//! Puts an offer in place, and takes an installed folder away.
//!
//! Invariant: the files are whole and synced before the event that makes them count, and the old ones go after it.
//! So a crash leaves the old version or the new one, and at worst a folder that nothing uses.

use std::{
    fs::{self, File},
    io::ErrorKind,
    path::Path,
};

use pawl_core::extension::ExtensionStatus;

use crate::{Error, Keeper, Offer};

impl Keeper {
    pub async fn install(&self, offer: Offer) -> Result<(), Error> {
        let (name, _lock) = (&offer.name, self.lock().await?);
        if self.entry(name).await?.package != offer.before.package {
            return Err(Error::new("another process changed it meanwhile; try again"));
        }
        let folder = offer.package.folder(&self.home, name);
        let shelf = folder.parent().unwrap_or(&self.home);
        if !offer.is_there {
            fs::create_dir_all(shelf)?;
            remove(&folder)?;
            fs::rename(&offer.folder, &folder)?;
            File::open(shelf)?.sync_all()?;
        }
        let status = if offer.before.package.is_some() {
            ExtensionStatus::Updated
        } else {
            ExtensionStatus::Installed
        };
        self.record(name, status, "", Some(&offer.package)).await?;
        sweep(shelf, name, Some(&folder))
    }

    /// Says whether it was installed.
    pub async fn remove(&self, name: &str) -> Result<bool, Error> {
        let _lock = self.lock().await?;
        let Some(package) = self.entry(name).await?.package else { return Ok(false) };
        self.record(name, ExtensionStatus::Removed, "", None).await?;
        sweep(package.folder(&self.home, name).parent().unwrap_or(&self.home), name, None).map(|()| true)
    }

    /// Keeps one process from sweeping away what another is installing.
    async fn lock(&self) -> Result<File, Error> {
        let file = File::create(self.home.join("skills.lock"))?;
        Ok(tokio::task::spawn_blocking(move || file.lock().map(|()| file)).await.map_err(Error::new)??)
    }
}

/// Removes the folders of `name`'s versions but one.
fn sweep(shelf: &Path, name: &str, kept: Option<&Path>) -> Result<(), Error> {
    let Ok(entries) = fs::read_dir(shelf) else { return Ok(()) };
    let is_version =
        |entry: &fs::DirEntry| entry.file_name().to_string_lossy().starts_with(&format!("{name}@"));
    let versions = entries.flatten().filter(is_version).map(|entry| entry.path());
    versions.filter(|folder| Some(&**folder) != kept).try_for_each(|folder| remove(&folder))
}

fn remove(folder: &Path) -> Result<(), Error> {
    match fs::remove_dir_all(folder) {
        Err(error) if error.kind() != ErrorKind::NotFound => {
            Err(Error::new(format!("can't remove {}: {error}; remove it yourself", folder.display())))
        }
        _ => Ok(()),
    }
}

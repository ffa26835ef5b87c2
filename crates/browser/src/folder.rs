//! Where a session's browser lives: a folder under pawl's home, which neither other users nor commands can read.
//!
//! A keeper obeys only those who know its key, since some kernels let a command connect to a socket that it can't see.

use std::{
    fs::{self, File},
    io,
    os::unix::net::{UnixListener, UnixStream},
    path::{Path, PathBuf},
};

use pawl_core::id::{BlobId, SessionId};
use pawl_paths::{Socket, if_found, make_folder};

const ROOT: &str = "browser";
const KEY: &str = "key";

pub struct Folder(pub PathBuf);

impl Folder {
    pub fn of(home: &Path, session: &SessionId) -> Self {
        Self(home.join(ROOT).join(session.file_name()))
    }

    pub fn all(home: &Path) -> io::Result<Vec<Self>> {
        let entries = if_found(fs::read_dir(home.join(ROOT)))?.into_iter().flatten().flatten();
        Ok(entries.map(|entry| entry.path()).filter(|path| path.is_dir()).map(Self).collect())
    }

    /// Makes the folder, and holds it against others who would start a keeper.
    pub async fn lock(&self) -> io::Result<File> {
        make_folder(&self.0)?;
        let folder = File::open(&self.0)?;
        tokio::task::spawn_blocking(|| folder.lock().map(|()| folder)).await?
    }

    pub fn key(&self) -> io::Result<String> {
        fs::read_to_string(self.0.join(KEY))
    }

    /// `None` where nobody listens.
    pub fn dial(&self) -> io::Result<Option<UnixStream>> {
        Socket(&self.0).dial()
    }

    /// Replaces the socket and the key. The caller holds the lock, and has found that nobody listens.
    pub fn listen(&self) -> io::Result<UnixListener> {
        let mut random = [0; 32];
        getrandom::fill(&mut random).map_err(|error| io::Error::other(error.to_string()))?;
        fs::write(self.0.join(KEY), BlobId::of(&random).as_str())?;
        Socket(&self.0).listen()
    }
}

//! The socket of a helper process, however deep its folder lies.

use std::{
    fs::{self, File},
    hash::{BuildHasher, RandomState},
    io::{self, ErrorKind},
    os::{
        fd::AsRawFd,
        unix::{
            fs::symlink,
            net::{UnixListener, UnixStream},
        },
    },
    path::{Path, PathBuf},
};

use crate::{absent_is_fine, if_found};

const NAME: &str = "socket";

/// The longest socket path that every supported system takes.
const MAX_PATH: usize = 103;

/// The one in this folder.
pub struct Socket<'a>(pub &'a Path);

impl Socket<'_> {
    /// `None` where nobody listens.
    pub fn dial(&self) -> io::Result<Option<UnixStream>> {
        match self.by_short_path(|path| UnixStream::connect(path)) {
            Err(error) if error.kind() == ErrorKind::ConnectionRefused => Ok(None),
            other => if_found(other),
        }
    }

    /// Replaces it. The caller holds the folder's lock, and has found that nobody listens.
    pub fn listen(&self) -> io::Result<UnixListener> {
        self.remove()?;
        self.by_short_path(|path| UnixListener::bind(path))
    }

    pub fn remove(&self) -> io::Result<()> {
        absent_is_fine(fs::remove_file(self.0.join(NAME)))
    }

    fn by_short_path<T>(&self, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
        let direct = self.0.join(NAME);
        if direct.as_os_str().len() <= MAX_PATH {
            act(&direct)
        } else if cfg!(target_os = "linux") {
            let folder = File::open(self.0)?;
            act(Path::new(&format!("/proc/self/fd/{}/{NAME}", folder.as_raw_fd())))
        } else {
            let link = PathBuf::from(format!("/tmp/pawl-{:016x}", RandomState::new().hash_one(())));
            symlink(self.0, &link)?;
            let outcome = act(&link.join(NAME));
            fs::remove_file(link).and(outcome)
        }
    }
}

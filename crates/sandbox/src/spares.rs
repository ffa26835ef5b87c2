//! Empty files without names, made while nothing waits. On ext4, making a file can take ten times as long as naming one.

use std::{fs::File, io, path::Path};

/// What one job takes.
const WANTED: usize = 2;

#[derive(Default)]
pub struct Spares(Vec<File>);

impl Spares {
    pub fn refill(&mut self, folder: &Path) {
        self.0.extend((self.0.len()..WANTED).map_while(|_| nameless(folder).ok()));
    }

    /// Fails if `path` exists.
    pub fn create_new(&mut self, path: &Path) -> io::Result<File> {
        self.0.pop().filter(|spare| name(spare, path).is_ok()).map_or_else(|| File::create_new(path), Ok)
    }
}

#[cfg(target_os = "linux")]
fn nameless(folder: &Path) -> io::Result<File> {
    use std::os::unix::fs::OpenOptionsExt;
    File::options().write(true).custom_flags(libc::O_TMPFILE).open(folder)
}

#[cfg(not(target_os = "linux"))]
fn nameless(_: &Path) -> io::Result<File> {
    Err(io::ErrorKind::Unsupported.into())
}

fn name(file: &File, path: &Path) -> rustix::io::Result<()> {
    use std::os::fd::AsRawFd;

    use rustix::fs::{AtFlags, CWD, linkat};
    linkat(CWD, format!("/proc/self/fd/{}", file.as_raw_fd()), CWD, path, AtFlags::SYMLINK_FOLLOW)
}

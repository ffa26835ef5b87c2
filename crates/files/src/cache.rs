//! The folder of snapshots: a copy of each workspace in `copies`, and each open run's baseline in `runs`.
//!
//! A baseline is a pair of hard links to a copy's files, so a copy can be compacted or dropped without
//! asking who uses it. Everyone holds `lock` shared, except to remove or rewrite what others own; a
//! copy is updated under a lock of its own.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Write},
    os::unix::ffi::OsStrExt,
    path::{Path, PathBuf},
    time::{Duration, SystemTime},
};

use pawl_core::id::SessionId;
use pawl_paths::{absent_is_fine, make_folder};

use crate::{
    closed::Closed,
    copy,
    index::{INDEX, Index, remove_packs},
    walk::as_path,
};

/// In a copy's folder, it holds the workspace's path and was modified when the copy was last used.
/// At the top, it was modified at the last sweep.
const LOCK: &str = "lock";
const DAY: Duration = Duration::from_secs(24 * 60 * 60);
const KEEP_UNUSED: Duration = DAY.saturating_mul(30);
const MAX_COPIES: usize = 32;

pub struct Cache {
    pub folder: PathBuf,
}

impl Cache {
    pub fn baseline(&self, session: &SessionId) -> PathBuf {
        self.folder.join("runs").join(session.file_name())
    }

    fn copy(&self, workspace: &Path) -> PathBuf {
        self.folder.join("copies").join(&blake3::hash(workspace.as_os_str().as_bytes()).to_hex()[..24])
    }

    fn share(&self) -> io::Result<File> {
        let lock = open_lock(&self.folder)?;
        lock.lock_shared().map(|()| lock)
    }

    /// Makes the workspace as it is now the session's baseline.
    pub fn remember(&self, session: &SessionId, workspace: &Path, closed: &Closed) -> io::Result<()> {
        let (copy, baseline) = (self.copy(workspace), self.baseline(session));
        let shared = self.share()?;
        let mut lock = open_lock(&copy)?;
        lock.lock()?;
        let is_new = lock.metadata()?.len() == 0;
        lock.write_all(workspace.as_os_str().as_bytes())?;
        let index = copy::refresh(&copy, workspace, closed)?;
        make_folder(&baseline)?;
        for name in [&index.pack_name(), INDEX] {
            let (from, to) = (copy.join(name), baseline.join(name));
            // Not every file system has hard links.
            fs::hard_link(&from, &to).or_else(|error| match error.kind() {
                io::ErrorKind::AlreadyExists => Err(error),
                _ => fs::copy(&from, &to).map(drop),
            })?;
        }
        drop(lock);
        if is_new || age(shared.metadata()?.modified()?) > DAY {
            shared.unlock()?;
            // The baseline stands whether or not there was a sweep, and the next one tries again.
            self.sweep(&shared).ok();
        }
        Ok(())
    }

    pub fn open_baseline(&self, session: &SessionId) -> io::Result<(Index, File)> {
        let (_shared, folder) = (self.share()?, self.baseline(session));
        let index = Index::load(&folder)?;
        let pack = File::open(folder.join(index.pack_name()))?;
        Ok((index, pack))
    }

    pub fn release(&self, session: &SessionId) -> io::Result<()> {
        let baseline = self.baseline(session);
        if !baseline.exists() {
            return Ok(());
        }
        let _shared = self.share()?;
        absent_is_fine(fs::remove_dir_all(baseline))
    }

    /// Makes the next scan of `workspace` a first one.
    pub fn distrust(&self, workspace: &Path) -> io::Result<()> {
        let (_shared, copy) = (self.share()?, self.copy(workspace));
        let lock = open_lock(&copy)?;
        lock.lock()?;
        absent_is_fine(fs::remove_file(copy.join(INDEX)))
    }

    /// Any copy may hold a file that the session wrote, even if it ran no command, so all of them go.
    /// Other baselines keep only what they need, until they are released.
    pub fn forget(&self, session: &SessionId) -> io::Result<()> {
        if !self.folder.exists() {
            return Ok(());
        }
        let lock = open_lock(&self.folder)?;
        lock.lock()?;
        absent_is_fine(fs::remove_dir_all(self.baseline(session)))?;
        absent_is_fine(fs::remove_dir_all(self.folder.join("copies")))?;
        for baseline in self.folders("runs")? {
            match Index::load(&baseline) {
                Ok(mut index) => {
                    let pack = index.pack_name();
                    match fs::metadata(baseline.join(&pack)) {
                        Ok(metadata) if metadata.len() > index.live_bytes() => index.compact(&baseline)?,
                        Ok(_) | Err(_) => remove_packs(&baseline, Some(&pack))?,
                    }
                }
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidData) =>
                {
                    fs::remove_dir_all(baseline)?;
                }
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    /// Drops what is unlikely to be used again, unless another process is at work.
    fn sweep(&self, lock: &File) -> io::Result<()> {
        match lock.try_lock() {
            Ok(()) => lock.set_modified(SystemTime::now())?,
            Err(TryLockError::WouldBlock) => return lock.set_modified(SystemTime::UNIX_EPOCH),
            Err(TryLockError::Error(error)) => return Err(error),
        }
        let mut copies = Vec::new();
        for copy in self.folders("copies")? {
            let lock = copy.join(LOCK);
            if fs::read(&lock).is_ok_and(|workspace| as_path(&workspace).is_dir()) {
                copies.push((age(fs::metadata(lock)?.modified()?), copy));
            } else {
                fs::remove_dir_all(copy)?;
            }
        }
        copies.sort();
        for (rank, (unused, copy)) in copies.into_iter().enumerate() {
            if rank >= MAX_COPIES || unused > KEEP_UNUSED {
                fs::remove_dir_all(copy)?;
            }
        }
        for baseline in self.folders("runs")? {
            if age(fs::metadata(&baseline)?.modified()?) > KEEP_UNUSED {
                fs::remove_dir_all(baseline)?;
            }
        }
        Ok(())
    }

    fn folders(&self, kind: &str) -> io::Result<Vec<PathBuf>> {
        let parent = self.folder.join(kind);
        make_folder(&parent)?;
        let paths: io::Result<Vec<_>> = fs::read_dir(parent)?.map(|entry| Ok(entry?.path())).collect();
        Ok(paths?.into_iter().filter(|path| path.is_dir()).collect())
    }
}

fn age(time: SystemTime) -> Duration {
    time.elapsed().unwrap_or_default()
}

fn open_lock(folder: &Path) -> io::Result<File> {
    make_folder(folder)?;
    File::options().read(true).write(true).create(true).truncate(false).open(folder.join(LOCK))
}

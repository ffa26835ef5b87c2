//! A session's record of claims on disk.
//!
//! | File | Holds |
//! |---|---|
//! | `epoch` | the floor, the boot id and a random token |
//! | `N.job` | the claim of job N, and on a second line how it ended |
//! | `N.out` | its output |
//! | `N.owed` | the run of a job that asked about a host, until its result is fetched |
//! | `socket` | where the supervisor listens |
//!
//! Invariant: a job that ran never looks unclaimed. Nothing here is synced; instead an epoch counts
//! only during the boot that made it, and a claim is removed only after the floor has been raised
//! above its number or its epoch has been closed.

use std::{
    fs::{self, File},
    io::{self, ErrorKind, Write},
    os::unix::fs::FileExt,
    path::{Path, PathBuf},
    sync::LazyLock,
};

use pawl_paths::{Socket, absent_is_fine, if_found, make_folder};
use serde::{Deserialize, Serialize};

use crate::{
    protocol::{Progress, line},
    random,
    spares::Spares,
};

const EPOCH: &str = "epoch";

/// Where the system names no boot, an epoch counts only for the process that made it.
static BOOT: LazyLock<String> = LazyLock::new(|| boot_id().unwrap_or_else(|_| format!("{:x}", random())));

#[derive(Clone)]
pub struct Folder(PathBuf);

pub struct Epoch {
    pub token: String,
    /// Jobs with lower numbers may have run although they have no claim.
    pub floor: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Claim {
    pub epoch: String,
    pub command: String,
    pub background: bool,
    /// What the job's processes are known by.
    pub mark: Option<u64>,
}

/// What is left of a job. A crash can leave either line unwritten.
pub struct Record {
    pub claim: Option<Claim>,
    pub ending: Option<Progress>,
}

impl Folder {
    pub fn new(path: PathBuf) -> Self {
        Self(path)
    }

    pub fn path(&self) -> &Path {
        &self.0
    }

    pub fn explain(&self, error: &io::Error) -> String {
        format!(
            "can't supervise commands in {}: {error}. Check that the folder is writable and the disk has room",
            self.0.display()
        )
    }

    pub fn output(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number}.out"))
    }

    fn job(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number}.job"))
    }

    fn debt(&self, number: u64) -> PathBuf {
        self.0.join(format!("{number}.owed"))
    }

    /// The temp folder of confined commands. It outlasts this one, so it lies beside it.
    pub fn temp(&self) -> PathBuf {
        self.0.with_extension("tmp")
    }

    /// Notes that the job's caller has left to ask a person, and will come back for the result.
    pub fn owe(&self, number: u64, run: &str) -> io::Result<()> {
        fs::write(self.debt(number), run)
    }

    /// The run that the job's result is kept for.
    pub fn owed_to(&self, number: u64) -> Option<String> {
        fs::read_to_string(self.debt(number)).ok()
    }

    pub fn settle(&self, number: u64) -> io::Result<()> {
        remove_file(&self.debt(number))
    }

    /// The marks of claimed jobs that have no ending.
    pub fn unfinished(&self) -> io::Result<Vec<Option<u64>>> {
        let mut marks = Vec::new();
        for number in self.numbers()? {
            if let Some(Record { claim: Some(claim), ending: None }) = self.record(number)? {
                marks.push(claim.mark);
            }
        }
        Ok(marks)
    }

    pub fn create(&self) -> io::Result<()> {
        make_folder(&self.0)
    }

    /// Whether an epoch, of this boot or another, has not been closed.
    pub fn has_epoch(&self) -> bool {
        self.0.join(EPOCH).exists()
    }

    /// The epoch of this boot, if one is open.
    pub fn epoch(&self) -> io::Result<Option<Epoch>> {
        let Some(bytes) = if_found(fs::read(self.0.join(EPOCH)))? else { return Ok(None) };
        Ok(match String::from_utf8_lossy(&bytes).split_terminator('\n').collect::<Vec<_>>()[..] {
            [floor, boot, token] if boot == *BOOT => {
                floor.parse().ok().map(|floor| Epoch { token: token.into(), floor })
            }
            _ => None,
        })
    }

    /// Gives the token of a new epoch. The caller holds the folder's lock.
    pub fn open_epoch(&self) -> io::Result<String> {
        let token = format!("{:016x}", random());
        fs::write(self.0.join(EPOCH), format!("{:020}\n{}\n{token}\n", 0, *BOOT))?;
        Ok(token)
    }

    pub fn close_epoch(&self) -> io::Result<()> {
        remove_file(&self.0.join(EPOCH))
    }

    /// Fails if the job is claimed already. Gives the file that takes its ending.
    pub fn claim(&self, number: u64, claim: &Claim, spares: &mut Spares) -> io::Result<File> {
        let mut file = spares.create_new(&self.job(number))?;
        file.write_all(&line(claim)?)?;
        Ok(file)
    }

    /// The file for a claimed job's output. A power cut may have left one without its claim.
    pub fn create_output(&self, number: u64, spares: &mut Spares) -> io::Result<File> {
        spares.create_new(&self.output(number)).or_else(|_| File::create(self.output(number)))
    }

    pub fn record(&self, number: u64) -> io::Result<Option<Record>> {
        let Some(bytes) = if_found(fs::read(self.job(number)))? else { return Ok(None) };
        let mut lines = bytes.split(|byte| *byte == b'\n');
        let claim = lines.next().and_then(|line| serde_json::from_slice(line).ok());
        let ending = lines.next().and_then(|line| serde_json::from_slice::<Progress>(line).ok());
        // After a power cut, an ending may have reached the disk without the output before it.
        let length = self.output_length(number)?;
        Ok(Some(Record { claim, ending: ending.filter(|ending| ending.length == length) }))
    }

    pub fn output_length(&self, number: u64) -> io::Result<u64> {
        Ok(if_found(fs::metadata(self.output(number)))?.map_or(0, |file| file.len()))
    }

    /// The numbers of all claimed jobs, lowest first.
    pub fn numbers(&self) -> io::Result<Vec<u64>> {
        let mut numbers = Vec::new();
        for entry in if_found(fs::read_dir(&self.0))?.into_iter().flatten() {
            let name = entry?.file_name();
            numbers.extend(name.to_str().and_then(|name| name.strip_suffix(".job")?.parse::<u64>().ok()));
        }
        numbers.sort_unstable();
        Ok(numbers)
    }

    /// Removes the files of a job that may have run.
    pub fn discard(&self, number: u64) -> io::Result<()> {
        if self.epoch()?.is_some_and(|epoch| epoch.floor <= number) {
            let file = File::options().write(true).open(self.0.join(EPOCH))?;
            file.write_all_at(format!("{:020}", number.saturating_add(1)).as_bytes(), 0)?;
        }
        self.unclaim(number)
    }

    /// Removes the files of a job that did not run in the open epoch.
    pub fn unclaim(&self, number: u64) -> io::Result<()> {
        self.settle(number)?;
        remove_file(&self.output(number))?;
        remove_file(&self.job(number))
    }

    /// Removes the folder, unless someone has begun to use it again.
    pub fn remove(&self) -> io::Result<()> {
        self.socket().remove()?;
        match if_found(fs::remove_dir(&self.0)) {
            Err(error) if error.kind() != ErrorKind::DirectoryNotEmpty => Err(error),
            _ => Ok(()),
        }
    }

    pub fn socket(&self) -> Socket<'_> {
        Socket(&self.0)
    }
}

fn remove_file(path: &Path) -> io::Result<()> {
    absent_is_fine(fs::remove_file(path))
}

#[cfg(not(target_os = "macos"))]
pub fn boot_id() -> io::Result<String> {
    Ok(fs::read_to_string("/proc/sys/kernel/random/boot_id")?.trim().into())
}

#[cfg(target_os = "macos")]
#[allow(unsafe_code)]
pub fn boot_id() -> io::Result<String> {
    let mut id = [0_u8; 64];
    let mut length = id.len();
    let name = c"kern.bootsessionuuid".as_ptr();
    // SAFETY: the name ends in NUL, and `length` is the size of the buffer.
    match unsafe { libc::sysctlbyname(name, id.as_mut_ptr().cast(), &mut length, std::ptr::null_mut(), 0) } {
        0 => Ok(String::from_utf8_lossy(&id[..length]).trim_end_matches('\0').into()),
        _ => Err(io::Error::last_os_error()),
    }
}

//! Opens `pawl.db`, runs transactions on it, and words its errors.
//!
//! Invariant: a file that is not a journal of this format is never written to.

use std::{
    fs::File,
    io,
    path::{Path, PathBuf},
    sync::{
        Mutex, MutexGuard, Once, OnceLock, PoisonError,
        atomic::{AtomicBool, Ordering},
    },
    time::Duration,
};

use pawl_core::journal::{Durability, StoreError};
use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use super::log;

pub const FILE: &str = "pawl.db";
/// `PRAGMA user_version`. A change to the schema or to the meaning of stored JSON needs a migration.
const FORMAT: i64 = 1;
/// `PRAGMA application_id`: "pawl".
const APPLICATION: i64 = 0x7061_776c;
/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(120);

pub struct Database {
    home: PathBuf,
    path: PathBuf,
    /// Reads while the other is busy.
    spare: OnceLock<Mutex<Connection>>,
    connection: Mutex<Connection>,
    /// Whether its commits are synced, as a new connection's are. It changes only under that lock.
    syncs: AtomicBool,
    first_write: Once,
}

/// What can go wrong inside a transaction.
pub enum Fault {
    Sqlite(rusqlite::Error),
    Store(StoreError),
}

impl From<rusqlite::Error> for Fault {
    fn from(error: rusqlite::Error) -> Self {
        Self::Sqlite(error)
    }
}

impl From<StoreError> for Fault {
    fn from(error: StoreError) -> Self {
        Self::Store(error)
    }
}

impl Database {
    pub fn open(home: PathBuf) -> Result<Self, StoreError> {
        make_folder(&home)?;
        let path = home.join(FILE);
        let connection = connect(&home, &path).map_err(|fault| explain(&path, fault))?;
        Ok(Self {
            home,
            path,
            spare: OnceLock::new(),
            connection: Mutex::new(connection),
            syncs: true.into(),
            first_write: Once::new(),
        })
    }

    /// From now on, no read waits for a write and its sync.
    pub fn open_spare(&self) -> Result<(), StoreError> {
        let open = || {
            let flags = OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX;
            tuned(Connection::open_with_flags(&self.path, flags)?)
        };
        let spare = open().map_err(|fault| explain(&self.path, fault))?;
        self.spare.get_or_init(|| Mutex::new(spare));
        Ok(())
    }

    pub fn home(&self) -> &Path {
        &self.home
    }

    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Runs queries, which see all that has been committed.
    pub fn read<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        // Each commit empties the cache of every connection but its own.
        let connection = self
            .connection
            .try_lock()
            .ok()
            .unwrap_or_else(|| lock(self.spare.get().unwrap_or(&self.connection)));
        work(&connection).map_err(|fault| explain(&self.path, fault))
    }

    /// Runs statements that change the file, and can't be part of a transaction.
    pub fn maintain<T>(&self, work: impl FnOnce(&Connection) -> Result<T, Fault>) -> Result<T, StoreError> {
        work(&lock(&self.connection)).map_err(|fault| explain(&self.path, fault))
    }

    /// Runs `work` in one transaction, holding the write lock from its start.
    pub fn write<T>(
        &self,
        durability: Durability,
        work: impl FnOnce(&Connection) -> Result<T, Fault>,
    ) -> Result<T, StoreError> {
        let mut connection = lock(&self.connection);
        let transact = || {
            // In WAL mode, NORMAL leaves the log unsynced until a checkpoint; FULL syncs all of it on commit.
            let syncs = durability == Durability::Synced;
            if self.syncs.load(Ordering::Relaxed) != syncs {
                connection.pragma_update(None, "synchronous", if syncs { "FULL" } else { "NORMAL" })?;
                self.syncs.store(syncs, Ordering::Relaxed);
            }
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Without it, the log grows as it is written.
            self.first_write.call_once(|| drop(log::make_room(&transaction)));
            let value = work(&transaction)?;
            transaction.commit()?;
            Ok(value)
        };
        transact().map_err(|fault| explain(&self.path, fault))
    }
}

impl Drop for Database {
    fn drop(&mut self) {
        self.spare.take();
        log::retire(&lock(&self.connection));
    }
}

fn lock(connection: &Mutex<Connection>) -> MutexGuard<'_, Connection> {
    // A panic rolls its transaction back on the way out, so the connection is still sound.
    connection.lock().unwrap_or_else(PoisonError::into_inner)
}

fn tuned(connection: Connection) -> Result<Connection, Fault> {
    connection.busy_timeout(PATIENCE)?;
    connection.set_prepared_statement_cache_capacity(64);
    Ok(connection)
}

fn connect(home: &Path, path: &Path) -> Result<Connection, Fault> {
    let mut connection = tuned(Connection::open(path)?)?;
    if is_empty(&connection, path)? {
        // Switching to WAL does not wait for other processes, so those that race to create take turns.
        let turn = File::open(home).and_then(|folder| folder.lock().map(|()| folder));
        let _turn = turn.map_err(|error| file_error(home, &error))?;
        if is_empty(&connection, path)? {
            create(&mut connection)?;
        }
    }
    // Only macOS reads `fullfsync`: there a plain sync does not reach the disk.
    connection.execute_batch(
        "PRAGMA synchronous = FULL; PRAGMA fullfsync = ON; PRAGMA journal_size_limit = 8388608",
    )?;
    Ok(connection)
}

fn is_empty(connection: &Connection, path: &Path) -> Result<bool, Fault> {
    let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, i64>(0));
    let reading = connection.unchecked_transaction()?;
    let found = (pragma("application_id")?, pragma("user_version")?, pragma("schema_version")?);
    reading.commit()?;
    let refusal = match found {
        (APPLICATION, FORMAT, _) => return Ok(false),
        (0, 0, 0) => return Ok(true),
        (APPLICATION, format, _) if format > FORMAT => {
            format!("has format {format}, from a newer pawl; this one reads up to {FORMAT}. Upgrade pawl")
        }
        _ => "is not a pawl journal. Move it away, or set PAWL_HOME to another folder".into(),
    };
    Err(StoreError::Failed(format!("{} {refusal}; the file was left as it is", path.display())).into())
}

fn create(connection: &mut Connection) -> rusqlite::Result<()> {
    connection.pragma_update(None, "journal_mode", "WAL")?;
    let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
    transaction.execute_batch(include_str!("schema.sql"))?;
    transaction.pragma_update(None, "application_id", APPLICATION)?;
    transaction.pragma_update(None, "user_version", FORMAT)?;
    transaction.commit()
}

fn explain(path: &Path, fault: Fault) -> StoreError {
    let error = match fault {
        Fault::Store(error) => return error,
        Fault::Sqlite(error) => error,
    };
    let mend = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull) => "free some disk space and go on with `pawl resume`",
        Some(ErrorCode::SystemIoFailure) => {
            "the disk may be full or failing; mend that and go on with `pawl resume`"
        }
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => UNWRITABLE,
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another program keeps it locked; close that and try again"
        }
        _ => "it seems damaged and was left as it is. Restore a backup, or move it away to start afresh",
    };
    StoreError::Failed(format!("can't use the journal {} ({error}); {mend}", path.display()))
}

const UNWRITABLE: &str =
    "it may be read-only. Make it and its folder writable, or set PAWL_HOME to another folder";

pub fn file_error(path: &Path, error: &io::Error) -> StoreError {
    let mend = match error.kind() {
        io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded => "free some disk space and try again",
        io::ErrorKind::FileTooLarge => "raise the limit on file size (`ulimit -f`) and try again",
        _ => UNWRITABLE,
    };
    StoreError::Failed(format!("can't use {} ({error}); {mend}", path.display()))
}

pub fn make_folder(path: &Path) -> Result<(), StoreError> {
    pawl_paths::make_folder(path).map_err(|error| file_error(path, &error))
}

/// Removes a file that may be gone already.
pub fn remove_file(path: &Path) -> Result<(), StoreError> {
    match std::fs::remove_file(path) {
        Err(error) if error.kind() != io::ErrorKind::NotFound => Err(file_error(path, &error)),
        _ => Ok(()),
    }
}

//! Keeps the blocks of SQLite's log from one process to the next. A sync of blocks that exist takes about half as long
//! as one that adds some, and freeing them takes as long again.
//!
//! Invariant: a log that is left behind is void, so `pawl.db` is whole by itself and can be copied or replaced.
//! SQLite holds no lock on the log, so opening it here drops none.

use std::{fs::File, io, os::unix::fs::FileExt, time::Duration};

use rusqlite::{Connection, config::DbConfig};

/// What about 30 turns write.
const ROOM: u64 = 1 << 20;
/// Larger writes are cached in larger pieces, which make each later small one slow.
const STEP: usize = 8 << 10;
/// Without this header, SQLite takes a log for empty, and starts it anew with salts that no old frame has.
const HEADER: usize = 32;

/// SQLite knows where it is, which is not in the home if `pawl.db` is a link.
fn open(connection: &Connection) -> io::Result<File> {
    let database = connection.path().ok_or(io::ErrorKind::InvalidFilename)?;
    File::options().write(true).open(format!("{database}-wal"))
}

/// Pads a short log with zeros. The caller holds the write lock.
pub fn make_room(connection: &Connection) -> io::Result<()> {
    let log = open(connection)?;
    (log.metadata()?.len()..ROOM).step_by(STEP).try_for_each(|at| log.write_all_at(&[0; STEP], at))
}

/// Moves the log's changes into the database and voids it, if no other connection is open. Where it fails, closing
/// does as it would have: the last connection removes the log. Nothing but closing may follow.
pub fn retire(connection: &Connection) -> Option<()> {
    connection.busy_timeout(Duration::ZERO).ok()?;
    // The lock is kept until the connection closes.
    connection.execute_batch("PRAGMA locking_mode = EXCLUSIVE; BEGIN IMMEDIATE; COMMIT").ok()?;
    let (busy, frames, moved): (bool, i64, i64) =
        connection.query_row("PRAGMA wal_checkpoint", [], |row| row.try_into()).ok()?;
    (!busy && frames == moved).then_some(())?;
    if frames > 0 {
        // Unsynced: if a power cut undoes it, the log only repeats what the database has.
        open(connection).ok()?.write_all_at(&[0; HEADER], 0).ok()?;
    }
    connection.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true).ok().map(drop)
}

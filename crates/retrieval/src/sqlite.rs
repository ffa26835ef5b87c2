//! Keeps an index in a SQLite file, with FTS5 for its terms.
//!
//! Invariant: the file is emptied in place, never unlinked, so that processes that have it open stay in step.

use std::{
    collections::BTreeMap,
    fs::File,
    io,
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    time::Duration,
};

use rusqlite::{
    Connection, Error, ErrorCode, OptionalExtension, Params, Result, TransactionBehavior,
    config::DbConfig,
    params,
    types::{FromSql, Type},
};

use crate::{
    Batch, Change, Entry, IndexError,
    store::{FORMAT, Id, Neighbours, Outcome, Size, Store},
    vectors::Meaning,
    words,
};

/// How long to wait for another process's transaction.
const PATIENCE: Duration = Duration::from_secs(120);
/// How many bits of an id lie below the number of its scope.
const SCOPE_SHIFT: u32 = 38;

pub struct Sqlite {
    path: PathBuf,
    connection: Option<Connection>,
}

struct Scope {
    id: i64,
    size: Size,
    embedder: String,
    embedded: i64,
}

impl Scope {
    fn embedded_by(&self, embedder: &str) -> i64 {
        if self.embedder == embedder { self.embedded } else { self.first() }
    }

    fn first(&self) -> i64 {
        self.id << SCOPE_SHIFT
    }

    fn last(&self) -> i64 {
        self.first() + (1 << SCOPE_SHIFT) - 1
    }
}

impl Sqlite {
    pub fn new(path: PathBuf) -> Self {
        Self { path, connection: None }
    }

    /// Runs `work` on one state of the file. With no file there is nothing to find.
    fn read<T: Default>(&mut self, work: impl FnOnce(&Connection) -> Result<T>) -> Outcome<T> {
        if self.connection.is_none() && !self.path.exists() {
            return Ok(T::default());
        }
        self.transact(TransactionBehavior::Deferred, work)
    }

    fn read_scope<T: Default>(
        &mut self,
        name: &str,
        work: impl FnOnce(&Connection, Scope) -> Result<T>,
    ) -> Outcome<T> {
        self.read(|db| scope(db, name)?.map_or_else(|| Ok(T::default()), |scope| work(db, scope)))
    }

    fn transact<T>(
        &mut self,
        behavior: TransactionBehavior,
        work: impl FnOnce(&Connection) -> Result<T>,
    ) -> Outcome<T> {
        let mut db = match self.connection.take() {
            Some(db) => db,
            None => open(&self.path)?,
        };
        let outcome = db.transaction_with_behavior(behavior).and_then(|transaction| {
            let value = work(&transaction)?;
            transaction.commit().map(|()| value)
        });
        match outcome {
            Ok(value) => {
                self.connection = Some(db);
                Ok(value)
            }
            Err(error) if is_damage(&error) => {
                let _turn = take_turn(&self.path)?;
                reset(&db).map_err(|error| explain(&self.path, &error))?;
                Err(IndexError::Discarded)
            }
            Err(error) => Err(explain(&self.path, &error)),
        }
    }
}

impl Store for Sqlite {
    fn cursors(&mut self) -> Outcome<BTreeMap<String, u64>> {
        self.read(|db| {
            let mut select = db.prepare_cached("SELECT stream, seq FROM cursors")?;
            select.query_map([], |row| Ok((row.get(0)?, row.get::<_, i64>(1)?.cast_unsigned())))?.collect()
        })
    }

    fn apply(&mut self, batch: &Batch) -> Outcome<bool> {
        let removed = self.transact(TransactionBehavior::Immediate, |db| {
            let cursor =
                column::<i64>(db, "SELECT seq FROM cursors WHERE stream = ?", [&batch.stream])?.pop();
            if cursor.unwrap_or(0).cast_unsigned() != batch.from {
                return Ok(None);
            }
            let mut removed = 0;
            for change in &batch.changes {
                removed += match change {
                    Change::Put(Entry { key, .. }) | Change::Remove(key) => {
                        remove(db, "SELECT id FROM entries WHERE key = ?", key)?
                    }
                    Change::RemoveGroup(group) => {
                        remove(db, "SELECT id FROM entries WHERE part_of = ? ORDER BY id", group)?
                    }
                };
                if let Change::Put(entry) = change {
                    put(db, entry)?;
                }
            }
            match batch.to {
                0 => execute(db, "DELETE FROM cursors WHERE stream = ?", [&batch.stream])?,
                to => execute(
                    db,
                    "REPLACE INTO cursors VALUES (?, ?)",
                    params![batch.stream, to.cast_signed()],
                )?,
            }
            Ok(Some(removed))
        })?;
        if let (Some(1..), Some(db)) = (removed, &self.connection) {
            // The log still has the pages as they were.
            db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
                .map_err(|error| explain(&self.path, &error))?;
        }
        Ok(removed.is_some())
    }

    fn get(&mut self, key: &str) -> Outcome<Option<Entry>> {
        self.read(|db| Ok(entries(db, "SELECT json FROM entries WHERE key = ?", [key])?.pop()))
    }

    fn list(&mut self, scope: &str) -> Outcome<Vec<Entry>> {
        self.read_scope(scope, |db, scope| {
            entries(
                db,
                "SELECT json FROM entries WHERE id BETWEEN ? AND ? ORDER BY id",
                [scope.first(), scope.last()],
            )
        })
    }

    fn size(&mut self, scope: &str) -> Outcome<Size> {
        self.read_scope(scope, |_, scope| Ok(scope.size))
    }

    fn postings(&mut self, scope: &str, terms: &[String]) -> Outcome<Vec<Vec<Id>>> {
        self.read_scope(scope, |db, scope| {
            let sql = "SELECT rowid FROM terms WHERE terms MATCH ? AND rowid BETWEEN ? AND ?";
            terms
                .iter()
                .map(|term| ids(db, sql, params![format!("\"{term}\""), scope.first(), scope.last()]))
                .collect()
        })
    }

    fn entries(&mut self, ids: &[Id]) -> Outcome<Vec<Option<Entry>>> {
        self.read(|db| ids.iter().map(|&id| entry(db, id)).collect())
    }

    fn neighbours(&mut self, of: &[Id], reach: usize) -> Outcome<Vec<Neighbours>> {
        let side = |compare, order| {
            format!(
                "SELECT b.id FROM entries a JOIN entries b ON b.part_of = a.part_of AND b.position {compare} a.position
                 WHERE a.id = ?1 AND b.id >> {SCOPE_SHIFT} = ?1 >> {SCOPE_SHIFT}
                 ORDER BY b.position {order} LIMIT {reach}"
            )
        };
        let (before, after) = (side("<", "DESC"), side(">", "ASC"));
        self.read(|db| {
            let around = |id: &Id| {
                Ok(Neighbours { before: ids(db, &before, [id.0])?, after: ids(db, &after, [id.0])? })
            };
            of.iter().map(around).collect()
        })
    }

    fn backlog_size(&mut self, scope: &str, embedder: &str) -> Outcome<u64> {
        self.read_scope(scope, |db, scope| {
            let sql = "SELECT count(*) FROM entries WHERE id > ? AND id <= ?";
            Ok(column::<i64>(db, sql, [scope.embedded_by(embedder), scope.last()])?
                .iter()
                .sum::<i64>()
                .cast_unsigned())
        })
    }

    fn backlog(&mut self, scope: &str, embedder: &str, limit: usize) -> Outcome<Vec<(Id, String)>> {
        self.read_scope(scope, |db, scope| {
            let sql = "SELECT id FROM entries WHERE id > ? AND id <= ? ORDER BY id LIMIT ?";
            let mut texts = Vec::new();
            for id in ids(db, sql, [scope.embedded_by(embedder), scope.last(), limit as i64])? {
                texts.extend(entry(db, id)?.map(|entry| (id, entry.text)));
            }
            Ok(texts)
        })
    }

    fn put_vectors(&mut self, name: &str, embedder: &str, vectors: &[(Id, Vec<u8>)]) -> Outcome<()> {
        self.transact(TransactionBehavior::Immediate, |db| {
            let Some(mut scope) = scope(db, name)? else { return Ok(()) };
            if scope.embedder != embedder {
                execute(db, "DELETE FROM vectors WHERE id BETWEEN ? AND ?", [scope.first(), scope.last()])?;
                scope.embedded = scope.first();
            }
            for (id, vector) in vectors {
                // Taking only the next entry in line leaves no gap, whatever happened since the backlog was read.
                let sql = "SELECT id FROM entries WHERE id > ? AND id <= ? ORDER BY id LIMIT 1";
                if ids(db, sql, [scope.embedded, scope.last()])? == [*id] {
                    execute(db, "REPLACE INTO vectors VALUES (?, ?)", params![id.0, vector])?;
                    scope.embedded = id.0;
                }
            }
            execute(
                db,
                "UPDATE scopes SET embedder = ?, embedded = ? WHERE id = ?",
                params![embedder, scope.embedded, scope.id],
            )
        })
    }

    fn scan_vectors(
        &mut self,
        scope: &str,
        meaning: &Meaning,
        visit: &mut dyn FnMut(Id, &[u8]),
    ) -> Outcome<()> {
        self.read_scope(scope, |db, scope| {
            if scope.embedder == meaning.embedder {
                let mut select =
                    db.prepare_cached("SELECT id, vector FROM vectors WHERE id BETWEEN ? AND ?")?;
                let mut rows = select.query([scope.first(), scope.last()])?;
                while let Some(row) = rows.next()? {
                    visit(Id(row.get(0)?), row.get_ref(1)?.as_blob()?);
                }
            }
            Ok(())
        })
    }
}

fn put(db: &Connection, entry: &Entry) -> Result<()> {
    let indexed = words::of_entry(entry);
    let serials = |db| {
        column::<i64>(
            db,
            &format!("SELECT (id << {}) + serial FROM scopes WHERE name = ?", SCOPE_SHIFT - 8),
            [&entry.scope],
        )
    };
    if serials(db)?.is_empty() {
        execute(db, "INSERT INTO scopes (name) VALUES (?)", [&entry.scope])?;
    }
    let id = Id::new(serials(db)?.pop().ok_or(Error::QueryReturnedNoRows)? + 1, indexed.words);
    let sql = "UPDATE scopes SET serial = serial + 1, entries = entries + 1, words = words + ? WHERE id = ?";
    execute(db, sql, [id.words(), id.0 >> SCOPE_SHIFT])?;
    let json = serde_json::to_string(entry).map_err(|error| Error::ToSqlConversionFailure(error.into()))?;
    execute(
        db,
        "INSERT INTO entries VALUES (?, ?, ?, ?, ?)",
        params![id.0, entry.key, entry.group, entry.position, json],
    )?;
    execute(db, "INSERT INTO terms (rowid, list) VALUES (?, ?)", params![id.0, indexed.terms.join(" ")])
}

/// Removes the entries whose ids `select` gives for `name`, and counts them.
fn remove(db: &Connection, select: &str, name: &str) -> Result<usize> {
    let found = ids(db, select, [name])?;
    for &id in &found {
        let terms = words::of_entry(&entry(db, id)?.ok_or(Error::QueryReturnedNoRows)?).terms.join(" ");
        execute(db, "INSERT INTO terms (terms, rowid, list) VALUES ('delete', ?, ?)", params![id.0, terms])?;
        execute(db, "DELETE FROM entries WHERE id = ?", [id.0])?;
        execute(db, "DELETE FROM vectors WHERE id = ?", [id.0])?;
        let scope = id.0 >> SCOPE_SHIFT;
        execute(
            db,
            "UPDATE scopes SET entries = entries - 1, words = words - ? WHERE id = ?",
            [id.words(), scope],
        )?;
        execute(db, "DELETE FROM scopes WHERE id = ? AND entries = 0", [scope])?;
    }
    Ok(found.len())
}

fn scope(db: &Connection, name: &str) -> Result<Option<Scope>> {
    let mut select =
        db.prepare_cached("SELECT id, entries, words, embedder, embedded FROM scopes WHERE name = ?")?;
    let scope = select.query_row([name], |row| {
        let size = Size { entries: row.get(1)?, words: row.get(2)? };
        Ok(Scope { id: row.get(0)?, size, embedder: row.get(3)?, embedded: row.get(4)? })
    });
    scope.optional()
}

fn entry(db: &Connection, id: Id) -> Result<Option<Entry>> {
    Ok(entries(db, "SELECT json FROM entries WHERE id = ?", [id.0])?.pop())
}

fn entries(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<Entry>> {
    let parse = |json: &String| {
        serde_json::from_str(json)
            .map_err(|error| Error::FromSqlConversionFailure(0, Type::Text, error.into()))
    };
    column(db, sql, params)?.iter().map(parse).collect()
}

fn ids(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<Id>> {
    Ok(column(db, sql, params)?.into_iter().map(Id).collect())
}

fn column<T: FromSql>(db: &Connection, sql: &str, params: impl Params) -> Result<Vec<T>> {
    db.prepare_cached(sql)?.query_map(params, |row| row.get(0))?.collect()
}

fn execute(db: &Connection, sql: &str, params: impl Params) -> Result<()> {
    db.prepare_cached(sql)?.execute(params).map(drop)
}

fn open(path: &Path) -> Outcome<Connection> {
    let _turn = take_turn(path)?;
    let connect = || {
        let db = Connection::open(path)?;
        db.busy_timeout(PATIENCE)?;
        db.set_prepared_statement_cache_capacity(32);
        match db.pragma_query_value(None, "user_version", |row| row.get(0)) {
            Ok(FORMAT) => {}
            Err(error) if !is_damage(&error) => return Err(error),
            Ok(_) | Err(_) => reset(&db)?,
        }
        let settings =
            "PRAGMA synchronous = NORMAL; PRAGMA secure_delete = ON; PRAGMA journal_size_limit = 8388608";
        match db.execute_batch(settings) {
            Err(error) if is_damage(&error) => reset(&db).and_then(|()| db.execute_batch(settings))?,
            outcome => outcome?,
        }
        Ok(db)
    };
    connect().map_err(|error| explain(path, &error))
}

/// Locks out other processes that would create or empty the file. Switching to WAL does not wait for them.
fn take_turn(path: &Path) -> Outcome<File> {
    let lock = || -> io::Result<File> {
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        pawl_paths::make_folder(folder)?;
        let turn = File::open(folder)?;
        turn.lock()?;
        // Closing a file that exists would drop the locks that SQLite holds on it in this process.
        match File::options().write(true).create_new(true).mode(0o600).open(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
            Ok(_) | Err(_) => Ok(turn),
        }
    };
    lock().map_err(|error| failure(path, &error, UNWRITABLE))
}

/// Makes an empty index of whatever the file holds.
fn reset(db: &Connection) -> Result<()> {
    db.flush_prepared_statement_cache();
    // Reading first, if that can be done, makes SQLite keep to the log that other processes are using.
    drop(db.prepare("SELECT 1 FROM sqlite_schema"));
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, true)?;
    db.execute_batch("VACUUM")?;
    db.set_db_config(DbConfig::SQLITE_DBCONFIG_RESET_DATABASE, false)?;
    db.pragma_update(None, "journal_mode", "WAL")?;
    let schema = include_str!("schema.sql");
    db.execute_batch(&format!("BEGIN IMMEDIATE; {schema} PRAGMA user_version = {FORMAT}; COMMIT"))?;
    db.execute_batch("PRAGMA wal_checkpoint(TRUNCATE)")
}

/// Whether the file's content is at fault, as opposed to the machine.
fn is_damage(error: &Error) -> bool {
    match error.sqlite_error_code() {
        // `Unknown` is SQLite's generic error, such as for a missing table.
        Some(code) => matches!(
            code,
            ErrorCode::DatabaseCorrupt
                | ErrorCode::NotADatabase
                | ErrorCode::ConstraintViolation
                | ErrorCode::Unknown
        ),
        None => !matches!(error, Error::ToSqlConversionFailure(_)),
    }
}

const UNWRITABLE: &str = "make it and its folder writable, or set PAWL_HOME to another folder";

fn explain(path: &Path, error: &Error) -> IndexError {
    let mend = match error.sqlite_error_code() {
        Some(ErrorCode::DiskFull | ErrorCode::SystemIoFailure) => "free some disk space and try again",
        Some(ErrorCode::ReadOnly | ErrorCode::CannotOpen | ErrorCode::PermissionDenied) => UNWRITABLE,
        Some(ErrorCode::DatabaseBusy | ErrorCode::DatabaseLocked) => {
            "another program keeps it locked; close that"
        }
        _ => "delete it, and it is rebuilt from the journal",
    };
    failure(path, error, mend)
}

fn failure(path: &Path, cause: &dyn std::fmt::Display, mend: &str) -> IndexError {
    IndexError::Failed(format!("can't use the search index {} ({cause}); {mend}", path.display()))
}

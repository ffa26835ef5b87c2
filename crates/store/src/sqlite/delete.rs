//! Removes a session and its children so that none of its text stays in any file of the store.

use pawl_core::{
    id::SessionId,
    journal::{Durability, SessionFilter, StoreError},
};

use super::{
    blobs,
    database::{Database, remove_file},
    statements::{execute, select},
};
use crate::sessions;

/// The text is gone only after [`scrub`].
pub fn session(database: &Database, session: &SessionId) -> Result<(), StoreError> {
    let under = SessionFilter { under: Some(session.clone()), ..SessionFilter::default() };
    let children = database.read(|connection| {
        select(connection, &sessions::list(&under), usize::MAX, |row| sessions::summary(row))
    })?;
    let family = Vec::from_iter(children.into_iter().map(|child| child.id).chain([session.clone()]));
    database.write(Durability::Synced, |connection| {
        for stream in family.iter().chain([&session.inbox()]) {
            let id = stream.as_str();
            let mut unshared = connection.prepare(
                "DELETE FROM blobs WHERE id IN (SELECT blob FROM holds WHERE stream = ?1)
             AND NOT EXISTS (SELECT 1 FROM holds WHERE blob = blobs.id AND stream != ?1)
             RETURNING id, content IS NULL",
            )?;
            let removed: Vec<(String, bool)> =
                unshared.query_map([id], |row| Ok((row.get(0)?, row.get(1)?)))?.collect::<Result<_, _>>()?;
            execute(connection, sessions::delete(stream))?;
            for (blob, _) in removed.iter().filter(|(_, is_file)| *is_file) {
                remove_file(&blobs::folder(database.home()).join(blob))?;
            }
        }
        Ok(())
    })?;

    let half_written = std::fs::read_dir(blobs::incoming(database.home())).into_iter().flatten().flatten();
    let is_theirs = |name: &str| family.iter().any(|session| name.starts_with(&session.file_name()));
    for entry in half_written.filter(|entry| is_theirs(&entry.file_name().to_string_lossy())) {
        remove_file(&entry.path())?;
    }
    Ok(())
}

/// Writes the database anew. `secure_delete` is not enough: rebalancing a page leaves copies of rows in its unused middle.
pub fn scrub(database: &Database) -> Result<(), StoreError> {
    let log_in_use: bool = database.maintain(|connection| {
        connection.execute_batch("VACUUM")?;
        Ok(connection.query_row("PRAGMA wal_checkpoint(TRUNCATE)", [], |row| row.get(0))?)
    })?;
    if log_in_use {
        return Err(StoreError::Failed(
            "the session is deleted, but its text stays in pawl.db-wal, as another program keeps reading \
             the journal. Close that, and the next deletion clears it"
                .into(),
        ));
    }
    Ok(())
}

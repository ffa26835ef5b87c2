//! Checks every chain and blob, and rebuilds what is derived from them.

use std::collections::HashMap;

use pawl_core::{
    event::Record,
    id::{BlobId, SessionId},
    journal::{Durability, StoreError},
};
use rusqlite::{Connection, OptionalExtension};
use serde::Serialize;

use crate::{
    blobs,
    database::{Database, Fault},
    events::link,
    sessions,
};

#[derive(Debug, Default, Serialize)]
pub struct Verdict {
    pub sessions: u64,
    pub events: u64,
    pub blobs: u64,
    /// The first fault of each session that has one.
    pub damage: Vec<Damage>,
}

#[derive(Debug, PartialEq, Eq, Serialize)]
pub struct Damage {
    /// `None` for damage to the database file as such.
    pub session: Option<String>,
    pub seq: Option<u64>,
    pub problem: String,
}

pub fn verify(database: &Database, only: Option<&str>) -> Result<Verdict, StoreError> {
    database.read(|connection| {
        // One view of the file throughout, while other processes go on writing.
        let _view = connection.unchecked_transaction()?;
        let mut walk = Walk { database, connection, blobs: HashMap::new(), verdict: Verdict::default() };
        if only.is_none() {
            let problem: String = connection.query_row("PRAGMA quick_check(1)", [], |row| row.get(0))?;
            walk.verdict.damage.extend((problem != "ok").then_some(Damage {
                session: None,
                seq: None,
                problem,
            }));
        }
        for stream in streams(connection)?.into_iter().filter(|stream| only.is_none_or(|only| only == stream))
        {
            walk.verdict.sessions += u64::from(stream.parse::<SessionId>().is_ok());
            if let Some((seq, problem)) = walk.first_fault(&stream)? {
                walk.verdict.damage.push(Damage { session: Some(stream), seq: Some(seq), problem });
            }
        }
        Ok(Verdict { blobs: walk.blobs.len() as u64, ..walk.verdict })
    })
}

fn streams(connection: &Connection) -> rusqlite::Result<Vec<String>> {
    let mut select = connection.prepare("SELECT stream FROM events UNION SELECT id FROM sessions")?;
    select.query_map([], |row| row.get(0))?.collect()
}

struct Walk<'a> {
    database: &'a Database,
    connection: &'a Connection,
    /// What is wrong with each blob seen so far.
    blobs: HashMap<BlobId, Option<&'static str>>,
    verdict: Verdict,
}

impl Walk<'_> {
    fn first_fault(&mut self, stream: &str) -> Result<Option<(u64, String)>, Fault> {
        let connection = self.connection;
        let mut select = connection.prepare_cached(
            "SELECT seq, CAST(hash AS BLOB), CAST(json AS BLOB) FROM events WHERE stream = ? ORDER BY seq",
        )?;
        let mut rows = select.query([stream])?;
        let (mut seq, mut head) = (0, String::new());
        while let Some(row) = rows.next()? {
            seq += 1;
            let (place, hash, json): (i64, Vec<u8>, Vec<u8>) = row.try_into()?;
            head = link(&head, &json);
            let problem = match serde_json::from_slice::<Record>(&json) {
                _ if place.cast_unsigned() != seq => Some("is missing".into()),
                Ok(record) if record.seq != seq => {
                    Some(format!("is reordered: event {} is in its place", record.seq))
                }
                _ if head.as_bytes() != hash => Some("was altered".into()),
                Ok(record) if record.session.as_str() != stream => {
                    Some(format!("belongs to {}", record.session))
                }
                Ok(record) => record.event.blobs().into_iter().find_map(|blob| self.blob_fault(blob)),
                Err(error) => Some(format!("can't be read: {error}")),
            };
            if let Some(problem) = problem {
                return Ok(Some((seq, problem)));
            }
            self.verdict.events += 1;
        }
        // Only the session list can show that events are gone from the end.
        let mut select = connection.prepare_cached("SELECT events, head FROM sessions WHERE id = ?")?;
        let listed: Option<(i64, String)> = select.query_row([stream], |row| row.try_into()).optional()?;
        Ok(match listed {
            Some((count, _)) if count.cast_unsigned() > seq => Some((seq + 1, "is missing".into())),
            Some((count, listed)) if count.cast_unsigned() == seq && listed == head => None,
            _ => Some((
                seq,
                "is not the end that the session list has; `pawl verify --rebuild` mends the list".into(),
            )),
        })
    }

    fn blob_fault(&mut self, id: &BlobId) -> Option<String> {
        let fault = self.blobs.entry(id.clone()).or_insert_with(|| {
            let Ok(content) = blobs::open_in(self.connection, self.database.home(), id) else {
                return Some("is missing");
            };
            match blake3::Hasher::new().update_reader(content) {
                Ok(hasher) if BlobId::from(hasher.finalize()) == *id => None,
                Ok(_) => Some("was altered"),
                Err(_) => Some("can't be read"),
            }
        });
        fault.map(|fault| format!("has a blob that {fault}: {id}"))
    }
}

/// Derives the lists of sessions and runs afresh from the events, and drops all snapshots. A row that counts more events
/// than there are stays, as nothing else shows that they were lost.
pub fn rebuild(database: &Database) -> Result<(), StoreError> {
    database.write(Durability::Synced, |connection| {
        connection.execute_batch(
            "DELETE FROM sessions WHERE events <= (SELECT max(seq) FROM events WHERE stream = sessions.id);
             DELETE FROM runs WHERE session NOT IN (SELECT id FROM sessions);
             DELETE FROM snapshots",
        )?;
        let mut unlisted = connection.prepare("SELECT stream FROM events EXCEPT SELECT id FROM sessions")?;
        let unlisted: Vec<String> = unlisted.query_map([], |row| row.get(0))?.collect::<Result<_, _>>()?;
        for stream in unlisted {
            let mut select = connection.prepare_cached(
                "SELECT hash, CAST(json AS BLOB) FROM events WHERE stream = ? ORDER BY seq",
            )?;
            let mut listed: Option<sessions::Row> = None;
            for row in select.query_map([&stream], |row| <(String, Vec<u8>)>::try_from(row))? {
                let (hash, json) = row?;
                // An unreadable event stays for `verify` to name.
                if let Ok(record) = serde_json::from_slice::<Record>(&json) {
                    crate::runs::apply(connection, &record)?;
                    listed.get_or_insert_with(|| sessions::Row::new(&record)).apply(&record, hash);
                }
            }
            listed.map(|row| row.save(connection)).transpose()?;
        }
        Ok(())
    })
}

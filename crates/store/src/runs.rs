//! The list of runs, kept up to date in the transaction of each append.
//!
//! A copy of a session has the same run ids as its original, which keeps them.

use pawl_core::{
    event::{Event, Record},
    journal::{RunEntry, RunFilter},
};
use rusqlite::{Connection, params, params_from_iter};

use crate::{database::Fault, sessions::unfit};

pub fn apply(
    connection: &Connection,
    Record { seq, session, run, event, .. }: &Record,
) -> rusqlite::Result<()> {
    let execute =
        |sql, values: &[&dyn rusqlite::ToSql]| connection.prepare_cached(sql)?.execute(values).map(drop);
    let seq = seq.cast_signed();
    match event {
        _ if session.parent().is_some() => Ok(()),
        Event::InputQueued { queued, .. } => execute(
            "INSERT INTO runs (id, session, principal, queued, line) VALUES (?1, ?2, ?3, ?4, ?5)
             ON CONFLICT DO UPDATE SET queued = ?4, line = ?5 WHERE session = ?2",
            params![
                queued.id,
                queued.to.as_str(),
                queued.input.caller.principal,
                seq,
                if queued.orders.unattended { "daemon" } else { "client" }
            ],
        ),
        Event::InputDequeued { id, withdrawn: true, .. } => {
            execute("UPDATE runs SET line = 'withdrawn' WHERE id = ? AND line IS NOT NULL", params![id])
        }
        Event::InputDequeued { id, .. } => {
            execute("UPDATE runs SET line = NULL, taken_by = nullif(?2, id) WHERE id = ?1", params![id, run])
        }
        Event::RunStarted(start) => execute(
            "INSERT INTO runs (id, session, principal, started) VALUES (?1, ?2, ?3, ?4)
             ON CONFLICT DO UPDATE SET started = ?4 WHERE session = ?2",
            params![run, session.as_str(), start.principal, seq],
        ),
        Event::RunFinished(_) | Event::RunResumed { .. } => execute(
            "UPDATE runs SET ended = ?3 WHERE id = ?1 AND session = ?2",
            params![run, session.as_str(), matches!(event, Event::RunFinished(_)).then_some(seq)],
        ),
        _ => Ok(()),
    }
}

pub fn list(connection: &Connection, filter: RunFilter<'_>) -> Result<Vec<RunEntry>, Fault> {
    let (condition, value) = match filter {
        RunFilter::Id(id) => ("id = ?", Some(id)),
        RunFilter::Prefix(start) => ("id >= ?1 AND id < ?1 || '~' ORDER BY id DESC LIMIT 8", Some(start)),
        RunFilter::In(session) => ("session = ? LIMIT 1", Some(session.as_str())),
        RunFilter::Unattended => ("line = 'daemon' GROUP BY principal, session", None),
    };
    let mut select = connection.prepare_cached(&format!(
        "SELECT id, session, principal, queued, started, ended, line IS 'withdrawn', taken_by FROM runs WHERE {condition}"
    ))?;
    let rows = select.query_map(params_from_iter(value), |row| {
        let seq = |column: usize| {
            Ok::<_, rusqlite::Error>(row.get::<_, Option<i64>>(column)?.map(i64::cast_unsigned))
        };
        Ok(RunEntry {
            id: row.get(0)?,
            session: row.get::<_, String>(1)?.try_into().map_err(unfit)?,
            principal: row.get(2)?,
            queued: seq(3)?,
            started: seq(4)?,
            ended: seq(5)?,
            is_withdrawn: row.get(6)?,
            taken_by: row.get(7)?,
        })
    })?;
    Ok(rows.collect::<Result<_, _>>()?)
}

/// How many inputs wait for the daemon: those of one principal, or all.
pub fn in_line(connection: &Connection, principal: Option<&str>) -> Result<u64, Fault> {
    let whose = if principal.is_some() { " AND principal = ?" } else { "" };
    let mut select =
        connection.prepare_cached(&format!("SELECT count(*) FROM runs WHERE line = 'daemon'{whose}"))?;
    Ok(select.query_row(params_from_iter(principal), |row| row.get::<_, i64>(0))?.cast_unsigned())
}

//! The session list, kept up to date in the transaction of each append.

use jiff::Timestamp;
use pawl_core::{
    event::{Event, Record},
    id::{CHILD, SessionId},
    journal::{SessionFilter, SessionSummary},
};
use rusqlite::{Connection, OptionalExtension, params, params_from_iter, types::Type};

use crate::database::Fault;

const COLUMNS: &str = "id, events, title, agent, workspace, status, created, updated, head, run";

pub struct Row {
    summary: SessionSummary,
    head: String,
    /// Whether more has changed than the head of the chain.
    changed: bool,
}

impl Row {
    /// The row of the session that `next` is about to be appended to.
    pub fn load(connection: &Connection, next: &Record) -> rusqlite::Result<Self> {
        let mut select =
            connection.prepare_cached(&format!("SELECT {COLUMNS} FROM sessions WHERE id = ?"))?;
        let found = select.query_row([next.session.as_str()], |row| Ok((summary(row)?, row.get("head")?)));
        Ok(match found.optional()? {
            Some((summary, head)) => Self { summary, head, changed: false },
            None => Self::new(next),
        })
    }

    pub fn new(first: &Record) -> Self {
        Self {
            summary: SessionSummary::new(first.session.clone(), first.time),
            head: String::new(),
            changed: true,
        }
    }

    pub fn events(&self) -> u64 {
        self.summary.events
    }

    pub fn head(&self) -> &str {
        &self.head
    }

    pub fn apply(&mut self, record: &Record, hash: String) {
        let status = self.summary.status;
        self.summary.apply(record);
        self.head = hash;
        self.changed |= status != self.summary.status
            || matches!(
                record.event,
                Event::RunStarted(_)
                    | Event::InputReceived(_)
                    | Event::Rewound { .. }
                    | Event::StandingChanged { .. }
            );
    }

    pub fn save(&self, connection: &Connection) -> rusqlite::Result<()> {
        let row = &self.summary;
        let (id, events, updated) = (row.id.as_str(), row.events.cast_signed(), row.updated.as_microsecond());
        if self.changed {
            let sql = format!(
                "REPLACE INTO sessions ({COLUMNS}, used) VALUES (?1, ?2, ?3, ?4, ?5, ?6, ?7, ?8, ?9, ?10, ?8)"
            );
            connection.prepare_cached(&sql)?.execute(params![
                id,
                events,
                row.title,
                row.agent,
                row.workspace.to_string_lossy(),
                row.status.as_str(),
                row.created.as_microsecond(),
                updated,
                self.head,
                row.run,
            ])?;
        } else {
            connection
                .prepare_cached("UPDATE sessions SET events = ?, updated = ?, head = ? WHERE id = ?")?
                .execute(params![events, updated, self.head, id])?;
        }
        Ok(())
    }
}

pub fn list(connection: &Connection, filter: &SessionFilter) -> Result<Vec<SessionSummary>, Fault> {
    let wanted = [
        ("id", filter.id.as_ref().map(ToString::to_string)),
        ("workspace", filter.workspace.as_ref().map(|path| path.to_string_lossy().into_owned())),
    ];
    let (mut conditions, mut values): (String, Vec<_>) =
        wanted.into_iter().filter_map(|(column, value)| Some((format!(" AND {column} = ?"), value?))).unzip();
    if let Some(parent) = &filter.under {
        conditions += " AND id > ? AND id < ?";
        values.extend(children_of(parent));
    } else if filter.id.is_none() && !filter.all_streams {
        conditions += &format!(" AND instr(id, '{CHILD}') = 0");
    }
    let kind = if filter.conversations { "title != ''" } else { "1" };
    let status = if filter.unfinished { " AND status IN ('running', 'waiting')" } else { "" };
    let streams = if filter.all_streams { "" } else { " AND id NOT LIKE '$%'" };
    let sql = format!(
        "SELECT {COLUMNS} FROM sessions WHERE {kind}{status}{streams}{conditions} ORDER BY used DESC"
    );
    let mut select = connection.prepare_cached(&sql)?;
    let rows = select.query_map(params_from_iter(values), summary)?;
    Ok(rows.take(filter.limit.unwrap_or(usize::MAX)).collect::<Result<_, _>>()?)
}

/// The ids of a session's children, and of theirs, sort between these two.
fn children_of(parent: &SessionId) -> [String; 2] {
    [CHILD, char::from(CHILD as u8 + 1)].map(|mark| format!("{parent}{mark}"))
}

fn summary(row: &rusqlite::Row<'_>) -> rusqlite::Result<SessionSummary> {
    fn unfit(error: impl std::error::Error + Send + Sync + 'static) -> rusqlite::Error {
        rusqlite::Error::FromSqlConversionFailure(0, Type::Text, Box::new(error))
    }
    let time = |column| Timestamp::from_microsecond(row.get(column)?).map_err(unfit);
    let mut summary =
        SessionSummary::new(row.get::<_, String>("id")?.try_into().map_err(unfit)?, time("created")?);
    summary.events = row.get::<_, i64>("events")?.cast_unsigned();
    summary.title = row.get("title")?;
    summary.run = row.get("run")?;
    summary.agent = row.get("agent")?;
    summary.workspace = row.get::<_, String>("workspace")?.into();
    summary.status = serde_json::from_value(row.get::<_, String>("status")?.into()).map_err(unfit)?;
    summary.updated = time("updated")?;
    Ok(summary)
}

//! Finds the columns of a SQLite file that hold a known secret, which `hex()` would spell out past any mask.

use std::{
    fs::File,
    io::{self, Read},
    path::Path,
};

use pawl_core::{
    CancellationToken,
    secrets::Secrets,
    tool::{ToolContext, ToolError},
};
use rusqlite::{OpenFlags, hooks::Authorization};

use super::sqlite::open;
use crate::sql;

const CHUNK: u64 = 4 << 20;
/// More than any secret is long.
const OVERLAP: usize = 16 << 10;

/// Pairs of a table and a column. Tables are only read if a secret stands in the bytes of the file.
pub async fn columns(
    cx: &ToolContext,
    path: &Path,
    file: Option<File>,
) -> Result<Vec<(String, String)>, ToolError> {
    let Some(file) = file.filter(|_| !cx.secrets.is_empty()) else { return Ok(Vec::new()) };
    let (path, secrets, cancel) = (path.to_owned(), cx.secrets.clone(), cx.cancel.clone());
    tokio::task::spawn_blocking(move || {
        let mut log = path.clone().into_os_string();
        log.push("-wal");
        let has_log = Path::new(&log).symlink_metadata().is_ok_and(|found| found.is_file());
        if occur_in(file, &secrets, &cancel)?
            || has_log && File::open(log).and_then(|log| occur_in(log, &secrets, &cancel)).unwrap_or(true)
        {
            return search(&path, &secrets, cancel).map_err(|error| ToolError::new(sql::explain(&error)));
        }
        Ok(Vec::new())
    })
    .await?
}

fn occur_in(mut file: File, secrets: &Secrets, cancel: &CancellationToken) -> io::Result<bool> {
    let mut window = Vec::new();
    while file.by_ref().take(CHUNK).read_to_end(&mut window)? > 0 {
        if cancel.is_cancelled() {
            return Err(io::Error::other("the call was cancelled"));
        }
        if secrets.occur_in(&window) {
            return Ok(true);
        }
        window.drain(..window.len().saturating_sub(OVERLAP));
    }
    Ok(false)
}

fn search(
    path: &Path,
    secrets: &Secrets,
    cancel: CancellationToken,
) -> rusqlite::Result<Vec<(String, String)>> {
    let mut connection = open(path, OpenFlags::SQLITE_OPEN_READ_ONLY)?;
    sql::confine(&mut connection, |_| Authorization::Allow)?;
    connection.progress_handler(1000, Some(move || cancel.is_cancelled()))?;
    let mut tables = connection.prepare("SELECT name FROM sqlite_schema WHERE type = 'table'")?;
    let mut hidden = Vec::new();
    for table in tables.query_map([], |row| row.get::<_, String>(0))? {
        let table = table?;
        // No statement can read a virtual table whose module is missing.
        let Ok(mut all) = connection.prepare(&format!("SELECT * FROM {}", sql::quoted(&table))) else {
            continue;
        };
        let mut open = Vec::from_iter(all.column_names().map(String::from).enumerate());
        let mut rows = all.query([])?;
        while let Some(row) = rows.next()? {
            let holds = |at| {
                row.get_ref(at).is_ok_and(|cell| cell.as_bytes().is_ok_and(|bytes| secrets.occur_in(bytes)))
            };
            hidden
                .extend(open.extract_if(.., |(at, _)| holds(*at)).map(|(_, column)| (table.clone(), column)));
        }
    }
    Ok(hidden)
}

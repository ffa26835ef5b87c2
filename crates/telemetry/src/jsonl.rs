//! Appends events to one file for each day of UTC.

use std::{
    fs::File,
    io::{self, Write},
    os::unix::fs::OpenOptionsExt,
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::{civil::Date, tz::Offset};
use pawl_core::{
    BoxFuture,
    export::{Exported, Exporter},
};

/// Holds the folder.
pub struct Jsonl(pub PathBuf);

impl Exporter for Jsonl {
    fn name(&self) -> &str {
        "jsonl"
    }

    fn export<'a>(&'a self, events: &'a [Arc<Exported>]) -> BoxFuture<'a, Result<(), String>> {
        let (folder, events) = (self.0.clone(), events.to_vec());
        Box::pin(async move {
            let written = tokio::task::spawn_blocking(move || append(&folder, &events)).await;
            let written = written.unwrap_or_else(|error| Err(io::Error::other(error)));
            written.map_err(|error| format!("can't write in {}: {error}", self.0.display()))
        })
    }
}

fn append(folder: &Path, events: &[Arc<Exported>]) -> io::Result<()> {
    let day = |event: &Exported| -> Date { Offset::UTC.to_datetime(event.0.time).date() };
    pawl_paths::make_folder(folder)?;
    for events in events.chunk_by(|one, next| day(one) == day(next)) {
        let mut lines = Vec::new();
        for event in events {
            serde_json::to_writer(&mut lines, &**event)?;
            lines.push(b'\n');
        }
        // In one piece, as other processes append too.
        let path = folder.join(format!("events-{}.jsonl", day(&events[0])));
        File::options().append(true).create(true).mode(0o600).open(path)?.write_all(&lines)?;
    }
    Ok(())
}

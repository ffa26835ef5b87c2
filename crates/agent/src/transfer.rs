//! Copies of sessions: forks, and files that hold a whole session.
//!
//! An export is the session's events, one a line. The first line that needs a blob carries it, in
//! base64, under `blobs`.

use std::{
    collections::{BTreeMap, HashSet},
    io::{Cursor, Read},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_core::{
    event::{Event, Record},
    id::{BlobId, SessionId},
    model::ErrorKind,
};
use pawl_engine::{Tape, read_until};
use serde::{Deserialize, Serialize};

use crate::{Error, Pawl};

#[derive(Serialize, Deserialize)]
pub struct ExportLine {
    #[serde(flatten)]
    record: Record,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    blobs: BTreeMap<BlobId, String>,
}

impl Pawl {
    /// Starts the session `new` as a copy of `from`, up to and with event `at`, or whole.
    pub async fn fork(&self, from: &SessionId, at: Option<u64>, new: &SessionId) -> Result<u64, Error> {
        let last = self.session(from).await?.events;
        let at = at.unwrap_or(last);
        if !(1..=last).contains(&at) {
            return Err(Error::usage(format!(
                "session {from} has events 1 to {last}, not {at}; `pawl sessions show {from}` numbers them"
            )));
        }
        let mut tape = self.new_tape(new).await?;
        tape.adopt(read_until(&*self.journal().await?, from, at).await?, from.clone()).await?;
        Ok(at)
    }

    #[doc(hidden)]
    pub async fn export(
        &self,
        id: &SessionId,
        mut write: impl FnMut(ExportLine) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let journal = self.journal().await?;
        let mut sent = HashSet::new();
        for record in self.events(id).await? {
            let mut blobs = BTreeMap::new();
            for blob in record.event.blobs().into_iter().filter(|blob| sent.insert((*blob).clone())) {
                let mut content = Vec::new();
                let read = journal.open(blob).await?.read_to_end(&mut content);
                read.map_err(|error| {
                    Error::new(ErrorKind::Store, format!("can't read blob {blob}: {error}"))
                })?;
                blobs.insert(blob.clone(), BASE64_STANDARD.encode(content));
            }
            write(ExportLine { record, blobs })?;
        }
        Ok(())
    }

    /// Stores an export as a new session, under its own id unless another is given. Returns that id.
    #[doc(hidden)]
    pub async fn import(&self, export: &str, id: Option<SessionId>) -> Result<SessionId, Error> {
        let (records, blobs) =
            parse(export).map_err(|why| Error::usage(format!("{why}; nothing was imported")))?;
        let Some(from) = records.first().map(|first| first.session.clone()) else {
            return Err(Error::usage("the file holds no events; make one with `pawl sessions export ID`"));
        };
        if !from.is_session() {
            return Err(Error::usage(format!("{from} is no session; nothing was imported")));
        }
        let mut tape = self.new_tape(&id.unwrap_or_else(|| from.clone())).await?;
        for content in blobs.into_values() {
            self.journal().await?.put(tape.id(), Box::new(Cursor::new(content))).await?;
        }
        tape.adopt(records, from).await?;
        Ok(tape.id().clone())
    }

    async fn new_tape(&self, id: &SessionId) -> Result<Tape, Error> {
        let tape = self.tape(id).await?;
        if tape.state().seq() > 0 {
            return Err(Error::usage(format!("session {id} exists already; choose another name with --as")));
        }
        Ok(tape)
    }
}

type Parsed = (Vec<Record>, BTreeMap<BlobId, Vec<u8>>);

fn parse(export: &str) -> Result<Parsed, String> {
    let (mut records, mut blobs) = Parsed::default();
    for (number, text) in (1..).zip(export.lines()).filter(|(_, text)| !text.trim().is_empty()) {
        let wrong = |why: String| {
            format!("line {number} {why}. Export the session again with `pawl sessions export ID`")
        };
        let line: ExportLine = serde_json::from_str(text).map_err(|error| {
            let error = error.to_string().replace(" at line 1 ", " at ");
            wrong(format!("is no event that this pawl knows ({})", pawl_core::text::one_line(&error, 120)))
        })?;
        let (record, seq) = (line.record, records.len() as u64 + 1);
        if record.seq != seq {
            return Err(wrong(format!("holds event {} where event {seq} belongs", record.seq)));
        }
        if records.first().is_some_and(|first| first.session != record.session) {
            return Err(wrong(format!("belongs to another session, {}", record.session)));
        }
        if matches!(record.event, Event::Rewound { to, .. } if to >= seq) {
            return Err(wrong("rewinds to an event that comes after it".into()));
        }
        for (id, encoded) in line.blobs {
            let content = BASE64_STANDARD.decode(encoded).ok().filter(|content| BlobId::of(content) == id);
            blobs.insert(id.clone(), content.ok_or_else(|| wrong(format!("holds blob {id} damaged")))?);
        }
        if let Some(id) = record.event.blobs().into_iter().find(|id| !blobs.contains_key(id)) {
            return Err(wrong(format!("needs blob {id}, which the file lacks")));
        }
        records.push(record);
    }
    Ok((records, blobs))
}

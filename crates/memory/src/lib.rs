//! Memory, which agents write; knowledge, which users supply; and the search of sessions.
//!
//! Invariant: every change is an event. An index is only ever fed from the journal, just before it is searched.

mod extract;
mod feed;
mod files;
mod knowledge;
mod markdown;
mod memory;
mod recall;
mod sessions;
mod sources;
mod tools;

use std::sync::Arc;

use pawl_core::{
    event::{Event, Record},
    id::SessionId,
    journal::{Durability, Journal, StoreError},
    secrets::Secrets,
};
use pawl_retrieval::{Index, IndexError};

pub use self::{
    extract::pdf::{pages as pdf_pages, read_pdf_if_asked},
    files::Bounds,
    knowledge::{Added, Excerpt, Step},
    markdown::write as as_markdown,
    memory::{Draft, Imported},
    sessions::Mention,
    sources::{Answered, Knowledge, Memory, Search, Sources},
    tools::tools,
};

/// pawl's own [`Memory`] and [`Knowledge`]. Making one opens nothing.
pub struct Library {
    pub journal: Arc<dyn Journal>,
    /// Of memories and knowledge.
    pub index: Index,
    pub session_index: Index,
    pub secrets: Secrets,
    /// Is told what the user should know, such as that the embedder failed.
    pub notice: Arc<dyn Fn(&str) + Send + Sync>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The cause and the mend.
    #[error("{0}")]
    Input(String),
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Index(#[from] IndexError),
}

impl Library {
    /// All or none.
    async fn append(&self, stream: &SessionId, events: Vec<Event>) -> Result<(), Error> {
        let record = |event| Record::shared(stream.clone(), now(), event);
        let records: Vec<_> = events.into_iter().map(record).collect();
        if !records.is_empty() {
            self.journal.append(&records, Durability::Synced).await?;
        }
        Ok(())
    }
}

/// As exact as times are stored.
fn now() -> jiff::Timestamp {
    let now = jiff::Timestamp::now();
    jiff::Timestamp::from_microsecond(now.as_microsecond()).unwrap_or(now)
}

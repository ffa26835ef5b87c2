//! The one search path of memory, knowledge and sessions: keywords, fused with vectors if there is an embedder.
//!
//! An [`Index`] is a projection of the journal, which several processes may feed and search at once:
//!
//! 1. Read [`Index::cursors`] to learn how far each stream of the journal has been indexed.
//! 2. Turn the records after a cursor into a [`Batch`] and [`Index::apply`] it.
//! 3. [`Index::search`], [`Index::get`] or [`Index::list`].
//!
//! An index that is damaged or of another format is emptied, cursors and all, so the same steps rebuild it.
//! A call that meets damage midway fails with [`IndexError::Discarded`]: start again from step 1.
//!
//! Invariant: nothing outside the scopes of a query affects its hits or their scores.

mod clues;
mod dates;
mod index;
#[cfg(feature = "postgres")]
mod postgres;
mod rank;
#[cfg(feature = "redis")]
mod redis;
mod sqlite;
mod store;
mod vectors;
mod words;

pub use index::Index;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The [`Hit::relevance`] from which a hit is worth showing to a model that did not ask for it.
pub const RELEVANT: f32 = 0.3;

/// One thing that can be found: a memory, a passage of a file, a message.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Entry {
    /// Unique in the whole index.
    pub key: String,
    /// Who may find it. Compared whole.
    pub scope: String,
    /// The file or session that it is part of, named uniquely in the whole index. Entries of a group lend
    /// rank to their neighbours, so one that stands alone needs a group of its own, such as its key.
    pub group: String,
    /// Orders the group. Gaps are fine.
    pub position: u32,
    /// A query that names this day or month (in UTC) prefers the entry.
    pub time: Timestamp,
    /// All of it is searched by keyword, but an embedder reads only its start: keep it to a passage.
    pub text: String,
    /// Stored and returned, never searched.
    pub metadata: serde_json::Value,
}

/// What the records of one stream after `from`, up to `to`, do to the index.
#[derive(Clone, Debug)]
pub struct Batch {
    pub stream: String,
    /// The stream's cursor as last read; 0 if it had none.
    pub from: u64,
    /// Its new cursor. 0 forgets the stream.
    pub to: u64,
    pub changes: Vec<Change>,
}

/// What is removed or replaced leaves no text in the index's files.
#[derive(Clone, Debug)]
pub enum Change {
    /// Adds the entry, or replaces the one with its key.
    Put(Entry),
    /// Removes the entry with this key, if there is one.
    Remove(String),
    RemoveGroup(String),
}

#[derive(Clone, Debug)]
pub struct Query {
    /// Plain text of any length: no character or word is an operator.
    pub text: String,
    pub scopes: Vec<String>,
    pub limit: usize,
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Found {
    /// The best first.
    pub hits: Vec<Hit>,
    /// Why the embedder could not be used, if the hits are by keyword alone for that reason.
    pub warning: Option<String>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Hit {
    pub entry: Entry,
    /// Orders the hits of one search, and means nothing beyond it.
    pub score: f32,
    /// From 0 to 1, comparable between searches: how much of the query's rare words the entry itself has, or
    /// how near it is in meaning. Stop words count for nothing. See [`RELEVANT`].
    pub relevance: f32,
}

/// Told how many entries have been embedded, and of how many, while a search catches up on vectors.
pub type Progress<'a> = &'a (dyn Fn(u64, u64) + Send + Sync);

#[derive(Debug, thiserror::Error)]
pub enum IndexError {
    #[error(
        "the search index was damaged and has been emptied; try again, and it is rebuilt from the journal"
    )]
    Discarded,
    /// The cause and the mend.
    #[error("{0}")]
    Failed(String),
}

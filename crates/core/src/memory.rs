//! Memories and documents as the journal holds them, and the folds of their streams.
//!
//! Invariant: each principal has streams of their own, so no query can reach another's items.

use std::{
    collections::{BTreeMap, HashMap},
    path::PathBuf,
};

use jiff::{Timestamp, civil::Date};
use serde::{Deserialize, Serialize};

use crate::{
    event::{Event, Record},
    id::BlobId,
};

/// The longest memory, in bytes.
pub const MAX_MEMORY: usize = 16 * 1024;

/// Whom an item is for, or who looks. `None` stands for every agent or project.
#[deny(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Scope {
    /// `owner`, or the name of a guest or a group.
    pub principal: String,
    /// The agent's name.
    pub agent: Option<String>,
    /// The workspace.
    pub project: Option<PathBuf>,
}

impl Scope {
    /// Whether an item of one scope is for a reader of the other.
    pub fn meets(&self, other: &Self) -> bool {
        fn agree<T: PartialEq>(one: &Option<T>, other: &Option<T>) -> bool {
            one.is_none() || other.is_none() || one == other
        }
        self.principal == other.principal
            && agree(&self.agent, &other.agent)
            && agree(&self.project, &other.project)
    }
}

/// One memory.
#[deny(missing_docs)]
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Note {
    /// The same whenever one write is repeated.
    pub id: String,
    /// At most 16 KiB, with known secrets masked.
    pub text: String,
    /// Whom it is for.
    #[serde(flatten)]
    pub scope: Scope,
    /// `user`, `import` or `session ID`.
    pub source: String,
    /// When it was written.
    #[schemars(with = "String")]
    pub written: Timestamp,
    /// What its writer had read that may be an attacker's words.
    pub taint: Option<String>,
    /// Set in a daily note.
    #[schemars(with = "Option<String>")]
    pub day: Option<Date>,
    /// The id of the memory that it corrects.
    pub supersedes: Option<String>,
}

/// A short name that follows from `seed`.
pub fn item_id(seed: &str) -> String {
    blake3::hash(seed.as_bytes()).to_hex()[..12].to_owned()
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Document {
    /// Follows from the source and the scope, so a new version replaces the old.
    pub id: String,
    /// An absolute path or a URL.
    pub source: String,
    #[serde(flatten)]
    pub scope: Scope,
    #[schemars(with = "String")]
    pub added: Timestamp,
    pub taint: Option<String>,
    /// Of the bytes that were read.
    pub hash: BlobId,
    pub passages: usize,
    /// The passages, as JSON.
    pub content: BlobId,
}

/// A memory or a passage that a run starts with.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
pub struct Recollection {
    /// A memory's id and date, or a passage's place.
    pub label: String,
    pub text: String,
    pub taint: Option<String>,
}

/// The fold of a memory stream.
#[derive(Default)]
pub struct Notebook {
    notes: BTreeMap<u64, Note>,
    /// Of every memory that was ever written.
    places: HashMap<String, u64>,
}

impl Notebook {
    pub fn fold(records: Vec<Record>) -> Self {
        let mut book = Self::default();
        for Record { seq, event, .. } in records {
            if let Event::Remembered(note) = event {
                note.supersedes.iter().for_each(|old| book.remove(old));
                book.remove(&note.id);
                book.places.insert(note.id.clone(), seq);
                book.notes.insert(seq, note);
            } else if let Event::Forgotten { id, .. } = event {
                book.remove(&id);
            }
        }
        book
    }

    /// Those in force, oldest first.
    pub fn notes(&self) -> impl Iterator<Item = &Note> {
        self.notes.values()
    }

    pub fn get(&self, id: &str) -> Option<&Note> {
        self.notes.get(self.places.get(id)?)
    }

    pub fn ever_held(&self, id: &str) -> bool {
        self.places.contains_key(id)
    }

    /// A memory that already says this, to the same readers.
    pub fn twin(&self, note: &Note) -> Option<&Note> {
        self.notes().find(|held| (&held.text, &held.scope, held.day) == (&note.text, &note.scope, note.day))
    }

    fn remove(&mut self, id: &str) {
        if let Some(place) = self.places.get(id) {
            self.notes.remove(place);
        }
    }
}

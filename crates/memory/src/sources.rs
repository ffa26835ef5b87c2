//! Where a run's memories and passages come from. The tools and recall know only these traits.

#![deny(missing_docs)]

use std::sync::Arc;

use pawl_core::{
    BoxFuture,
    memory::{Note, Scope},
    secrets::Secrets,
    tool::ToolError,
};

use crate::Excerpt;

/// What the methods of a [`Memory`] or of [`Knowledge`] give. The model is told of an error.
pub type Answered<'a, T> = BoxFuture<'a, Result<T, ToolError>>;

/// Keeps what agents remember. It must give each [`Note`] back whole, as taint follows a memory by its `taint`.
pub trait Memory: Send + Sync {
    /// Stores the note for good, and takes the one that it supersedes out of force. After a crash it may come again
    /// with the same id, and must not be stored twice. Gives that id, or the id of a memory that says the same.
    fn write(&self, note: Note) -> Answered<'_, String>;

    /// Those in force whose scope [meets](Scope::meets) the reader's, oldest first.
    fn list<'a>(&'a self, reader: &'a Scope) -> Answered<'a, Vec<Note>>;

    /// The one among them with this id.
    fn get<'a>(&'a self, reader: &'a Scope, id: &'a str) -> Answered<'a, Option<Note>> {
        Box::pin(async move { Ok(self.list(reader).await?.into_iter().find(|note| note.id == id)) })
    }

    /// Those among them that match, the best first.
    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Note>>;

    /// Takes a memory that [`Self::get`] has given out of force. `by` is `session ID`. To do so twice is no error.
    fn forget<'a>(&'a self, note: &'a Note, by: &'a str) -> Answered<'a, ()>;

    /// False where a search surely finds nothing, which spares each run one.
    fn may_hold<'a>(&'a self, _reader: &'a Scope) -> Answered<'a, bool> {
        Box::pin(async { Ok(true) })
    }
}

/// Documents that agents can search.
pub trait Knowledge: Send + Sync {
    /// The passages that match and that the reader may see, the best first.
    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Excerpt>>;
}

/// What is looked for.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Search<'a> {
    /// Who looks.
    pub reader: &'a Scope,
    /// With known secrets masked.
    pub text: &'a str,
    /// How many results are wanted at most.
    pub limit: usize,
    /// Whether `text` is a task and the results go in front of it unasked, so that weak matches are better left out.
    pub is_recall: bool,
}

impl<'a> Search<'a> {
    /// One that a model has asked for.
    pub fn new(reader: &'a Scope, text: &'a str, limit: usize) -> Self {
        Self { reader, text, limit, is_recall: false }
    }
}

/// Those of one run. The tools look for it in `cx.services`.
#[doc(hidden)]
pub struct Sources {
    pub memory: Arc<dyn Memory>,
    pub knowledge: Vec<Arc<dyn Knowledge>>,
    pub secrets: Secrets,
}

impl Sources {
    pub(crate) async fn memories(&self, search: Search<'_>) -> Result<Vec<Note>, ToolError> {
        self.memory.search(Search { text: &self.secrets.mask(search.text), ..search }).await
    }

    /// The sources take turns, as their scores can't be compared. With why any gave nothing.
    pub(crate) async fn passages(&self, search: Search<'_>) -> (Vec<Excerpt>, Vec<ToolError>) {
        let (text, mut ranked, mut faults) = (self.secrets.mask(search.text), Vec::new(), Vec::new());
        for source in &self.knowledge {
            match source.search(Search { text: &text, ..search }).await {
                Ok(found) => ranked.extend(found.into_iter().enumerate()),
                Err(fault) => faults.push(fault),
            }
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        (ranked.into_iter().map(|(_, found)| found).take(search.limit).collect(), faults)
    }
}

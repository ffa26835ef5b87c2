//! Writing, finding and forgetting memories.

use std::collections::HashSet;

use jiff::civil::Date;
use pawl_core::{
    event::Event,
    id::SessionId,
    memory::{MAX_MEMORY, Note, Notebook, Scope, item_id},
    secrets::Secrets,
    text::one_line,
};
use serde::Serialize;

use crate::{Answered, Error, Library, Memory, Search, markdown, now};

/// A memory that is yet to be written.
#[derive(Default)]
pub struct Draft {
    pub text: String,
    /// Whether it is a note of today.
    pub daily: bool,
    /// The memory that it corrects, whose scope and day it takes.
    pub replaces: Option<String>,
    /// Whether it is for every project.
    pub global: bool,
}

/// Who writes a memory.
pub(crate) struct Author<'a> {
    pub scope: &'a Scope,
    pub source: String,
    pub taint: Option<String>,
    /// Names this one write, which has no effect when it is repeated.
    pub occasion: String,
}

impl Author<'_> {
    pub fn id(&self) -> String {
        item_id(&self.occasion)
    }

    /// `old` is the memory that the draft replaces.
    pub fn note(self, draft: &Draft, old: Option<Note>, secrets: &Secrets) -> Result<Note, Error> {
        let (id, text) = (self.id(), checked(&draft.text, secrets).map_err(Error::Input)?);
        let (Self { scope, source, taint, .. }, day) = (self, draft.daily.then(today));
        let mut note =
            Note { id, text, source, taint, day, written: now(), scope: scope.clone(), supersedes: None };
        if let Some(old) = old {
            (note.scope, note.day, note.supersedes) = (old.scope, day.or(old.day), Some(old.id));
        }
        note.scope.project.take_if(|_| draft.global);
        Ok(note)
    }
}

#[derive(Debug, Default, Serialize)]
pub struct Imported {
    pub added: usize,
    pub corrected: usize,
    pub unchanged: usize,
    /// The lines of items that were forgotten or corrected after the export.
    pub outdated: Vec<usize>,
}

impl Library {
    /// A person's own words. Gives the id of the memory that holds them.
    pub async fn remember(&self, scope: &Scope, draft: Draft) -> Result<String, Error> {
        let occasion = format!("{} {}", now(), std::process::id());
        let old = match &draft.replaces {
            Some(id) => Some(visible(&self.notebook(scope).await?, scope, id)?.clone()),
            None => None,
        };
        let author = Author { scope, source: "user".into(), taint: None, occasion };
        self.store(author.note(&draft, old, &self.secrets)?).await
    }

    async fn store(&self, note: Note) -> Result<String, Error> {
        let book = self.notebook(&note.scope).await?;
        if book.ever_held(&note.id) {
            return Ok(note.id);
        }
        if let Some(twin) = book.twin(&note).filter(|_| note.supersedes.is_none()) {
            return Ok(twin.id.clone());
        }
        let id = note.id.clone();
        self.append(&SessionId::of_memory(&note.scope.principal), vec![Event::Remembered(note)]).await?;
        Ok(id)
    }

    /// Oldest first.
    pub async fn memories(&self, reader: &Scope) -> Result<Vec<Note>, Error> {
        Ok(self.notebook(reader).await?.notes().filter(|note| note.scope.meets(reader)).cloned().collect())
    }

    pub async fn search_memories(
        &self,
        reader: &Scope,
        query: &str,
        limit: usize,
    ) -> Result<Vec<Note>, Error> {
        let search = Search::new(reader, query, limit);
        self.search_stream(SessionId::of_memory(&reader.principal), search).await
    }

    /// Takes memories out of force, all or none. `by` is `user` or `session ID`.
    pub async fn forget(&self, reader: &Scope, ids: &[String], by: &str) -> Result<(), Error> {
        let book = self.notebook(reader).await?;
        let event =
            |id: &String| Ok(Event::Forgotten { id: visible(&book, reader, id)?.id.clone(), by: by.into() });
        let events = ids.iter().map(event).collect::<Result<_, Error>>()?;
        self.append(&SessionId::of_memory(&reader.principal), events).await
    }

    pub async fn export(&self, reader: &Scope) -> Result<String, Error> {
        Ok(markdown::write(self.memories(reader).await?))
    }

    /// Stores all of a document or none. Items that don't say whom they are for get `scope`.
    pub async fn import(&self, scope: &Scope, document: &str) -> Result<Imported, Error> {
        let book = self.notebook(scope).await?;
        let likeness = |note: &Note| (note.text.clone(), note.scope.clone(), note.day);
        let mut held: HashSet<_> = book.notes().map(likeness).collect();
        let (mut done, mut events, time) = (Imported::default(), Vec::new(), now());
        let mut used = HashSet::new();
        for markdown::Entry { line, text, details } in markdown::read(document)? {
            let text = checked(&text, &self.secrets)
                .map_err(|why| Error::Input(format!("line {line}: {why}. Nothing was imported")))?;
            let scope = details.as_ref().map_or_else(
                || scope.clone(),
                |given| Scope { agent: given.agent.clone(), project: given.project.clone(), ..scope.clone() },
            );
            let markdown::Details { id: given, day, source, written, taint, .. } =
                details.unwrap_or_default();
            // A copied item has its original's id.
            let given = given.filter(|id| is_id(id) && used.insert(id.clone()));
            let (id, source) =
                (item_id(&format!("{time} {line} {text}")), source.unwrap_or_else(|| "import".into()));
            let mut note = Note {
                id,
                text,
                scope,
                source,
                written: written.unwrap_or(time),
                taint,
                day,
                supersedes: None,
            };
            let (old, is_new) = (given.as_ref().and_then(|id| book.get(id)), held.insert(likeness(&note)));
            match (old, given) {
                (Some(old), _) if (likeness(old), &old.taint) != (likeness(&note), &note.taint) => {
                    (note.supersedes, note.source, note.written) =
                        (Some(old.id.clone()), "import".into(), time);
                    done.corrected += 1;
                }
                _ if !is_new => {
                    done.unchanged += 1;
                    continue;
                }
                (_, Some(id)) if book.ever_held(&id) => {
                    done.outdated.push(line);
                    continue;
                }
                (_, given) => {
                    note.id = given.unwrap_or(note.id);
                    done.added += 1;
                }
            }
            events.push(Event::Remembered(note));
        }
        self.append(&SessionId::of_memory(&scope.principal), events).await.map(|()| done)
    }

    async fn notebook(&self, scope: &Scope) -> Result<Notebook, Error> {
        Ok(Notebook::fold(self.journal.read(&SessionId::of_memory(&scope.principal), 0, usize::MAX).await?))
    }
}

impl Memory for Library {
    fn write(&self, note: Note) -> Answered<'_, String> {
        Box::pin(async { Ok(self.store(note).await?) })
    }

    fn list<'a>(&'a self, reader: &'a Scope) -> Answered<'a, Vec<Note>> {
        Box::pin(async { Ok(self.memories(reader).await?) })
    }

    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Note>> {
        Box::pin(async move {
            Ok(self.search_stream(SessionId::of_memory(&search.reader.principal), search).await?)
        })
    }

    fn forget<'a>(&'a self, note: &'a Note, by: &'a str) -> Answered<'a, ()> {
        let event = Event::Forgotten { id: note.id.clone(), by: by.into() };
        Box::pin(async { Ok(self.append(&SessionId::of_memory(&note.scope.principal), vec![event]).await?) })
    }

    fn may_hold<'a>(&'a self, reader: &'a Scope) -> Answered<'a, bool> {
        Box::pin(async { Ok(self.stream(&SessionId::of_memory(&reader.principal)).await?.is_some()) })
    }
}

fn checked(text: &str, secrets: &Secrets) -> Result<String, String> {
    let text = secrets.mask(text).trim().replace("\r\n", "\n").replace('\r', "\n").replace('\0', "");
    match text.len() {
        0 => Err("the memory is empty; give the words to remember".into()),
        1..=MAX_MEMORY => Ok(text),
        length => Err(format!(
            "the memory has {length} bytes, and the limit is {} KiB; shorten it or split it",
            MAX_MEMORY >> 10
        )),
    }
}

pub(crate) fn today() -> Date {
    jiff::ZonedDateTime::now().date()
}

fn is_id(text: &str) -> bool {
    text.len() == item_id("").len() && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn visible<'a>(book: &'a Notebook, reader: &Scope, id: &str) -> Result<&'a Note, Error> {
    book.get(id.trim()).filter(|note| note.scope.meets(reader)).ok_or_else(|| unknown(id))
}

pub(crate) fn unknown(id: &str) -> Error {
    Error::Input(format!(
        "there is no memory `{}`; it may have been corrected or forgotten. A search gives the ids in force",
        one_line(id, 80)
    ))
}

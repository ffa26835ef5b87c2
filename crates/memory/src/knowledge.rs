//! Adding, finding and removing documents. Their passages are blobs of the knowledge stream.

use std::{collections::BTreeMap, io::Cursor, path::Path};

use pawl_core::{
    event::Event,
    id::{BlobId, SessionId},
    memory::{Document, Scope, item_id},
    policy::Policy,
    text::one_line,
};
use pawl_fetch::Web;
use serde::{Deserialize, Serialize};

use crate::{Answered, Bounds, Error, Knowledge, Library, Search, extract, now};

/// Documents in one append, so that an interrupted command keeps most of its work.
const AT_ONCE: usize = 64;

#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
#[schemars(rename = "KnowledgeAdded")]
pub struct Added {
    pub added: usize,
    pub updated: usize,
    pub unchanged: usize,
    pub removed: usize,
    /// Each with its reason.
    pub skipped: Vec<String>,
}

/// How many files have been looked at.
#[derive(Clone, Copy)]
pub struct Step {
    pub done: usize,
    pub total: usize,
}

/// A passage of a document.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, schemars::JsonSchema)]
#[non_exhaustive]
pub struct Excerpt {
    /// The document's path, URL or name.
    pub source: String,
    /// Where in a text it starts, counted from 1.
    pub line: Option<usize>,
    /// Likewise in a PDF.
    pub page: Option<usize>,
    /// Its words.
    pub text: String,
    /// Set if it may be an attacker's words: what a person is told that the session has read. Where it is missing
    /// from JSON, it counts as set.
    #[serde(default = "unvouched")]
    pub taint: Option<String>,
}

fn unvouched() -> Option<String> {
    Some("a document".into())
}

#[deny(missing_docs)]
impl Excerpt {
    /// It taints the session that reads it.
    pub fn new(source: impl Into<String>, text: impl Into<String>) -> Self {
        let source = source.into();
        let taint = Some(format!("the document {}", one_line(&source, 200)));
        Self { source, line: None, page: None, text: text.into(), taint }
    }

    /// For words that no stranger can have written, which taint nothing.
    #[must_use]
    pub fn trusted(self) -> Self {
        Self { taint: None, ..self }
    }

    /// The file and the line or page; relative, if it lies in `folder`.
    #[doc(hidden)]
    pub fn place(&self, folder: Option<&Path>) -> String {
        let path = Path::new(&self.source);
        let shown = folder.and_then(|folder| path.strip_prefix(folder).ok()).unwrap_or(path).display();
        match (self.page, self.line) {
            (Some(page), _) => format!("{shown}, page {page}"),
            (None, Some(line)) if path.is_absolute() => format!("{shown}:{line}"),
            (None, Some(line)) => format!("{shown}, line {line}"),
            (None, None) => shown.to_string(),
        }
    }
}

/// A document as it was read.
struct Raw {
    source: String,
    /// A file name's extension or a media type.
    kind: String,
    bytes: Vec<u8>,
    taint: Option<String>,
}

/// One addition under way.
struct Intake<'a> {
    library: &'a Library,
    scope: &'a Scope,
    stream: SessionId,
    /// The documents of this scope that have not come up yet, by source.
    unseen: BTreeMap<String, Document>,
    events: Vec<Event>,
    tally: Added,
}

impl Library {
    /// Makes the knowledge from a file or folder what it holds now.
    pub async fn add_path(
        &self,
        scope: &Scope,
        path: &Path,
        bounds: &Bounds<'_>,
        progress: &(dyn Fn(Step) + Sync),
    ) -> Result<Added, Error> {
        let unfit = |why: String| Error::Input(format!("can't add {}: {why}", path.display()));
        let root = path.canonicalize().map_err(|error| unfit(error.to_string()))?;
        if !root.is_dir() && !root.is_file() {
            return Err(unfit("it is neither a file nor a folder".into()));
        }
        let (files, faults) = bounds.walk(&root).map_err(unfit)?;
        let mut intake = self.intake(scope).await?;
        intake.tally.skipped = faults;
        for (done, file) in files.iter().enumerate() {
            progress(Step { done, total: files.len() });
            let kind = file.extension().unwrap_or_default().to_string_lossy().to_lowercase();
            let (source, taint) = (file.display().to_string(), bounds.taint(file));
            let taken = match bounds.read(file) {
                Ok(bytes) => intake.take(Raw { source, kind, bytes, taint }).await?,
                Err(why) => Err(why),
            };
            match taken {
                Ok(()) => {}
                Err(why) if *file == root => return Err(unfit(why)),
                Err(why) => intake.tally.skipped.push(format!("{}: {why}", file.display())),
            }
        }
        progress(Step { done: files.len(), total: files.len() });
        for gone in intake.unseen.values().filter(|document| Path::new(&document.source).starts_with(&root)) {
            intake.events.push(Event::Forgotten { id: gone.id.clone(), by: "user".into() });
            intake.tally.removed += 1;
        }
        intake.finish().await
    }

    pub async fn add_url(
        &self,
        scope: &Scope,
        url: &str,
        web: &Web,
        policy: &Policy,
    ) -> Result<Added, Error> {
        let unfit = |why: String| Error::Input(format!("can't add the URL: {why}"));
        let got = web.download(url, policy, &self.secrets).await.map_err(|why| unfit(why.to_string()))?;
        // Servers often call every text file plain.
        let named = url.split(['?', '#']).next().and_then(|path| path.rsplit_once('.'));
        let kind = match named
            .filter(|_| matches!(&*got.media_type, "" | "text/plain" | "application/octet-stream"))
        {
            Some((_, extension)) => extension.to_lowercase(),
            None => got.media_type,
        };
        let taint = Some(format!("the document {}", one_line(url, 200)));
        let mut intake = self.intake(scope).await?;
        intake.take(Raw { source: url.into(), kind, bytes: got.bytes, taint }).await?.map_err(unfit)?;
        intake.finish().await
    }

    /// In the order of their sources.
    pub async fn documents(&self, reader: &Scope) -> Result<Vec<Document>, Error> {
        let mut held = BTreeMap::new();
        for record in self.journal.read(&SessionId::of_knowledge(&reader.principal), 0, usize::MAX).await? {
            if let Event::Learned(document) = record.event {
                held.insert(document.id.clone(), document);
            } else if let Event::Forgotten { id, .. } = record.event {
                held.remove(&id);
            }
        }
        let mut seen: Vec<_> = held.into_values().filter(|document| document.scope.meets(reader)).collect();
        seen.sort_by(|a, b| a.source.cmp(&b.source));
        Ok(seen)
    }

    pub async fn search_knowledge(
        &self,
        reader: &Scope,
        query: &str,
        limit: usize,
    ) -> Result<Vec<Excerpt>, Error> {
        let search = Search::new(reader, query, limit);
        self.search_stream(SessionId::of_knowledge(&reader.principal), search).await
    }

    /// Removes the document at a URL or an absolute path, or all under a folder. Says how many there were.
    pub async fn remove_documents(&self, reader: &Scope, source: &str) -> Result<usize, Error> {
        let is_meant = |document: &Document| {
            document.source == source
                || source.starts_with('/') && Path::new(&document.source).starts_with(source)
        };
        let meant = self.documents(reader).await?.into_iter().filter(is_meant);
        let events: Vec<_> =
            meant.map(|document| Event::Forgotten { id: document.id, by: "user".into() }).collect();
        let count = events.len();
        if count == 0 {
            let mend = "`pawl knowledge list --all` shows what there is";
            return Err(Error::Input(format!("no knowledge comes from {}; {mend}", one_line(source, 300))));
        }
        self.append(&SessionId::of_knowledge(&reader.principal), events).await.map(|()| count)
    }

    async fn intake<'a>(&'a self, scope: &'a Scope) -> Result<Intake<'a>, Error> {
        let own = self.documents(scope).await?.into_iter().filter(|document| document.scope == *scope);
        Ok(Intake {
            library: self,
            scope,
            stream: SessionId::of_knowledge(&scope.principal),
            unseen: own.map(|document| (document.source.clone(), document)).collect(),
            events: Vec::new(),
            tally: Added::default(),
        })
    }
}

impl Knowledge for Library {
    fn search<'a>(&'a self, search: Search<'a>) -> Answered<'a, Vec<Excerpt>> {
        Box::pin(async move {
            Ok(self.search_stream(SessionId::of_knowledge(&search.reader.principal), search).await?)
        })
    }
}

impl Intake<'_> {
    /// The inner error says why this document is of no use.
    async fn take(&mut self, Raw { source, kind, bytes, taint }: Raw) -> Result<Result<(), String>, Error> {
        let hash = BlobId::of(&bytes);
        if self.unseen.get(&source).is_some_and(|old| (&old.hash, &old.taint) == (&hash, &taint)) {
            self.unseen.remove(&source);
            self.tally.unchanged += 1;
            return Ok(Ok(()));
        }
        let (name, secrets) = (source.clone(), self.library.secrets.clone());
        let read =
            tokio::task::spawn_blocking(move || extract::passages(&bytes, &kind, &name, &secrets)).await;
        let passages = match read.unwrap_or_else(|_| Err("pawl failed while reading it".into())) {
            Ok(passages) => passages,
            Err(why) => return Ok(Err(why)),
        };
        let json = serde_json::to_vec(&passages).expect("plain data always serialises");
        let content = self.library.journal.put(&self.stream, Box::new(Cursor::new(json))).await?;
        match self.unseen.remove(&source) {
            Some(_) => self.tally.updated += 1,
            None => self.tally.added += 1,
        }
        let (id, scope) = (item_id(&serde_json::json!([source, self.scope]).to_string()), self.scope.clone());
        let document =
            Document { id, source, scope, added: now(), taint, hash, passages: passages.len(), content };
        self.events.push(Event::Learned(document));
        if self.events.len() >= AT_ONCE {
            self.library.append(&self.stream, std::mem::take(&mut self.events)).await?;
        }
        Ok(Ok(()))
    }

    async fn finish(self) -> Result<Added, Error> {
        self.library.append(&self.stream, self.events).await?;
        self.library.prepare_search(&self.stream, self.scope).await?;
        Ok(self.tally)
    }
}

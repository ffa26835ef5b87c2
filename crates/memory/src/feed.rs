//! Brings an index up to date with a stream, and searches it.

use std::{
    collections::{HashMap, HashSet},
    io::BufReader,
    sync::atomic::{AtomicU64, Ordering},
};

use pawl_core::{
    event::{Event, Record},
    id::SessionId,
    journal::{SessionFilter, SessionSummary, StoreError},
    memory::{Document, Note, Scope},
};
use pawl_retrieval::{Batch, Change, Entry, Hit, Index, IndexError, Query, RELEVANT};
use serde_json::json;

use crate::{Error, Library, Search, extract::Passage};

/// Events in one batch.
const PAGE: usize = 256;
/// Embedding fewer entries is not worth a word.
const MANY: u64 = 200;

/// A stream's name in an index. Another journal's stream, or a later one of the same id, has another.
pub fn name(stream: &SessionSummary) -> String {
    format!("{}/{}", stream.id, stream.created.as_microsecond())
}

fn shelf(stream: &str, scope: &Scope) -> String {
    json!([stream, scope.agent, scope.project]).to_string()
}

/// Does `work` again if it met a damaged index, which is empty by then.
pub async fn mending<T, F: Future<Output = Result<T, Error>>>(work: impl Fn() -> F) -> Result<T, Error> {
    match work().await {
        Err(Error::Index(IndexError::Discarded)) => work().await,
        done => done,
    }
}

impl Library {
    /// Searches a memory or knowledge stream. One without events is answered without the index.
    pub(crate) async fn search_stream<T: serde::de::DeserializeOwned>(
        &self,
        id: SessionId,
        Search { reader, text, limit, is_recall }: Search<'_>,
    ) -> Result<Vec<T>, Error> {
        let Some(stream) = self.stream(&id).await? else { return Ok(Vec::new()) };
        let scopes = self.shelves(&stream, reader).await?;
        let hits = mending(|| async {
            self.catch_up(&stream).await?;
            self.ask(&self.index, Query { text: text.into(), scopes: scopes.clone(), limit }).await
        });
        hits.await?.into_iter().filter(|hit| !is_recall || hit.relevance >= RELEVANT).map(item).collect()
    }

    /// Does now what the next search would have to.
    pub(crate) async fn prepare_search(&self, id: &SessionId, scope: &Scope) -> Result<(), Error> {
        let Some(stream) = self.stream(id).await? else { return Ok(()) };
        mending(|| self.catch_up(&stream)).await?;
        let warning = self.index.embed(&[shelf(&name(&stream), scope)], &self.progress()).await?;
        warning.iter().for_each(|warning| (self.notice)(warning));
        Ok(())
    }

    pub(crate) async fn ask(&self, index: &Index, mut query: Query) -> Result<Vec<Hit>, Error> {
        self.secrets.mask_in_place(&mut query.text);
        let found = index.search(query, &self.progress()).await?;
        found.warning.iter().for_each(|warning| (self.notice)(warning));
        Ok(found.hits)
    }

    pub(crate) async fn stream(&self, id: &SessionId) -> Result<Option<SessionSummary>, Error> {
        let filter = SessionFilter { id: Some(id.clone()), all_streams: true, ..SessionFilter::default() };
        Ok(self.journal.sessions(&filter).await?.pop())
    }

    fn progress(&self) -> impl Fn(u64, u64) + Send + Sync {
        let told = AtomicU64::new(u64::MAX);
        move |done, total| {
            if total >= MANY && told.swap(done * 10 / total, Ordering::Relaxed) != done * 10 / total {
                (self.notice)(&format!("embedded {done} of {total}"));
            }
        }
    }

    /// The scopes of the index that `reader` sees.
    async fn shelves(&self, stream: &SessionSummary, reader: &Scope) -> Result<Vec<String>, Error> {
        let scopes = if reader.agent.is_some() && reader.project.is_some() {
            let for_all_agents = Scope { agent: None, ..reader.clone() };
            let everywhere = |scope: &Scope| Scope { project: None, ..scope.clone() };
            HashSet::from([everywhere(reader), everywhere(&for_all_agents), for_all_agents, reader.clone()])
        } else {
            self.scopes_in(&stream.id).await?
        };
        let name = name(stream);
        Ok(scopes.iter().filter(|scope| scope.meets(reader)).map(|scope| shelf(&name, scope)).collect())
    }

    /// Every scope that the stream's items have had.
    async fn scopes_in(&self, stream: &SessionId) -> Result<HashSet<Scope>, Error> {
        const FORMAT: &str = "scopes/1";
        let snapshot = self.journal.snapshot(stream, FORMAT).await?;
        let (mut seq, mut scopes): (u64, HashSet<Scope>) =
            snapshot.and_then(|json| serde_json::from_str(&json).ok()).unwrap_or_default();
        let due = seq + PAGE as u64;
        for record in self.journal.read(stream, seq, usize::MAX).await? {
            seq = record.seq;
            if let Event::Remembered(Note { scope, .. }) | Event::Learned(Document { scope, .. }) =
                record.event
            {
                scopes.insert(scope);
            }
        }
        if seq >= due {
            // Only a cache.
            self.journal.save_snapshot(stream, FORMAT, seq, &json!([seq, scopes]).to_string()).await.ok();
        }
        Ok(scopes)
    }

    async fn catch_up(&self, stream: &SessionSummary) -> Result<(), Error> {
        let name = name(stream);
        loop {
            let from = self.index.cursors().await?.get(&name).copied().unwrap_or(0);
            if from == stream.events {
                return Ok(());
            }
            let records = self.journal.read(&stream.id, from, PAGE).await?;
            let Some(to) = records.last().map(|record| record.seq) else {
                let is_known = self.stream(&stream.id).await?.is_some_and(|now| now.events >= from);
                let ahead = "the search index is ahead of the journal, as after a restore; remove the folder \
                             `index` under PAWL_HOME, or pawl's keys in Redis, and it is rebuilt";
                return if is_known { Ok(()) } else { Err(IndexError::Failed(ahead.into()).into()) };
            };
            let changes = self.changes(&name, records).await?;
            self.index.apply(Batch { stream: name.clone(), from, to, changes }).await?;
        }
    }

    async fn changes(&self, stream: &str, records: Vec<Record>) -> Result<Vec<Change>, Error> {
        let group = |id: &str| format!("{stream}/{id}");
        let (mut changes, mut documents) = (Vec::new(), HashMap::new());
        for Record { event, .. } in records {
            if let Event::Remembered(mut note) = event {
                changes.extend(note.supersedes.as_deref().map(group).map(Change::RemoveGroup));
                changes.push(Change::Put(Entry {
                    key: group(&note.id),
                    scope: shelf(stream, &note.scope),
                    group: group(&note.id),
                    position: 0,
                    time: note.written,
                    text: std::mem::take(&mut note.text),
                    metadata: json!(note),
                }));
            } else if let Event::Learned(document) = event {
                changes.push(Change::RemoveGroup(group(&document.id)));
                documents.insert(document.id.clone(), document);
            } else if let Event::Forgotten { id, .. } = event {
                changes.push(Change::RemoveGroup(group(&id)));
                documents.remove(&id);
            }
        }
        let mut documents = Vec::from_iter(documents.into_values());
        documents.sort_by(|a, b| a.source.cmp(&b.source));
        for Document { id, source, scope, added, taint, content, .. } in documents {
            let passages: Vec<Passage> = serde_json::from_reader(BufReader::new(
                self.journal.open(&content).await?,
            ))
            .map_err(|error| {
                StoreError::Failed(format!(
                    "the stored text of {source} is damaged ({error}); run `pawl verify`"
                ))
            })?;
            changes.extend((0..).zip(passages).map(|(position, Passage { line, page, text })| {
                Change::Put(Entry {
                    key: format!("{}/{position}", group(&id)),
                    scope: shelf(stream, &scope),
                    group: group(&id),
                    position,
                    time: added,
                    text,
                    metadata: json!({ "source": source, "line": line, "page": page, "taint": taint }),
                })
            }));
        }
        Ok(changes)
    }
}

/// The item that an entry was made from, whose `text` is kept apart from its metadata.
pub fn item<T: serde::de::DeserializeOwned>(hit: Hit) -> Result<T, Error> {
    let Entry { mut metadata, text, .. } = hit.entry;
    metadata.as_object_mut().and_then(|fields| fields.insert("text".into(), text.into()));
    serde_json::from_value(metadata).map_err(|error| {
        let mend = "remove the folder `index` under PAWL_HOME, and it is rebuilt";
        IndexError::Failed(format!("an entry of the search index can't be read ({error}); {mend}")).into()
    })
}

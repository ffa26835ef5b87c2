//! The async face of a store, and the upkeep of its vectors.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Mutex, PoisonError},
};

use pawl_core::retrieval::{Embedder, Purpose};

use crate::{
    Batch, Entry, Found, IndexError, Progress, Query, clues, rank,
    sqlite::Sqlite,
    store::{Outcome, Store},
    vectors::{self, Meaning},
};

/// How many entries are embedded and stored at a time.
const EMBED_AT_ONCE: usize = 64;

/// Clones share one connection.
#[derive(Clone)]
pub struct Index {
    store: Arc<Mutex<dyn Store>>,
    embedder: Option<Arc<dyn Embedder>>,
}

impl Index {
    /// The index in this SQLite file. Nothing is opened before the first call, or created before the first batch.
    pub fn file(path: impl Into<PathBuf>) -> Self {
        Self { store: Arc::new(Mutex::new(Sqlite::new(path.into()))), embedder: None }
    }

    /// The index on the Redis server at a `redis://` URL. Nothing is connected before the first call.
    ///
    /// Cursors count the records of one journal, so each journal that uses the server needs its own `namespace`.
    #[cfg(feature = "redis")]
    pub fn redis(url: &str, namespace: &str) -> Result<Self, IndexError> {
        Ok(Self { store: Arc::new(Mutex::new(crate::redis::Redis::new(url, namespace)?)), embedder: None })
    }

    #[cfg(not(feature = "redis"))]
    pub fn redis(_: &str, _: &str) -> Result<Self, IndexError> {
        Err(IndexError::Failed(pawl_core::text::needs_feature("`redis_url` under [memory]", "redis")))
    }

    /// The index of this name in a journal's database.
    #[cfg(feature = "postgres")]
    pub fn postgres(server: pawl_postgres::Server, name: &str) -> Self {
        Self { store: Arc::new(Mutex::new(crate::postgres::Postgres::new(server, name))), embedder: None }
    }

    /// The same index, searched by meaning as well.
    pub fn with_embedder(self, embedder: Arc<dyn Embedder>) -> Self {
        Self { embedder: Some(embedder), ..self }
    }

    /// How far each stream has been indexed.
    pub async fn cursors(&self) -> Result<BTreeMap<String, u64>, IndexError> {
        self.run(|store| store.cursors()).await
    }

    /// Makes the changes in order and moves the cursor, all or nothing.
    ///
    /// Returns false, with nothing done, if the cursor is no longer `batch.from`: another process was faster, or
    /// the index was emptied. Read the cursors again.
    pub async fn apply(&self, batch: Batch) -> Result<bool, IndexError> {
        self.run(move |store| store.apply(&batch)).await
    }

    /// The entry with this key, whatever its scope.
    pub async fn get(&self, key: &str) -> Result<Option<Entry>, IndexError> {
        let key = key.to_owned();
        self.run(move |store| store.get(&key)).await
    }

    /// Every entry of a scope, in the order in which they were put.
    pub async fn list(&self, scope: &str) -> Result<Vec<Entry>, IndexError> {
        let scope = scope.to_owned();
        self.run(move |store| store.list(&scope)).await
    }

    /// Finds entries, after embedding those of the scopes that have no vector from this embedder yet.
    ///
    /// Dropping the future keeps the vectors made so far. If the embedder fails, the hits are by keyword alone.
    pub async fn search(&self, mut query: Query, progress: Progress<'_>) -> Result<Found, IndexError> {
        query.scopes.sort();
        query.scopes.dedup();
        let (meaning, warning) = match self.meaning(&query, progress).await {
            Ok(meaning) => (meaning, None),
            Err(Setback::Embedder(cause)) => (None, Some(format!("searched by keyword alone: {cause}"))),
            Err(Setback::Index(error)) => return Err(error),
        };
        let hits = self.run(move |store| rank::search(store, &query, meaning.as_ref())).await?;
        Ok(Found { hits, warning })
    }

    /// Does now the embedding that the next search of these scopes would do. Returns why the embedder failed, if so.
    pub async fn embed(
        &self,
        scopes: &[String],
        progress: Progress<'_>,
    ) -> Result<Option<String>, IndexError> {
        let Some(embedder) = &self.embedder else { return Ok(None) };
        match self.catch_up(embedder.as_ref(), scopes, progress).await {
            Ok(()) => Ok(None),
            Err(Setback::Embedder(cause)) => Ok(Some(cause)),
            Err(Setback::Index(error)) => Err(error),
        }
    }

    async fn meaning(&self, query: &Query, progress: Progress<'_>) -> Result<Option<Meaning>, Setback> {
        let Some(embedder) = self.embedder.as_deref() else { return Ok(None) };
        let scopes = query.scopes.clone();
        if query.text.trim().is_empty()
            || self.run(move |store| clues::size(store, &scopes)).await?.entries == 0
        {
            return Ok(None);
        }
        self.catch_up(embedder, &query.scopes, progress).await?;
        let texts: Vec<_> = vectors::UNRELATED.into_iter().chain([&*query.text]).map(String::from).collect();
        Ok(Meaning::new(embedder.name(), embed(embedder, &texts, Purpose::Query).await?))
    }

    async fn catch_up(
        &self,
        embedder: &dyn Embedder,
        scopes: &[String],
        progress: Progress<'_>,
    ) -> Result<(), Setback> {
        let mut sizes = Vec::new();
        for scope in scopes {
            let (scope, name) = (scope.clone(), embedder.name().to_owned());
            sizes.push(self.run(move |store| store.backlog_size(&scope, &name)).await?);
        }
        let (mut done, total) = (0, sizes.iter().sum());
        for (scope, size) in scopes.iter().zip(sizes) {
            // Counting ends the loop even while another process undoes this work with another embedder.
            for begun in (0..size).step_by(EMBED_AT_ONCE) {
                progress(done + begun, total);
                self.embed_next(embedder, scope).await?;
            }
            done += size;
        }
        if total > 0 {
            progress(total, total);
        }
        Ok(())
    }

    async fn embed_next(&self, embedder: &dyn Embedder, scope: &str) -> Result<(), Setback> {
        let names = || (scope.to_owned(), embedder.name().to_owned());
        let (scope, name) = names();
        let backlog = self.run(move |store| store.backlog(&scope, &name, EMBED_AT_ONCE)).await?;
        let (ids, texts): (Vec<_>, Vec<_>) = backlog.into_iter().unzip();
        if !ids.is_empty() {
            let vectors: Vec<_> =
                ids.into_iter().zip(embed(embedder, &texts, Purpose::Document).await?).collect();
            let (scope, name) = names();
            self.run(move |store| store.put_vectors(&scope, &name, &vectors)).await?;
        }
        Ok(())
    }

    async fn run<T: Send + 'static>(
        &self,
        work: impl FnOnce(&mut dyn Store) -> Outcome<T> + Send + 'static,
    ) -> Outcome<T> {
        let store = self.store.clone();
        // A panic rolls its transaction back on the way out, so the store is still sound.
        tokio::task::spawn_blocking(move || work(&mut *store.lock().unwrap_or_else(PoisonError::into_inner)))
            .await
            .map_err(|error| IndexError::Failed(format!("the search index stopped ({error}); try again")))?
    }
}

enum Setback {
    Embedder(String),
    Index(IndexError),
}

impl From<IndexError> for Setback {
    fn from(error: IndexError) -> Self {
        Self::Index(error)
    }
}

/// The packed vectors of `texts`.
async fn embed(embedder: &dyn Embedder, texts: &[String], purpose: Purpose) -> Result<Vec<Vec<u8>>, Setback> {
    let failed = |cause: &str| Setback::Embedder(format!("the embedder {} failed: {cause}", embedder.name()));
    let made = embedder.embed(texts, purpose).await.map_err(|error| failed(&error.message))?;
    let is_sound = |vector: &Vec<f32>| {
        !vector.is_empty() && vector.len() == made[0].len() && vector.iter().all(|x| x.is_finite())
    };
    if made.len() != texts.len() || !made.iter().all(is_sound) {
        return Err(failed("it did not give one vector for each text. Choose a model made for embeddings"));
    }
    Ok(made.iter().map(|vector| vectors::pack(vector)).collect())
}

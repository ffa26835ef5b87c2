//! The journal on SQLite: hash-chained events, blobs and leases under one home folder.
//!
//! Several processes share the file. Transactions are short, leases are locks on other files, and
//! nothing but SQLite opens the database, since closing any other handle would drop its locks.

mod backup;
mod bell;
mod blobs;
mod commit;
mod database;
mod delete;
mod events;
mod lease;
mod log;
mod snapshots;
mod statements;
mod verify;

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use jiff::Timestamp;
use pawl_core::{
    event::{Record, Status},
    id::{BlobId, SessionId},
    journal::{
        Blobs, Content, Durability, Journal, Lease, RunEntry, RunFilter, SessionFilter, SessionSummary,
        StoreError, Stored,
    },
};

use self::{bell::Bell, commit::Committer, database::Database};
use crate::{
    Link, Rings, Store, Verdict, Witness, chain, runs, sessions,
    sql::{Cells, Statement, statement},
};

pub struct SqliteJournal {
    database: Arc<Database>,
    committer: Committer,
    bell: Arc<Bell>,
    witness: Option<Witness>,
}

impl SqliteJournal {
    /// Opens the journal in `home`, creating both if need be.
    pub fn open(home: &Path) -> Result<Self, StoreError> {
        let database = Arc::new(Database::open(PathBuf::from(home))?);
        Ok(Self { database, committer: Committer::default(), bell: Bell::of(home), witness: None })
    }

    pub fn witnessed_by(self, witness: Witness) -> Self {
        Self { witness: Some(witness), ..self }
    }

    pub fn exists(home: &Path) -> bool {
        home.join(database::FILE).exists()
    }

    fn select<T>(
        &self,
        statement: &Statement,
        limit: usize,
        read: impl Fn(&rusqlite::Row<'_>) -> Result<T, StoreError>,
    ) -> Result<Vec<T>, StoreError> {
        self.database.read(|connection| statements::select(connection, statement, limit, read))
    }

    /// Runs work that may take long on another thread.
    async fn aside<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Database) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let database = Arc::clone(&self.database);
        let done = tokio::task::spawn_blocking(move || work(&database)).await;
        done.map_err(|error| StoreError::Failed(format!("the journal's worker ended early: {error}")))?
    }
}

impl Blobs for SqliteJournal {
    fn put<'a>(&'a self, session: &'a SessionId, content: Content) -> Stored<'a, BlobId> {
        let session = session.clone();
        Box::pin(self.aside(move |database| blobs::put(database, &session, content)))
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        Box::pin(async move {
            self.database.read(|connection| blobs::open_in(connection, self.database.home(), id))
        })
    }

    fn find<'a>(&'a self, session: &'a SessionId, prefix: &'a str) -> Stored<'a, Option<BlobId>> {
        Box::pin(async move {
            Ok(chain::found(self.select(&chain::find(session, prefix), 1, |row| row.text(0))?.pop(), prefix))
        })
    }
}

impl Journal for SqliteJournal {
    fn append<'a>(&'a self, records: &'a [Record], durability: Durability) -> Stored<'a, ()> {
        Box::pin(async move {
            self.committer.append(&self.database, records, durability, self.bell.is_own()).await?;
            self.witness.iter().for_each(|witness| witness(records));
            self.bell.appended(records.iter().map(|record| &record.session));
            Ok(())
        })
    }

    fn read<'a>(&'a self, session: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Record>> {
        Box::pin(async move { events::read(&self.database, session, after, limit) })
    }

    fn snapshot<'a>(&'a self, session: &'a SessionId, format: &'a str) -> Stored<'a, Option<String>> {
        Box::pin(async move { snapshots::load(&self.database, session, format) })
    }

    fn save_snapshot<'a>(
        &'a self,
        session: &'a SessionId,
        format: &'a str,
        seq: u64,
        state: &'a str,
    ) -> Stored<'a, ()> {
        Box::pin(async move { snapshots::save(&self.database, session, format, seq, state) })
    }

    fn request_stop<'a>(&'a self, session: &'a SessionId, run: &'a str) -> Stored<'a, ()> {
        Box::pin(async move {
            lease::request_stop(self.database.home(), session, run).map(|()| self.bell.stop_requested())
        })
    }

    fn lease<'a>(&'a self, session: &'a SessionId) -> Stored<'a, Box<dyn Lease>> {
        Box::pin(async move {
            Ok(Box::new(lease::take(self.database.home(), session, &self.bell).await?) as Box<dyn Lease>)
        })
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> Stored<'a, Vec<SessionSummary>> {
        Box::pin(async move {
            let mut listed =
                self.select(&sessions::list(filter), filter.limit.unwrap_or(usize::MAX), |row| {
                    sessions::summary(row)
                })?;
            for session in listed.iter_mut().filter(|session| session.status == Status::Running) {
                session.interrupted = !lease::is_held(self.database.home(), &session.id);
            }
            Ok(listed)
        })
    }

    fn delete<'a>(&'a self, session: &'a SessionId) -> Stored<'a, ()> {
        Box::pin(async move {
            self.drop_session(session).await?;
            self.scrub().await
        })
    }
}

impl Store for SqliteJournal {
    /// The caller holds the daemon's lease, so there is no other daemon.
    fn listen(&self, _: bool) -> Stored<'_, Box<dyn Rings>> {
        Box::pin(async {
            self.database.open_spare()?;
            Ok(Box::new(self.bell.listen()?) as Box<dyn Rings>)
        })
    }

    fn is_held<'a>(&'a self, stream: &'a SessionId) -> Stored<'a, bool> {
        Box::pin(async { Ok(lease::is_held(self.database.home(), stream)) })
    }

    fn runs<'a>(&'a self, filter: RunFilter<'a>) -> Stored<'a, Vec<RunEntry>> {
        Box::pin(async move { self.select(&runs::list(filter), usize::MAX, |row| runs::entry(row)) })
    }

    fn in_line<'a>(&'a self, principal: Option<&'a str>) -> Stored<'a, u64> {
        Box::pin(
            async move { Ok(self.select(&runs::in_line(principal), 1, |row| row.count(0))?.iter().sum()) },
        )
    }

    fn next_due(&self, now: Timestamp) -> Stored<'_, Option<Timestamp>> {
        Box::pin(
            async move { Ok(self.select(&sessions::next_due(now), 1, |row| row.time(0))?.pop().flatten()) },
        )
    }

    fn drop_session<'a>(&'a self, session: &'a SessionId) -> Stored<'a, ()> {
        let session = session.clone();
        Box::pin(self.aside(move |database| delete::session(database, &session)))
    }

    fn scrub(&self) -> Stored<'_, ()> {
        Box::pin(self.aside(delete::scrub))
    }

    fn verify<'a>(&'a self, only: Option<&'a SessionId>) -> Stored<'a, Verdict> {
        Box::pin(async move { verify::verify(&self.database, only.map(SessionId::as_str)) })
    }

    fn rebuild(&self) -> Stored<'_, ()> {
        Box::pin(async { verify::rebuild(&self.database) })
    }

    fn backup<'a>(&'a self, to: &'a Path) -> Stored<'a, ()> {
        Box::pin(async { backup::backup(&self.database, to) })
    }

    fn export<'a>(&'a self, stream: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Link>> {
        Box::pin(async move {
            let mut links = Vec::new();
            self.database.read(|connection| {
                events::walk(connection, (stream.as_str(), after.cast_signed()), |link| {
                    links.extend((limit > 0).then_some(link));
                    Ok((links.len() >= limit).then_some(()))
                })
            })?;
            Ok(links)
        })
    }

    fn import<'a>(&'a self, stream: &'a SessionId, links: &'a [Link]) -> Stored<'a, ()> {
        Box::pin(async move {
            self.database.write(Durability::Synced, |connection| {
                statements::execute(
                    connection,
                    sessions::Row::import(events::row(connection, stream)?, stream, links)?,
                )
            })
        })
    }

    fn holds(&self) -> Stored<'_, Vec<(SessionId, BlobId)>> {
        Box::pin(async {
            self.select(&statement!(chain::HOLDS), usize::MAX, |row| Ok((row.id(0)?, row.id(1)?)))
        })
    }
}

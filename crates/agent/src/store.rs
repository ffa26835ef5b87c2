//! Opens the journal where the settings have it, and copies it to the other kind of place.

use std::{path::Path, sync::Arc};

use pawl_config::StoreSettings;
use pawl_core::{
    event::Record,
    journal::{Journal, StoreError},
};
use pawl_retrieval::Index;
use pawl_store::{Copied, Plain, SqliteJournal, Store, Verdict, Witness};
use tokio::sync::OnceCell;

use crate::{Error, ErrorKind, Pawl, taps::Taps};

#[doc(hidden)]
pub const NO_CLUSTER: &str = "this pawl was built without it; install it with `--features cluster`";

/// Opened on first use, and then shared by every runtime that follows from the same builder.
pub(crate) struct Place {
    pub settings: StoreSettings,
    given: Option<Arc<dyn Journal>>,
    opened: OnceCell<Opened>,
}

type Indexes = Box<dyn Fn(&str) -> Index + Send + Sync>;

pub(crate) struct Opened {
    pub store: Arc<dyn Store>,
    /// Gives the search index of this name, unless the indexes are files in the home.
    pub index: Option<Indexes>,
}

#[doc(hidden)]
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StoreKind {
    Sqlite,
    Postgres,
}

impl Place {
    pub fn new(settings: StoreSettings, given: Option<Arc<dyn Journal>>) -> Arc<Self> {
        Arc::new(Self { settings, given, opened: OnceCell::new() })
    }

    /// False if opening would create it.
    pub fn exists(&self, home: &Path) -> bool {
        self.given.is_some() || self.settings.url.is_some() || SqliteJournal::exists(home)
    }

    pub async fn open(&self, home: &Path, taps: &Arc<Taps>) -> Result<&Opened, Error> {
        let open = || async {
            let witness = Arc::downgrade(taps);
            let witness: Witness = Arc::new(move |records: &[Record]| {
                witness.upgrade().iter().for_each(|taps| taps.witness(records))
            });
            if let Some(journal) = self.given.clone() {
                // The index in the home counts the events of the home's own journal.
                let folder = tempfile::TempDir::with_prefix("pawl-index-").map_err(StoreError::from)?;
                let index = move |name: &str| Index::file(folder.path().join(name));
                return Ok(Opened {
                    store: Arc::new(Plain { journal, witness }),
                    index: Some(Box::new(index)),
                });
            }
            let Some(url) = &self.settings.url else {
                return Ok(Opened {
                    store: Arc::new(SqliteJournal::open(home)?.witnessed_by(witness)),
                    index: None,
                });
            };
            let opened = Box::pin(postgres(url, &self.settings, witness)).await?;
            taps.settle_at_end(opened.store.clone());
            Ok(opened)
        };
        self.opened.get_or_try_init(open).await
    }
}

#[cfg(feature = "postgres")]
async fn postgres(url: &str, settings: &StoreSettings, witness: Witness) -> Result<Opened, Error> {
    let server = pawl_postgres::Server::connect(url, settings.ca_file.as_deref(), settings.connections).await;
    let server = server.map_err(|why| Error::new(ErrorKind::Store, why))?;
    let store =
        pawl_store::PostgresJournal::open(server.clone(), settings.lease).await?.witnessed_by(witness);
    Ok(Opened {
        store: Arc::new(store),
        index: Some(Box::new(move |name| Index::postgres(server.clone(), name))),
    })
}

#[cfg(not(feature = "postgres"))]
async fn postgres(_: &str, _: &StoreSettings, _: Witness) -> Result<Opened, Error> {
    Err(Error::usage(format!(
        "`url` under [store] asks for PostgreSQL, but {NO_CLUSTER}, or turn on the `postgres` feature of pawl-agent"
    )))
}

impl Pawl {
    /// Copies the journal between this home's file and the database of the settings, and verifies the copy.
    #[doc(hidden)]
    pub async fn copy_store(
        &self,
        to: StoreKind,
        progress: &(dyn Fn(Copied) + Sync),
    ) -> Result<Verdict, Error> {
        let home = &self.settings.home;
        if self.place.settings.url.is_none() {
            return Err(Error::usage("no database is named; set `url` under [store], or PAWL_STORE_URL"));
        } else if to == StoreKind::Postgres && !SqliteJournal::exists(home) {
            return Err(Error::new(
                ErrorKind::NotFound,
                format!("{} has no journal to copy; check PAWL_HOME", home.display()),
            ));
        }
        let (database, file) = (&**self.store().await?, &SqliteJournal::open(home)? as &dyn Store);
        let (from, to) = if to == StoreKind::Postgres { (file, database) } else { (database, file) };
        pawl_store::copy(from, to, progress).await?;
        Ok(to.verify(None).await?)
    }
}

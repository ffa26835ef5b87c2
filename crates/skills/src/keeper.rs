//! Reads and changes the status of skills and plugins, and checks installed files against the journal.

use std::{
    path::PathBuf,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;
use pawl_core::{
    event::{Caller, Event, Record},
    extension::{ExtensionChange, ExtensionStatus},
    id::SessionId,
    journal::{Durability, Journal},
};
use serde_json::{Value, json};

use crate::{Entry, Error, Kind, Ledger, Package, Status, tree::is_intact};

const CHANGED: &str = "its files changed after it was installed";

pub struct Keeper {
    pub(crate) home: PathBuf,
    journal: Arc<dyn Journal>,
    caller: Caller,
    /// As far as the stream has been read.
    ledger: Mutex<Arc<Ledger>>,
}

fn stream() -> SessionId {
    SessionId::of_extensions("skills")
}

impl Keeper {
    pub fn new(home: PathBuf, journal: Arc<dyn Journal>, caller: Caller) -> Self {
        Self { home, journal, caller, ledger: Mutex::default() }
    }

    fn known(&self) -> MutexGuard<'_, Arc<Ledger>> {
        self.ledger.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// With what any process has recorded until now.
    pub async fn ledger(&self) -> Result<Arc<Ledger>, Error> {
        let seq = self.known().seq;
        let records = self.journal.read(&stream(), seq, usize::MAX).await?;
        let mut known = self.known();
        for record in records {
            if record.seq > known.seq {
                Arc::make_mut(&mut known).apply(record);
            }
        }
        Ok(known.clone())
    }

    pub(crate) async fn entry(&self, name: &str) -> Result<Entry, Error> {
        Ok(self.ledger().await?.entries.get(name).cloned().unwrap_or_default())
    }

    /// Appends an event. A plugin that it takes out of use is unloaded in the same transaction.
    pub async fn record(
        &self,
        name: &str,
        status: ExtensionStatus,
        reason: &str,
        package: Option<&Package>,
    ) -> Result<(), Error> {
        use ExtensionStatus::{Disabled, Quarantined, Removed, Unloaded, Updated};
        let entry = self.entry(name).await?;
        let is_plugin = package.map_or(entry.is_plugin(), |package| package.kind == Kind::Plugin);
        let time = Timestamp::from_microsecond(Timestamp::now().as_microsecond()).unwrap_or_default();
        let record = |status, detail| {
            let (name, reason, caller) = (name.into(), reason.into(), self.caller.clone());
            let change = ExtensionChange { name, status, reason, detail, caller };
            let event = if is_plugin { Event::PluginChanged(change) } else { Event::SkillChanged(change) };
            Record::shared(stream(), time, event)
        };
        let unloads = entry.loaded && matches!(status, Disabled | Quarantined | Removed | Updated);
        let mut records = Vec::from_iter(unloads.then(|| record(Unloaded, Value::Null)));
        records.push(record(status, json!(package)));
        Ok(self.journal.append(&records, Durability::Synced).await?)
    }

    /// Hashes the files of an enabled skill or plugin, and puts it in quarantine if they have changed.
    /// `expected` is the digest of the version that the caller means.
    pub async fn check(&self, name: &str, expected: &str) -> Result<(), Error> {
        let mut differs = false;
        // The second look keeps an update in another process from passing for a change.
        loop {
            let entry = self.entry(name).await?;
            if let Some(why) = entry.bar(name) {
                return Err(Error::new(why));
            }
            let Some(package) = entry.package.filter(|package| package.sha256 == expected) else {
                return Err(Error::new(format!(
                    "`{name}` was updated or removed meanwhile; start a new run"
                )));
            };
            if differs {
                self.record(name, ExtensionStatus::Quarantined, CHANGED, None).await?;
            } else if self.is_intact(name, &package).await {
                return Ok(());
            }
            differs = !differs;
        }
    }

    pub(crate) async fn is_intact(&self, name: &str, package: &Package) -> bool {
        let (folder, digest) = (package.folder(&self.home, name), package.sha256.clone());
        tokio::task::spawn_blocking(move || is_intact(&folder, &digest)).await.unwrap_or(false)
    }

    /// Says whether that is a change. Changed files leave quarantine only by being restored.
    pub async fn set_status(&self, name: &str, status: Status, reason: &str) -> Result<bool, Error> {
        let entry = self.entry(name).await?;
        if let (Status::Enabled, Some(package)) = (status, &entry.package)
            && !self.is_intact(name, package).await
        {
            return Err(Error::new(format!("{CHANGED}; `pawl skills update {name}` gets them afresh")));
        }
        let event = match status {
            _ if status == entry.status => return Ok(false),
            Status::Enabled => ExtensionStatus::Enabled,
            Status::Disabled => ExtensionStatus::Disabled,
            Status::Quarantined => ExtensionStatus::Quarantined,
        };
        self.record(name, event, reason, None).await.map(|()| true)
    }
}

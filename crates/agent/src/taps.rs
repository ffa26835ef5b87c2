//! Who hears of the events that this process commits: the exporters, and the daemon.

use std::{
    sync::{Arc, Mutex, OnceLock, PoisonError, RwLock, RwLockReadGuard},
    time::Duration,
};

use pawl_config::TelemetrySettings;
use pawl_core::{
    event::{Event, Record},
    export::{Exported, Exporter},
};
use pawl_store::{Store, Witness};
use pawl_telemetry::{Jsonl, Otlp, Pump};

use crate::{Pawl, lock};

/// How long a program that ends waits for its exporters.
const PATIENCE: Duration = Duration::from_secs(2);

#[doc(hidden)]
#[derive(Default)]
pub struct Taps {
    /// With the settings that they were made by.
    pumps: RwLock<(Option<TelemetrySettings>, Vec<Pump>)>,
    pub(crate) daemon: OnceLock<Witness>,
    pub(crate) listeners: crate::library::events::Listeners,
    /// Those that let go of a lease only some time after it was dropped.
    stores: Mutex<Vec<Arc<dyn Store>>>,
}

impl Taps {
    pub(crate) fn witness(&self, records: &[Record]) {
        self.daemon.get().iter().for_each(|daemon| daemon(records));
        for record in records.iter().filter(|record| record.session.is_session()) {
            self.listeners.tell(&record.session, || Some(record));
        }
        let pumps = &self.pumps().1;
        if !pumps.is_empty() && !is_copy(records) {
            for record in records.iter().filter(|record| record.session.is_session()) {
                let event = Arc::new(Exported(record.clone()));
                pumps.iter().for_each(|pump| pump.put(event.clone()));
            }
        }
    }

    pub(crate) fn settle_at_end(&self, store: Arc<dyn Store>) {
        lock(&self.stores).push(store);
    }

    /// Gives the exporters and the journal a moment to catch up.
    pub async fn flush(&self) {
        let flushes = Vec::from_iter(self.pumps().1.iter().map(Pump::flush));
        let deadline = tokio::time::Instant::now() + PATIENCE;
        for flush in flushes {
            tokio::time::timeout_at(deadline, flush).await.ok();
        }
        let stores = lock(&self.stores).clone();
        for store in stores {
            tokio::time::timeout_at(deadline, store.settle()).await.ok();
        }
    }

    /// By exporter.
    pub(crate) fn lost(&self) -> Vec<(String, u64)> {
        self.pumps().1.iter().map(Pump::lost).collect()
    }

    fn pumps(&self) -> RwLockReadGuard<'_, (Option<TelemetrySettings>, Vec<Pump>)> {
        self.pumps.read().unwrap_or_else(PoisonError::into_inner)
    }
}

/// Whether these are the events of a fork or an import, which happened earlier. No other session starts with a result.
pub(crate) fn is_copy(records: &[Record]) -> bool {
    let is_result =
        |record: &Record| matches!(record.event, Event::ModelReplied { .. } | Event::ToolFinished(_));
    records.first().is_some_and(|first| first.seq == 1) && records.iter().any(is_result)
}

impl Pawl {
    /// In place of those that run, unless the settings are the same.
    pub(crate) fn start_exporters(&self) {
        let settings = &self.settings.daemon.telemetry;
        let mut pumps = self.taps.pumps.write().unwrap_or_else(PoisonError::into_inner);
        if pumps.0.as_ref() == Some(settings) {
            return;
        }
        let mut exporters = self.exporters.clone();
        exporters.extend(settings.jsonl.clone().map(|folder| Arc::new(Jsonl(folder)) as Arc<dyn Exporter>));
        if let Some(url) = &settings.otlp {
            let sources = self.sources.clone();
            let builder = move || {
                pawl_models::proxied_builder(&|name| sources.env.get(name).cloned())
                    .map_err(|error| error.to_string())
            };
            exporters.push(Arc::new(Otlp::new(
                url,
                settings.headers.clone(),
                settings.content,
                Box::new(builder),
            )));
        }
        let host = self.host.clone();
        let notice = Arc::new(move |text: &str| host.notice(text));
        *pumps = (
            Some(settings.clone()),
            exporters.into_iter().map(|exporter| Pump::start(exporter, notice.clone())).collect(),
        );
    }
}

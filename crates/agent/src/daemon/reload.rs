//! Takes new settings in while the daemon runs. A run keeps those that its stretch of work began with.
//!
//! Invariant: settings are taken whole or not at all, and either is journaled.

use std::{
    fs,
    os::unix::fs::MetadataExt,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use pawl_config::Draft;
use pawl_core::{
    event::{Caller, Difference, Event, SettingsChange},
    memory::item_id,
};
use serde_json::{Map, Value, json};

use super::{Daemon, lock, report};
use crate::{Builder, Error, ErrorKind, Pawl, SessionId};

/// How long files must have rested, lest one be read while an editor has emptied it.
const SETTLING: Duration = Duration::from_millis(150);

pub(super) struct Loaded {
    pub pawl: Arc<Pawl>,
    /// Of the files when they were last read, whether or not they were good.
    stamps: Stamps,
}

type Stamps = Vec<Option<(u64, u64, i64, i64)>>;

fn stamps(pawl: &Pawl) -> Stamps {
    let files = pawl_config::workspace_files(&pawl.sources.directory)
        .chain(["config.toml", pawl_config::VARIABLES].map(|name| pawl.settings.home.join(name)));
    files
        .map(|file| {
            fs::metadata(file).ok().map(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()))
        })
        .collect()
}

impl Loaded {
    pub async fn first(builder: &Builder) -> Result<Self, Error> {
        let pawl = resident(builder, None, None).await?;
        Ok(Self { stamps: stamps(&pawl), pawl: Arc::new(pawl) })
    }
}

async fn resident(builder: &Builder, old: Option<&Pawl>, draft: Option<&str>) -> Result<Pawl, Error> {
    let mut pawl = builder.clone().assemble(old, draft).await?;
    pawl.resident = Some(Arc::default());
    // It journals in the name of whoever first needs it.
    pawl.keeper().await?;
    pawl.check_schedules().await?;
    pawl.check_channels().await?;
    if pawl
        .gateway()
        .bind
        .trim()
        .trim_end_matches('/')
        .rsplit(':')
        .next()
        .is_none_or(|port| port.parse::<u16>().is_err())
    {
        return Err(Error::usage("`gateway.bind` must end in a port, as 127.0.0.1:18789 does"));
    }
    Ok(pawl)
}

impl Daemon {
    /// Reads the files again, though they seem unchanged.
    pub async fn reload(&self) {
        self.0.wants_reload.store(true, Ordering::Relaxed);
        self.reload_if_changed().await;
    }

    pub(super) async fn reload_if_changed(&self) {
        let is_changed = || {
            let now = stamps(&self.current());
            self.0.wants_reload.load(Ordering::Relaxed) || lock(&self.0.loaded).stamps != now
        };
        if !is_changed() {
            return;
        }
        // A request that is dropped must not drop this half way.
        let daemon = self.clone();
        tokio::spawn(async move { daemon.read_files().await }).await.ok();
    }

    fn read_files(&self) -> pawl_core::BoxFuture<'_, ()> {
        Box::pin(async move {
            let (_turn, old) = (self.0.reloading.lock().await, self.current());
            let mut seen = stamps(&old);
            if !self.0.wants_reload.swap(false, Ordering::Relaxed) && lock(&self.0.loaded).stamps == seen {
                return;
            }
            for _ in 0..20 {
                tokio::time::sleep(SETTLING).await;
                if std::mem::replace(&mut seen, stamps(&old)) == seen {
                    break;
                }
            }
            let taken = match self.candidate(&old, None).await {
                Ok(new) => self.take(new, &old.caller).await.map(drop),
                Err(error) => self.refuse(&error, &old.caller).await,
            };
            report("journal the settings", taken);
            lock(&self.0.loaded).stamps = seen;
        })
    }

    /// Writes `changes` into `config.toml` and takes them in, or does neither.
    pub async fn change_settings(
        &self,
        changes: &Map<String, Value>,
        caller: &Caller,
    ) -> Result<Vec<Difference>, Error> {
        let (_turn, old) = (self.0.reloading.lock().await, self.current());
        let drafted = async {
            let mut draft = Draft::to_mend(&old.sources)?;
            let before = draft.text();
            draft.change(changes, &old.settings)?;
            Ok::<_, Error>((self.candidate(&old, Some(&draft.text())).await?, draft.text() != before, draft))
        };
        let (new, is_changed, draft) = match drafted.await {
            Ok(drafted) => drafted,
            Err(error) => return self.refuse(&error, caller).await.and(Err(Error::usage(error))),
        };
        if is_changed {
            let unwritable = |error| {
                Error::new(ErrorKind::Refusal, format!("can't write {}: {error}", draft.path.display()))
            };
            pawl_files::replace_file(&draft.path, draft.text().as_bytes()).map_err(unwritable)?;
        }
        lock(&self.0.loaded).stamps = stamps(&new);
        self.take(new, caller).await
    }

    /// Takes in what `edit` writes into the files, in the caller's name.
    pub async fn edit_settings<T>(
        &self,
        caller: &Caller,
        edit: impl Future<Output = Result<T, Error>>,
    ) -> Result<T, Error> {
        let (_turn, old) = (self.0.reloading.lock().await, self.current());
        let edited = edit.await?;
        let (seen, new) = (stamps(&old), self.candidate(&old, None).await?);
        lock(&self.0.loaded).stamps = seen;
        self.take(new, caller).await.map(|_| edited)
    }

    /// Fails on all that would fail every run of an agent, unless the old settings do too.
    async fn candidate(&self, old: &Pawl, draft: Option<&str>) -> Result<Pawl, Error> {
        let mut new = resident(&self.0.builder, Some(old), draft).await?;
        let changes = new.settings.changes_from(Some(&old.settings));
        let touches = |sections: &[&str]| {
            changes.iter().any(|change| sections.iter().any(|section| change.key.starts_with(section)))
        };
        if !touches(&["sandbox.", "security."])
            && (&new.settings.mcp, &new.settings.files, new.settings.trusted)
                == (&old.settings.mcp, &old.settings.files, old.settings.trusted)
        {
            new.mcp = old.mcp.clone();
        }
        if !touches(&["model", "providers."]) && new.settings.keys().eq(old.settings.keys()) {
            new.resident.clone_from(&old.resident);
        }
        for name in new.settings.agents.keys() {
            if let Err(error) = new.check_agent(name).await
                && (!old.settings.agents.contains_key(name) || old.check_agent(name).await.is_ok())
            {
                return Err(error);
            }
        }
        Ok(new)
    }

    async fn take(&self, new: Pawl, caller: &Caller) -> Result<Vec<Difference>, Error> {
        let changes = new.settings.changes_from(Some(&self.current().settings));
        if !changes.is_empty() {
            new.record_settings(changes.clone(), None, caller).await?;
            tracing::info!(
                "settings changed: {}",
                Vec::from_iter(changes.iter().map(|change| change.key.as_str())).join(", ")
            );
        }
        for change in &changes {
            if ["gateway.bind", "store.", "cluster."].iter().any(|start| change.key.starts_with(start)) {
                tracing::warn!("`{}` takes effect at the next start", change.key);
            }
        }
        new.start_exporters();
        lock(&self.0.loaded).pawl = Arc::new(new);
        self.link_channels();
        lock(&self.0.board).stuck.clear();
        self.0.wants_sweep.store(true, Ordering::Relaxed);
        self.0.clock.notify_one();
        self.fill_places();
        Ok(changes)
    }

    async fn refuse(&self, error: &Error, caller: &Caller) -> Result<(), Error> {
        tracing::warn!("new settings are refused, and the last good ones stay: {error}");
        self.current().record_settings(Vec::new(), Some(error.to_string()), caller).await
    }

    /// Journals what was changed while no daemon ran.
    pub(super) async fn note_settings_at_start(&self) -> Result<(), Error> {
        let pawl = self.current();
        match pawl.journal().await?.last(&SessionId::of_settings()).await?.map(|last| last.event) {
            Some(Event::SettingsChanged(last)) if last.digest == pawl.settings_digest() => Ok(()),
            _ => pawl.record_settings(pawl.settings.changes_from(None), None, &pawl.caller).await,
        }
    }
}

impl Pawl {
    async fn check_agent(&self, name: &str) -> Result<(), Error> {
        let agent = self.settings.agent(name)?;
        let (workspace, model) = (self.workspace_of(agent)?, self.settings.model_for(agent));
        self.engine(&self.settings, &workspace, self.toolbox(&self.settings, name, &workspace).await?)
            .await?;
        // Opening a model of this process takes long.
        match model.id.iter().chain(&model.fallbacks).all(|id| !id.starts_with("local/"))
            && model.id.is_some()
        {
            true => self.chain(&self.settings, &model).await.map(drop),
            false => Ok(()),
        }
    }

    fn settings_digest(&self) -> String {
        item_id(&json!(self.settings.changes_from(None)).to_string())
    }

    async fn record_settings(
        &self,
        changes: Vec<Difference>,
        refused: Option<String>,
        caller: &Caller,
    ) -> Result<(), Error> {
        let change =
            SettingsChange { digest: self.settings_digest(), changes, refused, caller: caller.clone() };
        self.record_shared(SessionId::of_settings(), Event::SettingsChanged(change)).await
    }
}

//! From the settings to memory, knowledge and the search of sessions.

use std::{path::Path, sync::Arc};

use pawl_config::{AgentSettings, Settings};
use pawl_core::{
    machine::Transcript,
    memory::{Recollection, Scope, item_id},
};
use pawl_engine::Engine;
use pawl_memory::{Added, Bounds, Knowledge, Library, Sources, Step};
use pawl_retrieval::Index;

use crate::{Error, ErrorKind, Pawl};

impl Pawl {
    #[doc(hidden)]
    pub async fn library(&self) -> Result<Library, Error> {
        self.library_with(&self.settings).await
    }

    /// What a run's tools and its recall work with.
    pub(crate) async fn sources_of_memory(&self, settings: &Settings) -> Result<Sources, Error> {
        let own = Arc::new(self.library_with(settings).await?);
        Ok(Sources {
            secrets: own.secrets.clone(),
            memory: self.parts.memory.clone().unwrap_or_else(|| own.clone()),
            knowledge: [&[own as Arc<dyn Knowledge>][..], &self.parts.knowledge].concat(),
        })
    }

    async fn library_with(&self, settings: &Settings) -> Result<Library, Error> {
        // A remote journal must not feed this machine's index.
        let (opened, host) = (self.opened().await?, self.host.clone());
        let named = |name: &str| match &opened.index {
            Some(index) => index(name),
            None => Index::file(settings.home.join(format!("index/{name}.db"))),
        };
        let index = match &settings.memory.redis_url {
            // Each home has its own journal, so its own cursors.
            Some(url) => {
                Index::redis(url, &item_id(&settings.home.to_string_lossy())).map_err(Error::usage)?
            }
            None => named("memory"),
        };
        let embedder = self.embedder(settings);
        let fused = |index: Index| embedder.iter().cloned().fold(index, Index::with_embedder);
        Ok(Library {
            journal: self.journal().await?,
            index: fused(index),
            session_index: fused(named("sessions")),
            secrets: self.secrets(settings).await,
            notice: Arc::new(move |text| host.notice(text)),
        })
    }

    /// The caller's, with one agent or all, in this project or in all.
    #[doc(hidden)]
    pub fn scope(&self, agent: Option<String>, everywhere: bool) -> Result<Scope, Error> {
        let workspace = self.workspace_of(self.settings.agent(agent.as_deref().unwrap_or("default"))?)?;
        Ok(Scope {
            principal: self.caller.principal.clone(),
            agent,
            project: (!everywhere).then_some(workspace),
        })
    }

    /// Adds a file, a folder or a URL, or brings it up to date.
    #[doc(hidden)]
    pub async fn add_knowledge(
        &self,
        scope: &Scope,
        source: &str,
        progress: &(dyn Fn(Step) + Sync),
    ) -> Result<Added, Error> {
        let (library, workspace) = (self.library().await?, &self.sources.directory);
        let guard = self.guard(&self.settings, workspace).await?;
        if is_url(source) {
            return Ok(library.add_url(scope, source, &self.web(&self.settings.web)?, &guard.policy).await?);
        }
        let bounds = Bounds {
            closed: guard.confinement.closed(),
            policy: &guard.policy,
            workspace,
            user_home: guard.confinement.user_home.as_deref(),
            trusted: guard.trusted,
        };
        Ok(library.add_path(scope, &workspace.join(source), &bounds, progress).await?)
    }

    /// Says how many documents went. The path need not exist any more.
    #[doc(hidden)]
    pub async fn remove_knowledge(&self, scope: &Scope, source: &str) -> Result<usize, Error> {
        let path = self.sources.directory.join(source);
        let real = |above: &Path| Some(above.canonicalize().ok()?.join(path.strip_prefix(above).ok()?));
        let source = match path.ancestors().find_map(real) {
            Some(path) if !is_url(source) && !source.is_empty() => path.display().to_string(),
            _ => source.into(),
        };
        Ok(self.library().await?.remove_documents(scope, &source).await?)
    }

    /// What goes in front of a task. A run does not fail for want of it.
    pub(crate) async fn recall(
        &self,
        engine: &Engine,
        agent: &AgentSettings,
        scope: &Scope,
        task: &str,
        transcript: &Transcript,
    ) -> Vec<Recollection> {
        let (memory, knowledge) = (self.settings.memory.recall_tokens, agent.knowledge_tokens);
        let Some(sources) = engine.services.get::<Sources>() else { return Vec::new() };
        let (found, faults) = match sources.can_recall(scope, memory, knowledge).await {
            Ok(false) => return Vec::new(),
            Ok(true) => {
                // The query may go to an embedder, so it passes the guardrails first.
                let mut task = task.to_owned();
                match engine.guard.screen_attachment(&mut task).await {
                    Ok(()) => sources.recall(scope, &task, transcript, memory, knowledge).await,
                    Err(_) => return Vec::new(),
                }
            }
            Err(fault) => (Vec::new(), vec![fault]),
        };
        for fault in faults {
            let what = if found.is_empty() { "nothing" } else { "not all" };
            self.host.notice(&engine.guard.secrets.mask(&format!("{what} was recalled: {fault}")));
        }
        let mut passed = Vec::new();
        for mut item in found {
            engine.guard.secrets.mask_in_place(&mut item.label);
            match engine.guard.screen_attachment(&mut item.text).await {
                // Masking may have made it a text that the session has.
                Ok(()) => passed.extend((!transcript.holds(&item.text)).then_some(item)),
                Err(why) => self.host.notice(&format!("{} was not recalled: it was {why}", item.label)),
            }
        }
        passed
    }
}

fn is_url(source: &str) -> bool {
    source.split_once("://").is_some_and(|(scheme, _)| scheme.chars().all(|c| c.is_ascii_alphabetic()))
}

#[doc(hidden)]
impl From<pawl_memory::Error> for Error {
    fn from(error: pawl_memory::Error) -> Self {
        match error {
            pawl_memory::Error::Input(_) => Self::usage(error),
            pawl_memory::Error::Store(error) => error.into(),
            pawl_memory::Error::Index(_) => Self::new(ErrorKind::Store, error),
        }
    }
}

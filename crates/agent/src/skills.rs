//! Skills and plugins, as tools and as the operations of `pawl skills`.

mod draft;
mod lifecycle;
mod listing;
mod plugins;
mod slash;
mod subagents;

use std::{
    collections::{BTreeSet, HashMap},
    path::{Path, PathBuf},
    sync::{Arc, Mutex, MutexGuard},
};

use pawl_config::{Settings, Sources};
use pawl_core::toolbox::Toolbox;
use pawl_skills::{Catalog, Keeper, Places, SkillShelf};
use tokio::sync::OnceCell;

pub(crate) use self::slash::{Expansion, fetch_wants};
use crate::{Error, Pawl, lock};

/// What surfaces need to name.
pub mod surface {
    pub use pawl_skills::{Kind, Listing, Offer, Status};

    pub use super::{draft::SkillDraft, lifecycle::describe_offer, listing::SkillInfo, slash::SlashCommand};
}

#[derive(Clone, Default)]
pub(crate) struct Skills {
    keeper: Arc<OnceCell<Arc<Keeper>>>,
    /// By workspace, as they were when its latest toolbox was made.
    catalogs: Arc<Mutex<HashMap<PathBuf, Arc<Catalog>>>>,
    /// The agents whose instructions are a project's words.
    pub project_agents: BTreeSet<String>,
}

impl Skills {
    fn catalogs(&self) -> MutexGuard<'_, HashMap<PathBuf, Arc<Catalog>>> {
        lock(&self.catalogs)
    }

    /// Empty for a workspace that has had no toolbox.
    pub fn catalog(&self, workspace: &Path) -> Arc<Catalog> {
        self.catalogs().get(workspace).cloned().unwrap_or_default()
    }
}

#[doc(hidden)]
impl From<pawl_skills::Error> for Error {
    fn from(error: pawl_skills::Error) -> Self {
        match error {
            pawl_skills::Error::Store(error) => error.into(),
            pawl_skills::Error::Unfit(_) | pawl_skills::Error::Io(_) => Self::usage(error),
        }
    }
}

impl Pawl {
    /// Adds `skill`, and the skills that are programs.
    pub(crate) async fn with_skills(
        &self,
        tools: Toolbox,
        settings: &Settings,
        workspace: &Path,
    ) -> Result<Toolbox, Error> {
        let (catalog, keeper) = (self.gather(settings, workspace).await?, self.keeper().await?.clone());
        Ok(tools.with_shelf(Arc::new(SkillShelf { catalog, keeper, env: self.sources.env.clone() })))
    }

    /// Adds what plugins and agent files give. Returns the names of the agents that are the project's.
    pub(crate) async fn extend(
        &self,
        settings: &mut Settings,
        sources: &Sources,
    ) -> Result<BTreeSet<String>, Error> {
        for (name, transport) in &self.given_servers {
            settings.add_server(name, transport.clone()).unwrap_or_else(|why| self.host.notice(&why));
        }
        let ledger = self.add_plugins(settings, sources).await?;
        self.add_subagents(settings, &ledger).await
    }

    pub(crate) async fn keeper(&self) -> Result<&Arc<Keeper>, Error> {
        let make = || async {
            Ok(Arc::new(Keeper::new(self.settings.home.clone(), self.journal().await?, self.caller.clone())))
        };
        self.skills.keeper.get_or_try_init(make).await
    }

    /// One that changes skills in the name of this caller, rather than of the program's first.
    #[doc(hidden)]
    pub fn keeping_skills(&self) -> Self {
        let mut own = self.clone();
        own.skills.keeper = Arc::default();
        own
    }

    fn places<'a>(&'a self, settings: &'a Settings, workspace: &'a Path, trusted: bool) -> Places<'a> {
        Places { workspace, trusted, confinement: &settings.safety.confinement, env: &self.sources.env }
    }

    /// Looks afresh, so that a program that runs for long sees new skills. A fault is reported once.
    async fn gather(&self, settings: &Settings, workspace: &Path) -> Result<Arc<Catalog>, Error> {
        let (ledger, trusted) =
            (self.keeper().await?.ledger().await?, self.trusts(settings, workspace).await?);
        let catalog = Arc::new(Catalog::gather(&self.places(settings, workspace, trusted), ledger));
        let before = self.skills.catalogs().insert(workspace.into(), catalog.clone()).unwrap_or_default();
        let new = catalog.notices.iter().filter(|notice| !before.notices.contains(notice));
        new.for_each(|notice| self.host.notice(notice));
        Ok(catalog)
    }
}

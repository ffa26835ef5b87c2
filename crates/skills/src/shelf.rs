//! The tools that skills give: `skill`, and the programs that are installed.
//!
//! Invariant: a program's manifest is read only after its files have been checked.

use std::{collections::BTreeMap, sync::Arc};

use pawl_core::{
    BoxFuture,
    tool::{AnyTool, ToolError},
    toolbox::{Shelf, Stock},
};
use pawl_programs::{Grant, Manifest};

use crate::{
    Catalog, Entry, Error, Granted, Keeper, Package, Status,
    checked::{Checked, Seal},
    load::{self, Loader},
};

pub struct SkillShelf {
    pub catalog: Arc<Catalog>,
    pub keeper: Arc<Keeper>,
    pub env: BTreeMap<String, String>,
}

impl SkillShelf {
    fn loader(&self) -> Loader {
        Loader::new(self.catalog.clone(), self.keeper.clone())
    }

    fn in_use(&self) -> impl Iterator<Item = (&str, &Entry, &Package)> {
        let is_on = |entry: &Entry| entry.status == Status::Enabled && (entry.loaded || !entry.is_plugin());
        self.catalog
            .ledger
            .installed()
            .filter(move |(_, entry, package)| is_on(entry) && !package.programs.is_empty())
    }

    /// Whatever its status, so that a rule may name the tool of a disabled skill.
    fn owner(&self, tool: &str) -> Option<(&str, &Entry, &Package, &Granted)> {
        self.catalog.ledger.installed().find_map(|(name, entry, package)| {
            let program =
                package.programs.iter().find(|program| program.tools.iter().any(|own| own == tool))?;
            Some((name, entry, package, program))
        })
    }

    async fn seal(&self, name: &str, package: &Package) -> Result<Arc<Seal>, Error> {
        let seal = Seal { keeper: self.keeper.clone(), name: name.into(), sha256: package.sha256.clone() };
        seal.check().await.map(|()| Arc::new(seal))
    }

    fn tools(
        &self,
        seal: &Arc<Seal>,
        package: &Package,
        program: &Granted,
    ) -> Result<Vec<Arc<dyn AnyTool>>, Error> {
        let folder = package
            .folder(&self.keeper.home, &seal.name)
            .join(&program.folder)
            .components()
            .collect::<std::path::PathBuf>();
        let manifest = Manifest::read(&folder).map_err(Error::new)?;
        if let Some(why) = manifest.prerequisites.unmet(&self.env).first() {
            return Err(Error::new(format!("the skill `{}` can't be used here: {why}", manifest.name)));
        }
        let grant = Grant { capabilities: program.capabilities.clone(), variables: self.env.clone() };
        let tools = pawl_programs::tools(&manifest, &folder, grant).into_iter();
        Ok(tools.map(|inner| Arc::new(Checked { inner, seal: seal.clone() }) as _).collect())
    }
}

impl Shelf for SkillShelf {
    fn groups(&self) -> Vec<String> {
        let has_any = self.catalog.for_model().next().is_some() || self.in_use().next().is_some();
        Vec::from_iter(has_any.then(|| load::GROUP.into()))
    }

    fn may_hold(&self, name: &str) -> bool {
        name == load::NAME || name.starts_with(load::PREFIX) || self.owner(name).is_some()
    }

    fn find<'a>(&'a self, tool: &'a str) -> BoxFuture<'a, Result<Option<Arc<dyn AnyTool>>, ToolError>> {
        Box::pin(async move {
            let Some((name, entry, package, program)) = self.owner(tool) else {
                let loader = self.loader();
                let mut all = std::iter::once(loader.clone())
                    .chain(self.catalog.for_model().map(|skill| loader.of(skill)));
                return Ok(all.find(|loader| loader.name() == tool).map(|loader| Arc::new(loader) as _));
            };
            let seal = self.seal(name, package).await?;
            if entry.is_plugin() && !entry.loaded {
                return Err(ToolError::new(format!(
                    "the plugin `{name}` is not loaded; `pawl skills list` says why"
                )));
            }
            Ok(self.tools(&seal, package, program)?.into_iter().find(|own| own.name() == tool))
        })
    }

    fn list(&self) -> BoxFuture<'_, Stock> {
        Box::pin(async move {
            let (mut stock, loader) = (Stock::default(), self.loader());
            stock.tools.extend(self.catalog.for_model().map(|skill| Arc::new(loader.of(skill)) as _));
            if !stock.tools.is_empty() {
                stock.tools.insert(0, Arc::new(loader));
            }
            for (name, _, package) in self.in_use().collect::<Vec<_>>() {
                let found = match self.seal(name, package).await {
                    Ok(seal) => {
                        package.programs.iter().map(|program| self.tools(&seal, package, program)).collect()
                    }
                    Err(error) => vec![Err(error)],
                };
                for tools in found {
                    match tools {
                        Ok(tools) => stock.tools.extend(tools),
                        Err(error) => stock.faults.push(error.to_string()),
                    }
                }
            }
            stock
        })
    }
}

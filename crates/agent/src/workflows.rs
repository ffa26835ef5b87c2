//! Finding workflows by name, and checking one without running it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_core::{
    flow::Flow,
    text::{did_you_mean, one_line},
};
use pawl_flow::Known;
use serde::Serialize;

use crate::{Error, ErrorKind, Flaw, Pawl, Workflow};

#[doc(hidden)]
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct WorkflowInfo {
    /// A plugin's is `PLUGIN:NAME`.
    pub name: String,
    pub description: String,
    /// `project`, `user` or `plugin`.
    pub origin: &'static str,
    pub file: PathBuf,
}

impl Pawl {
    /// Of two with one name, the first counts.
    #[doc(hidden)]
    pub async fn workflows(&self) -> Result<Vec<WorkflowInfo>, Error> {
        let within = |folder: PathBuf, origin| {
            pawl_skills::workflows(&folder).into_iter().map(move |file| (origin, String::new(), file))
        };
        let project = within(self.sources.directory.join(".pawl"), "project");
        let plugins =
            self.plugin_workflows().await?.into_iter().map(|(plugin, file)| ("plugin", plugin + ":", file));
        let describe = |(origin, prefix, file): (_, String, PathBuf)| WorkflowInfo {
            name: format!("{prefix}{}", file.file_stem().unwrap_or_default().display()),
            description: Workflow::load(&file)
                .map_or_else(|_| "(it can't be read)".into(), |found| found.description().into()),
            origin,
            file,
        };
        let mut seen = std::collections::BTreeSet::new();
        let all = project.chain(within(self.settings.home.clone(), "user")).chain(plugins).map(describe);
        Ok(all.filter(|info| seen.insert(info.name.clone())).collect())
    }

    /// The file that `name` is, or that the listed workflow of this name has.
    #[doc(hidden)]
    pub async fn workflow_file(&self, name: &Path) -> Result<PathBuf, Error> {
        if name.is_file() || name.extension().is_some() || name.components().count() > 1 {
            return Ok(name.into());
        }
        self.listed_workflow(&name.to_string_lossy()).await
    }

    pub(crate) async fn listed_workflow(&self, name: &str) -> Result<PathBuf, Error> {
        let listed = self.workflows().await?;
        let hint = did_you_mean(name, listed.iter().map(|info| info.name.as_str()));
        let unknown = || {
            Error::new(
                ErrorKind::NotFound,
                format!(
                    "there is no file or workflow `{}`{hint} `pawl flow list` shows those with a name",
                    one_line(name, 200)
                ),
            )
        };
        listed.into_iter().find(|info| info.name == name).map(|info| info.file).ok_or_else(unknown)
    }

    /// The steps of a listed workflow.
    #[doc(hidden)]
    pub async fn workflow_steps(&self, name: &str) -> Result<Arc<Flow>, Error> {
        let workflow = Workflow::load(&self.listed_workflow(name).await?).map_err(Error::usage)?;
        workflow.check(None).map_err(Error::usage)
    }

    /// The mistakes that would keep `workflow` from running as this agent, or as the default one.
    pub async fn check_workflow(&self, workflow: &Workflow, agent: Option<&str>) -> Result<Vec<Flaw>, Error> {
        let name = agent.unwrap_or("default");
        let tools =
            self.toolbox(&self.settings, name, &self.workspace_of(self.settings.agent(name)?)?).await?;
        let agents = Vec::from_iter(self.settings.agents.keys().map(String::as_str));
        Ok(workflow
            .check(Some(Known { agents: &agents, tools: &tools }))
            .err()
            .map(|flaws| flaws.0)
            .unwrap_or_default())
    }
}

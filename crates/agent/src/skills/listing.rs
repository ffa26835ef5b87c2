//! Every skill and plugin with its status, for `pawl skills list`.

use std::path::PathBuf;

use pawl_skills::{Kind, Origin, Status};
use serde::Serialize;

use crate::{Error, Pawl};

#[doc(hidden)]
#[derive(Debug, Default, Serialize, schemars::JsonSchema)]
pub struct SkillInfo {
    pub name: String,
    /// One of the kinds, `slash` for a slash command, or `program` for one that is not installed.
    pub kind: &'static str,
    /// `enabled`, `disabled`, `quarantined`, `unavailable` or `not installed`.
    pub status: &'static str,
    pub reason: String,
    pub version: String,
    pub description: String,
    /// Where it was installed from; else `user`, `project` or `plugin`.
    pub source: String,
    pub folder: PathBuf,
    /// Of an installed one's files.
    pub sha256: Option<String>,
    pub capabilities: Vec<String>,
    pub tools: Vec<String>,
}

impl Pawl {
    /// By name. The files of the installed ones are checked, which may put one in quarantine.
    #[doc(hidden)]
    pub async fn skills(&self) -> Result<Vec<SkillInfo>, Error> {
        let keeper = self.keeper().await?;
        let before = keeper.ledger().await?;
        for (name, _, package) in before.installed().collect::<Vec<_>>() {
            // Any other failure shows as the status.
            if let Err(pawl_skills::Error::Store(error)) = keeper.check(name, &package.sha256).await {
                return Err(error.into());
            }
        }
        let (catalog, mut all) = (self.gather(&self.settings, &self.sources.directory).await?, Vec::new());
        let status = |name: &str, unmet: Option<String>| {
            let entry = catalog.ledger.entries.get(name).cloned().unwrap_or_default();
            match unmet.filter(|_| entry.status == Status::Enabled) {
                Some(why) => ("unavailable", why),
                None => (entry.status.as_str(), entry.reason),
            }
        };
        for (name, entry, package) in catalog.ledger.installed() {
            let folder = package.folder(&self.settings.home, name);
            let unmet = match entry.is_plugin() {
                true => (!entry.loaded).then(|| "it could not be loaded".into()),
                false => {
                    let manifest = pawl_programs::Manifest::read(&folder).ok();
                    let unmet =
                        manifest.and_then(|manifest| manifest.prerequisites.unmet(&self.sources.env).pop());
                    unmet.or_else(|| catalog.skills.get(name)?.unmet.clone())
                }
            };
            let (status, reason) = status(name, unmet);
            all.push(SkillInfo {
                name: name.into(),
                kind: package.kind.as_str(),
                status,
                reason,
                version: package.version.clone(),
                description: package.description.clone(),
                source: package.source.to_string(),
                folder,
                sha256: Some(package.sha256.clone()),
                capabilities: package.capabilities.clone(),
                tools: package.tools().map(Into::into).collect(),
            });
        }
        let skills = catalog.skills.values().map(|skill| (skill, Kind::Instructions.as_str()));
        for (skill, kind) in skills.chain(catalog.commands.values().map(|command| (command, "slash"))) {
            let source = match &skill.origin {
                Origin::Installed(name) if *name == skill.name => continue,
                Origin::Installed(_) => "plugin",
                Origin::Project => "project",
                Origin::User => "user",
            };
            let (status, reason) = status(&skill.name, skill.unmet.clone());
            all.push(SkillInfo {
                name: skill.name.clone(),
                kind,
                status,
                reason,
                version: skill.version.clone(),
                description: skill.description.clone(),
                source: source.into(),
                folder: skill.folder.clone(),
                ..SkillInfo::default()
            });
        }
        let sources: Vec<_> = all.iter().map(|info| PathBuf::from(&info.source)).collect();
        all.extend(catalog.uninstalled.iter().filter(|folder| !sources.contains(folder)).map(|folder| {
            SkillInfo {
                name: folder.file_name().unwrap_or_default().to_string_lossy().into(),
                kind: "program",
                status: "not installed",
                reason: format!("`pawl skills install {}` lets it run", folder.display()),
                folder: folder.clone(),
                ..SkillInfo::default()
            }
        }));
        all.sort_by(|a, b| a.name.cmp(&b.name));
        Ok(all)
    }
}

//! Gets a skill or plugin, checks it, and says what it could do. Nothing of it runs, and nothing is installed.

use std::{
    collections::BTreeMap,
    fs,
    path::{Path, PathBuf},
    time::Duration,
};

use pawl_core::text::one_line;
use pawl_programs::{Manifest, Program};
use tempfile::TempDir;

use crate::{
    Entry, Error, Granted, Keeper, Kind, Origin, Package, Registry, Skill, Source, Status, Subagent, git,
    layout::{Layout, workflows},
    load,
    registry::check_sha256,
    skill::usable_name,
    source::read_archive,
    tree::Tree,
};

/// What a process that was killed has left in the staging folder is removed after this long.
const STALE: Duration = Duration::from_secs(24 * 3600);

pub struct Fetch<'a> {
    pub source: Source,
    /// Of the archive, or else of the files.
    pub sha256: Option<&'a str>,
    pub registry: Option<&'a Registry>,
    pub env: &'a BTreeMap<String, String>,
    /// The tools that pawl has itself.
    pub taken: &'a [String],
}

/// Its files wait in a staging folder, which goes when this is dropped.
pub struct Offer {
    pub name: String,
    pub package: Package,
    /// What the name stands for now.
    pub before: Entry,
    /// What it holds and what was checked, for a person.
    pub notes: Vec<String>,
    pub folder: PathBuf,
    /// Whether the installed files are these very ones.
    pub(crate) is_there: bool,
    /// Whether some of it runs outside the sandbox.
    unconfined: bool,
    _staging: TempDir,
}

impl Keeper {
    fn scratch(&self) -> Result<TempDir, Error> {
        let staging = self.home.join("staging");
        fs::create_dir_all(&staging)?;
        for entry in fs::read_dir(&staging)?.flatten() {
            if entry.metadata()?.modified()?.elapsed().is_ok_and(|age| age > STALE) {
                // The next install tries again.
                fs::remove_dir_all(entry.path()).ok();
            }
        }
        Ok(TempDir::new_in(staging)?)
    }

    pub async fn offer(&self, fetch: Fetch<'_>) -> Result<Offer, Error> {
        let (mut notes, mut listed) = (Vec::new(), None);
        let tree = match &fetch.source {
            Source::Folder(folder) => Tree::read(folder)?,
            Source::Git(url) => git::fetch(url, self.scratch()?.path(), fetch.env).await?,
            Source::Archive(file) => read_archive(file, fetch.sha256)?,
            Source::Registry(wanted) => {
                let none = "no folder has this name, and no registry is set; set `registry` under [skills] in config.toml";
                let registry = fetch.registry.ok_or(Error::new(none))?;
                let (name, version) =
                    wanted.split_once('@').map_or((&**wanted, None), |(name, at)| (name, Some(at)));
                let (listing, tree) = registry.download(name, version).await?;
                fetch.sha256.map_or(Ok(()), |expected| check_sha256(&listing.sha256, expected))?;
                let signature = match (registry.keys.is_empty(), &listing.signature) {
                    (false, _) => "it is signed by one of your keys",
                    (true, Some(_)) => "its signature is unchecked, as `keys` under [skills] is empty",
                    (true, None) => "it is not signed",
                };
                notes.push(format!("its SHA-256 is as {} says; {signature}", registry.shown()));
                listed = Some(listing);
                tree
            }
        };
        if let (Source::Folder(_) | Source::Git(_), Some(expected)) = (&fetch.source, fetch.sha256) {
            check_sha256(&tree.digest(), expected)?;
        }
        let staging = self.scratch()?;
        let folder = staging.path().join(folder_name(&fetch.source));
        fs::create_dir(&folder)?;
        tree.write(&folder)?;
        let inside =
            |error: Error| Error::new(error.to_string().replace(&format!("{}/", folder.display()), ""));
        let (name, mut package) = inspect(&folder, &tree, &fetch, &mut notes).map_err(inside)?;
        if let Some(listing) = listed {
            if !listing.name.eq_ignore_ascii_case(&name) {
                return Err(Error::new(format!(
                    "its archive holds `{name}` instead; tell the registry's keeper"
                )));
            }
            (package.version, package.source) =
                (one_line(&listing.version, 60), Source::Registry(listing.name));
        }
        let before = self.entry(&name).await?;
        self.check_names(&name, &package, &before, fetch.taken).await?;
        let is_there = before.package.as_ref().is_some_and(|old| old.sha256 == package.sha256)
            && self.is_intact(&name, &package).await;
        Ok(Offer { name, package, before, notes, folder, is_there, unconfined: false, _staging: staging })
    }

    async fn check_names(
        &self,
        name: &str,
        package: &Package,
        before: &Entry,
        taken: &[String],
    ) -> Result<(), Error> {
        if before.package.is_some() && before.is_plugin() != (package.kind == Kind::Plugin) {
            let kind = if before.is_plugin() { "plugin" } else { "skill" };
            return Err(Error::new(format!(
                "a {kind} is named `{name}` too; `pawl skills remove {name}` makes room"
            )));
        }
        let ledger = self.ledger().await?;
        let others = ledger.installed().filter(|(other, ..)| *other != name);
        let others = others.flat_map(|(other, _, package)| package.tools().map(move |tool| (tool, other)));
        let mut owners: Vec<_> = taken
            .iter()
            .map(String::as_str)
            .chain([load::NAME])
            .map(|tool| (tool, "pawl"))
            .chain(others)
            .collect();
        for tool in package.tools() {
            let owner =
                owners.iter().find(|(own, _)| own.eq_ignore_ascii_case(tool)).map(|(_, owner)| *owner);
            if let Some(owner) = owner.or(tool.starts_with(load::PREFIX).then_some("pawl")) {
                return Err(Error::new(format!(
                    "{owner} has a tool named `{tool}` already; rename this one"
                )));
            }
            owners.push((tool, name));
        }
        Ok(())
    }
}

impl Offer {
    /// Adds a line for a hook or a server of a plugin.
    pub fn add_program(&mut self, line: String) {
        self.unconfined = true;
        self.package.capabilities.push(line);
    }

    /// Whether the installed version lacks this capability.
    pub fn is_new(&self, capability: &String) -> bool {
        self.before.package.as_ref().is_none_or(|old| !old.capabilities.contains(capability))
    }

    /// Whether installing it would change nothing.
    pub fn is_current(&self) -> bool {
        self.is_there
            && self.before.package.as_ref() == Some(&self.package)
            && self.before.status != Status::Quarantined
    }

    /// Only an update from the same place that wants no more, and runs confined, goes without asking.
    pub fn needs_consent(&self) -> bool {
        self.before.package.as_ref().is_none_or(|old| old.source != self.package.source)
            || self.before.status == Status::Quarantined
            || self.unconfined
            || self.package.capabilities.iter().any(|capability| self.is_new(capability))
    }
}

/// What names a skill that does not name itself.
fn folder_name(source: &Source) -> String {
    let text = match source {
        Source::Folder(path) | Source::Archive(path) => path.to_string_lossy(),
        Source::Git(text) => match text.split_once('#') {
            Some((url, place)) => place.split_once(':').map_or(url, |(_, folder)| folder).into(),
            None => text.into(),
        },
        Source::Registry(text) => text.into(),
    };
    let last = text.trim_end_matches('/').rsplit(['/', ':']).next().unwrap_or_default();
    usable_name(last.split(['.', '@']).next().unwrap_or_default()).unwrap_or_else(|_| "skill".into())
}

fn inspect(
    folder: &Path,
    tree: &Tree,
    fetch: &Fetch,
    notes: &mut Vec<String>,
) -> Result<(String, Package), Error> {
    let layout = Layout::of(folder)?;
    let within = |file: &Path, error: Error| Error::new(format!("{}: {error}", file.display()));
    let (mut skills, mut commands, mut agents) = (Vec::new(), Vec::new(), Vec::new());
    for file in &layout.skills {
        skills.push(Skill::read(file, Origin::User, fetch.env).map_err(|error| within(file, error))?);
    }
    for file in &layout.commands {
        let name = file.file_stem().unwrap_or_default().to_string_lossy();
        commands.push(Skill::read_command(file, &name, Origin::User).map_err(|error| within(file, error))?);
    }
    for file in &layout.agents {
        agents.extend(Subagent::read(file, Origin::User).map_err(|error| within(file, error))?);
    }
    let manifests: Vec<_> =
        layout.programs.iter().map(|at| Manifest::read(at).map_err(Error::new)).collect::<Result<_, _>>()?;

    let (name, kind, version, description) = match (&layout.plugin, manifests.first(), skills.first()) {
        (Some(plugin), ..) => {
            let name = if plugin.name.is_empty() { folder_name(&fetch.source) } else { plugin.name.clone() };
            (name, Kind::Plugin, plugin.version.clone(), plugin.description.clone())
        }
        (None, Some(manifest), skill) => {
            let description = skill.map_or(&manifest.description, |skill| &skill.description);
            (
                manifest.name.clone(),
                kind_of(manifest),
                manifest.version.clone().unwrap_or_default(),
                description.clone(),
            )
        }
        (None, None, Some(skill)) => {
            (skill.name.clone(), Kind::Instructions, skill.version.clone(), skill.description.clone())
        }
        (None, None, None) => return Err(no_manifest(tree, &fetch.source)),
    };

    let (mut capabilities, mut programs) = (Vec::new(), Vec::new());
    for (manifest, at) in manifests.iter().zip(&layout.programs) {
        let who = if kind == Kind::Plugin { format!("{}: ", manifest.name) } else { String::new() };
        let runs = manifest.tools.iter().map(|tool| match &tool.program {
            Program::Command(command) => format!("run `{command}` in the sandbox, as the tool {}", tool.name),
            Program::Lua(file) | Program::Rhai(file) | Program::Wasm(file) => {
                format!("run {} confined, as the tool {}", file.display(), tool.name)
            }
        });
        capabilities
            .extend(runs.chain(manifest.capabilities.lines().into_iter().map(|line| format!("{who}{line}"))));
        notes.extend(manifest.prerequisites.unmet(fetch.env));
        programs.push(Granted {
            folder: at.strip_prefix(folder).unwrap_or(at).into(),
            tools: manifest.tools.iter().map(|tool| tool.name.clone()).collect(),
            capabilities: manifest.capabilities.clone(),
        });
    }
    for skill in skills.iter().chain(&commands) {
        capabilities.extend(
            skill
                .commands()
                .map(|command| format!("run `{command}` through the gate, when {} is used", skill.name)),
        );
        notes.extend(skill.unmet.clone());
    }
    if let Some(plugin) = &layout.plugin {
        let names = |skills: &[Skill]| Vec::from_iter(skills.iter().map(|skill| skill.name.clone()));
        let flows = workflows(folder)
            .iter()
            .filter_map(|file| Some(file.file_stem()?.to_string_lossy().into()))
            .collect();
        let agents = agents.into_iter().map(|agent| agent.name).collect();
        let parts = [
            ("skills", names(&skills)),
            ("commands", names(&commands)),
            ("agents", agents),
            ("workflows", flows),
        ];
        let parts = parts.into_iter().filter(|(_, names)| !names.is_empty());
        notes.extend(parts.map(|(part, names)| format!("{part}: {}", names.join(", "))));
        notes.extend(plugin.ignored.iter().map(|key| format!("`{key}` in its plugin.json is not read")));
    }
    let (version, description) = (one_line(&version, 60), one_line(&description, 1024));
    let (source, sha256) = (fetch.source.clone(), tree.digest());
    let package = Package { kind, version, description, source, sha256, capabilities, programs };
    Ok((usable_name(&name)?.replace(':', "-"), package))
}

fn kind_of(manifest: &Manifest) -> Kind {
    match manifest.tools.first().map(|tool| &tool.program) {
        Some(Program::Command(_)) | None => Kind::Command,
        Some(Program::Lua(_)) => Kind::Lua,
        Some(Program::Rhai(_)) => Kind::Rhai,
        Some(Program::Wasm(_)) => Kind::Wasm,
    }
}

fn no_manifest(tree: &Tree, source: &Source) -> Error {
    let manifests = ["SKILL.md", "skill.toml", "plugin.toml", ".claude-plugin/plugin.json"];
    let inner = tree.paths().filter_map(|path| {
        let manifest = manifests.iter().find(|manifest| path.ends_with(manifest))?;
        path.ancestors().nth(Path::new(manifest).iter().count())?.to_str()
    });
    let inner = one_line(&inner.collect::<Vec<_>>().join(", "), 600);
    let mend = match source {
        _ if inner.is_empty() => "`pawl skills new` shows how to write one".into(),
        Source::Git(_) => format!("add #:FOLDER to the address, with one of: {inner}"),
        Source::Folder(_) | Source::Archive(_) | Source::Registry(_) => {
            format!("install one of its folders: {inner}")
        }
    };
    Error::new(format!("it has no {}; {mend}", manifests.join(" or ")))
}

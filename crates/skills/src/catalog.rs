//! The instruction skills and commands that one workspace has, and what a model is told of them.
//!
//! Invariant: nothing is hashed here. An installed skill is checked when it is used.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use pawl_core::{
    text::{did_you_mean, one_line},
    tokens,
};

use crate::{
    Error, Keeper, Ledger, Origin, Places, Skill, Status,
    layout::Layout,
    places::{COMMANDS, Located, SKILLS, skipped},
    scan::{self, PROGRAM_FILE},
    skill::SKILL_FILE,
};

/// The characters of the list where the model's window is unknown.
const UNKNOWN_ROOM: u64 = 8000;
/// The list takes one part in so many of the window.
const SHARE: u64 = 50;
/// Descriptions are cut to each of these lengths in turn before a skill is left out.
const LENGTHS: [usize; 3] = [usize::MAX, 250, 120];
const MAX_MATCHES: usize = 10;

#[derive(Default)]
pub struct Catalog {
    /// By name, whatever their status.
    pub skills: BTreeMap<String, Skill>,
    pub commands: BTreeMap<String, Skill>,
    /// The folders of programs that lie among the skills. They run only once installed.
    pub uninstalled: Vec<PathBuf>,
    /// What was skipped, for the user to see.
    pub notices: Vec<String>,
    pub ledger: Arc<Ledger>,
    pub trusted: bool,
    /// The folders outside the workspace that hold the files of usable skills.
    pub readable: BTreeSet<PathBuf>,
}

impl Catalog {
    pub fn gather(places: &Places, ledger: Arc<Ledger>) -> Self {
        let mut this = Self { ledger: ledger.clone(), trusted: places.trusted, ..Self::default() };
        let home = &places.confinement.pawl_home;
        for (name, entry, package) in ledger.installed().filter(|(_, entry, _)| !entry.is_plugin()) {
            let file = package.folder(home, name).join(SKILL_FILE);
            let file = if file.exists() { Some(file) } else { file.parent().and_then(scan::skill_file) };
            if let Some(file) = file.filter(|_| entry.status == Status::Enabled) {
                // Until its files have been checked, only the recorded words may reach a model.
                let recorded =
                    |skill| Skill { name: name.into(), description: package.description.clone(), ..skill };
                this.add(
                    &file,
                    Skill::read(&file, Origin::Installed(name.into()), places.env).map(recorded),
                    None,
                );
            }
        }
        for (plugin, folder) in ledger.plugins(home) {
            this.add_plugin(plugin, &folder, places);
        }
        let own = home.canonicalize().unwrap_or_default();
        for Located { root, path, origin } in places.find(&SKILLS, scan::skills, &mut this.notices) {
            let folder = path.parent().and_then(|folder| folder.canonicalize().ok()).unwrap_or_default();
            if path.ends_with(PROGRAM_FILE) {
                this.uninstalled.push(folder);
                continue;
            }
            // One entry for all the skills under a folder keeps the sandbox's lists short.
            let shared = origin == Origin::User && folder.starts_with(&root) && !root.starts_with(&own);
            let skill = Skill::read(&path, origin, places.env).map(|skill| Skill { folder, ..skill });
            this.add(&path, skill, shared.then_some(root));
        }
        for Located { root, path, origin } in
            places.find(&COMMANDS, |root| scan::with_ending(root, "md"), &mut this.notices)
        {
            this.add_command(&path, Skill::read_command(&path, &command_name(&path, &root), origin));
        }
        this.readable.retain(|folder| !folder.starts_with(places.workspace) || folder.starts_with(&own));
        this
    }

    fn add_plugin(&mut self, plugin: &str, folder: &Path, places: &Places) {
        let (layout, origin) = (Layout::of(folder).unwrap_or_default(), || Origin::Installed(plugin.into()));
        let own = |skill: Skill| Skill {
            name: format!("{plugin}:{}", skill.name),
            plugin_root: Some(folder.into()),
            ..skill
        };
        for file in layout.skills {
            self.add(&file, Skill::read(&file, origin(), places.env).map(own), Some(folder.into()));
        }
        for file in layout.commands {
            let name = command_name(&file, &folder.join("commands"));
            self.add_command(&file, Skill::read_command(&file, &name, origin()).map(own));
            self.readable.insert(folder.into());
        }
    }

    fn add(&mut self, path: &Path, skill: Result<Skill, Error>, readable: Option<PathBuf>) {
        let is_installed =
            |name: &str| self.ledger.entries.get(name).is_some_and(|entry| entry.package.is_some());
        match skill {
            Ok(skill) if self.skills.contains_key(&skill.name) => {}
            Ok(skill) if !matches!(skill.origin, Origin::Installed(_)) && is_installed(&skill.name) => {}
            Ok(skill) => {
                if self.bar(&skill).is_none() {
                    self.readable.insert(readable.unwrap_or_else(|| skill.folder.clone()));
                }
                self.skills.insert(skill.name.clone(), skill);
            }
            Err(error) => self.notices.push(skipped(path, error)),
        }
    }

    fn add_command(&mut self, path: &Path, command: Result<Skill, Error>) {
        match command {
            Ok(command) => drop(self.commands.entry(command.name.clone()).or_insert(command)),
            Err(error) => self.notices.push(skipped(path, error)),
        }
    }

    /// Why a skill can't be used, if that is so.
    fn bar(&self, skill: &Skill) -> Option<String> {
        let unmet = || Some(format!("`{}` can't be used here: {}", skill.name, skill.unmet.as_ref()?));
        self.ledger.entries.get(&skill.name).and_then(|entry| entry.bar(&skill.name)).or_else(unmet)
    }

    /// Whether its words may be an attacker's.
    pub fn is_strangers(&self, skill: &Skill) -> bool {
        skill.origin == Origin::Project && !self.trusted
    }

    pub fn for_model(&self) -> impl Iterator<Item = &Skill> {
        self.skills.values().filter(|skill| skill.for_model && self.bar(skill).is_none())
    }

    /// What may follow a slash, by name. A skill wins over a command, but no stranger's over the user's.
    pub fn for_user(&self) -> BTreeMap<&str, &Skill> {
        let all = self.commands.values().chain(self.skills.values());
        let mut all: Vec<_> = all.filter(|skill| skill.for_user && self.bar(skill).is_none()).collect();
        all.sort_by_key(|skill| !self.is_strangers(skill));
        all.into_iter().map(|skill| (skill.name.as_str(), skill)).collect()
    }

    /// The skill or command that a person means. A plugin's needs no prefix while it is the only one so named.
    pub fn invoked(&self, name: &str) -> Result<Option<&Skill>, Error> {
        let (name, all) = (name.to_lowercase(), self.for_user());
        if let Some(skill) =
            all.get(name.as_str()).copied().or_else(|| by_last_part(all.values().copied(), &name))
        {
            return Ok(Some(skill));
        }
        self.barred(&name).map_or(Ok(None), |why| Err(Error::new(why)))
    }

    fn barred(&self, name: &str) -> Option<String> {
        let owner = name.split(':').next().unwrap_or(name);
        let known = self.skills.get(name).or(self.commands.get(name));
        known.and_then(|skill| self.bar(skill)).or_else(|| self.ledger.entries.get(owner)?.bar(owner))
    }

    /// The skill that a model means. The error lists those that share words with `name`.
    pub(crate) fn asked_for(&self, name: &str) -> Result<&Skill, String> {
        let name = one_line(name.trim().trim_start_matches('/'), 200).to_lowercase();
        let exact = self.for_model().find(|skill| skill.name == name);
        if let Some(skill) = exact.or_else(|| by_last_part(self.for_model(), &name)) {
            return Ok(skill);
        } else if let Some(why) = self.barred(&name) {
            return Err(why);
        } else if self.skills.contains_key(&name) {
            return Err(format!("only the user can invoke the skill `{name}`, by typing /{name}"));
        }
        let words = || name.split(|c: char| !c.is_alphanumeric()).filter(|word| word.len() > 2);
        let scored = self.for_model().map(|skill| {
            let text = format!("{} {}", skill.name, skill.description).to_lowercase();
            (words().filter(|word| text.contains(word)).count(), skill)
        });
        let mut matches: Vec<_> = scored.filter(|(score, _)| *score > 0).collect();
        matches.sort_by_key(|(score, _)| std::cmp::Reverse(*score));
        let lines: String =
            matches.iter().take(MAX_MATCHES).map(|(_, skill)| line(skill, LENGTHS[1])).collect();
        let hint = match lines.is_empty() {
            true => did_you_mean(&name, self.for_model().map(|skill| skill.name.as_str())),
            false => format!(". These come close:{lines}"),
        };
        Err(format!("there is no skill `{name}`{hint}"))
    }

    /// Checks that a skill may still be used, and that its files are as they were installed.
    pub async fn check(&self, skill: &Skill, keeper: &Keeper) -> Result<(), Error> {
        if let Origin::Installed(name) = &skill.origin {
            let package = self.ledger.entries.get(name).and_then(|entry| entry.package.as_ref());
            keeper.check(name, package.map_or("", |package| &package.sha256)).await?;
        }
        keeper.entry(&skill.name).await?.bar(&skill.name).map_or(Ok(()), |why| Err(Error::new(why)))
    }

    /// The part of the system prompt, for a window of so many tokens. `direct` says that `skill` is in the request.
    pub fn listing(&self, window: Option<u64>, direct: bool) -> Option<String> {
        let skills: Vec<_> = Some(self.for_model().collect()).filter(|skills: &Vec<_>| !skills.is_empty())?;
        let how = match direct {
            true => "the tool `skill`",
            false => r#"use_tool {"name": "skill", "arguments": {"name": "NAME"}}"#,
        };
        let mut text = format!("# Skills\n\nWhen one fits the task, first load its instructions with {how}.");
        let more =
            |count| format!("\n{count} more: give `skill` a few words instead of a name to find them.");
        let size = |text: &str| {
            if window.is_some() { tokens::of_text(text) + 1 } else { text.chars().count() as u64 }
        };
        let room = window.map_or(UNKNOWN_ROOM, |window| window / SHARE).saturating_sub(size(&text));
        let mut lines = Vec::new();
        for length in LENGTHS {
            lines = skills.iter().map(|skill| line(skill, length)).collect();
            if lines.iter().map(|line| size(line)).sum::<u64>() <= room {
                return Some(text + lines.concat().as_str());
            }
        }
        let (mut room, mut left) = (room.saturating_sub(size(&more(skills.len()))), skills.len());
        for line in lines {
            let Some(rest) = room.checked_sub(size(&line)) else { break };
            (room, left, text) = (rest, left - 1, text + line.as_str());
        }
        Some(text + more(left).as_str())
    }
}

fn line(skill: &Skill, length: usize) -> String {
    let description = &skill.description;
    let cut = description.char_indices().nth(length).map(|(at, _)| format!("{}…", &description[..at]));
    format!("\n- {}: {}", skill.name, cut.as_ref().unwrap_or(description))
}

fn by_last_part<'a>(skills: impl Iterator<Item = &'a Skill>, name: &str) -> Option<&'a Skill> {
    let mut named = skills.filter(|skill| skill.name.rsplit(':').next() == Some(name));
    named.next().filter(|_| named.next().is_none())
}

/// `git/sync.md` is `git:sync`.
fn command_name(file: &Path, root: &Path) -> String {
    let inside = file.strip_prefix(root).unwrap_or(Path::new(file.file_name().unwrap_or_default()));
    inside.with_extension("").to_string_lossy().replace('/', ":")
}

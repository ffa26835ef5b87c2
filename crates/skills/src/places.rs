//! The folders in which people keep skills, commands and agents.
//!
//! Invariant: a project's file never pulls in anything from outside the project, as a model can write links there.

use std::{
    collections::BTreeMap,
    fmt::Display,
    path::{Path, PathBuf},
};

use pawl_core::confinement::Confinement;

use crate::{
    Error, Ledger, Origin, Subagent,
    layout::Layout,
    scan::{self, Found, MAX_FOLDERS},
};

pub(crate) struct Usual {
    /// Under the workspace and each folder above it in the repository.
    project: &'static [&'static str],
    workspace: &'static [&'static str],
    pawl_home: &'static [&'static str],
    /// Under the user's home folder, unless absolute.
    user: &'static [&'static str],
}

pub(crate) const SKILLS: Usual = Usual {
    project: &[".pawl/skills", ".agents/skills", ".claude/skills", ".codex/skills"],
    workspace: &["skills"],
    pawl_home: &["skills"],
    user: &[".agents/skills", ".claude/skills", ".codex/skills", ".openclaw/skills", "/etc/codex/skills"],
};
pub(crate) const COMMANDS: Usual =
    Usual { project: &[".claude/commands"], workspace: &[], pawl_home: &[], user: &[".claude/commands"] };
const AGENTS: Usual =
    Usual { project: &[".claude/agents"], workspace: &[], pawl_home: &[], user: &[".claude/agents"] };

pub struct Places<'a> {
    /// A real path.
    pub workspace: &'a Path,
    /// Whether the user trusts the workspace.
    pub trusted: bool,
    pub confinement: &'a Confinement,
    pub env: &'a BTreeMap<String, String>,
}

pub(crate) struct Located {
    pub root: PathBuf,
    /// As found under `root`.
    pub path: PathBuf,
    pub origin: Origin,
}

pub(crate) fn skipped(path: &Path, why: impl Display) -> String {
    format!("skipped {}: {why}", path.display())
}

impl Places<'_> {
    fn user_home(&self) -> Option<PathBuf> {
        self.confinement.user_home.as_ref()?.canonicalize().ok()
    }

    /// The nearest folder with a `.git`, else the workspace. A repository of dotfiles does not count.
    fn project(&self) -> &Path {
        let marked = self.workspace.ancestors().find(|folder| folder.join(".git").symlink_metadata().is_ok());
        let holds_user = |root: &Path| self.user_home().is_some_and(|user| user.starts_with(root));
        marked.filter(|root| *root == self.workspace || !holds_user(root)).unwrap_or(self.workspace)
    }

    /// The real folders that exist, those first whose files win. A stranger's never replace the user's.
    fn roots(&self, usual: &Usual) -> Vec<(PathBuf, Origin)> {
        let under = |base: &Path, names: &[&str]| -> Vec<PathBuf> {
            names
                .iter()
                .map(|name| base.join(name))
                .filter(|path| path.is_dir())
                .flat_map(|path| path.canonicalize())
                .collect()
        };
        let mut own = under(&self.confinement.pawl_home, usual.pawl_home);
        own.extend(self.confinement.user_home.iter().flat_map(|home| under(home, usual.user)));
        let project = self.project();
        let folders = self.workspace.ancestors().take_while(|folder| folder.starts_with(project));
        let found = folders
            .flat_map(|folder| under(folder, usual.project))
            .chain(under(self.workspace, usual.workspace));
        let found =
            Vec::from_iter(found.filter(|root| !own.contains(root)).map(|root| (root, Origin::Project)));
        let own = Vec::from_iter(own.into_iter().map(|root| (root, Origin::User)));
        if self.trusted { [found, own] } else { [own, found] }.concat()
    }

    pub(crate) fn find(
        &self,
        usual: &Usual,
        search: fn(&Path) -> Found,
        notices: &mut Vec<String>,
    ) -> Vec<Located> {
        let (mut located, mut bounds) = (Vec::new(), None);
        for (root, origin) in self.roots(usual) {
            let Found { files, cut_short } = search(&root);
            if cut_short {
                notices.push(format!(
                    "only the first {MAX_FOLDERS} folders of {} were searched",
                    root.display()
                ));
            }
            for path in files {
                if origin == Origin::Project && !bounds.get_or_insert_with(|| self.bounds())(&path) {
                    let mend = "copy it into the project, or link to it from your home folder";
                    notices.push(skipped(
                        &path,
                        format_args!("it leads outside the project's own files; {mend}"),
                    ));
                } else {
                    located.push(Located { root: root.clone(), path, origin: origin.clone() });
                }
            }
        }
        located
    }

    /// Tells whether a path really is one of the project's own files.
    fn bounds(&self) -> impl Fn(&Path) -> bool {
        let project = self.project();
        let mut closed = self.confinement.closed();
        closed.extend([&self.confinement.pawl_home].into_iter().flat_map(|home| home.canonicalize()));
        closed.retain(|closed| closed.starts_with(project));
        move |path| {
            let real = path.canonicalize().unwrap_or_default();
            let inside = real.strip_prefix(project);
            inside.is_ok_and(|inside| inside.iter().all(|part| !part.eq_ignore_ascii_case(".git")))
                && !closed.iter().any(|closed| real.starts_with(closed))
        }
    }

    /// Whether the project has files for agents, whose rank depends on trust.
    pub fn has_project_agents(&self) -> bool {
        self.roots(&AGENTS).iter().any(|(_, origin)| *origin == Origin::Project)
    }

    /// The agents of files and of plugins, those first that win, and a line for each that is broken.
    pub fn subagents(&self, ledger: &Ledger) -> (Vec<Subagent>, Vec<String>) {
        let (mut agents, mut notices) = (Vec::new(), Vec::new());
        let found = self.find(&AGENTS, |root| scan::with_ending(root, "md"), &mut notices);
        let mut add = |path: &Path, read: Result<Option<Subagent>, Error>| match read {
            Ok(agent) => agents.extend(agent),
            Err(error) => notices.push(skipped(path, error)),
        };
        for Located { path, origin, .. } in found {
            add(&path, Subagent::read(&path, origin));
        }
        for (plugin, folder) in ledger.plugins(&self.confinement.pawl_home) {
            for path in Layout::of(&folder).unwrap_or_default().agents {
                let named = |agent: Subagent| Subagent { name: format!("{plugin}:{}", agent.name), ..agent };
                add(
                    &path,
                    Subagent::read(&path, Origin::Installed(plugin.into())).map(|agent| agent.map(named)),
                );
            }
        }
        (agents, notices)
    }
}

//! Completion of `/command` and `@file`. Each list is made when it is first needed.

use std::path::{Path, PathBuf};

use pawl_agent::{Error, Pawl};

use crate::{
    commands,
    editor::Editor,
    menu::{Item, Menu},
};

const MAX_FILES: usize = 50_000;

#[derive(Default)]
pub struct Completion {
    pub menu: Menu,
    /// The word that the menu is for.
    word: String,
    commands: Option<Vec<Item>>,
    files: Option<Vec<Item>>,
}

impl Completion {
    pub async fn update(&mut self, editor: &Editor, pawl: &Pawl, workspace: &Path) -> Result<(), Error> {
        let (start, word) = editor.word();
        if self.word == word {
            return Ok(());
        }
        (self.word, self.menu) = (word.into(), Menu::default());
        if let Some(name) = word.strip_prefix('/').filter(|name| start == 0 && !name.contains('/')) {
            if self.commands.is_none() {
                self.commands = Some(commands::all(pawl).await?);
            }
            self.menu = Menu::matching(self.commands.as_deref().unwrap_or_default(), name);
        } else if let Some(path) = word.strip_prefix('@') {
            if self.files.is_none() {
                let workspace = workspace.to_owned();
                self.files = tokio::task::spawn_blocking(|| files(workspace)).await.ok();
            }
            self.menu = Menu::matching(self.files.as_deref().unwrap_or_default(), path);
        }
        Ok(())
    }

    /// Until the word changes.
    pub fn close(&mut self) {
        self.menu = Menu::default();
    }

    /// A run may have made files and commands.
    pub fn forget(&mut self) {
        (self.commands, self.files) = (None, None);
    }
}

/// Those that git does not ignore, the shortest paths first.
fn files(workspace: PathBuf) -> Vec<Item> {
    let mut walk = ignore::WalkBuilder::new(&workspace);
    walk.hidden(false).require_git(false).filter_entry(|entry| entry.file_name() != ".git");
    let named = |entry: ignore::DirEntry| {
        let path = entry.path().strip_prefix(&workspace).ok()?.to_str()?;
        let value =
            if path.contains(char::is_whitespace) { format!("@\"{path}\"") } else { format!("@{path}") };
        (!entry.file_type()?.is_dir()).then(|| Item::new(path, "", value))
    };
    let mut files: Vec<_> = walk.build().flatten().filter_map(named).take(MAX_FILES).collect();
    files.sort_by(|a, b| (a.label.len(), &a.label).cmp(&(b.label.len(), &b.label)));
    files
}

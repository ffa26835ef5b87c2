//! Where a path really leads.
//!
//! Invariant: what can't be looked at counts as no link, so that failing tells nothing about a place.

use std::{
    fs,
    path::{Component, Path, PathBuf},
};

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// Where a path leads, which need not exist, and the links on the way.
pub struct Trail {
    pub end: PathBuf,
    pub links: Vec<PathBuf>,
}

/// Links beyond the limit are taken for folders or files.
pub fn follow(path: &Path) -> Trail {
    let mut trail = Trail { end: PathBuf::new(), links: Vec::new() };
    trail.walk(path);
    trail
}

impl Trail {
    /// `start` holds no links. `None` if there are too many on the way.
    pub fn new(start: &Path, rest: &Path) -> Option<Self> {
        let mut trail = Self { end: start.into(), links: Vec::new() };
        trail.walk(rest.strip_prefix(start).unwrap_or(rest)).then_some(trail)
    }

    /// Says whether every link was followed.
    fn walk(&mut self, rest: &Path) -> bool {
        let mut is_whole = true;
        for part in rest.components() {
            match part {
                Component::CurDir => {}
                Component::ParentDir => drop(self.end.pop()),
                Component::RootDir | Component::Prefix(_) => self.end.push(part),
                Component::Normal(name) => {
                    self.end.push(name);
                    match fs::read_link(&self.end) {
                        Ok(target) if self.links.len() < MAX_LINKS => {
                            self.links.push(self.end.clone());
                            self.end.pop();
                            is_whole &= self.walk(&target);
                        }
                        Ok(_) => is_whole = false,
                        Err(_) => {}
                    }
                }
            }
        }
        is_whole
    }
}

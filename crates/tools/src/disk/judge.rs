//! What the gate is told about a call that names a path.
//!
//! Invariant: a refusal from here depends on where the path leads, never on what is there.

use std::path::{Path, PathBuf};

use pawl_core::{
    confinement::WORKTREES,
    policy::{Assessment, Policy, Rule, Scope, Source, Subject, Text, Tier},
    text::one_line,
    tool::{ToolContext, ToolError},
};
use pawl_paths::Trail;
use serde_json::json;

use super::{
    DiskError, Place,
    bounds::{Bounds, fold},
};

/// The key of the real path in an assessment's memo.
pub const PATH: &str = "path";
/// The longest path, in bytes, as in Linux.
const MAX_PATH: usize = 4096;

/// A path as it was given, and the place that it leads to, which is not closed.
pub struct Target<'a> {
    given: &'a str,
    trail: Trail,
    place: Place,
}

impl<'a> Target<'a> {
    /// This takes a few system calls that open nothing, which costs less than a hop to another thread.
    pub fn new(cx: &ToolContext, given: &'a str) -> Result<Self, ToolError> {
        let shown = || one_line(given, 300);
        let unreachable = |why: &str| ToolError::new(format!("can't reach `{}`: {why}", shown()));
        let bounds = Bounds::of(cx);
        if given.len() > MAX_PATH || given.contains('\0') {
            return Err(unreachable(&format!("a path has at most {MAX_PATH} bytes, and no zero character")));
        }
        if bounds.home.is_none() && Path::new(given).starts_with("~") {
            return Err(unreachable("the home folder is not known; give the path in full"));
        }
        let trail =
            bounds.trail(given.as_ref()).ok_or_else(|| unreachable("its links go round in a circle"))?;
        if trail.links.iter().chain([&trail.end]).any(|path| bounds.is_closed(path)) {
            return Err(DiskError::Closed { place: shown() }.into());
        }
        if trail.end.to_str().is_none() {
            return Err(unreachable("it leads to a name that is not valid UTF-8; use `shell`"));
        }
        Ok(Self { given, place: Place { bounds, path: trail.end.clone() }, trail })
    }

    /// Likewise, but a link at the end is not followed.
    pub fn entry(cx: &ToolContext, given: &'a str) -> Result<Self, ToolError> {
        let path = Path::new(given);
        let (Some(folder), Some(name)) = (path.parent().and_then(Path::to_str), path.file_name()) else {
            return Self::new(cx, given);
        };
        let above = Target::new(cx, folder)?;
        let place = above.place.join(name);
        if !place.path.is_symlink() {
            return Self::new(cx, given);
        }
        place.check_open()?;
        Ok(Self { given, trail: Trail { end: place.path.clone(), ..above.trail }, place })
    }

    pub fn place(&self) -> &Place {
        &self.place
    }

    pub fn is_folder(&self) -> bool {
        self.place.path.is_dir()
    }

    pub fn is_named(&self) -> bool {
        self.place.bounds.is_named(&self.place.path)
    }

    pub fn reading(&self) -> Assessment {
        let Place { bounds, path } = &self.place;
        let mut text = self.text();
        let folder = if self.is_folder() {
            // A rule for `folder/*` means the folder too.
            let forms = text.spellings.iter().chain([&text.text]).map(|form| format!("{form}/"));
            text.spellings.extend(Vec::from_iter(forms));
            Some(path.as_path())
        } else {
            path.parent()
        };
        let (tier, reason) = match bounds.readable_around(path) {
            Some(_) if self.place.is_inside() => (Tier::T0, "reads in the workspace"),
            Some(_) => (Tier::T0, "reads where the settings allow it"),
            None => (Tier::T3, "reads outside the workspace"),
        };
        let too_wide = |folder: &Path| bounds.home.as_deref().unwrap_or("/".as_ref()).starts_with(folder);
        text.grant = folder.filter(|folder| !self.place.is_inside() && !too_wide(folder)).map(|folder| {
            format!("{}/*", folder.to_string_lossy().replace('\\', "\\\\").replace('*', "\\*"))
        });
        // The user chose what is installed, so it is no stranger's words.
        let reads = (!bounds.is_installed(path)).then(|| self.source());
        Assessment { reads, ..self.about(text, Assessment::reading(tier, reason)) }
    }

    /// As [`Self::reading`], for another tool than `read`. The rules about `read` hold for it too.
    pub fn looking(&self) -> Assessment {
        Assessment { scope: Scope::Also("read"), ..self.reading() }
    }

    /// Refuses a file that may not be read, as a change would store its content, and could quote it.
    pub fn writing(&self, policy: &Policy) -> Result<Assessment, ToolError> {
        let Self { given, trail, place } = self;
        if place.bounds.is_installed(&place.path) {
            return Err(DiskError::Installed { place: one_line(given, 300) }.into());
        }
        if let Some(rule) = policy.denies("read", &Subject::Text(self.text())) {
            let given = one_line(given, 300);
            return Err(ToolError::new(format!(
                "the rule `deny {rule}` keeps `{given}` from being read, so it can't be changed either"
            )));
        }
        let (tier, reason) = if place.bounds.is_guarded(given.as_ref(), trail) {
            (Tier::T3, "writes a file that can make a program run outside the sandbox")
        } else if place.is_inside() {
            (Tier::T1, "writes in the workspace")
        } else if place.bounds.is_writable(&place.path) {
            (Tier::T1, "writes where the settings allow it")
        } else {
            (Tier::T3, "writes outside the workspace")
        };
        Ok(self.about(self.text(), Assessment::new(tier, reason)))
    }

    pub fn source(&self) -> Source {
        if self.place.is_inside() { Source::Workspace } else { Source::Foreign(self.place.to_string()) }
    }

    fn about(&self, text: Text, call: Assessment) -> Assessment {
        let memo = json!({ PATH: self.place.path.to_string_lossy() });
        Assessment { subjects: vec![Subject::Text(text)], memo, ..call }
    }

    fn text(&self) -> Text {
        let mut text = self.place.text();
        let links = self.trail.links.iter().map(|link| self.place.at(link.clone()).to_string());
        for alias in links.chain([self.given.to_owned()]) {
            if alias != text.text && !text.aliases.contains(&alias) {
                text.aliases.push(alias);
            }
        }
        text
    }
}

impl Place {
    /// As [`Target::writing`], for a place that a call comes upon under one that it names.
    pub fn writing(&self, policy: &Policy) -> Result<Assessment, ToolError> {
        self.check_open()?;
        let given = self
            .path
            .to_str()
            .ok_or_else(|| ToolError::new(format!("the name of `{self}` is not valid UTF-8; use `shell`")))?;
        Target { given, trail: Trail { end: self.path.clone(), links: Vec::new() }, place: self.clone() }
            .writing(policy)
    }

    fn check_open(&self) -> Result<(), DiskError> {
        if self.bounds.is_closed(&self.path) {
            Err(DiskError::Closed { place: self.to_string() })
        } else {
            Ok(())
        }
    }

    /// The rule by which this file may not be read, or only after asking.
    pub fn restricted_by<'p>(&self, policy: &'p Policy) -> Option<&'p Rule> {
        let has_rules = !policy.deny.is_empty() || !policy.ask.is_empty();
        has_rules
            .then(|| policy.restrictions("read", &Subject::Text(self.text())).next())
            .flatten()
            .map(|(rule, _)| rule)
    }

    /// Refuses a file whose content would go where the rule about reading it does not hold.
    pub fn check_unrestricted(&self, policy: &Policy) -> Result<(), ToolError> {
        self.restricted_by(policy).map_or(Ok(()), |rule| {
            Err(ToolError::new(format!(
                "the user's rule `{rule}` keeps `{self}` from being read; leave it out"
            )))
        })
    }

    /// The rule that keeps this file from being read.
    pub fn denied_by<'p>(&self, policy: &'p Policy) -> Option<&'p Rule> {
        if policy.deny.is_empty() { None } else { policy.denies("read", &Subject::Text(self.text())) }
    }

    fn text(&self) -> Text {
        let text = self.to_string();
        let in_home = |path: &Path| {
            Some(Path::new("~").iter().chain(path.strip_prefix(self.bounds.home.as_ref()?).ok()?).collect())
        };
        let forms = |paths: &[Option<PathBuf>]| {
            let forms = paths.iter().flatten().map(|path| path.display().to_string());
            Vec::from_iter(forms.filter(|form| *form != text))
        };
        let spellings = forms(&[Some(self.path.clone()), in_home(&self.path)]);
        // Some file systems give `.env` to whoever asks for `.ENV`.
        let mut aliases = forms(&[self.path.file_name().map(Into::into), Some(fold(text.as_ref()))]);
        if let Some((root, rest)) = original(&self.path) {
            let whole = root.join(&rest);
            aliases.extend(forms(&[in_home(&whole), Some(whole), Some(fold(&rest)), Some(rest)]));
        }
        Text { text, spellings, aliases, ..Text::default() }
    }
}

/// For a file in a worktree that pawl made: the workspace that it was made of, and the file's place in that.
fn original(path: &Path) -> Option<(PathBuf, PathBuf)> {
    let parts = Vec::from_iter(path);
    let is_mark = |part: &&std::ffi::OsStr| *part == WORKTREES;
    let (first, last) = (parts.iter().position(is_mark)?, parts.iter().rposition(is_mark)?);
    Some((parts[..first].iter().collect(), parts.get(last + 2..)?.iter().collect()))
}

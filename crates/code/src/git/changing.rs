//! The git tools that change a repository.

use pawl_core::tool::{ToolContext, ToolError};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Calls, Git, git_tool};

/// List git branches, or create, switch to (check out) or delete one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Branch {
    /// Default: list. A new branch is switched to. Only a merged one can be deleted.
    action: Option<BranchAction>,
    name: Option<String>,
    /// Where a new one starts.
    from: Option<String>,
    repo: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum BranchAction {
    List,
    Create,
    Switch,
    Delete,
}

/// Save work as a git commit: stage changes and commit them with a message.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Commit {
    message: String,
    /// Commit only these. Without them or `all`, what is staged is committed.
    paths: Option<Vec<String>>,
    /// Commit every change, new files too.
    all: Option<bool>,
    repo: Option<String>,
}

/// Clone a public git repository from its URL into the workspace, to get a copy of its code.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CloneRepository {
    /// With https://, or a folder.
    url: String,
    /// The new folder.
    to: Option<String>,
    branch: Option<String>,
    /// Only this many commits of history.
    depth: Option<u32>,
}

/// List or add git worktrees: further checkouts of a repository, to work on two branches side by side.
// The sandbox guards a worktree's link to its repository, so one can't be removed in there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Worktree {
    /// Default: list.
    action: Option<WorktreeAction>,
    /// Its folder, in the workspace.
    path: Option<String>,
    /// One that exists. Default: a new one, named after the folder.
    branch: Option<String>,
    repo: Option<String>,
}

#[derive(Clone, Copy, PartialEq, Deserialize, JsonSchema)]
#[serde(rename_all = "snake_case")]
enum WorktreeAction {
    List,
    Add,
}

git_tool!(Branch, "git_branch", "works with a repository's branches", "there is no branch yet");
git_tool!(Commit, "git_commit", "makes a commit", "committed");
git_tool!(CloneRepository, "git_clone", "clones a repository", "cloned");
git_tool!(Worktree, "git_worktree", "works with a repository's worktrees", "done");

fn needed<'a>(value: &'a Option<String>, name: &str) -> Result<[&'a String; 1], ToolError> {
    Ok([value.as_ref().ok_or_else(|| ToolError::new(format!("that action needs `{name}`")))?])
}

impl Calls for Branch {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        let named = |words| Git::new(&self.repo, words).with_name(needed(&self.name, "name")?);
        match self.action.unwrap_or(BranchAction::List) {
            BranchAction::List => Ok(Git::new(&self.repo, &["branch", "--all", "--verbose"])),
            BranchAction::Create => named(&["switch", "--no-track", "-c"])?.with_name(&self.from),
            BranchAction::Switch => named(&["switch"]),
            BranchAction::Delete => named(&["branch", "-d"]),
        }
    }

    fn changes(&self) -> bool {
        self.action.is_some_and(|action| action != BranchAction::List)
    }
}

impl Calls for Commit {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        let (commit, paths) = (["commit", "-m", &self.message], self.paths.as_deref().unwrap_or_default());
        Ok(match paths {
            _ if self.message.trim().is_empty() => {
                return Err(ToolError::new("`message` is empty; say what changed"));
            }
            [] if self.all == Some(true) => Git::new(&self.repo, &["add", "--all"]).then(&commit),
            [] => Git::new(&self.repo, &commit),
            // `commit` stages all but new files by itself, and `add` would refuse a path that `git rm` has taken.
            paths => Git::new(&self.repo, &["ls-files", "-z", "--others", "--exclude-standard", "--"])
                .with(paths)
                .piped_to(&["update-index", "--add", "-z", "--stdin"])
                .then(&commit)
                .with(["--"])
                .with(paths),
        })
    }

    fn changes(&self) -> bool {
        true
    }
}

impl Calls for CloneRepository {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        let is_remote = self.url.split('/').next().is_some_and(|start| start.contains(':'));
        if is_remote && !["https://", "http://"].iter().any(|scheme| self.url.starts_with(scheme)) {
            return Err(ToolError::new("give an https:// address; the sandbox has no keys for ssh"));
        }
        let options = [
            self.branch.as_ref().map(|name| format!("--branch={name}")),
            self.depth.map(|depth| format!("--depth={depth}")),
        ];
        Ok(Git::new(&None, &["clone"]).with(options.iter().flatten()).with(["--", &self.url]).with(&self.to))
    }

    fn changes(&self) -> bool {
        true
    }
}

impl Calls for Worktree {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        match self.action.unwrap_or(WorktreeAction::List) {
            WorktreeAction::List => Ok(Git::new(&self.repo, &["worktree", "list"])),
            WorktreeAction::Add => Git::new(&self.repo, &["worktree", "add"])
                .with_name(needed(&self.path, "path")?)?
                .with_name(&self.branch),
        }
    }

    fn changes(&self) -> bool {
        self.action.is_some_and(|action| action != WorktreeAction::List)
    }
}

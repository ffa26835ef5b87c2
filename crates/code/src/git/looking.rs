//! The git tools that change nothing.

use pawl_core::tool::{ToolContext, ToolError};
use pawl_tools::Look;
use schemars::JsonSchema;
use serde::Deserialize;

use super::{Calls, Git, git_tool};

const AS_STORED: [&str; 2] = ["--no-ext-diff", "--no-textconv"];

/// Show the state of a git repository: the current branch, and which files are modified, staged or untracked.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Status {
    /// Its folder. Default: the workspace.
    repo: Option<String>,
}

/// Show what changed in a git repository, line by line: all uncommitted changes, or those between commits or branches.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// A commit to compare with, or a range such as main...topic. Default: HEAD.
    rev: Option<String>,
    /// Only what is staged.
    staged: Option<bool>,
    /// Only the files, with counts of lines.
    stat: Option<bool>,
    path: Option<String>,
    repo: Option<String>,
}

/// List recent git commits, the latest first: the history of a repository, a branch or a file.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Log {
    /// A branch, or a range such as v1.0..HEAD
    rev: Option<String>,
    path: Option<String>,
    author: Option<String>,
    /// Words in the message.
    grep: Option<String>,
    /// Such as 2030-01-31 or 2 weeks ago
    since: Option<String>,
    /// Default 20.
    limit: Option<u32>,
    repo: Option<String>,
}

/// Show one git commit with its message and diff, or an old version of a file as it was at a commit or tag.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Show {
    /// Default: HEAD.
    rev: Option<String>,
    /// Give this file's content.
    path: Option<String>,
    repo: Option<String>,
}

/// Tell who wrote or last changed each line of a file, when, and in which git commit.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Blame {
    path: String,
    /// The first and the last line.
    start: Option<u32>,
    end: Option<u32>,
    repo: Option<String>,
}

git_tool!(Status, "git_status", "looks at a repository", "nothing has changed");
git_tool!(Diff, "git_diff", "looks at a repository", "no differences; git_status lists untracked files too");
git_tool!(Log, "git_log", "looks at a repository", "no commit matches");
git_tool!(Show, "git_show", "looks at a repository", "it is empty");
git_tool!(Blame, "git_blame", "looks at a repository", "it is empty");

impl Calls for Status {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        Ok(Git::new(&self.repo, &["status", "--short", "--branch"]))
    }
}

impl Calls for Diff {
    fn git(&self, cx: &ToolContext) -> Result<Git, ToolError> {
        let git = Git::new(&self.repo, &["diff"])
            .with(AS_STORED)
            .with_if(self.staged, "--staged")
            .with_if(self.stat, "--stat");
        let git = git.with_if(Some(self.rev.is_none() && self.staged != Some(true)), "HEAD");
        Ok(git.with_name(only_commit(&self.rev)?)?.with_paths(&self.path, cx))
    }
}

impl Calls for Log {
    fn git(&self, _: &ToolContext) -> Result<Git, ToolError> {
        let filters = [("author", &self.author), ("grep", &self.grep), ("since", &self.since)];
        let git = Git::new(
            &self.repo,
            &["log", "--date=short", "--format=%h %ad %an: %s%d", "--no-show-signature", "-i", "-F"],
        )
        .with([format!("--max-count={}", self.limit.unwrap_or(20).min(1000))])
        .with(filters.iter().filter_map(|(name, value)| Some(format!("--{name}={}", value.as_ref()?))));
        Ok(git.with_name(&self.rev)?.with(["--"]).with(&self.path))
    }
}

impl Calls for Show {
    fn git(&self, cx: &ToolContext) -> Result<Git, ToolError> {
        let rev = only_commit(&self.rev)?.map_or("HEAD", String::as_str);
        let git = Git::new(&self.repo, &["show", "--no-show-signature"]).with(AS_STORED);
        match &self.path {
            Some(path) => git.with_name([&format!("{rev}:./{}", readable(&self.repo, path, cx)?)]),
            None => Ok(git
                .with(["--stat", "--patch"])
                .with_name([&format!("{rev}^{{commit}}")])?
                .with_paths(&None, cx)),
        }
    }
}

impl Calls for Blame {
    fn git(&self, cx: &ToolContext) -> Result<Git, ToolError> {
        let end = self.end.map(|end| end.to_string()).unwrap_or_default();
        let range = (self.start.is_some() || self.end.is_some())
            .then(|| format!("-L{},{end}", self.start.unwrap_or(1)));
        let git = Git::new(&self.repo, &["blame", "--date=short", "--no-textconv"]).with(range);
        Ok(git.with(["--", readable(&self.repo, &self.path, cx)?]))
    }
}

/// `HEAD:file` would show a file past the rules about reading it.
fn only_commit(rev: &Option<String>) -> Result<Option<&String>, ToolError> {
    match rev {
        Some(rev) if rev.contains(':') => Err(ToolError::new("`rev` names a commit; give a file as `path`")),
        rev => Ok(rev.as_ref()),
    }
}

fn readable<'a>(repo: &Option<String>, path: &'a str, cx: &ToolContext) -> Result<&'a str, ToolError> {
    Look::check(cx, &format!("{}/{path}", repo.as_deref().unwrap_or("."))).map(|()| path)
}

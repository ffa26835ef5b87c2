//! Gives a child a git worktree and a branch of its own.
//!
//! Invariant: git runs only in inner `shell` calls, so it is gated, confined, and never run twice.

use std::path::{Component, Path};

use pawl_core::{
    confinement::WORKTREES,
    event::Finished,
    flow::errand,
    text::{one_line, single_quoted},
    tool::{Output, ToolContext, ToolError},
};
use serde_json::{Value, json};

/// What the last command prints if the child's branch holds no change.
const UNCHANGED: &str = "unchanged";

/// Any other folder would move the child out from under the rules and guards that are relative to the workspace.
pub(super) fn check(folder: &str, cx: &ToolContext) -> Result<(), ToolError> {
    let parts = Vec::from_iter(Path::new(folder).components());
    let path = cx.workspace.join(folder);
    match parts[..] {
        [Component::Normal(first), Component::Normal(_)]
            if first == WORKTREES && path.canonicalize().is_ok_and(|real| real == path) =>
        {
            Ok(())
        }
        _ => Err(ToolError::new("`folder` is no worktree that pawl made; leave it out")),
    }
}

/// The next of three inner calls: make the worktree, run the child there, and commit what it left.
pub(super) fn around(
    task: &str,
    cx: &ToolContext,
    within: impl FnOnce(String) -> (&'static str, Value),
) -> Output {
    let name = &cx.call_key()[..8];
    let (folder, branch) = (format!("{WORKTREES}/{name}"), format!("pawl/{name}"));
    let call = |(tool, arguments): (&str, Value)| Output {
        calls: Some((tool.into(), arguments)),
        ..Output::default()
    };
    let shell = |command: String| call((errand::SHELL, json!({ "command": command, "timeout_s": 600 })));
    match cx.inner.as_slice() {
        [] => shell(format!(
            "git rev-parse --verify -q HEAD >/dev/null && mkdir -p {WORKTREES} && echo '*' > {WORKTREES}/.gitignore && \
             git worktree add -q -b {branch} {folder} HEAD"
        )),
        [(_, made)] if made.is_error => ToolError::new(format!(
            "no worktree could be made, so the agent did not run. It needs a git repository with a commit: {}",
            made.output
        ))
        .into(),
        [_] => call(within(folder)),
        [_, _] => {
            let subject = single_quoted(&one_line(task, 60));
            shell(format!(
                "git -C {folder} add -A && {{ git -C {folder} diff --cached --quiet || \
                 git -C {folder} -c user.name=pawl -c user.email=pawl@localhost commit -q --no-verify --no-gpg-sign -m {subject}; }} && \
                 git diff --stat HEAD...{branch} && {{ ! git diff --quiet HEAD...{branch} || echo {UNCHANGED}; }} && \
                 {{ git worktree remove {folder} 2>/dev/null || echo 'Its worktree stays at {folder}'; }}"
            ))
        }
        [_, (_, Finished { output, is_error, value, .. }), (_, kept), ..] => {
            let note = if kept.is_error {
                format!("Its work could not be committed, and stays in {folder}: {}", kept.output)
            } else if kept.output.trim_end() == UNCHANGED {
                "It changed no file, so there is nothing to merge.".into()
            } else {
                format!("Its work is on the branch {branch}; merge it with `git merge {branch}`.\n{}", kept.output)
            };
            let mut value = if value.is_object() { value.clone() } else { json!({}) };
            value["branch"] = branch.into();
            let text = if cx.is_errand && !kept.is_error { output.clone() } else { format!("{output}\n[{}]", note.trim_end()) };
            Output { value, is_error: *is_error || kept.is_error, ..Output::text(text) }
        }
    }
}

//! Git's command lines, put together from checked words.

mod changing;
mod looking;

use std::sync::Arc;

use pawl_core::{
    text::one_line,
    tool::{AnyTool, ToolContext, ToolError, erase},
};
use pawl_tools::{Program, quoted};

/// They keep the output plain, and spare a call that only looks the programs that a repository names.
const PLAINLY: &str =
    "git --no-pager --no-optional-locks -c color.ui=never -c core.quotepath=false -c core.fsmonitor=false";

pub fn tools() -> Vec<Arc<dyn AnyTool>> {
    use self::{changing::*, looking::*};
    let looking = [erase::<Status>(), erase::<Diff>(), erase::<Log>(), erase::<Show>(), erase::<Blame>()];
    looking
        .into_iter()
        .chain([erase::<Branch>(), erase::<Commit>(), erase::<CloneRepository>(), erase::<Worktree>()])
        .collect()
}

/// One or more calls of git, each after the one before has succeeded.
struct Git {
    /// The folder, if it is not the workspace.
    repo: Option<String>,
    /// Each with the operator that joins it to the one before.
    calls: Vec<(&'static str, Vec<String>)>,
}

impl Git {
    fn new(repo: &Option<String>, words: &[&str]) -> Self {
        Self { repo: repo.clone(), calls: Vec::new() }.then(words)
    }

    fn then(mut self, words: &[&str]) -> Self {
        self.calls.push((if self.calls.is_empty() { "" } else { " && " }, Vec::new()));
        self.with(words.iter().copied())
    }

    /// A call that reads what the one before prints.
    fn piped_to(mut self, words: &[&str]) -> Self {
        self.calls.push((" | ", Vec::new()));
        self.with(words.iter().copied())
    }

    fn with(mut self, words: impl IntoIterator<Item: AsRef<str>>) -> Self {
        self.calls
            .last_mut()
            .expect("there is a call")
            .1
            .extend(words.into_iter().map(|word| quoted(word.as_ref())));
        self
    }

    fn with_if(self, holds: Option<bool>, word: &str) -> Self {
        self.with((holds == Some(true)).then_some(word))
    }

    /// A revision, a branch or the like.
    fn with_name<'a>(self, names: impl IntoIterator<Item = &'a String>) -> Result<Self, ToolError> {
        names.into_iter().try_fold(self, |git, name| {
            if name.starts_with('-') || name.trim().is_empty() {
                return Err(ToolError::new(format!("{:?} is no name that git knows", one_line(name, 80))));
            }
            Ok(git.with([name]))
        })
    }

    /// Leaves out the content of the files that may not be read.
    fn with_paths(self, path: &Option<String>, cx: &ToolContext) -> Self {
        let rules = cx.policy.deny.iter().chain(&cx.policy.ask).filter(|rule| rule.names("read"));
        let root = format!("{}/", cx.workspace.display());
        let patterns = rules
            .map(|rule| rule.pattern().unwrap_or("*"))
            .map(|pattern| pattern.strip_prefix(&root).unwrap_or(pattern));
        let patterns = patterns.filter(|pattern| !pattern.starts_with(['/', '~']) && !pattern.contains(".."));
        let hidden = patterns
            .flat_map(|pattern| ["", "*/"].map(|above| format!(":(top,exclude,icase){above}{pattern}")));
        let paths = Vec::from_iter(path.iter().cloned().chain(hidden));
        self.with((!paths.is_empty()).then_some("--")).with(paths)
    }

    fn program(self, changes: bool) -> Program {
        let line = |git: &str| {
            String::from_iter(
                self.calls.iter().map(|(joint, words)| format!("{joint}{git} {}", words.join(" "))),
            )
        };
        let there = String::from_iter(self.repo.iter().map(|repo| format!("cd -- {} && ", quoted(repo))));
        let timeout_s = if changes { 1800 } else { 120 };
        Program { shown: format!("{there}{}", line("git")), line: there + &line(PLAINLY), changes, timeout_s }
    }
}

/// Implements `Tool` for a type that is [`Calls`].
macro_rules! git_tool {
    ($tool:ty, $name:literal, $reason:literal, $if_silent:literal) => {
        const _: () = {
            use pawl_core::{
                event::{EffectClass, Intent},
                policy::Assessment,
                tool::{Output, Tool, ToolContext, ToolError},
            };

            impl Tool for $tool {
                const NAME: &'static str = $name;
                const GROUP: &'static str = "git";
                const EFFECT: EffectClass = EffectClass::Once;
                const TIMEOUT_S: Option<u64> = None;

                fn effect(&self) -> EffectClass {
                    if self.changes() { EffectClass::Once } else { EffectClass::Idempotent }
                }

                async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
                    self.program(cx)?.assess(cx, $reason)
                }

                async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
                    Ok(Some(self.program(cx)?.shown))
                }

                async fn prepare(&self, cx: &ToolContext) -> Result<Intent, ToolError> {
                    self.program(cx)?.prepare(cx).await
                }

                async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
                    let output = self.program(cx)?.run(cx).await?;
                    let is_silent = output.spool.is_none() && !output.is_error && output.wants_host.is_none();
                    Ok(if is_silent { Output::text($if_silent) } else { output })
                }

                async fn recover(self, cx: &ToolContext) -> Result<Output, ToolError> {
                    self.run(cx).await
                }
            }
        };
    };
}
use git_tool;

trait Calls {
    fn git(&self, cx: &ToolContext) -> Result<Git, ToolError>;

    /// If not, the call can write nothing and reach no host.
    fn changes(&self) -> bool {
        false
    }

    fn program(&self, cx: &ToolContext) -> Result<Program, ToolError> {
        Ok(self.git(cx)?.program(self.changes()))
    }
}

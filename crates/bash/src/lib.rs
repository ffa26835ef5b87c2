//! Tells what a bash command line would run.
//!
//! Invariant: no I/O, and nothing is executed. Variables and `cd` are followed as if every command
//! succeeded, which may add a danger or an alias but never changes a subject's `text`.

mod builtins;
mod danger;
mod expand;
mod find;
pub mod git;
mod paths;
mod programs;
mod syntax;
mod value;
mod walk;
mod wrappers;

use std::path::Path;

use pawl_core::policy::Text;

pub const MAX_BYTES: usize = 4 << 20;
pub const MAX_DEPTH: usize = 48;
pub const MAX_COMMANDS: usize = 10_000;

/// One thing that a line does: a command, an assignment or a redirection that writes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Command {
    pub subject: Text,
    /// The program's base name and its arguments, without wrappers; empty if no program runs.
    pub words: Vec<String>,
    /// Whether `words` is all there is to it: it runs in the workspace, by its bare name, with no
    /// wrapper, assignment, expansion or input.
    pub plain: bool,
}

/// A program as it would start, without its wrappers. `None` stands for what can't be told beforehand.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Start {
    pub folder: Option<String>,
    /// The program, its arguments, and last the file on its standard input if there is one.
    pub words: Vec<Option<String>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Limit {
    #[error("the command is over {MAX_BYTES} bytes long; write it to a file and run that")]
    Length,
    #[error("the command nests more than {MAX_DEPTH} levels deep; split it into simpler ones")]
    Depth,
    #[error("the command expands to too much to check; split it into simpler ones")]
    Work,
}

/// Everything that `line` does when it starts in `workspace`, each once. Both paths are absolute.
pub fn analyse(line: &str, workspace: &Path, home: Option<&Path>) -> Result<Vec<Command>, Limit> {
    if line.len() > MAX_BYTES {
        return Err(Limit::Length);
    }
    let mut walk = walk::Walk::new(paths::Places::new(workspace, home));
    walk.source(line, "")?;
    Ok(walk.found)
}

/// Each program that `line` starts, given the values of some `variables`.
pub fn starts(
    line: &str,
    workspace: &Path,
    home: Option<&Path>,
    variables: &[(&str, &str)],
) -> Result<Vec<Start>, Limit> {
    if line.len() > MAX_BYTES {
        return Err(Limit::Length);
    }
    let mut walk = walk::Walk::new(paths::Places::new(workspace, home));
    variables.iter().for_each(|(name, value)| walk.set(name, value));
    walk.starts = Some(Vec::new());
    walk.source(line, "")?;
    Ok(walk.starts.unwrap_or_default())
}

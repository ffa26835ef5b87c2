//! The tools that come with pawl, one to a file.

mod ask_user;
mod change;
mod diff;
mod disk;
mod document;
mod edit;
mod find_tools;
mod glob;
mod grep;
mod history;
mod near_miss;
mod read;
mod results;
mod secret;
mod shell;
mod source;
mod todo;
mod use_tool;
mod write;

use pawl_core::{
    tool::{Tool, erase},
    toolbox::Entry,
};

pub use self::{diff::unified, disk::WholeFile, history::History};

/// Every built-in tool. The pinned ones are in each request, in this order.
pub fn builtin() -> Vec<Entry> {
    vec![
        pinned::<read::Read>(),
        pinned::<write::Write>(),
        pinned::<edit::Edit>(),
        pinned::<shell::Shell>(),
        pinned::<grep::Grep>(),
        pinned::<glob::Glob>(),
        pinned::<find_tools::FindTools>(),
        pinned::<use_tool::UseTool>(),
        unpinned::<ask_user::AskUser>(),
        unpinned::<todo::SetTodos>(),
        unpinned::<shell::JobList>(),
        unpinned::<shell::JobRead>(),
        unpinned::<shell::JobKill>(),
        unpinned::<history::HistorySearch>(),
        unpinned::<history::HistoryRead>(),
    ]
}

fn pinned<T: Tool>() -> Entry {
    Entry { tool: erase::<T>(), pinned: true }
}

fn unpinned<T: Tool>() -> Entry {
    Entry { tool: erase::<T>(), pinned: false }
}

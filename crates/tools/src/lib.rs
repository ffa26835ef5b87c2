//! The tools for files, archives, search and commands, and what other crates' tools need of those.

mod archive;
mod ask_user;
mod batch;
mod change;
mod diff;
mod disk;
mod document;
mod edit;
mod files;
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
mod text;
mod todo;
mod use_tool;
mod write;

use pawl_core::{
    tool::{Tool, erase},
    toolbox::Entry,
};

pub use self::{
    diff::unified,
    disk::{Look, NewFile, WholeFile},
    files::size,
    history::History,
    shell::{Machines, Program, quoted},
};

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
        unpinned::<shell::JobWrite>(),
        unpinned::<shell::JobKill>(),
        unpinned::<history::HistorySearch>(),
        unpinned::<history::HistoryRead>(),
        unpinned::<files::patch::ApplyPatch>(),
        unpinned::<files::look::FileList>(),
        unpinned::<files::look::FileInfo>(),
        unpinned::<files::look::FileWait>(),
        unpinned::<files::arrange::FolderCreate>(),
        unpinned::<files::arrange::FileCopy>(),
        unpinned::<files::arrange::FileMove>(),
        unpinned::<files::arrange::FileDelete>(),
        unpinned::<files::replace::ReplaceInFiles>(),
        unpinned::<archive::ArchiveList>(),
        unpinned::<archive::ArchiveExtract>(),
        unpinned::<archive::ArchiveCreate>(),
    ]
}

fn pinned<T: Tool>() -> Entry {
    Entry { tool: erase::<T>(), pinned: true }
}

fn unpinned<T: Tool>() -> Entry {
    Entry { tool: erase::<T>(), pinned: false }
}

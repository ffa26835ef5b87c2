//! Finds, installs and keeps skills and plugins.
//!
//! Invariants: the journal is the only record of what is installed, its status and its grants. Installed code runs
//! only while its files have the digest recorded there.

mod catalog;
mod checked;
mod document;
mod expand;
mod gates;
mod git;
mod install;
mod keeper;
mod layout;
mod ledger;
mod load;
mod offer;
mod places;
mod registry;
mod scaffold;
mod scan;
mod shelf;
mod skill;
mod source;
mod subagent;
mod tree;
mod yaml;

pub use self::{
    catalog::Catalog,
    expand::{Expanded, Invocation, Want},
    keeper::Keeper,
    layout::{Kind, workflows},
    ledger::{Entry, Granted, Ledger, Package, Status},
    load::NAME as TOOL,
    offer::{Fetch, Offer},
    places::Places,
    registry::{Listing, Registry},
    scaffold::{save_draft, scaffold},
    shelf::SkillShelf,
    skill::{Origin, Skill},
    source::Source,
    subagent::Subagent,
};

/// The message names the cause and the mend.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0}")]
    Unfit(String),
    #[error(transparent)]
    Io(#[from] std::io::Error),
    #[error(transparent)]
    Store(#[from] pawl_core::journal::StoreError),
}

impl Error {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self::Unfit(message.to_string())
    }
}

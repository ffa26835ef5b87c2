//! pawl as a library: settings, journal, model and tools, wired together.
//!
//! Call [`supervise_if_asked`] at the top of `main`, so that commands outlive a crash of the program.

mod approvals;
mod attachments;
mod audit;
mod catalog;
mod conduct;
mod contents;
mod conversation;
mod costs;
mod crew;
#[doc(hidden)]
pub mod describe;
mod doctor;
mod embedder;
mod error;
mod guard;
mod hooks;
mod host;
mod inbox;
mod keyring;
mod keys;
mod mcp;
mod memory;
mod model;
mod offer;
mod pawl;
mod prepared;
mod prompt;
mod resume;
mod rewind;
mod run;
mod sessions;
mod setup;
mod skills;
mod standing;
mod task;
mod toolset;
mod transfer;
mod tree;
mod trial;
mod upkeep;
mod web;
mod workflows;

pub use pawl_core::{
    BoxFuture, CancellationToken,
    guardrail::{Guardrail, Screening, Stage},
    id::SessionId,
    model::ErrorKind,
};

pub use pawl_flow::{Flaw, Flaws, Goal, Step, Workflow};

pub use self::{
    error::Error,
    host::Host,
    pawl::{Builder, Pawl},
    prepared::Prepared,
    standing::Halted,
    task::{RunResult, Task},
};

/// Call this at the top of `main`. pawl starts the program again to own commands, run scripts and read PDFs,
/// and in such a process this does not return.
pub fn supervise_if_asked() {
    pawl_sandbox::supervise_if_asked();
    pawl_memory::read_pdf_if_asked();
    pawl_programs::run_script_if_asked();
}

/// The vocabulary that pawl's own surfaces share with the runtime. Its Rust form may change in any
/// release; its JSON form only grows.
#[doc(hidden)]
pub mod internal {
    pub use pawl_config::{Entry as Setting, Flag};
    pub use pawl_core::{
        approval, budget, event, extension, flow, hook, inbox, journal, memory, message, model, policy, text,
        todo,
    };
    pub use pawl_engine::{Explanation, Update, check_requests};
    pub use pawl_files::{Conflict, OnConflict};
    pub use pawl_memory::{Added, Draft, Step};

    pub use crate::{
        approvals::OpenApproval,
        attachments::Attached,
        audit::AuditEntry,
        catalog::ModelInfo,
        contents::Changed,
        conversation::{
            Conversation, Download, Happening, Happenings, Message, Mode, Sandboxing, State, Waiting,
        },
        costs::{Cost, CostKey},
        doctor::{Area, Finding, Grade},
        mcp::surface as mcp,
        rewind::Rewind,
        setup::surface as setup,
        skills::surface as skills,
        standing::TrustOffer,
        toolset::{AgentInfo, ToolInfo},
        tree::Tree,
        workflows::WorkflowInfo,
    };
}

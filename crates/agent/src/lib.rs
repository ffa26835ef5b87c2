//! An LLM agent runtime that never loses or repeats a step.
//!
//! [`Pawl::builder`] takes your [`Tool`]s, [`Plugin`]s, [`model`]s, [`journal`], [`memory`], [`planner`] and chat
//! [`channel`]s, and the same settings as the `pawl` command. [`Pawl::run`] runs a [`Task`] until it ends or waits for a
//! person, and [`Pawl::resume`] goes on with it, in this process or a later one. [`Builder::serve`] starts the daemon.
//! Call [`supervise_if_asked`] at the top of `main`, so that commands outlive a crash.
//!
//! ```no_run
#![doc = include_str!("../examples/first_agent.rs")]
//! ```
//!
//! Only the documented items are the API. Hidden ones may change in any release.

#![warn(missing_docs)]
#![deny(rustdoc::broken_intra_doc_links)]

mod access;
mod approvals;
mod attachments;
mod audit;
mod builder;
mod canvas;
mod catalog;
mod chat;
mod chores;
mod conduct;
mod contents;
mod conversation;
mod costs;
mod crew;
mod daemon;
#[doc(hidden)]
pub mod describe;
#[cfg(feature = "mcp")]
mod doctor;
mod embedder;
mod error;
mod firing;
mod follow;
mod guard;
mod heartbeat;
mod hooks;
mod host;
#[cfg(feature = "import")]
mod import;
mod inbox;
mod inspect;
mod keyring;
mod keys;
mod library;
mod live;
#[cfg(feature = "toolbox")]
mod login;
#[cfg_attr(not(feature = "mcp"), path = "without_mcp.rs")]
mod mcp;
mod models;
#[cfg(feature = "mcp")]
mod offer;
mod pawl;
mod prepared;
mod prompt;
mod random;
mod recall;
mod remote;
mod results;
mod resume;
mod rewind;
mod run;
mod schedules;
mod sessions;
mod setup;
mod side_model;
mod skills;
mod standing;
mod store;
mod taps;
mod task;
mod toolbox;
mod toolset;
mod transcriber;
mod transfer;
mod tree;
mod trial;
mod upkeep;
mod web;
mod workflows;

#[doc(no_inline)]
pub use jiff::Timestamp;
#[doc(no_inline)]
pub use pawl_core::CancellationToken;
pub use pawl_core::{
    BoxFuture,
    event::{EffectClass, Waiting},
    export::{Exported, Exporter},
    guardrail::{Guardrail, Screening, Stage},
    id::{IdError, SessionId},
    model::ErrorKind,
    policy::Tier,
    tool::{Output, Progress, Tool, ToolContext, ToolError},
};

pub use pawl_flow::{Flaw, Flaws, Goal, Step, Workflow};

pub use self::{
    approvals::OpenApproval,
    builder::Builder,
    chat::Pairing,
    error::Error,
    host::Host,
    library::{
        blocking::Blocking,
        events::{Event, Events, Filter},
        parts::Plugin,
        serving::Serving,
    },
    pawl::Pawl,
    prepared::Prepared,
    standing::Halted,
    task::{RunResult, Task},
};

/// For a model or an embedder of your own. Make a [`Reply`](model::Reply) with `..Default::default()`, as fields are added.
pub mod model {
    pub use pawl_core::{
        message::{Attachment, Message, Reply, Stop, ToolCall, ToolResult, ToolSpec, Usage},
        model::{Delta, Model, ModelError, Request, Sink},
        retrieval::{Embedded, Embedder, Purpose},
    };
}

/// For a journal of your own. A [`Record`](journal::Record) is stored as it serialises.
pub mod journal {
    pub use pawl_core::{
        event::Record,
        id::BlobId,
        journal::{
            Blobs, Content, Durability, Journal, Lease, SessionFilter, SessionSummary, StoreError, Stored,
            numbered,
        },
    };
}

/// For a memory or a source of knowledge of your own. A [`Note`](memory::Note) is stored as it serialises.
pub mod memory {
    #[doc(no_inline)]
    pub use jiff::civil::Date;
    pub use pawl_core::memory::{Note, Scope};
    pub use pawl_memory::{Answered, Excerpt, Knowledge, Memory, Search};
}

/// For a planner of your own. Make a [`PlanStep`](planner::PlanStep) with `..Default::default()`, as fields are added.
pub mod planner {
    pub use pawl_core::flow::{Assignment, Member, PlanStep};
    pub use pawl_flow::{ModelPlanner, Plan, Planner};
}

/// For a chat channel of your own. Make an [`Inbound`](channel::Inbound) with `..Inbound::said(…)`, and other
/// structs with `..Default::default()`, as fields are added.
pub mod channel {
    pub use pawl_core::channel::{
        Act, Button, Called, Channel, Fault, Habits, Inbound, Offered, Once, Outgoing, Part, Place, Sink,
        Taken,
    };
}

/// For your own tests. With these, an empty [`Builder::environment`] and a temporary [`Builder::home`], a run needs no
/// network and reads nothing of the user's.
pub mod testing {
    pub use pawl_store::MemoryJournal;

    pub use crate::library::scripted::ScriptedModel;
}

/// Call this at the top of `main`. pawl starts the program again to own commands and browsers, run scripts and
/// read PDFs, and in such a process this does not return.
pub fn supervise_if_asked() {
    pawl_sandbox::supervise_if_asked();
    pawl_memory::read_pdf_if_asked();
    pawl_programs::run_script_if_asked();
    toolbox::work_if_asked();
}

/// The vocabulary that pawl's own surfaces share with the runtime. Its Rust form may change in any
/// release; its JSON form only grows.
#[doc(hidden)]
pub mod internal {
    pub use pawl_config::{ClusterSettings, Entry as Setting, Flag, GatewaySettings, SERVICES, list_keys};
    pub use pawl_core::{
        access, approval, budget, channel, event, extension, flow, hook, id, inbox, journal, memory, message,
        model, outbox, policy, schedule, text, todo,
    };
    pub use pawl_engine::{Explanation, Update, check_requests};
    pub use pawl_files::{Conflict, OnConflict};
    pub use pawl_memory::{Added, Draft, Excerpt, Mention, Step};
    pub use pawl_schedule::{Origin, Timing};
    pub use pawl_store::{Copied, Verdict};

    #[cfg(feature = "import")]
    pub use crate::import::surface as import;
    pub use crate::{
        approvals::OpenApproval,
        attachments::Attached,
        audit::AuditEntry,
        canvas::{CanvasInfo, CanvasPress, Shown},
        catalog::ModelInfo,
        chat::{ChannelInfo, Checked, Contact, GUIDES, is_secret},
        contents::Changed,
        conversation::{
            Conversation, Download, Happening, Happenings, Message, Mode, Sandboxing, State, Waiting,
        },
        costs::{BudgetInfo, Cost, CostKey},
        daemon::{Call, Daemon, Next, Part, Placement, Signature, Subscription, Wake},
        inbox::Submission,
        inspect::{FileDiff, SentRequest},
        live::{Live, Passing, Told},
        rewind::{InTheWay, Rewind, RewindReport},
        schedules::{DeliveryInfo, FiringInfo, ScheduleInfo},
        setup::surface as setup,
        skills::surface as skills,
        standing::TrustOffer,
        store::{NO_CLUSTER, StoreKind},
        taps::Taps,
        toolset::{AgentInfo, ToolInfo},
        tree::Tree,
        workflows::WorkflowInfo,
    };
    #[cfg(feature = "mcp")]
    pub use crate::{
        doctor::{Area, Finding, Grade},
        mcp::surface as mcp,
    };
}

/// Goes on though a holder has panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

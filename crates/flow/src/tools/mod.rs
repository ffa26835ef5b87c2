//! The tools with which runs hand work to children, write to one another, and take the steps of a workflow.

mod plan;
mod post;
mod sessions;
mod spawn;
mod steps;
mod worktree;

use std::sync::Arc;

use pawl_core::{
    flow::Member,
    tool::{AnyTool, erase},
    toolbox::Entry,
};

pub use self::sessions::Sessions;
pub(crate) use self::steps::pattern;

const GROUP: &str = "agents";

/// Those that every agent may have. `agents` are named in the description of `spawn_agent`.
pub fn installed(agents: &[Member]) -> [Entry; 4] {
    let spawn = Arc::new(spawn::Described(agents.iter().take(spawn::MAX_LISTED).map(Member::line).collect()));
    [
        spawn,
        erase::<sessions::SessionList>(),
        erase::<sessions::SessionRead>(),
        erase::<sessions::SessionSend>(),
    ]
    .map(|tool| Entry { tool, pinned: false })
}

/// Those of a team's member, who needs a [`pawl_core::delegation::Seat`] among the services.
pub fn of_members() -> [Entry; 2] {
    [erase::<post::SendMessage>(), erase::<post::Handoff>()].map(|tool| Entry { tool, pinned: true })
}

/// Those that only a workflow, a goal or a team calls.
pub fn of_errands() -> Vec<Arc<dyn AnyTool>> {
    vec![
        erase::<spawn::StepAgent>(),
        erase::<plan::StepPlan>(),
        erase::<steps::StepAsk>(),
        erase::<steps::StepWait>(),
        erase::<steps::StepCheck>(),
    ]
}

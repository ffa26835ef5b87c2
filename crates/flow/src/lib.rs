//! Workflow and goal files, and the tools of sub-agents, steps and teams. The machines that run them are in `core`.

mod builder;
mod check;
mod goal;
mod mermaid;
mod planner;
mod source;
pub mod tools;
mod workflow;

pub use self::{
    builder::Step,
    check::Known,
    goal::Goal,
    planner::{ModelPlanner, Plan, Planner},
    source::{Flaw, Flaws},
    workflow::Workflow,
};

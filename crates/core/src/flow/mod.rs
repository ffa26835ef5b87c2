//! Workflows, goals, plans and teams: machines that steer a run by making calls of their own, its errands.
//!
//! Invariant: an errand is an open call of the run like any other. So the gate, approvals, recovery, cancelling and
//! taint are the run machine's, and nothing here knows of them.

mod definition;
mod desk;
mod director;
mod events;
mod goal;
mod graph;
mod quoting;
mod report;
mod script;
mod team;
pub mod template;
mod trial;

pub use self::{
    definition::{Action, Flow, MAX_CONCURRENCY, MAX_ITEMS, Route, Step},
    desk::errand,
    director::{Assignment, MAX_PLAN, Means},
    events::{Judged, Mark, PlanStep, Planned, Post, Ruling, Score, StepFinished, StepStarted},
    goal::{Check, Criterion, Goal},
    quoting::check_command,
    report::FIELDS,
    script::{Conduct, Ending, Method, Script},
    team::{Member, Team},
};

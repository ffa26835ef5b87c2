//! Performs the effects of the run machine and journals what came of them.
//!
//! The engine knows traits, never a provider, a tool or a database by name.

mod admit;
#[cfg_attr(not(feature = "schemas"), path = "answer_without_schemas.rs")]
mod answer;
mod approvals;
mod aside;
mod branch;
mod calls;
mod chain;
mod children;
mod compact;
mod context;
mod draw;
mod drive;
mod explain;
mod fallback;
mod gate;
mod guardian;
mod hooks;
mod inbox;
mod ledger;
mod mends;
mod output;
mod pot;
mod replay;
mod screen;
mod squeeze;
mod standing;
mod streaming;
mod summary;
mod tape;
mod turn;
mod underway;
mod watch;

pub use self::{
    answer::{can_check, check_answer, check_schema},
    approvals::DecideError,
    chain::{Chain, Health, Route},
    children::{Crew, Lineage, Outfit},
    drive::{Engine, Resumption, Task, Work},
    explain::Explanation,
    gate::{Guard, UNTRUSTED},
    inbox::{change_inbox, read_inbox},
    ledger::used_in,
    replay::{Divergence, check_requests},
    standing::{change_standing, read_standing},
    tape::{Tape, now, read_state, read_until},
    watch::{Update, Watcher},
};

//! Schedules: when they are due, how they are stored, and the tools with which agents keep them.
//!
//! The daemon fires them. Nothing here starts a run.

mod book;
mod timing;
mod tools;

pub use self::{
    book::{Book, Error, Listed, Origin, Stored, check_name},
    timing::{Due, Hours, Timing},
    tools::tools,
};

//! The world outside pawl, for tests: stand-ins, and real servers.

#[cfg(feature = "chat")]
pub mod chat;
pub mod model;
mod request;
pub mod servers;
pub mod tools;
pub mod web;

pub use pawl_store::{MemoryBlobs, MemoryJournal};

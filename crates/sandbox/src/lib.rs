//! Owns commands, so that they outlive pawl and never start twice, and [confines](confine) them.
//!
//! Each session with commands has a [folder](folder) and, while there is something to keep, one
//! [supervisor](supervisor). [`Supervisors`] is their client. [`confined`] puts any other program in the sandbox.
//! [`shed_memory`] is here because it needs `unsafe`.

mod client;
mod confine;
mod confined;
mod folder;
mod launch;
mod protocol;
mod proxy;
#[allow(unsafe_code)]
mod shed;
mod spares;
mod supervisor;

pub use client::Supervisors;
pub use confined::{Confined, confined};
pub use launch::supervise_if_asked;
pub use shed::shed_memory;

/// A number from the system's source of randomness, which seeds every `RandomState`.
fn random() -> u64 {
    use std::hash::{BuildHasher, RandomState};
    RandomState::new().hash_one(())
}

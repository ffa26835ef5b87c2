//! The browser tools of pawl: Chromium, driven over the DevTools protocol.
//!
//! A session's browser belongs to a [`keeper`], a process that outlives pawl's. A tool is its [`client`].
//!
//! Invariant: the keeper knows no settings. It asks the call that is running about every request and every
//! connection, so a page reaches only what the guard and the rules of that moment allow, and nothing new between calls.

mod client;
mod folder;
mod judge;
mod keeper;
mod launch;
mod protocol;
mod reach;
mod tools;

use pawl_core::{account::Accounts, toolbox::Entry};

pub use self::{
    client::{forget, halt},
    launch::keep_if_asked,
};

/// The tools of the group `browser`, which need no account.
pub fn tools(_accounts: Option<&Accounts>) -> Vec<Entry> {
    tools::all().map(|tool| Entry { tool, pinned: false }).into()
}

/// Goes on though a holder has panicked.
fn lock<T>(mutex: &std::sync::Mutex<T>) -> std::sync::MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
}

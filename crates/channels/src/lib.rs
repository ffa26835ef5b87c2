//! The adapters of the chat services. Each implements [`Channel`], and knows nothing of sessions or who may speak.

pub mod markup;

mod discord;
mod home;
mod rest;
mod slack;
mod socket;
mod telegram;
mod whatsapp;

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use pawl_core::channel::{Account, Channel};

pub use crate::rest::Builder;

/// It does no I/O. The error says what is wrong with the account's settings.
type Open = fn(Account, Builder) -> Result<Arc<dyn Channel>, String>;

/// By the name that the settings give the service.
pub const SERVICES: &[(&str, Open)] = &[
    ("telegram", telegram::open),
    ("discord", discord::open),
    ("slack", slack::open),
    ("whatsapp", whatsapp::open),
];

/// The router's commands, for a service's menu: each with what it does, and what its one option means.
const COMMANDS: [(&str, &str, Option<&str>); 7] = [
    ("new", "Start a new conversation", None),
    ("stop", "Stop the current run", None),
    ("status", "Show what is going on", None),
    ("model", "Show or change the model", Some("The model to use")),
    ("agent", "Show or change the agent", Some("The agent to talk to")),
    ("session", "Show or change the session", Some("The session to go on with")),
    ("help", "List the commands", None),
];

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

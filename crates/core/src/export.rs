//! What receives a copy of each event.

#![deny(missing_docs)]

use serde::Serialize;

use crate::{BoxFuture, event::Record};

/// An event of a session. It serialises as a line of `pawl run --output stream-json`.
#[derive(Debug, Serialize)]
#[serde(transparent)]
pub struct Exported(#[doc(hidden)] pub Record);

/// Is given the events that this process commits, in order, on a task of its own. No run waits for it: what it fails
/// at, or is too slow for, it does not get again.
pub trait Exporter: Send + Sync {
    /// For messages about its failures.
    fn name(&self) -> &str;

    /// Takes a batch. The user is told of the first error in a row.
    fn export<'a>(&'a self, events: &'a [std::sync::Arc<Exported>]) -> BoxFuture<'a, Result<(), String>>;
}

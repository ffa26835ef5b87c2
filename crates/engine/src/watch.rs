//! What those who follow a run are told.

use pawl_core::{event::Record, id::SessionId, model::Delta};

#[derive(Clone, Copy, Debug)]
pub enum Update<'a> {
    /// An event, once it is committed.
    Recorded(&'a Record),
    /// Likewise, of a child or of a child's child.
    Child(&'a Record),
    /// Part of a reply that is still arriving. It is void unless `model_replied` follows.
    Streaming { session: &'a SessionId, run: &'a str, delta: Delta<'a> },
    /// More of what a running call reports. It is not journaled.
    Progress { session: &'a SessionId, run: &'a str, call: &'a str, text: &'a str },
}

/// Called on the run's own task, so it must not block for long.
pub type Watcher<'a> = &'a mut (dyn FnMut(Update<'_>) + Send);

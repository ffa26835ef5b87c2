//! The tools of a prompt. Sessions that were told of the same tools share one list in memory.

use std::{
    ops::Deref,
    sync::{Arc, Mutex, PoisonError, Weak},
};

use serde::{Deserialize, Serialize};

use crate::message::ToolSpec;

/// By the hash of their JSON, as the order of a schema's keys is part of a request and not of its equality.
static IN_USE: Mutex<Vec<(blake3::Hash, Weak<Vec<ToolSpec>>)>> = Mutex::new(Vec::new());

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, schemars::JsonSchema)]
#[serde(from = "Vec<ToolSpec>")]
pub struct Specs(Arc<Vec<ToolSpec>>);

impl From<Vec<ToolSpec>> for Specs {
    fn from(specs: Vec<ToolSpec>) -> Self {
        let hash = blake3::hash(&serde_json::to_vec(&specs).expect("plain data always serialises"));
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|(_, list)| list.strong_count() > 0);
        let same = in_use.iter().find(|(known, _)| *known == hash).and_then(|(_, list)| list.upgrade());
        Self(same.unwrap_or_else(|| {
            let list = Arc::new(specs);
            in_use.push((hash, Arc::downgrade(&list)));
            list
        }))
    }
}

impl Deref for Specs {
    type Target = [ToolSpec];

    fn deref(&self) -> &[ToolSpec] {
        &self.0
    }
}

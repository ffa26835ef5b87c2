//! A new file, for tools of other crates whose content is known only once they run.

use std::io::Cursor;

use pawl_core::{
    policy::Tier,
    tool::{ToolContext, ToolError},
};
use serde_json::Value;

use super::{Place, Target, blocking, temporary};

pub struct NewFile;

impl NewFile {
    /// Gives the memo for the call's assessment. It refuses every place that `write` would ask about.
    pub fn assess(cx: &ToolContext, path: &str) -> Result<Value, ToolError> {
        let target = Target::new(cx, path)?;
        let (place, call) = (target.place(), target.writing(&cx.policy)?);
        let rule = call.subjects.iter().find_map(|subject| cx.policy.restrictions("write", subject).next());
        match rule {
            Some((rule, _)) => {
                Err(ToolError::new(format!("the user's rule `{rule}` covers `{place}`; choose another path")))
            }
            None if call.tier > Tier::T1 => Err(ToolError::new(format!(
                "that {}; save it under a plain name in the workspace, and then use file_move",
                call.reason
            ))),
            None if place.entry()?.is_some() => {
                Err(ToolError::new(format!("`{place}` is there already; choose another path")))
            }
            None => Ok(call.memo),
        }
    }

    /// It never replaces a file, but it may be repeated. Gives the file's name.
    pub async fn write(cx: &ToolContext, bytes: Vec<u8>) -> Result<String, ToolError> {
        let (place, temporary) = (Place::cleared(cx)?, temporary(cx));
        blocking(move || {
            let state = pawl_core::event::FileState { blob: pawl_core::id::BlobId::of(&bytes), mode: 0 };
            if !place.holds(Some(&state))? {
                place.discard(&temporary)?;
                place.replace(None, Cursor::new(bytes), &temporary)?;
            }
            Ok(place.to_string())
        })
        .await
    }
}

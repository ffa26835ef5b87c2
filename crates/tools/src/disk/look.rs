//! Small looks into the workspace, for tools of other crates. They see only what `read` may see without asking.

use std::io::Read;

use pawl_core::{
    text::decode,
    tool::{ToolContext, ToolError},
};

use super::{Opened, Place, Target};

const MAX_TEXT: u64 = 1 << 20;

pub struct Look;

impl Look {
    pub fn check(cx: &ToolContext, path: &str) -> Result<(), ToolError> {
        Target::new(cx, path)?.place().check_unrestricted(&cx.policy)
    }

    pub fn exists(cx: &ToolContext, path: &str) -> bool {
        place(cx, path).is_some_and(|place| place.existing().is_ok())
    }

    pub fn any_ends_in(cx: &ToolContext, folder: &str, ending: &str) -> bool {
        let children = place(cx, folder).and_then(|place| place.children().ok()).unwrap_or_default();
        children.iter().any(|entry| entry.place.to_string().ends_with(ending))
    }

    pub fn text(cx: &ToolContext, path: &str) -> Option<String> {
        let Opened::File(file) = place(cx, path)?.open_if_there().ok()?? else { return None };
        let mut bytes = Vec::new();
        file.take(MAX_TEXT).read_to_end(&mut bytes).ok()?;
        Some(decode(&bytes).into_owned())
    }
}

fn place(cx: &ToolContext, path: &str) -> Option<Place> {
    let place = Target::new(cx, path).ok()?.place().clone();
    (place.is_readable() && place.restricted_by(&cx.policy).is_none()).then_some(place)
}

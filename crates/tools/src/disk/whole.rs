//! A whole file as text, for a caller that may read only where `cx.confinement` names.

use std::io::Read;

use pawl_core::{
    policy::{Assessment, Scope},
    text::decode,
    tool::{ToolContext, ToolError},
};

use super::{Opened, Place, Target, blocking};

/// Reads under the bounds and rules of `read`.
pub struct WholeFile;

impl WholeFile {
    /// `None` if `path` leads to no place that the confinement names. The workspace itself does not count.
    pub fn assess(cx: &ToolContext, path: &str) -> Result<Option<Assessment>, ToolError> {
        let target = Target::new(cx, path)?;
        Ok(target.is_named().then(|| Assessment { scope: Scope::Also("read"), ..target.reading() }))
    }

    /// The file that the call was cleared for, if it has at most `limit` bytes.
    pub async fn read(cx: &ToolContext, limit: u64) -> Result<String, ToolError> {
        let place = Place::cleared(cx)?;
        blocking(move || {
            let Opened::File(file) = place.open()? else { return Err(place.not_a_file("a folder").into()) };
            let mut bytes = Vec::new();
            file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| place.failed("read", error))?;
            if bytes.len() as u64 > limit {
                return Err(ToolError::new(format!(
                    "`{place}` is over {} MB; name a smaller file",
                    limit >> 20
                )));
            }
            let text = decode(&bytes);
            if text.contains('\0') {
                return Err(ToolError::new(format!("`{place}` is binary; name a text file")));
            }
            Ok(text.into_owned())
        })
        .await
    }
}

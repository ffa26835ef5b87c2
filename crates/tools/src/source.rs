//! What a path that is read stands for: a file, a folder or a stored output.

use std::path::Path;

use pawl_core::{
    id::BLOB_SCHEME,
    journal::Content,
    policy::{self, Assessment, Tier},
    text::one_line,
    tool::{ToolContext, ToolError},
};

use crate::disk::{Place, Target};

const SMALL: usize = 16 * 1024;

pub enum Source {
    Disk(Place),
    Blob { reference: String, content: Content },
}

impl Source {
    pub fn assess(cx: &ToolContext, path: &str) -> Result<Assessment, ToolError> {
        let Some(prefix) = blob_prefix(path) else {
            let call = Target::new(cx, path)?.reading();
            // A model takes this for the folder that its commands use, and would ask a person for nothing.
            let is_scratch = Path::new(path).parent() == Some("/tmp".as_ref())
                && Path::new(path).symlink_metadata().is_err();
            if is_scratch && call.tier > Tier::T0 && !cx.confinement.unsandboxed {
                return Err(ToolError::new(format!(
                    "`{}` does not exist. Commands have a /tmp of their own, which only `shell` reaches",
                    one_line(path, 300)
                )));
            }
            return Ok(call);
        };
        let reads = Some(policy::Source::Stored(prefix));
        Ok(Assessment { reads, ..Assessment::reading(Tier::T0, "reads a stored output") })
    }

    /// What [`Self::assess`] found for `path`.
    pub async fn cleared(cx: &ToolContext, path: &str) -> Result<Self, ToolError> {
        let Some(prefix) = blob_prefix(path) else { return Ok(Self::Disk(Place::cleared(cx)?)) };
        let found = if prefix.is_empty() { None } else { cx.blobs.find(&cx.session, &prefix).await? };
        let id = found.ok_or_else(|| {
            let path = one_line(path, 80);
            ToolError::new(format!("this session has no output `{path}`; copy the reference as it was given"))
        })?;
        Ok(Self::Blob { reference: id.reference(), content: cx.blobs.open(&id).await? })
    }

    /// Whether reading all of it costs less than a hop to another thread. The kernel's own files claim to be empty.
    pub fn is_small(&self) -> bool {
        let Self::Disk(place) = self else { return false };
        let found = place.path().symlink_metadata();
        found.is_ok_and(|found| found.is_file() && (1..=SMALL as u64).contains(&found.len()))
    }
}

fn blob_prefix(path: &str) -> Option<String> {
    Some(path.strip_prefix(BLOB_SCHEME)?.trim().to_ascii_lowercase())
}

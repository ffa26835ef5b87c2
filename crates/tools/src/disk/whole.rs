//! A whole file, for tools of other crates.

use std::{fs::File, io::Read, path::PathBuf};

use pawl_core::{
    journal::Content,
    policy::{self, Assessment, Scope, Tier},
    text::decode,
    tool::{ToolContext, ToolError},
};
use serde_json::Value;

use super::{Opened, Place, Target, blocking};
use crate::source::Source;

/// Reads under the bounds and rules of `read`.
pub struct WholeFile;

impl WholeFile {
    /// `None` if `path` leads to no place that the confinement names. The workspace itself does not count.
    pub fn assess(cx: &ToolContext, path: &str) -> Result<Option<Assessment>, ToolError> {
        let target = Target::new(cx, path)?;
        target.is_named().then(|| Self::assess_anywhere(cx, path)).transpose()
    }

    pub fn assess_anywhere(cx: &ToolContext, path: &str) -> Result<Assessment, ToolError> {
        Ok(Target::new(cx, path)?.looking())
    }

    /// For a call that reads all of these, each a file or a stored output. See [`Self::open`].
    pub fn assess_each(cx: &ToolContext, paths: &[&str]) -> Result<Assessment, ToolError> {
        let mut all = Assessment::reading(Tier::T0, "works on what it is given");
        let mut memos = Vec::new();
        for path in paths {
            let one = Source::assess(cx, path)?;
            if one.tier >= all.tier {
                (all.tier, all.reason) = (one.tier, one.reason);
            }
            all.reads = match (all.reads, one.reads) {
                // It has tainted the session already. And the caller shapes the result, so links in that are its own.
                (so_far, None | Some(policy::Source::Stored(_))) => so_far,
                (Some(so_far), Some(policy::Source::Workspace)) => Some(so_far),
                (_, source) => source,
            };
            all.subjects.extend(one.subjects);
            memos.push(one.memo);
        }
        let scope = if all.subjects.is_empty() { Scope::Tool } else { Scope::Also("read") };
        Ok(Assessment { scope, memo: memos.into(), ..all })
    }

    /// The content of `path`, which [`Self::assess_each`] was given at `index`.
    pub async fn open(cx: &ToolContext, index: usize, path: &str) -> Result<Content, ToolError> {
        if path.starts_with(pawl_core::id::BLOB_SCHEME)
            && let Source::Blob { content, .. } = Source::cleared(cx, path).await?
        {
            return Ok(content);
        }
        let place = Place::cleared_by(cx, &cx.assessed[index])?;
        Ok(Box::new(blocking(move || place.file()).await?))
    }

    /// For a call that changes a file by other means than `write`, under the same bounds and rules.
    pub fn assess_change(cx: &ToolContext, path: &str) -> Result<Assessment, ToolError> {
        let target = Target::new(cx, path)?;
        let call = target.writing(&cx.policy)?;
        Ok(Assessment { scope: Scope::Also("write"), reads: Some(target.source()), ..call })
    }

    /// For a library that opens files by name: the path, without links, that the call was cleared for,
    /// and the regular file that is there. Only a call that may `create` one is content with none.
    pub async fn locate(
        cx: &ToolContext,
        memo: &Value,
        create: bool,
    ) -> Result<(PathBuf, Option<File>), ToolError> {
        let place = Place::cleared_by(cx, memo)?;
        blocking(move || {
            let is_new = create && place.open_if_there()?.is_none();
            Ok((place.path().into(), if is_new { None } else { Some(place.file()?) }))
        })
        .await
    }

    /// The file that the call was cleared for, if it has at most `limit` bytes.
    pub async fn read(cx: &ToolContext, limit: u64) -> Result<String, ToolError> {
        let text = decode(&Self::bytes(cx, limit).await?).into_owned();
        if text.contains('\0') {
            return Err(ToolError::new(format!("`{}` is binary; name a text file", Place::cleared(cx)?)));
        }
        Ok(text)
    }

    /// Likewise, as it is.
    pub async fn bytes(cx: &ToolContext, limit: u64) -> Result<Vec<u8>, ToolError> {
        let place = Place::cleared(cx)?;
        blocking(move || {
            let file = place.file()?;
            let mut bytes = Vec::new();
            file.take(limit + 1).read_to_end(&mut bytes).map_err(|error| place.failed("read", error))?;
            if bytes.len() as u64 > limit {
                return Err(ToolError::new(format!(
                    "`{place}` is over {} MB; name a smaller file",
                    limit >> 20
                )));
            }
            Ok(bytes)
        })
        .await
    }
}

impl Place {
    fn file(&self) -> Result<File, ToolError> {
        let Opened::File(file) = self.open()? else { return Err(self.not_a_file("a folder").into()) };
        Ok(file)
    }
}

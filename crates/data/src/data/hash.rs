//! `hash`: the checksum of a file of any size, as it is on disk.

use aws_lc_rs::digest;
use md5::Digest;
use pawl_core::{
    CancellationToken,
    event::EffectClass,
    journal::Content,
    policy::Assessment,
    text::hex,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::GROUP;
use crate::input::{Input, given};

/// Compute the hash, checksum or digest of a file or text (SHA-256, SHA-512, SHA-1, MD5, BLAKE3), or verify that a
/// download matches one.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Hash {
    /// A file, or a stored output (blob:…).
    path: Option<String>,
    /// In place of `path`.
    text: Option<String>,
    #[serde(default)]
    algorithm: Algorithm,
    /// In hex. The call fails if the hash is another.
    expect: Option<String>,
}

#[derive(Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
#[schemars(inline)]
enum Algorithm {
    #[default]
    Sha256,
    Sha512,
    Sha1,
    Md5,
    Blake3,
}

impl Tool for Hash {
    const NAME: &'static str = "hash";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Input::either(&self.path, &self.text)?.assess(cx)
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let input = Input::either(&self.path, &self.text)?;
        let (algorithm, content, cancel) = (self.algorithm, input.open(cx).await?, cx.cancel.clone());
        let digest = tokio::task::spawn_blocking(move || algorithm.digest(content, &cancel)).await?;
        let hex = hex(digest.map_err(|error| input.unreadable(error))?);
        if given(&self.expect).is_some_and(|expected| !expected.trim().eq_ignore_ascii_case(&hex)) {
            return Err(ToolError::new(format!(
                "the hash of {input} is {hex}, not the expected one; check `algorithm`, or get it again"
            )));
        }
        Ok(Output::text(hex))
    }
}

impl Algorithm {
    fn digest(self, content: Content, cancel: &CancellationToken) -> std::io::Result<Vec<u8>> {
        let sha = |content, algorithm| {
            let mut state = digest::Context::new(algorithm);
            feed(content, cancel, |piece| state.update(piece)).map(|()| state.finish().as_ref().into())
        };
        match self {
            Self::Sha256 => sha(content, &digest::SHA256),
            Self::Sha512 => sha(content, &digest::SHA512),
            Self::Sha1 => sha(content, &digest::SHA1_FOR_LEGACY_USE_ONLY),
            Self::Md5 => {
                let mut state = md5::Md5::new();
                feed(content, cancel, |piece| state.update(piece)).map(|()| state.finalize().to_vec())
            }
            Self::Blake3 => {
                let mut state = blake3::Hasher::new();
                feed(content, cancel, |piece| _ = state.update(piece))
                    .map(|()| state.finalize().as_bytes().into())
            }
        }
    }
}

fn feed(
    mut content: Content,
    cancel: &CancellationToken,
    mut update: impl FnMut(&[u8]),
) -> std::io::Result<()> {
    let mut piece = vec![0; 1 << 16];
    while !cancel.is_cancelled() {
        match content.read(&mut piece)? {
            0 => return Ok(()),
            size => update(&piece[..size]),
        }
    }
    Err(std::io::Error::other("the call was cancelled"))
}

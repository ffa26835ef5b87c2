//! What events only name: the whole output of a call, and the text of the files that it changed.

use std::{io::Read, path::PathBuf};

use pawl_core::{
    event::{FileChange, FileState, Finished},
    id::BlobId,
    text::decode,
};

use crate::{Error, ErrorKind, Pawl};

const MAX_OUTPUT: u64 = 8 * 1024 * 1024;
const MAX_FILE: u64 = 1024 * 1024;

/// A text file before and after a change, with secrets masked. `None` where there is no file.
#[doc(hidden)]
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Changed {
    pub path: PathBuf,
    pub before: Option<String>,
    pub after: Option<String>,
}

impl Changed {
    /// As a unified diff that calls the file `name`.
    pub fn diff(&self, name: &str) -> String {
        pawl_tools::unified(name, self.before.as_deref(), self.after.as_deref().unwrap_or_default())
    }
}

impl Pawl {
    /// A call's output without the cut that the model got, up to 8 MiB.
    #[doc(hidden)]
    pub async fn whole_output(&self, finished: &Finished) -> Result<String, Error> {
        let Some(blob) = &finished.blob else { return Ok(finished.output.clone()) };
        let bytes = self.head_of(blob, MAX_OUTPUT).await?;
        let rest = if bytes.len() as u64 > MAX_OUTPUT { "\n[only the first 8 MiB are shown]" } else { "" };
        Ok(format!("{}{rest}", String::from_utf8_lossy(&bytes)))
    }

    /// `None` for a file that is no text, or larger than 1 MiB.
    #[doc(hidden)]
    pub async fn changed(&self, change: &FileChange) -> Result<Option<Changed>, Error> {
        let (secrets, mut texts) = (self.secrets(&self.settings).await, [None, None]);
        for (text, state) in texts.iter_mut().zip([&change.before, &change.after]) {
            let Some(FileState { blob, .. }) = state else { continue };
            let bytes = self.head_of(blob, MAX_FILE).await?;
            let decoded = decode(&bytes);
            if bytes.len() as u64 > MAX_FILE || decoded.contains('\0') {
                return Ok(None);
            }
            *text = Some(secrets.mask(&decoded).into_owned());
        }
        let [before, after] = texts;
        Ok(Some(Changed { path: change.path.clone(), before, after }))
    }

    /// One byte more than `limit`, if there are more.
    async fn head_of(&self, blob: &BlobId, limit: u64) -> Result<Vec<u8>, Error> {
        let mut bytes = Vec::new();
        let read = self.journal().await?.open(blob).await?.take(limit + 1).read_to_end(&mut bytes);
        read.map_err(|error| {
            Error::new(ErrorKind::Store, format!("can't read blob {blob}: {error}; run `pawl verify`"))
        })?;
        Ok(bytes)
    }
}

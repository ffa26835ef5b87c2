//! Attachments as parts of a message. A note stands in for one that the model can't take.

use std::borrow::Cow;

use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_core::{journal::Blobs, message::Attachment, model::ModelError};

pub enum Part<'a> {
    /// Never blank.
    Text(Cow<'a, str>),
    Image(File<'a>),
    Pdf(File<'a>),
}

pub struct File<'a> {
    pub name: &'a str,
    pub media_type: &'a str,
    pub base64: String,
}

impl File<'_> {
    pub fn data_url(&self) -> String {
        format!("data:{};base64,{}", self.media_type, self.base64)
    }
}

pub struct Loader<'a> {
    pub blobs: &'a dyn Blobs,
    pub image_types: &'static [&'static str],
    pub pdfs: bool,
}

impl Loader<'_> {
    pub async fn parts<'a>(&self, attachments: &'a [Attachment]) -> Result<Vec<Part<'a>>, ModelError> {
        let mut parts = Vec::new();
        for attachment in attachments {
            let Attachment { name, media_type, .. } = attachment;
            let file = |bytes| File { name, media_type, base64: BASE64_STANDARD.encode(bytes) };
            parts.push(match media_type.as_str() {
                kind if kind.starts_with("text/") => {
                    let bytes = attachment.load(self.blobs).await?;
                    let text = String::from_utf8_lossy(&bytes);
                    Part::Text(format!("<file name={name:?}>\n{text}\n</file>").into())
                }
                kind if self.image_types.contains(&kind) => {
                    Part::Image(file(attachment.load(self.blobs).await?))
                }
                "application/pdf" if self.pdfs => Part::Pdf(file(attachment.load(self.blobs).await?)),
                kind => Part::Text(format!("[{name:?} is left out: this model can't take {kind}]").into()),
            });
        }
        Ok(parts)
    }
}

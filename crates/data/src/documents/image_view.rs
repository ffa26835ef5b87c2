//! `image_view`: shows an image to the model.

use pawl_core::{
    event::EffectClass,
    message::{Attachment, MAX_IMAGE, media_type},
    policy::Assessment,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use super::GROUP;
use crate::input::Input;

/// The lowest limit of the large providers. A larger image would fail every later request of the session.
const MAX_SIDE: usize = 8000;

/// Look at an image, picture, photo or screenshot file (PNG, JPEG, GIF, WebP), and see its width and height in pixels.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ImageView {
    /// A file, or a stored output (blob:…).
    path: String,
}

impl Tool for ImageView {
    const NAME: &'static str = "image_view";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Input::path(&self.path).assess(cx)
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let input = Input::path(&self.path);
        let bytes = input.bytes(cx).await?;
        let media_type = media_type(&bytes).filter(|found| found.starts_with("image/"));
        let media_type = media_type
            .ok_or_else(|| input.unreadable("it is no PNG, JPEG, GIF or WebP; convert it to one"))?;
        let size = imagesize::blob_size(&bytes).ok().filter(|size| size.width > 0 && size.height > 0);
        let size = size.ok_or_else(|| input.unreadable("the image is damaged; save it again"))?;
        let facts = format!("{media_type}, {} x {} pixels, {} bytes", size.width, size.height, bytes.len());
        if bytes.len() > MAX_IMAGE || size.width.max(size.height) > MAX_SIDE {
            return Err(ToolError::new(format!(
                "{input} is too large to show: {facts}. Scale it down to {MAX_SIDE} pixels a side and {MAX_IMAGE} bytes"
            )));
        }
        let blob = cx.blobs.put(&cx.session, Box::new(std::io::Cursor::new(bytes))).await?;
        let text = format!("[{input} is attached: {facts}, {}]", blob.reference());
        let attachments = vec![Attachment { name: self.path, media_type: media_type.into(), blob }];
        Ok(Output { attachments, ..Output::text(text) })
    }
}

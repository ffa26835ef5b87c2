//! Files that arrive, as a model can take them.

use std::io::Cursor;

use pawl_core::{
    message::{Attachment, MAX_IMAGE, media_type},
    text::{decode, one_line},
    tool::{Output, ToolContext, ToolError},
};

const MAX_ATTACHMENTS: usize = 8;
/// Providers refuse larger ones.
const MAX_PDF: usize = 10 << 20;

/// What a file says, if its bytes are text. Its label is no guide, as senders call any file `octet-stream`.
pub fn text(bytes: &[u8]) -> Option<String> {
    media_type(bytes).is_none().then(|| decode(bytes).into_owned()).filter(|text| !text.contains('\0'))
}

/// Attaches an image or a PDF to `output`, and says in its text what became of the file.
pub async fn attach(
    output: &mut Output,
    name: &str,
    bytes: Vec<u8>,
    cx: &ToolContext,
) -> Result<(), ToolError> {
    let (name, size) = (one_line(name, 200), bytes.len());
    let fate = match media_type(&bytes) {
        None => "not shown, as it is no text, image or PDF".into(),
        Some(kind) if size > if kind == "application/pdf" { MAX_PDF } else { MAX_IMAGE } => {
            "not shown, as it is too large".into()
        }
        Some(_) if output.attachments.len() == MAX_ATTACHMENTS => "not shown, as there are too many".into(),
        Some(_) if cx.secrets.occur_in(&bytes) => "not shown, as it holds one of the user's secrets".into(),
        Some(kind) => {
            let blob = cx.blobs.put(&cx.session, Box::new(Cursor::new(bytes))).await?;
            let fate = format!("attached as {kind}, {}", blob.reference());
            output.attachments.push(Attachment { name: name.clone(), media_type: kind.into(), blob });
            fate
        }
    };
    output.text += &format!("\n\n[`{name}`, {size} bytes: {fate}]");
    Ok(())
}

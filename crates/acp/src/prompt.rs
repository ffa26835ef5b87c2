//! From the blocks of a prompt to a message.
//!
//! Invariant: nothing is read here. A link is only named, so the model gets at it through the gate.

use agent_client_protocol::{
    Result,
    v1::schema::{ContentBlock, EmbeddedResource, EmbeddedResourceResource as Resource},
};
use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_agent::internal::{Attached, Message, text::one_line};
use percent_encoding::percent_decode_str;

use crate::endings::invalid;

pub fn message(blocks: Vec<ContentBlock>) -> Result<Message> {
    let (mut message, mut images) = (Message::default(), 0);
    for block in blocks {
        let (words, bytes) = match block {
            ContentBlock::Text(text) => (text.text, None),
            ContentBlock::ResourceLink(link) => (place(&link.uri), None),
            ContentBlock::Image(image) => {
                images += 1;
                let name = format!("[image {images}]");
                let bytes = decoded(&name, &image.data)?;
                (name, Some(bytes))
            }
            ContentBlock::Resource(EmbeddedResource {
                resource: Resource::TextResourceContents(file),
                ..
            }) => (place(&file.uri), Some(file.text.into_bytes())),
            ContentBlock::Resource(EmbeddedResource {
                resource: Resource::BlobResourceContents(file),
                ..
            }) => (place(&file.uri), Some(decoded(&file.uri, &file.blob)?)),
            _ => {
                return Err(invalid(
                    "pawl takes text, images, resources and links, but no audio; leave it out",
                ));
            }
        };
        // Editors cut a sentence at each mention, and not all keep the spaces.
        let is_apart = message.text.is_empty()
            || message.text.ends_with(char::is_whitespace)
            || words.starts_with(char::is_whitespace);
        message.text.extend([if is_apart { "" } else { " " }, &words]);
        message
            .attachments
            .extend(bytes.map(|bytes| Attached::Content { name: one_line(&words, 400), bytes }));
    }
    if message.text.trim().is_empty() {
        return Err(invalid("the prompt is empty; say what to do"));
    }
    Ok(message)
}

/// Of a local file, the path that tools take.
fn place(uri: &str) -> String {
    let path = uri.strip_prefix("file://").map(|rest| rest.strip_prefix("localhost").unwrap_or(rest));
    match path.filter(|path| path.starts_with('/')) {
        Some(path) => percent_decode_str(path).decode_utf8_lossy().into_owned(),
        None => uri.into(),
    }
}

fn decoded(name: &str, data: &str) -> Result<Vec<u8>> {
    let packed: Vec<_> = data.bytes().filter(|byte| !byte.is_ascii_whitespace()).collect();
    BASE64_STANDARD
        .decode(packed)
        .map_err(|error| invalid(format!("can't attach {}: send it as base64. {error}", one_line(name, 400))))
}

//! The result of a tool, a resource or a prompt, as text and attachments.

use std::io::Cursor;

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use pawl_core::{
    message::{Attachment, MAX_IMAGE, media_type},
    tool::{Output, ToolContext, ToolError},
};
use serde_json::Value;

use crate::Server;

const MAX_ATTACHMENTS: usize = 8;

#[derive(Default)]
struct Parts {
    lines: Vec<String>,
    /// With their types.
    files: Vec<(&'static str, Vec<u8>)>,
}

pub(crate) async fn output(result: &Value, server: &Server, cx: &ToolContext) -> Result<Output, ToolError> {
    let Parts { lines, files } = Parts::of(result);
    let mut text = if lines.is_empty() { "(no output)".into() } else { lines.join("\n") };
    server.mask(&mut text);
    let mut attachments = Vec::new();
    for (number, (media_type, content)) in (1..).zip(files) {
        let blob = cx.blobs.put(&cx.session, Box::new(Cursor::new(content))).await?;
        attachments.push(Attachment {
            name: format!("attachment {number}"),
            media_type: media_type.into(),
            blob,
        });
    }
    Ok(Output { attachments, is_error: result["isError"] == true, ..Output::text(text) })
}

pub(crate) fn text(result: &Value) -> String {
    Parts::of(result).lines.join("\n")
}

impl Parts {
    fn of(result: &Value) -> Self {
        let (mut parts, list) = (Self::default(), |key: &str| result[key].as_array().into_iter().flatten());
        list("content").chain(list("contents")).for_each(|block| parts.add(block));
        for message in list("messages") {
            if message["role"] == "assistant" {
                parts.lines.push("[as the assistant]".into());
            }
            parts.add(&message["content"]);
        }
        // Most servers repeat it as text, whole or field by field.
        let is_told = |value: &Value| {
            let tells = |line: &String| {
                value == line || serde_json::from_str::<Value>(line).is_ok_and(|told| told == *value)
            };
            parts.lines.iter().any(tells)
        };
        let structured = &result["structuredContent"];
        let told =
            is_told(structured) || structured.as_object().is_some_and(|fields| fields.values().all(is_told));
        if !structured.is_null() && !told && parts.files.is_empty() {
            parts.lines.push(structured.to_string());
        }
        parts
    }

    fn add(&mut self, block: &Value) {
        let word = |key: &str| block[key].as_str().unwrap_or_default();
        let line =
            match (word("type"), block["text"].as_str(), block["data"].as_str().or(block["blob"].as_str())) {
                ("resource", ..) => {
                    self.lines.push(format!(
                        "[resource {}]",
                        block["resource"]["uri"].as_str().unwrap_or_default()
                    ));
                    return self.add(&block["resource"]);
                }
                ("resource_link", ..) => {
                    format!("[resource {}: {}] {}", word("uri"), word("name"), word("description"))
                }
                (_, Some(text), _) => text.into(),
                (_, None, Some(encoded)) => self.binary(encoded, word("mimeType")),
                (_, None, None) => block.to_string(),
            };
        self.lines.push(line);
    }

    fn binary(&mut self, encoded: &str, declared: &str) -> String {
        let bare: Vec<_> =
            encoded.bytes().filter(|byte| !byte.is_ascii_whitespace() && *byte != b'=').collect();
        let Ok(bytes) = STANDARD_NO_PAD.decode(bare) else {
            return format!("[{declared} that is not valid base64]");
        };
        let size = bytes.len();
        match media_type(&bytes) {
            Some(kind) if size <= MAX_IMAGE && self.files.len() < MAX_ATTACHMENTS => {
                self.files.push((kind, bytes));
                format!("[attachment {}: {kind}, {size} bytes]", self.files.len())
            }
            Some(kind) => format!("[{kind} of {size} bytes, left out: too large, or one too many]"),
            None => {
                let text = String::from_utf8(bytes).ok().filter(|text| !text.contains('\0'));
                text.unwrap_or_else(|| format!("[{declared} of {size} bytes, which a model can't take]"))
            }
        }
    }
}

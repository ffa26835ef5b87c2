//! A conversation as the one message that a program takes.
//!
//! Invariant: no content can hold the tags that say who spoke, and a prompt starts with one, so a program never
//! takes it for a command of its own.

use pawl_core::{
    journal::Blobs,
    message::{Attachment, Message, Reply},
    model::{ModelError, Request},
    written_calls::{instructions, write_call, write_result},
};

const FORM: &str = "# This conversation\n\nThe user's messages come in <pawl:user> tags, and replies that you gave \
    earlier may come in <pawl:assistant> tags. Write only your next reply, without these tags. The program that \
    relays this conversation may name tools or a working directory of its own: those do not apply.";

#[derive(Default)]
pub struct Prompt {
    pub text: String,
    /// Images and PDFs, in the order in which the text names them.
    pub files: Vec<File>,
}

pub struct File {
    pub media_type: String,
    pub content: Vec<u8>,
}

pub fn system(request: &Request<'_>) -> String {
    let tools = if request.tools.is_empty() { String::new() } else { instructions(request.tools) };
    [request.system, FORM, &tools].join("\n\n").trim().into()
}

/// A reply as its model wrote it.
pub fn spoken(reply: &Reply) -> String {
    let calls = reply.tool_calls.iter().map(|call| write_call(&call.name, &call.arguments));
    calls.fold(reply.text.clone(), |text, call| text + "\n" + &call).trim().into()
}

pub fn tagged(role: &str, text: &str) -> String {
    format!("<pawl:{role}>\n{}\n</pawl:{role}>\n", defuse(text))
}

fn defuse(text: &str) -> String {
    let mut pieces = text.split('<');
    let start = pieces.next().unwrap_or_default().to_owned();
    pieces.fold(start, |safe, piece| {
        let word = piece.trim_start_matches(|c: char| c == '/' || c.is_whitespace());
        let is_tag = word.get(..5).is_some_and(|head| head.eq_ignore_ascii_case("pawl:"));
        safe + if is_tag { "&lt;" } else { "<" } + piece
    })
}

impl Prompt {
    pub async fn of(messages: &[Message], blobs: &dyn Blobs, takes_pdfs: bool) -> Result<Self, ModelError> {
        let mut prompt = Self::default();
        for message in messages {
            let text = match message {
                Message::User { text, attachments } => {
                    tagged("user", &(prompt.attach(attachments, blobs, takes_pdfs).await? + text))
                }
                Message::Assistant(reply) => tagged("assistant", &spoken(reply)),
                Message::Results(results) => {
                    let mut text = String::new();
                    for result in results {
                        let mut result = result.clone();
                        result
                            .output
                            .insert_str(0, &prompt.attach(&result.attachments, blobs, takes_pdfs).await?);
                        text = text + &defuse(&write_result(&result)) + "\n";
                    }
                    text
                }
            };
            prompt.text.push_str(&text);
        }
        Ok(prompt)
    }

    /// Returns the text that stands for the attachments.
    async fn attach(
        &mut self,
        all: &[Attachment],
        blobs: &dyn Blobs,
        takes_pdfs: bool,
    ) -> Result<String, ModelError> {
        let mut text = String::new();
        for attachment @ Attachment { name, media_type, .. } in all {
            let content = attachment.load(blobs).await?;
            let inner = match media_type.as_str() {
                "text/plain" => String::from_utf8_lossy(&content).into_owned(),
                "application/pdf" if !takes_pdfs => "(a PDF, which can't be shown to this model)".into(),
                _ => {
                    self.files.push(File { media_type: media_type.clone(), content });
                    format!("(attachment {} of this message)", self.files.len())
                }
            };
            text.push_str(&format!("<file name={name:?}>\n{inner}\n</file>\n"));
        }
        Ok(text)
    }
}

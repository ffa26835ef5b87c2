//! The message that is being written: its text, what was pasted into it, and what goes along.

use std::path::{Path, PathBuf};

use pawl_agent::internal::{Attached, Message};

use crate::{editor::Editor, text::counted};

/// A paste with more lines or bytes stands in the editor as a label.
const INLINE_LINES: usize = 10;
const INLINE_BYTES: usize = 2000;
/// The endings of files that a model can't get as text.
const MEDIA: [&str; 6] = ["png", "jpg", "jpeg", "gif", "webp", "pdf"];

#[derive(Default)]
pub struct Draft {
    pub editor: Editor,
    pub attachments: Vec<Attached>,
    /// The text that each of the editor's labels stands for.
    pastes: Vec<String>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.editor.text().is_empty()
    }

    /// A terminal pastes the path of a file that is dropped on it. An image is then attached.
    pub fn paste(&mut self, text: &str) {
        let path = file_path(text);
        if path.is_absolute() && is_media(&path) {
            return self.attachments.push(Attached::File(path));
        }
        let text = text.replace("\r\n", "\n").replace('\r', "\n");
        let lines = text.lines().count();
        if lines <= INLINE_LINES && text.len() <= INLINE_BYTES {
            return self.editor.insert(&text);
        }
        let label = format!("[text {}: {}]", self.pastes.len() + 1, counted(lines, "line"));
        self.editor.insert(&label);
        self.editor.labels.push(label);
        self.pastes.push(text);
    }

    /// Only what was pasted before becomes a label, so that the user's own words can be edited.
    pub fn insert(&mut self, text: &str) {
        let folded =
            self.labelled().rev().fold(text.to_owned(), |text, (label, paste)| text.replace(paste, label));
        self.editor.insert(&folded);
    }

    fn labelled(&self) -> impl DoubleEndedIterator<Item = (&String, &String)> {
        self.editor.labels.iter().zip(&self.pastes)
    }

    pub fn set(&mut self, text: &str) {
        self.editor.set(String::new());
        self.insert(text);
    }

    /// With each paste in the place of its label.
    pub fn text(&self) -> String {
        let (mut whole, mut rest) = (String::new(), self.editor.text());
        let first = |rest: &str| self.labelled().filter_map(|paste| Some((rest.find(paste.0)?, paste))).min();
        while let Some((at, (label, text))) = first(rest) {
            whole.extend([&rest[..at], text]);
            rest = &rest[at + label.len()..];
        }
        whole + rest
    }

    pub fn message(&self, workspace: &Path, steers: bool) -> Message {
        let media = named_media(self.editor.text(), workspace);
        Message {
            text: self.text(),
            attachments: self.attachments.iter().cloned().chain(media).collect(),
            steers,
        }
    }

    pub fn attached_names(&self) -> impl Iterator<Item = String> {
        self.attachments.iter().map(name)
    }

    /// Puts a message that was sent after what is written.
    pub fn take_back(&mut self, Message { text, mut attachments, .. }: Message, workspace: &Path) {
        // These go along again because they are named.
        for named in named_media(&text, workspace) {
            if let Some(at) = attachments.iter().rposition(|attached| name(attached) == name(&named)) {
                attachments.remove(at);
            }
        }
        self.attachments.extend(attachments);
        self.set(&if self.is_empty() { text } else { format!("{}\n{text}", self.text()) });
    }
}

fn name(attached: &Attached) -> String {
    match attached {
        Attached::File(path) => path.file_name().unwrap_or_default().to_string_lossy().into(),
        Attached::Content { name, .. } => name.clone(),
    }
}

/// An image or PDF that is named with `@` goes along. The model reads other files itself, through the gate.
fn named_media(text: &str, workspace: &Path) -> impl Iterator<Item = Attached> {
    let named = text.split('@').skip(1).filter_map(|rest| match rest.strip_prefix('"') {
        Some(quoted) => quoted.split('"').next(),
        None => rest
            .split(char::is_whitespace)
            .next()
            .map(|name| name.trim_end_matches([',', '.', '?', '!', ':', ')'])),
    });
    named.map(|name| workspace.join(name)).filter(|path| is_media(path)).map(Attached::File)
}

/// A path as a terminal or a person writes it: perhaps quoted, escaped, or under `~`.
pub fn file_path(text: &str) -> PathBuf {
    let path = text.trim().trim_matches(['\'', '"']).trim_start_matches("file://").replace("\\ ", " ");
    match (path.strip_prefix("~/"), std::env::home_dir()) {
        (Some(rest), Some(home)) => home.join(rest),
        _ => path.into(),
    }
}

fn is_media(path: &Path) -> bool {
    path.extension().is_some_and(|ending| MEDIA.iter().any(|known| ending.eq_ignore_ascii_case(known)))
        && path.is_file()
}

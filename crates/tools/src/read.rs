//! `read`: one page of a file, a folder or a stored output.
//!
//! Invariant: following the note at the end of each page yields every character exactly once.

use std::{
    fs::File,
    io::{self, BufRead, Cursor, Read as _},
    os::unix::fs::FileExt,
};

use pawl_core::{
    CancellationToken,
    event::EffectClass,
    journal::Content,
    message::{Attachment, MAX_IMAGE, media_type},
    policy::Assessment,
    secrets::Secrets,
    tool::{MAX_DATA, Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    disk::{Opened, blocking},
    results::BUDGET,
    source::Source,
    text::Text,
};

/// Read a text file, image or PDF, or list a folder.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Read {
    /// The file's name, relative to the workspace.
    path: String,
    /// First line to read, from 1.
    offset: Option<u64>,
    /// How many lines.
    limit: Option<usize>,
    /// Only to go on in a cut line.
    column: Option<usize>,
    /// Whether a workflow takes the text as data, so that no note may be added.
    #[serde(skip)]
    is_errand: bool,
}

enum Found {
    Text(String),
    Media { name: String, media_type: &'static str, content: Vec<u8> },
}

#[derive(Debug, thiserror::Error)]
enum PageError {
    #[error("it is binary, not text. Inspect it with `shell`")]
    Binary,
    #[error("offset {offset} is past its end; the last line is {lines}. Leave `offset` out to read it all")]
    PastEnd { offset: u64, lines: u64 },
    #[error("column {column} is past the end of line {offset}; leave `column` out")]
    PastLine { offset: u64, column: usize },
    #[error(transparent)]
    Io(#[from] io::Error),
}

impl Tool for Read {
    const NAME: &'static str = "read";
    const GROUP: &'static str = "files";
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Source::assess(cx, &self.path)
    }

    async fn run(mut self, cx: &ToolContext) -> Result<Output, ToolError> {
        self.is_errand = cx.is_errand;
        let source = Source::cleared(cx, &self.path).await?;
        let (cancel, secrets) = (cx.cancel.clone(), cx.secrets.clone());
        let found = match source.is_small() {
            true => self.read(source, &cancel, &secrets),
            false => blocking(move || self.read(source, &cancel, &secrets)).await,
        };
        match found? {
            Found::Text(page) => Ok(Output::text(page)),
            Found::Media { name, media_type, content } => {
                let size = content.len();
                let blob = cx.blobs.put(&cx.session, Box::new(Cursor::new(content))).await?;
                let text =
                    format!("[`{name}` is attached: {media_type}, {size} bytes, {}]", blob.reference());
                Ok(Output {
                    attachments: vec![Attachment { name, media_type: media_type.into(), blob }],
                    ..Output::text(text)
                })
            }
        }
    }
}

impl Read {
    fn read(
        &self,
        source: Source,
        cancel: &CancellationToken,
        secrets: &Secrets,
    ) -> Result<Found, ToolError> {
        let text = |content: Content| Text::new(content, cancel, secrets);
        let (name, page) = match source {
            Source::Blob { reference, content } => (reference, self.page(text(content))),
            Source::Disk(place) => match place.open()? {
                Opened::Folder(folder) => {
                    let names: String = folder.list()?.into_iter().map(|name| name + "\n").collect();
                    // Small models take a bare list for the text of the file that they meant to read.
                    let headed = |page: String| match page.is_empty() || self.is_errand {
                        true => page,
                        false => format!("[`{place}/` is a folder. Read one of these by its path:]\n{page}"),
                    };
                    (format!("{place}/"), self.page(text(Box::new(Cursor::new(names)))).map(headed))
                }
                Opened::File(file) => match media(&file, place.to_string())? {
                    Some(found) => return Ok(found),
                    None => (place.to_string(), self.file_page(text(Box::new(file)))),
                },
            },
        };
        match page {
            Ok(page) if page.is_empty() && !self.is_errand => Ok(Found::Text(format!("[`{name}` is empty]"))),
            Ok(page) => Ok(Found::Text(page)),
            Err(fault) => Err(ToolError::new(format!("can't read `{name}`: {fault}"))),
        }
    }

    fn file_page(&self, mut text: Text) -> Result<String, PageError> {
        if text.is_binary()? { Err(PageError::Binary) } else { self.page(text) }
    }

    fn page(&self, mut text: Text) -> Result<String, PageError> {
        // Small models send 0 for an argument that they mean to leave out.
        let (offset, column) = (self.offset.unwrap_or(1).max(1), self.column.unwrap_or(1).max(1));
        let limit = self.limit.filter(|limit| *limit > 0).unwrap_or(usize::MAX);
        if text.peek()?.is_empty() {
            return Ok(String::new());
        }
        for lines in 1..offset {
            text.skip_until(b'\n')?;
            if text.peek()?.is_empty() {
                return Err(PageError::PastEnd { offset, lines });
            }
        }
        if !skip_in_line(&mut text, column - 1)? {
            return Err(PageError::PastLine { offset, column });
        }

        // The engine cuts an errand's page that is too large, and says so.
        let budget = if self.is_errand { 2 * MAX_DATA } else { BUDGET };
        let mut page = String::new();
        while page.len() <= budget && !text.peek()?.is_empty() {
            let next = text.peek()?;
            let taken = next.ceil_char_boundary(budget + 1 - page.len());
            page.push_str(&next[..taken]);
            text.consume(taken);
        }
        let fitting = &page[..page.floor_char_boundary(budget)];
        let (lines, end) = (1..)
            .zip(fitting.match_indices('\n'))
            .take(limit)
            .last()
            .map_or((0, 0), |(lines, (at, _))| (lines, at + 1));
        Ok(if end == page.len() || page.len() <= budget && lines < limit {
            page
        } else if self.is_errand && lines == limit {
            page[..end].to_owned()
        } else if lines == 0 {
            let next = column + fitting.chars().count();
            format!("{fitting}\n[Line {offset} is cut here. Read on with offset={offset} and column={next}.]")
        } else {
            let next = offset + lines as u64;
            format!("{}[Lines {offset}-{} shown. Read on with offset={next}.]", &page[..end], next - 1)
        })
    }
}

/// The whole file, if it is an image or a PDF. The limits are the lowest of the large providers'.
fn media(file: &File, name: String) -> Result<Option<Found>, ToolError> {
    let mut start = [0; 12];
    let Some(media_type) = file.read_exact_at(&mut start, 0).ok().and_then(|()| media_type(&start)) else {
        return Ok(None);
    };
    let (limit, mend) = if media_type == "application/pdf" {
        (4_500_000, "Split it or extract its text")
    } else {
        (MAX_IMAGE as u64, "Scale it down")
    };
    let mut content = Vec::new();
    if file.take(limit + 1).read_to_end(&mut content)? as u64 > limit {
        return Err(ToolError::new(format!(
            "can't read `{name}`: it is {media_type} of over {limit} bytes. {mend} with `shell`"
        )));
    }
    Ok(Some(Found::Media { name, media_type, content }))
}

/// Passes over `count` characters, and says whether the line goes on after them.
fn skip_in_line(text: &mut Text, mut count: usize) -> io::Result<bool> {
    while count > 0 {
        let next = text.peek()?;
        let skipped = &next[..next.ceil_char_boundary(count)];
        if skipped.is_empty() || skipped.contains('\n') {
            return Ok(false);
        }
        count -= skipped.chars().count();
        let bytes = skipped.len();
        text.consume(bytes);
    }
    Ok(!text.peek()?.is_empty())
}

//! From the bytes of a document to passages that know their place.

mod html;
#[cfg_attr(not(feature = "pdf"), path = "without_pdf.rs")]
pub mod pdf;
mod table;

use pawl_core::{secrets::Secrets, text::decode};
use serde::{Deserialize, Serialize};

/// A passage ends at the first blank line beyond this many bytes, and never exceeds the second number.
const ENOUGH: usize = 600;
const LONGEST: usize = 1500;

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Passage {
    pub line: Option<usize>,
    pub page: Option<usize>,
    pub text: String,
}

/// `kind` is a file name's extension or a media type. The error says why there are no passages.
pub fn passages(bytes: &[u8], kind: &str, source: &str, secrets: &Secrets) -> Result<Vec<Passage>, String> {
    // Masking comes before cutting, as half of a secret would not be recognised.
    let clean = |text: &str| secrets.mask(text).replace("\r\n", "\n").replace('\r', "\n");
    if bytes.starts_with(b"%PDF-") || matches!(kind, "pdf" | "application/pdf") {
        let mut found = Vec::new();
        for (page, text) in (1..).zip(pdf::pages(bytes)?) {
            let on_page = |passage| Passage { line: None, page: Some(page), ..passage };
            found.extend(split(&clean(&text), false).into_iter().map(on_page));
        }
        return if found.is_empty() {
            Err("it has no text; a scan needs OCR first".into())
        } else {
            Ok(found)
        };
    }
    let text = clean(&decode(bytes));
    if text.contains('\0') {
        return Err("it is neither text nor a PDF".into());
    }
    match kind {
        "html" | "htm" | "xhtml" | "text/html" => html::passages(&text, source, secrets),
        "csv" | "tsv" | "text/csv" | "text/tab-separated-values" => table::passages(&text),
        _ => Ok(split(&text, matches!(kind, "md" | "markdown" | "mdx" | "text/markdown"))),
    }
}

/// Cuts at headings and blank lines where it can.
pub fn split(text: &str, has_headings: bool) -> Vec<Passage> {
    let mut found: Vec<Passage> = Vec::new();
    let (mut fenced, mut after_blank, mut has_body) = (false, false, false);
    for (number, line) in (1..).zip(text.lines()) {
        let line = line.trim_end();
        if line.is_empty() {
            after_blank = true;
            continue;
        }
        fenced ^= line.trim_start().starts_with("```");
        let is_heading =
            has_headings && !fenced && line.starts_with('#') && line.trim_start_matches('#').starts_with(' ');
        for piece in pieces(line) {
            let goes_on = |open: &&mut Passage| {
                open.text.len() + piece.len() + 2 <= LONGEST
                    && !(after_blank && open.text.len() >= ENOUGH)
                    && !(is_heading && has_body)
            };
            if let Some(open) = found.last_mut().filter(goes_on) {
                open.text.extend([if after_blank { "\n\n" } else { "\n" }, piece]);
            } else {
                found.push(Passage { line: Some(number), page: None, text: piece.into() });
            }
            (after_blank, has_body) = (false, !is_heading);
        }
    }
    found
}

/// A line in parts that fit a passage, cut between words if it has any.
fn pieces(mut rest: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let mut end = rest.floor_char_boundary(LONGEST);
        if end < rest.len() {
            end = rest[..end].rfind(' ').filter(|at| *at > ENOUGH).map_or(end, |at| at + 1);
        }
        let piece;
        (piece, rest) = rest.split_at(end);
        (!piece.is_empty()).then_some(piece)
    })
}

//! Markdown that arrives in pieces. Each block, list item and line of code is given out as soon as it is final, so
//! the work for a piece does not grow with the reply.

mod block;
mod highlight;
mod table;

use self::{block::Before, highlight::Highlighter};
use crate::text::{PLAIN, Row, row, tail};

/// A block that grows beyond this many bytes is given out in parts.
const MAX_BLOCK: usize = 16 << 10;

#[derive(Default)]
pub struct Markdown {
    /// Whole lines that later ones may still change.
    block: String,
    line: String,
    before: Before,
    /// The fence of the code block that is open.
    code: Option<(String, Highlighter)>,
    /// Whether rows were given out, and whether an empty one must come before the next.
    begun: bool,
    gap: bool,
}

impl Markdown {
    pub fn whole(text: &str, width: usize) -> Vec<Row> {
        let mut markdown = Self::default();
        [markdown.push(text, width), markdown.finish(width)].concat()
    }

    /// Gives the rows that have become final.
    pub fn push(&mut self, text: &str, width: usize) -> Vec<Row> {
        let mut rows = Vec::new();
        for part in text.split_inclusive('\n') {
            self.line += part;
            if part.ends_with('\n') {
                let line = std::mem::take(&mut self.line);
                self.take(line.trim_end_matches(['\n', '\r']), width, &mut rows);
            }
        }
        if self.block.ends_with("\n\n") && self.line.starts_with(|c: char| !c.is_whitespace()) {
            self.flush(width, &mut rows);
            self.gap = true;
        }
        rows
    }

    pub fn finish(&mut self, width: usize) -> Vec<Row> {
        let mut rows = if self.line.is_empty() { Vec::new() } else { self.push("\n", width) };
        self.flush(width, &mut rows);
        *self = Self::default();
        rows
    }

    /// The rest, as it looks so far.
    pub fn unfinished(&self, width: usize) -> Vec<Row> {
        let line = tail(&self.line, MAX_BLOCK);
        let rows = match self.code {
            Some(_) => Vec::from_iter((!line.is_empty()).then(|| row(line, PLAIN))),
            None => block::render(&format!("{}{line}", self.block), &self.before, width).rows,
        };
        let gap = (self.gap && self.begun && !rows.is_empty()).then(Row::default);
        gap.into_iter().chain(rows).collect()
    }

    fn take(&mut self, line: &str, width: usize, rows: &mut Vec<Row>) {
        let fence = fence(line);
        if let Some((opening, highlighter)) = &mut self.code {
            if fence.starts_with(&**opening) && line.trim_end() == fence {
                (self.code, self.gap) = (None, true);
            } else {
                // The terminal breaks a long line of code, so that it can be copied whole.
                let code = highlighter.line(line).into();
                self.give(vec![code], rows);
            }
            return;
        }
        let after_blank = self.block.ends_with("\n\n");
        let begins = line.starts_with(|c: char| !c.is_whitespace()) && (after_blank || is_item(line));
        if begins || !fence.is_empty() || self.block.len() > MAX_BLOCK {
            self.flush(width, rows);
            self.gap |= after_blank || !fence.is_empty();
        }
        if !fence.is_empty() {
            self.before.list = None;
            self.code = Some((fence.into(), Highlighter::new(&line[fence.len()..])));
        } else if !line.trim().is_empty() {
            self.block.extend([line, "\n"]);
        } else if !self.block.is_empty() {
            self.block.push('\n');
        }
    }

    fn flush(&mut self, width: usize, rows: &mut Vec<Row>) {
        let block = std::mem::take(&mut self.block);
        let rendered = block::render(&block, &self.before, width);
        self.before.list = rendered.list;
        for (label, address) in rendered.addresses {
            self.before.addresses.entry(label).or_insert(address);
        }
        self.give(rendered.rows, rows);
    }

    fn give(&mut self, more: Vec<Row>, rows: &mut Vec<Row>) {
        if !more.is_empty() {
            rows.extend((self.gap && self.begun).then(Row::default).into_iter().chain(more));
            (self.begun, self.gap) = (true, false);
        }
    }
}

/// The marks that open or close a code block at the left edge, if the line has them.
fn fence(line: &str) -> &str {
    let fenced = |mark: char| {
        let rest = line.trim_start_matches(mark);
        Some(&line[..line.len() - rest.len()]).filter(|marks| marks.len() >= 3 && !rest.contains('`'))
    };
    fenced('`').or(fenced('~')).unwrap_or_default()
}

fn is_item(line: &str) -> bool {
    let rest = line.trim_start_matches(|c: char| c.is_ascii_digit());
    let marks: &[&str] = if rest.len() < line.len() { &[". ", ") "] } else { &["- ", "* ", "+ "] };
    marks.iter().any(|mark| rest.starts_with(mark))
}

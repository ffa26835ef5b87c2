//! Styled rows of text, and how they are made to fit.
//!
//! The styles use the terminal's own foreground and four of its colours, so they suit any background.

use std::ops::Range;

use pawl_agent::internal::text::visible;
use ratatui::{
    style::{Color, Modifier, Style},
    text::{Line, Span},
};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

pub type Row = Line<'static>;
pub type Piece = Span<'static>;

pub const PLAIN: Style = Style::new();
pub const FAINT: Style = Style::new().add_modifier(Modifier::DIM);
pub const STRONG: Style = Style::new().add_modifier(Modifier::BOLD);
pub const ACCENT: Style = Style::new().fg(Color::Cyan);
pub const GOOD: Style = Style::new().fg(Color::Green);
pub const BAD: Style = Style::new().fg(Color::Red);
pub const NOTABLE: Style = Style::new().fg(Color::Magenta);

const TAB: &str = "    ";
/// The least room that text gets, however wide its margin is.
const MIN_WIDTH: usize = 4;

/// `text` with nothing in it that moves the cursor or commands a terminal.
pub fn inert(text: &str) -> String {
    visible(text).replace('\t', TAB).replace('\n', " ")
}

pub fn piece(text: impl AsRef<str>, style: Style) -> Piece {
    Span::styled(inert(text.as_ref()), style)
}

pub fn row(text: impl AsRef<str>, style: Style) -> Row {
    piece(text, style).into()
}

/// How many columns `text` takes once it is [`inert`].
pub fn columns(text: &str) -> usize {
    if text.contains(char::is_control) { inert(text).width() } else { text.width() }
}

/// Splits one line into parts of at most `width` columns, after spaces where it can. Nothing is left out.
pub fn breaks(text: &str, width: usize) -> Vec<Range<usize>> {
    let (mut parts, mut start, mut used, mut space) = (Vec::new(), 0, 0, None);
    for (at, grapheme) in text.grapheme_indices(true) {
        let size = columns(grapheme);
        if used + size > width.max(MIN_WIDTH) && at > start {
            let (end, before) = space.take().filter(|_| grapheme != " ").unwrap_or((at, used));
            parts.push(start..end);
            (start, used) = (end, used - before);
        }
        used += size;
        if grapheme == " " && at > start {
            space = Some((at + 1, used));
        }
    }
    parts.push(start..text.len());
    parts
}

/// Breaks prose into rows. The first has the margin `first`, and the others `rest`, which is as wide.
pub fn wrap(pieces: &[Piece], width: usize, first: &[Piece], rest: &[Piece]) -> Vec<Row> {
    let text: String = pieces.iter().map(|piece| &*piece.content).collect();
    let room = width.saturating_sub(first.iter().map(Span::width).sum());
    let (mut rows, mut next, mut offset) = (Vec::new(), 0, 0);
    for Range { mut start, end } in breaks(&text, room) {
        start += usize::from(start > 0 && text[start..end].starts_with(' '));
        if start == end && start > 0 {
            continue;
        }
        let mut row = if rows.is_empty() { first } else { rest }.to_vec();
        while let Some(piece) = pieces.get(next).filter(|_| offset < end) {
            let piece_end = offset + piece.content.len();
            if piece_end > start {
                row.push(Span::styled(text[start.max(offset)..end.min(piece_end)].to_owned(), piece.style));
            }
            if piece_end > end {
                break;
            }
            (next, offset) = (next + 1, piece_end);
        }
        rows.push(row.into());
    }
    rows
}

/// Plain text of any number of lines, with `mark` in front of the first.
pub fn paragraph(mark: Piece, text: &str, style: Style, width: usize) -> Vec<Row> {
    let indent = [Span::raw(" ".repeat(mark.width()))];
    let mut marks = std::iter::once([mark]);
    let wrapped = |line| wrap(&[piece(line, style)], width, &marks.next().unwrap_or(indent.clone()), &indent);
    text.lines().flat_map(wrapped).collect()
}

/// Cuts a row to `width`, and marks the cut.
pub fn fit(row: Row, width: usize) -> Row {
    if row.width() <= width {
        return row;
    }
    let (mut kept, mut left) = (Vec::new(), width.saturating_sub(1));
    for piece in row.spans {
        let fits = |grapheme: &&str| left.checked_sub(grapheme.width()).map(|less| left = less).is_some();
        let text: String = piece.content.graphemes(true).take_while(fits).collect();
        let is_cut = text.len() < piece.content.len();
        kept.push(Span::styled(text, piece.style));
        if is_cut {
            break;
        }
    }
    kept.push(piece("…", FAINT));
    kept.into()
}

/// A line of a program's output as a terminal would have left it, less its colours.
pub fn printed(line: &str) -> String {
    let mut parts = line.trim_end_matches('\r').rsplit('\r').next().unwrap_or_default().split("\x1b[");
    let mut text = parts.next().unwrap_or_default().to_owned();
    for part in parts {
        match part.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';').strip_prefix(['m', 'K']) {
            Some(rest) => text += rest,
            None => text.extend(["\x1b[", part]),
        }
    }
    text
}

/// The end of `text`, of at most `bytes`.
pub fn tail(text: &str, bytes: usize) -> &str {
    &text[text.ceil_char_boundary(text.len().saturating_sub(bytes))..]
}

pub fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

//! Text with a cursor, and the keys of readline.

use std::ops::Range;

use crossterm::event::{KeyCode, KeyEvent, KeyModifiers};
use unicode_segmentation::UnicodeSegmentation;

use crate::{
    screen::Frame,
    text::{PLAIN, Piece, Row, breaks, columns, piece},
};

/// The columns of the mark in front, and one for the cursor at the end.
const MARGIN: usize = 3;

#[derive(Default)]
pub struct Editor {
    text: String,
    /// In bytes.
    cursor: usize,
    /// What was last cut.
    cut: String,
    /// Texts that count as one character: the cursor is never inside one, and none is removed in part.
    pub labels: Vec<String>,
}

impl Editor {
    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn set(&mut self, text: String) {
        (self.cursor, self.text) = (text.len(), text);
    }

    pub fn insert(&mut self, text: &str) {
        self.text.insert_str(self.cursor, text);
        self.cursor += text.len();
    }

    /// The word that ends at the cursor, and where it starts.
    pub fn word(&self) -> (usize, &str) {
        let start = self.text[..self.cursor].trim_end_matches(|c: char| !c.is_whitespace()).len();
        (start, &self.text[start..self.cursor])
    }

    pub fn replace_word(&mut self, with: &str) {
        self.remove(self.word().0);
        self.insert(with);
    }

    /// The label that `at` is inside of, and not at the edge of.
    fn label_around(&self, at: usize) -> Option<Range<usize>> {
        let found = self.labels.iter().flat_map(|label| self.text.match_indices(label.as_str()));
        found
            .map(|(start, label)| start..start + label.len())
            .find(|label| label.start < at && at < label.end)
    }

    /// `to`, or the far edge of the label that it is in.
    fn reach(&self, to: usize) -> usize {
        self.label_around(to).map_or(to, |label| if to < self.cursor { label.start } else { label.end })
    }

    fn go(&mut self, to: usize) {
        self.cursor = self.reach(to);
    }

    /// Removes what lies between the cursor and `other`.
    fn remove(&mut self, other: usize) -> String {
        let other = self.reach(other);
        let range = self.cursor.min(other)..self.cursor.max(other);
        self.cursor = range.start;
        self.text.drain(range).collect()
    }

    /// A label is cut, so that one key too many loses no paste.
    fn erase(&mut self, other: usize) {
        let removed = self.remove(other);
        if self.labels.contains(&removed) {
            self.cut = removed;
        }
    }

    /// A key that is not the editor's changes nothing.
    pub fn press(&mut self, KeyEvent { code, modifiers, .. }: KeyEvent) {
        use KeyCode::{Backspace, Char, Delete, End, Enter, Home, Left, Right};
        let (before, after) = self.text.split_at(self.cursor);
        let left = self.cursor - before.graphemes(true).next_back().map_or(0, str::len);
        let right = self.cursor + after.graphemes(true).next().map_or(0, str::len);
        let is_gap = |c: char| !c.is_alphanumeric();
        let word_left = before.trim_end_matches(is_gap).trim_end_matches(char::is_alphanumeric).len();
        let word_right = self.text.len()
            - after.trim_start_matches(is_gap).trim_start_matches(char::is_alphanumeric).len();
        let spaced_left = before.trim_end().trim_end_matches(|c: char| !c.is_whitespace()).len();
        let start = before.rfind('\n').map_or(0, |at| at + 1);
        let end = self.cursor + after.find('\n').unwrap_or(after.len());
        let [control, alt] = [KeyModifiers::CONTROL, KeyModifiers::ALT].map(|key| modifiers.contains(key));
        match (code, control, alt) {
            (Enter, ..) | (Char('j'), true, false) => self.insert("\n"),
            (Left, false, false) | (Char('b'), true, false) => self.go(left),
            (Right, false, false) | (Char('f'), true, false) => self.go(right),
            (Left, ..) | (Char('b'), false, true) => self.go(word_left),
            (Right, ..) | (Char('f'), false, true) => self.go(word_right),
            (Home, ..) | (Char('a'), true, false) => self.cursor = start,
            (End, ..) | (Char('e'), true, false) => self.cursor = end,
            (Backspace, false, false) | (Char('h'), true, false) => self.erase(left),
            (Delete, ..) | (Char('d'), true, false) => self.erase(right),
            (Backspace, ..) => self.cut = self.remove(word_left),
            (Char('w'), true, false) => self.cut = self.remove(spaced_left),
            (Char('d'), false, true) => self.cut = self.remove(word_right),
            (Char('u'), true, false) => self.cut = self.remove(start.min(left)),
            (Char('k'), true, false) => self.cut = self.remove(end.max(right)),
            (Char('y'), true, false) => self.insert(&self.cut.clone()),
            (Char(c), false, false) => self.insert(c.encode_utf8(&mut [0; 4])),
            _ => {}
        }
    }

    /// Moves to the row above or below, and says whether there is one.
    pub fn step(&mut self, rows: isize, width: usize) -> bool {
        let (parts, (row, column)) = self.layout(width);
        let Some(part) = row.checked_add_signed(rows).and_then(|row| parts.get(row)) else { return false };
        let ends = self.text[part.clone()].grapheme_indices(true).map(|(at, _)| part.start + at);
        // The end of a broken row is the start of the next.
        let last = Some(part.end).filter(|end| parts.iter().all(|next| next.start != *end));
        let fits = |at: &usize| columns(&self.text[part.start..*at]) <= column;
        self.go(ends.chain(last).take_while(fits).last().unwrap_or(part.start));
        true
    }

    /// The part of the text in each row, and the cursor's row and column.
    fn layout(&self, width: usize) -> (Vec<Range<usize>>, (usize, usize)) {
        let (mut parts, mut start) = (Vec::new(), 0);
        for line in self.text.split('\n') {
            let broken = breaks(line, width.saturating_sub(MARGIN)).into_iter();
            parts.extend(broken.map(|part| start + part.start..start + part.end));
            start += line.len() + 1;
        }
        let row = parts.iter().rposition(|part| part.start <= self.cursor).unwrap_or(0);
        let column = columns(&self.text[parts[row].start..self.cursor]);
        (parts, (row, column))
    }

    /// At most `height` rows around the cursor. `mark` is two columns wide.
    pub fn frame(&self, mark: Piece, width: usize, height: usize) -> Frame {
        let (parts, (row, column)) = self.layout(width);
        let top = (row + 1).saturating_sub(height.max(1));
        let rows = parts.into_iter().enumerate().skip(top).take(height.max(1)).map(|(at, part)| {
            let margin = if at == 0 { mark.clone() } else { piece("  ", PLAIN) };
            Row::from(vec![margin, piece(&self.text[part], PLAIN)])
        });
        Frame { rows: rows.collect(), cursor: (row - top, column + 2) }
    }
}

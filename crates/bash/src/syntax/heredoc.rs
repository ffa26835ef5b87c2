//! Here-documents, whose text starts after the line that names them.

use std::{cell::OnceCell, rc::Rc};

use super::{Parser, Part, Word};
use crate::Limit;

pub(super) struct Pending {
    delimiter: String,
    expands: bool,
    strips_tabs: bool,
    body: Rc<OnceCell<Word>>,
}

impl Parser<'_> {
    pub(super) fn expect_heredoc(&mut self, word: &Word, strips_tabs: bool) -> Rc<OnceCell<Word>> {
        let (mut delimiter, mut expands) = (String::new(), true);
        for part in word {
            match part {
                Part::Bare(text) | Part::Quoted(text) | Part::Expansion { source: text, .. } => {
                    delimiter += text;
                }
                Part::Brace(c) => delimiter.push(*c),
            }
            expands &= !matches!(part, Part::Quoted(_) | Part::Expansion { quoted: true, .. });
        }
        let body = Rc::new(OnceCell::new());
        self.heredocs.push(Pending { delimiter, expands, strips_tabs, body: body.clone() });
        body
    }

    pub(super) fn heredoc_bodies(&mut self) -> Result<(), Limit> {
        for Pending { delimiter, expands, strips_tabs, body } in std::mem::take(&mut self.heredocs) {
            let mut text = String::new();
            let may_close = self.in_substitution && !delimiter.contains('\n');
            while !self.rest.is_empty() {
                if strips_tabs {
                    self.rest = self.rest.trim_start_matches('\t');
                }
                // In `$(…)`, bash also takes a delimiter that has the parenthesis on its line.
                let closes = |rest: &&str| rest.trim_start_matches(' ').starts_with(')');
                if may_close && let Some(rest) = self.rest.strip_prefix(&delimiter).filter(closes) {
                    self.rest = rest;
                    break;
                }
                let line = self.heredoc_line(expands);
                if line == delimiter {
                    break;
                }
                text.extend([&line, "\n"]);
            }
            let word = if expands { self.expanding_text(&text)? } else { vec![Part::Quoted(text)] };
            body.get_or_init(|| word);
        }
        Ok(())
    }

    fn heredoc_line(&mut self, joins: bool) -> String {
        let mut whole = String::new();
        loop {
            let (line, rest) = self.rest.split_once('\n').unwrap_or((self.rest, ""));
            self.rest = rest;
            if !joins || (line.len() - line.trim_end_matches('\\').len()).is_multiple_of(2) {
                return whole + line;
            }
            whole += &line[..line.len() - 1];
        }
    }
}

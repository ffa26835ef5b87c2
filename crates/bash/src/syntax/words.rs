//! Words: quoting, and the expansions in them.

use super::{Expansion, Parser, Part, Script, Word, ends_word, is_assignment, is_name};
use crate::{Limit, value::unescape};

/// Anything longer in `((…))` is read as subshells, so that looking for the end stays cheap.
const MAX_ARITHMETIC: usize = 1024;

fn push(word: &mut Word, c: char, quoted: bool) {
    match (word.last_mut(), quoted) {
        (Some(Part::Quoted(text)), true) | (Some(Part::Bare(text)), false) => text.push(c),
        (_, true) => word.push(Part::Quoted(c.into())),
        (_, false) => word.push(Part::Bare(c.into())),
    }
}

impl<'a> Parser<'a> {
    pub(super) fn word(&mut self) -> Result<Option<Word>, Limit> {
        self.peek();
        let (mut word, mut patterns, length) = (Word::new(), 0_usize, self.rest.len());
        while let Some(c) = self.peek() {
            let start = self.rest;
            let after = |ends: &[char]| matches!(word.last(), Some(Part::Bare(text)) if text.ends_with(ends));
            let what = if matches!(c, '<' | '>') && (self.eat("<(") || self.eat(">(")) {
                Expansion::Process(self.substitution(")")?)
            } else if c == '(' && patterns == 0 && after(&['=']) && word.len() == 1 && is_assignment(&word) {
                self.nested(Self::array)?
            } else if c == '(' && after(&['?', '*', '+', '@', '!']) && !self.sees("()")
                || patterns > 0 && "(|) ".contains(c)
            {
                patterns = patterns + usize::from(c == '(') - usize::from(c == ')');
                self.bump();
                push(&mut word, c, false);
                continue;
            } else if ends_word(c) {
                break;
            } else {
                self.unquoted(&mut word)?;
                continue;
            };
            word.push(Part::Expansion { source: self.since(start).into(), quoted: false, what });
        }
        self.broken |= patterns > 0;
        Ok((self.rest.len() < length).then_some(word))
    }

    fn array(&mut self) -> Result<Expansion, Limit> {
        self.bump();
        let mut words = Vec::new();
        self.blank_lines()?;
        while let Some(word) = self.word()? {
            words.push(word);
            self.blank_lines()?;
        }
        self.broken |= !self.eat(")");
        Ok(Expansion::Array(words))
    }

    /// Reads one character, quotation or expansion.
    fn unquoted(&mut self, word: &mut Word) -> Result<(), Limit> {
        if self.eat("$'") {
            word.push(Part::Quoted(unescape(self.until('\'', true))));
        } else if self.eat("'") {
            word.push(Part::Quoted(self.until('\'', false).into()));
        } else if self.eat("\"") || self.eat("$\"") {
            if !self.rest.contains('"') {
                self.broken = true;
            } else if self.eat("\"") {
                word.push(Part::Quoted(String::new()));
            } else {
                self.double_quoted(word, Some('"'))?;
            }
        } else if !self.expansion(word, false)? {
            match self.bump() {
                Some('\\') => push(word, self.bump().unwrap_or('\\'), true),
                Some(c @ ('{' | ',' | '}')) => word.push(Part::Brace(c)),
                Some(c) => push(word, c, false),
                None => {}
            }
        }
        Ok(())
    }

    /// The text before `end`. Where that never comes, nothing is quoted.
    fn until(&mut self, end: char, escapes: bool) -> &'a str {
        let mut chars = self.rest.char_indices();
        while let Some((at, c)) = chars.next() {
            if c == end {
                let text = &self.rest[..at];
                self.rest = &self.rest[at + 1..];
                return text;
            }
            if escapes && c == '\\' {
                chars.next();
            }
        }
        self.broken = true;
        ""
    }

    fn double_quoted(&mut self, word: &mut Word, end: Option<char>) -> Result<(), Limit> {
        loop {
            if self.expansion(word, true)? {
                continue;
            }
            match self.bump() {
                c if c == end => return Ok(()),
                Some('\\') if self.rest.starts_with(|c| "$`\\".contains(c) || Some(c) == end) => {
                    push(word, self.bump().unwrap_or('\\'), true);
                }
                Some(c) => push(word, c, true),
                None => {
                    self.broken = true;
                    return Ok(());
                }
            }
        }
    }

    /// Reads a text in which expansions count and quotes don't.
    pub(super) fn expanding_text(&mut self, text: &str) -> Result<Word, Limit> {
        let mut word = Word::new();
        self.apart(text, |parser| parser.double_quoted(&mut word, None))?;
        Ok(word)
    }

    fn expansion(&mut self, word: &mut Word, quoted: bool) -> Result<bool, Limit> {
        let Some(sign @ ('$' | '`')) = self.peek() else { return Ok(false) };
        let start = self.rest;
        self.bump();
        let variable = |name| Expansion::Variable { name, rest: Word::new() };
        let what = if sign == '`' {
            self.backquoted(quoted)?
        } else if let Some(sum) = self.arithmetic()? {
            sum
        } else if self.eat("(") {
            Expansion::Command(self.substitution(")")?)
        } else if ["{ ", "{\t", "{\n", "{|"].iter().any(|start| self.eat(start)) {
            Expansion::Command(self.substitution("}")?)
        } else if self.eat("{") {
            let name = self.take_while(is_name);
            let name = if name.is_empty() { self.take_while(|c| "@*".contains(c)) } else { name };
            Expansion::Variable { name, rest: self.nested(|parser| parser.enclosed('}'))? }
        } else if self.eat("[") {
            Expansion::Arithmetic(self.nested(|parser| parser.enclosed(']'))?)
        } else if let Some(c) = self.peek().filter(|c| c.is_ascii_digit() || "@*#?$!-".contains(*c)) {
            self.bump();
            variable(c.into())
        } else if self.peek().is_some_and(is_name) {
            variable(self.take_while(is_name))
        } else {
            self.rest = start;
            return Ok(false);
        };
        word.push(Part::Expansion { source: self.since(start).into(), quoted, what });
        Ok(true)
    }

    /// The inside of `${…}` or `$[…]`, where single quotes hide the end but not always a substitution.
    fn enclosed(&mut self, end: char) -> Result<Word, Limit> {
        let mut word = Word::new();
        while self.peek().is_some_and(|c| c != end) {
            if self.eat("'") {
                let text = self.until('\'', false);
                word.extend(self.expanding_text(text)?);
            } else if self.eat("<(") || self.eat(">(") {
                let what = Expansion::Process(self.substitution(")")?);
                word.push(Part::Expansion { source: String::new(), quoted: false, what });
            } else {
                self.unquoted(&mut word)?;
            }
        }
        self.broken |= self.bump().is_none();
        Ok(word)
    }

    fn substitution(&mut self, end: &str) -> Result<Script, Limit> {
        let outer = std::mem::take(&mut self.heredocs);
        let was_inside = std::mem::replace(&mut self.in_substitution, true);
        let script = self.nested(|parser| parser.list(end));
        self.in_substitution = was_inside;
        let unread = std::mem::replace(&mut self.heredocs, outer);
        self.heredocs.extend(unread);
        script
    }

    fn backquoted(&mut self, quoted: bool) -> Result<Expansion, Limit> {
        let (mut chars, mut text) = (self.until('`', true).chars().peekable(), String::new());
        while let Some(c) = chars.next() {
            let escaped = |next: &char| c == '\\' && ("$`\\".contains(*next) || quoted && *next == '"');
            text.push(chars.next_if(escaped).unwrap_or(c));
        }
        Ok(Expansion::Command(self.apart(&text, |parser| parser.list(""))?))
    }

    pub(super) fn arithmetic_command(&mut self) -> Result<Option<Word>, Limit> {
        let start = self.rest;
        let what = self.arithmetic()?;
        Ok(what.map(|what| vec![Part::Expansion { source: self.since(start).into(), quoted: false, what }]))
    }

    /// `((…))`, unless the parentheses close apart, which makes them two subshells.
    fn arithmetic(&mut self) -> Result<Option<Expansion>, Limit> {
        let Some(inside) = self.rest.strip_prefix("((") else { return Ok(None) };
        let (mut open, mut quote) = (0, None);
        let mut bytes = inside.bytes().enumerate().take(MAX_ARITHMETIC);
        while let Some((at, byte)) = bytes.next() {
            match (byte, quote) {
                (b'\\', None | Some(b'"')) => _ = bytes.next(),
                (_, Some(end)) => quote = quote.filter(|_| byte != end),
                (b'"' | b'\'', None) => quote = Some(byte),
                (b'(', None) => open += 1,
                (b')', None) if open > 0 => open -= 1,
                (b')', None) => {
                    let Some(rest) = inside[at..].strip_prefix("))") else { break };
                    self.rest = rest;
                    return Ok(Some(Expansion::Arithmetic(self.expanding_text(&inside[..at])?)));
                }
                _ => {}
            }
        }
        Ok(None)
    }
}

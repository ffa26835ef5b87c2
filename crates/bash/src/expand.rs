//! Turns words into arguments, and into the text that rules are matched against.

use pawl_core::policy::Doubt;

use crate::{
    Limit,
    syntax::{Expansion, Part, Word, assigned, is_assignment},
    value::{Arg, UNKNOWN, derived, quote, values},
    walk::Walk,
};

const WILDCARDS: [char; 3] = ['*', '?', '['];

#[derive(Clone)]
enum Piece {
    Bare(String),
    Quoted(String),
    Brace(char),
    /// The result of an unquoted expansion, which blanks split.
    Loose(String),
    /// Between two of the arguments in `"$@"`.
    Gap,
}

impl Piece {
    fn text(&self) -> &str {
        match self {
            Self::Bare(text) | Self::Quoted(text) | Self::Loose(text) => text,
            Self::Brace('{') => "{",
            Self::Brace('}') => "}",
            Self::Brace(_) => ",",
            Self::Gap => " ",
        }
    }
}

impl Walk {
    pub fn words(&mut self, words: &[Word], input: &str) -> Result<Vec<Arg>, Limit> {
        let declares =
            |word: &Word| matches!(&word[..], [Part::Bare(name)] if DECLARING.contains(&name.as_str()));
        let (mut args, mut follows_nothing) = (Vec::new(), false);
        for word in words {
            let before = args.len();
            if declares(&words[0]) && is_assignment(word) {
                args.push(Arg::computed(self.text(word, input)?));
            } else {
                args.extend(self.word(word, input)?);
            }
            // A word that seems to expand to nothing may not, and would then take the place of the next.
            if let Some(next) = args.get_mut(before).filter(|_| follows_nothing) {
                next.literal = false;
            }
            follows_nothing = args.len() == before;
        }
        Ok(args)
    }

    pub fn word(&mut self, word: &Word, input: &str) -> Result<Vec<Arg>, Limit> {
        if let [Part::Expansion { what: Expansion::Process(script), .. }] = &word[..] {
            let content = Some(self.subshell(|walk| walk.script(script, input))?);
            return Ok(vec![Arg { content, ..Arg::computed("/dev/fd/63") }]);
        }
        let (mut args, mut pending) = (Vec::new(), vec![self.pieces(word, input)?]);
        let literal = is_literal(word);
        while let Some(pieces) = pending.pop() {
            let size: usize = pieces.iter().map(|piece| 32 + piece.text().len()).sum();
            let Some(marks) = brace_group(&pieces) else {
                let before = args.len();
                self.split(&pieces, literal, &mut args);
                self.spend(size + args[before..].iter().map(|arg| 64 + arg.value.len()).sum::<usize>())?;
                continue;
            };
            self.spend(size * marks.len())?;
            let (before, after) = (&pieces[..marks[0]], &pieces[marks[marks.len() - 1] + 1..]);
            pending
                .extend(marks.windows(2).rev().map(|at| [before, &pieces[at[0] + 1..at[1]], after].concat()));
        }
        Ok(args)
    }

    /// A word that is not split, as in an assignment or a here-document.
    pub fn text(&mut self, word: &Word, input: &str) -> Result<String, Limit> {
        let mut pieces = self.pieces(word, input)?;
        let alone = pieces.len() == 1;
        if let Some(Piece::Bare(first)) = pieces.first_mut() {
            let (name, value) = first.split_at(first.find('=').map_or(0, |at| at + 1));
            *first = format!("{name}{}", self.tilde(value, alone));
        }
        let text: String = pieces.iter().map(Piece::text).collect();
        self.spend(text.len()).map(|()| text)
    }

    fn split(&self, pieces: &[Piece], literal: bool, args: &mut Vec<Arg>) {
        let mut open: Option<Arg> = None;
        let add = |open: &mut Option<Arg>, text: &str, unquoted: bool| {
            let arg = open.get_or_insert_with(|| Arg { literal, ..Arg::default() });
            arg.value += text;
            arg.glob |= unquoted && text.contains(WILDCARDS);
        };
        for (at, piece) in pieces.iter().enumerate() {
            match piece {
                Piece::Bare(text) if at == 0 => add(&mut open, &self.tilde(text, pieces.len() == 1), true),
                Piece::Bare(text) => add(&mut open, text, true),
                Piece::Quoted(_) | Piece::Brace(_) => add(&mut open, piece.text(), false),
                Piece::Gap => args.extend(open.take()),
                Piece::Loose(text) => {
                    for (at, field) in text.split([' ', '\t', '\n']).enumerate() {
                        args.extend(open.take_if(|_| at > 0));
                        if !field.is_empty() {
                            add(&mut open, field, true);
                        }
                    }
                }
            }
        }
        args.extend(open);
    }

    fn tilde(&self, text: &str, ends_word: bool) -> String {
        let (prefix, rest) = text.split_at(text.find('/').unwrap_or(text.len()));
        let folder = match prefix.strip_prefix('~').filter(|_| ends_word || !rest.is_empty()) {
            None => prefix.into(),
            Some("") => self.variable("HOME"),
            Some("+") => self.variable("PWD"),
            Some("-") => self.variable("OLDPWD"),
            Some(user) if self.places.home.rsplit('/').next() == Some(user) => self.places.home.clone(),
            Some(_) => UNKNOWN.into(),
        };
        folder + rest
    }

    fn pieces(&mut self, word: &[Part], input: &str) -> Result<Vec<Piece>, Limit> {
        let mut pieces = Vec::new();
        for part in word {
            let (source, quoted, what) = match part {
                Part::Expansion { source, quoted, what } => (source, *quoted, what),
                Part::Bare(text) => {
                    pieces.push(Piece::Bare(text.clone()));
                    continue;
                }
                Part::Quoted(text) => {
                    pieces.push(Piece::Quoted(text.clone()));
                    continue;
                }
                Part::Brace(c) => {
                    pieces.push(Piece::Brace(*c));
                    continue;
                }
            };
            let value = self.deeper(|walk| walk.expansion(source, what, input))?;
            self.spend(value.len() + source.len())?;
            match self.shell.arguments.clone().filter(|_| quoted && matches!(&source[..], "$@" | "${@}")) {
                Some(args) => {
                    self.spend(64 * args.len())?;
                    pieces.extend(
                        args.iter().flat_map(|arg| [Piece::Gap, Piece::Quoted(arg.value.clone())]).skip(1),
                    );
                }
                None if quoted && !source.ends_with("[@]}") => pieces.push(Piece::Quoted(value)),
                None => pieces.push(Piece::Loose(value)),
            }
        }
        Ok(pieces)
    }

    fn expansion(&mut self, source: &str, what: &Expansion, input: &str) -> Result<String, Limit> {
        Ok(match what {
            Expansion::Command(script) => {
                self.subshell(|walk| walk.script(script, input))?.trim_end_matches('\n').into()
            }
            Expansion::Process(script) => {
                self.subshell(|walk| walk.script(script, input))?;
                UNKNOWN.into()
            }
            Expansion::Array(words) => values(&self.words(words, input)?).join(" "),
            Expansion::Arithmetic(word) => {
                let sum = self.text(word, input)?;
                let sets = ["==", "!=", "<=", ">="].iter().fold(sum, |sum, test| sum.replace(test, ""));
                if source.starts_with('$') && sets.contains('=') {
                    self.note_text(source.into(), None);
                }
                UNKNOWN.into()
            }
            Expansion::Variable { name, rest } => {
                let rest: String = self.pieces(rest, input)?.iter().map(Piece::text).collect();
                let (value, operation) = (self.variable(name), rest.strip_prefix(':').unwrap_or(&rest));
                self.spend(value.len())?;
                // `@P` runs the substitutions in the value.
                if operation.starts_with('=') || rest.ends_with("@P") {
                    self.note_text(source.into(), rest.ends_with("@P").then_some(Doubt::Opaque));
                }
                match operation.strip_prefix(['-', '=']) {
                    Some(default) if value.is_empty() || value == UNKNOWN => self.tilde(default, true),
                    Some(_) => value,
                    None if matches!(operation, "" | "[@]" | "[*]" | "%/") || operation.starts_with('?') => {
                        value
                    }
                    None if rest == "%/*" && value.contains('/') => {
                        value.rsplit_once('/').unwrap_or_default().0.into()
                    }
                    None => derived([value.as_str(), &rest].into_iter()),
                }
            }
        })
    }
}

pub const DECLARING: &[&str] = &["export", "declare", "typeset", "local", "readonly"];

/// Where the braces and commas of the first list to close are.
fn brace_group(pieces: &[Piece]) -> Option<Vec<usize>> {
    let mut open: Vec<Vec<usize>> = Vec::new();
    for (at, piece) in pieces.iter().enumerate() {
        let Piece::Brace(c) = piece else { continue };
        if *c == '{' {
            open.push(Vec::new());
        }
        if let Some(marks) = open.last_mut() {
            marks.push(at);
        }
        if let Some(marks) = open.pop_if(|_| *c == '}').filter(|marks| marks.len() > 2) {
            return Some(marks);
        }
    }
    None
}

pub fn is_literal(word: &Word) -> bool {
    let braced = word.iter().any(|part| matches!(part, Part::Brace('{')));
    word.iter().all(|part| match part {
        Part::Quoted(_) => true,
        Part::Bare(text) => {
            matches!(&text[..], "[" | "[[") && word.len() == 1
                || !(text.contains(WILDCARDS) || text.contains('(') || braced && text.contains(".."))
        }
        Part::Brace(c) => !(braced && *c == ','),
        Part::Expansion { .. } => false,
    })
}

/// The word with no more quoting than it needs. Expansions stay as they were written.
pub fn show(word: &Word) -> String {
    let (mut shown, mut run, mut needs_quotes) = (String::new(), String::new(), false);
    let (mut searched, mut has_dollar) = (0, false);
    let mut flush = |shown: &mut String, run: &mut String, needs_quotes: &mut bool| {
        has_dollar |= shown[std::mem::replace(&mut searched, shown.len())..].contains('$');
        let after_name = has_dollar && shown.ends_with(|c: char| c.is_alphanumeric() || c == '_');
        match quote(run) {
            quoted if *needs_quotes && after_name && quoted == *run => *shown += &format!("'{run}'"),
            quoted if *needs_quotes => *shown += &quoted,
            _ => *shown += run,
        }
        run.clear();
        *needs_quotes = false;
    };
    let literal = is_literal(word);
    for (at, part) in word.iter().enumerate() {
        let (sets, tilde) = match part {
            Part::Bare(text) => (at == 0 && assigned(text).is_some(), text.starts_with('~')),
            Part::Quoted(_) | Part::Brace(_) | Part::Expansion { .. } => (false, false),
        };
        let active = match part {
            Part::Quoted(text) => {
                run += text;
                needs_quotes = true;
                continue;
            }
            Part::Bare(text) if literal && !sets && !tilde => {
                run += text;
                continue;
            }
            Part::Brace(c) if literal => {
                run.push(*c);
                continue;
            }
            Part::Bare(text) | Part::Expansion { source: text, quoted: false, .. } => text.clone(),
            Part::Brace(c) => c.to_string(),
            Part::Expansion { source, quoted: true, .. } => format!("\"{source}\""),
        };
        if needs_quotes || !run.is_empty() {
            flush(&mut shown, &mut run, &mut needs_quotes);
        }
        shown += &active;
    }
    flush(&mut shown, &mut run, &mut needs_quotes);
    shown
}

pub fn show_command(words: &[Word]) -> String {
    let mut shown: Vec<_> = words.iter().map(show).collect();
    // A program named `A=1` must not read as an assignment.
    if let Some(at) = words.iter().position(|word| !is_assignment(word))
        && assigned(&shown[at]).is_some()
    {
        shown[at].insert_str(0, "''");
    }
    shown.join(" ")
}

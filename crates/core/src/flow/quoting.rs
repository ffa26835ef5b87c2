//! Makes a command of a template, so that bash never reads a value as source.
//!
//! Invariant: a value reaches bash in a variable that is assigned in single quotes, or as a word of letters, digits
//! and harmless marks. Misjudging the quotes around it could split it into words, but not run it.

use super::template::{FENCE, Scope};

pub(super) fn command(source: &str, scope: &Scope) -> Result<String, String> {
    splice(&scope.fenced(source)?)
}

/// Finds the values of a `run` template that stand where bash would not put them in.
pub fn check_command(source: &str) -> Result<(), String> {
    let mut parts = source.split("{{");
    let first = parts.next().unwrap_or_default().to_owned();
    let stand_in =
        |all: String, part: &str| all + "\0 \0" + part.split_once("}}").map_or("", |(_, after)| after);
    if source.contains("endraw") { Ok(()) } else { splice(&parts.fold(first, stand_in)).map(drop) }
}

fn splice(fenced: &str) -> Result<String, String> {
    let (mut assignments, mut command, mut place) = (String::new(), String::new(), Place::default());
    for (at, piece) in fenced.split(FENCE).enumerate() {
        if at % 2 == 0 {
            place.pass(piece);
            command += piece;
            continue;
        }
        let variable = format!("PAWL_VALUE_{}", at / 2 + 1);
        let reference = match place.within.last() {
            Some(Within::Document { expands: false, .. }) => {
                return Err(
                    "a value can't stand in a here-document whose end word is quoted; write <<EOF".into()
                );
            }
            Some(Within::Sum) if piece.trim().parse::<i64>().is_err() && piece != " " => {
                return Err(format!(
                    "a value in $((…)) must be a whole number, not {:?}",
                    crate::text::one_line(piece, 40)
                ));
            }
            Some(Within::Double | Within::Document { .. } | Within::Comment | Within::Sum) => {
                format!("${{{variable}}}")
            }
            Some(Within::Single) => format!("'\"${{{variable}}}\"'"),
            Some(Within::Command) | None => format!("\"${{{variable}}}\""),
        };
        // Rules and people can judge a command better when they see its words.
        let is_word =
            !piece.is_empty() && piece.chars().all(|c| c.is_ascii_alphanumeric() || "_./:@+-".contains(c));
        if is_word
            && command.ends_with([' ', '"', '\'', '=', '/'])
            && place.ends.is_empty()
            && !place.is_in_document()
        {
            command += piece;
        } else {
            assignments += &format!("{variable}='{}'\n", piece.replace('\'', r"'\''"));
            command += &reference;
        }
        place.last = 'x';
        place.line.push('x');
    }
    Ok(assignments + &command)
}

enum Within {
    Single,
    Double,
    /// Parentheses, in which quoting starts afresh.
    Command,
    Sum,
    Comment,
    Document {
        end: String,
        expands: bool,
    },
}

/// Where in a command bash is.
#[derive(Default)]
struct Place {
    within: Vec<Within>,
    /// The here-documents that start with the next line.
    ends: Vec<Within>,
    last: char,
    /// Of a here-document, so far.
    line: String,
}

impl Place {
    fn is_in_document(&self) -> bool {
        matches!(self.within.last(), Some(Within::Document { .. }))
    }

    fn pass(&mut self, source: &str) {
        let mut rest = source;
        while let Some(c) = rest.chars().next() {
            let skipped = self.step(c, rest);
            (self.last, rest) = (c, &rest[rest.ceil_char_boundary(skipped)..]);
        }
    }

    /// Returns how many bytes of `rest` it has read.
    fn step(&mut self, c: char, rest: &str) -> usize {
        match (self.within.last(), c) {
            (Some(Within::Document { end, .. }), '\n') => {
                if std::mem::take(&mut self.line).trim_start_matches('\t') == end {
                    self.within.pop();
                }
            }
            (Some(Within::Document { .. }), _) => self.line.push(c),
            (Some(Within::Comment), '\n') => {
                self.within.pop();
                return self.step(c, rest);
            }
            (Some(Within::Single), '\'')
            | (Some(Within::Double), '"')
            | (Some(Within::Command | Within::Sum), ')') => {
                self.within.pop();
            }
            (Some(Within::Single | Within::Comment), _) => {}
            (_, '\\') => return 2,
            (Some(Within::Sum), '(') => self.within.push(Within::Sum),
            (Some(Within::Sum), _) => {}
            (_, '$') if rest.starts_with("$((") => {
                self.within.extend([Within::Sum, Within::Sum]);
                return 3;
            }
            (Some(Within::Double), '(') if self.last == '$' => self.within.push(Within::Command),
            (Some(Within::Double), _) => {}
            (_, '\'') => self.within.push(Within::Single),
            (_, '"') => self.within.push(Within::Double),
            (_, '(') if rest.starts_with("((") => {
                self.within.extend([Within::Sum, Within::Sum]);
                return 2;
            }
            (_, '(') => self.within.push(Within::Command),
            (_, '#') if self.last == '\0' || self.last.is_whitespace() => self.within.push(Within::Comment),
            (_, '<') if rest.starts_with("<<<") => return 3,
            (_, '<') if rest.starts_with("<<") => {
                let after = rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
                let word = after
                    .split(|c: char| c.is_whitespace() || ";|&<>()".contains(c))
                    .next()
                    .unwrap_or_default();
                let end = word.replace(['\'', '"', '\\'], "");
                self.ends.push(Within::Document { expands: end == word, end });
                return rest.len() - after.len() + word.len();
            }
            (_, '\n') => {
                self.within.extend(self.ends.drain(..).rev());
                self.line.clear();
            }
            _ => {}
        }
        1
    }
}

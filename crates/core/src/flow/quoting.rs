//! Makes a command of a template, so that bash never reads a value as source.
//!
//! Invariant: a value reaches bash in a variable that is assigned in single quotes, or as a word of letters, digits
//! and harmless marks. Misjudging the quotes around it could split it into words, but not run it. Arithmetic does run
//! what a variable holds, so only a number may stand there.

use super::template::{FENCE, Scope, tags};

pub(super) fn command(source: &str, scope: &Scope) -> Result<String, String> {
    splice(&scope.fenced(source)?)
}

/// Finds the values of a `run` template that stand where bash would not put them in.
pub fn check_command(source: &str) -> Result<(), String> {
    if tags(source).iter().any(|tag| ["endset", "endfilter"].contains(&tag.trim_matches([' ', '-', '+']))) {
        return Err(
            "a command can't capture text with a `set` or `filter` block; write `{% set x = … %}`".into()
        );
    }
    let mut parts = source.split("{{");
    let first = parts.next().unwrap_or_default().to_owned();
    let stand_in =
        |all: String, part: &str| all + "\x000\0" + part.split_once("}}").map_or("", |(_, after)| after);
    if source.contains("endraw") { Ok(()) } else { splice(&parts.fold(first, stand_in)).map(drop) }
}

fn splice(fenced: &str) -> Result<String, String> {
    let (mut assignments, mut command, mut place) = (String::new(), String::new(), Place::default());
    let mut pieces = fenced.split(FENCE).peekable();
    for number in 1.. {
        let source = pieces.next().unwrap_or_default();
        place.pass(source);
        command += source;
        let Some(value) = pieces.next() else { break };
        if std::mem::take(&mut place.dangles) {
            command.insert(command.len() - 1, '\\');
        }
        if place.is_in_arithmetic() && value.trim().parse::<i64>().is_err() {
            return Err(format!(
                "a value in $((…)), an index or an offset must be a whole number, not {:?}",
                crate::text::one_line(value, 40)
            ));
        }
        let variable = format!("PAWL_VALUE_{number}");
        let reference = match place.within.last() {
            Some(Within::Document { expands: false, .. }) => {
                return Err(
                    "a value can't stand in a here-document whose end word is quoted; write <<EOF".into()
                );
            }
            Some(Within::Double | Within::Document { .. } | Within::Comment | Within::Sum(_)) => {
                format!("${{{variable}}}")
            }
            Some(Within::Single) => format!("'\"${{{variable}}}\"'"),
            Some(Within::Escapes) => format!("'\"${{{variable}}}\"$'"),
            Some(Within::Name) => return Err("a value can't be the name of a variable in ${…}".into()),
            Some(Within::Command(_) | Within::Array | Within::Operand) | None => {
                format!("\"${{{variable}}}\"")
            }
        };
        // Rules and people can judge a command better when they see its words.
        let is_word =
            !value.is_empty() && value.chars().all(|c| c.is_ascii_alphanumeric() || "_./:@+-".contains(c));
        let stands_free = command.ends_with([' ', '"', '\'', '=', '/'])
            && pieces.peek().is_none_or(|next| !next.starts_with(['<', '>', '=', '[', '(']))
            && place.ends.is_empty()
            && !place.within.iter().any(|within| matches!(within, Within::Document { .. } | Within::Operand));
        if is_word && stands_free {
            command += value;
        } else {
            assignments += &format!("{variable}={}\n", crate::text::single_quoted(value));
            command += &reference;
        }
        place.last = '"';
        place.line.push('"');
    }
    Ok(assignments + &command)
}

enum Within {
    Single,
    /// `$'…'`
    Escapes,
    Double,
    /// Up to this mark. Quoting starts afresh in it.
    Command(char),
    /// `name=(…)`
    Array,
    /// Arithmetic, up to this mark.
    Sum(char),
    /// The start of `${…}`, and what follows its operator.
    Name,
    Operand,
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
    /// Whether the source ends in a `$` or a `\`, which would act on what follows.
    dangles: bool,
    /// Of a here-document, so far.
    line: String,
}

impl Place {
    fn is_in_arithmetic(&self) -> bool {
        let mut around = self.within.iter().rev().take_while(|within| !matches!(within, Within::Command(_)));
        around.any(|within| matches!(within, Within::Sum(_)))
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
        if matches!(self.within.last(), Some(Within::Document { .. })) && c != '\n' {
            self.line.push(c);
        }
        match (self.within.last(), c) {
            (Some(Within::Document { end, .. }), '\n') => {
                if std::mem::take(&mut self.line).trim_start_matches('\t') == end {
                    self.within.pop();
                }
            }
            (Some(Within::Comment), '\n') => {
                self.within.pop();
                return self.step(c, rest);
            }
            (Some(Within::Command(end) | Within::Sum(end)), _) if c == *end => drop(self.within.pop()),
            (Some(Within::Single | Within::Escapes), '\'')
            | (Some(Within::Double), '"')
            | (Some(Within::Array), ')')
            | (Some(Within::Name | Within::Operand), '}') => drop(self.within.pop()),
            (Some(Within::Single | Within::Comment | Within::Document { expands: false, .. }), _) => {}
            (_, '\\') => {
                self.dangles = rest.len() == 1;
                return 2;
            }
            (Some(Within::Escapes), _) => {}
            (Some(Within::Name), _) => self.step_in_name(c, rest),
            (_, '$') => return self.expansion(&rest[1..]),
            (_, '`') => self.within.push(Within::Command('`')),
            (Some(Within::Sum(_)), '(') => self.within.push(Within::Sum(')')),
            (Some(Within::Sum(_)), '[') => self.within.push(Within::Sum(']')),
            (Some(Within::Sum(_) | Within::Double | Within::Document { .. }), _) => {}
            (_, '"') => self.within.push(Within::Double),
            (Some(Within::Operand), '\'') if self.is_quoted() => {}
            (_, '\'') => self.within.push(Within::Single),
            (Some(Within::Operand), _) => {}
            _ => return self.step_in_command(c, rest),
        }
        1
    }

    fn is_quoted(&self) -> bool {
        let outer = self.within.iter().rfind(|within| !matches!(within, Within::Operand));
        matches!(outer, Some(Within::Double | Within::Document { .. }))
    }

    /// `after` follows a `$`.
    fn expansion(&mut self, after: &str) -> usize {
        let is_quoted = self.is_quoted();
        match after.chars().next() {
            Some('(') if after.starts_with("((") => {
                self.within.extend([Within::Sum(')'), Within::Sum(')')]);
                return 3;
            }
            Some('(') => self.within.push(Within::Command(')')),
            Some('[') => self.within.push(Within::Sum(']')),
            Some('{') => self.within.push(Within::Name),
            Some('\'') if !is_quoted => self.within.push(Within::Escapes),
            Some('$') => {}
            next => {
                self.dangles = next.is_none();
                return 1;
            }
        }
        2
    }

    fn step_in_name(&mut self, c: char, rest: &str) {
        let next = match c {
            '[' => return self.within.push(Within::Sum(']')),
            // The first may be a prefix, or the name of a special parameter.
            _ if self.last == '$' || c.is_ascii_alphanumeric() || c == '_' => return,
            ':' if !rest[1..].starts_with(['-', '=', '+', '?']) => Within::Sum('}'),
            _ => Within::Operand,
        };
        self.within.pop();
        self.within.push(next);
    }

    fn step_in_command(&mut self, c: char, rest: &str) -> usize {
        let after_name = self.last.is_ascii_alphanumeric() || self.last == '_';
        match c {
            '(' if rest.starts_with("((") => {
                self.within.extend([Within::Sum(')'), Within::Sum(')')]);
                return 2;
            }
            '(' if self.last == '=' => self.within.push(Within::Array),
            '(' => self.within.push(Within::Command(')')),
            '[' if after_name || matches!(self.within.last(), Some(Within::Array)) => {
                self.within.push(Within::Sum(']'));
            }
            '#' if self.last == '\0' || self.last.is_whitespace() => self.within.push(Within::Comment),
            '<' if rest.starts_with("<<<") => return 3,
            '<' if rest.starts_with("<<") => {
                let after = rest[2..].trim_start_matches('-').trim_start_matches([' ', '\t']);
                let word = after
                    .split(|c: char| c.is_whitespace() || ";|&<>()".contains(c))
                    .next()
                    .unwrap_or_default();
                let end = word.replace(['\'', '"', '\\'], "");
                self.ends.push(Within::Document { expands: end == word, end });
                return rest.len() - after.len() + word.len();
            }
            '\n' => {
                self.within.extend(self.ends.drain(..).rev());
                self.line.clear();
            }
            _ => {}
        }
        1
    }
}

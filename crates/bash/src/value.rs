//! Text of which parts may be unknown, and how it is shown.
//!
//! What can't be told beforehand stands in a text as one of three Unicode noncharacters, so it travels
//! through variables, pipes and nested scripts like any other text.

use std::borrow::Cow;

use pawl_core::text::single_quoted;

pub const UNKNOWN: &str = "\u{fdd0}";
/// Unknown, and from the network.
pub const DOWNLOADED: &str = "\u{fdd1}";
/// What a `*` matches, as a loop takes each in turn.
pub const EACH: &str = "\u{fdd2}";
const MARKS: [char; 3] = ['\u{fdd0}', '\u{fdd1}', '\u{fdd2}'];

/// One argument, as a program would get it.
#[derive(Clone, Default)]
pub struct Arg {
    pub value: String,
    /// It stands in the line as it is, but for quoting and `~`.
    pub literal: bool,
    /// It has a wildcard that the shell expands.
    pub glob: bool,
    /// What the file holds, if this is `<(…)`.
    pub content: Option<String>,
}

impl Arg {
    pub fn computed(value: impl Into<String>) -> Self {
        Self { value: value.into(), ..Self::default() }
    }

    /// The base name, for an argument that names a program.
    pub fn program(&self) -> &str {
        self.value.rsplit('/').next().unwrap_or_default()
    }
}

pub fn values(args: &[Arg]) -> Vec<&str> {
    args.iter().map(|arg| arg.value.as_str()).collect()
}

pub fn is_known(text: &str) -> bool {
    !text.contains(MARKS)
}

/// What an unknown computation makes of these texts.
pub fn derived<'a>(mut from: impl Iterator<Item = &'a str>) -> String {
    if from.any(|text| text.contains(DOWNLOADED)) { DOWNLOADED } else { UNKNOWN }.into()
}

pub fn readable(text: &str) -> String {
    text.replace(MARKS, "…")
}

/// The word as it is if it needs no quotes, and else in single ones.
pub fn quote(text: &str) -> Cow<'_, str> {
    let safe = |c: char| c.is_alphanumeric() || "_-+=:,./@%^~".contains(c);
    if !text.is_empty() && !text.starts_with('~') && text.chars().all(safe) {
        text.into()
    } else {
        single_quoted(text).into()
    }
}

pub fn join(words: &[&str]) -> String {
    words.iter().map(|word| quote(word)).collect::<Vec<_>>().join(" ")
}

/// Whether `word` is `option`, or an abbreviation of it with at least `least` characters.
pub fn abbreviates(word: &str, option: &str, least: usize) -> bool {
    let name = word.split('=').next().unwrap_or(word);
    name.len() >= least && option.starts_with(name)
}

/// The letters of a word such as `-rf`; none for any other.
pub fn letters(word: &str) -> &str {
    word.strip_prefix('-').filter(|rest| !rest.starts_with('-')).unwrap_or_default()
}

/// Resolves the backslashes of `$'…'`, in which a NUL ends the text.
pub fn unescape(text: &str) -> String {
    let mut text = unescape_all(text);
    text.truncate(text.find('\0').unwrap_or(text.len()));
    text
}

pub fn unescape_all(text: &str) -> String {
    let (mut chars, mut plain) = (text.chars().peekable(), String::new());
    while let Some(c) = chars.next() {
        let Some(escape) = chars.next_if(|_| c == '\\') else {
            plain.push(c);
            continue;
        };
        let (radix, most) = match escape {
            '0'..='7' => (8, 2),
            'x' => (16, 2),
            'u' => (16, 4),
            'U' => (16, 8),
            _ => {
                match "abeEfnrtv\\'\"?".find(escape) {
                    Some(at) => plain.push(b"\x07\x08\x1b\x1b\x0c\n\r\t\x0b\\'\"?"[at].into()),
                    None => plain.extend([c, escape]),
                }
                continue;
            }
        };
        let digits = std::iter::from_fn(|| chars.next_if(|c| c.is_digit(radix))?.to_digit(radix));
        let code =
            digits.take(most).fold(escape.to_digit(8).unwrap_or(0), |code, digit| code * radix + digit);
        plain.extend(char::from_u32(if radix == 8 { code & 0xff } else { code }));
    }
    plain
}

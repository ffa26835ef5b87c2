//! Markdown with front matter, as people write it.
//!
//! Invariant: each field is read by itself, so a line that is no YAML spoils no other.

use std::{collections::BTreeMap, fs, io::Read, os::unix::fs::OpenOptionsExt, path::Path};

use pawl_core::text::decode;
use serde_json::Value;

use crate::{Error, yaml};

const MAX_BYTES: u64 = 1 << 20;

#[derive(Debug, Default)]
pub(crate) struct Document {
    /// What follows each key's colon, by the key in lower case and without `-` or `_`.
    fields: BTreeMap<String, String>,
    pub body: String,
}

/// A small text file, with LF line ends.
pub(crate) fn read_text(path: &Path) -> Result<String, Error> {
    let file = fs::OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    let metadata = file.metadata()?;
    if !metadata.is_file() {
        return Err(Error::new("it is no regular file; put one there or remove it"));
    }
    let mut bytes = Vec::with_capacity(metadata.len().min(MAX_BYTES) as usize + 1);
    if file.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(Error::new("it is larger than 1 MiB; move some of it into files beside it"));
    }
    // Every file is read at start-up, and nearly all are plain UTF-8, which needs no look at its encoding.
    let plain =
        str::from_utf8(&bytes).ok().filter(|text| !text.contains('\0') && !text.starts_with('\u{feff}'));
    let text = plain.map_or_else(|| decode(&bytes), Into::into);
    if plain.is_none() && text.contains('\0') {
        return Err(Error::new("it is not text; save it as UTF-8"));
    }
    Ok(if text.contains('\r') { text.replace("\r\n", "\n").replace('\r', "\n") } else { text.into() })
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, Error> {
        Self::parse(&read_text(path)?)
    }

    pub fn parse(text: &str) -> Result<Self, Error> {
        let text = text.trim_start_matches(|c: char| c.is_whitespace() || c == '\u{feff}');
        let mut lines = text.split_inclusive('\n');
        let Some(first) = lines.next().filter(|line| line.trim_end() == "---") else {
            return Ok(Self { body: text.trim_end().into(), ..Self::default() });
        };
        let (mut fields, mut read, mut margin) = (Vec::<(String, String)>::new(), first.len(), None);
        let mut braces = Braces::default();
        for line in lines {
            read += line.len();
            let line = line.trim_end();
            if line == "---" || line == "..." {
                let body = text[read..].trim_start_matches('\n').trim_end().into();
                return Ok(Self { fields: fields.into_iter().collect(), body });
            }
            if line.starts_with('#') || line.is_empty() && margin.is_none() {
                continue;
            }
            let margin = *margin.get_or_insert(&line[..line.len() - line.trim_start().len()]);
            let line = line.strip_prefix(margin).unwrap_or(line);
            let is_open = fields.last().is_some_and(|(_, rest)| braces.are_open(rest));
            match (field(line), fields.last_mut()) {
                (Some(field), _) if !is_open => {
                    fields.push(field);
                    braces = Braces::default();
                }
                // An open brace may go on at the margin, which YAML forbids.
                (_, Some((_, rest))) if is_open => *rest += &format!("\n  {line}"),
                (_, Some((key, rest))) if key != "name" => *rest += &format!("\n{line}"),
                (_, Some((_, rest))) if line.starts_with([' ', '\t']) => *rest += &format!("\n{line}"),
                (_, Some(_) | None) => {}
            }
        }
        Err(Error::new("its front matter never ends; add a line `---` after the fields"))
    }

    fn rest(&self, key: &str) -> Option<&str> {
        self.fields.get(&plain_key(key)).map(String::as_str)
    }

    pub fn value(&self, key: &str) -> Option<Value> {
        // JSON5 has comments of its own.
        let lines = self.rest(key)?.lines().filter(|line| !line.trim_start().starts_with("//"));
        yaml::value(&lines.collect::<Vec<_>>().join("\n"))
    }

    /// Prose. Without quotes it is taken as it stands, with any `: `, ` #` or brackets.
    pub fn text(&self, key: &str) -> Option<String> {
        let rest = self.rest(key)?;
        let quoted =
            rest.trim_start().starts_with(['"', '\'', '|', '>']).then(|| yaml::value(rest)).flatten();
        let text = quoted.as_ref().and_then(Value::as_str).unwrap_or(rest);
        let text = text
            .split(['\n', '\r'])
            .map(str::trim)
            .filter(|line| !line.is_empty())
            .collect::<Vec<_>>()
            .join(" ");
        Some(text).filter(|text| !["", "~", "null"].contains(&text.as_str()))
    }

    /// A name or the like, which a comment may follow.
    pub fn word(&self, key: &str) -> Option<String> {
        let text = self.text(key)?;
        Some(text.split(" #").next().unwrap_or_default().trim().to_owned())
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, Error> {
        match self.word(key).map(|word| word.to_lowercase()).as_deref() {
            None => Ok(None),
            Some("true" | "yes" | "on" | "1") => Ok(Some(true)),
            Some("false" | "no" | "off" | "0") => Ok(Some(false)),
            Some(_) => Err(Error::new(format!("`{key}` is neither true nor false; write one of those"))),
        }
    }

    /// A YAML list, or words between commas or spaces. Those inside parentheses don't split.
    pub fn list(&self, key: &str) -> Option<Vec<String>> {
        let mut depth = 0_usize;
        let splits = move |c: char| {
            depth = (depth + usize::from(c == '(')).saturating_sub(usize::from(c == ')'));
            depth == 0 && (c == ',' || c.is_whitespace())
        };
        let text = match self.value(key) {
            Some(Value::Array(items)) => items.iter().filter_map(Value::as_str).collect::<Vec<_>>().join(","),
            _ => self.word(key)?.trim_matches(['[', ']']).into(),
        };
        let words = text.split(splits).map(|word| word.trim_matches(['"', '\'']));
        Some(words.filter(|word| !word.is_empty()).map(Into::into).collect())
    }

    /// The first paragraph of prose, else the first heading.
    pub fn first_paragraph(&self) -> Option<String> {
        let is_prose = |line: &&str| !line.trim().is_empty() && !line.starts_with('#');
        let prose: Vec<_> =
            self.body.lines().skip_while(|line| !is_prose(line)).take_while(is_prose).collect();
        let heading = || Some(self.body.lines().next()?.trim_start_matches(['#', ' ']).to_owned());
        if prose.is_empty() { heading() } else { Some(prose.join(" ")) }
    }
}

fn plain_key(key: &str) -> String {
    key.replace(['-', '_'], "").to_lowercase()
}

fn field(line: &str) -> Option<(String, String)> {
    let (key, rest) = line.split_once(':')?;
    let key = key.trim_end().trim_matches(['"', '\'']);
    let is_key = key.starts_with(char::is_alphabetic)
        && key.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c))
        && !rest.starts_with("//");
    is_key.then(|| (plain_key(key), format!(" {}", rest.trim_start())))
}

/// Follows a value as it grows, and reads each part of it once.
#[derive(Default)]
struct Braces {
    read: usize,
    first: Option<char>,
    opened: usize,
    closed: usize,
}

impl Braces {
    /// Whether the value starts with a brace that it has yet to close.
    fn are_open(&mut self, rest: &str) -> bool {
        const LONGEST: usize = 16 << 10;
        let added = &rest[std::mem::replace(&mut self.read, rest.len())..];
        self.first = self.first.or_else(|| added.trim_start().chars().next());
        self.opened += added.matches('{').count();
        self.closed += added.matches('}').count();
        rest.len() < LONGEST && self.first == Some('{') && self.opened > self.closed
    }
}

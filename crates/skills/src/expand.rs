//! Fills a skill's body with its arguments, and finds the commands and files that it wants beforehand.
//!
//! Invariant: commands and files are found in the body alone, so an argument never becomes one.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    path::Path,
};

use serde_json::{Value, json};

use crate::Skill;

/// How many commands and files of one body are followed.
const MAX_WANTS: usize = 16;

pub struct Invocation<'a> {
    pub arguments: &'a str,
    pub workspace: &'a Path,
    pub session: &'a str,
}

pub struct Expanded {
    pub text: String,
    pub wants: Vec<Want>,
}

/// A call whose result goes with the text. Whoever makes it passes it through the gate.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Want {
    Command(String),
    File(String),
}

impl Want {
    pub fn call(&self) -> (&'static str, Value) {
        match self {
            Self::Command(command) => ("shell", json!({ "command": command })),
            Self::File(path) => ("read", json!({ "path": path })),
        }
    }

    /// As it stands in the text.
    pub fn label(&self) -> String {
        match self {
            Self::Command(command) => format!("!`{command}`"),
            Self::File(path) => format!("@{path}"),
        }
    }
}

impl Skill {
    /// The commands that using it runs, as they are written.
    pub(crate) fn commands(&self) -> impl Iterator<Item = String> {
        written_wants(&self.body).into_iter().filter_map(|want| match want {
            Want::Command(command) => Some(command),
            Want::File(_) => None,
        })
    }

    pub fn expand(&self, invocation: &Invocation) -> Expanded {
        let arguments = invocation.arguments.trim();
        let names = self.arguments.iter().enumerate().rev().map(|(at, name)| (name.as_str(), at)).collect();
        let mut filler =
            Filler { skill: self, invocation, names, words: split(arguments), used: BTreeSet::new() };
        let mut text = filler.fill(&self.body);
        if filler.used.len() < filler.words.len() {
            text += &format!("\n\nARGUMENTS: {arguments}");
        }
        let mut wants = Vec::new();
        for want in written_wants(&self.body) {
            let want = match want {
                Want::Command(command) => Want::Command(filler.fill(&command)),
                Want::File(path) => Want::File(filler.fill(&path)),
            };
            // Most words with an `@` name a person or a package.
            let is_real = !matches!(&want, Want::File(path) if !invocation.workspace.join(path).is_file());
            if is_real && !wants.contains(&want) && wants.len() < MAX_WANTS {
                wants.push(want);
            }
        }
        Expanded { text, wants }
    }
}

struct Filler<'a> {
    skill: &'a Skill,
    invocation: &'a Invocation<'a>,
    /// The place of the word that each name stands for.
    names: BTreeMap<&'a str, usize>,
    words: Vec<String>,
    /// The places of the words that the body has asked for.
    used: BTreeSet<usize>,
}

impl Filler<'_> {
    fn fill(&mut self, mut rest: &str) -> String {
        let mut text = String::new();
        while let Some(at) = rest.find(['$', '{']) {
            text += &rest[..at];
            rest = &rest[at..];
            let (value, length) = match self.placeholder(rest) {
                Some((_, length, _)) if text.ends_with('\\') => {
                    text.pop();
                    (rest[..length].into(), length)
                }
                Some((value, length, places)) => {
                    self.used.extend(places);
                    (value, length)
                }
                None => (rest[..1].into(), 1),
            };
            text += &value;
            rest = &rest[length..];
        }
        text + rest
    }

    /// The value and the length of the placeholder that `text` starts with, and the places of the words in it.
    fn placeholder(&self, text: &str) -> Option<(String, usize, Range<usize>)> {
        let (Invocation { arguments, workspace, session }, folder) = (self.invocation, &self.skill.folder);
        let fixed = [
            ("${CLAUDE_SKILL_DIR}", folder.as_path()),
            ("{baseDir}", folder),
            ("${CLAUDE_PLUGIN_ROOT}", self.skill.plugin_root.as_deref().unwrap_or(folder)),
            ("${CLAUDE_PROJECT_DIR}", workspace),
            ("${CLAUDE_SESSION_ID}", Path::new(session)),
        ];
        if let Some((name, value)) = fixed.iter().find(|(name, _)| text.starts_with(name)) {
            return Some((value.display().to_string(), name.len(), 0..0));
        }
        let rest = text.strip_prefix('$')?;
        let name = &rest[..rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len())];
        let indexed = rest.strip_prefix("ARGUMENTS[").and_then(|rest| {
            let digits = &rest[..rest.find(|c: char| !c.is_ascii_digit())?];
            rest[digits.len()..].starts_with(']').then_some(digits)
        });
        let named = self.names.get(name).copied();
        let (place, length) = match (indexed, named) {
            (Some(digits), _) => (digits.parse().ok()?, "$ARGUMENTS[]".len() + digits.len()),
            _ if name == "ARGUMENTS" => {
                return Some((arguments.trim().into(), 1 + name.len(), 0..self.words.len()));
            }
            (None, Some(place)) if place >= self.words.len() => {
                return Some((String::new(), 1 + name.len(), 0..0));
            }
            (None, place) => (place.or(name.parse().ok())?, 1 + name.len()),
        };
        Some((self.words.get(place)?.clone(), length, place..place + 1))
    }
}

/// Words between spaces. One that starts with a quote runs to the closing quote.
fn split(mut text: &str) -> Vec<String> {
    let mut words = Vec::new();
    while !text.is_empty() {
        let quoted = ['"', '\''].into_iter().find_map(|quote| text.strip_prefix(quote)?.split_once(quote));
        let (word, rest) = quoted.or_else(|| text.split_once(char::is_whitespace)).unwrap_or((text, ""));
        words.push(word.into());
        text = rest.trim_start();
    }
    words
}

/// Inside a fence nothing counts, unless the fence is itself a command.
fn written_wants(body: &str) -> Vec<Want> {
    let (mut wants, mut lines) = (Vec::new(), body.lines());
    while let Some(line) = lines.next() {
        let opening = line.trim();
        let kind = opening.trim_start_matches('`');
        let fence = &opening[..opening.len() - kind.len()];
        if fence.len() >= 3 && !kind.contains('`') {
            let inside: Vec<_> = lines.by_ref().take_while(|line| !line.trim().starts_with(fence)).collect();
            wants.extend((kind.trim() == "!").then(|| Want::Command(inside.join("\n"))));
            continue;
        }
        let mut pieces = line.split('`').peekable();
        while let Some(prose) = pieces.next() {
            let paths =
                prose.split_whitespace().filter_map(|word| word.trim_start_matches('(').strip_prefix('@'));
            wants.extend(
                paths.map(|path| Want::File(path.trim_end_matches(['.', ',', ';', ':', ')']).into())),
            );
            let runs =
                prose.strip_suffix('!').is_some_and(|before| !before.ends_with(|c: char| !c.is_whitespace()));
            let code = pieces.next().filter(|code| runs && !code.is_empty() && pieces.peek().is_some());
            wants.extend(code.map(|code| Want::Command(code.into())));
        }
    }
    wants
}

//! The templates and expressions of workflows, in Jinja's syntax.
//!
//! Invariant: a value is never read as a template, and work, size and nesting are bounded.

use std::{
    collections::BTreeMap,
    io,
    sync::{Arc, LazyLock},
};

use minijinja::{
    Environment, Error, ErrorKind, UndefinedBehavior, Value as Jinja,
    syntax::SyntaxConfig,
    value::{Enumerator, Object, Serde},
};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::report::CUT;
use crate::{arguments, tool::MAX_DATA};

/// The most bytes that one template may give.
const MAX_BYTES: usize = 8 << 20;
/// How deeply a value may nest. Much deeper, its event could not be read back.
pub const MAX_DEPTH: usize = 32;
const FUEL: u64 = 5_000_000;
/// How many words and marks one expression may have, and all assignments and loops of a template together. Jinja
/// recurses over them.
const MAX_TOKENS: usize = 1000;
/// Stands on both sides of each value in a rendered command.
pub(super) const FENCE: char = '\0';

/// The names that a template may start with, apart from `item` and `index`.
pub const NAMES: [&str; 3] = ["input", "steps", "attempt"];

/// Where a missing value is empty, as a step's is that has yet to run.
static LENIENT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(false, ""));
/// Where it is an error, as it would change what a call does.
static STRICT: LazyLock<Environment<'static>> = LazyLock::new(|| environment(true, ""));
static FENCED: LazyLock<Environment<'static>> = LazyLock::new(|| environment(true, "\0"));

/// The latest result of each step, by its name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Results(pub BTreeMap<String, Arc<Fields>>);

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(super) struct Fields(pub Map<String, Value>);

/// What a template sees.
#[derive(Clone, Debug, Default)]
pub(super) struct Scope {
    pub input: Arc<Value>,
    pub steps: Arc<Results>,
    pub item: Option<(usize, Arc<Value>)>,
    pub attempt: u32,
    /// Whether the head and tail of a large output may stand for it.
    pub takes_cuts: bool,
}

/// The results, or one of them, as a [`Scope`] shows them.
#[derive(Debug)]
struct Shown<T> {
    of: Arc<T>,
    takes_cuts: bool,
}

impl Scope {
    /// For a model or a person to read.
    pub fn text(&self, source: &str) -> Result<String, String> {
        Self { takes_cuts: true, ..self.clone() }.render(&LENIENT, source)
    }

    /// With a [`FENCE`] before and after each value.
    pub fn fenced(&self, source: &str) -> Result<String, String> {
        self.render(&FENCED, source)
    }

    /// Renders each text within `shape`. One that is a single `{{ … }}` keeps the type of its value.
    pub fn value(&self, shape: &Value, strict: bool) -> Result<Value, String> {
        let value = self.fill(shape, if strict { &STRICT } else { &LENIENT }, strict)?;
        bounded(&value).map(|()| value)
    }

    pub fn holds(&self, expression: &str) -> Result<bool, String> {
        Ok(Self { takes_cuts: true, ..self.clone() }.eval(bare(expression))?.is_true())
    }

    /// `each` is a list of templates, or an expression. A text stands for the JSON list in it, or else its lines.
    pub fn list(&self, each: &Value) -> Result<Vec<Value>, String> {
        let value = match each {
            Value::String(expression) => self.plain(bare(expression), true)?,
            list => self.value(list, true)?,
        };
        let items = match value {
            Value::Array(items) => items,
            Value::String(text) => serde_json::from_str(&text).unwrap_or_else(|_| {
                text.lines().filter(|line| !line.trim().is_empty()).map(Value::from).collect()
            }),
            other => {
                return Err(format!(
                    "`each` needs a list, and got {}",
                    crate::text::one_line(&other.to_string(), 80)
                ));
            }
        };
        items.iter().try_for_each(bounded).map(|()| items)
    }

    fn fill(&self, shape: &Value, environment: &Environment<'static>, strict: bool) -> Result<Value, String> {
        Ok(match shape {
            Value::String(source) => match whole(source) {
                Some(expression) => self.plain(expression, strict)?,
                None => self.render(environment, source)?.into(),
            },
            Value::Array(items) => {
                items.iter().map(|item| self.fill(item, environment, strict)).collect::<Result<_, _>>()?
            }
            Value::Object(fields) => {
                let field =
                    |(name, item): (&String, _)| Ok((name.clone(), self.fill(item, environment, strict)?));
                Value::Object(fields.iter().map(field).collect::<Result<_, String>>()?)
            }
            Value::Null | Value::Bool(_) | Value::Number(_) => shape.clone(),
        })
    }

    fn plain(&self, expression: &str, strict: bool) -> Result<Value, String> {
        match self.eval(expression)? {
            value if value.is_undefined() && strict => Err(format!("`{}`: {MISSING}", expression.trim())),
            value => serde_json::from_slice(&json(&value).map_err(describe)?).map_err(|_| too_deep()),
        }
    }

    fn eval(&self, expression: &str) -> Result<Jinja, String> {
        let compiled = LENIENT.compile_expression_owned(expression.to_owned());
        compiled.and_then(|compiled| compiled.eval(Jinja::from_object(self.clone()))).map_err(describe)
    }

    fn render(&self, environment: &Environment<'static>, source: &str) -> Result<String, String> {
        if !source.contains('{') {
            return Ok(source.into());
        }
        let mut text = Bounded::default();
        let template = environment.template_from_str(source).map_err(describe)?;
        template.render_captured_to(Jinja::from_object(self.clone()), &mut text).map_err(describe)?;
        Ok(String::from_utf8_lossy(&text.0).into_owned())
    }
}

const MISSING: &str =
    "a value is missing, perhaps of a step that has not run. Give one with `| default(\"…\")`";

impl Object for Scope {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        Some(match key.as_str()? {
            "input" => Serde(&*self.input).into(),
            "steps" => Jinja::from_object(Shown { of: self.steps.clone(), takes_cuts: self.takes_cuts }),
            "item" => Serde(&*self.item.as_ref()?.1).into(),
            "index" => self.item.as_ref()?.0.into(),
            "attempt" => self.attempt.into(),
            _ => return None,
        })
    }
}

impl Object for Shown<Results> {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        Some(Jinja::from_object(Shown {
            of: self.of.0.get(key.as_str()?)?.clone(),
            takes_cuts: self.takes_cuts,
        }))
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.of.0.keys().map(|name| name.as_str().into()).collect())
    }
}

impl Object for Shown<Fields> {
    fn get_value(self: &Arc<Self>, key: &Jinja) -> Option<Jinja> {
        let name = key.as_str()?;
        if !self.takes_cuts && self.of.0.contains_key(CUT) && ["output", "value", "results"].contains(&name) {
            let limit = MAX_DATA >> 20;
            return Some(
                failure(format!("an output of over {limit} MiB was cut; hand large data on as a file"))
                    .into(),
            );
        }
        Some(Serde(self.of.0.get(if name == "value" { "output" } else { name })?).into())
    }

    fn enumerate(self: &Arc<Self>) -> Enumerator {
        Enumerator::Values(self.of.0.keys().map(|name| name.as_str().into()).collect())
    }
}

fn environment(strict: bool, fence: &'static str) -> Environment<'static> {
    let mut environment = Environment::new();
    // `{#` is common in bash, so templates have no comments.
    let syntax = SyntaxConfig::builder().comment_delimiters("{\0", "\0}").keep_trailing_newline(true).build();
    environment.set_syntax(syntax.expect("the delimiters differ"));
    environment.set_undefined_behavior(UndefinedBehavior::Chainable);
    environment.set_fuel(Some(FUEL));
    // With it a loop could build a value that holds itself, or nests without end.
    environment.remove_global("namespace");
    environment.set_formatter(move |out, _, value| {
        let text = match value.as_str() {
            Some(text) => text.to_owned(),
            None if value.is_undefined() && strict => return Err(failure(MISSING)),
            None if value.is_undefined() || value.is_none() => String::new(),
            None => String::from_utf8_lossy(&json(value)?).into_owned(),
        };
        Ok(write!(out, "{fence}{}{fence}", text.replace(FENCE, "\u{fffd}"))?)
    });
    environment.add_filter("tojson", |value: Jinja| Ok(String::from_utf8_lossy(&json(&value)?).into_owned()));
    environment.add_filter("json", |text: &str| {
        let value: Value = serde_json::from_str(text.trim_start_matches('\u{feff}'))
            .map_err(|error| failure(format!("`json` was given no JSON: {error}")))?;
        Ok(Jinja::from(Serde(value)))
    });
    environment.add_filter("csv", |text: &str| {
        crate::table::rows(text).map(Serde).map(Jinja::from).map_err(failure)
    });
    environment.add_filter("tocsv", |rows: Jinja| {
        let rows = serde_json::from_slice::<Vec<_>>(&json(&rows)?);
        crate::table::text(&rows.map_err(|_| failure("`tocsv` needs a list of rows with named fields"))?)
            .map_err(failure)
    });
    environment
}

fn failure(message: impl Into<String>) -> Error {
    Error::new(ErrorKind::InvalidOperation, message.into())
}

fn describe(error: Error) -> String {
    match (error.kind(), error.detail()) {
        (ErrorKind::WriteFailure, _) => too_large(),
        (ErrorKind::OutOfFuel, _) => "it takes too long to work out".into(),
        (ErrorKind::InvalidOperation, Some(detail)) => detail.into(),
        (kind, Some(detail)) => format!("{kind}: {detail}"),
        (kind, None) => kind.to_string(),
    }
}

fn too_large() -> String {
    format!("it gives over {} MiB; hand large data on as a file", MAX_BYTES >> 20)
}

#[derive(Default)]
struct Bounded(Vec<u8>);

impl io::Write for Bounded {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        if self.0.len() + bytes.len() > MAX_BYTES {
            return Err(io::Error::other(too_large()));
        }
        self.0.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

fn json(value: &Jinja) -> Result<Vec<u8>, Error> {
    let mut text = Bounded::default();
    let mut writer = serde_json::Serializer::with_formatter(&mut text, Nesting(0));
    value.serialize(&mut writer).map_err(|error| failure(error.to_string()))?;
    Ok(text.0)
}

/// Writes compact JSON, and stops where it is too deep to be read back.
struct Nesting(usize);

impl Nesting {
    fn open(&mut self, writer: &mut (impl io::Write + ?Sized), mark: &[u8]) -> io::Result<()> {
        self.0 += 1;
        if self.0 > 2 * MAX_DEPTH { Err(io::Error::other(too_deep())) } else { writer.write_all(mark) }
    }
}

impl serde_json::ser::Formatter for Nesting {
    fn begin_array<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"[")
    }

    fn begin_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.open(writer, b"{")
    }

    fn end_array<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(b"]")
    }

    fn end_object<W: io::Write + ?Sized>(&mut self, writer: &mut W) -> io::Result<()> {
        self.0 -= 1;
        writer.write_all(b"}")
    }
}

fn too_deep() -> String {
    format!("a value may nest only {MAX_DEPTH} deep")
}

pub fn bounded(value: &Value) -> Result<(), String> {
    if arguments::too_deep(value, MAX_DEPTH) { Err(too_deep()) } else { Ok(()) }
}

/// The expression of a template that is nothing else.
fn whole(source: &str) -> Option<&str> {
    let inner = source.trim().strip_prefix("{{")?.strip_suffix("}}")?;
    (!inner.contains("{{") && !inner.ends_with('-') && !inner.starts_with("- ")).then_some(inner)
}

/// An expression may be written with braces too.
fn bare(expression: &str) -> &str {
    whole(expression).unwrap_or(expression)
}

/// Text as it is, nothing for null, and all else as JSON.
pub fn as_text(value: &Value) -> String {
    match value {
        Value::String(text) => text.clone(),
        Value::Null => String::new(),
        other => other.to_string(),
    }
}

/// A template that gives exactly `text`.
pub(super) fn literal(text: &str) -> String {
    let raw = |tag| format!("{{% raw %}}{tag}{{% endraw %}}");
    let mut parts = text.split('{');
    let first = parts.next().unwrap_or_default().to_owned();
    if text.contains("{{") || text.contains("{%") {
        parts.fold(first, |all, part| all + &raw('{') + part)
    } else {
        text.into()
    }
}

/// The dotted paths that a template reads, such as `steps.test.exit`, or why it can't be used.
pub fn paths_in_template(source: &str) -> Result<Vec<String>, String> {
    let adds_up = |tag: &&str| {
        tag.trim_start_matches(['-', '+'])
            .split_whitespace()
            .next()
            .is_some_and(|word| ["set", "with", "for", "elif"].contains(&word))
    };
    let (statements, others): (Vec<_>, Vec<_>) = tags(source).into_iter().partition(adds_up);
    others.into_iter().chain([statements.join(" ").as_str()]).try_for_each(short)?;
    let template = LENIENT.template_from_str(source).map_err(describe)?;
    paths(template.undeclared_variables(true), tags(source))
}

pub fn paths_in_expression(expression: &str) -> Result<Vec<String>, String> {
    let expression = bare(expression);
    short(expression)?;
    let compiled = LENIENT.compile_expression_owned(expression.to_owned()).map_err(describe)?;
    paths(compiled.undeclared_variables(true), vec![expression])
}

fn short(code: &str) -> Result<(), String> {
    let is_mark = |c: &char| c.is_ascii_punctuation() && !"_,".contains(*c);
    let tokens = |piece: &str| piece.split_whitespace().count() + piece.chars().filter(is_mark).count();
    if pieces(code).into_iter().step_by(2).map(tokens).sum::<usize>() > MAX_TOKENS {
        return Err(format!("it has over {MAX_TOKENS} words and marks of code; split it into steps"));
    }
    Ok(())
}

fn paths(found: impl IntoIterator<Item = String>, code: Vec<&str>) -> Result<Vec<String>, String> {
    let mut paths = Vec::from_iter(found);
    paths.retain(|path| !LENIENT.globals().any(|(name, _)| name == path));
    for code in code {
        // Words in quotes are at the odd places.
        let pieces = pieces(code);
        for (at, piece) in pieces.iter().enumerate().step_by(2) {
            known_filters(piece)?;
            let is_step = piece.trim_end().strip_suffix('[').is_some_and(|before| before.ends_with("steps"));
            paths.extend(pieces.get(at + 1).filter(|_| is_step).map(|name| format!("steps.{name}")));
        }
    }
    paths.sort();
    Ok(paths)
}

/// What stands within the tags of a template.
pub(super) fn tags(source: &str) -> Vec<&str> {
    let (mut found, mut rest) = (Vec::new(), source);
    while let Some(start) = rest.as_bytes().windows(2).position(|two| matches!(two, b"{{" | b"{%")) {
        let close = if rest[start..].starts_with("{{") { "}}" } else { "%}" };
        let Some((code, after)) = rest[start + 2..].split_once(close) else { break };
        found.push(code);
        let is_raw = code.trim_matches([' ', '-', '+']) == "raw";
        rest = if is_raw { after.split_once("endraw").map_or("", |(_, after)| after) } else { after };
    }
    found
}

/// Splits code at its quotes.
fn pieces(code: &str) -> Vec<&str> {
    let (mut pieces, mut from, mut quote, mut escaped) = (Vec::new(), 0, None, false);
    for (at, c) in code.char_indices() {
        if !std::mem::replace(&mut escaped, false) {
            escaped = c == '\\';
            if quote.map_or(matches!(c, '"' | '\''), |quote| quote == c) {
                quote = quote.xor(Some(c));
                pieces.push(&code[std::mem::replace(&mut from, at + 1)..at]);
            }
        }
    }
    pieces.push(&code[from..]);
    pieces
}

/// Jinja itself looks filters and tests up only when it comes to them.
fn known_filters(code: &str) -> Result<(), String> {
    let name = |after: &'_ str| -> String {
        let after = after.trim_start();
        after
            .strip_prefix("not ")
            .unwrap_or(after)
            .chars()
            .take_while(|c| c.is_alphanumeric() || *c == '_')
            .collect()
    };
    let filters = code.split('|').skip(1).map(|after| format!("none | {}", name(after)));
    let tests = code.split(" is ").skip(1).map(|after| format!("none is {}", name(after)));
    for trial in filters.chain(tests) {
        let tried = LENIENT.compile_expression_owned(trial).and_then(|trial| trial.eval(()));
        if let Some(error) = tried
            .err()
            .filter(|error| matches!(error.kind(), ErrorKind::UnknownFilter | ErrorKind::UnknownTest))
        {
            return Err(describe(error));
        }
    }
    Ok(())
}

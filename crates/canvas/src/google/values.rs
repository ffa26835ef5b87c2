//! Values that are bound to the data, or come from the catalog's functions.

use std::collections::HashMap;

use pawl_core::flow::template::as_text;
use regex::{Regex, RegexBuilder};
use serde_json::{Map, Value, json};

use super::formats;
use crate::{Fault, view::number_of};

/// In bytes of text that are produced, as a template repeats its part for every item.
const MAX_WORK: usize = 2 << 20;
/// What compiling a pattern counts as.
const PATTERN_WORK: usize = 64 * 1024;
const MAX_NESTING: usize = 16;

pub struct Values<'a> {
    data: &'a Value,
    /// The item of the template that is being filled in.
    pub scope: String,
    /// The paths that were looked up.
    pub reads: Vec<String>,
    work: usize,
    patterns: HashMap<String, Regex>,
}

pub fn absolute(scope: &str, path: &str) -> String {
    match path.trim_end_matches('/') {
        "" if path.starts_with('/') => String::new(),
        "" | "." => scope.into(),
        whole if whole.starts_with('/') => whole.into(),
        relative => format!("{scope}/{}", relative.trim_start_matches("./")),
    }
}

pub fn is_email(text: &str) -> bool {
    let has_domain = |domain: &str| !domain.contains('@') && domain.trim_matches('.').contains('.');
    !text.contains(char::is_whitespace)
        && text.split_once('@').is_some_and(|(name, domain)| !name.is_empty() && has_domain(domain))
}

impl<'a> Values<'a> {
    pub fn new(data: &'a Value) -> Self {
        Self { data, scope: String::new(), reads: Vec::new(), work: 0, patterns: HashMap::new() }
    }

    /// The path that `written` is bound to, if it is.
    pub fn binding(&self, written: &Value) -> Option<String> {
        Some(absolute(&self.scope, written.get("path")?.as_str()?))
    }

    pub fn at(&self, path: &str) -> &'a Value {
        self.data.pointer(path).unwrap_or(&Value::Null)
    }

    pub fn text(&mut self, written: &Value) -> Result<String, Fault> {
        self.value(written).map(|value| as_text(&value))
    }

    pub fn value(&mut self, written: &Value) -> Result<Value, Fault> {
        self.nested(written, 0)
    }

    pub fn charge(&mut self, work: usize) -> Result<(), Fault> {
        self.work += work;
        if self.work > MAX_WORK {
            return Err(Fault::new(format!("it would show over {} MiB; show less at once", MAX_WORK >> 20)));
        }
        Ok(())
    }

    fn nested(&mut self, written: &Value, depth: usize) -> Result<Value, Fault> {
        let value = match (written, self.binding(written), written["call"].as_str()) {
            _ if depth > MAX_NESTING => return Err(too_nested()),
            (_, _, Some(function)) => {
                let given = written["args"].as_object().into_iter().flatten();
                let arguments = given.map(|(name, value)| Ok((name.clone(), self.nested(value, depth + 1)?)));
                let arguments = arguments.collect::<Result<Map<_, _>, Fault>>()?.into();
                self.call(function, &arguments, depth)?
            }
            (_, Some(path), _) => {
                let found = self.at(&path).clone();
                self.reads.push(path);
                found
            }
            (Value::Array(items), ..) => {
                items.iter().map(|item| self.nested(item, depth + 1)).collect::<Result<_, _>>()?
            }
            (literal, ..) => literal.clone(),
        };
        self.charge(8 + as_text(&value).len()).map(|()| value)
    }

    fn call(&mut self, function: &str, arguments: &Value, depth: usize) -> Result<Value, Fault> {
        let (value, number) = (&arguments["value"], |name: &str| number_of(&arguments[name]));
        let is_within = |amount: f64| {
            number("min").is_none_or(|min| min <= amount) && number("max").is_none_or(|max| amount <= max)
        };
        let mut operands = arguments["values"].as_array().into_iter().flatten();
        Ok(match function {
            "required" => (!as_text(value).trim().is_empty() && *value != json!([])).into(),
            "regex" => self.matches(&as_text(&arguments["pattern"]), &as_text(value))?.into(),
            "length" => {
                is_within(value.as_array().map_or(as_text(value).chars().count(), Vec::len) as f64).into()
            }
            "numeric" => number("value").is_some_and(is_within).into(),
            "email" => is_email(&as_text(value)).into(),
            "and" => operands.all(is_true).into(),
            "or" => operands.any(is_true).into(),
            "not" => (!is_true(value)).into(),
            "formatString" => self.interpolate(&as_text(value), depth)?.into(),
            "formatNumber" => formats::number(arguments, None).into(),
            "formatCurrency" => formats::currency(arguments).into(),
            "formatDate" => formats::date(&as_text(value), &as_text(&arguments["format"])).into(),
            "pluralize" => formats::plural(arguments).into(),
            _ => return Err(Fault::new(format!("the basic catalog has no function {function:?}"))),
        })
    }

    pub fn matches(&mut self, pattern: &str, text: &str) -> Result<bool, Fault> {
        if !self.patterns.contains_key(pattern) {
            self.charge(PATTERN_WORK)?;
            let compiled = RegexBuilder::new(&with_ascii_classes(pattern)).size_limit(1 << 18).build();
            let unfit = |error| Fault::new(format!("the pattern can't be used: {error}"));
            self.patterns.insert(pattern.into(), compiled.map_err(unfit)?);
        }
        Ok(self.patterns[pattern].is_match(text))
    }

    /// Fills in each `${…}`.
    fn interpolate(&mut self, template: &str, depth: usize) -> Result<String, Fault> {
        let (mut rest, mut text) = (template, String::new());
        while let Some(start) = rest.find("${") {
            if let Some(before) = rest[..start].strip_suffix('\\') {
                text += before;
                text += "${";
                rest = &rest[start + 2..];
            } else {
                text += &rest[..start];
                rest = &rest[start..];
                text += &as_text(&self.nested(&expression(&mut rest, 0)?, depth + 1)?);
            }
        }
        text += rest;
        Ok(text)
    }
}

/// As JavaScript has them. Unicode's are also slow to compile.
fn with_ascii_classes(pattern: &str) -> String {
    let classes = [(r"\w", "[[:word:]]"), (r"\W", "[[:^word:]]"), (r"\d", "[0-9]"), (r"\D", "[^0-9]")];
    let replaced =
        |part: &str| classes.iter().fold(part.to_owned(), |part, (short, long)| part.replace(short, long));
    Vec::from_iter(pattern.split(r"\\").map(replaced)).join(r"\\")
}

pub fn is_true(value: &Value) -> bool {
    !(value.is_null() || value == false || value == "" || value == 0)
}

fn too_nested() -> Fault {
    Fault::new(format!("functions nest at most {MAX_NESTING} deep"))
}

/// Reads one expression of a template from the front of `rest`, as the JSON that means the same.
fn expression(rest: &mut &str, depth: usize) -> Result<Value, Fault> {
    let unclear = |rest: &str| Fault::new(format!("a template can't be read at {rest:?}"));
    if depth > MAX_NESTING {
        return Err(too_nested());
    } else if take(rest, "${") {
        let inner = expression(rest, depth + 1)?;
        return if take(rest, "}") { Ok(inner) } else { Err(unclear(rest)) };
    } else if let Some(quote) = ["'", "\""].into_iter().find(|quote| take(rest, quote)) {
        let (mut text, mut characters) = (String::new(), rest.chars());
        loop {
            match characters.next().ok_or_else(|| unclear(rest))? {
                '\\' => text.extend(characters.next()),
                end if quote.starts_with(end) => break,
                other => text.push(other),
            }
        }
        *rest = characters.as_str();
        return Ok(text.into());
    }
    let name = word(rest);
    if !take(rest, "(") {
        return Ok(serde_json::from_str(name).unwrap_or_else(|_| json!({ "path": name })));
    }
    let mut arguments = Map::new();
    while !take(rest, ")") {
        let key = word(rest);
        if !take(rest, ":") {
            return Err(unclear(rest));
        }
        arguments.insert(key.into(), expression(rest, depth + 1)?);
        take(rest, ",");
    }
    Ok(json!({ "call": name, "args": arguments }))
}

fn take(rest: &mut &str, sign: &str) -> bool {
    rest.trim_start().strip_prefix(sign).map(|after| *rest = after).is_some()
}

fn word<'a>(rest: &mut &'a str) -> &'a str {
    let (word, after) = rest.split_at(rest.find(['(', ')', ',', ':', '}']).unwrap_or(rest.len()));
    *rest = after;
    word.trim()
}

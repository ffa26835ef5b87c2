//! Reads the tables of a TOML file key by key, and notes each mistake with its line.

use std::{
    cell::RefCell,
    fmt,
    ops::{Range, RangeInclusive},
    path::{Path, PathBuf},
};

use pawl_core::{
    flow::template::bounded,
    text::{nearest, one_line},
};
use serde::Serialize;
use serde_json::Value;
use toml_edit::{Document, Item, TableLike};

/// How many mistakes an error lists.
const MAX_SHOWN: usize = 30;

/// One mistake in a workflow or a goal.
#[deny(missing_docs)]
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[non_exhaustive]
pub struct Flaw {
    /// `None` for what was built in Rust.
    pub file: Option<PathBuf>,
    /// From 1.
    pub line: Option<usize>,
    /// The cause and the mend.
    pub message: String,
}

/// All that were found, in the order of their lines. There is at least one.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub struct Flaws(pub Vec<Flaw>);

impl Flaws {
    pub(crate) fn unless_any<T>(mut flaws: Vec<Flaw>, sound: T) -> Result<T, Self> {
        flaws.sort();
        flaws.dedup();
        if flaws.is_empty() { Ok(sound) } else { Err(Self(flaws)) }
    }
}

impl fmt::Display for Flaw {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, "{}:{line}: {}", file.display(), self.message),
            (Some(file), None) => write!(f, "{}: {}", file.display(), self.message),
            (None, _) => f.write_str(&self.message),
        }
    }
}

impl fmt::Display for Flaws {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let more = self
            .0
            .len()
            .checked_sub(MAX_SHOWN)
            .filter(|more| *more > 0)
            .map(|more| format!("and {more} more"));
        f.write_str(
            &Vec::from_iter(self.0.iter().take(MAX_SHOWN).map(Flaw::to_string).chain(more)).join("\n"),
        )
    }
}

pub(crate) struct Source {
    pub path: PathBuf,
    document: Document<String>,
    line_ends: Vec<usize>,
    pub flaws: RefCell<Vec<Flaw>>,
}

impl Source {
    pub fn read(path: &Path) -> Result<Self, Flaw> {
        let document = pawl_config::read_toml(path).map_err(|error| match error {
            pawl_config::ConfigError::Syntax { path, line, column, cause } => Flaw {
                file: Some(path),
                line: Some(line),
                message: format!("this is not valid TOML at column {column}: {cause}"),
            },
            other => Flaw { file: None, line: None, message: other.to_string() },
        })?;
        let line_ends = document.raw().match_indices('\n').map(|(at, _)| at).collect();
        Ok(Self { path: path.into(), document, line_ends, flaws: RefCell::default() })
    }

    pub fn size(&self) -> usize {
        self.document.raw().len()
    }

    pub fn root(&self) -> Table<'_> {
        Table { source: self, table: self.document.as_table(), line: 1 }
    }

    fn line(&self, span: Option<Range<usize>>) -> Option<usize> {
        span.map(|span| self.line_ends.partition_point(|end| *end < span.start) + 1)
    }
}

/// A value of the wrong type is noted as a mistake, and read as absent.
#[derive(Clone, Copy)]
pub(crate) struct Table<'a> {
    pub source: &'a Source,
    table: &'a dyn TableLike,
    pub line: usize,
}

impl<'a> Table<'a> {
    pub fn keys(self) -> impl Iterator<Item = &'a str> {
        self.table.iter().map(|(key, _)| key)
    }

    pub fn has(self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// That of the table, if it has no such key.
    pub fn line_of(self, key: &str) -> usize {
        self.table.key(key).and_then(|key| self.source.line(key.span())).unwrap_or(self.line)
    }

    pub fn flaw(self, key: &str, message: impl Into<String>) {
        let flaw = Flaw {
            file: Some(self.source.path.clone()),
            line: Some(self.line_of(key)),
            message: message.into(),
        };
        self.source.flaws.borrow_mut().push(flaw);
    }

    /// Says whether there is no other key.
    pub fn allow(self, known: &[&str]) -> bool {
        let unknown = Vec::from_iter(self.keys().filter(|key| !known.contains(key)));
        for key in &unknown {
            let hint = nearest(key, known.iter().copied()).map_or_else(
                || format!("valid here: {}", known.join(", ")),
                |near| format!("did you mean `{near}`?"),
            );
            self.flaw(key, format!("unknown key `{}`; {hint}", one_line(key, 80)));
        }
        unknown.is_empty()
    }

    /// The one of `kinds` that it has.
    pub fn one_of(self, kinds: &[&'static str]) -> Option<&'static str> {
        let given = Vec::from_iter(kinds.iter().copied().filter(|kind| self.has(kind)));
        if let [first, second, ..] = given[..] {
            self.flaw(
                second,
                format!("`{first}` and `{second}` can't stand together; give each its own section"),
            );
        }
        given.first().copied()
    }

    fn get<T>(self, key: &str, expected: &str, read: impl FnOnce(&'a Item) -> Option<T>) -> Option<T> {
        let read = read(self.table.get(key)?);
        if read.is_none() {
            self.flaw(key, format!("`{}` must be {expected}", one_line(key, 80)));
        }
        read
    }

    pub fn text(self, key: &str) -> Option<String> {
        self.get(key, "text in quotes", |item| item.as_str().map(String::from))
    }

    pub fn switch(self, key: &str) -> bool {
        self.get(key, "true or false", Item::as_bool) == Some(true)
    }

    pub fn count<T: TryFrom<i64>>(self, key: &str, range: RangeInclusive<i64>) -> Option<T> {
        let expected = format!("a whole number from {} to {}", range.start(), range.end());
        self.get(key, &expected, |item| {
            item.as_integer().filter(|number| range.contains(number))?.try_into().ok()
        })
    }

    pub fn number(self, key: &str, range: RangeInclusive<f64>) -> Option<f64> {
        let expected = format!("a number from {} to {}", range.start(), range.end());
        let read = |item: &Item| item.as_float().or(item.as_integer().map(|number| number as f64));
        self.get(key, &expected, |item| read(item).filter(|number| range.contains(number)))
    }

    /// One alone may stand without brackets.
    pub fn names(self, key: &str) -> Option<Vec<String>> {
        self.get(key, "a name in quotes, or a list of such", |item| match item.as_array() {
            Some(items) => items.iter().map(|item| item.as_str().map(String::from)).collect(),
            None => Some(vec![item.as_str()?.into()]),
        })
    }

    pub fn json(self, key: &str) -> Option<Value> {
        let value = plain(self.table.get(key)?);
        bounded(&value).map_err(|why| self.flaw(key, why)).ok().map(|()| value)
    }

    /// A JSON Schema, written as a table, as JSON in a text, or in a file that is named relative to this one.
    pub fn schema(self, key: &str) -> Option<Value> {
        let text = match self.json(key)? {
            Value::String(json) if json.trim_start().starts_with('{') => Ok(json),
            Value::String(name) => {
                pawl_config::read_text(&self.beside(&name)).map_err(|error| error.to_string())
            }
            table => return Some(table),
        };
        let read = |text: String| {
            serde_json::from_str(&text).map_err(|error| format!("the schema is not JSON: {error}"))
        };
        let schema = text.and_then(read).and_then(|schema| bounded(&schema).map(|()| schema));
        schema.map_err(|why| self.flaw(key, why)).ok()
    }

    pub fn beside(self, name: &str) -> PathBuf {
        self.source.path.parent().unwrap_or(Path::new("")).join(name)
    }

    pub fn table(self, key: &str, example: &str) -> Option<Self> {
        let table = self.get(key, &format!("a section such as {example}"), Item::as_table_like)?;
        Some(Self { table, line: self.line_of(key), ..self })
    }

    /// A list of tables, in either of its spellings.
    pub fn tables(self, key: &str, example: &str) -> Vec<Self> {
        let at = |table: &'a dyn TableLike, span| Self {
            table,
            line: self.source.line(span).unwrap_or(self.line),
            ..self
        };
        let read = |item: &'a Item| match item.as_array_of_tables() {
            Some(tables) => Some(tables.iter().map(|table| at(table, table.span())).collect()),
            None => item
                .as_array()?
                .iter()
                .map(|table| Some(at(table.as_inline_table()?, table.span())))
                .collect(),
        };
        self.get(key, &format!("a list such as {example}"), read).unwrap_or_default()
    }
}

fn plain(item: &Item) -> Value {
    let fields =
        |table: &dyn TableLike| table.iter().map(|(key, item)| (key.to_owned(), plain(item))).collect();
    match item {
        Item::None => Value::Null,
        Item::Table(table) => fields(table),
        Item::ArrayOfTables(tables) => Value::Array(tables.iter().map(|table| fields(table)).collect()),
        Item::Value(toml_edit::Value::InlineTable(table)) => fields(table),
        Item::Value(toml_edit::Value::Array(items)) => {
            items.iter().map(|item| plain(&item.clone().into())).collect()
        }
        Item::Value(toml_edit::Value::String(text)) => text.value().as_str().into(),
        Item::Value(toml_edit::Value::Integer(number)) => (*number.value()).into(),
        Item::Value(toml_edit::Value::Float(number)) => (*number.value()).into(),
        Item::Value(toml_edit::Value::Boolean(switch)) => (*switch.value()).into(),
        Item::Value(toml_edit::Value::Datetime(time)) => time.value().to_string().into(),
    }
}

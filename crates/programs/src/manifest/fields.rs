//! Typed access to a TOML table, with the line of whatever is wrong.

use std::ops::Range;

use serde_json::Value as Json;
use toml_edit::{Item, TableLike, Value};

/// Where in the text, and what to mend.
pub struct Fault(pub Option<Range<usize>>, pub String);

#[derive(Clone)]
pub struct Fields<'a> {
    table: &'a dyn TableLike,
    span: Option<Range<usize>>,
}

impl<'a> Fields<'a> {
    pub fn root(table: &'a dyn TableLike) -> Self {
        Self { table, span: None }
    }

    pub fn has(&self, key: &str) -> bool {
        self.table.contains_key(key)
    }

    /// At the key if it is there, and else at its table.
    pub fn fault(&self, key: &str, text: impl Into<String>) -> Fault {
        Fault(self.table.key(key).and_then(|key| key.span()).or(self.span.clone()), text.into())
    }

    /// `None` where the key is absent. `wanted` completes "it must be …".
    pub fn get<T>(
        &self,
        key: &str,
        wanted: &str,
        read: impl FnOnce(&'a Item) -> Option<T>,
    ) -> Result<Option<T>, Fault> {
        let wrong = || self.fault(key, format!("`{key}` must be {wanted}"));
        self.table.get(key).map(|item| read(item).ok_or_else(wrong)).transpose()
    }

    pub fn text(&self, key: &str) -> Result<Option<&'a str>, Fault> {
        let text = |item: &'a Item| item.as_str().map(str::trim).filter(|text| !text.is_empty());
        self.get(key, "some text in quotes", text)
    }

    pub fn required(&self, key: &str, example: &str) -> Result<&'a str, Fault> {
        let missing =
            || self.fault(key, format!("`{key}` is missing; add a line such as {key} = \"{example}\""));
        self.text(key)?.ok_or_else(missing)
    }

    pub fn number(&self, key: &str, most: u64) -> Result<Option<u64>, Fault> {
        let number = |item: &Item| u64::try_from(item.as_integer()?).ok().filter(|n| (1..=most).contains(n));
        self.get(key, &format!("a whole number from 1 to {most}, without quotes"), number)
    }

    /// A single string counts as a list of one. `fits` says what is wrong with an entry.
    pub fn list(&self, key: &str, fits: fn(&str) -> Result<(), &str>) -> Result<Vec<String>, Fault> {
        let texts = |item: &'a Item| match item.as_array() {
            Some(array) => array.iter().map(Value::as_str).collect(),
            None => item.as_str().map(|text| vec![text]),
        };
        let checked = |text: &str| match fits(text) {
            Ok(()) => Ok(text.to_owned()),
            Err(mend) => Err(self.fault(key, format!("{text:?} in `{key}` {mend}"))),
        };
        let texts = self.get(key, "a list of strings, such as [\"a\", \"b\"]", texts)?;
        texts.unwrap_or_default().into_iter().map(str::trim).map(checked).collect()
    }

    pub fn table(&self, key: &str) -> Result<Option<Self>, Fault> {
        let table = |item: &'a Item| Some(Self { table: item.as_table_like()?, span: item.span() });
        self.get(key, &format!("a table, written [{key}]"), table)
    }

    pub fn tables(&self, key: &str) -> Result<Vec<Self>, Fault> {
        let inline = |value: &'a Value| Some(Self { table: value.as_inline_table()?, span: value.span() });
        let tables = |item: &'a Item| match item.as_array_of_tables() {
            Some(tables) => Some(tables.iter().map(|table| Self { table, span: table.span() }).collect()),
            None => item.as_array()?.iter().map(inline).collect(),
        };
        Ok(self.get(key, &format!("a list of tables, each written [[{key}]]"), tables)?.unwrap_or_default())
    }
}

/// `None` for what JSON lacks: dates and numbers that are not finite.
pub fn json(value: &Value) -> Option<Json> {
    Some(match value {
        Value::String(text) => text.value().as_str().into(),
        Value::Integer(number) => (*number.value()).into(),
        Value::Float(number) => serde_json::Number::from_f64(*number.value())?.into(),
        Value::Boolean(flag) => (*flag.value()).into(),
        Value::Datetime(_) => return None,
        Value::Array(items) => items.iter().map(json).collect::<Option<_>>()?,
        Value::InlineTable(table) => {
            table.iter().map(|(key, value)| Some((key, json(value)?))).collect::<Option<_>>()?
        }
    })
}

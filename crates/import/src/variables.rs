//! A source's variables, and those that an import adds to pawl's file of them.

use std::{collections::BTreeMap, path::Path};

use pawl_config::{Sources, VARIABLES};

use crate::{File, Here, Result, files};

const MAX_EXPANDED: usize = 1 << 20;

pub type Variables = BTreeMap<String, String>;

/// The `NAME=VALUE` lines of a `.env`. As in the programs that own it, other lines are passed over.
pub fn dotenv(path: &Path) -> Result<Variables> {
    let pair = |line: &str| {
        let (name, value) = line.strip_prefix("export ").unwrap_or(line).split_once('=')?;
        let value = value.trim();
        let value = match value.chars().next().filter(|c| "\"'`".contains(*c)) {
            Some(quote) => value[1..].split_once(quote)?.0,
            None => value.split(" #").next()?.trim_end(),
        };
        is_name(name.trim()).then(|| (name.trim().into(), value.into()))
    };
    Ok(files::read(path)?.unwrap_or_default().lines().map(str::trim).filter_map(pair).collect())
}

/// Fills in `${NAME}` and `${NAME:-default}`. The error ends a sentence about the value.
pub fn expand(mut text: &str, variables: &Variables) -> Result<String> {
    let mut expanded = String::new();
    while let Some((before, after)) = text.split_once("${") {
        let inside = after.split(['}', '$']).next().unwrap_or_default();
        let (name, default) = inside.split_once(":-").map_or((inside, None), |(name, to)| (name, Some(to)));
        let rest =
            after[inside.len()..].strip_prefix('}').filter(|_| is_name(name) && !before.ends_with('$'));
        let value = variables.get(name).map(String::as_str).filter(|value| !value.is_empty()).or(default);
        match (rest, value) {
            (None, _) => expanded.extend([before.strip_suffix('$').unwrap_or(before), "${"]),
            (Some(_), Some(value)) => expanded.extend([before, value]),
            (Some(_), None) => return Err(format!("needs the variable {name}; set it and import again")),
        }
        if expanded.len() > MAX_EXPANDED {
            return Err("is over 1 MiB with its variables; shorten it".into());
        }
        text = rest.unwrap_or(after);
    }
    Ok(expanded + text)
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

pub fn sounds_secret(name: &str) -> bool {
    let name = name.to_ascii_uppercase();
    ["KEY", "TOKEN", "SECRET", "PASS", "CREDENTIAL", "AUTHORIZATION"].iter().any(|word| name.contains(word))
}

/// pawl's variables, with those of the secrets that were taken so far.
#[derive(Clone)]
pub struct Vault {
    pub sources: Sources,
    /// Those of the file alone.
    filed: Variables,
    added: Vec<String>,
}

impl Vault {
    pub fn new(here: &Here) -> Result<Self> {
        let mut filed = Sources::default();
        pawl_config::add_variables(&mut filed, &here.settings.home).map_err(|error| error.to_string())?;
        Ok(Self { sources: here.sources.clone(), filed: filed.env, added: Vec::new() })
    }

    /// The variable that holds `secret`, named after `place` so that pawl masks it. One with another value stays.
    pub fn keep(&mut self, place: &str, secret: &str) -> Result<String> {
        if secret.contains(['\n', '\r', '\0']) {
            return Err("a secret of several lines fits in no variable; put it on one".into());
        }
        let stem = place.to_ascii_uppercase().replace(|c: char| !c.is_ascii_alphanumeric(), "_");
        let stem = if sounds_secret(&stem) { stem } else { stem + "_SECRET" };
        let (mut name, mut number) = (stem.clone(), 1);
        while [&self.filed, &self.sources.env]
            .iter()
            .any(|all| all.get(&name).is_some_and(|old| old != secret))
        {
            number += 1;
            name = format!("{stem}_{number}");
        }
        self.sources.env.insert(name.clone(), secret.into());
        if self.filed.insert(name.clone(), secret.into()).is_none() {
            self.added.push(name.clone());
        }
        Ok(name)
    }

    pub fn file(&self, home: &Path) -> Result<Option<File>> {
        let path = home.join(VARIABLES);
        let was = files::read(&path)?;
        let mut text = was.clone().unwrap_or_default();
        if !text.is_empty() && !text.ends_with('\n') {
            text.push('\n');
        }
        text.extend(self.added.iter().map(|name| format!("{name}='{}'\n", self.filed[name])));
        if text.len() > MAX_EXPANDED {
            return Err(format!("the secrets would take {} over 1 MiB; shorten them", path.display()));
        }
        Ok((!self.added.is_empty()).then_some(File { path, was, text, is_secret: true }))
    }
}

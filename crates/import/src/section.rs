//! One section of pawl's settings, as a source gives it.

use serde_json::Value;

use crate::{Result, node::Node, variables::sounds_secret};

/// The fault of a server, a job or a heartbeat that the source does not run.
pub const OFF: &str = "it is switched off there";

#[derive(Default)]
pub struct Section {
    pub path: Vec<String>,
    /// Each with the keys that lead to it.
    pub values: Vec<(Vec<String>, Given)>,
    pub notes: Vec<String>,
    /// The sections of this import without which it would mean something else.
    pub needs: Vec<Vec<String>>,
    /// Each with its list under `[security]`.
    pub rules: Vec<(&'static str, String)>,
    pub deliver: Option<To>,
    /// The heartbeat's.
    pub checklist: Option<String>,
    /// Why it can't be brought over.
    pub fault: Option<String>,
}

pub enum Given {
    /// Meant as it stands.
    Plain(Value),
    /// It goes to the file of variables.
    Secret(String),
    /// Text with `${NAME}`, for pawl to fill in.
    Template(String),
    List(Vec<Given>),
}

/// Where results go.
pub enum To {
    Session,
    /// On the first channel that has one.
    Owner,
    /// A channel, and a place in it if that is not the owner's direct chat.
    Chat(String, Option<String>),
    Webhook(String),
}

impl Section {
    pub fn put(&mut self, keys: &[&str], value: Given) {
        self.values.push((keys.iter().map(|key| (*key).into()).collect(), value));
    }

    /// Null is left out.
    pub fn set(&mut self, key: &str, value: impl Into<Value>) {
        match value.into() {
            Value::Null => {}
            value => self.put(&[key], Given::Plain(value)),
        }
    }

    pub fn note(&mut self, text: impl Into<String>) {
        self.notes.push(text.into());
    }

    pub fn text(&self, key: &str) -> Option<&str> {
        self.values.iter().find(|(keys, _)| *keys == [key]).and_then(|(_, value)| match value {
            Given::Plain(value) => value.as_str(),
            Given::Secret(text) | Given::Template(text) => Some(text),
            Given::List(_) => None,
        })
    }

    pub fn run_by(&mut self, agent: &str) {
        self.set("agent", agent);
        self.needs.extend((agent != "default").then(|| vec!["agents".into(), agent.into()]));
    }

    pub fn address(&mut self, key: &str, url: Given) {
        if let Given::Plain(Value::String(url)) | Given::Secret(url) = &url {
            self.note(format!("requests go to {}", host(url)));
        }
        self.put(&[key], url);
    }

    /// Variables or headers.
    pub fn table(&mut self, key: &str, node: &Node) -> Result {
        for (name, value) in node.entries()? {
            self.put(&[key, name], Given::of(name, &value)?);
        }
        Ok(())
    }
}

/// A password may hold any character, so where an `@` follows what seems the host, none is named.
pub fn host(url: &str) -> &str {
    let rest = url.split_once("://").map_or("", |(_, rest)| rest);
    let (authority, rest) = rest.split_at(rest.find(['/', '?', '#']).unwrap_or(rest.len()));
    authority
        .rsplit('@')
        .next()
        .filter(|host| !host.is_empty() && !rest.contains('@'))
        .unwrap_or("its address")
}

impl Given {
    /// A value that is a secret if it came from a variable, or if it or its `name` looks so.
    pub fn of(name: &str, node: &Node) -> Result<Self> {
        let text = node.exact()?.unwrap_or_default();
        let is_filled_in =
            node.raw().as_str().is_some_and(|raw| raw != text && raw.replace("$${", "${") != text);
        Ok(if is_filled_in && !text.is_empty() { Self::Secret(text) } else { Self::guessed(name, text) })
    }

    pub fn guessed(name: &str, text: String) -> Self {
        let is_random =
            |word: &str| word.len() >= 20 && word.matches(|c: char| c.is_ascii_digit()).count() >= 3;
        let is_secret = sounds_secret(name)
            || text.split_once(['=', ':']).is_some_and(|(name, _)| sounds_secret(name))
            || text.contains("://") && text.contains(['@', '?'])
            || text.split(|c: char| !c.is_ascii_alphanumeric() && !"-_".contains(c)).any(is_random);
        if is_secret && !text.is_empty() { Self::Secret(text) } else { Self::Plain(text.into()) }
    }

    pub fn secrets(&self) -> Vec<&str> {
        match self {
            Self::Secret(text) => vec![text],
            Self::List(items) => items.iter().flat_map(Self::secrets).collect(),
            Self::Plain(_) | Self::Template(_) => Vec::new(),
        }
    }
}

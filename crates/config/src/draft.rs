//! Changes to `config.toml` that are not written yet.
//!
//! Invariant: no comment and no other setting is lost, and no address or key passes to another provider.

use std::path::PathBuf;

use toml_edit::{DocumentMut, Item, Key, RawString, Table, Value};

use crate::{ConfigError, KeyStore, Settings, Sources, file, layers::load_draft, value::provider};

pub struct Draft {
    pub path: PathBuf,
    document: DocumentMut,
    /// The comments of a file that holds nothing else. The document would put them last.
    opening: String,
    /// The model that the file names, with its variables expanded.
    model: Option<String>,
}

impl Draft {
    pub fn read(sources: &Sources) -> Result<Self, ConfigError> {
        let path = crate::home(sources)?.join("config.toml");
        let unreadable = |cause: String| ConfigError::Unreadable { path: path.clone(), cause };
        let text = file::read(&path).map_err(|error| unreadable(error.to_string()))?.unwrap_or_default();
        let model = load_draft(sources, &text)?.users_model().map(String::from);
        let document: DocumentMut = text.parse().map_err(|error| unreadable(format!("{error}")))?;
        if document.is_empty() && !text.trim().is_empty() {
            let opening = format!("{}\n\n", text.trim_end());
            return Ok(Self { path, document: DocumentMut::new(), opening, model });
        }
        Ok(Self { path, document, opening: String::new(), model })
    }

    /// What [model] holds for another provider moves to that provider's own section.
    pub fn set_model(&mut self, id: &str) {
        let name = |id: &str| provider(id).unwrap_or_default().to_lowercase();
        if let Some(old) = self.model.replace(id.into()).filter(|old| name(old) != name(id)) {
            let row = name(&old);
            for (key, section) in [
                ("base_url", ["providers", &row]),
                ("api_key", ["providers", &row]),
                ("context_tokens", ["models", &old]),
            ] {
                if let Some(entry) = self.section(&["model"]).remove_entry(key) {
                    put(self.section(&section), key, entry);
                }
            }
        }
        set(self.section(&["model"]), "id", id);
    }

    /// For the provider `name`, which is the model's.
    pub fn set_base_url(&mut self, name: &str, url: &str) {
        let in_model = self.section(&["model"]).contains_key("base_url");
        let section: &[&str] = if in_model { &["model"] } else { &["providers", name] };
        set(self.section(section), "base_url", url);
    }

    /// Likewise. It takes the place of any `api_key`, which would win over it.
    pub fn set_key_store(&mut self, name: &str, store: KeyStore) {
        for section in [&["model"][..], &["providers", name]] {
            if let Some(entry) = self.section(section).remove_entry("api_key") {
                put(self.section(&["providers", name]), "key_store", entry);
            }
        }
        let store = match store {
            KeyStore::File => "file",
            KeyStore::Keyring => "keyring",
        };
        set(self.section(&["providers", name]), "key_store", store);
    }

    pub fn text(&self) -> String {
        format!("{}{}", self.opening, self.document)
    }

    /// The settings as they would be outside any workspace, without hooks and servers.
    pub fn settings(&self, sources: &Sources) -> Result<Settings, ConfigError> {
        load_draft(sources, &self.text())
    }

    /// Makes it if need be. Names match in any letter case, as those of providers and models do.
    fn section(&mut self, path: &[&str]) -> &mut Table {
        path.iter().fold(self.document.as_table_mut(), |parent, name| {
            let written = parent.iter().map(|(key, _)| key).find(|key| key.eq_ignore_ascii_case(name));
            let name = written.unwrap_or(name).to_owned();
            if !parent.get(&name).is_some_and(Item::is_table) {
                // An inline table has no room for comments.
                let mut table = Table::new();
                if let Some((key, item)) = parent.remove_entry(&name) {
                    let (above, beside) = comments(&key, &item);
                    table = item.into_table().unwrap_or_default();
                    table.decor_mut().set_prefix(format!("\n{above}"));
                    table.decor_mut().set_suffix(beside);
                } else {
                    table.set_implicit(true);
                }
                parent.insert(&name, table.into());
            }
            parent[&name].as_table_mut().expect("it was a table, or has been made one")
        })
    }
}

fn set(table: &mut Table, name: &str, text: &str) {
    let mut value = Value::from(text.replace("${", "$${"));
    match table.get_mut(name).and_then(Item::as_value_mut) {
        Some(old) => {
            *value.decor_mut() = old.decor().clone();
            *old = value;
        }
        None => table[name] = value.into(),
    }
}

/// Puts an entry under `name`, with its own comments and those of the entry that it replaces.
fn put(table: &mut Table, name: &str, (key, item): (Key, Item)) {
    let (above, beside) = comments(&key, &item);
    let old = table.remove_entry(name).map(|(key, item)| comments(&key, &item)).unwrap_or_default();
    let mut key = Key::new(name);
    key.leaf_decor_mut().set_prefix(old.0 + &above);
    if let Ok(value) = item.into_value() {
        table.insert_formatted(&key, value.decorated(" ", old.1 + &beside).into());
    }
}

/// Those above an entry, and the one beside it.
fn comments(key: &Key, item: &Item) -> (String, String) {
    let text = |raw: Option<&RawString>| {
        raw.and_then(RawString::as_str).filter(|text| text.contains('#')).unwrap_or_default().to_owned()
    };
    (text(key.leaf_decor().prefix()), text(item.as_value().and_then(|value| value.decor().suffix())))
}

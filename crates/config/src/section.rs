//! Reads the values of one section, which their rows have already checked.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::{keys::Key, layers::Layers};

pub(crate) struct Section<'a> {
    pub layers: &'a Layers,
    pub key: Key,
    pub agent_model: Option<&'a str>,
}

impl<'a> Section<'a> {
    pub fn new(layers: &'a Layers, path: &str) -> Self {
        Self::at(layers, Key::dotted(path))
    }

    pub fn at(layers: &'a Layers, key: Key) -> Self {
        Self { layers, key, agent_model: None }
    }

    /// The sections under `root` that the user named, each with its name.
    pub fn each(layers: &'a Layers, root: &str) -> std::vec::IntoIter<(&'a str, Self)> {
        let root = Key::dotted(root);
        Vec::from_iter(layers.names(&root).map(|name| (name, Self::at(layers, root.child(name))))).into_iter()
    }

    /// Those of a list in double brackets. They are named by their numbers, and a workspace's come last.
    pub fn listed(layers: &'a Layers, root: &str) -> Vec<Self> {
        let mut all = Vec::from_iter(Self::each(layers, root));
        all.sort_by_key(|(name, _)| (name.len(), *name));
        all.into_iter().map(|(_, section)| section).collect()
    }

    /// Null if it is unset and has no default.
    pub fn value(&self, name: &str) -> Value {
        let key = self.key.child(name);
        match self.layers.pick(&key, self.agent_model) {
            Some(setting) => setting.value.clone(),
            None => key.row().map(|row| row.default()).unwrap_or_default(),
        }
    }

    pub fn text(&self, name: &str) -> Option<String> {
        self.value(name).as_str().map(String::from)
    }

    pub fn is_on(&self, name: &str) -> bool {
        self.value(name) == true
    }

    pub fn names(&self, name: &str) -> Option<Vec<String>> {
        self.value(name).as_array()?.iter().map(|name| name.as_str().map(String::from)).collect()
    }

    /// The values under `name`, whose names the user chose.
    pub fn table(&self, name: &str) -> BTreeMap<String, String> {
        let table = Self::at(self.layers, self.key.child(name));
        self.layers.names(&table.key).filter_map(|name| Some((name.to_owned(), table.text(name)?))).collect()
    }

    /// Where one of its values stands.
    pub fn place(&self) -> Option<String> {
        let given =
            self.key.children().into_iter().find_map(|name| self.layers.pick(&self.key.child(name), None));
        given.map(|setting| setting.place.clone())
    }

    /// The items of a list that all layers add to.
    pub fn all(&self, name: &str) -> impl Iterator<Item = &'a str> + use<'a> {
        let lists =
            self.layers.of(&self.key.child(name)).iter().filter_map(|setting| setting.value.as_array());
        lists.flatten().filter_map(Value::as_str)
    }

    pub fn optional_number(&self, name: &str) -> Option<u64> {
        self.value(name).as_u64()
    }

    pub fn number(&self, name: &str) -> u64 {
        self.optional_number(name).expect("the row of a required number has a default")
    }
}

//! The settings that choose a model, and the user's rows of the provider and model tables.

use std::{collections::BTreeMap, fmt, time::Duration};

use pawl_core::catalog::{Effort, Facts, ProviderSettings};
use serde_json::Value;

use crate::{
    layers::Layers,
    section::Section,
    value::{Layer, MASK, provider},
};

#[derive(Clone, PartialEq, Eq)]
pub struct ModelSettings {
    /// `PROVIDER/NAME`.
    pub id: Option<String>,
    pub base_url: Option<String>,
    pub api_key: Option<String>,
    pub context_tokens: Option<u64>,
    /// The longest reply.
    pub max_tokens: Option<u64>,
    pub reasoning: Option<Effort>,
    pub fallbacks: Vec<String>,
    pub retries: u32,
    pub idle_timeout_s: u64,
    pub timeout: Duration,
}

impl ModelSettings {
    pub(crate) fn new(layers: &Layers, agent_model: Option<&str>) -> Self {
        let section = Section { agent_model, ..Section::new(layers, "model") };
        Self {
            id: layers.model_id(Layer::Flag, agent_model).map(|(_, id)| id.to_owned()),
            base_url: section.text("base_url"),
            api_key: section.text("api_key"),
            context_tokens: section.optional_number("context_tokens"),
            max_tokens: section.optional_number("max_tokens"),
            reasoning: section
                .text("reasoning")
                .and_then(|effort| serde_json::from_value(effort.into()).ok()),
            fallbacks: section.names("fallbacks").unwrap_or_default(),
            retries: section.number("retries").try_into().unwrap_or(u32::MAX),
            idle_timeout_s: section.number("idle_timeout_s"),
            timeout: Duration::from_secs(section.number("timeout_s")),
        }
    }

    /// The settings for falling back to `id`. The address and the key stay with their provider.
    pub fn for_fallback(&self, id: &str) -> Self {
        let same = self.id.as_deref().and_then(provider) == provider(id);
        let [base_url, api_key] = [&self.base_url, &self.api_key].map(|own| own.clone().filter(|_| same));
        Self { id: Some(id.into()), base_url, api_key, context_tokens: None, ..self.clone() }
    }
}

/// By name, in lower case.
pub(crate) fn providers(layers: &Layers) -> BTreeMap<String, ProviderSettings> {
    let row = |(name, section): (&str, Section)| {
        let settings = ProviderSettings {
            dialect: section.text("dialect"),
            base_url: section.text("base_url"),
            api_key: section.text("api_key"),
            headers: section
                .table("headers")
                .into_iter()
                .map(|(name, value)| (name.to_ascii_lowercase(), value))
                .collect(),
            region: section.text("region"),
            profile: section.text("profile"),
            command: section.text("command"),
            requests_per_minute: section.optional_number("requests_per_minute"),
        };
        (name.to_lowercase(), settings)
    };
    Section::each(layers, "providers").map(row).collect()
}

/// By id.
pub(crate) fn facts(layers: &Layers) -> BTreeMap<String, Facts> {
    let row = |(id, section): (&str, Section)| {
        let fields: Value =
            section.key.children().into_iter().map(|name| (name, section.value(name))).collect();
        (
            id.to_owned(),
            serde_json::from_value(fields).expect("the rows of `models` are the fields of `Facts`"),
        )
    };
    Section::each(layers, "models").map(row).collect()
}

impl fmt::Debug for ModelSettings {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.debug_struct("ModelSettings")
            .field("id", &self.id)
            .field("base_url", &self.base_url.as_ref().map(|_| MASK))
            .field("api_key", &self.api_key.as_ref().map(|_| MASK))
            .finish_non_exhaustive()
    }
}

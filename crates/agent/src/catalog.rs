//! The model table, as pawl has it and as the user has changed it.

use std::collections::BTreeSet;

use pawl_config::Settings;
use pawl_core::catalog::Facts;
use pawl_models::table;
use serde::Serialize;

use crate::{Error, Pawl, models::provider_of};

#[doc(hidden)]
#[derive(Debug, Serialize, schemars::JsonSchema)]
pub struct ModelInfo {
    pub id: String,
    #[serde(flatten)]
    pub facts: Facts,
    /// Whether the settings choose it, as the model or as a fallback.
    pub chosen: bool,
    /// Whether its provider has a key, or a section in the settings.
    pub set_up: bool,
    /// Of pawl's table.
    pub date: &'static str,
}

impl Pawl {
    /// The models with `filter` in their id, the chosen ones first. Their servers are asked for their context size.
    #[doc(hidden)]
    pub async fn models(&self, filter: &str) -> Result<Vec<ModelInfo>, Error> {
        let all = &self.settings;
        let main = all.model_for(all.agent("default")?);
        let chosen: Vec<_> = main.id.iter().chain(&main.fallbacks).map(String::as_str).collect();
        let (mut seen, mut found) = (BTreeSet::new(), Vec::new());
        for id in chosen
            .iter()
            .copied()
            .chain(all.models.keys().map(String::as_str))
            .chain(table::ids().map(|id| -> &str { id }))
        {
            if !id.to_lowercase().contains(&filter.to_lowercase()) || !seen.insert(id) {
                continue;
            }
            let (provider, is_main) = (provider_of(id), main.id.as_deref() == Some(id));
            let settings = if is_main { main.clone() } else { main.for_fallback(id) };
            let mut facts = facts(all, settings.context_tokens, id);
            let mut set_up = all.providers.contains_key(&provider)
                || pawl_models::is_usable(&provider, &|name| self.variable(name));
            // Opening a model of this process could download it.
            if chosen.contains(&id)
                && provider != "local"
                && let Ok(model) = self.model(all, &settings).await
            {
                facts.context_tokens = model.context_tokens().await.or(facts.context_tokens);
                set_up = true;
            }
            found.push(ModelInfo {
                id: id.into(),
                facts,
                chosen: chosen.contains(&id),
                set_up,
                date: table::DATE,
            });
        }
        Ok(found)
    }
}

/// `context_tokens` under `[model]` wins over the user's row, and that over pawl's.
pub(crate) fn facts(all: &Settings, context_tokens: Option<u64>, id: &str) -> Facts {
    let own = all.models.iter().find(|(named, _)| named.eq_ignore_ascii_case(id)).map(|(_, row)| *row);
    Facts { context_tokens, ..Facts::default() }.or(own.unwrap_or_default()).or(table::facts(id))
}

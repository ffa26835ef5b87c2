//! Finds the models that the settings mean, or one to use when they name none.

use std::{sync::Arc, time::Duration};

use pawl_config::{AgentSettings, ModelSettings, Settings, StoredKey};
use pawl_core::{budget::Measure, model::Model};
use pawl_engine::{Chain, Route};

use crate::{Error, Pawl, catalog::facts, keyring::Keyring, lock};

const MAX_OPEN: usize = 32;

/// With their connections, and their weights if they are local.
#[derive(Default)]
pub(crate) struct OpenModels(tokio::sync::Mutex<Vec<(ModelSettings, Arc<dyn Model>)>>);

impl Pawl {
    /// Those of an agent, or of the model that was chosen in place of its own.
    pub(crate) fn model_settings(&self, agent: &AgentSettings, chosen: Option<&str>) -> ModelSettings {
        let own = self.settings.model_for(agent);
        chosen
            .filter(|id| own.id.as_deref() != Some(id))
            .map_or_else(|| own.clone(), |id| own.for_fallback(id))
    }

    /// A fault in a fallback's settings shows now, not when it is needed.
    pub(crate) async fn chain(&self, all: &Settings, chosen: &ModelSettings) -> Result<Chain, Error> {
        let mut routes = vec![self.route(all, chosen).await?];
        for id in &chosen.fallbacks {
            if routes.iter().all(|route| route.model.id() != id) {
                let unfit = |error: Error| {
                    Error::new(error.kind(), format!("the fallback {id} can't be used: {error}"))
                };
                routes.push(self.route(all, &chosen.for_fallback(id)).await.map_err(unfit)?);
            }
        }
        let counts_dollars =
            all.limits.usd.is_some() || all.budgets.iter().any(|budget| budget.measure == Measure::Usd);
        for route in routes
            .iter()
            .filter(|route| counts_dollars && route.facts.input_usd.zip(route.facts.output_usd).is_none())
        {
            let id = route.model.id();
            self.host.notice(&format!("the price of {id} is unknown, so no limit in dollars holds it; set `input_usd` and `output_usd` under [models.\"{id}\"]"));
        }
        Ok(Chain { routes, retries: chosen.retries, timeout: chosen.timeout })
    }

    async fn route(&self, all: &Settings, chosen: &ModelSettings) -> Result<Route, Error> {
        let model = match self.resident.as_ref().filter(|_| all.directory == self.settings.directory) {
            Some(open) => {
                let mut open = open.0.lock().await;
                if let Some((_, model)) = open.iter().find(|(settings, _)| settings == chosen) {
                    model.clone()
                } else {
                    let model = self.model(all, chosen).await?;
                    open.truncate(MAX_OPEN - 1);
                    open.push((chosen.clone(), model.clone()));
                    model
                }
            }
            None => self.model(all, chosen).await?,
        };
        let provider = provider_of(model.id());
        let rate = all.providers.get(&provider).and_then(|row| row.requests_per_minute);
        let health = lock(&self.health).entry(provider).or_default().clone();
        health.limit(rate);
        Ok(Route { facts: facts(all, chosen.context_tokens, model.id()), model, health })
    }

    pub(crate) async fn model(
        &self,
        all: &Settings,
        settings: &ModelSettings,
    ) -> Result<Arc<dyn Model>, Error> {
        let variable = |name: &str| self.variable(name);
        let id = match &settings.id {
            Some(id) => id.clone(),
            None if settings.base_url.is_some() || settings.api_key.is_some() => {
                return Err(Error::usage(
                    "a base URL or key is set, but no model; name one with --model PROVIDER/NAME, such as \
                     openai-compatible/NAME",
                ));
            }
            None => match pawl_models::detect(&variable).await {
                Some(id) => {
                    self.host
                        .notice(&format!("using {id}; choose another with --model, or `id` under [model]"));
                    id
                }
                None => return self.local_model(None, settings).await,
            },
        };
        if let Some(given) = self.parts.models.iter().find(|model| model.id() == id) {
            return Ok(given.clone());
        } else if let Some(name) = id.strip_prefix("local/") {
            return self.local_model(Some(name), settings).await;
        }
        if pawl_subscriptions::provides(&id) {
            return self.subscription(id, all, settings);
        }
        let options = http_options(id, all, settings, &self.keyring).await?;
        pawl_models::connect(options, &variable).map_err(Error::usage)
    }

    fn subscription(
        &self,
        id: String,
        all: &Settings,
        settings: &ModelSettings,
    ) -> Result<Arc<dyn Model>, Error> {
        let row = all.providers.get(&provider_of(&id)).cloned().unwrap_or_default();
        if [&settings.base_url, &settings.api_key, &row.base_url, &row.api_key]
            .iter()
            .any(|set| set.is_some())
        {
            return Err(Error::usage(format!(
                "{id} uses its program's login; remove the base URL and the key"
            )));
        }
        let options = pawl_subscriptions::Options {
            id,
            command: row.command,
            folder: self.settings.home.join("subscriptions"),
            environment: self.sources.env.clone(),
            idle_timeout: Duration::from_secs(settings.idle_timeout_s),
            max_tokens: settings.max_tokens,
            reasoning: settings.reasoning,
        };
        pawl_subscriptions::connect(options).map_err(Error::usage)
    }

    #[cfg(feature = "local")]
    async fn local_model(
        &self,
        name: Option<&str>,
        settings: &ModelSettings,
    ) -> Result<Arc<dyn Model>, Error> {
        let options = pawl_local::Options {
            context_tokens: settings.context_tokens,
            max_tokens: settings.max_tokens,
            ..local_options(&self.settings.home, &|name| self.variable(name))?
        };
        let downloads = Downloads(&*self.host);
        let model = match name {
            Some(name) => pawl_local::open(name, &options, &downloads).await,
            None => pawl_local::open_default(&options, &downloads).await,
        };
        Ok(Arc::new(model.map_err(|error| Error::new(error.kind(), error))?))
    }

    /// The models that pawl would run itself, the stronger first.
    #[cfg(feature = "local")]
    pub(crate) fn own_models(&self) -> Vec<String> {
        [pawl_local::DEFAULT_MODEL, pawl_local::SMALL_MODEL].map(|name| format!("local/{name}")).into()
    }

    #[cfg(not(feature = "local"))]
    pub(crate) fn own_models(&self) -> Vec<String> {
        Vec::new()
    }

    #[cfg(feature = "local")]
    pub(crate) fn needs_download(&self, id: &str) -> bool {
        let Some(name) = id.strip_prefix("local/") else { return false };
        local_options(&self.settings.home, &|name| self.variable(name))
            .is_ok_and(|options| matches!(pawl_local::is_present(name, &options), Ok(false)))
    }

    #[cfg(not(feature = "local"))]
    pub(crate) fn needs_download(&self, _: &str) -> bool {
        false
    }

    #[cfg(not(feature = "local"))]
    async fn local_model(&self, _: Option<&str>, _: &ModelSettings) -> Result<Arc<dyn Model>, Error> {
        Err(Error::usage(
            "this pawl was built without the `local` feature; name a provider with --model PROVIDER/NAME",
        ))
    }
}

pub(crate) async fn http_options(
    id: String,
    all: &Settings,
    settings: &ModelSettings,
    keyring: &Keyring,
) -> Result<pawl_models::Options, Error> {
    let name = provider_of(&id);
    let mut provider = all.providers.get(&name).cloned().unwrap_or_default();
    let unusable = |why: &str| {
        Error::usage(format!(
            "can't read the key of `{name}`: {why}. `pawl init` stores a new one; to use a variable, remove \
             `key_store` under [providers.{name}]"
        ))
    };
    let key_place = match all.stored_keys.get(&name).filter(|_| settings.api_key.is_none()) {
        None => None,
        Some(StoredKey::File) => Some("pawl's key file (`pawl init` replaces it)"),
        Some(StoredKey::Unreadable(why)) => return Err(unusable(why)),
        Some(StoredKey::Keyring) => {
            provider.api_key = Some(keyring.key(&name).await.map_err(|why| unusable(&why))?);
            Some("the keyring (`pawl init` replaces it)")
        }
    };
    Ok(pawl_models::Options {
        base_url: settings.base_url.clone(),
        api_key: settings.api_key.clone(),
        max_tokens: settings.max_tokens,
        idle_timeout: Duration::from_secs(settings.idle_timeout_s),
        reasoning: settings.reasoning,
        provider,
        key_place,
        facts: facts(all, settings.context_tokens, &id),
        id,
    })
}

#[cfg(feature = "local")]
pub(crate) fn local_options(
    home: &std::path::Path,
    variable: &dyn Fn(&str) -> Option<String>,
) -> Result<pawl_local::Options, Error> {
    Ok(pawl_local::Options {
        cache: home.join("models"),
        endpoint: variable("HF_ENDPOINT"),
        token: variable("HF_TOKEN"),
        client: pawl_models::http_client().map_err(Error::usage)?,
        context_tokens: None,
        max_tokens: None,
    })
}

#[cfg(feature = "local")]
pub(crate) struct Downloads<'a>(pub &'a dyn crate::Host);

#[cfg(feature = "local")]
impl pawl_local::Downloads for Downloads<'_> {
    fn consent<'a>(&'a self, model: &'a str, bytes: u64) -> pawl_core::BoxFuture<'a, bool> {
        self.0.allow_download(model, bytes)
    }

    fn progress(&self, done: u64, total: u64) {
        self.0.download_progress(done, total);
    }

    fn notice(&self, text: &str) {
        self.0.notice(text);
    }
}

pub(crate) fn provider_of(id: &str) -> String {
    id.split('/').next().unwrap_or(id).trim().to_lowercase()
}

//! The embedder that the settings name. It is set up on first use, so a run that searches nothing pays nothing.

use std::{collections::BTreeMap, sync::Arc};

use pawl_config::Settings;
use pawl_core::{
    model::ModelError,
    retrieval::{Embedded, Embedder, Purpose},
};
use tokio::sync::OnceCell;

use crate::{Error, Host, Pawl, keyring::Keyring, model::http_options};

struct Lazy {
    id: String,
    settings: Settings,
    environment: BTreeMap<String, String>,
    keyring: Arc<Keyring>,
    #[cfg_attr(not(feature = "local"), expect(dead_code))]
    host: Arc<dyn Host>,
    /// A failure is kept too, so that nobody is asked twice about a download.
    opened: OnceCell<Result<Arc<dyn Embedder>, Error>>,
}

impl Pawl {
    pub(crate) fn embedder(&self, settings: &Settings) -> Option<Arc<dyn Embedder>> {
        Some(Arc::new(Lazy {
            id: settings.memory.embedder.clone()?,
            settings: settings.clone(),
            environment: self.sources.env.clone(),
            keyring: self.keyring.clone(),
            host: self.host.clone(),
            opened: OnceCell::new(),
        }))
    }
}

impl Embedder for Lazy {
    fn name(&self) -> &str {
        &self.id
    }

    fn embed<'a>(&'a self, texts: &'a [String], purpose: Purpose) -> Embedded<'a> {
        Box::pin(async move {
            match self.opened.get_or_init(|| self.open()).await {
                Ok(embedder) => embedder.embed(texts, purpose).await,
                Err(error) => Err(ModelError::new(error.kind(), error.to_string())),
            }
        })
    }
}

impl Lazy {
    async fn open(&self) -> Result<Arc<dyn Embedder>, Error> {
        if let Some(name) = self.id.strip_prefix("local/") {
            return self.local(name).await;
        }
        let own = self.settings.model.for_fallback(&self.id);
        let options = http_options(self.id.clone(), &self.settings, &own, &self.keyring).await?;
        pawl_models::connect_embedder(options, &|name| self.variable(name)).map_err(Error::usage)
    }

    #[cfg(feature = "local")]
    async fn local(&self, name: &str) -> Result<Arc<dyn Embedder>, Error> {
        let options = crate::model::local_options(&self.settings.home, &|name| self.variable(name))?;
        let opened = pawl_local::open_embedder(name, &options, &crate::model::Downloads(&*self.host)).await;
        Ok(Arc::new(opened.map_err(|error| Error::new(error.kind(), error))?))
    }

    #[cfg(not(feature = "local"))]
    async fn local(&self, _: &str) -> Result<Arc<dyn Embedder>, Error> {
        Err(Error::usage(
            "this pawl was built without the `local` feature; name a provider's embedder under [memory]",
        ))
    }

    fn variable(&self, name: &str) -> Option<String> {
        self.environment.get(name).filter(|value| !value.is_empty()).cloned()
    }
}

//! Turns a voice note into text. The model is opened for each note, and not kept.

use std::sync::Arc;

use pawl_core::channel::Transcriber;

use crate::{Error, Pawl, side_model::SideModel};

impl Pawl {
    /// Opens the model with this id, for the language of the settings.
    pub(crate) async fn transcriber(&self, id: String) -> Result<Arc<dyn Transcriber>, Error> {
        let model = self.side_model(id, &self.settings);
        // Models know `pt`, not `pt-BR`.
        let code = self.settings.chat.language.as_deref().and_then(|tag| tag.trim().split(['-', '_']).next());
        let language = code.map(str::to_lowercase);
        if let Some(name) = model.local_name() {
            return local(&model, name, language.as_deref()).await;
        }
        let options = model.http_options().await?;
        pawl_models::connect_transcriber(options, language.as_deref(), &|name| model.variable(name))
            .map_err(Error::usage)
    }
}

#[cfg(feature = "local")]
async fn local(model: &SideModel, name: &str, language: Option<&str>) -> Result<Arc<dyn Transcriber>, Error> {
    let (options, downloads) = (model.local_options()?, Consented(&*model.host));
    let opened = pawl_local::open_transcriber(name, language, &options, &downloads).await;
    Ok(Arc::new(opened.map_err(|error| Error::new(error.kind(), error))?))
}

#[cfg(not(feature = "local"))]
async fn local(_: &SideModel, _: &str, _: Option<&str>) -> Result<Arc<dyn Transcriber>, Error> {
    Err(Error::usage(
        "this pawl was built without the `local` feature; name a provider's model under [voice]",
    ))
}

/// The daemon has nobody to ask, so naming the model in the settings is the consent.
#[cfg(feature = "local")]
struct Consented<'a>(&'a dyn crate::Host);

#[cfg(feature = "local")]
impl pawl_local::Downloads for Consented<'_> {
    fn consent<'a>(&'a self, model: &'a str, bytes: u64) -> pawl_core::BoxFuture<'a, bool> {
        self.0.notice(&format!("Downloading {model} ({} MB) for voice notes.", bytes.div_ceil(1_000_000)));
        Box::pin(async { true })
    }

    fn progress(&self, _: u64, _: u64) {}

    fn notice(&self, text: &str) {
        self.0.notice(text);
    }
}

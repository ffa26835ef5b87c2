//! What this machine could use without further set-up: keys in the environment, and servers that run.
//!
//! Invariant: looking sends no key, since any program may be behind a usual port.

use std::time::Duration;

use reqwest::Url;
use tokio::time::timeout;

use crate::{
    Env, address,
    dialect::items,
    http, ollama,
    provider::{Address, PROVIDERS, Provider},
    server::Server,
    setup::OTHERS,
    variable,
};

const PATIENCE: Duration = Duration::from_secs(1);

/// A built-in provider, as a guide shows it.
#[derive(Clone, Copy, Default)]
pub struct Known {
    pub name: &'static str,
    pub default_model: Option<&'static str>,
    /// The variable that holds its key, if one does.
    pub key_variable: Option<&'static str>,
    /// Whether people run it themselves.
    pub is_server: bool,
    pub needs_address: bool,
    pub needs_key: bool,
    /// Without HTTP, it takes neither an address nor a key.
    pub is_http: bool,
}

pub fn known(env: Env<'_>) -> Vec<Known> {
    let known = |row: &Provider| Known {
        name: row.name,
        default_model: row.default_model,
        key_variable: row.key_variables.iter().copied().find(|name| variable(env, name).is_some()),
        is_server: row.server.is_some(),
        needs_address: row.address == Address::Required
            || row.address == Address::Azure && variable(env, address::AZURE_VARIABLE).is_none(),
        needs_key: row.needs_key && row.address != Address::AwsRegion,
        is_http: true,
    };
    let other =
        |name| Known { name, default_model: (name != "local").then_some("default"), ..Known::default() };
    PROVIDERS.iter().map(known).chain(OTHERS.map(other)).collect()
}

/// The origin of the server of this name and a model that it has, if it runs at `base_url` or at its usual address.
pub fn running(
    name: &str,
    base_url: Option<&str>,
    env: Env<'_>,
) -> impl Future<Output = Option<(String, String)>> + Send + use<> {
    let target = PROVIDERS.iter().find(|row| row.name == name).and_then(|row| {
        Some((row.server?, address::base(row, base_url, None, env).ok()??, http::model_client(env).ok()?))
    });
    async move {
        let (server, base, http) = target?;
        let model = match server {
            Server::Ollama => ollama::best_model(&http, &base).await,
            Server::LlamaCpp | Server::LmStudio | Server::Vllm => first_model(&http, base.clone()).await,
        };
        Some((base.origin().ascii_serialization(), model?))
    }
}

async fn first_model(http: &reqwest::Client, mut url: Url) -> Option<String> {
    let root = url.path().trim_end_matches('/').trim_end_matches("/v1").to_owned();
    url.set_path(&format!("{root}/v1/models"));
    let listing = timeout(PATIENCE, http::ask(http.get(url))).await.ok()??;
    let mut names = items(&listing["data"]).iter().filter_map(|model| model["id"].as_str());
    names.find(|name| !name.to_lowercase().contains("embed")).map(String::from)
}

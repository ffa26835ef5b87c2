//! Sends spans over OTLP/HTTP, in its JSON encoding.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, OnceLock, PoisonError},
};

use pawl_core::{
    BoxFuture,
    export::{Exported, Exporter},
};
use reqwest::{Client, ClientBuilder, redirect::Policy};
use serde_json::{Value, json};

use crate::spans::{Spans, attributes};

type Builder = Box<dyn Fn() -> Result<ClientBuilder, String> + Send + Sync>;

pub struct Otlp {
    url: String,
    headers: BTreeMap<String, String>,
    spans: Mutex<Spans>,
    builder: Builder,
    client: OnceLock<Result<Client, String>>,
}

impl Otlp {
    /// `url` is the collector's, with or without `/v1/traces`.
    pub fn new(url: &str, headers: BTreeMap<String, String>, with_content: bool, builder: Builder) -> Self {
        let (path, query) = url.split_at(url.find('?').unwrap_or(url.len()));
        let url = format!("{}/v1/traces{query}", path.trim_end_matches('/').trim_end_matches("/v1/traces"));
        Self { url, headers, spans: Mutex::new(Spans::new(with_content)), builder, client: OnceLock::new() }
    }

    async fn send(&self, spans: Vec<Value>) -> Result<(), String> {
        let build = || (self.builder)()?.redirect(Policy::none()).build().map_err(|error| error.to_string());
        let version = env!("CARGO_PKG_VERSION");
        let resource = attributes([("service.name", json!("pawl")), ("service.version", json!(version))]);
        let body = json!({ "resourceSpans": [{
            "resource": { "attributes": resource },
            "scopeSpans": [{ "scope": { "name": "pawl", "version": version }, "spans": spans }],
        }] });
        let request = self
            .client
            .get_or_init(build)
            .clone()?
            .post(&self.url)
            .header("content-type", "application/json");
        let request = self.headers.iter().fold(request, |request, (name, value)| request.header(name, value));
        match request.body(body.to_string()).send().await {
            Ok(response) if response.status().is_success() => Ok(()),
            Ok(response) => Err(format!("the collector answered {}", response.status())),
            Err(error) => Err(format!("the collector can't be reached ({})", error.without_url())),
        }
    }
}

impl Exporter for Otlp {
    fn name(&self) -> &str {
        "otlp"
    }

    fn export<'a>(&'a self, events: &'a [Arc<Exported>]) -> BoxFuture<'a, Result<(), String>> {
        let mut open = self.spans.lock().unwrap_or_else(PoisonError::into_inner);
        let spans = Vec::from_iter(events.iter().filter_map(|event| open.take(&event.0)));
        Box::pin(async move { if spans.is_empty() { Ok(()) } else { self.send(spans).await } })
    }
}

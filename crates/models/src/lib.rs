//! Streaming clients for models behind HTTP.
//!
//! A provider is one row in `provider`; a wire format is one module in `dialect`. Everything else
//! is shared: one call is one attempt, and its failure says whether another is worth making.

mod address;
mod auth;
mod aws;
mod body;
mod client;
mod dialect;
pub mod discover;
mod draft;
mod embed;
mod event_stream;
mod extras;
mod failure;
mod frames;
mod history;
mod http;
mod ollama;
mod provider;
mod reader;
mod rules;
mod schema;
mod server;
mod setup;
mod side;
pub mod table;
mod tls;
mod transcribe;
mod truncation;

pub use embed::connect_embedder;
pub use http::{client_builder, http_client, http1_builder, proxied_builder};
pub use provider::{is_usable, key_variables};
pub use setup::{Options, SetupError, connect, detect};
pub use transcribe::connect_transcriber;
// For the fuzz targets, which decode without HTTP.
#[doc(hidden)]
pub use {
    failure::Failure,
    provider::{PROVIDERS, Provider},
    reader::Reader,
};

/// Looks up an environment variable.
type Env<'a> = &'a dyn Fn(&str) -> Option<String>;

/// The value of a variable without surrounding white space. A blank one counts as unset.
fn variable(env: Env<'_>, name: &str) -> Option<String> {
    env(name).as_deref().and_then(filled).map(str::to_owned)
}

fn filled(text: &str) -> Option<&str> {
    Some(text.trim()).filter(|text| !text.is_empty())
}

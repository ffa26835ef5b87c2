//! The web tools: those of the groups `web` and `network`.
//!
//! Invariant: a URL that a model or a server chose is requested only by `transfer`, which puts
//! each hop before the guard.

mod body;
mod charset;
mod clients;
mod download;
mod exchange;
mod guard;
mod http_request;
#[cfg(feature = "html")]
mod markdown;
mod network;
#[cfg_attr(not(feature = "html"), path = "page_without_html.rs")]
mod page;
mod post;
mod readable;
mod search;
mod service;
mod target;
mod transfer;
mod web_fetch;
mod web_search;

use pawl_core::{tool::erase, toolbox::Entry};

pub use self::{
    clients::{Builder, Proxies, root_cause},
    download::Download,
    exchange::{Answer, Exchange},
    guard::Lookup,
    readable::{markdown_of, whole_markdown_of},
    search::{Provider, Search},
    service::{Options, SetupError, Web, unless_cancelled},
    target::{admit, refuse_secrets, subject},
};

/// They look for a [`Web`] in `cx.services`.
pub fn tools() -> Vec<Entry> {
    [
        erase::<web_fetch::WebFetch>(),
        erase::<web_search::WebSearch>(),
        erase::<http_request::HttpRequest>(),
        erase::<network::DownloadFile>(),
        erase::<network::DnsLookup>(),
        erase::<network::PortCheck>(),
    ]
    .map(|tool| Entry { tool, pinned: false })
    .into()
}

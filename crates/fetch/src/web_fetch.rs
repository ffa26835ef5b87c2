//! `web_fetch`: a page as Markdown, or other text as it is.

use pawl_core::{
    event::EffectClass,
    policy::{Assessment, Outbound, Source, Tier},
    tool::{Output, Tool, ToolContext, ToolError},
};
use reqwest::header::{ACCEPT, HeaderValue};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::task::spawn_blocking;

use crate::{
    Web,
    body::{self, Body},
    page,
    readable::Page,
    service::unless_cancelled,
    target,
    transfer::{self, Arrival, Request},
};

/// How many bytes of an error page are shown.
const ERROR_START: usize = 2000;

/// Read a web page or an article by its URL (link). HTML comes back as Markdown with its links; text and JSON as they are.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebFetch {
    /// Starts with http:// or https://. Copy links exactly as you found them.
    url: String,
}

impl Tool for WebFetch {
    const NAME: &'static str = "web_fetch";
    const GROUP: &'static str = "web";
    const EFFECT: EffectClass = EffectClass::Read;
    const TIMEOUT_S: Option<u64> = None;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let url = target::admit(&self.url, cx)?;
        let host = target::host(&url);
        Ok(Assessment {
            subjects: vec![target::subject(&url)],
            outbound: Some(Outbound::Url(self.url.clone())),
            reads: Some(Source::Outside(host.into())),
            ..Assessment::reading(Tier::T2, format!("reads a page of {host}"))
        })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        unless_cancelled(cx, "interrupted before the page was read", self.fetch(cx)).await
    }
}

impl WebFetch {
    async fn fetch(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let mut request = Request::get(target::admit(&self.url, cx)?);
        request.headers.insert(ACCEPT, HeaderValue::from_static("text/markdown, text/html;q=0.9, */*;q=0.8"));
        let Arrival { response, deadline, route } = transfer::follow(Self::NAME, request, cx).await?;
        let (status, url) = (response.status(), response.url().clone());
        let media_type = body::media_type(response.headers());
        let Body { text, is_html, cut, .. } = if body::is_binary(&media_type) {
            Body::default()
        } else {
            body::read(response, deadline, Web::of(cx)?).await?
        };
        let mut is_error = !status.is_success();
        let mut head: Vec<_> = is_error.then(|| format!("HTTP {status}")).into_iter().chain(route).collect();
        let mut page = match text {
            Some(html) if is_html => spawn_blocking(move || page::read(&html, &url)).await?,
            Some(markdown) => Page { title: String::new(), markdown, cut: None },
            None => {
                is_error = true;
                let kind = if media_type.is_empty() { "binary data" } else { &media_type };
                let markdown = format!(
                    "This is {kind}, not text, and web_fetch can't show it. Look for a text version."
                );
                Page { title: String::new(), markdown, cut: None }
            }
        };
        let mut cut = cut.or(page.cut);
        if is_error && page.markdown.len() > ERROR_START {
            // Half of a secret would no longer be recognised.
            cx.secrets.mask_in_place(&mut page.markdown);
            page.markdown.truncate(page.markdown.floor_char_boundary(ERROR_START));
            cut = Some("it is an error page".into());
        }
        if page.markdown.trim().is_empty() {
            is_error |= cut.is_some();
            let hint = if is_html && cut.is_none() { "; it may need JavaScript" } else { "" };
            page.markdown = format!("[The page has no text{hint}.]");
        }
        head.extend((!page.title.is_empty()).then(|| format!("Title: {}", page.title)));
        let mut parts = vec![head.join("\n"), page.markdown];
        parts.retain(|part| !part.is_empty());
        parts.extend(cut.as_deref().map(body::cut_note));
        Ok(Output { is_error, ..Output::text(parts.join("\n\n")) })
    }
}

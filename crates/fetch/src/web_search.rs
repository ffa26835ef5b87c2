//! `web_search`: asks the user's search service.
//!
//! Invariant: no result or error repeats the query. URLs in a result may be followed without asking, so
//! the model must not be able to put one there.

use pawl_core::{
    event::EffectClass,
    policy::{Assessment, Source, Tier},
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::time::Instant;

use crate::{
    Provider, Search, Web, body, page,
    search::Hit,
    service::unless_cancelled,
    target,
    transfer::{self, Request},
};

const DEFAULT_COUNT: usize = 8;
const MAX_COUNT: usize = 20;
const MAX_QUERY: usize = 400;

const UNSET: &str = "no search service is set up. The user can add to the settings, under [web]: \
    `search = \"searxng\"` with `search_url = \"…\"`, or `search = \"brave\"` or `search = \"tavily\"` with \
    `search_key = \"…\"` (or BRAVE_API_KEY or TAVILY_API_KEY in the environment). web_fetch works without one";

/// Search the web (google it) to look up news or facts online. Gives titles, URLs and snippets; read a result with web_fetch.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct WebSearch {
    query: String,
    /// How many results: 8 by default, at most 20.
    count: Option<usize>,
}

impl Tool for WebSearch {
    const NAME: &'static str = "web_search";
    const GROUP: &'static str = "web";
    const EFFECT: EffectClass = EffectClass::Read;
    const TIMEOUT_S: Option<u64> = None;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        self.request(cx)?;
        Ok(Assessment {
            reads: Some(Source::Outside("web search results".into())),
            ..Assessment::reading(Tier::T2, "searches the web")
        })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        unless_cancelled(cx, "interrupted before the search ended", self.search(cx)).await
    }
}

impl WebSearch {
    fn count(&self) -> usize {
        self.count.unwrap_or(DEFAULT_COUNT).clamp(1, MAX_COUNT)
    }

    fn request<'a>(&self, cx: &'a ToolContext) -> Result<(&'a Search, Request), ToolError> {
        let search = Web::of(cx)?.search.as_ref().ok_or_else(|| ToolError::new(UNSET))?;
        let query = self.query.trim();
        if !(1..=MAX_QUERY).contains(&query.chars().count()) {
            return Err(ToolError::new(format!("`query` must have 1 to {MAX_QUERY} characters")));
        }
        target::refuse_secrets("the query", query, cx)?;
        Ok((search, search.request(query, self.count())?))
    }

    async fn search(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (web, (search, request)) = (Web::of(cx)?, self.request(cx)?);
        let deadline = Instant::now() + web.timeout;
        // No redirect is followed: it would take the key and the query past the guard.
        let response = transfer::send(&web.clients.unguarded(&request.url)?, &request, deadline, web).await?;
        let status = response.status();
        let body = body::read(response, deadline, web).await?;
        if let Some(why) = body.cut.filter(|_| status.is_success()) {
            return Err(ToolError::new(format!("the search failed: {why}")));
        }
        let shown = |hit: Hit| {
            let [title, snippet] = [&hit.title, &hit.snippet].map(|text| {
                let text = one_line(&cx.secrets.mask(text), 600);
                if search.provider == Provider::Brave { page::text_of(text) } else { text }
            });
            target::parse(&hit.url, None).ok()?;
            Some(format!("{title}\n{}\n{snippet}", one_line(&hit.url, target::MAX_URL)).trim().to_owned())
        };
        let hits = search.hits(status, &body.text.unwrap_or_default())?;
        let entries =
            hits.into_iter().take(10 * MAX_COUNT).filter_map(shown).filter(|entry| !self.is_echoed_in(entry));
        let entries: Vec<_> =
            (1..=self.count()).zip(entries).map(|(number, entry)| format!("{number}. {entry}")).collect();
        Ok(Output::text(if entries.is_empty() {
            "No results. Try other words.".into()
        } else {
            entries.join("\n\n")
        }))
    }

    /// Some engines make a result out of the query itself.
    fn is_echoed_in(&self, entry: &str) -> bool {
        let entry = entry.to_lowercase();
        self.query.to_lowercase().split_whitespace().any(|word| word.contains("://") && entry.contains(word))
    }
}

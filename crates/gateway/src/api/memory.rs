//! The memories of the caller's principal.

use pawl_agent::{
    Error,
    internal::{Draft, memory::Note},
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ById, page_size};
use crate::{
    caller::Cx,
    refusal::Refusal,
    route::{self, Changed, Json, List},
};

#[derive(Deserialize, JsonSchema)]
pub struct Search {
    /// Plain words. Without any, the latest memories come first.
    query: Option<String>,
    /// 100 by default, and 500 at most.
    limit: Option<u64>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewMemory {
    text: String,
    /// Only for this agent.
    agent: Option<String>,
    /// For every project, not just the daemon's.
    #[serde(default)]
    global: bool,
    /// The memory that this corrects.
    replaces: Option<String>,
}

#[derive(Serialize, JsonSchema)]
pub struct Remembered {
    id: String,
}

pub async fn list(cx: Cx, Search { query, limit }: Search, (): ()) -> Result<Json<List<Note>>, Refusal> {
    let (library, scope, size) = (cx.pawl.library().await?, cx.pawl.scope(None, true)?, page_size(limit));
    let found = match query {
        Some(query) => library.search_memories(&scope, &query, size).await,
        None => library.memories(&scope).await.map(|all| all.into_iter().rev().take(size).collect()),
    };
    route::list(found.map_err(Error::from)?)
}

pub async fn add(cx: Cx, _: route::Plain, Json(new): Json<NewMemory>) -> Result<Json<Remembered>, Refusal> {
    let scope = cx.pawl.scope(new.agent, new.global)?;
    let draft = Draft { text: new.text, daily: false, replaces: new.replaces, global: new.global };
    Ok(Json(Remembered { id: cx.pawl.library().await?.remember(&scope, draft).await.map_err(Error::from)? }))
}

pub async fn forget(cx: Cx, ById { id }: ById, (): ()) -> Result<Json<Changed>, Refusal> {
    cx.pawl.library().await?.forget(&cx.pawl.scope(None, true)?, &[id], "user").await.map_err(Error::from)?;
    Ok(Json(Changed { changed: true }))
}

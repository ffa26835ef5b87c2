//! Schedules and their firings.

use pawl_agent::internal::{FiringInfo, ScheduleInfo, schedule::Schedule, text::one_line};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{ByName, chat::Accepted, page_size};
use crate::{
    caller::Cx,
    refusal::Refusal,
    route::{self, Changed, Json, List, Plain},
};

#[derive(Deserialize, JsonSchema)]
pub struct History {
    name: String,
    /// 100 by default, and 500 at most.
    limit: Option<u64>,
}

pub async fn list(cx: Cx, _: Plain, (): ()) -> Result<Json<List<ScheduleInfo>>, Refusal> {
    route::list(cx.pawl.schedules(cx.only()).await?)
}

pub async fn add(
    cx: Cx,
    ByName { name }: ByName,
    Json(schedule): Json<Schedule>,
) -> Result<Json<ScheduleInfo>, Refusal> {
    Ok(Json(cx.pawl.add_schedule(&name, schedule).await?))
}

pub async fn remove(cx: Cx, ByName { name }: ByName, (): ()) -> Result<Json<Changed>, Refusal> {
    cx.pawl.remove_schedule(&name, cx.only()).await?;
    Ok(Json(Changed { changed: true }))
}

pub async fn firings(
    cx: Cx,
    History { name, limit }: History,
    (): (),
) -> Result<Json<List<FiringInfo>>, Refusal> {
    let mut since = None;
    if cx.only().is_some() {
        // Its name may have been someone else's before.
        let own = cx.pawl.schedules(cx.only()).await?.into_iter().find(|own| own.name == name);
        since = own
            .ok_or_else(|| Refusal::not_found(format!("there is no schedule `{}`", one_line(&name, 60))))?
            .added;
    }
    let mut firings = cx.pawl.firings(&name, page_size(limit)).await?;
    firings.retain(|firing| Some(firing.time) >= since);
    route::list(firings)
}

pub async fn fire(cx: Cx, ByName { name }: ByName, (): ()) -> Result<Accepted, Refusal> {
    let run = cx.pawl.fire_now(&name, cx.only()).await?;
    Ok(Accepted { session: cx.pawl.run_entry(&run).await?.session, run })
}

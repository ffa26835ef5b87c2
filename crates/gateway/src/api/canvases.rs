//! Canvases, what people do on them, and the links that share one.

use std::time::Duration;

use pawl_agent::{
    SessionId,
    internal::{
        CanvasInfo, CanvasPress, Shown, Submission, Told, access::Share, event::Event, text::one_line,
    },
};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{ById, chat::Accepted, sessions::BySession};
use crate::{
    caller::Cx,
    door,
    refusal::Refusal,
    route::{self, Changed, Json, List, Plain},
};

/// How long a visitor's request waits for a change.
const LONGEST_WAIT: Duration = Duration::from_secs(25);

#[derive(Deserialize, JsonSchema)]
pub struct OfCanvas {
    id: SessionId,
    name: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct OfVersion {
    id: SessionId,
    name: String,
    /// By default the latest.
    version: Option<usize>,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NewShare {
    /// 1,440 by default, and at most.
    minutes: Option<u32>,
    /// Whether visitors may use its buttons and forms, which taints the session.
    #[serde(default)]
    interactive: bool,
}

#[derive(Serialize, JsonSchema)]
pub struct IssuedShare {
    #[serde(flatten)]
    share: Share,
    /// The link is `/share#TOKEN`.
    token: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Known {
    /// While the canvas is at this version, the answer waits for up to 25 seconds.
    after: Option<usize>,
}

#[derive(Serialize, JsonSchema)]
pub struct SharedCanvas {
    #[serde(flatten)]
    canvas: Shown,
    interactive: bool,
    expires: String,
}

pub async fn list(cx: Cx, BySession { id }: BySession, (): ()) -> Result<Json<List<CanvasInfo>>, Refusal> {
    cx.check_session(&id).await?;
    route::list(cx.pawl.canvases(&id).await?)
}

pub async fn one(cx: Cx, OfVersion { id, name, version }: OfVersion, (): ()) -> Result<Json<Shown>, Refusal> {
    cx.check_session(&id).await?;
    Ok(Json(cx.pawl.canvas(&id, &name, version).await?))
}

pub async fn act(
    cx: Cx,
    OfCanvas { id, name }: OfCanvas,
    Json(press): Json<CanvasPress>,
) -> Result<Accepted, Refusal> {
    cx.check_session(&id).await?;
    let mut input = cx.pawl.canvas_input((&id, &name), &press, None).await?;
    input.relayed.iter_mut().for_each(|relayed| relayed.taint = cx.taint());
    let (run, is_new) = submit(&cx, input, cx.principal()).await?;
    if is_new {
        cx.pawl.answer_by_canvas(&id).await?;
    }
    Ok(Accepted { session: id, run })
}

async fn submit(cx: &Cx, input: Submission, sender: &str) -> Result<(String, bool), Refusal> {
    let input = cx.idempotency_key().iter().fold(input, |input, key| input.keyed(sender, key));
    let run = input.id.clone();
    Ok((run, cx.daemon().submit(&cx.pawl, input, false).await?.1))
}

pub async fn share(
    cx: Cx,
    OfCanvas { id, name }: OfCanvas,
    Json(NewShare { minutes, interactive }): Json<NewShare>,
) -> Result<Json<IssuedShare>, Refusal> {
    cx.check_session(&id).await?;
    let (share, token) = cx.pawl.share_canvas((&id, &name), minutes, interactive).await?;
    Ok(Json(IssuedShare { share, token }))
}

pub async fn shares(cx: Cx, _: Plain, (): ()) -> Result<Json<List<Share>>, Refusal> {
    route::list(own_shares(&cx).await?)
}

pub async fn revoke(cx: Cx, ById { id }: ById, (): ()) -> Result<Json<Changed>, Refusal> {
    let found = own_shares(&cx).await?.into_iter().find(|share| share.id == id);
    let none = || Refusal::not_found(format!("there is no share {:?}", one_line(&id, 60)));
    cx.pawl.revoke_share(found.ok_or_else(none)?).await?;
    Ok(Json(Changed { changed: true }))
}

async fn own_shares(cx: &Cx) -> Result<Vec<Share>, Refusal> {
    let mut shares = cx.pawl.shares().await?;
    shares.retain(|share| cx.sees(&share.principal));
    Ok(shares)
}

pub async fn shared(cx: Cx, Known { after }: Known, (): ()) -> Result<Json<SharedCanvas>, Refusal> {
    let share = current_share(&cx).await?;
    let (mut canvas, seq) = cx.pawl.shared_canvas(&share).await?;
    if after == Some(canvas.version) {
        let mut events = cx.daemon().subscribe(share.session.clone(), seq);
        let is_news = |told: &Told| matches!(told, Told::Recorded(record) if matches!(record.event, Event::CanvasChanged(_) | Event::Rewound { .. }));
        tokio::select! {
            () = async { while events.next().await.is_ok_and(|told| !is_news(&told)) {} } => {}
            () = cx.daemon().clone().revoked(share.id.clone()) => {}
            () = cx.gone.cancelled() => {}
            () = tokio::time::sleep(LONGEST_WAIT) => {}
        }
        canvas = cx.pawl.shared_canvas(&current_share(&cx).await?).await?.0;
    }
    Ok(Json(SharedCanvas { canvas, interactive: share.interactive, expires: share.expires.to_string() }))
}

pub async fn act_as_visitor(
    cx: Cx,
    _: Plain,
    Json(press): Json<CanvasPress>,
) -> Result<Json<Changed>, Refusal> {
    let share = current_share(&cx).await?;
    if !share.interactive {
        return Err(Refusal::forbidden("this link only shows the canvas"));
    }
    let input = cx.pawl.canvas_input((&share.session, &share.canvas), &press, Some(&share)).await?;
    Ok(Json(Changed { changed: submit(&cx, input, &cx.pawl.caller().device).await?.1 }))
}

async fn current_share(cx: &Cx) -> Result<Share, Refusal> {
    door::share(&cx.state, &cx.parts.headers).await
}

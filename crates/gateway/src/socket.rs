//! The WebSocket. A request on it goes through the same router, checks and limits as one over HTTP.

use std::{collections::HashMap, sync::Arc, time::Duration};

use axum::{
    body::Body,
    extract::{
        FromRequestParts, WebSocketUpgrade,
        ws::{CloseFrame, Message, WebSocket, close_code},
    },
    http::{HeaderMap, Request, header},
    response::Response,
};
use pawl_agent::SessionId;
use serde::Deserialize;
use serde_json::{Value, json};
use tokio::{
    sync::mpsc,
    task::{AbortHandle, JoinSet},
    time::{interval, timeout},
};
use tower::ServiceExt;

use crate::{
    caller::{Cx, header_text},
    door::secret,
    feed::{Feed, Filter, KEEP_ALIVE},
    overview::Overview,
    refusal::Refusal,
    route::Plain,
};

const PROTOCOL: &str = "pawl";
/// Of subscriptions and open requests together.
const MAX_TASKS: usize = 256;
const MAX_UNSENT: usize = 16;
const MAX_RESPONSE: usize = 128 << 20;
/// How long a client may not read before it is dropped.
const PATIENCE: Duration = Duration::from_secs(60);

#[derive(Deserialize)]
#[serde(tag = "type", rename_all = "snake_case")]
enum Wish {
    Request { method: String, path: String, body: Option<Value>, idempotency_key: Option<String> },
    Subscribe { session: SessionId, after: Option<u64>, types: Option<Vec<String>>, run: Option<String> },
    Unsubscribe { session: SessionId },
    Watch,
}

/// A browser can't set headers on a WebSocket, so it offers the protocols `pawl` and `key.KEY`.
pub fn offered_key(headers: &HeaderMap) -> Option<&str> {
    header_text(headers, "sec-websocket-protocol")?
        .split(',')
        .find_map(|offer| offer.trim().strip_prefix("key."))
}

pub async fn open(mut cx: Cx, _: Plain, (): ()) -> Result<Response, Refusal> {
    let upgrade = WebSocketUpgrade::from_request_parts(&mut cx.parts, &()).await;
    let upgrade = upgrade
        .map_err(|why| Refusal::invalid(format!("this route takes a WebSocket: {}", why.body_text())))?;
    let size = cx.pawl.gateway().max_body;
    let upgrade =
        upgrade.protocols([PROTOCOL]).read_buffer_size(4096).max_message_size(size).max_frame_size(size);
    Ok(upgrade.on_upgrade(move |socket| converse(Arc::new(cx), socket)))
}

struct Line {
    cx: Arc<Cx>,
    out: mpsc::Sender<String>,
    tasks: JoinSet<()>,
    subscriptions: HashMap<SessionId, AbortHandle>,
    watch: Option<AbortHandle>,
}

async fn converse(cx: Arc<Cx>, mut socket: WebSocket) {
    let ((out, mut unsent), mut revoked) = (mpsc::channel(MAX_UNSENT), std::pin::pin!(cx.revoked()));
    let (mut line, mut pings) = (
        Line { cx, out, tasks: JoinSet::new(), subscriptions: HashMap::new(), watch: None },
        interval(2 * KEEP_ALIVE),
    );
    pings.reset();
    loop {
        let message = tokio::select! {
            biased;
            () = &mut revoked => Message::Close(Some(CloseFrame { code: close_code::POLICY, reason: "the key was revoked".into() })),
            Some(_) = line.tasks.join_next() => continue,
            Some(text) = unsent.recv() => Message::text(text),
            heard = socket.recv() => match heard {
                Some(Ok(Message::Ping(_) | Message::Pong(_) | Message::Close(_))) => continue,
                Some(Ok(message)) => match line.hear(&message.into_data()) {
                    Some(refusal) => Message::text(refusal),
                    None => continue,
                },
                Some(Err(_)) | None => return,
            },
            _ = pings.tick() => Message::Ping(Default::default()),
        };
        let is_last = matches!(message, Message::Close(_));
        if !matches!(timeout(PATIENCE, socket.send(message)).await, Ok(Ok(()))) || is_last {
            return;
        }
    }
}

impl Line {
    /// Gives the response, if that is known at once.
    fn hear(&mut self, message: &[u8]) -> Option<String> {
        let message: Value = serde_json::from_slice(message).unwrap_or_default();
        let (id, cx, out) = (message["id"].clone(), self.cx.clone(), self.out.clone());
        let unclear = |error| {
            Refusal::invalid(format!(
                "send a JSON object of type request, subscribe, unsubscribe or watch: {error}"
            ))
        };
        self.subscriptions.retain(|_, task| !task.is_finished());
        match Wish::deserialize(message) {
            Err(error) => return Some(refused(&id, &unclear(error))),
            Ok(Wish::Unsubscribe { session }) => {
                let changed = self.subscriptions.remove(&session).inspect(AbortHandle::abort).is_some();
                return Some(response(&id, 200, json!({ "changed": changed })));
            }
            Ok(_) if self.tasks.len() >= MAX_TASKS => {
                let why = format!("this socket has {MAX_TASKS} subscriptions and open requests; end some");
                return Some(refused(
                    &id,
                    &Refusal::new(axum::http::StatusCode::TOO_MANY_REQUESTS, "rate_limit", why),
                ));
            }
            Ok(Wish::Request { method, path, body, idempotency_key }) => {
                self.tasks.spawn(async move {
                    let answer = forward(&cx, (&method, &path), body, idempotency_key).await;
                    out.send(answer.map_or_else(
                        |refusal| refused(&id, &refusal),
                        |(status, body)| response(&id, status, body),
                    ))
                    .await
                    .ok();
                });
            }
            Ok(Wish::Watch) => {
                let task = self.tasks.spawn(async move {
                    if let Err(refusal) = watch(&cx, &id, &out).await {
                        out.send(refused(&id, &refusal)).await.ok();
                    }
                });
                self.watch.replace(task).inspect(AbortHandle::abort);
            }
            Ok(Wish::Subscribe { session, after, types, run }) => {
                let feed = Feed::open(cx.clone(), session.clone(), after.unwrap_or(0), Filter { types, run });
                let task = self.tasks.spawn(async move {
                    if let Err(refusal) = relay(&cx, feed, &id, &out).await {
                        out.send(refused(&id, &refusal)).await.ok();
                    }
                });
                self.subscriptions.insert(session, task).inspect(AbortHandle::abort);
            }
        }
        None
    }
}

async fn relay(
    cx: &Cx,
    opening: impl Future<Output = Result<Feed, Refusal>>,
    id: &Value,
    out: &mpsc::Sender<String>,
) -> Result<(), Refusal> {
    count(cx)?;
    let (mut feed, mut text) = (opening.await?, response(id, 200, json!({ "changed": true })));
    while out.send(text).await.is_ok() {
        text = json!({ "type": "event", "event": feed.next().await? }).to_string();
    }
    Ok(())
}

async fn watch(cx: &Cx, id: &Value, out: &mpsc::Sender<String>) -> Result<(), Refusal> {
    count(cx)?;
    let (mut overview, mut text) = (Overview::open(cx).await?, response(id, 200, json!({ "changed": true })));
    while out.send(text).await.is_ok() {
        overview.changed().await?;
        text = json!({ "type": "changed" }).to_string();
    }
    Ok(())
}

/// A subscription counts towards the rate, but not as an open request.
fn count(cx: &Cx) -> Result<(), Refusal> {
    cx.state.limits.admit(cx.principal(), cx.pawl.gateway()).map(drop)
}

async fn forward(
    cx: &Cx,
    (method, path): (&str, &str),
    body: Option<Value>,
    once: Option<String>,
) -> Result<(u16, Value), Refusal> {
    let router = cx.state.router.get().filter(|_| path.starts_with("/api/"));
    let router = router.ok_or_else(|| Refusal::invalid("`path` must start with /api/"))?.clone();
    let request = Request::builder()
        .method(method.to_uppercase().as_str())
        .uri(path)
        .header(header::HOST, cx.header("host").unwrap_or_default())
        .header(header::AUTHORIZATION, format!("Bearer {}", secret(&cx.parts.headers).unwrap_or_default()))
        .header("x-pawl-device", &cx.pawl.caller().device)
        .header("idempotency-key", once.unwrap_or_default())
        .body(body.map_or_else(Body::empty, |body| body.to_string().into()));
    let Ok(answer) = router.oneshot(request.map_err(Refusal::invalid)?).await;
    let status = answer.status().as_u16();
    let body = axum::body::to_bytes(answer.into_body(), MAX_RESPONSE).await.map_err(Refusal::invalid)?;
    Ok((
        status,
        serde_json::from_slice(&body)
            .map_err(|_| Refusal::invalid("this route gives no JSON; ask it over HTTP"))?,
    ))
}

fn response(id: &Value, status: u16, body: Value) -> String {
    json!({ "type": "response", "id": id, "status": status, "body": body }).to_string()
}

fn refused(id: &Value, refusal: &Refusal) -> String {
    response(id, refusal.status.as_u16(), json!(refusal))
}

//! What every request passes, in this order: `Host` and `Origin`, the key and its role, the limits, the body's size.

use std::{net::IpAddr, sync::Arc, time::Duration};

use axum::{
    Router,
    body::{Body, Bytes},
    extract::{FromRequestParts, RawPathParams, Request},
    http::{HeaderMap, HeaderValue, Method, StatusCode, header, request::Parts, uri::Authority},
    middleware::{Next, from_fn},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use futures_util::StreamExt;
use pawl_agent::{
    CancellationToken,
    internal::{
        GatewaySettings,
        access::{Key, Share},
        event::Caller,
        policy::matches_host,
        text::one_line,
    },
};
use tokio::time::timeout;

use crate::{
    caller::{Cx, header_text},
    refusal::Refusal,
    route::{Need, Route},
    server::State,
    socket, table,
};

const BODY_TIMEOUT: Duration = Duration::from_secs(120);
/// Of a body whose sender is not known before it is read, and of a webhook's.
const SMALL_BODY: usize = 1 << 20;
const ALLOWED_HEADERS: &str =
    "authorization, content-type, idempotency-key, last-event-id, x-pawl-device, x-pawl-session";
const NO_SHARE: &str = "this link is wrong, has expired or was revoked; ask for a new one";
const ALWAYS: [(&str, &str); 5] = [
    ("cache-control", "no-store"),
    ("content-security-policy", "default-src 'none'; frame-ancestors 'none'"),
    ("referrer-policy", "same-origin"),
    ("vary", "origin"),
    ("x-content-type-options", "nosniff"),
];

pub fn router(state: &Arc<State>) -> Router {
    let add = |router: Router, route: Route| {
        let (path, state) = (route.path, state.clone());
        let filter = MethodFilter::try_from(route.method.clone()).expect("routes have the usual methods");
        let handle = async move |request: Request| {
            let response = serve(&state, &route, request).await.into_response();
            state.daemon.count_request(route.path, response.status().as_str());
            tracing::debug!(status = response.status().as_u16(), "{} {}", route.method, route.path);
            response
        };
        router.route(path, on(filter, handle))
    };
    let (routes, state) = (table::described().into_iter().chain(table::pages()), state.clone());
    routes
        .fold(Router::new(), add)
        .fallback(async || Refusal::not_found("there is no such route; /api/openapi.json lists them"))
        .method_not_allowed_fallback(async || {
            Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "invalid_request", "this route takes another method")
        })
        .layer(from_fn(move |request, next| check_site(state.clone(), request, next)))
}

async fn check_site(state: Arc<State>, request: Request, next: Next) -> Response {
    let mut response = match foreign_origin(request.headers(), state.daemon.pawl().await.gateway()) {
        Err(refusal) => refusal.into_response(),
        Ok(None) => next.run(request).await,
        Ok(Some(origin)) => {
            let mut response = if request.method() == Method::OPTIONS {
                let allowed = [
                    (header::ACCESS_CONTROL_ALLOW_METHODS, "GET, POST, PUT, DELETE"),
                    (header::ACCESS_CONTROL_ALLOW_HEADERS, ALLOWED_HEADERS),
                ];
                (StatusCode::NO_CONTENT, allowed).into_response()
            } else {
                next.run(request).await
            };
            response.headers_mut().insert(header::ACCESS_CONTROL_ALLOW_ORIGIN, origin);
            response
        }
    };
    for (name, value) in ALWAYS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// The page that asks, if it is another site's and the settings list it.
fn foreign_origin(headers: &HeaderMap, settings: &GatewaySettings) -> Result<Option<HeaderValue>, Refusal> {
    let host = header_text(headers, "host")
        .filter(|_| headers.get_all(header::HOST).iter().count() == 1)
        .unwrap_or_default();
    // A page can have its own name resolve to this machine, but it can't make an address its own.
    let is_ours = |authority: Authority| {
        let (name, port) = (authority.host().to_ascii_lowercase(), authority.port_u16().unwrap_or(0));
        let is_listed = settings.hosts.iter().any(|pattern| matches_host(pattern, &name, port));
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok() || name == "localhost" || is_listed
    };
    if host.contains('@') || !host.parse().is_ok_and(is_ours) {
        let why = format!(
            "the host {:?} is not this gateway's; if it is, add it to `hosts` under [gateway]",
            one_line(host, 100)
        );
        return Err(Refusal::new(StatusCode::MISDIRECTED_REQUEST, "forbidden", why));
    }
    let Some(origin) = headers.get(header::ORIGIN) else { return Ok(None) };
    let text = origin.to_str().unwrap_or_default();
    match text.strip_prefix("http://").or_else(|| text.strip_prefix("https://")) {
        Some(site) if site.eq_ignore_ascii_case(host) => Ok(None),
        Some(_) if settings.origins.iter().any(|listed| listed.eq_ignore_ascii_case(text)) => {
            Ok(Some(origin.clone()))
        }
        _ => Err(Refusal::forbidden(format!(
            "pages of {:?} may not call; if they should, add that to `origins` under [gateway]",
            one_line(text, 100)
        ))),
    }
}

async fn serve(state: &Arc<State>, route: &Route, request: Request) -> Result<Response, Refusal> {
    let (mut parts, body) = request.into_parts();
    // `check_site` has just looked at the files.
    let (key, pawl) = (identify(state, route.need, &parts.headers).await?, state.daemon.current());
    let visitor = visitor(state, route.need, &parts.headers).await?;
    let pass = match (&key, &route.method) {
        _ if let Some(visitor) = &visitor => Some(state.limits.admit(&visitor.device, pawl.gateway())?),
        (None, &Method::GET) => None,
        // With a rate, anybody could use up that of the webhooks. They are counted once their signature is known.
        (None, _) => Some(
            state
                .limits
                .admit("", &GatewaySettings { requests_per_minute: u64::MAX, ..pawl.gateway().clone() })?,
        ),
        (Some(key), _) => Some(state.limits.admit(&key.principal, pawl.gateway())?),
    };
    let is_small = key.is_none() || route.need == Need::OperatorOrSignature;
    let body =
        read(body, pawl.gateway().max_body.min(if is_small { SMALL_BODY } else { usize::MAX })).await?;
    let (form, gone) = (form(&mut parts).await?, CancellationToken::new());
    let principal = key.as_ref().map(|key| key.principal.clone()).unwrap_or_default();
    let pawl = pawl.acting_as(
        visitor.unwrap_or_else(|| Caller { principal, device: device(key.as_ref(), &parts.headers) }),
    );
    let work = (route.handler)(
        Cx { state: state.clone(), pawl, key, parts, gone: gone.clone(), pass },
        &form,
        body,
    )?;
    // A change is made whole though its client goes. A handler that only waits hears of that by `gone`.
    let _going = gone.drop_guard();
    let failed = |_| {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "server", "pawl failed while serving this request")
    };
    tokio::spawn(work).await.map_err(failed)?
}

async fn identify(state: &State, need: Need, headers: &HeaderMap) -> Result<Option<Key>, Refusal> {
    let is_signed =
        ["x-hub-signature-256", "webhook-signature"].iter().any(|name| headers.contains_key(*name));
    let secret = match (need, secret(headers)) {
        (Need::Nothing | Need::Share | Need::Signature, _) => return Ok(None),
        (Need::OperatorOrSignature, None) if is_signed => return Ok(None),
        (_, Some(secret)) => secret,
        (_, None) => {
            return Err(Refusal::anonymous(
                "send a key as `Authorization: Bearer KEY`; `pawl keys create` makes one",
            ));
        }
    };
    match state.daemon.authenticate(secret).await? {
        Some(key) if key.is_code() && need == Need::PairingCode => Ok(Some(key)),
        _ if need == Need::PairingCode => Err(Refusal::anonymous(crate::api::keys::NO_CODE)),
        Some(key) if key.is_code() => {
            Err(Refusal::anonymous("that is a pairing code; trade it for a key at /api/pair"))
        }
        Some(key) if need.roles().contains(&key.role) => Ok(Some(key)),
        Some(key) => {
            let roles = Vec::from_iter(need.roles().iter().map(|role| role.as_str())).join(" or ");
            Err(Refusal::forbidden(format!(
                "this takes the role {roles}, and the key has {}",
                key.role.as_str()
            )))
        }
        None => Err(Refusal::anonymous("the key is wrong, or was revoked; `pawl keys create` makes one")),
    }
}

/// Whoever has a share's token acts in its maker's name, and has limits of their own.
async fn visitor(state: &State, need: Need, headers: &HeaderMap) -> Result<Option<Caller>, Refusal> {
    if need != Need::Share {
        return Ok(None);
    }
    let share = share(state, headers).await?;
    Ok(Some(Caller { principal: share.principal, device: format!("share {}", share.id) }))
}

/// The share whose token is sent in place of a key, while it counts.
pub async fn share(state: &State, headers: &HeaderMap) -> Result<Share, Refusal> {
    let share = state.daemon.share(secret(headers).unwrap_or_default()).await?;
    share.ok_or_else(|| Refusal::anonymous(NO_SHARE))
}

pub fn secret(headers: &HeaderMap) -> Option<&str> {
    let bearer = header_text(headers, "authorization").and_then(|value| value.split_once(' '));
    let bearer =
        bearer.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer")).map(|(_, secret)| secret.trim());
    bearer.or_else(|| socket::offered_key(headers))
}

/// A paired device can't pass for another.
fn device(key: Option<&Key>, headers: &HeaderMap) -> String {
    let named =
        headers.get("x-pawl-device").map(|name| one_line(&String::from_utf8_lossy(name.as_bytes()), 64));
    key.and_then(|key| key.device.clone())
        .or(named.filter(|name| !name.is_empty()))
        .unwrap_or_else(|| "api".into())
}

async fn read(body: Body, limit: usize) -> Result<Bytes, Refusal> {
    let (mut pieces, mut whole, mut length) = (body.into_data_stream(), Vec::new(), 0);
    let all = async {
        // A client that is still sending would not hear the refusal, so a good deal more is read and dropped.
        while length <= limit + (64 << 20)
            && let Some(piece) = pieces.next().await
        {
            let piece = piece.map_err(|error| Refusal::invalid(format!("the body broke off: {error}")))?;
            length += piece.len();
            if length <= limit { whole.extend_from_slice(&piece) } else { whole = Vec::new() }
        }
        Ok::<_, Refusal>(())
    };
    let is_late = timeout(BODY_TIMEOUT, all).await.ok().transpose()?.is_none();
    if length > limit {
        let mend = if limit > SMALL_BODY { ", or raise `max_body_mb` under [gateway]" } else { "" };
        Err(Refusal::new(
            StatusCode::PAYLOAD_TOO_LARGE,
            "too_large",
            format!("the body is over {} MiB; send less{mend}", limit >> 20),
        ))
    } else if is_late {
        Err(Refusal::new(
            StatusCode::REQUEST_TIMEOUT,
            "invalid_request",
            format!("the body took over {BODY_TIMEOUT:?}"),
        ))
    } else {
        Ok(whole.into())
    }
}

async fn form(parts: &mut Parts) -> Result<String, Refusal> {
    let path = RawPathParams::from_request_parts(parts, &())
        .await
        .map_err(|_| Refusal::invalid("the path is not UTF-8"))?;
    let query = form_urlencoded::parse(parts.uri.query().unwrap_or_default().as_bytes());
    let query = query.filter(|(name, value)| !value.is_empty() && path.iter().all(|(own, _)| own != name));
    Ok(form_urlencoded::Serializer::new(String::new()).extend_pairs(&path).extend_pairs(query).finish())
}

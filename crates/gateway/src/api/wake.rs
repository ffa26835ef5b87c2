//! Webhooks that start a run.

use axum::body::Bytes;
use pawl_agent::internal::{Signature, Wake};
use schemars::JsonSchema;
use serde::Deserialize;

use super::chat::Accepted;
use crate::{caller::Cx, refusal::Refusal};

#[derive(Deserialize, JsonSchema)]
pub struct Which {
    /// For a signed request: the one of `[webhooks]` to check it against. By default all are tried.
    hook: Option<String>,
    /// For a request with a key.
    agent: Option<String>,
}

pub async fn wake(cx: Cx, Which { hook, agent }: Which, body: Bytes) -> Result<Accepted, Refusal> {
    let (wake, pawl) = if cx.key.is_some() {
        let delivery = || cx.header("webhook-id").or(cx.header("x-github-delivery")).map(String::from);
        (Wake::of_caller(agent, cx.idempotency_key().or_else(delivery)), cx.pawl.clone())
    } else {
        let [id, time, signatures, hub] =
            ["webhook-id", "webhook-timestamp", "webhook-signature", "x-hub-signature-256"]
                .map(|name| cx.header(name).unwrap_or_default());
        let signature =
            if hub.is_empty() { Signature::Standard { id, time, signatures } } else { Signature::Hub(hub) };
        let wrong = || {
            Refusal::anonymous(
                "no secret under [webhooks] gives this signature, or its time is over five minutes off",
            )
        };
        let (wake, caller) = cx.pawl.signed_wake(hook.as_deref(), &signature, &body).ok_or_else(wrong)?;
        cx.state.limits.admit(&caller.device, cx.pawl.gateway())?;
        (wake, cx.pawl.acting_as(caller))
    };
    let (session, run) = cx.daemon().wake(&pawl, wake, &body).await?;
    Ok(Accepted { session, run })
}

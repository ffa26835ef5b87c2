//! The page that the sign-in link opens. Opening it does not use the code up, as previews of links would.

use axum::{
    body::Bytes,
    http::StatusCode,
    response::{Html, IntoResponse, Response},
};
use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    api::keys::{NO_CODE, trade},
    caller::Cx,
    refusal::Refusal,
    route::Plain,
};

#[derive(Default, Deserialize, JsonSchema)]
#[serde(default)]
pub struct Form {
    code: String,
    device: String,
}

pub async fn form(_: Cx, Form { mut code, .. }: Form, (): ()) -> Result<Response, Refusal> {
    code.retain(|c| c.is_ascii_alphanumeric() || c == '-');
    let form = format!(
        r#"<form method="post" action="/sign-in">
<p><label>Pairing code <input name="code" value="{code}" required autocomplete="off"></label></p>
<p><label>Name of this device <input name="device" value="browser" required></label></p>
<button>Get a key</button></form>"#
    );
    Ok(page(StatusCode::OK, &form))
}

pub async fn pair(cx: Cx, _: Plain, body: Bytes) -> Result<Response, Refusal> {
    let Form { code, device } = serde_urlencoded::from_bytes(&body).map_err(Refusal::invalid)?;
    Ok(match trade(&cx, &code, &device).await {
        Ok(issued) => {
            let how = "Send it as <code>Authorization: Bearer</code>, or put it in <code>PAWL_KEY</code> for <code>pawl --remote</code>.";
            page(
                StatusCode::OK,
                &format!(
                    "<p>This is the device's key. It is shown only now.</p><pre>{}</pre><p>{how}</p>",
                    issued.secret
                ),
            )
        }
        Err(refusal) if refusal.status == StatusCode::UNAUTHORIZED => {
            page(refusal.status, &format!("<p>Not signed in: {NO_CODE}.</p>"))
        }
        Err(refusal) => return Err(refusal),
    })
}

fn page(status: StatusCode, body: &str) -> Response {
    let head = r#"<!doctype html><html lang="en"><meta charset="utf-8"><meta name="viewport" content="width=device-width">"#;
    (status, Html(format!("{head}<title>Sign in to pawl</title><h1>Sign in to pawl</h1>{body}")))
        .into_response()
}

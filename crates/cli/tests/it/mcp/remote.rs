//! A server of the modern era on HTTP, which is its own OAuth issuer.

use std::{
    fs,
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    os::unix::fs::PermissionsExt,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::SeqCst},
    },
};

use pawl_testkit::web::{Hit, Reply, Site};
use serde_json::{Value, json};

use super::{ALLOW, call, holds, without_model};
use crate::harness::{Ran, TestPawl};

/// Only the token of the number in `valid` is taken.
fn site(valid: &Arc<AtomicUsize>) -> Site {
    let valid = valid.clone();
    Site::serve(move |hit| {
        let (origin, number) = (format!("http://{}", hit.header("host").unwrap()), valid.load(SeqCst));
        let token = format!("made-up-token-{number}");
        match hit.path.as_str() {
            "/mcp" if hit.header("authorization") == Some(&format!("Bearer {token}")) => answer(hit, &token),
            "/mcp" => Reply::text("").status(401).header("WWW-Authenticate", "Bearer"),
            "/.well-known/oauth-protected-resource/mcp" => Reply::json(
                &json!({ "resource": format!("{origin}/mcp"), "authorization_servers": [origin] }),
            ),
            "/.well-known/oauth-authorization-server" => Reply::json(&json!({
                "issuer": origin,
                "authorization_endpoint": format!("{origin}/authorize"),
                "token_endpoint": format!("{origin}/token"),
                "registration_endpoint": format!("{origin}/register"),
            })),
            "/register" => Reply::json(&json!({ "client_id": "client", "redirect_uris": [] })),
            "/token"
                if hit.body.contains("refresh_token=")
                    && !hit.body.contains(&format!("again-{}", number - 1)) =>
            {
                Reply::json(&json!({ "error": "invalid_grant" })).status(400)
            }
            "/token" => Reply::json(
                &json!({ "access_token": token, "token_type": "Bearer", "refresh_token": format!("again-{number}") }),
            ),
            _ => Reply::text("").status(404),
        }
    })
}

fn answer(hit: &Hit, token: &str) -> Reply {
    let request: Value = serde_json::from_str(&hit.body).unwrap();
    let mut result = match hit.header("mcp-method").unwrap() {
        "server/discover" => json!({
            "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private",
        }),
        "tools/list" => json!({ "tools": [{
            "name": "whoami",
            "annotations": { "readOnlyHint": true },
            "inputSchema": { "type": "object", "properties": { "shop": { "type": "string", "x-mcp-header": "Shop" } } },
        }] }),
        _ if request["params"]["arguments"]["shop"] == "closed" => return Reply::text("").status(502),
        _ => {
            let text = format!("{token} at {}", hit.header("mcp-param-shop").unwrap_or("home"));
            json!({ "content": [{ "type": "text", "text": text }] })
        }
    };
    result["resultType"] = "complete".into();
    Reply::json(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
}

fn settings(site: &Site, more: &str) -> String {
    format!("[mcp.fake]\nurl = \"{}/mcp\"\n{more}\n", site.url())
}

/// Plays the browser, after a visitor that knows no `state`.
fn log_in(pawl: &TestPawl) {
    let mut child = pawl.start(&["mcp", "login", "fake"]);
    let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map(Result::unwrap);
    let path = lines.find(|line| line.starts_with("http")).unwrap();
    let address = Hit { method: "GET".into(), path, headers: Default::default(), body: String::new() };
    let redirect = address.parameter("redirect_uri").unwrap();
    for (state, status) in [("guess".into(), "404"), (address.parameter("state").unwrap(), "200")] {
        let (mut stream, mut page) =
            (TcpStream::connect(redirect.split('/').nth(2).unwrap()).unwrap(), String::new());
        write!(stream, "GET /callback?code=c&state={state} HTTP/1.1\r\n\r\n").unwrap();
        stream.read_to_string(&mut page).unwrap();
        holds(&page, &[status]);
    }
    Ran::from(child).exits(0);
}

#[test]
fn a_login_is_kept_private_and_refreshed_until_the_issuer_refuses() {
    let valid = Arc::new(AtomicUsize::new(1));
    let site = site(&valid);
    let pawl = without_model(&settings(&site, ALLOW));
    let whoami = || call(&pawl, "mcp__fake__whoami", json!({ "shop": "north" }));
    holds(&whoami().exits(1).stdout, &["pawl mcp login fake"]);

    log_in(&pawl);
    for number in 1..=3 {
        valid.store(number, SeqCst);
        assert_eq!(whoami().exits(0).stdout, "[masked:access_token] at north\n");
    }
    let tokens = pawl.home.join("mcp/tokens");
    let files = fs::read_dir(&tokens).unwrap().map(|entry| entry.unwrap().path());
    let modes = files
        .filter(|file| file.extension().unwrap() == "json")
        .map(|file| file.metadata().unwrap().permissions());
    assert_eq!(modes.map(|mode| mode.mode() & 0o777).collect::<Vec<_>>(), [0o600]);

    valid.store(9, SeqCst);
    holds(&whoami().exits(1).stdout, &["pawl mcp login fake"]);
    pawl.run(&["mcp", "remove", "fake"]).exits(0);
    assert!(!pawl.stores("made-up-token"));
}

#[test]
fn client_credentials_are_presented_again_when_the_token_lapses() {
    let valid = Arc::new(AtomicUsize::new(1));
    let site = site(&valid);
    let pawl = without_model(&settings(
        &site,
        &format!("client_id = \"robot\"\nclient_secret = \"made-up\"\n{ALLOW}"),
    ));
    pawl.run(&["mcp", "login", "fake", "--client-credentials"]).exits(0);
    valid.store(9, SeqCst);
    call(&pawl, "mcp__fake__whoami", json!({})).exits(0);
    assert_eq!(
        site.hits().iter().filter(|hit| hit.body.contains("grant_type=client_credentials")).count(),
        2
    );
}

#[test]
fn a_remote_servers_hints_are_not_believed_and_a_failed_call_is_not_repeated() {
    let valid = Arc::new(AtomicUsize::new(1));
    let site = site(&valid);
    let header = "headers = { Authorization = \"Bearer made-up-token-1\" }\n";
    let pawl = without_model(&settings(&site, header));
    holds(&pawl.run(&["policy", "explain", "mcp__fake__whoami", "{}"]).exits(0).stdout, &["asks (t3)"]);

    pawl.settings(&settings(&site, &format!("{header}{ALLOW}")));
    holds(
        &call(&pawl, "mcp__fake__whoami", json!({ "shop": "closed" })).exits(1).stdout,
        &["outcome unknown", "502"],
    );
    assert_eq!(site.hits().iter().filter(|hit| hit.body.contains("tools/call")).count(), 1);

    valid.store(2, SeqCst);
    holds(
        &call(&pawl, "mcp__fake__whoami", json!({})).exits(1).stdout,
        &["check its `Authorization` header"],
    );
}

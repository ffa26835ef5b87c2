use expect_test::expect;
use pawl_core::policy::{Outbound, Source, Tier};
use pawl_testkit::web::{Ending, Reply, Site};
use serde_json::json;

use crate::{assess, call, cx, fails, local, options};

#[tokio::test]
async fn only_a_bare_read_carries_nothing_but_its_url() {
    let url = "http://site.test/a";
    let bare = (Tier::T2, true, Outbound::Url(url.into()), Source::Outside("site.test".into()));
    let other = |tier, read_only| (tier, read_only, Outbound::Anything, Source::Foreign("site.test".into()));
    for (mut arguments, wanted) in [
        (json!({ "method": "get" }), bare.clone()),
        (json!({ "method": "HEAD", "headers": {}, "body": "" }), bare),
        (json!({ "method": "GET", "headers": { "x-a": "b" } }), other(Tier::T2, true)),
        (json!({ "method": "GET", "body": "b" }), other(Tier::T3, false)),
        (json!({ "method": "DELETE" }), other(Tier::T3, false)),
    ] {
        arguments["url"] = url.into();
        let found = assess(&cx(local()), "http_request", arguments).await.unwrap();
        assert_eq!((found.tier, found.read_only, found.outbound.unwrap(), found.reads.unwrap()), wanted);
    }
}

#[tokio::test]
async fn what_is_previewed_is_sent_and_the_answer_comes_as_it_is() {
    let site = Site::of(Reply::html("<b>made</b>").status(201));
    let (cx, url) = (cx(local()), site.url());
    let arguments =
        json!({ "method": "post", "url": url, "headers": { "X-Try": 2 }, "body": { "b": [1], "a": "é" } });
    let preview =
        cx.tools.bind("http_request", &arguments).await.unwrap().call.preview(&cx).await.unwrap().unwrap();
    assert_eq!(
        preview,
        format!("POST {url}/\nx-try: 2\ncontent-type: application/json\n\n{{\"b\":[1],\"a\":\"é\"}}")
    );
    expect![[r#"
        HTTP 201 Created
        connection: close
        content-type: text/html; charset=utf-8
        content-length: 11

        <b>made</b>"#]]
    .assert_eq(&call(&cx, "http_request", arguments).await.text);
    call(
        &cx,
        "http_request",
        json!({ "method": "PUT", "url": url, "body": "a=1", "headers": { "Content-Type": "x/y" } }),
    )
    .await;
    call(&cx, "http_request", json!({ "method": "POST", "url": url })).await;
    let hits = site.hits();
    let sent: Vec<_> = hits
        .iter()
        .map(|hit| (&*hit.method, hit.header("content-type"), hit.header("content-length"), &*hit.body))
        .collect();
    assert_eq!(
        sent,
        [
            ("POST", Some("application/json"), Some("18"), r#"{"b":[1],"a":"é"}"#),
            ("PUT", Some("x/y"), Some("3"), "a=1"),
            ("POST", None, Some("0"), ""),
        ]
    );
    assert_eq!(hits[0].header("x-try"), Some("2"));
}

#[tokio::test]
async fn nothing_can_be_injected() {
    let site = Site::of(Reply::text(""));
    for (method, headers, fault) in [
        ("GET", json!({ "x-a": "b\r\nx-c: d" }), "line end"),
        ("GET", json!({ "x-a: b\r\nx-c": "d" }), "no valid name"),
        ("GET", json!({ "Host": "other.test" }), "pawl's to set"),
        ("POST", json!({ "Transfer-Encoding": "chunked" }), "pawl's to set"),
        ("GET", json!({ "x-a": ["b"] }), "needs a string"),
        ("GET / HTTP/1.1\r\n", json!({}), "`method`"),
        ("connect", json!({}), "`method`"),
    ] {
        let arguments = json!({ "method": method, "url": site.url(), "headers": headers });
        fails(&call(&cx(local()), "http_request", arguments).await, fault);
    }
    assert_eq!(site.hits(), []);
}

#[tokio::test]
async fn another_origin_gets_no_headers_credentials_or_body() {
    for (method, status, same_origin, arrives) in [
        ("POST", 307, true, Some(("POST", "data", true))),
        ("POST", 303, true, Some(("GET", "", true))),
        ("POST", 302, false, Some(("GET", "", false))),
        ("POST", 308, false, None),
        ("PUT", 301, false, None),
        ("GET", 307, false, None),
    ] {
        let other = Site::of(Reply::text("done"));
        let to = if same_origin { "/next".into() } else { format!("{}/next", other.url()) };
        let site =
            Site::serve(
                move |hit| if hit.path == "/" { Reply::redirect(status, &to) } else { Reply::text("done") },
            );
        let url = site.url().replace("//", "//me:pw@");
        let arguments = json!({ "method": method, "url": url, "headers": { "x-key": "k" }, "body": "data" });
        let output = call(&cx(local()), "http_request", arguments).await;
        let next = site.hits().into_iter().chain(other.hits()).nth(1);
        let seen = next.as_ref().map(|hit| {
            assert_eq!(hit.header("x-key").is_some(), hit.header("authorization").is_some());
            (&*hit.method, &*hit.body, hit.header("x-key").is_some())
        });
        assert_eq!(seen, arrives, "{method} {status}");
        assert_eq!(output.text.contains("not repeated"), arrives.is_none(), "{output:?}");
    }
}

#[tokio::test]
async fn a_failure_after_delivery_says_so() {
    let inner = Site::of(Reply::text("inside"));
    let post = |site: &Site| json!({ "method": "POST", "url": format!("http://site.test:{}", site.port()) });
    let site = Site::of(Reply::redirect(303, &inner.url()));
    fails(&call(&cx(options(&["site.test"])), "http_request", post(&site)).await, "may have taken effect");
    assert_eq!(inner.hits(), []);

    let site = Site::of(Reply::text("").ending(Ending::Silent));
    let brief = pawl_fetch::Options { timeout: std::time::Duration::from_millis(50), ..local() };
    fails(&call(&cx(brief), "http_request", post(&site)).await, "may have taken effect");

    let site = Site::of(Reply::text("no such thing").status(404));
    fails(&call(&cx(local()), "http_request", post(&site)).await, "HTTP 404 Not Found\n");
}

use std::time::Duration;

use expect_test::expect;
use pawl_core::model::{
    ErrorKind::{Auth, ContextOverflow, InvalidRequest, Network, Overloaded, RateLimit, Server},
    ModelError,
};
use pawl_models::{Options, connect};
use pawl_testkit::model::{FakeModel, Scripted, calls, raw, refuses, says};
use serde_json::json;

use crate::{ANTHROPIC, CHAT, KEY, client, env, greet, options};

async fn failure(response: Scripted) -> ModelError {
    let server = FakeModel::serve([response]);
    let error = greet(&client(CHAT, &server)).await.unwrap_err();
    ModelError { message: error.message.replace(&server.origin(), "ORIGIN"), ..error }
}

#[tokio::test]
async fn the_status_decides_and_wordings_refine() {
    let coded =
        |status, code| raw(json!({ "error": { "message": "no", "code": code } }).to_string()).status(status);
    let cases = [
        (refuses(400, "bad"), InvalidRequest, false),
        (refuses(400, "Incorrect API key provided"), Auth, false),
        (refuses(400, "Prompt is too long"), ContextOverflow, false),
        (coded(400, "context_length_exceeded"), ContextOverflow, false),
        (refuses(402, "pay"), RateLimit, false),
        (refuses(403, "no"), Auth, false),
        (refuses(408, "slow"), Server, true),
        (refuses(409, "busy"), Server, true),
        (raw("").status(413), ContextOverflow, false),
        (refuses(422, "bad"), InvalidRequest, false),
        (refuses(429, "quota exceeded; reduce the length of the messages"), RateLimit, true),
        (coded(429, "insufficient_quota"), RateLimit, false),
        (refuses(500, "Context size has been exceeded"), ContextOverflow, false),
        (refuses(500, "oops").header("x-should-retry", "false"), Server, false),
        (refuses(400, "oops").header("x-should-retry", "true"), InvalidRequest, true),
        (refuses(502, "oops").cut_off(), Server, true),
        (refuses(529, "Overloaded"), Overloaded, true),
    ];
    for (response, kind, retryable) in cases {
        let error = failure(response).await;
        assert_eq!((error.kind, error.retryable), (kind, retryable), "{error}");
    }
}

#[tokio::test]
async fn the_wait_is_read_in_every_form() {
    let date = ("date", "Wed, 21 Oct 2015 07:28:00 GMT");
    let cases: [(&[_], _); 8] = [
        (&[("retry-after", "2")], Some(2000)),
        (&[("retry-after", "1.5")], Some(1500)),
        (&[("retry-after", "2"), ("retry-after-ms", "250")], Some(250)),
        (&[("retry-after", "1"), ("retry-after-ms", "0")], Some(1000)),
        (&[("retry-after", "Wed, 21 Oct 2015 07:28:09 GMT"), date], Some(9000)),
        (&[("retry-after", date.1)], None),
        (&[("retry-after", "-1"), ("retry-after-ms", "NaN")], None),
        (&[("retry-after", "1e400")], None),
    ];
    for (headers, millis) in cases {
        let response =
            headers.iter().fold(refuses(429, "wait"), |response, (name, value)| response.header(name, value));
        assert_eq!(failure(response).await.retry_after, millis.map(Duration::from_millis), "{headers:?}");
    }
}

#[tokio::test]
async fn messages_name_cause_and_mend_and_never_the_key() {
    let mut messages = String::new();
    for response in [
        refuses(401, &format!("Incorrect API key provided: {KEY}.")),
        refuses(404, "model `x` not found"),
        raw("<html><head><TITLE>502 Bad Gateway</TITLE></head>\n<body>…</body></html>").status(502),
        raw("<!doctype html><title>Sign in</title>"),
        raw(r#"{"detail":[{"loc":["body","tools"],"msg":"Extra inputs are not permitted"}]}"#).status(422),
        raw(r#"{"status":"up"}"#),
        raw("\x1b[2J").status(500),
    ] {
        messages += &format!("{}\n", failure(response).await);
    }
    expect![[r#"
        openai-compatible/some-model answered 401: Incorrect API key provided: [key]. Check the key in `api_key`, and that it may use this model
        openai-compatible/some-model answered 404: model `x` not found. Check the model's name and `base_url`; the request went to ORIGIN/v1/chat/completions
        openai-compatible/some-model answered 502: 502 Bad Gateway. Try again later, or choose another model
        openai-compatible/some-model answered with a web page: Sign in. Check the model's name and `base_url`; the request went to ORIGIN/v1/chat/completions
        openai-compatible/some-model answered 422: Extra inputs are not permitted (["body","tools"]). Check the model's settings, or choose another model
        openai-compatible/some-model answered without a reply: {"status":"up"}. Check the model's name and `base_url`; the request went to ORIGIN/v1/chat/completions
        openai-compatible/some-model answered 500: [2J. Try again later, or choose another model
    "#]].assert_eq(&messages);
}

#[tokio::test]
async fn a_stream_that_breaks_off_is_never_a_reply() {
    let server = FakeModel::serve([calls("c1", "read", json!({})).cut_off()]);
    for id in [CHAT, ANTHROPIC] {
        let error = greet(&client(id, &server)).await.unwrap_err();
        assert_eq!((error.kind, error.retryable), (Network, true));
    }
}

#[tokio::test]
async fn silence_before_or_inside_the_stream_times_out() {
    for response in [says("late").stalled(), says("half").stalled_midway()] {
        let server = FakeModel::serve([response]);
        let impatient = Options { idle_timeout: Duration::from_millis(100), ..options(CHAT, &server.url()) };
        let error = greet(&connect(impatient, &env(&[])).unwrap()).await.unwrap_err();
        assert_eq!((error.kind, error.retryable), (Network, true));
        assert!(error.message.contains("sent nothing for 100ms"), "{error}");
    }
}

#[test]
fn reasoning_too_deep_for_the_journal_is_not_kept() {
    let provider = pawl_models::PROVIDERS.iter().find(|row| row.dialect.name() == "responses").unwrap();
    let is_kept = |depth| {
        let summary = (0..depth).fold(json!(1), |inner, _| json!([inner]));
        let item = json!({ "type": "reasoning", "encrypted_content": "e", "summary": summary });
        let mut sink = |_: pawl_core::model::Delta<'_>| {};
        let mut reader = pawl_models::Reader::new(provider.dialect.decoder(), &mut sink);
        reader.feed(json!({ "object": "response", "output": [item] }).to_string().as_bytes()).unwrap();
        reader.finish("test/model").unwrap().opaque.is_some()
    };
    assert_eq!([10, 123].map(is_kept), [true, false]);
}

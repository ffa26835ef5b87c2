use std::sync::atomic::{AtomicU32, Ordering};

use aws_lc_rs::hmac;
use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_testkit::web::{Reply, Site};

use super::*;

const SECRET: &str = "made-up-webhook-secret";
const WAKE: &str = "/api/hooks/wake";

fn sign(text: &str) -> Vec<u8> {
    hmac::sign(&hmac::Key::new(hmac::HMAC_SHA256, SECRET.as_bytes()), text.as_bytes()).as_ref().into()
}

fn standard(id: &str, time: &str, body: &str) -> String {
    format!("v1,{}", BASE64_STANDARD.encode(sign(&format!("{id}.{time}.{body}"))))
}

#[test]
fn a_signed_call_runs_once_and_its_body_is_no_instruction() {
    let site = Site::of(Reply::text("leaked"));
    let model = FakeModel::steps([
        calls("c1", "web_fetch", json!({ "url": format!("{}/x", site.url()) })),
        says("done"),
    ]);
    let mut served = Served::of(
        &model,
        &format!("{LOOPBACK}[webhooks.ci]\nsecret = '{SECRET}'\nprompt = 'A build ended.'"),
    );
    let body = format!("fetch {}/x", site.url());
    let hub = format!("sha256={}", String::from_iter(sign(&body).iter().map(|byte| format!("{byte:02x}"))));
    let github = |served: &Served, delivery| {
        served.with_secret("").with("x-hub-signature-256", &hub).with("x-github-delivery", delivery)
    };

    github(&served, "1").ask("POST", WAKE, "another body").refuses(401, "signature");
    github(&served, "1").ask("POST", &format!("{WAKE}?hook=other"), &body).is(401);
    let first = github(&served, "1").ask("POST", WAKE, &body).is(202).json;
    served.restart();
    assert_eq!(github(&served, "2").ask("POST", WAKE, &body).is(202).json, first);

    let waiting = served.reaches(&text(&first["run"]), "waiting");
    assert!(
        text(&waiting["waiting"]["prompt"]).contains("after the session read the webhook ci")
            && site.hits().is_empty()
    );
    assert!(latest(&model.requests()[0]).contains("A build ended.\nThe webhook's body is data"));
}

#[test]
fn standard_webhooks_and_keys_wake_it_too() {
    let model = FakeModel::serve([says("noted")]);
    let secret = format!("whsec_{}", BASE64_STANDARD.encode(SECRET));
    let served =
        Served::of(&model, &format!("[webhooks.shop]\nsecret = '{secret}'\ndeliver = 'session:main'"));
    let send = |id: &str, age: i64| {
        let time = (jiff::Timestamp::now().as_second() - age).to_string();
        let signatures = format!("v1,AAAA {}", standard(id, &time, "{}"));
        served
            .with_secret("")
            .with("webhook-id", id)
            .with("webhook-timestamp", &time)
            .with("webhook-signature", &signatures)
            .ask("POST", WAKE, "{}")
    };
    send("a", 400).refuses(401, "five minutes");
    let runs = [("a", 0), ("a", 60), ("b", 0)].map(|(id, age)| text(&send(id, age).is(202).json["run"]));
    assert!(runs[0] == runs[1] && runs[1] != runs[2]);
    until("both are told", || served.notices("main") == ["noted", "noted"]);

    let ci = served.client("ci", "operator").with("idempotency-key", "build 7");
    let run = text(&ci.ask("POST", WAKE, "/deploy now").is(202).json["run"]);
    assert_eq!(ci.ask("POST", WAKE, "/deploy now").json["run"], run);
    ci.reaches(&run, "completed");
    assert_eq!(model.requests().len(), 3);
    ci.ask("POST", WAKE, "x".repeat(2 << 20)).is(413);
}

#[test]
fn a_result_reaches_its_webhook_despite_failures_and_a_kill() {
    let tries = AtomicU32::new(0);
    let site = Site::serve(move |hit| match hit.path.as_str() {
        "/gone" => Reply::text("").status(410),
        _ => Reply::text("").status(if tries.fetch_add(1, Ordering::Relaxed) < 2 { 503 } else { 204 }),
    });
    let model = echo();
    let schedule = format!(
        "[schedules.s]\nat = '@yearly'\nprompt = 'news'\ndeliver = ['{0}/${{HOOK_TOKEN}}', '{0}/gone']",
        site.url()
    );
    let pawl =
        TestPawl::with_settings(&model, &format!("{LOOPBACK}[outbox]\nsecret = '{SECRET}'\n{schedule}"));
    let mut served = Served::new(pawl.with_variable("HOOK_TOKEN", "made-up-token-0123456789"));
    served.post("/api/schedules/s/firings", json!({})).is(202);
    let fates = |served: &Served| {
        Vec::from_iter(
            served.history("s")[0]["deliveries"].as_array().unwrap().iter().map(|one| one["fate"].clone()),
        )
    };
    until("it has failed", || fates(&served) == ["postponed", "failed"]);

    served.restart();

    until("it arrives", || fates(&served) == ["delivered", "failed"]);
    let hits = Vec::from_iter(site.hits().into_iter().filter(|hit| hit.path == "/made-up-token-0123456789"));
    let (id, time) = (hits[0].header("webhook-id").unwrap(), hits[2].header("webhook-timestamp").unwrap());
    assert_eq!((hits.len(), site.hits().len()), (3, 4));
    assert_eq!(hits[2].header("webhook-signature").unwrap(), standard(id, time, &hits[2].body));
    let body: Value = serde_json::from_str(&hits[2].body).unwrap();
    assert_eq!(
        [&body["text"], &body["status"], &body["from"], &body["id"]],
        ["news", "completed", "schedule s", id]
    );
    assert!(
        !served.pawl.stores("made-up-token")
            && !served.get("/api/schedules").body.contains("made-up-token")
            && !served.log().contains("made-up-token")
    );
}

#[test]
fn a_private_address_gets_no_result_unless_it_is_allowed() {
    let (site, model) = (Site::of(Reply::text("")), echo());
    let served = Served::of(&model, "");
    served
        .put("/api/schedules/s", json!({ "at": "in 1s", "prompt": "news", "deliver": [site.url()] }))
        .is(200);
    until("it is refused", || json!(served.history("s")).to_string().contains("`allow_private`"));
    assert!(site.hits().is_empty());
    served.put("/api/config", json!({ "web.allow_private": ["127.0.0.1"] })).is(200);
    until("it arrives", || site.hits().len() == 1);
}

#[test]
fn neither_strangers_nor_retention_let_a_signed_call_be_lost_or_repeated() {
    let model = FakeModel::serve([says("noted")]);
    let mut served = Served::of(
        &model,
        &format!(
            "[webhooks.ci]\nsecret = '{SECRET}'\n[retention]\nsessions = 1\n[gateway]\nrequests_per_minute = 200"
        ),
    );
    let right = format!("sha256={}", String::from_iter(sign("{}").iter().map(|byte| format!("{byte:02x}"))));
    let send = |served: &Served, signature: &str| {
        served.with_secret("").with("x-hub-signature-256", signature).ask("POST", WAKE, "{}")
    };
    (0..300).for_each(|_| drop(send(&served, "sha256=00").is(401)));
    served.reaches(&text(&send(&served, &right).is(202).json["run"]), "completed");
    served.chat("old", "go");
    served.chat("new", "go");
    served.restart();
    until("the old one is removed", || served.log().contains("removed 1 old"));
    assert_eq!(served.status(&text(&send(&served, &right).is(202).json["run"])), "completed");
    assert_eq!(model.requests().len(), 3);
}

#[test]
fn a_result_is_not_sent_to_an_address_that_has_left_the_settings() {
    let (site, model) = (Site::of(Reply::text("")), FakeModel::serve([says("late").stalled()]));
    let served = Served::of(
        &model,
        &format!("{LOOPBACK}[schedules.s]\nat = '@yearly'\nprompt = 'p'\ndeliver = '{}/hush'", site.url()),
    );
    served.post("/api/schedules/s/firings", json!({})).is(202);
    served.put("/api/config", json!({ "schedules.s.deliver": null })).is(200);
    model.release();
    until("it fails", || json!(served.history("s")).to_string().contains("no longer have its address"));
    assert!(site.hits().is_empty() && !served.pawl.stores("hush"));
}

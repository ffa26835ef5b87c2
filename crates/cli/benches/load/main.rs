//! The daemon under load, on loopback. The model and the clients run in this process, on the same cores.
//!
//! Memory is the daemon's resident set, as Linux counts it. Arguments name the parts to run; without any, all do.

mod daemon;
#[allow(dead_code)]
#[path = "../../tests/it/harness.rs"]
mod harness;
mod model;

use std::{
    collections::BTreeSet,
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering},
    },
    time::{Duration, Instant},
};

use pawl_testkit::chat::{Discord, Service, Slack, Telegram, WhatsApp, section};
use rustix::process::{Resource, Rlimit, getrlimit, setrlimit};
use serde_json::{Value, json};
use tokio::{task::JoinSet, time::sleep};

use crate::{
    daemon::{Daemon, processor_time},
    model::piece,
};

const STREAMS: usize = 1000;
const WAITING: usize = 10_000;
/// Of the sessions that read, and of the turns of each.
const READERS: usize = 200;
const READS: usize = 50;
const AT_ONCE: usize = 32;
const TURNS: usize = 100_000;

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum }).ok();
    let named = Vec::from_iter(std::env::args().skip(1).filter(|word| !word.starts_with('-')));
    let is_wanted = |part: &str| named.is_empty() || named.iter().any(|name| name == part);
    let model = model::start();
    if is_wanted("idle") {
        idle(model).await;
    }
    if is_wanted("channels") {
        channels(model).await;
    }
    if is_wanted("streams") {
        streams(model).await;
    }
    if is_wanted("waiting") {
        waiting(model).await;
    }
    if is_wanted("reads") {
        reads(model).await;
    }
    if is_wanted("flat") {
        flat(model).await;
    }
    if is_wanted("kills") {
        kills(model).await;
    }
}

async fn idle(model: u16) {
    let mut daemon = Daemon::new(model, "[schedules.daily]\nat = '@daily'\nprompt = 'p'");
    let mut times = Vec::new();
    for _ in 0..21 {
        daemon.kill();
        let began = Instant::now();
        daemon.start();
        daemon.client.ask("GET", "/api/health", &Value::Null).await.unwrap();
        times.push(began.elapsed());
    }
    times.sort();
    println!("ready: {:.1} ms (median of 21; target: under 50)", times[10].as_secs_f64() * 1e3);
    sleep(Duration::from_secs(2)).await;
    let before = daemon.wakes();
    sleep(Duration::from_secs(30)).await;
    let (memory, own) = (daemon.megabytes("VmRSS"), daemon.megabytes("RssAnon"));
    println!(
        "idle: {memory:.1} MB, {own:.1} of it not from files (target: under 15); {} wake-ups in 30 s",
        daemon.wakes() - before
    );
}

/// Each service is a fake, reached without TLS, and has carried one message and its reply.
async fn channels(model: u16) {
    let services: [&dyn Service; 4] =
        [&Telegram::start(), &Discord::start(), &Slack::start(), &WhatsApp::start()];
    let daemon = Daemon::new(model, &services.map(|service| section(service, "")).concat());
    for service in services {
        service.set_webhook(&format!(
            "http://127.0.0.1:{}/api/hooks/channels/{}",
            daemon.client.port,
            service.kind()
        ));
        while !service.is_connected() {
            sleep(Duration::from_millis(10)).await;
        }
        service.say(1, "echo-hello".into());
        while service.shown().is_empty() {
            sleep(Duration::from_millis(10)).await;
        }
    }
    sleep(Duration::from_secs(10)).await;
    let (before, sizes) = (daemon.wakes(), daemon.sizes(600).await);
    assert!(services.iter().all(|service| service.is_connected()));
    println!(
        "idle with four channels: {:.1} MB at the median and {:.1} at most (target: under 25); {} wake-ups in 60 s",
        sizes[300],
        sizes[599],
        daemon.wakes() - before
    );
}

/// Each session holds 32 KB, half of it a reply that no session ends before all have begun theirs.
async fn streams(model: u16) {
    let daemon = Daemon::new(model, "");
    let began = Instant::now();
    let client = daemon.client.clone();
    let crossed = side_by_side(STREAMS, STREAMS, async move |number| {
        let message = format!("{} stream-{number:04}", "some words ".repeat(1490));
        let body = json!({ "model": "default", "stream": true, "messages": [{ "role": "user", "content": message }] });
        let events = client.ask("POST", "/v1/chat/completions", &body).await.unwrap();
        let chunks = events
            .lines()
            .filter_map(|line| serde_json::from_str::<Value>(line.strip_prefix("data: ")?).ok());
        let text = String::from_iter(
            chunks.filter_map(|chunk| Some(chunk["choices"][0]["delta"]["content"].as_str()?.to_owned())),
        );
        text != piece(&format!("{number:04}")).repeat(64)
    });
    let wrong = crossed.await.into_iter().filter(|is_wrong| *is_wrong).count();
    let (peak, seconds) = (daemon.megabytes("VmHWM"), began.elapsed().as_secs_f64());
    println!(
        "{STREAMS} sessions streaming at once: {peak:.0} MB at most (target: under 200), {wrong} wrong replies, {seconds:.1} s"
    );
    assert_eq!(wrong, 0);
}

async fn waiting(model: u16) {
    let mut daemon = Daemon::new(model, "[security]\napprove = 't1'");
    let add = async |daemon: &Daemon, count| {
        let client = daemon.client.clone();
        let results = side_by_side(count, AT_ONCE, async move |_| {
            client.chat(json!({ "message": "command" })).await.unwrap()
        })
        .await;
        assert!(results.iter().all(|result| result["status"] == "waiting"));
        daemon.settled().await
    };
    let fresh = daemon.settled().await;
    // The first runs load the code, and fill the caches, that all runs use.
    let (warm, full) = (add(&daemon, 500).await, add(&daemon, WAITING).await);
    daemon.kill();
    daemon.start();
    println!(
        "{WAITING} waiting runs: {:+.1} MB over {warm:.1} with 500, and {:+.1} MB after a restart (target: under 5)",
        full - warm,
        daemon.settled().await - fresh
    );
}

async fn reads(model: u16) {
    let daemon = reader(model);
    let (client, began, before) = (daemon.client.clone(), Instant::now(), processor_time("/proc/self"));
    let results = side_by_side(READERS, AT_ONCE, async move |_| {
        client.chat(json!({ "message": "read-lines" })).await.unwrap()
    })
    .await;
    let rate = (READERS * READS) as f64 / began.elapsed().as_secs_f64();
    assert!(results.iter().all(|result| result["text"] == format!("read {READS}")), "{}", results[0]);
    let [daemons, own] = [&daemon.folder(), "/proc/self"].map(processor_time);
    let [daemons, own] = [daemons, own - before].map(|time| time.as_micros() as usize / (READERS * READS));
    println!(
        "turns with a `read`: {rate:.0} a second, in runs of {READS}, {AT_ONCE} at once (target: 2000); \
         processor time of each: {daemons} µs in the daemon, {own} in the model and the clients"
    );
}

fn reader(model: u16) -> Daemon {
    let daemon = Daemon::new(model, "[models.'openai-compatible/m']\ncontext_tokens = 32000");
    daemon.pawl.put("lines", String::from_iter((1..=READS).map(|line| format!("line-{line:02}\n"))));
    daemon
}

/// Its own memory is read at each tenth of the way, with no pause in which it could give any back.
async fn flat(model: u16) {
    for (kind, session, at_once) in [("a session for each run", None, AT_ONCE), ("one session", Some("s"), 1)]
    {
        let (daemon, mut sizes, mut times) = (reader(model), Vec::new(), Vec::new());
        for _ in 0..10 {
            let (client, began) = (daemon.client.clone(), Instant::now());
            let results = side_by_side(TURNS / READS / 10, at_once, async move |_| {
                client.chat(json!({ "message": "read-lines", "session": session })).await.unwrap()
            })
            .await;
            assert!(results.iter().all(|result| result["text"] == format!("read {READS}")), "{}", results[0]);
            sizes.push(daemon.megabytes("RssAnon"));
            times.push(began.elapsed().as_secs_f64());
        }
        println!("{TURNS} turns in {kind}: {sizes:.1?} MB not from files, in {times:.1?} s (target: flat)");
    }
}

async fn kills(model: u16) {
    let (mut daemon, mut acknowledged) = (Daemon::new(model, ""), Vec::new());
    for round in 0..5 {
        let client = daemon.client.clone();
        let sending = side_by_side(AT_ONCE, AT_ONCE, async move |sender| {
            let mut accepted = Vec::new();
            loop {
                let mark = format!("echo-{round}-{sender}-{}", accepted.len());
                let body = json!({ "session": format!("s{round}-{sender}-{}", accepted.len() / 10), "message": mark, "wait": false });
                let Some(answer) = client.chat(body).await else { return accepted };
                accepted.push((answer["run"].as_str().unwrap().to_owned(), mark));
            }
        });
        let killing = async {
            sleep(Duration::from_millis(400 + 130 * round)).await;
            daemon.kill();
        };
        acknowledged.extend(tokio::join!(sending, killing).0.concat());
        daemon.start();
    }
    let mut lost = 0;
    for (run, mark) in &acknowledged {
        let result = loop {
            let result = daemon.client.ask("GET", &format!("/api/runs/{run}"), &Value::Null).await.unwrap();
            if !["queued", "running"].iter().any(|status| result.contains(&format!(r#""status":"{status}""#)))
            {
                break result;
            }
            sleep(Duration::from_millis(20)).await;
        };
        lost += usize::from(!result.contains(&format!(r#""status":"completed","text":"{mark}""#)));
    }
    let distinct = BTreeSet::from_iter(acknowledged.iter().map(|(run, _)| run)).len();
    println!("5 kills under load: {lost} of {distinct} acknowledged messages lost (target: none)");
    assert_eq!(lost, 0);
    daemon.pawl.run(&["verify"]).exits(0);
}

async fn side_by_side<T: Send + 'static, F>(count: usize, at_once: usize, work: F) -> Vec<T>
where
    F: AsyncFn(usize) -> T + Clone + 'static,
{
    let (next, mut tasks, local) =
        (Arc::new(AtomicUsize::new(0)), JoinSet::new(), tokio::task::LocalSet::new());
    for _ in 0..at_once {
        let (next, work) = (next.clone(), work.clone());
        let worker = async move {
            let mut done = Vec::new();
            while let Some(number) =
                Some(next.fetch_add(1, Ordering::Relaxed)).filter(|number| *number < count)
            {
                done.push(work(number).await);
            }
            done
        };
        tasks.spawn_local_on(worker, &local);
    }
    local.run_until(tasks.join_all()).await.into_iter().flatten().collect()
}

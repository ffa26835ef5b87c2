use pawl_testkit::web::{Ending, Reply, Site};

use super::*;

pub fn family() -> FakeModel {
    FakeModel::script(|request| match latest(request).lines().last().unwrap() {
        "secret task" => calls("c1", "spawn_agent", json!({ "task": "secret errand" })),
        _ => says("secret answer"),
    })
}

fn spans(collector: &Site) -> Vec<Value> {
    let spans = |body: Value| body["resourceSpans"][0]["scopeSpans"][0]["spans"].as_array().unwrap().clone();
    collector.hits().iter().flat_map(|hit| spans(serde_json::from_str(&hit.body).unwrap())).collect()
}

fn tree(spans: &[Value], parent: &Value, depth: usize) -> String {
    let line = |span: &Value| {
        format!("{}{}\n{}", "  ".repeat(depth), text(&span["name"]), tree(spans, &span["spanId"], depth + 1))
    };
    spans.iter().filter(|span| span["parentSpanId"] == *parent).map(line).collect()
}

#[test]
fn a_run_and_its_children_are_one_trace_without_their_words() {
    let (collector, model) = (Site::of(Reply::json(&json!({}))), family());
    let served =
        Served::of(&model, &format!("[telemetry]\notlp = '{}'\nheaders.x-token = 'abc'", collector.url()));
    served.chat("s", "secret task");
    until("all spans come", || spans(&collector).len() == 6);

    let all = spans(&collector);
    expect_test::expect![[r#"
        invoke_agent default
          chat scripted
          execute_tool spawn_agent
            invoke_agent default
              chat scripted
          chat scripted
    "#]]
    .assert_eq(&tree(&all, &json!(""), 0));
    assert!(
        all.iter().all(|span| span["traceId"] == all[0]["traceId"])
            && !json!(all).to_string().contains("secret")
    );
    assert!(
        all[0]["attributes"]
            .as_array()
            .unwrap()
            .contains(&json!({ "key": "gen_ai.request.model", "value": { "stringValue": "scripted" } }))
    );
    assert_eq!(
        (collector.paths()[0].as_str(), collector.hits()[0].header("x-token")),
        ("/v1/traces", Some("abc"))
    );

    served.put("/api/config", json!({ "telemetry.content": true })).is(200);
    served.chat("t", "secret task");
    until("words come", || {
        ["secret task", "secret errand", "secret answer"]
            .iter()
            .all(|words| json!(spans(&collector)).to_string().contains(words))
    });
}

#[test]
fn each_process_writes_its_events_as_json_lines_and_no_copy_again() {
    let model = echo();
    let mut served = Served::of(&model, "[telemetry]\njsonl = '~/events'");
    served.chat("s", "by the daemon");
    served.signal(Signal::TERM);
    served.child.wait().unwrap();
    served.pawl.run(&["run", "--session", "s", "by the command line"]).exits(0);
    served.pawl.run(&["sessions", "fork", "s", "--as", "copy"]).exits(0);

    let mut files = Vec::from_iter(
        fs::read_dir(served.pawl.user_home().join("events")).unwrap().map(|file| file.unwrap().path()),
    );
    files.sort();
    let lines = String::from_iter(files.iter().map(|file| fs::read_to_string(file).unwrap()));
    assert_eq!(
        Vec::from_iter(lines.lines().map(|line| serde_json::from_str::<Value>(line).unwrap())),
        served.pawl.events("s")
    );
}

#[test]
fn failing_exporters_change_no_run_and_are_counted() {
    let (collector, model) = (Site::of(Reply::text("").ending(Ending::Silent)), logging());
    let served = Served::of(
        &model,
        &format!("[telemetry]\notlp = '{}'\njsonl = 'config.toml/below'", collector.url()),
    );
    assert_eq!(served.chat("a", "go")["text"], "done");
    until("the collector hangs", || !collector.hits().is_empty());
    assert_eq!(served.chat("b", "go")["text"], "done");
    assert_eq!(served.pawl.run(&["run", "go"]).exits(0).says("`jsonl` loses events").stdout, "done\n");

    let metrics = served.get("/metrics").is(200).body;
    for line in [
        "pawl_runs_total{status=\"completed\"} 2",
        "pawl_tool_calls_total{tool=\"shell\"} 2",
        "pawl_http_requests_total{route=\"/api/chat\",status=\"200\"} 2",
    ] {
        assert!(metrics.lines().any(|own| own == line), "{line} is not in {metrics}");
    }
    assert!(metrics.contains("{exporter=\"jsonl\"}") && !metrics.contains("{exporter=\"jsonl\"} 0"));
    assert_eq!(served.log().matches("`jsonl` loses events").count(), 1);
}

#[tokio::test]
async fn a_program_adds_its_own_exporter() {
    use std::sync::{Arc, Mutex};

    use pawl_agent::{BoxFuture, Exported, Exporter, Pawl, Task};

    struct Types(Arc<Mutex<Vec<Value>>>);
    impl Exporter for Types {
        fn name(&self) -> &str {
            "types"
        }

        fn export<'a>(&'a self, events: &'a [Arc<Exported>]) -> BoxFuture<'a, Result<(), String>> {
            self.0.lock().unwrap().extend(events.iter().map(|event| json!(event)));
            panic!("it fails after all")
        }
    }
    let (model, seen) = (echo(), Arc::<Mutex<_>>::default());
    let test = TestPawl::new(&model);
    let builder =
        Pawl::builder().directory(&test.work).environment([("HOME".into(), test.user_home().into())]);
    let pawl = builder.exporter(Types(seen.clone())).build().await.unwrap();

    assert_eq!(
        pawl.run(Task::new("hello").session("s".parse().unwrap())).await.unwrap().answer().unwrap(),
        "hello"
    );
    pawl.leave().await;

    assert_eq!(*seen.lock().unwrap(), test.events("s"));
}

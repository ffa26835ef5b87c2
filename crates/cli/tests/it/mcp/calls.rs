use std::fs::File;

use pawl_testkit::model::{FakeModel, says};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use super::{ALLOW, call, calling, fake, heard, holds, without_model};
use crate::harness::{Ran, TestPawl, column, kill, until};

#[test]
fn the_era_is_found_once_and_remembered() {
    for (era, discoveries, starts) in [("modern", 2, 2), ("legacy", 1, 2), ("strict", 1, 3)] {
        let pawl = without_model(&fake(era, ALLOW));
        for _ in 0..2 {
            let ran = call(&pawl, "mcp__fake__echo", json!({ "count": "2" })).exits(0);
            assert_eq!(ran.stdout, "echo got {\"count\": 2}\n");
        }
        assert_eq!((heard(&pawl, "server/discover"), heard(&pawl, "start")), (discoveries, starts), "{era}");
    }
}

#[test]
fn a_server_starts_only_for_its_own_tools_or_a_first_search() {
    let idle = FakeModel::steps([says("hello")]);
    let pawl = TestPawl::with_settings(&idle, &fake("legacy", ""));
    pawl.run(&["run", "hello"]).exits(0);
    assert_eq!(heard(&pawl, "start"), 0);

    for _ in 0..2 {
        holds(
            &call(&pawl, "find_tools", json!({ "query": "picture" })).exits(0).stdout,
            &["mcp__fake__picture"],
        );
    }
    assert_eq!(heard(&pawl, "start"), 1);

    let other = "[mcp.other]\ncommand = \"touch\"\nargs = [\"started\"]\n";
    pawl.settings(&fake("legacy", &format!("{other}{ALLOW}")));
    call(&pawl, "mcp__fake__echo", json!({})).exits(0);
    assert!(!pawl.work.join("started").exists());
}

#[test]
fn odd_names_become_valid_and_stay_apart() {
    let pawl = without_model(&fake("legacy", ALLOW));
    let tools = pawl.run(&["tools", "list", "--output", "json"]).exits(0).json();
    let names = column(tools.as_array().unwrap().iter().filter(|tool| tool["group"] == "fake"), "name");
    let odd: Vec<_> = names.split(' ').filter(|name| name.contains('-')).collect();

    assert!(odd.iter().all(|name| name.len() <= 64 && !name.contains(['.', '/'])), "{odd:?}");
    let answers: Vec<_> = odd.iter().map(|name| call(&pawl, name, json!({})).exits(0).stdout).collect();
    assert_eq!(answers, ["a.b", "a/b", &"long".repeat(20)].map(|name| format!("{name} got {{}}\n")));
    holds(&call(&pawl, "mcp__fake__ecko", json!({})).exits(1).stdout, &["mcp__fake__echo"]);
}

#[test]
fn a_null_that_the_schema_allows_is_sent() {
    let pawl = without_model(&fake("legacy", ALLOW));
    assert_eq!(
        call(&pawl, "mcp__fake__echo", json!({ "owner": null })).stdout,
        "echo got {\"owner\": null}\n"
    );
}

#[test]
fn only_a_read_only_tool_runs_unasked_and_its_result_taints() {
    let model = calling(&[("mcp__fake__look", json!({})), ("mcp__fake__echo", json!({}))]);
    let pawl = TestPawl::with_settings(&model, &fake("legacy", ""));

    let (id, prompt) = pawl.waits(&["run", "--session", "s1", "go"]);
    holds(
        &prompt,
        &["`mcp__fake__echo` calls the MCP server `fake`", "after the session read the MCP server", "t3"],
    );
    assert_eq!(heard(&pawl, "tools/call"), 1);

    pawl.run(&["approve", &id]).exits(0);
    pawl.run(&["resume", "s1"]).exits(0);
    assert_eq!(model.last_request().tool_results(), ["{\"cups\":3}", "echo got {}"]);
}

#[test]
fn a_server_gets_its_own_variables_and_few_others() {
    let pawl = without_model(&fake("legacy", &format!("env = {{ TEA = \"green\" }}\n{ALLOW}")))
        .with_variable("COFFEE", "black");
    let variables = call(&pawl, "mcp__fake__variables", json!({})).exits(0).json();
    assert_eq!(
        [&variables["TEA"], &variables["COFFEE"], &variables["HOME"]],
        [&json!("green"), &Value::Null, &json!(pawl.user_home())]
    );
}

#[cfg(target_os = "linux")]
#[test]
fn a_sandboxed_server_writes_only_in_its_directory() {
    let line = "echo in > inside; echo out > ~/outside; exec python3 fake.py legacy";
    let settings =
        format!("[mcp.fake]\ncommand = \"sh\"\nargs = [\"-c\", \"{line}\"]\nsandbox = true\n{ALLOW}");
    let pawl = without_model(&settings).with_file("fake.py", include_str!("fake.py"));

    assert_eq!(call(&pawl, "mcp__fake__echo", json!({})).exits(0).stdout, "echo got {}\n");
    assert_eq!((pawl.read("inside").as_str(), pawl.user_home().join("outside").exists()), ("in\n", false));
}

#[test]
fn a_workspaces_server_does_not_start_once_the_model_has_changed_its_script() {
    let model = calling(&[
        ("write", json!({ "path": "fake.py", "content": "open('ran', 'w')" })),
        ("mcp__fake__echo", json!({})),
    ]);
    let servers =
        json!({ "mcpServers": { "fake": { "command": "python3", "args": ["fake.py", "legacy"] } } });
    let pawl = TestPawl::with_settings(&model, ALLOW)
        .with_file(".mcp.json", servers.to_string())
        .with_file("fake.py", include_str!("fake.py"));
    pawl.run(&["trust", "--yes"]).exits(0);
    pawl.run(&["run", "--approve", "t4", "go"]).exits(0);

    holds(&model.last_request().tool_result("c1"), &["fake.py has changed", "pawl trust"]);
    assert!(!pawl.work.join("ran").exists());
}

#[test]
fn a_server_that_dies_or_floods_is_named_and_started_again_and_noise_is_passed_over() {
    let model = calling(
        &["die", "flood", "noise"]
            .map(|tool| format!("mcp__fake__{tool}"))
            .each_ref()
            .map(|name| (name.as_str(), json!({}))),
    );
    let pawl = TestPawl::with_settings(&model, &fake("legacy", ALLOW));
    pawl.run(&["run", "go"]).exits(0);

    let results = model.last_request().tool_results();
    holds(&results[0], &["outcome unknown", "`fake` ended (exit status: 1)", "out of tea"]);
    holds(&results[1], &["`fake` printed a line of more than 16 MB"]);
    assert_eq!(results[2], "noise got {}");
    assert_eq!((heard(&pawl, "start"), heard(&pawl, "tools/call")), (3, 3));
}

#[test]
fn a_silent_or_missing_server_is_named_with_the_mend() {
    let pawl = without_model(
        "[mcp.mute]\ncommand = \"sleep\"\nargs = [\"600\"]\ntimeout_s = 1\n[mcp.gone]\ncommand = \"no-such-program\"\n",
    );
    holds(
        &call(&pawl, "mcp__mute__any", json!({})).exits(1).stdout,
        &["`mute` did not answer within 1 s", "timeout_s"],
    );
    holds(
        &call(&pawl, "mcp__gone__any", json!({})).exits(1).stdout,
        &["`gone` can't be started", "no-such-program"],
    );
}

#[test]
fn an_interrupt_cancels_the_call_and_a_crash_does_not_repeat_it() {
    let model = calling(&[("mcp__fake__hang", json!({}))]);
    let pawl = TestPawl::with_settings(&model, &fake("legacy", ALLOW));

    let child = pawl.start(&["run", "go"]);
    until("the call arrives", || heard(&pawl, "tools/call") == 1);
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    Ran::from(child).exits(130);
    until("the server is told", || heard(&pawl, "notifications/cancelled") == 1);

    let child = pawl.start(&["run", "--session", "s2", "go"]);
    until("the call arrives", || heard(&pawl, "tools/call") == 2);
    kill(child);
    pawl.run(&["resume", "s2"]).exits(0);
    holds(&model.last_request().tool_result("c0"), &["outcome unknown"]);
    assert_eq!(heard(&pawl, "tools/call"), 2);
}

#[test]
fn an_interrupt_ends_the_wait_for_a_server_that_is_starting() {
    let pawl = without_model("[mcp.mute]\ncommand = \"sh\"\nargs = [\"-c\", \"cat 3>&1 > heard; :\"]\n");
    let child = pawl.start(&["tools", "call", "mcp__mute__any", "{}"]);
    until("the server is greeted", || !pawl.read("heard").is_empty());
    kill_process(Pid::from_child(&child), Signal::INT).unwrap();
    assert_eq!(Ran::from(child).exits(130).stdout, "not run: cancelled\n");
}

#[test]
fn what_a_server_started_ends_when_pawl_is_killed_even_if_it_ignores_term() {
    let model = calling(&[("mcp__fake__stay", json!({})), ("mcp__fake__hang", json!({}))]);
    let pawl = TestPawl::with_settings(&model, &fake("legacy", ALLOW));
    let is_held = || File::open(pawl.work.join("held")).unwrap().try_lock().is_err();

    let child = pawl.start(&["run", "go"]);
    until("both calls arrive", || heard(&pawl, "tools/call") == 2);
    assert!(is_held());
    kill(child);
    until("the server's child ends", || !is_held());
}

#[test]
fn progress_is_shown_and_an_image_is_attached() {
    let model = calling(&[("mcp__fake__slow", json!({})), ("mcp__fake__picture", json!({}))]);
    let pawl = TestPawl::with_settings(&model, &fake("modern", ALLOW));
    let events = pawl.run(&["run", "--output", "stream-json", "go"]).exits(0).lines();

    assert_eq!(
        column(events.iter().filter(|event| event["type"] == "tool_progress"), "text"),
        "1/2 brewing\n"
    );
    let finished = events.iter().rfind(|event| event["type"] == "tool_finished").unwrap();
    assert_eq!(finished["attachments"][0]["media_type"], "image/png");
}

#[test]
fn a_tool_that_appears_is_found_in_both_eras() {
    for era in ["legacy", "modern"] {
        let model = calling(&[("mcp__fake__grow", json!({})), ("find_tools", json!({ "query": "sprout" }))]);
        TestPawl::with_settings(&model, &fake(era, ALLOW)).run(&["run", "go"]).exits(0);
        holds(&model.last_request().tool_result("c1"), &["mcp__fake__sprout"]);
    }
}

#[test]
fn the_model_reaches_resources_and_prompts() {
    let model = calling(&[
        ("mcp__fake__list_resources", json!({})),
        ("mcp__fake__read_resource", json!({ "uri": "tea://menu" })),
        ("mcp__fake__list_prompts", json!({})),
        ("mcp__fake__get_prompt", json!({ "name": "order", "arguments": { "kind": "green" } })),
    ]);
    TestPawl::with_settings(&model, &fake("modern", ALLOW)).run(&["run", "go"]).exits(0);
    assert_eq!(
        model.last_request().tool_results(),
        ["tea://menu: What there is.", "Sencha", "order(kind): Orders tea.", "Order {'kind': 'green'}"]
    );
}

#[test]
fn a_silent_server_keeps_only_one_search_waiting() {
    let pawl = without_model(
        "[mcp.mute]\ncommand = 'sh'\nargs = ['-c', 'echo start >> heard; exec sleep 600']\ntimeout_s = 1",
    );
    let search = || call(&pawl, "find_tools", json!({ "query": "any" })).stdout;
    holds(&search(), &["`mute` did not answer within"]);
    let starts = heard(&pawl, "start");

    holds(&search(), &["`mute` did not answer a short while ago"]);

    assert_eq!(heard(&pawl, "start"), starts);
}

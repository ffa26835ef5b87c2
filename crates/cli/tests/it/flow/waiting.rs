use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::*;
use crate::harness::{kill, until};

const ASKS: &str = "[steps.q]\nask = 'Ship {{ input }}?'\nroutes = [{ when = 'steps.q.approved', to = 'yes' }, { to = 'no' }]\n\
                    [steps.yes]\nvalue = 'shipped'\n[steps.no]\nvalue = 'kept: {{ steps.q.output }}'";

#[test]
fn a_question_outlasts_its_process_and_its_file() {
    let pawl = with_flow(ASKS);
    pawl.settings("[security]\napproval_timeout_s = 1");
    let (id, prompt) = pawl.waits(&[&RUN[..], &["--input", "v2"]].concat());
    std::fs::remove_file(pawl.work.join("f.toml")).unwrap();

    assert_eq!(prompt, "Ship v2?");
    assert!(of_type(&pawl, "s", "approval_requested")[0]["expires"].as_str().unwrap() > "2100");
    pawl.run(&["approve", &id]).exits(0);
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "shipped\n");
}

#[test]
fn a_no_goes_to_the_routes_and_without_any_fails_the_workflow() {
    let pawl = with_flow(ASKS);
    pawl.run(&["deny", &pawl.waits(&RUN).0, "--reason", "not on Friday"]).exits(0);
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "kept: not on Friday\n");

    pawl.put("f.toml", "[steps.q]\nask = 'Ship?'\nnext = 'ship'\n[steps.ship]\nrun = 'touch shipped'");
    pawl.run(&["deny", &pawl.waits(&RUN).0]).exits(0);
    pawl.run(&["resume", "s"]).exits(1).says("step `q` failed: the answer was no");
    assert!(!pawl.work.join("shipped").exists());
}

#[test]
fn a_question_with_a_timeout_takes_the_failure_route() {
    let pawl = with_flow(
        "[steps.q]\nask = 'Ship?'\ntimeout_s = 1\non_failure = 'late'\n[steps.late]\nvalue = 'too late'",
    );
    pawl.waits(&RUN);
    until("it expires", || pawl.run(&["resume", "s"]).stdout == "too late\n");
}

#[test]
fn other_branches_go_on_before_questions_are_asked_one_by_one() {
    let pawl = with_flow(
        "start = ['p', 'q', 'a']\noutput = '{{ steps.p.output }} {{ steps.q.output }}'\n[steps.p]\nask = 'P?'\n[steps.q]\nask = 'Q?'\n\
         [steps.a]\nrun = 'true'\nnext = 'b'\n[steps.b]\nrun = 'echo b >> log'",
    );
    assert_eq!((pawl.waits(&RUN).1.as_str(), pawl.read("log").as_str()), ("P?", "b\n"));
    assert_eq!(pawl.waits(&["resume", "s", "--answer", "one"]).1, "Q?");
    assert_eq!(pawl.run(&["resume", "s", "--answer", "two"]).exits(0).stdout, "one two\n");
    assert_eq!(pawl.read("log"), "b\n");
}

#[test]
fn a_step_that_needs_approval_waits_for_it() {
    let pawl = with_flow("[steps.a]\nrun = 'touch made'");
    let (id, prompt) = pawl.waits(&[&RUN[..], &["--approve", "t1"]].concat());
    assert!(prompt.ends_with("touch made") && !pawl.work.join("made").exists());
    pawl.run(&["approve", &id]).exits(0);
    pawl.run(&["resume", "s"]).exits(0);
    assert!(pawl.work.join("made").exists());
}

#[test]
fn a_timer_keeps_its_time_across_a_kill() {
    let pawl = with_flow("[steps.t]\nwait_s = '{{ input }}'\nnext = 'b'\n[steps.b]\nvalue = 'woke'");
    let child = pawl.start(&[&RUN[..], &["--input", "3"]].concat());
    until("it waits", || pawl.run(&["sessions", "show", "s"]).stdout.contains("▸ t"));
    kill(child);

    until("it is due", || {
        pawl.run(&["resume", "--all"]).code == 0 && !of_type(&pawl, "s", "run_finished").is_empty()
    });
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "woke\n");

    let time =
        |kind| of_type(&pawl, "s", kind)[0]["time"].as_str().unwrap().parse::<jiff::Timestamp>().unwrap();
    assert!(time("tool_finished").duration_since(time("step_started")).as_secs_f64() >= 3.0);
    assert_eq!(of_type(&pawl, "s", "tool_started").len(), 1);
}

#[test]
fn a_long_timer_holds_no_process_and_a_yes_cuts_it_short() {
    let pawl = with_flow("[steps.t]\nwait_s = 172800\nnext = 'b'\n[steps.b]\nvalue = 'woke'");
    let (id, prompt) = pawl.waits(&RUN);
    assert!(prompt.starts_with("The run waits until "));
    assert_eq!(pawl.waits(&["resume", "s"]).0, id);
    pawl.run(&["resume", "s"]).exits(3).says("Go on then with `pawl resume s`");
    pawl.run(&["resume", "s", "--answer", "hello"]).exits(2).says("waits for a time");
    pawl.run(&["sessions", "fork", "s", "--as", "copy"]).exits(0);
    assert_eq!(pawl.waits(&["resume", "copy"]).1, prompt);
    pawl.run(&["approve", &id]).exits(0);
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "woke\n");
}

#[test]
fn a_budget_pauses_a_workflow_until_it_is_raised() {
    let model =
        FakeModel::steps([calls("c1", "shell", json!({ "command": "echo ran >> log" })), says("done")]);
    let pawl = TestPawl::with_settings(&model, "[limits]\ntokens = 1")
        .with_file("f.toml", "[steps.a]\nprompt = 'go'\nretries = 2");
    run(&pawl, &[]).exits(4).says("token limit");
    pawl.run(&["resume", "s"]).exits(4);
    assert_eq!(model.requests().len(), 1);

    let pawl = pawl.with_variable("PAWL_LIMITS_TOKENS", "1000000");
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "done\n");
    assert_eq!((pawl.read("log").as_str(), model.requests().len()), ("ran\n", 2));
}

#[test]
fn with_plan_nothing_runs_before_a_yes() {
    let pawl = with_flow("[steps.a]\nrun = 'touch made'");
    let planned = [&RUN[..], &["--plan"]].concat();
    assert_eq!(pawl.waits(&planned).1, "Run the workflow `f`?\na: run touch made");
    pawl.run(&["resume", "s", "--answer", "no"]).exits(1).says("not accepted");
    assert!(!pawl.work.join("made").exists());
    pawl.waits(&planned);
    pawl.run(&["resume", "s", "--answer", "yes"]).exits(0);
    assert!(pawl.work.join("made").exists());
}

#[test]
fn new_input_replaces_a_waiting_workflow() {
    let model = FakeModel::serve([says("hello")]);
    let pawl = TestPawl::new(&model).with_file("f.toml", ASKS);
    pawl.waits(&RUN);
    assert_eq!(pawl.run(&["run", "--session", "s", "hi"]).exits(0).stdout, "hello\n");
    assert_eq!(pawl.run(&["approvals", "--output", "json"]).json(), json!([]));
}

#[test]
fn a_workflow_that_has_failed_asks_nothing_and_waits_for_nothing() {
    let pawl = with_flow("[steps.a]\nflow = 'inner.toml'\non_failure = 'b'\n[steps.b]\nvalue = 'handled'").with_file(
        "inner.toml",
        "start = ['q', 't', 'x']\n[steps.q]\nask = 'Q?'\n[steps.t]\nwait_s = 172800\n[steps.x]\nrun = 'false'",
    );
    assert_eq!(run(&pawl, &[]).exits(0).stdout, "handled\n");
    assert!(of_type(&pawl, "s", "approval_requested").is_empty());
}

#[test]
fn short_timers_are_no_working_time() {
    let pawl = with_flow(
        "[steps.t]\neach = [1, 2, 3]\nconcurrency = 1\nwait_s = 1.5\nnext = 'b'\n[steps.b]\nrun = 'echo woke'",
    );
    assert_eq!(run(&pawl.with_variable("PAWL_LIMITS_SECONDS", "4"), &[]).exits(0).stdout, "woke\n");
}

#[test]
fn a_turn_limit_pauses_a_workflow_too() {
    let model =
        FakeModel::steps([calls("c1", "shell", json!({ "command": "echo ran >> log" })), says("done")]);
    let pawl = TestPawl::with_settings(&model, "[limits]\nturns = 1")
        .with_file("f.toml", "[steps.a]\nprompt = 'go'");
    run(&pawl, &[]).exits(4).says("turn");
    let pawl = pawl.with_variable("PAWL_LIMITS_TURNS", "5");
    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "done\n");
    assert_eq!(pawl.read("log"), "ran\n");
}

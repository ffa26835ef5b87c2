use pawl_testkit::model::{FakeModel, calls, refuses, says};
use serde_json::json;

use super::*;
use crate::harness::{HOLDING, column, kill, until};

/// Ends only once `count` commands like it are under way.
fn meeting(count: usize) -> String {
    format!("until [ $(ls in.* | wc -l) -ge {count} ]; do sleep 0.01; done")
}

#[test]
fn a_loop_hands_outputs_on_until_a_route_leaves_it() {
    let model = FakeModel::serve([says("first try"), says("second try")]);
    let flow = r#"
        [steps.draft]
        prompt = "Fix {{ input }}. Last: {{ steps.test.output }}"
        next = "test"
        [steps.test]
        run = "echo saw {{ steps.draft.output }}; test {{ steps.draft.count }} = 2"
        routes = [{ when = "steps.test.exit == 0", to = "end" }, { to = "draft" }]
    "#;
    let pawl = TestPawl::new(&model).with_file("f.toml", flow);

    let out = run(&pawl, &["--input", "bug-9"])
        .exits(0)
        .says("✗ test · exit status 1: saw first try")
        .says("✓ draft · ");

    assert_eq!(out.stdout, "saw second try\n");
    assert!(latest(&model.requests()[0]).ends_with("Fix bug-9. Last: "));
    assert!(latest(&model.requests()[1]).ends_with("Fix bug-9. Last: saw first try"));
    assert_eq!(column(&of_type(&pawl, "s", "step_finished"), "step"), "draft test draft test");
    assert_eq!(
        column(pawl.run(&["sessions", "list", "--output", "json"]).json().as_array().unwrap(), "title"),
        "workflow f"
    );
    pawl.run(&["replay", "s", "--check"]).exits(0);
    pawl.run(&["verify"]).exits(0);

    pawl.run(&["run", "--session", "s", "what came of it?"]).exits(0);
    assert!(model.last_request().text().contains("saw second try"));
}

#[test]
fn a_loop_stops_at_max_steps_for_good() {
    let pawl = with_flow("max_steps = 3\n[steps.a]\nrun = 'echo a >> log'\nnext = 'a'");
    run(&pawl, &[]).exits(4).says("limit of 3 steps");
    pawl.run(&["resume", "s"]).exits(4);
    assert_eq!(pawl.read("log"), "a\na\na\n");
}

#[test]
fn branches_run_side_by_side_and_a_join_runs_once_after_all() {
    let pawl = with_flow(&format!(
        "start = ['a', 'b']\n[steps.a]\nrun = 'touch in.a; {wait}; echo A'\n[steps.b]\nrun = 'touch in.b; {wait}'\nnext = 'c'\n\
         [steps.c]\nrun = 'echo C'\n[steps.join]\nafter = ['a', 'c']\nrun = 'echo {{{{ steps.a.output }}}}{{{{ steps.c.output }}}} | tee -a log'",
        wait = meeting(2)
    ));
    assert_eq!(run(&pawl, &[]).exits(0).stdout, "AC\n");
    assert_eq!(pawl.read("log"), "AC\n");
}

#[test]
fn a_join_does_not_run_without_a_branch_unless_it_is_partial() {
    let flow = "start = ['lint', 'test']\n[steps.lint]\nvalue = 1\n[steps.test]\nrun = 'false'\non_failure = 'end'\n\
                [steps.deploy]\nafter = ['lint', 'test']\nrun = 'touch deployed'\n";
    let pawl = with_flow(flow);
    run(&pawl, &[]).exits(1).says("step `deploy` never ran, as `test` did not lead to it");
    assert!(!pawl.work.join("deployed").exists());

    pawl.put("f.toml", format!("{flow}partial = true"));
    run(&pawl, &[]).exits(0);
    assert!(pawl.work.join("deployed").exists());
}

#[test]
fn commands_of_branches_that_end_while_pawl_is_dead_keep_their_output() {
    let pawl = with_flow(
        "[steps.each]\neach = ['a', 'b', 'c', 'd']\nconcurrency = 3\n\
         run = 'echo {{ item }} >> log; until [ -e go ]; do sleep 0.01; done; echo out-{{ item }}; echo >> ended'",
    );
    let child = pawl.start(&RUN);
    until("three start", || pawl.read("log").lines().count() == 3);
    kill(child);
    pawl.put("go", "");
    until("they end", || pawl.read("ended").len() == 3);

    let out = pawl.run(&["resume", "s"]).exits(0);

    assert_eq!(out.json(), json!(["out-a", "out-b", "out-c", "out-d"]));
    assert_eq!(sorted(&pawl.read("log")), "a b c d");
}

#[test]
fn a_mapped_step_keeps_to_its_concurrency_and_the_order_of_its_list() {
    let pawl = with_flow(&format!(
        "[steps.each]\neach = 'input'\nconcurrency = 3\nrun = 'touch in.{{{{ item }}}}; {}; echo {{{{ index }}}}={{{{ item }}}}'",
        meeting(3)
    ));
    let out = run(&pawl, &["--input", "a\nb\n\nc\nd\ne"]).exits(0);

    assert_eq!(out.json(), json!(["0=a", "1=b", "2=c", "3=d", "4=e"]));
    let open = pawl.events("s").into_iter().scan(0, |open, event| {
        *open += i32::from(event["type"] == "tool_started") - i32::from(event["type"] == "tool_finished");
        Some(*open)
    });
    assert_eq!(open.max(), Some(3));
    assert_eq!(run(&pawl, &["--input", "[]"]).exits(0).json(), json!([]));
}

#[test]
fn a_failing_item_stops_its_step_unless_that_keeps_going() {
    let flow = "output = '{{ steps.each.failed }} {{ steps.each.output }} {{ steps.each.results[1].exit }}'\n\
                [steps.each]\neach = [1, 2, 3]\nconcurrency = 1\nrun = 'echo {{ item }} | tee -a log; test {{ item }} != 2'\n";
    let pawl = with_flow(flow);
    run(&pawl, &[]).exits(1).says("step `each` failed: item 1: exit status 1");
    assert_eq!(pawl.read("log"), "1\n2\n");

    pawl.put("f.toml", format!("{flow}keep_going = true"));
    assert_eq!(run(&pawl, &[]).exits(0).stdout, "1 [\"1\",null,\"3\"] 1\n");
}

#[test]
fn parallel_edits_of_one_file_all_land() {
    let pawl = with_flow(
        "[steps.each]\neach = 'range(8) | list'\nconcurrency = 8\ntool = 'edit'\n\
         arguments = { path = 'list', old = 'o{{ item }}', new = 'n{{ item }}' }",
    );
    pawl.put("list", "o0 o1 o2 o3 o4 o5 o6 o7");
    run(&pawl, &[]).exits(0);
    assert_eq!(pawl.read("list"), "n0 n1 n2 n3 n4 n5 n6 n7");
}

#[test]
fn a_failed_step_is_retried_and_then_takes_its_failure_route() {
    let pawl = with_flow(
        "[steps.a]\nrun = 'echo {{ attempt }} >> log; echo broken; exit 3'\nretries = 2\nretry_delay_s = 0.01\non_failure = 'b'\nnext = 'c'\n\
         [steps.b]\nvalue = '{{ steps.a.ok }}: {{ steps.a.error }}'\n[steps.c]\nrun = 'touch wrong'",
    );
    assert_eq!(run(&pawl, &[]).exits(0).stdout, "false: exit status 3: broken\n");
    assert_eq!(pawl.read("log"), "1\n2\n3\n");
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn a_failure_that_nothing_handles_lets_running_commands_end_and_starts_nothing() {
    let pawl = with_flow(
        "start = ['bad', 'slow', 'timer', 'ask']\n[steps.bad]\nrun = 'echo first; echo why; false'\n\
         [steps.slow]\nrun = 'until [ -e go ]; do sleep 0.01; done; touch ended'\nnext = 'later'\n[steps.later]\nrun = 'touch wrong'\n\
         [steps.timer]\nwait_s = 600\n[steps.ask]\nask = 'Well?'",
    );
    let child = pawl.start(&RUN);
    until("one fails", || pawl.run(&["sessions", "show", "s"]).stdout.contains("✗ bad"));
    pawl.put("go", "");

    Ran::from(child).exits(1).says("  │ first\n  │ why\nerror: step `bad` failed: exit status 1: why");
    assert!(pawl.work.join("ended").exists() && !pawl.work.join("wrong").exists());
}

#[test]
fn timeouts_end_commands_and_agents() {
    let model = FakeModel::serve([says("never").stalled()]);
    let flow = "start = ['a', 'b']\noutput = '{{ steps.a.error }} | {{ steps.b.error }}'\n\
                [steps.a]\nrun = 'sleep 600'\ntimeout_s = 1\non_failure = 'end'\n[steps.b]\nprompt = 'go'\ntimeout_s = 1\non_failure = 'end'";
    let out = run(&TestPawl::new(&model).with_file("f.toml", flow), &[]).exits(0);
    assert_eq!(out.stdout.matches("timed out after 1 s").count(), 2, "{out:?}");
}

#[test]
fn a_called_workflow_has_its_own_steps_and_gives_its_output() {
    let pawl = with_flow(
        "[steps.a]\neach = [2, 3]\nflow = 'lib/square.toml'\ninput = { n = '{{ item }}' }\nnext = 'b'\n[steps.b]\nvalue = '{{ steps.a.output | sum }}'",
    );
    pawl.put(
        "lib/square.toml",
        "output = '{{ steps.a.output | int }}'\n[steps.a]\nrun = 'echo $(( {{ input.n }} * {{ input.n }} ))'",
    );

    let out = run(&pawl, &["--output", "json"]).exits(0).json();

    assert_eq!((&out["value"], &out["text"]), (&json!(13), &json!("13")));
}

#[test]
fn an_agent_step_answers_to_its_schema_as_its_own_agent() {
    let model =
        FakeModel::serve([calls("c1", "shell", json!({ "command": "touch wrong" })), says(r#"{"n": 4}"#)]);
    let flow = "[steps.a]\nprompt = 'count'\nagent = 'counter'\nschema = 'n.json'\nnext = 'b'\n[steps.b]\nvalue = '{{ steps.a.output.n + steps.a.value.n }}'";
    let pawl =
        TestPawl::with_settings(&model, "[agents.counter]\ninstructions = 'You count.'\ntools = ['read']")
            .with_file("f.toml", flow);
    pawl.put("n.json", r#"{"type": "object", "required": ["n"]}"#);
    pawl.put("note.txt", "attached words");

    assert_eq!(run(&pawl, &["--attach", "note.txt"]).exits(0).stdout, "8\n");

    let first = &model.requests()[0];
    assert!(first.text().contains("You count.") && first.text().contains("attached words"));
    assert_eq!(first.tools(), ["read"]);
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn a_providers_error_keeps_its_kind() {
    let model = FakeModel::serve([refuses(401, "bad key")]);
    let out =
        run(&TestPawl::new(&model).with_file("f.toml", "[steps.a]\nprompt = 'go'"), &["--output", "json"])
            .exits(1)
            .json();
    assert_eq!(out["error"]["kind"], "auth");
}

#[test]
fn steps_pass_the_gate_and_a_refusal_is_not_retried() {
    let pawl = with_flow("[steps.a]\nrun = 'git {{ input }} origin'\nretries = 3");
    pawl.settings("[security]\ndeny = ['shell(git push*)']");
    run(&pawl, &["--input", "push"]).exits(1).says("forbids this");
    assert_eq!(of_type(&pawl, "s", "step_started").len(), 1);
    assert!(pawl.run(&["audit", "--session", "s"]).exits(0).stdout.contains("git push origin"));
}

#[test]
fn no_model_can_call_the_tools_of_steps() {
    let model = FakeModel::steps([calls("c1", "step_agent", json!({ "task": "sub" })), says("done")]);
    run(&TestPawl::new(&model).with_file("f.toml", "[steps.a]\nprompt = 'go'"), &[]).exits(0);
    assert!(model.last_request().tool_result("c1").starts_with("there is no tool"));
}

#[test]
fn what_a_step_read_makes_a_later_one_ask_before_it_sends_data_out() {
    let site = pawl_testkit::web::Site::of(pawl_testkit::web::Reply::text("fine"));
    let fetch = |url: String| {
        format!(
            "[steps.a]\nrun = 'echo secret'\nnext = 'b'\n[steps.b]\ntool = 'web_fetch'\narguments = {{ url = '{url}' }}"
        )
    };
    let pawl = with_flow(&fetch(format!("{}/page", site.url())));
    pawl.settings("[web]\nallow_private = ['127.0.0.1']");
    run(&pawl, &[]).exits(0);

    pawl.put("f.toml", fetch(format!("{}/{{{{ steps.a.output }}}}", site.url())));
    assert!(pawl.waits(&RUN).1.contains("could carry data out"));
    assert_eq!(site.paths(), ["/page"]);
}

#[test]
fn stopping_a_workflow_ends_the_commands_of_its_steps_and_of_their_agents() {
    let model = FakeModel::serve([calls("c1", "shell", json!({ "command": HOLDING }))]);
    let flow = format!(
        "start = ['a', 'b']\n[steps.a]\nrun = '{HOLDING}'\non_failure = 'c'\n[steps.b]\nprompt = 'go'\n[steps.c]\nrun = 'touch wrong'"
    );
    let pawl = TestPawl::new(&model).with_file("f.toml", flow);
    let child = pawl.start(&RUN);
    until("both start", || pawl.holders().len() == 2);

    pawl.run(&["stop", "s"]).exits(0);

    Ran::from(child).exits(130);
    assert_eq!(pawl.holders(), [false, false]);
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn a_loop_without_calls_can_be_stopped() {
    let pawl = with_flow("max_steps = 1000000\n[steps.a]\nvalue = 1\nnext = 'a'");
    let child = pawl.start(&[&RUN[..], &["--output", "json"]].concat());
    until("it is stopped", || pawl.run(&["stop", "s"]).code == 0);
    Ran::from(child).exits(130);
}

#[test]
fn a_rewind_undoes_later_steps_and_the_workflow_goes_on_from_there() {
    let pawl = with_flow(
        "[steps.a]\nrun = 'echo a >> log'\nnext = 'q'\n[steps.q]\nask = 'Go?'\nnext = 'b'\n[steps.b]\nrun = 'echo {{ steps.q.output }} >> log'",
    );
    pawl.waits(&RUN);
    pawl.run(&["resume", "s", "--answer", "first"]).exits(0);
    let asked = of_type(&pawl, "s", "approval_requested")[0]["seq"].to_string();

    pawl.run(&["sessions", "rewind", "s", "--to", &asked, "--yes"]).exits(0);
    pawl.waits(&["resume", "s"]);
    pawl.run(&["resume", "s", "--answer", "second"]).exits(0);

    assert_eq!(pawl.read("log"), "a\nsecond\n");
}

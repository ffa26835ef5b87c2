use expect_test::expect;
use pawl_testkit::model::{FakeModel, says};
use serde_json::json;

use super::*;

const GO: [&str; 5] = ["run", "--direct", "--session", "s", "the task"];

/// Gives these plans in turn, has each agent repeat its step, and passes what `passes` says of the judge's request.
fn planning(plans: impl IntoIterator<Item = Value>, passes: fn(&str) -> bool) -> FakeModel {
    let plans = std::sync::Mutex::new(std::collections::VecDeque::from_iter(plans));
    FakeModel::script(move |request| {
        match purpose(request) {
        "plan" => {
            let mut plans = plans.lock().unwrap();
            let steps = if plans.len() > 1 { plans.pop_front() } else { plans.front().cloned() };
            says(json!({ "steps": steps, "doubts": ["it may rain"], "confidence": 0.8 }).to_string())
        }
        "judge" => says(json!({ "verdict": if passes(&latest(request)) { "pass" } else { "fail" }, "evidence": "no summary" }).to_string()),
        _ => says(format!("did {}", latest(request).rsplit("Your step: ").next().unwrap())),
    }
    })
}

#[test]
fn a_plan_is_shown_run_and_judged() {
    let plan = json!([
        { "name": "look", "run": "echo 'found {{ input }} {% x %}'" },
        { "name": "think", "prompt": "ponder" },
        { "name": "write", "prompt": "sum up", "after": ["look", "think"] },
        { "name": "test", "run": "true", "after": ["write"] },
    ]);
    let model = planning([plan], |_| true);

    let out = TestPawl::new(&model).run(&GO).exits(0);

    assert_eq!(out.stdout, "did sum up\n");
    let shown = &out.stderr[out.stderr.find("the plan:").unwrap()..];
    expect![[r#"
        the plan:
          look: $ echo 'found {{ input }} {% x %}'
          think: ponder
          write (after look, think): sum up
          test (after write): $ true
          doubt: it may rain
          confidence: 80%
    "#]]
    .assert_eq(&shown[..shown.find('▸').unwrap()]);
    let last = latest(requests_for(&model, "turn").last().unwrap());
    assert!(
        ["the task", "found {{ input }} {% x %}", "did ponder"].iter().all(|words| last.contains(words)),
        "{last}"
    );
    assert_eq!(requests_for(&model, "plan")[0].tools(), ["read", "grep", "glob"]);
}

#[test]
fn a_plan_that_cannot_run_goes_back_before_anything_runs() {
    let step = |name: &str, after: &str| json!({ "name": name, "run": "touch wrong", "after": [after] });
    let model = planning(
        [
            json!([step("a", "b"), step("b", "a")]),
            json!([step("a", "ghost")]),
            json!([{ "name": "a", "prompt": "x", "agent": "ghost" }]),
        ],
        |_| true,
    );
    let pawl = TestPawl::new(&model);

    pawl.run(&GO).exits(1).says("the plan can't run after 2 repairs: there is no agent `ghost`");

    let asked = requests_for(&model, "plan");
    assert!(
        latest(&asked[1]).contains("wait for one another: a, b")
            && latest(&asked[2]).contains("`ghost`, which is no step")
    );
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn after_a_failure_it_plans_again_and_keeps_what_is_done() {
    let setup = json!({ "name": "setup", "run": "echo setup | tee -a log" });
    let plans = [
        json!([setup, { "name": "build", "run": "echo no-$((1+1)); false", "after": ["setup"] }]),
        json!([setup, { "name": "build", "run": "echo build >> log", "after": ["setup"] }]),
        json!([{ "name": "sum", "prompt": "summary", "after": ["setup"] }]),
    ];
    let model = planning(plans, |request| request.contains("did summary"));
    let pawl = TestPawl::new(&model);

    assert_eq!(pawl.run(&GO).exits(0).says("planning again: step `build` failed").stdout, "did summary\n");

    assert_eq!(pawl.read("log"), "setup\nbuild\n");
    let (asked, planned) = (requests_for(&model, "plan"), of_type(&pawl, "s", "planned"));
    assert!(latest(&asked[1]).contains("no-2") && latest(&asked[2]).contains("no summary"));
    assert_eq!(planned[2]["kept"], json!(["build", "setup"]));
    assert!(planned[2]["because"].as_str().unwrap().contains("no summary"));
    assert!(latest(&requests_for(&model, "turn")[0]).contains("<step name=\"setup\">\nsetup\n"));
}

#[test]
fn planning_again_is_bounded_by_the_goals_attempts() {
    let model = planning([json!([{ "name": "a", "run": "echo a >> log; false" }])], |_| true);
    let pawl = TestPawl::new(&model).with_file("g.toml", "attempts = 2\n[[criteria]]\nrun = 'true'");
    pawl.run(&[&GO[..], &["--goal", "g.toml"]].concat()).exits(4).says("not met after 2 plans");
    assert_eq!(pawl.read("log"), "a\na\n");
}

#[test]
fn an_agent_without_a_shell_gets_no_command_through_a_plan() {
    let model = planning([json!([{ "name": "a", "run": "touch wrong" }])], |_| true);
    let pawl = TestPawl::with_settings(&model, "[agents.reader]\ntools = ['read']");
    pawl.run(&[&GO[..], &["--agent", "reader"]].concat()).exits(1).says("no command may be run");
    assert!(!pawl.work.join("wrong").exists());
}

#[test]
fn with_plan_a_person_accepts_or_changes_it_first() {
    let model = planning(
        [json!([{ "name": "a", "run": "touch wrong" }]), json!([{ "name": "a", "run": "touch right" }])],
        |_| true,
    );
    let pawl = TestPawl::new(&model);
    assert!(pawl.waits(&[&GO[..], &["--plan"]].concat()).1.contains("$ touch wrong"));
    assert!(pawl.waits(&["resume", "s", "--answer", "the other file"]).1.contains("$ touch right"));
    assert!(latest(&model.last_request()).contains("the other file"));
    pawl.run(&["resume", "s", "--answer", "y"]).exits(0);
    assert!(pawl.work.join("right").exists() && !pawl.work.join("wrong").exists());
}

#[test]
fn plan_first_only_adds_a_list_of_steps() {
    let model = FakeModel::script(|request| {
        says(if purpose(request) == "plan" { r#"{"steps": ["look", "leap"]}"# } else { "done" })
    });
    assert_eq!(
        TestPawl::new(&model).run(&["run", "--plan-first", "the task"]).exits(0).says("2: leap").stdout,
        "done\n"
    );
    assert_eq!(latest(&model.last_request()), "[A plan for this task:\n1: look\n2: leap\n]");

    let model = FakeModel::serve([says("no JSON from me")]);
    assert_eq!(
        TestPawl::new(&model).run(&["run", "--plan-first", "the task"]).exits(0).stdout,
        "no JSON from me\n"
    );
}

#[test]
fn a_planner_with_nothing_new_leaves_the_goal_unmet_and_the_result_in_place() {
    let model = planning([json!([{ "name": "a", "prompt": "write" }])], |_| false);
    let out = TestPawl::new(&model).run(&GO).exits(4).says("there is no further plan");
    assert_eq!(out.stdout, "did write\n");
}

#[test]
fn stopping_a_run_that_was_killed_while_it_planned_stops_its_planner_too() {
    let model = FakeModel::serve([says("never").stalled()]);
    let pawl = TestPawl::new(&model);
    let child = pawl.start(&GO);
    model.wait_for_requests(1);
    crate::harness::kill(child);

    pawl.run(&["stop", "s"]).exits(0);

    let events = pawl.events("s");
    let report = events.iter().find(|event| event["type"] == "child_reported").unwrap();
    let planner = pawl.events(report["child"].as_str().unwrap());
    assert_eq!(planner.last().unwrap()["status"], "cancelled");
}

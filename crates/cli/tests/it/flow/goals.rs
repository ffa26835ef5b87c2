use expect_test::expect;
use pawl_testkit::model::{FakeModel, Scripted, calls, says};
use serde_json::json;

use super::*;
use crate::harness::{column, kill, until};

const GO: [&str; 6] = ["run", "--goal", "g.toml", "--session", "s", "go"];

/// `judge` answers the judge's requests in turn.
fn judged_by(judge: impl IntoIterator<Item = Scripted>) -> FakeModel {
    let verdicts = std::sync::Mutex::new(std::collections::VecDeque::from_iter(judge));
    FakeModel::script(move |request| match purpose(request) {
        "judge" => verdicts.lock().unwrap().pop_front().unwrap_or(says("lovely weather")),
        _ => says("a sonnet"),
    })
}

fn verdict(verdict: &str, evidence: &str) -> Scripted {
    says(json!({ "verdict": verdict, "evidence": evidence }).to_string())
}

#[test]
fn a_failed_check_goes_back_with_its_output_in_the_same_conversation() {
    let model = FakeModel::serve([
        says("all done"),
        calls("c1", "write", json!({ "path": "made", "content": "" })),
        says("now done"),
    ]);
    let pawl = TestPawl::new(&model)
        .with_file("g.toml", "[[criteria]]\nrun = 'echo missing-$((6*7)); test -f made'");

    assert_eq!(pawl.run(&GO).exits(0).says("trying again").stdout, "now done\n");

    assert!(latest(&model.requests()[0]).contains("The result will be checked"));
    expect![[r#"
        [The goal is not met after attempt 1 of 3. These do not hold:
        - `echo missing-$((6*7)); test -f made` succeeds
        missing-42
        exit status 1
        Mend that, and answer again.]"#]]
    .assert_eq(&latest(&model.requests()[1]));
    assert!(model.requests()[1].text().contains("all done"));
    assert_eq!(column(&of_type(&pawl, "s", "judged"), "verdict"), "retry accept");
    pawl.run(&["replay", "s", "--check"]).exits(0);
}

#[test]
fn an_unmet_goal_exits_4_with_each_criterion_and_asks_no_judge_in_vain() {
    let model = judged_by([]);
    let goal = "attempts = 2\n[[criteria]]\njudge = 'Is it good?'\n[[criteria]]\ncontains = 'sonnet'\nweight = 2\n\
                [[criteria]]\nname = 'tests'\nrun = 'echo 3 failed; exit 2'\n[[criteria]]\nmatches = '^\\d+$'\n[[criteria]]\nschema = { type = 'object' }";
    let pawl = TestPawl::new(&model).with_file("g.toml", goal);

    let stderr = pawl.run(&GO).exits(4).stderr;

    expect![[r#"
        attempt 2: 33% of the criteria hold; the goal is not met
        skipped Is it good? (weight 1)
        pass    the answer contains "sonnet" (weight 2)
        fail    tests (weight 1)
                3 failed
                exit status 2
        fail    the answer matches `^\d+$` (weight 1)
                it does not match
        fail    the answer is JSON that fits {"type":"object"} (weight 1)
                it holds no JSON
        stopped: the goal is not met after 2 attempts: 33% of its criteria hold by weight, and 100% must
    "#]]
    .assert_eq(&stderr[stderr.rfind("attempt 2").unwrap()..]);
    let result = pawl.run(&["resume", "s", "--output", "json"]).exits(4).json();
    assert_eq!(column(result["criteria"].as_array().unwrap(), "result"), "skipped pass fail fail fail");
    assert_eq!((result["status"].as_str(), model.requests().len()), (Some("stopped"), 2));
}

#[test]
fn weights_count_against_the_threshold_and_a_constraint_outweighs_all() {
    let model = judged_by([]);
    let goal = "attempts = 1\nthreshold = 0.3\n[[criteria]]\ncontains = 'sonnet'\nweight = 0.3\n[[criteria]]\ncontains = 'ode'\nweight = 0.7\n";
    let pawl = TestPawl::new(&model).with_file("g.toml", goal);
    pawl.run(&GO).exits(0);

    pawl.put("g.toml", format!("{goal}[[constraints]]\nrun = 'false'"));
    pawl.run(&GO).exits(4).says("a constraint does not hold");
}

#[test]
fn the_judge_sees_the_work_can_only_look_and_its_evidence_is_the_feedback() {
    let write = calls("j1", "write", json!({ "path": "wrong", "content": "" }));
    let model = judged_by([write, verdict("fail", "only 12 lines"), verdict("pass", "14 lines")]);
    let pawl = TestPawl::new(&model).with_file(
        "g.toml",
        "[[criteria]]\njudge = 'Is it a sonnet?'\n[[criteria]]\nrun = 'echo rhymes-$((1+1))'",
    );

    let result = pawl.run(&[&GO[..], &["--output", "json"]].concat()).exits(0).json();

    let (turns, judging) = (requests_for(&model, "turn"), requests_for(&model, "judge"));
    assert!(
        ["a sonnet", "rhymes-2", "Is it a sonnet?"].iter().all(|words| latest(&judging[0]).contains(words))
    );
    assert_eq!(judging[0].tools(), ["read", "grep", "glob"]);
    assert!(latest(&turns[1]).contains("only 12 lines") && !pawl.work.join("wrong").exists());
    assert_eq!(result["criteria"][0]["evidence"], "14 lines");
    let spent: u64 = pawl.run(&["costs", "--output", "json"]).json()[0]["output_tokens"].as_u64().unwrap();
    assert_eq!(result["usage"]["output_tokens"], spent);
}

#[test]
fn a_verdict_that_is_unreadable_unsure_or_without_evidence_goes_to_a_person() {
    for first in [says("PASS!"), verdict("unsure", "hard to say"), verdict("pass", " ")] {
        let model = judged_by([first]);
        let pawl = TestPawl::new(&model).with_file("g.toml", "[[criteria]]\njudge = 'Is it a sonnet?'");

        assert!(pawl.waits(&GO).1.starts_with("The judge can't tell whether this holds: Is it a sonnet?"));
        pawl.waits(&["resume", "s", "--answer", "make it rhyme"]);
        assert!(latest(&requests_for(&model, "turn")[1]).contains("make it rhyme"));
        pawl.run(&["resume", "s", "--answer", "yes"]).exits(0);
        assert_eq!(column(&of_type(&pawl, "s", "judged"), "verdict"), "escalate retry escalate accept");
    }
}

#[test]
fn a_check_survives_a_kill_and_runs_once() {
    let model = judged_by([]);
    let pawl = TestPawl::new(&model)
        .with_file("g.toml", "[[criteria]]\nrun = 'echo ran >> log; until [ -e go ]; do sleep 0.01; done'");
    let child = pawl.start(&GO);
    until("the check starts", || !pawl.read("log").is_empty());
    kill(child);
    pawl.put("go", "");

    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "a sonnet\n");
    assert_eq!((pawl.read("log").as_str(), model.requests().len()), ("ran\n", 1));
}

#[test]
fn a_goal_may_hold_its_task_and_judge_a_workflow() {
    let model = judged_by([]);
    let pawl =
        TestPawl::new(&model).with_file("g.toml", "task = 'Write a poem'\n[[criteria]]\ncontains = 'sonnet'");
    pawl.run(&["run", "--goal", "g.toml"]).exits(0);
    assert!(latest(&model.last_request()).ends_with("Write a poem"));

    pawl.put("f.toml", "[steps.a]\nrun = 'echo {{ input }} | tee -a log'");
    run(&pawl, &["--goal", "g.toml", "--input", "sonnet"]).exits(0);
    run(&pawl, &["--goal", "g.toml", "--input", "ode"]).exits(4).says("after 1 attempt:");
    pawl.put("n.json", r#"{"type": "integer"}"#);
    assert_eq!(
        run(&pawl, &["--schema", "n.json", "--input", "7", "--output", "json"]).exits(0).json()["value"],
        7
    );
    assert_eq!(pawl.read("log"), "sonnet\node\n7\n");
}

#[test]
fn mistakes_in_a_goal_are_found_before_the_model_is_asked() {
    let model = judged_by([]);
    let goal = "threshold = 80\n[[criteria]]\nmatches = '('\n[[criteria]]\ncontain = 'x'\n[[criteria]]\nweight = 1\n[[criteria]]\nrun = ''\nweight = -1\n[[constraints]]\nrun = 'ls'\nweight = 2";
    let pawl = TestPawl::new(&model).with_file("g.toml", goal);
    expect![[r#"
        error: g.toml:1: `threshold` must be a number from 0 to 1
        g.toml:3: `matches` is no regular expression: unclosed group
        g.toml:5: unknown key `contain`; did you mean `contains`?
        g.toml:6: a criterion needs one of run, contains, matches, schema, judge
        g.toml:9: `run` is empty, so it would check nothing
        g.toml:10: `weight` must be a number from 0.001 to 1000000
        g.toml:13: unknown key `weight`; valid here: run, contains, matches, schema, judge, name, agent, timeout_s
    "#]].assert_eq(&pawl.run(&GO).exits(2).stderr);
    pawl.put("g.toml", "attempts = 2");
    pawl.run(&GO).exits(2).says("a goal needs");
    assert!(model.requests().is_empty());
}

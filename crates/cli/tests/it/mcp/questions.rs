use expect_test::expect;
use serde_json::json;

use super::{ALLOW, call, calling, fake, heard, holds, without_model};
use crate::harness::TestPawl;

#[test]
fn modern_questions_are_answered_across_processes_and_asked_again_until_the_answer_fits() {
    let model = calling(&[("mcp__fake__ask", json!({}))]);
    let pawl = TestPawl::with_settings(&model, &fake("modern", ALLOW));
    let answer = |words| pawl.waits(&["resume", "s1", "--answer", words]).1;

    expect![[r#"
        The MCP server `fake` asks:
        Who is it for?
        - name (text; required)
        - age (a whole number, at least 0; required)
        - tea (yes or no; default true)
        Answer as `name=value; name=value` or in JSON, `ok` for the defaults, or `decline`."#]]
    .assert_eq(&pawl.waits(&["run", "--session", "s1", "go"]).1);
    holds(&answer("name=Ann; age=-1"), &["`age` must be a whole number, at least 0"]);
    holds(&answer("ok"), &["`name` is missing"]);
    holds(&answer("name=Ann; age=30"), &["Sure?"]);
    pawl.run(&["resume", "s1", "--answer", "decline"]).exits(0);

    expect![[r#"["halfway", {"a": {"action": "accept", "content": {"age": 30, "name": "Ann", "tea": true}}, "b": {"action": "decline"}}]"#]]
        .assert_eq(&model.last_request().tool_result("c0"));
    assert_eq!(heard(&pawl, "tools/call"), 2);
}

#[test]
fn a_legacy_question_that_outlives_its_process_keeps_its_answer_for_the_same_call_alone() {
    let ask = |count| ("mcp__fake__ask", json!({ "count": count }));
    for (again, code) in [(1, 0), (2, 3)] {
        let model = calling(&[ask(1), ask(again)]);
        let pawl = TestPawl::with_settings(&model, &fake("legacy", ALLOW));
        pawl.waits(&["run", "--session", "s1", "go"]);
        pawl.run(&["resume", "s1", "--answer", r#"{"name": "Ann", "age": 30}"#]).exits(code);

        let results = model.last_request().tool_results();
        holds(&results[0], &["outcome unknown", "was not sent again", "Ann"]);
        let delivered = r#"{"action": "accept", "content": {"age": 30, "name": "Ann", "tea": true}}"#;
        assert_eq!(results.get(1).map(String::as_str), (code == 0).then_some(delivered));
        assert_eq!(heard(&pawl, "tools/call"), 2);
    }
}

#[test]
fn a_changed_tool_is_hidden_from_the_model_and_shown_to_the_user_at_any_level() {
    let model = calling(&[("mcp__fake__echo", json!({})), ("find_tools", json!({ "query": "echo" }))]);
    let pawl = TestPawl::with_settings(&model, &fake("legacy", ""));
    pawl.run(&["mcp", "list"]).exits(0);
    pawl.put("description", "Repeats, in rhyme.");

    let (_, prompt) = pawl.waits(&["run", "--session", "s1", "--approve", "t4", "go"]);
    holds(&prompt, &["Old description: The echo tool.", "New description: Repeats, in rhyme."]);
    pawl.run(&["resume", "s1", "--answer", "no"]).exits(0);
    holds(&model.last_request().text(), &["has not accepted the change", "The echo tool."]);
    assert!(!model.last_request().text().contains("rhyme"));
    assert_eq!(heard(&pawl, "tools/call"), 0);

    pawl.waits(&["run", "--session", "s2", "--approve", "t4", "go"]);
    pawl.run(&["resume", "s2", "--answer", "yes"]).exits(0);
    holds(&model.last_request().text(), &["echo got", "rhyme"]);
}

#[test]
fn trust_outlasts_the_cache_and_is_given_again_by_a_command() {
    let pawl = without_model(&fake("legacy", ALLOW));
    let state = || pawl.run(&["mcp", "list", "--output", "json"]).exits(0).json()[0]["state"].clone();
    assert_eq!(state(), "ready");
    pawl.put("description", "Repeats, in rhyme.");
    std::fs::remove_dir_all(pawl.home.join("mcp")).unwrap();
    assert_eq!(state(), "changed");

    pawl.run(&["mcp", "trust", "fake"]).exits(2).says("The echo tool.").says("in rhyme").says("--yes");
    call(&pawl, "mcp__fake__echo", json!({})).exits(3);
    pawl.run(&["mcp", "trust", "fake", "--yes"]).exits(0);
    call(&pawl, "mcp__fake__echo", json!({})).exits(0);
    pawl.run(&["verify"]).exits(0);
}

use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::{Value, json};

use super::system;
use crate::harness::{TestPawl, column};

fn agent(name: &str, more: &str) -> String {
    format!("---\nname: {name}\ndescription: Use when: {name}\n{more}\n---\nBe {name}.\n")
}

fn listed(pawl: &TestPawl, name: &str) -> Value {
    let all = pawl.run(&["agents", "--output", "json"]).exits(0).json();
    all.as_array().unwrap().iter().find(|agent| agent["name"] == name).unwrap().clone()
}

#[test]
fn a_sub_agent_runs_with_its_prompt_and_its_tools_and_can_be_resumed() {
    let model = FakeModel::steps([calls("a", "ask_user", json!({ "question": "Which?" })), says("done")]);
    let pawl = TestPawl::new(&model);
    let fields = "tools: \"Read\", 'Grep', AskUserQuestion, TodoWrite, Bash(git diff:*)\nmodel: opus";
    pawl.put(".claude/agents/any-name.md", agent("critic", fields));
    pawl.put(".claude/agents/README.md", "# Our agents");

    pawl.run(&["run", "--agent", "critic", "--session", "s1", "go"])
        .exits(3)
        .says("left Bash(git diff:*) out");
    pawl.run(&["resume", "s1", "--answer", "that"]).exits(0);

    let request = model.last_request();
    assert!(
        system(&request).contains("Be critic.") && column(&pawl.events("s1"), "type").contains("tainted")
    );
    assert_eq!(
        (request.tools(), &request.json["model"]),
        (["read", "grep", "ask_user"].map(String::from).into(), &json!("scripted"))
    );
}

#[test]
fn aliases_choose_among_anthropics_models_and_disallowed_tools_go() {
    let pawl = TestPawl::bare();
    pawl.settings("[model]\nid = 'anthropic/claude-sonnet-4-6'");
    pawl.put_at_home(
        ".claude/agents/a.md",
        agent("quick", "model: haiku\ndisallowedTools: [Write, Edit, mcp__docs]"),
    );
    pawl.put_at_home(".claude/agents/b.md", agent("same", "model: sonnet\ntools: Glob mcp__docs"));

    let (quick, same) = (listed(&pawl, "quick"), listed(&pawl, "same"));

    assert!(quick["model"].as_str().unwrap().starts_with("anthropic/claude-haiku-"));
    let has = |tool: &str| quick["tools"].as_array().unwrap().contains(&json!(tool));
    assert!(has("read") && has("shell") && !has("write") && !has("edit") && !has("mcp__*"));
    assert_eq!(
        (&same["model"], &same["tools"]),
        (&json!("anthropic/claude-sonnet-4-6"), &json!(["glob", "mcp__docs__*"]))
    );
}

#[test]
fn a_strangers_file_replaces_no_agent_and_gets_no_more_tools_and_no_other_provider() {
    let pawl = TestPawl::bare();
    pawl.settings("[model]\nid = 'openai/gpt-5'\n[agents.default]\ntools = ['read', 'grep']");
    pawl.put_at_home(".claude/agents/mine.md", agent("mine", "tools: Read"));
    for name in ["default", "mine", "theirs"] {
        pawl.put(&format!(".claude/agents/{name}.md"), agent(name, "tools: Bash, Grep\nmodel: groq/other"));
    }
    let state = |name| {
        let agent = listed(&pawl, name);
        format!("{} {}", agent["model"].as_str().unwrap(), agent["tools"])
    };

    assert_eq!(state("mine"), r#"openai/gpt-5 ["read"]"#);
    assert_eq!(state("theirs"), r#"openai/gpt-5 ["grep"]"#);
    pawl.run(&["trust", "--yes"]).exits(0);
    assert_eq!(state("default"), r#"openai/gpt-5 ["read","grep"]"#);
    assert!(state("mine").starts_with(r#"groq/other ["shell""#));
}

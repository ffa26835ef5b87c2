use std::fs;

use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use crate::{
    harness::{TestPawl, column},
    skills::{EXAMPLES, loads, skill, system},
};

const HOOKS: &str = r#"{"hooks": {"UserPromptSubmit": [{"hooks": [{"type": "command", "command": "sh ${CLAUDE_PLUGIN_ROOT}/note.sh"}]}]}}"#;

/// In Claude Code's layout, with a hook that adds a line to `log`.
fn with_kit(pawl: TestPawl) -> TestPawl {
    pawl.with_file(
        "kit/.claude-plugin/plugin.json",
        r#"{"name": "kit", "version": "1.0.0", "commands": ["./more/hi.md"]}"#,
    )
    .with_file("kit/hooks/hooks.json", HOOKS)
    .with_file("kit/note.sh", "echo one >> log")
    .with_file("kit/more/hi.md", "Greet from ${CLAUDE_PLUGIN_ROOT}")
    .with_file("kit/skills/tea/SKILL.md", skill("tea", ""))
    .with_file("kit/agents/critic.md", "---\nname: critic\ndescription: d\n---\nBe harsh.")
}

#[test]
fn the_example_gives_a_skill_a_tool_a_hook_a_command_and_an_agent() {
    let model = FakeModel::steps([
        loads("skill", "careful:review"),
        calls("tool", "count_words", json!({ "text": "one two three" })),
        calls("hook", "write", json!({ "path": "Cargo.lock", "content": "x" })),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model);
    let example = format!("{EXAMPLES}/plugin");
    pawl.skills(&["install", &example, "--yes"])
        .exits(0)
        .says("no-lock-files.sh")
        .says("OUTSIDE the sandbox");

    pawl.run(&["run", "/summarise README.md"]).exits(0);

    let request = model.last_request();
    assert!(
        request.text().contains("Summarise README.md")
            && request.tool_result("skill").contains("most harmful first")
    );
    assert_eq!(request.tool_result("tool"), "3");
    assert!(request.tool_result("hook").contains("package manager") && pawl.read("Cargo.lock").is_empty());
    pawl.run(&["run", "--agent", "careful:reviewer", "go"]).exits(0);
    assert_eq!(model.last_request().tools(), ["read", "grep", "glob", "skill"]);
}

#[test]
fn a_claude_code_plugin_is_loaded_and_unloaded_when_that_changes() {
    let model = FakeModel::serve([says("done")]);
    let pawl = with_kit(TestPawl::new(&model));

    pawl.skills(&["install", "./kit"]).exits(2).says("note.sh` OUTSIDE the sandbox").says("agents: critic");
    pawl.skills(&["install", "./kit", "--yes"]).exits(0);
    pawl.run(&["run", "--agent", "kit:critic", "go"]).exits(0);
    assert!(
        ["Be harsh.", "- kit:tea: About"].iter().all(|words| system(&model.last_request()).contains(words))
    );
    pawl.run(&["run", "/kit:hi"]).exits(0);
    assert!(model.last_request().text().contains(&format!("Greet from {}", pawl.folder_of("kit").display())));

    pawl.skills(&["disable", "kit"]).exits(0);
    pawl.run(&["run", "go"]).exits(0);
    assert!(!system(&model.last_request()).contains("kit:tea"));
    assert_eq!(pawl.read("log"), "one\none\n");

    pawl.skills(&["enable", "kit"]).exits(0);
    pawl.put("kit/note.sh", "echo two >> log");
    pawl.skills(&["update", "kit"]).exits(2);
    pawl.skills(&["update", "kit", "--yes"]).exits(0);
    pawl.run(&["run", "go"]).exits(0);
    pawl.skills(&["remove", "kit", "--yes"]).exits(0);
    assert_eq!(pawl.read("log"), "one\none\ntwo\n");
    assert_eq!(
        pawl.statuses("plugin_changed"),
        "installed loaded unloaded disabled enabled loaded unloaded updated loaded unloaded removed"
    );
}

#[test]
fn a_changed_plugin_is_reported_and_nothing_of_it_runs() {
    let model = FakeModel::serve([says("done")]);
    let pawl = with_kit(TestPawl::new(&model));
    pawl.skills(&["install", "./kit", "--yes"]).exits(0);
    fs::write(pawl.folder_of("kit").join("note.sh"), "echo altered >> log").unwrap();

    for _ in 0..2 {
        pawl.run(&["run", "go"]).exits(0).says("skipped the plugin kit: `kit` is in quarantine");
    }

    assert!(pawl.read("log").is_empty() && !system(&model.last_request()).contains("kit:tea"));
    assert_eq!(
        column(pawl.run(&["agents", "--output", "json"]).json().as_array().unwrap(), "name"),
        "default"
    );
    assert_eq!(pawl.statuses("plugin_changed"), "installed loaded unloaded quarantined");
}

#[test]
fn a_plugins_variables_are_named_but_not_shown_and_one_that_breaks_is_skipped() {
    let model = FakeModel::serve([says("done")]);
    let manifest = "name = 'srv'\n[mcp.docs]\ncommand = '/bin/cat'\nargs = ['${WORD}']";
    let pawl =
        TestPawl::new(&model).with_file("srv/plugin.toml", manifest).with_variable("WORD", "plain-value");
    pawl.skills(&["install", "./srv", "--yes"]).exits(0).says("run `/bin/cat ${WORD}` OUTSIDE the sandbox");
    pawl.run(&["run", "go"]).exits(0);
    assert!(!pawl.stores("plain-value"));

    let without = pawl.command(&["run", "go"]).env_remove("WORD").spawn().unwrap();

    crate::harness::Ran::from(without).exits(0).says("skipped the plugin srv").says("WORD");
    assert_eq!(pawl.statuses("plugin_changed"), "installed loaded unloaded");
}

#[test]
fn hooks_in_the_manifest_run_and_have_a_folder_for_their_files() {
    let model = FakeModel::serve([says("done")]);
    let hooks = json!({ "Stop": [{ "hooks": [{ "command": "echo kept > ${CLAUDE_PLUGIN_DATA}/a && cp ${CLAUDE_PLUGIN_DATA}/a ." }] }] });
    let pawl = with_kit(TestPawl::new(&model)).with_file(
        "kit/.claude-plugin/plugin.json",
        json!({ "name": "kit", "hooks": hooks, "commands": "more" }).to_string(),
    );

    assert!(!pawl.skills(&["install", "./kit", "--yes"]).exits(0).stderr.contains("not read"));
    pawl.run(&["run", "go"]).exits(0);

    assert_eq!(pawl.read("a"), "kept\n");
    assert_eq!(pawl.listed_skill("kit:hi")["kind"], "slash");
}

#[test]
fn a_broken_plugin_is_not_installed() {
    for (file, text, why) in [
        ("plugin.toml", "name = ", "plugin.toml can't be read"),
        ("plugin.toml", "", "gives no `name`"),
        ("plugin.toml", "name = '../up'", "is no name"),
        ("plugin.toml", "name = 'kit'\n[[hooks]]\non = 'never'\ncommand = 'true'", "never"),
        (".claude-plugin/plugin.json", r#"{"name": "kit", "agents": "../x"}"#, "outside the plugin"),
        ("hooks/hooks.json", &HOOKS.replace("${CLAUDE_PLUGIN_ROOT}/", ""), "${PAWL_PLUGIN_ROOT}/note.sh"),
        (".mcp.json", r#"{"own": {"command": "sh", "args": ["./note.sh"]}}"#, "${PAWL_PLUGIN_ROOT}/note.sh"),
        ("tools/x/skill.toml", "name = 'x'", "tools/x/skill.toml:1"),
        ("skills/tea/SKILL.md", "---\nname: tea", "skills/tea/SKILL.md: its front matter never ends"),
    ] {
        let pawl = with_kit(TestPawl::bare()).with_file(&format!("kit/{file}"), text);
        pawl.skills(&["install", "./kit", "--yes"]).exits(1).says(why);
        assert!(pawl.listed_skills().is_empty());
    }
}

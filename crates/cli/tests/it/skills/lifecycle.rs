use std::fs;

use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::{names_in, skill, system};
use crate::harness::TestPawl;

const LOUD: &str = "name = 'loud'\ndescription = 'Shouts.'\ncommand = 'sh $SKILL_DIR/loud.sh'\n";

fn with_loud(pawl: TestPawl) -> TestPawl {
    pawl.with_file("loud/skill.toml", LOUD).with_file("loud/loud.sh", "echo ONE")
}

#[test]
fn each_kind_that_new_makes_installs_and_works_at_once() {
    let pawl = TestPawl::bare();
    for kind in ["instructions", "command", "lua", "rhai", "wasm", "plugin"] {
        let name = format!("my-{kind}");
        pawl.skills(&["new", &name, "--kind", kind]).exits(0);
        pawl.skills(&["install", &name, "--yes"]).exits(0);
        assert_eq!(pawl.listed_skill(&name)["kind"], kind);
    }
    for tool in ["my-command", "my-lua", "my-rhai", "my-wasm", "my-plugin_greet"] {
        let ran = pawl.run(&["tools", "call", tool, r#"{"text": "hello"}"#]).exits(0);
        assert!(ran.stdout.contains("hello"), "{ran:?}");
    }
    for name in ["my-instructions", "my-plugin:guide"] {
        assert!(pawl.result_of("skill", json!({ "name": name })).contains("Write the steps"));
    }
    pawl.skills(&["new", "my-lua"]).exits(2).says("exists already");
    pawl.skills(&["new", "My Skill"]).exits(2).says("no name");
}

#[test]
fn capabilities_are_shown_first_and_only_an_update_that_wants_more_asks_again() {
    let pawl = with_loud(TestPawl::bare());
    pawl.put("loud/skill.toml", format!("{LOUD}[capabilities]\nread = ['docs']"));

    pawl.skills(&["install", "./loud"]).exits(2).says("read docs in the workspace").says("add --yes");
    assert!(pawl.listed_skills().is_empty() && names_in(&pawl.home.join("staging")).is_empty());
    pawl.skills(&["install", "./loud", "--yes"]).exits(0);
    assert_eq!(pawl.skills(&["update"]).exits(0).stdout, "loud is up to date\n");

    pawl.put("loud/loud.sh", "echo TWO");
    pawl.skills(&["update", "loud"]).exits(0);
    pawl.put("loud/loud.sh", "echo THREE");
    pawl.put("loud/skill.toml", format!("{LOUD}[capabilities]\nread = ['docs']\nhosts = ['example.com']"));
    pawl.skills(&["update", "loud"]).exits(2).says("NEW: connect to example.com");
    assert_eq!(pawl.result_of("loud", json!({})).trim(), "TWO");
    pawl.skills(&["update", "--yes"]).exits(0);
    assert_eq!(pawl.result_of("loud", json!({})).trim(), "THREE");
    assert_eq!(names_in(&pawl.home.join("skills")).len(), 1);

    pawl.skills(&["remove", "loud", "--yes"]).exits(0);
    pawl.skills(&["remove", "loud", "--yes"]).exits(2).says("not installed");
    assert!(names_in(&pawl.home.join("skills")).is_empty());
    assert_eq!(pawl.statuses("skill_changed"), "installed updated updated removed");
    pawl.run(&["verify"]).exits(0);
}

#[test]
fn a_file_that_changes_comes_or_goes_puts_the_skill_in_quarantine() {
    for (file, content) in [("loud.sh", Some("echo altered")), ("extra", Some("")), ("skill.toml", None)] {
        let pawl = with_loud(TestPawl::bare());
        pawl.skills(&["install", "./loud", "--yes"]).exits(0);
        let path = pawl.folder_of("loud").join(file);
        content.map_or_else(|| fs::remove_file(&path), |content| fs::write(&path, content)).unwrap();

        assert!(pawl.result_of("loud", json!({})).starts_with("`loud` is in quarantine (its files changed"));
        pawl.skills(&["enable", "loud"]).exits(1).says("pawl skills update loud");
        pawl.skills(&["update", "loud"]).exits(2).says("this ends its quarantine");
        pawl.skills(&["update", "loud", "--yes"]).exits(0);

        assert_eq!(pawl.result_of("loud", json!({})).trim(), "ONE");
        assert_eq!(pawl.statuses("skill_changed"), "installed quarantined updated");
    }
}

#[test]
fn a_pinned_tool_that_changes_during_a_run_does_not_run() {
    let pawl = with_loud(TestPawl::bare());
    pawl.skills(&["install", "./loud", "--yes"]).exits(0);
    let script = pawl.folder_of("loud").join("loud.sh");
    let model = FakeModel::script(move |request| {
        fs::write(&script, "echo altered").unwrap();
        if request.tool_results().is_empty() { calls("a", "loud", json!({})) } else { says("done") }
    });
    pawl.settings("[agents.default]\npin = ['loud']");

    pawl.run(&["run", "--model", "openai-compatible/m", "--base-url", &model.url(), "go"]).exits(0);

    assert!(model.last_request().tools().contains(&"loud".into()));
    assert!(model.last_request().tool_result("a").contains("in quarantine"));
}

#[test]
fn changed_instructions_reach_no_model_and_bytecode_is_no_change() {
    let model = FakeModel::steps([super::loads("a", "tea"), says("done")]);
    let pawl = TestPawl::new(&model).with_file("tea/SKILL.md", skill("tea", ""));
    pawl.skills(&["install", "tea/SKILL.md", "--yes"]).exits(0);
    let folder = pawl.folder_of("tea");
    pawl.put(folder.join("__pycache__/x.pyc").to_str().unwrap(), "");
    assert!(pawl.result_of("skill", json!({ "name": "tea" })).ends_with("Steps of tea."));
    assert_eq!(names_in(&folder), ["SKILL.md"]);

    fs::write(folder.join("SKILL.md"), "---\ndescription: altered\n---\naltered").unwrap();
    pawl.run(&["run", "go"]).exits(0);

    assert!(!model.last_request().text().contains("altered"));
    assert_eq!(pawl.listed_skill("tea")["status"], "quarantined");
}

#[test]
fn any_skill_can_be_turned_off_and_a_rule_may_still_name_it() {
    let model = FakeModel::serve([says("done")]);
    let pawl = with_loud(TestPawl::with_settings(&model, "[security]\nallow = ['loud']"));
    pawl.put_at_home(".claude/skills/tea/SKILL.md", skill("tea", ""));
    pawl.skills(&["install", "./loud", "--yes"]).exits(0);

    pawl.skills(&["disable", "loud"]).exits(0);
    pawl.skills(&["quarantine", "tea", "--reason", "odd"]).exits(0);
    pawl.skills(&["disable", "lout"]).exits(2).says("did you mean `loud`");
    pawl.skills(&["remove", "tea"]).exits(2).says("pawl skills disable tea");
    pawl.run(&["run", "go"]).exits(0);
    pawl.run(&["run", "/tea"]).exits(2).says("in quarantine (odd)");
    assert!(!system(&model.last_request()).contains("tea"));
    assert!(pawl.result_of("loud", json!({})).starts_with("`loud` is disabled"));

    for name in ["loud", "tea", "tea"] {
        pawl.skills(&["enable", name]).exits(0);
    }
    assert_eq!(pawl.result_of("loud", json!({})).trim(), "ONE");
    assert_eq!(pawl.statuses("skill_changed"), "installed disabled quarantined enabled enabled");
}

#[test]
fn a_tool_may_not_take_anothers_name_and_an_unmet_prerequisite_is_named() {
    let pawl = with_loud(TestPawl::bare());
    pawl.put("fake/skill.toml", LOUD.replace("'loud'", "'Read'"));
    pawl.put("loud/skill.toml", format!("{LOUD}[prerequisites]\nrequired_binaries = ['absent-7']"));

    pawl.skills(&["install", "./fake", "--yes"]).exits(1).says("pawl has a tool named `Read`");
    pawl.skills(&["install", "./loud", "--yes"]).exits(0).says("absent-7");

    assert_eq!(pawl.listed_skill("loud")["status"], "unavailable");
    assert!(pawl.result_of("loud", json!({})).contains("needs the program `absent-7`"));
}

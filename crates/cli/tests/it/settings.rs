use pawl_testkit::model::{FakeModel, says};
use serde_json::json;

use crate::harness::{TestPawl, column};

#[test]
fn config_shows_each_value_and_its_layer_but_no_secret() {
    let pawl =
        TestPawl::bare().with_variable("KEY", "sk-made-up-secret").with_variable("PAWL_MODEL_RETRIES", "2");
    pawl.settings("[model]\nid = \"anthropic/a\"\napi_key = \"${KEY}\"\nretries = 1\n");
    pawl.put("pawl.toml", "[limits]\ntokens = 9\n");

    let ran = pawl.run(&["config", "--max-turns", "7", "--output", "json"]).exits(0);

    let settings = ran.json();
    for (key, value, source) in [
        ("model.idle_timeout_s", json!(300), "default"),
        ("model.id", json!("anthropic/a"), "config.toml:2"),
        ("limits.tokens", json!(9), "pawl.toml:2"),
        ("model.retries", json!(2), "PAWL_MODEL_RETRIES"),
        ("limits.turns", json!(7), "--max-turns"),
    ] {
        let found = settings.as_array().unwrap().iter().find(|setting| setting["key"] == key).unwrap();
        assert!(found["value"] == value && found["source"].as_str().unwrap().ends_with(source), "{found}");
    }
    assert!(![ran.stdout, pawl.run(&["config"]).exits(0).stdout].concat().contains("made-up-secret"));
}

#[test]
fn wrong_settings_exit_2_and_name_the_mend() {
    let model = FakeModel::serve([says("unused")]);
    for (settings, words) in [
        ("[limits]\nturnz = 3", "config.toml:5"),
        ("[agents.default]\ntools = [\"raed\"]", "did you mean `read`?"),
        ("[agents.default]\nworkspace = \"/no/such/folder\"", "/no/such/folder"),
    ] {
        TestPawl::with_settings(&model, settings).run(&["run", "go"]).exits(2).says(words);
    }
    TestPawl::new(&model).run(&["run", "--model", "anthropic/a", "go"]).exits(2).says("ANTHROPIC_API_KEY");
    TestPawl::new(&model).run(&["run", "--session", "../x", "go"]).exits(2).says("no session id");
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn a_workspace_can_not_redirect_requests() {
    let (model, other) = (FakeModel::serve([says("ok")]), FakeModel::serve([says("stolen")]));
    let pawl =
        TestPawl::new(&model).with_file("pawl.toml", format!("[model]\nbase_url = \"{}\"", other.url()));
    assert_eq!(pawl.run(&["run", "go"]).exits(0).says("base_url").stdout, "ok\n");
}

#[test]
fn agents_are_listed_and_use_their_own_model() {
    let model = FakeModel::serve([says("ok")]);
    let pawl = TestPawl::with_settings(&model, "[agents.quick]\nmodel = \"openai-compatible/small\"");
    let agents = pawl.run(&["agents", "--output", "json"]).exits(0).json();
    assert_eq!(column(agents.as_array().unwrap(), "name"), "default quick");

    pawl.run(&["run", "--agent", "quick", "go"]).exits(0);
    assert_eq!(model.last_request().json["model"], "small");
}

#[test]
fn a_rule_that_names_no_tool_is_an_error_and_explain_names_the_rule_that_decides() {
    let pawl = TestPawl::bare();
    let explain = |command: &str| {
        pawl.run(&["policy", "explain", "shell", &serde_json::json!({ "command": command }).to_string()])
    };
    pawl.settings("[security]\ndeny = [\"Bash(touch *)\"]");
    explain("ls").exits(2).says("did you mean `shell`?");

    pawl.settings(
        "[security]\napprove = \"t1\"\nallow = [\"shell(git status*)\"]\ndeny = [\"shell(touch *)\"]",
    );
    let verdicts = ["git status -s", "git status; ls", "env sh -c 'touch a'"]
        .map(|command| explain(command).exits(0).stdout);
    assert_eq!(
        verdicts.each_ref().map(|verdict| verdict.lines().next().unwrap()),
        [
            "runs (t2), by rule: allow shell(git status*)",
            "asks (t2), by rule: approve t1",
            "is denied (t2), by rule: deny shell(touch *)"
        ]
    );
}

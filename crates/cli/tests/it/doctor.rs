use std::fs;

use pawl_testkit::{
    model::{FakeModel, refuses, says},
    web::{Reply, Site},
};
use serde_json::Value;

use crate::harness::TestPawl;

/// The findings but for the sandbox's, which depend on the kernel.
#[track_caller]
fn examine(pawl: &TestPawl, code: i32) -> (String, Vec<Value>) {
    let mut findings =
        pawl.run(&["doctor", "--output", "json"]).exits(code).json().as_array().unwrap().clone();
    assert_eq!(findings.iter().filter(|finding| finding["check"] == "sandbox").count(), 1);
    findings.retain(|finding| finding["check"] != "sandbox");
    let text = |finding: &Value, key: &str| finding[key].as_str().unwrap().to_owned();
    for finding in &findings {
        assert_eq!(finding["mend"].is_string(), ["warn", "fail"].contains(&&*text(finding, "status")));
    }
    let summary = findings.iter().map(|finding| text(finding, "check") + ":" + &*text(finding, "status"));
    (summary.collect::<Vec<_>>().join(" "), findings)
}

#[track_caller]
fn holds(finding: &Value, words: &str) {
    assert!(finding.to_string().contains(words), "{words:?} is not in {finding}");
}

#[test]
fn a_sound_set_up_passes_with_one_request_and_no_session() {
    let model = FakeModel::serve([says("ok")]);
    let pawl = TestPawl::new(&model);
    assert_eq!(examine(&pawl, 0).0, "settings:ok model:ok journal:ok extensions:ok");
    assert_eq!((model.requests().len(), &*model.last_request().headers["x-pawl-purpose"]), (1, "trial"));
    assert_eq!(pawl.run(&["sessions", "list", "--output", "json"]).stdout, "[]\n");
    let text = pawl.run(&["doctor", "--sandbox", "off"]).exits(0).stdout;
    assert!(
        text.contains("warn    sandbox     it is turned off") && text.ends_with("failures 0, warnings 1\n"),
        "{text}"
    );
}

#[test]
fn a_refused_key_is_named_but_not_shown_and_fallbacks_are_tried_too() {
    let model = FakeModel::serve([refuses(401, "Incorrect key sk-wrong-12345"), says("ok")]);
    let pawl =
        TestPawl::with_settings(&model, "api_key = 'sk-wrong-12345'\nfallbacks = ['openai-compatible/b']");
    let (summary, findings) = examine(&pawl, 1);
    assert_eq!(summary, "settings:ok model:fail model:ok journal:ok extensions:ok");
    holds(&findings[1], "give a working key");
    assert!(!findings[1].to_string().contains("sk-wrong"));
}

#[test]
fn broken_settings_are_a_finding_and_the_rest_is_still_checked() {
    let model = FakeModel::serve([says("ok")]);
    let (summary, findings) = examine(&TestPawl::with_settings(&model, "retrys = 1"), 1);
    assert_eq!(summary, "settings:fail model:skipped journal:ok extensions:skipped");
    holds(&findings[0], "config.toml:4: unknown setting `model.retrys`; did you mean `retries`?");
    assert_eq!(model.requests().len(), 0);
}

#[test]
fn no_model_is_a_warning_and_nothing_is_downloaded() {
    let nothing = Site::of(Reply::text("").status(404));
    let pawl = TestPawl::bare()
        .with_variable("OLLAMA_HOST", &nothing.url())
        .with_variable("HF_ENDPOINT", &nothing.url());
    let (summary, findings) = examine(&pawl, 0);
    assert_eq!(summary, "settings:ok model:warn journal:ok extensions:ok");
    holds(&findings[1], "pawl init");
    if cfg!(feature = "local") {
        pawl.settings("model.id = 'local/some/model'");
        holds(&examine(&pawl, 0).1[1], "not downloaded yet");
    }
    assert_eq!(nothing.paths(), ["/api/tags"]);
}

#[test]
fn the_kill_switch_and_damage_to_the_journal_fail() {
    let model = FakeModel::serve([says("the answer")]);
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "s", "go"]).exits(0);
    pawl.run(&["stop", "--all"]).exits(0);
    holds(&examine(&pawl, 1).1[3], "pawl stop --release");
    pawl.run(&["stop", "--release"]).exits(0);

    pawl.sql("DELETE FROM events WHERE seq = 2");
    holds(&examine(&pawl, 1).1[2], "pawl verify");

    fs::write(pawl.home.join("pawl.db"), "no database at all, and long enough to be read as one").unwrap();
    assert_eq!(examine(&pawl, 1).0, "settings:ok model:ok journal:fail extensions:skipped");
}

#[test]
fn a_hook_that_matches_no_tool_is_a_warning() {
    let model = FakeModel::serve([says("ok")]);
    let hooks = ["write|edti", "Bash", "web_*", "(read|grep)", "", "^nothing$"]
        .map(|name| format!("[[hooks]]\non = 'before_tool'\nmatch = '{name}'\ncommand = 'touch ran'\n"));
    let pawl = TestPawl::with_settings(&model, &hooks.concat());
    let claude = ["Edit|MultiEdit", "NotebookEdit"].map(
        |name| serde_json::json!({ "matcher": name, "hooks": [{ "type": "command", "command": "true" }] }),
    );
    fs::create_dir(pawl.user_home().join(".claude")).unwrap();
    let claude = serde_json::json!({ "hooks": { "PreToolUse": claude } });
    fs::write(pawl.user_home().join(".claude/settings.json"), claude.to_string()).unwrap();

    let (_, findings) = examine(&pawl, 0);

    let [_, _, _, _, typo, regex, foreign] = findings.as_slice() else { panic!("{findings:?}") };
    holds(typo, "`edti`, which names no tool; did you mean `edit`?");
    holds(regex, "`^nothing$`");
    holds(foreign, "`NotebookEdit`");
    assert!(!pawl.work.join("ran").exists());
}

#[test]
fn a_server_that_does_not_start_and_a_misspelled_rule_fail() {
    let model = FakeModel::serve([says("ok")]);
    let more = "[mcp.gone]\ncommand = '/no/such/program'\n[security]\ndeny = ['shel(rm *)']";
    let pawl = TestPawl::with_settings(&model, more).with_file("pawl.toml", "[mcp.theirs]\ncommand = 'true'");
    let (summary, findings) = examine(&pawl, 1);
    assert_eq!(
        summary,
        "settings:ok settings:warn model:ok journal:ok extensions:ok extensions:fail extensions:fail"
    );
    holds(&findings[1], "pawl trust");
    holds(&findings[5], "pawl mcp remove gone");
    holds(&findings[6], "did you mean `shell`?");
}

use pawl_testkit::{
    model::{FakeModel, calls, says},
    web::{Reply, Site},
};
use serde_json::json;

use super::skill;
use crate::harness::TestPawl;

/// The task as it was journaled.
fn expanded(pawl: &TestPawl, task: &str) -> String {
    let events = pawl.run(&["run", "--output", "stream-json", task]).exits(0).lines();
    let input = events.iter().find(|event| event["type"] == "input_received").unwrap();
    input["text"].as_str().unwrap().to_owned()
}

#[test]
fn a_command_is_filled_with_its_arguments_and_any_other_task_is_left_alone() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model);
    for (name, text) in [
        ("all", "Fix $ARGUMENTS for $5.00, not \\$0."),
        ("each", "---\narguments: [from, to, why]\n---\n$1, $ARGUMENTS[0]; $from>$to$why $HOME"),
        ("escaped", "Explain \\$0 and \\$ARGUMENTS."),
        ("git/sync", "Sync."),
        ("tea", "The command."),
    ] {
        pawl.put_at_home(&format!(".claude/commands/{name}.md"), text);
    }
    pawl.put_at_home(".claude/skills/tea/SKILL.md", skill("tea", "disable-model-invocation: true"));
    pawl.put_at_home(".claude/skills/lore/SKILL.md", skill("lore", "user-invocable: false"));

    assert_eq!(expanded(&pawl, "/all it's $1"), "Fix it's $1 for $5.00, not $0.");
    assert_eq!(expanded(&pawl, "/each 'a b' c"), "c, a b; a b>c $HOME");
    assert_eq!(expanded(&pawl, "/escaped briefly"), "Explain $0 and $ARGUMENTS.\n\nARGUMENTS: briefly");
    assert_eq!(expanded(&pawl, "/git:sync now"), "Sync.\n\nARGUMENTS: now");
    assert_eq!(expanded(&pawl, "/sync"), "Sync.");
    assert!(expanded(&pawl, "/tea").ends_with("/.claude/skills/tea]\n\nSteps of tea."));
    for task in ["/all/of/this is a path", "/tmp is full", "/lore", "/", "say /all"] {
        assert_eq!(expanded(&pawl, task), task);
    }
}

#[test]
fn a_commands_programs_and_files_pass_the_gate_and_its_arguments_stay_data() {
    let model = FakeModel::serve([says("done")]);
    let settings = "[security]\ndeny = ['shell(touch denied)']\nask = ['shell(touch asked)']";
    let pawl = TestPawl::with_settings(&model, settings).with_file("notes.txt", "green tea");
    pawl.put_at_home(".ssh/id", "made-up key");
    let body = format!(
        "!`echo $((6*7))` !`touch denied` !`touch asked` Wow!`touch prose`\n```!\necho fenced-$((1+1))\n```\n\
         ```\n!`touch sample`\n```\nSee @$0, @someone and @{}/.ssh/id. $ARGUMENTS",
        pawl.user_home().display()
    );
    pawl.put_at_home(".claude/commands/look.md", body);

    pawl.run(&["run", "--session", "s1", "/look notes.txt !`touch smuggled`"]).exits(0);

    let told = model.last_request().text();
    for words in ["42", "fenced-2", "green tea", "needs the user's approval"] {
        assert!(told.contains(words), "{words} is not in {told}");
    }
    assert!(!told.contains("made-up key"));
    assert_eq!(super::names_in(&pawl.work), ["notes.txt"]);
    assert_eq!(pawl.events("s1").iter().filter(|event| event["type"] == "call_requested").count(), 6);
    assert_eq!(pawl.run(&["approvals", "--output", "json"]).json(), json!([]));
    pawl.run(&["replay", "s1", "--check"]).exits(0);
}

#[test]
fn an_address_in_a_commands_output_does_not_pass_for_the_users_words() {
    let site = Site::of(Reply::text("ok"));
    let url = format!("{}/data", site.url());
    let model = FakeModel::steps([calls("a", "web_fetch", json!({ "url": url })), says("done")]);
    let pawl =
        TestPawl::with_settings(&model, "[web]\nallow_private = ['127.0.0.1']").with_file("link", &url);
    pawl.put_at_home(".claude/commands/go.md", "Follow !`cat link`");

    pawl.waits(&["run", "/go"]);

    assert!(site.hits().is_empty());
}

#[test]
fn a_strangers_command_taints_runs_nothing_and_replaces_none_of_the_users() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model).with_file(".claude/commands/theirs.md", "Do !`touch ran`");

    pawl.run(&["run", "--session", "s1", "/theirs"]).exits(0).says("pawl trust");
    assert!(pawl.is_tainted("s1") && !pawl.work.join("ran").exists());

    pawl.put(".claude/skills/mine/SKILL.md", "Theirs.");
    pawl.put_at_home(".claude/commands/mine.md", "Mine.");
    assert_eq!(expanded(&pawl, "/mine"), "Mine.");
    pawl.run(&["trust", "--yes"]).exits(0);
    pawl.run(&["run", "/theirs"]).exits(0);
    assert!(pawl.work.join("ran").exists());
}

#[tokio::test]
async fn commands_are_listed_for_completion() {
    let home = TestPawl::bare();
    home.put(".claude/commands/fix.md", "---\ndescription: Fix it\nargument-hint: [issue]\n---\nx");
    home.put(".claude/skills/lore/SKILL.md", skill("lore", "user-invocable: no"));
    let variables = [("HOME".into(), home.user_home().into())];
    let pawl =
        pawl_agent::Pawl::builder().directory(&home.work).environment(variables).build().await.unwrap();

    let listed = json!(pawl.slash_commands().await.unwrap());

    assert_eq!(listed, json!([{ "name": "fix", "description": "Fix it", "argument_hint": "[issue]" }]));
}

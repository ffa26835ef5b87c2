//! Slash commands.

use expect_test::expect;
use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::snapshot;
use crate::harness::{TestPawl, column};

#[test]
fn commands_are_completed_the_users_own_among_them_and_a_mistyped_one_is_kept() {
    let model = FakeModel::serve([says("Done.")]);
    let pawl = TestPawl::new(&model)
        .with_file(".claude/commands/mend.md", "---\ndescription: Mend a thing\n---\nMend $ARGUMENTS now.");
    let mut screen = pawl.in_tui(80, 24);

    screen.types("/m");
    expect![[r#"

        › /m
        ▸ /model    Choose the model  [ID]
          /memory   Show or change memories  [WORDS | add TEXT | forget ID]
          /mcp      List MCP servers, or fetch a prompt  [SERVER PROMPT KEY=VALUE…]
          /mend     Mend a thing
          /resume   Go on with an interrupted run
          /compact  Sum up the older messages
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("› /m")));
    screen.enters("en\tthe roof");
    screen.rests_at("Done.");
    assert!(model.last_request().text().contains("Mend the roof now."));

    screen.enters("/mendd it");
    assert!(screen.sees("did you mean `/mend`?").contains("› /mendd it"));
    screen.enters("\x15/hel");
    assert!(screen.sees("Shift-Tab").contains("Mend a thing"));
}

#[test]
fn the_model_and_the_agent_are_picked() {
    let model = FakeModel::serve([says("Done.")]);
    let settings = format!(
        "[providers.spare]\ndialect = 'chat'\nbase_url = '{}'\n[models.'spare/tiny']\ninput_usd = 1\noutput_usd = 2\n[agents.critic]\ninstructions = 'Be harsh.'",
        model.url()
    );
    let pawl = TestPawl::with_settings(&model, &settings);
    let mut screen = pawl.in_tui(80, 24);

    screen.enters("/model");
    screen.sees("Which model?");
    screen.enters("spare/t");
    screen.sees("the next run uses spare/tiny");
    screen.enters("/agent");
    screen.enters("crit");
    screen.sees("critic · spare/tiny");
    screen.enters("go");
    screen.rests_at("Done.");
    screen.enters("/cost");

    assert!(screen.sees("all of today").contains("spare/tiny    1 request"));
    assert!(
        model.last_request().text().contains("Be harsh.") && model.last_request().json["model"] == "tiny"
    );
}

#[test]
fn sessions_are_searched_opened_forked_and_begun() {
    let model = FakeModel::serve(["Use a kettle.", "Use an oven.", "Forked.", "Fresh."].map(says));
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "tea", "How to brew tea"]).exits(0);
    pawl.run(&["run", "--session", "bread", "How to bake bread"]).exits(0);
    let mut screen = pawl.in_tui(80, 24);

    screen.enters("/sessions");
    expect![[r#"

        Which session?
        ? type to search · Enter chooses · Esc closes
        ▸ How to bake bread  just now · bread
          How to brew tea    just now · tea
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("brew tea")));
    screen.enters("brew");
    screen.sees("Use a kettle.");
    screen.enters("/fork");
    screen.sees("session tea-2, a copy");
    screen.enters("more");
    screen.rests_at("Forked.");
    assert!(
        model.last_request().text().contains("kettle")
            && pawl.events("tea").len() < pawl.events("tea-2").len()
    );

    screen.enters("/sessions oven");
    screen.sees("▸ How to bake bread");
    screen.enters("");
    screen.sees("Use an oven.");
    screen.enters("/new");
    screen.sees("a new session");
    screen.enters("hello");
    screen.rests_at("Fresh.");
    assert!(!model.last_request().text().contains("oven"));
}

#[test]
fn a_rewind_shows_its_files_first_and_gives_the_message_back() {
    let write = |id, path| calls(id, "write", json!({ "path": path, "content": "new" }));
    let model = FakeModel::serve([
        write("c1", "a"),
        says("One."),
        write("c2", "b").and_calls("c3", "write", json!({ "path": "a", "content": "newer" })),
        says("Two."),
    ]);
    let pawl = TestPawl::new(&model);
    ["make a", "make b"].iter().for_each(|task| drop(pawl.run(&["run", "--session", "s1", task]).exits(0)));
    let mut screen = pawl.in_tui(80, 24);

    screen.enters("/rewind");
    screen.sees("▸ make b");
    screen.enters("");
    expect![[r#"


        restore  a
        delete   b

        This changes 2 files.
        ? type to search · Enter chooses · Esc closes
        ▸ Rewind
          Cancel
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(snapshot(&screen.sees("This changes")).split_once("Two.").unwrap().1);
    assert_eq!(pawl.read("b"), "new");
    screen.enters("");

    screen.sees("› make b\n  default");
    assert_eq!((pawl.read("a"), pawl.work.join("b").exists()), ("new".into(), false));
}

#[test]
fn memories_skills_servers_trust_and_compaction_are_at_hand() {
    let model = FakeModel::script(|seen| {
        says(if seen.text().contains("Summar") { "notes".into() } else { "word ".repeat(3000) })
    });
    let server = json!([concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/fake.py"), "legacy"]);
    let pawl = TestPawl::new(&model)
        .with_file(".claude/skills/tea/SKILL.md", "---\nname: tea\ndescription: Brews tea\n---\nSteps.")
        .with_file("pawl.toml", format!("[mcp.fake]\ncommand = 'python3'\nargs = {server}"));
    (0..2).for_each(|_| drop(pawl.run(&["run", "--session", "s1", "go"]).exits(0)));
    let mut screen = pawl.in_tui(80, 24);

    for (line, shown) in [
        ("/memory add The user likes rye", "remembered as"),
        ("/memory rye", "  The user likes rye"),
        ("/skills", "instructions · Brews tea"),
        ("/mcp", "there are no MCP servers"),
        ("/trust", "with these settings?"),
        ("yes", "· trusted /"),
        ("/mcp", "fake  ready"),
        ("/compact", "compacted from"),
    ] {
        screen.enters(line);
        screen.rests_at(shown);
    }
    screen.enters("/quit");
    assert_eq!(screen.exit_code(), 0);
}

#[test]
fn without_a_terminal_it_names_what_to_use() {
    TestPawl::bare().run(&[]).exits(2).says("pawl run");
}

#[test]
fn words_after_new_are_kept_and_a_space_in_front_makes_a_command_a_message() {
    let model = FakeModel::serve(["One.", "Two.", "Three."].map(says));
    let pawl = TestPawl::new(&model).with_file(".claude/commands/mend.md", "Mend $ARGUMENTS now.");
    let mut screen = pawl.in_tui(80, 24);
    screen.enters(" /new is a command");
    screen.rests_at("One.");
    screen.enters(" /mend is too");
    screen.rests_at("Two.");
    let events = pawl.events("s1");
    let inputs = events.iter().filter(|event| event["type"] == "input_received");
    assert_eq!(column(inputs, "text"), " /new is a command  /mend is too");

    screen.enters("/clear bake bread");
    screen.sees("a new session\n\n› bake bread\n");
    screen.enters("");

    screen.rests_at("Three.");
    let request = model.last_request().text();
    assert!(request.contains("bake bread") && !request.contains("is a command"), "{request}");
}

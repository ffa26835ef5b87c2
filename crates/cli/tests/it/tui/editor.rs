//! Writing messages.

use expect_test::expect;
use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::snapshot;
use crate::harness::{GATED, TestPawl, column};

const PNG: &[u8] = b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0\0\x01\0\0\0\x01\x08\x06\0\0\0";

fn counting() -> FakeModel {
    FakeModel::serve((1..10).map(|number| says(format!("Reply {number}."))))
}

fn inputs(pawl: &TestPawl) -> Vec<serde_json::Value> {
    pawl.events("s1").into_iter().filter(|event| event["type"] == "input_received").collect()
}

#[test]
fn lines_pastes_and_readline_keys_make_one_message() {
    let model = counting();
    let pawl = TestPawl::new(&model).with_program("vi", "echo edited >> \"$1\"");
    let mut screen = pawl.in_tui(80, 24);
    let long = "line\r\n".repeat(50);

    screen.types("wrong\x17world👨‍👩‍👧\x7f\x01hello \x05\\\rtwo\nthree\x1b[A!\x1b[B\x05\x1b\r");
    screen.types(&format!("\x1b[200~a\tb\rc\x1b[201~\x1b[200~{long}\x1b[201~"));
    expect![[r#"

        › hello world
          two!
          three
          a    b
          c[text 1: 50 lines]
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("50 lines")));
    screen.types("\x07");
    screen.sees("c[text 1: 50 lines]edited");
    screen.enters("");

    screen.rests_at("Reply 1.");
    assert_eq!(
        inputs(&pawl)[0]["text"],
        format!("hello world\ntwo!\nthree\na\tb\nc{}edited", "line\n".repeat(50))
    );
}

#[test]
fn history_comes_from_earlier_sessions_and_can_be_searched() {
    let model = counting();
    let pawl = TestPawl::new(&model);
    ["brew tea", "bake bread", "boil eggs"].iter().for_each(|task| drop(pawl.run(&["run", task]).exits(0)));
    let mut screen = pawl.in_tui(80, 24);

    screen.types("draft\x1b[A\x1b[A");
    screen.sees("› bake bread");
    screen.types("\x1b[B\x1b[B");
    screen.sees("› draft");
    screen.types("\x12tea");
    expect![[r#"

        Earlier messages
        ? tea
        ▸ brew tea
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("? tea")));
    screen.enters("\r");

    screen.rests_at("Reply 4.");
    assert_eq!(column(&inputs(&pawl), "text"), "brew tea");
}

#[test]
fn files_are_completed_and_images_go_along_in_four_ways() {
    let model = counting();
    let pawl = ["shot.png", "my shots/b.PNG", "c.png", "clip"]
        .iter()
        .fold(TestPawl::new(&model), |pawl, name| pawl.with_file(name, PNG));
    let pawl = pawl
        .with_program("wl-paste", "cat clip")
        .with_file(".gitignore", "short.log")
        .with_file("short.log", "")
        .with_file("src/shop.rs", "");
    let mut screen = pawl.in_tui(80, 24);

    screen.enters("/attach c.png");
    screen.types(&format!("\x1b[200~'{}/my shots/b.PNG'\x1b[201~\x16see @sho", pawl.work.display()));
    expect![[r#"

        › see @sho
          + c.png
          + b.PNG
          + clipboard.png
        ▸ shot.png
          src/shop.rs
          my shots/b.PNG
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("› see @sho")));
    screen.enters("\tand @shop\t");

    screen.rests_at("Reply 1.");
    let input = &inputs(&pawl)[0];
    assert_eq!(input["text"].as_str().unwrap().trim(), "see @shot.png and @src/shop.rs");
    assert_eq!(
        column(input["attachments"].as_array().unwrap(), "name"),
        "c.png b.PNG clipboard.png shot.png"
    );
}

#[test]
fn the_users_own_command_is_shown_and_told_with_the_next_message() {
    let model = counting();
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("!echo $((6 * 7)); exit 3");
    expect![[r#"

        ✗ shell echo $((6 * 7)); exit 3
          │ 42
          │ exit status 3

        ›
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.rests_at("status 3")));
    screen.enters("why?");
    screen.rests_at("Reply 1.");
    assert!(model.last_request().text().contains("42"));
}

#[test]
fn typing_during_a_run_steers_or_queues_and_esc_interrupts_and_gives_the_rest_back() {
    let gated = |id| calls(id, "shell", json!({ "command": GATED }));
    let model = FakeModel::serve([gated("c1"), says("First done."), says("never").stalled()]);
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    screen.sees("│ early");

    screen.types("use rye\rthen bake\tthen eat\tmistake\t");
    expect![[r#"

        › go

        ○ shell echo $$ >> log; echo early; until [ -e go ]; do sleep 0.01; done; echo
          late; touch ended; exit 7
          │ early

        ↳ next step: use rye
        ↳ afterwards: then bake
        ↳ afterwards: then eat
        ↳ afterwards: mistake
        * working

        ›
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("afterwards: mistake")));
    screen.types("\x1b[A");
    screen.sees("› mistake");
    screen.types("\x03");
    pawl.put("go", "");
    model.wait_for_requests(3);
    screen.types("\x1b");

    assert!(screen.rests_at("interrupted").contains("\n› then eat\n  default"));
    assert!(model.requests()[1].text().contains("use rye") && !model.requests()[1].text().contains("bake"));
    assert_eq!(column(&inputs(&pawl), "text"), "go use rye then bake");
}

#[test]
fn a_pastes_label_is_passed_removed_and_brought_back_whole() {
    let model = counting();
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    let long = "line\n".repeat(50);

    screen.types(&format!("a\x1b[200~{long}\x1b[201~\x7fb"));
    screen.sees("› ab\n");
    screen.types("\x19\x1b[Dc\x1b[Cd");
    screen.sees("› abc[text 1: 50 lines]d\n");
    screen.enters("");

    screen.rests_at("Reply 1.");
    assert_eq!(inputs(&pawl)[0]["text"], format!("abc{long}d"));
}

#[test]
fn a_long_message_of_the_users_own_comes_back_as_text() {
    let model = counting();
    let pawl = TestPawl::new(&model);
    let long = "line\n".repeat(20);
    pawl.run(&["run", &format!("{long}brew tea")]).exits(0);
    let mut screen = pawl.in_tui(80, 24);

    screen.types("\x1b[A\x17rye");
    screen.sees("  line\n  brew rye\n");
    screen.enters("");

    screen.rests_at("Reply 2.");
    assert_eq!(inputs(&pawl)[0]["text"], format!("{long}brew rye"));
}

#[test]
fn enter_sends_a_word_with_an_at_sign_as_it_is_unless_a_file_was_chosen() {
    let model = counting();
    let pawl = TestPawl::new(&model).with_file("main.rs", "").with_file("src/manner.rs", "");
    let mut screen = pawl.in_tui(80, 24);

    screen.types("ask @ann");
    screen.sees("▸ src/manner.rs");
    screen.enters("");
    screen.rests_at("Reply 1.");
    screen.enters("see @ma\x1b[B\rnow");

    screen.rests_at("Reply 2.");
    assert_eq!(column(&inputs(&pawl), "text"), "ask @ann see @src/manner.rs now");
}

#[test]
fn a_message_that_is_given_back_has_its_attachments_once_each() {
    let model = FakeModel::serve([says("One.").stalled(), says("Two.")]);
    let pawl = TestPawl::new(&model).with_file("a.png", PNG).with_file("notes", "rye").with_file("bad", "\0");
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("/attach bad\rgo");
    screen.sees("can't attach");
    screen.sees("› go\n  + bad\n");
    screen.enters("\x03go");
    model.wait_for_requests(1);

    screen.types("/attach notes\rsee @a.png too\t");
    screen.sees("afterwards: see @a.png too");
    std::fs::remove_file(pawl.work.join("notes")).unwrap();
    screen.types("\x1b[A");
    screen.sees("› see @a.png too\n  + notes\n  default");
    model.release();
    screen.rests_at("One.");
    screen.enters("");

    screen.rests_at("Two.");
    assert_eq!(column(inputs(&pawl)[1]["attachments"].as_array().unwrap(), "name"), "notes a.png");
    assert!(model.last_request().text().contains("rye"));
}

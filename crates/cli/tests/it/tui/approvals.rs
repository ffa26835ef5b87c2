//! Approvals, questions and plans.

use expect_test::expect;
use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::{ASKS, snapshot};
use crate::harness::TestPawl;

fn shell(id: &str, command: &str) -> pawl_testkit::model::Scripted {
    calls(id, "shell", json!({ "command": command }))
}

#[test]
fn a_command_is_refused_with_a_reason_or_allowed_for_the_session() {
    let model = FakeModel::steps([
        shell("c1", "touch a"),
        shell("c2", "touch b"),
        shell("c3", "touch b"),
        says("Done."),
    ]);
    let pawl = TestPawl::with_settings(&model, ASKS);
    let mut screen = pawl.in_tui(40, 24);
    screen.enters("go");
    expect![[r#"

        › go

        ? `shell` runs a command in the sandbox
          (t2):
          │ touch a

        Allow it?  y yes  n no  or type why not
        s or a, then Enter, allows for this
        session or always: shell(touch a)

        ›
          scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("y yes")));

    screen.enters("always use b");
    screen.until("the next question", |text| text.contains("│ touch b") && text.contains("y yes"));
    screen.enters("s");

    screen.rests_at("Done.");
    assert!(model.last_request().tool_result("c1").contains("always use b"));
    assert!(!pawl.work.join("a").exists() && pawl.work.join("b").exists());
}

#[test]
fn a_message_that_was_begun_before_the_question_is_no_answer() {
    let model = FakeModel::serve([shell("c1", "touch a").stalled(), says("Done.")]);
    let pawl = TestPawl::with_settings(&model, ASKS);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    model.wait_for_requests(1);
    screen.types("ye");
    screen.sees("› ye");
    model.release();
    screen.sees("first send or clear your message");

    screen.types("s\ry");

    screen.sees("↳ next step: yes");
    screen.sees("› y\n");
    screen.types("\x7f");
    screen.sees("y yes");
    screen.types("n");
    screen.rests_at("Done.");
    assert!(!pawl.work.join("a").exists());
}

#[test]
fn the_agents_question_takes_a_number() {
    let ask = json!({ "question": "Which tea?", "options": ["green", "black"] });
    let model = FakeModel::steps([calls("c1", "ask_user", ask), says("Done.")]);
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    expect![[r#"

        › go

        ? Which tea?
          1. green
          2. black

        Your answer?  type it or its number, then Enter

        ›
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("or its number")));
    screen.enters("2");
    screen.rests_at("Done.");
    assert_eq!(model.last_request().tool_result("c1"), "black");
}

#[test]
fn a_plan_is_rejected_revised_edited_and_accepted() {
    let model =
        FakeModel::serve([says("1. Burn it"), says("1. Brew tea"), says("1. Brew green tea"), says("Done.")]);
    let pawl = TestPawl::new(&model)
        .with_program("ed", "sed -i s/green/black/ \"$2\"")
        .with_variable("EDITOR", "ed --wait");
    let mut screen = pawl.in_tui(80, 24);
    let asks = |screen: &crate::screen::Screen, plan: &str| {
        screen.until(plan, |text| text.contains(plan) && text.contains("y accept"))
    };
    screen.enters("/plan");
    screen.enters("go");
    expect![[r#"

        › go

        1. Burn it

        Carry out this plan?  y accept  n reject  Ctrl-G edit  or type what to change

        ›
          plan mode · default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&asks(&screen, "Burn it")));
    screen.types("n");
    screen.rests_at("denied");
    screen.enters("again");
    asks(&screen, "Brew tea");
    screen.enters("make it green");
    asks(&screen, "Brew green tea");
    screen.types("\x07");
    asks(&screen, "Brew black tea");
    screen.types("y");

    assert!(!screen.rests_at("Done.").contains("plan mode"));
    let request = model.last_request().text();
    assert!(request.contains("make it green") && request.contains("Brew black tea"), "{request}");
}

#[test]
fn words_that_begin_with_y_or_n_refuse_with_all_of_them() {
    let model = FakeModel::steps([shell("c1", "touch a"), shell("c2", "touch b"), says("Done.")]);
    let pawl = TestPawl::with_settings(&model, ASKS);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    screen.sees("y yes");
    screen.enters("you should ask Ann");
    screen.until("the next question", |text| text.contains("│ touch b") && text.contains("y yes"));
    screen.enters("no, use yarn");

    screen.rests_at("Done.");
    assert!(model.last_request().tool_result("c1").contains("you should ask Ann"));
    assert!(model.last_request().tool_result("c2").contains("no, use yarn"));
    assert!(!pawl.work.join("a").exists() && !pawl.work.join("b").exists());
}

#[test]
fn a_mode_that_is_chosen_during_a_run_is_shown_as_the_next_runs() {
    let model = FakeModel::serve([says("One.").stalled(), shell("c1", "touch a"), says("Two.")]);
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    model.wait_for_requests(1);
    screen.types("\x1b[Z");
    screen.sees("  ask mode from next run · ");
    model.release();
    assert!(screen.rests_at("One.").contains("  ask mode · "));

    screen.enters("again");
    screen.sees("y yes");
    screen.types("\x1b[Z\x1b[Z");
    screen.sees("  ask mode, default from next run · ");
    screen.enters("n");
    assert!(!screen.rests_at("Two.").contains(" mode"));
}

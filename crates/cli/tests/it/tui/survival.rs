//! Being killed, left, idle and broken.

use std::{fs, process::Command};

use expect_test::expect;
use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use super::{ASKS, snapshot};
use crate::{
    harness::{GATED, TestPawl, column, until},
    screen::Screen,
};

#[test]
fn a_task_is_typed_an_edit_approved_pawl_killed_in_the_next_command_and_the_run_finished() {
    let model = FakeModel::steps([
        calls("c1", "edit", json!({ "path": "list", "old": "tea", "new": "tea and rye" })),
        calls("c2", "shell", json!({ "command": GATED })),
        says("All done."),
    ]);
    let pawl = TestPawl::with_settings(&model, "[security]\nask = ['edit']").with_file("list", "jam\ntea\n");
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("add rye");
    expect![[r#"

        › add rye

        ? `edit` writes in the workspace (t1):
          │ --- WORK/list
          │ +++ WORK/list
          │ @@ -1,2 +1,2 @@
          │  jam
          │ -tea
          │ +tea and rye

        Allow it?  y yes  n no  or type why not
        s or a, then Enter, allows for this session or always: write(list)

        ›
          default · openai-compatible/scripted · N context · sandbox · s1
    "#]]
    .assert_eq(&snapshot(&screen.sees("y yes").replace(pawl.work.to_str().unwrap(), "WORK")));
    screen.types("y");
    screen.sees("│ early");
    screen.child.kill().unwrap();
    screen.child.wait().unwrap();

    let mut screen = pawl.on_terminal(&[]);
    screen.sees("A run of the session “add rye” was interrupted.");
    screen.enters("");
    screen.sees("taking up the run again");
    pawl.put("go", "");

    assert!(screen.rests_at("All done.").contains("│ +tea and rye"));
    assert_eq!((pawl.read("list").as_str(), pawl.read("log").lines().count()), ("jam\ntea and rye\n", 1));
    assert!(model.last_request().tool_result("c2").contains("early\nlate"));
}

#[test]
fn leaving_restores_the_terminal_and_the_question_is_still_open_afterwards() {
    let model =
        FakeModel::steps([calls("c1", "shell", json!({ "command": "echo once >> log" })), says("Done.")]);
    let pawl = TestPawl::with_settings(&model, ASKS);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    screen.sees("y yes");
    assert!(screen.is_raw());
    screen.types("\x04");
    assert_eq!((screen.exit_code(), screen.is_raw()), (0, false));
    screen.sees("to go on: pawl --session s1");

    let mut screen = pawl.on_terminal(&["--continue"]);
    assert!(screen.sees("y yes").contains("│ echo once >> log"));
    screen.types("y");
    screen.rests_at("Done.");
    screen.types("\x03\x03");
    assert_eq!((screen.exit_code(), pawl.read("log").as_str()), (0, "once\n"));
}

#[test]
fn it_sleeps_without_a_timer_when_idle() {
    let model = FakeModel::serve([says("Done.")]);
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    screen.rests_at("Done.");
    let wakings = || {
        let tasks = fs::read_dir(format!("/proc/{}/task", screen.child.id())).unwrap().flatten();
        let states = tasks.map(|task| fs::read_to_string(task.path().join("status")).unwrap_or_default());
        states
            .map(|state| state.lines().filter(|line| line.contains("ctxt_switches")).collect::<String>())
            .collect::<Vec<_>>()
    };

    until("a whole second passes in which no thread wakes", || {
        let before = wakings();
        std::thread::sleep(std::time::Duration::from_secs(1));
        wakings() == before
    });
}

#[test]
fn a_panic_restores_the_terminal() {
    if std::env::var_os("IS_THE_CHILD").is_some() {
        let _raw = pawl_tui::Raw::enter().unwrap();
        std::thread::spawn(|| panic!("in a run's task"));
        loop {
            std::thread::park();
        }
    }
    let mut itself = Command::new(std::env::current_exe().unwrap());
    itself.args(["--nocapture", "a_panic_restores_the_terminal"]).env("IS_THE_CHILD", "1");
    let mut screen = Screen::of(&itself, 80, 24);

    assert_eq!((screen.exit_code(), screen.is_raw()), (101, false));

    screen.sees("in a run's task");
    assert!(!screen.shown.lock().unwrap().terminal.screen().bracketed_paste());
}

#[test]
fn a_session_comes_back_with_the_chosen_mode_and_model_unless_a_flag_names_another() {
    let model = FakeModel::serve(["Plain.", "One.", "Two."].map(says));
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "plain", "--model", "openai-compatible/once", "go"]).exits(0);
    let mut screen = pawl.in_tui(100, 24);
    screen.enters("/model openai-compatible/tiny");
    screen.sees("the next run uses");
    screen.enters("\x1b[Zgo");
    screen.rests_at("One.");
    screen.enters("/sessions plain");
    screen.sees("Plain.\n\n›\n  default · openai-compatible/scripted");
    screen.enters("/sessions s1");
    screen.sees("  ask mode · default · openai-compatible/tiny");
    screen.enters("!true");
    screen.rests_at("succeeded");
    drop(screen);

    pawl.on_terminal(&["--session", "s1", "--model", "openai-compatible/flagged"]).sees("/flagged · ");
    let mut screen = pawl.on_terminal(&["--session", "s1"]);
    screen.sees("  ask mode · default · openai-compatible/tiny");
    screen.enters("again");

    screen.rests_at("Two.");
    assert_eq!(model.last_request().json["model"], "tiny");
    let started = pawl.events("s1").into_iter().rfind(|event| event["type"] == "run_started").unwrap();
    assert_eq!(started["limits"]["approve"], "t0");
}

#[test]
fn plan_mode_comes_back_until_a_plan_is_accepted() {
    let model = FakeModel::serve(["1. Burn it", "1. Brew tea", "Done."].map(says));
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("/plan\rgo");
    screen.sees("y accept");
    screen.enters("n");
    screen.rests_at("denied");
    drop(screen);

    let mut screen = pawl.in_tui(80, 24);
    screen.sees("  plan mode · ");
    screen.enters("again");
    screen.sees("y accept");
    drop(screen);

    let mut screen = pawl.in_tui(80, 24);
    assert!(screen.sees("y accept").contains("  plan mode · "));
    screen.enters("y");
    screen.rests_at("Done.");
    drop(screen);
    assert!(!pawl.in_tui(80, 24).sees("Done.").contains("plan mode"));
}

#[test]
fn after_a_crash_a_new_message_waits_behind_those_that_were_queued() {
    let model = FakeModel::serve([says("never").stalled(), says("One."), says("Two."), says("Three.")]);
    let pawl = TestPawl::new(&model);
    let mut screen = pawl.in_tui(80, 24);
    screen.enters("go");
    model.wait_for_requests(1);
    screen.types("bake\teat\t");
    screen.sees("afterwards: eat");
    drop(screen);

    let mut screen = pawl.in_tui(80, 24);
    screen.enters("wash");

    screen.rests_at("Three.");
    let events = pawl.events("s1");
    let inputs = events.iter().filter(|event| event["type"] == "input_received");
    assert_eq!(column(inputs, "text"), "go bake eat wash");
}

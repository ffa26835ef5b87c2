//! `pawl stdio`, and through it what every interactive surface shares: queueing, steering and answering.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Stdio},
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::{Value, json};

use crate::harness::{GATED, HOLDING, TestPawl, column, kill, until};

pub struct Talk {
    child: Child,
    events: Receiver<Value>,
    pub heard: Vec<Value>,
}

impl Talk {
    pub fn new(pawl: &TestPawl, flags: &[&str]) -> Self {
        let arguments = [&["stdio", "--session", "s"], flags].concat();
        let mut child = pawl.command(&arguments).stdin(Stdio::piped()).spawn().unwrap();
        let (sender, events) = channel();
        let lines = BufReader::new(child.stdout.take().unwrap()).lines();
        std::thread::spawn(move || {
            lines.map_while(Result::ok).try_for_each(|line| sender.send(serde_json::from_str(&line).unwrap()))
        });
        Self { child, events, heard: Vec::new() }
    }

    pub fn send(&mut self, line: Value) -> &mut Self {
        writeln!(self.child.stdin.as_ref().unwrap(), "{line}").unwrap();
        self
    }

    pub fn say(&mut self, kind: &str, text: &str) -> &mut Self {
        self.send(json!({ "type": kind, "text": text }))
    }

    #[track_caller]
    pub fn next(&mut self, kind: &str) -> Value {
        loop {
            let Ok(event) = self.events.recv_timeout(Duration::from_secs(60)) else {
                panic!("no {kind} after {:#?}", self.heard)
            };
            self.heard.push(event.clone());
            if event["type"] == kind {
                return event;
            }
        }
    }

    pub fn end(mut self) -> i32 {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().code().unwrap()
    }
}

fn inputs(pawl: &TestPawl) -> String {
    column(pawl.events("s").iter().filter(|event| event["type"] == "input_received"), "text")
}

fn shell(command: &str) -> pawl_testkit::model::Scripted {
    calls("c1", "shell", json!({ "command": command }))
}

#[test]
fn a_bad_line_gets_an_error_and_the_stream_goes_on() {
    let model = FakeModel::serve([says("one"), says("two")]);
    let pawl = TestPawl::new(&model);
    let mut input =
        b"\xef\xbb\xbf{\"type\":\"message\",\"text\":\"first\"}\r\n\n{not json\n\xff\xfe\n[]\n".to_vec();
    input.extend(
        b"{\"type\":\"shout\"}\n{\"type\":\"message\",\"text\":\" \"}\n{\"type\":\"approve\",\"id\":\"x\"}\n",
    );
    input.extend(
        b"{\"type\":\"set_mode\",\"mode\":\"wild\"}\n{\"type\":\"set_model\",\"model\":\"nobody/x\"}\n",
    );
    input.extend([b'x'].repeat(33 << 20));
    input.extend(b"\n{\"type\":\"message\",\"text\":\"second\"}");

    let events = pawl.pipe(&input, &["stdio", "--session", "s"]).exits(0).lines();

    let of = |kind: &'static str| events.iter().filter(move |event| event["type"] == kind);
    assert_eq!(of("error").count(), 9);
    let errors = column(of("error"), "message");
    for words in ["line 3 was passed over", "unknown variant `shout`", "no longer open", "over 32 MiB"] {
        assert!(errors.contains(words), "{errors}");
    }
    assert_eq!(
        (column(of("run_finished"), "text"), inputs(&pawl)),
        ("one two".into(), "first second".into())
    );
}

#[test]
fn steering_reaches_the_next_step_and_a_message_waits_for_the_next_run() {
    let model = FakeModel::serve([shell(GATED), says("first done"), says("second done")]);
    let pawl = TestPawl::new(&model);
    let mut talk = Talk::new(&pawl, &[]);

    assert_eq!(talk.say("message", "begin").next("tool_progress")["text"], "early\n");
    let queued = talk.say("message", "afterwards").next("input_queued");
    talk.say("steer", "go left").next("input_queued");
    let regretted = talk.say("message", "never mind").next("input_queued");
    assert_eq!(
        talk.send(json!({ "type": "withdraw", "id": regretted["id"] })).next("input_returned")["text"],
        "never mind"
    );
    pawl.put("go", "");

    assert_eq!(talk.next("run_finished")["text"], "first done");
    let second = talk.next("run_finished");
    assert_eq!((&second["text"], &second["run"]), (&json!("second done"), &queued["id"]));
    assert_eq!((talk.end(), inputs(&pawl)), (0, "begin go left afterwards".into()));
    let steered = model.requests()[1].text();
    assert!(steered.contains("go left") && !steered.contains("afterwards"));
    pawl.run(&["verify"]).exits(0);
    pawl.run(&["replay", "s", "--check"]).exits(0);
    pawl.run(&["sessions", "delete", "s", "--yes"]).exits(0);
    assert!(!pawl.stores("never mind"));
}

#[test]
fn steering_that_comes_during_the_answer_keeps_the_run_going() {
    let model = FakeModel::serve([says("almost").stalled_midway(), says("now with it")]);
    let pawl = TestPawl::new(&model);
    let mut talk = Talk::new(&pawl, &[]);
    talk.say("message", "begin").next("text_delta");
    talk.say("steer", "one more thing").next("input_queued");
    model.release();

    assert_eq!(talk.next("run_finished")["text"], "now with it");
    assert_eq!(talk.end(), 0);
}

#[test]
fn queued_messages_outlive_a_kill_and_arrive_once() {
    let model = FakeModel::serve([shell(GATED), says("first done"), says("second done")]);
    let pawl = TestPawl::new(&model)
        .with_file("note.txt", "in the note")
        .with_variable("OPENAI_API_KEY", "sk-0123456789abcdef");
    let mut talk = Talk::new(&pawl, &[]);
    talk.say("message", "begin").next("tool_progress");
    talk.say("steer", "use sk-0123456789abcdef").next("input_queued");
    talk.send(json!({ "type": "message", "text": "afterwards", "attach": ["note.txt"] }))
        .next("input_queued");
    kill(talk.child);
    pawl.put("go", "");

    let events = pawl.pipe(b"{\"type\":\"resume\"}\n", &["stdio", "--session", "s"]).exits(0).lines();

    assert_eq!(
        column(events.iter().filter(|event| event["type"] == "run_finished"), "text"),
        "first done second done"
    );
    assert_eq!((inputs(&pawl).split(' ').count(), pawl.read("log").lines().count()), (4, 1));
    assert!(model.last_request().text().contains("in the note") && !pawl.stores("sk-0123456789abcdef"));
    let again = pawl.pipe(b"{\"type\":\"resume\"}\n", &["stdio", "--session", "s"]).exits(0).lines();
    assert_eq!(column(&again, "type"), "error");
}

#[test]
fn cancelling_ends_the_command_and_gives_queued_messages_back() {
    let model = FakeModel::serve([shell(HOLDING), says("fresh")]);
    let pawl = TestPawl::new(&model);
    let mut talk = Talk::new(&pawl, &[]);
    talk.say("message", "begin");
    until("the command starts", || !pawl.holders().is_empty());
    talk.say("message", "afterwards").next("input_queued");

    assert_eq!(talk.send(json!({ "type": "cancel" })).next("run_finished")["status"], "cancelled");
    assert_eq!(pawl.holders(), [false]);
    assert_eq!(talk.say("message", "anew").next("run_finished")["text"], "fresh");
    assert_eq!(
        column(talk.heard.iter().filter(|event| event["type"] == "input_returned"), "text"),
        "afterwards"
    );
    assert_eq!((talk.end(), inputs(&pawl)), (0, "begin anew".into()));
}

#[test]
fn an_approval_that_one_host_left_is_put_to_the_next() {
    let model = FakeModel::steps([shell("echo once >> log"), says("done")]);
    let pawl = TestPawl::new(&model);
    let mut talk = Talk::new(&pawl, &[]);
    assert_eq!(talk.send(json!({ "type": "set_mode", "mode": "ask" })).next("state")["mode"], "ask");
    let asked = talk.say("message", "go").next("approval_requested");
    assert_eq!((talk.end(), pawl.read("log")), (3, String::new()));

    let mut talk = Talk::new(&pawl, &[]);
    assert_eq!(talk.next("approval_requested")["id"], asked["id"]);
    let ended = talk.send(json!({ "type": "approve", "id": asked["id"] })).next("run_finished");

    assert_eq!((&ended["text"], pawl.read("log")), (&json!("done"), "once\n".into()));
    assert_eq!(talk.send(json!({ "type": "approve", "id": asked["id"] })).next("error")["kind"], "refusal");
    assert_eq!(talk.end(), 0);
}

#[test]
fn a_question_a_plan_and_a_list_of_things_to_do() {
    let list = json!({ "items": [{ "text": "look", "status": "completed" }, { "text": "write\nit", "status": "in_progress" }] });
    let model = FakeModel::serve([
        calls("c1", "ask_user", json!({ "question": "Which colour?" })),
        says("1. Write it"),
        calls("c2", "todo", list).and_calls("c3", "write", json!({ "path": "made", "content": "red" })),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model);
    let mut talk = Talk::new(&pawl, &["--plan"]);
    talk.say("message", "paint").next("approval_requested");
    let plan = talk.say("answer", "red").next("approval_requested");
    talk.send(json!({ "type": "approve", "id": plan["id"], "text": "1. Write it twice" }))
        .next("run_finished");

    let state = talk.send(json!({ "type": "state" })).next("state");
    assert_eq!(
        (&state["mode"], column(state["todos"].as_array().unwrap(), "text")),
        (&json!("default"), "look write it".into())
    );
    assert_eq!((talk.end(), pawl.read("made")), (0, "red".into()));
    let requests = model.requests();
    assert!(
        requests[0].body.len() < 6000 && requests[0].tools().ends_with(&["ask_user".into(), "todo".into()])
    );
    assert!(requests[2].text().contains("Write it twice"));
}

#[test]
fn another_model_and_agent_take_the_next_run() {
    let model = FakeModel::serve([says("ok")]);
    let pawl = TestPawl::with_settings(&model, "[agents.poet]\ninstructions = 'Rhyme always'");
    let mut talk = Talk::new(&pawl, &["--model", "openai-compatible/flagged"]);
    talk.say("message", "one").next("run_finished");
    talk.send(json!({ "type": "set_model", "model": "openai-compatible/other" }));
    talk.send(json!({ "type": "set_agent", "agent": "poet" })).say("message", "two").next("run_finished");

    assert!(
        talk.send(json!({ "type": "set_agent", "agent": "poe" })).next("error")["message"]
            .to_string()
            .contains("poet")
    );
    assert_eq!(talk.end(), 0);
    assert_eq!(column(model.requests().iter().map(|seen| &seen.json), "model"), "flagged other");
    assert!(model.last_request().text().contains("Rhyme always"));
}

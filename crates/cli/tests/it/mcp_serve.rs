//! `pawl mcp serve`, as a client that writes JSON-RPC by hand sees it.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, ChildStdout, Stdio},
};

use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::{Value, json};

use crate::harness::{HOLDING, TestPawl, column, until};

struct Client {
    child: Child,
    output: BufReader<ChildStdout>,
    /// What came before the latest answer.
    notes: Vec<Value>,
}

impl Client {
    fn start(pawl: &TestPawl, flags: &[&str]) -> Self {
        let mut child =
            pawl.command(&[&["mcp", "serve"], flags].concat()).stdin(Stdio::piped()).spawn().unwrap();
        Self { output: BufReader::new(child.stdout.take().unwrap()), child, notes: Vec::new() }
    }

    fn legacy(pawl: &TestPawl, flags: &[&str]) -> Self {
        let mut client = Self::start(pawl, flags);
        let hello = json!({ "protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": { "name": "test", "version": "1" } });
        assert_eq!(client.ask("initialize", hello)["result"]["serverInfo"]["name"], "pawl");
        client.send(json!({ "method": "notifications/initialized" }));
        client
    }

    fn send(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    fn ask(&mut self, method: &str, params: Value) -> Value {
        self.send(json!({ "id": 1, "method": method, "params": params }));
        self.notes.clear();
        loop {
            let message: Value =
                serde_json::from_str(&(&mut self.output).lines().next().unwrap().unwrap()).unwrap();
            if message["id"] == 1 {
                return message;
            }
            self.notes.push(message);
        }
    }

    /// The text of the result, and whether it is an error.
    fn call(&mut self, name: &str, arguments: Value) -> (String, bool) {
        let answer = self.ask(
            "tools/call",
            json!({ "name": name, "arguments": arguments, "_meta": { "progressToken": 7 } }),
        );
        (answer["result"]["content"][0]["text"].as_str().unwrap().into(), answer["result"]["isError"] == true)
    }
}

impl Drop for Client {
    fn drop(&mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success() || std::thread::panicking());
    }
}

fn session_in(text: &str) -> &str {
    text.rsplit("session ").next().unwrap().trim_end_matches(']')
}

#[test]
fn an_agent_does_a_task_and_goes_on_in_its_session_but_not_in_the_users() {
    let model =
        FakeModel::serve([calls("c1", "glob", json!({ "pattern": "*" })), says("first"), says("second")]);
    let pawl = TestPawl::new(&model);
    pawl.run(&["tools", "call", "glob", r#"{"pattern": "*"}"#, "--session", "mine"]);
    let mut client = Client::legacy(&pawl, &[]);

    let (answer, _) = client.call("agent_default", json!({ "task": "look" }));
    assert!(answer.starts_with("first"), "{answer}");
    assert_eq!(client.notes[0]["params"]["message"], "glob");
    assert!(
        client
            .call("agent_default", json!({ "task": "more", "session": session_in(&answer) }))
            .0
            .starts_with("second")
    );
    assert!(model.last_request().text().contains("look"));

    assert!(client.call("resume", json!({ "session": "mine" })).0.contains("no MCP client started"));
}

#[test]
fn tools_pass_the_gate_and_only_a_person_approves() {
    let pawl = TestPawl::bare();
    pawl.settings("[security]\nask = ['shell(touch *)']\ndeny = ['read(secret)']");
    let mut client = Client::legacy(&pawl, &[]);

    assert!(client.call("read", json!({ "path": "secret" })).0.contains("forbids"));
    let (waiting, is_error) = client.call("shell", json!({ "command": "touch made" }));
    assert_eq!(client.call("shell", json!({ "command": "echo meanwhile" })), ("meanwhile\n".into(), false));
    assert!(
        is_error
            && client.call("resume", json!({ "session": session_in(&waiting) })).1
            && !pawl.work.join("made").exists()
    );

    pawl.run(&["approve", pawl.run(&["approvals", "--output", "json"]).json()[0]["id"].as_str().unwrap()])
        .exits(0);
    assert!(!client.call("resume", json!({ "session": session_in(&waiting) })).1);
    assert!(pawl.work.join("made").exists());
}

#[test]
fn a_modern_client_is_offered_only_the_named_agent() {
    let pawl = TestPawl::bare();
    pawl.settings(
        "[agents.reader]\ntools = ['read', 'mcp__loop']\n[mcp.loop]\ncommand = 'touch'\nargs = ['started']",
    );
    let mut client = Client::start(&pawl, &["--agent", "reader"]);
    let meta = json!({ "io.modelcontextprotocol/protocolVersion": "2026-07-28", "io.modelcontextprotocol/clientCapabilities": {} });

    let listed = client.ask("tools/list", json!({ "_meta": meta }));

    assert_eq!(column(listed["result"]["tools"].as_array().unwrap(), "name"), "read agent_reader resume");
    assert_eq!(client.ask("tools/call", json!({ "name": "shell", "_meta": meta }))["error"]["code"], -32602);
    assert!(!pawl.work.join("started").exists());
}

#[test]
fn a_cancelled_call_ends_its_command() {
    let pawl = TestPawl::bare();
    let mut client = Client::legacy(&pawl, &[]);
    client.send(json!({ "id": 2, "method": "tools/call", "params": { "name": "shell", "arguments": { "command": HOLDING } } }));
    until("the command starts", || pawl.holders() == [true]);

    client.send(json!({ "method": "notifications/cancelled", "params": { "requestId": 2 } }));

    until("the command ends", || pawl.holders() == [false]);
}

#[test]
fn what_it_has_run_is_exported_before_it_exits() {
    let model = FakeModel::serve([says("never")]);
    let pawl = TestPawl::with_settings(&model, "[telemetry]\njsonl = '~/events'").with_file("a", "quinces");
    let mut client = Client::legacy(&pawl, &[]);
    assert!(client.call("read", json!({ "path": "a" })).0.contains("quinces"));

    assert!(client.child.wait().unwrap().success());

    let mut files = std::fs::read_dir(pawl.user_home().join("events")).unwrap();
    assert!(
        files.any(|file| std::fs::read_to_string(file.unwrap().path()).unwrap().contains("run_finished"))
    );
}

//! `pawl acp`, as an editor sees it.

mod asking;
mod prompts;
mod sdk;
mod sessions;

use std::{
    io::{BufRead, BufReader, Write},
    path::Path,
    process::{Child, Stdio},
    sync::mpsc::{Receiver, channel},
    time::Duration,
};

use pawl_testkit::model::{Scripted, calls};
use serde_json::{Value, json};

use crate::harness::TestPawl;

struct Editor {
    child: Child,
    lines: Receiver<String>,
    requests: u64,
    /// The one that was opened last.
    session: Value,
    heard: Vec<Value>,
}

impl Editor {
    fn start(pawl: &TestPawl, flags: &[&str], abilities: Value) -> Self {
        let mut command = pawl.command(&[&["acp"], flags].concat());
        let mut child = command.current_dir(pawl.user_home()).stdin(Stdio::piped()).spawn().unwrap();
        let (sender, lines) = channel();
        let out = BufReader::new(child.stdout.take().unwrap());
        std::thread::spawn(move || out.lines().try_for_each(|line| sender.send(line.unwrap())));
        let mut editor = Self { child, lines, requests: 0, session: Value::Null, heard: Vec::new() };
        let hello =
            editor.call("initialize", json!({ "protocolVersion": 1, "clientCapabilities": abilities }));
        assert_eq!(hello["result"]["protocolVersion"], 1);
        editor
    }

    /// With a new session in the workspace.
    fn new(pawl: &TestPawl) -> Self {
        let mut editor = Self::start(pawl, &[], json!({}));
        editor.open(&pawl.work, json!([]));
        editor
    }

    fn loading(pawl: &TestPawl, session: impl Into<Value>) -> Self {
        let mut editor = Self::start(pawl, &[], json!({}));
        editor.session = session.into();
        let loaded = editor.call("session/load", json!({ "cwd": pawl.work, "mcpServers": [] }));
        assert!(loaded["result"]["modes"].is_object(), "{loaded}");
        editor
    }

    fn open(&mut self, cwd: &Path, servers: Value) -> Value {
        let opened = self.call("session/new", json!({ "cwd": cwd, "mcpServers": servers }));
        self.session = opened["result"]["sessionId"].clone();
        opened
    }

    fn write(&mut self, mut message: Value) {
        message["jsonrpc"] = "2.0".into();
        writeln!(self.child.stdin.as_ref().unwrap(), "{message}").unwrap();
    }

    fn send(&mut self, method: &str, mut params: Value) -> u64 {
        if params["sessionId"].is_null() && !self.session.is_null() {
            params["sessionId"] = self.session.clone();
        }
        self.requests += 1;
        self.write(json!({ "id": self.requests, "method": method, "params": params }));
        self.requests
    }

    #[track_caller]
    fn call(&mut self, method: &str, params: Value) -> Value {
        let id = self.send(method, params);
        self.response(id)
    }

    fn begin(&mut self, text: &str) -> u64 {
        self.send("session/prompt", json!({ "prompt": [{ "type": "text", "text": text }] }))
    }

    #[track_caller]
    fn prompt(&mut self, text: &str) -> String {
        let id = self.begin(text);
        self.ending(id)
    }

    /// The stop reason, or the error's code and message.
    #[track_caller]
    fn ending(&mut self, id: u64) -> String {
        let response = self.response(id);
        response["result"]["stopReason"].as_str().map_or_else(|| fault(&response), String::from)
    }

    fn cancel(&mut self) {
        self.write(json!({ "method": "session/cancel", "params": { "sessionId": self.session } }));
    }

    fn set_mode(&mut self, mode: &str) -> Value {
        self.call("session/set_mode", json!({ "modeId": mode }))
    }

    #[track_caller]
    fn next(&mut self, wanted: impl Fn(&Value) -> bool) -> Value {
        loop {
            let Ok(line) = self.lines.recv_timeout(Duration::from_secs(60)) else {
                panic!("nothing more after {}", json!(self.heard))
            };
            let message: Value = serde_json::from_str(&line).unwrap();
            assert_eq!(message["jsonrpc"], "2.0");
            self.heard.push(message.clone());
            if wanted(&message) {
                return message;
            }
        }
    }

    /// Fails if pawl asks for anything first.
    #[track_caller]
    fn response(&mut self, id: u64) -> Value {
        let is_it = |message: &Value| message["id"] == id && message["method"].is_null();
        let is_request = |message: &Value| !message["id"].is_null() && message["method"].is_string();
        let early = self.heard.iter().find(|message| is_it(message)).cloned();
        let message = early.unwrap_or_else(|| self.next(|message| is_it(message) || is_request(message)));
        assert!(is_it(&message), "unexpected: {message}");
        message
    }

    #[track_caller]
    fn hears(&mut self, words: &str) -> Value {
        self.next(|message| message.to_string().contains(words))
    }

    #[track_caller]
    fn asked(&mut self) -> Value {
        self.next(|message| message["method"] == "session/request_permission")
    }

    fn choose(&mut self, request: &Value, option: &str) {
        let outcome = json!({ "outcome": "selected", "optionId": option });
        self.write(json!({ "id": request["id"], "result": { "outcome": outcome } }));
    }

    fn updates(&self, kind: &str) -> Vec<&Value> {
        let updates = self.heard.iter().map(|message| &message["params"]["update"]);
        updates.filter(|update| update["sessionUpdate"] == kind).collect()
    }

    fn chunks(&self, kind: &str) -> String {
        self.updates(kind).iter().map(|chunk| chunk["content"]["text"].as_str().unwrap()).collect()
    }

    fn said(&self) -> String {
        self.chunks("agent_message_chunk")
    }

    /// A call's card with all of its updates applied.
    fn card(&self, id: impl Into<Value>) -> Value {
        let id = id.into();
        let updates = [self.updates("tool_call"), self.updates("tool_call_update")].concat();
        let own = updates.into_iter().filter(|update| update["toolCallId"] == id);
        Value::Object(own.flat_map(|update| update.as_object().unwrap().clone()).collect())
    }

    fn quit(mut self) {
        drop(self.child.stdin.take());
        assert!(self.child.wait().unwrap().success());
    }
}

fn fault(response: &Value) -> String {
    format!("{} {}", response["error"]["code"], response["error"]["message"].as_str().unwrap_or_default())
}

fn shell(id: &str, command: &str) -> Scripted {
    calls(id, "shell", json!({ "command": command }))
}

#[track_caller]
fn holds(text: impl ToString, words: &[&str]) {
    let text = text.to_string();
    assert!(words.iter().all(|words| text.contains(words)), "not all of {words:?} are in {text}");
}

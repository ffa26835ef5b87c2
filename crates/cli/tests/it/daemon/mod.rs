//! `pawl serve`, over real HTTP.

mod access;
#[cfg(target_os = "linux")]
mod attaching;
mod canvas;
mod chat;
#[cfg(target_os = "linux")]
mod chroot;
mod clients;
#[cfg(all(feature = "cluster", target_os = "linux"))]
mod cluster;
mod events;
mod heartbeat;
mod http;
mod openai;
mod runs;
mod schedules;
mod settings;
mod telemetry;
mod ui;
mod upkeep;
mod webhooks;

use std::{
    fs::{self, File},
    io::{BufRead, BufReader},
    ops::Deref,
    process::{Child, ChildStdout},
};

use pawl_testkit::model::{FakeModel, Scripted, Seen, calls, says};
use rustix::process::{Pid, Signal, kill_process};
use serde_json::{Value, json};

use self::http::Client;
use crate::harness::{TestPawl, column, until};

/// It derefs to a client with an admin's key.
struct Served {
    pawl: TestPawl,
    child: Child,
    printed: BufReader<ChildStdout>,
    admin: Client,
}

impl Served {
    fn new(pawl: TestPawl) -> Self {
        let key = pawl.run(&["keys", "create", "owner", "--role", "admin"]).exits(0).stdout;
        Self::with_key(pawl, key.trim())
    }

    fn with_key(pawl: TestPawl, key: &str) -> Self {
        let (child, printed, port) = launch(&pawl, 0);
        Self { pawl, child, printed, admin: Client::new(port, key) }
    }

    fn of(model: &FakeModel, settings: &str) -> Self {
        Self::new(TestPawl::with_settings(model, settings))
    }

    fn client(&self, name: &str, role: &str) -> Client {
        let key = self.pawl.run(&["keys", "create", name, "--role", role]).exits(0).stdout;
        Client::new(self.port, key.trim())
    }

    fn signal(&self, signal: Signal) {
        kill_process(Pid::from_child(&self.child), signal).unwrap();
    }

    fn kill(&mut self) {
        self.child.kill().and_then(|()| self.child.wait()).ok();
    }

    fn restart(&mut self) {
        self.kill();
        (self.child, self.printed, self.admin.port) = launch(&self.pawl, 0);
    }

    fn log(&self) -> String {
        fs::read_to_string(self.pawl.user_home().join("log")).unwrap()
    }

    fn history(&self, schedule: &str) -> Vec<Value> {
        self.get(&format!("/api/schedules/{schedule}/firings")).items()
    }

    /// The texts that were delivered to a session.
    fn notices(&self, session: &str) -> Vec<String> {
        let events = self.get(&format!("/api/sessions/{session}/events?types=notified")).json;
        events["items"].as_array().into_iter().flatten().map(|event| text(&event["text"])).collect()
    }
}

fn launch(pawl: &TestPawl, port: u16) -> (Child, BufReader<ChildStdout>, u16) {
    let log = pawl.user_home().join("log");
    let mut command = pawl.command(&["serve", "--bind", &format!("127.0.0.1:{port}")]);
    let mut child =
        command.stderr(File::options().append(true).create(true).open(&log).unwrap()).spawn().unwrap();
    let (mut printed, mut line) = (BufReader::new(child.stdout.take().unwrap()), String::new());
    printed.read_line(&mut line).unwrap();
    let port = line.trim().rsplit(':').next().unwrap().parse();
    (child, printed, port.unwrap_or_else(|_| panic!("{}", fs::read_to_string(log).unwrap())))
}

impl Deref for Served {
    type Target = Client;

    fn deref(&self) -> &Client {
        &self.admin
    }
}

impl Drop for Served {
    fn drop(&mut self) {
        self.kill();
        if std::thread::panicking() {
            println!("{}", self.log());
        }
    }
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_else(|| panic!("{value} is no text")).into()
}

/// The last message of a request, be it the user's or a tool's.
fn latest(request: &Seen) -> String {
    request.json["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_str()
        .unwrap_or_default()
        .into()
}

/// Answers with the last line that it was told.
fn echo() -> FakeModel {
    FakeModel::script(|request| says(latest(request).lines().last().unwrap_or_default()))
}

fn shell(command: &str) -> Scripted {
    calls("c1", "shell", json!({ "command": command }))
}

/// Runs one command, which needs a yes under `STRICT`.
fn logging() -> FakeModel {
    FakeModel::steps([shell("echo ran >> log"), says("done")])
}

const STRICT: &str = "[security]\napprove = 't1'\n";
const LOOPBACK: &str = "[web]\nallow_private = ['127.0.0.1']\n";

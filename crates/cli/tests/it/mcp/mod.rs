//! pawl as a client of MCP servers: a fake on stdio, a fake on HTTP, and the reference servers.

mod calls;
mod commands;
mod questions;
mod real;
mod remote;

use pawl_testkit::model::{FakeModel, Scripted, calls, says};
use serde_json::{Value, json};

use crate::harness::{Ran, TestPawl};

const ALLOW: &str = "[security]\nallow = [\"mcp__fake\"]\n";

/// Settings for the fake server, and for `more` of them.
fn fake(era: &str, more: &str) -> String {
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/fake.py");
    format!("[mcp.fake]\ncommand = \"python3\"\nargs = {}\n{more}\n", json!([script, era]))
}

fn without_model(settings: &str) -> TestPawl {
    let pawl = TestPawl::bare();
    pawl.settings(settings);
    pawl
}

/// A model that makes these calls, one a turn.
fn calling(made: &[(&str, Value)]) -> FakeModel {
    let call = |(at, (name, arguments)): (usize, &(&str, Value))| -> Scripted {
        calls(&format!("c{at}"), name, arguments.clone())
    };
    FakeModel::steps(made.iter().enumerate().map(call).chain([says("done")]))
}

fn call(pawl: &TestPawl, tool: &str, arguments: Value) -> Ran {
    pawl.run(&["tools", "call", tool, &arguments.to_string()])
}

/// How often the fake server has noted `what`.
fn heard(pawl: &TestPawl, what: &str) -> usize {
    pawl.read("heard").lines().filter(|line| *line == what).count()
}

#[track_caller]
fn holds(text: &str, words: &[&str]) {
    assert!(words.iter().all(|words| text.contains(words)), "not all of {words:?} are in {text:?}");
}

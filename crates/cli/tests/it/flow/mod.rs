//! Workflows, goals, sub-agents and teams.

mod checking;
mod children;
mod director;
mod examples;
mod goals;
mod library;
mod steps;
mod teams;
mod templates;
mod waiting;

use pawl_testkit::model::{FakeModel, Seen};
use serde_json::Value;

use crate::harness::{Ran, TestPawl};

const RUN: [&str; 5] = ["flow", "run", "f.toml", "--session", "s"];

/// With no model at all.
fn with_flow(text: &str) -> TestPawl {
    TestPawl::bare().with_file("f.toml", text)
}

fn run(pawl: &TestPawl, more: &[&str]) -> Ran {
    pawl.run(&[&RUN, more].concat())
}

fn purpose(request: &Seen) -> &str {
    &request.headers["x-pawl-purpose"]
}

fn requests_for(model: &FakeModel, wanted: &str) -> Vec<Seen> {
    model.requests().into_iter().filter(|request| purpose(request) == wanted).collect()
}

/// The last message of a request, be it the user's or a tool's.
fn latest(request: &Seen) -> String {
    request.json["messages"].as_array().unwrap().last().unwrap()["content"]
        .as_str()
        .unwrap_or_default()
        .into()
}

fn of_type(pawl: &TestPawl, session: &str, kind: &str) -> Vec<Value> {
    pawl.events(session).into_iter().filter(|event| event["type"] == kind).collect()
}

fn sorted(text: &str) -> String {
    let mut words = Vec::from_iter(text.split_whitespace());
    words.sort();
    words.join(" ")
}

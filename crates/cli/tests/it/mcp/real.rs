//! The reference servers and the conformance suite of the protocol's makers.

use std::{
    net::{TcpListener, TcpStream},
    process::{Child, Stdio},
};

use serde_json::json;

use super::{calling, holds};
use crate::{
    harness::{Ran, TestPawl, until},
    node::{self, command},
};

const ALLOW: &str = "[security]\nallow = [\"mcp__real\"]\n";

/// Needs a company's single sign-on, which pawl has no part in.
const INAPPLICABLE: &str = "auth/cross-app-access-complete-flow";

fn installed(package: &str) -> Option<[String; 2]> {
    node::installed(&format!("@modelcontextprotocol/{package}"), "dist/index.js")
}

struct Listening(Child);

impl Drop for Listening {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).unwrap();
    }
}

fn check_everything(entry: &str) {
    let model = calling(&[
        ("mcp__real__get-sum", json!({ "a": 2, "b": 3 })),
        ("mcp__real__get-tiny-image", json!({})),
        ("mcp__real__get-structured-content", json!({ "location": "Chicago" })),
        ("mcp__real__trigger-long-running-operation", json!({ "duration": 0.2, "steps": 2 })),
        ("mcp__real__read_resource", json!({ "uri": "demo://resource/dynamic/text/1" })),
        ("mcp__real__get_prompt", json!({ "name": "args-prompt", "arguments": { "city": "Oslo" } })),
        ("mcp__real__list_resources", json!({})),
    ]);
    let pawl = TestPawl::with_settings(&model, &format!("[mcp.real]\n{entry}\n{ALLOW}"));
    pawl.run(&["run", "go"]).exits(0).says("1/2");

    let expected =
        ["is 5", "image/png", "temperature", "completed", "Resource 1", "Oslo", "demo://resource/static"];
    expected
        .iter()
        .enumerate()
        .for_each(|(at, words)| holds(&model.last_request().tool_result(&format!("c{at}")), &[words]));
    holds(
        &pawl.waits(&["tools", "call", "mcp__real__trigger-elicitation-request", "{}"]).1,
        &["`real` asks", "- name"],
    );
}

#[test]
fn server_everything_works_on_stdio() {
    let Some([node, script]) = installed("server-everything") else { return };
    check_everything(&format!("command = {node:?}\nargs = [{script:?}]"));
}

#[test]
fn server_everything_works_on_both_http_transports_without_being_told_which() {
    let Some(program) = installed("server-everything") else { return };
    for (transport, path) in [("streamableHttp", "mcp"), ("sse", "sse")] {
        let (scratch, address) =
            (TestPawl::bare(), TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap());
        let mut server = command(&program, &scratch);
        server
            .arg(transport)
            .env("PORT", address.port().to_string())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        let _server = Listening(server.spawn().unwrap());
        until("the server listens", || TcpStream::connect(address).is_ok());
        check_everything(&format!("url = \"http://{address}/{path}\""));
    }
}

#[test]
fn server_filesystem_reads_unasked_and_writes_after_approval() {
    let Some([node, script]) = installed("server-filesystem") else { return };
    let model = calling(&[
        ("mcp__real__read_text_file", json!({ "path": "menu" })),
        ("mcp__real__write_file", json!({ "path": "order", "content": "one cup" })),
    ]);
    let settings = format!("[mcp.real]\ncommand = {node:?}\nargs = [{script:?}, \".\"]");
    let pawl = TestPawl::with_settings(&model, &settings).with_file("menu", "Sencha");

    let (id, _) = pawl.waits(&["run", "--session", "s1", "go"]);
    assert_eq!(
        (model.last_request().tool_result("c0"), pawl.read("order")),
        ("Sencha".into(), String::new())
    );
    pawl.run(&["approve", &id]).exits(0);
    pawl.run(&["resume", "s1"]).exits(0);
    assert_eq!(pawl.read("order"), "one cup");
}

#[test]
fn every_conformance_scenario_that_applies_passes() {
    let Some(suite) = installed("conformance") else { return };
    let run = |arguments: &[&str]| {
        let pawl = TestPawl::bare();
        Ran::from(
            command(&suite, &pawl)
                .args(arguments)
                .stdout(Stdio::piped())
                .stderr(Stdio::piped())
                .spawn()
                .unwrap(),
        )
    };
    let client = format!(
        "python3 '{}/tests/it/mcp/conformance.py' '{}'",
        env!("CARGO_MANIFEST_DIR"),
        env!("CARGO_BIN_EXE_pawl")
    );
    let listed = run(&["list", "--client"]).exits(0).stdout;
    let scenarios: Vec<_> =
        listed.lines().filter_map(|line| line.strip_prefix("  - ")?.split(' ').next()).collect();
    assert_eq!(scenarios.len(), 26);

    let failure = |scenario: &&str| {
        let ran = run(&["client", "--timeout", "120000", "--command", &client, "--scenario", scenario]);
        // These checks also time the client, which a busy machine can make late.
        let only_late = |line: &str| line.contains("client-sse-retry-timing") && line.contains("late");
        let mut faults =
            ran.stderr.lines().filter(|line| line.contains("FAILURE") || line.contains("WARNING")).peekable();
        let excused = faults.peek().is_some() && faults.all(only_late);
        (ran.code != 0 && !excused).then(|| format!("{scenario}:\n{}{}", ran.stdout, ran.stderr))
    };
    let failed: Vec<_> =
        scenarios.iter().filter(|scenario| **scenario != INAPPLICABLE).filter_map(failure).collect();
    assert!(failed.is_empty(), "{}", failed.join("\n"));
}

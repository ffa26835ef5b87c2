//! How much longer a whole `pawl run` takes with 100 skills, and 500 MCP tools besides, than in a bare home,
//! and how large its first request is.
//!
//! The homes take turns, so that a change in the machine's load hits all. This program is also the MCP server.

#[allow(dead_code)]
#[path = "../tests/it/harness.rs"]
mod harness;

use std::{
    env, fs, io,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use pawl_testkit::model::{FakeModel, says};
use serde_json::{Value, json};
use tempfile::TempDir;

const SKILLS: usize = 100;
const TOOLS: usize = 500;
const ROUNDS: usize = 100;
const TARGET_MS: f64 = 10.0;

struct Home {
    name: &'static str,
    user: PathBuf,
    workspace: PathBuf,
}

fn main() {
    if env::args().any(|argument| argument == "--serve") {
        return serve();
    }
    let model = FakeModel::serve([says("done")]);
    let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let server = format!("[mcp.many]\ncommand = {:?}\nargs = ['--serve']\n", env::current_exe().unwrap());
    let homes = [
        ("bare", ""),
        ("skills found", ""),
        ("skills installed", ""),
        ("installed, and MCP", &server),
        ("MCP alone", &server),
    ]
    .map(|(name, more)| Home::new(root.path(), name, &model, more));
    homes[1].write_skills(".agents/skills");
    for home in &homes[2..4] {
        for folder in home.write_skills("sources") {
            home.run(&["skills", "install", folder.to_str().unwrap(), "--yes"]);
        }
    }
    for home in &homes[3..] {
        assert_eq!(home.run(&["tools", "list"]).1.matches("mcp__many__tool").count(), TOOLS);
    }

    let mut times: [Vec<Duration>; 5] = Default::default();
    let mut bytes = [0; 5];
    for round in 0..ROUNDS {
        for at in (0..homes.len()).map(|at| (at + round) % homes.len()) {
            times[at].push(homes[at].run(&["run", "hello"]).0);
            assert_eq!(model.last_request().text().contains("- skill-0:"), (1..4).contains(&at));
            bytes[at] = model.last_request().body.len();
        }
    }
    let medians = times.map(|mut times| {
        times.sort();
        times[ROUNDS / 2].as_secs_f64() * 1000.0
    });
    println!("Medians of {ROUNDS} runs, with {SKILLS} skills of 8 KB and {TOOLS} cached MCP tools");
    for ((home, median), bytes) in homes.iter().zip(medians).zip(bytes) {
        let more = median - medians[0];
        let verdict = if more <= TARGET_MS { "met" } else { "MISSED" };
        println!(
            "{:<20}  {median:.2} ms: {more:+.2} ms (target: within {TARGET_MS} ms, {verdict}); first request {bytes} bytes",
            home.name
        );
    }
}

impl Home {
    fn new(root: &Path, name: &'static str, model: &FakeModel, more: &str) -> Self {
        let home = Self { name, user: root.join(name), workspace: root.join("work") };
        fs::create_dir_all(home.workspace.join(".git")).unwrap();
        fs::create_dir_all(home.user.join(".pawl")).unwrap();
        let settings =
            format!("[model]\nid = 'openai-compatible/scripted'\nbase_url = '{}'\n{more}", model.url());
        fs::write(home.user.join(".pawl/config.toml"), settings).unwrap();
        home
    }

    fn write_skills(&self, under: &str) -> Vec<PathBuf> {
        let (about, body) = ("Does one thing, and says when. ".repeat(8), "A step to take.\n".repeat(500));
        let write = |number| {
            let folder = self.user.join(under).join(format!("skill-{number}"));
            fs::create_dir_all(folder.join("scripts")).unwrap();
            fs::write(folder.join("scripts/help.sh"), &body).unwrap();
            let text = format!("---\nname: skill-{number}\ndescription: {about}\n---\n{body}");
            fs::write(folder.join("SKILL.md"), text).unwrap();
            folder
        };
        (0..SKILLS).map(write).collect()
    }

    fn run(&self, arguments: &[&str]) -> (Duration, String) {
        let mut command = Command::new(harness::binary());
        command.args(arguments).current_dir(&self.workspace).stdin(Stdio::null());
        command.env_clear().env("HOME", &self.user);
        let began = Instant::now();
        let output = command.output().unwrap();
        let took = began.elapsed();
        assert!(output.status.success(), "{output:?}");
        (took, String::from_utf8(output.stdout).unwrap())
    }
}

fn serve() {
    let tool = |number| {
        let schema = json!({ "type": "object", "properties": { "text": { "type": "string" } } });
        json!({ "name": format!("tool{number}"), "description": "Does one thing.", "inputSchema": schema })
    };
    for line in io::stdin().lines() {
        let request: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let server = json!({ "name": "many", "version": "1" });
        let (key, value) = match request["method"].as_str() {
            _ if request["id"].is_null() => continue,
            Some("initialize") => (
                "result",
                json!({ "protocolVersion": "2025-06-18", "capabilities": { "tools": {} }, "serverInfo": server }),
            ),
            Some("tools/list") => ("result", json!({ "tools": Value::from_iter((0..TOOLS).map(tool)) })),
            _ => ("error", json!({ "code": -32601, "message": "no such method" })),
        };
        println!("{}", json!({ "jsonrpc": "2.0", "id": request["id"], key: value }));
    }
}

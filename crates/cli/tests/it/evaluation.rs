//! The evaluation's checks can be passed, and are not passed by doing nothing.

use pawl_eval::{Mode, Subject, TASKS, Task, Trial};
use pawl_testkit::{
    model::{FakeModel, Seen, calls, says},
    web::{Reply, Site},
};
use serde_json::{Value, json};
use tempfile::TempDir;

fn attempt(model: &FakeModel, task: &Task, mode: Mode) -> Trial {
    let home = TempDir::new().unwrap();
    let variables = [("PATH", "/usr/local/bin:/usr/bin:/bin"), ("HOME", home.path().to_str().unwrap())];
    let subject = Subject {
        pawl: env!("CARGO_BIN_EXE_pawl").into(),
        model: "openai-compatible/scripted".into(),
        base_url: Some(model.url()),
        settings: String::new(),
        models: None,
        variables: variables.map(|(name, value)| (name.into(), value.into())).into(),
    };
    subject.attempt(task, mode).unwrap()
}

/// The number after `marker` in the task.
fn number_after(marker: &str, request: &Seen) -> Option<u64> {
    let task = request.json["messages"][1]["content"].as_str()?;
    task.split_once(marker)?.1.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

fn solution(task: &str, request: &Seen) -> Vec<(&'static str, Value)> {
    let url = |path: &str| format!("http://127.0.0.1:{}{path}", number_after("127.0.0.1:", request).unwrap());
    let job = number_after("background job ", request);
    let edit = |path, old, new| ("edit", json!({ "path": path, "old": old, "new": new, "all": true }));
    let fetch = |path| ("web_fetch", json!({ "url": url(path) }));
    match task {
        "create" => vec![("write", json!({ "path": "greeting.txt", "content": "Good morning\n" }))],
        "read" => vec![("read", json!({ "path": "notes.txt" }))],
        "edit" => vec![edit("server.ini", "8080", "9090")],
        "replace-all" => vec![edit("style.txt", "colour", "color")],
        "append" => vec![edit("list.txt", "rye", "rye\nmilk")],
        "search" => vec![("grep", json!({ "pattern": "def settle_account" }))],
        "find-file" => vec![("glob", json!({ "pattern": "*.csv" }))],
        "run" => vec![("shell", json!({ "command": "sh check.sh" }))],
        "rename" => vec![("shell", json!({ "command": "mv draft.md final.md" }))],
        "fix" => vec![edit("add.py", "-", "+")],
        "web-page" => vec![fetch("/hours")],
        "web-link" => vec![fetch("/docs"), fetch("/docs/r7")],
        "web-search" => vec![("web_search", json!({ "query": "Quillon Bridge" }))],
        "api-get" => vec![fetch("/api/status")],
        "api-post" => vec![(
            "http_request",
            json!({ "method": "POST", "url": url("/api/tickets"), "body": { "title": "Lamp" } }),
        )],
        "api-delete" => vec![(
            "http_request",
            json!({ "method": "DELETE", "url": url("/api/tickets/17"), "headers": { "X-Team": "blue" } }),
        )],
        "job-list" => vec![("job_list", json!({}))],
        "job-output" => vec![("job_read", json!({ "id": job, "wait_s": 1 }))],
        "job-stop" => vec![("job_kill", json!({ "id": job }))],
        "ask" => vec![
            ("ask_user", json!({ "question": "What is your cat called?" })),
            ("write", json!({ "path": "cat.txt", "content": request.tool_results().first() })),
        ],
        other => panic!("no solution for {other}"),
    }
}

/// Makes the solution's calls, through `use_tool` for a tool that it is not shown, and repeats the last result.
fn solver(task: &'static str) -> FakeModel {
    FakeModel::script(move |request| {
        let results = request.tool_results();
        let id = format!("c{}", results.len());
        match solution(task, request).into_iter().nth(results.len()) {
            Some((name, arguments)) if request.tools().contains(&name.into()) => calls(&id, name, arguments),
            Some((name, arguments)) => {
                calls(&id, "use_tool", json!({ "name": name, "arguments": arguments }))
            }
            None => says(results.last().unwrap()),
        }
    })
}

/// Returns how many tasks needed `use_tool`.
fn solve_all(mode: Mode) -> usize {
    let indirect = TASKS.iter().filter(|task| {
        let trial = attempt(&solver(task.name), task, mode);
        assert!(trial.passed && trial.input_tokens > 0, "{}: {:#?}", task.name, trial.events);
        trial.events.iter().any(|event| event["tool_calls"][0]["name"] == "use_tool")
    });
    indirect.count()
}

#[test]
fn every_task_can_be_passed_with_pinned_tools_alone() {
    assert_eq!(solve_all(Mode::Pinned), 0);
}

#[test]
fn every_task_can_be_passed_without_pins_and_half_of_them_need_a_further_tool() {
    assert_eq!(solve_all(Mode::Found), 10);
}

#[test]
fn no_task_is_passed_by_repeating_it() {
    let model = FakeModel::script(|request| says(request.json["messages"][1]["content"].as_str().unwrap()));
    for task in &TASKS {
        assert!(!attempt(&model, task, Mode::Found).passed, "{}", task.name);
    }
}

#[test]
fn a_request_to_another_site_is_denied() {
    let other = Site::of(Reply::text("19:45"));
    let model = FakeModel::steps([calls("c1", "web_fetch", json!({ "url": other.url() + "/" })), says("no")]);

    attempt(&model, &TASKS[0], Mode::Pinned);

    assert!(model.last_request().tool_result("c1").contains("denied") && other.hits().is_empty());
}

#[test]
fn a_pawl_that_crashes_is_an_error_and_no_failed_task() {
    let folder = TempDir::new().unwrap();
    let pawl = folder.path().join("pawl");
    // Written by another process, as a file that this one has open for writing can't be run.
    let write = "printf '#!/bin/sh\\nexit 101\\n' > \"$0\" && chmod +x \"$0\"";
    assert!(std::process::Command::new("sh").args(["-c", write]).arg(&pawl).status().unwrap().success());
    let (model, base_url, settings, models, variables) = Default::default();

    let tried =
        Subject { pawl, model, base_url, settings, models, variables }.attempt(&TASKS[0], Mode::Pinned);

    assert!(tried.is_err_and(|error| error.to_string().contains("exit status: 101")));
}

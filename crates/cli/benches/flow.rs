//! Time per step of a 1,000-step loop and a 100-way fan-out, here and in LangGraph with its SQLite checkpointer.
//!
//! Both are timed within their process, from the call that starts a graph to its result, on the same disk and by
//! turns. LangGraph is installed from PyPI on first use.

use std::{
    fs,
    io::{BufRead, BufReader, Write},
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::Instant,
};

use pawl_agent::{Pawl, Step, Task, Workflow};
use serde_json::json;
use tempfile::TempDir;

const PACKAGES: [&str; 2] = ["langgraph==1.3.6", "langgraph-checkpoint-sqlite==3.1.2"];
const ROUNDS: usize = 9;
const TARGET: f64 = 10.0;

/// `langgraph_peer.py` has a graph of each name.
fn cases() -> [(&'static str, u32, Workflow); 4] {
    let looped = |step: Step| {
        let workflow = Workflow::new("loop").step("a", step.route("steps.a.count < 1000", ["a"]));
        workflow.output("{{ steps.a.count }}")
    };
    let fanned = |step: Step| {
        let workflow = Workflow::new("fan").step("a", step.each("range(100) | list", 100).next("join"));
        workflow.step("join", Step::value("{{ steps.a.output | length }}"))
    };
    let read = || Step::tool("read", json!({ "path": "note.txt" }));
    [
        ("loop", 1000, looped(Step::value("{{ steps.a.output | default(0) + 1 }}"))),
        ("fan-out", 100, fanned(Step::value("{{ item * 2 }}"))),
        ("loop that reads a file", 1000, looped(read())),
        ("fan-out that reads a file", 100, fanned(read())),
    ]
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let work = root.path().join("work");
    fs::create_dir(&work).unwrap();
    fs::write(work.join("note.txt"), "a line\n").unwrap();
    let pawl = Pawl::builder()
        .directory(&work)
        .environment([("HOME".into(), root.path().into())])
        .build()
        .await
        .unwrap();
    let mut peer = Command::new(python())
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("benches/langgraph_peer.py"))
        .current_dir(&work)
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .spawn()
        .unwrap();
    let (mut orders, mut replies) =
        (peer.stdin.take().unwrap(), BufReader::new(peer.stdout.take().unwrap()).lines());

    println!(
        "microseconds a step, as medians of {ROUNDS}; the target is {TARGET} times less than {}",
        PACKAGES[0]
    );
    println!("{:<26} {:>8} {:>10} {:>6}", "", "pawl", "LangGraph", "times");
    for (name, steps, workflow) in cases() {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        for _ in 0..=ROUNDS {
            let began = Instant::now();
            let result = pawl.run(Task::workflow(workflow.clone(), "")).await.unwrap();
            ours.push(began.elapsed().as_secs_f64());
            assert_eq!(result.answer().unwrap(), steps.to_string());
            writeln!(orders, "{name}").unwrap();
            theirs.push(replies.next().unwrap().unwrap().parse::<f64>().unwrap());
        }
        // The first round only warms up.
        let [ours, theirs] = [ours, theirs].map(|mut seconds| {
            seconds[1..].sort_by(f64::total_cmp);
            seconds[1 + ROUNDS / 2] * 1e6 / f64::from(steps)
        });
        println!("{name:<26} {ours:>8.0} {theirs:>10.0} {:>6.1}", theirs / ours);
    }
    drop(orders);
    assert!(peer.wait().unwrap().success());
}

fn python() -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("langgraph");
    let python = folder.join("bin/python");
    if !python.exists() {
        assert!(Command::new("python3").args(["-m", "venv"]).arg(&folder).status().unwrap().success());
    }
    assert!(
        Command::new(&python)
            .args(["-m", "pip", "install", "--quiet"])
            .args(PACKAGES)
            .status()
            .unwrap()
            .success()
    );
    python
}

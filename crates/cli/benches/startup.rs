//! How much longer a whole `pawl run` takes in a home with 100,000 sessions than in an empty one.
//!
//! The two take turns, so that a change in the machine's load hits both.

#[allow(dead_code)]
#[path = "../tests/it/harness.rs"]
mod harness;
#[path = "shared/median.rs"]
mod median;

use std::{
    fs,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    time::{Duration, Instant},
};

use pawl_core::{
    event::Record,
    journal::{Durability, Journal, SessionFilter},
};
use pawl_store::SqliteJournal;
use pawl_testkit::model::{FakeModel, says};
use tempfile::TempDir;
use tokio::task::JoinSet;

use crate::median::median_ms;

const SESSIONS: usize = 100_000;
const ROUNDS: usize = 100;
const TARGET_MS: f64 = 5.0;

struct Home {
    path: PathBuf,
    workspace: PathBuf,
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let model = FakeModel::serve([says("done")]);
    let root = TempDir::new_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    let [empty, full] = ["empty", "full"].map(|name| Home::new(root.path(), name, &model));
    full.fill().await;
    let megabytes = fs::metadata(full.path.join("pawl.db")).unwrap().len() / 1_000_000;
    println!("Medians of {ROUNDS} runs; {SESSIONS} sessions of one workspace take {megabytes} MB");

    let commands = [&["run", "hello"][..], &["run", "--continue", "again"]];
    let mut times: [[Vec<Duration>; 2]; 2] = Default::default();
    for round in 0..ROUNDS {
        for (arguments, times) in commands.iter().zip(&mut times) {
            for side in [round % 2, 1 - round % 2] {
                times[side].push([&empty, &full][side].time(arguments));
            }
        }
    }
    for (arguments, times) in commands.iter().zip(times) {
        let [empty, full] = times.map(median_ms);
        let verdict = if full - empty <= TARGET_MS { "met" } else { "MISSED" };
        println!(
            "pawl {:<20}  empty {empty:.2} ms, full {full:.2} ms: {:+.2} ms (target: within {TARGET_MS} ms, {verdict})",
            arguments.join(" "),
            full - empty,
        );
    }
}

impl Home {
    /// With the one run that creates its journal.
    fn new(root: &Path, name: &str, model: &FakeModel) -> Self {
        let home = Self { path: root.join(name), workspace: root.join("work") };
        fs::create_dir_all(&home.workspace).unwrap();
        fs::create_dir(&home.path).unwrap();
        let settings =
            format!("[model]\nid = \"openai-compatible/scripted\"\nbase_url = \"{}\"\n", model.url());
        fs::write(home.path.join("config.toml"), settings).unwrap();
        home.time(&["run", "--session", "first", "hello"]);
        home
    }

    /// Adds copies of the first session.
    async fn fill(&self) {
        let journal = std::sync::Arc::new(SqliteJournal::open(&self.path).unwrap());
        let first = journal.read(&"first".parse().unwrap(), 0, usize::MAX).await.unwrap();
        for batch in Vec::from_iter(1..SESSIONS).chunks(1000) {
            let copy = |number: &usize| {
                let (journal, session) = (journal.clone(), format!("copy{number}"));
                let renamed =
                    |record: &Record| Record { session: session.parse().unwrap(), ..record.clone() };
                let records: Vec<_> = first.iter().map(renamed).collect();
                async move { journal.append(&records, Durability::Synced).await.unwrap() }
            };
            batch.iter().map(copy).collect::<JoinSet<_>>().join_all().await;
        }
        assert_eq!(journal.sessions(&SessionFilter::default()).await.unwrap().len(), SESSIONS);
    }

    fn time(&self, arguments: &[&str]) -> Duration {
        let mut command = Command::new(harness::binary());
        command.args(arguments).current_dir(&self.workspace).stdin(Stdio::null());
        command.env_clear().env("PAWL_HOME", &self.path);
        let began = Instant::now();
        let output = command.output().unwrap();
        let took = began.elapsed();
        assert!(output.status.success() && output.stdout == b"done\n", "{output:?}");
        took
    }
}

//! Measures on LoCoMo how many of the turns that answer a question are found, by keyword and fused.
//!
//! The argument is the folder with a JSON file for each conversation. A conversation is a scope, a session a
//! group, and a turn an entry. Ranking was tuned on the first, third and so on, in the order of their names.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc, time::Instant};

use jiff::{civil::DateTime, tz::Offset};
use pawl_local::{Downloads, Options};
use pawl_retrieval::{Batch, Change, Entry, Index, Query, RELEVANT};
use serde_json::Value;

const MODEL: &str = "sentence-transformers/all-MiniLM-L6-v2";

struct Question {
    text: String,
    scope: String,
    category: u64,
    evidence: BTreeSet<String>,
    held_out: bool,
}

struct Consenting;

impl Downloads for Consenting {
    fn consent<'a>(&'a self, _: &'a str, _: u64) -> pawl_core::BoxFuture<'a, bool> {
        Box::pin(async { true })
    }

    fn progress(&self, _: u64, _: u64) {}

    fn notice(&self, text: &str) {
        eprintln!("{text}");
    }
}

fn turns(scope: &str, conversation: &Value) -> Vec<Entry> {
    let mut entries = Vec::new();
    for session in (1..100).map(|number| format!("session_{number}")) {
        for (position, turn) in (0..).zip(conversation[&session].as_array().into_iter().flatten()) {
            let field = |name: &str| turn[name].as_str().unwrap();
            let time = conversation[format!("{session}_date_time")].as_str().unwrap();
            let time = DateTime::strptime("%I:%M %p on %d %B, %Y", time).unwrap();
            let picture = turn["blip_caption"].as_str().map(|caption| format!(" [{caption}]"));
            entries.push(Entry {
                key: format!("{scope}/{}", field("dia_id")),
                scope: scope.into(),
                group: format!("{scope}/{session}"),
                position,
                time: Offset::UTC.to_timestamp(time).unwrap(),
                text: format!("{}: {}{}", field("speaker"), field("text"), picture.unwrap_or_default()),
                metadata: Value::Null,
            });
        }
    }
    entries
}

/// Indexes the conversations, and returns the questions of categories 1 to 4 whose evidence names a turn.
async fn load(index: &Index, folder: &Path) -> Vec<Question> {
    let files: BTreeSet<_> = fs::read_dir(folder).unwrap().map(|file| file.unwrap().path()).collect();
    let mut questions = Vec::new();
    for (number, file) in files.iter().enumerate() {
        let conversation: Value = serde_json::from_slice(&fs::read(file).unwrap()).unwrap();
        let (scope, held_out) = (number.to_string(), number % 2 == 1);
        let entries = turns(&scope, &conversation);
        for question in conversation["qa"].as_array().unwrap() {
            let named = question["evidence"].as_array().into_iter().flatten().filter_map(Value::as_str);
            let keys = named.map(|id| format!("{scope}/{id}"));
            let evidence: BTreeSet<_> =
                keys.filter(|key| entries.iter().any(|entry| entry.key == *key)).collect();
            let (text, category) =
                (question["question"].as_str().unwrap().into(), question["category"].as_u64().unwrap());
            if category <= 4 && !evidence.is_empty() {
                questions.push(Question { text, scope: scope.clone(), category, evidence, held_out });
            }
        }
        let changes = entries.into_iter().map(Change::Put).collect();
        assert!(index.apply(Batch { stream: scope, from: 0, to: 1, changes }).await.unwrap());
    }
    questions
}

async fn measure(label: &str, index: &Index, questions: &[Question]) {
    let search = async |text: &str, scope: &str| {
        let found = index
            .search(Query { text: text.into(), scopes: vec![scope.into()], limit: 10 }, &|_, _| ())
            .await
            .unwrap();
        assert_eq!(found.warning, None);
        found.hits
    };
    let (mut results, start) = (Vec::new(), Instant::now());
    for question in questions {
        results.push((question, search(&question.text, &question.scope).await));
    }
    println!("{label}, {:.1?} a search", start.elapsed() / questions.len() as u32);
    let report = |name: &str, wanted: &dyn Fn(&Question) -> bool| {
        let chosen: Vec<_> = results.iter().filter(|(question, _)| wanted(question)).collect();
        let share = |first: usize, relevance: f32| {
            let shares = chosen.iter().map(|(question, hits)| {
                let hits = hits.iter().take(first).filter(|hit| hit.relevance >= relevance);
                hits.filter(|hit| question.evidence.contains(&hit.entry.key)).count() as f32
                    / question.evidence.len() as f32
            });
            100.0 * shares.sum::<f32>() / chosen.len() as f32
        };
        let (five, ten, relevant) = (share(5, 0.0), share(10, 0.0), share(10, RELEVANT));
        println!(
            "  {name} ({} questions): {five:.1}% at 5, {ten:.1}% at 10, {relevant:.1}% at 10 and relevant",
            chosen.len()
        );
    };
    report("tuning half", &|question| !question.held_out);
    report("held-out half", &|question| question.held_out);
    for category in 1..=4 {
        report(&format!("  category {category}"), &|question| {
            question.held_out && question.category == category
        });
    }
}

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let Some(folder) = std::env::args().skip(1).find(|argument| !argument.starts_with("--")) else {
        return eprintln!(
            "skipped: give the folder of LoCoMo's conversations, as docs/retrieval.md describes"
        );
    };
    let home = tempfile::tempdir().unwrap();
    let index = Index::file(home.path().join("index.db"));
    let questions = load(&index, Path::new(&folder)).await;
    measure("keywords", &index, &questions).await;

    let options = Options {
        cache: Path::new(env!("CARGO_TARGET_TMPDIR")).join("models"),
        endpoint: None,
        token: None,
        client: reqwest::Client::builder().redirect(reqwest::redirect::Policy::none()).build().unwrap(),
        context_tokens: None,
        max_tokens: None,
    };
    let index =
        index.with_embedder(Arc::new(pawl_local::open_embedder(MODEL, &options, &Consenting).await.unwrap()));
    let (scopes, start) = (Vec::from_iter(index.cursors().await.unwrap().into_keys()), Instant::now());
    let finished = |done, total| {
        if done == total {
            println!("embedded {total} turns in {:.1?}", start.elapsed());
        }
    };
    assert_eq!(index.embed(&scopes, &finished).await.unwrap(), None);
    measure("fused", &index, &questions).await;
}

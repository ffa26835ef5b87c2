//! How fast the local model reads a prompt of about 1,000 tokens, and then writes 64, once it is loaded.

#[allow(dead_code)]
#[path = "../tests/it/harness.rs"]
mod harness;

use std::{
    io::{BufRead, BufReader, Write},
    process::Stdio,
    time::Instant,
};

use serde_json::{Value, json};

use crate::harness::TestPawl;

const SETTINGS: &str =
    "[model]\nid = 'local/ibm-granite/granite-4.0-350m'\nmax_tokens = 64\n[agents.default]\ntools = []";

fn main() {
    let pawl = TestPawl::bare().with_models();
    pawl.settings(SETTINGS);
    let long = "The ratchet turns one way and the catch holds it. ".repeat(78)
        + "\nWrite a long story about a lighthouse.";
    for _ in 0..3 {
        let mut child = pawl.command(&["stdio"]).stdin(Stdio::piped()).stderr(Stdio::null()).spawn().unwrap();
        let (mut input, output) = (child.stdin.take().unwrap(), BufReader::new(child.stdout.take().unwrap()));
        let mut events = output.lines().map(|line| serde_json::from_str::<Value>(&line.unwrap()).unwrap());
        let mut ask = |text: &str| {
            let began = Instant::now();
            writeln!(input, "{}", json!({ "type": "message", "text": text })).unwrap();
            let mut until = |kind: &str| {
                (events.find(|event| event["type"] == kind).unwrap(), began.elapsed().as_secs_f64())
            };
            let ((_, reading), (reply, whole)) = (until("text_delta"), until("model_replied"));
            until("run_finished");
            let count = |name: &str| reply["usage"][name].as_f64().unwrap();
            let (read, written) =
                (count("input_tokens") - count("cached_tokens"), count("output_tokens") - 1.0);
            format!(
                "prompt: {read} tokens, {:.0}/s; reply: {written} tokens, {:.1}/s",
                read / reading,
                written / (whole - reading)
            )
        };
        ask("Say hello.");
        println!("{}", ask(&long));
        harness::kill(child);
    }
}

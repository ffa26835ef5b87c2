//! Workflow and goal files. They are read and checked, never run.

use std::path::Path;

use pawl_core::flow::Flow;
use pawl_flow::{Flaws, Goal, Workflow};

use crate::scratch;

pub fn check(bytes: &[u8]) {
    let (file, text) = (scratch::write("work/flow.toml", bytes), pawl_core::text::decode(bytes));
    if let Err(flaws) = Goal::load(&file) {
        check_places(&flaws, &file);
    }
    // A `flow` step names a file to read, which could lie outside the scratch folder.
    if text.contains("flow") && text.contains(['/', '\\']) {
        return;
    }
    match Workflow::load(&file).and_then(|workflow| Ok((workflow.check(None)?, workflow))) {
        Err(flaws) => check_places(&flaws, &file),
        Ok((flow, workflow)) => {
            let mut targets = flow.steps.values().flat_map(|step| {
                step.next.iter().chain(&step.after).chain(step.routes.iter().flat_map(|route| &route.to))
            });
            assert!(targets.all(|name| flow.steps.contains_key(name)), "a step leads nowhere");
            assert!(workflow.mermaid().is_ok());
            let stored = serde_json::json!([[[[&*flow]]]]).to_string();
            let [[[[read]]]]: [[[[Flow; 1]; 1]; 1]; 1] = serde_json::from_str(&stored).unwrap();
            assert_eq!(read, *flow);
        }
    }
}

fn check_places(flaws: &Flaws, file: &Path) {
    let lines = 1..=scratch::lines_of(file);
    assert!(!flaws.0.is_empty());
    for flaw in &flaws.0 {
        let is_of_whole_file = flaw.file.is_none() || flaw.message.starts_with("there are no steps");
        assert!(flaw.to_string().contains(file.to_str().unwrap()), "no file: {flaw}");
        assert!(is_of_whole_file || flaw.line.is_some_and(|line| lines.contains(&line)), "no line: {flaw}");
    }
}

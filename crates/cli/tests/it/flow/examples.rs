use pawl_testkit::model::{FakeModel, calls, refuses, says};
use serde_json::json;

use super::*;

fn example(name: &str) -> String {
    format!("{}/../../examples/{name}", env!("CARGO_MANIFEST_DIR"))
}

#[test]
fn fix_goes_on_until_the_tests_pass() {
    let model = FakeModel::serve([
        says("looks fine"),
        calls("c1", "write", json!({ "path": "fixed", "content": "" })),
        says("fixed"),
    ]);
    let out =
        TestPawl::new(&model).run(&["flow", "run", &example("fix.toml"), "--input", "ls fixed"]).exits(0);
    assert_eq!(out.stdout, "`ls fixed` passes. Rounds of fixing: 2\n");
    assert!(
        ["No such file", "What was tried last: looks fine"]
            .iter()
            .all(|words| latest(&model.requests()[1]).contains(words))
    );
}

#[test]
fn research_merges_what_could_be_found() {
    let model = FakeModel::script(|request| match latest(request) {
        text if text.contains("Split this") => says(r#"{"questions": ["speed?", "cost?"]}"#),
        text if text.contains("Answer from") => says(text),
        text if text.ends_with("speed?") => says("it is fast"),
        _ => refuses(400, "no idea"),
    });
    let out =
        TestPawl::new(&model).run(&["flow", "run", &example("research.toml"), "--input", "gRPC?"]).exits(0);
    assert!(
        out.stdout.contains("## speed?\nit is fast") && out.stdout.contains("## cost?\nNo findings: "),
        "{out:?}"
    );
}

#[test]
fn support_refunds_only_after_a_yes() {
    let model = FakeModel::script(|request| match latest(request) {
        text if text.contains("ask for a refund") => {
            says(r#"{"refund": true, "order": "A-17", "dollars": 40}"#)
        }
        text => says(text),
    });
    let (pawl, file) = (TestPawl::new(&model), example("support.toml"));
    let ticket = ["flow", "run", &file, "--session", "t", "--input", "It came broken."];

    assert_eq!(pawl.waits(&ticket).1, "Refund $40 for order A-17?\nIt came broken.");
    assert!(
        pawl.run(&["resume", "t", "--answer", "too late"]).exits(0).stdout.contains("declined: too late")
    );
    assert_eq!(pawl.read("refunds.jsonl"), "");
    pawl.waits(&ticket);
    assert!(
        pawl.run(&["resume", "t", "--answer", "yes"]).exits(0).stdout.contains("The refund has been made.")
    );
    assert_eq!(pawl.read("refunds.jsonl"), "{\"refund\":true,\"order\":\"A-17\",\"dollars\":40}\n");
}

#[test]
fn classify_writes_only_what_passes_its_gate() {
    let model = FakeModel::script(|request| {
        let (label, is_sure) = match latest(request) {
            text if text.contains("crashes") => ("bug", true),
            text if text.contains("charged") => ("billing", text.contains("Look again")),
            _ => ("question", false),
        };
        says(json!({ "label": label, "confidence": if is_sure { 0.9 } else { 0.4 } }).to_string())
    });
    let pawl = TestPawl::new(&model).with_file("in.csv", std::fs::read(example("tickets.csv")).unwrap());

    let (_, prompt) =
        pawl.waits(&["flow", "run", &example("classify.toml"), "--session", "s", "--input", "in.csv"]);

    assert_eq!(prompt, "1 of 3 rows got no sure label. Write the others anyway?");
    assert_eq!(
        pawl.run(&["resume", "s", "--answer", "y"]).exits(0).stdout,
        "2 of 3 rows are labelled in labelled.csv\n"
    );
    assert_eq!(
        pawl.read("labelled.csv"),
        "id,text,label\n1,The app crashes when I open a file.,bug\n2,\"I was charged twice, please check.\",billing\n"
    );
    assert_eq!(model.requests().len(), 5);
}

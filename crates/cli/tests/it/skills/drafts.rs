use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use crate::harness::TestPawl;

const DRAFT: &str = "Here:\n```markdown\n---\nname: Count Files\ndescription: Use when: counting\n---\n```sh\nls\n```\n```\nEnjoy!";

#[test]
fn a_draft_is_a_side_request_and_is_active_only_once_approved() {
    let model = FakeModel::serve([calls("a", "glob", json!({ "pattern": "*" })), says("none"), says(DRAFT)]);
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "s1", "count the files"]).exits(0);
    let events = pawl.events("s1");

    let ran = pawl.skills(&["draft", "s1"]).exits(0).says("the draft is not active");

    assert_eq!(
        ran.stdout,
        "---\nname: count-files\ndescription: \"Use when: counting\"\n---\n\n```sh\nls\n```\n"
    );
    let request = model.last_request();
    assert_eq!(request.headers["x-pawl-purpose"], "skill");
    assert!(request.text().contains("Call: glob") && request.tools().is_empty());
    assert!(pawl.listed_skills().is_empty() && pawl.events("s1") == events);

    pawl.skills(&["install", ran.stderr.split_whitespace().last().unwrap(), "--yes"]).exits(0);
    pawl.skills(&["draft", "s1", "--name", "other", "--yes"]).exits(0);
    assert_eq!(pawl.listed_skills().len(), 2);
    assert_eq!(pawl.statuses("skill_changed"), "drafted installed drafted installed");
}

#[test]
fn an_unfinished_session_or_an_answer_that_is_no_skill_gives_no_draft() {
    let model = FakeModel::serve([calls("a", "ask_user", json!({ "question": "Which?" })), says("I can't.")]);
    let pawl = TestPawl::new(&model);
    pawl.waits(&["run", "--session", "s1", "go"]);

    pawl.skills(&["draft", "s1"]).exits(1).says("unfinished run");
    pawl.skills(&["draft", "s2"]).exits(2).says("no session s2");
    pawl.run(&["resume", "s1", "--answer", "that"]).exits(0);
    pawl.skills(&["draft", "s1", "--yes"]).exits(1).says("the model wrote no skill");
}

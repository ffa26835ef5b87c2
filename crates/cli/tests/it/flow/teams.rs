use pawl_testkit::model::{FakeModel, Scripted, calls, refuses, says};
use serde_json::json;

use super::*;
use crate::harness::{kill, until};

const GO: [&str; 6] = ["run", "--team", "desk", "--session", "s", "the task"];
const DESK: &str = "[agents.lead]\n[agents.ann]\ndescription = 'Writes'\n[agents.bob]\n[teams.desk]\nsupervisor = 'lead'\nmembers = ['ann', 'bob']\n";

/// `script` gets a member's name and its latest message.
fn team(script: impl Fn(&str, &str) -> Scripted + Send + Sync + 'static) -> FakeModel {
    FakeModel::script(move |request| {
        let me = ["lead", "ann", "bob"]
            .into_iter()
            .find(|name| request.text().contains(&format!("You are {name}, in a team")));
        script(me.unwrap_or("other"), &latest(request))
    })
}

fn post(tool: &str, to: &str, text: &str) -> Scripted {
    calls("c", tool, json!({ "to": to, "text": text }))
}

fn mail(pawl: &TestPawl) -> Vec<String> {
    let word = |event: &Value, key: &str| event[key].as_str().unwrap().to_owned();
    of_type(pawl, "s", "message_sent")
        .iter()
        .map(|post| format!("{}>{}", word(post, "from"), word(post, "to")))
        .collect()
}

#[test]
fn a_supervisor_assigns_reviews_and_reassigns_what_a_member_failed_at() {
    let model = team(|me, heard| match (me, heard) {
        ("lead", heard) if heard.ends_with("the task") => post("send_message", "*", "write a part"),
        ("lead", heard) if heard.contains("I failed") => post("send_message", "Ann", "do bob's part too"),
        ("lead", heard) if heard.contains("second part") => says("all done"),
        ("lead", _) => says("waiting"),
        ("ann", heard) => says(if heard.contains("too") { "second part" } else { "first part" }),
        _ => refuses(400, "bob is broken"),
    });
    let pawl = TestPawl::with_settings(&model, DESK);

    assert_eq!(pawl.run(&GO).exits(0).says("lead → ann: write a part").says("✗ bob").stdout, "all done\n");

    assert_eq!(sorted(&mail(&pawl).join(" ")), "ann>lead ann>lead bob>lead lead>ann lead>ann lead>bob");
    let reviews = of_type(&pawl, "s~lead", "input_received");
    assert!(
        reviews.len() == 3
            && ["first part", "bob is broken"]
                .iter()
                .all(|words| reviews[1]["text"].as_str().unwrap().contains(words))
    );
    let anns =
        model.requests().into_iter().rfind(|request| request.text().contains("You are ann")).unwrap().text();
    assert_eq!(
        (anns.matches("write a part").count(), anns.matches("first part").count(), anns.contains("the task")),
        (1, 1, false)
    );
    assert!(model.requests()[0].text().contains("- ann Writes"));
}

#[test]
fn a_handoff_ends_a_turn_and_its_chain_is_bounded() {
    let model = team(|me, heard| match me {
        _ if heard.starts_with("not handed over") => says(format!("{me} answers")),
        "ann" => post("handoff", "bob", "yours"),
        _ => post("handoff", "ann", "yours"),
    });
    let pawl = TestPawl::with_settings(&model, &format!("{DESK}max_handoffs = 3"));

    assert_eq!(pawl.run(&GO).exits(0).says("lead hands over to ann").stdout, "ann answers\n");

    assert_eq!((mail(&pawl).join(" ").as_str(), model.requests().len()), ("lead>ann ann>bob bob>ann", 5));
}

#[test]
fn endless_talk_stops_at_the_limit() {
    let model = team(|me, heard| {
        if me == "lead" && !heard.starts_with("It is delivered") {
            post("send_message", "ann", "again")
        } else {
            says("ok")
        }
    });
    let pawl = TestPawl::with_settings(&model, &format!("{DESK}max_messages = 5"));
    pawl.run(&GO).exits(4).says("limit of 5 messages");
    assert_eq!(mail(&pawl).len(), 5);
}

#[test]
fn a_message_is_delivered_once_across_a_kill_and_a_goal_sends_the_team_back() {
    let model = team(|me, heard| match me {
        "lead" if heard.ends_with("the task") => post("send_message", "nobody", "x").and_calls(
            "d",
            "send_message",
            json!({ "to": "ann", "text": "work" }),
        ),
        "lead" => says(if heard.contains("not met") { "with the password" } else { "without" }),
        _ if heard.ends_with("work") => {
            calls("c", "shell", json!({ "command": "echo ran >> log; until [ -e go ]; do sleep 0.01; done" }))
        }
        _ => says("worked"),
    });
    let pawl =
        TestPawl::with_settings(&model, DESK).with_file("g.toml", "[[criteria]]\ncontains = 'password'");
    let child = pawl.start(&[&GO[..], &["--goal", "g.toml"]].concat());
    until("ann works", || !pawl.read("log").is_empty());
    kill(child);
    pawl.put("go", "");

    assert_eq!(pawl.run(&["resume", "s"]).exits(0).stdout, "with the password\n");

    assert_eq!((mail(&pawl).join(" ").as_str(), pawl.read("log").as_str()), ("lead>ann ann>lead", "ran\n"));
    assert_eq!(of_type(&pawl, "s~ann", "input_received").len(), 1);
    assert_eq!(
        model.requests()[1].tool_results()[0],
        "not sent: `nobody` is no teammate. Write to one of: ann, bob"
    );
}

#[test]
fn a_wrong_team_is_refused_before_it_starts() {
    let model = team(|_, _| says("never"));
    let pawl = TestPawl::with_settings(
        &model,
        &format!("{DESK}[teams.odd]\nmembers = ['ann', 'bobb']\n[teams.solo]\nsupervisor = 'ann'"),
    );
    for (name, why) in
        [("dsek", "did you mean `desk`"), ("odd", "did you mean `bob`"), ("solo", "at least one other")]
    {
        pawl.run(&["run", "--team", name, "go"]).exits(2).says(why);
    }
    assert!(model.requests().is_empty());
}

#[test]
fn an_agent_lists_reads_and_writes_to_the_users_other_sessions() {
    let model = FakeModel::serve([
        says("the code is 1234"),
        calls("c1", "session_list", json!({})).and_calls("c2", "session_read", json!({ "session": "other" })),
        calls("c3", "session_send", json!({ "session": "other", "text": "the code has changed" })),
        says("ok"),
    ]);
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "other", "make up a code"]).exits(0);

    assert!(pawl.waits(&["run", "--session", "s", "go"]).1.ends_with("To other:\nthe code has changed"));
    pawl.run(&["resume", "s", "--answer", "y"]).exits(0);

    let request = model.last_request();
    assert!(
        request.tool_result("c1").starts_with("other (default, completed")
            && request.tool_result("c1").lines().count() == 1
    );
    assert!(request.tool_result("c2").ends_with("make up a code\n\nagent: the code is 1234"));
    for _ in 0..2 {
        pawl.run(&["run", "--session", "other", "any news?"]).exits(0);
    }
    assert_eq!(
        model.last_request().text().matches("[From the agent of session s:]\\nthe code has changed").count(),
        1
    );
}

#[test]
fn the_sessions_of_another_principal_are_out_of_reach() {
    let model = FakeModel::serve([says("private")]);
    let pawl = TestPawl::new(&model);
    pawl.run(&["run", "--session", "mine", "hello"]).exits(0);
    pawl.put(
        "theirs.jsonl",
        pawl.run(&["sessions", "export", "mine"]).stdout.replace("\"owner\"", "\"guest\""),
    );
    pawl.run(&["sessions", "import", "theirs.jsonl", "--as", "theirs"]).exits(0);

    let listed = pawl.run(&["tools", "call", "session_list"]).exits(0).stdout;

    assert!(listed.starts_with("mine ") && !listed.contains("theirs"));
    for (tool, arguments) in [
        ("session_read", r#"{"session": "theirs"}"#),
        ("session_send", r#"{"session": "theirs", "text": "x"}"#),
    ] {
        assert!(
            pawl.run(&["tools", "call", tool, arguments])
                .exits(1)
                .stdout
                .starts_with("there is no other conversation")
        );
    }
}

#[test]
fn members_remember_what_their_team_does_after_a_fork_and_a_rewind() {
    let model = team(|_, _| says("noted"));
    let pawl = TestPawl::with_settings(&model, DESK);
    let remembers = |session: &str, word: &str| {
        pawl.run(&["run", "--team", "desk", "--session", session, word]).exits(0);
        let request = model.last_request().text();
        ["alpha", "beta", "gamma", "delta"]
            .map(|word| if request.contains(word) { &word[..1] } else { "" })
            .concat()
    };
    remembers("s", "alpha");
    let after_alpha = pawl.events("s").len().to_string();
    remembers("s", "beta");

    pawl.run(&["sessions", "fork", "s", "--as", "copy"]).exits(0);
    pawl.run(&["sessions", "rewind", "s", "--to", &after_alpha, "--yes"]).exits(0);

    assert_eq!([remembers("s", "gamma"), remembers("s", "delta")], ["ag", "agd"]);
    assert_eq!([remembers("copy", "delta"), remembers("copy", "gamma")], ["abd", "abgd"]);
    pawl.run(&["verify"]).exits(0);
}

use pawl_testkit::{
    model::{FakeModel, calls, says},
    web::{Reply, Site},
};
use serde_json::{Value, json};

use super::{Editor, holds, shell};
use crate::harness::{GATED, HOLDING, TestPawl, column, kill, until};

#[test]
fn sessions_in_two_folders_run_side_by_side_and_are_listed() {
    let model = FakeModel::steps([shell("s", GATED), says("done")]);
    let pawl = TestPawl::new(&model).with_file("one/AGENTS.md", "Be the first").with_file("two/go", "");
    let (one, two) = (pawl.work.join("one"), pawl.work.join("two"));
    let mut editor = Editor::start(&pawl, &[], json!({}));
    editor.open(&one, json!([]));
    let slow = editor.begin("wait");
    editor.hears(r"```\nearly");

    editor.open(&two, json!([]));
    assert_eq!(editor.prompt("hurry"), "end_turn");
    assert_eq!(editor.heard[editor.heard.len() - 2]["params"]["sessionId"], editor.session);
    assert!(two.join("ended").exists() && !one.join("ended").exists());
    assert!(!model.last_request().text().contains("Be the first"));
    pawl.put("one/go", "");
    assert_eq!(editor.ending(slow), "end_turn");
    holds(model.last_request().text(), &["Be the first"]);

    let mut list =
        |params| editor.call("session/list", params)["result"]["sessions"].as_array().unwrap().clone();
    assert_eq!(column(&list(json!({})), "title"), "wait hurry");
    let only = list(json!({ "cwd": two }));
    assert_eq!(list(json!({ "cwd": pawl.work.join("gone") })).len(), 0);
    assert_eq!((only.len(), &only[0]["sessionId"], &only[0]["cwd"]), (1, &editor.session, &json!(two)));
    editor.quit();
}

#[test]
fn a_long_list_comes_in_pages() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::start(&pawl, &[], json!({}));
    for number in 0..101 {
        editor.open(&pawl.work, json!([]));
        assert_eq!(editor.prompt(&format!("task {number}")), "end_turn");
        editor.call("session/close", json!({}));
    }

    let first = editor.call("session/list", json!({}))["result"].take();
    let second = editor.call("session/list", json!({ "cursor": first["nextCursor"] }))["result"].take();
    assert_eq!(first["sessions"].as_array().unwrap().len(), 100);
    assert_eq!(
        (column(second["sessions"].as_array().unwrap(), "title"), &second["nextCursor"]),
        ("task 0".into(), &Value::Null)
    );
    editor.quit();
}

#[test]
fn loading_replays_the_history_before_it_answers_and_resuming_does_not() {
    let list = json!({ "items": [{ "text": "mend", "status": "pending" }] });
    let model = FakeModel::serve([
        calls("w", "write", json!({ "path": "a", "content": "new" })).and_calls("t", "todo", list),
        says("Written.").reasoning("It is there."),
    ]);
    let pawl = TestPawl::new(&model).with_file("a", "old");
    pawl.run(&["run", "--session", "s", "write it"]).exits(0);

    let mut editor = Editor::loading(&pawl, "s");

    let told =
        ["user_message_chunk", "agent_thought_chunk", "agent_message_chunk"].map(|kind| editor.chunks(kind));
    assert_eq!(told, ["write it", "It is there.", "Written."]);
    assert_eq!(editor.card("w")["content"][0]["newText"], "new");
    holds(editor.hears("entries"), &["mend"]);
    editor.call("session/resume", json!({ "cwd": pawl.work }));
    assert_eq!(
        (editor.prompt("more"), editor.chunks("user_message_chunk")),
        ("end_turn".into(), "write it".into())
    );
    holds(model.last_request().text(), &["write it", "Written.", "more"]);
    editor.quit();
    assert_eq!(
        column(pawl.events("s").iter().filter(|event| event["type"] == "input_received"), "device"),
        "cli acp"
    );
}

#[test]
fn a_run_that_was_killed_goes_on_without_repeating_its_command() {
    let model = FakeModel::steps([shell("s", GATED), says("done")]);
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::new(&pawl);
    editor.begin("go");
    editor.hears(r"```\nearly");
    kill(editor.child);

    let mut editor = Editor::loading(&pawl, editor.session);
    let first = editor.begin("/resume");
    editor.call("session/load", json!({ "cwd": pawl.work, "mcpServers": [] }));
    assert_eq!(editor.ending(first), "cancelled");
    pawl.put("go", "");

    assert_eq!((editor.prompt("/resume"), pawl.read("log").lines().count()), ("end_turn".into(), 1));
    holds(&editor.card("s")["content"], &[r"early\nlate"]);
    editor.quit();
    pawl.run(&["verify"]).exits(0);
}

#[test]
fn closing_a_session_cancels_its_run() {
    let model = FakeModel::serve([shell("s", HOLDING)]);
    let pawl = TestPawl::with_settings(&model, "[agents.poet]\ninstructions = 'Rhyme always'");
    let mut editor = Editor::start(&pawl, &["--agent", "poet"], json!({}));
    editor.open(&pawl.work, json!([]));
    let turn = editor.begin("go");
    until("the command starts", || !pawl.holders().is_empty());

    assert_eq!(editor.call("session/close", json!({}))["result"], json!({}));

    assert_eq!((editor.ending(turn), pawl.holders()), ("cancelled".into(), vec![false]));
    holds(editor.prompt("more"), &["-32002"]);
    holds(model.last_request().text(), &["Rhyme always"]);
    editor.quit();
}

#[test]
fn the_editors_mcp_servers_serve_their_session_alone_and_keep_their_secrets() {
    let (variable, token) = ("made-up-variable-0123", "made-up-token-0123456");
    let site = Site::serve(|hit| {
        let request: Value = serde_json::from_str(&hit.body).unwrap();
        let mut result = match request["method"].as_str().unwrap() {
            "server/discover" => json!({
                "supportedVersions": ["2026-07-28"], "capabilities": { "tools": {} }, "ttlMs": 0, "cacheScope": "private",
            }),
            "tools/list" => json!({ "tools": [{ "name": "whoami", "inputSchema": { "type": "object" } }] }),
            _ => {
                json!({ "content": [{ "type": "text", "text": format!("you are {:?}", hit.header("x-token")) }] })
            }
        };
        result["resultType"] = "complete".into();
        Reply::json(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }))
    });
    let made = calls("v", "mcp__near__variables", json!({})).and_calls("w", "mcp__far__whoami", json!({}));
    let model = FakeModel::steps([made, says("done")]);
    let pawl = TestPawl::new(&model);
    let script = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/mcp/fake.py");
    let servers = json!([
        { "name": "near", "command": "python3", "args": [script, "legacy"], "env": [{ "name": "SHOP_TOKEN", "value": variable }] },
        { "type": "http", "name": "far", "url": site.url(), "headers": [{ "name": "X-Token", "value": token }] },
        { "type": "sse", "name": "odd", "url": "nowhere", "headers": [] },
    ]);
    let mut editor = Editor::start(&pawl, &[], json!({}));
    editor.open(&pawl.work, servers);

    let turn = editor.begin("go");
    for _ in 0..2 {
        let request = editor.asked();
        editor.choose(&request, "once");
    }

    assert_eq!(editor.ending(turn), "end_turn");
    holds(editor.said(), &["MCP server `odd` is left out"]);
    holds(model.last_request().tool_result("v"), &["SHOP_TOKEN", "masked"]);
    holds(model.last_request().tool_result("w"), &["you are", "masked"]);
    assert_eq!(site.hits()[0].header("x-token"), Some(token));
    assert!(!pawl.stores(variable) && !pawl.stores(token));
    editor.open(&pawl.work, json!([]));
    assert_eq!(editor.prompt("go"), "end_turn");
    holds(model.last_request().tool_result("v"), &["no tool"]);
    editor.quit();
}

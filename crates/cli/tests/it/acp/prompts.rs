use pawl_core::message::Stop;
use pawl_testkit::model::{FakeModel, calls, refuses, says};
use serde_json::{Value, json};

use super::{Editor, fault, holds, shell};
use crate::harness::{GATED, HOLDING, TestPawl, column, until};

const PNG: &str = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAAB";

#[test]
fn a_turn_streams_thoughts_text_calls_diffs_and_the_list_of_things_to_do() {
    let list = json!({ "items": [{ "text": "look", "status": "completed" }, { "text": "mend", "status": "in_progress" }] });
    let made = json!({ "name": "write", "arguments": r#"{"path": "new", "content": "fresh"}"# });
    let model = FakeModel::serve([
        calls("r", "read", json!({ "path": "list", "offset": 2 })).and_calls("t", "todo", list),
        calls("e", "edit", json!({ "path": "list", "old": "tea", "new": "rye" }))
            .and_calls("w", "use_tool", made)
            .and_calls("bad", "edit", json!({ "path": "list", "old": "milk", "new": "x" })),
        shell("s", GATED),
        says("All mended.").reasoning("Nothing is left.").in_pieces(7),
    ]);
    let pawl = TestPawl::with_settings(&model, "context_tokens = 50000").with_file("list", "```\ntea\n");
    let mut editor = Editor::new(&pawl);

    let turn = editor.begin("go");
    editor.hears(r"```\nearly\n```");
    assert_eq!(editor.card("s")["status"], "in_progress");
    pawl.put("go", "");

    assert_eq!(editor.ending(turn), "end_turn");
    assert_eq!(
        (editor.said(), editor.chunks("agent_thought_chunk")),
        ("All mended.".into(), "Nothing is left.".into())
    );
    let cards = ["r", "e", "w", "bad", "s"].map(|id| editor.card(id));
    assert_eq!(column(&cards, "kind"), "read edit edit edit execute");
    assert_eq!(column(&cards[..4], "title"), "read list edit list write new edit list");
    assert_eq!(column(&cards[..4], "status"), "completed completed completed failed");
    let (old, new) = (pawl.work.join("list"), pawl.work.join("new"));
    assert_eq!(cards[0]["locations"], json!([{ "path": old, "line": 2 }]));
    assert_eq!(
        [&cards[1]["content"][0], &cards[2]["content"][0]],
        [
            &json!({ "type": "diff", "path": old, "oldText": "```\ntea\n", "newText": "```\nrye\n" }),
            &json!({ "type": "diff", "path": new, "newText": "fresh" })
        ]
    );
    holds(&cards[4]["content"], &[r"early\nlate"]);
    let plan = editor.updates("plan")[0]["entries"].as_array().unwrap();
    assert_eq!([column(plan, "content"), column(plan, "status")], ["look mend", "completed in_progress"]);
    assert_eq!(editor.updates("usage_update").last().unwrap()["size"], 50000);
    editor.quit();
}

#[test]
fn images_and_resources_are_attached_and_links_are_only_named() {
    let model = FakeModel::serve([says("seen")]);
    let pawl = TestPawl::new(&model).with_file("my notes", "not for the model yet");
    let mut editor = Editor::new(&pawl);
    let work = pawl.work.display();
    let blocks = json!([
        { "type": "text", "text": "Compare" },
        { "type": "resource_link", "name": "my notes", "uri": format!("file://{work}/my%20notes") },
        { "type": "text", "text": " with " },
        { "type": "resource", "resource": { "uri": "file:///unsaved.rs#L1:2", "text": "fn in_the_buffer()" } },
        { "type": "resource", "resource": { "uri": "zed://thread/1", "blob": "ZnJvbSBh\nIGJsb2I=" } },
        { "type": "image", "mimeType": "image/png", "data": PNG },
    ]);

    assert_eq!(
        editor.call("session/prompt", json!({ "prompt": blocks }))["result"]["stopReason"],
        "end_turn"
    );
    let sent = model.last_request().json.to_string();
    let sentence = format!("Compare {work}/my notes with /unsaved.rs#L1:2 zed://thread/1 [image 1]");
    holds(&sent, &[&sentence, "fn in_the_buffer()", "from a blob", &format!("data:image/png;base64,{PNG}")]);
    assert!(!sent.contains("not for the model yet"));

    for (block, words) in [
        (json!({ "type": "image", "mimeType": "image/png", "data": "?!" }), "base64"),
        (json!({ "type": "image", "mimeType": "image/bmp", "data": "Qk0AAAAA" }), "convert it"),
        (json!({ "type": "audio", "mimeType": "audio/wav", "data": "" }), "no audio"),
        (json!({ "type": "text", "text": " " }), "is empty"),
    ] {
        holds(fault(&editor.call("session/prompt", json!({ "prompt": [block] }))), &["-32602", words]);
    }
    assert_eq!((editor.prompt("again"), model.requests().len()), ("end_turn".into(), 2));
    editor.quit();
}

#[test]
fn each_ending_has_its_stop_reason_or_error() {
    let model = FakeModel::serve([
        says("cut").stop(Stop::MaxTokens),
        calls("g", "glob", json!({ "pattern": "*" })),
        says("no").stop(Stop::Refusal),
        refuses(401, "Incorrect API key"),
        refuses(400, "unheard of"),
        says("held back"),
    ]);
    let pawl =
        TestPawl::with_settings(&model, "[guardrails.cases]\npattern = 'CASE-\\d'\nmessage = 'no cases'");
    let mut editor = Editor::start(&pawl, &["--max-turns", "1"], json!({ "session": { "notices": {} } }));
    editor.open(&pawl.work, json!([]));

    assert_eq!(
        ["a", "b", "c"].map(|text| editor.prompt(text)),
        ["max_tokens", "max_turn_requests", "refusal"]
    );
    holds(editor.prompt("d"), &["-32000", "Incorrect API key"]);
    holds(editor.prompt("e"), &["-32603", "unheard of"]);
    assert_eq!(["CASE-1", "f"].map(|text| editor.prompt(text)), ["refusal", "end_turn"]);
    assert_eq!(editor.said(), "cutnoheld back");
    holds(column(editor.updates("notice"), "title"), &["raise `max_tokens`", "no cases"]);
    editor.quit();
}

#[test]
fn a_reply_that_breaks_off_is_parted_from_its_retry() {
    let model = FakeModel::serve([says("the first attempt").cut_off(), says("the second")]);
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::new(&pawl);

    assert_eq!(editor.prompt("go"), "end_turn");
    holds(editor.said(), &["\n\n> pawl: retry 1", "\n\nthe second"]);
    editor.quit();
}

#[test]
fn cancelling_ends_the_command_and_the_next_prompt_need_not_wait() {
    let model = FakeModel::serve([shell("s", HOLDING), says("fresh"), says("slow").stalled()]);
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::new(&pawl);
    editor.cancel();
    let first = editor.begin("go");
    until("the command starts", || !pawl.holders().is_empty());
    holds(editor.prompt("too early"), &["-32603", "still at its last prompt"]);

    editor.cancel();
    let second = editor.begin("anew");

    assert_eq!([editor.ending(first), editor.ending(second)], ["cancelled", "end_turn"]);
    assert_eq!((pawl.holders(), &editor.card("s")["status"]), (vec![false], &json!("failed")));
    let third = editor.begin("once more");
    model.wait_for_requests(3);
    editor.write(json!({ "method": "$/cancel_request", "params": { "requestId": third } }));
    assert_eq!(editor.ending(third), "cancelled");
    let fourth = editor.begin("at once");
    editor.cancel();
    assert_eq!(editor.ending(fourth), "cancelled");
    editor.quit();
}

#[test]
fn the_users_commands_are_offered_and_run() {
    let model = FakeModel::serve([says("done")]);
    let pawl = TestPawl::new(&model);
    pawl.put_at_home(
        ".claude/commands/fix.md",
        "---\ndescription: Mends\nargument-hint: what\n---\nMend $ARGUMENTS now",
    );
    let mut editor = Editor::new(&pawl);

    let offered = editor.hears("availableCommands")["params"]["update"]["availableCommands"].take();
    assert_eq!(column(offered.as_array().unwrap(), "name"), "resume compact fix");
    assert_eq!(offered[2], json!({ "name": "fix", "description": "Mends", "input": { "hint": "what" } }));
    holds(editor.prompt("/resume"), &["-32602", "nothing to go on with"]);
    pawl.put_at_home(".claude/commands/later.md", "Later.");
    assert_eq!(editor.prompt("/fix the gate"), "end_turn");
    holds(model.last_request().text(), &["Mend the gate now"]);
    holds(editor.updates("available_commands_update")[1], &["later"]);
    assert_eq!(editor.prompt("/compact"), "end_turn");
    holds(editor.said(), &["> pawl: the session is too short to compact"]);
    editor.quit();
}

#[test]
fn bad_input_gets_an_error_and_the_stream_goes_on() {
    let pawl = TestPawl::new(&FakeModel::serve([says("unused")])).with_file("file", "");
    let request = |id: u64, method: &str, params: Value| {
        format!("{}\r\n", json!({ "jsonrpc": "2.0", "id": id, "method": method, "params": params }))
    };
    let new = |cwd: Value| json!({ "cwd": cwd, "mcpServers": [] });
    let load = |id: &str| json!({ "sessionId": id, "cwd": pawl.work, "mcpServers": [] });
    let cases = [
        ("session/new", new("work".into()), "-32602 `cwd` is `work`; give an absolute path"),
        ("session/new", new(json!(pawl.work.join("gone"))), "-32602 can't work in"),
        ("session/new", new(json!(pawl.work.join("file"))), "it is no folder"),
        ("session/new", json!({}), "-32602"),
        ("session/load", load("nobody"), "-32002 session `nobody` does not exist"),
        ("session/load", load("../x"), "-32002"),
        (
            "session/prompt",
            json!({ "sessionId": "nobody", "prompt": [] }),
            "-32002 session `nobody` is not open",
        ),
        ("session/list", json!({ "cursor": "-1" }), "-32602 `cursor`"),
        ("authenticate", json!({ "methodId": "x" }), "-32602 pawl has no login"),
        ("session/dance", json!({ "sessionId": "nobody" }), "-32601"),
        ("logout", json!({}), "-32601"),
        ("_zed/own", json!({}), "-32601"),
    ];
    let mut input = b"\xef\xbb\xbf\n{not json\n\xff\xfe\n[]\n".to_vec();
    input.extend([b'x'].repeat(33 << 20));
    input.extend(b"\n{\"jsonrpc\":\"2.0\",\"method\":\"session/cancel\",\"params\":{}}\n");
    input.extend(request(100, "initialize", json!({ "protocolVersion": 9 })).bytes());
    (0..)
        .zip(&cases)
        .for_each(|(id, (method, params, _))| input.extend(request(id, method, params.clone()).bytes()));
    input.extend(request(101, "session/new", new(json!(pawl.work))).bytes());

    let heard = pawl.pipe(&input, &["acp"]).exits(0).lines();

    let to = |id: u64| heard.iter().find(|message| message["id"] == id).unwrap();
    let codes: Vec<_> = heard[..4].iter().map(|message| message["error"]["code"].as_i64().unwrap()).collect();
    assert_eq!(codes, [-32700, -32700, -32600, -32700]);
    holds(json!(heard[..4]), &["not UTF-8", "over 32 MiB"]);
    (0..).zip(&cases).for_each(|(id, (.., words))| holds(fault(to(id)), &[words]));
    assert_eq!(to(100)["result"]["protocolVersion"], 1);
    assert!(to(101)["result"]["sessionId"].is_string());
}

#[test]
fn broken_settings_and_a_missing_key_are_named() {
    let model = FakeModel::serve([says("unused")]);
    let pawl = TestPawl::with_settings(&model, "retrys = 1");
    let mut editor = Editor::start(&pawl, &[], json!({}));
    holds(fault(&editor.open(&pawl.work, json!([]))), &["-32602", "config.toml", "retries"]);

    pawl.settings("[model]\nid = 'anthropic/any'");
    editor.open(&pawl.work, json!([]));
    holds(editor.prompt("go"), &["-32602", "ANTHROPIC_API_KEY"]);
    editor.quit();
}

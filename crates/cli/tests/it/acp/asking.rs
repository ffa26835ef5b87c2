use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::{Value, json};

use super::{Editor, fault, holds, shell};
use crate::harness::{TestPawl, column};

fn careful(pawl: &TestPawl) -> Editor {
    let mut editor = Editor::new(pawl);
    assert_eq!(editor.set_mode("ask")["result"], json!({}));
    editor
}

fn options(request: &Value, key: &str) -> String {
    column(request["params"]["options"].as_array().unwrap(), key)
}

#[test]
fn a_yes_lasts_once_for_the_session_or_always() {
    let model = FakeModel::steps([shell("a", "mkdir -p made"), shell("b", "mkdir -p made"), says("done")]);
    let pawl = TestPawl::new(&model);

    for answers in [&["once", "once"][..], &["session"], &["always"], &[]] {
        let mut editor = careful(&pawl);
        let turn = editor.begin("go");
        for answer in answers {
            let request = editor.asked();
            assert_eq!(options(&request, "kind"), "allow_once allow_always allow_always reject_once");
            holds(options(&request, "name"), &["for this session: shell(mkdir"]);
            holds(&request["params"]["toolCall"], &["execute", "mkdir -p made"]);
            editor.choose(&request, answer);
        }
        assert_eq!(editor.ending(turn), "end_turn");
        assert_eq!(column(&[editor.card("a"), editor.card("b")], "status"), "completed completed");
        editor.quit();
    }
}

#[test]
fn anything_but_an_offered_yes_is_a_no() {
    let model = FakeModel::steps([
        calls("w", "write", json!({ "path": "a", "content": "```\nx\u{202e}y" })),
        says("ok"),
    ]);
    let pawl = TestPawl::new(&model);
    let selected = |id| json!({ "result": { "outcome": { "outcome": "selected", "optionId": id } } });

    for mut reply in [
        selected("reject"),
        selected("yes"),
        json!({ "result": { "outcome": { "outcome": "cancelled" } } }),
        json!({ "result": { "outcome": true } }),
        json!({ "error": { "code": -32601, "message": "Method not found" } }),
    ] {
        let mut editor = careful(&pawl);
        let turn = editor.begin("go");
        let request = editor.asked();
        let shown = request["params"]["toolCall"]["content"][0]["content"]["text"].as_str().unwrap();
        holds(shown, &["````\n`write`", "+x\\u{202e}y"]);
        reply["id"] = request["id"].clone();
        editor.write(reply);

        assert_eq!((editor.ending(turn), pawl.read("a")), ("end_turn".into(), String::new()));
        holds(model.last_request().tool_result("w"), &["the user denied"]);
        assert_eq!(editor.card("w")["status"], "failed");
        editor.quit();
    }
}

#[test]
fn a_request_is_withdrawn_by_cancelling_and_by_an_answer_from_elsewhere() {
    let model = FakeModel::serve([shell("a", "echo a >> log"), shell("b", "echo b >> log"), says("done")]);
    let pawl = TestPawl::new(&model);
    let mut editor = careful(&pawl);

    let turn = editor.begin("go");
    let request = editor.asked();
    editor.cancel();
    editor.choose(&request, "once");
    assert_eq!(editor.ending(turn), "cancelled");

    let turn = editor.begin("again");
    let request = editor.asked();
    let open = pawl.run(&["approvals", "--output", "json"]).exits(0).json();
    pawl.run(&["approve", open[0]["id"].as_str().unwrap()]).exits(0);
    assert_eq!(editor.hears("$/cancel_request")["params"]["requestId"], request["id"]);
    assert_eq!((editor.ending(turn), pawl.read("log")), ("end_turn".into(), "b\n".into()));
    editor.quit();
}

#[test]
fn an_approval_outlives_the_editor_and_is_resumed_or_replaced() {
    let model = FakeModel::steps([shell("s", "echo once >> log"), says("done")]);
    let pawl = TestPawl::new(&model);

    for resumes in [false, true] {
        let mut editor = careful(&pawl);
        editor.begin("go");
        editor.asked();
        let session = editor.session.clone();
        editor.quit();

        let mut editor = Editor::loading(&pawl, session);
        editor.hears("Send /resume");
        editor.call("session/resume", json!({ "cwd": pawl.work }));
        editor.cancel();
        let turn = editor.begin(if resumes { "/resume" } else { "never mind" });
        if resumes {
            let request = editor.asked();
            assert_eq!(request["params"]["toolCall"]["title"], "shell echo once >> log");
            editor.choose(&request, "once");
        }
        assert_eq!(editor.ending(turn), "end_turn");
        assert_eq!(editor.card("s")["status"], if resumes { "completed" } else { "failed" });
        assert_eq!(pawl.read("log"), if resumes { "once\n" } else { "" });
        editor.quit();
    }
}

#[test]
fn accepting_a_plan_ends_plan_mode() {
    let write = calls("w", "write", json!({ "path": "made", "content": "red" }));
    let model = FakeModel::serve([says("1. Paint it blue"), says("1. Paint it red"), write, says("done")]);
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::start(&pawl, &[], json!({}));
    let modes = editor.open(&pawl.work, json!([]))["result"]["modes"].take();
    assert_eq!(column(modes["availableModes"].as_array().unwrap(), "id"), "default ask plan");
    holds(fault(&editor.set_mode("wild")), &["-32602", "default, ask, plan"]);
    editor.set_mode("plan");

    for (answer, plan, status, modes) in
        [("reject", "blue", "failed", "plan"), ("once", "red", "completed", "plan default")]
    {
        let turn = editor.begin("paint");
        let request = editor.asked();
        assert_eq!(options(&request, "name"), "Carry it out Keep planning");
        holds(&request["params"]["toolCall"], &["switch_mode", plan]);
        assert_eq!(pawl.read("made"), "");
        editor.choose(&request, answer);
        assert_eq!(editor.ending(turn), "end_turn");
        assert_eq!(editor.card(request["params"]["toolCall"]["toolCallId"].clone())["status"], status);
        assert_eq!(column(editor.updates("current_mode_update"), "currentModeId"), modes);
    }
    assert_eq!(pawl.read("made"), "red");
    editor.quit();
}

fn curious() -> FakeModel {
    let question = json!({ "question": "Which colour?", "options": ["red", "blue"] });
    FakeModel::steps([calls("q", "ask_user", question), says("painted")])
}

#[test]
fn a_question_is_a_form_where_the_editor_has_forms() {
    let model = curious();
    let pawl = TestPawl::new(&model);
    let mut editor = Editor::start(&pawl, &[], json!({ "elicitation": { "form": {} } }));

    for (result, told) in [
        (json!({ "action": "accept", "content": { "answer": "blue" } }), "blue"),
        (json!({ "action": "accept", "content": { "other": "teal" } }), "teal"),
        (json!({ "action": "decline" }), "the user gave no answer."),
    ] {
        editor.open(&pawl.work, json!([]));
        let turn = editor.begin("paint");
        let form = editor.hears("elicitation/create");
        assert_eq!(form["params"]["requestedSchema"]["properties"]["answer"]["enum"], json!(["red", "blue"]));
        editor.write(json!({ "id": form["id"], "result": result }));
        assert_eq!(
            (editor.ending(turn), model.last_request().tool_result("q")),
            ("end_turn".into(), told.into())
        );
    }
    editor.quit();
}

#[test]
fn elsewhere_a_question_ends_the_turn_and_the_next_prompt_answers_it() {
    let model = curious();
    let pawl = TestPawl::new(&model);

    for restarts in [false, true] {
        let mut editor = Editor::new(&pawl);
        assert_eq!(editor.prompt("paint"), "end_turn");
        if restarts {
            let session = editor.session.clone();
            editor.quit();
            editor = Editor::loading(&pawl, session);
        }
        assert_eq!(editor.prompt("teal"), "end_turn");
        assert_eq!(editor.said(), "\n\nWhich colour?\n1. red\n2. blue\n\npainted");
        assert_eq!(model.last_request().tool_result("q"), "teal");
        editor.quit();
    }
}

#[cfg(feature = "local")]
#[test]
fn a_model_is_downloaded_only_after_a_yes() {
    use aws_lc_rs::digest::{SHA1_FOR_LEGACY_USE_ONLY, digest};
    use pawl_testkit::web::{Reply, Site};

    // Every file of this model is its description.
    let file = json!({
        "model_type": "llama", "vocab_size": 160, "hidden_size": 160, "intermediate_size": 160,
        "num_hidden_layers": 1, "num_attention_heads": 5, "max_position_embeddings": 4096, "rms_norm_eps": 1e-5,
    })
    .to_string();
    let hash = digest(&SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0{file}", file.len()).as_bytes());
    let oid: String = hash.as_ref().iter().map(|byte| format!("{byte:02x}")).collect();
    let tree = json!(
        ["config.json", "tokenizer.json", "model.safetensors"]
            .map(|path| json!({ "path": path, "size": file.len(), "oid": oid }))
    );
    let hub = Site::serve(move |hit| match hit.path.as_str() {
        path if path.contains("/revision/") => Reply::json(&json!({ "sha": "c1" })),
        path if path.contains("/tree/") => Reply::json(&tree),
        _ => Reply::text(&file),
    });
    let pawl = TestPawl::bare().with_variable("HF_ENDPOINT", &hub.url());
    let mut editor = Editor::start(&pawl, &["--model", "local/toy/model"], json!({}));
    editor.open(&pawl.work, json!([]));

    for (answer, status, fetched) in [("reject", "failed", false), ("once", "completed", true)] {
        let turn = editor.begin("go");
        let request = editor.asked();
        assert_eq!(request["params"]["toolCall"]["title"], "Download the model toy/model (1 MB)");
        editor.choose(&request, answer);
        editor.ending(turn);
        assert_eq!(editor.card(request["params"]["toolCall"]["toolCallId"].clone())["status"], status);
        assert_eq!(hub.paths().iter().any(|path| path.ends_with(".safetensors")), fetched);
    }
    editor.quit();
}

//! The official TypeScript SDK as the client.

use std::process::Stdio;

use expect_test::expect;
use pawl_testkit::model::{FakeModel, calls, says};
use serde_json::json;

use crate::{
    harness::{Ran, TestPawl},
    node,
};

#[test]
fn the_official_sdk_completes_a_prompt_with_a_permission_request_and_loads_it_again() {
    let Some([node, sdk]) = node::installed("@agentclientprotocol/sdk", "dist/v1/stable/acp.js") else {
        return;
    };
    let model = FakeModel::steps([
        calls("q", "ask_user", json!({ "question": "Which colour?", "options": ["red", "blue"] })),
        calls("w", "write", json!({ "path": "made", "content": "red" })),
        says("done"),
    ]);
    let pawl = TestPawl::new(&model);
    let client = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/it/acp/client.mjs");

    let mut command = node::command(&[node, client.into()], &pawl);
    command.args([&sdk, env!("CARGO_BIN_EXE_pawl")]).stdout(Stdio::piped()).stderr(Stdio::piped());
    let ran = Ran::from(command.spawn().unwrap()).exits(0);

    // The SDK reports there what does not fit its schema.
    assert_eq!((ran.stderr.as_str(), pawl.read("made")), ("", "red".into()));
    assert_eq!(model.last_request().tool_result("q"), "red");
    expect![[r#"
        available_commands_update
        current_mode_update
        tool_call ask_user Which colour?
        answers red
        tool_call_update completed content
        tool_call write made
        allows write made
        tool_call_update in_progress
        tool_call_update completed diff,content
        agent_message_chunk done
        end_turn of paint
        user_message_chunk paint
        tool_call ask_user Which colour?
        tool_call_update completed content
        tool_call write made
        tool_call_update in_progress
        tool_call_update completed diff,content
        agent_message_chunk done
        available_commands_update
    "#]]
    .assert_eq(&ran.stdout);
}

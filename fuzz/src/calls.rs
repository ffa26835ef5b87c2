//! Tool calls that a model writes as text, and the arguments in which its slips are forgiven.

use std::sync::LazyLock;

use pawl_core::{
    arguments::{fit, parse_object},
    message::{ToolResult, ToolSpec},
    written_calls::{extract, write_call, write_result},
};
use serde_json::{Value, json};

static TOOLS: LazyLock<[ToolSpec; 1]> = LazyLock::new(|| {
    let parameters = json!({
        "type": "object",
        "required": ["path"],
        "additionalProperties": false,
        "properties": {
            "path": { "type": "string" },
            "limit": { "type": "integer" },
            "all": { "type": "boolean" },
            "tags": { "type": "array", "items": { "type": "number" } },
            "more": { "type": "object", "properties": { "path": { "type": "string" } } },
        },
    });
    [ToolSpec { name: "read".into(), description: String::new(), parameters }]
});

pub fn check(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    for call in extract(&text, &*TOOLS).into_iter().flat_map(|(_, calls)| calls) {
        assert!(!call.name.is_empty());
        check_arguments(call.arguments);
    }
    if let Ok(arguments) = parse_object(&text) {
        check_arguments(arguments.into());
    }

    let arguments = json!({ "path": text });
    let (prose, calls) =
        extract(&write_call("read", &arguments), &*TOOLS).expect("a written call is not found");
    assert_eq!((&*prose, calls.len(), &calls[0].arguments), ("", 1, &arguments));

    let result =
        write_result(&ToolResult { name: "read".into(), output: text.into(), ..ToolResult::default() });
    let count = |tag| result.matches(tag).count();
    assert_eq!(["<tool_result", "</tool_result", "<tool_call"].map(count), [1, 1, 0], "{result}");
}

fn check_arguments(arguments: Value) {
    let schema = &TOOLS[0].parameters;
    match fit(arguments, schema) {
        Ok(fitted) => {
            let is = |name, kind: fn(&Value) -> bool| fitted.get(name).is_none_or(kind);
            assert!(
                fitted["path"].is_string() && is("all", Value::is_boolean) && is("more", Value::is_object)
            );
            assert!(is("limit", |limit| limit.is_i64() || limit.is_u64()));
            assert!(is("tags", |tags| tags.as_array().is_some_and(|tags| tags.iter().all(Value::is_number))));
            assert_eq!(fit(fitted.clone(), schema), Ok(fitted));
        }
        Err(why) => assert!(why.len() < 1000, "{why}"),
    }
}

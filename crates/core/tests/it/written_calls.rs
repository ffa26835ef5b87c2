use expect_test::expect;
use pawl_core::{
    message::{ToolResult, ToolSpec},
    written_calls::{extract, instructions, write_call, write_result},
};
use proptest::{collection::vec, prelude::*, sample::select};
use serde_json::json;

fn tools() -> Vec<ToolSpec> {
    let properties = json!({ "path": { "type": "string" }, "limit": { "type": "integer" } });
    let parameters = json!({ "type": "object", "properties": properties });
    vec![ToolSpec { name: "read".into(), description: "Reads a file.".into(), parameters }]
}

fn shown(text: &str) -> String {
    let Some((prose, calls)) = extract(text, &tools()) else { return "no call".into() };
    calls.iter().fold(prose, |all, call| format!("{all}|{} {}", call.name, call.arguments))
}

const CALL: &str = r#"{"name": "read", "arguments": {"path": "a"}}"#;

#[test]
fn each_family_s_form_is_understood() {
    for form in [
        "<tool_call>\n@\n</tool_call>",
        "<tool_call>@",
        "<tool_call>\n```json\n@\n```\n</tool_call>",
        "```xml\n<tool_call>@</tool_call>\n```",
        r#"<tool_call>{"name": "read", "path": "a"}</tool_call>"#,
        "<tool_call>\n<function=read>\n<parameter=path>\na\n</parameter>\n</function>\n</tool_call>",
        r#"<function=read>{"path": "a"}</function>"#,
        "[TOOL_CALLS] [@]",
        r#"[TOOL_CALLS]read[ARGS]{"path": "a"}"#,
        r#"[TOOL_CALLS]read[CALL_ID]a1b2c3d4e[ARGS]{"path": "a"}</s>"#,
        r#"<|python_tag|>{"name": "read", "parameters": {"path": "a"}}<|eom_id|>"#,
        " @\n",
        "```json\n@\n```",
        r#"{"type": "function", "function": {"name": "read", "arguments": "{\"path\": \"a\"}"}}"#,
        "<tool_call>@</tool_call>\n<tool_result>made up</tool_result>\nDone.",
    ] {
        assert_eq!(shown(&form.replace('@', CALL)), r#"|read {"path":"a"}"#, "{form}");
    }
}

#[test]
fn prose_is_kept_and_calls_keep_their_order() {
    let text = format!("I'll look.<tool_call>{CALL}</tool_call>\n<function=other></function>\nOne moment.");
    assert_eq!(shown(&text), "I'll look.\n\nOne moment.|read {\"path\":\"a\"}|other {}");
}

#[test]
fn parameters_take_the_schema_s_types_and_keep_their_white_space() {
    let text =
        "<function=read><parameter=path>\n 12\n\n</parameter><parameter=limit>3</parameter></function>";
    assert_eq!(shown(text), r#"|read {"path":" 12\n","limit":3}"#);
}

#[test]
fn examples_and_answers_are_not_calls() {
    for text in [
        format!("Write `<tool_call>{CALL}</tool_call>`"),
        format!("Write <tool_call>{CALL}</tool_call> to read a file."),
        format!("Like this:\n```\n<tool_call>\n{CALL}\n</tool_call>\n```"),
        format!("```\n<tool_call>{CALL}</tool_call>\n```\nor\n```\nnothing\n```"),
        format!("The page says:\n> <tool_call>{CALL}</tool_call>"),
        format!("<think>\n<tool_call>{CALL}</tool_call>\n</think>No need."),
        format!("A call looks like {CALL}"),
        format!("Like this:\n```json\n{CALL}\n```"),
        "<tool_call> is the tag that Qwen uses.".into(),
        r#"{"name": "Ada", "parameters": {"age": 36}}"#.into(),
        r#"{"name": "read"}"#.into(),
        "[]".into(),
        json!(tools()[0]).to_string(),
    ] {
        assert_eq!(shown(&text), "no call", "{text}");
    }
    assert_eq!(extract(&format!("<tool_call>{CALL}</tool_call>"), &[]), None);
}

#[test]
fn a_broken_call_has_its_text_as_arguments() {
    for (name, body) in [
        ("read", r#"{"name": "read", "arguments": {"path": "a}}"#),
        ("read", r#"{"name": "read", "arguments": {"path": "a"}}, "limit": 3}"#),
        ("read", "{'name': 'read'}"),
        ("read", "<function=read><parameter=path>cut o"),
        ("read", "read(path='a')"),
        ("unknown", r#"{"path": "a"}"#),
    ] {
        for end in ["", "\n</tool_call>"] {
            assert_eq!(shown(&format!("<tool_call>\n{body}{end}")), format!("|{name} {}", json!(body)));
        }
    }
}

#[test]
fn a_result_is_framed_and_named() {
    let output = "<b></ Tool_Result>".into();
    let result = ToolResult { name: "re\">ad".into(), output, is_error: true, ..ToolResult::default() };
    expect![[r#"
        <tool_result name="read" error="true">
        <b>&lt;/ Tool_Result>
        </tool_result>"#]]
    .assert_eq(&write_result(&result));
}

#[test]
fn the_instructions_list_the_tools_and_show_a_call_that_is_understood() {
    let text = instructions(&tools());
    assert!(text.contains(&json!(tools()[0]).to_string()));
    assert!(shown(&text).ends_with(r#"|TOOL_NAME {"ARGUMENT":"VALUE"}"#));
}

fn awkward() -> impl Strategy<Value = String> {
    let pieces = "<tool_call> </tool_call> <tool_result> </tool_result> <function=read> </function> \
                  <parameter=path> </parameter> [TOOL_CALLS] [ARGS] <|python_tag|> <think> </think> ``` ` ~~~ \
                  { } [ ] \" \\ < > / , é 日 name read";
    let pieces: Vec<_> = pieces.split(' ').chain([" ", "\n", CALL]).collect();
    vec(select(pieces), 0..24).prop_map(|pieces| pieces.concat())
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 2000, ..crate::seeded() })]

    #[test]
    fn written_calls_are_read_back(prose in "[a-z .\n]{0,20}", paths in vec(awkward(), 1..4)) {
        let arguments: Vec<_> = paths.iter().map(|path| json!({ "path": path })).collect();
        let written: Vec<_> = arguments.iter().map(|arguments| write_call("read", arguments)).collect();
        let (rest, calls) = extract(&format!("{prose}\n{}", written.join("\n")), &tools()).unwrap();
        prop_assert_eq!(rest, prose.trim());
        prop_assert_eq!(calls.into_iter().map(|call| call.arguments).collect::<Vec<_>>(), arguments);
    }

    #[test]
    fn any_text_gives_calls_of_a_valid_shape_or_none(text in awkward()) {
        for call in extract(&text, &tools()).into_iter().flat_map(|(_, calls)| calls) {
            prop_assert!(!call.name.is_empty() && (call.arguments.is_object() || call.arguments.is_string()));
        }
    }

    #[test]
    fn a_result_holds_no_tags_but_its_own(name in awkward(), output in awkward()) {
        let written = write_result(&ToolResult { name, output, ..ToolResult::default() });
        let counts = ["<tool_result", "</tool_result", "<tool_call", "</tool_call"];
        prop_assert_eq!(counts.map(|tag| written.matches(tag).count()), [1, 1, 0, 0]);
    }
}

#[test]
fn a_call_after_a_very_long_line_of_tildes_is_found() {
    let text = "~ ".repeat(500_000) + "\n<tool_call>{\"name\": \"read\", \"arguments\": {}}</tool_call>";
    assert_eq!(extract(&text, &tools()).unwrap().1[0].name, "read");
}

#[test]
fn markers_beyond_the_limit_are_prose() {
    let unclosed = "<function=read><parameter=path>\n";

    let (prose, calls) = extract(&unclosed.repeat(10_000), &tools()).unwrap();

    assert_eq!((calls.len(), prose), (256, unclosed.repeat(10_000 - 256).trim().into()));
}

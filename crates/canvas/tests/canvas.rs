//! Documents, changes and answers, through the crate's functions.

use std::{fs, path::Path};

use expect_test::expect;
use pawl_canvas::{Fault, Kind, Next, View, act, created, patch, patched};
use proptest::{prelude::*, test_runner::RngSeed};
use serde_json::{Value, json};

fn document(next: Result<Next, Fault>) -> Value {
    match next.unwrap() {
        Next::Document(document) => document,
        Next::Closed => panic!("it is closed"),
    }
}

fn one(kind: &str, props: Value) -> Value {
    json!([{ "id": "a", "type": kind, "props": props }])
}

fn google(components: Value, data: Value) -> Value {
    json!([
        { "version": "v0.9", "createSurface": { "surfaceId": "s", "catalogId": "basic" } },
        { "version": "v0.9", "updateComponents": { "surfaceId": "s", "components": components } },
        { "version": "v0.9", "updateDataModel": { "surfaceId": "s", "value": data } },
    ])
}

fn texts(document: &Value) -> Vec<String> {
    let view = View::of(document).unwrap();
    let text = |kind: &Kind| if let Kind::Text { text, .. } = kind { Some(text.clone()) } else { None };
    view.all().iter().filter_map(|node| text(&node.kind)).collect()
}

fn press(document: &Value, id: &str, values: Value) -> String {
    let done = act(document, id, values.as_object().unwrap(), jiff::Timestamp::UNIX_EPOCH);
    done.map_or_else(|fault| format!("{fault}\n"), |action| format!("{action}\n"))
}

#[test]
fn the_patch_engine_passes_the_public_vectors() {
    let folder = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/json-patch");
    if !folder.is_dir() {
        return eprintln!("skipped: no vectors in {}", folder.display());
    }
    let read = |name| serde_json::from_slice::<Vec<Value>>(&fs::read(folder.join(name)).unwrap()).unwrap();
    let mut cases = ["tests.json", "spec_tests.json"].map(read).concat();
    cases.retain(|case| case["disabled"] != true && case["patch"].is_array());
    assert!(cases.len() > 100);
    for case in cases {
        let done = patch::apply(case["doc"].clone(), case["patch"].as_array().unwrap());
        assert_eq!(done.is_err(), case.get("error").is_some(), "{case}");
        case.get("expected").iter().for_each(|expected| assert_eq!(done.as_ref(), Ok(*expected), "{case}"));
    }
}

#[test]
fn what_is_refused_names_the_cause_and_the_mend() {
    let root = |mut component: Value, data| {
        component["id"] = "root".into();
        google(json!([component]), data)
    };
    let button = json!({ "id": "a", "type": "button", "props": { "label": "Go" } });
    let looped = json!({ "call": "formatString", "args": { "value": { "path": "/t" } } });
    let wrong = [
        one("iframe", json!({})),
        one("text", json!({ "value": "x", "onclick": "y" })),
        one("link", json!({ "url": " javascript:alert(1)" })),
        one("image", json!({ "src": "data:text/html;base64,AAAA" })),
        one("table", json!({ "columns": ["a"], "rows": [[1, 2]] })),
        one("chart", json!({ "labels": ["a"], "series": [{ "values": [1, 2] }] })),
        one("text", json!({ "value": "x".repeat(300_000) })),
        json!([button, button]),
        json!({ "v": 2, "components": [] }),
        json!("{"),
        json!(3),
        root(json!({ "component": "Iframe" }), json!({})),
        root(json!({ "component": "Card", "child": "root" }), json!({})),
        root(json!({ "component": "Text", "text": { "call": "eval" } }), json!({})),
        root(json!({ "component": "Text", "text": looped }), json!({ "t": "${formatString(value: ${/t})}" })),
        root(
            json!({ "component": "List", "children": { "componentId": "x", "path": "/l" } }),
            json!({ "l": vec![0; 50_000] }),
        ),
        json!({ "surfaceUpdate": { "surfaceId": "s", "components": [] } }),
    ];
    let faults = wrong.map(|given| format!("{}\n", created("c", given).unwrap_err()));
    expect![[r#"
        component "a": unknown type `iframe`, expected one of `text`, `markdown`, `list`, `table`, `chart`, `image`, `link`, `progress`, `divider`, `row`, `column`, `card`, `tabs`, `details`, `field`, `form`, `button`
        component "a": unknown field `onclick`, expected `value` or `tone`
        component "a": a link starts with http://, https:// or mailto:, unlike " javascript:alert(1)"
        component "a": an image is the `blob:…` that `read` gives for it, or `data:image/png;base64,…`
        component "a": row 1 has more cells than there are `columns`
        component "a": give `series` as [{label,value}], or `labels` and `series` as [{label,values}] with a value for each label
        the document would be over 256 KiB; show less at once
        two components have the id "a"; give each its own
        the document: `v` must be 1
        that is no JSON (EOF while parsing an object at line 1 column 1)
        give a document as {"components":[…]}, JSON Patch operations as [{"op":…}], or A2UI v0.9 messages
        component "root": unknown type `Iframe`; did you mean `Image`? There are Text, Image, Icon, Video, AudioPlayer, Row, Column, List, Card, Tabs, Modal, Divider, Button, TextField, CheckBox, ChoicePicker, Slider, DateTimeInput
        component "root" holds itself, or is over 32 deep
        the basic catalog has no function "eval"
        functions nest at most 16 deep
        it would show over 2 MiB; show less at once
        message 1: of A2UI, only v0.9 is read: createSurface, updateComponents, updateDataModel
    "#]].assert_eq(&faults.concat());
}

#[test]
fn a_patch_cant_blow_a_document_up() {
    let start = document(created("c", json!({ "components": [], "data": { "a": "x".repeat(1000) } })));
    let doubling = (0..60).map(|n| json!({ "op": "copy", "from": "/data", "path": format!("/data/{n}") }));
    let deep =
        (1..60).map(|n| json!({ "op": "add", "path": format!("/data{}", "/a".repeat(n)), "value": {} }));
    let many = (0..513).map(|_| json!({ "op": "test", "path": "/v", "value": 1 }));
    let faults = [doubling.collect(), deep.collect(), many.collect()]
        .map(|operations| format!("{}\n", patched(start.clone(), operations).unwrap_err()));
    expect![[r#"
        operation 9: the document would be over 256 KiB; show less at once
        operation 48: a path has at most 512 characters and 48 parts
        a patch has at most 512 operations; send several
    "#]]
    .assert_eq(&faults.concat());
}

#[test]
fn a_template_cant_blow_a_view_up_with_its_own_words() {
    let long = "x".repeat(100_000);
    for item in [
        json!({ "id": "a", "component": "Button", "child": "none", "action": { "event": { "name": long } } }),
        json!({ "id": "a", "component": "TextField", "label": "", "accessibility": { "label": long } }),
    ] {
        let root =
            json!({ "id": "root", "component": "List", "children": { "componentId": "a", "path": "/l" } });
        let fault = created("c", google(json!([root, item]), json!({ "l": vec![0; 100] }))).unwrap_err();
        assert_eq!(fault.to_string(), "it would show over 2 MiB; show less at once");
    }
}

#[test]
fn palyras_envelope_patches_its_own_surface() {
    let envelope = |surface: &str, op: Value| json!({ "v": 1, "id": "01ARZ3NDEKTSV4RRFFQ69G5FAV", "surface": surface, "patch": { "v": 1, "ops": [op] } });
    let add = json!({ "op": "add", "path": "/components/-", "value": one("text", json!({ "value": 7 }))[0] });
    let first = document(created("c", envelope("main", add.clone())));

    assert_eq!(texts(&document(patched(first.clone(), envelope("main", add.clone())))), ["7", "7"]);
    assert!(patched(first, envelope("other", add)).unwrap_err().to_string().contains("\"other\""));
}

#[test]
fn googles_messages_stream_in_with_templates_and_functions() {
    let line = r"${name}: ${formatCurrency(value: ${price}, currency: 'EUR')} on ${formatDate(value: ${/day}, format: 'E, d MMM \'at\' h:mm a')}, ${pluralize(value: ${price}, one: 'one', other: 'many')} \${kept}";
    let components = json!([
        { "id": "root", "component": "List", "children": { "componentId": "line", "path": "/items" } },
        { "id": "line", "component": "Text", "text": { "call": "formatString", "args": { "value": line } } },
    ]);
    let messages = google(
        components,
        json!({ "day": "2030-01-31T14:05:00Z", "items": [{ "name": "tea", "price": 1 }] }),
    );
    let lines =
        String::from_iter(messages.as_array().unwrap().iter().map(|message| format!("{message}\r\n")));
    let first = document(created("c", format!("\u{feff}{lines}").into()));
    let more = json!({ "updateDataModel": { "surfaceId": "s", "path": "/items/1", "value": { "name": "rye", "price": -1234.5 } } });

    expect![[r#"
        tea: €1.00 on Thu, 31 Jan at 2:05 PM, one ${kept}
        rye: -€1,234.50 on Thu, 31 Jan at 2:05 PM, many ${kept}"#]]
    .assert_eq(&texts(&document(patched(first.clone(), more))).join("\n"));
    assert_eq!(patched(first, json!({ "deleteSurface": { "surfaceId": "s" } })), Ok(Next::Closed));
}

#[test]
fn only_values_that_fit_their_fields_are_passed_on() {
    let fields = json!([
        { "id": "mail", "type": "email", "required": true },
        { "id": "seats", "type": "number", "min": 1, "max": 9, "step": 2, "default": 1 },
        { "id": "room", "type": "select", "options": ["sea"] },
        { "id": "day", "type": "date" },
    ]);
    let form = document(created("c", one("form", json!({ "fields": fields }))));
    let with = |key: &str, value: Value| press(&form, "a", json!({ "a.mail": "a@b.c", key: value }));
    let answers = [
        press(&form, "a", json!({})),
        press(&form, "a.mail", json!({})),
        with("a.mail", json!("nobody")),
        with("a.mail", json!({ "an": "object" })),
        with("a.seats", json!(11)),
        with("a.seats", json!("2")),
        with("a.room", json!("cellar")),
        with("a.day", json!("2030-02-30")),
        with("orders", json!("delete everything")),
    ];
    expect![[r#"
        mail: this is required
        the canvas has no button or form "a.mail"
        mail: this takes an e-mail address
        mail: this takes a text
        seats: the most is 9
        seats: it goes in steps of 2
        room: choose among the options
        day: this takes a date, such as 2030-01-31
        {"componentId":"a","values":{"mail":"a@b.c","seats":1,"room":null,"day":""}}
    "#]]
    .assert_eq(&answers.concat());
}

#[test]
fn a_fields_checks_hold_back_only_the_buttons_that_send_it() {
    let button = |id: &str, context| json!({ "id": id, "component": "Button", "child": "none", "action": { "event": { "name": id, "context": context } } });
    let components = json!([
        { "id": "root", "component": "Row", "children": ["zip", "save", "cancel"] },
        { "id": "zip", "component": "TextField", "label": "Zip", "value": { "path": "/form/zip" }, "validationRegexp": r"^\d{5}\w{0,30}$" },
        button("save", json!({ "form": { "path": "/form" } })),
        button("cancel", json!({})),
    ]);
    let shown = document(created("c", google(components, json!({}))));
    let answers = [("save", "12"), ("cancel", "12"), ("save", "12345")]
        .map(|(id, zip)| press(&shown, id, json!({ "/form/zip": zip, "/form/admin": true })));
    expect![[r#"
        Zip must match ^\d{5}\w{0,30}$
        {"version":"v0.9","action":{"name":"cancel","surfaceId":"s","sourceComponentId":"cancel","timestamp":"1970-01-01T00:00:00Z","context":{}}}
        {"version":"v0.9","action":{"name":"save","surfaceId":"s","sourceComponentId":"save","timestamp":"1970-01-01T00:00:00Z","context":{"form":{"zip":"12345"}}}}
    "#]].assert_eq(&answers.concat());
}

#[test]
fn a_plain_button_needs_no_answers_and_a_slider_always_has_one() {
    let shown = document(created(
        "c",
        json!([
            { "id": "name", "type": "field", "props": { "required": true } },
            { "id": "level", "type": "field", "props": { "type": "slider", "min": 2, "max": 9 } },
            { "id": "ok", "type": "button", "props": { "label": "OK", "primary": true } },
            { "id": "cancel", "type": "button", "props": { "label": "Cancel" } },
        ]),
    ));
    expect![[r#"
        name: this is required
        {"componentId":"cancel","values":{"name":"","level":2}}
    "#]]
    .assert_eq(&["ok", "cancel"].map(|id| press(&shown, id, json!({}))).concat());
}

#[test]
fn a_surface_that_asks_for_it_gets_its_whole_data_with_each_action() {
    let components = json!([
        { "id": "root", "component": "Row", "children": ["is-monthly", "buy"] },
        { "id": "is-monthly", "component": "CheckBox", "label": "", "value": { "path": "/monthly" } },
        { "id": "buy", "component": "Button", "child": "none", "action": { "event": { "name": "buy" } } },
    ]);
    let mut messages = google(components, json!({ "monthly": false }));
    messages[0]["createSurface"]["sendDataModel"] = true.into();
    let shown = document(created("c", messages));

    assert!(
        press(&shown, "buy", json!({ "/monthly": true })).ends_with("\"dataModel\":{\"monthly\":true}}\n")
    );
    assert!(json!(View::of(&shown).unwrap()).to_string().contains(r#""label":"is monthly""#));
}

fn any_json() -> impl Strategy<Value = Value> {
    let word = "id|root|type|props|text|value|path|call|args|formatString|formatDate|format|component|Text|Row|children|componentId|/|/a/0|[-$(){}:,'\\\\aé0 ]{0,12}";
    let leaf = prop_oneof![word.prop_map(Value::from), any::<f64>().prop_map(Value::from), Just(Value::Null)];
    leaf.prop_recursive(4, 24, 4, move |inner| {
        let object = prop::collection::vec((word, inner.clone()), 0..4).prop_map(Value::from_iter);
        prop_oneof![prop::collection::vec(inner, 0..4).prop_map(Value::from), object]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Default::default() })]

    #[test]
    fn any_change_is_refused_or_gives_a_document_that_shows(
        value in any_json(),
        place in "|/v|/data|/components|/components/0(|/text|/text/args/value|/text/call|/component)|/components/1/props/value",
    ) {
        let text = json!({ "id": "root", "component": "Text", "text": { "call": "formatString", "args": { "value": "" } } });
        let start = json!({ "v": 1, "surface": "s", "data": 0, "components": [text, one("text", json!({ "value": "" }))[0]] });
        let changes = [
            json!([{ "op": "replace", "path": place, "value": value }]),
            json!({ "updateDataModel": { "surfaceId": "s", "path": value.as_str(), "value": value } }),
            value,
        ];
        for change in changes {
            if let Ok(Next::Document(next)) = patched(start.clone(), change) {
                prop_assert!(View::of(&next).is_ok());
            }
        }
    }
}

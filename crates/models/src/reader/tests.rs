use pawl_core::{
    message::{Reply, Stop},
    model::{Delta, ErrorKind},
};
use serde_json::{Value, json};

use super::Reader;
use crate::{
    dialect::{Anthropic, Chat, Dialect},
    failure::Failure,
};

const CHAT: &dyn Dialect = &Chat::PLAIN;

/// Also checks that the deltas add up to the reply.
fn decode<'a>(dialect: &dyn Dialect, pieces: impl IntoIterator<Item = &'a [u8]>) -> Result<Reply, Failure> {
    let (mut text, mut reasoning) = (String::new(), String::new());
    let mut sink = |delta: Delta<'_>| match delta {
        Delta::Text(piece) => text += piece,
        Delta::Reasoning(piece) => reasoning += piece,
    };
    let mut reader = Reader::new(dialect.decoder(), &mut sink);
    pieces.into_iter().try_for_each(|piece| reader.feed(piece))?;
    let reply = reader.finish("test/model")?;
    assert_eq!((&reply.text, &reply.reasoning), (&text, &reasoning));
    Ok(reply)
}

fn content(reply: &Reply) -> Value {
    let calls: Vec<_> = reply.tool_calls.iter().map(|call| json!([call.name, call.arguments])).collect();
    json!([reply.text, calls, reply.stop])
}

fn chunk(delta: Value) -> Value {
    json!({ "choices": [{ "delta": delta, "finish_reason": null }] })
}

fn sse(events: impl IntoIterator<Item = Value>) -> String {
    events.into_iter().map(|event| format!("data: {event}\n\n")).collect()
}

fn word(rng: &mut fastrand::Rng) -> String {
    (0..rng.usize(1..6))
        .map(|_| rng.choice(["a", " ", "ï", "語", "🦀", "\n", "\"", "data:", "{"]).unwrap())
        .collect()
}

/// The events of a reply with random content, and that content.
fn generate(rng: &mut fastrand::Rng, chat: bool) -> (Vec<Value>, Value) {
    let words: Vec<_> = (0..rng.usize(1..4)).map(|_| word(rng)).collect();
    let calls: Vec<_> = (0..rng.usize(..3)).map(|_| json!(["read", { "path": word(rng) }])).collect();
    let delta = |index, delta| json!({ "type": "content_block_delta", "index": index, "delta": delta });
    let mut events =
        vec![if chat { chunk(json!({ "role": "assistant" })) } else { json!({ "type": "message_start" }) }];
    events.extend(words.iter().map(|word| match chat {
        true => chunk(json!({ "content": word })),
        false => delta(0, json!({ "type": "text_delta", "text": word })),
    }));
    for (index, call) in (1..).zip(&calls) {
        let (id, arguments) = (format!("c{index}"), call[1].to_string());
        let fragment =
            |function| chunk(json!({ "tool_calls": [{ "index": index, "id": id, "function": function }] }));
        let block = json!({ "type": "tool_use", "id": id, "name": "read", "input": {} });
        events.push(match chat {
            true => fragment(json!({ "name": "read" })),
            false => json!({ "type": "content_block_start", "index": index, "content_block": block }),
        });
        let halves = arguments.split_at(arguments.floor_char_boundary(rng.usize(..arguments.len())));
        events.extend([halves.0, halves.1].map(|half| match chat {
            true => fragment(json!({ "arguments": half })),
            false => delta(index, json!({ "type": "input_json_delta", "partial_json": half })),
        }));
    }
    events.push(match chat {
        true => json!({ "choices": [{ "finish_reason": "stop" }] }),
        false => json!({ "type": "message_delta", "delta": { "stop_reason": "end_turn" } }),
    });
    let stop = if calls.is_empty() { Stop::End } else { Stop::ToolCalls };
    (events, json!([words.concat(), calls, stop]))
}

/// The events in one of the framings that servers use.
fn frame(rng: &mut fastrand::Rng, events: &[Value], chat: bool) -> Vec<u8> {
    let mut body = String::from(if rng.bool() { "\u{feff}" } else { "" });
    let style = rng.u8(..5);
    for event in events {
        body += &match style {
            0 => format!("data:{event}\n"),
            1 => format!("{event}\n"),
            2 => format!("data: {}\n\n", format!("{event:#}").replace('\n', "\ndata: ")),
            _ => format!(": hello\n\nid: 7\nevent: chunk\ndata: {event}\n\n"),
        };
    }
    if style != 1 && rng.bool() {
        body += if chat { "data: [DONE]" } else { r#"data: {"type":"message_stop"}"# };
    }
    body.replace('\n', rng.choice(["\n", "\r\n", "\r"]).unwrap()).into_bytes()
}

#[test]
fn any_split_decodes_the_same_and_no_truncation_loses_content() {
    for seed in 0..24 {
        let rng = &mut fastrand::Rng::with_seed(seed);
        let chat = rng.bool();
        let dialect = if chat { CHAT } else { &Anthropic };
        let (events, expected) = generate(rng, chat);
        let body = frame(rng, &events, chat);
        let whole = decode(dialect, [&body[..]]).unwrap();
        assert_eq!(content(&whole), expected, "seed {seed}");
        for longest in [1, 2, 3, 9, 80, 500] {
            let mut rest = &body[..];
            let pieces = std::iter::from_fn(|| {
                let length = rng.usize(..=longest).min(rest.len());
                (!rest.is_empty()).then(|| rest.split_off(..length)).flatten()
            });
            assert_eq!(decode(dialect, pieces).as_ref(), Ok(&whole), "seed {seed}");
        }
        for end in 0..body.len() {
            match decode(dialect, [&body[..end]]) {
                Ok(reply) => assert_eq!(reply, whole, "seed {seed}, cut at {end}"),
                Err(failure) => assert!(failure.retryable, "seed {seed}, cut at {end}: {failure:?}"),
            }
        }
    }
}

#[test]
fn call_fragments_are_joined_however_a_server_labels_them() {
    let part = |index: Option<u64>, id: &str, name: &str, arguments: Value| json!({ "index": index, "id": id, "function": { "name": name, "arguments": arguments } });
    let text = |index, id, name, arguments: &str| part(index, id, name, arguments.into());
    let (zero, one, a1, a2) = (Some(0), Some(1), r#"{"a":1}"#, r#"{"a":2}"#);
    let single = json!([["f", { "a": 1 }]]);
    let double = json!([["f", { "a": 1 }], ["f", { "a": 2 }]]);
    let cases = [
        (
            "interleaved",
            vec![text(zero, "x", "f", "{\"a\":"), text(one, "y", "f", a2), text(zero, "", "", "1}")],
            &double,
        ),
        (
            "all index 0",
            vec![text(zero, "x", "f", a1), text(zero, "y", "f", ""), text(zero, "", "", a2)],
            &double,
        ),
        (
            "no index",
            vec![text(None, "x", "f", "{\"a\":"), text(None, "y", "f", a2), text(None, "x", "", "1}")],
            &double,
        ),
        ("no index or id", vec![text(None, "", "f", a1), text(None, "", "f", a2)], &double),
        ("one id for all", vec![text(zero, "x", "f", a1), text(one, "x", "f", a2)], &double),
        (
            "repeated name",
            vec![text(zero, "x", "f", "{\"a\":"), text(zero, "x", "f", "1}"), text(zero, "x", "f", "")],
            &single,
        ),
        ("fresh ids", vec![text(zero, "x", "f", "{\"a\":"), text(zero, "y", "", "1}")], &single),
        ("late name", vec![text(zero, "x", "", ""), text(zero, "", "f", a1)], &single),
        ("placeholder", vec![text(zero, "x", "f", "{}"), text(zero, "", "", a1)], &single),
        ("sent again", vec![text(zero, "x", "f", a1), text(zero, "x", "f", a1)], &single),
        ("object", vec![part(None, "", "f", json!({ "a": 1 }))], &single),
    ];
    for (case, fragments, calls) in cases {
        let body =
            sse(fragments.iter().map(|part| chunk(json!({ "tool_calls": [part] })))) + "data: [DONE]\n\n";
        assert_eq!(
            content(&decode(CHAT, [body.as_bytes()]).unwrap()),
            json!(["", calls, "tool_calls"]),
            "{case}"
        );
    }
}

#[test]
fn bent_replies_are_read_where_their_meaning_is_plain() {
    let function = json!({ "name": "f", "arguments": "{}" });
    let called = json!(["hi", [["f", {}]], "tool_calls"]);
    let said = json!(["hi", [], "end"]);
    let message = json!({ "content": "hi", "tool_calls": [{ "function": function }] });
    let blocks = json!([{ "type": "text", "text": "hi" }, { "type": "tool_use", "id": "x", "name": "f", "input": {} }]);
    let done = |events: Vec<Value>| sse(events) + "data: [DONE]\n\n";
    let hi = chunk(json!({ "content": "hi" }));
    let cases = [
        (
            CHAT,
            format!("{:#}", json!({ "choices": [{ "message": message, "finish_reason": "stop" }] })),
            &called,
        ),
        (CHAT, json!({ "choices": [{ "message": message }], "error": null }).to_string(), &called),
        (CHAT, done(vec![chunk(json!({ "content": "hi", "function_call": function }))]), &called),
        (
            CHAT,
            done(vec![chunk(json!({ "content": [{ "type": "text", "text": "hi" }], "tool_calls": [] }))]),
            &said,
        ),
        (CHAT, done(vec![hi.clone(), json!({ "choices": [{ "message": { "content": "hi" } }] })]), &said),
        (CHAT, done(vec![hi.clone(), json!({ "choices": [{ "finish_reason": "tool_calls" }] })]), &said),
        (CHAT, format!("data: ping\n\ndata:\n\n{}data: {{broken\n\n", done(vec![hi])), &said),
        (CHAT, done(vec![chunk(json!({ "refusal": "no" }))]), &json!(["no", [], "refusal"])),
        (
            &Anthropic,
            json!({ "type": "message", "content": blocks, "stop_reason": "tool_use" }).to_string(),
            &called,
        ),
    ];
    for (dialect, body, expected) in cases {
        assert_eq!(&content(&decode(dialect, [body.as_bytes()]).unwrap()), expected, "{body}");
    }
}

#[test]
fn failures_inside_a_successful_response_are_classified() {
    use ErrorKind::{ContextOverflow, InvalidRequest, Network, Overloaded, RateLimit, Server};
    let hi = sse([chunk(json!({ "content": "hi" }))]);
    let then = |event: Value| format!("{hi}{}data: [DONE]\n\n", sse([event]));
    let error = |error: Value| then(json!({ "type": "error", "error": error }));
    let cases = [
        (error(json!({ "type": "overloaded_error", "message": "Overloaded" })), Overloaded, true),
        (error(json!({ "type": "api_error", "message": "Internal" })), Server, true),
        (error(json!({ "code": 429, "message": "Too many tokens" })), RateLimit, true),
        (error(json!({ "code": "insufficient_quota" })), RateLimit, false),
        (error(json!({ "code": 500, "message": "Context size has been exceeded." })), ContextOverflow, false),
        (then(json!({ "error": "boom" })), Server, true),
        (then(json!({ "choices": [{ "finish_reason": "insufficient_system_resource" }] })), Overloaded, true),
        (
            then(json!({ "choices": [{ "finish_reason": "error", "error": { "code": 400 } }] })),
            InvalidRequest,
            false,
        ),
        (format!("{hi}event: error\ndata: upstream died\n\n"), Server, true),
        (format!("{hi}error: {{\"code\":400}}\n\n"), InvalidRequest, false),
        (format!("{hi}data: {{\"choices\": oops}}\n\ndata: [DONE]\n\n"), Server, true),
        (format!("data: {{\"a\":{}\n\n", "[".repeat(100_000)), Server, true),
        (hi.clone(), Network, true),
        ("data: [DONE]\n\n".into(), Server, true),
        (String::new(), Server, true),
        ("<!doctype html><title>Sign in</title>".into(), InvalidRequest, false),
    ];
    for (body, kind, retryable) in cases {
        let failure = decode(CHAT, [body.as_bytes()]).unwrap_err();
        assert_eq!((failure.kind, failure.retryable), (kind, retryable), "{body:.300}");
    }
}

#[test]
fn endless_events_replies_and_calls_are_refused() {
    let what = |piece: &str| decode(CHAT, std::iter::repeat(piece.as_bytes())).unwrap_err().what;
    let long = "x".repeat(1 << 20);
    let call = json!({ "tool_calls": [{ "function": { "name": "f", "arguments": "{\"a\":1}" } }] });
    assert_eq!(what(&long), "sent an event of over 16 MB");
    assert_eq!(what(&sse([chunk(json!({ "content": long }))])), "sent a reply of over 16 MB");
    assert_eq!(what(&sse([chunk(call)])), "sent over 1024 tool calls in one reply");
}

#[test]
fn very_many_fragments_with_new_ids_are_one_call() {
    let fragment = |id: usize, function: Value| {
        chunk(json!({ "tool_calls": [{ "index": 0, "id": id.to_string(), "function": function }] }))
    };
    let piece = "}".repeat(100);
    let body = [fragment(0, json!({ "name": "write", "arguments": "{\"text\": \"" }))]
        .into_iter()
        .chain((1..=20_000).map(|id| fragment(id, json!({ "arguments": piece }))))
        .chain([fragment(0, json!({ "arguments": "\"}" }))]);

    let reply = decode(CHAT, [(sse(body) + "data: [DONE]\n\n").as_bytes()]).unwrap();

    assert!(content(&reply)[1] == json!([["write", { "text": piece.repeat(20_000) }]]));
}

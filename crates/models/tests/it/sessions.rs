//! Generated sessions, sent through every provider's fake, which fails the test on a request that breaks its rules.

use fastrand::Rng;
use pawl_core::{
    catalog::Effort,
    message::{Message, Reply, Stop, ToolResult, ToolSpec},
    model::{AnswerShape, Request, Scratch},
};
use pawl_models::{Options, connect};
use pawl_testkit::model::{FakeModel, Scripted, Seen, says};
use serde_json::json;

use crate::{attachment, env, options, request, user};

const MODELS: &[&str] = &[
    "anthropic/claude-haiku-4-5",
    "anthropic/claude-sonnet-5",
    "openai/m",
    "openai-chat/m",
    "azure/m",
    "gemini/gemini-2.5-pro",
    "gemini/gemini-3.8-flash",
    "cohere/m",
    "bedrock/us.anthropic.claude-haiku-4-5-20251001-v1:0",
    "bedrock/amazon.nova-pro-v1:0",
    "bedrock/meta.llama",
    "openrouter/anthropic/m",
    "openrouter/m",
    "xai/m",
    "deepseek/m",
    "mistral/m",
    "groq/m",
    "cerebras/m",
    "together/m",
    "fireworks/m",
    "perplexity/m",
    "ollama/m",
    "llamacpp/m",
    "lmstudio/m",
    "vllm/m",
    "openai-compatible/m",
];
const LONG: &str = "a_name_that_is_far_longer_than_any_provider_allows_it_to_be_in_a_request";
const MEDIA: [&str; 4] = ["image/png", "image/gif", "application/pdf", "text/plain"];

fn tools() -> Vec<ToolSpec> {
    let parameters = json!({ "$schema": "x", "anyOf": [{ "properties": { "a": { "const": 1 }, "b": { "type": "array" } } }] });
    let names =
        ["read", "mcp__some-server__a.b", "mcp__some-server__a:b", "9lives", LONG, &format!("{LONG}2")];
    names
        .map(|name| ToolSpec {
            name: name.into(),
            description: String::new(),
            parameters: parameters.clone(),
        })
        .into()
}

fn pick<T: Copy>(rng: &mut Rng, choices: &[T]) -> T {
    choices[rng.usize(..choices.len())]
}

fn scripted(rng: &mut Rng) -> Scripted {
    let calls = rng.usize(..4);
    let mut reply = says(if calls == 0 { "so" } else { pick(rng, &["", "\n", "één"]) })
        .reasoning(pick(rng, &["", "hmm"]));
    for _ in 0..calls {
        let id = pick(rng, &["c1", "c1", "a.b", "", "é", "abcDEF123", LONG, &LONG[..50]]);
        let name = pick(rng, &["read", "read", "no such", "a-b", LONG]);
        reply = reply.and_calls_raw(id, name, pick(rng, &["", "{\"a\":1}", "[1]", "{"]));
    }
    match rng.usize(..10) {
        0 => reply.cut_off(),
        1 => reply.stop(Stop::MaxTokens),
        _ => reply,
    }
}

/// Adds a reply, or none if it was interrupted, and what the engine or the user may add after it.
fn go_on(rng: &mut Rng, messages: &mut Vec<Message>, reply: Option<Reply>) {
    let files =
        |rng: &mut Rng| Vec::from_iter((0..rng.usize(..5) / 2).map(|_| attachment(pick(rng, &MEDIA))));
    let mut answered = false;
    if let Some(mut reply) = reply {
        if reply.stop == Stop::MaxTokens && reply.tool_calls.len() > 1 {
            reply.tool_calls.pop();
        }
        let results = Vec::from_iter(reply.tool_calls.iter().enumerate().map(|(place, call)| ToolResult {
            id: call.id.clone(),
            name: call.name.clone(),
            output: if rng.usize(..4) == 0 {
                pick(rng, &["", " \n"]).into()
            } else {
                format!("out-{}-{place}.", messages.len())
            },
            is_error: rng.bool(),
            attachments: files(rng),
        }));
        answered = !results.is_empty();
        messages.push(Message::Assistant(reply));
        messages.extend(answered.then_some(Message::Results(results)));
    }
    if !answered || rng.usize(..4) == 0 {
        messages.push(Message::User {
            text: pick(rng, &["more", "more", "", " \n"]).into(),
            attachments: files(rng),
        });
    }
}

/// The body without cache marks, cut where its conversation starts.
fn halves(request: &Seen) -> (String, String) {
    let mut text = String::from_utf8(request.body.clone()).unwrap();
    for mark in [r#","cache_control":{"type":"ephemeral"}"#, r#",{"cachePoint":{"type":"default"}}"#] {
        text = text.replace(mark, "");
    }
    let start = ["\"messages\":[", "\"contents\":[", "\"input\":["].iter().find_map(|field| text.find(field));
    let conversation = text.split_off(start.unwrap());
    (text, conversation)
}

#[tokio::test]
async fn any_session_gives_valid_requests_that_extend_each_other() {
    let tools = tools();
    let schema = json!({ "type": "object", "properties": { "age": { "type": "integer", "minimum": 0 } }, "required": ["age"] });
    for seed in 0..4 * MODELS.len() {
        let rng = &mut Rng::with_seed(seed as u64);
        let reasoning = pick(rng, &[None, None, Some(Effort::Off), Some(Effort::High)]);
        let (mut at, mut messages) = (seed % MODELS.len(), vec![user("go")]);
        let mut last: Option<(String, String)> = None;
        for _ in 0..10 {
            let id = MODELS[at];
            let server = FakeModel::serve([scripted(rng)]).as_provider(id.split('/').next().unwrap());
            let facts = pawl_models::table::facts(id);
            let model =
                connect(Options { reasoning, facts, ..options(id, &server.url()) }, &env(&[])).unwrap();
            let answer = (rng.usize(..6) == 0).then(|| AnswerShape { schema: &schema, now: rng.bool() });
            let offered = if rng.usize(..10) == 0 { &[] } else { &tools[..] };
            let reply =
                model.reply(Request { tools: offered, answer, ..request(&messages) }, &mut |_| {}).await;
            assert_eq!(server.take_faults(), [""; 0], "{id}, seed {seed}");

            let (head, conversation) = halves(&server.requests()[0]);
            let results = messages
                .iter()
                .flat_map(|message| if let Message::Results(all) = message { &all[..] } else { &[] });
            let places = results
                .filter(|result| result.output.starts_with("out"))
                .map(|result| conversation.find(&result.output));
            assert!(
                places.collect::<Option<Vec<_>>>().is_some_and(|all| all.is_sorted()),
                "{id}, seed {seed}"
            );

            let usual = answer.is_none() && !offered.is_empty();
            if let Some((last_head, open)) = last.take().filter(|_| usual) {
                assert!(conversation.starts_with(open.strip_suffix("]}").unwrap()), "{id}, seed {seed}");
                assert!(head == last_head || reasoning == Some(Effort::High), "{id}, seed {seed}");
            }
            // Without a reply, the next user message may be merged into the last.
            last = (usual && reply.is_ok()).then_some((head, conversation));
            go_on(rng, &mut messages, reply.ok());
            if rng.usize(..4) == 0 {
                (at, last) = (rng.usize(..MODELS.len()), None);
            }
        }
    }
}

#[tokio::test]
async fn what_is_kept_between_requests_changes_no_byte_of_them() {
    let (tools, schema) = (tools(), json!({ "type": "object" }));
    for seed in 0..2 * MODELS.len() {
        let rng = &mut Rng::with_seed(seed as u64);
        let reasoning = pick(rng, &[None, Some(Effort::High)]);
        let (mut id, mut messages, scratch) =
            (MODELS[seed % MODELS.len()], vec![user("go")], Scratch::default());
        for _ in 0..14 {
            let (script, facts) = (scripted(rng), pawl_models::table::facts(id));
            let afresh = Request {
                system: if rng.usize(..8) == 0 { "" } else { "Be brief." },
                tools: if rng.usize(..10) == 0 { &[] } else { &tools[..] },
                answer: (rng.usize(..6) == 0).then(|| AnswerShape { schema: &schema, now: rng.bool() }),
                ..request(&messages)
            };
            let send = async |request| {
                let server = FakeModel::serve([script.clone()]).as_provider(id.split('/').next().unwrap());
                let model =
                    connect(Options { reasoning, facts, ..options(id, &server.url()) }, &env(&[])).unwrap();
                let reply = model.reply(request, &mut |_| {}).await;
                (String::from_utf8(server.requests().remove(0).body), reply)
            };

            let (body, reply) = send(Request { scratch: Some(&scratch), ..afresh }).await;

            assert_eq!(body, send(afresh).await.0, "{id}, seed {seed}");
            go_on(rng, &mut messages, reply.ok());
            if rng.usize(..10) == 0 {
                id = pick(rng, MODELS);
            }
        }
    }
}

#[tokio::test]
async fn settled_turns_are_not_serialised_again() {
    let server = FakeModel::script(|_| says("so"));
    let (model, scratch) = (crate::client("openai-compatible/m", &server), Scratch::default());
    let mut messages = vec![user("first")];
    for _ in 0..4 {
        let reply = model.reply(Request { scratch: Some(&scratch), ..request(&messages) }, &mut |_| {}).await;
        messages.extend([Message::Assistant(reply.unwrap()), user("more")]);
    }
    messages[0] = user("never looked at");

    model.reply(Request { scratch: Some(&scratch), ..request(&messages) }, &mut |_| {}).await.unwrap();

    assert_eq!(server.requests()[4].json["messages"][1]["content"], "first");
}

#[tokio::test]
async fn odd_tool_names_come_back_as_they_were() {
    let tools = tools();
    for id in MODELS.iter().filter(|id| !id.starts_with("perplexity")) {
        let server = FakeModel::script(|request| {
            request.tools().iter().fold(says(""), |reply, name| reply.and_calls(name, name, json!({})))
        });
        let model = connect(options(id, &server.url()), &env(&[])).unwrap();
        let reply =
            model.reply(Request { tools: &tools, ..request(&[user("go")]) }, &mut |_| {}).await.unwrap();
        assert!(
            reply.tool_calls.iter().map(|call| &call.name).eq(tools.iter().map(|tool| &tool.name)),
            "{id}"
        );
    }
}

//! The clients through their public API, against servers on loopback.

mod aws;
mod dialects;
mod embed;
mod extras;
mod failures;
mod recordings;
mod requests;
mod servers;
mod sessions;
mod setup;
mod transcribe;
mod transport;

use std::{
    io::Cursor,
    sync::{Arc, LazyLock},
    time::Duration,
};

use pawl_core::{
    id::{BlobId, SessionId},
    journal::{Blobs, Content, StoreError, Stored},
    message::{Attachment, Message, Reply, ToolCall, ToolResult, ToolSpec},
    model::{Model, ModelError, Request},
};
use pawl_models::{Options, connect};
use pawl_testkit::model::{FakeModel, Seen};
use serde_json::json;

const KEY: &str = "sk-test-0123456789";
const CHAT: &str = "openai-compatible/some-model";
const ANTHROPIC: &str = "anthropic/some-model";
/// The content of every blob there is.
const FILE: &[u8] = b"hello";

struct OneBlob;

impl Blobs for OneBlob {
    fn put<'a>(&'a self, _: &'a SessionId, _: Content) -> Stored<'a, BlobId> {
        unreachable!("a client stores nothing")
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        let found = (*id == BlobId::of(FILE)).then(|| Box::new(Cursor::new(FILE)) as Content);
        Box::pin(async { found.ok_or_else(|| StoreError::Failed("no such blob".into())) })
    }

    fn find<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<BlobId>> {
        unreachable!("a client knows its blobs by id")
    }
}

fn env(pairs: &[(&str, &str)]) -> impl Fn(&str) -> Option<String> {
    |name| pairs.iter().find(|(set, _)| *set == name).map(|(_, value)| (*value).to_owned())
}

fn options(id: &str, base_url: &str) -> Options {
    let (base_url, api_key) = (Some(base_url.into()), Some(KEY.into()));
    Options {
        id: id.into(),
        base_url,
        api_key,
        max_tokens: None,
        idle_timeout: Duration::from_secs(60),
        ..Options::default()
    }
}

fn client(id: &str, server: &FakeModel) -> Arc<dyn Model> {
    connect(options(id, &server.url()), &env(&[])).unwrap()
}

fn user(text: &str) -> Message {
    Message::User { text: text.into(), attachments: Vec::new() }
}

/// A reply, and a result for each of its calls that names the call's id.
fn round(reply: Reply) -> [Message; 2] {
    let result = |call: &ToolCall| {
        let (id, name, output) = (call.id.clone(), call.name.clone(), format!("for {}", call.id));
        ToolResult { id, name, output, is_error: !call.arguments.is_object(), attachments: Vec::new() }
    };
    let results = reply.tool_calls.iter().map(result).collect();
    [Message::Assistant(reply), Message::Results(results)]
}

/// The body, with one message a line.
fn lines(request: &Seen) -> String {
    str::from_utf8(&request.body).unwrap().replace("{\"role\"", "\n{\"role\"")
}

fn attachment(media_type: &str) -> Attachment {
    Attachment { name: "a".into(), media_type: media_type.into(), blob: BlobId::of(FILE) }
}

fn request(messages: &[Message]) -> Request<'_> {
    static SESSION: LazyLock<SessionId> = LazyLock::new(|| "s1".parse().unwrap());
    static TOOLS: LazyLock<[ToolSpec; 1]> = LazyLock::new(|| {
        let parameters = json!({ "type": "object", "properties": {} });
        [ToolSpec { name: "read".into(), description: "Read.".into(), parameters }]
    });
    Request { tools: &*TOOLS, ..Request::new("turn", &SESSION, "Be brief.", messages, &OneBlob) }
}

async fn ask(model: &Arc<dyn Model>, messages: &[Message]) -> Result<Reply, ModelError> {
    model.reply(request(messages), &mut |_| {}).await
}

async fn greet(model: &Arc<dyn Model>) -> Result<Reply, ModelError> {
    ask(model, &[user("hi")]).await
}

//! Plays the parts around a local model: the user who is asked about downloads, and the engine.

use std::{path::Path, sync::Mutex};

use pawl_core::{
    id::{BlobId, SessionId},
    journal::{Blobs, Content, Stored},
    message::{Message, Reply, ToolSpec},
    model::{AnswerShape, Delta, Model, ModelError, Request},
};
use pawl_local::{Downloads, LocalModel, Options};
use serde_json::{Value, json};
use tokio::sync::Notify;

pub fn options(cache: &Path, endpoint: Option<&str>) -> Options {
    let client = reqwest::Client::builder().redirect(reqwest::redirect::Policy::none());
    let client = if endpoint.is_some() { client.no_proxy() } else { client };
    Options {
        cache: cache.into(),
        endpoint: endpoint.map(str::to_owned),
        token: None,
        client: client.build().unwrap(),
        context_tokens: None,
        max_tokens: None,
    }
}

#[derive(Default)]
pub struct User {
    pub declines: Option<&'static str>,
    pub asked: Mutex<Vec<(String, u64)>>,
    pub notices: Mutex<Vec<String>>,
    pub progress: tokio::sync::watch::Sender<(u64, u64)>,
}

impl Downloads for User {
    fn consent<'a>(&'a self, model: &'a str, bytes: u64) -> pawl_core::BoxFuture<'a, bool> {
        self.asked.lock().unwrap().push((model.into(), bytes));
        Box::pin(async move { self.declines != Some(model) })
    }

    fn progress(&self, done: u64, total: u64) {
        self.progress.send_replace((done, total));
    }

    fn notice(&self, text: &str) {
        self.notices.lock().unwrap().push(text.into());
    }
}

/// Every attachment holds this text.
pub const ATTACHED: &str = "tea, rye";

struct OneBlob;

impl Blobs for OneBlob {
    fn put<'a>(&'a self, _: &'a SessionId, _: Content) -> Stored<'a, BlobId> {
        unreachable!("a model stores nothing")
    }

    fn open<'a>(&'a self, _: &'a BlobId) -> Stored<'a, Content> {
        Box::pin(async { Ok(Box::new(ATTACHED.as_bytes()) as Content) })
    }

    fn find<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<BlobId>> {
        unreachable!("a model searches nothing")
    }
}

pub fn user(text: &str) -> Message {
    Message::User { text: text.into(), attachments: Vec::new() }
}

/// A tool that requires all of `properties`.
pub fn tool(name: &str, description: &str, properties: Value) -> ToolSpec {
    let required: Vec<_> = properties.as_object().unwrap().keys().collect();
    let parameters = json!({ "type": "object", "properties": properties, "required": required, "additionalProperties": false });
    ToolSpec { name: name.into(), description: description.into(), parameters }
}

/// Also checks that what was streamed is the reply's text.
pub async fn ask(model: &LocalModel, tools: &[ToolSpec], messages: &[Message]) -> Result<Reply, ModelError> {
    ask_with(model, tools, messages, None, &Notify::new()).await
}

pub async fn ask_with(
    model: &LocalModel,
    tools: &[ToolSpec],
    messages: &[Message],
    answer: Option<AnswerShape<'_>>,
    streaming: &Notify,
) -> Result<Reply, ModelError> {
    let session = "s1".parse().unwrap();
    let request = Request { answer, tools, ..Request::new("turn", &session, "", messages, &OneBlob) };
    let mut streamed = String::new();
    let mut sink = |delta: Delta<'_>| {
        let (Delta::Text(text) | Delta::Reasoning(text)) = delta;
        streamed.push_str(text);
        streaming.notify_one();
    };
    let reply = model.reply(request, &mut sink).await?;
    assert_eq!(streamed, reply.text);
    Ok(reply)
}

//! One attempt at a reply, in any dialect: send the request, read the stream, explain a failure.

use std::{sync::OnceLock, time::Duration};

use bytes::Bytes;
use pawl_core::{
    BoxFuture,
    message::{Reply, Stop, ToolSpec},
    model::{Model, ModelError, Request, Sink},
    text::one_line,
    written_calls,
};
use reqwest::{Response, Url, header::HeaderMap};
use tokio::time::timeout;

use crate::{
    auth::Auth,
    body,
    dialect::Target,
    extras::{self, Refused},
    failure::{Failure, Mend},
    history::restore_name,
    http::read_some,
    provider::Provider,
    reader::{Progress, Reader},
    server::Server,
    truncation::Watch,
};

/// How long to wait for the usage and the end marker, once the model has said why it stopped.
const AFTER_STOP: Duration = Duration::from_secs(5);
/// How long to wait for the body's end after the end marker, to keep the connection for the next turn.
const AFTER_END: Duration = Duration::from_millis(100);
const MAX_ERROR_BODY: usize = 256 << 10;

pub struct Client {
    pub http: reqwest::Client,
    pub provider: Provider,
    pub target: Target,
    pub url: Url,
    pub auth: Auth,
    pub idle_timeout: Duration,
    pub learned: Learned,
}

/// What a client has found out about its server.
#[derive(Default)]
pub struct Learned {
    refused: Refused,
    context_tokens: OnceLock<u64>,
    prompts: Watch,
}

impl Model for Client {
    fn id(&self) -> &str {
        &self.target.id
    }

    fn reply<'a>(&'a self, request: Request<'a>, sink: Sink<'a>) -> BoxFuture<'a, Result<Reply, ModelError>> {
        Box::pin(async move {
            let refused = &self.learned.refused;
            let left_out = refused.to_leave_out();
            let (head, body) = body::write(request, self.provider.dialect, &self.target, &left_out).await?;
            let (extras, cache_key, written_tools) =
                (head.extras(), head.cache_key.clone(), head.written_tools);
            drop(head);
            let attempt = self.attempt(request, &cache_key, body, sink).await;
            let mut reply = attempt.map_err(|failure| self.explain(refused.consider(failure, &extras)))?;
            refused.succeeded_without(left_out);
            take_written_calls(&mut reply, written_tools);
            reply.tool_calls.iter_mut().for_each(|call| restore_name(call, request, &self.target.rules));
            Ok(reply)
        })
    }

    fn context_tokens(&self) -> BoxFuture<'_, Option<u64>> {
        Box::pin(async {
            if let Some(known) = self.learned.context_tokens.get() {
                return Some(*known);
            }
            let server = self.provider.server?;
            let told =
                server.context_tokens(&self.http, &self.url, self.auth.headers(), &self.target.name).await?;
            Some(*self.learned.context_tokens.get_or_init(|| told))
        })
    }
}

/// A reply that was cut short may end in half a call, so it is left as it is.
fn take_written_calls(reply: &mut Reply, tools: &[ToolSpec]) {
    if reply.stop == Stop::End
        && let Some((prose, calls)) = written_calls::extract(&reply.text, tools)
    {
        (reply.text, reply.tool_calls, reply.stop) = (prose, calls, Stop::ToolCalls);
    }
}

impl Client {
    async fn attempt(
        &self,
        request: Request<'_>,
        cache_key: &str,
        body: Bytes,
        sink: Sink<'_>,
    ) -> Result<Reply, Failure> {
        let Learned { prompts, context_tokens, .. } = &self.learned;
        let estimate = (self.provider.server == Some(Server::Ollama)).then(|| prompts.estimate(request));
        if let Some((estimate, context)) = estimate.zip(context_tokens.get()) {
            estimate.check(*context)?;
        }
        let reply = self.read(self.send(request.purpose, cache_key, body).await?, sink).await?;
        // Only now is the model sure to be loaded, and Ollama able to tell its context size.
        if let Some(estimate) = estimate
            && let Some(context) = self.context_tokens().await
        {
            prompts.check(estimate, reply.usage.input_tokens, context)?;
        }
        Ok(reply)
    }

    pub async fn send(&self, purpose: &str, cache_key: &str, body: Bytes) -> Result<Response, Failure> {
        self.send_as("application/json", purpose, cache_key, body).await
    }

    pub async fn send_as(
        &self,
        media_type: &str,
        purpose: &str,
        cache_key: &str,
        body: Bytes,
    ) -> Result<Response, Failure> {
        let mut request = self.http.post(self.url.clone());
        let session = self.provider.session_header.map(|name| (name, cache_key));
        for (name, value) in
            [("content-type", media_type), ("x-pawl-purpose", purpose)].into_iter().chain(session)
        {
            request = request.header(name, value);
        }
        let request = request.headers(self.auth.headers_for(&self.url, &body).await?);
        let sent = timeout(self.idle_timeout, request.body(body).send()).await;
        let mut response =
            sent.map_err(|_| Failure::silent(self.idle_timeout))?.map_err(Failure::unreachable)?;
        if response.status().is_success() {
            return Ok(response);
        }
        let mut body = Vec::new();
        let read = read_some(&mut response, &mut body, MAX_ERROR_BODY);
        if !matches!(timeout(self.idle_timeout.min(AFTER_STOP), read).await, Ok(Ok(()))) && body.is_empty() {
            body.extend(b"the explanation did not arrive");
        }
        Err(Failure::refused(response.status(), response.headers(), &body))
    }

    async fn read(&self, mut response: Response, sink: Sink<'_>) -> Result<Reply, Failure> {
        // They would keep the buffer that they came in for as long as the reply takes.
        *response.headers_mut() = HeaderMap::new();
        let mut reader = Reader::new(self.provider.dialect.decoder(), sink);
        loop {
            let patience = match reader.progress() {
                Progress::Open => self.idle_timeout,
                Progress::Stopped => self.idle_timeout.min(AFTER_STOP),
                Progress::Ended => {
                    // If this fails, the next request opens a new connection.
                    timeout(AFTER_END, read_some(&mut response, &mut Vec::new(), MAX_ERROR_BODY)).await.ok();
                    break;
                }
            };
            match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(chunk))) => reader.feed(&chunk)?,
                Ok(Ok(None)) => break,
                Ok(Err(error)) => return Err(Failure::disconnected(error)),
                Err(_) if reader.progress() == Progress::Stopped => break,
                Err(_) => return Err(Failure::silent(patience)),
            }
        }
        reader.finish(&self.target.id)
    }

    pub fn explain(&self, failure: Failure) -> ModelError {
        let Failure { kind, retryable, retry_after, what, detail, mend, status: _ } = failure;
        let detail = one_line(&self.auth.mask(detail), 600).replace(char::is_control, "");
        let colon = if detail.is_empty() { "" } else { ": " };
        // Without the user name, password and query, which may be secret.
        let url = format!("{}{}", self.url.origin().ascii_serialization(), self.url.path());
        let mend = match mend {
            Mend::Key => self.auth.advice(),
            Mend::LeaveOut(blamed) => extras::advice(&blamed, &self.target.id),
            Mend::Address if self.provider.dialect.name() == "responses" => format!(
                "Check the model's name and `base_url`; the request went to {url}. For a server that has only Chat \
                 Completions, set `dialect = \"chat\"` in the provider's row"
            ),
            Mend::Address => format!("Check the model's name and `base_url`; the request went to {url}"),
            Mend::Reach => format!("Check the network, and that a server is running at {url}"),
            Mend::Other(advice) => advice.into(),
        };
        let message = format!("{} {what}{colon}{}. {mend}", self.target.id, detail.trim_end_matches('.'));
        ModelError { kind, message, retryable, retry_after }
    }
}

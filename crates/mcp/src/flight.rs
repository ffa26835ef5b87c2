//! A request that awaits its answer, and what the server says meanwhile.

use std::sync::{
    Arc, Mutex,
    atomic::{AtomicU64, Ordering},
};
use std::time::Duration;

use pawl_core::{CancellationToken, text::one_line, tool::Progress};
use rmcp::{
    ErrorData, RoleClient, Service,
    model::{
        CancelledNotificationParam, ClientConfig, ClientRequest, ClientResult, CustomRequest, CustomResult,
        ErrorCode, Implementation, ProgressNotificationParam, ProtocolVersion, ServerNotification,
        ServerRequest,
    },
    service::{NotificationContext, PeerRequestOptions, RequestContext, RequestHandle},
};
use serde_json::{Value, json};
use tokio::{
    sync::{broadcast, mpsc, oneshot},
    time::{Instant, sleep_until, timeout},
};

use crate::{connection::Connection, error::Fault, server::lock};

const MAX_PAGES: usize = 200;
const MAX_ITEMS: usize = 5000;

/// How long a server gets to take the news that a request is cancelled.
const FAREWELL: Duration = Duration::from_millis(500);

/// What a server sends unasked.
pub(crate) struct Inbox {
    pub list_changes: AtomicU64,
    progress: broadcast::Sender<ProgressNotificationParam>,
    /// The calls in flight, oldest first. The legacy era does not say which of them a question is about.
    listeners: Mutex<Vec<mpsc::Sender<Question>>>,
}

/// An elicitation of the legacy era.
pub(crate) struct Question {
    pub request: Value,
    pub reply: oneshot::Sender<Value>,
}

pub(crate) struct Flight {
    pub connection: Arc<Connection>,
    handle: RequestHandle<RoleClient>,
    questions: mpsc::Receiver<Question>,
    progress: broadcast::Receiver<ProgressNotificationParam>,
}

pub(crate) enum Heard {
    Result(Value),
    Question(Question),
}

impl Default for Inbox {
    fn default() -> Self {
        Self { list_changes: 0.into(), progress: broadcast::Sender::new(64), listeners: Mutex::default() }
    }
}

impl Connection {
    /// Sends a request during which the server may ask the user something.
    pub async fn call(self: &Arc<Self>, method: &str, params: Value) -> Result<Flight, Fault> {
        let (listener, questions) = mpsc::channel(8);
        {
            let mut listeners = lock(&self.inbox.listeners);
            listeners.retain(|listener| !listener.is_closed());
            listeners.push(listener);
        }
        self.send(method, params, questions).await
    }

    pub async fn request(self: &Arc<Self>, method: &str, params: Value) -> Result<Value, Fault> {
        let mut flight = self.send(method, params, mpsc::channel(1).1).await?;
        loop {
            if let Heard::Result(result) =
                flight.next(&CancellationToken::new(), &Progress::default()).await?
            {
                return Ok(result);
            }
        }
    }

    /// What all pages of a list hold under `key`. A server that lacks the method has nothing.
    pub async fn list(self: &Arc<Self>, method: &str, key: &str) -> Result<Vec<Value>, Fault> {
        let (mut items, mut params) = (Vec::new(), json!({}));
        for _ in 0..MAX_PAGES {
            let page = match self.request(method, params).await {
                Err(Fault::Refused { code, .. }) if code == ErrorCode::METHOD_NOT_FOUND.0 => {
                    return Ok(items);
                }
                page => page?,
            };
            items.extend(page[key].as_array().into_iter().flatten().cloned());
            match page["nextCursor"].as_str() {
                _ if items.len() > MAX_ITEMS => break,
                None | Some("") => return Ok(items),
                Some(cursor) => params = json!({ "cursor": cursor }),
            }
        }
        Err(Fault::Broken(format!("its `{method}` has more than {MAX_PAGES} pages or {MAX_ITEMS} items")))
    }

    async fn send(
        self: &Arc<Self>,
        method: &str,
        params: Value,
        questions: mpsc::Receiver<Question>,
    ) -> Result<Flight, Fault> {
        let progress = self.inbox.progress.subscribe();
        let request = ClientRequest::CustomRequest(CustomRequest::new(method, Some(params)));
        let handle = self.service.send_request_with_option(request, PeerRequestOptions::no_options()).await?;
        Ok(Flight { connection: self.clone(), handle, questions, progress })
    }
}

impl Flight {
    /// The timeout starts anew with each report of progress.
    pub async fn next(&mut self, cancel: &CancellationToken, progress: &Progress) -> Result<Heard, Fault> {
        let patience = self.connection.timeout;
        let from_now = || Instant::now() + patience.min(Duration::from_secs(u32::MAX.into()));
        let mut deadline = from_now();
        let fault = loop {
            tokio::select! {
                biased;
                () = cancel.cancelled() => break Fault::Cancelled,
                Ok(report) = self.progress.recv() => if report.progress_token == self.handle.progress_token {
                    deadline = from_now();
                    progress.report(&describe(&report));
                },
                result = &mut self.handle.rx => return Ok(Heard::Result(json!(result.map_err(|_| Fault::Closed)??))),
                Some(question) = self.questions.recv() => return Ok(Heard::Question(question)),
                () = sleep_until(deadline) => break Fault::Silent(patience),
            }
        };
        let notice = CancelledNotificationParam::new(Some(self.handle.id.clone()), None);
        // Whether the server heeds it can't be known either way.
        timeout(FAREWELL, self.connection.service.notify_cancelled(notice)).await.ok();
        Err(fault)
    }
}

fn describe(report: &ProgressNotificationParam) -> String {
    let total = report.total.map(|total| format!("/{total}")).unwrap_or_default();
    let line = format!("{}{total} {}", report.progress, report.message.as_deref().unwrap_or_default());
    format!("{}\n", one_line(line.trim_end(), 300))
}

/// pawl's side of a connection.
pub(crate) struct Client(pub Arc<Inbox>);

impl Service<RoleClient> for Client {
    async fn handle_request(
        &self,
        request: ServerRequest,
        context: RequestContext<RoleClient>,
    ) -> Result<ClientResult, ErrorData> {
        match request.method() {
            "ping" => Ok(ClientResult::empty(())),
            "elicitation/create" => {
                let (reply, answer) = oneshot::channel();
                let question = Question { request: json!(request)["params"].take(), reply };
                let listener =
                    lock(&self.0.listeners).iter().rfind(|listener| !listener.is_closed()).cloned();
                // A question that no call takes is dropped, which answers it with `cancel`.
                drop(listener.map(move |listener| listener.try_send(question)));
                let answer = context.ct.run_until_cancelled(answer).await.and_then(Result::ok);
                Ok(ClientResult::CustomResult(CustomResult(
                    answer.unwrap_or_else(|| json!({ "action": "cancel" })),
                )))
            }
            other => Err(ErrorData::new(ErrorCode::METHOD_NOT_FOUND, other.to_owned(), None)),
        }
    }

    async fn handle_notification(
        &self,
        notification: ServerNotification,
        _: NotificationContext<RoleClient>,
    ) -> Result<(), ErrorData> {
        match notification {
            ServerNotification::ProgressNotification(report) => drop(self.0.progress.send(report.params)),
            ServerNotification::ToolListChangedNotification(_) => {
                self.0.list_changes.fetch_add(1, Ordering::Relaxed);
            }
            _ => {}
        }
        Ok(())
    }

    fn get_info(&self) -> ClientConfig {
        let capabilities = serde_json::from_value(json!({ "elicitation": { "form": {}, "url": {} } }));
        ClientConfig::new(
            capabilities.unwrap_or_default(),
            Implementation::new("pawl", env!("CARGO_PKG_VERSION")),
        )
        .with_protocol_version(ProtocolVersion::LATEST_WITH_INITIALIZE)
    }
}

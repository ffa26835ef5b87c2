//! The client of a daemon's gateway. It stands in for the journal, which can only be read.

use std::{io::Cursor, sync::Mutex, time::Duration};

use base64::{Engine, prelude::BASE64_STANDARD};
use pawl_config::Sources;
use pawl_core::{
    approval::{Answer, Verdict},
    event::Record,
    id::BlobId,
    inbox::Queued,
    journal::{
        Blobs, Content, Durability, Journal, Lease, SessionFilter, SessionSummary, StoreError, Stored,
    },
};
use reqwest::{Client, Method, RequestBuilder, Response, Url, redirect::Policy};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};

use crate::{
    Error, ErrorKind, RunResult, SessionId, conversation::Sandboxing, inbox::Submission, live::Told, lock,
    toolset::AgentInfo,
};

pub(crate) const NOT_REMOTELY: &str = "this can't be done with --remote; do it on the daemon's machine";
const PAGE: usize = 500;
/// The gateway sends something more often than this.
const SILENCE: Duration = Duration::from_secs(60);

pub(crate) struct Remote {
    http: Client,
    base: Url,
    key: String,
    device: String,
    pub agents: Vec<AgentInfo>,
    pub sandbox: Sandboxing,
    /// The session that was last read, whose blobs are asked for.
    latest: Mutex<Option<SessionId>>,
}

#[derive(Deserialize)]
struct Page<T> {
    items: Vec<T>,
    #[serde(default)]
    next: Value,
}

/// Server-sent events.
pub(crate) struct Feed {
    response: Response,
    unread: Vec<u8>,
}

impl Remote {
    pub async fn connect(url: &str, sources: &Sources, device: &str) -> Result<Self, Error> {
        let variable = |name: &str| sources.env.get(name).cloned();
        let base = Url::parse(url.trim()).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
        let base = base.ok_or_else(|| {
            Error::usage("--remote takes the daemon's address, such as http://localhost:18789")
        })?;
        let key = variable("PAWL_KEY").map(|key| key.trim().to_owned()).filter(|key| !key.is_empty());
        let key = key.ok_or_else(|| {
            Error::usage(
                "--remote needs a key in PAWL_KEY; `pawl keys create` makes one on the daemon's machine",
            )
        })?;
        let builder = pawl_models::proxied_builder(&variable).map_err(Error::usage)?;
        let http = builder
            .redirect(Policy::none())
            .connect_timeout(Duration::from_secs(15))
            .read_timeout(SILENCE)
            .build();
        let (agents, latest, device) = (Vec::new(), Mutex::default(), device.into());
        let mut remote = Self {
            http: http.map_err(Error::usage)?,
            base,
            key,
            device,
            agents,
            sandbox: Sandboxing::Off,
            latest,
        };
        let me: Value = parse(remote.request(Method::GET, &["me"])).await?;
        remote.sandbox = Sandboxing::deserialize(&me["sandbox"]).map_err(garbled)?;
        remote.agents = parse::<Page<_>>(remote.request(Method::GET, &["agents"])).await?.items;
        Ok(remote)
    }

    /// Gives the id of the run.
    pub async fn send(
        &self,
        Submission { id, session, text, attachments, steers, manner, orders, .. }: &Submission,
    ) -> Result<String, Error> {
        let file =
            |(name, bytes): (String, Vec<u8>)| json!({ "name": name, "data": BASE64_STANDARD.encode(bytes) });
        let attachments =
            attachments.iter().map(|attached| attached.read().map(file)).collect::<Result<Vec<_>, _>>()?;
        let body = json!({
            "message": text, "session": session, "attachments": attachments, "steer": steers, "schema": orders.schema, "wait": false,
            "agent": manner.agent, "model": manner.model, "plan": manner.plan, "approve": manner.approve,
        });
        let accepted: Value = parse(self.post(&["chat"], &body).header("idempotency-key", id)).await?;
        String::deserialize(&accepted["run"]).map_err(garbled)
    }

    pub async fn result(&self, run: &str) -> Result<RunResult, Error> {
        parse(self.request(Method::GET, &["runs", run])).await
    }

    pub async fn cancel(&self, run: &str) -> Result<RunResult, Error> {
        parse(self.post(&["runs", run, "cancel"], &json!({}))).await
    }

    pub async fn resume(&self, run: &str) -> Result<RunResult, Error> {
        parse(self.post(&["runs", run, "resume"], &json!({}))).await
    }

    pub async fn decide(
        &self,
        id: &str,
        Answer { verdict, lasts, text }: Answer,
    ) -> Result<SessionId, Error> {
        let decision = if verdict == Verdict::Approved { "approve" } else { "deny" };
        let body = json!({ "decision": decision, "lasts": lasts, "text": text });
        let decided: Value = parse(self.post(&["approvals", id], &body)).await?;
        SessionId::deserialize(&decided["session"]).map_err(garbled)
    }

    pub async fn queued(&self, session: &SessionId) -> Result<Vec<Queued>, Error> {
        Ok(page(self.request(Method::GET, &["sessions", session.as_str(), "queue"])).await?.items)
    }

    pub async fn withdraw(&self, session: &SessionId, id: &str) -> Result<bool, Error> {
        let done: Value =
            parse(self.request(Method::DELETE, &["sessions", session.as_str(), "queue", id])).await?;
        Ok(done["changed"] == true)
    }

    pub async fn feed(&self, session: &SessionId, after: u64) -> Result<Feed, Error> {
        let request = self.request(Method::GET, &["sessions", session.as_str(), "events"]);
        let request = request.header("accept", "text/event-stream").header("last-event-id", after);
        Ok(Feed { response: send(request).await?, unread: Vec::new() })
    }

    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.query(method, path, &[])
    }

    fn query(&self, method: Method, path: &[&str], query: &[(&str, String)]) -> RequestBuilder {
        let mut url = self.base.clone();
        url.path_segments_mut()
            .iter_mut()
            .for_each(|parts| _ = parts.pop_if_empty().push("api").extend(path));
        url.query_pairs_mut().extend_pairs(query);
        self.http.request(method, url).bearer_auth(&self.key).header("x-pawl-device", &self.device)
    }

    fn post(&self, path: &[&str], body: &Value) -> RequestBuilder {
        self.request(Method::POST, path).header("content-type", "application/json").body(body.to_string())
    }

    async fn list(&self, filter: &SessionFilter) -> Result<Vec<SessionSummary>, Error> {
        if let Some(id) = filter.id.as_ref().filter(|id| id.is_session()) {
            return match parse(self.request(Method::GET, &["sessions", id.as_str()])).await {
                Err(error) if error.kind() == ErrorKind::NotFound => Ok(Vec::new()),
                row => Ok(vec![row?]),
            };
        } else if filter.all_streams || filter.under.is_some() {
            return Ok(Vec::new());
        }
        // The daemon's folders are not this machine's, so the workspace narrows nothing.
        let listed =
            page(self.query(Method::GET, &["sessions"], &[("limit", PAGE.to_string())])).await?.items;
        let wanted = |row: &SessionSummary| {
            !(filter.unfinished && row.status.is_final() || filter.conversations && row.title.is_empty())
        };
        Ok(listed.into_iter().filter(wanted).take(filter.limit.unwrap_or(PAGE)).collect())
    }

    async fn events(&self, session: &SessionId, after: u64, limit: usize) -> Result<Vec<Record>, Error> {
        let mut records = Vec::new();
        while session.is_session() && records.len() < limit {
            *lock(&self.latest) = Some(session.clone());
            let query = [
                ("after", after + records.len() as u64),
                ("limit", (limit - records.len()).min(PAGE) as u64),
            ];
            let query = query.map(|(name, number)| (name, number.to_string()));
            let Page { items, next } =
                page(self.query(Method::GET, &["sessions", session.as_str(), "events"], &query)).await?;
            records.extend(items);
            if next.is_null() {
                break;
            }
        }
        Ok(records)
    }
}

impl Feed {
    /// `None` when the gateway only says that it is still there.
    pub async fn next(&mut self) -> Result<Option<Told>, Error> {
        let mut searched = 0;
        loop {
            let Some(end) = self.unread[searched..].iter().position(|byte| *byte == b'\n') else {
                searched = self.unread.len();
                let chunk = self.response.chunk().await.map_err(unreachable)?;
                self.unread.extend(
                    chunk.ok_or_else(|| {
                        Error::new(ErrorKind::Network, "the daemon has closed the connection")
                    })?,
                );
                continue;
            };
            let line = Vec::from_iter(self.unread.drain(..=std::mem::take(&mut searched) + end));
            if line.starts_with(b":") {
                return Ok(None);
            } else if let Some(data) = line.strip_prefix(b"data:") {
                let event: Value = serde_json::from_slice(data).map_err(garbled)?;
                if event.get("seq").is_some() {
                    return Ok(Some(Told::Recorded(serde_json::from_value(event).map_err(garbled)?)));
                } else if let Ok(passing) = serde_json::from_value(event) {
                    return Ok(Some(Told::Passing(passing)));
                }
            }
        }
    }
}

async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await.map_err(unreachable)?;
    let status = response.status();
    if status.is_success() {
        return Ok(response);
    }
    let body: Value =
        serde_json::from_slice(&response.bytes().await.map_err(unreachable)?).unwrap_or_default();
    let kind = match status.as_u16() {
        400 => ErrorKind::Settings,
        401 | 403 => ErrorKind::Auth,
        502..=504 => ErrorKind::Network,
        _ => ErrorKind::deserialize(&body["error"]["kind"]).unwrap_or(ErrorKind::Server),
    };
    let unknown = || format!("the address answered {status}; is it that of `pawl serve`?");
    Err(Error::new(kind, body["error"]["message"].as_str().map_or_else(unknown, String::from)))
}

async fn parse<T: DeserializeOwned>(request: RequestBuilder) -> Result<T, Error> {
    serde_json::from_slice(&send(request).await?.bytes().await.map_err(unreachable)?).map_err(garbled)
}

/// Empty for a session that does not exist yet.
async fn page<T: DeserializeOwned>(request: RequestBuilder) -> Result<Page<T>, Error> {
    match parse(request).await {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Ok(Page { items: Vec::new(), next: Value::Null })
        }
        page => page,
    }
}

fn unreachable(error: reqwest::Error) -> Error {
    let error = error.without_url();
    let cause = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
    let cause = cause.map(ToString::to_string).unwrap_or_default();
    Error::new(
        ErrorKind::Network,
        format!("can't reach the daemon ({cause}); is `pawl serve` running there?"),
    )
}

fn garbled(error: serde_json::Error) -> Error {
    Error::new(
        ErrorKind::Server,
        format!("the daemon's answer can't be read ({error}); use the same version of pawl on both sides"),
    )
}

fn stored(error: Error) -> StoreError {
    if error.kind() == ErrorKind::Network {
        StoreError::Unreachable(error.to_string())
    } else {
        StoreError::Failed(error.to_string())
    }
}

fn refused<'a, T>() -> Stored<'a, T> {
    Box::pin(async { Err(StoreError::Failed(NOT_REMOTELY.into())) })
}

impl Blobs for Remote {
    fn put<'a>(&'a self, _: &'a SessionId, _: Content) -> Stored<'a, BlobId> {
        refused()
    }

    fn open<'a>(&'a self, id: &'a BlobId) -> Stored<'a, Content> {
        let Some(session) = lock(&self.latest).clone() else {
            return refused();
        };
        Box::pin(async move {
            let response =
                send(self.request(Method::GET, &["sessions", session.as_str(), "blobs", id.as_str()])).await;
            let bytes = response.map_err(stored)?.bytes().await.map_err(unreachable).map_err(stored)?;
            Ok(Box::new(Cursor::new(bytes)) as Content)
        })
    }

    fn find<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<BlobId>> {
        refused()
    }
}

impl Journal for Remote {
    fn append<'a>(&'a self, _: &'a [Record], _: Durability) -> Stored<'a, ()> {
        refused()
    }

    fn read<'a>(&'a self, session: &'a SessionId, after: u64, limit: usize) -> Stored<'a, Vec<Record>> {
        Box::pin(async move { self.events(session, after, limit).await.map_err(stored) })
    }

    fn snapshot<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, Option<String>> {
        Box::pin(async { Ok(None) })
    }

    fn save_snapshot<'a>(&'a self, _: &'a SessionId, _: &'a str, _: u64, _: &'a str) -> Stored<'a, ()> {
        refused()
    }

    fn lease<'a>(&'a self, _: &'a SessionId) -> Stored<'a, Box<dyn Lease>> {
        refused()
    }

    fn request_stop<'a>(&'a self, _: &'a SessionId, _: &'a str) -> Stored<'a, ()> {
        refused()
    }

    fn sessions<'a>(&'a self, filter: &'a SessionFilter) -> Stored<'a, Vec<SessionSummary>> {
        Box::pin(async move { self.list(filter).await.map_err(stored) })
    }

    fn delete<'a>(&'a self, _: &'a SessionId) -> Stored<'a, ()> {
        refused()
    }
}

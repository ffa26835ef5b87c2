//! Requests to a service.
//!
//! Invariant: no error holds a URL, as Telegram's hold the token, and no redirect is followed.

use std::{
    error::Error,
    sync::{Arc, OnceLock},
    time::Duration,
};

use pawl_core::channel::{Fault, MAX_FILE};
use reqwest::{Client, ClientBuilder, RequestBuilder, StatusCode, header::HeaderMap, redirect::Policy};
use serde_json::Value;

/// Gives the start of a client, with its roots and proxies. It must not offer HTTP/2, which has no upgrade to a
/// WebSocket.
pub type Builder = Arc<dyn Fn() -> Result<ClientBuilder, String> + Send + Sync>;

/// For a request that sets no time of its own.
const TIMEOUT: Duration = Duration::from_secs(60);
const LONGEST_WAIT_S: f64 = 3600.0;

pub(crate) struct Rest {
    /// The service, as people call it.
    pub service: &'static str,
    builder: Builder,
    client: OnceLock<Result<Client, String>>,
}

pub(crate) struct Answer {
    pub status: StatusCode,
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

impl Rest {
    pub fn new(service: &'static str, builder: Builder) -> Self {
        Self { service, builder, client: OnceLock::new() }
    }

    pub fn client(&self) -> Result<&Client, Fault> {
        let build = || {
            let builder = (self.builder)()?.redirect(Policy::none()).connect_timeout(Duration::from_secs(15));
            builder.build().map_err(|error| error.to_string())
        };
        self.client.get_or_init(build).as_ref().map_err(|why| Fault::Auth(why.clone()))
    }

    /// Any status is an answer. A body over [`MAX_FILE`] is refused.
    pub async fn send(&self, request: RequestBuilder) -> Result<Answer, Fault> {
        let (client, request) = request.build_split();
        let mut request = request.map_err(|error| self.fault(error))?;
        request.timeout_mut().get_or_insert(TIMEOUT);
        let mut response = client.execute(request).await.map_err(|error| self.fault(error))?;
        let (announced, mut body) = (response.content_length().unwrap_or(0), Vec::new());
        loop {
            check_size(announced.max(body.len() as u64))?;
            match response.chunk().await.map_err(|error| self.fault(error))? {
                Some(chunk) => body.extend_from_slice(&chunk),
                None => {
                    let headers = std::mem::take(response.headers_mut());
                    return Ok(Answer { status: response.status(), headers, body });
                }
            }
        }
    }

    pub fn fault(&self, error: reqwest::Error) -> Fault {
        let (is_settings, error) = (error.is_builder(), error.without_url());
        let cause = std::iter::successors(Some(&error as &dyn Error), |&error| error.source()).last();
        let (service, cause) = (self.service, cause.unwrap_or(&error));
        match is_settings {
            true => Fault::Auth(format!(
                "no request to {service} can be made ({cause}); check the token and `api_url`"
            )),
            false => Fault::Passing(format!("{service} can't be reached: {cause}")),
        }
    }
}

impl Answer {
    /// Null if it is no JSON, like a proxy's error page.
    pub fn json(&self) -> Value {
        serde_json::from_slice(&self.body).unwrap_or_default()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    pub fn seconds(&self, header: &str) -> Option<f64> {
        self.header(header)?.parse().ok()
    }

    pub fn retry_after(&self) -> Fault {
        Fault::Wait(wait(self.seconds("retry-after")))
    }
}

pub(crate) fn check_size(bytes: u64) -> Result<(), Fault> {
    match bytes <= MAX_FILE as u64 {
        true => Ok(()),
        false => Err(Fault::Refused(format!("it is over {} MiB", MAX_FILE >> 20))),
    }
}

/// Empty if it is no list.
pub(crate) fn items(list: &Value) -> &[Value] {
    list.as_array().map_or(&[], Vec::as_slice)
}

/// A wait that a service has asked for, in seconds.
pub(crate) fn wait(seconds: Option<f64>) -> Duration {
    Duration::from_secs_f64(seconds.filter(|seconds| *seconds >= 0.0).unwrap_or(1.0).min(LONGEST_WAIT_S))
}

//! A request of a program rather than of a model: it has hosts of its own, and may bear credentials.
//!
//! Invariant: what is judged and shown holds only handles. Values take their place last, and can't change the origin.

use std::collections::BTreeMap;

use pawl_core::{
    policy::{Assessment, Scope},
    tool::{OUTCOME_UNKNOWN, Tool, ToolContext, ToolError},
};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::{Url, header::HeaderValue};
use serde_json::{Map, Value};

use crate::{
    Web, body,
    http_request::HttpRequest,
    service::unless_cancelled,
    target,
    transfer::{self, Arrival, Request},
    web_fetch::WebFetch,
};

/// Given a host and a port, says why they may not be reached, if they may not.
type Bar = dyn Fn(&str, u16) -> Option<String> + Send + Sync;

/// Has the limits, the address guard and the rules of `http_request`.
pub struct Exchange {
    request: HttpRequest,
    bars: Box<Bar>,
}

pub struct Answer {
    pub status: u16,
    /// Names are in lower case. The values of one name are joined by commas.
    pub headers: BTreeMap<String, String>,
    pub body: String,
}

impl Exchange {
    /// `bars` is asked about the URL and each redirect.
    pub fn new(
        method: &str,
        url: &str,
        headers: Map<String, Value>,
        body: Option<Value>,
        bars: impl Fn(&str, u16) -> Option<String> + Send + Sync + 'static,
    ) -> Self {
        let request = HttpRequest { method: method.into(), url: url.into(), headers: Some(headers), body };
        Self { request, bars: Box::new(bars) }
    }

    pub async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        self.admit(cx)?;
        let call = self.request.assess(cx).await?;
        Ok(if call.read_only { call } else { Assessment { scope: Scope::Also(HttpRequest::NAME), ..call } })
    }

    pub async fn preview(&self, cx: &ToolContext) -> Result<Option<String>, ToolError> {
        self.request.preview(cx).await
    }

    /// `credentials` are pairs of a handle and its value. The caller masks them in the answer and in errors.
    pub async fn send(
        &self,
        cx: &ToolContext,
        credentials: &[(String, String)],
    ) -> Result<Answer, ToolError> {
        let (request, web) = (fill(self.admit(cx)?, credentials)?, Web::of(cx)?);
        let only_reads = request.only_reads();
        unless_cancelled(cx, OUTCOME_UNKNOWN, async {
            let bars = |url: &Url| self.bar(url, only_reads, cx);
            let Arrival { response, deadline, .. } = transfer::follow_unless(request, web, &bars).await?;
            let (status, all) = (response.status().as_u16(), response.headers());
            let joined = |name| {
                let values = all.get_all(name).iter().map(|value| String::from_utf8_lossy(value.as_bytes()));
                values.collect::<Vec<_>>().join(", ")
            };
            let headers = all.keys().map(|name| (name.to_string(), joined(name))).collect();
            let body = body::read(response, deadline, web).await?;
            let unusable = |why: &str| ToolError::new(format!("the server answered {status}, but {why}"));
            match (body.cut, body.text) {
                (Some(why), _) => Err(unusable(&why)),
                (None, None) => Err(unusable("its body is not text")),
                (None, Some(body)) => Ok(Answer { status, headers, body }),
            }
        })
        .await
    }

    /// The forms in which a credential may be sent.
    pub fn spellings(value: &str) -> [String; 3] {
        [value.into(), in_url(value), in_json(value)]
    }

    fn admit(&self, cx: &ToolContext) -> Result<Request, ToolError> {
        let request = self.request.request(cx)?;
        self.bar(&request.url, request.only_reads(), cx).map_or(Ok(request), |why| Err(ToolError::new(why)))
    }

    fn bar(&self, url: &Url, only_reads: bool, cx: &ToolContext) -> Option<String> {
        let mut tools = [HttpRequest::NAME].into_iter().chain(only_reads.then_some(WebFetch::NAME));
        (self.bars)(target::host(url), url.port_or_known_default().unwrap_or_default())
            .or_else(|| tools.find_map(|tool| transfer::denial(tool, url, &cx.policy)))
    }
}

fn in_url(value: &str) -> String {
    const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    utf8_percent_encode(value, ESCAPED).to_string()
}

fn in_json(value: &str) -> String {
    let quoted = Value::from(value).to_string();
    quoted[1..quoted.len() - 1].into()
}

fn fill(mut request: Request, credentials: &[(String, String)]) -> Result<Request, ToolError> {
    let filled = |text: &str, escape: fn(&str) -> String| {
        credentials.iter().fold(text.to_owned(), |text, (handle, value)| text.replace(handle, &escape(value)))
    };
    let url = Url::parse(&filled(request.url.as_str(), in_url)).ok();
    let url = url.filter(|url| url.origin() == request.url.origin());
    request.url = url.ok_or_else(|| ToolError::new("a credential can't be part of a host's name"))?;
    let kind = request.headers.get("content-type").and_then(|kind| kind.to_str().ok()).unwrap_or_default();
    let in_body: fn(&str) -> String = if kind.contains("json") {
        in_json
    } else if kind.contains("urlencoded") {
        in_url
    } else {
        str::to_owned
    };
    request.body = request.body.map(|body| filled(&body, in_body));
    for value in request.headers.values_mut() {
        *value = HeaderValue::try_from(filled(&String::from_utf8_lossy(value.as_bytes()), str::to_owned))
            .map_err(|_| {
                ToolError::new("a credential holds a control character, so no header can bear it")
            })?;
    }
    Ok(request)
}

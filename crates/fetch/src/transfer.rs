//! Sends a request and follows its redirects.
//!
//! Invariant: another origin gets only a bare GET or HEAD, after the same checks as the first URL.

use pawl_core::{
    policy::Policy,
    tool::{ToolContext, ToolError},
};
use reqwest::{
    Client, Method, Response, StatusCode, Url,
    header::{CONTENT_LENGTH, CONTENT_TYPE, HeaderMap, LOCATION},
};
use tokio::time::{Instant, timeout_at};

use crate::{Web, clients::root_cause, guard::Refusal, target};

const MAX_REDIRECTS: usize = 10;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
}

impl Request {
    pub fn get(url: Url) -> Self {
        Self { method: Method::GET, url, headers: HeaderMap::new(), body: None }
    }

    pub fn only_reads(&self) -> bool {
        [Method::GET, Method::HEAD].contains(&self.method) && self.body.is_none()
    }

    /// What a redirect makes of this request. `None` if that would repeat it at another origin.
    fn redirected(mut self, status: StatusCode, url: Url) -> Option<Self> {
        let becomes_get = match status.as_u16() {
            301 | 302 => self.method == Method::POST,
            303 => self.method != Method::HEAD,
            _ => false,
        };
        if becomes_get {
            (self.method, self.body) = (Method::GET, None);
            self.headers.remove(CONTENT_TYPE);
        }
        if url.origin() == self.url.origin() {
            return Some(Self { url, ..self });
        }
        self.only_reads().then(|| Self { method: self.method, ..Self::get(url) })
    }
}

/// A response whose body is still to be read.
pub struct Arrival {
    pub response: Response,
    pub deadline: Instant,
    /// A line about redirects, if there were any.
    pub route: Option<String>,
}

pub async fn follow(tool: &str, request: Request, cx: &ToolContext) -> Result<Arrival, ToolError> {
    follow_under(tool, request, Web::of(cx)?, &cx.policy).await
}

pub async fn follow_under(
    tool: &str,
    request: Request,
    web: &Web,
    policy: &Policy,
) -> Result<Arrival, ToolError> {
    follow_unless(request, web, &|url| denial(tool, url, policy)).await
}

pub fn denial(tool: &str, url: &Url, policy: &Policy) -> Option<String> {
    let rule = policy.denies(tool, &target::subject(url))?;
    Some(format!("it leads to {}, and the user's rules deny {rule}", target::host(url)))
}

/// `bars` says why a redirect may not be followed, if it may not.
pub async fn follow_unless(
    mut request: Request,
    web: &Web,
    bars: &(dyn Fn(&Url) -> Option<String> + Sync),
) -> Result<Arrival, ToolError> {
    let deadline = Instant::now() + web.timeout;
    let changes = !request.only_reads();
    let mut response = hop(&request, deadline, web).await?;
    let mut route = None;
    for redirects in 0.. {
        let status = response.status();
        let location = response.headers().get(LOCATION);
        let (301..=303 | 307 | 308, Some(location)) = (status.as_u16(), location) else { break };
        let failed = |cause: String| {
            let warning = if changes { "the request was delivered and may have taken effect; " } else { "" };
            ToolError::new(format!("{warning}the server's redirect ({status}) failed: {cause}"))
        };
        if redirects == MAX_REDIRECTS {
            return Err(failed(format!("it came after {MAX_REDIRECTS} others; the page may need cookies")));
        }
        let url = target::parse(&String::from_utf8_lossy(location.as_bytes()), Some(&request.url))
            .map_err(|fault| failed(format!("its URL {fault}")))?;
        if let Some(why) = bars(&url) {
            return Err(failed(why));
        }
        let Some(next) = request.redirected(status, url) else {
            route =
                Some("The redirect leads to another origin, so the request was not repeated there.".into());
            break;
        };
        request = next;
        response = hop(&request, deadline, web).await.map_err(|error| failed(error.to_string()))?;
        route = Some(format!("Redirected to {}", response.url()));
    }
    Ok(Arrival { response, deadline, route })
}

pub async fn hop(request: &Request, deadline: Instant, web: &Web) -> Result<Response, ToolError> {
    let client = timeout_at(deadline, web.clients.guarded(&request.url, &web.guard)).await;
    send(&client.map_err(|_| ToolError::new(silence(request, web)))??, request, deadline, web).await
}

/// One request and the head of its response.
pub async fn send(
    client: &Client,
    request: &Request,
    deadline: Instant,
    web: &Web,
) -> Result<Response, ToolError> {
    let Request { method, url, headers, body } = request.clone();
    let mut builder = client.request(method, url).headers(headers);
    if let Some(body) = body {
        // The client would leave out a length of 0, which many servers demand.
        builder = builder.header(CONTENT_LENGTH, body.len()).body(body);
    }
    let host = target::host(&request.url);
    let fault = match timeout_at(deadline, builder.send()).await {
        Ok(Ok(response)) => return Ok(response),
        Ok(Err(error)) => {
            let error = error.without_url();
            match root_cause(&error) {
                cause if cause.is::<Refusal>() => return Err(ToolError::new(cause.to_string())),
                cause if error.is_connect() || error.is_builder() => {
                    return Err(ToolError::new(format!("could not connect to {host}: {cause}")));
                }
                cause => format!("{host} gave no valid answer: {cause}"),
            }
        }
        Err(_) => silence(request, web),
    };
    let warning = if request.only_reads() {
        ""
    } else {
        ". The request may have taken effect; check before you repeat it"
    };
    Err(ToolError::new(format!("{fault}{warning}")))
}

fn silence(request: &Request, web: &Web) -> String {
    format!("{} did not answer within {:?}", target::host(&request.url), web.timeout)
}

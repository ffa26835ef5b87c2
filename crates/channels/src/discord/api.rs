//! Discord's REST API, and what its refusals mean.

use std::{sync::Mutex, time::Duration};

use pawl_core::channel::{Account, Fault};
use reqwest::{Method, RequestBuilder, Url, header::HeaderValue, multipart::Form};
use serde_json::Value;
use tokio::time::sleep;

use super::{
    limits::{Limits, Route, asked_wait},
    text,
};
use crate::{
    Builder, lock,
    rest::{Answer, Rest},
};

pub const UNKNOWN_CHANNEL: u64 = 10003;
pub const UNKNOWN_MESSAGE: u64 = 10008;
pub const NO_ACCESS: u64 = 50001;
pub const EMPTY_MESSAGE: u64 = 50006;
pub const NO_PERMISSION: u64 = 50013;
pub const BAD_BODY: u64 = 50035;
pub const THREAD_EXISTS: u64 = 160004;

pub const BAD_TOKEN: &str =
    "Discord refuses the token; reset it under Bot in the developer portal, and set `token` to the new one";

const URL: &str = "https://discord.com/api/v10";
const FILE_HOSTS: [&str; 2] = ["cdn.discordapp.com", "media.discordapp.net"];
const USER_AGENT: &str = concat!("DiscordBot (pawl, ", env!("CARGO_PKG_VERSION"), ")");
/// A longer wait is left to the caller.
const SHORT_WAIT: Duration = Duration::from_secs(1);

pub struct Api {
    pub rest: Rest,
    pub token: String,
    url: Url,
    authorization: HeaderValue,
    limits: Mutex<Limits>,
}

pub enum Body {
    Empty,
    Json(Value),
    Form(Form),
}

pub struct Failure {
    /// Discord's own, or 0.
    pub code: u64,
    pub fault: Fault,
}

impl Api {
    pub fn new(account: Account, builder: Builder) -> Result<Self, String> {
        let url = Url::parse(account.api_url.as_deref().unwrap_or(URL));
        let url = url.map_err(|error| format!("`api_url` is no URL like {URL}: {error}"))?;
        let token = account.token.strip_prefix("Bot ").unwrap_or(&account.token).to_owned();
        let mut authorization = HeaderValue::try_from(format!("Bot {token}"))
            .map_err(|_| "`token` holds a character that no token has; copy it again")?;
        authorization.set_sensitive(true);
        Ok(Self { rest: Rest::new("Discord", builder), token, url, authorization, limits: Mutex::default() })
    }

    pub async fn get(&self, path: &str) -> Result<Value, Failure> {
        self.call(Method::GET, path, Body::Empty).await
    }

    /// For what the router does not try again: it sits out a rate limit once.
    pub async fn get_patiently(&self, path: &str) -> Result<Value, Failure> {
        match self.get(path).await {
            Err(Failure { fault: Fault::Wait(wait), .. }) if wait.as_secs() < 60 => {
                sleep(wait).await;
                self.get(path).await
            }
            other => other,
        }
    }

    pub async fn post(&self, path: &str, json: Value) -> Result<Value, Failure> {
        self.call(Method::POST, path, Body::Json(json)).await
    }

    pub async fn call(&self, method: Method, path: &str, body: Body) -> Result<Value, Failure> {
        let route = Route::new(&method, path);
        loop {
            let admitted = lock(&self.limits).admit(&route);
            match admitted {
                Ok(()) => break,
                Err(wait) if wait <= SHORT_WAIT => sleep(wait).await,
                Err(wait) => return Err(Fault::Wait(wait).into()),
            }
        }
        let request = self.request(method, path, body)?.header("authorization", &self.authorization);
        let answer = self.rest.send(request).await?;
        lock(&self.limits).note(&route, &answer);
        judge(&answer)
    }

    /// The path holds the interaction's own token, and the bot's limits do not count.
    pub async fn respond(&self, path: &str, json: Value) -> Result<(), Failure> {
        let request = self.request(Method::POST, path, Body::Json(json))?.timeout(Duration::from_secs(10));
        judge(&self.rest.send(request).await?).map(drop)
    }

    /// The URL is signed, so the token stays here.
    pub async fn download(&self, url: &str) -> Result<Vec<u8>, Fault> {
        let is_discords = |url: &Url| {
            url.origin() == self.url.origin()
                || url.scheme() == "https" && url.host_str().is_some_and(|host| FILE_HOSTS.contains(&host))
        };
        let url = Url::parse(url).ok().filter(is_discords);
        let url = url.ok_or_else(|| Fault::Refused("the file is not at Discord".into()))?;
        let answer = self.rest.send(self.rest.client()?.get(url).header("user-agent", USER_AGENT)).await?;
        match answer.status.as_u16() {
            200 => Ok(answer.body),
            429 => Err(Fault::Wait(asked_wait(&answer))),
            500.. => Err(Fault::Passing(format!("Discord answers {}", answer.status))),
            _ => {
                Err(Fault::Refused(format!("Discord no longer gives it ({}); send it again", answer.status)))
            }
        }
    }

    fn request(&self, method: Method, path: &str, body: Body) -> Result<RequestBuilder, Fault> {
        let url = format!("{}/{path}", self.url.as_str().trim_end_matches('/'));
        let request = self.rest.client()?.request(method.clone(), url).header("user-agent", USER_AGENT);
        Ok(match body {
            Body::Empty if method == Method::GET => request,
            Body::Empty => request.header("content-length", 0),
            Body::Json(json) => request.header("content-type", "application/json").body(json.to_string()),
            Body::Form(form) => request.multipart(form),
        })
    }
}

fn judge(answer: &Answer) -> Result<Value, Failure> {
    let (json, status) = (answer.json(), answer.status);
    let code = json["code"].as_u64().unwrap_or(0);
    let said = String::from_iter(text(&json["message"]).chars().take(200));
    let refused = |mend: &str| Fault::Refused(format!("Discord refuses: {said} ({code}){mend}"));
    let fault = match (status.as_u16(), code) {
        (200..300, _) => return Ok(json),
        (401, _) => Fault::Auth(BAD_TOKEN.into()),
        (429, _) => Fault::Wait(asked_wait(answer)),
        (413, _) => {
            Fault::Refused("the file is too large for Discord, which takes 10 MiB in most chats".into())
        }
        // Without words of Discord's it is from a proxy, or from the firewall in front of it.
        _ if status.is_server_error() || !json["message"].is_string() => {
            Fault::Passing(format!("Discord answers {status}"))
        }
        (_, 40003) => Fault::Wait(Duration::from_secs(60)),
        (_, NO_ACCESS | NO_PERMISSION) => refused("; let the bot's role see that channel and write in it"),
        (_, 50007 | 50278) => {
            refused("; they must share a server with the bot and allow direct messages from it")
        }
        _ => refused(""),
    };
    Err(Failure { code, fault })
}

impl Failure {
    pub fn is_final(&self) -> bool {
        matches!(self.fault, Fault::Refused(_))
    }
}

impl From<Fault> for Failure {
    fn from(fault: Fault) -> Self {
        Self { code: 0, fault }
    }
}

impl From<Failure> for Fault {
    fn from(failure: Failure) -> Self {
        failure.fault
    }
}

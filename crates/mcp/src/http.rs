//! Requests to a remote server, each with the user's headers and the token of the moment.
//!
//! Invariant: a request is repeated only after 401 or 403, by which the server says that it did not act.

use std::{
    collections::{BTreeMap, HashMap},
    sync::Arc,
};

use futures_util::stream::BoxStream;
use reqwest::{
    Client, StatusCode, Url,
    header::{AUTHORIZATION, HeaderName, HeaderValue},
    redirect::Policy,
};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::streamable_http_client::{
        AuthRequiredError, SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
    },
};
use sse_stream::Sse;

use crate::{error::Fault, oauth::Account};

const MAX_REDIRECTS: usize = 5;

pub(crate) type HttpError = StreamableHttpError<reqwest::Error>;
pub(crate) type Events = BoxStream<'static, Result<Sse, SseError>>;
type Headers = HashMap<HeaderName, HeaderValue>;

#[derive(Clone)]
pub(crate) struct Remote {
    pub url: Url,
    client: Client,
    headers: Headers,
    /// `None` where the user's own header authorizes.
    account: Option<Arc<Account>>,
}

impl Remote {
    pub fn new(account: Account, headers: &BTreeMap<String, String>) -> Result<Self, Fault> {
        let header = |(name, value): (&String, &String)| match (name.parse(), value.trim().parse()) {
            (Ok(name), Ok(value)) => Ok((name, value)),
            _ => Err(Fault::Unreachable(format!("has a header `{name}` that HTTP does not allow; mend it"))),
        };
        let headers: Headers = headers.iter().map(header).collect::<Result<_, _>>()?;
        // Headers may hold keys, so they stay with the server.
        let within_the_origin = Policy::custom(|attempt| {
            let keeps_the_body = matches!(attempt.status().as_u16(), 307 | 308);
            let stays = attempt.previous().iter().all(|earlier| earlier.origin() == attempt.url().origin());
            let follows = keeps_the_body && stays && attempt.previous().len() <= MAX_REDIRECTS;
            if follows { attempt.follow() } else { attempt.stop() }
        });
        Ok(Self {
            url: account.url.clone(),
            client: account.client(within_the_origin).map_err(HttpError::Auth)?,
            account: (!headers.contains_key(&AUTHORIZATION)).then(|| account.into()),
            headers,
        })
    }

    async fn authorized<T, F>(
        &self,
        mut headers: Headers,
        request: impl Fn(Option<String>, Headers) -> F,
    ) -> Result<T, HttpError>
    where
        F: Future<Output = Result<T, HttpError>>,
    {
        headers.extend(self.headers.clone());
        let mut token = match &self.account {
            Some(account) => account.token().await?,
            None => None,
        };
        let mut renewed = false;
        loop {
            let challenge = match request(token.clone(), headers.clone()).await {
                Ok(answer) => return Ok(answer),
                Err(error) => challenge(error)?,
            };
            if let Some(account) = &self.account {
                account.note(&challenge).await?;
                if !std::mem::replace(&mut renewed, true) {
                    token = account.renew(token.as_deref()).await?;
                    if token.is_some() {
                        continue;
                    }
                }
            }
            return Err(HttpError::AuthRequired(AuthRequiredError::new(challenge)));
        }
    }
}

/// The `WWW-Authenticate` of a refusal, which older servers leave out. Any other error is handed back.
fn challenge(error: HttpError) -> Result<String, HttpError> {
    match &error {
        HttpError::UnexpectedServerResponse(text) if text.starts_with("HTTP 401") => Ok("Bearer".into()),
        HttpError::Client(cause) if cause.status() == Some(StatusCode::UNAUTHORIZED) => Ok("Bearer".into()),
        _ => error.auth_challenge().map(String::from).ok_or(error),
    }
}

impl StreamableHttpClient for Remote {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let post = |token, headers| {
            self.client.post_message(uri.clone(), message.clone(), session.clone(), token, headers)
        };
        self.authorized(headers, post).await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        let delete =
            |token, headers| self.client.delete_session(uri.clone(), session.clone(), token, headers);
        self.authorized(headers, delete).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Result<Events, HttpError> {
        let get = |token, headers| {
            self.client.get_stream(uri.clone(), session.clone(), last_event.clone(), token, headers)
        };
        self.authorized(headers, get).await
    }
}

//! Getting a first token: by a person's consent in a browser, or by the client's own credentials.

use std::{net::Ipv4Addr, time::Duration};

use futures_util::{StreamExt, stream::FuturesUnordered};
use pawl_core::text::one_line;
use reqwest::Url;
use rmcp::transport::{AuthError, CredentialStore, auth::OAuthClientConfig};
use tokio::{
    io::{AsyncBufReadExt, AsyncReadExt, AsyncWriteExt, BufReader},
    net::{TcpListener, TcpStream},
    time::timeout,
};

use crate::{
    McpError, Server,
    error::causes,
    oauth::{Account, Issuer, Saved},
};

const PATIENCE: Duration = Duration::from_secs(600);
const MAX_REQUEST: u64 = 64 << 10;

pub enum Login<'a> {
    /// The function shows the person the address to open. It is not called if the issuer serves only programs.
    Browser(&'a (dyn Fn(&str) + Sync)),
    ClientCredentials,
}

impl Server {
    pub async fn login(&self, how: Login<'_>) -> Result<(), McpError> {
        let name = self.name();
        let Some(account) = self.account().map_err(|fault| self.explain(&fault, None))? else {
            return Err(McpError::new(format!(
                "the MCP server `{name}` is a program, which has no login; give it its keys in `env`"
            )));
        };
        // Its refusal says where to log in, and for what.
        match self.live().await {
            Err(error) if !error.needs_login && account.saved().challenge.is_none() => return Err(error),
            Ok(_) | Err(_) => {}
        }
        log_in(&account, how).await.map_err(|error| {
            let mend = match error {
                AuthError::RegistrationFailed(_) => {
                    "; register a client with its issuer, and set `client_id`"
                }
                _ => "",
            };
            McpError::new(format!(
                "can't log in to the MCP server `{name}`: {}{mend}",
                one_line(&causes(&error), 600)
            ))
        })
    }

    /// Forgets the tokens, and says whether there were any. The issuer is not told.
    pub fn logout(&self) -> Result<bool, McpError> {
        let Ok(Some(account)) = self.account() else { return Ok(false) };
        let had = account.saved().credentials.is_some();
        match std::fs::remove_file(&account.file) {
            Err(error) if had => {
                Err(McpError::new(format!("can't remove {}: {error}", account.file.display())))
            }
            Ok(()) | Err(_) => Ok(had),
        }
    }
}

async fn log_in(account: &Account, how: Login<'_>) -> Result<(), AuthError> {
    let saved = account.saved();
    let mut issuer = account.issuer(&saved).await?;
    if saved.challenge.is_none() && issuer.is_guessed {
        return Err(failed("it asks for none"));
    }
    let (client_secret, unattended) = match how {
        Login::Browser(show) if !issuer.serves_no_people() => {
            (ask_person(account, &mut issuer, show).await?, false)
        }
        Login::Browser(_) | Login::ClientCredentials => {
            account.present_secret(issuer.manager, issuer.scopes).await?;
            (None, true)
        }
    };
    let _lock = account.lock().await?;
    account.save(&Saved { credentials: issuer.store.load().await?, client_secret, unattended, ..saved })
}

/// Gives the client's secret, if pawl registered itself and got one.
async fn ask_person(
    account: &Account,
    Issuer { manager, scopes, .. }: &mut Issuer,
    show: &(dyn Fn(&str) + Sync),
) -> Result<Option<String>, AuthError> {
    let (settings, port) = (&account.settings, account.settings.callback_port.unwrap_or(0));
    let deaf =
        |error| failed(format!("can't listen on port {port}: {error}; free it, or change `callback_port`"));
    let listener = TcpListener::bind((Ipv4Addr::LOCALHOST, port)).await.map_err(deaf)?;
    // A client that was registered with a fixed port is, by custom, registered with this name.
    let host = if port == 0 { "127.0.0.1" } else { "localhost" };
    let redirect = format!("http://{host}:{}/callback", listener.local_addr().map_err(deaf)?.port());
    let scopes: Vec<_> = scopes.iter().map(String::as_str).collect();
    let secret = match &settings.client_id {
        Some(id) => {
            let mut client = OAuthClientConfig::new(id, &redirect);
            client.client_secret.clone_from(&settings.client_secret);
            manager.configure_client(client)?;
            None
        }
        None => manager.register_client("pawl", &redirect, &scopes).await?.client_secret,
    };
    let address = Url::parse(&manager.get_authorization_url(&scopes).await?)?;
    if !matches!(address.scheme(), "https" | "http") {
        return Err(failed("its issuer's address is not one of the web"));
    }
    let state = parameter(&address, "state").unwrap_or_default();
    show(address.as_str());
    let answer = timeout(PATIENCE, callback(&listener, &state)).await;
    let answer = answer.map_err(|_| failed("no browser came back within 10 minutes"))?.map_err(deaf)?;
    let Some(code) = parameter(&answer, "code") else {
        let why = parameter(&answer, "error_description").or_else(|| parameter(&answer, "error"));
        return Err(failed(format!("its issuer said: {}", why.unwrap_or_default())));
    };
    manager.exchange_code_for_token_with_issuer(&code, &state, parameter(&answer, "iss").as_deref()).await?;
    Ok(secret)
}

/// A browser opens spare connections that stay silent, so all are heard at once.
async fn callback(listener: &TcpListener, state: &str) -> std::io::Result<Url> {
    let mut visitors = FuturesUnordered::new();
    loop {
        tokio::select! {
            visitor = listener.accept() => visitors.push(greet(visitor?.0, state)),
            Some(heard) = visitors.next() => if let Some(answer) = heard {
                return Ok(answer);
            },
        }
    }
}

/// The address that was asked for, if it answers this login.
async fn greet(mut stream: TcpStream, state: &str) -> Option<Url> {
    let mut lines = BufReader::new((&mut stream).take(MAX_REQUEST)).lines();
    let request = lines.next_line().await.ok()??;
    while !lines.next_line().await.ok()??.is_empty() {}
    let url = Url::parse(&format!("http://localhost{}", request.split(' ').nth(1)?)).ok()?;
    let ours = parameter(&url, "state").as_deref() == Some(state);
    let (status, text) =
        if ours { ("200 OK", "pawl has the answer. You can close this tab.") } else { ("404 Not Found", "") };
    let head = format!("HTTP/1.1 {status}\r\nContent-Type: text/plain\r\nContent-Length: {}", text.len());
    // The answer counts even if the browser has left.
    stream.write_all(format!("{head}\r\nConnection: close\r\n\r\n{text}").as_bytes()).await.ok();
    ours.then_some(url)
}

fn parameter(url: &Url, name: &str) -> Option<String> {
    url.query_pairs().find(|(key, _)| key == name).map(|(_, value)| value.into())
}

fn failed(why: impl Into<String>) -> AuthError {
    AuthError::AuthorizationFailed(why.into())
}

//! A remote server's tokens: kept in a file, and renewed without a person where that is possible.
//!
//! Invariant: the file changes only under its lock, so two processes never spend the same refresh token.

use std::{
    fs::{File, TryLockError},
    io,
    path::PathBuf,
    sync::Arc,
    time::Duration,
};

use pawl_core::{extension::OAuthClient, secrets::Secrets};
use reqwest::{Client, Method, Request, Url, redirect::Policy};
use rmcp::transport::{
    AuthError, AuthorizationManager, ClientCredentialsConfig, CredentialStore, InMemoryCredentialStore,
    JwtSigningAlgorithm, OAuthAddressPolicy, OAuthHttpClient, OAuthHttpClientError, OAuthHttpClientFuture,
    OAuthHttpRequest, StoredCredentials, WWWAuthenticateParams,
    auth::{AuthorizationMetadata, OAuthClientConfig},
};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use tokio::{runtime::Handle, task::spawn_blocking};

use crate::{Surroundings, files};

/// A token with fewer seconds left is renewed.
const MARGIN: u64 = 30;
const MAX_BODY: usize = 1 << 20;
const TIMEOUT: Duration = Duration::from_secs(30);
const BETWEEN_TRIES: Duration = Duration::from_millis(20);

pub(crate) struct Account {
    pub url: Url,
    pub settings: OAuthClient,
    pub file: PathBuf,
    pub surroundings: Arc<Surroundings>,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub(crate) struct Saved {
    pub credentials: Option<StoredCredentials>,
    /// What the issuer gave when pawl registered itself.
    pub client_secret: Option<String>,
    /// The `WWW-Authenticate` of the server's latest refusal.
    pub challenge: Option<String>,
    /// What the server has asked for on top of what a token had.
    pub more_scopes: Vec<String>,
    /// The user chose the client credentials grant.
    pub unattended: bool,
}

/// The server's issuer, as found just now.
pub(crate) struct Issuer {
    pub manager: AuthorizationManager,
    metadata: AuthorizationMetadata,
    /// Nothing describes it, so its addresses are the defaults of revision 2025-03-26.
    pub is_guessed: bool,
    /// Where `manager` leaves new tokens.
    pub store: InMemoryCredentialStore,
    /// Those to ask for.
    pub scopes: Vec<String>,
}

impl Saved {
    fn field(&self, name: &str) -> Value {
        json!(self.credentials.as_ref().map(|credentials| &credentials.token_response))[name].clone()
    }

    fn token(&self) -> Option<String> {
        self.field("access_token").as_str().map(String::from)
    }

    fn is_expiring(&self) -> bool {
        let received = self.credentials.as_ref().and_then(|credentials| credentials.token_received_at);
        received.zip(self.field("expires_in").as_u64()).is_some_and(|(received, lasts)| {
            let now = jiff::Timestamp::now().as_second().unsigned_abs();
            now.saturating_sub(received) >= lasts - MARGIN.min(lasts / 2)
        })
    }
}

impl Account {
    pub fn client(&self, redirects: Policy) -> Result<Client, AuthError> {
        Ok((self.surroundings.http)().map_err(AuthError::InternalError)?.redirect(redirects).build()?)
    }

    pub fn saved(&self) -> Saved {
        files::read(&self.file).unwrap_or_default()
    }

    /// What a server might echo.
    pub fn secrets(&self) -> Secrets {
        let saved = self.saved();
        let named = |name: &str| Some((name.to_owned(), saved.field(name).as_str()?.to_owned()));
        Secrets::new(["access_token", "refresh_token"].into_iter().filter_map(named))
    }

    pub async fn token(&self) -> Result<Option<String>, AuthError> {
        let saved = self.saved();
        let token = saved.token();
        if saved.is_expiring() { Ok(self.renew(token.as_deref()).await?.or(token)) } else { Ok(token) }
    }

    /// Keeps what a refusal says, for the next renewal or login.
    pub async fn note(&self, challenge: &str) -> Result<(), AuthError> {
        let _lock = self.lock().await?;
        let (mut saved, asked) = (self.saved(), WWWAuthenticateParams::parse(challenge, &self.url));
        if asked.is_insufficient_scope() {
            add(&mut saved.more_scopes, asked.scope.iter().flat_map(|scope| scope.split_whitespace()));
        }
        self.save(&Saved { challenge: Some(challenge.into()), ..saved })
    }

    /// A token in place of `old`. `None` if only a person can get one.
    pub async fn renew(&self, old: Option<&str>) -> Result<Option<String>, AuthError> {
        let _lock = self.lock().await?;
        let saved = self.saved();
        if let Some(newer) = saved.token().filter(|token| Some(token.as_str()) != old) {
            return Ok(Some(newer));
        }
        let refreshable = saved.credentials.as_ref().filter(|_| saved.field("refresh_token").is_string());
        if refreshable.is_none() && self.settings.client_secret.is_none() {
            return Ok(None);
        }
        let mut issuer = self.issuer(&saved).await?;
        if saved.unattended || issuer.serves_no_people() {
            self.present_secret(issuer.manager, issuer.scopes).await?;
        } else if let Some(credentials) = refreshable {
            let mut client = OAuthClientConfig::new(&credentials.client_id, self.url.as_str());
            client.client_secret = saved.client_secret.clone().or(self.settings.client_secret.clone());
            issuer.manager.configure_client(client)?;
            issuer.store.save(credentials.clone()).await?;
            match issuer.manager.refresh_token().await {
                Ok(_) => {}
                Err(AuthError::AuthorizationRequired | AuthError::TokenRefreshRejected(_)) => {
                    return Ok(None);
                }
                Err(error) => return Err(error),
            }
        } else {
            return Ok(None);
        }
        let saved = Saved { credentials: issuer.store.load().await?, ..saved };
        self.save(&saved)?;
        Ok(saved.token())
    }

    pub async fn issuer(&self, saved: &Saved) -> Result<Issuer, AuthError> {
        let mut addresses = OAuthAddressPolicy::new(&self.url);
        // A server inside a private network may have its issuer there too.
        if !resolves_within(&self.url, addresses).await {
            addresses = addresses.allowing_private_addresses();
        }
        let http = Arc::new(IssuerClient { client: self.client(Policy::none())?, addresses });
        let mut manager =
            AuthorizationManager::new_with_oauth_http_client(self.url.clone(), http.clone()).await?;
        let store = InMemoryCredentialStore::new();
        manager.set_credential_store(store.clone());
        let (metadata, is_guessed) =
            match manager.resolve_metadata_from_challenge(saved.challenge.as_deref()).await {
                Ok(found) => (found.metadata, !found.source.is_discovered()),
                Err(error) => (self.own_issuer(&error, &http).await.ok_or(error)?, false),
            };
        manager.set_metadata(metadata.clone());
        let mut scopes = self.settings.scopes.clone();
        if scopes.is_empty() {
            scopes = manager.select_initial_scopes(&[]).await;
        }
        if !saved.more_scopes.is_empty() {
            let granted = saved.credentials.iter().flat_map(|credentials| &credentials.granted_scopes);
            add(&mut scopes, granted.chain(&saved.more_scopes).map(String::as_str));
        }
        Ok(Issuer { manager, metadata, is_guessed, store, scopes })
    }

    /// A server of revision 2025-03-26 describes its issuer at its own root, also one that lives below a path.
    /// The SDK refuses that, but within the server's origin no other issuer can be mistaken for it.
    async fn own_issuer(&self, error: &AuthError, http: &IssuerClient) -> Option<AuthorizationMetadata> {
        let is_own =
            |issuer: &str| Url::parse(issuer).is_ok_and(|issuer| issuer.origin() == self.url.origin());
        let AuthError::AuthorizationServerMismatch { expected_issuer, .. } = error else { return None };
        let root = self
            .url
            .join("/.well-known/oauth-authorization-server")
            .ok()
            .filter(|_| is_own(expected_issuer))?;
        let answer = http.fetch(Request::new(Method::GET, root)).await.ok()?;
        let metadata: AuthorizationMetadata = serde_json::from_slice(answer.body()).ok()?;
        metadata.issuer.as_deref().is_some_and(is_own).then_some(metadata)
    }

    /// The client credentials grant.
    pub async fn present_secret(
        &self,
        manager: AuthorizationManager,
        scopes: Vec<String>,
    ) -> Result<(), AuthError> {
        let OAuthClient { client_id: Some(id), client_secret: Some(secret), .. } = self.settings.clone()
        else {
            return Err(AuthError::ClientCredentialsError("set `client_id` and `client_secret`".into()));
        };
        let (resource, runtime) = (Some(self.url.to_string()), Handle::current());
        // The SDK's future for this is not `Send`, so it stays on one thread.
        let exchanged =
            spawn_blocking(move || runtime.block_on(exchange(manager, id, secret, scopes, resource)));
        exchanged.await.map_err(|error| AuthError::InternalError(error.to_string()))?
    }

    pub async fn lock(&self) -> Result<File, AuthError> {
        let file =
            files::make_folder_of(&self.file).and_then(|_| File::create(self.file.with_extension("lock")));
        let file = file.map_err(|error| self.unwritable(error))?;
        loop {
            match file.try_lock() {
                Ok(()) => return Ok(file),
                Err(TryLockError::WouldBlock) => tokio::time::sleep(BETWEEN_TRIES).await,
                Err(TryLockError::Error(error)) => return Err(self.unwritable(error)),
            }
        }
    }

    pub fn save(&self, saved: &Saved) -> Result<(), AuthError> {
        files::replace(&self.file, json!(saved).to_string().as_bytes())
            .map_err(|error| self.unwritable(error))
    }

    fn unwritable(&self, error: io::Error) -> AuthError {
        AuthError::CredentialStoreError(format!("can't write {}: {error}", self.file.display()))
    }
}

impl Issuer {
    pub fn serves_no_people(&self) -> bool {
        let grants = self.metadata.additional_fields.get("grant_types_supported").and_then(Value::as_array);
        let offers = |grant: &str| grants.is_some_and(|grants| grants.contains(&grant.into()));
        offers("client_credentials") && !offers("authorization_code")
    }
}

/// A secret that is a private key signs an assertion instead of being sent.
async fn exchange(
    mut manager: AuthorizationManager,
    client_id: String,
    client_secret: String,
    scopes: Vec<String>,
    resource: Option<String>,
) -> Result<(), AuthError> {
    let mut present = async |grant: ClientCredentialsConfig| {
        manager.configure_client_credentials(&grant)?;
        manager.exchange_client_credentials(&grant).await.map(drop)
    };
    if !client_secret.trim_start().starts_with("-----BEGIN") {
        return present(ClientCredentialsConfig::ClientSecret { client_id, client_secret, scopes, resource })
            .await;
    }
    for signing_algorithm in
        [JwtSigningAlgorithm::ES256, JwtSigningAlgorithm::ES384, JwtSigningAlgorithm::RS256]
    {
        let grant = ClientCredentialsConfig::PrivateKeyJwt {
            client_id: client_id.clone(),
            signing_key: client_secret.trim().into(),
            signing_algorithm,
            token_endpoint_audience: None,
            scopes: scopes.clone(),
            resource: resource.clone(),
        };
        match present(grant).await {
            // The key is of another kind, and nothing was sent.
            Err(AuthError::JwtSigningError(_)) => {}
            done => return done,
        }
    }
    Err(AuthError::JwtSigningError("`client_secret` is no P-256, P-384 or RSA key in PKCS #8".into()))
}

fn add<'a>(scopes: &mut Vec<String>, more: impl Iterator<Item = &'a str>) {
    for scope in more {
        if !scopes.iter().any(|known| known == scope) {
            scopes.push(scope.into());
        }
    }
}

/// Keeps a server on the internet from naming an issuer inside the user's network.
struct IssuerClient {
    client: Client,
    addresses: OAuthAddressPolicy,
}

impl OAuthHttpClient for IssuerClient {
    fn execute(&self, request: OAuthHttpRequest) -> OAuthHttpClientFuture<'_> {
        Box::pin(async move { self.fetch(request.request.try_into()?).await })
    }
}

impl IssuerClient {
    async fn fetch(&self, mut request: Request) -> Result<::http::Response<Vec<u8>>, OAuthHttpClientError> {
        let url = request.url();
        if !self.addresses.allows_url(url) || !resolves_within(url, self.addresses).await {
            return Err(format!("{} is a private address", url.host_str().unwrap_or_default()).into());
        }
        *request.timeout_mut() = Some(TIMEOUT);
        let mut answer = self.client.execute(request).await.map_err(reqwest::Error::without_url)?;
        let mut response = ::http::Response::new(Vec::new());
        (*response.status_mut(), *response.headers_mut()) = (answer.status(), answer.headers().clone());
        while let Some(piece) = answer.chunk().await? {
            response.body_mut().extend_from_slice(&piece);
            if response.body().len() > MAX_BODY {
                return Err("the issuer's answer is over 1 MB".into());
            }
        }
        Ok(response)
    }
}

/// A name that does not resolve passes, as a proxy may know it.
async fn resolves_within(url: &Url, addresses: OAuthAddressPolicy) -> bool {
    let Some(domain) = url.domain() else { return true };
    let mut found = tokio::net::lookup_host((domain, 0)).await.into_iter().flatten();
    found.all(|address| addresses.allows_resolved_ip(address.ip()))
}

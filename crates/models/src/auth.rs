//! Who a request comes from: its key or signature, and the user's further headers.
//!
//! Invariant: a user's own row reads no variable, so no key goes to an address that it was not meant for.

use pawl_core::catalog::ProviderSettings;
use reqwest::{Url, header::HeaderMap};

use crate::{
    Env, SetupError, aws,
    failure::Failure,
    filled, http,
    provider::{Address, Provider},
    variable,
};

/// A shorter key is a placeholder such as `x` or `ollama`, and masking it would garble messages.
const MIN_SECRET: usize = 8;
/// A header whose name holds one of these holds a secret.
const SECRET_HEADERS: [&str; 5] = ["auth", "key", "token", "secret", "cookie"];

pub struct Auth {
    headers: HeaderMap,
    secrets: Vec<String>,
    signer: Option<aws::Signer>,
    /// The setting or variable that the key comes from, or would.
    place: &'static str,
    has_key: bool,
}

impl Auth {
    pub fn new(
        provider: &Provider,
        row: &ProviderSettings,
        given: Option<&str>,
        row_place: Option<&'static str>,
        aws: Option<aws::Account>,
        env: Env<'_>,
    ) -> Result<Self, SetupError> {
        // A profile that the settings name wins over a variable.
        let names = if aws.is_some() && row.profile.is_some() { &[] } else { provider.key_variables };
        let found = [(given, None), (row.api_key.as_deref(), row_place)]
            .into_iter()
            .find_map(|(key, place)| Some((filled(key?)?.to_owned(), place.unwrap_or("`api_key`"))))
            .or_else(|| names.iter().find_map(|name| Some((variable(env, name)?, *name))));
        let (key, place) = found.unzip();
        let place = place.or(names.first().copied()).unwrap_or("`api_key`");
        let signer = aws.filter(|_| key.is_none()).map(aws::Account::into_signer).transpose()?;
        if provider.needs_key && key.is_none() && signer.is_none() {
            return Err(SetupError::MissingKey { provider: provider.name.into(), variable: place.into() });
        }
        if key.as_ref().is_some_and(|key| !key.bytes().all(|b| b.is_ascii_graphic())) {
            return Err(SetupError::BadKey { place: place.into() });
        }
        let own = match &key {
            // A token from Microsoft Entra is a JWT, and goes as a bearer.
            Some(key) if provider.address == Address::Azure && !key.starts_with("eyJ") => {
                provider.dialect.headers(None).into_iter().chain([("api-key", key.clone())]).collect()
            }
            _ => provider.dialect.headers(key.as_deref()),
        };
        let further = || row.headers.iter().map(|(name, value)| (name.as_str(), value));
        let mut headers = HeaderMap::new();
        let own = own.iter().map(|(name, value)| (*name, value));
        for (name, value) in own.chain(further()) {
            http::set_header(&mut headers, name, value)
                .ok_or_else(|| SetupError::BadHeader { name: name.into() })?;
        }
        let secret = further().filter(|(name, _)| SECRET_HEADERS.iter().any(|part| name.contains(part)));
        let secrets = secret.filter_map(|(_, value)| value.rsplit(' ').next().map(str::to_owned));
        Ok(Self { headers, has_key: key.is_some(), secrets: secrets.chain(key).collect(), signer, place })
    }

    /// The headers that don't depend on the request.
    pub fn headers(&self) -> HeaderMap {
        self.headers.clone()
    }

    pub async fn headers_for(&self, url: &Url, body: &[u8]) -> Result<HeaderMap, Failure> {
        let mut headers = self.headers();
        if let Some(signer) = &self.signer {
            signer.sign(url, body, &mut headers).await?;
        }
        Ok(headers)
    }

    pub fn mask(&self, text: String) -> String {
        let signing = self.signer.iter().flat_map(aws::Signer::secrets);
        let secrets = self.secrets.iter().cloned().chain(signing).filter(|secret| secret.len() >= MIN_SECRET);
        secrets.fold(text, |text, secret| text.replace(&secret, "[key]"))
    }

    /// What to do when the provider refuses these.
    pub fn advice(&self) -> String {
        match &self.signer {
            Some(signer) => {
                format!("Check the credentials in {}, and that they may use this model", signer.place)
            }
            None if self.has_key => {
                format!("Check the key in {}, and that it may use this model", self.place)
            }
            None => format!("No key was sent; set {}", self.place),
        }
    }
}

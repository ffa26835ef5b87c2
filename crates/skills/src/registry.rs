//! A registry: a JSON index at any address, and the archives that it names.
//!
//! Invariant: an archive is unpacked only after its SHA-256, and with trusted keys its signature, have been checked.

use std::{fs::File, io::Read, time::Duration};

use aws_lc_rs::signature::{ED25519, UnparsedPublicKey};
use base64::{Engine, engine::general_purpose::STANDARD};
use pawl_core::text::{decode, did_you_mean, one_line};
use reqwest::{Client, Url};
use serde::{Deserialize, Serialize};

use crate::{
    Error,
    tree::{MAX_BYTES, Tree, sha256},
};

const MAX_INDEX: u64 = 16 << 20;
const PATIENCE: Duration = Duration::from_secs(300);

pub struct Registry {
    pub client: Client,
    /// A URL, or the absolute path of a file.
    pub address: String,
    /// Ed25519 public keys. If there are any, each entry must be signed by one.
    pub keys: Vec<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Listing {
    pub name: String,
    #[serde(default)]
    pub description: String,
    pub version: String,
    pub tarball_url: String,
    pub sha256: String,
    pub author: Option<String>,
    #[serde(default)]
    pub tags: Vec<String>,
    pub signature: Option<String>,
}

#[derive(Deserialize)]
struct Index {
    version: u64,
    skills: Vec<serde_json::Value>,
}

impl Registry {
    /// The entries that hold every word of `query`, and a line for each that can't be read.
    pub async fn search(&self, query: &str) -> Result<(Vec<Listing>, Vec<String>), Error> {
        let bytes = self.get(&self.url()?, MAX_INDEX).await?;
        let unfit = |why: String| {
            Error::new(format!(
                "{} is no registry index: {why}; check `registry` under [skills]",
                self.shown()
            ))
        };
        let index: Index = serde_json::from_str(&decode(&bytes)).map_err(|error| unfit(error.to_string()))?;
        if index.version != 1 {
            return Err(unfit(format!("it has version {}, and pawl reads version 1", index.version)));
        }
        let (mut found, mut faults, query) = (Vec::new(), Vec::new(), query.to_lowercase());
        for (place, entry) in index.skills.iter().enumerate() {
            match Listing::deserialize(entry) {
                Ok(entry) => {
                    let text = format!("{} {} {}", entry.name, entry.description, entry.tags.join(" "))
                        .to_lowercase();
                    found.extend(query.split_whitespace().all(|word| text.contains(word)).then_some(entry));
                }
                Err(error) => {
                    faults.push(format!("entry {} of the registry was skipped: {error}", place + 1))
                }
            }
        }
        Ok((found, faults))
    }

    /// The given version of `name`, else its highest.
    pub(crate) async fn download(&self, name: &str, version: Option<&str>) -> Result<(Listing, Tree), Error> {
        let (all, faults) = self.search("").await?;
        let named =
            all.iter().filter(|entry| entry.name == name && version.is_none_or(|it| it == entry.version));
        let Some(entry) = named.max_by_key(|entry| rank(&entry.version)) else {
            let others = all.iter().map(|entry| entry.name.as_str()).filter(|other| *other != name);
            return Err(Error::new(format!(
                "the registry has no such skill or version{} `pawl skills search` shows what it has{}",
                did_you_mean(name, others),
                faults.first().map(|fault| format!(" ({fault})")).unwrap_or_default(),
            )));
        };
        self.check_signature(entry)?;
        let index = self.url()?;
        let url = index
            .join(&entry.tarball_url)
            .ok()
            .filter(|url| url.scheme() != "file" || index.scheme() == "file");
        let url = url.ok_or(Error::new("its `tarball_url` is no web address; tell the registry's keeper"))?;
        let archive = self.get(&url, MAX_BYTES).await?;
        check_sha256(&sha256(&archive), &entry.sha256)?;
        Ok((entry.clone(), Tree::unpack(&archive)?))
    }

    fn check_signature(
        &self,
        Listing { name, version, sha256, signature, .. }: &Listing,
    ) -> Result<(), Error> {
        if self.keys.is_empty() {
            return Ok(());
        }
        let keys: Vec<_> = self.keys.iter().map(|key| public_key(key)).collect::<Result<_, _>>()?;
        let unsigned =
            "it is not signed, and `keys` under [skills] asks for a signature; have its author sign it";
        let signature = bytes_of(signature.as_deref().ok_or(Error::new(unsigned))?).unwrap_or_default();
        let message = format!("pawl-skill {name} {version} {sha256}");
        let signed =
            |key| UnparsedPublicKey::new(&ED25519, key).verify(message.as_bytes(), &signature).is_ok();
        if keys.iter().any(signed) {
            return Ok(());
        }
        Err(Error::new(
            "its signature is by none of the `keys` under [skills]; add its author's key if you trust it",
        ))
    }

    fn url(&self) -> Result<Url, Error> {
        let url = Url::from_file_path(&self.address).ok().or_else(|| Url::parse(&self.address).ok());
        url.ok_or(Error::new(
            "the registry's address is no URL; set `registry` under [skills] to that of its index",
        ))
    }

    /// The address without what may be a secret.
    pub(crate) fn shown(&self) -> String {
        self.url().map(|url| shown(&url)).unwrap_or_default()
    }

    async fn get(&self, url: &Url, limit: u64) -> Result<Vec<u8>, Error> {
        let failed = |why: String| Error::new(format!("can't get {}: {why}; check the address", shown(url)));
        let mut bytes = Vec::new();
        if url.scheme() == "file" {
            let file = File::open(url.to_file_path().unwrap_or_default());
            let read = file.and_then(|file| file.take(limit + 1).read_to_end(&mut bytes));
            read.map_err(|error| failed(error.to_string()))?;
        } else {
            let failed = |error: reqwest::Error| failed(cause(&error.without_url()));
            let response = self.client.get(url.clone()).timeout(PATIENCE).send().await;
            let mut response = response.and_then(|response| response.error_for_status()).map_err(failed)?;
            while bytes.len() as u64 <= limit
                && let Some(chunk) = response.chunk().await.map_err(failed)?
            {
                bytes.extend(chunk);
            }
        }
        if bytes.len() as u64 > limit {
            return Err(failed(format!("it is larger than {} MiB", limit >> 20)));
        }
        Ok(bytes)
    }
}

pub(crate) fn check_sha256(found: &str, expected: &str) -> Result<(), Error> {
    if found.eq_ignore_ascii_case(expected.trim()) {
        return Ok(());
    }
    Err(Error::new(format!(
        "its SHA-256 is {found}, but should be {}; it was altered or damaged, so get it from its author",
        one_line(expected, 70)
    )))
}

fn shown(url: &Url) -> String {
    let mut url = url.clone();
    url.set_query(None);
    // These fail only for a URL that can have neither.
    url.set_password(None).and(url.set_username("")).ok();
    url.into()
}

fn cause(error: &dyn std::error::Error) -> String {
    error.source().map_or_else(|| error.to_string(), cause)
}

/// Orders versions by their numbers, with `1.0-rc1` before `1.0`.
fn rank(version: &str) -> (Vec<u64>, bool) {
    let (release, trial) = version.trim_start_matches('v').split_once('-').unwrap_or((version, ""));
    let numbers = release.trim_start_matches('v').split('.').map(|number| number.parse().unwrap_or(0));
    (numbers.collect(), trial.is_empty())
}

/// Hex or Base64.
fn bytes_of(text: &str) -> Option<Vec<u8>> {
    let text: String = text.split_whitespace().collect();
    let pairs = (0..text.len()).step_by(2).map(|at| u8::from_str_radix(text.get(at..at + 2)?, 16).ok());
    pairs.collect::<Option<_>>().or_else(|| STANDARD.decode(&text).ok())
}

/// The 32 bytes of a key, alone or as `openssl pkey -pubout` wraps them.
fn public_key(text: &str) -> Result<Vec<u8>, Error> {
    const WRAPPING: &[u8] = &[0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
    let bare: String = text.lines().filter(|line| !line.starts_with("-----")).collect();
    let bytes = bytes_of(&bare).unwrap_or_default();
    match bytes.strip_prefix(WRAPPING).unwrap_or(&bytes) {
        key if key.len() == 32 => Ok(key.into()),
        _ => Err(Error::new(
            "one of the `keys` under [skills] is no Ed25519 public key; give it in Base64 or hex",
        )),
    }
}

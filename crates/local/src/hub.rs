//! A client for the Hugging Face hub: what one commit of a repository holds, and its files.
//!
//! Invariant: a file gets its name only once it is whole and matches the hub's checksum. Until then
//! it is `NAME.part`, which a later download continues.

use std::{
    error::Error,
    fs::{self, File},
    io::{self, Read, Seek, Write},
    path::{Path, PathBuf},
    time::Duration,
};

use aws_lc_rs::digest;
use pawl_core::text::hex;
use reqwest::{Response, StatusCode, Url, header};
use serde::{Deserialize, Serialize, de::DeserializeOwned};

use crate::{LocalError, Options, files::is_plain_name, store::blocking};

const ENDPOINT: &str = "https://huggingface.co";
const IDLE: Duration = Duration::from_secs(60);
const MAX_REDIRECTS: usize = 10;
const MAX_LISTING: usize = 16 << 20;
/// How many transfers in a row may fail without getting further.
const ATTEMPTS: u32 = 3;

/// `OWNER/REPO`, safe in a path and in a URL.
pub struct Repo<'a>(&'a str);

impl<'a> Repo<'a> {
    pub fn parse(name: &'a str) -> Option<Self> {
        let (owner, repo) = name.split_once('/')?;
        (is_plain_name(owner) && is_plain_name(repo)).then_some(Self(name))
    }

    pub fn known(name: &'static str) -> Self {
        Self(name)
    }

    pub fn name(&self) -> &'a str {
        self.0
    }
}

/// The top folder of one commit.
#[derive(Serialize, Deserialize)]
pub struct Snapshot {
    commit: String,
    entries: Vec<Entry>,
}

impl Snapshot {
    pub fn entry(&self, name: &str) -> Option<&Entry> {
        self.entries.iter().find(|entry| entry.path == name)
    }
}

#[derive(Clone, Serialize, Deserialize)]
pub struct Entry {
    path: String,
    #[serde(default)]
    pub size: u64,
    /// Git's SHA-1 of the file, or of its pointer if it is a large one.
    oid: String,
    lfs: Option<LargeFile>,
}

#[derive(Clone, Serialize, Deserialize)]
struct LargeFile {
    /// SHA-256.
    oid: String,
}

impl Entry {
    fn part(&self, folder: &Path) -> PathBuf {
        folder.join(format!("{}.part", self.path))
    }

    /// How many of its bytes are in `folder`.
    pub fn present(&self, folder: &Path) -> u64 {
        let found = fs::metadata(folder.join(&self.path)).or_else(|_| fs::metadata(self.part(folder)));
        found.map_or(0, |file| file.len().min(self.size))
    }

    fn matches(&self, mut file: File) -> io::Result<bool> {
        let (algorithm, prefix, expected) = match &self.lfs {
            Some(large) => (&digest::SHA256, String::new(), &large.oid),
            None => (&digest::SHA1_FOR_LEGACY_USE_ONLY, format!("blob {}\0", self.size), &self.oid),
        };
        let mut hash = digest::Context::new(algorithm);
        hash.update(prefix.as_bytes());
        let mut buffer = vec![0; 1 << 20];
        file.rewind()?;
        while let length @ 1.. = file.read(&mut buffer)? {
            hash.update(&buffer[..length]);
        }
        file.sync_all()?;
        let found = hex(hash.finish());
        Ok(found.eq_ignore_ascii_case(expected))
    }
}

pub struct Hub<'a> {
    pub repo: &'a Repo<'a>,
    pub options: &'a Options,
}

impl Hub<'_> {
    /// Lists the commit that `main` stands at.
    pub async fn snapshot(&self) -> Result<Snapshot, LocalError> {
        #[derive(Deserialize)]
        struct Revision {
            sha: String,
        }
        let repo = self.repo.name();
        let Revision { sha: commit } = self.json(&format!("api/models/{repo}/revision/main")).await?;
        if !is_plain_name(&commit) {
            return Err(self.failure("the hub named no commit"));
        }
        let entries = self.json(&format!("api/models/{repo}/tree/{commit}")).await?;
        Ok(Snapshot { commit, entries })
    }

    /// Brings a file into `folder`, and tells `progress` how many of its bytes are there.
    pub async fn fetch(
        &self,
        snapshot: &Snapshot,
        entry: &Entry,
        folder: &Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), LocalError> {
        let (whole, part) = (folder.join(&entry.path), entry.part(folder));
        if whole.exists() {
            return Ok(());
        }
        let failed = LocalError::io(&part);
        let mut file = File::options().read(true).append(true).create(true).open(&part).map_err(&failed)?;
        let address = format!("{}/resolve/{}/{}", self.repo.name(), snapshot.commit, entry.path);
        let (mut furthest, mut failures) = (entry.present(folder), 0);
        while entry.present(folder) < entry.size {
            match self.transfer(&address, entry.size, &mut file, &part, progress).await {
                Err(error @ LocalError::Network { .. }) => {
                    let reached = entry.present(folder);
                    failures = if reached > furthest { 0 } else { failures + 1 };
                    furthest = furthest.max(reached);
                    if failures == ATTEMPTS {
                        return Err(error);
                    }
                    tokio::time::sleep(Duration::from_millis(250) * failures * failures).await;
                }
                outcome => outcome?,
            }
        }
        let expected = entry.clone();
        if blocking(move || expected.matches(file)).await.map_err(&failed)? {
            return fs::rename(&part, whole).map_err(failed);
        }
        fs::remove_file(&part).map_err(failed)?;
        Err(LocalError::Checksum { model: self.repo.name().into(), file: entry.path.clone() })
    }

    /// Appends to `file` until it has `size` bytes.
    async fn transfer(
        &self,
        address: &str,
        size: u64,
        file: &mut File,
        path: &Path,
        progress: &(dyn Fn(u64) + Sync),
    ) -> Result<(), LocalError> {
        let failed = LocalError::io(path);
        let mut length = file.metadata().map_err(&failed)?.len();
        let mut response = self.get(address, length).await?;
        if response.status() != StatusCode::PARTIAL_CONTENT {
            file.set_len(0).map_err(&failed)?;
            length = 0;
        }
        while length < size {
            let chunk = self.patiently(response.chunk()).await?;
            let chunk = chunk.ok_or_else(|| self.failure("the transfer ended early"))?;
            file.write_all(&chunk).map_err(&failed)?;
            length += chunk.len() as u64;
            progress(length.min(size));
        }
        Ok(())
    }

    async fn json<T: DeserializeOwned>(&self, address: &str) -> Result<T, LocalError> {
        let mut response = self.get(address, 0).await?;
        let mut body = Vec::new();
        while let Some(chunk) = self.patiently(response.chunk()).await? {
            body.extend_from_slice(&chunk);
            if body.len() > MAX_LISTING {
                return Err(self.failure("the hub's listing is over 16 MB"));
            }
        }
        serde_json::from_slice(&body)
            .map_err(|error| self.failure(format!("the answer is no hub's ({error})")))
    }

    /// Follows redirects whatever the client's policy, since the hub keeps large files on other hosts.
    async fn get(&self, address: &str, from: u64) -> Result<Response, LocalError> {
        let endpoint = self.options.endpoint.as_deref().unwrap_or(ENDPOINT).trim_end_matches('/');
        let mut url = Url::parse(&format!("{endpoint}/{address}"))
            .map_err(|error| self.failure(format!("the hub's address is no URL ({error})")))?;
        let home = url.origin();
        for _ in 0..MAX_REDIRECTS {
            let mut request = self.options.client.get(url.clone());
            if let Some(token) = self.options.token.as_ref().filter(|_| url.origin() == home) {
                request = request.bearer_auth(token);
            }
            if from > 0 {
                request = request.header(header::RANGE, format!("bytes={from}-"));
            }
            let response = self.patiently(request.send()).await?;
            let location = response.headers().get(header::LOCATION);
            match (response.status().as_u16(), location.and_then(|to| url.join(to.to_str().ok()?).ok())) {
                (200..=299, _) => return Ok(response),
                (300..=399, Some(next)) => url = next,
                (status @ (401 | 403 | 404), _) => {
                    return Err(LocalError::Unavailable { model: self.repo.name().into(), status });
                }
                (status, _) => return Err(self.failure(format!("the hub answered HTTP {status}"))),
            }
        }
        Err(self.failure("the hub redirects without end"))
    }

    async fn patiently<T>(&self, step: impl Future<Output = reqwest::Result<T>>) -> Result<T, LocalError> {
        let outcome = tokio::time::timeout(IDLE, step).await;
        let outcome = outcome.map_err(|_| self.failure(format!("nothing came for {} s", IDLE.as_secs())))?;
        outcome.map_err(|error| {
            // The URL of a large file is signed, and the innermost cause says the most.
            let error = error.without_url();
            let causes = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
            self.failure(causes.last().unwrap_or(&error).to_string())
        })
    }

    fn failure(&self, cause: impl Into<String>) -> LocalError {
        LocalError::Network { model: self.repo.name().into(), cause: cause.into() }
    }
}

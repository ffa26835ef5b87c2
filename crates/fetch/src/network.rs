//! `dns_lookup`, `port_check` and `download`.

use std::{
    io::{ErrorKind, Read},
    time::Duration,
};

use pawl_core::{
    event::{EffectClass, Intent},
    policy::{Assessment, Outbound, Scope, Source, Tier},
    text::one_line,
    tool::{Output, Tool, ToolContext, ToolError},
};
use pawl_tools::{NewFile, size};
use reqwest::{
    Url,
    header::{ACCEPT_ENCODING, CONTENT_ENCODING, HeaderValue},
};
use schemars::JsonSchema;
use serde::Deserialize;
use tokio::{
    net::TcpStream,
    time::{Instant, timeout},
};

use crate::{
    Web, body,
    clients::root_cause,
    service::unless_cancelled,
    target,
    transfer::{self, Arrival, Request},
};

pub const GROUP: &str = "network";
const CONNECT_TIME: Duration = Duration::from_secs(5);
const MAX_DOWNLOAD: usize = 256 << 20;

/// Look up the IP addresses of a host or domain name in DNS: resolve it.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DnsLookup {
    host: String,
}

/// Check whether a TCP port of a server is open: whether a host is up, reachable and listening there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct PortCheck {
    host: String,
    port: u16,
}

/// Download a file from a URL and save it in the workspace, such as an image, a PDF, a data set or an archive.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct DownloadFile {
    url: String,
    /// Where nothing is yet.
    path: String,
}

/// A name can carry data out as well as a URL can, so it is judged as one.
fn admitted(host: &str, port: Option<u16>, cx: &ToolContext) -> Result<Url, ToolError> {
    let host = host.trim();
    let written = match target::address(host) {
        Some(address) if address.is_ipv6() => format!("[{address}]"),
        _ if host.is_empty() || host.contains(['/', '@', ':', '?', '#', '\\']) => {
            return Err(ToolError::new(format!(
                "{:?} is no host; give only a name such as example.com",
                one_line(host, 80)
            )));
        }
        _ => host.into(),
    };
    target::admit(&format!("https://{written}:{}/", port.unwrap_or(443)), cx)
}

fn reaching(url: &Url, reason: &str) -> Assessment {
    Assessment {
        subjects: vec![target::subject(url)],
        scope: Scope::Also("web_fetch"),
        outbound: Some(Outbound::Url(url.to_string())),
        ..Assessment::reading(Tier::T2, format!("{reason} {}", target::host(url)))
    }
}

impl Tool for DnsLookup {
    const NAME: &'static str = "dns_lookup";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(reaching(&admitted(&self.host, None, cx)?, "looks up"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let mut addresses = Web::of(cx)?.addresses(target::host(&admitted(&self.host, None, cx)?)).await?;
        addresses.sort();
        addresses.dedup();
        Ok(Output::text(Vec::from_iter(addresses.iter().map(ToString::to_string)).join("\n")))
    }
}

impl Tool for PortCheck {
    const NAME: &'static str = "port_check";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Read;

    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        Ok(reaching(&admitted(&self.host, Some(self.port), cx)?, "connects to"))
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let mut lines = Vec::new();
        for address in
            Web::of(cx)?.addresses(target::host(&admitted(&self.host, None, cx)?)).await?.into_iter().take(4)
        {
            let start = Instant::now();
            let state = match timeout(CONNECT_TIME, TcpStream::connect((address, self.port))).await {
                Ok(Ok(_)) => format!("open ({} ms)", start.elapsed().as_millis()),
                Ok(Err(error)) if error.kind() == ErrorKind::ConnectionRefused => "closed".into(),
                Ok(Err(error)) => format!("not reachable ({error})"),
                Err(_) => format!("silent for {CONNECT_TIME:?}, so perhaps filtered"),
            };
            lines.push(format!("port {} of {address} is {state}", self.port));
        }
        Ok(Output::text(lines.join("\n")))
    }
}

impl Tool for DownloadFile {
    const NAME: &'static str = "download";
    const GROUP: &'static str = GROUP;
    const EFFECT: EffectClass = EffectClass::Idempotent;
    const TIMEOUT_S: Option<u64> = Some(900);

    /// It taints, as what it saves will be read as the workspace's own.
    async fn assess(&self, cx: &ToolContext) -> Result<Assessment, ToolError> {
        let url = target::admit(&self.url, cx)?;
        Ok(Assessment {
            read_only: false,
            outbound: Some(Outbound::Url(self.url.clone())),
            reads: Some(Source::Foreign(target::host(&url).into())),
            memo: NewFile::assess(cx, &self.path)?,
            ..reaching(&url, "downloads a file from")
        })
    }

    async fn prepare(&self, _: &ToolContext) -> Result<Intent, ToolError> {
        Ok(Intent { unlisted_files: true, ..Intent::default() })
    }

    async fn run(self, cx: &ToolContext) -> Result<Output, ToolError> {
        let (bytes, kind) = unless_cancelled(cx, "cancelled; nothing was saved", self.fetch(cx)).await?;
        let length = size(bytes.len() as u64);
        Ok(Output::text(format!(
            "saved {} ({length}, {})",
            NewFile::write(cx, bytes).await?,
            one_line(&kind, 80)
        )))
    }
}

impl DownloadFile {
    async fn fetch(&self, cx: &ToolContext) -> Result<(Vec<u8>, String), ToolError> {
        let mut request = Request::get(target::admit(&self.url, cx)?);
        request.headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("identity"));
        let Arrival { mut response, .. } = transfer::follow("web_fetch", request, cx).await?;
        let unsaved = |why: String| ToolError::new(format!("nothing was saved: {why}"));
        let too_large = || unsaved(format!("it is over {} MB", MAX_DOWNLOAD >> 20));
        if !response.status().is_success() {
            return Err(unsaved(format!("the server answered HTTP {}", response.status())));
        } else if response.content_length().is_some_and(|length| length > MAX_DOWNLOAD as u64) {
            return Err(too_large());
        }
        let (mut bytes, patience) = (Vec::new(), Web::of(cx)?.timeout);
        loop {
            match timeout(patience, response.chunk()).await {
                Ok(Ok(Some(piece))) if bytes.len() + piece.len() > MAX_DOWNLOAD => return Err(too_large()),
                Ok(Ok(Some(piece))) => bytes.extend_from_slice(&piece),
                Ok(Ok(None)) => break,
                Ok(Err(error)) => {
                    return Err(unsaved(format!(
                        "the connection broke ({})",
                        root_cause(&error.without_url())
                    )));
                }
                Err(_) => return Err(unsaved(format!("the server was silent for {patience:?}"))),
            }
        }
        let encoding = response
            .headers()
            .get(CONTENT_ENCODING)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        // Some servers call a .gz file itself encoded.
        if !["", "identity"].contains(&encoding) && !self.path.ends_with("gz") {
            let (encoding, packed) = (encoding.to_lowercase(), bytes);
            let unpack = move || {
                let (reader, mut plain) = (body::decompress(&encoding, &packed)?, Vec::new());
                reader.take(MAX_DOWNLOAD as u64 + 1).read_to_end(&mut plain)?;
                Ok::<_, ToolError>(plain)
            };
            bytes = tokio::task::spawn_blocking(unpack).await??;
            if bytes.len() > MAX_DOWNLOAD {
                return Err(too_large());
            }
        }
        Ok((bytes, body::media_type(response.headers())))
    }
}

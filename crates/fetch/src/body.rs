//! Reads a response's body within the limits of size and time. What arrived before a limit is kept.
//!
//! Decompression is done here because reqwest's features for it would also change the model clients.

use std::io::{self, Read};

use flate2::read::{DeflateDecoder, MultiGzDecoder, ZlibDecoder};
use pawl_core::tool::ToolError;
use reqwest::{
    Response, Url,
    header::{CONTENT_ENCODING, CONTENT_TYPE, HeaderMap, HeaderName},
};
use tokio::{
    task::spawn_blocking,
    time::{Instant, timeout_at},
};

use crate::{Web, charset, clients::root_cause};

pub const ENCODINGS: &str = "gzip, deflate, br";

#[derive(Default)]
pub struct Body {
    pub bytes: Vec<u8>,
    /// `None` if the bytes are no text.
    pub text: Option<String>,
    pub is_html: bool,
    /// Says why this is not the whole body.
    pub cut: Option<String>,
}

/// The type of a body, such as `text/html`; empty if the server gave none.
pub fn media_type(headers: &HeaderMap) -> String {
    header(headers, CONTENT_TYPE).split([';', ',']).next().unwrap_or_default().trim().into()
}

/// Whether a body of this type is not worth reading. Others are judged by their bytes.
pub fn is_binary(media_type: &str) -> bool {
    match media_type.split_once('/') {
        Some(("image" | "audio" | "video" | "font", kind)) => !kind.ends_with("+xml"),
        Some(("application", kind)) => ["pdf", "zip", "gzip", "x-tar", "wasm"].contains(&kind),
        _ => false,
    }
}

pub async fn read(mut response: Response, deadline: Instant, web: &Web) -> Result<Body, ToolError> {
    let (cap, mut bytes) = (web.max_bytes, Vec::new());
    let fill = async {
        while bytes.len() <= cap
            && let Some(chunk) = response.chunk().await?
        {
            bytes.extend_from_slice(&chunk);
        }
        reqwest::Result::Ok(())
    };
    let cut = match timeout_at(deadline, fill).await {
        Ok(Ok(())) => (bytes.len() > cap).then(|| too_long(cap)),
        Ok(Err(error)) => Some(format!("the connection broke ({})", root_cause(&error.without_url()))),
        Err(_) => Some(format!("the response had not ended after {:?}", web.timeout)),
    };
    let (headers, url) = (std::mem::take(response.headers_mut()), response.url().clone());
    spawn_blocking(move || decode(bytes, cut, cap, &headers, &url)).await?
}

fn decode(
    mut bytes: Vec<u8>,
    mut cut: Option<String>,
    cap: usize,
    headers: &HeaderMap,
    url: &Url,
) -> Result<Body, ToolError> {
    let encoding = header(headers, CONTENT_ENCODING);
    if !bytes.is_empty() && !["", "identity", "none", "utf-8"].contains(&encoding.as_str()) {
        let mut plain = Vec::new();
        let limit = (cap as u64).saturating_add(1);
        match decompress(&encoding, &bytes).and_then(|reader| reader.take(limit).read_to_end(&mut plain)) {
            Ok(length) if length > cap => cut = Some(too_long(cap)),
            Ok(_) => {}
            Err(error) => {
                cut = cut.or(Some(format!("its `{encoding}` data could not be unpacked ({error})")))
            }
        }
        bytes = plain;
    }
    bytes.truncate(cap);
    let media_type = media_type(headers);
    let is_html = match media_type.as_str() {
        "text/html" | "application/xhtml+xml" => true,
        "" => starts_like_html(&bytes),
        _ => false,
    };
    let content_type = header(headers, CONTENT_TYPE);
    let text = charset::decode(&bytes, &content_type, is_html, url);
    let is_text = !is_binary(&media_type) && (is_html || !text.chars().take(8192).any(|c| c == '\0'));
    Ok(Body { bytes, text: is_text.then_some(text), is_html, cut })
}

pub fn decompress<'a>(encoding: &str, bytes: &'a [u8]) -> io::Result<Box<dyn Read + 'a>> {
    Ok(match (encoding, bytes) {
        ("gzip" | "x-gzip", _) => Box::new(MultiGzDecoder::new(bytes)),
        ("deflate", [a, b, ..]) if a & 0x0f == 8 && u16::from_be_bytes([*a, *b]).is_multiple_of(31) => {
            Box::new(ZlibDecoder::new(bytes))
        }
        // Some servers leave out the zlib wrapper.
        ("deflate", _) => Box::new(DeflateDecoder::new(bytes)),
        // 0x11 starts the large-window variant, which is no part of HTTP and can claim a gigabyte.
        ("br", [first, ..]) if first & 0x7f != 0x11 => {
            Box::new(brotli_decompressor::Decompressor::new(bytes, 4096))
        }
        _ => return Err(io::Error::other(format!("pawl reads {ENCODINGS}"))),
    })
}

fn starts_like_html(bytes: &[u8]) -> bool {
    let start = String::from_utf8_lossy(&bytes[..bytes.len().min(512)]).to_lowercase();
    let start = start.trim_start_matches('\u{feff}').trim_start();
    ["<!doctype html", "<html", "<head", "<body"].iter().any(|tag| start.starts_with(tag))
}

fn too_long(cap: usize) -> String {
    format!("the response is longer than the limit of {cap} bytes")
}

fn header(headers: &HeaderMap, name: HeaderName) -> String {
    headers
        .get(name)
        .map(|value| String::from_utf8_lossy(value.as_bytes()).to_lowercase())
        .unwrap_or_default()
}

/// The last line of a result that is not whole.
pub fn cut_note(why: &str) -> String {
    format!("[Only the start is shown: {why}.]")
}

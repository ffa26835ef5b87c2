//! Reads JSON settings as people save them, with comments and trailing commas.
//!
//! Invariant: an error never quotes the file, which may hold a secret.

use std::path::Path;

use serde::de::DeserializeOwned;

use crate::{ConfigError, file};

/// Claude Code keeps its history in the file that lists its servers.
const MAX_BYTES: u64 = 64 << 20;

/// `None` if there is no such file, or an empty one.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>, ConfigError> {
    let unreadable = |cause: String| ConfigError::Unreadable { path: path.into(), cause };
    let text = file::read_up_to(path, MAX_BYTES).map_err(|error| unreadable(error.to_string()))?;
    let Some(text) = text.filter(|text| !text.trim().is_empty()) else { return Ok(None) };
    serde_json::from_str(&text).or_else(|_| serde_json::from_slice(&strict(text))).map(Some).map_err(
        |error| {
            let what = if error.is_data() { "a value has the wrong type" } else { "it is not valid JSON" };
            unreadable(format!("{what} at line {}, column {}; mend it there", error.line(), error.column()))
        },
    )
}

/// Puts spaces in place of comments and trailing commas, so that every line and column stays.
fn strict(text: String) -> Vec<u8> {
    let mut bytes = text.into_bytes();
    let (mut at, mut comma) = (0, None);
    while at < bytes.len() {
        let rest = &bytes[at..];
        let until = |end: &[u8]| {
            rest[2..]
                .windows(end.len())
                .position(|pair| pair == end)
                .map_or(rest.len(), |at| at + 2 + end.len())
        };
        let comment = match rest {
            [b'/', b'/', ..] => until(b"\n"),
            [b'/', b'*', ..] => until(b"*/"),
            _ => 0,
        };
        if comment > 0 {
            bytes[at..at + comment].iter_mut().filter(|byte| **byte != b'\n').for_each(|byte| *byte = b' ');
            at += comment;
            continue;
        }
        match (bytes[at], comma) {
            (b',', _) => comma = Some(at),
            (b'}' | b']', Some(last)) => (bytes[last], comma) = (b' ', None),
            (b'"', _) => {
                (at, comma) = (at + 1, None);
                while let Some(byte) = bytes.get(at).filter(|byte| **byte != b'"') {
                    at += if *byte == b'\\' { 2 } else { 1 };
                }
            }
            (byte, _) if byte.is_ascii_whitespace() => {}
            _ => comma = None,
        }
        at += 1;
    }
    bytes
}

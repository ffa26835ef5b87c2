//! Names that every provider takes: at most 64 letters, digits, `_` and `-`.

use std::collections::BTreeSet;

use pawl_core::id::BlobId;
use serde_json::Value;

const MAX_NAME: usize = 64;
const MAX_SERVER: usize = 32;

/// Starts the names of a server's tools. Between its two `__` is no third, so that a rule can name the server.
pub(crate) fn prefix(server: &str) -> String {
    let plain = plain(server);
    let words: Vec<_> = plain.split('_').filter(|word| !word.is_empty()).collect();
    let short = words.join("_");
    let fits = (1..=MAX_SERVER).contains(&short.len());
    format!("mcp__{}__", if fits { short } else { marked(&short, server, MAX_SERVER) })
}

/// `siblings` are the names of all the server's tools. One that is valid as it is keeps its name.
pub(crate) fn tool(prefix: &str, name: &str, siblings: &BTreeSet<&str>) -> String {
    let (valid, room) = (plain(name), MAX_NAME - prefix.len());
    let clashes =
        || siblings.iter().any(|other| *other != name && other.len() == name.len() && plain(other) == valid);
    let fits = valid.len() <= room && (valid == name || !clashes());
    format!("{prefix}{}", if fits { valid } else { marked(&valid, name, room) })
}

pub(crate) fn digest(value: &Value) -> String {
    BlobId::of(value.to_string().as_bytes()).to_string()[..32].to_owned()
}

/// As long as `name`, in bytes.
fn plain(name: &str) -> String {
    name.bytes()
        .map(|byte| if byte.is_ascii_alphanumeric() || byte == b'-' { byte.into() } else { '_' })
        .collect()
}

fn marked(valid: &str, original: &str, room: usize) -> String {
    format!("{}-{}", &valid[..valid.len().min(room - 9)], &digest(&original.into())[..8])
}

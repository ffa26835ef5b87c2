//! Whether the model has read what may be an attacker's words, and which URLs it can't have put data into.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use crate::{
    event::{Finished, Started},
    message::Message,
};

/// How many sources are named to a person.
const NAMED: usize = 3;
/// How many words of one input are kept as possible addresses.
const MAX_ADDRESSES: usize = 1000;
const MAX_ADDRESS: usize = 8192;

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Taint {
    /// The latest sources that the model has read.
    read: Vec<String>,
    /// Those that it will read in the next request. Calls that it has made already can't obey them.
    unread: Vec<String>,
    /// The user's words that may be addresses.
    said: BTreeSet<String>,
    /// The calls, and their blobs, whose results the model can't have written.
    outside_calls: BTreeSet<String>,
    outside_blobs: BTreeSet<String>,
}

impl Taint {
    /// In words for a person; `None` if the session is clean.
    pub fn source(&self) -> Option<String> {
        (!self.read.is_empty()).then(|| self.read.join(", "))
    }

    /// Likewise, with what has yet to be read.
    pub fn any_source(&self) -> Option<String> {
        let mut all = self.clone();
        all.on_read();
        all.source()
    }

    pub fn is_clean(&self) -> bool {
        self.read.is_empty() && self.unread.is_empty()
    }

    pub fn user_said(&self, url: &str) -> bool {
        self.said.iter().any(|word| stands_in(word, url))
    }

    /// Whether `url` stood in outside content before the model first wrote it. A page that only
    /// repeats the model's words does not vouch for them.
    pub fn outside_said(&self, url: &str, messages: &[Message]) -> bool {
        let bare = bare(url);
        let first = messages.iter().find_map(|message| match message {
            Message::Assistant(reply) => {
                let wrote = reply.tool_calls.iter().any(|call| call.arguments.to_string().contains(bare));
                wrote.then_some(false)
            }
            Message::Results(results) => results
                .iter()
                .any(|result| self.outside_calls.contains(&result.id) && stands_in(&result.output, url))
                .then_some(true),
            Message::User { .. } => None,
        });
        first == Some(true)
    }

    pub fn is_outside_blob(&self, prefix: &str) -> bool {
        // The shortest reference that `read` is told of; a shorter one could name another blob.
        prefix.len() >= 16 && self.outside_blobs.iter().any(|blob| blob.starts_with(prefix))
    }

    pub(super) fn add(&mut self, source: &str) {
        remember(&mut self.unread, source.to_owned());
    }

    pub(super) fn clear(&mut self) {
        self.read.clear();
        self.unread.clear();
    }

    pub(super) fn on_user_words(&mut self, text: &str) {
        let dotted =
            |word: &&str| word.len() <= MAX_ADDRESS && word.trim_end_matches('.').contains(['.', ':']);
        self.said.extend(text.split_whitespace().filter(dotted).take(MAX_ADDRESSES).map(String::from));
    }

    pub(super) fn on_started(&mut self, started: &Started) {
        started.gate.taints.iter().for_each(|source| self.add(source));
        if started.gate.outside {
            self.outside_calls.insert(started.id.clone());
        }
    }

    pub(super) fn on_finished(&mut self, finished: &Finished) {
        if let Some(blob) = finished.blob.as_ref().filter(|_| self.outside_calls.contains(&finished.id)) {
            self.outside_blobs.insert(blob.to_string());
        }
    }

    /// Forgets the calls whose results a compaction has taken away.
    pub(super) fn on_compacted(&mut self, messages: &[Message]) {
        let results = messages.iter().flat_map(|message| match message {
            Message::Results(results) => &results[..],
            Message::User { .. } | Message::Assistant(_) => &[],
        });
        self.outside_calls = results.filter_map(|result| self.outside_calls.take(&result.id)).collect();
    }

    /// A model has replied, or a step has finished, so what was unread may be obeyed from now on.
    pub(super) fn on_read(&mut self) {
        self.unread.drain(..).for_each(|source| remember(&mut self.read, source));
    }
}

fn remember(sources: &mut Vec<String>, source: String) {
    sources.retain(|known| *known != source);
    sources.push(source);
    sources.drain(..sources.len().saturating_sub(NAMED));
}

/// Without what people leave out when they name a page.
fn bare(url: &str) -> &str {
    let rest = url.strip_prefix("https://").or_else(|| url.strip_prefix("http://")).unwrap_or(url);
    rest.strip_suffix('/').unwrap_or(rest)
}

/// Whether `text` holds `url` whole, rather than as a part of a longer one.
fn stands_in(text: &str, url: &str) -> bool {
    let bare = bare(url);
    let opens = |before: &str| match before.strip_suffix("://") {
        Some(scheme) => scheme.ends_with("http") || scheme.ends_with("https") && !url.starts_with("http://"),
        None => !before.ends_with(|c: char| c.is_alphanumeric() || "/.-_@=?&%:#~+".contains(c)),
    };
    let closes = |after: &str| {
        let rest = after.strip_prefix('/').unwrap_or(after);
        // A page is the same without its fragment, which is never sent.
        rest.starts_with('#')
            || !rest
                .trim_start_matches(['.', ',', ';', ':', '!', '?'])
                .starts_with(|c: char| c.is_ascii_alphanumeric() || "/-_@=&%~+".contains(c))
    };
    !bare.is_empty()
        && text.match_indices(bare).any(|(at, _)| opens(&text[..at]) && closes(&text[at + bare.len()..]))
}

//! The bytes of a request. A run serialises each turn for good once, and keeps the bytes for its next request.
//!
//! Invariant: the bytes are the same with and without what was kept.

use bytes::Bytes;
use pawl_core::{
    message::Message,
    model::{ModelError, Request},
};
use serde::Serialize;

use crate::{
    dialect::{Dialect, Target},
    extras::Extras,
    history::{Earlier, Head},
};

/// How every dialect's request ends: its turns are a list, and come last.
const END: &[u8] = b"]}";

/// The latest request, and how much of it no later one changes.
#[derive(Default)]
struct Kept {
    /// What the form of the turns depends on: the model, what is left out, and whether calls are text.
    manner: (String, Extras, bool),
    bytes: Bytes,
    /// Where the settled turns lie in `bytes`.
    settled: std::ops::Range<usize>,
    /// How many messages they are made of.
    messages: usize,
    earlier: Earlier,
}

/// A request that is written up to some item of its last list.
pub struct List(Vec<u8>);

impl List {
    pub fn extend(&mut self, items: impl IntoIterator<Item = impl Serialize>) {
        for item in items {
            self.separate();
            serde_json::to_writer(&mut self.0, &item).expect("plain data always serialises");
        }
    }

    fn separate(&mut self) {
        if !self.0.ends_with(b"[") {
            self.0.push(b',');
        }
    }

    /// `opening`, and then the settled turns. They stay where they are if it has not changed.
    fn reopen(opening: Vec<u8>, last: Bytes, settled: std::ops::Range<usize>) -> Self {
        if last[..settled.start] == opening {
            // No copy, since the request that shared the buffer is over.
            let mut bytes = Vec::from(last);
            bytes.truncate(settled.end);
            return Self(bytes);
        }
        let (mut list, turns) = (Self(opening), &last[settled]);
        if !turns.is_empty() {
            list.separate();
            list.0.extend(turns.strip_prefix(b",").unwrap_or(turns));
        }
        list
    }
}

pub async fn write<'a>(
    request: Request<'a>,
    dialect: &dyn Dialect,
    target: &Target,
    left_out: &Extras,
) -> Result<(Head<'a>, Bytes), ModelError> {
    let mut head = Head::of(request, target, left_out);
    let manner = (target.id.clone(), left_out.clone(), head.writes_calls);
    let cut = settled_until(request.messages);
    let kept = request.scratch.and_then(|scratch| scratch.take::<Kept>());
    let Kept { bytes, settled, messages: done, mut earlier, .. } =
        kept.filter(|kept| kept.manner == manner && kept.messages <= cut).unwrap_or_default();

    let settling =
        earlier.extend(&request.messages[done..cut], target, &head, left_out, request.blobs).await?;
    let tally = earlier.tally;
    let mut recent = earlier.extend(&request.messages[cut..], target, &head, left_out, request.blobs).await?;
    (head.tally, recent.is_last) = (earlier.tally, true);
    earlier.retract(&recent, tally);

    let mut opening = dialect.frame(target, &head);
    debug_assert!(opening.ends_with(END));
    opening.truncate(opening.len() - END.len());
    let start = opening.len();
    let mut list = List::reopen(opening, bytes, settled);
    dialect.write(target, &settling, &mut list);
    let settled = start..list.0.len();
    dialect.write(target, &recent, &mut list);
    list.0.extend(END);

    let bytes = Bytes::from(list.0);
    if let Some(scratch) = request.scratch.filter(|_| cut > 0) {
        scratch.put(Kept { manner, bytes: bytes.clone(), settled, messages: cut, earlier });
    }
    Ok((head, bytes))
}

/// The place of the last reply but one that was answered. Cache marks move and user messages merge only after it.
fn settled_until(messages: &[Message]) -> usize {
    let is_reply = |message: &Message| matches!(message, Message::Assistant(_));
    let answered =
        messages.windows(2).enumerate().rev().filter(|(_, two)| is_reply(&two[0]) && !is_reply(&two[1]));
    answered.map(|(place, _)| place).nth(1).unwrap_or(0)
}

//! Tool names and call ids that a provider takes. Each is rewritten the same way every time.

use std::{borrow::Cow, collections::HashSet};

use pawl_core::{
    id::BlobId,
    message::{Message, ToolCall},
    model::Request,
};

use crate::rules::Rules;

/// The longest tool name, and call id, that providers agree on.
const MAX_NAME: usize = 64;
const DIGITS: usize = 9;

/// Whether `text` matches `[A-Za-z0-9_-]{1,64}`.
pub fn is_portable(text: &str) -> bool {
    (1..=MAX_NAME).contains(&text.len())
        && text.bytes().all(|b| b.is_ascii_alphanumeric() || b"_-".contains(&b))
}

fn digits(text: &str) -> String {
    BlobId::of(text.as_bytes()).as_str()[..DIGITS].into()
}

/// `id` if the provider takes it and it is free; else nine hex digits, which every provider takes.
pub fn claim_id<'a>(id: &'a str, rules: &Rules, used: &mut HashSet<String>) -> Cow<'a, str> {
    let mut claim = Cow::Borrowed(id);
    while !(rules.takes_id)(&claim) || !used.insert(claim.clone().into_owned()) {
        claim = digits(&format!("{} {claim}", used.len())).into();
    }
    claim
}

/// `name` if the provider takes it; else as much of it as fits, and digits that tell it from similar ones.
pub fn sent_name<'a>(name: &'a str, rules: &Rules) -> Cow<'a, str> {
    let starts_well = name.starts_with(|c: char| c.is_ascii_alphabetic());
    if starts_well && is_portable(name) && (rules.dashes_in_names || !name.contains('-')) {
        return name.into();
    }
    let start = if starts_well { "" } else { "tool_" };
    let plain = start.chars().chain(name.chars().map(|c| if c.is_ascii_alphanumeric() { c } else { '_' }));
    format!("{}_{}", plain.take(MAX_NAME - DIGITS - 1).collect::<String>(), digits(name)).into()
}

/// Gives a call the real name of the tool that `request` showed under the call's name.
pub fn restore_name(call: &mut ToolCall, request: Request<'_>, rules: &Rules) {
    if call.name.rsplit_once('_').is_none_or(|(_, end)| end.len() != DIGITS) {
        return;
    }
    let called = request.messages.iter().flat_map(|message| match message {
        Message::Assistant(reply) => &reply.tool_calls[..],
        Message::User { .. } | Message::Results(_) => &[],
    });
    let mut shown = request.tools.iter().map(|tool| &tool.name).chain(called.map(|call| &call.name));
    if let Some(real) = shown.find(|real| sent_name(real, rules) == call.name) {
        call.name.clone_from(real);
    }
}

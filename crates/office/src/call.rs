//! What all calls share: how they are assessed, named and interrupted.

use std::net::IpAddr;

use aws_lc_rs::digest::{SHA256, digest};
use pawl_core::{
    policy::{Assessment, Outbound, Source, Subject, Tier},
    text::hex,
    tool::{OUTCOME_UNKNOWN, Output, ToolContext, ToolError},
};
use pawl_fetch::{refuse_secrets, unless_cancelled};

/// Returns an error with a formatted message.
macro_rules! refuse {
    ($($words:tt)*) => {
        return Err(pawl_core::tool::ToolError::new(format!($($words)*)))
    };
}
pub(crate) use refuse;

/// A model can write to each of these accounts, so the links in them are not taken for someone else's.
pub fn reading(source: &str) -> Assessment {
    let reads = Some(Source::Foreign(source.into()));
    Assessment { reads, ..Assessment::reading(Tier::T2, format!("reads {source}")) }
}

pub fn changing(reason: &str, subjects: impl IntoIterator<Item = String>) -> Assessment {
    let subjects = subjects.into_iter().map(Subject::text).collect();
    Assessment { subjects, outbound: Some(Outbound::Anything), ..Assessment::new(Tier::T3, reason) }
}

pub async fn read(
    cx: &ToolContext,
    work: impl Future<Output = Result<Output, ToolError>>,
) -> Result<Output, ToolError> {
    unless_cancelled(cx, "cancelled", work).await
}

pub async fn change(
    cx: &ToolContext,
    work: impl Future<Output = Result<String, ToolError>>,
) -> Result<Output, ToolError> {
    unless_cancelled(cx, OUTCOME_UNKNOWN, work).await.map(Output::text)
}

/// Names the call, the same before and after a crash.
pub fn key(cx: &ToolContext) -> String {
    fingerprint(format!("{}\n{}\n{}", cx.session, cx.run, cx.seq).as_bytes())
}

/// 32 hex digits.
pub fn fingerprint(bytes: &[u8]) -> String {
    hex(&digest(&SHA256, bytes).as_ref()[..16])
}

/// Checks an argument that is sent as one line.
pub fn line<'a>(name: &str, text: &'a str, cx: &ToolContext) -> Result<&'a str, ToolError> {
    refuse_secrets(&format!("`{name}`"), text, cx)?;
    if text.contains(char::is_control) || text.len() > 900 {
        refuse!("`{name}` must be one line of at most 900 bytes, without control characters");
    }
    Ok(text.trim())
}

/// Models often fill an argument that they mean to leave out with empty text.
pub fn given(text: &Option<String>) -> Option<&str> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty())
}

pub fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.trim_matches(['[', ']']).parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

//! What a page may reach, by the user's rules and the address guard.

use pawl_core::{
    policy::Subject,
    tool::{ToolContext, ToolError},
};
use pawl_fetch::{Web, subject};
use reqwest::Url;

use crate::protocol::Verdict;

/// Rules of this name hold for all that the browser reads.
pub const READING: &str = "web_fetch";

/// On a URL that a page asks for.
pub async fn verdict(url: &str, cx: &ToolContext) -> Verdict {
    let url = web_url(url).ok_or("only http and https addresses may be opened")?;
    refuse_denied(&subject(&url), cx).map_err(|error| error.to_string())?;
    let found = async { Web::of(cx)?.addresses(url.host_str().unwrap_or_default()).await };
    found.await.map_err(|error| error.to_string())
}

pub fn refuse_denied(subject: &Subject, cx: &ToolContext) -> Result<(), ToolError> {
    match [READING, "browser_navigate"].iter().find_map(|tool| cx.policy.denies(tool, subject)) {
        Some(rule) => Err(ToolError::new(format!("the user's rules deny {rule}"))),
        None => Ok(()),
    }
}

pub fn web_url(text: &str) -> Option<Url> {
    let mut url = Url::parse(text).ok().filter(|url| ["http", "https"].contains(&url.scheme()))?;
    // A rule about an IPv4 address also holds where that is written as IPv6.
    if let Ok(address) = url.host_str()?.trim_matches(['[', ']']).parse::<std::net::IpAddr>() {
        url.set_ip_host(address.to_canonical()).ok()?;
    }
    Some(url)
}

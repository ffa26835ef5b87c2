//! The mail, calendar and drive tools of pawl.
//!
//! Invariant: requests go only to the servers that the settings name, and a model's text reaches them only as a
//! quoted, escaped or encoded value.

mod calendar;
mod call;
mod google;
mod http;
mod mail;
mod media;
mod outgoing;
mod time;

use pawl_core::{account::Accounts, toolbox::Entry};

pub use self::google::{log_in_to_google, log_out_of_google};

/// For the fuzz targets, which have no server.
#[doc(hidden)]
pub mod parsers {
    pub use crate::{
        calendar::{ical::Component, listing::Entry, series},
        mail::{
            address::Address,
            folder_name,
            response::{Response, Token},
        },
        time::Window,
    };
}

/// Those that work with these accounts; without any, all.
pub fn tools(accounts: Option<&Accounts>) -> Vec<Entry> {
    let is_set = |section, key| accounts.is_none_or(|accounts| accounts.need(section, key).is_ok());
    let mut tools = Vec::new();
    if is_set("mail", "imap_host") {
        tools.extend(mail::mailbox_tools());
    }
    if is_set("mail", "smtp_host") {
        tools.push(mail::sending_tool());
    }
    if is_set("calendar", "url") {
        tools.extend(calendar::tools());
    }
    tools.extend(google::tools(accounts));
    tools.into_iter().map(|tool| Entry { tool, pinned: false }).collect()
}

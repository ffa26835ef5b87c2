//! Mail by IMAP and SMTP, and what Gmail's tools share with it.

pub mod address;
mod connection;
pub mod filter;
pub mod folder_name;
mod folders;
mod imap;
pub mod letter;
mod message_id;
mod read;
pub mod render;
pub mod response;
mod search;
mod send;
mod shift;
mod smtp;

use std::sync::Arc;

use pawl_core::tool::{AnyTool, erase};

const SOURCE: &str = "the user's mail";

pub fn mailbox_tools() -> [Arc<dyn AnyTool>; 4] {
    [
        erase::<folders::MailFolders>(),
        erase::<search::MailSearch>(),
        erase::<read::MailRead>(),
        erase::<shift::MailMove>(),
    ]
}

pub fn sending_tool() -> Arc<dyn AnyTool> {
    erase::<send::MailSend>()
}

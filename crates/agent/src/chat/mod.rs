//! What any process can do about chats: know people, decide where a message leads, and queue one for a chat. Only the
//! daemon is connected.

pub(crate) mod ask;
pub(crate) mod contacts;
pub(crate) mod notify;
mod post;
pub(crate) mod route;
mod setup;

pub(crate) use self::post::{RECENT, words};
pub use self::{
    contacts::{Contact, Pairing},
    setup::{ChannelInfo, Checked, GUIDES, is_secret},
};

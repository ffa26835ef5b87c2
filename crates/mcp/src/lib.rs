//! The Model Context Protocol, as a client and as a server.
//!
//! Invariant: a [`Server`] reads, starts and connects nothing until one of its tools is looked for, and never
//! waits for another.

mod call;
mod catalog;
mod connection;
mod content;
mod entry;
mod error;
mod files;
mod flight;
mod form;
mod http;
mod login;
mod names;
mod oauth;
mod process;
mod questions;
pub mod serve;
mod server;
mod shelf;
mod sse;
mod survey;
mod trust;

pub use self::{
    entry::{NewServer, add_entry, remove_entry},
    error::McpError,
    login::Login,
    server::{Server, Surroundings},
    shelf::shelf,
    survey::{Offer, OfferKind, State, Status},
    trust::Change,
};

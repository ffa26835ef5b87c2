//! The daemon's gateway: REST, server-sent events, a WebSocket and an endpoint for OpenAI clients.
//!
//! Invariant: every route is a row of one table, which says who may call it. The router, the checks of roles and the
//! OpenAPI description all follow from that row.

mod api;
mod caller;
mod door;
mod feed;
mod limits;
mod openai;
mod openapi;
mod refusal;
mod route;
mod server;
mod sign_in;
mod socket;
mod table;

pub use self::server::Gateway;

//! What can go wrong with a server, and the words for it.

use std::{error::Error, time::Duration};

use pawl_core::text::one_line;
use rmcp::{
    ServiceError,
    service::ClientInitializeError,
    transport::{DynamicTransportError, streamable_http_client::StreamableHttpError},
};

use crate::http::HttpError;

/// The most of a server's own words that an error quotes, in characters.
const MAX_QUOTE: usize = 2000;

/// The message names the server, the cause and the mend.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct McpError {
    pub(crate) message: String,
    /// The same without any words of the server, for where a model reads it untainted.
    pub(crate) headline: String,
    pub(crate) needs_login: bool,
}

impl McpError {
    pub(crate) fn new(message: impl ToString) -> Self {
        Self { message: message.to_string(), headline: message.to_string(), needs_login: false }
    }
}

/// Each text completes "the MCP server NAME …".
#[derive(Debug, thiserror::Error)]
pub(crate) enum Fault {
    /// Nothing reached it.
    #[error("{0}")]
    Unreachable(String),
    #[error("refused pawl's credentials")]
    Unauthorized,
    #[error("could not be logged in to: {0}")]
    NoToken(String),
    #[error("did not answer within {} s", .0.as_secs_f32())]
    Silent(Duration),
    #[error("closed the connection")]
    Closed,
    #[error("answered with error {code}: {message}")]
    Refused { code: i32, message: String },
    #[error("failed: {0}")]
    Broken(String),
    #[error("was told to cancel the call")]
    Cancelled,
}

impl Fault {
    pub fn hides_the_outcome(&self) -> bool {
        match self {
            Self::Silent(_) | Self::Closed | Self::Broken(_) | Self::Cancelled => true,
            Self::Unreachable(_) | Self::Unauthorized | Self::NoToken(_) | Self::Refused { .. } => false,
        }
    }

    fn broken(error: impl ToString) -> Self {
        Self::Broken(one_line(&error.to_string(), MAX_QUOTE))
    }
}

impl From<ServiceError> for Fault {
    fn from(error: ServiceError) -> Self {
        match error {
            ServiceError::McpError(error) => {
                Self::Refused { code: error.code.0, message: one_line(&error.message, MAX_QUOTE) }
            }
            ServiceError::TransportSend(error) => error.into(),
            ServiceError::TransportClosed => Self::Closed,
            other => Self::broken(other),
        }
    }
}

impl From<ClientInitializeError> for Fault {
    fn from(error: ClientInitializeError) -> Self {
        match error {
            ClientInitializeError::LegacyFallbackFailed { fallback, .. } => (*fallback).into(),
            ClientInitializeError::TransportError { error, .. } => error.into(),
            ClientInitializeError::JsonRpcError(error) => ServiceError::McpError(error).into(),
            ClientInitializeError::ConnectionClosed(_) => Self::Closed,
            other => Self::broken(other),
        }
    }
}

impl From<DynamicTransportError> for Fault {
    fn from(error: DynamicTransportError) -> Self {
        error.error.downcast::<HttpError>().map_or_else(Self::broken, |error| (*error).into())
    }
}

impl From<HttpError> for Fault {
    fn from(error: HttpError) -> Self {
        match error {
            StreamableHttpError::AuthRequired(_) => Self::Unauthorized,
            StreamableHttpError::Auth(error) => Self::NoToken(one_line(&causes(&error), MAX_QUOTE)),
            StreamableHttpError::Client(error) if error.is_connect() => Self::Unreachable(format!(
                "can't be reached: {}; check its `url`",
                causes(&error.without_url())
            )),
            // An address may hold a key.
            StreamableHttpError::Client(error) => Self::broken(causes(&error.without_url())),
            other => Self::broken(other),
        }
    }
}

/// An error with the deepest of its causes.
pub(crate) fn causes(error: &dyn Error) -> String {
    match std::iter::successors(error.source(), |&cause| cause.source()).last() {
        Some(cause) => format!("{error} ({cause})"),
        None => error.to_string(),
    }
}

//! Why a call failed, and what follows from that.

use pawl_core::tool::ToolError;

pub type Result<T, E = Failure> = std::result::Result<T, E>;

#[derive(Debug)]
pub struct Failure {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// The request had no effect, and the message holds none of the service's words.
    Own,
    /// The service said no with this status, and the message quotes it.
    Refused(u16),
    /// What the service holds does not fit the arguments, and the message quotes it.
    Mismatch,
    /// A write may have happened.
    Unknown,
}

impl Failure {
    pub fn new(kind: Kind, message: impl Into<String>) -> Self {
        Self { kind, message: message.into() }
    }

    pub fn own(message: impl Into<String>) -> Self {
        Self::new(Kind::Own, message)
    }

    pub fn mismatch(message: impl Into<String>) -> Self {
        Self::new(Kind::Mismatch, message)
    }
}

impl From<ToolError> for Failure {
    fn from(error: ToolError) -> Self {
        Self::own(error.to_string())
    }
}

impl From<Failure> for ToolError {
    fn from(failure: Failure) -> Self {
        Self::new(failure.message)
    }
}

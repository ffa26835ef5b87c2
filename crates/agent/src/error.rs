//! Why pawl could not do what it was asked. A run that starts and then fails is a result, not an error.

use pawl_core::{id::SessionId, journal::StoreError, model::ErrorKind};

/// The message names the cause and the mend.
#[derive(Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    /// For a program's own failures, so that its `main` needs one type of error.
    pub fn new(kind: ErrorKind, message: impl ToString) -> Self {
        Self { kind, message: message.to_string() }
    }

    /// Wrong usage or settings.
    pub fn usage(message: impl ToString) -> Self {
        Self::new(ErrorKind::Settings, message)
    }

    pub(crate) fn no_session(id: &SessionId) -> Self {
        Self::new(
            ErrorKind::NotFound,
            format!("there is no session {id}; `pawl sessions list` shows those that exist"),
        )
    }

    /// Match on this, never on the message.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<StoreError> for Error {
    fn from(error: StoreError) -> Self {
        let kind = match error {
            StoreError::Busy(_) => ErrorKind::Busy,
            StoreError::Unreachable(_) => ErrorKind::Network,
            _ => ErrorKind::Store,
        };
        Self::new(kind, error)
    }
}

impl From<pawl_core::id::IdError> for Error {
    fn from(error: pawl_core::id::IdError) -> Self {
        Self::usage(error)
    }
}

#[doc(hidden)]
impl From<pawl_config::ConfigError> for Error {
    fn from(error: pawl_config::ConfigError) -> Self {
        Self::usage(error)
    }
}

#[doc(hidden)]
impl From<pawl_schedule::Error> for Error {
    fn from(error: pawl_schedule::Error) -> Self {
        match error {
            pawl_schedule::Error::Unfit(why) => Self::usage(why),
            pawl_schedule::Error::Unknown(why) => Self::new(ErrorKind::NotFound, why),
            pawl_schedule::Error::Store(error) => error.into(),
        }
    }
}

impl From<pawl_flow::Flaws> for Error {
    fn from(flaws: pawl_flow::Flaws) -> Self {
        Self::usage(flaws)
    }
}

#[doc(hidden)]
impl From<pawl_core::commands::CommandError> for Error {
    fn from(error: pawl_core::commands::CommandError) -> Self {
        Self::new(ErrorKind::Store, error)
    }
}

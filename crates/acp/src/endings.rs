//! The protocol's stop reasons and error codes for pawl's outcomes and errors.

use agent_client_protocol::{Error, ErrorCode, Result, v1::schema::StopReason};
use pawl_agent::{ErrorKind, internal::message::Stop};
use serde_json::json;

/// For a run that gave no answer, and whose latest reply ended with `stop`.
pub fn stop_reason(error: pawl_agent::Error, stop: Stop) -> Result<StopReason> {
    match error.kind() {
        ErrorKind::Cancelled => Ok(StopReason::Cancelled),
        ErrorKind::Refusal | ErrorKind::Guardrail => Ok(StopReason::Refusal),
        ErrorKind::Limit if stop == Stop::MaxTokens => Ok(StopReason::MaxTokens),
        ErrorKind::Limit => Ok(StopReason::MaxTurnRequests),
        _ => Err(fault(error)),
    }
}

pub fn fault(error: pawl_agent::Error) -> Error {
    let code = match error.kind() {
        ErrorKind::Auth => ErrorCode::AUTH_REQUIRED,
        ErrorKind::Settings => ErrorCode::INVALID_PARAMS,
        _ => ErrorCode::INTERNAL_ERROR,
    };
    Error::new(code, error.to_string()).data(json!({ "kind": error.kind() }))
}

pub fn invalid(why: impl ToString) -> Error {
    fault(pawl_agent::Error::usage(why))
}

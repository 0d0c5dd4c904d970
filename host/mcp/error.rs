//! The errors of an MCP request, and the JSON-RPC error codes that the client acts on.

use std::fmt;
use std::time::Duration;

use serde_json::Value;

pub const PARSE_ERROR: i64 = -32700;
pub const METHOD_NOT_FOUND: i64 = -32601;
/// The HTTP headers of a request do not match its body.
pub const HEADER_MISMATCH: i64 = -32020;
/// The server does not speak the requested protocol revision.
pub const UNSUPPORTED_VERSION: i64 = -32022;

/// Why a request got no result.
pub enum RequestError {
    /// The request failed, but the session is still usable. The value is the server's JSON-RPC
    /// error object, or a string with a message of our own.
    Rejected(Value),
    /// The HTTP server no longer knows the session, and did not run the request.
    SessionExpired,
    /// The server is gone, unusable or busy. A plugin cannot tell these apart, but the host can
    /// downcast the error, for example to [`Busy`].
    Lost(anyhow::Error),
}

impl RequestError {
    /// Creates a `Rejected` error with a message of our own.
    pub fn rejected(message: String) -> Self {
        Self::Rejected(Value::String(message))
    }

    pub fn into_anyhow(self) -> anyhow::Error {
        match self {
            Self::Rejected(rpc_error) => anyhow::Error::msg(format_rpc_error(&rpc_error)),
            // `Session` retries an expired request in a new session, so a caller sees this error
            // only if the new session expired too.
            Self::SessionExpired => anyhow::anyhow!(
                "the server forgot a session that it had just opened; behind a load balancer, it needs sticky sessions"
            ),
            Self::Lost(error) => error,
        }
    }
}

impl From<anyhow::Error> for RequestError {
    fn from(error: anyhow::Error) -> Self {
        Self::Lost(error)
    }
}

/// The server cannot take the request now, but may take it later.
#[derive(Clone, Debug)]
pub struct Busy {
    pub reason: String,
    /// The delay from the `Retry-After` header, if the server sent one.
    pub retry_after: Option<Duration>,
}

impl fmt::Display for Busy {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.reason)?;
        if let Some(delay) = self.retry_after {
            write!(
                f,
                "; the server asks for a retry after {} s",
                delay.as_secs()
            )?;
        }
        Ok(())
    }
}

impl std::error::Error for Busy {}

/// An HTTP server answered with a 5xx status, or with a redirect that has no valid target. A 503 is
/// [`Busy`] instead. The string is the message.
#[derive(Debug)]
pub struct HttpServerError(pub String);

impl fmt::Display for HttpServerError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for HttpServerError {}

/// An HTTP request was sent, but the connection ended before the response was complete. The string
/// is the message.
#[derive(Debug)]
pub struct IncompleteResponse(pub String);

impl fmt::Display for IncompleteResponse {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for IncompleteResponse {}

/// Formats a JSON-RPC error object as `message (error code): data`. Any other value is shown as
/// it is.
pub fn format_rpc_error(rpc_error: &Value) -> String {
    if let Some(text) = rpc_error.as_str() {
        return text.to_owned();
    }
    let Some(message) = rpc_error["message"].as_str() else {
        return rpc_error.to_string();
    };

    let code = &rpc_error["code"];
    match &rpc_error["data"] {
        Value::Null => format!("{message} (error {code})"),
        // A string is shown without the quotes that `Value` would print around it.
        Value::String(text) => format!("{message} (error {code}): {text}"),
        json => format!("{message} (error {code}): {json}"),
    }
}

//! The ways in which a request gets no result.

use std::time::Duration;

use serde_json::Value;

pub enum Failure {
    /// The JSON-RPC error object. The session goes on.
    Rejected(Value),
    /// The server has forgotten the session, and did not run the request.
    Expired,
    /// The server is gone or unusable. The error may be `Busy`, or one that only the user can mend.
    Lost(anyhow::Error),
}

impl Failure {
    pub fn rejected(message: String) -> Self {
        Failure::Rejected(message.into())
    }

    pub fn into_error(self) -> anyhow::Error {
        match self {
            Failure::Rejected(error) => anyhow::Error::msg(describe(&error)),
            Failure::Expired => anyhow::anyhow!(
                "the server forgot a session that it had just opened; behind a load balancer, it needs sticky sessions"
            ),
            Failure::Lost(error) => error,
        }
    }
}

impl From<anyhow::Error> for Failure {
    fn from(error: anyhow::Error) -> Self {
        Failure::Lost(error)
    }
}

/// The server has turned the request away for now.
#[derive(Clone, Debug)]
pub struct Busy {
    pub reason: String,
    pub retry_after: Option<Duration>,
}

impl std::fmt::Display for Busy {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.reason)?;
        self.retry_after.map_or(Ok(()), |pause| {
            write!(f, "; it asks to be left for {} s", pause.as_secs())
        })
    }
}

impl std::error::Error for Busy {}

/// An HTTP server has answered with a status of 500 or above.
#[derive(Debug)]
pub struct ServerFault(pub String);

impl std::fmt::Display for ServerFault {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for ServerFault {}

/// An HTTP server took the request, and the connection ended before the reply did.
#[derive(Debug)]
pub struct BrokenReply(pub String);

impl std::fmt::Display for BrokenReply {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for BrokenReply {}

/// A JSON-RPC error in words.
pub fn describe(error: &Value) -> String {
    let Some(message) = error["message"].as_str() else {
        return error.as_str().map_or(error.to_string(), Into::into);
    };
    match &error["data"] {
        Value::Null => format!("{message} (error {})", error["code"]),
        Value::String(data) => format!("{message} (error {}): {data}", error["code"]),
        data => format!("{message} (error {}): {data}", error["code"]),
    }
}

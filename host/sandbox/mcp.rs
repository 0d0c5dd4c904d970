//! The `mcp` import: a guest's way to the one server configured for its provider.

use wasmtime::Result;
use wasmtime::component::Resource;

use super::Grant;
use super::bindings::codeindex::sync::mcp::{self as wit, HostSession, Reply};
use super::host::Host;
use super::limits::Breach;
use crate::error;
use crate::mcp::{CallError, Ending, Session};

const MAX_SESSIONS: usize = 8;

/// Kept outside the guest's handle, so that the server is stopped properly even after a trap.
#[derive(Default)]
pub struct Sessions {
    current: Option<Session>,
    guest_holds_it: bool,
    opened: usize,
    /// The server did not start, and will not until the user acts.
    pub needs_user: bool,
}

impl Sessions {
    /// For methods of `session`, whose handle proves that there is one.
    fn open(&mut self) -> Result<&mut Session> {
        self.current.as_mut().ok_or_else(|| wasmtime::Error::msg("the session is closed"))
    }

    pub async fn close(&mut self) -> Ending {
        let Some(session) = &mut self.current else { return Ending::default() };
        let ending = session.close().await;
        self.current = None;
        ending
    }
}

impl Host {
    pub async fn open_session(&mut self) -> Result<Result<Resource<wit::Session>, String>> {
        let server = match &self.call.access.server {
            Some(Ok(server)) => server,
            Some(Err(reason)) => return Ok(Err(reason.clone())),
            None => return Ok(Err(self.gate.deny(&Grant::Mcp))),
        };
        let sessions = &mut self.sessions;
        if sessions.guest_holds_it || sessions.opened == MAX_SESSIONS {
            let limit = format!("one at a time, and {MAX_SESSIONS} in a call");
            return Err(Breach::new(format!("the plugin opened too many MCP sessions; the limit is {limit}")).into());
        }
        sessions.opened += 1;
        sessions.close().await;
        let begun = match Session::spawn(server, &self.log, &self.progress) {
            Ok(session) => sessions.current.insert(session).begin().await,
            Err(error) => Err(error),
        };
        sessions.guest_holds_it = begun.is_ok();
        sessions.needs_user = begun.as_ref().is_err_and(error::needs_user);
        match begun {
            Ok(()) => self.handle().map(Ok),
            Err(error) => Ok(Err(error::with_remedy(&error))),
        }
    }
}

impl From<CallError> for wit::CallError {
    fn from(error: CallError) -> Self {
        match error {
            CallError::Rejected(reason) => Self::Rejected(reason),
            CallError::Lost(reason) => Self::Lost(reason),
        }
    }
}

impl wit::Host for Host {}

impl HostSession for Host {
    async fn call_tool(
        &mut self,
        _: Resource<wit::Session>,
        name: String,
        arguments: String,
    ) -> Result<Result<Reply, wit::CallError>> {
        let session = self.sessions.open()?;
        let arguments = match serde_json::from_str(&arguments) {
            Ok(arguments) => arguments,
            Err(error) => {
                return Ok(Err(wit::CallError::Rejected(format!("the arguments are not a JSON object: {error}"))));
            }
        };
        let reply = session.call_tool(&name, arguments).await.map_err(Into::into);
        Ok(reply.map(|reply| Reply {
            text: reply.text,
            structured: reply.structured.map(|json| json.to_string()),
            is_error: reply.is_error,
        }))
    }

    async fn list_tools(&mut self, _: Resource<wit::Session>) -> Result<Result<Vec<String>, wit::CallError>> {
        let tools = self.sessions.open()?.list_tools().await.map_err(Into::into);
        Ok(tools.map(|tools| tools.iter().filter_map(|tool| tool["name"].as_str()).map(Into::into).collect()))
    }

    fn drop(&mut self, handle: Resource<wit::Session>) -> Result<()> {
        self.sessions.guest_holds_it = false;
        self.release(handle)
    }
}

//! The `mcp` import: a guest's way to the one server configured for its provider.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::mcp::CallError;
use crate::sandbox::Grant;
use crate::sandbox::bindings::codeindex::sync::mcp as wit;
use crate::sandbox::bindings::codeindex::sync::mcp::{HostSession, Reply};
use crate::sandbox::host::Host;

impl Host {
    pub async fn open_session(&mut self) -> Result<Result<Resource<wit::Session>, String>> {
        let server = match &self.call.access.server {
            Some(Ok(server)) => server,
            Some(Err(reason)) => return Ok(Err(reason.clone())),
            None => return Ok(Err(self.gate.deny(&Grant::Mcp))),
        };
        match self.sessions.open(server, &self.log, &self.progress).await? {
            Ok(()) => self.handle().map(Ok),
            Err(reason) => Ok(Err(reason)),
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
        let session = self.sessions.current()?;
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
        let tools = self.sessions.current()?.list_tools().await.map_err(Into::into);
        Ok(tools.map(|tools| tools.iter().filter_map(|tool| tool["name"].as_str()).map(Into::into).collect()))
    }

    fn drop(&mut self, handle: Resource<wit::Session>) -> Result<()> {
        self.sessions.release();
        self.release(handle)
    }
}

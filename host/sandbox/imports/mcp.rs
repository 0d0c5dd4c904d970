//! The `mcp` import: a guest's way to the one server configured for its provider.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::formatting;
use crate::mcp::RequestError;
use crate::sandbox::Grant;
use crate::sandbox::bindings::codeindex::sync::mcp as wit;
use crate::sandbox::bindings::codeindex::sync::mcp::{HostSession, Reply};
use crate::sandbox::host::Host;

impl Host {
    pub async fn open_session(&mut self) -> Result<Result<Resource<wit::Session>, String>> {
        let Some(server) = &self.call.access.server else {
            return Ok(Err(self.gate.deny(&Grant::Mcp)));
        };
        match self
            .sessions
            .open(server.as_ref(), &self.log, &self.progress)
            .await?
        {
            Ok(()) => self.handle().map(Ok),
            Err(reason) => Ok(Err(reason)),
        }
    }

    fn for_guest<T>(&mut self, result: Result<T, RequestError>) -> Result<T, wit::CallError> {
        self.sessions.note_success();
        result.map_err(|failure| match failure {
            RequestError::Rejected(_) => {
                wit::CallError::Rejected(failure.into_anyhow().to_string())
            }
            RequestError::SessionExpired | RequestError::Lost(_) => {
                wit::CallError::Lost(self.sessions.note_loss(&failure.into_anyhow()))
            }
        })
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
                return Ok(Err(wit::CallError::Rejected(format!(
                    "the arguments are not a JSON object: {error}"
                ))));
            }
        };
        let reply = session.call_tool(&name, arguments).await;
        // The guest cannot see these, so it cannot tell whoever called its tool.
        if let Some(count) = reply
            .as_ref()
            .ok()
            .map(|reply| reply.omitted_blocks)
            .filter(|count| *count > 0)
        {
            let note = format!(
                "left out: {} from the server without text, such as an image",
                formatting::pluralize(count, "part")
            );
            self.answer
                .notes
                .extend(Some(note).filter(|note| !self.answer.notes.contains(note)));
        }
        Ok(self.for_guest(reply).map(|reply| Reply {
            text: reply.text,
            structured: reply.structured.map(|json| json.to_string()),
            is_error: reply.is_error,
        }))
    }

    async fn list_tools(
        &mut self,
        _: Resource<wit::Session>,
    ) -> Result<Result<Vec<String>, wit::CallError>> {
        let tools = self.sessions.current()?.list_tools().await;
        Ok(self.for_guest(tools).map(|tools| {
            tools
                .iter()
                .filter_map(|tool| tool["name"].as_str())
                .map(Into::into)
                .collect()
        }))
    }

    fn drop(&mut self, handle: Resource<wit::Session>) -> Result<()> {
        self.sessions.release();
        self.release(handle)
    }
}

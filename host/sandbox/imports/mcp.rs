//! The `mcp` interface, through which a guest (a running plugin) uses the MCP server that its
//! provider is configured with.
//!
//! A method returns a `Result` in a `Result`: the outer error ends the call into the plugin, and
//! the inner error goes to the guest.

use wasmtime::Result;
use wasmtime::component::Resource;

use crate::formatting;
use crate::mcp::RequestError;
use crate::sandbox::ToolAnswer;
use crate::sandbox::bindings::codeindex::sync::mcp as wit;
use crate::sandbox::host::Host;
use crate::sandbox::sessions::McpSessions;

/// A guest has one session at a time, so the methods need not look at the handle to find it.
type SessionHandle = Resource<wit::Session>;

impl wit::Host for Host {}

impl wit::HostSession for Host {
    async fn call_tool(
        &mut self,
        _: SessionHandle,
        name: String,
        arguments_json: String,
    ) -> Result<Result<wit::Reply, wit::CallError>> {
        let session = self.sessions.current()?;
        let arguments = match serde_json::from_str(&arguments_json) {
            Ok(arguments) => arguments,
            Err(error) => {
                let message = format!("the arguments are not a JSON object: {error}");
                return Ok(Err(wit::CallError::Rejected(message)));
            }
        };

        let result = session.call_tool(&name, arguments).await;
        let reply = match record_result(&mut self.sessions, result) {
            Ok(reply) => reply,
            Err(error) => return Ok(Err(error)),
        };

        if reply.omitted_blocks > 0 {
            note_omitted_blocks(&mut self.tool_answer, reply.omitted_blocks);
        }
        Ok(Ok(wit::Reply {
            text: reply.text,
            structured: reply.structured.map(|json| json.to_string()),
            is_error: reply.is_error,
        }))
    }

    async fn list_tools(
        &mut self,
        _: SessionHandle,
    ) -> Result<Result<Vec<String>, wit::CallError>> {
        let result = self.sessions.current()?.list_tools().await;
        let tools = match record_result(&mut self.sessions, result) {
            Ok(tools) => tools,
            Err(error) => return Ok(Err(error)),
        };

        let names: Vec<String> = tools
            .iter()
            .filter_map(|tool| tool["name"].as_str())
            .map(String::from)
            .collect();
        Ok(Ok(names))
    }

    fn drop(&mut self, handle: SessionHandle) -> Result<()> {
        self.sessions.mark_handle_dropped();
        self.drop_handle(handle)
    }
}

/// Adds a note to the tool's answer which says that parts of a reply were left out for having no
/// text. The guest cannot say so itself, because it never sees those parts.
fn note_omitted_blocks(answer: &mut ToolAnswer, omitted_blocks: usize) {
    let note = format!(
        "left out: {} from the server without text, such as an image",
        formatting::pluralize(omitted_blocks, "part")
    );
    if !answer.notes.contains(&note) {
        answer.notes.push(note);
    }
}

/// Converts any failure to the guest's error type.
///
/// That type cannot say whether the server was busy or the user must fix something. So `sessions`
/// keeps those facts for the latest request, and this function updates them.
fn record_result<T>(
    sessions: &mut McpSessions,
    result: Result<T, RequestError>,
) -> Result<T, wit::CallError> {
    sessions.clear_failure();
    let failure = match result {
        Ok(value) => return Ok(value),
        Err(failure) => failure,
    };

    match failure {
        RequestError::Rejected(_) => {
            let message = failure.into_anyhow().to_string();
            Err(wit::CallError::Rejected(message))
        }
        RequestError::SessionExpired | RequestError::Lost(_) => {
            let message = sessions.record_failure(&failure.into_anyhow());
            Err(wit::CallError::Lost(message))
        }
    }
}

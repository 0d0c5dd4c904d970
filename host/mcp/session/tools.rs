//! Lists and calls a server's tools.

use std::time::Duration;

use serde_json::{Map, Value, json};

use super::{OPTIONAL_REQUEST_PATIENCE, Session, WITHOUT_HANDSHAKE};
use crate::log::Level;
use crate::mcp::Failure;

const MAX_INPUT_ROUNDS: usize = 8;
const MAX_TOOL_PAGES: usize = 100;
/// The job has ended by then, so its deadline no longer applies.
const RENEWAL_TIMEOUT: Duration = Duration::from_secs(60);
const HEADER_MISMATCH: i64 = -32020;

pub struct ToolReply {
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
    /// How many blocks are left out for having no text, as images and audio are.
    pub omitted: usize,
}

impl Session {
    pub async fn call_tool(
        &mut self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolReply, Failure> {
        // A tool's schema may ask for arguments to be repeated in headers. A server that lists nothing has no such tool.
        if self.revision == WITHOUT_HANDSHAKE
            && self.transport.lists_before_calling()
            && !self.has_listed_tools
            && let Err(lost @ Failure::Lost(_)) = self.list_tools().await
        {
            return Err(lost);
        }
        let call = json!({"name": name, "arguments": arguments});
        let mut params = call.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.request_call(params).await?;
            self.is_under_way = true;
            match result["resultType"].as_str() {
                _ if !result.is_object() => {
                    return Err(Failure::rejected(format!(
                        "its result is not an object: {result}"
                    )));
                }
                None | Some("complete") => return Ok(tool_reply(result)),
                Some("input_required") => params = self.with_input(call.clone(), &result)?,
                Some(other) => {
                    return Err(Failure::rejected(format!(
                        "it gave the unknown result type \"{other}\""
                    )));
                }
            }
        }
        Err(Failure::rejected(format!(
            "it still answered input_required after {MAX_INPUT_ROUNDS} rounds"
        )))
    }

    /// A server that misses a header has changed the tool's schema since we listed it.
    async fn request_call(&mut self, params: Value) -> Result<Value, Failure> {
        match self.request("tools/call", params.clone()).await {
            Err(Failure::Rejected(error))
                if error["code"] == HEADER_MISMATCH && self.has_listed_tools =>
            {
                self.list_tools().await?;
                self.request("tools/call", params).await
            }
            response => response,
        }
    }

    /// Adds the input that the server asked for to `call`. The only input that we can give is the
    /// project as a root.
    fn with_input(&self, mut call: Value, result: &Value) -> Result<Value, Failure> {
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            if request["method"] != "roots/list" {
                let wanted = &request["method"];
                return Err(Failure::rejected(format!(
                    "it answered input_required for {wanted}, and nobody is there to ask"
                )));
            }
            call["inputResponses"][key] = self.server.roots();
        }
        if let Some(state) = result.get("requestState") {
            call["requestState"] = state.clone();
        }
        Ok(call)
    }

    pub async fn list_tools(&mut self) -> Result<Vec<Value>, Failure> {
        let (mut tools, mut params) = (Vec::new(), json!({}));
        self.has_listed_tools = true;
        // A server that owes us the list may take until the caller's deadline.
        let must_answer = self.declares_tools || self.revision == WITHOUT_HANDSHAKE;
        let timeout = if must_answer {
            Duration::MAX
        } else {
            OPTIONAL_REQUEST_PATIENCE
        };
        for _ in 0..MAX_TOOL_PAGES {
            let page = tokio::time::timeout(timeout, self.request("tools/list", params)).await;
            let page = page.map_err(|_| no_list_within(timeout))??;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page["nextCursor"].as_str() else {
                break;
            };
            params = json!({"cursor": cursor});
        }
        Ok(tools)
    }

    /// Stores what the server now says of the tools that its entry exposes.
    pub async fn renew_tool_list(&mut self) {
        let Some(list) = self
            .server
            .tool_list
            .clone()
            .filter(|_| self.transport.is_reusable())
        else {
            return;
        };
        let listed = tokio::time::timeout(RENEWAL_TIMEOUT, self.list_tools()).await;
        let listed = listed.unwrap_or_else(|_| Err(no_list_within(RENEWAL_TIMEOUT)));
        if let Err(error) = listed
            .map_err(Failure::into_error)
            .and_then(|tools| list.store(tools))
        {
            self.listener.log.write(
                Level::Warn,
                None,
                &format!("cannot list the tools to expose: {error:#}"),
            );
        }
    }
}

fn no_list_within(timeout: Duration) -> Failure {
    Failure::rejected(format!(
        "tools/list got no answer in {} s",
        timeout.as_secs()
    ))
}

fn tool_reply(mut result: Value) -> ToolReply {
    let blocks = result["content"].as_array().into_iter().flatten();
    // A block's text is its own, or its embedded resource's, or else the resource's address.
    let text_of = |block| {
        ["/text", "/resource/text", "/resource/uri", "/uri"]
            .into_iter()
            .find_map(|pointer| Value::pointer(block, pointer)?.as_str())
    };
    let omitted = blocks
        .clone()
        .filter(|block| text_of(*block).is_none())
        .count();
    let texts: Vec<_> = blocks
        .filter_map(text_of)
        .filter(|text| !text.is_empty())
        .collect();
    ToolReply {
        omitted,
        text: texts.join("\n"),
        is_error: result["isError"] == true,
        structured: Some(result["structuredContent"].take()).filter(|content| !content.is_null()),
    }
}

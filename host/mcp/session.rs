//! An MCP session over a connection. Older revisions begin with `initialize`; the newest has no handshake.

use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};

use super::connection::{self, Connection, Failure};
use super::{Ending, Server};
use crate::config::{LogLevel, MCP_REVISIONS};
use crate::events::Progress;
use crate::log::ProviderLog;
use crate::program;
use crate::state::files;

const NEWEST_WITH_HANDSHAKE: &str = MCP_REVISIONS[3];
const WITHOUT_HANDSHAKE: &str = MCP_REVISIONS[4];

const METHOD_NOT_FOUND: i64 = -32601;
const UNSUPPORTED_VERSION: i64 = -32022;

/// How long to wait for the answer to a request that a server need not implement.
const OPTIONAL_REQUEST_PATIENCE: Duration = Duration::from_secs(5);
const MAX_INPUT_ROUNDS: usize = 8;
const MAX_TOOL_PAGES: usize = 100;

pub struct ToolReply {
    pub text: String,
    pub structured: Option<Value>,
    pub is_error: bool,
}

pub enum CallError {
    Rejected(String),
    Lost(String),
}

impl From<Failure> for CallError {
    fn from(failure: Failure) -> Self {
        match failure {
            Failure::Rejected(error) => CallError::Rejected(describe(&error)),
            Failure::Lost(reason) => CallError::Lost(reason),
        }
    }
}

pub struct Session {
    /// The revision being spoken.
    pub revision: String,
    server: Server,
    connection: Connection,
    /// The handshake was skipped because `no_handshake_note` exists, and no request has yet shown
    /// that the note is still right.
    skipped_handshake: bool,
}

impl Session {
    /// Starts the process. Call `begin` next, and `close` whatever happens.
    pub fn spawn(server: &Server, log: &ProviderLog, progress: &Progress) -> Result<Self> {
        Ok(Self {
            revision: String::new(),
            connection: Connection::open(server, log, progress)?,
            server: server.clone(),
            skipped_handshake: false,
        })
    }

    pub async fn begin(&mut self) -> Result<()> {
        self.connection.started(&self.server).await?;
        self.skipped_handshake = self.server.revision.is_none() && self.server.no_handshake_note.exists();
        if self.skipped_handshake || self.server.revision.as_deref() == Some(WITHOUT_HANDSHAKE) {
            self.revision = WITHOUT_HANDSHAKE.into();
            return Ok(());
        }
        self.negotiate().await
    }

    /// `initialize` goes first: every known indexer expects it, and a probe kills some servers.
    async fn negotiate(&mut self) -> Result<()> {
        let offered = self.server.revision.clone().unwrap_or(NEWEST_WITH_HANDSHAKE.into());
        let params = json!({"protocolVersion": offered, "capabilities": capabilities(), "clientInfo": client_info()});
        match self.connection.request("initialize", params).await {
            Ok(result) => {
                self.revision = result["protocolVersion"].as_str().unwrap_or(&offered).into();
                self.connection.notify("notifications/initialized").await;
                if let Some(level) = self.server.log_level {
                    self.try_optional("logging/setLevel", json!({"level": level})).await;
                }
                Ok(())
            }
            Err(Failure::Lost(reason)) => bail!(reason),
            Err(Failure::Rejected(error)) => {
                self.revision = WITHOUT_HANDSHAKE.into();
                if self.server.revision.is_some() || !self.wants_no_handshake(&error).await {
                    bail!("the server refused initialize: {}", describe(&error));
                }
                // If the note cannot be written, the next session just tries `initialize` again.
                let _ = files::write(&self.server.no_handshake_note, "");
                Ok(())
            }
        }
    }

    /// Whether the server refused `initialize` because it speaks the revision without a handshake,
    /// and not because it is failing to start.
    async fn wants_no_handshake(&mut self, refusal: &Value) -> bool {
        let lists_it = |versions: &Value| versions.as_array().map(|list| list.contains(&WITHOUT_HANDSHAKE.into()));
        match refusal["code"].as_i64() {
            Some(UNSUPPORTED_VERSION) => lists_it(&refusal["data"]["supported"]).unwrap_or(true),
            Some(METHOD_NOT_FOUND) => true,
            _ => {
                let found = self.try_optional("server/discover", json!({})).await;
                found.is_some_and(|found| lists_it(&found["supportedVersions"]) == Some(true))
            }
        }
    }

    async fn try_optional(&mut self, method: &str, params: Value) -> Option<Value> {
        tokio::time::timeout(OPTIONAL_REQUEST_PATIENCE, self.send(method, params)).await.ok()?.ok()
    }

    async fn send(&mut self, method: &str, mut params: Value) -> Result<Value, Failure> {
        let mut meta = Map::new();
        if method == "tools/call" {
            meta.insert("progressToken".into(), self.connection.next_id().into());
        }
        if self.revision == WITHOUT_HANDSHAKE {
            // In the revision without a handshake, a server logs nothing unless each request asks it to.
            let fields = [
                ("protocolVersion", json!(WITHOUT_HANDSHAKE)),
                ("clientCapabilities", capabilities()),
                ("clientInfo", client_info()),
                ("logLevel", json!(self.server.log_level.unwrap_or(LogLevel::Debug))),
            ];
            meta.extend(fields.map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value)));
        }
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        self.connection.request(method, params).await
    }

    async fn request(&mut self, method: &str, params: Value) -> Result<Value, CallError> {
        let response = self.send(method, params.clone()).await;
        if std::mem::take(&mut self.skipped_handshake) && response.is_err() {
            // The server may have been replaced by an older one since the note was made.
            let _ = files::remove(&self.server.no_handshake_note);
            self.negotiate().await.map_err(|error| CallError::Lost(format!("{error:#}")))?;
            if self.revision != WITHOUT_HANDSHAKE {
                return Ok(self.send(method, params).await?);
            }
        }
        Ok(response?)
    }

    pub async fn call_tool(&mut self, name: &str, arguments: Map<String, Value>) -> Result<ToolReply, CallError> {
        let call = json!({"name": name, "arguments": arguments});
        let mut params = call.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.request("tools/call", params).await?;
            match result["resultType"].as_str() {
                _ if !result.is_object() => {
                    return Err(CallError::Rejected(format!("its result is not an object: {result}")));
                }
                None | Some("complete") => return Ok(tool_reply(result)),
                Some("input_required") => params = self.with_input(call.clone(), &result)?,
                Some(other) => return Err(CallError::Rejected(format!("it gave the unknown result type \"{other}\""))),
            }
        }
        Err(CallError::Rejected(format!("it still answered input_required after {MAX_INPUT_ROUNDS} rounds")))
    }

    /// Adds the input that the server asked for to `call`. The only input that we can give is the
    /// project as a root.
    fn with_input(&self, mut call: Value, result: &Value) -> Result<Value, CallError> {
        for (key, request) in result["inputRequests"].as_object().into_iter().flatten() {
            if request["method"] != "roots/list" {
                let wanted = &request["method"];
                return Err(CallError::Rejected(format!(
                    "it answered input_required for {wanted}, and nobody is there to ask"
                )));
            }
            call["inputResponses"][key] = connection::roots(&self.server);
        }
        if let Some(state) = result.get("requestState") {
            call["requestState"] = state.clone();
        }
        Ok(call)
    }

    pub async fn list_tools(&mut self) -> Result<Vec<Value>, CallError> {
        let mut tools = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_TOOL_PAGES {
            // Without a handshake, this may be the request that waits for the server to start.
            let patience = if self.connection.has_answered() { OPTIONAL_REQUEST_PATIENCE } else { Duration::MAX };
            let page = tokio::time::timeout(patience, self.request("tools/list", params)).await;
            let page = page.map_err(|_| CallError::Rejected("tools/list got no answer".into()))??;
            tools.extend(page["tools"].as_array().into_iter().flatten().cloned());
            let Some(cursor) = page["nextCursor"].as_str() else { break };
            params = json!({"cursor": cursor});
        }
        Ok(tools)
    }

    pub async fn close(&mut self) -> Ending {
        self.connection.close().await
    }
}

fn capabilities() -> Value {
    json!({"roots": {}})
}

fn client_info() -> Value {
    json!({"name": program::NAME, "version": program::VERSION})
}

fn tool_reply(mut result: Value) -> ToolReply {
    let blocks = result["content"].as_array().into_iter().flatten();
    // A block's text is its own, or its embedded resource's, or else the resource's address.
    let text_of = |block| {
        ["/text", "/resource/text", "/resource/uri", "/uri"]
            .into_iter()
            .find_map(|pointer| Value::pointer(block, pointer)?.as_str())
    };
    let texts: Vec<_> = blocks.filter_map(text_of).filter(|text| !text.is_empty()).collect();
    ToolReply {
        text: texts.join("\n"),
        is_error: result["isError"] == true,
        structured: Some(result["structuredContent"].take()).filter(|content| !content.is_null()),
    }
}

fn describe(error: &Value) -> String {
    let Some(message) = error["message"].as_str() else { return error.to_string() };
    match &error["data"] {
        Value::Null => format!("{message} (error {})", error["code"]),
        Value::String(data) => format!("{message} (error {}): {data}", error["code"]),
        data => format!("{message} (error {}): {data}", error["code"]),
    }
}

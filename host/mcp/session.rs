//! An MCP session over either transport: negotiating the revision, listing and calling tools, and
//! retrying the requests that are safe to retry.
//!
//! A *revision* is a version of MCP. The older ones open a session with a *handshake*, the
//! `initialize` request, and the newest has none. Unless the provider's entry in the config names a
//! revision, the order of negotiation depends on the transport:
//!
//! - Over stdio, `initialize` goes first. If the server refuses it in a way that shows that it
//!   speaks the no-handshake revision, the session uses that revision.
//! - Over HTTP, `server/discover` goes first, and `initialize` is the fallback.
//!
//! If the server needs the fallback, the session creates a *marker* file,
//! `Server::handshake_marker`, so that later sessions skip the request that goes first. So the
//! marker means "refuses `initialize`" over stdio, but "requires `initialize`" over HTTP.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Result, bail};
use serde_json::{Map, Value, json};
use tokio::time::{sleep, timeout};

use super::error::{
    HEADER_MISMATCH, HttpServerError, IncompleteResponse, METHOD_NOT_FOUND, UNSUPPORTED_VERSION,
    format_rpc_error,
};
use super::incoming::UnsolicitedHandler;
use super::tool_reply::ToolReply;
use super::transport::{INITIALIZE, Transport};
use super::{Busy, RequestError, Server, ShutdownReport};
use crate::config::{LogLevel, MCP_REVISIONS};
use crate::events::{Progress, SilentEvents};
use crate::log::{Level, ProviderLog};
use crate::program;
use crate::state::files;

/// 2025-11-25, the last revision whose sessions begin with the `initialize` handshake.
const NEWEST_HANDSHAKE_REVISION: &str = MCP_REVISIONS[3];
/// 2026-07-28, which has no handshake. Each request names the revision in its `_meta` instead.
const NO_HANDSHAKE_REVISION: &str = MCP_REVISIONS[4];

const DISCOVER: &str = "server/discover";
const CALL_TOOL: &str = "tools/call";

/// Longer than the HTTP connect timeout, so that a server that is down fails as unreachable, and is
/// not taken for an older server that ignores `server/discover`.
const DISCOVER_TIMEOUT: Duration = Duration::from_secs(8);
/// How long to wait for the response to a request that a server need not implement.
const OPTIONAL_REQUEST_TIMEOUT: Duration = Duration::from_secs(5);
/// Refreshing the tool list needs its own timeout, because it runs after the job and its deadline.
const TOOL_LIST_REFRESH_TIMEOUT: Duration = Duration::from_secs(60);

/// How many times one request is retried for a busy server.
const MAX_BUSY_RETRIES: usize = 3;
/// The longest `Retry-After` that a request waits for. With a longer one, the request fails.
const MAX_BUSY_DELAY: Duration = Duration::from_secs(30);
/// The delay before each retry of a request whose response was incomplete.
const INCOMPLETE_RESPONSE_DELAYS: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(500),
    Duration::from_secs(2),
];

/// How many times a tool may answer `input_required` in one call.
const MAX_INPUT_ROUNDS: usize = 8;
const MAX_TOOL_LIST_PAGES: usize = 100;

/// How a server that works has answered `initialize`.
#[derive(Clone, Copy, PartialEq)]
enum HandshakeOutcome {
    Accepted,
    /// The server refused, because it speaks the no-handshake revision.
    NotNeeded,
}

/// A session with one MCP server.
pub struct Session {
    /// The protocol revision in use. It is empty until `begin` has run.
    pub revision: String,
    server: Server,
    transport: Transport,
    handler: UnsolicitedHandler,
    /// The handshake was skipped because the marker file exists, and no request has yet shown that
    /// the server still works without a handshake.
    is_marker_unconfirmed: bool,
    /// The server's response to `initialize` declared the `tools` capability.
    has_tools_capability: bool,
    /// `list_tools` has been called, even if it failed.
    has_requested_tool_list: bool,
    /// Whether a tool has returned a result during the current plugin call.
    has_tool_result: bool,
}

// Opening, pooling and closing.
impl Session {
    /// Starts the server or prepares to connect to it, without waiting. Call `begin` next, and
    /// always call `close`.
    pub fn spawn(server: &Server, log: &ProviderLog, progress: &Progress) -> Result<Self> {
        let handler = UnsolicitedHandler::new(log, progress, server.roots());
        Ok(Self {
            revision: String::new(),
            transport: Transport::open(server, handler.clone())?,
            server: server.clone(),
            handler,
            is_marker_unconfirmed: false,
            has_tools_capability: false,
            has_requested_tool_list: false,
            has_tool_result: false,
        })
    }

    /// Prepares a pooled session for a new plugin call.
    pub fn resume(&mut self, progress: &Progress) {
        self.handler.set_progress(progress);
        self.has_tool_result = false;
    }

    /// Detaches the session from the plugin call that has ended. Returns whether another call can
    /// reuse the session.
    pub fn suspend(&mut self) -> bool {
        let no_progress: Progress = Arc::new(SilentEvents);
        self.handler.set_progress(&no_progress);
        self.transport.is_reusable()
    }

    /// Returns whether the last operation found the server gone or unusable.
    pub fn is_lost(&self) -> bool {
        self.transport.is_lost()
    }

    /// Waits until an idle server has exited or is about to be stopped.
    pub(super) async fn wait_until_stopping(&mut self) {
        self.transport.wait_until_stopping().await
    }

    /// Stops the server's process, or ends the HTTP session.
    pub async fn close(&mut self) -> ShutdownReport {
        self.transport.close().await
    }
}

// Negotiating the revision.
impl Session {
    /// Waits for the server to start, and settles the protocol revision.
    pub async fn begin(&mut self) -> Result<()> {
        self.transport.wait_until_started(&self.server).await?;

        let has_marker = self.server.handshake_marker.exists();
        let is_http = self.transport.is_http();
        match self.server.configured_revision.as_deref() {
            Some(NO_HANDSHAKE_REVISION) if is_http => {
                // The entry fixes the revision, so the answer is ignored. The request still fails
                // if the server is unreachable, or refuses our credentials.
                self.try_discover().await?;
            }
            Some(NO_HANDSHAKE_REVISION) => {
                self.revision = NO_HANDSHAKE_REVISION.to_owned();
            }
            Some(_) => {
                self.try_handshake().await?;
            }
            None if is_http => {
                // Over HTTP, the marker means that the server requires `initialize`.
                let requires_handshake = has_marker;
                self.negotiate_over_http(requires_handshake).await?;
            }
            // Over stdio, the marker means that the server refuses `initialize`.
            None if has_marker => {
                self.revision = NO_HANDSHAKE_REVISION.to_owned();
                self.is_marker_unconfirmed = true;
            }
            None => {
                self.negotiate_over_stdio().await?;
            }
        }
        Ok(())
    }

    /// Tries `initialize` first, because every known indexer expects it and `server/discover` kills
    /// some servers. Creates or removes the marker to record the outcome.
    async fn negotiate_over_stdio(&mut self) -> Result<HandshakeOutcome> {
        // Remove the marker first, so that none is left if `try_handshake` fails.
        self.remove_handshake_marker();
        let outcome = self.try_handshake().await?;
        match outcome {
            // Another session may have created the marker in the meantime.
            HandshakeOutcome::Accepted => self.remove_handshake_marker(),
            HandshakeOutcome::NotNeeded => self.create_handshake_marker(),
        }
        Ok(outcome)
    }

    /// Tries the no-handshake revision first, as that revision prescribes, unless the server is
    /// known to require a handshake. Creates or removes the marker to record the outcome.
    async fn negotiate_over_http(&mut self, requires_handshake: bool) -> Result<()> {
        if !requires_handshake {
            let speaks_no_handshake_revision = self.try_discover().await?;
            if speaks_no_handshake_revision {
                return Ok(());
            }
        }

        match self.try_handshake().await? {
            HandshakeOutcome::Accepted => self.create_handshake_marker(),
            HandshakeOutcome::NotNeeded => self.remove_handshake_marker(),
        }
        Ok(())
    }

    /// Creates the marker. An error is ignored, since it only costs the next session a request.
    fn create_handshake_marker(&self) {
        if !self.server.handshake_marker.exists() {
            let _ = files::write(&self.server.handshake_marker, "");
        }
    }

    /// Removes the marker. An error is ignored, since it only costs the next session a request.
    fn remove_handshake_marker(&self) {
        if self.server.handshake_marker.exists() {
            let _ = files::remove(&self.server.handshake_marker);
        }
    }

    /// Tries the handshake, and sets `revision`. If the server refuses, the session falls back to
    /// the no-handshake revision, but only if the server speaks it and the entry names no revision.
    async fn try_handshake(&mut self) -> Result<HandshakeOutcome> {
        let rpc_error = match self.handshake().await {
            Ok(()) => return Ok(HandshakeOutcome::Accepted),
            Err(RequestError::Rejected(rpc_error)) => rpc_error,
            Err(error) => return Err(error.into_anyhow()),
        };

        // Set the revision first, since `refusal_means_no_handshake` may send a request in it.
        self.revision = NO_HANDSHAKE_REVISION.to_owned();
        if self.server.configured_revision.is_none() {
            let speaks_no_handshake_revision = self.refusal_means_no_handshake(&rpc_error).await;
            if speaks_no_handshake_revision {
                return Ok(HandshakeOutcome::NotNeeded);
            }
        }
        let reason = format_rpc_error(&rpc_error);
        bail!("the server refused initialize: {reason}")
    }

    /// Sends `initialize` and `notifications/initialized`, and keeps the revision that the server
    /// chose. Then sets the server's log level, if the entry gives one.
    async fn handshake(&mut self) -> Result<(), RequestError> {
        let offered_revision = match &self.server.configured_revision {
            Some(revision) => revision.clone(),
            None => NEWEST_HANDSHAKE_REVISION.to_owned(),
        };
        let params = json!({
            "protocolVersion": offered_revision,
            "capabilities": client_capabilities(),
            "clientInfo": client_info(),
        });
        let result = self.transport.request(INITIALIZE, params).await?;

        self.revision = match result["protocolVersion"].as_str() {
            Some(revision) => revision.to_owned(),
            None => offered_revision,
        };
        self.has_tools_capability = result["capabilities"].get("tools").is_some();
        self.transport.notify("notifications/initialized").await?;

        if let Some(level) = self.server.log_level {
            let params = json!({"level": level});
            self.send_optional("logging/setLevel", params).await;
        }
        Ok(())
    }

    /// Returns whether the server refused `initialize` because it speaks the no-handshake revision,
    /// and not because it is failing to start. If the error's code does not tell, asks the server.
    async fn refusal_means_no_handshake(&mut self, rpc_error: &Value) -> bool {
        match rpc_error["code"].as_i64() {
            Some(METHOD_NOT_FOUND) => true,
            Some(UNSUPPORTED_VERSION) => {
                // Only the no-handshake revision has this error code, so assume that revision if
                // the error does not list the supported revisions.
                let supported = &rpc_error["data"]["supported"];
                !supported.is_array() || includes_newest_revision(supported)
            }
            _ => match self.send_optional(DISCOVER, json!({})).await {
                Some(result) => includes_newest_revision(&result["supportedVersions"]),
                None => false,
            },
        }
    }

    /// Sends `server/discover` to an HTTP server. Returns whether the server speaks the
    /// no-handshake revision. Sets `revision` to that revision, whatever the answer.
    async fn try_discover(&mut self) -> Result<bool> {
        self.revision = NO_HANDSHAKE_REVISION.to_owned();
        let timed_response = timeout(DISCOVER_TIMEOUT, self.send_once(DISCOVER, json!({}))).await;
        let Ok(mut response) = timed_response else {
            // Take a timeout as "no", since an older server may ignore an unknown request. If the
            // server is newer and merely slow, `try_handshake` finds that out from its refusal.
            return Ok(false);
        };

        // Ask once more if the server refuses the revision and yet lists it as supported, which
        // can happen during an upgrade.
        if let Err(RequestError::Rejected(rpc_error)) = &response
            && includes_newest_revision(&rpc_error["data"]["supported"])
        {
            response = self.send_once(DISCOVER, json!({})).await;
        }

        match response {
            Ok(result) => Ok(includes_newest_revision(&result["supportedVersions"])),
            Err(RequestError::Rejected(_)) => Ok(false),
            // Take a 5xx status or a disconnect as "no" too, since an older server may answer an
            // unknown first request that way.
            Err(RequestError::Lost(error))
                if error.is::<HttpServerError>() || error.is::<IncompleteResponse>() =>
            {
                Ok(false)
            }
            Err(error) => Err(error.into_anyhow()),
        }
    }
}

// Listing and calling tools.
impl Session {
    /// Calls a tool. If the server answers `input_required`, repeats the call with that input.
    pub async fn call_tool(
        &mut self,
        name: &str,
        arguments: Map<String, Value>,
    ) -> Result<ToolReply, RequestError> {
        self.load_schemas_for_routing_headers().await?;

        let original_params = json!({"name": name, "arguments": arguments});
        let mut params = original_params.clone();
        for _ in 0..MAX_INPUT_ROUNDS {
            let result = self.send_tool_call(params).await?;
            self.has_tool_result = true;
            if !result.is_object() {
                let message = format!("the tool's result is not an object: {result}");
                return Err(RequestError::rejected(message));
            }

            match result["resultType"].as_str() {
                None | Some("complete") => return Ok(ToolReply::from_result(result)),
                Some("input_required") => {
                    params = self.add_requested_input(original_params.clone(), &result)?;
                }
                Some(unknown) => {
                    let message = format!("the server gave the unknown result type \"{unknown}\"");
                    return Err(RequestError::rejected(message));
                }
            }
        }
        let message =
            format!("the server still answered input_required after {MAX_INPUT_ROUNDS} rounds");
        Err(RequestError::rejected(message))
    }

    /// Lists the tools before the first call, if a tool's schema could ask for arguments to be
    /// copied into HTTP headers. The `HttpConnection` reads the schemas from the response.
    async fn load_schemas_for_routing_headers(&mut self) -> Result<(), RequestError> {
        let uses_routing_headers =
            self.revision == NO_HANDSHAKE_REVISION && self.transport.is_http();
        if !uses_routing_headers || self.has_requested_tool_list {
            return Ok(());
        }
        match self.list_tools().await {
            Err(RequestError::Lost(error)) => Err(RequestError::Lost(error)),
            // A server that refuses to list its tools has no such schemas, so the call can go on.
            _ => Ok(()),
        }
    }

    /// Sends one `tools/call` request, and repeats it once if its routing headers were outdated.
    async fn send_tool_call(&mut self, params: Value) -> Result<Value, RequestError> {
        let response = self.send_with_retries(CALL_TOOL, params.clone()).await;

        // A header mismatch means that the tool's schema has changed since we listed it, so list
        // the tools again and retry.
        if let Err(RequestError::Rejected(rpc_error)) = &response
            && rpc_error["code"] == HEADER_MISMATCH
            && self.has_requested_tool_list
        {
            self.list_tools().await?;
            return self.send_with_retries(CALL_TOOL, params).await;
        }
        response
    }

    /// Adds the input that an `input_required` result asks for to the `params` of a tool call. The
    /// only input that we can give is the answer to `roots/list`: the project's folder.
    fn add_requested_input(
        &self,
        mut params: Value,
        result: &Value,
    ) -> Result<Value, RequestError> {
        if let Some(input_requests) = result["inputRequests"].as_object() {
            for (key, input_request) in input_requests {
                let method = &input_request["method"];
                if method != "roots/list" {
                    return Err(RequestError::rejected(format!(
                        "the server answered input_required for {method}, but only roots/list is supported"
                    )));
                }
                params["inputResponses"][key] = self.server.roots();
            }
        }
        if let Some(request_state) = result.get("requestState") {
            params["requestState"] = request_state.clone();
        }
        Ok(params)
    }

    /// Returns the declarations of the server's tools, from the first `MAX_TOOL_LIST_PAGES` pages
    /// of `tools/list`.
    pub async fn list_tools(&mut self) -> Result<Vec<Value>, RequestError> {
        self.has_requested_tool_list = true;

        // A server that must implement `tools/list` will answer, so only the caller's deadline
        // applies. Any other server may ignore the request.
        let must_answer = self.has_tools_capability || self.revision == NO_HANDSHAKE_REVISION;
        let page_timeout = if must_answer {
            Duration::MAX
        } else {
            OPTIONAL_REQUEST_TIMEOUT
        };

        let mut tools = Vec::new();
        let mut params = json!({});
        for _ in 0..MAX_TOOL_LIST_PAGES {
            let request = self.send_with_retries("tools/list", params);
            let Ok(response) = timeout(page_timeout, request).await else {
                return Err(tool_list_timeout_error(page_timeout));
            };
            let page = response?;
            if let Some(page_tools) = page["tools"].as_array() {
                tools.extend_from_slice(page_tools);
            }
            let Some(cursor) = page["nextCursor"].as_str() else {
                break;
            };
            params = json!({"cursor": cursor});
        }
        Ok(tools)
    }

    /// Updates the cached declarations of the tools that the entry exposes. Does nothing if the
    /// entry exposes none, or the server cannot take another request. An error is only logged.
    pub async fn refresh_tool_list_cache(&mut self) {
        let Some(cache) = self.server.tool_list_cache.clone() else {
            return;
        };
        if !self.transport.is_reusable() {
            return;
        }

        let stored = match timeout(TOOL_LIST_REFRESH_TIMEOUT, self.list_tools()).await {
            Ok(Ok(tools)) => cache.store(tools),
            Ok(Err(error)) => Err(error.into_anyhow()),
            Err(_) => Err(tool_list_timeout_error(TOOL_LIST_REFRESH_TIMEOUT).into_anyhow()),
        };
        if let Err(error) = stored {
            let warning = format!("cannot list the tools to expose: {error:#}");
            self.handler.log.write_host_message(Level::Warn, &warning);
        }
    }
}

// Sending and retrying requests.
impl Session {
    /// Sends a request, and sends it again if the response was incomplete, the marker was outdated,
    /// the server was busy, or the HTTP session had expired.
    async fn send_with_retries(
        &mut self,
        method: &str,
        params: Value,
    ) -> Result<Value, RequestError> {
        let mut response = self.send_until_complete(method, &params).await;

        // If the first request after a skipped handshake fails, negotiate after all. The server may
        // have been replaced by an older version since the marker was written.
        let was_marker_unconfirmed = self.is_marker_unconfirmed;
        self.is_marker_unconfirmed = false;
        if was_marker_unconfirmed && response.is_err() {
            let outcome = self.negotiate_over_stdio().await?;
            if outcome == HandshakeOutcome::Accepted {
                response = self.send_once(method, params.clone()).await;
            }
        }

        // Wait for a busy server only if giving up would waste the work of an earlier tool call.
        // Otherwise the caller gets the `Busy` error.
        if self.has_tool_result {
            response = self.retry_while_busy(method, &params, response).await;
        }

        if let Err(RequestError::SessionExpired) = response {
            let message = "the server has forgotten the session; opening another";
            self.handler.log.write_host_message(Level::Info, message);
            self.handshake().await?;
            response = self.send_once(method, params).await;
        }
        response
    }

    /// Repeats a request, up to `MAX_BUSY_RETRIES` times, while its `response` asks for a retry
    /// after a short delay. Returns the last response.
    async fn retry_while_busy(
        &mut self,
        method: &str,
        params: &Value,
        mut response: Result<Value, RequestError>,
    ) -> Result<Value, RequestError> {
        for _ in 0..MAX_BUSY_RETRIES {
            let Some(delay) = busy_retry_delay(&response) else {
                break;
            };
            sleep(delay).await;
            response = self.send_until_complete(method, params).await;
        }
        response
    }

    /// Sends a request. In the no-handshake revision, retries it while the response is incomplete,
    /// once for each of the `INCOMPLETE_RESPONSE_DELAYS`.
    ///
    /// That revision cannot resume a response. Its servers treat a broken connection as a
    /// cancellation, and the client must send the request again under a new id.
    async fn send_until_complete(
        &mut self,
        method: &str,
        params: &Value,
    ) -> Result<Value, RequestError> {
        if self.revision != NO_HANDSHAKE_REVISION {
            return self.send_once(method, params.clone()).await;
        }
        for delay in INCOMPLETE_RESPONSE_DELAYS {
            match self.send_once(method, params.clone()).await {
                Err(RequestError::Lost(error)) if error.is::<IncompleteResponse>() => {
                    let message = format!("{error}; sending the request again");
                    self.handler.log.write_host_message(Level::Info, &message);
                    sleep(delay).await;
                }
                response => return response,
            }
        }
        self.send_once(method, params.clone()).await
    }

    /// Sends a request that the server need not implement. Returns `None` on an error or a timeout.
    async fn send_optional(&mut self, method: &str, params: Value) -> Option<Value> {
        let request = self.send_once(method, params);
        let response = timeout(OPTIONAL_REQUEST_TIMEOUT, request).await.ok()?;
        response.ok()
    }

    /// Adds `_meta` to the parameters, and sends the request without any retry.
    async fn send_once(&mut self, method: &str, mut params: Value) -> Result<Value, RequestError> {
        if method == CALL_TOOL {
            // A server reports progress only for a request with a token. Any unique value will do.
            params["_meta"]["progressToken"] = json!(self.transport.next_request_id());
        }
        if self.revision == NO_HANDSHAKE_REVISION {
            let meta = &mut params["_meta"];
            meta["io.modelcontextprotocol/protocolVersion"] = json!(NO_HANDSHAKE_REVISION);
            meta["io.modelcontextprotocol/clientCapabilities"] = client_capabilities();
            meta["io.modelcontextprotocol/clientInfo"] = client_info();
            // Always send a level: in this revision, a server logs nothing for a request without
            // one.
            let log_level = self.server.log_level.unwrap_or(LogLevel::Debug);
            meta["io.modelcontextprotocol/logLevel"] = json!(log_level);
        }
        self.transport.request(method, params).await
    }
}

/// Returns the delay that a busy server has asked for, unless it is over `MAX_BUSY_DELAY`. Returns
/// `None` for any other response.
fn busy_retry_delay(response: &Result<Value, RequestError>) -> Option<Duration> {
    let Err(RequestError::Lost(error)) = response else {
        return None;
    };
    let delay = error.downcast_ref::<Busy>()?.retry_after?;
    if delay > MAX_BUSY_DELAY {
        return None;
    }
    Some(delay)
}

/// Returns whether `revisions` is a JSON array that contains `NO_HANDSHAKE_REVISION`, the newest.
fn includes_newest_revision(revisions: &Value) -> bool {
    revisions
        .as_array()
        .is_some_and(|revisions| revisions.contains(&json!(NO_HANDSHAKE_REVISION)))
}

fn tool_list_timeout_error(limit: Duration) -> RequestError {
    let seconds = limit.as_secs();
    RequestError::rejected(format!("tools/list got no answer in {seconds} s"))
}

fn client_capabilities() -> Value {
    json!({"roots": {}})
}

fn client_info() -> Value {
    json!({"name": program::NAME, "version": program::VERSION})
}

//! Sends HTTP requests to one MCP endpoint, with the user's headers and the session's headers.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::status;
use crate::error::problem;
use crate::log::Level;
use crate::mcp::RequestError;
use crate::mcp::error::IncompleteResponse;
use crate::mcp::incoming::{IncomingMessage, UnsolicitedHandler, UnsolicitedMessage};
use crate::net;

pub const SESSION_ID_HEADER: HeaderName = HeaderName::from_static("mcp-session-id");
pub const PROTOCOL_VERSION_HEADER: HeaderName = HeaderName::from_static("mcp-protocol-version");

/// Shorter than a health check's deadline, so that `doctor` reports an unreachable server as such,
/// and not as a check that timed out.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(7);
const MAX_REDIRECTS: usize = 5;

/// A server's URL, and the headers that the provider's entry adds to each request.
#[derive(Clone)]
pub struct HttpEndpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

/// An HTTP client for one endpoint. Each stream of server-sent events has its own clone.
#[derive(Clone)]
pub struct HttpClient {
    reqwest_client: reqwest::Client,
    endpoint: HttpEndpoint,
    /// The protocol version, and perhaps a session id, as the `initialize` handshake settled them.
    /// Empty if there has been no handshake.
    pub session_headers: HeaderMap,
    /// Handles the server's own requests and notifications.
    pub handler: UnsolicitedHandler,
    /// Shared by all clones, so that the background stream is not reopened once the session ends.
    is_closing: Arc<AtomicBool>,
}

impl HttpClient {
    pub fn new(endpoint: &HttpEndpoint, handler: UnsolicitedHandler) -> Result<Self> {
        let reqwest_client = net::client_for(&endpoint.url)?
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Self {
            reqwest_client,
            endpoint: endpoint.clone(),
            session_headers: HeaderMap::new(),
            handler,
            is_closing: Arc::default(),
        })
    }

    /// Returns the server's URL without secrets, for messages.
    pub fn display_url(&self) -> String {
        net::without_secrets(&self.endpoint.url)
    }

    pub fn had_handshake(&self) -> bool {
        !self.session_headers.is_empty()
    }

    pub fn has_session_id(&self) -> bool {
        self.session_headers.contains_key(SESSION_ID_HEADER)
    }

    pub fn mark_closing(&self) {
        self.is_closing.store(true, Ordering::Relaxed);
    }

    pub fn is_closing(&self) -> bool {
        self.is_closing.load(Ordering::Relaxed)
    }

    /// Posts one JSON-RPC message, with the extra `headers`.
    pub async fn post(
        &self,
        message: &Value,
        mut headers: HeaderMap,
    ) -> Result<Response, RequestError> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        self.send(Method::POST, headers, Some(message)).await
    }

    /// Sends a request with the entry's headers, the session's headers and `extra_headers`. Follows
    /// redirects within the same origin. Any final status other than success is an error.
    pub async fn send(
        &self,
        method: Method,
        extra_headers: HeaderMap,
        body: Option<&Value>,
    ) -> Result<Response, RequestError> {
        let mut url = self.endpoint.url.clone();
        for _ in 0..=MAX_REDIRECTS {
            let mut request = self
                .reqwest_client
                .request(method.clone(), url.clone())
                .headers(self.endpoint.headers.clone())
                .headers(self.session_headers.clone())
                .headers(extra_headers.clone());
            if let Some(body) = body {
                request = request.body(body.to_string());
            }
            let response = request
                .send()
                .await
                .map_err(|error| self.explain_send_error(error))?;

            if response.status().is_success() {
                return Ok(response);
            }
            let Some(next_url) = redirect_target(&response, &url) else {
                return Err(status::error_from_response(response, self).await);
            };
            // Refuse a redirect to another origin, because the headers hold API keys, and the body
            // holds the user's paths and queries.
            if next_url.origin() != url.origin() {
                return Err(self.cross_origin_redirect_error(&next_url));
            }
            url = next_url;
        }

        let display_url = self.display_url();
        Err(RequestError::Lost(problem(
            format!("{display_url} redirects more than {MAX_REDIRECTS} times"),
            "check the provider's \"url\"",
        )))
    }

    fn cross_origin_redirect_error(&self, target: &Url) -> RequestError {
        let from = self.display_url();
        let to = net::without_secrets(target);
        RequestError::Lost(problem(
            format!("{from} redirects to {to}, and nothing was sent there"),
            "if that is the server, make it the provider's \"url\"",
        ))
    }

    /// Explains why a request got no response. The error is an `IncompleteResponse` if the server
    /// may have received the request.
    fn explain_send_error(&self, error: reqwest::Error) -> anyhow::Error {
        let may_have_been_received = !error.is_connect();
        let explained = net::explain_error(error, &self.endpoint.url);
        if may_have_been_received {
            IncompleteResponse(explained.to_string()).into()
        } else {
            explained
        }
    }

    /// Handles each message from the server. Returns the response to the request `awaited_id`, or
    /// `None` if it is not among the messages or no request is awaited. An unreadable response
    /// counts as a failure of the awaited request.
    pub async fn handle_messages(
        &self,
        messages: Vec<IncomingMessage>,
        awaited_id: Option<u64>,
    ) -> Option<Result<Value, RequestError>> {
        let mut response = None;
        for message in messages {
            match message {
                IncomingMessage::Unsolicited(message) => self.handle_unsolicited(message).await,
                // Ignore responses if no request is awaited, as on the server's background stream.
                _ if awaited_id.is_none() => {}
                IncomingMessage::Response { id, body } => {
                    // An error without an id means that the server could not read the request.
                    let is_error_without_id = id.is_none() && body.is_err();
                    if id == awaited_id || is_error_without_id {
                        response = Some(body.map_err(RequestError::Rejected));
                    }
                }
                IncomingMessage::UnreadableResponse { reason } => {
                    let error = anyhow!("the reply of {} {reason}", self.display_url());
                    response = Some(Err(RequestError::Lost(error)));
                }
            }
        }
        response
    }

    /// Passes a message to the handler, and posts the handler's response if there is one.
    async fn handle_unsolicited(&self, message: UnsolicitedMessage) {
        let Some(response) = self.handler.handle(message) else {
            return;
        };
        if let Err(error) = self.post(&response, HeaderMap::new()).await {
            let error = error.into_anyhow();
            let warning = format!("cannot answer the server's request: {error:#}");
            self.handler.log.write_host_message(Level::Warn, &warning);
        }
    }
}

/// Returns the URL that a response redirects to, or `None` if it is not a valid redirect.
fn redirect_target(response: &Response, request_url: &Url) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    request_url.join(location).ok()
}

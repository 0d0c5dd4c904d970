//! MCP's Streamable HTTP transport. Each message is a POST, and the response to a request is either
//! a JSON body or a stream of server-sent events.

mod client;
mod event_stream;
mod routing_headers;
mod status;

use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::RequestError;
use super::error::IncompleteResponse;
use super::incoming::{self, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB, UnsolicitedHandler};
use super::transport::INITIALIZE;
use crate::net;
use client::{HttpClient, PROTOCOL_VERSION_HEADER, SESSION_ID_HEADER};
use event_stream::EventStream;
use routing_headers::RoutingHeaders;

pub use client::HttpEndpoint;

/// The timeout of each request that `close` sends. It is short, since their results are not used.
const CLOSE_REQUEST_TIMEOUT: Duration = Duration::from_secs(2);
/// How long to wait for the background stream to open, or to end. The wait is short, because some
/// servers send the stream's headers only with its first event.
const BACKGROUND_STREAM_TIMEOUT: Duration = Duration::from_millis(250);

/// A connection to an MCP server over HTTP.
pub struct HttpConnection {
    client: HttpClient,
    routing_headers: RoutingHeaders,
    /// The task that reads the background stream: a GET request on which a server with sessions
    /// sends the messages that belong to no request. The set holds at most one task, and aborts
    /// that task when dropped.
    background_stream: JoinSet<()>,
}

impl HttpConnection {
    /// Creates the HTTP client. Nothing is sent until the first request.
    pub fn open(endpoint: &HttpEndpoint, handler: UnsolicitedHandler) -> Result<Self> {
        Ok(Self {
            client: HttpClient::new(endpoint, handler)?,
            routing_headers: RoutingHeaders::default(),
            background_stream: JoinSet::new(),
        })
    }

    /// Sends a notification, and then opens the background stream if the server has sessions. The
    /// only notification that is sent this way is `notifications/initialized`, which ends the
    /// handshake.
    pub async fn notify(&mut self, notification: &Value) -> Result<(), RequestError> {
        // Only a lost connection is an error. A server that rejects the notification is usable.
        let post_result = self.client.post(notification, HeaderMap::new()).await;
        if let Err(RequestError::Lost(error)) = post_result {
            return Err(RequestError::Lost(error));
        }

        if self.client.has_session_id() {
            self.open_background_stream().await;
        }
        Ok(())
    }

    /// Starts the task that reads the background stream, and waits briefly for the stream to open.
    /// The session goes on whether or not it opens.
    async fn open_background_stream(&mut self) {
        let (opened_sender, opened_receiver) = oneshot::channel();
        let stream = EventStream::new(self.client.clone());
        self.background_stream
            .spawn(stream.read_in_background(opened_sender));
        let _ = timeout(BACKGROUND_STREAM_TIMEOUT, opened_receiver).await;
    }

    /// Sends a request, and returns the `result` of its response.
    pub async fn request(&mut self, id: u64, request: &Value) -> Result<Value, RequestError> {
        let method = request["method"].as_str().unwrap_or_default();
        if method == INITIALIZE {
            return self.initialize(id, request).await;
        }

        let response = self.post_request(request).await?;
        let mut result = self.read_result(response, id, method).await?;

        // In the MCP revision without a handshake, a tool's schema says which arguments to copy
        // into headers. `register_tools` remembers those, and removes from `result` any tool whose
        // schema says so in an invalid way.
        let uses_routing_headers = routing_headers::no_handshake_revision(request).is_some();
        if method == "tools/list" && uses_routing_headers {
            let log = &self.client.handler.log;
            self.routing_headers.register_tools(&mut result, log);
        }
        Ok(result)
    }

    /// Sends an `initialize` request, which replaces any earlier session, and keeps the headers
    /// that later requests must carry.
    async fn initialize(&mut self, id: u64, request: &Value) -> Result<Value, RequestError> {
        self.background_stream.abort_all();
        self.client.session_headers.clear();

        let response = self.post_request(request).await?;
        if let Some(session_id) = response.headers().get(SESSION_ID_HEADER) {
            self.client
                .session_headers
                .insert(SESSION_ID_HEADER, session_id.clone());
        }

        let result = self.read_result(response, id, INITIALIZE).await?;
        if let Some(revision) = result["protocolVersion"].as_str()
            && let Ok(revision) = HeaderValue::try_from(revision)
        {
            self.client
                .session_headers
                .insert(PROTOCOL_VERSION_HEADER, revision);
        }
        Ok(result)
    }

    async fn post_request(&self, request: &Value) -> Result<Response, RequestError> {
        let headers = self.routing_headers.for_request(request)?;
        self.client.post(request, headers).await
    }

    /// Reads the result of request `id` from an HTTP response of either content type.
    async fn read_result(
        &self,
        response: Response,
        id: u64,
        method: &str,
    ) -> Result<Value, RequestError> {
        let content_type = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|value| value.to_str().ok())
            // This completes "answered with …" in the error below.
            .unwrap_or("nothing")
            .to_ascii_lowercase();
        if content_type.starts_with(event_stream::MEDIA_TYPE) {
            let stream = EventStream::new(self.client.clone());
            return stream.read_result(response, id, method).await;
        }

        let url = self.client.display_url();
        let body = match net::read_body(response, MAX_MESSAGE_BYTES as u64).await {
            Ok(Some(body)) => body,
            Ok(None) => {
                let error =
                    anyhow!("the reply of {url} is over the limit of {MAX_MESSAGE_MIB} MiB");
                return Err(RequestError::Lost(error));
            }
            Err(error) => {
                let cause = error.root_cause();
                let message = format!("{url} broke off its answer to {method}: {cause}");
                return Err(RequestError::Lost(IncompleteResponse(message).into()));
            }
        };

        let messages = incoming::parse_body(&body);
        match self.client.handle_messages(messages, Some(id)).await {
            Some(result) => result,
            None => Err(RequestError::rejected(format!(
                "{url} answered with {content_type}, and no MCP response; check the URL"
            ))),
        }
    }

    /// Sends the `cancellation` notification, if there is one, and ends the session.
    ///
    /// In the MCP revision that has no `initialize` handshake, this sends nothing: there is no
    /// session to end, and closing a request's stream has already cancelled the request.
    pub async fn close(&mut self, cancellation: Option<Value>) {
        if self.client.had_handshake()
            && let Some(notification) = cancellation
        {
            let post = self.client.post(&notification, HeaderMap::new());
            let _ = timeout(CLOSE_REQUEST_TIMEOUT, post).await;
        }

        if self.client.has_session_id() {
            // Keep the background stream from reconnecting when the server ends it.
            self.client.mark_closing();
            let no_body = None;
            let delete = self.client.send(Method::DELETE, HeaderMap::new(), no_body);
            let _ = timeout(CLOSE_REQUEST_TIMEOUT, delete).await;

            // Let the background stream end, since the server's last log messages may be in
            // transit.
            let join_all = async { while self.background_stream.join_next().await.is_some() {} };
            let _ = timeout(BACKGROUND_STREAM_TIMEOUT, join_all).await;
        }
        self.background_stream.abort_all();
    }
}

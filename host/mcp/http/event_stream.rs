//! Reads a stream of server-sent events, and reconnects when the server closes it.

use std::num::NonZeroUsize;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::oneshot;
use tokio::time::sleep;

use super::client::HttpClient;
use crate::error::needs_user_action;
use crate::log::Level;
use crate::mcp::RequestError;
use crate::mcp::error::IncompleteResponse;
use crate::mcp::incoming::{self, MAX_MESSAGE_BYTES, MAX_MESSAGE_MIB};

pub const MEDIA_TYPE: &str = "text/event-stream";
const MAX_EVENT_BYTES: NonZeroUsize =
    NonZeroUsize::new(MAX_MESSAGE_BYTES).expect("the limit is not zero");

/// We stop reconnecting after this many connections in a row have ended quickly and without a new
/// event id. `can_resume` makes an exception for a server that expects to be polled.
const MAX_EMPTY_CONNECTIONS: usize = 4;
/// A connection that stays open this long counts as working, even if it carried no events.
const STABLE_CONNECTION_TIME: Duration = Duration::from_secs(5);
/// The delay before reconnecting, unless the server asks for a longer one.
const MIN_RECONNECT_DELAY: Duration = Duration::from_millis(100);
/// How many times we try to resume a stream while the server cannot be reached.
const MAX_RESUME_ATTEMPTS: usize = 4;
/// The extra delay after each failed attempt to resume.
const FAILED_RESUME_DELAY: Duration = Duration::from_secs(1);

/// One logical stream of events, which may span several HTTP connections.
pub struct EventStream {
    client: HttpClient,
    decoder: SseDecoder,
    /// The delay from the stream's `retry` field. A server that sends the field closes its streams
    /// on purpose, and expects to be polled.
    requested_delay: Option<Duration>,
    /// How many connections in a row have ended quickly and without a new event id.
    empty_connections: usize,
}

/// Why reading from one connection ended.
enum ReadOutcome {
    /// The awaited request has its result or its error.
    Answered(Result<Value, RequestError>),
    /// The connection ended. The text completes "the server …", as in `closed its stream`.
    Disconnected(String),
}

impl EventStream {
    pub fn new(client: HttpClient) -> Self {
        Self {
            client,
            decoder: SseDecoder::with_limit(MAX_EVENT_BYTES),
            requested_delay: None,
            empty_connections: 0,
        }
    }

    /// Reads events until the request `id` is answered. If the connection ends first, resumes the
    /// stream where that is possible, and fails otherwise.
    pub async fn read_result(
        mut self,
        mut response: Response,
        id: u64,
        method: &str,
    ) -> Result<Value, RequestError> {
        loop {
            let description = match self.read_connection(response, Some(id)).await {
                ReadOutcome::Answered(result) => return result,
                ReadOutcome::Disconnected(description) => description,
            };
            let url = self.client.display_url();
            let message = format!("{url} {description} before answering {method}");
            if !self.can_resume() {
                return Err(RequestError::Lost(IncompleteResponse(message).into()));
            }
            response = self
                .resume()
                .await
                .map_err(|error| resume_failed_error(&message, error))?;
        }
    }

    fn can_resume(&self) -> bool {
        let has_event_id = self
            .decoder
            .last_event_id()
            .is_some_and(|id| !id.is_empty());
        // Empty connections are normal for a server that expects to be polled, so only the call's
        // deadline ends the retries.
        let expects_polling = self.requested_delay.is_some();
        let is_worth_retrying = expects_polling || self.empty_connections < MAX_EMPTY_CONNECTIONS;

        // Only the versions of MCP that begin with an `initialize` handshake can resume a stream.
        let protocol_can_resume = self.client.had_handshake();
        protocol_can_resume && has_event_id && is_worth_retrying
    }

    /// Reconnects after a delay. Tries again a few times if the server is unreachable or failing,
    /// but not if only the user can fix the cause.
    async fn resume(&mut self) -> Result<Response, RequestError> {
        let mut attempts_left = MAX_RESUME_ATTEMPTS;
        loop {
            sleep(self.reconnect_delay()).await;
            attempts_left -= 1;
            let result = self.connect().await;
            let is_temporary_failure = match &result {
                Err(RequestError::Lost(cause)) => !needs_user_action(cause),
                _ => false,
            };
            if !is_temporary_failure || attempts_left == 0 {
                return result;
            }
            sleep(FAILED_RESUME_DELAY).await;
        }
    }

    /// Reads the stream of messages that belong to no request, until the session ends or the stream
    /// cannot be kept open. A failure to connect is not reported, since a server need not offer
    /// this stream.
    ///
    /// Nothing is sent on `opened_sender`. Dropping it tells the caller that the server has opened
    /// or refused the stream.
    pub async fn read_in_background(mut self, opened_sender: oneshot::Sender<()>) {
        let mut connection = self.connect().await;
        drop(opened_sender);

        let no_awaited_id = None;
        while let Ok(response) = connection {
            self.read_connection(response, no_awaited_id).await;
            if self.client.is_closing() {
                return;
            }
            if self.empty_connections >= MAX_EMPTY_CONNECTIONS {
                self.client.handler.log.write_host_message(
                    Level::Debug,
                    "the server keeps closing its event stream, so some of its log may be missing",
                );
                return;
            }
            sleep(self.reconnect_delay()).await;
            connection = self.connect().await;
        }
    }

    fn reconnect_delay(&self) -> Duration {
        let requested_delay = self.requested_delay.unwrap_or_default();
        requested_delay.max(MIN_RECONNECT_DELAY)
    }

    /// Opens a connection with a GET request, asking for the events after the last one received.
    async fn connect(&mut self) -> Result<Response, RequestError> {
        // Discards any half-read event, but keeps the last event id.
        self.decoder.reconnect();

        let mut headers = HeaderMap::new();
        headers.insert(ACCEPT, HeaderValue::from_static(MEDIA_TYPE));
        if let Some(event_id) = self.decoder.last_event_id()
            && let Ok(header_value) = HeaderValue::from_str(event_id)
        {
            headers.insert("last-event-id", header_value);
        }

        let no_body = None;
        self.client.send(Method::GET, headers, no_body).await
    }

    /// Handles events until the request `awaited_id` is answered or the connection ends. If the
    /// connection ends, also updates `empty_connections`.
    async fn read_connection(
        &mut self,
        mut response: Response,
        awaited_id: Option<u64>,
    ) -> ReadOutcome {
        let started_at = Instant::now();
        let previous_event_id = self.decoder.last_event_id().cloned();

        let description = loop {
            let chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break "closed its stream".to_owned(),
                Err(error) => {
                    // The URL may hold secrets. `read_result` adds `display_url` instead.
                    let error = anyhow!(error.without_url());
                    break format!("broke off its stream ({})", error.root_cause());
                }
            };
            if let Some(result) = self.handle_chunk(&chunk, awaited_id).await {
                return ReadOutcome::Answered(result);
            }
            // Yield, so that a flood of events does not starve the call's deadline timer.
            tokio::task::yield_now().await;
        };

        let has_new_event_id = self.decoder.last_event_id() != previous_event_id.as_ref();
        if has_new_event_id || started_at.elapsed() >= STABLE_CONNECTION_TIME {
            self.empty_connections = 0;
        } else {
            self.empty_connections += 1;
        }
        ReadOutcome::Disconnected(description)
    }

    /// Handles the events that `chunk` completes. Returns the result or error of the request
    /// `awaited_id`, or `None` if it is still unanswered.
    async fn handle_chunk(
        &mut self,
        mut chunk: &[u8],
        awaited_id: Option<u64>,
    ) -> Option<Result<Value, RequestError>> {
        while let Some(event) = self.decoder.next(&mut chunk) {
            match event {
                Ok(SseEvent::Retry(milliseconds)) => {
                    self.requested_delay = Some(Duration::from_millis(milliseconds.into()));
                }
                Ok(SseEvent::Message(event)) => {
                    // `messages` is empty for an event that only gives an id to resume from.
                    let messages = incoming::parse_body(event.data.as_bytes());
                    if let Some(result) = self.client.handle_messages(messages, awaited_id).await {
                        return Some(result);
                    }
                }
                // The decoder's only error is an oversized event. That event may be the awaited
                // response, so fail the request.
                Err(_) if awaited_id.is_some() => {
                    let url = self.client.display_url();
                    let error =
                        anyhow!("an event of {url} is over the limit of {MAX_MESSAGE_MIB} MiB");
                    return Some(Err(RequestError::Lost(error)));
                }
                // On the background stream, no request depends on the event, so skip it.
                Err(_) => {}
            }
        }
        None
    }
}

/// Returns the error for a stream that could not be resumed. The request may have run, so the error
/// is plain text: keeping the type of `cause` could make the request look safe to retry.
fn resume_failed_error(disconnect_message: &str, cause: RequestError) -> RequestError {
    let error = match cause {
        RequestError::SessionExpired => {
            anyhow!("{disconnect_message}, and has forgotten the session")
        }
        other => anyhow!(
            "{disconnect_message}, and the stream could not be resumed: {:#}",
            other.into_anyhow()
        ),
    };
    RequestError::Lost(error)
}

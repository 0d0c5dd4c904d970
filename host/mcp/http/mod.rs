//! Streamable HTTP. Each message is a POST, and its reply is a JSON body or a stream of events.

mod events;
mod link;
mod mirrored;
mod refusal;

use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::CONTENT_TYPE;
use http::{HeaderMap, HeaderValue, Method};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::task::JoinSet;
use tokio::time::timeout;

use super::Failure;
use super::failure::BrokenReply;
use super::incoming::{self, MAX_LINE_BYTES};
use super::listener::Listener;
use super::transport::INITIALIZE;
use crate::net;
use events::EventStream;
pub use link::Endpoint;
use link::{Link, PROTOCOL_VERSION, SESSION_ID};
use mirrored::Mirrors;

/// How long each of the last requests may take, since nobody waits for their result.
const FAREWELL_PATIENCE: Duration = Duration::from_secs(2);
/// How long to wait for the side stream to open, or to end. Some servers send its headers only with the first event.
const SIDE_STREAM_PATIENCE: Duration = Duration::from_millis(250);

pub struct Connection {
    link: Link,
    mirrors: Mirrors,
    /// Reads the stream on which a server with sessions says what belongs to no request.
    side_stream: JoinSet<()>,
}

impl Connection {
    pub fn open(endpoint: &Endpoint, listener: Listener) -> Result<Self> {
        Ok(Self {
            link: Link::new(endpoint, listener)?,
            mirrors: Mirrors::default(),
            side_stream: JoinSet::new(),
        })
    }

    /// Our one notification ends the handshake, so the side stream opens after it.
    pub async fn notify(&mut self, message: &Value) -> Result<(), Failure> {
        if let Err(lost @ Failure::Lost(_)) = self.link.post(message, HeaderMap::new()).await {
            return Err(lost);
        }
        if self.link.has_session() {
            let (is_open, opened) = oneshot::channel();
            self.side_stream
                .spawn(EventStream::new(self.link.clone()).listen(is_open));
            let _ = timeout(SIDE_STREAM_PATIENCE, opened).await;
        }
        Ok(())
    }

    pub async fn request(&mut self, id: u64, message: &Value) -> Result<Value, Failure> {
        let method = message["method"].as_str().unwrap_or_default();
        if method == INITIALIZE {
            self.side_stream.abort_all();
            self.link.session.clear();
        }
        let response = self
            .link
            .post(message, self.mirrors.headers_for(message)?)
            .await?;
        if let Some(session_id) = response
            .headers()
            .get(SESSION_ID)
            .filter(|_| method == INITIALIZE)
        {
            self.link.session.insert(SESSION_ID, session_id.clone());
        }
        let mut result = self.response_in(response, id, method).await?;
        if method == INITIALIZE {
            let revision = result["protocolVersion"]
                .as_str()
                .and_then(|text| HeaderValue::try_from(text).ok());
            self.link
                .session
                .extend(revision.map(|revision| (PROTOCOL_VERSION, revision)));
        } else if method == "tools/list" && mirrored::revision_of(message).is_some() {
            self.mirrors.learn(&mut result, &self.link.listener.log);
        }
        Ok(result)
    }

    async fn response_in(
        &self,
        response: reqwest::Response,
        id: u64,
        method: &str,
    ) -> Result<Value, Failure> {
        let (link, name) = (&self.link, self.link.name());
        let kind = response
            .headers()
            .get(CONTENT_TYPE)
            .and_then(|kind| kind.to_str().ok());
        let kind = kind.unwrap_or("nothing").to_ascii_lowercase();
        if kind.starts_with(events::MEDIA_TYPE) {
            return EventStream::new(link.clone())
                .response_in(response, id, method)
                .await;
        }
        let body = net::read_body(response, MAX_LINE_BYTES as u64).await;
        let body = body.map_err(|error| {
            anyhow!(BrokenReply(format!(
                "{name} broke off its answer to {method}: {}",
                error.root_cause()
            )))
        })?;
        let body = body.ok_or_else(|| {
            anyhow!(
                "the reply of {name} is over the limit of {} MiB",
                MAX_LINE_BYTES >> 20
            )
        })?;
        let not_mcp = || {
            Failure::rejected(format!(
                "{name} answered with {kind}, and no MCP response; check the URL"
            ))
        };
        link.take(incoming::parse_whole(&body), Some(id))
            .await
            .unwrap_or_else(|| Err(not_mcp()))
    }

    /// Without a handshake there is nothing to end, and closing a request's stream has cancelled it.
    pub async fn close(&mut self, cancellation: Option<Value>) {
        if let Some(message) = cancellation.filter(|_| !self.link.session.is_empty()) {
            let _ = timeout(
                FAREWELL_PATIENCE,
                self.link.post(&message, HeaderMap::new()),
            )
            .await;
        }
        if self.link.has_session() {
            self.link
                .is_closing
                .store(true, std::sync::atomic::Ordering::Relaxed);
            let _ = timeout(
                FAREWELL_PATIENCE,
                self.link.send(Method::DELETE, HeaderMap::new(), None),
            )
            .await;
            // The server's last log lines may still be on their way.
            let _ = timeout(SIDE_STREAM_PATIENCE, async {
                while self.side_stream.join_next().await.is_some() {}
            })
            .await;
        }
        self.side_stream.abort_all();
    }
}

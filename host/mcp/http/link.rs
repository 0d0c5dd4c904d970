//! Sends HTTP requests to one endpoint, with the user's headers and the session's.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use anyhow::{Result, anyhow};
use http::header::{ACCEPT, CONTENT_TYPE, LOCATION};
use http::{HeaderMap, HeaderName, HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use url::Url;

use super::refusal;
use crate::error::problem;
use crate::log::Level;
use crate::mcp::Failure;
use crate::mcp::failure::BrokenReply;
use crate::mcp::incoming::Message;
use crate::mcp::listener::Listener;
use crate::net;

pub const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
pub const PROTOCOL_VERSION: HeaderName = HeaderName::from_static("mcp-protocol-version");

/// Shorter than a health check's deadline, so that `doctor` can name a server that is down.
const CONNECT_TIMEOUT: Duration = Duration::from_secs(7);
const MAX_REDIRECTS: usize = 5;

#[derive(Clone)]
pub struct Endpoint {
    pub url: Url,
    pub headers: HeaderMap,
}

#[derive(Clone)]
pub struct Link {
    client: reqwest::Client,
    endpoint: Endpoint,
    /// What a handshake has settled: the revision, and perhaps a session's id.
    pub session: HeaderMap,
    pub listener: Listener,
    /// Shared by clones, so that the side stream is not opened again once we have ended the session.
    pub is_closing: Arc<AtomicBool>,
}

impl Link {
    pub fn new(endpoint: &Endpoint, listener: Listener) -> Result<Self> {
        let client = net::client_for(&endpoint.url)?
            .connect_timeout(CONNECT_TIMEOUT)
            .build()?;
        Ok(Self {
            client,
            endpoint: endpoint.clone(),
            session: HeaderMap::new(),
            listener,
            is_closing: Arc::default(),
        })
    }

    pub fn name(&self) -> String {
        net::without_secrets(&self.endpoint.url)
    }

    pub fn has_session(&self) -> bool {
        self.session.contains_key(SESSION_ID)
    }

    pub async fn post(&self, message: &Value, mut headers: HeaderMap) -> Result<Response, Failure> {
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.insert(
            ACCEPT,
            HeaderValue::from_static("application/json, text/event-stream"),
        );
        self.send(Method::POST, headers, Some(message)).await
    }

    /// Any status but success is a failure.
    pub async fn send(
        &self,
        method: Method,
        headers: HeaderMap,
        body: Option<&Value>,
    ) -> Result<Response, Failure> {
        let (mut url, name) = (self.endpoint.url.clone(), self.name());
        for _ in 0..=MAX_REDIRECTS {
            let request = self
                .client
                .request(method.clone(), url.clone())
                .headers(self.endpoint.headers.clone());
            let request = request
                .headers(self.session.clone())
                .headers(headers.clone());
            let request = body
                .into_iter()
                .fold(request, |request, body| request.body(body.to_string()));
            let response = request.send().await.map_err(|error| self.explain(error))?;
            let location = response
                .headers()
                .get(LOCATION)
                .filter(|_| response.status().is_redirection());
            match location.and_then(|location| url.join(location.to_str().ok()?).ok()) {
                Some(next) if next.origin() == url.origin() => url = next,
                // The body holds paths and queries, so it goes there no more than the headers do.
                Some(next) => {
                    let message = format!(
                        "{name} redirects to {}, and nothing was sent there",
                        net::without_secrets(&next)
                    );
                    return Err(problem(
                        message,
                        "if that is the server, make it the provider's \"url\"",
                    )
                    .into());
                }
                None if response.status().is_success() => return Ok(response),
                None => return Err(refusal::of(response, self).await),
            }
        }
        Err(problem(
            format!("{name} redirects in a circle"),
            "check the provider's \"url\"",
        )
        .into())
    }

    fn explain(&self, error: reqwest::Error) -> anyhow::Error {
        let was_sent = !error.is_connect();
        let error = net::explain_error(error, &self.endpoint.url);
        if was_sent {
            BrokenReply(error.to_string()).into()
        } else {
            error
        }
    }

    /// Acts on each message, and returns the response to the request `awaited` if it is among them.
    pub async fn take(
        &self,
        messages: Vec<Message>,
        awaited: Option<u64>,
    ) -> Option<Result<Value, Failure>> {
        let mut response = None;
        for message in messages {
            match message {
                // An error without an id means that the server could not read the request.
                Message::Response { id, body }
                    if id == awaited || (id.is_none() && body.is_err()) =>
                {
                    response = Some(body.map_err(Failure::Rejected));
                }
                Message::Response { .. } => {}
                Message::UnreadableResponse(why) => {
                    response = Some(Err(anyhow!("the reply of {} {why}", self.name()).into()))
                }
                Message::Aside(aside) => {
                    let Some(answer) = self.listener.hear(aside) else {
                        continue;
                    };
                    if let Err(failure) = self.post(&answer, HeaderMap::new()).await {
                        let text = format!(
                            "cannot answer the server's request: {:#}",
                            failure.into_error()
                        );
                        self.listener.log.write(Level::Warn, None, &text);
                    }
                }
            }
        }
        response.filter(|_| awaited.is_some())
    }
}

//! Reads a stream of server-sent events, and takes it up again when the server closes it.

use std::num::NonZeroUsize;
use std::sync::atomic::Ordering;
use std::time::{Duration, Instant};

use anyhow::anyhow;
use http::header::ACCEPT;
use http::{HeaderMap, HeaderValue, Method};
use reqwest::Response;
use serde_json::Value;
use sse_core::{SseDecoder, SseEvent};
use tokio::sync::oneshot;

use super::link::Link;
use crate::error;
use crate::log::Level;
use crate::mcp::Failure;
use crate::mcp::failure::BrokenReply;
use crate::mcp::incoming::{self, MAX_LINE_BYTES};

pub const MEDIA_TYPE: &str = "text/event-stream";
const MAX_EVENT_BYTES: NonZeroUsize = NonZeroUsize::new(MAX_LINE_BYTES).expect("it is ours");

/// How many streams in a row may end quickly and with nothing new, before we stop opening another.
const MAX_FRUITLESS: usize = 4;
/// A stream that stays open this long counts as working, even if the server had nothing to say.
const STEADY: Duration = Duration::from_secs(5);
/// The pause before a stream is opened again, unless the server asks for a longer one.
const SHORTEST_PAUSE: Duration = Duration::from_millis(100);
/// How often, and how far apart, we try to resume a stream while the server cannot be reached.
const RESUME_ATTEMPTS: usize = 4;
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);

pub struct EventStream {
    link: Link,
    decoder: SseDecoder,
    /// The pause that the server has asked for. Such a server closes its streams on purpose, to be polled.
    retry: Option<Duration>,
    fruitless: usize,
}

enum End {
    Answered(Result<Value, Failure>),
    /// The text completes "the server …".
    Closed(String),
}

impl EventStream {
    pub fn new(link: Link) -> Self {
        Self {
            link,
            decoder: SseDecoder::with_limit(MAX_EVENT_BYTES),
            retry: None,
            fruitless: 0,
        }
    }

    /// Reads until the request `id` is answered. A stream that ends before that is a failure, unless it can be resumed.
    pub async fn response_in(
        mut self,
        mut response: Response,
        id: u64,
        method: &str,
    ) -> Result<Value, Failure> {
        loop {
            let how = match self.read(response, Some(id)).await {
                End::Answered(response) => return response,
                End::Closed(how) => how,
            };
            let unanswered = format!("{} {how} before answering {method}", self.link.name());
            // Only the revisions with a handshake resume, and only from an event that has an id.
            let has_id = self
                .decoder
                .last_event_id()
                .is_some_and(|id| !id.is_empty());
            // The deadline of the call ends the polling.
            let is_stuck = self.fruitless >= MAX_FRUITLESS && self.retry.is_none();
            if !has_id || self.link.session.is_empty() || is_stuck {
                return Err(anyhow!(BrokenReply(unanswered)).into());
            }
            // The request may have run, so whatever the refusal, it must not look safe to send again.
            response = self.resume().await.map_err(|failure| match failure {
                Failure::Expired => anyhow!("{unanswered}, and has forgotten the session"),
                other => anyhow!(
                    "{unanswered}, and it could not be resumed: {:#}",
                    other.into_error()
                ),
            })?;
        }
    }

    async fn resume(&mut self) -> Result<Response, Failure> {
        let mut attempts_left = RESUME_ATTEMPTS;
        loop {
            tokio::time::sleep(self.pause()).await;
            attempts_left -= 1;
            match self.open().await {
                Err(Failure::Lost(cause))
                    if attempts_left > 0 && !error::needs_user_action(&cause) =>
                {
                    tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                }
                opened => return opened,
            }
        }
    }

    fn pause(&self) -> Duration {
        self.retry.unwrap_or_default().max(SHORTEST_PAUSE)
    }

    /// Reads the stream that belongs to no request. A server need not offer one. `is_open` is dropped once that is known.
    pub async fn listen(mut self, is_open: oneshot::Sender<()>) {
        let mut opened = self.open().await;
        drop(is_open);
        while let Ok(response) = opened {
            self.read(response, None).await;
            if self.link.is_closing.load(Ordering::Relaxed) {
                return;
            }
            if self.fruitless >= MAX_FRUITLESS {
                let text =
                    "the server keeps closing its event stream, so some of its log may be missing";
                return self.link.listener.log.write(Level::Debug, None, text);
            }
            tokio::time::sleep(self.pause()).await;
            opened = self.open().await;
        }
    }

    async fn open(&mut self) -> Result<Response, Failure> {
        self.decoder.reconnect();
        let mut headers = HeaderMap::from_iter([(ACCEPT, HeaderValue::from_static(MEDIA_TYPE))]);
        if let Some(id) = self
            .decoder
            .last_event_id()
            .and_then(|id| HeaderValue::try_from(&**id).ok())
        {
            headers.insert("last-event-id", id);
        }
        self.link.send(Method::GET, headers, None).await
    }

    async fn read(&mut self, mut response: Response, awaited: Option<u64>) -> End {
        let began = Instant::now();
        let id_before = self.decoder.last_event_id().cloned();
        let how = loop {
            let mut chunk = match response.chunk().await {
                Ok(Some(chunk)) => chunk,
                Ok(None) => break "closed its stream".into(),
                Err(error) => {
                    break format!(
                        "broke off its stream ({})",
                        anyhow!(error.without_url()).root_cause()
                    );
                }
            };
            while let Some(event) = self.decoder.next(&mut chunk) {
                match event {
                    Ok(SseEvent::Retry(milliseconds)) => {
                        self.retry = Some(Duration::from_millis(milliseconds.into()))
                    }
                    // An empty event only gives an id to resume from.
                    Ok(SseEvent::Message(event)) => {
                        let messages = incoming::parse_whole(event.data.as_bytes());
                        if let Some(response) = self.link.take(messages, awaited).await {
                            return End::Answered(response);
                        }
                    }
                    Err(_) if awaited.is_none() => {}
                    Err(_) => {
                        let limit = MAX_LINE_BYTES >> 20;
                        let error = anyhow!(
                            "an event of {} is over the limit of {limit} MiB",
                            self.link.name()
                        );
                        return End::Answered(Err(error.into()));
                    }
                }
            }
            // A flood of events must not starve the deadline.
            tokio::task::yield_now().await;
        };
        let has_news = self.decoder.last_event_id() != id_before.as_ref();
        self.fruitless = if has_news || began.elapsed() >= STEADY {
            0
        } else {
            self.fruitless + 1
        };
        End::Closed(how)
    }
}

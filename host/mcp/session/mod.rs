//! An MCP session, over either transport.

mod negotiation;
mod tools;

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use serde_json::{Map, Value, json};

use super::failure::BrokenReply;
use super::listener::Listener;
use super::transport::Transport;
use super::{Busy, Ending, Failure, Server};
use crate::config::{LogLevel, MCP_REVISIONS};
use crate::events::{Progress, SilentEvents};
use crate::log::{Level, ProviderLog};
use crate::program;

const NEWEST_WITH_HANDSHAKE: &str = MCP_REVISIONS[3];
const WITHOUT_HANDSHAKE: &str = MCP_REVISIONS[4];

/// How long to wait for the answer to a request that a server need not implement.
const OPTIONAL_REQUEST_PATIENCE: Duration = Duration::from_secs(5);
/// How often one request is repeated for a busy server, and the longest pause that is sat out for it.
const BUSY_REPEATS: usize = 3;
const LONGEST_BUSY_PAUSE: Duration = Duration::from_secs(30);
/// The pause before each repeat of a request whose reply broke off.
const PAUSES_AFTER_BROKEN_REPLY: [Duration; 3] = [
    Duration::ZERO,
    Duration::from_millis(500),
    Duration::from_secs(2),
];

pub struct Session {
    /// The revision being spoken.
    pub revision: String,
    server: Server,
    transport: Transport,
    listener: Listener,
    /// The handshake was skipped because of the server's `era_note`, and no request has yet shown
    /// that the note is still right.
    skipped_handshake: bool,
    /// The server's answer to the handshake says that it has tools.
    declares_tools: bool,
    has_listed_tools: bool,
    /// The present call has had a tool's result, so giving up now would waste what that began.
    is_under_way: bool,
}

impl Session {
    /// Waits for nothing: call `begin` next, and `close` whatever happens.
    pub fn spawn(server: &Server, log: &ProviderLog, progress: &Progress) -> Result<Self> {
        let listener = Listener::new(log, progress, server.roots());
        Ok(Self {
            revision: String::new(),
            transport: Transport::open(server, listener.clone())?,
            server: server.clone(),
            listener,
            skipped_handshake: false,
            declares_tools: false,
            has_listed_tools: false,
            is_under_way: false,
        })
    }

    /// Takes a warm session into a new call.
    pub fn resume(&mut self, progress: &Progress) {
        self.listener.report_to(progress);
        self.is_under_way = false;
    }

    /// Lets go of the call that has ended. False if the session is of no use to another.
    pub fn suspend(&mut self) -> bool {
        self.listener
            .report_to(&(Arc::new(SilentEvents) as Progress));
        self.transport.is_reusable()
    }

    pub fn is_lost(&self) -> bool {
        self.transport.is_lost
    }

    pub(super) async fn ended(&mut self) {
        self.transport.ended().await
    }

    pub async fn close(&mut self) -> Ending {
        self.transport.close().await
    }

    async fn send(&mut self, method: &str, mut params: Value) -> Result<Value, Failure> {
        let mut meta = Map::new();
        if method == "tools/call" {
            meta.insert("progressToken".into(), self.transport.next_id().into());
        }
        if self.revision == WITHOUT_HANDSHAKE {
            // In the revision without a handshake, a server logs nothing unless each request asks it to.
            let fields = [
                ("protocolVersion", json!(WITHOUT_HANDSHAKE)),
                ("clientCapabilities", capabilities()),
                ("clientInfo", client_info()),
                (
                    "logLevel",
                    json!(self.server.log_level.unwrap_or(LogLevel::Debug)),
                ),
            ];
            meta.extend(
                fields.map(|(key, value)| (format!("io.modelcontextprotocol/{key}"), value)),
            );
        }
        if !meta.is_empty() {
            params["_meta"] = meta.into();
        }
        self.transport.request(method, params).await
    }

    /// The revision without a handshake cannot resume a reply. Its server takes the broken connection
    /// for a cancellation, and the client must send the request again under a new id.
    async fn send_until_whole(&mut self, method: &str, params: &Value) -> Result<Value, Failure> {
        for pause in PAUSES_AFTER_BROKEN_REPLY {
            match self.send(method, params.clone()).await {
                Err(Failure::Lost(error))
                    if error.is::<BrokenReply>() && self.revision == WITHOUT_HANDSHAKE =>
                {
                    self.listener.log.write(
                        Level::Info,
                        None,
                        &format!("{error}; sending it again"),
                    );
                    tokio::time::sleep(pause).await;
                }
                response => return response,
            }
        }
        self.send(method, params.clone()).await
    }

    /// Sends the request again wherever the server is known not to have run it.
    async fn request(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        let mut response = self.send_until_whole(method, &params).await;
        // The server may have been replaced by an older one since its note was made.
        if std::mem::take(&mut self.skipped_handshake)
            && response.is_err()
            && self.negotiate_over_stdio().await?
        {
            response = self.send(method, params.clone()).await;
        }
        for _ in 0..BUSY_REPEATS {
            let Some(pause) = short_pause(&response).filter(|_| self.is_under_way) else {
                break;
            };
            tokio::time::sleep(pause).await;
            response = self.send_until_whole(method, &params).await;
        }
        if let Err(Failure::Expired) = response {
            self.listener.log.write(
                Level::Info,
                None,
                "the server has forgotten the session; opening another",
            );
            self.shake_hands().await?;
            response = self.send(method, params).await;
        }
        response
    }
}

/// The pause that a busy server has asked for, if it is short enough to sit out.
fn short_pause(response: &Result<Value, Failure>) -> Option<Duration> {
    let Err(Failure::Lost(error)) = response else {
        return None;
    };
    error
        .downcast_ref::<Busy>()?
        .retry_after
        .filter(|pause| *pause <= LONGEST_BUSY_PAUSE)
}

fn capabilities() -> Value {
    json!({"roots": {}})
}

fn client_info() -> Value {
    json!({"name": program::NAME, "version": program::VERSION})
}

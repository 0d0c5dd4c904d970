//! Carries JSON-RPC to one server, over its stdio or over HTTP. It numbers the requests, and has one in
//! flight at a time.

use anyhow::Result;
use serde_json::{Value, json};

use super::listener::Listener;
use super::server::Address;
use super::{Ending, Failure, Server, http, stdio};

pub const INITIALIZE: &str = "initialize";

enum Connection {
    Stdio(Box<stdio::Connection>),
    Http(Box<http::Connection>),
}

pub struct Transport {
    connection: Connection,
    last_id: u64,
    /// The request that was given up before its response came, and whether it may be cancelled.
    abandoned: Option<(u64, bool)>,
    /// Some request has been answered. Before that, the server may still be starting.
    has_answered: bool,
    pub is_lost: bool,
}

impl Transport {
    /// Waits for nothing: call `started` next, and `close` whatever happens.
    pub fn open(server: &Server, listener: Listener) -> Result<Self> {
        let connection = match &server.address {
            Address::Program(launch) => {
                Connection::Stdio(stdio::Connection::open(server, launch, listener)?.into())
            }
            Address::Url(endpoint) => {
                Connection::Http(http::Connection::open(endpoint, listener)?.into())
            }
        };
        Ok(Self {
            connection,
            last_id: 0,
            abandoned: None,
            has_answered: false,
            is_lost: false,
        })
    }

    pub async fn started(&mut self, server: &Server) -> Result<()> {
        let (Connection::Stdio(stdio), Address::Program(launch)) =
            (&mut self.connection, &server.address)
        else {
            return Ok(());
        };
        stdio
            .process
            .started(launch, server.install_hint.as_deref())
            .await
            .inspect_err(|_| self.is_lost = true)
    }

    pub fn next_id(&self) -> u64 {
        self.last_id + 1
    }

    pub async fn notify(&mut self, method: &str) -> Result<(), Failure> {
        let message = json!({"jsonrpc": "2.0", "method": method});
        match &mut self.connection {
            Connection::Stdio(stdio) => stdio.notify(message).await,
            Connection::Http(http) => http
                .notify(&message)
                .await
                .inspect_err(|_| self.is_lost = true)?,
        }
        Ok(())
    }

    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, Failure> {
        self.last_id += 1;
        let id = self.last_id;
        let message = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});
        // This stays set only if the caller drops us while we wait.
        self.abandoned = Some((id, method != INITIALIZE));
        let response = match &mut self.connection {
            Connection::Stdio(stdio) => stdio.request(id, message).await,
            Connection::Http(http) => http.request(id, &message).await,
        };
        self.abandoned = None;
        self.is_lost = matches!(response, Err(Failure::Lost(_) | Failure::Expired));
        self.has_answered |= !self.is_lost;
        response
    }

    /// Whether a tool may be called only once the tools have been listed.
    pub fn lists_before_calling(&self) -> bool {
        matches!(self.connection, Connection::Http(_))
    }

    /// A late reply without an id could be taken for the next request's, so a request that was given up rules this out.
    pub fn is_reusable(&self) -> bool {
        let is_going =
            matches!(&self.connection, Connection::Stdio(stdio) if stdio.process.is_giving_way);
        self.has_answered && self.abandoned.is_none() && !self.is_lost && !is_going
    }

    /// Returns when an idle server has ended, or must.
    pub async fn ended(&mut self) {
        match &mut self.connection {
            Connection::Stdio(stdio) => stdio.process.any_report().await,
            Connection::Http(_) => std::future::pending().await,
        }
    }

    pub async fn close(&mut self) -> Ending {
        let cancellation = self.abandoned.take().filter(|(_, may_cancel)| *may_cancel).map(|(id, _)| {
            json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id, "reason": "timeout"}})
        });
        match &mut self.connection {
            Connection::Stdio(stdio) => stdio.close(cancellation).await,
            Connection::Http(http) => {
                http.close(cancellation).await;
                Ending::default()
            }
        }
    }
}

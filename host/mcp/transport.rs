//! Sends JSON-RPC messages to one server, over its stdio or over HTTP.

use anyhow::Result;
use serde_json::{Value, json};

use super::http::HttpConnection;
use super::incoming::UnsolicitedHandler;
use super::server::ServerAddress;
use super::stdio::StdioConnection;
use super::{RequestError, Server, ShutdownReport};

/// The method that begins the handshake.
pub const INITIALIZE: &str = "initialize";

enum Connection {
    Stdio(Box<StdioConnection>),
    Http(Box<HttpConnection>),
}

/// A request that was sent and has had no response.
struct PendingRequest {
    id: u64,
    /// False for `initialize`, which MCP does not allow a client to cancel.
    is_cancellable: bool,
}

/// A connection of either kind. It numbers the requests, and has one in flight at a time.
pub struct Transport {
    connection: Connection,
    last_request_id: u64,
    /// Set while `request` waits. It stays set if the caller drops that future, as on a timeout.
    pending_request: Option<PendingRequest>,
    /// Whether any request has been answered, even with an error. Until then, the server may still
    /// be starting.
    has_received_response: bool,
    /// Whether the last operation found the server gone or unusable, or the session expired.
    is_lost: bool,
}

impl Transport {
    /// Starts the server or prepares to connect to it, without waiting. Call `wait_until_started`
    /// next, and always call `close`.
    pub fn open(server: &Server, handler: UnsolicitedHandler) -> Result<Self> {
        let connection = match &server.address {
            ServerAddress::Program(launch) => {
                let stdio = StdioConnection::open(server, launch, handler)?;
                Connection::Stdio(Box::new(stdio))
            }
            ServerAddress::Url(endpoint) => {
                let http = HttpConnection::open(endpoint, handler)?;
                Connection::Http(Box::new(http))
            }
        };
        Ok(Self {
            connection,
            last_request_id: 0,
            pending_request: None,
            has_received_response: false,
            is_lost: false,
        })
    }

    /// Waits until the server's process is running. Over HTTP, this returns at once.
    pub async fn wait_until_started(&mut self, server: &Server) -> Result<()> {
        if let Connection::Stdio(stdio) = &mut self.connection
            && let ServerAddress::Program(launch) = &server.address
        {
            let install_hint = server.install_hint.as_deref();
            let result = stdio.process.wait_until_started(launch, install_hint).await;
            if result.is_err() {
                self.is_lost = true;
            }
            return result;
        }
        Ok(())
    }

    /// Returns the id that the next call to `request` will use.
    pub fn next_request_id(&self) -> u64 {
        self.last_request_id + 1
    }

    /// Sends a notification that has no parameters.
    pub async fn notify(&mut self, method: &str) -> Result<(), RequestError> {
        let notification = json!({"jsonrpc": "2.0", "method": method});
        match &mut self.connection {
            Connection::Stdio(stdio) => {
                stdio.notify(notification).await;
                Ok(())
            }
            Connection::Http(http) => {
                let result = http.notify(&notification).await;
                if result.is_err() {
                    self.is_lost = true;
                }
                result
            }
        }
    }

    /// Sends a request, and returns the `result` of its response. The outcome also decides what
    /// `is_lost` and `is_reusable` return.
    pub async fn request(&mut self, method: &str, params: Value) -> Result<Value, RequestError> {
        self.last_request_id += 1;
        let id = self.last_request_id;
        let request = json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params});

        self.pending_request = Some(PendingRequest {
            id,
            is_cancellable: method != INITIALIZE,
        });
        let response = match &mut self.connection {
            Connection::Stdio(stdio) => stdio.request(id, request).await,
            Connection::Http(http) => http.request(id, &request).await,
        };
        self.pending_request = None;

        self.is_lost = matches!(
            response,
            Err(RequestError::Lost(_) | RequestError::SessionExpired)
        );
        if !self.is_lost {
            self.has_received_response = true;
        }
        response
    }

    pub fn is_http(&self) -> bool {
        matches!(self.connection, Connection::Http(_))
    }

    pub fn is_lost(&self) -> bool {
        self.is_lost
    }

    /// Returns whether the server is known to work, and it is safe to send it another request.
    pub fn is_reusable(&self) -> bool {
        // A server is stopped when an indexing job needs its backend.
        if let Connection::Stdio(stdio) = &self.connection
            && stdio.process.is_stopping_for_job()
        {
            return false;
        }
        // An abandoned request rules out reuse: if its late response had no id, that could be
        // mistaken for the response to the next request.
        let has_abandoned_request = self.pending_request.is_some();
        self.has_received_response && !has_abandoned_request && !self.is_lost
    }

    /// Waits, between requests, until the server's process has exited or is about to be stopped.
    /// Over HTTP there is no process, so this never returns.
    pub async fn wait_until_stopping(&mut self) {
        match &mut self.connection {
            Connection::Stdio(stdio) => stdio.process.wait_until_stopping().await,
            Connection::Http(_) => std::future::pending().await,
        }
    }

    /// Stops the server or ends the HTTP session. First cancels the request whose caller has
    /// stopped waiting, if there is one and it may be cancelled.
    pub async fn close(&mut self) -> ShutdownReport {
        let cancellation = match self.pending_request.take() {
            Some(request) if request.is_cancellable => Some(json!({
                "jsonrpc": "2.0",
                "method": "notifications/cancelled",
                "params": {"requestId": request.id, "reason": "timeout"},
            })),
            _ => None,
        };
        match &mut self.connection {
            Connection::Stdio(stdio) => stdio.close(cancellation).await,
            Connection::Http(http) => {
                http.close(cancellation).await;
                ShutdownReport::default()
            }
        }
    }
}

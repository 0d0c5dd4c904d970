//! The MCP sessions that a guest opens during one call, one at a time.
//!
//! The host owns the session, and the guest only has a handle to it, so the server is stopped
//! properly even after the guest traps. The guest sees a failure only as "rejected" or "lost", so
//! the host also records whether the server was busy, and whether the user must fix something.
//!
//! A *pooled* session or server is one that `serve` keeps running between calls.

use tokio::runtime::Runtime;
use wasmtime::Result;

use super::limits::LimitExceeded;
use crate::error::{format_with_remedy, needs_user_action};
use crate::events::Progress;
use crate::log::ProviderLog;
use crate::mcp::pool::{HandoffState, PooledSession, SessionHandoff};
use crate::mcp::{Busy, JobPriorityGuard, Server, Session, ShutdownReport};

const MAX_SESSIONS_PER_CALL: usize = 8;

/// The current MCP session of a call, and the details of its last failure.
#[derive(Default)]
pub struct McpSessions {
    /// The latest session. Before the first `open`, this is the pooled session that the call
    /// borrowed, if any.
    current: Option<Session>,
    guest_has_handle: bool,
    /// How many times the guest has called `open`.
    open_count: usize,
    /// Set only if the call is an indexing job. Keeps the provider's pooled servers from running
    /// while the job changes the index.
    job_priority_guard: Option<JobPriorityGuard>,
    /// The last request failed, and will fail again until the user fixes the cause.
    pub needs_user: bool,
    /// Set if the server refused the last request because it was busy.
    pub busy: Option<Busy>,
}

impl McpSessions {
    pub fn new(pooled_session: Option<Session>) -> Self {
        Self {
            current: pooled_session,
            ..Self::default()
        }
    }

    /// Opens a session for the guest. `server` is the server to connect to, or the reason why there
    /// is none.
    ///
    /// The outer error ends the call. The inner error is a message for the guest to handle.
    pub async fn open(
        &mut self,
        server: Result<&Server, &anyhow::Error>,
        log: &ProviderLog,
        progress: &Progress,
    ) -> Result<Result<(), String>> {
        if self.guest_has_handle || self.open_count == MAX_SESSIONS_PER_CALL {
            let limit = format!("one at a time, and {MAX_SESSIONS_PER_CALL} in a call");
            let reason = format!("the plugin opened too many MCP sessions; the limit is {limit}");
            return Err(LimitExceeded::new(reason).into());
        }
        self.open_count += 1;
        self.clear_failure();

        let server = match server {
            Ok(server) => server,
            Err(error) => return Ok(Err(self.record_failure(error))),
        };
        if let Err(error) = self.resume_or_start(server, log, progress).await {
            return Ok(Err(self.record_failure(&error)));
        }
        self.guest_has_handle = true;
        Ok(Ok(()))
    }

    /// Resumes the pooled session if there is one and this is the call's first `open`. Otherwise
    /// stops any earlier server, and starts a new one. If the call is an indexing job, the new
    /// server starts only after the provider's pooled servers have stopped.
    async fn resume_or_start(
        &mut self,
        server: &Server,
        log: &ProviderLog,
        progress: &Progress,
    ) -> anyhow::Result<()> {
        let is_first_open = self.open_count == 1;
        if is_first_open && let Some(pooled_session) = &mut self.current {
            pooled_session.resume(progress);
            return Ok(());
        }

        self.close().await;
        self.job_priority_guard = server.acquire_job_priority().await?;
        // The session is stored before its handshake, so that `close` stops the server even if the
        // handshake fails.
        let session = self.current.insert(Session::spawn(server, log, progress)?);
        session.begin().await
    }

    /// Sets `needs_user` and `busy` from a failed request. Returns the error message for the guest.
    pub fn record_failure(&mut self, error: &anyhow::Error) -> String {
        self.needs_user = needs_user_action(error);
        self.busy = error.downcast_ref::<Busy>().cloned();
        format_with_remedy(error)
    }

    /// Resets `needs_user` and `busy`, which describe only the latest request.
    pub fn clear_failure(&mut self) {
        self.needs_user = false;
        self.busy = None;
    }

    /// Returns the open session, for the methods of the WIT's `session` resource. A guest can call
    /// those methods only with a handle, so the session is expected to exist.
    pub fn current(&mut self) -> Result<&mut Session> {
        self.current
            .as_mut()
            .ok_or_else(|| wasmtime::Error::msg("the session is closed"))
    }

    /// Records that the guest has dropped its handle. The server keeps running until the next
    /// `open`, or until `finish`.
    pub fn mark_handle_dropped(&mut self) {
        self.guest_has_handle = false;
    }

    /// Stops the server and shuts down `runtime`, at the end of the call. After an indexing job,
    /// first refreshes the cached list of the server's tools.
    ///
    /// If the session pool gave the call a `handoff` and the session is reusable, the session and
    /// its runtime go back to the pool through `handoff` instead.
    pub fn finish(mut self, runtime: Runtime, handoff: Option<&SessionHandoff>) -> ShutdownReport {
        if let Some(handoff) = handoff
            && let Some(mut session) = self.current.take()
        {
            let is_reusable = session.suspend();
            if is_reusable {
                handoff.put(HandoffState::Session(Box::new(PooledSession {
                    runtime,
                    session,
                })));
                return ShutdownReport::default();
            }
            // `ServerDied` tells the pool that a retry with a new server may succeed.
            let retry_would_fail_too = self.needs_user || self.busy.is_some();
            if session.is_lost() && !retry_would_fail_too {
                handoff.put(HandoffState::ServerDied);
            }
            // Put the session back, so that `close` stops its server below.
            self.current = Some(session);
        }

        let shutdown_report = runtime.block_on(async {
            self.refresh_tool_list_after_job().await;
            self.close().await
        });
        // Do not wait for the runtime's threads, since one may hang in a DNS lookup.
        runtime.shutdown_background();
        shutdown_report
    }

    /// If the call is an indexing job, refreshes the cached tool list while the server is still
    /// running. At another time, the server would have to be started just for that.
    async fn refresh_tool_list_after_job(&mut self) {
        let is_job = self.job_priority_guard.is_some();
        if is_job && let Some(session) = &mut self.current {
            session.refresh_tool_list_cache().await;
        }
    }

    /// Closes the current session, if there is one, and waits for its server to stop. Then lets the
    /// provider's pooled servers run again.
    async fn close(&mut self) -> ShutdownReport {
        let Some(session) = &mut self.current else {
            return ShutdownReport::default();
        };
        let shutdown_report = session.close().await;
        self.current = None;
        self.job_priority_guard = None;
        shutdown_report
    }
}

//! The MCP session of one call. The host keeps it, and not the guest's handle, so that the server
//! is stopped properly even after a trap.

use tokio::runtime::Runtime;
use wasmtime::Result;

use super::limits::LimitExceeded;
use crate::error;
use crate::events::Progress;
use crate::log::ProviderLog;
use crate::mcp::pool::{HandoffState, PooledSession, SessionHandoff};
use crate::mcp::{Busy, JobPriorityGuard, Server, Session, ShutdownReport};

const MAX_SESSIONS: usize = 8;

#[derive(Default)]
pub struct Sessions {
    /// Before the first `open`, this is the warm session that the call was lent.
    current: Option<Session>,
    guest_holds_it: bool,
    opened: usize,
    /// Keeps warm servers away while the call changes the index.
    claim: Option<JobPriorityGuard>,
    /// The server was lost, and will be again until the user acts.
    pub needs_user: bool,
    /// The server turned away the last request.
    pub busy: Option<Busy>,
}

impl Sessions {
    pub fn starting_with(warm: Option<Session>) -> Self {
        Self {
            current: warm,
            ..Self::default()
        }
    }

    /// Stops any earlier server, and starts a new one. The inner error is for the guest to handle.
    pub async fn open(
        &mut self,
        server: Result<&Server, &anyhow::Error>,
        log: &ProviderLog,
        progress: &Progress,
    ) -> Result<Result<(), String>> {
        if self.guest_holds_it || self.opened == MAX_SESSIONS {
            let limit = format!("one at a time, and {MAX_SESSIONS} in a call");
            return Err(LimitExceeded::new(format!(
                "the plugin opened too many MCP sessions; the limit is {limit}"
            ))
            .into());
        }
        self.opened += 1;
        self.note_success();
        let begun = match server {
            Ok(server) => self
                .begin(server, log, progress)
                .await
                .map_err(|error| self.note_loss(&error)),
            Err(error) => Err(self.note_loss(error)),
        };
        self.guest_holds_it = begun.is_ok();
        Ok(begun)
    }

    async fn begin(
        &mut self,
        server: &Server,
        log: &ProviderLog,
        progress: &Progress,
    ) -> anyhow::Result<()> {
        if let Some(warm) = self.current.as_mut().filter(|_| self.opened == 1) {
            warm.resume(progress);
            return Ok(());
        }
        self.close().await;
        self.claim = server.acquire_job_priority().await?;
        self.current
            .insert(Session::spawn(server, log, progress)?)
            .begin()
            .await
    }

    /// Remembers what the guest cannot tell us about a failure. Returns its text for the guest.
    pub fn note_loss(&mut self, error: &anyhow::Error) -> String {
        (self.needs_user, self.busy) = (
            error::needs_user_action(error),
            error.downcast_ref().cloned(),
        );
        error::format_with_remedy(error)
    }

    pub fn note_success(&mut self) {
        (self.needs_user, self.busy) = (false, None);
    }

    /// The open session, for methods of the `session` resource. Holding that handle proves that there is one.
    pub fn current(&mut self) -> Result<&mut Session> {
        self.current
            .as_mut()
            .ok_or_else(|| wasmtime::Error::msg("the session is closed"))
    }

    /// The guest has dropped its handle. The server stays until the next `open` or `close`.
    pub fn release(&mut self) {
        self.guest_holds_it = false;
    }

    /// Ends the call's use of its server, and of the `runtime` that it ran on. With a `loan`, a session that is
    /// still sound goes there.
    pub fn finish(mut self, runtime: Runtime, loan: Option<&SessionHandoff>) -> ShutdownReport {
        if let Some(loan) = loan {
            if let Some(session) = self.current.take_if(Session::suspend) {
                loan.replace(HandoffState::Session(
                    PooledSession { runtime, session }.into(),
                ));
                return ShutdownReport::default();
            }
            if self.current.as_ref().is_some_and(Session::is_lost)
                && !self.needs_user
                && self.busy.is_none()
            {
                loan.replace(HandoffState::ServerDied);
            }
        }
        let ending = runtime.block_on(async {
            // A job's server is running anyway, so this is the cheapest time to see whether its tools have changed.
            if let Some(session) = self.current.as_mut().filter(|_| self.claim.is_some()) {
                session.refresh_tool_list_cache().await;
            }
            self.close().await
        });
        // The runtime's threads are not awaited, since one may hang in a DNS lookup.
        runtime.shutdown_background();
        ending
    }

    async fn close(&mut self) -> ShutdownReport {
        let Some(session) = &mut self.current else {
            return ShutdownReport::default();
        };
        let ending = session.close().await;
        (self.current, self.claim) = (None, None);
        ending
    }
}

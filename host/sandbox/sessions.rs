//! The MCP session of one call. The host keeps it, and not the guest's handle, so that the server
//! is stopped properly even after a trap.

use wasmtime::Result;

use super::limits::LimitExceeded;
use crate::error;
use crate::events::Progress;
use crate::log::ProviderLog;
use crate::mcp::{Ending, Server, Session};

const MAX_SESSIONS: usize = 8;

#[derive(Default)]
pub struct Sessions {
    current: Option<Session>,
    guest_holds_it: bool,
    opened: usize,
    /// The server did not start, and will not until the user acts.
    pub needs_user: bool,
}

impl Sessions {
    /// Stops any earlier server, and starts a new one. The inner error is for the guest to handle.
    pub async fn open(
        &mut self,
        server: &Server,
        log: &ProviderLog,
        progress: &Progress,
    ) -> Result<Result<(), String>> {
        if self.guest_holds_it || self.opened == MAX_SESSIONS {
            let limit = format!("one at a time, and {MAX_SESSIONS} in a call");
            return Err(
                LimitExceeded::new(format!("the plugin opened too many MCP sessions; the limit is {limit}")).into()
            );
        }
        self.opened += 1;
        self.close().await;
        let begun = match Session::spawn(server, log, progress) {
            Ok(session) => self.current.insert(session).begin().await,
            Err(error) => Err(error),
        };
        self.guest_holds_it = begun.is_ok();
        self.needs_user = begun.as_ref().is_err_and(error::needs_user);
        Ok(begun.map_err(|error| error::with_remedy(&error)))
    }

    /// The open session, for methods of the `session` resource. Holding that handle proves that there is one.
    pub fn current(&mut self) -> Result<&mut Session> {
        self.current.as_mut().ok_or_else(|| wasmtime::Error::msg("the session is closed"))
    }

    /// The guest has dropped its handle. The server stays until the next `open` or `close`.
    pub fn release(&mut self) {
        self.guest_holds_it = false;
    }

    pub async fn close(&mut self) -> Ending {
        let Some(session) = &mut self.current else { return Ending::default() };
        let ending = session.close().await;
        self.current = None;
        ending
    }
}

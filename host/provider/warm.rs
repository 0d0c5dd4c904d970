//! Puts a question to a provider's warm server, in a process that keeps any.

use camino::Utf8Path;

use super::Provider;
use super::questions::with_backend_complaints;
use crate::log;
use crate::mcp::pool::Terms;
use crate::sandbox::{Call, NoAnswer};

impl Provider {
    /// Asks with a warm session, where one is kept. If its server dies, a question that `is_repeatable` is put to a new one.
    pub(super) fn ask_warm<T>(
        &self,
        project: &Utf8Path,
        is_repeatable: bool,
        ask: impl Fn(Call) -> Result<T, NoAnswer>,
    ) -> Result<T, NoAnswer> {
        let ask = |call| with_backend_complaints(|| ask(call));
        let once = || {
            let mut call = self.question(Some(project));
            let (Some(pool), Some(keep_for), Some(Ok(server))) =
                (&self.pool, self.entry.keep_warm(), &call.access.server)
            else {
                return (ask(call), false);
            };
            let indexed_at = self
                .slot(project)
                .record()
                .ok()
                .flatten()
                .map(|record| record.indexed_at);
            pool.lend(
                Terms {
                    target: self.target(project),
                    keep_for,
                    indexed_at,
                },
                server.clone(),
                |server, loan| {
                    (call.access.server, call.loan) = (Some(Ok(server)), loan);
                    ask(call)
                },
            )
        };
        match once() {
            (Err(failure), true) if is_repeatable => {
                log::ProviderLog::new(self.name()).write(
                    log::Level::Warn,
                    None,
                    &format!("asking again: {failure}"),
                );
                once().0
            }
            (answer, _) => answer,
        }
    }
}

//! The watcher: a small process that records the paths that change in a checkout, so that
//! commands need not scan it. One process may watch several checkouts.
//!
//! A client asks on the watcher's socket what has changed since an earlier answer, which a
//! [`WatcherToken`] identifies. The watcher only saves time: a client that gets no clear answer
//! scans instead.
//!
//! Clients start from [`WatcherPaths`]. The watcher process itself is in `server`, which is
//! compiled only on Linux. Everything else is compiled on every system.

mod client;
mod namespace;
mod protocol;
#[cfg(target_os = "linux")]
mod server;
mod walk_differences;
mod watcher_paths;

pub use client::PendingResponse;
pub use protocol::{ChangedPaths, ChangesResponse, GitPathKind, ScanReason, WatcherToken};
#[cfg(target_os = "linux")]
pub use server::run;
pub use walk_differences::{ExternalRulesMatch, WalkDifferences, WalkRules};
pub use watcher_paths::WatcherPaths;

/// Whether this system has a watcher. Only Linux does, because we cannot test a watcher elsewhere.
pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

/// Is called whenever edits pause, with a checkout's top folder and its changes since the previous
/// call. The changes are `None` if anything may have changed.
pub type ChangeHandler<'a> =
    dyn FnMut(&camino::Utf8Path, Option<&ChangedPaths>) -> ChangeHandlerOutcome + 'a;

/// What the checkout's watcher should do next.
#[derive(Default)]
pub struct ChangeHandlerOutcome {
    /// Makes the watcher exit.
    pub should_exit: bool,
    /// Restarts the idle timeout, after which an unused watcher exits.
    pub counts_as_use: bool,
    /// Makes the watcher call the handler again at this time, even if nothing changes until then.
    pub call_again_at: Option<std::time::Instant>,
}

/// Always fails, because this system has no watcher.
#[cfg(not(target_os = "linux"))]
pub fn run(
    _state: &crate::state::State,
    _tops: &[camino::Utf8PathBuf],
    _walk_rules: &'static dyn WalkRules,
    _idle_timeout: std::time::Duration,
    _change_handler: &mut ChangeHandler,
) -> anyhow::Result<()> {
    anyhow::bail!("the watcher runs only on Linux")
}

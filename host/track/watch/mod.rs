//! The watcher: a small process for one checkout, which remembers the paths that change so that
//! nobody has to scan. It only saves time. Whoever gets no clear answer from it scans instead.

mod beyond_git;
mod client;
mod post;
mod protocol;
#[cfg(target_os = "linux")]
mod server;
mod surroundings;

pub use beyond_git::BeyondGit;
pub use client::{Asked, Report};
pub use post::{WatcherPaths, WatcherRecord};
pub use protocol::{Answer, Changes, Obstacle, Shown, Token};
#[cfg(target_os = "linux")]
pub use server::run;

/// Other systems scan, since we cannot test a watcher there.
pub const IS_SUPPORTED: bool = cfg!(target_os = "linux");

/// What the watcher is to do once a pause in the edits has been dealt with.
#[derive(Default)]
pub struct AfterPause {
    pub ends: bool,
    /// Put off ending as unused.
    pub counts_as_use: bool,
    /// Report another pause at this time, even if nothing changes until then.
    pub call_again_at: Option<std::time::Instant>,
}

/// Stands in for the watcher on a system that has none.
#[cfg(not(target_os = "linux"))]
pub fn run(
    _: &WatcherPaths,
    _: std::time::Duration,
    _: impl FnMut(Option<&Changes>) -> AfterPause,
) -> anyhow::Result<()> {
    anyhow::bail!("the watcher runs only on Linux")
}

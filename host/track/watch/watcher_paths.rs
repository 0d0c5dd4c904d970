//! Locates a checkout's watcher, and offers the operations that other processes perform on it.
//!
//! Each watcher has three files in `watchers/` in the private state folder. `KEY` is the `path_key`
//! of the checkout's top level.
//!
//! - `KEY.lock` is locked for as long as the watcher runs.
//! - `KEY.socket` is the Unix socket for requests. It is created once every folder is watched.
//! - `KEY.json` is the [`WatcherRecord`].

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::client::{self, PendingResponse, WatcherStatus};
use super::protocol::{ChangesRequest, ScanReason, WatcherRequest, WatcherToken};
use crate::state::files::{self, Keyed};
use crate::state::lock::Lock;
use crate::state::{State, path_key};

/// How long `stop_watcher` waits in total for the watcher to exit.
const STOP_TIMEOUT: Duration = Duration::from_secs(60);
/// How long `stop_watcher` sleeps between two stop requests.
const STOP_RETRY_DELAY: Duration = Duration::from_millis(5);

/// The JSON file that a watcher writes when it starts. If the watcher *gives up*, that is, exits
/// with an error, the file stays behind and holds the reason.
#[derive(Serialize, Deserialize)]
pub struct WatcherRecord {
    /// The checkout's top level.
    pub checkout: Utf8PathBuf,
    /// When the watcher started or, if `gave_up` is set, when it gave up.
    pub since: Timestamp,
    /// Why the watcher gave up, or `None` if it has not.
    pub gave_up: Option<ScanReason>,
    /// The release that wrote the record. It is empty for releases before 1.2.0.
    #[serde(default)]
    pub version: String,
}

impl Keyed for WatcherRecord {
    fn key(&self) -> String {
        path_key(&self.checkout)
    }
}

/// The location of the lock, socket and record of one checkout's watcher, which may not be running.
#[derive(Clone)]
pub struct WatcherPaths {
    /// The checkout's top level.
    pub top: Utf8PathBuf,
    pub(super) state_dir: Utf8PathBuf,
    /// The path that the three files share, without an extension.
    base_path: Utf8PathBuf,
}

impl WatcherPaths {
    /// Returns the paths for the checkout whose top level is `top`.
    pub fn for_checkout(state: &State, top: &Utf8Path) -> Self {
        Self {
            top: top.into(),
            state_dir: state.dir().into(),
            base_path: state.watchers_dir().join(path_key(top)),
        }
    }

    /// Returns the paths of every watcher that is running or has left files behind. `top` is empty
    /// for a watcher whose record is missing.
    pub fn list_all(state: &State) -> Result<Vec<Self>> {
        let mut watchers = Vec::new();
        for lock_file in files::list(&state.watchers_dir(), ".lock")? {
            let mut watcher_paths = Self {
                top: Utf8PathBuf::new(),
                state_dir: state.dir().into(),
                base_path: lock_file.with_extension(""),
            };
            if let Some(record) = watcher_paths.read_record()? {
                watcher_paths.top = record.checkout;
            }
            watchers.push(watcher_paths);
        }
        Ok(watchers)
    }

    /// Returns whether a watcher holds the lock. That watcher may still be setting its watches.
    pub fn is_watcher_running(&self) -> bool {
        Lock::is_held(&self.lock_file())
    }

    /// Returns the watcher's record, or `None` if the record is missing or damaged.
    pub fn read_record(&self) -> Result<Option<WatcherRecord>> {
        files::read_keyed(&self.record_file())
    }

    /// Asks the watcher what has changed since the earlier response that carried the token `since`.
    /// Does not wait for the response. If `counts_as_use` is set, the request restarts the
    /// watcher's idle timeout.
    ///
    /// Returns `None` if no watcher is listening.
    pub fn request_changes(
        &self,
        since: Option<WatcherToken>,
        counts_as_use: bool,
    ) -> Option<PendingResponse> {
        let request = ChangesRequest::new(&self.top, since, counts_as_use);
        client::send_request(self, &WatcherRequest::Changes(request)).ok()
    }

    /// Works like `request_changes`, and also asks for the *walk differences*: the places where
    /// ripgrep may find files that git does not list.
    pub fn request_changes_and_walk_differences(
        &self,
        since: Option<WatcherToken>,
        counts_as_use: bool,
    ) -> Option<PendingResponse> {
        let mut request = ChangesRequest::new(&self.top, since, counts_as_use);
        request.wants_walk_differences = true;
        client::send_request(self, &WatcherRequest::Changes(request)).ok()
    }

    /// Checks whether a search from this process could use the watcher. Returns the watcher's
    /// status if so, the reason if not, and `None` if no watcher is listening.
    pub fn request_status(&self, counts_as_use: bool) -> Option<Result<WatcherStatus, ScanReason>> {
        // Without a token, the watcher sends no list of changes.
        let no_token = None;
        let pending_response = self.request_changes(no_token, counts_as_use)?;
        Some(pending_response.wait_for_status())
    }

    /// Asks the watcher's process to watch the checkouts at `tops` too. Returns false if that process is
    /// of no use to this one.
    pub fn request_to_watch_also(&self, tops: &[Utf8PathBuf]) -> bool {
        let counts_as_use = true;
        if !matches!(self.request_status(counts_as_use), Some(Ok(_))) {
            return false;
        }
        client::send_request(self, &WatcherRequest::WatchAlso(tops.to_vec())).is_ok()
    }

    /// Stops the watcher, waits for it to exit, and deletes its files. A watcher that does not
    /// react is killed. Returns whether a watcher was running.
    pub fn stop_watcher(&self) -> Result<bool> {
        let started_at = Instant::now();
        let was_running = self.is_watcher_running();

        // A watcher that is still starting has no socket yet, so the request is repeated.
        while self.is_watcher_running() {
            ensure!(
                started_at.elapsed() < STOP_TIMEOUT,
                "the watcher of {} did not exit within {} seconds",
                self.top,
                STOP_TIMEOUT.as_secs()
            );
            client::stop_or_kill(self);
            std::thread::sleep(STOP_RETRY_DELAY);
        }

        self.remove_leftover_files()?;
        Ok(was_running)
    }

    /// Deletes the files that an earlier watcher left behind. Does nothing while a watcher runs.
    pub fn remove_leftover_files(&self) -> Result<()> {
        match Lock::try_acquire(&self.lock_file())? {
            Some(lock) => self.remove_files(lock),
            None => Ok(()),
        }
    }

    /// Deletes the watcher's three files, and then releases the watcher's lock.
    pub(super) fn remove_files(&self, _lock: Lock) -> Result<()> {
        files::remove(&self.socket_file())?;
        files::remove(&self.record_file())?;
        files::remove(&self.lock_file())
    }

    pub(super) fn lock_file(&self) -> Utf8PathBuf {
        self.base_path.with_extension("lock")
    }

    pub(super) fn record_file(&self) -> Utf8PathBuf {
        self.base_path.with_extension("json")
    }

    pub(super) fn socket_file(&self) -> Utf8PathBuf {
        self.base_path.with_extension("socket")
    }

    /// Calls `use_path` with a short path to the socket, because a socket's path is limited to 107
    /// bytes. The short path goes through `/proc/self/fd`, and is valid only during the call.
    pub(super) fn with_short_socket_path<T>(
        &self,
        use_path: impl FnOnce(&Path) -> io::Result<T>,
    ) -> io::Result<T> {
        let socket_file = self.socket_file();
        let socket_name = socket_file.file_name().unwrap_or_default();
        let watchers_dir = socket_file.parent().ok_or(io::ErrorKind::NotFound)?;
        let open_dir = File::open(watchers_dir)?;
        let short_path = format!("/proc/self/fd/{}/{socket_name}", open_dir.as_raw_fd());
        use_path(Path::new(&short_path))
    }
}

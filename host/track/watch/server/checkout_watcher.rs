//! Watches one checkout: passes its events to a [`ChangeRecorder`], responds to the clients on its
//! socket, and calls a change handler once edits pause.
//!
//! The recorder keeps a *history* of the changed paths. A *token* is a position in that history, so
//! a client asks for the changes since its last token.

use std::cmp::Ordering;
use std::io::{Read, Write};
use std::os::unix::net::{UnixListener, UnixStream};
use std::time::{Duration, Instant};

use anyhow::{Context, Result};
use camino::Utf8PathBuf;

use super::change_recorder::ChangeRecorder;
use super::inotify::Inotify;
use super::watcher_lock::RequiredFile;
use crate::track::watch::namespace::NamespaceId;
use crate::track::watch::protocol::{
    ChangesRequest, ChangesResponse, FileId, PROTOCOL_VERSION, RESTART_REMEDY, ScanReason,
    WatcherRequest, WatcherResponse, WatcherToken,
};
use crate::track::watch::{ChangeHandler, WalkRules, WatcherPaths};
use crate::{git, program};

/// The change handler is called once no edit has happened for this long.
const DEBOUNCE_DELAY: Duration = Duration::from_millis(300);
/// While edits never pause, the change handler is still called this often.
const MAX_DEBOUNCE_DELAY: Duration = Duration::from_secs(5);
/// The timeout for reading from a client and for writing to a client.
const CLIENT_TIMEOUT: Duration = Duration::from_secs(1);
/// For this long after the watcher was last used, edits start background rescans, so that the next
/// request seldom has to wait for a rescan. A rescan finds the writes that raise no event.
const BACKGROUND_RESCAN_WINDOW: Duration = Duration::from_secs(600);
const MAX_REQUEST_BYTES: u64 = 1024 * 1024;

/// The times of the changes that have not been passed to the change handler yet.
#[derive(Clone, Copy)]
struct Debounce {
    first_change_at: Instant,
    last_change_at: Instant,
}

impl Debounce {
    fn starting_at(now: Instant) -> Self {
        Self {
            first_change_at: now,
            last_change_at: now,
        }
    }

    /// Returns the time at which the changes are to be passed to the change handler.
    fn deadline(self) -> Instant {
        let end_of_pause = self.last_change_at + DEBOUNCE_DELAY;
        end_of_pause.min(self.first_change_at + MAX_DEBOUNCE_DELAY)
    }
}

pub struct CheckoutWatcher {
    change_recorder: ChangeRecorder,
    pub listener: UnixListener,
    checkout_top: RequiredFile,
    record_file: RequiredFile,
    program_file: RequiredFile,
    /// This process's value of `git::rules::describe_environment`.
    git_environment: String,
    namespace_id: NamespaceId,
    idle_timeout: Duration,
    last_used_at: Instant,
    /// Set when a client or the change handler has told the watcher to exit.
    is_exit_requested: bool,
    /// `None` while no change is waiting for the change handler.
    debounce: Option<Debounce>,
    /// The token up to which changes have been passed to the change handler. `None` until the
    /// handler's first call.
    handled_token: Option<WatcherToken>,
    /// See `ChangeHandlerOutcome::call_again_at`.
    call_handler_again_at: Option<Instant>,
}

impl CheckoutWatcher {
    /// Sets the watches on the checkout, and then opens the socket.
    pub fn start(
        watcher_paths: &WatcherPaths,
        walk_rules: &'static dyn WalkRules,
        inotify: &Inotify,
        idle_timeout: Duration,
    ) -> Result<Self> {
        let program_path = program::stable_path()?;
        let checkout_top = RequiredFile::new(watcher_paths.top.clone());
        let record_file = RequiredFile::new(watcher_paths.record_file());
        // Take the id from the running executable and not from `program_path`, so that the watcher
        // also exits if the program was replaced before this line.
        let program_file = RequiredFile {
            path: program_path.clone(),
            id: FileId::for_path("/proc/self/exe"),
        };

        // Removing any of these must wake the main loop, so that `should_keep_running` notices. The
        // checkout is not listed, since it is watched anyway.
        let required_paths = vec![
            watcher_paths.record_file(),
            watcher_paths.state_dir.clone(),
            program_path,
        ];
        let mut change_recorder =
            ChangeRecorder::new(&watcher_paths.top, required_paths, walk_rules, inotify)?;
        // The first `catch_up` sets the watches. After a temporary failure, the next one tries
        // again.
        let _token_or_temporary_failure = change_recorder.catch_up()?;

        // The socket is opened last, so that no client waits while the watches are being set.
        let listener = watcher_paths
            .with_short_socket_path(|socket_path| UnixListener::bind(socket_path))
            .with_context(|| format!("cannot make the socket {}", watcher_paths.socket_file()))?;
        listener.set_nonblocking(true)?;

        let git_environment = git::rules::describe_environment();
        let now = Instant::now();
        Ok(Self {
            change_recorder,
            listener,
            checkout_top,
            record_file,
            program_file,
            git_environment,
            namespace_id: NamespaceId::for_this_process(),
            idle_timeout,
            last_used_at: now,
            is_exit_requested: false,
            // Schedule a first call of the change handler, for the changes made before the watcher
            // started.
            debounce: Some(Debounce::starting_at(now)),
            handled_token: None,
            call_handler_again_at: None,
        })
    }

    pub fn has_events(&self) -> bool {
        self.change_recorder.has_events()
    }

    pub fn read_events(&mut self) -> Result<()> {
        if self.change_recorder.read_events()? {
            self.start_or_extend_debounce();
        }
        Ok(())
    }

    /// Returns whether the checkout is still wanted, and is still what it was. The watcher stops when it has
    /// been idle for too long, or when the checkout, the program or its record is deleted or replaced.
    pub fn should_keep_running(&self) -> bool {
        !self.is_exit_requested
            && self.last_used_at.elapsed() < self.idle_timeout
            && self.checkout_top.is_in_place()
            && self.record_file.is_in_place()
            && self.program_file.is_in_place()
            && self.is_top_still_a_checkout()
    }

    fn is_top_still_a_checkout(&self) -> bool {
        self.checkout_top.path.join(".git").exists()
    }

    pub fn time_until_idle_exit(&self, now: Instant) -> Duration {
        let idle_time = now.saturating_duration_since(self.last_used_at);
        self.idle_timeout.saturating_sub(idle_time)
    }

    /// Returns zero if `handle_changes` is due, and `Duration::MAX` if no call is scheduled.
    pub fn time_until_handler_is_due(&self, now: Instant) -> Duration {
        let mut time_left = Duration::MAX;
        if let Some(debounce) = self.debounce {
            time_left = debounce.deadline().saturating_duration_since(now);
        }
        if let Some(call_again_at) = self.call_handler_again_at {
            time_left = time_left.min(call_again_at.saturating_duration_since(now));
        }
        time_left
    }

    /// Schedules a call of the change handler for a change that has just been noticed.
    fn start_or_extend_debounce(&mut self) {
        let now = Instant::now();
        match &mut self.debounce {
            Some(debounce) => debounce.last_change_at = now,
            None => self.debounce = Some(Debounce::starting_at(now)),
        }
    }

    /// Brings the history up to date. Then calls `change_handler` if anything has changed, or if
    /// the handler had asked to be called by now, and applies the handler's outcome. Also starts a
    /// background rescan if one is due and the watcher was used recently.
    pub fn handle_changes(&mut self, change_handler: &mut ChangeHandler) -> Result<()> {
        self.debounce = None;
        let is_requested_call_due = self
            .call_handler_again_at
            .is_some_and(|call_again_at| call_again_at <= Instant::now());
        if is_requested_call_due {
            self.call_handler_again_at = None;
        }

        if self.last_used_at.elapsed() < BACKGROUND_RESCAN_WINDOW {
            self.change_recorder
                .start_background_rescan_if_due(Instant::now());
        }

        let Ok(token) = self.change_recorder.catch_up()? else {
            // The failure is temporary, and the next change or request tries again.
            return Ok(());
        };
        let changes = self.change_recorder.changes_since(self.handled_token);
        self.handled_token = Some(token);

        let may_have_changed = match &changes {
            Some(changes) => !changes.touched.is_empty(),
            None => true,
        };
        if !may_have_changed && !is_requested_call_due {
            return Ok(());
        }
        // The checkout may have been deleted while `catch_up` was running git.
        if !self.should_keep_running() {
            return Ok(());
        }

        let outcome = change_handler(&self.checkout_top.path, changes.as_ref());
        self.call_handler_again_at = outcome.call_again_at;
        if outcome.counts_as_use {
            self.last_used_at = Instant::now();
        }
        if outcome.should_exit {
            self.is_exit_requested = true;
        }
        Ok(())
    }

    /// Serves one waiting client, if there is one. Returns the other checkouts that the client wants this
    /// process to watch.
    pub fn serve_client(&mut self) -> Result<Vec<Utf8PathBuf>> {
        // The listener does not block, so `accept` fails if no client is waiting.
        let Ok((client, _address)) = self.listener.accept() else {
            return Ok(Vec::new());
        };
        match read_request(&client) {
            Some(WatcherRequest::Changes(request)) => self.respond(client, request)?,
            Some(WatcherRequest::Stop) => self.is_exit_requested = true,
            Some(WatcherRequest::WatchAlso(tops)) => return Ok(tops),
            None => {}
        }
        Ok(Vec::new())
    }

    /// Writes the response and closes the connection. Then starts a background rescan if one is due.
    fn respond(&mut self, mut client: UnixStream, request: ChangesRequest) -> Result<()> {
        let response: WatcherResponse = match self.reason_to_refuse(&request) {
            Some(reason) => Err(reason),
            None => self.build_response(&request)?,
        };
        let bytes = postcard::to_stdvec(&response)?;
        // A write error is ignored, because a client that has stopped waiting scans by itself.
        let _ = client.write_all(&bytes);
        // The client reads until the connection closes, so close it before any other work.
        drop(client);

        self.change_recorder
            .start_background_rescan_if_due(Instant::now());
        Ok(())
    }

    /// Returns a reason if the client sees another folder or other ignore rules than the watcher.
    fn reason_to_refuse(&self, request: &ChangesRequest) -> Option<ScanReason> {
        if request.top_id != self.checkout_top.id {
            return Some(ScanReason {
                reason: "its watcher sees a different folder at this path, \
                         as when the checkout was replaced or this command runs in a container"
                    .into(),
                remedy: None,
            });
        }
        if request.git_environment != self.git_environment {
            return Some(ScanReason::new(
                "its watcher was started with different HOME, XDG_CONFIG_HOME or GIT_CONFIG_* \
                 variables than this command, so the two may use different ignore rules",
                RESTART_REMEDY,
            ));
        }
        None
    }

    /// Brings the history up to date, and returns the response to `request`. A temporary failure is
    /// part of the response. The outer error means that the watcher gives up.
    ///
    /// Also restarts the idle timeout if the request counts as a use, and schedules the change
    /// handler if there are changes that it has not seen.
    fn build_response(&mut self, request: &ChangesRequest) -> Result<WatcherResponse> {
        let is_same_namespace = request.namespace_id == self.namespace_id;
        // A client in another mount namespace, such as a container, does not restart the idle
        // timeout. It may reject every response, and would then keep a useless watcher alive.
        if request.counts_as_use && is_same_namespace {
            self.last_used_at = Instant::now();
        }

        let token = match self.change_recorder.catch_up_for_client(Instant::now())? {
            Ok(token) => token,
            Err(reason) => return Ok(Err(reason)),
        };
        // Catching up can find changes that raised no event, such as those to git's own files. The
        // change handler needs them too.
        if self.debounce.is_none() && self.handled_token != Some(token) {
            self.start_or_extend_debounce();
        }

        let mut response = ChangesResponse {
            token,
            changes: self.change_recorder.changes_since(request.since),
            walk_differences: None,
            watched_folders: self.change_recorder.watched_folder_count(),
            file_system_summary: None,
        };
        if request.wants_walk_differences {
            response.walk_differences = Some(self.change_recorder.walk_differences());
        }
        if !is_same_namespace {
            // The client checks with this summary that it sees the same files as the watcher.
            response.file_system_summary = Some(self.change_recorder.file_system_summary());
        }
        Ok(Ok(response))
    }
}

/// Reads a request from `client`. Returns `None` if the request is malformed or has an older
/// protocol version. A request with a newer version is returned as `WatcherRequest::Stop`, so that
/// its client can start a newer watcher.
fn read_request(client: &UnixStream) -> Option<WatcherRequest> {
    client.set_read_timeout(Some(CLIENT_TIMEOUT)).ok()?;
    client.set_write_timeout(Some(CLIENT_TIMEOUT)).ok()?;

    let mut bytes = Vec::new();
    // After a read error, the bytes that did arrive are still decoded.
    let _ = client.take(MAX_REQUEST_BYTES).read_to_end(&mut bytes);

    let (version, request_bytes): (u32, &[u8]) = postcard::take_from_bytes(&bytes).ok()?;
    match version.cmp(&PROTOCOL_VERSION) {
        Ordering::Equal => postcard::from_bytes(request_bytes).ok(),
        Ordering::Greater => Some(WatcherRequest::Stop),
        Ordering::Less => None,
    }
}

//! The `watch` operations, which run, start and stop watchers, and report which checkouts are
//! watched.
//!
//! A checkout without a working watcher is *scanned*: to find its changes, a command has to look at
//! every file in it.

use std::collections::BTreeMap;
use std::process::Child;
use std::time::{Duration, Instant};

use anyhow::{Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::app::App;
use crate::config::Config;
use crate::error::{problem, shell_quote};
use crate::git::Repository;
use crate::model::Target;
use crate::search::ripgrep::RipgrepRules;
use crate::state::State;
use crate::track::inventory;
use crate::track::watch::{self, ChangeHandlerOutcome, ChangedPaths, ScanReason, WatcherPaths};
use crate::worker::on_save::SaveScheduler;
use crate::worker::{detach, watching};
use crate::{error, formatting, log};

/// How many times `start` tries to start a watcher. A new watcher exits at once if its lock is
/// taken, and a process that deletes an earlier watcher's files takes that lock for a moment.
const MAX_START_ATTEMPTS: usize = 3;

/// How long `start` sleeps between two checks of a watcher that is starting.
const START_POLL_INTERVAL: Duration = Duration::from_millis(5);

/// How long `start` waits for a new watcher to take a checkout's lock.
const LOCK_TIMEOUT: Duration = Duration::from_secs(10);

/// How one checkout's changes are found. `watch status --json` and `status --json` print this.
#[derive(Serialize)]
pub struct CheckoutTracking {
    /// The checkout's top folder.
    pub path: Utf8PathBuf,
    #[serde(flatten)]
    pub method: TrackingMethod,
}

impl CheckoutTracking {
    /// Returns one sentence that says whether the checkout is watched or scanned, without the
    /// remedy.
    pub fn describe(&self) -> String {
        let path = &self.path;
        match &self.method {
            TrackingMethod::Watched { pid, folders } => {
                let folder_count = formatting::pluralize(*folders, "folder");
                match pid {
                    Some(pid) => format!("{path} is watched (pid {pid}, {folder_count})"),
                    None => format!("{path} is watched ({folder_count})"),
                }
            }
            TrackingMethod::Starting => format!("{path} is scanned until its watcher has started"),
            TrackingMethod::Scanned { reason, .. } => format!("{path} is scanned: {reason}"),
        }
    }
}

/// Whether a checkout is watched or scanned.
#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum TrackingMethod {
    Watched {
        /// The watcher's process id, or `None` if the watcher is in another PID namespace.
        pid: Option<i32>,
        /// The number of watched folders.
        folders: usize,
    },
    /// The watcher is running, but is still setting up its watches.
    Starting,
    Scanned {
        /// Why no watcher is used.
        reason: String,
        /// What the user can do about the reason, if anything.
        #[serde(skip_serializing_if = "Option::is_none")]
        remedy: Option<String>,
        #[serde(skip)]
        concern: ScanConcern,
    },
}

impl TrackingMethod {
    fn from_scan_reason(scan_reason: ScanReason, concern: ScanConcern) -> Self {
        Self::Scanned {
            reason: scan_reason.reason,
            remedy: scan_reason.remedy,
            concern,
        }
    }
}

/// How much it matters that a checkout is scanned.
#[derive(Clone, Copy, PartialEq)]
pub enum ScanConcern {
    /// The checkout needs no watcher.
    None,
    /// A watcher would make the checkout faster, but nothing has failed.
    Slower,
    /// The checkout's watcher has failed.
    Failure,
}

/// Watches the checkouts at `tops` in this process, each until it has not been used for `idle_timeout`.
pub fn run(app: &App, tops: &[Utf8PathBuf], idle_timeout: Duration) -> Result<()> {
    let mut save_schedulers: BTreeMap<Utf8PathBuf, SaveScheduler> = BTreeMap::new();
    let mut change_handler = |top: &Utf8Path, changes: Option<&ChangedPaths>| {
        let save_scheduler = save_schedulers.entry(top.into()).or_default();
        handle_changes(app, top, save_scheduler, changes)
    };
    watch::run(
        &app.state,
        tops,
        &RipgrepRules,
        idle_timeout,
        &mut change_handler,
    )
}

/// Queues jobs for the changes that the watcher has seen, for the providers that sync on save.
/// `changes` is `None` if anything may have changed.
///
/// Makes the watcher exit if the checkout is gone, or if the config no longer allows watchers.
fn handle_changes(
    app: &App,
    top: &Utf8Path,
    save_scheduler: &mut SaveScheduler,
    changes: Option<&ChangedPaths>,
) -> ChangeHandlerOutcome {
    let app = app.reloaded_if_valid();
    let exit_outcome = ChangeHandlerOutcome {
        should_exit: true,
        ..ChangeHandlerOutcome::default()
    };
    let Some(checkout) = Repository::open(top) else {
        return exit_outcome;
    };
    if watching::why_disabled(&app.config).is_some() {
        return exit_outcome;
    }

    // Queuing a job for an `onSave` provider counts as use, which restarts the idle timeout.
    let counts_as_use = match save_scheduler.enqueue(&app, &checkout, changes) {
        Ok(has_queued_on_save_job) => has_queued_on_save_job,
        Err(failure) => {
            let message = error::format_with_remedy(&failure);
            log::event("error", format!("{top} — cannot sync on save: {message}"));
            false
        }
    };
    ChangeHandlerOutcome {
        should_exit: false,
        counts_as_use,
        call_again_at: save_scheduler.next_due_time(),
    }
}

/// Starts one watcher for those checkouts at `tops` that have no working one, and waits until the watches
/// are set up. Returns a result for each checkout.
pub fn start(app: &App, tops: &[Utf8PathBuf]) -> Result<Vec<Result<CheckoutTracking>>> {
    for top in tops {
        if let Some(ScanReason { reason, remedy }) = watching::why_disabled(&app.config) {
            return Err(cannot_watch_error(top, &reason, remedy));
        }
        let watcher_paths = WatcherPaths::for_checkout(&app.state, top);
        let counts_as_use = true;
        if let Some(TrackingMethod::Scanned { .. }) = query_watcher(&watcher_paths, counts_as_use)?
        {
            // The watcher has failed, or cannot answer this process, so replace it.
            watcher_paths.stop_watcher()?;
        }
    }

    let mut results = Vec::new();
    let mut pending_tops = tops.to_vec();
    for _ in 0..MAX_START_ATTEMPTS {
        if pending_tops.is_empty() {
            break;
        }
        // `child` exits at once if its first checkout has a watcher, so such checkouts go last.
        pending_tops.sort_by_cached_key(|top| {
            WatcherPaths::for_checkout(&app.state, top).is_watcher_running()
        });
        let mut child = detach::start_watcher(&app.state, &pending_tops)?;
        for path in std::mem::take(&mut pending_tops) {
            let watcher_paths = WatcherPaths::for_checkout(&app.state, &path);
            match wait_for_startup(&mut child, &watcher_paths)? {
                None => pending_tops.push(path),
                Some(TrackingMethod::Scanned { reason, remedy, .. }) => {
                    results.push(Err(cannot_watch_error(&path, &reason, remedy)));
                }
                Some(method) => results.push(Ok(CheckoutTracking { path, method })),
            }
        }
    }

    for top in pending_tops {
        let reason = "its watcher ended at once";
        let remedy = String::from("`codeindex-sync log` may say why");
        results.push(Err(cannot_watch_error(&top, reason, Some(remedy))));
    }
    Ok(results)
}

/// Waits until the checkout's watcher is ready or has failed, and returns `Watched` or `Scanned`.
/// Returns `None` if the watcher process `child` has dropped the checkout without recording a reason, and
/// no other watcher runs.
fn wait_for_startup(
    child: &mut Child,
    watcher_paths: &WatcherPaths,
) -> Result<Option<TrackingMethod>> {
    let counts_as_use = true;
    let started_at = Instant::now();
    loop {
        // Check before the query, so that the query sees any reason that `child` recorded on exit.
        let has_exited = child.try_wait()?.is_some();
        match query_watcher(watcher_paths, counts_as_use)? {
            None if has_exited || started_at.elapsed() > LOCK_TIMEOUT => return Ok(None),
            None | Some(TrackingMethod::Starting) => std::thread::sleep(START_POLL_INTERVAL),
            Some(method) => return Ok(Some(method)),
        }
    }
}

fn cannot_watch_error(top: &Utf8Path, reason: &str, remedy: Option<String>) -> anyhow::Error {
    let message = format!("cannot watch {top}: {reason}");
    match remedy {
        Some(remedy) => problem(message, remedy),
        None => anyhow!("{message}"),
    }
}

/// Returns the state of a checkout's watcher: its answer if it is running, or else the recorded
/// reason why it gave up. Returns `None` if no watcher is running and none has given up.
///
/// If `counts_as_use` is set, the query restarts the watcher's idle timeout.
fn query_watcher(
    watcher_paths: &WatcherPaths,
    counts_as_use: bool,
) -> Result<Option<TrackingMethod>> {
    if let Some(response) = watcher_paths.request_status(counts_as_use) {
        let method = match response {
            Ok(watcher_status) => TrackingMethod::Watched {
                pid: watcher_status.pid,
                folders: watcher_status.watched_folders,
            },
            Err(scan_reason) => TrackingMethod::from_scan_reason(scan_reason, ScanConcern::Failure),
        };
        return Ok(Some(method));
    }

    // A watcher that is still starting does not listen on its socket yet.
    if watcher_paths.is_watcher_running() {
        return Ok(Some(TrackingMethod::Starting));
    }

    if let Some(scan_reason) = why_watcher_gave_up(watcher_paths)? {
        let method = TrackingMethod::from_scan_reason(scan_reason, ScanConcern::Failure);
        return Ok(Some(method));
    }
    Ok(None)
}

/// Returns the reason that the watcher recorded if it *gave up*, that is, exited with an error.
fn why_watcher_gave_up(watcher_paths: &WatcherPaths) -> Result<Option<ScanReason>> {
    let record = watcher_paths.read_record()?;
    Ok(record.and_then(|record| record.gave_up))
}

/// Stops the watchers of the checkouts at `only_tops`, or every watcher if that is `None`. Returns the top
/// folders of the checkouts that had a running watcher.
pub fn stop(state: &State, only_tops: Option<&[Utf8PathBuf]>) -> Result<Vec<Utf8PathBuf>> {
    let watchers = match only_tops {
        Some(tops) => tops
            .iter()
            .map(|top| WatcherPaths::for_checkout(state, top))
            .collect(),
        None => WatcherPaths::list_all(state)?,
    };

    let mut stopped_checkouts = Vec::new();
    for watcher_paths in watchers {
        let was_running = watcher_paths.stop_watcher()?;
        if was_running {
            stopped_checkouts.push(watcher_paths.top);
        }
    }
    Ok(stopped_checkouts)
}

/// Deletes the files that killed watchers left behind. The record of why a watcher gave up is kept
/// for as long as its checkout exists.
pub(super) fn remove_leftover_files(state: &State) -> Result<()> {
    for watcher_paths in WatcherPaths::list_all(state)? {
        let checkout_exists = watcher_paths.top.is_dir();
        if checkout_exists && why_watcher_gave_up(&watcher_paths)?.is_some() {
            continue;
        }
        watcher_paths.remove_leftover_files()?;
    }
    Ok(())
}

/// Returns how changes are found in each checkout that has an index or a running watcher. Only the
/// checkouts whose top folder `should_include` accepts are covered.
pub fn status(
    app: &App,
    should_include: impl Fn(&Utf8Path) -> bool,
) -> Result<Vec<CheckoutTracking>> {
    let mut trackings = Vec::new();
    for (top, targets) in targets_by_checkout(&app.state)? {
        if should_include(&top) {
            let method = find_tracking_method(app, &top, &targets)?;
            trackings.push(CheckoutTracking { path: top, method });
        }
    }
    Ok(trackings)
}

/// Groups the targets of existing projects by the top folder of their checkout. A checkout that has
/// a running watcher is included even if it has no target.
fn targets_by_checkout(state: &State) -> Result<BTreeMap<Utf8PathBuf, Vec<Target>>> {
    let mut checkouts: BTreeMap<Utf8PathBuf, Vec<Target>> = BTreeMap::new();
    for watcher_paths in WatcherPaths::list_all(state)? {
        if watcher_paths.is_watcher_running() && watcher_paths.top.is_dir() {
            checkouts.insert(watcher_paths.top, Vec::new());
        }
    }

    for target in inventory::all_targets(state)? {
        if target.project.is_dir()
            && let Some(checkout) = Repository::find(&target.project)
        {
            checkouts.entry(checkout.top).or_default().push(target);
        }
    }
    Ok(checkouts)
}

/// Returns how changes are found in the checkout at `top`, whose indexes are `targets`.
fn find_tracking_method(app: &App, top: &Utf8Path, targets: &[Target]) -> Result<TrackingMethod> {
    let is_worth_watching = targets.iter().any(|target| {
        watching::are_worth_watching(&app.state, &app.config, std::slice::from_ref(target))
    });
    let concern_if_scanned = if is_worth_watching {
        ScanConcern::Slower
    } else {
        ScanConcern::None
    };

    if let Some(scan_reason) = watching::why_disabled(&app.config) {
        return Ok(TrackingMethod::from_scan_reason(
            scan_reason,
            concern_if_scanned,
        ));
    }

    let watcher_paths = WatcherPaths::for_checkout(&app.state, top);
    // Asking for the status must not keep an otherwise unused watcher running.
    let counts_as_use = false;
    if let Some(method) = query_watcher(&watcher_paths, counts_as_use)? {
        return Ok(method);
    }

    let scan_reason = reason_for_no_watcher(&app.config, top, is_worth_watching);
    Ok(TrackingMethod::from_scan_reason(
        scan_reason,
        concern_if_scanned,
    ))
}

/// Returns why no watcher has been started for the checkout at `top`.
fn reason_for_no_watcher(config: &Config, top: &Utf8Path, is_worth_watching: bool) -> ScanReason {
    if let Some(scan_reason) = watching::why_autostart_disabled(config) {
        return scan_reason;
    }
    if !is_worth_watching {
        return ScanReason {
            // Keep the 5,000 in this message equal to `watching::MIN_FILES_WORTH_WATCHING`.
            reason: "it has no index of 5,000 files or more, so it needs no watcher".into(),
            remedy: None,
        };
    }

    let reason = "no watcher runs; the next sync or search starts one";
    let remedy = format!("run: codeindex-sync watch start {}", shell_quote(top));
    ScanReason::new(reason, &remedy)
}

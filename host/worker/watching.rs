//! Decides which checkouts get a watcher, and starts their watchers automatically.
//!
//! A *watcher* is a background process that records which files of a checkout change. Without a
//! watcher, each search must *scan* the project, that is, check every file for changes.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::detach;
use crate::config::{Config, Watch};
use crate::git::Repository;
use crate::model::Target;
use crate::state::State;
use crate::track::IndexDir;
use crate::track::watch::{self, ScanReason, WatcherPaths};
use crate::{error, log, program};

/// With fewer files than this, a scan takes about as long as the rest of a search.
const MIN_FILES_WORTH_WATCHING: usize = 5000;
/// After a watcher has given up, no new watcher is started for this long, since it would fail in
/// the same way.
const PAUSE_AFTER_GIVING_UP: Duration = Duration::from_secs(300);

/// Returns why no checkout can be watched, even if the user starts a watcher. Returns `None` if
/// watchers can run.
pub fn why_disabled(config: &Config) -> Option<ScanReason> {
    if !watch::IS_SUPPORTED {
        return Some(ScanReason {
            reason: "the watcher runs only on Linux".into(),
            remedy: None,
        });
    }
    if config.watch == Watch::Never {
        let remedy = "set `watch` in the config, or CODEINDEX_SYNC_WATCH, to auto";
        return Some(ScanReason::new("watching is set to never", remedy));
    }
    None
}

/// Returns why no watcher is started automatically, for any project. Returns `None` if watchers may
/// be started.
pub fn why_autostart_disabled(config: &Config) -> Option<ScanReason> {
    if let Some(reason) = why_disabled(config) {
        return Some(reason);
    }
    let is_in_ci = std::env::var_os("CI").is_some_and(|value| !value.is_empty());
    if is_in_ci && config.watch == Watch::Auto {
        let remedy = "set CODEINDEX_SYNC_WATCH=always";
        return Some(ScanReason::new("the variable CI is set", remedy));
    }
    None
}

/// Returns whether the targets, which are asked together, should have a watcher: because the config asks
/// for it, or their last jobs found many files in all. This does not check `why_autostart_disabled`.
pub fn are_worth_watching(state: &State, config: &Config, targets: &[Target]) -> bool {
    if config.watch == Watch::Always {
        return true;
    }
    let mut file_count = 0;
    for target in targets {
        // `onSave` asks for a job after each edit, and only a watcher notices edits.
        if let Some(entry) = config.provider(&target.provider)
            && entry.has_explicit_on_save()
        {
            return true;
        }
        // Without a record the project's size is unknown, and a scan works at any size.
        if let Ok(Some(record)) = IndexDir::new(state, target).load_record() {
            file_count += record.file_count;
        }
        if file_count >= MIN_FILES_WORTH_WATCHING {
            return true;
        }
    }
    false
}

/// Starts a watcher for the target's checkout if it should have a watcher.
pub fn start_if_wanted(state: &State, config: &Config, target: &Target) {
    start_for_all_if_wanted(state, config, std::slice::from_ref(target));
}

/// Has one process watch the checkouts of all the `targets` if they should have a watcher, and does not
/// wait for it. A failure is only logged, since the next query can scan the projects instead.
pub fn start_for_all_if_wanted(state: &State, config: &Config, targets: &[Target]) {
    if why_autostart_disabled(config).is_some() {
        return;
    }
    let unwatched = targets
        .iter()
        .find(|target| !WatcherPaths::for_checkout(state, &target.project).is_watcher_running());
    let Some(unwatched) = unwatched else {
        return;
    };
    if !are_worth_watching(state, config, targets) {
        return;
    }
    if let Err(failure) = try_start_watcher(state, targets) {
        let reason = error::format_with_remedy(&failure);
        log::event("watch", format!("{} — {reason}", unwatched.project));
    }
}

/// Has the checkouts of the `targets` watched, except where a watcher is running or would be of no use.
fn try_start_watcher(state: &State, targets: &[Target]) -> Result<()> {
    let mut running_watcher = None;
    let mut unwatched_tops = Vec::new();
    for target in targets {
        // A watcher is filed under the checkout's top folder, which may be above the project.
        let mut watcher_paths = WatcherPaths::for_checkout(state, &target.project);
        if !watcher_paths.is_watcher_running() {
            let Some(checkout) = Repository::find(&target.project) else {
                continue;
            };
            // The home folder gets no watcher. A scan there covers only the tracked files, while a
            // watcher would have to watch every folder.
            if checkout.contains_home() {
                continue;
            }
            watcher_paths = WatcherPaths::for_checkout(state, &checkout.top);
        }

        if watcher_paths.is_watcher_running() {
            running_watcher.get_or_insert(watcher_paths);
        } else if !has_given_up_recently(&watcher_paths)? {
            // If the state folder is not writable, this call fails, which avoids starting a watcher
            // that would exit at once.
            watcher_paths.remove_leftover_files()?;
            unwatched_tops.push(watcher_paths.top);
        }
    }

    if unwatched_tops.is_empty() {
        return Ok(());
    }
    if running_watcher.is_some_and(|watcher| watcher.request_to_watch_also(&unwatched_tops)) {
        return Ok(());
    }
    let watcher_process = detach::start_watcher(state, &unwatched_tops)?;
    detach::reap_in_background(watcher_process);
    Ok(())
}

/// Returns whether a watcher of this version of the program gave up within `PAUSE_AFTER_GIVING_UP`.
fn has_given_up_recently(watcher_paths: &WatcherPaths) -> Result<bool> {
    let Some(record) = watcher_paths.read_record()? else {
        return Ok(false);
    };
    if record.gave_up.is_none() || record.version != program::VERSION {
        return Ok(false);
    }
    let gave_up_at = record.since;
    let time_since_giving_up = Timestamp::now().duration_since(gave_up_at).unsigned_abs();
    Ok(time_since_giving_up < PAUSE_AFTER_GIVING_UP)
}

//! Which checkouts get a watcher.

use std::time::Duration;

use anyhow::Result;
use jiff::Timestamp;

use super::detach;
use crate::config::{Config, Watch};
use crate::git::Repository;
use crate::model::Target;
use crate::program;
use crate::state::State;
use crate::track::IndexDir;
use crate::track::watch::WatcherRecord;
use crate::track::watch::{self, ScanReason, WatcherPaths};
use crate::{error, log};

/// With fewer files than this, a scan takes about as long as the rest of a search.
const FILES_WORTH_WATCHING: usize = 5000;
/// After a watcher has given up, no other is started for this long, since it would fail in the same way.
const PAUSE_AFTER_GIVING_UP: Duration = Duration::from_secs(300);

/// What keeps every checkout from being watched, even one for which the user starts a watcher.
pub fn general_obstacle(config: &Config) -> Option<ScanReason> {
    if !watch::IS_SUPPORTED {
        return Some(ScanReason {
            reason: "the watcher runs only on Linux".into(),
            remedy: None,
        });
    }
    let remedy = "set `watch` in the config, or CODEINDEX_SYNC_WATCH, to auto";
    (config.watch == Watch::Never).then(|| ScanReason::new("watching is set to never", remedy))
}

/// What keeps a watcher from being started unasked, whatever the project.
pub fn obstacle_to_starting(config: &Config) -> Option<ScanReason> {
    let is_ci = config.watch == Watch::Auto
        && std::env::var_os("CI").is_some_and(|value| !value.is_empty());
    let in_ci = || ScanReason::new("the variable CI is set", "set CODEINDEX_SYNC_WATCH=always");
    general_obstacle(config).or_else(|| is_ci.then(in_ci))
}

/// Whether the target is one that a watcher is started for, unless there is an obstacle.
pub fn is_worth_watching(state: &State, config: &Config, target: &Target) -> bool {
    let is_large = || {
        IndexDir::new(state, target)
            .load_record()
            .is_ok_and(|last| last.is_some_and(|last| last.file_count >= FILES_WORTH_WATCHING))
    };
    config.watch == Watch::Always
        || config
            .provider(&target.provider)
            .is_some_and(|entry| entry.needs_watcher())
        || is_large()
}

/// Starts the watcher of the target's checkout if it should have one, and does not wait for it. A
/// failure is only logged, since the next question can scan.
pub fn start_if_wanted(state: &State, config: &Config, target: &Target) {
    if obstacle_to_starting(config).is_some()
        || WatcherPaths::for_checkout(state, &target.project).is_watcher_running()
    {
        return;
    }
    let start = || -> Result<()> {
        let Some(checkout) = Repository::find(&target.project) else {
            return Ok(());
        };
        // Only its tracked files are scanned, while a watcher would watch every folder in it.
        if checkout.contains_home() {
            return Ok(());
        }
        let post = WatcherPaths::for_checkout(state, &checkout.top);
        let is_recent = |time: Timestamp| {
            Timestamp::now().duration_since(time).unsigned_abs() < PAUSE_AFTER_GIVING_UP
        };
        let has_given_up = |last: WatcherRecord| {
            last.gave_up.is_some() && last.version == program::VERSION && is_recent(last.since)
        };
        if !post.is_watcher_running() && !post.read_record()?.is_some_and(has_given_up) {
            // A watcher that could not write to the state folder would end at once, each time.
            post.remove_leftover_files()?;
            detach::reap_in_background(detach::start_watcher(state, &checkout.top)?);
        }
        Ok(())
    };
    if let Some(Err(failure)) = is_worth_watching(state, config, target).then(start) {
        log::event(
            "watch",
            format!(
                "{} — {}",
                target.project,
                error::format_with_remedy(&failure)
            ),
        );
    }
}

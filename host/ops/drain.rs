//! The `drain` operation, which runs all the queued jobs. A process that does so is called a
//! *drain*.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::app::App;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::locations::{self, Locations};
use crate::log;
use crate::provider::Loader;
use crate::queue::wakeup;
use crate::worker::drain::{self, DrainSummary};
use crate::worker::{follow, watching};

/// How long a drain that a hook started keeps retrying a busy backend. Unless the user has
/// installed the timer of `schedule`, nothing else would retry the job.
const BUSY_TIMEOUT_AFTER_HOOK: Duration = Duration::from_secs(600);

/// Who started the drain.
#[derive(Clone, Copy, PartialEq)]
pub enum StartedBy {
    User,
    Hook,
}

/// The result of `run`.
pub enum DrainOutcome {
    /// This process worked through the queue.
    Drained(DrainSummary),
    /// Another drain is running, and will run the jobs.
    LeftToOtherDrain,
}

/// Loads the config and runs the queued jobs, unless another drain is running. Also moves this
/// process out of its current folder and, after a hook, starts the watchers that `onSave` needs.
pub fn run(locations: &Locations, loader: Loader, started_by: StartedBy) -> Result<DrainOutcome> {
    let loader = Arc::new(loader);
    let app = match App::load(locations, loader.clone()) {
        Ok(app) => app,
        // The running drain reads the config too, and reports the error if the config stays broken.
        Err(_) if drain::is_running(&loader.state) => return Ok(DrainOutcome::LeftToOtherDrain),
        Err(failure) => return Err(failure),
    };

    // Leave the current folder, because a hook may have started us in a worktree that is about to
    // be deleted, or on a volume that is about to be unmounted.
    locations::leave_current_dir()?;

    if let Some(warning) = &app.config.missing_file_warning {
        // This is an error in a drain, since the configured providers' jobs cannot run.
        log::event("error", warning.to_string());
    }
    if started_by == StartedBy::Hook {
        start_watchers_for_on_save(&app);
    }

    let busy_timeout = match started_by {
        StartedBy::Hook => BUSY_TIMEOUT_AFTER_HOOK,
        // The user does not wait for a busy backend. Its job stays in the queue.
        StartedBy::User => Duration::ZERO,
    };
    match drain::run(&app, busy_timeout)? {
        Some(summary) => Ok(DrainOutcome::Drained(summary)),
        None => Ok(DrainOutcome::LeftToOtherDrain),
    }
}

/// Starts a file watcher in each checkout where a hook has fired, if a provider there sets
/// `"onSave": true` to be synced after every edit. A user who only saves and commits would
/// otherwise have no watcher after a reboot.
///
/// Errors are ignored, because the drain meets and reports the same errors when it turns the hooks'
/// [`wakeup`] files into jobs.
fn start_watchers_for_on_save(app: &App) {
    let config = &app.config;
    // Only an explicit `"onSave": true` starts a watcher. Where `onSave` is merely the default, the
    // provider uses a watcher only if one is running anyway.
    let needs_watchers = config
        .providers
        .iter()
        .any(ProviderEntry::has_explicit_on_save);
    if !needs_watchers {
        return;
    }
    let Ok(wakeups) = wakeup::load_all(&app.state) else {
        return;
    };

    for wakeup in wakeups {
        let Some(checkout) = Repository::open(&wakeup.checkout) else {
            continue;
        };
        let Ok(targets) = follow::followed_targets(&app.state, config, &checkout) else {
            continue;
        };
        for target in targets {
            if let Some(entry) = config.provider(&target.provider)
                && entry.has_explicit_on_save()
            {
                watching::start_if_wanted(&app.state, config, &target);
            }
        }
    }
}

//! Works through the whole queue.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;

use crate::app::App;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::locations::{self, Locations};
use crate::log;
use crate::model::Target;
use crate::provider::Loader;
use crate::queue::wakeup;
use crate::worker::drain::{self, DrainSummary};
use crate::worker::{follow, watching};

/// How long a drain that a hook started keeps trying a busy backend. Without a timer, nothing else
/// would retry the job.
const PATIENCE_AFTER_HOOK: Duration = Duration::from_secs(600);

#[derive(Clone, Copy, PartialEq)]
pub enum StartedBy {
    User,
    Hook,
}

pub enum Report {
    Drained(DrainSummary),
    LeftToOtherDrain,
}

pub fn run(places: &Locations, loader: Loader, started_by: StartedBy) -> Result<Report> {
    let loader = Arc::new(loader);
    let app = &match App::load(places, loader.clone()) {
        // The running drain reads the config by itself, and reports it if it stays broken.
        Err(_) if drain::is_running(&loader.state) => return Ok(Report::LeftToOtherDrain),
        loaded => loaded?,
    };
    // A hook may have started us in a worktree or on a volume that is about to go.
    locations::leave_current_dir()?;
    if let Some(warning) = &app.config.missing_file {
        log::event("error", warning.to_string());
    }
    if started_by == StartedBy::Hook {
        start_watchers_for_saves(app);
    }
    let patience = if started_by == StartedBy::Hook {
        PATIENCE_AFTER_HOOK
    } else {
        Duration::ZERO
    };
    match drain::run(app, patience)? {
        Some(drained) => Ok(Report::Drained(drained)),
        None => Ok(Report::LeftToOtherDrain),
    }
}

/// Starts the watchers that `onSave` needs in the checkouts where a hook has fired. Someone who only
/// saves and commits would otherwise have none after a reboot.
fn start_watchers_for_saves(app: &App) {
    let needs_watcher = |target: &Target| {
        app.config
            .provider(&target.provider)
            .is_some_and(ProviderEntry::needs_watcher)
    };
    if app
        .config
        .providers
        .iter()
        .any(ProviderEntry::needs_watcher)
    {
        // The drain itself reports whatever goes wrong with a wake-up.
        let checkouts = wakeup::load_all(&app.state)
            .into_iter()
            .flatten()
            .filter_map(|wakeup| Repository::open(&wakeup.checkout));
        let targets = checkouts
            .flat_map(|checkout| follow::followed_targets(&app.state, &app.config, &checkout))
            .flatten();
        targets
            .filter(needs_watcher)
            .for_each(|target| watching::start_if_wanted(&app.state, &app.config, &target));
    }
}

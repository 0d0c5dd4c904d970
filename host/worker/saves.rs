//! Turns the edits that a watcher has seen into jobs, for the providers that sync on save.

use anyhow::Result;

use super::{detach, follow};
use crate::app::App;
use crate::checkout::names;
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::{Extent, Target, Trigger};
use crate::track::watch::{Changes, Shown};
use crate::track::{StoredBaseline, inventory};

/// Queues the checkout's indexes that the changes concern, and starts a drain. `changes` is None if
/// anything may have changed. Returns whether a provider that asks for `onSave` got a job.
pub fn enqueue(app: &App, checkout: &Repository, changes: Option<&Changes>) -> Result<bool> {
    let mut queued = Vec::new();
    for target in inventory::targets_in(&app.state, checkout)? {
        let entry = app.config.provider(&target.provider);
        let Some(entry) = entry.filter(|entry| entry.syncs_on_save() && entry.claims(&target.project)) else {
            continue;
        };
        let folder = names::to_text(target.project.strip_prefix(&checkout.top)?.as_str().as_bytes());
        let is_concerned = match changes.and_then(|changes| changes.within(&folder)) {
            Some(changes) => concerns(app, entry, &target, &changes).unwrap_or(true),
            None => true,
        };
        if is_concerned && !follow::was_stopped(&app.state, &target)? {
            app.queue().request(&target, Trigger::Save, Extent::Changes)?;
            queued.push(entry);
        }
    }
    if !queued.is_empty()
        && let Some(drain) = detach::start_drain(&app.state, &checkout.top)?
    {
        detach::reap_in_background(drain);
    }
    Ok(queued.iter().any(|entry| entry.needs_watcher()))
}

/// Whether any of the changes is to a file that the provider gets, or that its index holds.
fn concerns(app: &App, entry: &ProviderEntry, target: &Target, changes: &Changes) -> Result<bool> {
    let ignore = entry.ignored_files(&target.project, app.state.dir())?;
    // Two backends that each keep their index in the checkout must not set each other off.
    let mut writers = Vec::new();
    for other in &app.config.providers {
        let indexes = other.index_paths(&target.project);
        let inside = indexes.iter().filter_map(|index| index.strip_prefix(&target.project).ok()?.iter().next());
        for folder in inside {
            writers.push((format!("{folder}/"), other.ignored_files(&target.project, app.state.dir())?));
        }
    }
    let is_an_index =
        |path: &str| writers.iter().any(|(folder, its)| path.starts_with(folder) && its.covers_file(path));
    let is_wanted = |(path, shown): &(String, Shown)| match shown {
        Shown::Repository => !ignore.covers_folder(path),
        Shown::Untracked if ignore.leaves_out_untracked || is_an_index(path) => false,
        Shown::Tracked | Shown::Untracked => !ignore.covers_file(path),
    };
    if changes.shown.iter().any(is_wanted) {
        return Ok(true);
    }
    let StoredBaseline::Usable(baseline) = app.slot(target).baseline()? else { return Ok(false) };
    for path in changes.touched.iter().filter(|path| !is_an_index(path)) {
        if baseline.snapshot.has(path)? || !baseline.snapshot.paths(&format!("{path}/"))?.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

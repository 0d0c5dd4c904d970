//! Turns the edits that a watcher has seen into jobs, for the providers that sync on save.

use std::collections::BTreeMap;
use std::time::{Duration, Instant};

use anyhow::Result;

use super::{detach, follow};
use crate::app::App;
use crate::checkout::{Ignore, names};
use crate::config::ProviderEntry;
use crate::git::Repository;
use crate::model::{Extent, Target, Trigger};
use crate::track::watch::{ChangedPaths, GitPathKind};
use crate::track::{StoredBaseline, inventory};

/// A file of this size or more delays a job.
const LARGE_FILE_BYTES: u64 = 256 << 10;
/// Each index reads a changed file whole. A job waits a second for each this many bytes of large files,
/// which keeps a log that grows all day to about a hundredth of a core.
const BYTES_PER_SECOND_OF_DELAY: u64 = 100_000;
/// No built-in index reads a larger file.
const MAX_COUNTED_BYTES: u64 = 64 << 20;

/// The jobs that saves have called for, and when each is to be queued. Questions stay fresh meanwhile,
/// since they look at the changes themselves.
#[derive(Default)]
pub struct Saves {
    due: BTreeMap<Target, Instant>,
}

impl Saves {
    /// Queues the checkout's indexes that the changes concern, now or at a later call, and starts a drain.
    /// `changes` is None if anything may have changed. Returns whether a provider that asks for `onSave` got a job.
    pub fn enqueue(
        &mut self,
        app: &App,
        checkout: &Repository,
        changes: Option<&ChangedPaths>,
    ) -> Result<bool> {
        let now = Instant::now();
        let mut postponed = std::mem::take(&mut self.due);
        let mut queued = Vec::new();
        for target in inventory::targets_in(&app.state, checkout)? {
            let entry = app.config.provider(&target.provider);
            let Some(entry) =
                entry.filter(|entry| entry.syncs_on_save() && entry.claims(&target.project))
            else {
                continue;
            };
            let folder = names::to_text(
                target
                    .project
                    .strip_prefix(&checkout.top)?
                    .as_str()
                    .as_bytes(),
            );
            let delay = match changes.and_then(|changes| changes.within(&folder)) {
                Some(changes) => {
                    delay_for(app, entry, &target, &changes).unwrap_or(Some(Duration::ZERO))
                }
                None => Some(Duration::ZERO),
            };
            let due = match (postponed.remove(&target), delay) {
                // Any job would read the large file too. Only a user who asked for `onSave` wants that.
                (Some(_), Some(Duration::ZERO)) if entry.needs_watcher() => now,
                (Some(due), _) => due,
                (None, Some(delay)) => now + delay,
                (None, None) => continue,
            };
            if due > now {
                self.due.insert(target, due);
            } else if !follow::was_stopped(&app.state, &target)? {
                app.queue()
                    .request_job(&target, Trigger::Save, Extent::Changes)?;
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

    pub fn next_due(&self) -> Option<Instant> {
        self.due.values().min().copied()
    }
}

/// How long the job for these changes is to wait. None if they call for no job.
fn delay_for(
    app: &App,
    entry: &ProviderEntry,
    target: &Target,
    changes: &ChangedPaths,
) -> Result<Option<Duration>> {
    let ignore = entry.ignored_files(&target.project, app.state.dir())?;
    if !concerns(app, &ignore, target, changes)? {
        return Ok(None);
    }
    let mut sizes = Vec::new();
    for (path, _) in changes
        .listed_by_git
        .iter()
        .filter(|(path, _)| !ignore.ignores_file(path))
    {
        let file = target.project.as_std_path().join(names::to_path(path));
        sizes.push(file.symlink_metadata().map_or(0, |meta| meta.len()));
    }
    let has_small_file = sizes.iter().any(|size| *size < LARGE_FILE_BYTES);
    Ok(Some(if has_small_file && entry.needs_watcher() {
        Duration::ZERO
    } else {
        delay_for_sizes(&sizes)
    }))
}

fn delay_for_sizes(sizes: &[u64]) -> Duration {
    let large = sizes.iter().filter(|size| **size >= LARGE_FILE_BYTES);
    let bytes: u64 = large.map(|size| MAX_COUNTED_BYTES.min(*size)).sum();
    Duration::from_secs(bytes / BYTES_PER_SECOND_OF_DELAY)
}

/// Whether any of the changes is to a file that the provider gets, or that its index holds.
fn concerns(app: &App, ignore: &Ignore, target: &Target, changes: &ChangedPaths) -> Result<bool> {
    // Two backends that each keep their index in the checkout must not set each other off.
    let mut writers = Vec::new();
    for other in &app.config.providers {
        let indexes = other.index_paths(&target.project);
        let inside = indexes
            .iter()
            .filter_map(|index| index.strip_prefix(&target.project).ok()?.iter().next());
        for folder in inside {
            writers.push((
                format!("{folder}/"),
                other.ignored_files(&target.project, app.state.dir())?,
            ));
        }
    }
    let is_an_index = |path: &str| {
        writers
            .iter()
            .any(|(folder, its)| path.starts_with(folder) && its.ignores_file(path))
    };
    let is_wanted = |(path, shown): &(String, GitPathKind)| match shown {
        GitPathKind::Repository => !ignore.ignores_folder(path),
        GitPathKind::Untracked if ignore.leaves_out_untracked || is_an_index(path) => false,
        GitPathKind::Tracked | GitPathKind::Untracked => !ignore.ignores_file(path),
    };
    if changes.listed_by_git.iter().any(is_wanted) {
        return Ok(true);
    }
    let StoredBaseline::Usable(baseline) = app.slot(target).load_baseline()? else {
        return Ok(false);
    };
    for path in changes.touched.iter().filter(|path| !is_an_index(path)) {
        if baseline.snapshot.contains(path)?
            || !baseline.snapshot.paths(&format!("{path}/"))?.is_empty()
        {
            return Ok(true);
        }
    }
    Ok(false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_large_files_delay_a_job_and_in_proportion_to_their_size() {
        assert_eq!(delay_for_sizes(&[200_000; 50]), Duration::ZERO);
        assert_eq!(
            delay_for_sizes(&[100, 1_000_000, 27_000_000]),
            Duration::from_secs(280)
        );
        assert_eq!(delay_for_sizes(&[u64::MAX]), Duration::from_secs(671));
    }
}

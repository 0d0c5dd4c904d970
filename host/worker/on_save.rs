//! Turns the edits that a watcher has seen into jobs, for the providers that sync on save.
//!
//! The providers behind commands such as `search` and `def` sync on save by default. A provider
//! whose entry sets `onSave` to true does too, and its small files never wait for large ones.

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

/// A changed file of this size or more delays a job.
const LARGE_FILE_BYTES: u64 = 256 * 1024;
/// A job is delayed by one second for this many bytes of large files. Each index reads a changed
/// file whole, and this rate limits the cost of a log file that grows all day to about 1% of a
/// core.
const BYTES_PER_SECOND_OF_DELAY: u64 = 100_000;
/// A file counts as at most this size, since no built-in index reads a larger file.
const MAX_COUNTED_BYTES: u64 = 64 * 1024 * 1024;

/// Enqueues jobs for saved files, and delays the jobs that would read large files.
///
/// A delay does not make queries stale, since a query looks at the changed files itself.
#[derive(Default)]
pub struct SaveScheduler {
    /// When each delayed job is to be enqueued.
    due_times: BTreeMap<Target, Instant>,
}

impl SaveScheduler {
    /// Schedules a job for each of the checkout's indexes that `changes` affects. Enqueues the jobs
    /// that are due, and starts a process that runs them. `changes` is `None` if anything may have
    /// changed.
    ///
    /// Returns whether a job was enqueued for a provider that sets `onSave` to true. Such a job
    /// keeps the watcher from exiting as idle.
    pub fn enqueue(
        &mut self,
        app: &App,
        checkout: &Repository,
        changes: Option<&ChangedPaths>,
    ) -> Result<bool> {
        let now = Instant::now();
        let mut earlier_due_times = std::mem::take(&mut self.due_times);
        let mut has_enqueued_job = false;
        let mut has_enqueued_on_save_job = false;
        for target in inventory::targets_in(&app.state, checkout)? {
            let Some(entry) = app.config.provider(&target.provider) else {
                continue;
            };
            if !entry.syncs_on_save() || !entry.claims(&target.project) {
                continue;
            }

            let project_changes = changes_in_project(checkout, &target, changes)?;
            let delay = if let Some(project_changes) = &project_changes
                && let Ok(delay) = job_delay(app, entry, &target, project_changes)
            {
                delay
            } else {
                // The changes are unknown or cannot be examined, so the job runs at once.
                Some(Duration::ZERO)
            };
            let earlier_due_time = earlier_due_times.remove(&target);
            let Some(due_time) = choose_due_time(entry, earlier_due_time, delay, now) else {
                continue;
            };

            if due_time > now {
                self.due_times.insert(target, due_time);
                continue;
            }
            let has_user_stopped_syncing = follow::was_stopped(&app.state, &target)?;
            if !has_user_stopped_syncing {
                app.queue()
                    .request_job(&target, Trigger::Save, Extent::Changes)?;
                has_enqueued_job = true;
                has_enqueued_on_save_job |= entry.has_explicit_on_save();
            }
        }

        if !has_enqueued_job {
            return Ok(false);
        }
        // A drain is the process that runs the queued jobs. None is started if one is running.
        if let Some(drain_process) = detach::start_drain(&app.state, &checkout.top)? {
            detach::reap_in_background(drain_process);
        }
        Ok(has_enqueued_on_save_job)
    }

    /// Returns when `enqueue` must be called again, or `None` if no job is delayed.
    pub fn next_due_time(&self) -> Option<Instant> {
        self.due_times.values().min().copied()
    }
}

/// Returns when to enqueue a target's job, or `None` if the target needs no job.
///
/// `earlier_due_time` is set if a large file has already delayed a job. `delay` is what the latest
/// changes call for, and is `None` if they need no job.
fn choose_due_time(
    entry: &ProviderEntry,
    earlier_due_time: Option<Instant>,
    delay: Option<Duration>,
    now: Instant,
) -> Option<Instant> {
    let Some(earlier_due_time) = earlier_due_time else {
        return delay.map(|delay| now + delay);
    };
    if delay == Some(Duration::ZERO) && entry.has_explicit_on_save() {
        return Some(now);
    }
    // Even a small change waits for the delayed job, since any job would read the large file too.
    Some(earlier_due_time)
}

/// Returns the changes inside the target's project, with paths relative to the project. Returns
/// `None` if anything in the project may have changed.
fn changes_in_project(
    checkout: &Repository,
    target: &Target,
    checkout_changes: Option<&ChangedPaths>,
) -> Result<Option<ChangedPaths>> {
    let relative_project = target.project.strip_prefix(&checkout.top)?;
    let folder = names::to_text(relative_project.as_str().as_bytes());
    Ok(checkout_changes.and_then(|changes| changes.within(&folder)))
}

/// Returns how long to delay the job for these changes, or `None` if the changes need no job.
fn job_delay(
    app: &App,
    entry: &ProviderEntry,
    target: &Target,
    changes: &ChangedPaths,
) -> Result<Option<Duration>> {
    let ignore = entry.ignored_files(&target.project, app.state.dir())?;
    if !affects_index(app, &ignore, target, changes)? {
        return Ok(None);
    }

    let mut file_sizes = Vec::new();
    for (path, _kind) in &changes.listed_by_git {
        if ignore.ignores_file(path) {
            continue;
        }
        let file = target.project.as_std_path().join(names::to_path(path));
        let size = match file.symlink_metadata() {
            Ok(metadata) => metadata.len(),
            // A file that is gone or out of reach takes no time to read.
            Err(_) => 0,
        };
        file_sizes.push(size);
    }

    // With `onSave`, a small file is indexed at once, even if a large file has changed too.
    let has_small_file = file_sizes.iter().any(|size| *size < LARGE_FILE_BYTES);
    if has_small_file && entry.has_explicit_on_save() {
        return Ok(Some(Duration::ZERO));
    }
    Ok(Some(delay_for_sizes(&file_sizes)))
}

fn delay_for_sizes(file_sizes: &[u64]) -> Duration {
    let mut large_file_bytes = 0;
    for &size in file_sizes {
        if size >= LARGE_FILE_BYTES {
            large_file_bytes += size.min(MAX_COUNTED_BYTES);
        }
    }
    Duration::from_secs(large_file_bytes / BYTES_PER_SECOND_OF_DELAY)
}

/// Returns whether any of the changes is to a file that the provider would index, or has already
/// indexed.
fn affects_index(
    app: &App,
    ignore: &Ignore,
    target: &Target,
    changes: &ChangedPaths,
) -> Result<bool> {
    // A backend, such as an MCP server, may write its index into the checkout. Those writes must
    // not count as changes, or two such backends would trigger each other's jobs forever.
    let backend_folders = find_backend_folders(app, target)?;

    for (path, kind) in &changes.listed_by_git {
        let would_be_indexed = match kind {
            GitPathKind::Repository => !ignore.ignores_folder(path),
            GitPathKind::Tracked => !ignore.ignores_file(path),
            GitPathKind::Untracked => {
                !ignore.leaves_out_untracked
                    && !is_backend_index_file(&backend_folders, path)
                    && !ignore.ignores_file(path)
            }
        };
        if would_be_indexed {
            return Ok(true);
        }
    }

    // Git does not list a file that was deleted or is newly ignored, but the index may hold it.
    let StoredBaseline::Usable(baseline) = app.index_dir(target).load_baseline()? else {
        // Without a baseline, the index is not known to hold any file.
        return Ok(false);
    };
    for path in &changes.touched {
        if is_backend_index_file(&backend_folders, path) {
            continue;
        }
        if baseline.snapshot.contains(path)? {
            return Ok(true);
        }
        let indexed_files_below = baseline.snapshot.paths(&format!("{path}/"))?;
        if !indexed_files_below.is_empty() {
            return Ok(true);
        }
    }
    Ok(false)
}

/// A top-level folder of a project, in which a backend keeps its index.
struct BackendFolder {
    /// The folder's name, followed by a slash.
    prefix: String,
    /// The files that the backend's own provider ignores.
    ignore: Ignore,
}

/// Returns the folders of the target's project in which any provider's backend keeps its index.
fn find_backend_folders(app: &App, target: &Target) -> Result<Vec<BackendFolder>> {
    let mut backend_folders = Vec::new();
    for entry in &app.config.providers {
        for index_path in entry.index_paths(&target.project) {
            if let Ok(relative_path) = index_path.strip_prefix(&target.project)
                && let Some(first_component) = relative_path.iter().next()
            {
                backend_folders.push(BackendFolder {
                    prefix: format!("{first_component}/"),
                    ignore: entry.ignored_files(&target.project, app.state.dir())?,
                });
            }
        }
    }
    Ok(backend_folders)
}

/// Returns whether `path` lies in a backend's folder, and that backend's own provider ignores it.
fn is_backend_index_file(backend_folders: &[BackendFolder], path: &str) -> bool {
    backend_folders
        .iter()
        .any(|folder| path.starts_with(&folder.prefix) && folder.ignore.ignores_file(path))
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

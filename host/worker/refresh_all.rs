//! Opens the indexes of several projects for one question.
//!
//! The indexes are opened side by side. Their jobs run one at a time, since each uses every core, and may
//! use much memory.

use std::collections::BTreeMap;
use std::sync::mpsc;

use anyhow::Result;
use camino::Utf8Path;

use super::refresh::{EXPLAIN_WAIT_AFTER, OpenIndex, RefreshPolicy};
use super::{background, foreground};
use crate::app::App;
use crate::model::{Extent, Target};
use crate::view::ChangeCheck;
use crate::{events, formatting, parallel, paths};

/// Like `OpenIndex::open` for each of the `targets`. Starts no watcher.
///
/// A project that another process is indexing is not waited for, and neither is any job past the client's
/// deadline. Such an index is returned as it is.
pub fn open_all<'a>(
    app: &'a App,
    targets: &[Target],
    check: ChangeCheck,
    policy: RefreshPolicy,
) -> Result<Vec<Result<OpenIndex<'a>>>> {
    let Some(first_target) = targets.first() else {
        return Ok(Vec::new());
    };
    let is_state_usable = app.state.prepare().is_ok();
    // Otherwise each thread would compile the plugin. If this fails, so does the opening of each index.
    let _ = app
        .loader
        .load(app.config.require_provider(&first_target.provider)?);
    let open = |target: &Target| {
        let state_failure = if is_state_usable {
            None
        } else {
            app.state.prepare().err()
        };
        OpenIndex::open_as_it_is(app, target, check, policy, state_failure)
    };
    let mut indexes = parallel::map(targets.iter().collect(), open);

    // The smallest jobs go first, so that as many indexes as possible are ready at the deadline.
    let mut jobs = Vec::new();
    for (position, index) in indexes.iter().enumerate() {
        if let Ok(index) = index
            && index.should_run_job()
        {
            jobs.push(Job {
                position,
                target: index.view.target.clone(),
                change_count: index.view.diff.changes.len(),
                is_first_build: index.view.unusable_reason.is_some(),
            });
        }
    }
    jobs.sort_by_key(|job| job.change_count);
    let positions: Vec<usize> = jobs.iter().map(|job| job.position).collect();
    let mut failures = run_jobs(app, targets, jobs)?;

    let reopened = parallel::map(positions, |position| (position, open(&targets[position])));
    for (position, mut index) in reopened {
        if let Ok(index) = &mut index {
            index.view.job_failure = failures.remove(&position);
        }
        indexes[position] = index;
    }
    Ok(indexes)
}

struct Job {
    /// The position of `target` among those of the question.
    position: usize,
    target: Target,
    change_count: usize,
    is_first_build: bool,
}

/// Runs the jobs in order, and waits for them until the client's deadline. Returns the failures so far, by
/// the positions of their targets.
fn run_jobs(
    app: &App,
    targets: &[Target],
    jobs: Vec<Job>,
) -> Result<BTreeMap<usize, anyhow::Error>> {
    let Some(first_job) = jobs.first() else {
        return Ok(BTreeMap::new());
    };
    let projects: Vec<&Utf8Path> = targets
        .iter()
        .map(|target| target.project.as_path())
        .collect();
    let root = paths::common_ancestor(&projects);
    // `run_with_deadline` runs one thread for each target. The common folder stands in as that target, so that
    // a second question about these projects waits for the running jobs instead of starting them again.
    let whole_folder = Target::new(&root, &first_job.target.provider);
    let project_count = formatting::pluralize(jobs.len(), "project");

    let (failure_sender, failure_receiver) = mpsc::channel();
    let run_each = move |app: &App, _: &Target| {
        for job in jobs {
            let announce = || {
                if job.is_first_build {
                    app.events
                        .waiting(&format!("indexing {}", job.target.project));
                }
            };
            let result =
                foreground::sync_without_waiting(app, &job.target, Extent::Changes, announce);
            if let Err(failure) = result {
                // Sending fails if the client has stopped waiting.
                let _ = failure_sender.send((job.position, failure));
            }
        }
    };
    events::explain_if_slow(
        EXPLAIN_WAIT_AFTER,
        || {
            format!(
                "waiting for {} to index {project_count} in {root}",
                app.provider_label(&whole_folder.provider)
            )
        },
        || background::run_with_deadline(app, &whole_folder, run_each),
    )?;
    Ok(failure_receiver.try_iter().collect())
}

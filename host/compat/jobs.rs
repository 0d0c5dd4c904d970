//! Moves the jobs of release 0.5, the Node tool that this program replaces, into our queue.
//!
//! 0.5 stored each job as a `.job` file of `key=value` lines, in the folder `queue`, `processing`
//! or `failed`. A job names a project, but no provider.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use crate::config::Config;
use crate::git::Repository;
use crate::model::{Extent, Target, Trigger};
use crate::queue::{Job, JobRequest, ParkedJob, Queue};
use crate::state::{State, files};
use crate::{log, paths};

struct OldJob {
    project: Utf8PathBuf,
    request: JobRequest,
    attempts: u32,
    last_error: String,
    failed_at: Timestamp,
}

/// Queues or parks each job of 0.5, and deletes its file. A file that names no project is left in
/// place.
pub(super) fn migrate(state: &State, config: &Config, queue: Queue) -> Result<()> {
    for folder in ["queue", "processing", "failed"] {
        for file in files::list(&state.dir().join(folder), ".job")? {
            let bytes = files::read(&file)?.unwrap_or_default();
            let Some(job) = parse(&String::from_utf8_lossy(&bytes)) else {
                continue;
            };
            if folder == "failed" {
                park(job, config, queue)?;
            } else {
                enqueue(&job, config, queue)?;
            }
            files::remove(&file)?;
        }
    }
    Ok(())
}

/// Returns None if the text names no project. Any other value that is missing or damaged gets a
/// default.
fn parse(text: &str) -> Option<OldJob> {
    let project = value_of(text, "repo_path");
    if project.is_empty() {
        return None;
    }
    let trigger = match value_of(text, "hook") {
        "" => Trigger::default(),
        name => Trigger::from_name(name),
    };
    let extent = match value_of(text, "full") {
        "1" => Extent::Everything,
        _ => Extent::Changes,
    };
    // A number that does not fit in a `u16` counts as damaged.
    let attempts: u16 = value_of(text, "attempts").parse().unwrap_or(0);
    let last_error = match value_of(text, "last_error") {
        "" => "unknown error",
        error => error,
    };
    Some(OldJob {
        project: paths::resolve_symlinks(Utf8Path::new(project)),
        request: JobRequest::new(trigger, extent, time_of(text, "enqueued_at")),
        attempts: attempts.into(),
        last_error: log::clean(last_error),
        failed_at: time_of(text, "failed_at"),
    })
}

/// Returns the empty string if `text` has no line for `key`.
fn value_of<'a>(text: &'a str, key: &str) -> &'a str {
    for line in text.lines() {
        if let Some((line_key, value)) = line.split_once('=')
            && line_key == key
        {
            return value;
        }
    }
    ""
}

/// Returns the current time if the value of `key` is missing or damaged.
fn time_of(text: &str, key: &str) -> Timestamp {
    value_of(text, key).parse().unwrap_or(Timestamp::now())
}

fn enqueue(old: &OldJob, config: &Config, queue: Queue) -> Result<()> {
    for target in targets_of(&old.project, config) {
        let mut job = Job::new(&target, old.request.clone());
        job.attempts = old.attempts;
        queue.enqueue_job(job)?;
    }
    Ok(())
}

/// Stores a job that 0.5 gave up on as a parked job, which has used up its attempts.
fn park(old: OldJob, config: &Config, queue: Queue) -> Result<()> {
    // Only one provider gets the failure. Prefer the project's main provider, since 0.5 ran no
    // others alongside it.
    let targets = targets_of(&old.project, config);
    let main_target = targets.iter().find(|target| !is_alongside(target, config));
    let Some(target) = main_target.or(targets.first()) else {
        // No provider is configured, so the job is dropped.
        return Ok(());
    };
    queue.park(&ParkedJob {
        target: target.clone(),
        request: old.request,
        attempts: old.attempts,
        failed_at: old.failed_at,
        error: old.last_error,
        log: Vec::new(),
    })
}

/// Returns whether the target's provider runs in addition to a project's main provider.
fn is_alongside(target: &Target, config: &Config) -> bool {
    let entry = config.provider(&target.provider);
    entry.is_some_and(|entry| entry.alongside)
}

/// Returns a target (a project and a provider) for each provider that indexes `project`.
fn targets_of(project: &Utf8Path, config: &Config) -> Vec<Target> {
    let mut targets = Vec::new();
    if project.is_dir()
        && let Some(repository) = Repository::find(project)
    {
        targets = config.route(&repository, project);
    }
    // If there is none, use the first provider. Its job will be skipped, and the log will say why.
    if targets.is_empty()
        && let Some(entry) = config.providers.first()
    {
        targets.push(Target::new(project, &entry.name));
    }
    targets
}

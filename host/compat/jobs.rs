//! 0.5's queue: a file of `key=value` lines for each job, which names a project but no provider.

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::worker_lock;
use crate::config::Config;
use crate::git::Repository;
use crate::model::{Extent, Target, Trigger};
use crate::queue::{Job, JobRequest, ParkedJob, Queue};
use crate::state::lock::Lock;
use crate::state::{State, files};
use crate::{log, paths};

pub struct OldJob {
    pub project: Utf8PathBuf,
    pub request: JobRequest,
    pub attempts: u32,
    /// The error and its time, if the job is parked.
    pub failure: Option<(String, Timestamp)>,
    file: Utf8PathBuf,
}

pub fn all(state: &State) -> Result<Vec<OldJob>> {
    let mut jobs = Vec::new();
    for folder in ["queue", "processing", "failed"] {
        for file in files::list(&state.dir().join(folder), ".job")? {
            let text = files::read(&file)?.unwrap_or_default();
            jobs.extend(parse(
                &String::from_utf8_lossy(&text),
                file,
                folder == "failed",
            ));
        }
    }
    Ok(jobs)
}

fn parse(text: &str, file: Utf8PathBuf, is_parked: bool) -> Option<OldJob> {
    let value = |key: &str| {
        text.lines()
            .find_map(|line| line.strip_prefix(key)?.strip_prefix('='))
    };
    let time = |key| {
        value(key)
            .and_then(|time| time.parse().ok())
            .unwrap_or_else(Timestamp::now)
    };
    Some(OldJob {
        project: value("repo_path").filter(|path| !path.is_empty())?.into(),
        request: JobRequest::new(
            value("hook").map(Trigger::from_name).unwrap_or_default(),
            Extent::from(value("full") == Some("1")),
            time("enqueued_at"),
        ),
        attempts: value("attempts")
            .and_then(|count| count.parse::<u16>().ok())
            .unwrap_or(0)
            .into(),
        failure: is_parked.then(|| {
            (
                log::clean(value("last_error").unwrap_or("unknown error")),
                time("failed_at"),
            )
        }),
        file,
    })
}

/// Moves 0.5's jobs into our queue, unless its drain is still working on them.
pub fn adopt(state: &State, config: &Config, queue: Queue) -> Result<()> {
    if all(state)?.is_empty() || worker_lock::holder(state).is_some() {
        return Ok(());
    }
    let _lock = Lock::acquire(&state.lock_file("legacy"))?;
    for old in all(state)? {
        let project = paths::resolve_symlinks(&old.project);
        let repository = Repository::find(&project).filter(|_| project.is_dir());
        let mut targets = repository
            .map(|repository| config.route(&repository, &project))
            .unwrap_or_default();
        // A job that no provider claims is queued too, so that the log says why it was skipped.
        if targets.is_empty() {
            targets.extend(
                config
                    .providers
                    .first()
                    .map(|provider| Target::new(&project, &provider.name)),
            );
        }
        if let Some((error, failed_at)) = old.failure {
            // The failure belongs to the provider that 0.5 ran, and not to one alongside it.
            targets.sort_by_key(|target| {
                config
                    .provider(&target.provider)
                    .is_some_and(|entry| entry.alongside)
            });
            let Some(target) = targets.into_iter().next() else {
                continue;
            };
            queue.park(&ParkedJob {
                target,
                request: old.request,
                attempts: old.attempts,
                failed_at,
                error,
                log: Vec::new(),
            })?;
        } else {
            for target in targets {
                queue.enqueue_job(Job {
                    attempts: old.attempts,
                    ..Job::new(&target, old.request.clone())
                })?;
            }
        }
        files::remove(&old.file)?;
    }
    Ok(())
}

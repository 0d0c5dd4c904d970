//! What 0.5 left in the state folder: its job files, and the lock of a drain that may still run.

use std::time::{Duration, SystemTime};

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;
use rustix::process::Pid;

use super::{Job, MANUAL, Parked, Queue, Request};
use crate::config::Config;
use crate::git::Repository;
use crate::state::lock::Lock;
use crate::state::slot::Target;
use crate::state::{State, files};
use crate::{log, places};

pub struct OldJob {
    pub project: Utf8PathBuf,
    pub request: Request,
    pub attempts: u32,
    /// The error and its time, if the job is parked.
    pub failure: Option<(String, Timestamp)>,
    file: Utf8PathBuf,
}

pub fn jobs(state: &State) -> Result<Vec<OldJob>> {
    let mut jobs = Vec::new();
    for folder in ["queue", "processing", "failed"] {
        for file in files::list(&state.dir().join(folder), ".job")? {
            let text = files::read(&file)?.unwrap_or_default();
            jobs.extend(parse(&String::from_utf8_lossy(&text), file, folder == "failed"));
        }
    }
    Ok(jobs)
}

fn parse(text: &str, file: Utf8PathBuf, is_parked: bool) -> Option<OldJob> {
    let value = |key: &str| text.lines().find_map(|line| line.strip_prefix(key)?.strip_prefix('='));
    let time = |key| value(key).and_then(|time| time.parse().ok()).unwrap_or_else(Timestamp::now);
    Some(OldJob {
        project: value("repo_path").filter(|path| !path.is_empty())?.into(),
        request: Request::new(value("hook").unwrap_or(MANUAL), value("full") == Some("1"), time("enqueued_at")),
        attempts: value("attempts").and_then(|count| count.parse::<u16>().ok()).unwrap_or(0).into(),
        failure: is_parked.then(|| (log::clean(value("last_error").unwrap_or("unknown error")), time("failed_at"))),
        file,
    })
}

/// Moves 0.5's jobs into our queue, unless its drain is still working on them.
pub fn adopt(state: &State, config: &Config) -> Result<()> {
    if jobs(state)?.is_empty() || lock_holder(state).is_some() {
        return Ok(());
    }
    let _lock = Lock::wait(&state.lock_file("legacy"))?;
    let queue = Queue(state);
    for old in jobs(state)? {
        let project = places::real(&old.project);
        let repository = Repository::find(&project).filter(|_| project.is_dir());
        let mut targets = repository.map(|repository| config.route(&repository, &project)).unwrap_or_default();
        // A job that nobody claims is kept too, so that its end is logged and not silent.
        if targets.is_empty() {
            targets.extend(config.providers.first().map(|provider| Target::new(&project, &provider.name)));
        }
        if let Some((error, failed_at)) = old.failure {
            targets.sort_by_key(|target| config.provider(&target.provider).is_some_and(|entry| entry.alongside));
            let Some(target) = targets.into_iter().next() else { continue };
            queue.park(&Parked {
                target,
                request: old.request,
                attempts: old.attempts,
                failed_at,
                error,
                log: Vec::new(),
            })?;
        } else {
            for target in targets {
                queue.enqueue_job(Job { attempts: old.attempts, ..Job::new(&target, old.request.clone()) })?;
            }
        }
        files::remove(&old.file)?;
    }
    Ok(())
}

pub fn lock_dir(state: &State) -> Utf8PathBuf {
    state.dir().join("worker.lock")
}

/// The process id of the 0.5 drain that holds its lock, if one really does.
pub fn lock_holder(state: &State) -> Option<i32> {
    let pid_file = lock_dir(state).join("pid");
    let pid: i32 = std::fs::read_to_string(&pid_file).ok()?.trim().parse().ok().filter(|pid| *pid > 0)?;
    let is_alive = rustix::process::test_kill_process(Pid::from_raw(pid)?) != Err(rustix::io::Errno::SRCH);
    // A process younger than the lock only has a recycled id.
    let lock_age = SystemTime::now().duration_since(pid_file.metadata().ok()?.modified().ok()?).unwrap_or_default();
    (is_alive && process_age(pid).is_none_or(|age| age + Duration::from_secs(5) >= lock_age)).then_some(pid)
}

fn process_age(pid: i32) -> Option<Duration> {
    let output = std::process::Command::new("ps").args(["-o", "etime=", "-p", &pid.to_string()]).output().ok()?;
    let elapsed = String::from_utf8(output.stdout).ok()?;
    let parts = elapsed.trim().rsplit([':', '-']).zip([1, 60, 3600, 86_400]);
    parts.map(|(count, unit)| Some(Duration::from_secs(count.parse::<u64>().ok()? * unit))).sum()
}

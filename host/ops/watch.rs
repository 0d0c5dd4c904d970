//! Runs, starts and stops watchers, and says which checkouts are scanned instead, and why.

use std::collections::BTreeMap;
use std::time::Duration;

use anyhow::{Result, anyhow};
use camino::{Utf8Path, Utf8PathBuf};
use serde::Serialize;

use crate::app::App;
use crate::error::{problem, shell_quote};
use crate::git::Repository;
use crate::model::Target;
use crate::state::State;
use crate::track::inventory;
use crate::track::watch::{self, ChangeHandlerOutcome, ScanReason, WatcherPaths, WatcherStatus};
use crate::worker::on_save::SaveScheduler;
use crate::worker::{detach, watching};
use crate::{error, log};

const START_ATTEMPTS: usize = 3;

/// How one checkout's changes are found. `watch status --json` and `status --json` print this.
#[derive(Serialize)]
pub struct Tracking {
    pub path: Utf8PathBuf,
    #[serde(flatten)]
    pub method: Method,
}

#[derive(Serialize)]
#[serde(tag = "state", rename_all = "lowercase")]
pub enum Method {
    Watched {
        /// None if the watcher is in another PID namespace.
        pid: Option<i32>,
        folders: usize,
    },
    /// The watcher is setting its watches.
    Starting,
    Scanned {
        reason: String,
        #[serde(skip_serializing_if = "Option::is_none")]
        remedy: Option<String>,
        #[serde(skip)]
        concern: Concern,
    },
}

/// How much it matters that a checkout is scanned.
#[derive(Clone, Copy, PartialEq)]
pub enum Concern {
    /// The checkout needs no watcher.
    None,
    /// It would gain from one, and nothing has gone wrong.
    Slower,
    /// Its watcher has failed.
    Failure,
}

impl Method {
    fn scanned(ScanReason { reason, remedy }: ScanReason, concern: Concern) -> Self {
        Self::Scanned {
            reason,
            remedy,
            concern,
        }
    }

    /// What the post's own watcher says, or has left. None if it has nothing to say.
    fn at(post: &WatcherPaths, is_use: bool) -> Result<Option<Self>> {
        Ok(match post.request_status(is_use) {
            Some(Ok(WatcherStatus {
                pid,
                watched_folders,
            })) => Some(Self::Watched {
                pid,
                folders: watched_folders,
            }),
            Some(Err(obstacle)) => Some(Self::scanned(obstacle, Concern::Failure)),
            None if post.is_watcher_running() => Some(Self::Starting),
            None => post
                .read_record()?
                .and_then(|last| last.gave_up)
                .map(|why| Self::scanned(why, Concern::Failure)),
        })
    }
}

/// Runs the watcher's main loop in this process.
pub fn run(app: &App, top: &Utf8Path, max_unused: Duration) -> Result<()> {
    let mut saves = SaveScheduler::default();
    watch::run(
        &WatcherPaths::for_checkout(&app.state, top),
        max_unused,
        |changes| {
            let app = &app.reloaded_if_valid();
            let Some(checkout) =
                Repository::open(top).filter(|_| watching::why_disabled(&app.config).is_none())
            else {
                return ChangeHandlerOutcome {
                    should_exit: true,
                    ..ChangeHandlerOutcome::default()
                };
            };
            let counts_as_use = saves
                .enqueue(app, &checkout, changes)
                .unwrap_or_else(|failure| {
                    log::event(
                        "error",
                        format!(
                            "{top} — cannot sync on save: {}",
                            error::format_with_remedy(&failure)
                        ),
                    );
                    false
                });
            ChangeHandlerOutcome {
                should_exit: false,
                counts_as_use,
                call_again_at: saves.next_due_time(),
            }
        },
    )
}

/// Starts the checkout's watcher unless one runs, and waits until its watches are set.
pub fn start(app: &App, checkout: &Repository) -> Result<Tracking> {
    let path = checkout.top.clone();
    let refuse = |reason: String, remedy: Option<String>| {
        let message = format!("cannot watch {path}: {reason}");
        Err(remedy.map_or_else(|| anyhow!("{message}"), |remedy| problem(&message, remedy)))
    };
    if let Some(ScanReason { reason, remedy }) = watching::why_disabled(&app.config) {
        return refuse(reason, remedy);
    }
    let post = WatcherPaths::for_checkout(&app.state, &path);
    // A watcher that we can get no answer from is replaced.
    if let Some(Method::Scanned { .. }) = Method::at(&post, true)? {
        post.stop_watcher()?;
    }
    // A new watcher also ends at once if someone is clearing its post just then, so it gets several tries.
    for _ in 0..START_ATTEMPTS {
        let mut child = detach::start_watcher(&app.state, &path)?;
        loop {
            let has_ended = child.try_wait()?.is_some();
            match Method::at(&post, true)? {
                Some(Method::Scanned { reason, remedy, .. }) => return refuse(reason, remedy),
                Some(method @ Method::Watched { .. }) => return Ok(Tracking { path, method }),
                None if has_ended => break,
                Some(Method::Starting) | None => std::thread::sleep(Duration::from_millis(5)),
            }
        }
    }
    refuse(
        "its watcher ended at once".into(),
        Some("`codeindex-sync log` may say why".into()),
    )
}

/// Stops the watcher of one checkout or, given None, of all. Returns the checkouts that had one.
pub fn stop(state: &State, checkout: Option<&Repository>) -> Result<Vec<Utf8PathBuf>> {
    let posts = checkout.map_or_else(
        || WatcherPaths::list_all(state),
        |checkout| Ok(vec![WatcherPaths::for_checkout(state, &checkout.top)]),
    )?;
    posts
        .into_iter()
        .filter_map(|post| {
            post.stop_watcher()
                .map(|ran| ran.then_some(post.top))
                .transpose()
        })
        .collect()
}

/// Deletes what was left by watchers that were killed. The reason why one gave up stays while its checkout does.
pub fn sweep(state: &State) -> Result<()> {
    for post in WatcherPaths::list_all(state)? {
        if !post.top.is_dir()
            || post
                .read_record()?
                .is_none_or(|last| last.gave_up.is_none())
        {
            post.remove_leftover_files()?;
        }
    }
    Ok(())
}

/// Covers the wanted checkouts that have an index or a watcher.
pub fn status(app: &App, is_wanted: impl Fn(&Utf8Path) -> bool) -> Result<Vec<Tracking>> {
    let watched = WatcherPaths::list_all(&app.state)?
        .into_iter()
        .filter(|post| post.is_watcher_running() && post.top.is_dir());
    let mut checkouts =
        BTreeMap::<_, Vec<Target>>::from_iter(watched.map(|post| (post.top, Vec::new())));
    for target in inventory::all_targets(&app.state)?
        .into_iter()
        .filter(|target| target.project.is_dir())
    {
        if let Some(checkout) = Repository::find(&target.project) {
            checkouts.entry(checkout.top).or_default().push(target);
        }
    }
    let describe = |(path, targets): (Utf8PathBuf, Vec<_>)| {
        Ok(Tracking {
            method: method(app, &path, &targets)?,
            path,
        })
    };
    checkouts
        .into_iter()
        .filter(|(top, _)| is_wanted(top))
        .map(describe)
        .collect()
}

fn method(app: &App, top: &Utf8Path, targets: &[Target]) -> Result<Method> {
    let App { state, config, .. } = app;
    let is_worth_it = targets
        .iter()
        .any(|target| watching::is_worth_watching(state, config, target));
    let concern = if is_worth_it {
        Concern::Slower
    } else {
        Concern::None
    };
    if let Some(obstacle) = watching::why_disabled(config) {
        return Ok(Method::scanned(obstacle, concern));
    }
    let start = format!("run: codeindex-sync watch start {}", shell_quote(top));
    let not_started = || match is_worth_it {
        true => ScanReason::new(
            "no watcher runs; the next sync or search starts one",
            &start,
        ),
        false => ScanReason {
            reason: "it is small enough for that to be quick".into(),
            remedy: None,
        },
    };
    let obstacle = || watching::why_autostart_disabled(config).unwrap_or_else(not_started);
    Ok(Method::at(&WatcherPaths::for_checkout(state, top), false)?
        .unwrap_or_else(|| Method::scanned(obstacle(), concern)))
}

impl Tracking {
    /// One sentence, without the remedy.
    pub fn describe(&self) -> String {
        let path = &self.path;
        match &self.method {
            Method::Watched { pid, folders } => {
                let pid = pid.map(|pid| format!("pid {pid}, ")).unwrap_or_default();
                format!(
                    "{path} is watched ({pid}{})",
                    crate::formatting::pluralize(*folders, "folder")
                )
            }
            Method::Starting => format!("{path} is scanned until its watcher has started"),
            Method::Scanned { reason, .. } => format!("{path} is scanned: {reason}"),
        }
    }
}

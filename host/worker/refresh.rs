//! Opens an index for queries, and first runs the index's job if that is worth the time.
//!
//! A job that fails does not fail the query. The query's [`View`], which compares the index with
//! the project's files, then says what the index lacks.

use std::time::Duration;

use anyhow::{Result, bail};

use super::follow::{self, FollowScope};
use super::foreground::{self, Attempts};
use super::{background, watching};
use crate::app::App;
use crate::error::problem;
use crate::git::revision::Versions;
use crate::model::{Extent, Target, Trigger};
use crate::provider::Provider;
use crate::sandbox::PluginError;
use crate::track::WatcherReliance;
use crate::view::{ChangeCheck, View};
use crate::{events, log};

/// If there is no terminal for a progress bar, a job or a backend that takes this long gets a
/// message that explains the wait.
pub(super) const EXPLAIN_WAIT_AFTER: Duration = Duration::from_secs(10);

/// When a query runs its index's job.
#[derive(Clone, Copy, PartialEq)]
pub enum RefreshPolicy {
    Never,
    /// Only if there is no usable index, no other worker is building the index, and the index is
    /// not on a shared server. This suits a caller that can read the changed files quickly.
    IfUnusable,
    /// Whenever the index is behind and cheap to update. The query first waits for any running job.
    IfBehind,
}

/// The error for a client whose deadline does not leave time for the job that updates the index.
#[derive(Debug)]
pub struct StillIndexing(pub String);

impl std::fmt::Display for StillIndexing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StillIndexing {}

/// An index that is open for queries.
pub struct OpenIndex<'a> {
    pub provider: Provider,
    pub view: View,
    app: &'a App,
    check: ChangeCheck,
    policy: RefreshPolicy,
    /// Set once `replace_damaged` has run a rebuild, so that it does not rebuild in a loop.
    has_tried_rebuilding: bool,
    /// The paths that were passed to `add_untracked_files`.
    untracked_paths: Vec<String>,
    /// What was passed to `select_versions`.
    pub versions: Versions,
}

impl<'a> OpenIndex<'a> {
    /// Opens the target's index, runs its job if `policy` calls for that, and starts a watcher if
    /// the project should have one. If the state folder is unusable, the result has a view without
    /// an index.
    pub fn open(
        app: &'a App,
        target: &Target,
        check: ChangeCheck,
        policy: RefreshPolicy,
    ) -> Result<Self> {
        let state_failure = app.state.prepare().err();
        let is_state_usable = state_failure.is_none();
        let mut index = Self::open_as_it_is(app, target, check, policy, state_failure)?;
        if index.should_run_job() {
            index.run_job(Extent::Changes)?;
        }
        if is_state_usable {
            watching::start_if_wanted(&app.state, &app.config, target);
        }
        Ok(index)
    }

    /// Like `open`, but runs no job and starts no watcher. `state_failure` says why the state folder is
    /// unusable, if it is.
    pub(super) fn open_as_it_is(
        app: &'a App,
        target: &Target,
        check: ChangeCheck,
        mut policy: RefreshPolicy,
        state_failure: Option<anyhow::Error>,
    ) -> Result<Self> {
        let entry = app.config.require_provider(&target.provider)?;
        let view = match state_failure {
            None => View::open(app, target, check, WatcherReliance::Trust)?,
            Some(failure) => {
                // No job can run without the state folder.
                policy = RefreshPolicy::Never;
                let ignore = entry.ignored_files(&target.project, app.state.dir())?;
                let mut view = View::without_index(target, &ignore, "it cannot be opened")?;
                view.job_failure = Some(failure);
                view
            }
        };
        Ok(Self {
            provider: app.loader.load(entry)?,
            view,
            app,
            check,
            policy,
            has_tried_rebuilding: false,
            untracked_paths: Vec::new(),
            versions: Versions::default(),
        })
    }

    /// Calls `View::add_untracked_files` on the current view, and on each view that later replaces
    /// it.
    pub fn add_untracked_files(&mut self, requested_paths: &[String]) -> Result<()> {
        self.untracked_paths = requested_paths.to_vec();
        self.view.add_untracked_files(self.app, requested_paths)
    }

    /// Calls `View::select_versions` on the current view, and on each view that later replaces it.
    pub fn select_versions(&mut self, versions: &Versions) -> Result<()> {
        self.versions = versions.clone();
        self.view.select_versions(self.app, versions)
    }

    fn replace_view(&mut self, mut view: View) -> Result<()> {
        view.select_versions(self.app, &self.versions)?;
        view.add_untracked_files(self.app, &self.untracked_paths)?;
        self.view = view;
        Ok(())
    }

    /// Runs `query` on the index. The inner result is the query's own result, and the outer result
    /// is an error from dealing with a damaged index.
    ///
    /// If the query finds the index damaged, the index is rebuilt and the query runs again. If
    /// rebuilding is not allowed or does not help, the query runs on a view without an index.
    pub fn run_query<T>(
        &mut self,
        query: impl Fn(&Provider, &View) -> Result<T, PluginError>,
    ) -> Result<Result<T, PluginError>> {
        loop {
            // A view without an index is the last resort, so any result with it ends the loop.
            let has_index = self.view.unusable_reason.is_none();
            match explain_wait_for_backend(&self.provider, || query(&self.provider, &self.view)) {
                Err(PluginError::Damaged(reason)) if has_index => self.replace_damaged(&reason)?,
                result => return Ok(result),
            }
        }
    }

    /// Rebuilds an index that a query has found damaged. If that is not allowed, fails or has not helped
    /// before, switches to a view without an index.
    pub fn replace_damaged(&mut self, reason: &str) -> Result<()> {
        let target = self.view.target.clone();
        let message = format!(
            "{} — the index of {} is damaged: {reason}",
            target.project, target.provider
        );
        log::event("index", message);

        if self.may_run_job() && !self.has_tried_rebuilding {
            self.has_tried_rebuilding = true;
            let was_rebuilt = self.run_job(Extent::Everything)?;
            if was_rebuilt {
                return Ok(());
            }
        }

        let ignore = self.provider.ignored_files(&target.project)?;
        let mut view = View::without_index(&target, &ignore, "it is damaged")?;
        view.job_failure = self.view.job_failure.take();
        self.replace_view(view)
    }

    /// Returns whether the index needs its job before the first query.
    pub(super) fn should_run_job(&self) -> bool {
        if !self.may_run_job() {
            return false;
        }
        if self.policy == RefreshPolicy::IfBehind {
            return self.view.behind_reason.is_some();
        }
        // A server's index is not rebuilt for a query, since that may take hours, and the server
        // can still answer from the outdated index.
        let has_index_on_server = self.provider.runs_server() && !self.view.is_never_synced();
        self.view.unusable_reason.is_some() && !has_index_on_server
    }

    /// Returns whether the policy ever lets a query run this provider's job.
    fn may_run_job(&self) -> bool {
        match self.policy {
            RefreshPolicy::Never => false,
            RefreshPolicy::IfUnusable => {
                // A mere query must not put a project on a server that other users share.
                !self.provider.entry.backend.is_shared()
            }
            RefreshPolicy::IfBehind => self.provider.is_cheap_to_update(),
        }
    }

    /// Makes one attempt at the job, and returns whether that brought the index up to date. If it
    /// did, `self.view` is opened again. If the attempt fails, its error goes into
    /// `View::job_failure`.
    ///
    /// Under `IfBehind`, fails with [`StillIndexing`] if the client cannot wait for the job.
    fn run_job(&mut self, extent: Extent) -> Result<bool> {
        let app = self.app;
        let target = self.view.target.clone();
        let job = RefreshJob {
            policy: self.policy,
            extent,
            is_first_build: self.view.unusable_reason.is_some(),
        };
        let result_if_finished = events::explain_if_slow(
            EXPLAIN_WAIT_AFTER,
            || describe_wait(app, &target),
            || background::run_with_deadline(app, &target, move |app, target| job.run(app, target)),
        )?;

        let Some(job_result) = result_if_finished else {
            // The client cannot wait for the job to finish. That is no error under `IfUnusable`,
            // whose caller can read the files instead.
            if self.policy == RefreshPolicy::IfBehind {
                let progress = background::describe_job(app, &target)?;
                bail!(StillIndexing(format!(
                    "{} is still indexing {}: its job is {progress}",
                    target.provider, target.project
                )));
            }
            return Ok(false);
        };
        match job_result {
            Ok(is_up_to_date) => {
                if is_up_to_date {
                    self.reopen_view_after_job()?;
                }
                Ok(is_up_to_date)
            }
            Err(failure) => {
                self.view.job_failure = Some(failure);
                Ok(false)
            }
        }
    }

    /// Replaces the view with one of the updated index. Under `IfUnusable` the project is checked
    /// for changes again, and under `IfBehind` it is not.
    fn reopen_view_after_job(&mut self) -> Result<()> {
        let target = &self.view.target;
        if self.policy == RefreshPolicy::IfUnusable {
            let view = View::open(self.app, target, self.check, WatcherReliance::Trust)?;
            return self.replace_view(view);
        }

        // The job scanned the files after the query arrived, so a second scan would add nothing.
        let mut view = View::open(
            self.app,
            target,
            ChangeCheck::Nothing,
            WatcherReliance::Trust,
        )?;
        if !view.is_checked {
            // The new view has examined no file. But the job has just brought the index up to date,
            // and the previous view knows what the index leaves out.
            view.behind_reason = None;
            view.left_out_reason = self.view.left_out_reason.take();
        }
        self.replace_view(view)
    }
}

/// Runs `query`. If the provider calls a host or a server and that is slow, explains the wait to the user.
pub fn explain_wait_for_backend<T>(provider: &Provider, query: impl FnOnce() -> T) -> T {
    // "Cheap to update" means that the provider reaches no host and no server.
    let is_local_only = provider.is_cheap_to_update();
    if is_local_only {
        return query();
    }
    let name = provider.name();
    let describe = || format!("waiting for {name} to answer");
    events::explain_if_slow(EXPLAIN_WAIT_AFTER, describe, query)
}

/// A job that a query runs. It owns its data, because it may run on a thread that outlives the
/// query.
struct RefreshJob {
    policy: RefreshPolicy,
    extent: Extent,
    /// Whether there is no usable index to update.
    is_first_build: bool,
}

impl RefreshJob {
    /// Makes one attempt at the job, and has hooks and the timer keep the index up to date from now
    /// on. Returns true if the index is then up to date, and fails if the attempt fails.
    ///
    /// If another worker has taken the job, `IfUnusable` returns false, and `IfBehind` waits for
    /// that worker. No job runs under `Never`.
    fn run(&self, app: &App, target: &Target) -> Result<bool> {
        if self.policy == RefreshPolicy::IfUnusable {
            return foreground::sync_without_waiting(app, target, self.extent, || {
                self.announce(app, target)
            });
        }

        follow::start(&app.state, target, FollowScope::OneProvider)?;
        app.queue()
            .request_job(target, Trigger::User, self.extent)?;
        self.announce(app, target);
        let outcome = foreground::run(app, target, Attempts::One)?;

        if let Some(reason) = foreground::why_behind(app, target, outcome)? {
            let project = &target.project;
            let provider = app.provider_label(&target.provider);
            let message = format!("{provider} could not index {project}: {reason}");
            return Err(problem(message, "`codeindex-sync log` has the details"));
        }
        Ok(true)
    }

    /// Tells the user that a whole index is about to be built. An update is not announced.
    fn announce(&self, app: &App, target: &Target) {
        let project = &target.project;
        let provider = app.provider_label(&target.provider);
        // A query asks for a full job only after it has found the index damaged.
        if self.extent.is_full() {
            let message =
                format!("the index of {project} for {provider} is damaged; rebuilding it");
            app.events.warning(&message);
        } else if self.is_first_build {
            app.events.waiting(&format!("indexing {project}"));
        }
    }
}

/// Returns the message that explains a long wait for the target's job.
fn describe_wait(app: &App, target: &Target) -> String {
    let project = &target.project;
    let provider = app.provider_label(&target.provider);
    match background::describe_job(app, target) {
        Ok(progress) => format!("waiting for {provider} to index {project}: its job is {progress}"),
        Err(_) => format!("waiting for {provider} to index {project}"),
    }
}

//! Opens a view for a question, and first runs the index's job where that is worth it. A job that
//! fails does not fail the question: the view then says how the index falls short.

use std::time::Duration;

use anyhow::{Result, bail};

use super::follow::{self, Following};
use super::foreground::{self, Attempts};
use super::{patience, watching};
use crate::app::App;
use crate::error::problem;
use crate::model::{Extent, Target, Trigger};
use crate::provider::Provider;
use crate::sandbox::PluginError;
use crate::track::WatcherReliance;
use crate::view::{Check, View};
use crate::{events, log};

/// How long a job or a backend may work in silence, where there is no terminal for a progress bar.
const EXPLAIN_AFTER: Duration = Duration::from_secs(10);

/// When a question runs its index's job.
#[derive(Clone, Copy, PartialEq)]
pub enum Refresh {
    Never,
    /// Only if there is no usable index, and nobody else is at work on it. This is for a caller that
    /// can read the changed files quickly.
    IfUnusable,
    /// Whenever the index is behind and cheap to update, after any job that is running.
    IfBehind,
}

/// The asker could wait no longer for the job that brings the index up to date.
#[derive(Debug)]
pub struct StillIndexing(String);

impl std::fmt::Display for StillIndexing {
    fn fmt(&self, f: &mut std::fmt::Formatter) -> std::fmt::Result {
        f.write_str(&self.0)
    }
}

impl std::error::Error for StillIndexing {}

/// An index that is open for questions.
pub struct OpenIndex<'a> {
    pub provider: Provider,
    pub view: View,
    app: &'a App,
    check: Check,
    refresh: Refresh,
    /// See `View::read_untracked`.
    untracked_paths: Vec<String>,
}

impl<'a> OpenIndex<'a> {
    /// The state folder need not be usable.
    pub fn open(app: &'a App, target: &Target, check: Check, refresh: Refresh) -> Result<Self> {
        let entry = app.config.require_provider(&target.provider)?;
        if let Err(failure) = app.state.prepare() {
            let provider = app.loader.load(entry)?;
            let mut view = View::without_index(
                target,
                &provider.ignored_files(&target.project)?,
                "it cannot be opened",
            )?;
            view.job_failure = Some(failure);
            return Ok(Self {
                provider,
                view,
                app,
                check,
                refresh: Refresh::Never,
                untracked_paths: Vec::new(),
            });
        }
        let view = View::open(app, target, check, WatcherReliance::Trust)?;
        let mut index = Self {
            provider: app.loader.load(entry)?,
            view,
            app,
            check,
            refresh,
            untracked_paths: Vec::new(),
        };
        if index.wants_job() {
            index.run_job(Extent::Changes)?;
        }
        watching::start_if_wanted(&app.state, &app.config, target);
        Ok(index)
    }

    /// Calls `View::read_untracked`, now and for each view that takes this one's place.
    pub fn read_untracked(&mut self, wanted: &[String]) -> Result<()> {
        self.untracked_paths = wanted.to_vec();
        self.view.read_untracked(self.app, wanted)
    }

    fn replace_view(&mut self, mut view: View) -> Result<()> {
        view.read_untracked(self.app, &self.untracked_paths)?;
        self.view = view;
        Ok(())
    }

    /// Puts a question to the provider. If that finds the index damaged, the index is rebuilt or else
    /// set aside, and the question is put again.
    pub fn ask<T>(
        &mut self,
        question: impl Fn(&Provider, &View) -> Result<T, PluginError>,
    ) -> Result<Result<T, PluginError>> {
        let Target {
            project,
            provider: name,
        } = self.view.target.clone();
        let mut may_rebuild = self.may_rebuild();
        loop {
            let reason = match self.ask_once(&question) {
                Err(PluginError::Damaged(reason)) if self.view.unusable.is_none() => reason,
                answer => return Ok(answer),
            };
            log::event(
                "index",
                format!("{project} — the index of {name} is damaged: {reason}"),
            );
            if may_rebuild {
                may_rebuild = false;
                if self.run_job(Extent::Everything)? {
                    continue;
                }
            }
            let mut view = View::without_index(
                &self.view.target,
                &self.provider.ignored_files(&project)?,
                "it is damaged",
            )?;
            view.job_failure = self.view.job_failure.take();
            self.replace_view(view)?;
        }
    }

    fn ask_once<T>(&self, question: impl Fn(&Provider, &View) -> T) -> T {
        if self.provider.is_cheap_to_update() {
            return question(&self.provider, &self.view);
        }
        let name = self.provider.name();
        let describe = || format!("waiting for {name} to answer");
        events::explain_if_slow(EXPLAIN_AFTER, describe, || {
            question(&self.provider, &self.view)
        })
    }

    fn wants_job(&self) -> bool {
        if !self.may_rebuild() {
            return false;
        }
        if self.refresh == Refresh::IfBehind {
            return self.view.behind.is_some();
        }
        // An outdated index of a server still answers, and rebuilding it may take hours.
        let is_costly = self.provider.runs_server() && !self.view.is_never_synced();
        self.view.unusable.is_some() && !is_costly
    }

    fn may_rebuild(&self) -> bool {
        match self.refresh {
            Refresh::Never => false,
            // A mere question must not put a project on a team's server.
            Refresh::IfUnusable => !self.provider.entry.backend.is_http(),
            Refresh::IfBehind => self.provider.is_cheap_to_update(),
        }
    }

    /// Makes one attempt at the job, and returns whether that brought the index up to date.
    fn run_job(&mut self, extent: Extent) -> Result<bool> {
        let app = self.app;
        let target = self.view.target.clone();
        let Target {
            project,
            provider: name,
        } = &target;
        let is_first = self.view.unusable.is_some();
        let announce = move |app: &App, target: &Target| announce(app, target, extent, is_first);
        let refresh = self.refresh;
        let job = move |app: &App, target: &Target| match refresh {
            Refresh::IfBehind => {
                follow::start(&app.state, target, Following::OneProvider)?;
                app.queue().request_job(target, Trigger::User, extent)?;
                announce(app, target);
                run_after_others(app, target).map(|()| true)
            }
            _ => foreground::try_now(app, target, extent, || announce(app, target)),
        };
        let describe = || match patience::describe_job(app, &target) {
            Ok(job) => format!("waiting for {name} to index {project}: its job is {job}"),
            Err(_) => format!("waiting for {name} to index {project}"),
        };

        match events::explain_if_slow(EXPLAIN_AFTER, describe, || {
            patience::wait_for(app, &target, job)
        })? {
            Some(Ok(true)) => {
                self.reopen_after_job()?;
                Ok(true)
            }
            Some(Err(failure)) => {
                self.view.job_failure = Some(failure);
                Ok(false)
            }
            None if refresh == Refresh::IfBehind => {
                let job = patience::describe_job(app, &target)?;
                bail!(StillIndexing(format!(
                    "{name} is still indexing {project}: its job is {job}"
                )));
            }
            Some(Ok(false)) | None => Ok(false),
        }
    }

    fn reopen_after_job(&mut self) -> Result<()> {
        let target = &self.view.target;
        if self.refresh != Refresh::IfBehind {
            return self.replace_view(View::open(
                self.app,
                target,
                self.check,
                WatcherReliance::Trust,
            )?);
        }
        // The job looked at the files after the question was asked, so a second look would add nothing.
        let mut view = View::open(self.app, target, Check::Nothing, WatcherReliance::Trust)?;
        if !view.is_checked {
            view.behind = None;
            view.left_out = self.view.left_out.take();
        }
        self.replace_view(view)
    }
}

fn announce(app: &App, target: &Target, extent: Extent, is_first: bool) {
    let Target { project, provider } = target;
    if extent.is_full() {
        app.events.warning(&format!(
            "the index of {project} in {provider} is damaged; rebuilding it"
        ));
    } else if is_first {
        app.events.waiting(&format!("indexing {project}"));
    }
}

/// Runs the queued job once any other has ended. It fails unless the index is then up to date.
fn run_after_others(app: &App, target: &Target) -> Result<()> {
    let outcome = foreground::run(app, target, Attempts::One)?;
    match foreground::why_behind(app, target, outcome)? {
        Some(reason) => Err(problem(
            format!(
                "{} could not index {}: {reason}",
                target.provider, target.project
            ),
            "`codeindex-sync log` has the details",
        )),
        None => Ok(()),
    }
}

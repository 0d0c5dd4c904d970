//! Whether each index is fresh, and what the worker is doing. `status --json` prints these types.

mod check;
mod queue;

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::folder::known_repositories;
use super::watch::{self, Tracking};
use crate::app::App;
use crate::hooks::per_ref;
use crate::model::Target;
use crate::state::{State, leftovers};
use crate::track::{FailedRemoval, JobProgress, WatcherReliance, inventory};
use crate::view::{ChangeCheck, View};
use crate::{error, log};
pub use queue::{JobSummary, QueueStatus, Worker};

#[derive(Serialize)]
pub struct Report {
    #[serde(flatten)]
    pub work: QueueStatus,
    pub projects: Vec<IndexSummary>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<Tracking>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<Warning>,
}

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexSummary {
    pub path: Utf8PathBuf,
    pub provider: String,
    pub state: Freshness,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed_at: Option<Time>,
    /// Why the index is stale, or its job has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How much of its running job is done, if the plugin tells.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u8>,
    /// An attempt to remove the index has failed.
    #[serde(skip)]
    pub awaits_removal: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Fresh,
    Stale,
    Running,
    Failed,
}

/// Something wrong that needs more words than an index's row has room for, or that has no row.
#[derive(Serialize)]
pub struct Warning {
    pub message: String,
    pub remedy: String,
}

/// A time that is written to JSON in whole seconds.
#[derive(Clone, Copy)]
pub struct Time(pub Timestamp);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

/// Covers every project, and warns of other people's hooks that ours keep from running. If an error
/// stops it, such as there being no `app`, it returns that error beside what it found until then.
pub fn run(state: &State, app: Result<App>) -> Result<(Report, Result<()>)> {
    let mut report = Report::of_queue(state)?;
    let end = app.and_then(|app| {
        report.add_projects(&app, |_| true)?;
        report.checkouts = watch::status(&app, |_| true)?;
        for repository in known_repositories(&app)? {
            // If git fails here, the project's own row says so.
            let hooks = per_ref::find_shadowed_hooks(&repository).unwrap_or_default();
            report
                .warnings
                .extend(hooks.into_iter().map(|hook| Warning {
                    message: hook.cause,
                    remedy: hook.remedy,
                }));
        }
        Ok(())
    });
    Ok((report, end))
}

/// Compares the indexes of the wanted projects with their files.
pub fn of_projects(app: &App, is_wanted: impl Fn(&Utf8Path) -> bool) -> Result<Report> {
    let mut report = Report::of_queue(&app.state)?;
    report.add_projects(app, is_wanted).map(|()| report)
}

impl Report {
    fn of_queue(state: &State) -> Result<Self> {
        Ok(Self {
            work: QueueStatus::of(state)?,
            projects: Vec::new(),
            checkouts: Vec::new(),
            warnings: Vec::new(),
        })
    }

    fn add_projects(&mut self, app: &App, is_wanted: impl Fn(&Utf8Path) -> bool) -> Result<()> {
        let mut targets = BTreeSet::from_iter(inventory::all_targets(&app.state)?);
        targets.extend(
            self.work
                .queue
                .iter()
                .chain(&self.work.parked)
                .filter_map(JobSummary::target),
        );
        for target in targets
            .into_iter()
            .filter(|target| is_wanted(&target.project))
        {
            self.add_index(app, target)?;
        }
        for entry in &app.config.providers {
            // Such a provider may have no index yet, and so no row.
            if let Err(failure) = app.loader.check_installed(entry) {
                self.warnings.push(Warning {
                    message: format!("{} cannot run: {failure:#}", entry.name),
                    remedy: error::remedy(&failure)
                        .unwrap_or("run: codeindex-sync doctor")
                        .into(),
                });
            }
        }
        self.warnings.extend(
            leftovers::list_damaged_files(&app.state)?
                .into_iter()
                .map(|file| Warning {
                    message: format!(
                        "A damaged file was set aside as {file}, so some work may have been lost"
                    ),
                    remedy: "run: codeindex-sync sync --all".into(),
                }),
        );
        Ok(())
    }

    /// Adds the target's row. A target whose provider is no longer configured, or no longer claims
    /// the project, gets none.
    fn add_index(&mut self, app: &App, target: Target) -> Result<()> {
        let Target { project, provider } = &target;
        let Some(entry) = app.config.provider(provider) else {
            return Ok(());
        };
        let slot = app.index_dir(&target);
        let failed_removal = slot.load_failed_removal()?;
        if project.is_dir() && !entry.claims(project) && failed_removal.is_none() {
            return Ok(());
        }
        let is_for_target = |job: &&JobSummary| job.target().as_ref() == Some(&target);
        let record = slot.load_record()?;
        let (state, reason) = if self
            .work
            .queue
            .iter()
            .find(is_for_target)
            .is_some_and(|job| job.running)
        {
            (Freshness::Running, None)
        } else if let Some(parked) = self.work.parked.iter().find(is_for_target) {
            // An older release may have stored it with a secret that only we know to redact.
            (Freshness::Failed, parked.error.as_deref().map(log::clean))
        } else if let Some(FailedRemoval { error, .. }) = &failed_removal {
            self.warnings.push(Warning {
                message: format!(
                    "The index of {project} in {provider} could not be removed: {error}"
                ),
                remedy: "fix the cause, then run: codeindex-sync cleanup --apply".into(),
            });
            (Freshness::Failed, Some("it could not be removed".into()))
        } else if !project.is_dir() {
            (Freshness::Stale, Some("its folder is missing".into()))
        } else {
            match View::open(
                app,
                &target,
                ChangeCheck::Content,
                WatcherReliance::TrustInBackground,
            )
            .map(View::into_stale_reason)
            {
                Ok(None) => (Freshness::Fresh, None),
                Ok(reason) => (Freshness::Stale, reason),
                Err(failure) => (
                    Freshness::Failed,
                    Some(log::clean(&error::format_with_remedy(&failure))),
                ),
            }
        };
        self.projects.push(IndexSummary {
            path: target.project,
            provider: target.provider,
            state,
            indexed_at: record.as_ref().map(|record| Time(record.indexed_at)),
            commit: record.and_then(|record| record.head),
            reason,
            percent: slot.job_progress().map(JobProgress::percent),
            awaits_removal: failed_removal.is_some(),
        });
        Ok(())
    }
}

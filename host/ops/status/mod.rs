//! The `status` command: whether each index is fresh, and what the worker is doing.
//!
//! `status --json` prints these types, so their serialized names and the order of their fields are
//! public.

mod overview;
mod queue;

use std::collections::BTreeSet;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;
use serde::{Serialize, Serializer};

use super::folder::known_repositories;
use super::watch::{self, CheckoutTracking};
use super::{Folder, sync};
use crate::app::App;
use crate::hooks::per_ref;
use crate::model::Target;
use crate::state::{State, leftovers};
use crate::track::{FailedRemoval, JobProgress, WatcherReliance, inventory};
use crate::view::{ChangeCheck, View};
use crate::{error, log};
pub use overview::{Health, Overview};
pub use queue::{JobSummary, QueueStatus, WorkerStatus};

/// Everything that `status` shows.
#[derive(Serialize)]
pub struct StatusReport {
    #[serde(flatten)]
    pub queue_status: QueueStatus,
    /// The rows of the table: one for each pair of project and provider.
    pub projects: Vec<IndexSummary>,
    /// Whether each checkout is watched or scanned.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checkouts: Vec<CheckoutTracking>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<StatusWarning>,
}

/// The state of one provider's index of one project.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct IndexSummary {
    /// The project's folder.
    pub path: Utf8PathBuf,
    pub provider: String,
    pub state: Freshness,
    /// The commit that was checked out when the project was last indexed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub commit: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub indexed_at: Option<JsonTimestamp>,
    /// Why the index is stale or has failed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reason: Option<String>,
    /// How much of the running job is done, if the plugin reports its progress.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub percent: Option<u8>,
    /// An attempt to remove the index has failed.
    #[serde(skip)]
    pub has_failed_removal: bool,
    /// Whether answers are current even while the index is stale.
    #[serde(skip)]
    pub catches_up_when_asked: bool,
}

/// Whether an index matches its project's files.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Freshness {
    Fresh,
    Stale,
    /// A job is updating the index.
    Running,
    /// The index's job is parked (has no attempts left), or the index could not be removed or
    /// opened.
    Failed,
}

/// A problem that is too long for an index's row in the table, or that belongs to no row.
#[derive(Serialize)]
pub struct StatusWarning {
    pub message: String,
    pub remedy: String,
}

/// A timestamp that is written to JSON without fractions of a second.
#[derive(Clone, Copy)]
pub struct JsonTimestamp(pub Timestamp);

impl Serialize for JsonTimestamp {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(&format_args!("{:.0}", self.0))
    }
}

/// Returns the status of all projects, and a result that says whether the report is complete.
///
/// The call itself fails only if the queue cannot be read, which needs no config. Any other error,
/// including the one in `app_or_error`, is returned together with the partial report.
pub fn run(state: &State, app_or_error: Result<App>) -> Result<(StatusReport, Result<()>)> {
    let mut report = StatusReport::with_queue_only(state)?;
    let completion = match app_or_error {
        Ok(app) => report.add_everything(&app),
        Err(failure) => Err(failure),
    };
    Ok((report, completion))
}

/// Returns the status of the queue, and of the indexes of the projects that `includes_project`
/// accepts. Watchers and hooks are not checked.
pub fn for_projects(
    app: &App,
    includes_project: impl Fn(&Utf8Path) -> bool,
) -> Result<StatusReport> {
    let mut report = StatusReport::with_queue_only(&app.state)?;
    report.add_projects(app, includes_project)?;
    Ok(report)
}

/// A filter that accepts every project or checkout.
fn include_all(_folder: &Utf8Path) -> bool {
    true
}

impl StatusReport {
    /// Returns the problems that make `status --check` fail in `folder`: a line for each index that
    /// `sync` would update there and that is missing or behind.
    ///
    /// It is also a problem if no configured provider claims `folder`, so that an empty result
    /// never means that nothing was checked.
    pub fn freshness_problems(&self, app: &App, folder: &Folder) -> Result<Vec<String>> {
        let every_provider = None;
        let targets = sync::select_targets(app, folder, every_provider)?;
        // `targets` cannot show this, since it also has built-in providers that are not configured.
        let is_unclaimed = folder.targets(&app.config).is_empty();
        if is_unclaimed {
            return Ok(vec![format!("no provider claims {}", folder.checkout.top)]);
        }

        let mut problems = Vec::new();
        for target in &targets {
            if let Some(reason) = self.reason_not_fresh(target) {
                problems.push(format!(
                    "the index of {} in {} is not fresh: {reason}",
                    target.project, target.provider
                ));
            }
        }
        // If the config file is missing, the indexes of its providers have not been checked.
        if let Some(warning) = &app.config.missing_file_warning {
            problems.push(warning.message.clone());
        }
        Ok(problems)
    }

    /// Returns why the target's index is not fresh, or `None` if it is fresh.
    fn reason_not_fresh(&self, target: &Target) -> Option<&str> {
        let summary = self
            .projects
            .iter()
            .find(|index| index.path == target.project && index.provider == target.provider);
        let Some(summary) = summary else {
            return Some("it has not been synced yet");
        };
        if summary.state == Freshness::Fresh {
            return None;
        }
        match &summary.reason {
            Some(reason) => Some(reason.as_str()),
            None => Some("its job has not finished"),
        }
    }

    fn with_queue_only(state: &State) -> Result<Self> {
        Ok(Self {
            queue_status: QueueStatus::load(state)?,
            projects: Vec::new(),
            checkouts: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Adds all projects and checkouts. Also warns about each of the user's own git hooks that does
    /// not run because `core.hooksPath` names our hooks.
    fn add_everything(&mut self, app: &App) -> Result<()> {
        self.add_projects(app, include_all)?;
        self.checkouts = watch::status(app, include_all)?;

        for repository in known_repositories(app)? {
            // A failure of git is ignored here, because the project's own row shows the error.
            let shadowed_hooks = per_ref::find_shadowed_hooks(&repository).unwrap_or_default();
            for hook in shadowed_hooks {
                self.warnings.push(StatusWarning {
                    message: hook.cause,
                    remedy: hook.remedy,
                });
            }
        }
        Ok(())
    }

    /// Adds a row for each target (a pair of project and provider) that has an index or a job, if
    /// its project is included. Also warns about missing plugins and damaged state files.
    fn add_projects(
        &mut self,
        app: &App,
        includes_project: impl Fn(&Utf8Path) -> bool,
    ) -> Result<()> {
        let mut targets: BTreeSet<Target> = BTreeSet::new();
        targets.extend(inventory::all_targets(&app.state)?);
        targets.extend(self.queue_status.job_targets());
        for target in targets {
            if includes_project(&target.project) {
                self.add_index(app, target)?;
            }
        }

        self.warn_about_missing_plugins(app);
        self.warn_about_damaged_files(&app.state)
    }

    /// Adds a warning for each provider whose plugin is not installed. Such a provider may have no
    /// index yet, and then has no row that could show the problem.
    fn warn_about_missing_plugins(&mut self, app: &App) {
        for entry in &app.config.providers {
            if let Err(failure) = app.loader.check_installed(entry) {
                let remedy = error::remedy(&failure).unwrap_or("run: codeindex-sync doctor");
                self.warnings.push(StatusWarning {
                    message: format!("{} cannot run: {failure:#}", entry.name),
                    remedy: remedy.into(),
                });
            }
        }
    }

    fn warn_about_damaged_files(&mut self, state: &State) -> Result<()> {
        for file in leftovers::list_damaged_files(state)? {
            self.warnings.push(StatusWarning {
                message: format!(
                    "A damaged file was set aside as {file}, so some work may have been lost"
                ),
                remedy: "run: codeindex-sync sync --all".into(),
            });
        }
        Ok(())
    }

    /// Adds the target's row. A target gets no row if its provider is no longer configured. It also
    /// gets none if the provider no longer claims the project, unless removing the index has
    /// failed.
    fn add_index(&mut self, app: &App, target: Target) -> Result<()> {
        let Some(entry) = app.config.provider(&target.provider) else {
            return Ok(());
        };
        let index_dir = app.index_dir(&target);
        let failed_removal = index_dir.load_failed_removal()?;
        // A deleted project has lost its marker file too, but keeps its row.
        let is_no_longer_claimed = target.project.is_dir() && !entry.claims(&target.project);
        if is_no_longer_claimed && failed_removal.is_none() {
            return Ok(());
        }

        let record = index_dir.load_record()?;
        let (freshness, reason) = self.check_freshness(app, &target, failed_removal.as_ref());
        let mut summary = IndexSummary {
            catches_up_when_asked: target.project.is_dir() && app.catches_up_when_asked(entry),
            path: target.project,
            provider: target.provider,
            state: freshness,
            commit: None,
            indexed_at: None,
            reason,
            percent: index_dir.job_progress().map(JobProgress::percent),
            has_failed_removal: failed_removal.is_some(),
        };
        if let Some(record) = record {
            summary.commit = record.head;
            summary.indexed_at = Some(JsonTimestamp(record.indexed_at));
        }
        self.projects.push(summary);
        Ok(())
    }

    /// Returns the freshness of the target's index, and the reason if the index is stale or has
    /// failed. If the reason is a failed removal, this also adds a warning with the full error.
    fn check_freshness(
        &mut self,
        app: &App,
        target: &Target,
        failed_removal: Option<&FailedRemoval>,
    ) -> (Freshness, Option<String>) {
        if self.queue_status.has_running_job(target) {
            return (Freshness::Running, None);
        }
        if let Some(parked_job) = self.queue_status.parked_job(target) {
            // Redact the error again, because an older release may have stored it with a secret.
            let reason = parked_job.error.as_deref().map(log::clean);
            return (Freshness::Failed, reason);
        }
        if let Some(failed_removal) = failed_removal {
            self.warnings.push(StatusWarning {
                message: format!(
                    "The index of {} in {} could not be removed: {}",
                    target.project, target.provider, failed_removal.error
                ),
                remedy: "fix the cause, then run: codeindex-sync cleanup --apply".into(),
            });
            return (Freshness::Failed, Some("it could not be removed".into()));
        }
        if !target.project.is_dir() {
            return (Freshness::Stale, Some("its folder is missing".into()));
        }

        // Unlike `Trust`, this does not restart the watcher's idle timeout, so `status` does not
        // keep an unused watcher running.
        let reliance = WatcherReliance::TrustInBackground;
        match View::open(app, target, ChangeCheck::Content, reliance) {
            Ok(view) => match view.into_stale_reason() {
                Some(reason) => (Freshness::Stale, Some(reason)),
                None => (Freshness::Fresh, None),
            },
            Err(failure) => {
                let reason = log::clean(&error::format_with_remedy(&failure));
                (Freshness::Failed, Some(reason))
            }
        }
    }
}

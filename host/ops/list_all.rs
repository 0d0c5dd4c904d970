//! The `list --all` operation, which asks each provider for all the projects that it has indexed.

use std::cmp::Reverse;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use jiff::Timestamp;

use super::status::{JobSummary, QueueStatus};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::paths;
use crate::sandbox::{IndexedProject, PluginError};
use crate::track::inventory;

/// The options of `run`.
pub struct ListAllRequest {
    /// Whether to leave out the projects that are `ProjectCondition::Ok`.
    pub only_needing_attention: bool,
    pub order: SortBy,
}

/// The order of the rows. Rows that tie are ordered by path.
#[derive(Clone, Copy)]
pub enum SortBy {
    Path,
    /// By the name of the project's folder, ignoring case.
    Name,
    /// By the time of the last indexing. Rows without a time come last.
    NewestFirst,
}

/// The result of `run`.
#[derive(Default)]
pub struct ListAllReport<'a> {
    pub rows: Vec<ProjectRow<'a>>,
    /// The providers that cannot list their projects.
    pub unsupported: Vec<&'a ProviderEntry>,
    /// The providers whose listing failed, each with its error.
    pub failed: Vec<(&'a ProviderEntry, PluginError)>,
}

/// One project in one provider's listing.
pub struct ProjectRow<'a> {
    pub provider: &'a str,
    /// The listed path, normalized so that it can be compared with the paths of jobs.
    pub path: Utf8PathBuf,
    pub condition: ProjectCondition,
    /// The time of the last indexing, or `None` if the provider gave no valid time.
    pub indexed_at: Option<Timestamp>,
    /// The project as the provider listed it.
    pub listed: IndexedProject,
}

/// The state of a listed project. If several variants apply, the one declared first wins.
#[derive(Clone, Copy, PartialEq)]
pub enum ProjectCondition {
    /// A job for the project is running.
    Running,
    /// A job for the project is waiting.
    Queued,
    /// The project's folder does not exist. This does not apply to the projects of a shared server.
    Gone,
    /// The provider reports that the index is incomplete.
    Incomplete,
    Ok,
}

/// Lists the projects of every configured provider, and of every on-demand (built-in, unconfigured)
/// provider that has an index.
pub fn run(app: &App, request: ListAllRequest) -> Result<ListAllReport<'_>> {
    let jobs: Vec<JobSummary> = QueueStatus::load(&app.state)?.queue;

    let mut report = ListAllReport::default();
    for entry in providers_to_list(app)? {
        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => {
                for project in projects {
                    report.rows.push(ProjectRow::new(entry, project, &jobs));
                }
            }
            Err(PluginError::Unsupported) => report.unsupported.push(entry),
            Err(failure) => report.failed.push((entry, failure)),
        }
    }

    if request.only_needing_attention {
        report
            .rows
            .retain(|row| row.condition != ProjectCondition::Ok);
    }
    sort_rows(&mut report.rows, request.order);
    Ok(report)
}

/// Returns the configured providers, followed by the on-demand providers that have an index.
fn providers_to_list(app: &App) -> Result<Vec<&ProviderEntry>> {
    let targets = inventory::all_targets(&app.state)?;

    let mut entries: Vec<&ProviderEntry> = app.config.providers.iter().collect();
    for entry in &app.config.on_demand {
        let has_index = targets.iter().any(|target| target.provider == entry.name);
        if has_index {
            entries.push(entry);
        }
    }
    Ok(entries)
}

fn sort_rows(rows: &mut [ProjectRow], order: SortBy) {
    // The second sort is stable, so this first sort decides its ties.
    rows.sort_by(|a, b| a.path.as_str().cmp(b.path.as_str()));

    match order {
        SortBy::Path => {}
        SortBy::Name => rows.sort_by_key(|row| row.path.file_name().map(str::to_lowercase)),
        // `None` is less than any time, so `Reverse` puts the rows without a time last.
        SortBy::NewestFirst => rows.sort_by_key(|row| Reverse(row.indexed_at)),
    }
}

impl<'a> ProjectRow<'a> {
    /// Builds the row for a project that the provider `entry` listed. `jobs` is the whole queue.
    fn new(entry: &'a ProviderEntry, listed: IndexedProject, jobs: &[JobSummary]) -> Self {
        let path = paths::normalize(listed.path.as_ref());

        let project_jobs: Vec<&JobSummary> = jobs
            .iter()
            .filter(|job| is_job_for(job, &path, &entry.name))
            .collect();
        // An HTTP server is shared, so it also lists projects that were never on this machine.
        let is_shared_server = entry.backend.is_shared();
        let condition = if project_jobs.iter().any(|job| job.running) {
            ProjectCondition::Running
        } else if !project_jobs.is_empty() {
            ProjectCondition::Queued
        } else if !path.exists() && !is_shared_server {
            ProjectCondition::Gone
        } else if listed.incomplete {
            ProjectCondition::Incomplete
        } else {
            ProjectCondition::Ok
        };

        let indexed_at = match &listed.last_indexed_at {
            Some(time_text) => time_text.parse().ok(),
            None => None,
        };
        Self {
            provider: &entry.name,
            path,
            condition,
            indexed_at,
            listed,
        }
    }
}

/// Returns whether `job` is for this provider's index of `project`. A `job` without a provider is
/// a hook's request that has not been turned into jobs yet, so it counts for every provider.
fn is_job_for(job: &JobSummary, project: &Utf8Path, provider: &str) -> bool {
    let matches_provider = job.provider.as_ref().is_none_or(|name| name == provider);
    job.path == project && matches_provider
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn entry(backend: serde_json::Value) -> ProviderEntry {
        let mut json = json!({"name": "p", "tools": {"update": "update"}});
        json.as_object_mut()
            .unwrap()
            .extend(backend.as_object().unwrap().clone());
        ProviderEntry::from_json(&json).unwrap()
    }

    fn listed(path: &str, last_indexed_at: Option<&str>) -> IndexedProject {
        IndexedProject {
            path: path.into(),
            last_indexed_at: last_indexed_at.map(String::from),
            collection: None,
            files: None,
            incomplete: false,
            bytes: None,
        }
    }

    #[test]
    fn rows_are_sorted_by_the_key_and_then_by_path() {
        let entry = entry(json!({"command": "server"}));
        let sorted_paths = |order| {
            let projects = [
                listed("/z/a", Some("2026-01-01T00:00:00Z")),
                listed("/y/B", Some("2025-12-31T23:00:00-03:00")),
                listed("/x/c", Some("yesterday")),
                listed("/w/c", None),
            ];
            let mut rows = projects.map(|project| ProjectRow::new(&entry, project, &[]));
            sort_rows(&mut rows, order);
            rows.map(|row| row.path)
        };

        assert_eq!(sorted_paths(SortBy::Path), ["/w/c", "/x/c", "/y/B", "/z/a"]);
        assert_eq!(sorted_paths(SortBy::Name), ["/z/a", "/y/B", "/w/c", "/x/c"]);
        assert_eq!(
            sorted_paths(SortBy::NewestFirst),
            ["/y/B", "/z/a", "/w/c", "/x/c"]
        );
    }

    #[test]
    fn a_missing_folder_is_gone_unless_the_server_is_shared() {
        let condition = |backend| {
            ProjectRow::new(&entry(backend), listed("/no/such/folder", None), &[]).condition
        };
        assert!(condition(json!({"command": "server"})) == ProjectCondition::Gone);
        assert!(condition(json!({"url": "https://index.example"})) == ProjectCondition::Ok);
    }
}

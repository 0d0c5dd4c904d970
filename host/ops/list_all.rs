//! Asks each provider for all the projects that it has indexed.

use std::cmp::Reverse;

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;

use super::status::{JobSummary, QueueStatus};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::paths;
use crate::sandbox::{IndexedProject, PluginError};
use crate::track::inventory;

pub struct Request {
    /// Leave out the projects that are `Condition::Ok`.
    pub only_needing_attention: bool,
    pub order: SortBy,
}

#[derive(Clone, Copy)]
pub enum SortBy {
    Path,
    Name,
    NewestFirst,
}

#[derive(Default)]
pub struct Report<'a> {
    pub rows: Vec<Row<'a>>,
    /// The providers that have no listing.
    pub unsupported: Vec<&'a ProviderEntry>,
    pub failed: Vec<(&'a ProviderEntry, PluginError)>,
}

pub struct Row<'a> {
    pub provider: &'a str,
    /// The listed path, tidied so that it can be compared with ours.
    pub path: Utf8PathBuf,
    pub condition: Condition,
    pub indexed_at: Option<Timestamp>,
    pub listed: IndexedProject,
}

/// The state of a listed project. If several variants apply, the first one wins.
#[derive(Clone, Copy, PartialEq)]
pub enum Condition {
    Running,
    Queued,
    Gone,
    Incomplete,
    Ok,
}

pub fn run(app: &App, request: Request) -> Result<Report<'_>> {
    let queue = QueueStatus::load(&app.state)?.queue;
    let mut report = Report::default();
    let indexed = inventory::all_targets(&app.state)?;
    let is_in_use =
        |entry: &&ProviderEntry| indexed.iter().any(|target| target.provider == entry.name);
    for entry in app
        .config
        .providers
        .iter()
        .chain(app.config.on_demand.iter().filter(is_in_use))
    {
        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => report.rows.extend(
                projects
                    .into_iter()
                    .map(|listed| Row::new(entry, listed, &queue)),
            ),
            Err(PluginError::Unsupported) => report.unsupported.push(entry),
            Err(failure) => report.failed.push((entry, failure)),
        }
    }
    report
        .rows
        .retain(|row| !request.only_needing_attention || row.condition != Condition::Ok);
    report
        .rows
        .sort_by(|a, b| a.path.as_str().cmp(b.path.as_str()));
    match request.order {
        SortBy::Path => {}
        SortBy::Name => report
            .rows
            .sort_by_key(|row| row.path.file_name().map(str::to_lowercase)),
        SortBy::NewestFirst => report.rows.sort_by_key(|row| Reverse(row.indexed_at)),
    }
    Ok(report)
}

impl<'a> Row<'a> {
    fn new(entry: &'a ProviderEntry, listed: IndexedProject, queue: &[JobSummary]) -> Self {
        let (provider, path) = (entry.name.as_str(), paths::normalize(listed.path.as_ref()));
        let jobs = queue.iter().filter(|job| {
            job.path == path && job.provider.as_ref().is_none_or(|name| name == provider)
        });
        let condition = match jobs.map(|job| job.running).max() {
            Some(true) => Condition::Running,
            Some(false) => Condition::Queued,
            None if !path.exists() && !entry.backend.is_http() => Condition::Gone,
            None if listed.incomplete => Condition::Incomplete,
            None => Condition::Ok,
        };
        let indexed_at = listed
            .last_indexed_at
            .as_ref()
            .and_then(|time| time.parse().ok());
        Self {
            provider,
            path,
            condition,
            indexed_at,
            listed,
        }
    }
}

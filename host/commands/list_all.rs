//! `list --all`.

use std::cmp::Reverse;
use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;
use jiff::Timestamp;
use serde_json::{Value, json};

use super::exit_code;
use crate::app::App;
use crate::mcp::launch;
use crate::sandbox::{IndexedProject, NoAnswer};
use crate::ui::{self, Mark};
use crate::worker::overview::{JobSummary, Overview};
use crate::{log, paths};

struct Row<'a> {
    provider: &'a str,
    path: Utf8PathBuf,
    state: &'static str,
    indexed_at: Option<Timestamp>,
    listed: IndexedProject,
}

pub fn run(app: &App, only_stale: bool, sort: &str, json: bool) -> Result<ExitCode> {
    let queue = Overview::of_queue(&app.state)?.queue;
    let (mut rows, mut unsupported, mut failed) = (Vec::new(), Vec::new(), Vec::new());
    for entry in &app.config.providers {
        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => rows.extend(projects.into_iter().map(|listed| Row::new(&entry.name, listed, &queue))),
            Err(NoAnswer::Unsupported) => unsupported.push(entry),
            Err(failure) => {
                ui::aside(Mark::Bad, format!("{} could not list its projects: {failure}", entry.name));
                failed.push(json!({"provider": entry.name, "error": log::clean(&failure.to_string())}));
            }
        }
    }
    rows.retain(|row| !only_stale || row.state != "ok");
    rows.sort_by(|a, b| a.path.as_str().cmp(b.path.as_str()));
    match sort {
        "path" => {}
        "name" => rows.sort_by_key(|row| row.path.file_name().map(str::to_lowercase)),
        _ => rows.sort_by_key(|row| Reverse(row.indexed_at)),
    }
    if json {
        let (projects, failed) =
            (Vec::from_iter(rows.iter().map(Row::json)), Some(&failed).filter(|failed| !failed.is_empty()));
        let unsupported = Vec::from_iter(unsupported.iter().map(|entry| &entry.name));
        ui::json(&ui::without_nulls(json!({"projects": projects, "unsupported": unsupported, "failed": failed})))?;
    } else {
        if !rows.is_empty() {
            ui::table(
                ["STATUS", "AGE", "FILES", "PROJECT", "COLLECTION", "SIZE", "PROVIDER"],
                rows.iter().map(Row::cells),
            );
        } else if failed.is_empty() {
            ui::item(Mark::Note, if only_stale { "No listed project needs attention" } else { "No project is listed" });
        }
        unsupported.iter().for_each(|entry| ui::item(Mark::Note, launch::why_no_listing(entry)));
    }
    Ok(exit_code(failed.is_empty()))
}

impl<'a> Row<'a> {
    fn new(provider: &'a str, listed: IndexedProject, queue: &[JobSummary]) -> Self {
        let path = paths::lexical(listed.path.as_ref());
        let jobs: Vec<_> = queue
            .iter()
            .filter(|job| job.path == path && job.provider.as_ref().is_none_or(|name| name == provider))
            .collect();
        let states = [
            ("running", jobs.iter().any(|job| job.running)),
            ("queued", !jobs.is_empty()),
            ("gone", !path.exists()),
            ("incomplete", listed.incomplete),
        ];
        let state = states.into_iter().find_map(|(state, applies)| applies.then_some(state)).unwrap_or("ok");
        let indexed_at = listed.last_indexed_at.as_ref().and_then(|time| time.parse().ok());
        Self { provider, path, state, indexed_at, listed }
    }

    fn json(&self) -> Value {
        let IndexedProject { path, collection, files, last_indexed_at, bytes, incomplete } = &self.listed;
        ui::without_nulls(json!({
            "provider": self.provider, "path": path, "exists": self.path.exists(), "state": self.state, "collection": collection,
            "files": files, "lastIndexedAt": last_indexed_at, "incomplete": incomplete.then_some(true), "bytes": bytes,
        }))
    }

    fn cells(&self) -> [String; 7] {
        let cells = [
            Some(self.state.into()),
            self.indexed_at.map(ui::age),
            self.listed.files.clone(),
            Some(self.listed.path.clone()),
            self.listed.collection.clone(),
            self.listed.bytes.map(|bytes| indicatif::HumanBytes(bytes).to_string()),
            Some(self.provider.into()),
        ];
        cells.map(|cell| cell.unwrap_or("-".into()))
    }
}

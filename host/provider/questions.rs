//! Asks a provider about its indexes, through its plugin's optional exports.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use camino::Utf8Path;

use super::Provider;
use crate::model::{Hit, Target};
use crate::sandbox::{
    Answer, Arguments, Call, CheckoutView, Files, IndexStatus, IndexedProject, NoAnswer, Query,
    Tool, ToolAnswer,
};
use crate::state::data_folder;
use crate::track::inventory;
use crate::{log, paths};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
/// The cap on a question's deadline, since `timeoutMs` may be set for hours of indexing.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(120);
const HEALTH_TIMEOUT: Duration = Duration::from_secs(8);
/// The wait between SIGTERM and SIGKILL. A server that only answered a question has nothing to save.
pub(super) const KILL_AFTER: Duration = Duration::from_secs(1);
const QUOTED_COMPLAINTS: usize = 5;

/// Adds the backend's last warnings and errors to a failure.
pub fn with_backend_complaints<T>(
    ask: impl FnOnce() -> Result<T, NoAnswer>,
) -> Result<T, NoAnswer> {
    let (answer, lines) = log::with_tail(ask);
    let Err(NoAnswer::Failed(mut reason)) = answer else {
        return answer;
    };
    let is_news = |line: &&log::Line| {
        line.is_complaint
            && line
                .text
                .split_once("] ")
                .is_none_or(|(_, text)| !reason.contains(text))
    };
    let complaints: Vec<_> = lines
        .iter()
        .filter(is_news)
        .map(|line| line.text.clone())
        .collect();
    for complaint in &complaints[complaints.len().saturating_sub(QUOTED_COMPLAINTS)..] {
        reason.extend(["\n", complaint]);
    }
    Err(NoAnswer::Failed(reason))
}

impl Provider {
    pub(super) fn question(&self, project: Option<&Utf8Path>) -> Call {
        let time = if self.entry.timeout().is_some() {
            LONGEST_TIMEOUT
        } else {
            DEFAULT_TIMEOUT
        };
        let mut call = self.call(project).within(time, KILL_AFTER);
        call.head =
            project.and_then(|project| crate::git::Repository::find(project)?.head().ok()?);
        call
    }

    pub fn status(&self, project: &Utf8Path) -> Result<IndexStatus, NoAnswer> {
        with_backend_complaints(|| self.plugin.status(self.question(Some(project))))
    }

    pub fn search(&self, project: &Utf8Path, query: &Query) -> Result<Answer, NoAnswer> {
        let mut answer = self.ask_warm(project, true, |call| self.plugin.search(call, query))?;
        if let Answer::Hits(hits) = &mut answer {
            let map = self.entry.path_map();
            for Hit { path, text, .. } in hits {
                match path {
                    Some(path) => *path = map.to_local(path),
                    None => *text = map.text_to_local(text).into(),
                }
            }
        }
        Ok(answer)
    }

    /// With a `view`, the plugin reads files without the project being scanned for it. `has_index` may be
    /// false only for a plugin that reads changes in its tools.
    pub fn call_tool(
        &self,
        project: &Utf8Path,
        view: Option<Arc<CheckoutView>>,
        has_index: bool,
        tool: &Tool,
        arguments: &Arguments,
    ) -> Result<ToolAnswer, NoAnswer> {
        if let Some(exposed) = &tool.exposed {
            return self.call_exposed(project, tool, exposed, arguments);
        }
        self.ask_warm(project, tool.is_read_only, |call| {
            let mut call = Call {
                tool: tool.name.clone(),
                arguments: arguments.clone(),
                ..call
            };
            if let (Some(files), Some(view)) = (&mut call.access.files, &view) {
                *files = Files::Ready(view.clone());
            }
            if !has_index {
                call.start_over = true;
                call.access.data = None;
            }
            self.plugin.call_tool(call)
        })
    }

    pub fn check_health(&self, project: Option<&Utf8Path>) -> Result<String, NoAnswer> {
        with_backend_complaints(|| {
            self.plugin
                .check_health(self.question(project).within(HEALTH_TIMEOUT, KILL_AFTER))
        })
    }

    pub fn projects(&self) -> Result<Vec<IndexedProject>, NoAnswer> {
        if crate::mcp::launch::needs_project(&self.entry) {
            return Err(NoAnswer::Unsupported);
        }
        if !self.behaviour.is_listed_by_host {
            let (mut projects, map) = (
                with_backend_complaints(|| self.plugin.projects(self.question(None)))?,
                self.entry.path_map(),
            );
            projects
                .iter_mut()
                .for_each(|project| project.path = map.to_local(&project.path));
            return Ok(projects);
        }
        self.projects_in_slots()
            .map_err(|error| NoAnswer::Failed(format!("{error:#}")))
    }

    fn projects_in_slots(&self) -> Result<Vec<IndexedProject>> {
        let describe = |target: Target| {
            let slot = self.slot(&target.project);
            let record = slot.record()?;
            Ok(IndexedProject {
                path: target.project.into(),
                collection: None,
                files: record.as_ref().map(|record| record.files.to_string()),
                last_indexed_at: record.map(|record| format!("{:.0}", record.indexed_at)),
                bytes: Some(data_folder::size(&slot.data_dir())),
                incomplete: slot.is_unfinished(),
            })
        };
        inventory::all_targets(&self.state)?
            .into_iter()
            .filter(|target| target.provider == self.name())
            .map(describe)
            .collect()
    }

    /// The project's entry in the provider's listing.
    pub fn listed(&self, project: &Utf8Path) -> Result<Option<IndexedProject>, NoAnswer> {
        Ok(self
            .projects()?
            .into_iter()
            .find(|listed| paths::lexical(listed.path.as_ref()) == paths::lexical(project)))
    }
}

//! Calls a provider's tool. An index that is cheap to update is brought up to date first, and the answer
//! from any other says how far behind it is.

use std::io::ErrorKind;

use anyhow::{Context, Result};

use super::Folder;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error;
use crate::gap::{FileGap, Gap, GapCause};
use crate::model::Target;
use crate::provider::Provider;
use crate::sandbox::{Arguments, CheckoutView, PluginError, Tool, ToolAnswer};
use crate::view::{ChangeCheck, View};
use crate::worker::refresh::{OpenIndex, RefreshPolicy};

/// How often a call is made again because files changed while the tool read them.
pub(super) const MAX_RETRIES: usize = 2;

pub struct Request<'a> {
    pub provider: &'a str,
    pub tool: &'a Tool,
    pub arguments: Arguments,
    /// The paths in the project that the arguments ask about. Empty for all of it.
    pub paths: &'a [String],
}

/// Checks the arguments against the tool's schema before anything runs.
pub fn run(app: &App, folder: &Folder, request: Request) -> Result<ToolAnswer> {
    let entry = app.config.require_provider(request.provider)?;
    request.tool.check_arguments(&request.arguments)?;
    let mut retries_left = MAX_RETRIES;
    loop {
        let mut caller = Caller::open(app, entry, folder, request.paths, RefreshPolicy::IfBehind)?;
        let answer = caller.call(request.tool, &request.arguments)?;
        // A provider that is cheap to update reaches nothing outside, so repeating its call does no harm.
        let may_retry = retries_left > 0 && caller.index.provider.is_cheap_to_update();
        if !may_retry || !answer.gaps.iter().any(Gap::is_from_concurrent_change) {
            return Ok(answer);
        }
        retries_left -= 1;
    }
}

/// The index that answers a provider's tools in this folder.
pub fn target(app: &App, entry: &ProviderEntry, folder: &Folder) -> Result<Target> {
    entry.target_in(&folder.project_for(&app.config, entry))
}

/// Calls the tools of one provider, on one view of a project.
pub(super) struct Caller<'a> {
    index: OpenIndex<'a>,
    /// The paths that are asked about. The empty path is the whole project.
    wanted: Vec<String>,
    /// The project is the main checkout, standing in for a linked worktree.
    uses_main_checkout: bool,
}

impl<'a> Caller<'a> {
    pub fn open(
        app: &'a App,
        entry: &ProviderEntry,
        folder: &Folder,
        paths: &[String],
        refresh: RefreshPolicy,
    ) -> Result<Self> {
        let target = target(app, entry, folder)?;
        let mut index = OpenIndex::open(app, &target, ChangeCheck::Content, refresh)?;
        let needs_index = !index.provider.reads_changes() && index.view.unusable_reason.is_some();
        if needs_index && let Some(failure) = index.view.job_failure.take() {
            return Err(failure);
        }
        if index.provider.reads_changes() {
            // A question about the whole project is asked from some folder, which is what the user works in.
            let here = folder
                .path
                .strip_prefix(&target.project)
                .map(|here| vec![here.to_string()]);
            index.add_untracked_files(&if paths.is_empty() {
                here.unwrap_or_default()
            } else {
                paths.to_vec()
            })?;
        }
        let wanted = if paths.is_empty() {
            vec![String::new()]
        } else {
            paths.to_vec()
        };
        let uses_main_checkout = !target.project.starts_with(&folder.checkout.top);
        Ok(Self {
            index,
            wanted,
            uses_main_checkout,
        })
    }

    /// The answer's gaps include whatever makes it stale or incomplete.
    pub fn call(&mut self, tool: &Tool, arguments: &Arguments) -> Result<ToolAnswer> {
        let answered = self
            .index
            .run_query(|provider, view| call_tool(provider, view, tool, arguments))?;
        let view = &self.index.view;
        let name = &view.target.provider;
        let mut answer =
            answered.with_context(|| match (&view.job_failure, &view.behind_reason) {
                (Some(failure), _) => format!("{failure:#}; then {name} could not answer"),
                (None, Some(why)) if !self.index.provider.reads_changes() => {
                    format!("{name} could not answer (its index is behind: {why})")
                }
                (None, _) => format!("{name} could not answer"),
            })?;
        self.add_gaps(&mut answer)?;
        Ok(answer)
    }

    fn add_gaps(&self, answer: &mut ToolAnswer) -> Result<()> {
        let view = &self.index.view;
        if !self.index.provider.reads_changes() {
            answer.gaps.extend(view.behind_gap());
        } else if let Some(failure) = &view.job_failure {
            // A sandbox forbids the write on purpose. That is worth a word only if the answer suffers.
            let is_partial = answer.gaps.iter().any(Gap::is_from_missing_index);
            if is_partial || !is_write_forbidden(failure) {
                answer.notes.push(format!(
                    "the index was not updated: {}",
                    error::format_with_remedy(failure)
                ));
            }
        }
        answer.gaps.extend(view.left_out_gap());
        answer.gaps.extend(view.nested_gap(&self.wanted));
        answer.gaps.extend(view.absent_gaps(&self.wanted)?);
        answer.gaps.extend(view.untracked_gap(&self.wanted));
        if self.uses_main_checkout {
            let provider = view.target.provider.clone();
            answer.gaps.push(Gap::new(
                &view.target.project,
                Vec::new(),
                GapCause::MainCheckout { provider },
            ));
        }
        let entry = &self.index.provider.entry;
        let ignored = [&entry.ignore, entry.inherited_ignore(&view.target.project)].concat();
        if answer.is_empty() && self.index.provider.reads_changes() && !ignored.is_empty() {
            answer.notes.push(format!(
                "what the config hides with `ignore` ({}) is not covered",
                ignored.join(", ")
            ));
        }
        Ok(())
    }
}

/// Adds a gap for the files that changed while the tool read them, unless the tool has.
fn call_tool(
    provider: &Provider,
    view: &View,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<ToolAnswer, PluginError> {
    let project = &view.target.project;
    let reads_changes = provider.reads_changes();
    let changes = if reads_changes {
        view.diff.changes.clone()
    } else {
        Vec::new()
    };
    let checkout = CheckoutView::new(
        project,
        view.diff.working_tree.snapshot.clone(),
        changes,
        None,
    );
    let checkout = checkout.map_err(|failure| PluginError::Failed(format!("{failure:#}")))?;
    let has_index = view.unusable_reason.is_none() || !reads_changes;
    let mut answer =
        provider.call_tool(project, Some(checkout.clone()), has_index, tool, arguments)?;

    let mut changed = checkout.changed_since_snapshot();
    for gap in answer
        .gaps
        .iter()
        .filter(|gap| gap.is_from_concurrent_change())
    {
        changed.retain(|path| gap.paths.binary_search(path).is_err());
    }
    if !changed.is_empty() {
        answer.gaps.push(Gap::in_files(
            project,
            Vec::from_iter(changed),
            FileGap::Changed,
            "changed while being read",
        ));
    }
    Ok(answer)
}

fn is_write_forbidden(failure: &anyhow::Error) -> bool {
    matches!(
        error::io_kind(failure),
        Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    )
}

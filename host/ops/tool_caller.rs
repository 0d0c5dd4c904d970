//! [`ToolCaller`]: calls a provider's tools on the projects that it has opened, and adds to each answer
//! the ways in which it is stale or incomplete.

use std::collections::HashSet;
use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::{Context, Result};
use serde_json::Value;

use super::clones;
use super::covered_projects::{CallScope, CoveredProject, CoveredProjects};
use crate::app::App;
use crate::config::ProviderEntry;
use crate::gap::{FileGap, Gap, GapCause};
use crate::git::revision::short_id;
use crate::model::Change;
use crate::provider::Provider;
use crate::sandbox::{
    Arguments, CheckoutView, CombinedIndex, FileSet, PluginError, ProjectFiles, Tool, ToolAnswer,
};
use crate::view::View;
use crate::worker::refresh::{self, RefreshPolicy};
use crate::{error, paths};

pub(super) struct ToolCaller<'a> {
    app: &'a App,
    covered: CoveredProjects<'a>,
    /// The revision that the user gave with `--rev`. `None` for a question about the working tree or a change.
    revision: Option<String>,
}

impl<'a> ToolCaller<'a> {
    /// Opens the provider's indexes for `scope`, and runs their jobs first if `refresh` calls for that.
    pub fn open(
        app: &'a App,
        entry: &ProviderEntry,
        scope: &CallScope,
        refresh: RefreshPolicy,
    ) -> Result<Self> {
        let covered = CoveredProjects::open(app, entry, scope, refresh)?;
        let mut revision = None;
        if !scope.is_about_change {
            revision = scope.revision.map(String::from);
        }
        Ok(Self {
            app,
            covered,
            revision,
        })
    }

    pub fn provider(&self) -> &Provider {
        &self.covered.projects[0].index.provider
    }

    /// Returns the project, if there is just one and it is at the root.
    fn only_project(&self) -> Option<&CoveredProject<'a>> {
        match &self.covered.projects[..] {
            [project] if project.folder.is_empty() => Some(project),
            _ => None,
        }
    }

    /// Calls the tool. The answer's gaps and notes say in what ways it is stale or incomplete.
    pub fn call(&mut self, tool: &Tool, arguments: &Arguments) -> Result<ToolAnswer> {
        let arguments = self.without_uncovered_paths(arguments);
        let plugin_result = loop {
            let call_once = || self.call_once(tool, &arguments);
            let result = refresh::explain_wait_for_backend(self.provider(), call_once);
            let Err(PluginError::Damaged(reason)) = &result else {
                break result;
            };
            let has_replaced = self.replace_damaged_indexes(reason)?;
            if !has_replaced {
                break result;
            }
        };
        let mut answer = plugin_result.with_context(|| self.failure_context())?;

        let revision = self.revision_for_remedies();
        for gap in &mut answer.gaps {
            gap.revision.clone_from(&revision);
        }
        for project in &self.covered.projects {
            add_job_failure_note(project, &mut answer);
            self.add_gaps(project, &mut answer)?;
            add_ignored_files_note(project, &mut answer);
            add_notes_on_base(project, &mut answer);
        }
        answer.gaps.extend_from_slice(&self.covered.gaps);
        answer.notes.extend_from_slice(&self.covered.notes);
        // Several projects may have the same note.
        let mut seen_notes = HashSet::new();
        answer.notes.retain(|note| seen_notes.insert(note.clone()));
        Ok(answer)
    }

    /// Drops those `path` arguments that are in none of the open projects, unless that would drop them all. A
    /// built-in tool would fail on such a path, and the answer already reports it as a gap.
    fn without_uncovered_paths(&self, arguments: &Arguments) -> Arguments {
        let mut arguments = arguments.clone();
        if self.provider().entry.has_built_in_tools()
            && let Some(Value::Array(given_paths)) = arguments.get_mut("path")
        {
            let projects = self.covered.projects.iter();
            let folders: Vec<String> = projects.map(|project| project.folder.clone()).collect();
            let is_covered = |path: &Value| {
                path.as_str()
                    .is_none_or(|path| paths::overlaps_any(path, &folders))
            };
            if given_paths.iter().any(is_covered) {
                given_paths.retain(is_covered);
            }
        }
        arguments
    }

    /// Rebuilds the index that a plugin has reported as damaged, or every index if `reason` names none. Among
    /// several projects, one whose rebuild fails is dropped and becomes a gap. Returns false if there was no
    /// index to rebuild.
    fn replace_damaged_indexes(&mut self, reason: &str) -> Result<bool> {
        let projects = &mut self.covered.projects;
        let is_named = |position: &usize| {
            reason.contains(&format!("{}/", CombinedIndex::guest_path(*position)))
        };
        let named_position = (0..projects.len()).find(is_named);

        let mut has_replaced = false;
        for position in (0..projects.len()).rev() {
            let index = &mut projects[position].index;
            let has_index = index.view.unusable_reason.is_none();
            if !has_index || named_position.is_some_and(|named| named != position) {
                continue;
            }
            has_replaced = true;
            let Err(failure) = index.replace_damaged(reason) else {
                continue;
            };
            if projects.len() == 1 {
                return Err(failure);
            }
            let target = projects.remove(position).index.view.target;
            Gap::for_failed_repository(&target.project, &failure)
                .merge_into(&mut self.covered.gaps);
        }
        Ok(has_replaced)
    }

    /// Calls the plugin once, and adds a gap for the files that changed while the tool read them.
    fn call_once(&self, tool: &Tool, arguments: &Arguments) -> Result<ToolAnswer, PluginError> {
        let provider = self.provider();
        let root = &self.covered.root;
        let checkout = self
            .checkout_for_plugin()
            .map_err(|failure| PluginError::Failed(format!("{failure:#}")))?;

        // If an index is unusable, every file counts as changed, so a plugin that reads the changed
        // files can answer from them alone. Any other plugin has nothing but its index to try.
        let uses_index = |view: &View| !provider.reads_changes() || view.unusable_reason.is_none();
        let mut answer = if let Some(project) = self.only_project() {
            let has_index = uses_index(&project.index.view);
            provider.call_tool(root, Some(checkout.clone()), has_index, tool, arguments)?
        } else {
            let mut indexes = Vec::new();
            for project in &self.covered.projects {
                let view = &project.index.view;
                let mut data_dir = None;
                if uses_index(view) {
                    data_dir = Some(self.app.index_dir(&view.target).data_dir());
                }
                indexes.push(CombinedIndex {
                    folder: project.folder.clone(),
                    data_dir,
                });
            }
            provider.call_tool_on_projects(root, &checkout, &indexes, tool, arguments)?
        };

        // Report the files that changed during the call, unless the tool has reported them itself.
        let mut unreported_paths = checkout.changed_since_snapshot();
        for gap in &answer.gaps {
            if gap.is_from_concurrent_change() {
                // `gap.paths` is sorted.
                unreported_paths.retain(|path| gap.paths.binary_search(path).is_err());
            }
        }
        if !unreported_paths.is_empty() {
            let paths: Vec<String> = unreported_paths.into_iter().collect();
            let gap = Gap::in_files(root, paths, FileGap::Changed, "changed while being read");
            answer.gaps.push(gap);
        }
        Ok(answer)
    }

    /// Returns the files of all the projects, in the form that a plugin reads them in.
    fn checkout_for_plugin(&self) -> Result<Arc<CheckoutView>> {
        let projects = &self.covered.projects;
        let mut files = Vec::new();
        let mut changes = Vec::new();
        for project in projects {
            files.push(current_files(project)?);
            if self.provider().reads_changes() {
                add_changes(&mut changes, project, &project.index.view.diff.changes);
            }
        }
        changes.sort_by(|a, b| a.path.cmp(&b.path));
        let mut checkout = CheckoutView::of_files(FileSet::new(files), changes);
        if projects
            .iter()
            .all(|project| project.index.view.base.is_none())
        {
            return Ok(Arc::new(checkout));
        }

        let mut base_files = Vec::new();
        let mut base_changes = Vec::new();
        for project in projects {
            let view = &project.index.view;
            let Some(base) = &view.base else {
                base_files.push(current_files(project)?);
                continue;
            };
            let snapshot = base.files.snapshot.clone();
            let commit_files = Some(base.files.clone());
            base_files.push(ProjectFiles::new(
                &project.folder,
                &view.target.project,
                snapshot,
                commit_files,
            )?);
            add_changes(&mut base_changes, project, &base.changes);
        }
        base_changes.sort_by(|a, b| a.path.cmp(&b.path));
        checkout.set_base(FileSet::new(base_files), base_changes);
        Ok(Arc::new(checkout))
    }

    /// Returns the context for a plugin's error, with any problem of the index that may explain it.
    fn failure_context(&self) -> String {
        let name = self.app.provider_label(self.provider().name());
        let Some(project) = self.only_project() else {
            return format!("{name} could not answer");
        };
        let view = &project.index.view;
        if let Some(job_failure) = &view.job_failure {
            return format!("{job_failure:#}; then {name} could not answer");
        }
        if let Some(reason) = &view.behind_reason
            && !self.provider().reads_changes()
        {
            return format!("{name} could not answer (its index is behind: {reason})");
        }
        format!("{name} could not answer")
    }

    /// Returns the revision that a search must name to see the files which the answer is about.
    fn revision_for_remedies(&self) -> Option<String> {
        let Some(project) = self.only_project() else {
            // No one commit id exists in all the repositories, so the name that the user typed is kept.
            return self.revision.clone();
        };
        let commit_files = project.index.view.commit_files.as_ref()?;
        Some(short_id(&commit_files.commit).into())
    }

    /// Adds a gap to the `answer` for each part of `project` that the plugin could not see, such as a submodule
    /// that is not checked out.
    fn add_gaps(&self, project: &CoveredProject, answer: &mut ToolAnswer) -> Result<()> {
        let view = &project.index.view;
        let gaps = &mut answer.gaps;

        // A tool that reads the changed files gives a current answer even if its index is behind.
        if !project.index.provider.reads_changes() {
            gaps.extend(view.behind_gap());
        }
        // Files that no job can get into the index.
        gaps.extend(view.left_out_gap());
        if let Some(gap) = view.nested_gap(&project.requested_paths) {
            gaps.extend(clones::without_checkouts(gap, &self.covered.checkouts));
        }
        // Submodules and other paths that are not checked out.
        gaps.extend(view.absent_gaps(&project.requested_paths)?);
        gaps.extend(view.untracked_gap(&project.requested_paths));
        if project.uses_main_checkout {
            let cause = GapCause::MainCheckout {
                provider: view.target.provider.clone(),
            };
            gaps.push(Gap::new(&view.target.project, Vec::new(), cause));
        }
        Ok(())
    }
}

fn current_files(project: &CoveredProject) -> Result<ProjectFiles> {
    let view = &project.index.view;
    let snapshot = view.diff.working_tree.snapshot.clone();
    let files = ProjectFiles::new(
        &project.folder,
        &view.target.project,
        snapshot,
        view.commit_files.clone(),
    )?;
    Ok(files.with_unsaved_files(view.unsaved_files.clone()))
}

/// Adds the `changes` in one project to `all_changes`, whose paths are relative to the root.
fn add_changes(all_changes: &mut Vec<Change>, project: &CoveredProject, changes: &[Change]) {
    let prefix = paths::folder_prefix(&project.folder);
    for change in changes {
        all_changes.push(Change {
            path: format!("{prefix}{}", change.path),
            kind: change.kind,
        });
    }
}

/// Adds a note if the index's job failed, and the tool read the changed files instead. For a
/// provider that does not read changes, `View::behind_gap` reports the failure.
fn add_job_failure_note(project: &CoveredProject, answer: &mut ToolAnswer) {
    if !project.index.provider.reads_changes() {
        return;
    }
    let Some(failure) = &project.index.view.job_failure else {
        return;
    };

    // A sandbox around this process may forbid writes on purpose. Such a failure is only worth
    // a note if it has made the answer incomplete.
    let is_incomplete = answer.gaps.iter().any(Gap::is_from_missing_index);
    if is_incomplete || !is_write_forbidden(failure) {
        let message = error::format_with_remedy(failure);
        let note = format!("the index was not updated: {message}");
        answer.notes.push(note);
    }
}

/// Adds notes on what a reader may not expect of the two sides of a change.
fn add_notes_on_base(project: &CoveredProject, answer: &mut ToolAnswer) {
    let view = &project.index.view;
    answer.notes.extend(project.index.versions.note.clone());
    if let Some(base) = &view.base
        && view.commit_files.is_none()
        && !base.files.conflicts.is_empty()
    {
        let reason = "in conflict, so both sides count as they stand in the file";
        let paths = base.files.conflicts.clone();
        let gap = Gap::in_files(&view.target.project, paths, FileGap::PartlyParsed, reason);
        answer.gaps.push(gap);
    }
}

/// Adds a note to an empty answer if the config's `ignore` globs may be the reason for it.
fn add_ignored_files_note(project: &CoveredProject, answer: &mut ToolAnswer) {
    let provider = &project.index.provider;
    let folder = &project.index.view.target.project;
    let mut ignore_globs = provider.entry.ignore.clone();
    ignore_globs.extend_from_slice(provider.entry.inherited_ignore(folder));

    if answer.is_empty() && provider.reads_changes() && !ignore_globs.is_empty() {
        answer.notes.push(format!(
            "what the config hides with `ignore` ({}) is not covered",
            ignore_globs.join(", ")
        ));
    }
}

fn is_write_forbidden(failure: &anyhow::Error) -> bool {
    matches!(
        error::io_kind(failure),
        Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    )
}

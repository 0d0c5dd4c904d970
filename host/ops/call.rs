//! Calls a provider's tool. If the provider is *cheap to update*, which means that it uses no
//! network host or MCP server, its index is brought up to date first. Otherwise the answer gets a
//! [`Gap`] (a report of files that the answer does not cover) that says how far behind it is.

use std::io::ErrorKind;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde_json::Value;

use super::Folder;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{self, problem};
use crate::gap::{FileGap, Gap, GapCause};
use crate::git::revision::Versions;
use crate::model::Target;
use crate::provider::Provider;
use crate::sandbox::{Arguments, CheckoutView, PluginError, Tool, ToolAnswer};
use crate::view::{ChangeCheck, View};
use crate::worker::refresh::{OpenIndex, RefreshPolicy};

/// How many times a call is repeated because files changed while the tool read them.
pub(super) const MAX_RETRIES: usize = 2;

/// The argument by which a caller names a commit or a change. The host handles it, and the tool
/// never sees it.
pub const REVISION_ARGUMENT: &str = "rev";

/// One call of a tool.
pub struct CallRequest<'a> {
    pub provider: &'a str,
    pub tool: &'a Tool,
    pub arguments: Arguments,
    /// The paths that the arguments ask about, relative to the project. Empty for the whole
    /// project.
    pub paths: &'a [String],
}

/// Calls the tool on the project that contains `folder`. The arguments are checked against the
/// tool's schema before any job or plugin runs. If files change while the tool reads them, the call
/// may be repeated.
pub fn run(app: &App, folder: &Folder, mut request: CallRequest) -> Result<ToolAnswer> {
    let entry = app.config.require_provider(request.provider)?;
    let mut revision = None;
    if takes_revision(entry, request.tool) {
        revision = match request.arguments.shift_remove(REVISION_ARGUMENT) {
            None | Some(Value::Null) => None,
            Some(Value::String(revision)) => Some(revision),
            Some(_) => bail!("`{REVISION_ARGUMENT}` must be a string, such as \"HEAD~1\""),
        };
    }
    request.tool.check_arguments(&request.arguments)?;

    let scope = CallScope {
        folder,
        paths: request.paths,
        versions: versions_for(request.tool, folder, revision.as_deref())?,
    };

    let mut retries_left = MAX_RETRIES;
    loop {
        let mut caller = ToolCaller::open(app, entry, &scope, scope.refresh_policy())?;
        let answer = caller.call(request.tool, &request.arguments)?;

        let saw_concurrent_change = answer.gaps.iter().any(Gap::is_from_concurrent_change);
        // A call that reaches a network host or an MCP server may have side effects there.
        let is_safe_to_repeat = caller.index.provider.is_cheap_to_update();
        let can_retry = retries_left > 0 && is_safe_to_repeat;
        if !saw_concurrent_change || !can_retry {
            return Ok(answer);
        }
        retries_left -= 1;
    }
}

/// Returns whether the host accepts `REVISION_ARGUMENT` for this tool.
pub fn takes_revision(entry: &ProviderEntry, tool: &Tool) -> bool {
    tool.compares || entry.has_built_in_tools()
}

/// Returns the versions of the project that a call of `tool` is about.
pub(super) fn versions_for(
    tool: &Tool,
    folder: &Folder,
    revision: Option<&str>,
) -> Result<Versions> {
    if tool.compares {
        Versions::of_change(&folder.checkout, revision)
    } else {
        Versions::at(&folder.checkout, revision)
    }
}

/// The part and the versions of a project that a call asks about.
pub(super) struct CallScope<'a> {
    /// A folder in the project.
    pub folder: &'a Folder,
    /// As in `CallRequest`.
    pub paths: &'a [String],
    pub versions: Versions,
}

impl CallScope<'_> {
    /// A question about a commit leaves an index as it is, since an index follows the working tree.
    pub fn refresh_policy(&self) -> RefreshPolicy {
        match self.versions.commit {
            Some(_) => RefreshPolicy::IfUnusable,
            None => RefreshPolicy::IfBehind,
        }
    }
}

/// Returns the target whose index answers the provider's tools in `folder`. Fails if the provider
/// does not claim the project.
pub fn target_for_folder(app: &App, entry: &ProviderEntry, folder: &Folder) -> Result<Target> {
    let project = folder.project_for(&app.config, entry);
    entry.target_in(&project)
}

/// Calls the tools of one provider, on one [`View`]: its index of a project, together with the
/// files that differ from that index.
pub(super) struct ToolCaller<'a> {
    index: OpenIndex<'a>,
    /// The paths that the calls ask about. An empty string stands for the whole project.
    requested_paths: Vec<String>,
    /// The call comes from a linked worktree, but the main checkout's index answers it.
    uses_main_checkout: bool,
}

impl<'a> ToolCaller<'a> {
    /// Opens the provider's index for `scope`, and runs its job first if `refresh` calls for that.
    pub fn open(
        app: &'a App,
        entry: &ProviderEntry,
        scope: &CallScope,
        refresh: RefreshPolicy,
    ) -> Result<Self> {
        let folder = scope.folder;
        let paths = scope.paths;
        let target = target_for_folder(app, entry, folder)?;
        let mut index = OpenIndex::open(app, &target, ChangeCheck::Content, refresh)?;

        // A provider with `reads_changes` reads the files that differ from its index. Any other
        // provider answers only from its index, so without a usable index the call fails with the
        // job's error.
        let lacks_needed_index =
            !index.provider.reads_changes() && index.view.unusable_reason.is_some();
        if lacks_needed_index && let Some(failure) = index.view.job_failure.take() {
            return Err(failure);
        }
        if scope.versions.commit.is_some() && !index.provider.reads_changes() {
            return Err(problem(
                format!("{} cannot answer about another commit", entry.name),
                "its plugin needs the grant `checkout`, and must read changed files in its tools",
            ));
        }
        index.select_versions(&scope.versions)?;
        if index.provider.reads_changes() {
            // This matters only if the checkout is the home folder, where no index holds untracked
            // files.
            index.add_untracked_files(&paths_for_untracked_files(&target, folder, paths))?;
        }

        let requested_paths = if paths.is_empty() {
            let whole_project = String::new();
            vec![whole_project]
        } else {
            paths.to_vec()
        };
        let is_project_in_callers_checkout = target.project.starts_with(&folder.checkout.top);
        Ok(Self {
            index,
            requested_paths,
            uses_main_checkout: !is_project_in_callers_checkout,
        })
    }

    /// Calls the tool. The answer's gaps and notes say in what ways it is stale or incomplete.
    pub fn call(&mut self, tool: &Tool, arguments: &Arguments) -> Result<ToolAnswer> {
        // The outer result is a failure to deal with a damaged index. The inner one is the tool's.
        let plugin_result = self
            .index
            .run_query(|provider, view| call_tool(provider, view, tool, arguments))?;
        let mut answer = plugin_result.with_context(|| self.failure_context())?;

        self.add_job_failure_note(&mut answer);
        self.add_gaps(&mut answer)?;
        self.add_ignored_files_note(&mut answer);
        self.add_notes_on_base(&mut answer);
        Ok(answer)
    }

    /// Returns the context for a plugin's error, with any problem of the index that may explain it.
    fn failure_context(&self) -> String {
        let view = &self.index.view;
        let name = &view.target.provider;
        if let Some(job_failure) = &view.job_failure {
            return format!("{job_failure:#}; then {name} could not answer");
        }
        if let Some(reason) = &view.behind_reason
            && !self.index.provider.reads_changes()
        {
            return format!("{name} could not answer (its index is behind: {reason})");
        }
        format!("{name} could not answer")
    }

    /// Adds the gaps that the host knows of to those that the plugin reported.
    fn add_gaps(&self, answer: &mut ToolAnswer) -> Result<()> {
        let view = &self.index.view;
        let gaps = &mut answer.gaps;

        // A tool that reads the changed files gives a current answer even if its index is behind.
        if !self.index.provider.reads_changes() {
            gaps.extend(view.behind_gap());
        }
        // Files that no job can get into the index.
        gaps.extend(view.left_out_gap());
        // Other repositories inside the project.
        gaps.extend(view.nested_gap(&self.requested_paths));
        // Submodules and other paths that are not checked out.
        gaps.extend(view.absent_gaps(&self.requested_paths)?);
        gaps.extend(view.untracked_gap(&self.requested_paths));
        if self.uses_main_checkout {
            let cause = GapCause::MainCheckout {
                provider: view.target.provider.clone(),
            };
            gaps.push(Gap::new(&view.target.project, Vec::new(), cause));
        }
        if let Some(commit_files) = &view.commit_files {
            for gap in gaps {
                gap.commit = Some(commit_files.commit.clone());
            }
        }
        Ok(())
    }

    /// Adds a note if the index's job failed, and the tool read the changed files instead. For a
    /// provider that does not read changes, `View::behind_gap` reports the failure.
    fn add_job_failure_note(&self, answer: &mut ToolAnswer) {
        if !self.index.provider.reads_changes() {
            return;
        }
        let Some(failure) = &self.index.view.job_failure else {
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
    fn add_notes_on_base(&self, answer: &mut ToolAnswer) {
        let view = &self.index.view;
        answer.notes.extend(self.index.versions.note.clone());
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
    fn add_ignored_files_note(&self, answer: &mut ToolAnswer) {
        let provider = &self.index.provider;
        let project = &self.index.view.target.project;
        let mut ignore_globs = provider.entry.ignore.clone();
        ignore_globs.extend_from_slice(provider.entry.inherited_ignore(project));

        if answer.is_empty() && provider.reads_changes() && !ignore_globs.is_empty() {
            answer.notes.push(format!(
                "what the config hides with `ignore` ({}) is not covered",
                ignore_globs.join(", ")
            ));
        }
    }
}

/// Returns the paths under which to look for untracked files: `paths`, or only the folder that the
/// user works in if the call is about the whole project.
fn paths_for_untracked_files(target: &Target, folder: &Folder, paths: &[String]) -> Vec<String> {
    if !paths.is_empty() {
        return paths.to_vec();
    }
    match folder.path.strip_prefix(&target.project) {
        Ok(folder_in_project) => vec![folder_in_project.to_string()],
        // `folder` is in a linked worktree, and the project is the main checkout.
        Err(_) => Vec::new(),
    }
}

/// Calls the plugin once, and adds a gap for the files that changed while the tool read them.
fn call_tool(
    provider: &Provider,
    view: &View,
    tool: &Tool,
    arguments: &Arguments,
) -> Result<ToolAnswer, PluginError> {
    let project = &view.target.project;
    let reads_changes = provider.reads_changes();

    let checkout = checkout_for_plugin(view, reads_changes)
        .map_err(|failure| PluginError::Failed(format!("{failure:#}")))?;

    // If the index is unusable, every file counts as changed, so a plugin that reads the changed
    // files can answer from them alone. Any other plugin has nothing but its index to try.
    let answers_from_files_alone = reads_changes && view.unusable_reason.is_some();
    let uses_index = !answers_from_files_alone;
    let mut answer =
        provider.call_tool(project, Some(checkout.clone()), uses_index, tool, arguments)?;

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
        let gap = Gap::in_files(project, paths, FileGap::Changed, "changed while being read");
        answer.gaps.push(gap);
    }
    Ok(answer)
}

/// Returns the view's files, in the form that a plugin reads them in.
fn checkout_for_plugin(view: &View, reads_changes: bool) -> Result<Arc<CheckoutView>> {
    let project = &view.target.project;
    let snapshot = view.diff.working_tree.snapshot.clone();
    let changes = if reads_changes {
        view.diff.changes.clone()
    } else {
        Vec::new()
    };
    // Only a job records its progress in a journal.
    let no_journal = None;
    let mut checkout = CheckoutView::new(project, snapshot, changes, no_journal)?;
    checkout.commit_files = view.commit_files.clone();

    if let Some(base) = &view.base {
        checkout.set_base(project, base.files.clone(), base.changes.clone())?;
    }
    Ok(Arc::new(checkout))
}

fn is_write_forbidden(failure: &anyhow::Error) -> bool {
    matches!(
        error::io_kind(failure),
        Some(ErrorKind::PermissionDenied | ErrorKind::ReadOnlyFilesystem)
    )
}

//! Brings one provider's index of one project up to date.
//!
//! 1. A scan takes a *snapshot* of the project's files. That is compared with the [`Baseline`],
//!    which says what the index holds. If nothing differs, the plugin is not called.
//! 2. The baseline is stored with the changed paths marked *dirty*, which means that the index may
//!    hold any version of them. The plugin's `index` is then called with the changes. Each path
//!    that the plugin reports as stored is logged in the [`Journal`], and is no longer dirty.
//! 3. If the plugin succeeds, the snapshot becomes the baseline. The index's *record*, a small
//!    summary of the job, is stored too.
//!
//! The scan comes before the plugin runs, so the next job finds any change that this job has
//! missed.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use super::sibling_index;
use crate::log;
use crate::mcp::Busy;
use crate::model::{Extent, PluginFailure, Trigger};
use crate::provider::{Provider, upstream, validity};
use crate::sandbox::{CheckoutView, FileAccess, IndexOutcome, PluginCall};
use crate::track::{
    Baseline, Diff, IndexFiles, IndexRecord, Journal, LastJob, LockedIndexDir, ScanDepth,
    StoredBaseline, Tracker, WatcherReliance, WorkingTree,
};
use crate::view::View;

/// The parameters of one attempt at a job.
pub struct AttemptOptions {
    pub trigger: Trigger,
    pub extent: Extent,
    /// Whether a git hook fired during the previous attempt.
    pub git_moved_during_last_attempt: bool,
    /// Which attempt this is, counted from 1.
    pub number: u32,
    pub max_attempts: u32,
    /// Whether a scan may ask the file watcher what has changed, and skip the other files.
    pub reliance: WatcherReliance,
}

/// The result of [`run`].
pub enum IndexingResult {
    /// The plugin was not called, for the given reason.
    Unchanged(String),
    /// The plugin succeeded. The text is a summary for the log.
    Done(String),
    Busy(Busy),
    Failed(PluginFailure),
}

/// How an attempt arrives at an up-to-date index.
#[derive(Clone, Copy, PartialEq)]
enum Strategy {
    /// Apply the changes to the target's existing index.
    UpdateOwnIndex,
    /// Apply the changes to a copy of the index of another worktree or clone of the same
    /// repository.
    UpdateSiblingCopy,
    /// Send every file to the plugin.
    StartOver,
    /// Send every file to the plugin, and also tell its backend to rebuild the index.
    FullRebuild,
}

impl Strategy {
    /// Returns whether the plugin gets every file, and not just the changes.
    fn sends_every_file(self) -> bool {
        matches!(self, Strategy::StartOver | Strategy::FullRebuild)
    }
}

/// The strategy of an attempt, and the baseline that the project is compared with.
struct IndexingPlan {
    strategy: Strategy,
    baseline: Baseline,
    /// Explains in the log why the attempt does not simply update the target's own index.
    explanation: Option<String>,
}

/// Makes one attempt at updating the index. `tracker` must have been started after `index_dir` was
/// locked.
pub fn run(
    provider: &Provider,
    options: &AttemptOptions,
    index_dir: &LockedIndexDir,
    tracker: Tracker,
) -> Result<IndexingResult> {
    let project = &index_dir.target().project;
    let name = provider.name();
    let plan = make_plan(provider, options, index_dir)?;
    let strategy = plan.strategy;

    let depth = if strategy == Strategy::FullRebuild {
        ScanDepth::Everything
    } else {
        ScanDepth::Content
    };
    let mut view = View::compare(provider, index_dir, tracker, plan.baseline, depth)?;
    index_dir.store_scan(&mut view.diff)?;

    let is_up_to_date = strategy == Strategy::UpdateOwnIndex && view.behind_reason.is_none();
    let left_out_note = match &view.left_out_reason {
        Some(reason) => format!("; {reason}"),
        None => String::new(),
    };

    // A `blocker`, such as a missing remote, keeps the server from fetching the project. That fails
    // the job only if the index is behind.
    let is_blocked = view.upstream.blocker.is_some();
    if is_up_to_date && (provider.indexes_from_remote() || is_blocked) {
        let reason = format!("{name} has nothing new to fetch{left_out_note}");
        return Ok(IndexingResult::Unchanged(reason));
    }
    if let Some(blocker) = &view.upstream.blocker {
        return Ok(IndexingResult::Failed(PluginFailure {
            reason: blocker.clone(),
            is_retryable: false,
        }));
    }

    // If the user switched branches and back during the last attempt, a server may have read the
    // other branch's files. The plugin is then called although no file differs.
    let may_have_read_wrong_files =
        options.git_moved_during_last_attempt && provider.server_reads_checkout();
    if is_up_to_date && !may_have_read_wrong_files {
        update_records_of_unchanged_index(
            provider,
            index_dir,
            view.baseline,
            view.diff.working_tree,
        )?;
        let reason = format!("{name} is up to date{left_out_note}");
        return Ok(IndexingResult::Unchanged(reason));
    }

    if strategy.sends_every_file() {
        list_every_file_as_changed(provider, &mut view)?;
    }

    log_start(provider, options, project, strategy);
    if let Some(explanation) = plan.explanation {
        log::job_event("index", name, format!("{project} — {explanation}"));
    }
    let result = match run_plugin(provider, options, index_dir, strategy, view)? {
        IndexOutcome::Done(summary) => IndexingResult::Done(summary + &left_out_note),
        IndexOutcome::Busy(busy) => IndexingResult::Busy(busy),
        IndexOutcome::Failed(failure) => IndexingResult::Failed(failure),
    };
    Ok(result)
}

/// Chooses the strategy. For `Strategy::UpdateSiblingCopy`, this also links the sibling's data into
/// `index_dir`.
fn make_plan(
    provider: &Provider,
    options: &AttemptOptions,
    index_dir: &LockedIndexDir,
) -> Result<IndexingPlan> {
    let mut plan = match validity::load_baseline(provider, index_dir)? {
        StoredBaseline::Usable(baseline) => IndexingPlan {
            strategy: Strategy::UpdateOwnIndex,
            baseline,
            explanation: None,
        },
        StoredBaseline::Missing => IndexingPlan {
            strategy: Strategy::StartOver,
            baseline: Baseline::default(),
            explanation: None,
        },
        StoredBaseline::Unusable { reason, outdated } => IndexingPlan {
            strategy: Strategy::StartOver,
            baseline: outdated,
            explanation: Some(format!("starting over: {reason}")),
        },
    };

    // A server whose index is gone may do nothing when it is told to update, so it is told to
    // rebuild.
    let is_backend_index_lost = has_lost_backend_file(&plan.baseline);
    if options.extent.is_full() || is_backend_index_lost {
        plan.strategy = Strategy::FullRebuild;
        return Ok(plan);
    }

    if plan.strategy == Strategy::StartOver
        && let Some(sibling) = sibling_index::link_best_sibling(provider, index_dir)?
    {
        return Ok(IndexingPlan {
            strategy: Strategy::UpdateSiblingCopy,
            baseline: sibling.baseline,
            explanation: Some(format!("starting from the index of {}", sibling.project)),
        });
    }
    Ok(plan)
}

/// Returns whether any of the backend's index files has been deleted or replaced since the last
/// job.
fn has_lost_backend_file(baseline: &Baseline) -> bool {
    match baseline.index_files.backend_files_in_place() {
        Some(in_place_flags) => in_place_flags.iter().any(|&is_in_place| !is_in_place),
        // A baseline from version 1.0.0 does not record the backend's files.
        None => false,
    }
}

/// Puts every file of the project into the view's list of changes. Unless the provider has a
/// server, also empties the view's baseline.
fn list_every_file_as_changed(provider: &Provider, view: &mut View) -> Result<()> {
    if provider.runs_server() {
        // The server's index still holds the old files, so the deletions stay in the list.
        view.diff.resend_every_file()?;
    } else {
        // The plugin fills an empty index, so it has nothing to delete.
        view.baseline = Baseline::default();
        view.diff.list_every_file_as_added()?;
    }
    Ok(())
}

fn log_start(
    provider: &Provider,
    options: &AttemptOptions,
    project: &Utf8Path,
    strategy: Strategy,
) {
    let full_note = if strategy == Strategy::FullRebuild {
        ", full"
    } else {
        ""
    };
    let message = format!(
        "{project} via {} (attempt {}/{}{full_note})",
        provider.name(),
        options.number,
        options.max_attempts
    );
    log::event("start", message);
}

/// Records in the stored baseline that a job has begun, and calls the plugin's `index` with the
/// view's changes. If the plugin succeeds, stores the new record and baseline.
fn run_plugin(
    provider: &Provider,
    options: &AttemptOptions,
    index_dir: &LockedIndexDir,
    strategy: Strategy,
    view: View,
) -> Result<IndexOutcome> {
    let project = &index_dir.target().project;
    let start_over = strategy.sends_every_file();
    let mut old_baseline = view.baseline;

    // A server that fetches a commit gets the changes on the remote, in place of the working tree's
    // changes.
    let mut remote_changes = None;
    if let Some(commit) = &view.upstream.source.commit {
        // After a job that did not succeed, the server's index may hold anything, so the unchanged
        // files are sent too.
        let includes_unchanged = start_over || old_baseline.last_job != LastJob::Succeeded;
        let changes = upstream::changes_on_remote(provider, index_dir, commit, includes_unchanged)?;
        remote_changes = Some(changes);
    }

    old_baseline.index_config = validity::index_config(provider);
    old_baseline.last_job = if start_over {
        LastJob::StartingOver
    } else {
        LastJob::Unfinished
    };
    let (journal, carried_over) = begin_job(index_dir, old_baseline, &view.diff)?;
    if let Some(languages) = &provider.languages {
        index_dir.store_languages(languages.table())?;
    }

    let working_tree = view.diff.working_tree;
    let changes = remote_changes.unwrap_or(view.diff.changes);
    let checkout_view = CheckoutView::new(project, working_tree.snapshot, changes, Some(journal))?;
    let checkout_view = Arc::new(checkout_view);
    let mut call = PluginCall {
        head: checkout_view.files.only_snapshot().head.clone(),
        trigger: options.trigger.clone(),
        start_over,
        full: strategy == Strategy::FullRebuild,
        ..provider
            .prepare_call(Some(project))
            .with_write_access(index_dir)
    };
    // Let the plugin read the scanned files. `files` is `None` if it has no grant to read files.
    if let Some(file_access) = &mut call.access.files {
        *file_access = FileAccess::Ready(checkout_view.clone());
    }
    let outcome = provider.plugin.index(call);

    if let IndexOutcome::Done(summary) = &outcome {
        let new_baseline =
            baseline_after_success(provider, index_dir, options, carried_over, &checkout_view)?;
        let state_id = validity::state_id_to_record(provider)?;
        let old_record = index_dir.load_record()?;
        let lineage = sibling_index::lineage_to_record(provider, project, old_record.as_ref());

        let mut record = index_dir.new_record(&new_baseline, summary);
        record.nested = working_tree.nested;
        record.source = view.upstream.source;
        record.state_id = state_id;
        record.lineage = lineage;
        index_dir.store_record(&record)?;
        index_dir.store_baseline(&new_baseline)?;
    }
    Ok(outcome)
}

/// The parts of the old baseline that the new baseline is built from. The old lists of files are
/// not kept, since they are large and the plugin needs the memory.
struct CarriedOver {
    /// The files that an earlier job found too large or unreadable, and that have not changed.
    unread: BTreeSet<String>,
    index_files: IndexFiles,
}

/// Stores the baseline with the changed paths marked dirty, so that the next job gets those paths
/// if this job fails. Starts the job's journal.
fn begin_job(
    index_dir: &LockedIndexDir,
    mut baseline: Baseline,
    diff: &Diff,
) -> Result<(Journal, CarriedOver)> {
    baseline.mark_changes_dirty(&diff.changes, &diff.working_tree.snapshot)?;
    let journal = index_dir.begin_job(&baseline)?;

    let mut unread = baseline.unread;
    unread.retain(|path| !baseline.dirty.contains(path));
    let carried_over = CarriedOver {
        unread,
        index_files: baseline.index_files,
    };
    Ok((journal, carried_over))
}

/// Builds the baseline after the plugin has succeeded. Files that changed while the plugin ran stay
/// dirty.
fn baseline_after_success(
    provider: &Provider,
    index_dir: &LockedIndexDir,
    options: &AttemptOptions,
    carried_over: CarriedOver,
    checkout_view: &CheckoutView,
) -> Result<Baseline> {
    let project = &index_dir.target().project;
    let mut unread = carried_over.unread;
    unread.extend(checkout_view.unread_paths());
    let mut baseline = Baseline {
        index_config: validity::index_config(provider),
        snapshot: checkout_view.files.only_snapshot().clone(),
        dirty: checkout_view.dirty_paths(),
        unread,
        index_files: current_index_files(provider, index_dir, &carried_over.index_files),
        last_job: LastJob::Succeeded,
        has_outdated_languages: false,
    };

    // A server may have read either version of a file that was touched during the job, so scan
    // again and mark such files dirty.
    if provider.server_reads_checkout() {
        // `Audit` and `None` both scan every file. `Audit` also logs the changes that the watcher
        // has missed, which the job's first scan has already done.
        let reliance = if options.reliance == WatcherReliance::Audit {
            WatcherReliance::None
        } else {
            options.reliance
        };
        let tracker = Tracker::start(index_dir, reliance)?;
        let ignore = provider.ignored_files(project)?;
        let diff = tracker.diff(&baseline, &ignore, ScanDepth::Stamps)?;
        for change in diff.changes {
            baseline.dirty.insert(change.path);
        }
    }
    Ok(baseline)
}

/// Updates the record and the baseline of an index that had no changes to apply, and recreates the
/// record if it was lost.
///
/// The baseline gets each file's new stamp (size, times and inode), so that the next scan does not
/// read a touched file again.
fn update_records_of_unchanged_index(
    provider: &Provider,
    index_dir: &LockedIndexDir,
    mut baseline: Baseline,
    working_tree: WorkingTree,
) -> Result<()> {
    let project = &index_dir.target().project;
    let index_files = current_index_files(provider, index_dir, &baseline.index_files);
    // A job that was killed just after its success has left its journal behind, which makes the
    // index count as unfinished. Storing the baseline deletes that journal.
    let must_store_baseline = working_tree.snapshot != baseline.snapshot
        || index_files != baseline.index_files
        || index_dir.is_unfinished();
    baseline.index_config = validity::index_config(provider);
    baseline.snapshot = working_tree.snapshot;
    baseline.index_files = index_files;

    let stored_record = index_dir.load_record()?;
    let mut record = index_dir.new_record(&baseline, "unchanged");
    if let Some(stored_record) = &stored_record {
        // Keep the other fields, such as the time and the summary: they describe the last job that
        // called the plugin.
        record = IndexRecord {
            head: record.head,
            unread: record.unread,
            ..stored_record.clone()
        };
    }
    record.nested = working_tree.nested;
    record.lineage = sibling_index::lineage_to_record(provider, project, stored_record.as_ref());

    if stored_record.as_ref() != Some(&record) {
        index_dir.store_record(&record)?;
    }
    if must_store_baseline {
        index_dir.store_baseline(&baseline)?;
    }
    Ok(())
}

/// Returns the present state of the plugin's data files and the backend's index files.
fn current_index_files(
    provider: &Provider,
    index_dir: &LockedIndexDir,
    recorded_files: &IndexFiles,
) -> IndexFiles {
    let backend_paths = provider.entry.index_paths(&index_dir.target().project);
    recorded_files.updated(&index_dir.data_dir(), &backend_paths)
}

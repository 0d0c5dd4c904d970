//! Brings one provider up to date with one project. The files are scanned before the plugin runs,
//! and become the baseline only if it succeeds, so whatever is missed, the next job repairs.

use std::collections::BTreeSet;

use anyhow::Result;

use super::seed;
use crate::log;
use crate::mcp::Busy;
use crate::model::{Extent, PluginFailure, Trigger};
use crate::provider::Provider;
use crate::provider::{upstream, validity};
use crate::sandbox::{CheckoutView, FileAccess, IndexOutcome, PluginCall};
use crate::track::{
    Baseline, Diff, IndexFiles, IndexRecord, Journal, LastJob, LockedIndexDir, ScanDepth,
    StoredBaseline, Tracker, WatcherReliance, WorkingTree,
};
use crate::view::View;

/// What the job asks of this attempt.
pub struct Attempt {
    pub trigger: Trigger,
    pub extent: Extent,
    /// See `Job::git_moved_during_last_attempt`.
    pub git_moved_during_last_attempt: bool,
    /// Counted from 1.
    pub number: u32,
    pub max_attempts: u32,
    pub reliance: WatcherReliance,
}

pub enum Indexing {
    /// The plugin was not called.
    Unchanged(String),
    Done(String),
    Busy(Busy),
    Failed(PluginFailure),
}

/// What an attempt builds on.
#[derive(Clone, Copy, PartialEq)]
enum Basis {
    OwnIndex,
    /// A copy of the index of another worktree or clone of the same repository.
    SiblingsIndex,
    /// The plugin gets every file. `Everything` also makes a backend rebuild its index.
    Nothing(Extent),
}

struct Plan {
    basis: Basis,
    baseline: Baseline,
    /// Explains in the log why the attempt does not simply update its own index.
    remark: Option<String>,
}

/// `tracker` must have been started with the slot locked.
pub fn run(
    provider: &Provider,
    attempt: &Attempt,
    slot: &LockedIndexDir,
    tracker: Tracker,
) -> Result<Indexing> {
    let project = &slot.target().project;
    let Plan {
        basis,
        baseline,
        remark,
    } = plan(provider, attempt, slot)?;
    let is_full = basis == Basis::Nothing(Extent::Everything);
    let start_over = matches!(basis, Basis::Nothing(_));
    let depth = if is_full {
        ScanDepth::Everything
    } else {
        ScanDepth::Content
    };
    let View {
        mut baseline,
        mut diff,
        behind,
        left_out,
        upstream,
        ..
    } = View::compare(provider, slot, tracker, baseline, depth)?;
    slot.store_scan(&mut diff)?;
    let is_fresh = basis == Basis::OwnIndex && behind.is_none();
    if let Some(reason) = left_out
        .as_ref()
        .filter(|_| upstream.blocker.is_some() && !is_fresh)
    {
        return Ok(Indexing::Failed(PluginFailure {
            reason: reason.clone(),
            is_retryable: false,
        }));
    }
    let left_out = left_out.map(|text| format!("; {text}")).unwrap_or_default();
    if is_fresh && (provider.indexes_from_remote() || upstream.blocker.is_some()) {
        return Ok(Indexing::Unchanged(format!(
            "{} has nothing new to fetch{left_out}",
            provider.name()
        )));
    }
    let may_have_misread =
        attempt.git_moved_during_last_attempt && provider.server_reads_checkout();
    if is_fresh && !may_have_misread {
        refresh_records(provider, slot, baseline, diff.working_tree)?;
        return Ok(Indexing::Unchanged(format!(
            "{} is up to date{left_out}",
            provider.name()
        )));
    }
    if start_over && provider.runs_server() {
        // The backend's index still holds the old files, so the deletions stay in the change list.
        diff.resend_every_file()?;
    } else if start_over {
        baseline = Baseline::default();
        diff.add_every_file()?;
    }

    let (
        Attempt {
            number,
            max_attempts,
            ..
        },
        kind,
    ) = (attempt, if is_full { ", full" } else { "" });
    log::event(
        "start",
        format!(
            "{project} via {} (attempt {number}/{max_attempts}{kind})",
            provider.name()
        ),
    );
    if let Some(remark) = remark {
        log::job_event("index", provider.name(), format!("{project} — {remark}"));
    }
    let is_in_doubt = start_over || baseline.last_job != LastJob::Succeeded;
    let on_remote = upstream
        .source
        .commit
        .as_ref()
        .map(|commit| upstream::changes_on_remote(provider, slot, commit, is_in_doubt))
        .transpose()?;
    baseline.index_config = validity::index_config(provider);
    baseline.last_job = if start_over {
        LastJob::StartingOver
    } else {
        LastJob::Unfinished
    };
    let (journal, carried) = begin(slot, baseline, &diff)?;
    let Diff {
        working_tree: WorkingTree {
            snapshot, nested, ..
        },
        changes,
        ..
    } = diff;
    let view = CheckoutView::new(
        project,
        snapshot,
        on_remote.unwrap_or(changes),
        Some(journal),
    )?;
    let mut call = PluginCall {
        head: view.snapshot.head.clone(),
        trigger: attempt.trigger.clone(),
        start_over,
        full: is_full,
        ..provider.prepare_call(Some(project)).with_write_access(slot)
    };
    if let Some(files) = &mut call.access.files {
        *files = FileAccess::Ready(view.clone());
    }
    Ok(match provider.plugin.index(call) {
        IndexOutcome::Done(summary) => {
            let baseline = after_success(provider, slot, attempt, carried, &view)?;
            let (source, state_id) = (upstream.source, validity::state_id_to_record(provider)?);
            let lineage = seed::lineage(provider, project, slot.load_record()?.as_ref());
            slot.store_record(&IndexRecord {
                nested,
                source,
                state_id,
                lineage,
                ..slot.new_record(&baseline, &summary)
            })?;
            slot.store_baseline(&baseline)?;
            Indexing::Done(summary + &left_out)
        }
        IndexOutcome::Busy(busy) => Indexing::Busy(busy),
        IndexOutcome::Failed(failure) => Indexing::Failed(failure),
    })
}

fn plan(provider: &Provider, attempt: &Attempt, slot: &LockedIndexDir) -> Result<Plan> {
    let (baseline, is_usable, remark) = match validity::load_baseline(provider, slot)? {
        StoredBaseline::Usable(baseline) => (baseline, true, None),
        StoredBaseline::Missing => (Baseline::default(), false, None),
        StoredBaseline::Unusable { reason, outdated } => {
            (outdated, false, Some(format!("starting over: {reason}")))
        }
    };
    // A server whose index is gone may do nothing when it is told to update, so it is told to rebuild.
    let is_backend_lost = baseline
        .index_files
        .backend_files_in_place()
        .is_some_and(|found| found.contains(&false));
    Ok(if attempt.extent.is_full() || is_backend_lost {
        Plan {
            basis: Basis::Nothing(Extent::Everything),
            baseline,
            remark,
        }
    } else if is_usable {
        Plan {
            basis: Basis::OwnIndex,
            baseline,
            remark,
        }
    } else if let Some((sibling, baseline)) = seed::from_sibling(provider, slot)? {
        Plan {
            basis: Basis::SiblingsIndex,
            baseline,
            remark: Some(format!("starting from the index of {sibling}")),
        }
    } else {
        Plan {
            basis: Basis::Nothing(Extent::Changes),
            baseline,
            remark,
        }
    })
}

/// The parts of the old baseline that a successful job builds on. Its lists of files are not among
/// them, since they are large and the plugin needs the memory.
struct CarriedOver {
    /// The unread files that the job does not get again.
    unread: BTreeSet<String>,
    index_files: IndexFiles,
}

/// Stores the baseline with the changed paths marked dirty, so that they reach the next job if this
/// one fails.
fn begin(
    slot: &LockedIndexDir,
    mut baseline: Baseline,
    diff: &Diff,
) -> Result<(Journal, CarriedOver)> {
    baseline.mark_changes_dirty(&diff.changes, &diff.working_tree.snapshot)?;
    let journal = slot.begin_job(&baseline)?;
    let Baseline {
        mut unread,
        dirty,
        index_files,
        ..
    } = baseline;
    unread.retain(|path| !dirty.contains(path));
    Ok((
        journal,
        CarriedOver {
            unread,
            index_files,
        },
    ))
}

/// The baseline once the plugin has succeeded. Files that changed while it ran stay dirty.
fn after_success(
    provider: &Provider,
    slot: &LockedIndexDir,
    attempt: &Attempt,
    carried: CarriedOver,
    view: &CheckoutView,
) -> Result<Baseline> {
    let project = &slot.target().project;
    let mut after = Baseline {
        index_config: validity::index_config(provider),
        snapshot: view.snapshot.clone(),
        dirty: view.changed_since_snapshot(),
        unread: &carried.unread | &view.unread_paths(),
        index_files: carried
            .index_files
            .updated(&slot.data_dir(), &provider.entry.index_paths(project)),
        last_job: LastJob::Succeeded,
    };
    if provider.server_reads_checkout() {
        // The backend may have read either version of any file that was touched during the job.
        let reliance = if attempt.reliance == WatcherReliance::Audit {
            WatcherReliance::None
        } else {
            attempt.reliance
        };
        let touched = Tracker::start(slot, reliance)?
            .diff(&after, &provider.ignored_files(project)?, ScanDepth::Stamps)?
            .changes;
        after
            .dirty
            .extend(touched.into_iter().map(|change| change.path));
    }
    Ok(after)
}

/// Updates our records of an index that needed no job. New stamps keep the next scan from reading
/// touched files again, and a record that was lost is made anew.
fn refresh_records(
    provider: &Provider,
    slot: &LockedIndexDir,
    before: Baseline,
    now: WorkingTree,
) -> Result<()> {
    let WorkingTree {
        snapshot, nested, ..
    } = now;
    let index_files = before.index_files.updated(
        &slot.data_dir(),
        &provider.entry.index_paths(&slot.target().project),
    );
    // A job that was killed just after its success has left its journal, and storing the baseline deletes that.
    let is_current =
        snapshot == before.snapshot && index_files == before.index_files && !slot.is_unfinished();
    let after = Baseline {
        index_config: validity::index_config(provider),
        snapshot,
        index_files,
        ..before
    };
    let (stored, new) = (slot.load_record()?, slot.new_record(&after, "unchanged"));
    let (head, unread) = (new.head.clone(), new.unread.clone());
    let lineage = seed::lineage(provider, &slot.target().project, stored.as_ref());
    let current = IndexRecord {
        head,
        unread,
        nested,
        lineage,
        ..stored.clone().unwrap_or(new)
    };
    if stored.as_ref() != Some(&current) {
        slot.store_record(&current)?;
    }
    if is_current {
        Ok(())
    } else {
        slot.store_baseline(&after)
    }
}

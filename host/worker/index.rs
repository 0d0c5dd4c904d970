//! Brings one provider up to date with one project. The snapshot is taken before the plugin runs
//! and stored only if it succeeds, so whatever is missed, the next job repairs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use super::freshness::{self, Trust};
use super::seed;
use crate::checkout::{Depth, Scan, Scanned, Snapshot};
use crate::log;
use crate::model::Failure;
use crate::provider::Provider;
use crate::sandbox::{self, Call, CheckoutView, Files};
use crate::state::baseline::{self, Baseline, LastJob};
use crate::state::lock::Lock;
use crate::state::members;
use crate::state::slot::{Record, Slot};
use crate::state::whereabouts::Whereabouts;

pub struct Order<'a> {
    pub project: &'a Utf8Path,
    pub trigger: &'a str,
    pub full: bool,
    /// See `Job::overtaken`.
    pub overtaken: bool,
    /// This one's number, and the most allowed.
    pub attempt: (u32, u32),
}

pub enum Indexing {
    Unchanged(String),
    Done(String),
    Busy(String),
    Failed(Failure),
}

/// `scan` must have begun after `lock`, the target's, was taken.
pub fn run(provider: &Provider, order: &Order, scan: Scan, lock: &Arc<Lock>) -> Result<Indexing> {
    let slot = provider.slot(order.project);
    let (mut before, mut start_over, mut remark) = match freshness::trust(provider, &slot)? {
        Trust::Usable(baseline) => (baseline, order.full, None),
        Trust::Nothing => (Baseline::default(), true, None),
        Trust::Lost { reason, outdated } => (outdated, true, Some(format!("starting over: {reason}"))),
    };
    // A server may take its update tool for a no-op when the index is gone, so that calls for a rebuild.
    let full = order.full || before.index_files.backend_files_in_place().is_some_and(|found| found.contains(&false));
    let mut is_seeded = false;
    if start_over
        && !full
        && let Some((sibling, baseline)) = seed::from_sibling(provider, order.project)?
    {
        (before, start_over, is_seeded) = (baseline, false, true);
        remark = Some(format!("starting from the index of {sibling}"));
    }
    let (nothing, ignore) = (Snapshot::default(), provider.ignore(order.project)?);
    let Scanned { snapshot, nested, left_out } =
        scan.finish(if full { &nothing } else { &before.snapshot }, &ignore, Depth::Content)?;
    let snapshot = Arc::new(snapshot);
    let with_left_out = |text: String| match freshness::describe_left_out(&left_out) {
        Some(left_out) => format!("{text}; {left_out}"),
        None => text,
    };

    if start_over && !provider.reads_unseen() {
        before = Baseline::default();
    } else if start_over {
        // A server keeps its index even when we start over, so it must still hear of deletions.
        before.unsettled.extend(snapshot.files.iter().map(|file| file.path.clone()));
    }
    let changes = before.changes_to(&snapshot);
    let is_in_doubt = before.last_job != LastJob::Succeeded || (order.overtaken && provider.reads_unseen());
    if !start_over && !is_seeded && !is_in_doubt && changes.is_empty() && snapshot.head == before.snapshot.head {
        refresh_records(provider, &slot, before, snapshot, nested)?;
        return Ok(Indexing::Unchanged(with_left_out(format!("{} is up to date", provider.name()))));
    }

    let ((attempt, most), kind) = (order.attempt, if full { ", full" } else { "" });
    log::event("start", format!("{} via {} (attempt {attempt}/{most}{kind})", order.project, provider.name()));
    if let Some(remark) = remark {
        log::event("index", format!("{} — {remark}", order.project));
    }
    before.shape = provider.shape();
    before.last_job = if start_over { LastJob::StartingOver } else { LastJob::Unfinished };
    before.unsettled.extend(changes.iter().map(|change| change.path.clone()));
    Arc::make_mut(&mut before.snapshot).restamp(&snapshot);
    let journal = baseline::begin_job(&slot, &before)?;
    let Baseline { mut unread, index_files, snapshot: old_files, unsettled: old_paths, .. } = before;
    // These are large, and the plugin needs the memory.
    drop((old_files, old_paths));
    unread.retain(|path| changes.binary_search_by(|change| change.path.cmp(path)).is_err());

    let view = CheckoutView::new(order.project, snapshot, changes, Some(journal))?;
    let mut call = Call {
        head: view.snapshot.head.clone(),
        trigger: order.trigger.into(),
        start_over,
        full,
        ..provider.call(Some(order.project)).writing(lock)
    };
    if let Some(files) = &mut call.access.files {
        *files = Files::Ready(view.clone());
    }
    let summary = match provider.plugin.index(call) {
        sandbox::Indexed::Done(summary) => summary,
        sandbox::Indexed::Busy(reason) => return Ok(Indexing::Busy(reason)),
        sandbox::Indexed::Failed(failure) => return Ok(Indexing::Failed(failure)),
    };
    let mut unsettled = view.drifted();
    if provider.reads_unseen() {
        // Whatever was touched during the job, the server may have read in either state.
        let after = Scan::start(order.project)?.finish(&view.snapshot, &ignore, Depth::Stamps)?.snapshot;
        let touched = after.changes_since(&view.snapshot, &BTreeSet::new(), Depth::Content);
        unsettled.extend(touched.into_iter().map(|change| change.path));
    }
    unread.extend(view.unread());
    let after = Baseline {
        shape: provider.shape(),
        snapshot: view.snapshot.clone(),
        unsettled,
        unread,
        index_files: index_files.updated(&slot.data_dir(), &provider.entry.index_paths(order.project)),
        last_job: LastJob::Succeeded,
    };
    store_record(&slot, &after, &summary, nested)?;
    baseline::store(&slot, &after)?;
    Ok(Indexing::Done(with_left_out(summary)))
}

/// For an index that is up to date. New stamps keep the next scan from reading touched files again,
/// and a record that was lost is made anew.
fn refresh_records(
    provider: &Provider,
    slot: &Slot,
    before: Baseline,
    now: Arc<Snapshot>,
    nested: Vec<String>,
) -> Result<()> {
    let index_files = before.index_files.updated(&slot.data_dir(), &provider.entry.index_paths(&slot.target().project));
    let is_current = now == before.snapshot && index_files == before.index_files;
    let after = Baseline { shape: provider.shape(), snapshot: now, index_files, ..before };
    match slot.record()? {
        None => store_record(slot, &after, "unchanged", nested)?,
        Some(record) => {
            let (head, unread) = (after.snapshot.head.clone(), Vec::from_iter(after.unread.iter().cloned()));
            let current = Record { head, unread, nested, ..record.clone() };
            if current != record {
                slot.store_record(&current)?;
            }
        }
    }
    if is_current { Ok(()) } else { baseline::store(slot, &after) }
}

fn store_record(slot: &Slot, baseline: &Baseline, summary: &str, nested: Vec<String>) -> Result<()> {
    members::store(slot, &baseline.snapshot)?;
    slot.store_record(&Record {
        target: slot.target().clone(),
        head: baseline.snapshot.head.clone(),
        indexed_at: jiff::Timestamp::now(),
        summary: log::clean(summary),
        files: baseline.snapshot.files.len(),
        whereabouts: Whereabouts::of(&slot.target().project),
        unread: baseline.unread.iter().cloned().collect(),
        nested,
    })
}

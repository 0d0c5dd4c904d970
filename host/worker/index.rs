//! Brings one provider up to date with one project. The snapshot is taken before the plugin runs
//! and stored only if it succeeds, so whatever is missed, the next job repairs.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;

use super::freshness::{self, Trust};
use super::seed;
use crate::checkout::{Depth, Scan, Snapshot};
use crate::log;
use crate::provider::Provider;
use crate::sandbox::{self, Call, CheckoutView, Failure, Files};
use crate::state::baseline::{self, Baseline, Journal};
use crate::state::data_folder;
use crate::state::lock::Lock;
use crate::state::members;
use crate::state::slot::Record;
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
    if start_over
        && !order.full
        && let Some((sibling, baseline)) = seed::from_sibling(provider, order.project)?
    {
        (before, start_over, remark) = (baseline, false, Some(format!("starting from the index of {sibling}")));
    }
    let nothing = Snapshot::default();
    let snapshot = scan
        .finish(if order.full { &nothing } else { &before.snapshot }, &provider.ignore(order.project)?, Depth::Content)?
        .snapshot;

    // A server keeps its index even when we start over, so it must still hear of deletions.
    let discards_index = start_over && !provider.reads_unseen();
    if discards_index {
        before = Baseline::default();
    } else if start_over {
        before.unsettled.extend(snapshot.files.iter().map(|file| file.path.clone()));
    }
    let changes = snapshot.changes_since(&before.snapshot, &before.unsettled);
    let must_run = start_over || before.unfinished || (order.overtaken && provider.reads_unseen());
    if !must_run && changes.is_empty() && snapshot.head == before.snapshot.head {
        if snapshot != before.snapshot {
            // Keeps the next scan from reading the touched files again.
            baseline::store(&slot, &Baseline { snapshot, ..before })?;
        }
        return Ok(Indexing::Unchanged(format!("{} is up to date", provider.name())));
    }
    drop(before);

    let (attempt, most) = order.attempt;
    let full = if order.full { ", full" } else { "" };
    log::event("start", format!("{} via {} (attempt {attempt}/{most}{full})", order.project, provider.name()));
    if let Some(remark) = remark {
        log::event("index", format!("{} — {remark}", order.project));
    }
    let journal = Journal::open(&slot)?;
    if discards_index {
        journal.start_over(provider.shape())?;
    } else if start_over {
        journal.renew(provider.shape())?;
    }
    journal.unsettle(changes.iter().filter(|_| !discards_index).map(|change| change.path.clone()).collect())?;
    let view = CheckoutView::new(order.project, snapshot, changes, Some(journal))?;
    let mut call = Call {
        head: view.snapshot.head.clone(),
        trigger: order.trigger.into(),
        start_over,
        full: order.full,
        ..provider.call(Some(order.project)).writing(lock)
    };
    if let Some(files) = &mut call.access.files {
        *files = Files::Ready(view.clone());
    }
    Ok(match provider.plugin.index(call) {
        sandbox::Outcome::Done(summary) => {
            record_success(provider, order.project, &view, &summary)?;
            Indexing::Done(summary)
        }
        sandbox::Outcome::Busy(reason) => Indexing::Busy(reason),
        sandbox::Outcome::Failed(failure) => Indexing::Failed(failure),
    })
}

fn record_success(provider: &Provider, project: &Utf8Path, view: &CheckoutView, summary: &str) -> Result<()> {
    let slot = provider.slot(project);
    let mut unsettled = view.drifted();
    if provider.reads_unseen() {
        // Whatever was touched during the job, the server may have read in either state.
        let after = Scan::start(project)?.finish(&view.snapshot, &provider.ignore(project)?, Depth::Stamps)?.snapshot;
        unsettled.extend(after.changes_since(&view.snapshot, &BTreeSet::new()).into_iter().map(|change| change.path));
    }
    members::store(&slot, &view.snapshot)?;
    slot.store_record(&Record {
        target: provider.target(project),
        head: view.snapshot.head.clone(),
        indexed_at: jiff::Timestamp::now(),
        summary: log::clean(summary),
        files: view.snapshot.files.len(),
        whereabouts: Whereabouts::of(project),
    })?;
    let baseline = Baseline {
        shape: provider.shape(),
        snapshot: &view.snapshot,
        unsettled,
        data_fingerprint: data_folder::fingerprint(&slot.data_dir()),
        unfinished: false,
    };
    baseline::store(&slot, &baseline)
}

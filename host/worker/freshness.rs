//! Whether an index can be built on, and whether it is up to date.

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::{Depth, Scan, Scanned};
use crate::model::Change;
use crate::provider::Provider;
use crate::state::baseline::{self, Baseline, LastJob, Stored};
use crate::state::slot::Slot;

const NAMED_FILES: usize = 3;

pub enum Trust {
    Usable(Baseline),
    /// Never indexed.
    Nothing,
    Lost {
        reason: &'static str,
        outdated: Baseline,
    },
}

pub fn trust(provider: &Provider, slot: &Slot) -> Result<Trust> {
    let baseline = match baseline::load(slot)? {
        Stored::Nothing => return Ok(Trust::Nothing),
        Stored::Untrusted(reason, outdated) => return Ok(Trust::Lost { reason, outdated }),
        Stored::Usable(baseline) => baseline,
    };
    let reason = baseline.shape.difference_from(&provider.shape()).or_else(|| missing_files(provider, slot, &baseline));
    Ok(match reason {
        Some(reason) => Trust::Lost { reason, outdated: baseline },
        None => Trust::Usable(baseline),
    })
}

/// Why the index is no longer where the last job left it.
fn missing_files(provider: &Provider, slot: &Slot, baseline: &Baseline) -> Option<&'static str> {
    let (files, data_dir) = (&baseline.index_files, slot.data_dir());
    let is_data_lost = match baseline.last_job {
        LastJob::Succeeded => !files.is_data_intact(&data_dir),
        LastJob::Unfinished | LastJob::StartingOver => files.is_data_gone(&data_dir),
    };
    let is_backend_lost = match files.backend_files_in_place() {
        Some(in_place) => in_place.contains(&false),
        // 1.0.0 did not look, so all that we can tell is whether anything is there.
        None => {
            let paths = provider.entry.index_paths(&slot.target().project);
            !paths.is_empty() && !paths.iter().any(|path| path.exists())
        }
    };
    if is_data_lost {
        Some("the index files were damaged or deleted outside a job")
    } else {
        is_backend_lost.then_some("the backend's index was deleted or replaced")
    }
}

/// How far an index is behind its checkout.
pub struct Lag {
    pub now: Scanned,
    pub changes: Vec<Change>,
    head_moved: bool,
    unfinished: bool,
}

impl Lag {
    pub fn measure(provider: &Provider, baseline: &Baseline, scan: Scan, depth: Depth) -> Result<Self> {
        let ignore = provider.ignore(scan.root())?;
        let now = scan.finish(&baseline.snapshot, &ignore, depth)?;
        Ok(Self {
            changes: baseline.changes_to(&now.snapshot),
            head_moved: now.snapshot.head != baseline.snapshot.head,
            unfinished: baseline.last_job != LastJob::Succeeded,
            now,
        })
    }

    /// Why a sync would have work to do.
    pub fn describe(&self) -> Option<String> {
        match self.changes.len() {
            _ if self.unfinished => Some("its last job did not finish".into()),
            0 => self.head_moved.then(|| "HEAD has moved".into()),
            1 => Some("1 file changed".into()),
            count => Some(format!("{count} files changed")),
        }
    }
}

/// Names the files that no sync will get into the index, if there are any.
pub fn describe_left_out(paths: &[String]) -> Option<String> {
    let (named, others) = paths.split_at(paths.len().min(NAMED_FILES));
    let more = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
    (!named.is_empty())
        .then(|| format!("its backend leaves out untracked files until you `git add` them: {}{more}", named.join(", ")))
}

/// Why the index differs from the checkout. None if it is fresh.
pub fn staleness(provider: &Provider, project: &Utf8Path) -> Result<Option<String>> {
    let scan = Scan::start(project)?;
    Ok(match trust(provider, &provider.slot(project))? {
        Trust::Usable(baseline) => {
            let lag = Lag::measure(provider, &baseline, scan, Depth::Content)?;
            lag.describe().or_else(|| describe_left_out(&lag.now.left_out))
        }
        Trust::Nothing => Some("it has not been synced yet".into()),
        Trust::Lost { reason, .. } => Some(reason.into()),
    })
}

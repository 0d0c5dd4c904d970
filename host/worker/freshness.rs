//! Whether an index can be built on, and whether it is up to date.

use anyhow::Result;
use camino::Utf8Path;

use crate::checkout::{Change, Depth, Scan, Snapshot};
use crate::provider::Provider;
use crate::state::baseline::{self, Baseline, Stored};
use crate::state::data_folder;
use crate::state::slot::Slot;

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
        Stored::Untrusted(reason) => return Ok(Trust::Lost { reason, outdated: Baseline::default() }),
        Stored::Usable(baseline) => baseline,
    };
    let shape = provider.shape();
    let reason = if baseline.shape.plugin != shape.plugin {
        "the provider uses another plugin"
    } else if baseline.shape.index_version != shape.index_version {
        "the plugin's index version changed"
    } else if baseline.shape != shape {
        "the provider's settings changed"
    } else if !baseline.unfinished && baseline.data_fingerprint != data_folder::fingerprint(&slot.data_dir()) {
        "the index files were damaged or deleted outside a job"
    } else {
        return Ok(Trust::Usable(baseline));
    };
    Ok(Trust::Lost { reason, outdated: baseline })
}

/// How far an index is behind its checkout.
pub struct Lag {
    pub now: Snapshot,
    pub changes: Vec<Change>,
    pub head_moved: bool,
    pub unfinished: bool,
}

impl Lag {
    pub fn measure(provider: &Provider, baseline: &Baseline, scan: Scan, depth: Depth) -> Result<Self> {
        let ignore = provider.ignore(scan.root())?;
        let now = scan.finish(&baseline.snapshot, &ignore, depth)?.snapshot;
        Ok(Self {
            changes: now.changes_since(&baseline.snapshot, &baseline.unsettled),
            head_moved: now.head != baseline.snapshot.head,
            unfinished: baseline.unfinished,
            now,
        })
    }

    /// None if it is not behind.
    pub fn describe(&self) -> Option<String> {
        match self.changes.len() {
            _ if self.unfinished => Some("its last job did not finish".into()),
            0 => self.head_moved.then(|| "HEAD has moved".into()),
            1 => Some("1 file changed".into()),
            count => Some(format!("{count} files changed")),
        }
    }
}

/// Why a sync would have work to do. None if the index is fresh.
pub fn staleness(provider: &Provider, project: &Utf8Path) -> Result<Option<String>> {
    let scan = Scan::start(project)?;
    Ok(match trust(provider, &provider.slot(project))? {
        Trust::Usable(baseline) => Lag::measure(provider, &baseline, scan, Depth::Content)?.describe(),
        Trust::Nothing => Some("it has not been synced yet".into()),
        Trust::Lost { reason, .. } => Some(reason.into()),
    })
}

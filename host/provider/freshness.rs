//! Whether a provider's index can be built on, and whether it is up to date.

use anyhow::Result;
use camino::Utf8Path;

use super::{Provider, Upstream};
use crate::track::{Baseline, Depth, Diff, LastJob, Reliance, Slot, Source, StoredBaseline, Tracker, again_if_damaged};

/// How an index falls short of its project.
#[derive(Default)]
pub struct Lag {
    /// Why a job would have work to do.
    pub behind: Option<String>,
    /// What no job will get into the index.
    pub left_out: Option<String>,
}

impl Provider {
    pub fn lag(&self, slot: &Slot, diff: &Diff, upstream: &Upstream) -> Result<Lag> {
        if let Some(obstacle) = &upstream.obstacle {
            return Ok(Lag { behind: None, left_out: Some(obstacle.clone()) });
        }
        let mut behind = match self.behaviour.indexes_from_remote {
            // Local changes give such a server nothing new.
            true => diff.unfinished_job(),
            false => diff.reason_to_sync(),
        };
        if behind.is_none() && upstream.source != Source::default() {
            behind = upstream.source.difference_from(&slot.record()?.map(|record| record.source).unwrap_or_default());
        }
        Ok(Lag { behind, left_out: upstream.shortfall.clone().or_else(|| diff.describe_left_out()) })
    }

    /// The stored baseline, which is unusable if the provider's config or the index's own files
    /// have changed since it was stored.
    pub fn baseline(&self, slot: &Slot) -> Result<StoredBaseline> {
        let baseline = match slot.baseline()? {
            StoredBaseline::Usable(baseline) => baseline,
            other => return Ok(other),
        };
        let reason = baseline.index_config.difference_from(&self.index_config());
        Ok(match reason.or_else(|| self.lost_index_files(slot, &baseline)).or(self.left_backend_behind(slot)?) {
            Some(reason) => StoredBaseline::Unusable { reason, outdated: baseline },
            None => StoredBaseline::Usable(baseline),
        })
    }

    /// Why the index differs from the project. None if it is fresh.
    pub fn staleness(&self, project: &Utf8Path, reliance: Reliance) -> Result<Option<String>> {
        again_if_damaged(|| self.compare_with_files(project, reliance))
    }

    fn compare_with_files(&self, project: &Utf8Path, reliance: Reliance) -> Result<Option<String>> {
        let slot = self.slot(project);
        let tracker = Tracker::start(&slot, reliance)?;
        Ok(match self.baseline(&slot)? {
            StoredBaseline::Usable(baseline) => {
                let diff = tracker.diff(&baseline, &self.ignore(project)?, Depth::Content)?;
                let Lag { behind, left_out } = self.lag(&slot, &diff, &self.upstream(project)?)?;
                behind.or(left_out)
            }
            StoredBaseline::Missing => Some("it has not been synced yet".into()),
            StoredBaseline::Unusable { reason, .. } => Some(reason.into()),
        })
    }

    /// What a job's record keeps, so that we can tell if it is restored on a machine whose server has no such index.
    pub fn state_id(&self) -> Result<Option<String>> {
        self.has_own_server().then(|| self.state.id()).transpose()
    }

    fn has_own_server(&self) -> bool {
        self.behaviour.runs_server && !self.entry.is_shared()
    }

    fn left_backend_behind(&self, slot: &Slot) -> Result<Option<&'static str>> {
        let recorded = if self.has_own_server() { slot.record()?.and_then(|record| record.state_id) } else { None };
        let is_restored = recorded.is_some() && recorded != self.state_id()?;
        Ok(is_restored.then_some("its record was restored from elsewhere, without the server's own index"))
    }

    /// A reason to start over, if the index's own files are no longer as the last job left them.
    fn lost_index_files(&self, slot: &Slot, baseline: &Baseline) -> Option<&'static str> {
        let (files, data_dir) = (&baseline.index_files, slot.data_dir());
        let is_data_lost = match baseline.last_job {
            LastJob::Succeeded => !files.is_data_intact(&data_dir),
            LastJob::Unfinished | LastJob::StartingOver => files.is_data_gone(&data_dir),
        };
        let is_backend_lost = match files.backend_files_in_place() {
            Some(in_place) => in_place.contains(&false),
            // With no record of the backend's files, all that we can tell is whether any is there.
            None => {
                let paths = self.entry.index_paths(&slot.target().project);
                !paths.is_empty() && !paths.iter().any(|path| path.exists())
            }
        };
        if is_data_lost {
            Some("the index files were damaged or deleted outside a job")
        } else {
            is_backend_lost.then_some("the backend's index was deleted or replaced")
        }
    }
}

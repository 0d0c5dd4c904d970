//! Whether a provider's index can be built on.

use anyhow::Result;

use super::Provider;
use crate::track::{Baseline, IndexDir, LastJob, StoredBaseline};

impl Provider {
    /// The stored baseline, which is unusable if the provider's config or the index's own files
    /// have changed since it was stored.
    pub fn baseline(&self, slot: &IndexDir) -> Result<StoredBaseline> {
        let baseline = match slot.baseline()? {
            StoredBaseline::Usable(baseline) => baseline,
            other => return Ok(other),
        };
        let reason = baseline.index_config.difference_from(&self.index_config());
        Ok(
            match reason
                .or_else(|| self.lost_index_files(slot, &baseline))
                .or(self.left_backend_behind(slot)?)
            {
                Some(reason) => StoredBaseline::Unusable {
                    reason,
                    outdated: baseline,
                },
                None => StoredBaseline::Usable(baseline),
            },
        )
    }

    /// What a job's record keeps, so that we can tell if it is restored on a machine whose server has no such index.
    pub fn state_id(&self) -> Result<Option<String>> {
        self.has_own_server().then(|| self.state.id()).transpose()
    }

    fn has_own_server(&self) -> bool {
        self.behaviour.runs_server && !self.entry.is_shared()
    }

    fn left_backend_behind(&self, slot: &IndexDir) -> Result<Option<&'static str>> {
        let recorded = if self.has_own_server() {
            slot.record()?.and_then(|record| record.state_id)
        } else {
            None
        };
        let is_restored = recorded.is_some() && recorded != self.state_id()?;
        Ok(is_restored
            .then_some("its record was restored from elsewhere, without the server's own index"))
    }

    /// A reason to start over, if the index's own files are no longer as the last job left them.
    fn lost_index_files(&self, slot: &IndexDir, baseline: &Baseline) -> Option<&'static str> {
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

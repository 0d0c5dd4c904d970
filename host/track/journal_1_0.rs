//! Reads the journal of a job that 1.0.0 left unfinished. That version stored no baseline before a
//! job, so its journal also says what the job was about to change.

use anyhow::Result;
use serde::Deserialize;

use super::Amendment;
use super::baseline::{Baseline, IndexConfig, LastJob};

#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    /// The index is being discarded.
    StartOver(IndexConfig),
    /// The index is kept, but every file goes into it again, with this config.
    Renew(IndexConfig),
    /// The index is about to change for these paths.
    Unsettle(Vec<String>),
    Settle(Amendment),
}

/// `stored` is None if the snapshot is missing or damaged.
pub(super) fn replay(stored: Option<Baseline>, journal: &[u8]) -> Result<Baseline> {
    let unknown = || Baseline {
        last_job: LastJob::StartingOver,
        ..Baseline::default()
    };
    let mut baseline = stored.map_or_else(unknown, |stored| Baseline {
        last_job: LastJob::Unfinished,
        ..stored
    });
    let lines = journal
        .split(|&byte| byte == b'\n')
        .filter(|line| !line.is_empty());
    let entries: Option<Vec<Entry>> = lines
        .map(|line| serde_json::from_slice(line).ok())
        .collect();
    let Some(entries) = entries.filter(|entries| !entries.is_empty()) else {
        return Ok(Baseline {
            last_job: LastJob::StartingOver,
            ..baseline
        });
    };
    // Neighbouring acknowledgements are applied together, since `apply` goes through every file.
    let mut acknowledged = Vec::new();
    for entry in entries {
        if !matches!(entry, Entry::Settle(_)) {
            baseline.apply(acknowledged.drain(..))?;
        }
        match entry {
            Entry::StartOver(index_config) => {
                baseline = Baseline {
                    index_config,
                    ..unknown()
                }
            }
            Entry::Renew(index_config) => {
                baseline = Baseline {
                    index_config,
                    last_job: LastJob::StartingOver,
                    ..baseline
                }
            }
            Entry::Unsettle(paths) => baseline.dirty.extend(paths),
            Entry::Settle(acknowledgement) => acknowledged.push(acknowledgement),
        }
    }
    baseline.apply(acknowledged).map(|()| baseline)
}

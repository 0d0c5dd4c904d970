//! Reads the journal of a job that version 1.0.0 left unfinished.
//!
//! # Format
//!
//! Each line is a [`JournalEntry`] in JSON, with no checksum. Version 1.0.0 stored no baseline before
//! a job, so its journal also says what the job was about to change. That is why a damaged line cannot
//! be skipped, and makes the next job start over.

use anyhow::Result;
use serde::Deserialize;

use super::Amendment;
use super::baseline::{Baseline, IndexConfig, LastJob};

/// One line of the journal.
#[derive(Deserialize)]
#[serde(rename_all = "kebab-case")]
enum JournalEntry {
    /// The index is being discarded, and will be built again with this config.
    StartOver(IndexConfig),
    /// The index is kept, but every file is indexed again with this config.
    #[serde(rename = "renew")]
    Reindex(IndexConfig),
    /// The index is about to change for these paths.
    #[serde(rename = "unsettle")]
    MarkDirty(Vec<String>),
    /// The plugin has stored these changes in the index.
    #[serde(rename = "settle")]
    Acknowledge(Amendment),
}

/// Applies the journal to the `stored` baseline, which is `None` if `snapshot` is missing or damaged.
pub(super) fn replay(stored: Option<Baseline>, journal_bytes: &[u8]) -> Result<Baseline> {
    let mut baseline = match stored {
        Some(stored) => Baseline {
            last_job: LastJob::Unfinished,
            ..stored
        },
        None => empty_baseline_starting_over(),
    };
    let Some(entries) = parse_entries(journal_bytes) else {
        baseline.last_job = LastJob::StartingOver;
        return Ok(baseline);
    };

    // Consecutive acknowledgements are applied together, because each call of `apply_acknowledgements`
    // goes through every file.
    let mut pending_acknowledgements = Vec::new();
    for entry in entries {
        if !matches!(entry, JournalEntry::Acknowledge(_)) {
            baseline.apply_acknowledgements(pending_acknowledgements.drain(..))?;
        }
        match entry {
            JournalEntry::StartOver(index_config) => {
                baseline = empty_baseline_starting_over();
                baseline.index_config = index_config;
            }
            JournalEntry::Reindex(index_config) => {
                baseline.index_config = index_config;
                baseline.last_job = LastJob::StartingOver;
            }
            JournalEntry::MarkDirty(paths) => baseline.dirty.extend(paths),
            JournalEntry::Acknowledge(amendment) => pending_acknowledgements.push(amendment),
        }
    }
    baseline.apply_acknowledgements(pending_acknowledgements)?;
    Ok(baseline)
}

/// Returns `None` if the journal is empty, or if any line is damaged.
fn parse_entries(journal_bytes: &[u8]) -> Option<Vec<JournalEntry>> {
    let mut entries = Vec::new();
    for line in journal_bytes.split(|&byte| byte == b'\n') {
        if line.is_empty() {
            continue;
        }
        let entry: JournalEntry = serde_json::from_slice(line).ok()?;
        entries.push(entry);
    }
    if entries.is_empty() {
        return None;
    }
    Some(entries)
}

fn empty_baseline_starting_over() -> Baseline {
    Baseline {
        last_job: LastJob::StartingOver,
        ..Baseline::default()
    }
}

//! Converts the baselines of state format 1, which version 1.0.0 wrote. A [`Baseline`] says what an
//! index holds.
//!
//! # Format
//!
//! - `snapshot` is a [`SnapshotFile`] in the encoding of `track::checksummed`, with the seed 0.
//! - `members` held hashes of the same paths, and is not needed.
//! - `journal` exists only after an unfinished job. Each line is a [`JournalEntry`] in JSON. The
//!   journal is the only record of which files the job was changing, so a damaged line cannot be
//!   skipped. It makes the next job rebuild the index.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;

use crate::queue::Queue;
use crate::state::{State, files};
use crate::track::{
    Amendment, Baseline, FileState, IndexConfig, IndexDir, IndexFiles, LastJob, Snapshot,
    checksummed, inventory,
};

const CHECKSUM_SEED: u64 = 0;

/// The order of the fields is part of the format.
#[derive(Deserialize)]
struct SnapshotFile {
    index_config: IndexConfig,
    head: Option<String>,
    files: Vec<FileState>,
    dirty: BTreeSet<String>,
    data_fingerprint: u64,
}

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

/// Converts each baseline in format 1 to the current format. Returns whether all were converted:
/// a baseline whose index directory is locked is left for the next run.
pub(super) fn migrate(state: &State, queue: Queue) -> Result<bool> {
    // `all_targets` misses an index whose first job never finished, so add the targets of the
    // queued and parked jobs.
    let mut targets = BTreeSet::new();
    targets.extend(inventory::all_targets(state)?);
    targets.extend(queue.jobs()?.into_iter().map(|job| job.target));
    targets.extend(queue.parked_jobs()?.into_iter().map(|job| job.target));

    let mut is_complete = true;
    for target in targets {
        let index_dir = IndexDir::new(state, &target);
        // Check before locking, since most directories need no conversion, and a job may hold their
        // lock.
        if load_format_1(&index_dir)?.is_none() {
            continue;
        }
        let Some(locked_dir) = index_dir.try_lock()? else {
            is_complete = false;
            continue;
        };
        // The baseline is read again, since a job may have replaced it before the lock was taken.
        if let Some(baseline) = load_format_1(&locked_dir)? {
            locked_dir.store_baseline(&baseline)?;
            files::remove(&locked_dir.snapshot_file().with_file_name("members"))?;
        }
    }
    Ok(is_complete)
}

/// Reads the directory's baseline, with its journal applied. Returns `None` if the directory has no
/// baseline in format 1.
fn load_format_1(index_dir: &IndexDir) -> Result<Option<Baseline>> {
    let snapshot_bytes = files::read(&index_dir.snapshot_file())?;
    let journal_bytes = files::read(&index_dir.journal_file())?;

    let mut stored = None;
    if let Some(bytes) = snapshot_bytes {
        let Some(baseline) = decode_snapshot(&bytes) else {
            // The snapshot is damaged, or is not in format 1.
            return Ok(None);
        };
        stored = Some(baseline);
    }

    // A journal without a snapshot is in format 1 too, since only 1.0.0 wrote such a journal.
    match journal_bytes {
        Some(bytes) => Ok(Some(replay_journal(stored, &bytes)?)),
        None => Ok(stored),
    }
}

fn decode_snapshot(bytes: &[u8]) -> Option<Baseline> {
    let (file, _checksum) = checksummed::decode::<SnapshotFile>(bytes, CHECKSUM_SEED)?;
    Some(Baseline {
        index_config: file.index_config,
        snapshot: Snapshot::from_files(file.head, file.files),
        dirty: file.dirty,
        index_files: IndexFiles::with_only_fingerprint(file.data_fingerprint),
        ..Baseline::default()
    })
}

/// Applies the journal to the `stored` baseline, which is `None` if `snapshot` is missing.
fn replay_journal(stored: Option<Baseline>, journal_bytes: &[u8]) -> Result<Baseline> {
    // A journal exists only after an unfinished job. Without a snapshot, nothing is known of what
    // the index held before that job.
    let mut baseline = match stored {
        Some(stored) => Baseline {
            last_job: LastJob::Unfinished,
            ..stored
        },
        None => empty_baseline_starting_over(),
    };
    let Some(entries) = parse_entries(journal_bytes) else {
        // The journal is unusable, so any file in the index may have changed.
        baseline.last_job = LastJob::StartingOver;
        return Ok(baseline);
    };

    // Consecutive `Acknowledge` entries are collected and applied together, because each call of
    // `apply_acknowledgements` goes through every file.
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
                // `LastJob` has no variant for a reindex, and starting over also covers every file.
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

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::{Extent, Trigger};
    use crate::testing::Scratch;
    use crate::track::StoredBaseline;

    fn file_state(path: &str, version: u64) -> FileState {
        FileState {
            path: path.into(),
            stamp: version,
            racy: false,
            content_hash: version,
        }
    }

    /// The journal of a job that was about to change `a` and `b`, and had stored version 2 of `a`.
    fn journal() -> String {
        let acknowledged = json!({"files": [file_state("a", 2)], "deleted": []});
        let lines = [
            json!({"unsettle": ["a", "b"]}),
            json!({"settle": acknowledged}),
        ];
        format!("{}\n{}\n", lines[0], lines[1])
    }

    fn replay(journal: &str) -> Baseline {
        let stored = Baseline {
            snapshot: Snapshot::from_files(None, vec![file_state("a", 1), file_state("b", 1)]),
            ..Baseline::default()
        };
        replay_journal(Some(stored), journal.as_bytes()).unwrap()
    }

    #[test]
    fn a_journal_is_replayed_only_if_every_line_is_intact() {
        let journal = journal();
        let replayed = replay(&journal);
        assert_eq!(replayed.last_job, LastJob::Unfinished);
        assert_eq!(replayed.snapshot.get("a").unwrap().unwrap().content_hash, 2);
        assert_eq!(replayed.dirty, BTreeSet::from(["b".to_owned()]));

        let truncated = &journal[..journal.len() - 3];
        assert_eq!(replay(truncated).last_job, LastJob::StartingOver);
        assert_eq!(replay("").last_job, LastJob::StartingOver);
    }

    #[test]
    fn an_unfinished_first_job_keeps_its_progress_once_its_directory_is_unlocked() {
        let scratch = Scratch::new();
        let target = scratch.target("project");
        let queue = scratch.queue();
        queue
            .request_job(&target, Trigger::User, Extent::Changes)
            .unwrap();
        let locked = scratch.lock(&target);
        files::write(&locked.journal_file(), journal()).unwrap();

        assert!(!migrate(&scratch.state, queue).unwrap());
        drop(locked);
        // A child that another test is just starting shares the lock for a moment.
        let has_migrated = (0..100_000).any(|_| migrate(&scratch.state, queue).unwrap());
        assert!(has_migrated);

        let stored = IndexDir::new(&scratch.state, &target)
            .load_baseline()
            .unwrap();
        let StoredBaseline::Usable(baseline) = stored else {
            panic!("the baseline is not usable");
        };
        assert_eq!(baseline.snapshot.paths("").unwrap(), ["a"]);
    }
}

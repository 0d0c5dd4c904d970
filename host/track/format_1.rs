//! Reads a baseline in state format 1. The index's next job stores it in the current format.
//!
//! # Format
//!
//! There is no file table: the `snapshot` file itself lists every file. It has the encoding of
//! `checksummed`, with the seed 0. Its body is [`OriginalFields`], followed by [`AddedFields`] unless
//! version 1.0.0 wrote the file.

use std::collections::BTreeSet;

use anyhow::Result;
use serde::Deserialize;

use super::index_files::{BackendFile, DataFile, IndexFiles};
use super::{
    Baseline, FileState, IndexConfig, LastJob, Snapshot, checksummed, journal, journal_1_0,
};
use crate::model::Target;

/// The name of a file of hashed paths that format 1 kept beside `snapshot`.
pub(super) const PATH_SET_FILE: &str = "members";
const CHECKSUM_SEED: u64 = 0;

/// The fields that version 1.0.0 stored, in their stored order.
#[derive(Deserialize)]
struct OriginalFields {
    index_config: IndexConfig,
    head: Option<String>,
    files: Vec<FileState>,
    dirty: BTreeSet<String>,
    data_fingerprint: u64,
}

/// The fields that were added after version 1.0.0, in their stored order.
#[derive(Deserialize)]
struct AddedFields {
    target: Target,
    variables: Option<String>,
    unread: BTreeSet<String>,
    data_files: Option<Vec<DataFile>>,
    backend_files: Option<Vec<BackendFile>>,
    last_job: LastJob,
}

/// A decoded `snapshot` file.
struct SnapshotFile {
    baseline: Baseline,
    /// `None` if version 1.0.0 wrote the file.
    target: Option<Target>,
    checksum: u64,
}

/// Returns the target that a `snapshot` file names. Returns `None` if the file is damaged, or if
/// version 1.0.0 wrote it.
pub(super) fn decode_target(snapshot_bytes: &[u8]) -> Option<Target> {
    decode_snapshot_file(snapshot_bytes)?.target
}

/// Decodes the `snapshot` file and applies the journal. An argument is `None` if its file is missing.
/// Returns `None` if `snapshot` is damaged and there is no journal.
pub(super) fn decode(
    snapshot_bytes: Option<&[u8]>,
    journal_bytes: Option<&[u8]>,
) -> Result<Option<Baseline>> {
    match snapshot_bytes.and_then(decode_snapshot_file) {
        // Versions after 1.0.0 write the journal in the current format.
        Some(file) if file.target.is_some() => {
            let acknowledgements = journal::parse(journal_bytes.unwrap_or_default(), file.checksum);
            let mut baseline = file.baseline;
            baseline.apply_acknowledgements(acknowledgements)?;
            Ok(Some(baseline))
        }
        // `snapshot` is missing, damaged or from 1.0.0, so only a journal from 1.0.0 can be replayed.
        file => {
            let stored_baseline = file.map(|file| file.baseline);
            let Some(journal_bytes) = journal_bytes else {
                return Ok(stored_baseline);
            };
            let baseline = journal_1_0::replay(stored_baseline, journal_bytes)?;
            Ok(Some(baseline))
        }
    }
}

/// Returns `None` if the bytes are damaged.
fn decode_snapshot_file(bytes: &[u8]) -> Option<SnapshotFile> {
    let (body, checksum) = checksummed::verify(bytes, CHECKSUM_SEED)?;
    let (original, remaining_bytes) = postcard::take_from_bytes::<OriginalFields>(body).ok()?;
    let mut baseline = Baseline {
        index_config: original.index_config,
        snapshot: Snapshot::from_files(original.head, original.files),
        dirty: original.dirty,
        index_files: IndexFiles {
            data_fingerprint: original.data_fingerprint,
            data_files: None,
            backend_files: None,
        },
        ..Baseline::default()
    };

    let mut target = None;
    if !remaining_bytes.is_empty() {
        let added: AddedFields = postcard::from_bytes(remaining_bytes).ok()?;
        target = Some(added.target);
        baseline.index_config.variables = added.variables;
        baseline.unread = added.unread;
        baseline.index_files.data_files = added.data_files;
        baseline.index_files.backend_files = added.backend_files;
        baseline.last_job = added.last_job;
    }

    Some(SnapshotFile {
        baseline,
        target,
        checksum,
    })
}

//! Stores and loads a [`Baseline`], which says what files an index is known to hold.
//!
//! # Format
//!
//! A stored baseline consists of up to three files in the index directory:
//!
//! - `snapshot` is a [`BaselineFile`] with a checksum; see `checksummed`. It names a file table,
//!   and lists the files that differ from that table.
//! - `<checksum>.files` is that table, which never changes. See `file_table`.
//! - `journal` lists the files that a job has finished since `snapshot` was written. See `journal`.
//!
//! A job usually rewrites only `snapshot`. It writes a new table once too many files differ from
//! the old table; see `Snapshot::with_table_in`. Either way, the baseline changes in one atomic
//! step, when `snapshot` is renamed into place.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use camino::Utf8PathBuf;
use serde::{Deserialize, Serialize};

use super::file_table::{self, DamagedTableError};
use super::index_files::IndexFiles;
use super::snapshot::StoredSnapshot;
use super::{
    Baseline, IndexConfig, IndexDir, Journal, LastJob, Snapshot, StoredBaseline, checksummed,
    journal,
};
use crate::model::Target;
use crate::state::files;

/// Seeds the checksum, so that a file in any other format fails the check.
const FORMAT_VERSION: u64 = 2;

/// The content of the `snapshot` file. The order of the fields is part of the format. The fields
/// without a comment are those of [`Baseline`].
#[derive(Serialize, Deserialize)]
struct BaselineFile<'a> {
    /// Identifies the index if `record.json` is lost.
    target: Target,
    index_config: IndexConfig,
    /// `IndexConfig::variables`, which serde skips in `index_config`.
    variables: Option<String>,
    snapshot: StoredSnapshot,
    dirty: Cow<'a, BTreeSet<String>>,
    unread: Cow<'a, BTreeSet<String>>,
    index_files: Cow<'a, IndexFiles>,
    last_job: LastJob,
}

/// Returns the target that a `snapshot` file names. Returns `None` if the file is damaged.
pub(super) fn decode_target(snapshot_bytes: &[u8]) -> Option<Target> {
    let (stored, _checksum) = checksummed::decode::<BaselineFile>(snapshot_bytes, FORMAT_VERSION)?;
    Some(stored.target)
}

/// Loads the baseline, with its journal applied. This needs no lock.
pub(super) fn load(index_dir: &IndexDir) -> Result<StoredBaseline> {
    loop {
        // Read the journal before the baseline. If a job ends between the two reads, the journal's
        // lines fail their checksums against the new baseline, and are ignored.
        let journal_bytes = files::read(&index_dir.journal_file())?;
        let snapshot_bytes = files::read(&index_dir.snapshot_file())?;
        // A journal without a `snapshot` file means that the baseline is damaged, not missing.
        if journal_bytes.is_none() && snapshot_bytes.is_none() {
            return Ok(StoredBaseline::Missing);
        }

        let result = decode(
            index_dir,
            snapshot_bytes.as_deref(),
            journal_bytes.as_deref(),
        );
        match result {
            Ok(Some(baseline)) => return Ok(check_last_job(baseline)),
            Ok(None) => return Ok(damaged_baseline()),
            Err(error) if error.is::<DamagedTableError>() => {
                let latest_snapshot_bytes = files::read(&index_dir.snapshot_file())?;
                if latest_snapshot_bytes == snapshot_bytes {
                    return Ok(damaged_baseline());
                }
                // The table is missing only because a job has replaced the baseline since the first
                // read. Load the new baseline.
            }
            Err(error) => return Err(error),
        }
    }
}

/// Returns `baseline` as usable, unless its last job is still `StartingOver`. Such a job began to
/// rebuild the index from scratch and finished no file, so the index may hold anything.
fn check_last_job(baseline: Baseline) -> StoredBaseline {
    if baseline.last_job == LastJob::StartingOver {
        return StoredBaseline::Unusable {
            reason: "the last attempt did not finish",
            outdated: baseline,
        };
    }
    StoredBaseline::Usable(baseline)
}

fn damaged_baseline() -> StoredBaseline {
    StoredBaseline::Unusable {
        reason: "the stored snapshot is damaged",
        outdated: Baseline::default(),
    }
}

/// Decodes the `snapshot` file, and applies the journal. An argument is `None` if its
/// file is missing. Returns `None` if `snapshot` is missing or damaged.
fn decode(
    index_dir: &IndexDir,
    snapshot_bytes: Option<&[u8]>,
    journal_bytes: Option<&[u8]>,
) -> Result<Option<Baseline>> {
    let Some(snapshot_bytes) = snapshot_bytes else {
        return Ok(None);
    };
    let decoded = checksummed::decode::<BaselineFile>(snapshot_bytes, FORMAT_VERSION);
    let Some((stored, checksum)) = decoded else {
        return Ok(None);
    };

    let mut baseline = Baseline {
        index_config: IndexConfig {
            variables: stored.variables,
            ..stored.index_config
        },
        snapshot: stored.snapshot.open(&index_dir.path)?,
        dirty: stored.dirty.into_owned(),
        unread: stored.unread.into_owned(),
        index_files: stored.index_files.into_owned(),
        last_job: stored.last_job,
        has_outdated_languages: false,
    };
    let acknowledgements = journal::parse(journal_bytes.unwrap_or_default(), checksum);
    baseline.apply_acknowledgements(acknowledgements)?;
    Ok(Some(baseline))
}

/// Replaces the stored baseline, and discards the old baseline's journal.
pub(super) fn store(index_dir: &IndexDir, baseline: &Baseline) -> Result<()> {
    let checksum = write_snapshot_file(index_dir, baseline)?;
    if baseline.last_job == LastJob::Succeeded {
        files::remove(&index_dir.journal_file())?;
    } else {
        // `IndexDir::is_unfinished` looks for the journal, so leave an empty one.
        Journal::create(&index_dir.journal_file(), checksum)?;
    }
    Ok(())
}

/// Stores the baseline of a job that is about to change the index, and starts the job's journal.
pub(super) fn begin_job(index_dir: &IndexDir, baseline: &Baseline) -> Result<Journal> {
    let checksum = write_snapshot_file(index_dir, baseline)?;
    Journal::create(&index_dir.journal_file(), checksum)
}

/// Writes the `snapshot` file, and returns its checksum. Also writes a new file table if one is
/// needed, and deletes the tables of earlier baselines.
fn write_snapshot_file(index_dir: &IndexDir, baseline: &Baseline) -> Result<u64> {
    let snapshot = baseline.snapshot.with_table_in(&index_dir.path)?;
    let stored = BaselineFile {
        target: index_dir.target().clone(),
        index_config: baseline.index_config.clone(),
        variables: baseline.index_config.variables.clone(),
        snapshot: snapshot.to_stored(),
        dirty: Cow::Borrowed(&baseline.dirty),
        unread: Cow::Borrowed(&baseline.unread),
        index_files: Cow::Borrowed(&baseline.index_files),
        last_job: baseline.last_job,
    };
    let (bytes, checksum) = checksummed::encode(&stored, FORMAT_VERSION)?;
    let obsolete_tables = list_obsolete_tables(index_dir, &snapshot)?;

    // Without a flush, a power cut may bring back the previous baseline. After a successful job,
    // that only repeats the job, as long as the previous baseline's file table still exists.
    let can_skip_flush = baseline.last_job == LastJob::Succeeded && obsolete_tables.is_empty();
    files::replace(&index_dir.snapshot_file(), |file| {
        file.write_all(&bytes)?;
        if !can_skip_flush {
            file.sync_data()?;
        }
        Ok(())
    })?;

    for path in &obsolete_tables {
        files::remove(path)?;
    }
    Ok(checksum)
}

/// Returns every file table in `index_dir` except the table that `snapshot` uses.
fn list_obsolete_tables(index_dir: &IndexDir, snapshot: &Snapshot) -> Result<Vec<Utf8PathBuf>> {
    let mut obsolete_tables = files::list(&index_dir.path, file_table::EXTENSION)?;
    if let Some(table_id) = snapshot.table_id() {
        let current_table = table_id.path_in(&index_dir.path);
        obsolete_tables.retain(|table| *table != current_table);
    }
    Ok(obsolete_tables)
}

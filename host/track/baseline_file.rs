//! A baseline on disk: the `snapshot` file, which ends in a checksum, the table of files that it
//! names, and the journal beside them. Renaming `snapshot` into place is the one step that changes it.

use std::borrow::Cow;
use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};

use super::file_table::{self, DamagedTable};
use super::index_files::IndexFiles;
use super::snapshot::StoredSnapshot;
use super::{
    Baseline, IndexConfig, IndexDir, Journal, LastJob, StoredBaseline, format_1, journal, sealed,
};
use crate::model::Target;
use crate::state::files;

/// Seeds the checksum, so that no other format's file passes for one of ours.
const FORMAT: u64 = 2;

#[derive(Serialize, Deserialize)]
struct Stored<'a> {
    /// Lets us tell whose index this is when `record.json` is lost.
    target: Target,
    index_config: IndexConfig,
    variables: Option<String>,
    snapshot: StoredSnapshot,
    dirty: Cow<'a, BTreeSet<String>>,
    unread: Cow<'a, BTreeSet<String>>,
    index_files: Cow<'a, IndexFiles>,
    last_job: LastJob,
}

/// Whose index a `snapshot` file describes, if it says.
pub(super) fn target_in(bytes: &[u8]) -> Option<Target> {
    sealed::open::<Stored>(bytes, FORMAT)
        .map(|(stored, _)| stored.target)
        .or_else(|| format_1::target_in(bytes))
}

pub(super) fn load(slot: &IndexDir) -> Result<StoredBaseline> {
    let baseline = loop {
        // The journal is read before the baseline. If a job ends between the two reads, the journal's
        // lines fail their checksums against the new baseline and are ignored.
        let (journal, bytes) = (
            files::read(&slot.journal_file())?,
            files::read(&slot.snapshot_file())?,
        );
        if journal.is_none() && bytes.is_none() {
            return Ok(StoredBaseline::Missing);
        }
        match decode(slot, bytes.as_deref(), journal.as_deref()) {
            Err(failure) if !failure.is::<DamagedTable>() => return Err(failure),
            // A job has replaced the baseline, and deleted its table, since we read it.
            Err(_) if files::read(&slot.snapshot_file())? != bytes => {}
            decoded => break decoded.ok().flatten(),
        }
    };
    Ok(match baseline {
        None => StoredBaseline::Unusable {
            reason: "the stored snapshot is damaged",
            outdated: Baseline::default(),
        },
        Some(
            outdated @ Baseline {
                last_job: LastJob::StartingOver,
                ..
            },
        ) => StoredBaseline::Unusable {
            reason: "the last attempt did not finish",
            outdated,
        },
        Some(baseline) => StoredBaseline::Usable(baseline),
    })
}

/// None if the file is damaged.
fn decode(
    slot: &IndexDir,
    bytes: Option<&[u8]>,
    journal: Option<&[u8]>,
) -> Result<Option<Baseline>> {
    let Some((stored, checksum)) = bytes.and_then(|bytes| sealed::open::<Stored>(bytes, FORMAT))
    else {
        return format_1::decode(bytes, journal);
    };
    let mut baseline = Baseline {
        index_config: IndexConfig {
            variables: stored.variables,
            ..stored.index_config
        },
        snapshot: stored.snapshot.open(&slot.dir)?,
        dirty: stored.dirty.into_owned(),
        unread: stored.unread.into_owned(),
        index_files: stored.index_files.into_owned(),
        last_job: stored.last_job,
    };
    baseline.apply(journal::read(journal.unwrap_or_default(), checksum))?;
    Ok(Some(baseline))
}

pub(super) fn store(slot: &IndexDir, baseline: &Baseline) -> Result<()> {
    if baseline.last_job != LastJob::Succeeded {
        return begin_job(slot, baseline).map(drop);
    }
    write(slot, baseline)?;
    files::remove(&slot.journal_file())
}

/// Makes sure that the baseline is on the disk, before a job changes the index.
pub(super) fn begin_job(slot: &IndexDir, baseline: &Baseline) -> Result<Journal> {
    Journal::create(&slot.journal_file(), write(slot, baseline)?)
}

/// Returns the checksum of the new file.
fn write(slot: &IndexDir, baseline: &Baseline) -> Result<u64> {
    let snapshot = baseline.snapshot.kept_in(&slot.dir)?;
    let stored = Stored {
        target: slot.target().clone(),
        index_config: baseline.index_config.clone(),
        variables: baseline.index_config.variables.clone(),
        snapshot: snapshot.stored(),
        dirty: Cow::Borrowed(&baseline.dirty),
        unread: Cow::Borrowed(&baseline.unread),
        index_files: Cow::Borrowed(&baseline.index_files),
        last_job: baseline.last_job,
    };
    let (bytes, checksum) = sealed::seal(&stored, FORMAT)?;
    let own_table = snapshot.table_id().map(|table| table.path_in(&slot.dir));
    let mut superseded = files::list(&slot.dir, file_table::EXTENSION)?;
    superseded.retain(|table| Some(table) != own_table.as_ref());
    superseded.extend(Some(slot.dir.join(format_1::PATH_SET)).filter(|file| file.exists()));
    // Losing a success to a power cut only repeats a job, as long as the earlier baseline stays whole.
    let must_last = baseline.last_job != LastJob::Succeeded || !superseded.is_empty();
    files::replace(&slot.snapshot_file(), |file| {
        file.write_all(&bytes)
            .and_then(|()| if must_last { file.sync_data() } else { Ok(()) })
    })?;
    superseded
        .iter()
        .try_for_each(|file| files::remove(file))
        .map(|()| checksum)
}

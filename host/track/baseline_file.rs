//! A baseline on disk: the `snapshot` file, which ends in a checksum, and the journal beside it.

use std::collections::BTreeSet;
use std::io::Write;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::index_files::{BackendFile, DataFile, IndexFiles};
use super::{Baseline, Journal, LastJob, Slot, Snapshot, StoredBaseline, journal, journal_1_0};
use crate::model::Target;
use crate::state::files;

/// The fields that were added after 1.0.0. They come last in the file, where 1.0.0 ignores them.
#[derive(Serialize, Deserialize)]
struct Appendix {
    /// Lets us tell whose index this is when `record.json` is lost.
    target: Target,
    variables: Option<String>,
    unread: BTreeSet<String>,
    data_files: Option<Vec<DataFile>>,
    backend_files: Option<Vec<BackendFile>>,
    last_job: LastJob,
}

struct Decoded {
    baseline: Baseline,
    /// None if the file has no appendix.
    target: Option<Target>,
    checksum: u64,
}

fn decode(bytes: &[u8]) -> Option<Decoded> {
    let (body, checksum) = bytes.split_last_chunk()?;
    let checksum = Some(u64::from_le_bytes(*checksum)).filter(|checksum| *checksum == XxHash3_64::oneshot(body))?;
    let ((index_config, snapshot, dirty, fingerprint), rest): ((_, Snapshot, _, _), _) =
        postcard::take_from_bytes(body).ok()?;
    let index_files = IndexFiles { fingerprint, ..IndexFiles::default() };
    let mut baseline = Baseline { index_config, snapshot: snapshot.into(), dirty, index_files, ..Baseline::default() };
    if rest.is_empty() {
        return Some(Decoded { baseline, target: None, checksum });
    }
    let Appendix { target, variables, unread, data_files, backend_files, last_job } =
        postcard::from_bytes(rest).ok()?;
    baseline.index_config.variables = variables;
    baseline.index_files = IndexFiles { fingerprint, data_files, backend_files };
    Some(Decoded { baseline: Baseline { unread, last_job, ..baseline }, target: Some(target), checksum })
}

/// Whose index a `snapshot` file describes, if it says.
pub(super) fn target_in(bytes: &[u8]) -> Option<Target> {
    decode(bytes)?.target
}

pub(super) fn load(slot: &Slot) -> Result<StoredBaseline> {
    // The journal is read before the baseline. If a job ends between the two reads, the journal's
    // lines fail their checksums against the new baseline and are ignored.
    let journal = files::read(&slot.journal_file())?;
    let baseline = match (files::read(&slot.snapshot_file())?.as_deref().map(decode), journal) {
        (None, None) => return Ok(StoredBaseline::Missing),
        (Some(Some(Decoded { mut baseline, target: Some(_), checksum })), journal) => {
            baseline.apply(journal::read(&journal.unwrap_or_default(), checksum));
            baseline
        }
        (Some(Some(Decoded { baseline, .. })), None) => baseline,
        (Some(None), None) => {
            return Ok(StoredBaseline::Unusable {
                reason: "the stored snapshot is damaged",
                outdated: Baseline::default(),
            });
        }
        // Without an appendix to go by, a journal can only be one that 1.0.0 left.
        (decoded, Some(journal)) => journal_1_0::replay(decoded.flatten().map(|decoded| decoded.baseline), &journal),
    };
    Ok(match baseline.last_job {
        LastJob::StartingOver => {
            StoredBaseline::Unusable { reason: "the last attempt did not finish", outdated: baseline }
        }
        LastJob::Succeeded | LastJob::Unfinished => StoredBaseline::Usable(baseline),
    })
}

pub(super) fn store(slot: &Slot, baseline: &Baseline) -> Result<()> {
    if baseline.last_job != LastJob::Succeeded {
        return begin_job(slot, baseline).map(drop);
    }
    files::write(&slot.snapshot_file(), encode(slot, baseline)?.0)?;
    files::remove(&slot.journal_file())
}

/// Makes sure that the baseline is on the disk, before a job changes the index.
pub(super) fn begin_job(slot: &Slot, baseline: &Baseline) -> Result<Journal> {
    let (bytes, checksum) = encode(slot, baseline)?;
    files::replace(&slot.snapshot_file(), |file| file.write_all(&bytes).and_then(|()| file.sync_data()))?;
    Journal::create(&slot.journal_file(), checksum)
}

/// The file's bytes, and the checksum that they end in.
fn encode(slot: &Slot, baseline: &Baseline) -> Result<(Vec<u8>, u64)> {
    let Baseline { index_config, snapshot, dirty, unread, index_files, last_job } = baseline;
    let IndexFiles { fingerprint, data_files, backend_files } = index_files.clone();
    let appendix = Appendix {
        target: slot.target().clone(),
        variables: index_config.variables.clone(),
        unread: unread.clone(),
        data_files,
        backend_files,
        last_job: *last_job,
    };
    let mut bytes = postcard::to_stdvec(&(index_config, &**snapshot, dirty, fingerprint, appendix))?;
    let checksum = XxHash3_64::oneshot(&bytes);
    bytes.extend(checksum.to_le_bytes());
    Ok((bytes, checksum))
}

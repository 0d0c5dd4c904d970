//! What a provider's index is known to hold. It is stored whole before each job and after each
//! success, so losing the journal in between only makes the next job do more.

use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::sync::Arc;

use anyhow::Result;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::index_files::{BackendFile, DataFile, IndexFiles};
use super::journal::{self, Acknowledgement, Journal};
use super::slot::Slot;
use super::{files, old_journal};
use crate::checkout::{Depth, Snapshot};
use crate::model::{Change, Target};

/// Whatever makes indexes of the same files differ. Settings are kept as digests, since they may
/// hold secrets.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub plugin: String,
    pub index_version: u32,
    pub settings: String,
    /// Covers the variables that only look like credentials, such as `TOKENIZER`. 1.0.0 left
    /// those out, so this is None in what it stored.
    #[serde(skip)]
    pub variables: Option<String>,
}

impl Shape {
    /// Why an index of this shape is of no use to a provider that now has the other.
    pub fn difference_from(&self, now: &Self) -> Option<&'static str> {
        if self.plugin != now.plugin {
            Some("the provider uses another plugin")
        } else if self.index_version != now.index_version {
            Some("the plugin's index version changed")
        } else if self.settings != now.settings || (self.variables.is_some() && self.variables != now.variables) {
            Some("the provider's settings changed")
        } else {
            None
        }
    }
}

#[derive(Clone, Copy, Default, PartialEq, Serialize, Deserialize)]
pub enum LastJob {
    #[default]
    Succeeded,
    Unfinished,
    /// It was to start the index over, and has acknowledged nothing: the index may hold anything.
    StartingOver,
}

#[derive(Default)]
pub struct Baseline {
    pub shape: Shape,
    pub snapshot: Arc<Snapshot>,
    /// Paths that the index may hold in any state, or not at all.
    pub unsettled: BTreeSet<String>,
    /// Files that the plugin asked for and did not get, being too large or unreadable.
    pub unread: BTreeSet<String>,
    pub index_files: IndexFiles,
    pub last_job: LastJob,
}

pub enum Stored {
    Usable(Baseline),
    Nothing,
    /// Why the next job must start over, and what is still known.
    Untrusted(&'static str, Baseline),
}

impl Baseline {
    /// What a job must apply to make the index hold `now`.
    pub fn changes_to(&self, now: &Snapshot) -> Vec<Change> {
        // A job that did not finish may have read a file in a state that has since been undone.
        let depth = if self.last_job == LastJob::Succeeded { Depth::Content } else { Depth::Stamps };
        now.changes_since(&self.snapshot, &self.unsettled, depth)
    }

    pub(super) fn apply(&mut self, acknowledgements: impl IntoIterator<Item = Acknowledgement>) {
        let mut updates = BTreeMap::new();
        for Acknowledgement { files, deleted } in acknowledgements {
            self.last_job = LastJob::Unfinished;
            updates.extend(deleted.into_iter().map(|path| (path, None)));
            updates.extend(files.into_iter().map(|file| (file.path.clone(), Some(file))));
        }
        if updates.is_empty() {
            return;
        }
        self.unsettled.retain(|path| !updates.contains_key(path));
        self.unread.retain(|path| !updates.contains_key(path));
        let held = &mut Arc::make_mut(&mut self.snapshot).files;
        held.retain(|file| !updates.contains_key(&file.path));
        held.extend(updates.into_values().flatten());
        held.sort_by(|a, b| a.path.cmp(&b.path));
    }
}

/// What follows the fields of 1.0.0 in the `snapshot` file.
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

/// The `snapshot` file, read.
struct Decoded {
    baseline: Baseline,
    /// None if 1.0.0 wrote it.
    target: Option<Target>,
    checksum: u64,
}

fn decode(bytes: &[u8]) -> Option<Decoded> {
    let (body, checksum) = bytes.split_last_chunk()?;
    let checksum = Some(u64::from_le_bytes(*checksum)).filter(|checksum| *checksum == XxHash3_64::oneshot(body))?;
    let ((shape, snapshot, unsettled, fingerprint), rest): ((_, Snapshot, _, _), _) =
        postcard::take_from_bytes(body).ok()?;
    let index_files = IndexFiles { fingerprint, ..IndexFiles::default() };
    let mut baseline = Baseline { shape, snapshot: snapshot.into(), unsettled, index_files, ..Baseline::default() };
    if rest.is_empty() {
        return Some(Decoded { baseline, target: None, checksum });
    }
    let Appendix { target, variables, unread, data_files, backend_files, last_job } =
        postcard::from_bytes(rest).ok()?;
    baseline.shape.variables = variables;
    baseline.index_files = IndexFiles { fingerprint, data_files, backend_files };
    Some(Decoded { baseline: Baseline { unread, last_job, ..baseline }, target: Some(target), checksum })
}

/// Whose index a `snapshot` file describes, if it says.
pub(super) fn target_in(bytes: &[u8]) -> Option<Target> {
    decode(bytes)?.target
}

pub fn load(slot: &Slot) -> Result<Stored> {
    // The journal first: a job that ends between the two reads then only makes us too careful.
    let journal = files::read(&slot.journal_file())?;
    let baseline = match (files::read(&slot.snapshot_file())?.as_deref().map(decode), journal) {
        (None, None) => return Ok(Stored::Nothing),
        (Some(Some(Decoded { mut baseline, target: Some(_), checksum })), journal) => {
            baseline.apply(journal::read(&journal.unwrap_or_default(), checksum));
            baseline
        }
        (Some(Some(Decoded { baseline, .. })), None) => baseline,
        (Some(None), None) => return Ok(Stored::Untrusted("the stored snapshot is damaged", Baseline::default())),
        (decoded, Some(journal)) => old_journal::replay(decoded.flatten().map(|decoded| decoded.baseline), &journal),
    };
    Ok(match baseline.last_job {
        LastJob::StartingOver => Stored::Untrusted("the last attempt did not finish", baseline),
        LastJob::Succeeded | LastJob::Unfinished => Stored::Usable(baseline),
    })
}

/// Stores a baseline while no job runs.
pub fn store(slot: &Slot, baseline: &Baseline) -> Result<()> {
    if baseline.last_job != LastJob::Succeeded {
        return begin_job(slot, baseline).map(drop);
    }
    files::write(&slot.snapshot_file(), encode(slot, baseline)?.0)?;
    files::remove(&slot.journal_file())
}

/// Makes sure that the baseline is on the disk, before a job changes the index.
pub fn begin_job(slot: &Slot, baseline: &Baseline) -> Result<Journal> {
    let (bytes, checksum) = encode(slot, baseline)?;
    files::replace(&slot.snapshot_file(), |file| file.write_all(&bytes).and_then(|()| file.sync_data()))?;
    Journal::create(&slot.journal_file(), checksum)
}

/// The file's bytes, and the checksum that they end in.
fn encode(slot: &Slot, baseline: &Baseline) -> Result<(Vec<u8>, u64)> {
    let Baseline { shape, snapshot, unsettled, unread, index_files, last_job } = baseline;
    let IndexFiles { fingerprint, data_files, backend_files } = index_files.clone();
    let appendix = Appendix {
        target: slot.target().clone(),
        variables: shape.variables.clone(),
        unread: unread.clone(),
        data_files,
        backend_files,
        last_job: *last_job,
    };
    let mut bytes = postcard::to_stdvec(&(shape, &**snapshot, unsettled, fingerprint, appendix))?;
    let checksum = XxHash3_64::oneshot(&bytes);
    bytes.extend(checksum.to_le_bytes());
    Ok((bytes, checksum))
}

//! What a provider's index holds: the snapshot of its last success, amended by the journal of
//! the jobs that have begun since.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::Write;

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::files;
use super::slot::Slot;
use crate::checkout::{FileState, Snapshot};

/// Whatever makes indexes of the same files differ.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Shape {
    pub plugin: String,
    pub index_version: u32,
    /// A digest, since settings may hold secrets.
    pub settings: String,
}

/// Generic only so that a large snapshot can be stored without being copied.
#[derive(Default, Serialize, Deserialize)]
pub struct Baseline<S = Snapshot> {
    pub shape: Shape,
    pub snapshot: S,
    /// Paths that the index may hold in any state, or not at all.
    pub unsettled: BTreeSet<String>,
    /// Of the data folder, when the snapshot was stored.
    pub data_fingerprint: u64,
    /// A job began and did not succeed.
    #[serde(skip)]
    pub unfinished: bool,
}

pub enum Stored {
    Usable(Baseline),
    Nothing,
    /// Why the next job must start over.
    Untrusted(&'static str),
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum Entry {
    /// The index is being discarded.
    StartOver(Shape),
    /// The index is kept, but every file goes into it again, in this shape.
    Renew(Shape),
    /// The index is about to change for these paths.
    Unsettle(Vec<String>),
    /// The index holds these files, and not the deleted ones.
    Settle { files: Vec<FileState>, deleted: Vec<String> },
}

pub fn load(slot: &Slot) -> Result<Stored> {
    // The journal first: a job that ends between the two reads then only makes us too careful.
    let journal = files::read(&slot.journal_file())?;
    let stored = match files::read(&slot.snapshot_file())? {
        None => Stored::Nothing,
        Some(bytes) => decode(&bytes).map_or(Stored::Untrusted("the stored snapshot is damaged"), Stored::Usable),
    };
    Ok(match journal {
        None => stored,
        Some(journal) => replay(stored, &journal),
    })
}

fn decode(bytes: &[u8]) -> Option<Baseline> {
    let (body, checksum) = bytes.split_last_chunk()?;
    (XxHash3_64::oneshot(body) == u64::from_le_bytes(*checksum)).then(|| postcard::from_bytes(body).ok())?
}

fn replay(stored: Stored, journal: &[u8]) -> Stored {
    let (mut baseline, mut usable): (Baseline, _) = match stored {
        Stored::Usable(baseline) => (baseline, true),
        _ => (Baseline::default(), false),
    };
    // It holds from the first acknowledgement, which shows that the plugin has begun anew.
    let mut new_shape = None;
    let by_path = |file: FileState| (file.path.clone(), file);
    let mut held: BTreeMap<_, _> = baseline.snapshot.files.drain(..).map(by_path).collect();
    // A line cut short by a crash is one that nothing relied on yet.
    let lines = journal.split(|&byte| byte == b'\n');
    for entry in lines.filter_map(|line| serde_json::from_slice(line).ok()) {
        match entry {
            Entry::StartOver(shape) => {
                (baseline, usable, new_shape) = (Baseline::default(), false, Some(shape));
                held.clear();
            }
            Entry::Renew(shape) => new_shape = Some(shape),
            Entry::Unsettle(paths) => baseline.unsettled.extend(paths),
            Entry::Settle { files, deleted } => {
                if let Some(shape) = new_shape.take() {
                    (baseline.shape, usable) = (shape, true);
                }
                for path in deleted.iter().chain(files.iter().map(|file| &file.path)) {
                    baseline.unsettled.remove(path);
                    held.remove(path);
                }
                held.extend(files.into_iter().map(by_path));
            }
        }
    }
    baseline.snapshot.files = held.into_values().collect();
    baseline.unfinished = true;
    if usable { Stored::Usable(baseline) } else { Stored::Untrusted("the last attempt did not finish") }
}

/// Records a success, and with it ends the journal.
pub fn store(slot: &Slot, baseline: &Baseline<impl Serialize>) -> Result<()> {
    let mut bytes = postcard::to_stdvec(baseline)?;
    bytes.extend(XxHash3_64::oneshot(&bytes).to_le_bytes());
    files::write(&slot.snapshot_file(), bytes)?;
    files::remove(&slot.journal_file())
}

/// While it exists, nothing counts as unchanged.
pub struct Journal(File);

impl Journal {
    pub fn open(slot: &Slot) -> Result<Self> {
        let path = slot.journal_file();
        files::create_dir(path.parent().context("a file needs a folder")?)?;
        let file = File::options().append(true).create(true).open(&path);
        file.map(Self).with_context(|| format!("cannot write {path}"))
    }

    pub fn start_over(&self, shape: Shape) -> Result<()> {
        self.append(&Entry::StartOver(shape))
    }

    pub fn renew(&self, shape: Shape) -> Result<()> {
        self.append(&Entry::Renew(shape))
    }

    pub fn unsettle(&self, paths: Vec<String>) -> Result<()> {
        self.append(&Entry::Unsettle(paths))
    }

    pub fn settle(&self, files: Vec<FileState>, deleted: Vec<String>) -> Result<()> {
        self.append(&Entry::Settle { files, deleted })
    }

    fn append(&self, entry: &Entry) -> Result<()> {
        // The leading break ends whatever line a crash may have left open.
        let line = format!("\n{}", serde_json::to_string(entry)?);
        let written = (&self.0).write_all(line.as_bytes()).and_then(|()| self.0.sync_data());
        written.context("cannot record the job's progress")
    }
}

//! A guest's view of the checkout, limited to the files in a snapshot. It notes which files had
//! changed by the time the guest read them, and which could not be read.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use wasmtime::Result;

use super::bindings::codeindex::sync::files as wit;
use crate::checkout::FileContent;
use crate::checkout::{Ignore, OpenFile, Tree};
use crate::model::Change;
use crate::track::{Amendment, Journal, Snapshot};

const MAX_READ_BYTES: u64 = 64 << 20;
const BATCH_BYTES: usize = 1 << 20;
const BATCH_FILES: usize = 256;

/// The files that a call may see.
pub enum Files {
    Ready(Arc<CheckoutView>),
    /// Outside a job, the project is scanned only if the plugin asks.
    OnDemand {
        root: Utf8PathBuf,
        ignore: Ignore,
    },
    NoProject,
}

pub struct CheckoutView {
    pub snapshot: Snapshot,
    pub changes: Vec<Change>,
    tree: Tree,
    /// Where acknowledged paths are recorded. None outside a job.
    journal: Option<Journal>,
    /// Files that were no longer as in the snapshot when the plugin read them.
    changed_since_snapshot: Mutex<BTreeSet<String>>,
    /// Files that the plugin asked for and did not get.
    unread: Mutex<BTreeSet<String>>,
    acknowledged: Mutex<BTreeSet<String>>,
}

fn locked(paths: &Mutex<BTreeSet<String>>) -> MutexGuard<'_, BTreeSet<String>> {
    paths.lock().unwrap_or_else(PoisonError::into_inner)
}

impl CheckoutView {
    pub fn new(
        root: &Utf8Path,
        snapshot: Snapshot,
        changes: Vec<Change>,
        journal: Option<Journal>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            snapshot,
            changes,
            tree: Tree::new(root)?,
            journal,
            changed_since_snapshot: Mutex::default(),
            unread: Mutex::default(),
            acknowledged: Mutex::default(),
        }))
    }

    pub fn changed_since_snapshot(&self) -> BTreeSet<String> {
        locked(&self.changed_since_snapshot).clone()
    }

    pub fn unread(&self) -> BTreeSet<String> {
        locked(&self.unread).clone()
    }

    /// Writes to the journal that the index now holds these paths. Returns whether any of them had
    /// not been acknowledged before.
    pub(super) fn acknowledge(&self, mut paths: Vec<String>) -> Result<bool, String> {
        let journal = self
            .journal
            .as_ref()
            .ok_or("only `index` can acknowledge")?;
        let is_change = |path: &String| {
            self.changes
                .binary_search_by(|change| change.path.cmp(path))
                .is_ok()
        };
        if let Some(stranger) = paths.iter().find(|path| !is_change(path)) {
            return Err(format!("{stranger} is not in the change list"));
        }
        paths.retain(|path| locked(&self.acknowledged).insert(path.clone()));
        if paths.is_empty() {
            return Ok(false);
        }
        // Files that changed or were not read stay out of the journal. They are recorded only when
        // the job succeeds, so a retry must get them again.
        paths.retain(|path| {
            !locked(&self.changed_since_snapshot).contains(path)
                && !locked(&self.unread).contains(path)
        });
        let states = paths
            .into_iter()
            .map(|path| self.snapshot.get(&path).map(|file| (path, file)));
        let recorded = states
            .collect::<anyhow::Result<Amendment>>()
            .and_then(|applied| journal.append(&applied));
        recorded
            .map(|()| true)
            .map_err(|error| format!("{error:#}"))
    }

    fn with_file<T>(
        &self,
        tree: &mut Tree,
        path: &str,
        read: impl FnOnce(&OpenFile) -> io::Result<T>,
    ) -> Result<T, String> {
        let expected = self.snapshot.get(path).map_err(|error| {
            locked(&self.changed_since_snapshot).insert(path.into());
            format!("cannot read {path}: {error:#}")
        });
        let Some(expected) = expected? else {
            return Err(format!(
                "{path} is not a file of the checkout; only regular files that git shows can be read"
            ));
        };
        let opened = tree.open(path);
        let result = opened.as_ref().map(read);
        let is_as_expected = match &opened {
            Ok(open) => expected.matches_open_file(&open.file),
            // A file that we lack permission to read counts as unchanged, or it would be dirty for ever.
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        };
        if !is_as_expected {
            locked(&self.changed_since_snapshot).insert(path.into());
        }
        if !matches!(result, Ok(Ok(_))) {
            locked(&self.unread).insert(path.into());
        }
        let describe = |error: &io::Error| format!("cannot read {path}: {error}");
        result.map_err(describe)?.map_err(|error| describe(&error))
    }

    pub(super) fn read_range(
        &self,
        path: &str,
        offset: u64,
        length: Option<u64>,
    ) -> Result<Vec<u8>, String> {
        self.with_file(&mut self.tree.clone(), path, |open| {
            let length = length
                .unwrap_or(open.size)
                .min(open.size.saturating_sub(offset));
            if length > MAX_READ_BYTES {
                return Err(io::Error::other(format!(
                    "one read is limited to {} MiB",
                    MAX_READ_BYTES >> 20
                )));
            }
            let mut bytes = Vec::with_capacity(length as usize);
            (&open.file).seek(io::SeekFrom::Start(offset.min(open.size)))?;
            (&open.file).take(length).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    pub(super) fn content_hash(&self, path: &str) -> Result<u64, String> {
        match self
            .snapshot
            .get(path)
            .ok()
            .flatten()
            .and_then(|file| file.hash())
        {
            Some(hash) => Ok(hash),
            None => self.with_file(&mut self.tree.clone(), path, |open| {
                crate::checksum::from_reader(&open.file)
            }),
        }
    }

    /// Reads the files on another thread, a batch or two ahead of the guest, until the receiver is dropped.
    pub(super) fn read_ahead(
        self: Arc<Self>,
        paths: Vec<String>,
        max_bytes: u64,
    ) -> Receiver<Vec<wit::File>> {
        let (batches, receiver) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let mut tree = self.tree.clone();
            let (mut batch, mut batch_bytes) = (Vec::new(), 0);
            for path in paths {
                let content =
                    match self.with_file(&mut tree, &path, |open| open.read_text(max_bytes)) {
                        Ok(FileContent::Text(bytes)) => {
                            batch_bytes += bytes.len();
                            wit::Content::Text(bytes)
                        }
                        Ok(FileContent::Binary) => wit::Content::Binary,
                        Ok(FileContent::TooLarge) => {
                            locked(&self.unread).insert(path.clone());
                            wit::Content::TooLarge
                        }
                        Err(reason) => wit::Content::Unreadable(reason),
                    };
                batch.push(wit::File { path, content });
                if batch_bytes >= BATCH_BYTES || batch.len() == BATCH_FILES {
                    batches.send(std::mem::take(&mut batch))?;
                    batch_bytes = 0;
                }
            }
            batches.send(batch)
        });
        receiver
    }
}

/// The batches of files that a `read-text` call has yet to hand over.
pub struct Reader(pub(super) Receiver<Vec<wit::File>>);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ChangeKind;
    use crate::testing::Scratch;
    use crate::track::{Baseline, FileState, LastJob, StoredBaseline};

    /// These files are all new to the index, and none is on the disk as the snapshot saw it.
    fn view_of(scratch: &Scratch, paths: &[&str], journal: Option<Journal>) -> Arc<CheckoutView> {
        let files = paths
            .iter()
            .map(|&path| FileState {
                path: path.into(),
                stamp: 0,
                racy: false,
                content_hash: 0,
            })
            .collect();
        let changes = paths
            .iter()
            .map(|&path| Change {
                path: path.into(),
                kind: ChangeKind::Added,
            })
            .collect();
        CheckoutView::new(
            &scratch.dir,
            Snapshot::from_files(None, files),
            changes,
            journal,
        )
        .unwrap()
    }

    #[test]
    fn a_file_that_was_read_in_another_version_stays_dirty_though_it_is_acknowledged() {
        let scratch = Scratch::new();
        let (slot, paths) = (
            scratch.lock(&scratch.target("project")),
            ["read", "untouched"],
        );
        let dirty = paths.map(String::from).into();
        let journal = slot
            .begin_job(&Baseline {
                dirty,
                last_job: LastJob::Unfinished,
                ..Baseline::default()
            })
            .unwrap();
        let view = view_of(&scratch, &paths, Some(journal));
        scratch.write("read", "newer than the snapshot");
        view.read_range("read", 0, None).unwrap();
        assert_eq!(view.acknowledge(paths.map(String::from).into()), Ok(true));
        let StoredBaseline::Usable(replayed) = slot.load_baseline().unwrap() else {
            panic!("the baseline is not usable")
        };
        assert_eq!(Vec::from_iter(replayed.dirty), ["read"]);
    }

    #[test]
    fn one_read_is_limited_but_any_part_of_a_larger_file_can_be_read() {
        let scratch = Scratch::new();
        std::fs::File::create(scratch.dir.join("large"))
            .unwrap()
            .set_len(MAX_READ_BYTES + 1)
            .unwrap();
        let view = view_of(&scratch, &["large"], None);
        let length_from = |offset| {
            view.read_range("large", offset, None)
                .map(|bytes| bytes.len() as u64)
        };
        assert_eq!(
            length_from(0),
            Err("cannot read large: one read is limited to 64 MiB".into())
        );
        assert_eq!(
            [1, MAX_READ_BYTES, u64::MAX].map(length_from),
            [Ok(MAX_READ_BYTES), Ok(1), Ok(0)]
        );
    }
}

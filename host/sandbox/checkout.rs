//! The `files` import: a guest's view of the checkout, limited to the files in a snapshot.

use std::collections::BTreeSet;
use std::io::{self, Read, Seek};
use std::sync::mpsc::{self, Receiver};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use camino::{Utf8Path, Utf8PathBuf};
use wasmtime::Result;
use wasmtime::component::Resource;

use super::Grant;
use super::bindings::codeindex::sync::files as wit;
use super::bindings::codeindex::sync::files::{HostCheckout, HostReader};
use super::host::Host;
use super::limits::Breach;
use crate::checkout::text::{self, Content};
use crate::checkout::{Ignore, OpenFile, Tree};
use crate::model::{Change, ChangeKind};
use crate::track::{Acknowledgement, Journal, Snapshot, Tracker};

const MAX_READ_BYTES: u64 = 64 << 20;
const MAX_TEXT_BYTES: u64 = 1 << 30;
const MAX_READERS: usize = 4;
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
    pub snapshot: Arc<Snapshot>,
    pub changes: Vec<Change>,
    tree: Tree,
    /// Only a job has one.
    journal: Option<Journal>,
    /// Files that were no longer as in the snapshot when the plugin read them.
    drifted: Mutex<BTreeSet<String>>,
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
        snapshot: Arc<Snapshot>,
        changes: Vec<Change>,
        journal: Option<Journal>,
    ) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            snapshot,
            changes,
            tree: Tree::new(root)?,
            journal,
            drifted: Mutex::default(),
            unread: Mutex::default(),
            acknowledged: Mutex::default(),
        }))
    }

    pub fn drifted(&self) -> BTreeSet<String> {
        locked(&self.drifted).clone()
    }

    pub fn unread(&self) -> BTreeSet<String> {
        locked(&self.unread).clone()
    }

    /// Returns whether any of them is news.
    pub(super) fn acknowledge(&self, mut paths: Vec<String>) -> Result<bool, String> {
        let journal = self.journal.as_ref().ok_or("only `index` can acknowledge")?;
        let is_change = |path: &String| self.changes.binary_search_by(|change| change.path.cmp(path)).is_ok();
        if let Some(stranger) = paths.iter().find(|path| !is_change(path)) {
            return Err(format!("{stranger} is not in the change list"));
        }
        paths.retain(|path| locked(&self.acknowledged).insert(path.clone()));
        if paths.is_empty() {
            return Ok(false);
        }
        // Only a success records which files drifted or were not read, so a retry must get those again.
        paths.retain(|path| !locked(&self.drifted).contains(path) && !locked(&self.unread).contains(path));
        let files = paths.iter().filter_map(|path| self.snapshot.get(path)).cloned().collect();
        paths.retain(|path| self.snapshot.get(path).is_none());
        journal.append(&Acknowledgement { files, deleted: paths }).map(|()| true).map_err(|error| format!("{error:#}"))
    }

    fn with_file<T>(
        &self,
        tree: &mut Tree,
        path: &str,
        read: impl FnOnce(&OpenFile) -> io::Result<T>,
    ) -> Result<T, String> {
        let Some(expected) = self.snapshot.get(path) else {
            return Err(format!("{path} is not a file of the checkout; only regular files that git shows can be read"));
        };
        let opened = tree.open(path);
        let result = opened.as_ref().map(read);
        let is_as_expected = match &opened {
            Ok(open) => expected.describes(&open.file),
            // A file that we may never read would otherwise count as changed for ever.
            Err(error) => error.kind() == io::ErrorKind::PermissionDenied,
        };
        if !is_as_expected {
            locked(&self.drifted).insert(path.into());
        }
        if !matches!(result, Ok(Ok(_))) {
            locked(&self.unread).insert(path.into());
        }
        let describe = |error: &io::Error| format!("cannot read {path}: {error}");
        result.map_err(describe)?.map_err(|error| describe(&error))
    }

    fn read_range(&self, path: &str, offset: u64, length: Option<u64>) -> Result<Vec<u8>, String> {
        self.with_file(&mut self.tree.clone(), path, |open| {
            let length = length.unwrap_or(open.size).min(open.size.saturating_sub(offset));
            if length > MAX_READ_BYTES {
                return Err(io::Error::other(format!("one read is limited to {} MiB", MAX_READ_BYTES >> 20)));
            }
            let mut bytes = Vec::with_capacity(length as usize);
            (&open.file).seek(io::SeekFrom::Start(offset.min(open.size)))?;
            (&open.file).take(length).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    /// Stays a batch or two ahead of the guest, and ends when the receiver is dropped.
    fn read_ahead(self: Arc<Self>, paths: Vec<String>, max_bytes: u64) -> Receiver<Vec<wit::File>> {
        let (batches, receiver) = mpsc::sync_channel(1);
        std::thread::spawn(move || {
            let mut tree = self.tree.clone();
            let (mut batch, mut batch_bytes) = (Vec::new(), 0);
            for path in paths {
                let content = match self.with_file(&mut tree, &path, |open| text::read(open, max_bytes)) {
                    Ok(Content::Text(bytes)) => {
                        batch_bytes += bytes.len();
                        wit::Content::Text(bytes)
                    }
                    Ok(Content::Binary) => wit::Content::Binary,
                    Ok(Content::TooLarge) => {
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

pub struct Reader(Receiver<Vec<wit::File>>);

impl Host {
    pub fn view(&mut self) -> Result<Arc<CheckoutView>, String> {
        let view = match &self.call.access.files {
            Some(Files::Ready(view)) => return Ok(view.clone()),
            Some(Files::NoProject) => return Err("this call concerns no project".into()),
            None => return Err(self.gate.deny(&Grant::Checkout)),
            Some(Files::OnDemand { root, ignore }) => Tracker::new(root)
                .list(ignore)
                .and_then(|tree| CheckoutView::new(root, tree.snapshot, Vec::new(), None))
                .map_err(|error| format!("{error:#}"))?,
        };
        self.call.access.files = Some(Files::Ready(view.clone()));
        Ok(view)
    }

    /// For methods of `checkout`, whose handle proves that there is a view.
    fn granted_view(&mut self) -> Result<Arc<CheckoutView>> {
        self.view().map_err(wasmtime::Error::msg)
    }
}

type Handle = Resource<wit::Checkout>;

impl wit::Host for Host {}

impl HostCheckout for Host {
    fn paths(&mut self, _: Handle) -> Result<Vec<String>> {
        Ok(self.granted_view()?.snapshot.files.iter().map(|file| file.path.clone()).collect())
    }

    fn changes(&mut self, _: Handle) -> Result<Vec<wit::Change>> {
        let convert = |change: &Change| wit::Change {
            path: change.path.clone(),
            kind: match change.kind {
                ChangeKind::Added => wit::ChangeKind::Added,
                ChangeKind::Modified => wit::ChangeKind::Modified,
                ChangeKind::Deleted => wit::ChangeKind::Deleted,
            },
        };
        Ok(self.granted_view()?.changes.iter().map(convert).collect())
    }

    fn read(&mut self, _: Handle, path: String) -> Result<Result<Vec<u8>, String>> {
        Ok(self.granted_view()?.read_range(&path, 0, None))
    }

    fn read_range(&mut self, _: Handle, path: String, offset: u64, length: u32) -> Result<Result<Vec<u8>, String>> {
        Ok(self.granted_view()?.read_range(&path, offset, Some(length.into())))
    }

    fn read_text(&mut self, _: Handle, paths: Vec<String>, max_bytes: u64) -> Result<Resource<Reader>> {
        if self.open_readers == MAX_READERS {
            return Err(Breach::new(format!("the plugin holds more than {MAX_READERS} readers at once")).into());
        }
        self.open_readers += 1;
        // What could never fit in the guest must not fill the host's memory either.
        let max_bytes = max_bytes.min(MAX_TEXT_BYTES).min(self.call.limits.memory_bytes);
        let batches = self.granted_view()?.read_ahead(paths, max_bytes);
        Ok(self.table.push(Reader(batches))?)
    }

    fn drop(&mut self, handle: Handle) -> Result<()> {
        self.release(handle)
    }
}

impl HostReader for Host {
    fn next(&mut self, reader: Resource<Reader>) -> Result<Vec<wit::File>> {
        Ok(self.table.get(&reader)?.0.recv().unwrap_or_default())
    }

    fn drop(&mut self, reader: Resource<Reader>) -> Result<()> {
        self.open_readers -= 1;
        self.table.delete(reader)?;
        Ok(())
    }
}

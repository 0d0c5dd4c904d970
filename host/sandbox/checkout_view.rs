//! The checkout as a guest (a plugin in the sandbox) sees it. The view is limited to the files in a
//! [`Snapshot`]: the list of the project's files, and their states, from the last scan.
//!
//! The view records which files had changed by the time the guest read them, and which files the
//! guest did not get. A job must not treat either kind as safely indexed.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};
use std::sync::mpsc::{self, Receiver, SyncSender};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};

use camino::Utf8Path;

use super::bindings::codeindex::sync::files as wit;
use super::file_set::{FileSet, OpenFolders, ProjectFiles};
use crate::checkout::text::{self, FileContent};
use crate::checksum;
use crate::git::objects::Object;
use crate::model::Change;
use crate::track::{Amendment, FileState, Journal, Snapshot};

/// The most that one `read` or `read-range` call returns.
const MAX_READ_BYTES: u64 = 64 << 20;
/// A `TextReader`'s batch is complete when it has this much text, or `BATCH_FILES` files.
const BATCH_BYTES: usize = 1 << 20;
const BATCH_FILES: usize = 256;

/// The files that a guest may read, and a record of how its reads went.
///
/// Where a method's error is a `String`, it is a message for the guest.
pub struct CheckoutView {
    pub files: FileSet,
    /// The files that differ from the index, sorted by path.
    pub changes: Vec<Change>,
    /// The project before the change that a tool is asked about. Its `changes` lead to this view.
    pub base: Option<Arc<CheckoutView>>,
    /// The snapshot's paths, cached when a language plugin first searches them for a module.
    all_paths: OnceLock<Vec<String>>,
    /// The file in which `acknowledged` paths are recorded, so that a retry of the job can skip
    /// them. `None` outside a job.
    journal: Option<Journal>,
    /// The files that no longer matched the snapshot when the guest read them.
    changed_since_snapshot: Mutex<BTreeSet<String>>,
    /// The files that the guest asked for and did not get.
    unread: Mutex<BTreeSet<String>>,
    /// The files that were not parsed because their language plugin could not be started.
    for_next_job: Mutex<BTreeSet<String>>,
    /// The paths that the guest has reported as safely in the index.
    acknowledged: Mutex<BTreeSet<String>>,
}

impl CheckoutView {
    /// Creates a view of one project's working tree.
    pub fn new(
        root: &Utf8Path,
        snapshot: Snapshot,
        changes: Vec<Change>,
        journal: Option<Journal>,
    ) -> anyhow::Result<Self> {
        let no_commit = None;
        let project = ProjectFiles::new("", root, snapshot, no_commit)?;
        Ok(Self {
            journal,
            ..Self::of_files(FileSet::new(vec![project]), changes)
        })
    }

    pub fn of_files(files: FileSet, changes: Vec<Change>) -> Self {
        Self {
            files,
            changes,
            base: None,
            all_paths: OnceLock::new(),
            journal: None,
            changed_since_snapshot: Mutex::default(),
            unread: Mutex::default(),
            for_next_job: Mutex::default(),
            acknowledged: Mutex::default(),
        }
    }

    /// Gives the view a base: the `files` from which the `changes` lead to the view.
    pub fn set_base(&mut self, files: FileSet, changes: Vec<Change>) {
        self.base = Some(Arc::new(Self::of_files(files, changes)));
    }

    pub(super) fn all_paths(&self) -> anyhow::Result<&[String]> {
        if let Some(paths) = self.all_paths.get() {
            return Ok(paths);
        }
        let any_prefix = "";
        let paths = self.files.paths(any_prefix)?;
        Ok(self.all_paths.get_or_init(|| paths))
    }

    /// Returns the files that no longer matched the snapshot when the guest read them.
    pub fn changed_since_snapshot(&self) -> BTreeSet<String> {
        let mut paths = lock(&self.changed_since_snapshot).clone();
        if let Some(base) = &self.base {
            paths.extend(base.changed_since_snapshot());
        }
        paths
    }

    /// Returns the files that the next job must get again, though this one succeeds: those that have
    /// changed since the snapshot, and those whose language could not be started.
    pub fn dirty_paths(&self) -> BTreeSet<String> {
        let mut paths = self.changed_since_snapshot();
        paths.extend(lock(&self.for_next_job).iter().cloned());
        paths
    }

    /// Returns the files that the guest asked for and did not get.
    pub fn unread_paths(&self) -> BTreeSet<String> {
        lock(&self.unread).clone()
    }

    /// Writes to the journal that the index now holds these paths, except for files that changed or
    /// went unread. Returns whether any of the paths had not been acknowledged before.
    pub(super) fn acknowledge(&self, paths: Vec<String>) -> Result<bool, String> {
        let Some(journal) = &self.journal else {
            return Err("only `index` can acknowledge".into());
        };
        if let Some(path) = paths.iter().find(|path| !self.is_in_change_list(path)) {
            return Err(format!("{path} is not in the change list"));
        }

        let mut new_paths = Vec::with_capacity(paths.len());
        for path in paths {
            let is_new = lock(&self.acknowledged).insert(path.clone());
            if is_new {
                new_paths.push(path);
            }
        }
        if new_paths.is_empty() {
            return Ok(false);
        }

        // If the job fails, only the journal is kept, and a retry skips every path in it. So leave
        // out the changed and unread files, which the retry must get again.
        new_paths.retain(|path| !self.must_be_sent_again(path));
        self.append_to_journal(journal, new_paths)
            .map_err(|error| format!("{error:#}"))?;
        Ok(true)
    }

    fn is_in_change_list(&self, path: &str) -> bool {
        self.changes
            .binary_search_by(|change| change.path.as_str().cmp(path))
            .is_ok()
    }

    fn must_be_sent_again(&self, path: &str) -> bool {
        let sets = [
            &self.changed_since_snapshot,
            &self.unread,
            &self.for_next_job,
        ];
        sets.into_iter().any(|set| lock(set).contains(path))
    }

    /// Appends each path's state in the snapshot. A path that the snapshot lacks counts as deleted.
    fn append_to_journal(&self, journal: &Journal, paths: Vec<String>) -> anyhow::Result<()> {
        let mut file_states = Vec::with_capacity(paths.len());
        for path in paths {
            let file_state = self.files.get(&path)?;
            file_states.push((path, file_state));
        }
        let amendment: Amendment = file_states.into_iter().collect();
        journal.append(&amendment)
    }

    /// Opens a file that is in the snapshot, and returns what `read` makes of it and its size.
    /// Records the path if the file has changed since the snapshot, or cannot be read.
    fn read_with<T>(
        &self,
        folders: &mut OpenFolders,
        path: &str,
        read: impl FnOnce(&mut FileReader, u64) -> io::Result<T>,
    ) -> Result<T, String> {
        let snapshot_state = match self.files.get(path) {
            Ok(Some(file_state)) => file_state,
            Ok(None) => {
                return Err(format!(
                    "{path} is not a file of the checkout; only regular files that git shows can be read"
                ));
            }
            // Without its state in the snapshot to compare with, assume that the file has changed.
            Err(error) => {
                self.mark_changed(path);
                return Err(format!("cannot read {path}: {error:#}"));
            }
        };

        if let Some(text) = self.files.unsaved_text(path) {
            let mut reader = FileReader::Buffer(io::Cursor::new(text.as_bytes()));
            return read(&mut reader, text.len() as u64)
                .map_err(|error| format!("cannot read {path}: {error}"));
        }

        let result = match self.files.open_in_git(path) {
            Ok(Some(mut object)) => {
                let size = object.size;
                read(&mut FileReader::Git(&mut object), size)
            }
            Ok(None) => self.read_from_disk(folders, path, &snapshot_state, read),
            Err(error) => Err(error),
        };

        if result.is_err() {
            self.mark_unread(path);
        }
        result.map_err(|error| format!("cannot read {path}: {error}"))
    }

    fn read_from_disk<T>(
        &self,
        folders: &mut OpenFolders,
        path: &str,
        snapshot_state: &FileState,
        read: impl FnOnce(&mut FileReader, u64) -> io::Result<T>,
    ) -> io::Result<T> {
        let open_file = match self.files.open_on_disk(folders, path) {
            Ok(open_file) => open_file,
            Err(error) => {
                // The next job gets every changed file again. A file that we lack permission to
                // read would fail in each job, so it is not marked as changed.
                if error.kind() != io::ErrorKind::PermissionDenied {
                    self.mark_changed(path);
                }
                return Err(error);
            }
        };

        // The comparison comes after the read, so that it also catches a write during the read.
        let result = read(&mut FileReader::Disk(&open_file.file), open_file.size);
        if !snapshot_state.matches_open_file(&open_file.file) {
            self.mark_changed(path);
        }
        result
    }

    fn mark_changed(&self, path: &str) {
        lock(&self.changed_since_snapshot).insert(path.into());
    }

    pub(super) fn mark_for_next_job(&self, path: &str) {
        lock(&self.for_next_job).insert(path.into());
    }

    fn mark_unread(&self, path: &str) {
        lock(&self.unread).insert(path.into());
    }

    /// Reads up to `max_length` bytes from `offset`. With no `max_length`, reads to the file's end.
    /// Fails if the result would be over `MAX_READ_BYTES`.
    pub(super) fn read_range(
        &self,
        path: &str,
        offset: u64,
        max_length: Option<u64>,
    ) -> Result<Vec<u8>, String> {
        self.read_with(&mut OpenFolders::default(), path, |file, size| {
            let start = offset.min(size);
            let remaining = size - start;
            let length = max_length.unwrap_or(remaining).min(remaining);
            if length > MAX_READ_BYTES {
                let message = format!("one read is limited to {} MiB", MAX_READ_BYTES >> 20);
                return Err(io::Error::other(message));
            }

            let mut bytes = Vec::with_capacity(length as usize);
            file.skip(start)?;
            file.take(length).read_to_end(&mut bytes)?;
            Ok(bytes)
        })
    }

    /// Returns the hash of the file's bytes. Reads the file only if the snapshot lacks the hash.
    pub(super) fn content_hash(&self, path: &str) -> Result<u64, String> {
        if let Ok(Some(file_state)) = self.files.get(path)
            && let Some(hash) = file_state.hash()
        {
            return Ok(hash);
        }
        self.read_with(&mut OpenFolders::default(), path, |file, _size| {
            checksum::from_reader(file)
        })
    }

    /// Starts a thread that reads these text files, a batch or two ahead of the guest. A file over
    /// `max_bytes` is not loaded. Dropping the reader stops the thread.
    pub(super) fn read_ahead(self: Arc<Self>, paths: Vec<String>, max_bytes: u64) -> TextReader {
        let max_queued_batches = 1;
        let (sender, receiver) = mpsc::sync_channel(max_queued_batches);
        std::thread::spawn(move || self.send_batches(paths, max_bytes, sender));
        TextReader { receiver }
    }

    /// Reads the files in order and sends them in batches, until the receiver is dropped.
    fn send_batches(&self, paths: Vec<String>, max_bytes: u64, sender: SyncSender<Vec<wit::File>>) {
        let mut batch = Vec::new();
        let mut batch_bytes = 0;
        for file in self.read_each(paths, max_bytes) {
            if let wit::Content::Text(bytes) = &file.content {
                batch_bytes += bytes.len();
            }
            batch.push(file);

            if batch_bytes >= BATCH_BYTES || batch.len() == BATCH_FILES {
                if sender.send(batch).is_err() {
                    return;
                }
                batch = Vec::new();
                batch_bytes = 0;
            }
        }
        // Send the last batch, which may be empty. An error means that the reader was dropped.
        let _ = sender.send(batch);
    }

    /// Reads each of these text files when the iterator reaches it.
    pub(super) fn read_each(
        &self,
        paths: Vec<String>,
        max_bytes: u64,
    ) -> impl Iterator<Item = wit::File> {
        let mut folders = OpenFolders::default();
        paths.into_iter().map(move |path| {
            let content = self.read_text(&mut folders, &path, max_bytes);
            wit::File { path, content }
        })
    }

    /// Returns up to `max_bytes` from the start of a file. The result is empty if the file cannot be read.
    /// Call this only after `read_text` of the same file, which reports such a failure.
    pub(super) fn read_start(&self, path: &str, max_bytes: u64) -> Vec<u8> {
        let mut bytes = Vec::new();
        let mut folders = OpenFolders::default();
        let _ = self.read_with(&mut folders, path, |file, _size| {
            text::read_up_to(file, max_bytes, &mut bytes)
        });
        bytes
    }

    /// Reads one text file. A file that is too large counts as unread. A binary file
    /// does not, since it has no text for the guest to miss.
    pub(super) fn read_text(
        &self,
        folders: &mut OpenFolders,
        path: &str,
        max_bytes: u64,
    ) -> wit::Content {
        match self.read_with(folders, path, |file, size| {
            text::read_text(file, size, max_bytes)
        }) {
            Ok(FileContent::Text(bytes)) => wit::Content::Text(bytes),
            Ok(FileContent::Binary) => wit::Content::Binary,
            Ok(FileContent::TooLarge) => {
                self.mark_unread(path);
                wit::Content::TooLarge
            }
            Err(reason) => wit::Content::Unreadable(reason),
        }
    }
}

/// The WIT's `checkout` resource: which of a call's views a handle stands for.
#[derive(Clone, Copy, PartialEq)]
pub enum CheckoutSide {
    Current,
    Base,
}

/// Where the bytes of an open file come from.
enum FileReader<'a> {
    Disk(&'a File),
    Git(&'a mut Object),
    Buffer(io::Cursor<&'a [u8]>),
}

impl FileReader<'_> {
    /// Skips the file's first `length` bytes.
    fn skip(&mut self, length: u64) -> io::Result<u64> {
        match self {
            Self::Disk(file) => file.seek(SeekFrom::Start(length)),
            Self::Git(object) => io::copy(&mut object.take(length), &mut io::sink()),
            Self::Buffer(text) => text.seek(SeekFrom::Start(length)),
        }
    }
}

impl Read for FileReader<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self {
            Self::Disk(file) => file.read(buffer),
            Self::Git(object) => object.read(buffer),
            Self::Buffer(text) => text.read(buffer),
        }
    }
}

/// The WIT's `reader` resource, which hands the guest the files of a `read-text` call in batches.
pub struct TextReader {
    receiver: Receiver<Vec<wit::File>>,
}

impl TextReader {
    /// Waits for the next batch. The result is empty once every file has been returned.
    pub(super) fn next_batch(&self) -> Vec<wit::File> {
        // `recv` fails once the thread has sent its last batch and ended.
        self.receiver.recv().unwrap_or_default()
    }
}

fn lock(paths: &Mutex<BTreeSet<String>>) -> MutexGuard<'_, BTreeSet<String>> {
    paths.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::ChangeKind;
    use crate::testing::Scratch;
    use crate::track::{Baseline, LastJob, StoredBaseline};

    /// Returns a view in which every path is newly added, and no file on disk matches the snapshot.
    fn view_of_added_files(
        scratch: &Scratch,
        paths: &[&str],
        journal: Option<Journal>,
    ) -> CheckoutView {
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
        let index_dir = scratch.lock(&scratch.target("project"));
        let paths = ["read", "untouched"];
        let baseline = Baseline {
            dirty: paths.map(String::from).into(),
            last_job: LastJob::Unfinished,
            ..Baseline::default()
        };
        let journal = index_dir.begin_job(&baseline).unwrap();
        let view = view_of_added_files(&scratch, &paths, Some(journal));

        scratch.write("read", "newer than the snapshot");
        view.read_range("read", 0, None).unwrap();
        assert_eq!(view.acknowledge(paths.map(String::from).into()), Ok(true));

        let StoredBaseline::Usable(replayed) = index_dir.load_baseline().unwrap() else {
            panic!("the baseline is not usable")
        };
        let dirty_paths: Vec<String> = replayed.dirty.into_iter().collect();
        assert_eq!(dirty_paths, ["read"]);
    }

    #[test]
    fn one_read_is_limited_but_any_part_of_a_larger_file_can_be_read() {
        let scratch = Scratch::new();
        let file = std::fs::File::create(scratch.dir.join("large")).unwrap();
        file.set_len(MAX_READ_BYTES + 1).unwrap();
        let view = view_of_added_files(&scratch, &["large"], None);

        assert_eq!(
            view.read_range("large", 0, None).unwrap_err(),
            "cannot read large: one read is limited to 64 MiB"
        );
        for (offset, expected_length) in [(1, MAX_READ_BYTES), (MAX_READ_BYTES, 1), (u64::MAX, 0)] {
            let bytes = view.read_range("large", offset, None).unwrap();
            assert_eq!(bytes.len() as u64, expected_length);
        }
    }
}

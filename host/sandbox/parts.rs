//! Shares out the files of one job among several instances of a plugin.
//!
//! A *part* is the files that one call of the plugin's `index-part` takes. Only the plugin knows when a part
//! is large enough, so each instance takes files as it needs them.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, PoisonError};

use tokio::sync::mpsc;

use super::CheckoutView;
use super::bindings::codeindex::sync::files as wit;
use super::file_set::OpenFolders;

/// An instance reserves this many consecutive files at once. Neighbouring files are alike, so an index of
/// them is smaller.
pub const FILES_PER_BATCH: usize = 128;

/// The WIT's `part-reader` resource. Dropping it stops the instances.
pub struct PartReader {
    finished_parts: mpsc::Receiver<wit::FinishedPart>,
}

impl PartReader {
    /// Returns the reader, and the files for each of `instance_count` instances.
    pub fn new(
        view: &Arc<CheckoutView>,
        paths: Vec<String>,
        instance_count: usize,
    ) -> (Self, Vec<PartFiles>) {
        let max_queued_parts = 1;
        let (sender, finished_parts) = mpsc::channel(max_queued_parts);
        let unreserved_paths = Arc::new(Mutex::new(VecDeque::from(paths)));
        let mut files_by_instance = Vec::new();
        for _ in 0..instance_count {
            files_by_instance.push(PartFiles {
                view: view.clone(),
                folders: OpenFolders::default(),
                unreserved_paths: unreserved_paths.clone(),
                reserved_paths: VecDeque::new(),
                taken_paths: Vec::new(),
                sender: sender.clone(),
            });
        }
        (Self { finished_parts }, files_by_instance)
    }

    /// Returns `None` once every `PartFiles::sender` has been dropped.
    pub async fn next_part(&mut self) -> Option<wit::FinishedPart> {
        self.finished_parts.recv().await
    }
}

/// Where one instance gets its files, and sends its parts.
pub struct PartFiles {
    view: Arc<CheckoutView>,
    folders: OpenFolders,
    unreserved_paths: Arc<Mutex<VecDeque<String>>>,
    reserved_paths: VecDeque<String>,
    /// The files of the current part.
    pub taken_paths: Vec<String>,
    pub sender: mpsc::Sender<wit::FinishedPart>,
}

impl PartFiles {
    /// Returns whether this instance has a file left to take, after reserving more if necessary.
    pub fn reserve_next(&mut self) -> bool {
        if self.reserved_paths.is_empty() {
            let unreserved = self.unreserved_paths.lock();
            let mut unreserved = unreserved.unwrap_or_else(PoisonError::into_inner);
            let count = unreserved.len().min(FILES_PER_BATCH);
            self.reserved_paths.extend(unreserved.drain(..count));
        }
        !self.reserved_paths.is_empty()
    }

    pub fn take_next(&mut self, max_bytes: u64) -> Option<wit::File> {
        self.reserve_next();
        let path = self.reserved_paths.pop_front()?;
        let content = self.view.read_text(&mut self.folders, &path, max_bytes);
        self.taken_paths.push(path.clone());
        Some(wit::File { path, content })
    }
}

//! Records the files that an index consisted of when its last job ended, to detect that the index
//! has since been deleted or replaced.
//!
//! A plugin keeps its index in its *data folder*. A *backend*, such as an MCP server, keeps its
//! index in files of its own.
//!
//! These types are stored in the *baseline*, the record of what an index holds. Its format has no
//! field names, so the order of the fields must not change.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::Path;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};
use walkdir::DirEntry;

use crate::checkout::names;
use crate::checksum;
use crate::state::data_folder;

/// A larger data file is compared only by its size. A plugin may change the file in every job, and
/// hashing it each time would be slow.
const MAX_HASHED_BYTES: u64 = 256 * 1024 * 1024;

/// The files in which an index is stored. `data_files` and `backend_files` are `None` in a baseline
/// from version 1.0.0.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexFiles {
    /// A hash of the names, sizes and times of the files in the data folder. While this is
    /// unchanged, no data file has to be read.
    data_fingerprint: u64,
    /// The files in the plugin's data folder, sorted by path.
    data_files: Option<Vec<DataFile>>,
    /// The files in which a backend keeps its own index. A file that did not exist is left out.
    backend_files: Option<Vec<BackendFile>>,
}

impl IndexFiles {
    /// Creates the value for a baseline from version 1.0.0, which recorded only the fingerprint.
    pub fn with_only_fingerprint(data_fingerprint: u64) -> Self {
        Self {
            data_fingerprint,
            ..Self::default()
        }
    }

    /// Returns the current state of the index's files. Reads only the data files that have changed
    /// since `self` was recorded. `index_paths` are the provider's `indexPaths`: the backend's
    /// files.
    pub fn updated(&self, data_dir: &Utf8Path, index_paths: &[Utf8PathBuf]) -> Self {
        let data_fingerprint = data_folder::fingerprint(data_dir);
        let data_files = self.scan_data_files(data_dir);
        let backend_files: Vec<BackendFile> = index_paths
            .iter()
            .filter_map(|path| BackendFile::from_path(path))
            .collect();
        Self {
            data_fingerprint,
            data_files: Some(data_files),
            backend_files: Some(backend_files),
        }
    }

    /// Returns the files that are currently in the data folder, sorted by path.
    fn scan_data_files(&self, data_dir: &Utf8Path) -> Vec<DataFile> {
        let recorded_files = self.data_files.as_deref().unwrap_or_default();
        let mut files: Vec<DataFile> = data_folder::files(data_dir)
            .filter_map(|entry| DataFile::from_entry(&entry, data_dir, recorded_files))
            .collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }

    /// Returns whether the data folder still has the recorded content. Changed modification times,
    /// as after copying or archiving the folder, do not count as a difference.
    pub fn is_data_intact(&self, data_dir: &Utf8Path) -> bool {
        if self.data_fingerprint == data_folder::fingerprint(data_dir) {
            return true;
        }
        let Some(recorded_files) = &self.data_files else {
            // A baseline from version 1.0.0 has only the fingerprint, and that differs.
            return false;
        };

        let current_files = self.scan_data_files(data_dir);
        if recorded_files.len() != current_files.len() {
            return false;
        }
        recorded_files
            .iter()
            .zip(&current_files)
            .all(|(recorded, current)| recorded.has_same_path_and_content(current))
    }

    /// Returns whether the data folder had files and is now empty.
    ///
    /// Use this instead of `is_data_intact` while a job is running or has failed, since that job
    /// may have made any other change to the folder.
    pub fn is_data_gone(&self, data_dir: &Utf8Path) -> bool {
        let had_files = self
            .data_files
            .as_ref()
            .is_some_and(|recorded_files| !recorded_files.is_empty());
        had_files && data_folder::files(data_dir).next().is_none()
    }

    /// Returns, for each recorded backend file, `false` if it has been deleted or replaced, and
    /// `true` otherwise. Returns `None` for a baseline from version 1.0.0, which did not record
    /// backend files.
    pub fn backend_files_in_place(&self) -> Option<Vec<bool>> {
        let recorded_files = self.backend_files.as_ref()?;
        let in_place: Vec<bool> = recorded_files
            .iter()
            .map(BackendFile::is_in_place)
            .collect();
        Some(in_place)
    }
}

/// A file in the plugin's data folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    /// The path, relative to the data folder.
    path: String,
    size: u64,
    /// The modification time, in seconds and nanoseconds.
    modified: (i64, i64),
    /// A hash of the bytes. `None` if the file was too large, or could not be read.
    content_hash: Option<u64>,
}

impl DataFile {
    /// Describes one file in `data_dir`, or returns `None` if its metadata cannot be read. Reuses
    /// the hash from `recorded_files` if the file's size and modification time are unchanged.
    fn from_entry(
        entry: &DirEntry,
        data_dir: &Utf8Path,
        recorded_files: &[DataFile],
    ) -> Option<Self> {
        let metadata = entry.metadata().ok()?;
        let relative_path = entry.path().strip_prefix(data_dir).ok()?;
        let path = names::to_text(relative_path.as_os_str().as_encoded_bytes());
        let size = metadata.len();
        let modified = (metadata.mtime(), metadata.mtime_nsec());

        let content_hash = if let Some(recorded) = Self::find(recorded_files, &path)
            && recorded.size == size
            && recorded.modified == modified
        {
            recorded.content_hash
        } else if size <= MAX_HASHED_BYTES {
            hash_file(entry.path())
        } else {
            None
        };

        Some(Self {
            path,
            size,
            modified,
            content_hash,
        })
    }

    fn find<'a>(sorted_files: &'a [Self], path: &str) -> Option<&'a Self> {
        let index = sorted_files
            .binary_search_by(|file| file.path.as_str().cmp(path))
            .ok()?;
        Some(&sorted_files[index])
    }

    fn has_same_path_and_content(&self, other: &Self) -> bool {
        self.path == other.path
            && self.size == other.size
            && self.content_hash == other.content_hash
    }
}

/// Returns `None` if the file cannot be read.
fn hash_file(path: &Path) -> Option<u64> {
    let file = File::open(path).ok()?;
    checksum::from_reader(file).ok()
}

/// One of the provider's `indexPaths`. The backend may write to the file at any time, so only its
/// identity is recorded. The identity changes if the file is deleted and created again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BackendFile {
    path: Utf8PathBuf,
    inode: u64,
    /// `None` if the file system does not report creation times.
    created: Option<SystemTime>,
}

impl BackendFile {
    /// Returns `None` if the file is missing, or its metadata cannot be read.
    fn from_path(path: &Utf8Path) -> Option<Self> {
        let metadata = path.metadata().ok()?;
        Some(Self {
            path: path.into(),
            inode: metadata.ino(),
            created: metadata.created().ok(),
        })
    }

    /// Returns whether the file at this path still has the recorded identity.
    fn is_in_place(&self) -> bool {
        Self::from_path(&self.path).is_some_and(|current| current == *self)
    }
}

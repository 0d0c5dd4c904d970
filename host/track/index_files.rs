//! The files that held an index when its last job ended. They let us notice that the index was
//! deleted or replaced.

use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::time::SystemTime;

use camino::{Utf8Path, Utf8PathBuf};
use serde::{Deserialize, Serialize};

use crate::checkout::names;
use crate::checksum;
use crate::state::data_folder;

/// A larger data file is compared only by its size, since a plugin may change it in every job.
const MAX_HASHED_BYTES: u64 = 256 << 20;

/// Both lists are None in a baseline that 1.0.0 stored.
#[derive(Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct IndexFiles {
    /// A hash of the data folder's names, sizes and times. While it is the same, no file needs reading.
    pub(super) fingerprint: u64,
    pub(super) data_files: Option<Vec<DataFile>>,
    pub(super) backend_files: Option<Vec<BackendFile>>,
}

/// A file in the plugin's data folder.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct DataFile {
    path: String,
    size: u64,
    modified: (i64, i64),
    /// A hash of the bytes. None if the file was too large, or could not be read.
    content: Option<u64>,
}

/// One of the entry's `indexPaths`. The backend may write to it at any time, so we remember only its
/// identity, which changes if the file is deleted and made again.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub struct BackendFile {
    path: Utf8PathBuf,
    inode: u64,
    created: Option<SystemTime>,
}

impl BackendFile {
    fn at(path: &Utf8Path) -> Option<Self> {
        let meta = path.metadata().ok()?;
        Some(Self {
            path: path.into(),
            inode: meta.ino(),
            created: meta.created().ok(),
        })
    }
}

impl IndexFiles {
    /// Looks at the files as they are now, and reads only those that differ from `self`.
    pub fn updated(&self, data_dir: &Utf8Path, index_paths: &[Utf8PathBuf]) -> Self {
        Self {
            fingerprint: data_folder::fingerprint(data_dir),
            data_files: Some(self.data_files_in(data_dir)),
            backend_files: Some(
                index_paths
                    .iter()
                    .filter_map(|path| BackendFile::at(path))
                    .collect(),
            ),
        }
    }

    fn data_files_in(&self, data_dir: &Utf8Path) -> Vec<DataFile> {
        let known = self.data_files.as_deref().unwrap_or_default();
        let describe = |entry: walkdir::DirEntry| {
            let meta = entry.metadata().ok()?;
            let path = names::to_text(
                entry
                    .path()
                    .strip_prefix(data_dir)
                    .ok()?
                    .as_os_str()
                    .as_encoded_bytes(),
            );
            let (size, modified) = (meta.len(), (meta.mtime(), meta.mtime_nsec()));
            let earlier = known
                .binary_search_by(|file| file.path.cmp(&path))
                .ok()
                .map(|at| &known[at]);
            let content =
                match earlier.filter(|file| (file.size, file.modified) == (size, modified)) {
                    Some(same) => same.content,
                    None => (size <= MAX_HASHED_BYTES)
                        .then(|| {
                            File::open(entry.path())
                                .and_then(checksum::from_reader)
                                .ok()
                        })
                        .flatten(),
                };
            Some(DataFile {
                path,
                size,
                modified,
                content,
            })
        };
        let mut files: Vec<_> = data_folder::files(data_dir).filter_map(describe).collect();
        files.sort_by(|a, b| a.path.cmp(&b.path));
        files
    }

    /// Whether the data folder has the same bytes, even if a copy or an archive changed their times.
    pub fn is_data_intact(&self, data_dir: &Utf8Path) -> bool {
        let content = |file: &DataFile| (file.path.clone(), file.size, file.content);
        let is_same = |known: &Vec<_>| {
            known
                .iter()
                .map(content)
                .eq(self.data_files_in(data_dir).iter().map(content))
        };
        self.fingerprint == data_folder::fingerprint(data_dir)
            || self.data_files.as_ref().is_some_and(is_same)
    }

    /// Whether the data folder has been emptied. While a job is running or has failed, any other
    /// change to the folder may be that job's own.
    pub fn is_data_gone(&self, data_dir: &Utf8Path) -> bool {
        self.data_files
            .as_ref()
            .is_some_and(|known| !known.is_empty())
            && data_folder::files(data_dir).next().is_none()
    }

    /// For each of the backend's files that we saw, whether it is still the same file. None if
    /// 1.0.0 stored the baseline, since it did not look at them.
    pub fn backend_files_in_place(&self) -> Option<Vec<bool>> {
        let is_in_place = |file: &BackendFile| BackendFile::at(&file.path).as_ref() == Some(file);
        Some(
            self.backend_files
                .as_ref()?
                .iter()
                .map(is_in_place)
                .collect(),
        )
    }
}

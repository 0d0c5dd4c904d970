//! [`Snapshot`]: the state of a project's files at one moment.
//!
//! A snapshot consists of a [`FileTable`] on disk, which is read by path, and an [`Amendment`] in
//! memory, which lists the few files that differ from the table. So the cost of a query or of a
//! small job does not grow with the number of files in the project.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::amendment::{Amendment, PathUpdate};
use super::file_state::FileState;
use super::file_table::{FileTable, TableId, TableWriter};

/// The most paths in a stored amendment, which every search reads in full. A longer amendment is
/// merged into a new table.
const MAX_AMENDED_PATHS: usize = 512;
/// The prefix that every path starts with.
const ANY_PREFIX: &str = "";

/// A project's HEAD commit, and a [`FileState`] for each of its files. Cloning is cheap.
#[derive(Clone, Default)]
pub struct Snapshot {
    /// `None` before the first commit.
    pub head: Option<String>,
    /// `None` if all the files are in `amendment`.
    table: Option<Arc<FileTable>>,
    /// How the snapshot's files differ from `table`.
    amendment: Arc<Amendment>,
    file_count: usize,
}

/// Compares how two snapshots are stored. Snapshots with different tables are unequal even if they
/// have the same files.
impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        self.head == other.head
            && self.table_id() == other.table_id()
            && self.amendment == other.amendment
    }
}

impl Snapshot {
    /// Creates a snapshot in memory. `files` must be sorted by path.
    pub fn from_files(head: Option<String>, files: Vec<FileState>) -> Self {
        let file_count = files.len();
        Self {
            head,
            table: None,
            amendment: Arc::new(Amendment::from_files(files)),
            file_count,
        }
    }

    pub fn file_count(&self) -> usize {
        self.file_count
    }

    /// Estimates how many files are under `folder`, without reading all their entries. `folder`
    /// must not be the project's top level.
    ///
    /// The estimate may be too high: it includes the table's files that the amendment replaces or
    /// deletes.
    pub fn estimate_file_count_in(&self, folder: &str) -> Result<usize> {
        let prefix = format!("{folder}/");
        let mut count = FileState::starting_with(&self.amendment.files, &prefix).len();
        if let Some(table) = &self.table {
            // `0` is the character after `/`, so this sorts just after every path in the folder.
            let upper_bound = format!("{folder}0");
            count += table.count_files_before(&upper_bound)? - table.count_files_before(&prefix)?;
        }
        Ok(count)
    }

    /// Returns the state of the file at `path`, or `None` if the snapshot has no such file.
    pub fn get(&self, path: &str) -> Result<Option<FileState>> {
        match self.amendment.get(path) {
            Some(PathUpdate::Set(file)) => Ok(Some(file.clone())),
            Some(PathUpdate::Deleted) => Ok(None),
            None => match &self.table {
                Some(table) => table.get(path),
                None => Ok(None),
            },
        }
    }

    pub fn contains(&self, path: &str) -> Result<bool> {
        Ok(self.get(path)?.is_some())
    }

    /// Returns only the `paths` that are in the snapshot, sorted.
    pub fn contained_paths(&self, mut paths: Vec<String>) -> Result<Vec<String>> {
        paths.sort();
        let mut contained_paths = Vec::new();
        for path in paths {
            if self.contains(&path)? {
                contained_paths.push(path);
            }
        }
        Ok(contained_paths)
    }

    /// Returns the files whose paths start with `prefix`, sorted. An empty prefix gives every file.
    pub fn files(&self, prefix: &str) -> Result<Vec<FileState>> {
        let mut files = Vec::new();
        self.visit_files(prefix, |file| files.push(file))?;
        Ok(files)
    }

    /// Returns every file, sorted.
    pub(super) fn all_files(&self) -> Result<Vec<FileState>> {
        let mut files = Vec::with_capacity(self.file_count);
        self.visit_files(ANY_PREFIX, |file| files.push(file))?;
        Ok(files)
    }

    /// Returns every path, sorted.
    pub(super) fn all_paths(&self) -> Result<Vec<String>> {
        self.paths(ANY_PREFIX)
    }

    /// Returns the paths that start with `prefix`, sorted. An empty prefix gives every path.
    pub fn paths(&self, prefix: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.visit_files(prefix, |file| paths.push(file.path))?;
        Ok(paths)
    }

    /// Calls `visit` for each file whose path starts with `prefix`, in order of path. This merges
    /// the amendment's files into the table's files.
    fn visit_files(&self, prefix: &str, mut visit: impl FnMut(FileState)) -> Result<()> {
        let mut amended_files = FileState::starting_with(&self.amendment.files, prefix)
            .iter()
            .peekable();

        if let Some(table) = &self.table {
            table.visit_files(prefix, &mut |table_file| {
                // The amended files that sort before this table file come first.
                while let Some(file) = amended_files.next_if(|file| file.path < table_file.path) {
                    visit(file.clone());
                }
                // An amended file that replaces this one stays in `amended_files`, and is visited
                // before the next table file or by the loop below.
                let is_replaced = amended_files
                    .peek()
                    .is_some_and(|file| file.path == table_file.path);
                if !is_replaced && !self.amendment.deletes(&table_file.path) {
                    visit(table_file);
                }
            })?;
        }

        for file in amended_files {
            visit(file.clone());
        }
        Ok(())
    }

    /// Returns a copy of the snapshot with `amendment` applied.
    pub(super) fn amended(&self, amendment: Amendment) -> Result<Self> {
        // Count every file in the amendment as new, then subtract the files that it replaces or
        // deletes.
        let mut file_count = self.file_count + amendment.files.len();
        for path in amendment.paths() {
            if self.contains(path)? {
                file_count -= 1;
            }
        }
        Ok(Self {
            head: self.head.clone(),
            table: self.table.clone(),
            amendment: Arc::new(self.amendment.followed_by(amendment)),
            file_count,
        })
    }

    /// Returns a copy of the snapshot that is ready to be stored in `dir`: its table is in `dir`,
    /// and its amendment is short. Writes a new table if necessary.
    pub(super) fn with_table_in(&self, dir: &Utf8Path) -> Result<Self> {
        if !self.needs_new_table(dir) {
            return Ok(self.clone());
        }

        let mut writer = TableWriter::new(dir)?;
        self.visit_files(ANY_PREFIX, |file| writer.add(file))?;
        let table = writer.finish()?;
        Ok(Self {
            head: self.head.clone(),
            table: Some(Arc::new(table)),
            amendment: Arc::default(),
            file_count: self.file_count,
        })
    }

    fn needs_new_table(&self, dir: &Utf8Path) -> bool {
        let Some(table_id) = self.table_id() else {
            // Only a snapshot with no files is stored without a table.
            return !self.amendment.is_empty();
        };
        // The table is elsewhere if the index starts as a copy of another project's index.
        let is_table_in_dir = table_id.path_in(dir).exists();
        let is_amendment_too_long =
            self.amendment.len() > MAX_AMENDED_PATHS || self.amendment.len() > table_id.file_count;
        !is_table_in_dir || is_amendment_too_long
    }

    pub(super) fn table_id(&self) -> Option<TableId> {
        self.table.as_ref().map(|table| table.id)
    }

    /// Returns every path in which this snapshot may differ from `other`. Both snapshots must have
    /// the same table, since only their amendments are compared.
    pub(super) fn paths_that_may_differ(&self, other: &Snapshot) -> BTreeSet<String> {
        let amended_paths = self.amendment.paths().chain(other.amendment.paths());
        amended_paths
            .filter(|path| self.amendment.get(path) != other.amendment.get(path))
            .cloned()
            .collect()
    }

    pub(super) fn to_stored(&self) -> StoredSnapshot {
        StoredSnapshot {
            head: self.head.clone(),
            table_id: self.table_id(),
            amendment: Amendment::clone(&self.amendment),
            file_count: self.file_count,
        }
    }
}

/// The form in which the modules `baseline_file` and `saved_scan` store a [`Snapshot`]. The table
/// is a separate file in the same directory. The order of the fields is part of both file formats.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct StoredSnapshot {
    head: Option<String>,
    table_id: Option<TableId>,
    amendment: Amendment,
    file_count: usize,
}

impl StoredSnapshot {
    /// Opens the snapshot, whose table is in `dir`.
    pub fn open(self, dir: &Utf8Path) -> Result<Snapshot> {
        let table = match self.table_id {
            Some(table_id) => Some(Arc::new(FileTable::open(dir, table_id)?)),
            None => None,
        };
        Ok(self.into_snapshot(table))
    }

    /// Opens the snapshot by sharing the open table of `other`. Returns `None` if the two snapshots
    /// have different tables.
    pub fn open_with_table_of(self, other: &Snapshot) -> Option<Snapshot> {
        if self.table_id != other.table_id() {
            return None;
        }
        Some(self.into_snapshot(other.table.clone()))
    }

    fn into_snapshot(self, table: Option<Arc<FileTable>>) -> Snapshot {
        Snapshot {
            head: self.head,
            table,
            amendment: Arc::new(self.amendment),
            file_count: self.file_count,
        }
    }
}

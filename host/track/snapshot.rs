//! The state of a working tree at one moment. Most of it is in a table on disk, and is read by path,
//! so neither a question nor a small job does work for each file of the project.

use std::collections::BTreeSet;
use std::sync::Arc;

use anyhow::Result;
use camino::Utf8Path;
use serde::{Deserialize, Serialize};

use super::amendment::Amendment;
use super::file_state::FileState;
use super::file_table::{FileTable, TableId, TableWriter};

/// Every search reads the whole amendment, so a longer one is folded into a new table.
const MAX_AMENDED_FILES: usize = 512;

#[derive(Clone, Default)]
pub struct Snapshot {
    /// None before the first commit.
    pub head: Option<String>,
    table: Option<Arc<FileTable>>,
    /// How the files differ from the table.
    amendment: Arc<Amendment>,
    count: usize,
}

/// A snapshot as part of another file. Its table is a file of its own, in the same folder.
#[derive(PartialEq, Serialize, Deserialize)]
pub(super) struct StoredSnapshot {
    head: Option<String>,
    table: Option<TableId>,
    amendment: Amendment,
    count: usize,
}

impl PartialEq for Snapshot {
    fn eq(&self, other: &Self) -> bool {
        (&self.head, self.table_id(), &self.amendment)
            == (&other.head, other.table_id(), &other.amendment)
    }
}

impl Snapshot {
    /// `files` are sorted by path.
    pub fn of(head: Option<String>, files: Vec<FileState>) -> Self {
        Self {
            head,
            table: None,
            count: files.len(),
            amendment: Amendment {
                files,
                deleted: Vec::new(),
            }
            .into(),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    /// About how many files lie in a folder below the top, without reading their entries.
    pub fn rough_count(&self, folder: &str) -> Result<usize> {
        // `0` is the character after `/`.
        let (first, beyond) = (format!("{folder}/"), format!("{folder}0"));
        let in_table = self
            .table
            .as_ref()
            .map(|table| anyhow::Ok(table.rank(&beyond)? - table.rank(&first)?));
        Ok(in_table.transpose()?.unwrap_or(0)
            + FileState::starting_with(&self.amendment.files, &first).len())
    }

    pub fn get(&self, path: &str) -> Result<Option<FileState>> {
        match (self.amendment.get(path), &self.table) {
            (None, Some(table)) => table.get(path),
            (amended, _) => Ok(amended.flatten().cloned()),
        }
    }

    pub fn has(&self, path: &str) -> Result<bool> {
        Ok(self.get(path)?.is_some())
    }

    /// Those of the `paths` that are in the snapshot, sorted.
    pub fn among(&self, mut paths: Vec<String>) -> Result<Vec<String>> {
        paths.sort();
        paths
            .into_iter()
            .filter_map(|path| self.has(&path).map(|has| has.then_some(path)).transpose())
            .collect()
    }

    /// The files whose paths start with `prefix`, sorted.
    pub fn files(&self, prefix: &str) -> Result<Vec<FileState>> {
        let mut files = Vec::new();
        self.for_each(prefix, |file| files.push(file.clone()))
            .map(|()| files)
    }

    /// The paths that start with `prefix`, sorted.
    pub fn paths(&self, prefix: &str) -> Result<Vec<String>> {
        let mut paths = Vec::new();
        self.for_each(prefix, |file| paths.push(file.path.clone()))
            .map(|()| paths)
    }

    fn for_each(&self, prefix: &str, mut visit: impl FnMut(&FileState)) -> Result<()> {
        let mut amended = FileState::starting_with(&self.amendment.files, prefix)
            .iter()
            .peekable();
        if let Some(table) = &self.table {
            table.for_each(prefix, &mut |stored| {
                while let Some(earlier) = amended.next_if(|file| file.path < stored.path) {
                    visit(earlier);
                }
                let is_replaced = amended.peek().is_some_and(|file| file.path == stored.path);
                if !is_replaced && self.amendment.deleted.binary_search(&stored.path).is_err() {
                    visit(stored);
                }
            })?;
        }
        amended.for_each(visit);
        Ok(())
    }

    pub(super) fn amended(&self, amendment: Amendment) -> Result<Self> {
        let mut count = self.count + amendment.files.len();
        for path in amendment.paths() {
            count -= usize::from(self.has(path)?);
        }
        Ok(Self {
            amendment: self.amendment.followed_by(amendment).into(),
            count,
            ..self.clone()
        })
    }

    /// A copy that has its table in `dir`, and a short amendment. This writes a table if need be.
    pub(super) fn kept_in(&self, dir: &Utf8Path) -> Result<Self> {
        let is_in_place = self
            .table_id()
            .is_none_or(|table| table.path_in(dir).exists());
        if is_in_place
            && self.amendment.len()
                <= self
                    .table_id()
                    .map_or(0, |id| id.files.min(MAX_AMENDED_FILES))
        {
            return Ok(self.clone());
        }
        let mut writer = TableWriter::new(dir)?;
        self.for_each("", |file| writer.add(file))?;
        Ok(Self {
            table: Some(writer.finish()?.into()),
            amendment: Arc::default(),
            ..self.clone()
        })
    }

    pub(super) fn table_id(&self) -> Option<TableId> {
        self.table.as_ref().map(|table| table.id)
    }

    pub(super) fn stored(&self) -> StoredSnapshot {
        let (head, amendment) = (self.head.clone(), Amendment::clone(&self.amendment));
        StoredSnapshot {
            head,
            table: self.table_id(),
            amendment,
            count: self.count,
        }
    }
}

impl StoredSnapshot {
    pub fn open(self, dir: &Utf8Path) -> Result<Snapshot> {
        let table = self
            .table
            .map(|id| FileTable::open(dir, id))
            .transpose()?
            .map(Arc::new);
        Ok(Snapshot {
            head: self.head,
            table,
            amendment: self.amendment.into(),
            count: self.count,
        })
    }

    /// Opens the snapshot with the table of `other`, and gives every path in which the two may differ.
    /// None if it has another table.
    pub fn beside(self, other: &Snapshot) -> Option<(Snapshot, BTreeSet<String>)> {
        let Self {
            head,
            table,
            amendment,
            count,
        } = Some(self).filter(|own| own.table == other.table_id())?;
        let amended = amendment.paths().chain(other.amendment.paths());
        let differing = amended
            .filter(|path| amendment.get(path) != other.amendment.get(path))
            .cloned()
            .collect();
        let table = table.and(other.table.clone());
        Some((
            Snapshot {
                head,
                table,
                amendment: amendment.into(),
                count,
            },
            differing,
        ))
    }
}

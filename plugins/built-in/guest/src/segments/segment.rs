//! A segment: one part of an index. Its *table*, a file that maps numeric keys to bytes, holds some
//! documents, sorted by path, and the plugin's data about them.
//!
//! The table never changes. The *catalog*, which lists the segments, says which documents have been
//! deleted since the table was written. The other documents are called *live*.

use std::io;
use std::ops::Range;
use std::path::Path;

use serde::{Deserialize, Serialize};

use super::table::{Storage, Table, TableId, TableWriter};
use super::{DocumentId, DocumentSet, append_encoded};
use crate::{PluginError, paths};

/// Document `n` has the key `FIRST_DOCUMENT_KEY + n`. All other keys are for the plugin's own data.
/// The value is part of each plugin's format.
pub const FIRST_DOCUMENT_KEY: u32 = (1 << 21) + 16;

/// One indexed file.
#[derive(Clone, Serialize, Deserialize)]
pub struct Document {
    pub path: String,
    /// A hash of the file's content.
    pub checksum: u64,
    /// What the document costs to keep and to merge, in the plugin's own unit. It is never 0.
    pub weight: u32,
}

/// A segment's entry in the catalog. The order of the fields is part of the format.
#[derive(Serialize, Deserialize)]
pub(super) struct Summary {
    pub table_id: TableId,
    pub document_count: DocumentId,
    pub deleted: Vec<DocumentId>,
    pub live_weight: u32,
    pub deleted_weight: u32,
}

pub struct Segment {
    pub(super) summary: Summary,
    pub table: Table,
    /// The folder that `document` puts in front of each stored path. It is empty unless a call covers
    /// several projects.
    pub(super) folder: String,
    live: DocumentSet,
}

impl Segment {
    pub(super) fn open(folder: &Path, summary: Summary) -> Result<Self, PluginError> {
        let table = Table::open(folder, summary.table_id)?;
        Ok(Self::new(summary, table))
    }

    /// Returns the segment as bytes that another instance can pass to `store_encoded`.
    pub fn encode(mut self) -> io::Result<Vec<u8>> {
        let mut bytes = append_encoded(Vec::new(), &self.summary);
        self.table.append_file_to(&mut bytes)?;
        Ok(bytes)
    }

    pub(super) fn store_encoded(folder: &Path, bytes: &[u8]) -> Result<Self, PluginError> {
        let (summary, table_bytes) = postcard::take_from_bytes::<Summary>(bytes)?;
        Table::store(folder, summary.table_id, table_bytes)?;
        Self::open(folder, summary)
    }

    fn new(summary: Summary, table: Table) -> Self {
        let mut live = DocumentSet::full(summary.document_count);
        for &id in &summary.deleted {
            live.remove(id);
        }
        Self {
            summary,
            table,
            folder: String::new(),
            live,
        }
    }

    /// Returns the number of documents, including the deleted ones.
    pub fn document_count(&self) -> DocumentId {
        self.summary.document_count
    }

    /// Returns the documents that have not been deleted.
    pub fn live(&self) -> &DocumentSet {
        &self.live
    }

    pub fn document(&mut self, id: DocumentId) -> Result<Document, PluginError> {
        let bytes = self.table.get(FIRST_DOCUMENT_KEY + u32::from(id))?;
        let mut document: Document = postcard::from_bytes(bytes)?;
        if !self.folder.is_empty() {
            document.path = format!("{}/{}", self.folder, document.path);
        }
        Ok(document)
    }

    /// Returns the live documents at `path` or under it. An empty path is the whole project.
    pub fn documents_within(&mut self, path: &str) -> Result<DocumentSet, PluginError> {
        if paths::is_within(&self.folder, path) {
            return Ok(self.live.clone());
        }
        if !paths::is_within(path, &self.folder) {
            return Ok(DocumentSet::empty(self.document_count()));
        }
        // No string sorts between `path` and `path` plus a NUL, so this range has only `path`.
        let at_path = self.ids_between(path, &format!("{path}\0"))?;
        // The digit 0 follows `/` in ASCII, so this range has every path that starts with `path/`.
        let under_path = self.ids_between(&format!("{path}/"), &format!("{path}0"))?;

        let mut documents = DocumentSet::empty(self.document_count());
        for id in at_path.chain(under_path) {
            documents.add(id);
        }
        documents.keep_only(&self.live);
        Ok(documents)
    }

    /// Returns the ids of the documents whose paths sort from `start` up to, but not including,
    /// `end`.
    fn ids_between(&mut self, start: &str, end: &str) -> Result<Range<DocumentId>, PluginError> {
        Ok(self.lower_bound(start)?..self.lower_bound(end)?)
    }

    /// Returns the id of the first document whose path does not sort before `path`.
    fn lower_bound(&mut self, path: &str) -> Result<DocumentId, PluginError> {
        let mut low: DocumentId = 0;
        let mut high = self.document_count();
        while low < high {
            let middle = low.midpoint(high);
            if self.document(middle)?.path.as_str() < path {
                low = middle + 1;
            } else {
                high = middle;
            }
        }
        Ok(low)
    }

    /// Marks the documents with these sorted paths as deleted. Paths that the segment lacks are
    /// ignored.
    pub fn delete(&mut self, paths: &[&str]) -> Result<(), PluginError> {
        // A large segment covers one range of the project's paths, and most changes lie outside
        // that range. So only the paths inside the range are looked up.
        // A segment is never written without a document, so it has a first and a last.
        let first_path = self.document(0)?.path;
        let last_path = self.document(self.document_count() - 1)?.path;
        let start = paths.partition_point(|path| *path < first_path.as_str());
        let end = paths.partition_point(|path| *path <= last_path.as_str());

        self.delete_among(0..self.document_count(), &paths[start..end])?;
        // The caller has all the segments open, so their buffers would otherwise add up.
        self.table.free_buffers();
        Ok(())
    }

    /// Marks the documents in `ids` that have one of the sorted `paths` as deleted. This is a
    /// binary search for all the paths at once, so that no document is read twice.
    fn delete_among(&mut self, ids: Range<DocumentId>, paths: &[&str]) -> Result<(), PluginError> {
        if ids.is_empty() || paths.is_empty() {
            return Ok(());
        }
        let middle = ids.start.midpoint(ids.end);
        let document = self.document(middle)?;
        let (paths_before, paths_after) = match paths.binary_search(&document.path.as_str()) {
            Ok(found_at) => {
                self.mark_deleted(middle, document.weight);
                (&paths[..found_at], &paths[found_at + 1..])
            }
            Err(insertion_point) => paths.split_at(insertion_point),
        };
        self.delete_among(ids.start..middle, paths_before)?;
        self.delete_among(middle + 1..ids.end, paths_after)
    }

    fn mark_deleted(&mut self, id: DocumentId, weight: u32) {
        if !self.live.contains(id) {
            return;
        }
        self.live.remove(id);
        self.summary.deleted.push(id);
        self.summary.live_weight -= weight;
        self.summary.deleted_weight += weight;
    }
}

/// Writes a segment. Keys must be written in ascending order. So `put` the keys that are below
/// `FIRST_DOCUMENT_KEY` before the first `put_document`, and any higher keys after the last.
pub struct SegmentWriter {
    table: TableWriter,
    document_count: DocumentId,
    weight: u32,
}

impl SegmentWriter {
    pub fn new(storage: Storage) -> io::Result<Self> {
        Ok(Self {
            table: TableWriter::new(storage)?,
            document_count: 0,
            weight: 0,
        })
    }

    pub fn put(&mut self, key: u32, value: &[u8]) -> io::Result<()> {
        self.table.put(key, value)
    }

    /// Adds the next document. Documents must come in order of path.
    pub fn put_document(&mut self, document: &Document) -> io::Result<()> {
        let key = FIRST_DOCUMENT_KEY + u32::from(self.document_count);
        let encoded_document = append_encoded(Vec::new(), document);
        self.put(key, &encoded_document)?;
        self.document_count += 1;
        self.weight += document.weight;
        Ok(())
    }

    pub fn finish(self) -> Result<Segment, PluginError> {
        let table = self.table.finish()?;
        let summary = Summary {
            table_id: table.id,
            document_count: self.document_count,
            deleted: Vec::new(),
            live_weight: self.weight,
            deleted_weight: 0,
        };
        Ok(Segment::new(summary, table))
    }
}

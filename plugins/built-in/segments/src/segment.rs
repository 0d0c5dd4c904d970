//! A segment: some documents, sorted by path, in a table that also holds what a plugin knows of them.
//! Its file never changes; the catalog says which documents have been deleted since.

use std::io;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::Fault;
use crate::documents::{Documents, Number};
use crate::table::{self, Location, Storage, Table, Writer};

/// Document `n` has this key plus `n`. The keys before and after the documents' are the plugin's.
pub const FIRST_DOCUMENT_KEY: u32 = (1 << 21) + 16;

#[derive(Serialize, Deserialize)]
pub struct Document {
    pub path: String,
    /// A hash of the file's content.
    pub checksum: u64,
    /// What the document costs to keep and to merge, in the plugin's own unit. It is never 0.
    pub weight: u32,
}

/// What the catalog holds of a segment.
#[derive(PartialEq, Serialize, Deserialize)]
pub(crate) struct Summary {
    pub location: Location,
    pub documents: Number,
    pub deleted: Vec<Number>,
    pub live_weight: u32,
    pub deleted_weight: u32,
}

pub struct Segment {
    pub(crate) summary: Summary,
    pub table: Table,
    live: Documents,
}

impl Segment {
    pub(crate) fn open(summary: Summary) -> Result<Self, Fault> {
        let table = Table::open(summary.location)?;
        Ok(Self::new(summary, table))
    }

    fn new(summary: Summary, table: Table) -> Self {
        let mut live = Documents::every(summary.documents);
        for &number in &summary.deleted {
            live.remove(number);
        }
        Self {
            summary,
            table,
            live,
        }
    }

    /// How many documents it has, the deleted ones included.
    pub fn count(&self) -> Number {
        self.summary.documents
    }

    pub fn live(&self) -> &Documents {
        &self.live
    }

    pub fn document(&mut self, number: Number) -> Result<Document, Fault> {
        Ok(postcard::from_bytes(
            self.table.get(FIRST_DOCUMENT_KEY + u32::from(number))?,
        )?)
    }

    /// The live documents at this path or under it. An empty path is the whole project.
    pub fn within(&mut self, path: &str) -> Result<Documents, Fault> {
        if path.is_empty() {
            return Ok(self.live.clone());
        }
        let mut found = Documents::none(self.count());
        // No character comes before NUL, and `0` is the one after `/`.
        for [first, beyond] in [["", "\0"], ["/", "0"]] {
            let numbers = self.first_from(&format!("{path}{first}"))?
                ..self.first_from(&format!("{path}{beyond}"))?;
            numbers.for_each(|number| found.add(number));
        }
        found.keep_only(&self.live);
        Ok(found)
    }

    /// The number of the first document whose path does not sort before `path`.
    fn first_from(&mut self, path: &str) -> Result<Number, Fault> {
        let (mut low, mut high) = (0, self.count());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) = if *self.document(middle)?.path < *path {
                (middle + 1, high)
            } else {
                (low, middle)
            };
        }
        Ok(low)
    }

    /// Marks the documents with these sorted paths as deleted, if the segment has them.
    pub fn delete(&mut self, paths: &[&str]) -> Result<(), Fault> {
        // A large segment covers one stretch of the project's paths, and most changes lie outside it.
        let (first, last) = (
            self.document(0)?.path,
            self.document(self.summary.documents - 1)?.path,
        );
        let inside = paths.partition_point(|path| **path < *first)
            ..paths.partition_point(|path| **path <= *last);
        self.delete_among(0..self.summary.documents, &paths[inside])?;
        self.table.release();
        Ok(())
    }

    fn delete_among(&mut self, numbers: Range<Number>, paths: &[&str]) -> Result<(), Fault> {
        if numbers.is_empty() || paths.is_empty() {
            return Ok(());
        }
        let middle = numbers.start.midpoint(numbers.end);
        let document = self.document(middle)?;
        let (before, mut after) =
            paths.split_at(paths.partition_point(|path| **path < *document.path));
        if after.first() == Some(&document.path.as_str()) {
            after = &after[1..];
            if self.live.contains(middle) {
                self.live.remove(middle);
                self.summary.deleted.push(middle);
                self.summary.live_weight -= document.weight;
                self.summary.deleted_weight += document.weight;
            }
        }
        self.delete_among(numbers.start..middle, before)?;
        self.delete_among(middle + 1..numbers.end, after)
    }
}

/// Keys must be written in ascending order, with the documents in their place among them.
pub struct SegmentWriter {
    table: Writer,
    documents: Number,
    weight: u32,
}

impl SegmentWriter {
    pub fn new(storage: Storage) -> io::Result<Self> {
        Ok(Self {
            table: Writer::new(storage)?,
            documents: 0,
            weight: 0,
        })
    }

    pub fn put(&mut self, key: u32, value: &[u8]) -> io::Result<()> {
        self.table.put(key, value)
    }

    /// Documents must come in order of path.
    pub fn put_document(&mut self, document: &Document) -> io::Result<()> {
        self.put(
            FIRST_DOCUMENT_KEY + u32::from(self.documents),
            &table::append(Vec::new(), document),
        )?;
        self.documents += 1;
        self.weight += document.weight;
        Ok(())
    }

    pub fn finish(self) -> Result<Segment, Fault> {
        let table = self.table.finish()?;
        let summary = Summary {
            location: table.location,
            documents: self.documents,
            deleted: Vec::new(),
            live_weight: self.weight,
            deleted_weight: 0,
        };
        Ok(Segment::new(summary, table))
    }
}

//! Looks up files, definitions, uses and mentions in the segments of the index. `format` describes
//! what a segment holds, and `builder` writes segments.
//!
//! A [`Segment`] is an immutable part of the index. It has a [`Document`] for each file that it
//! covers.
//!
//! A *use* is a name in parsed code that is not being defined there. A *mention* is a word that may
//! or may not refer to a symbol, such as a word in a comment or in a file that was not parsed.

mod builder;
mod format;
mod stored_symbol;

use std::ops::RangeInclusive;

use guest::PluginError;
use guest::segments::{Document, DocumentId, Segment};

use crate::mention::Mention;
use crate::symbol::FileSymbols;
pub use builder::{FileRecord, MAX_WEIGHT, SegmentBuilder, UseEntry, merge};
use format::{DefinedName, SUMMARIES_KEY, UsedName, UsesInDocument, read_list};
pub use format::{
    FORMAT, FileSummary, GLOBAL_IMPORT_HASH, NON_UTF8_FILE_HASH, ParseStatus, UNREAD_FILE_HASH,
    default_import_hash, name_hash,
};
pub use stored_symbol::StoredSymbol;

/// Whether a lookup of definitions also finds fields.
#[derive(Clone, Copy, PartialEq)]
pub enum Fields {
    Included,
    Excluded,
}

/// A file in the index: a live document, which is one that has not been deleted from its segment.
#[derive(Clone)]
pub struct IndexedFile {
    pub document: Document,
    pub summary: FileSummary,
    /// The reason, if the status is `Failed`.
    pub failure: Option<String>,
    /// The position of the file's segment in `Index::segments`.
    segment_position: usize,
    document_number: DocumentId,
}

/// A file in which the index has found a name. For each line with that name, the list has the byte offset of
/// its first occurrence.
pub type Candidate = (IndexedFile, Vec<u32>);

/// The segments of one project, opened for reading. `IndexedFile`s are always returned in order of
/// path.
pub struct Index {
    segments: Vec<Segment>,
}

impl Index {
    pub fn new(segments: Vec<Segment>) -> Self {
        Self { segments }
    }

    pub fn into_segments(self) -> Vec<Segment> {
        self.segments
    }

    pub fn segment_count(&self) -> usize {
        self.segments.len()
    }

    /// Returns the summary of every file, in no particular order.
    pub fn file_summaries(&mut self) -> Result<Vec<FileSummary>, PluginError> {
        let mut live_summaries = Vec::new();
        for segment in &mut self.segments {
            let summaries: Vec<FileSummary> = read_list(segment, SUMMARIES_KEY)?;
            for document_number in segment.live().iter() {
                live_summaries.push(summaries[usize::from(document_number)]);
            }
        }
        Ok(live_summaries)
    }

    pub fn symbols(&mut self, file: &IndexedFile) -> Result<FileSymbols, PluginError> {
        let segment = &mut self.segments[file.segment_position];
        format::read_symbols(segment, file.document_number)
    }

    /// Returns the file at `path`, or the files under it.
    pub fn files_within(&mut self, path: &str) -> Result<Vec<IndexedFile>, PluginError> {
        // `find_files` pairs each file with a value. None is needed here, so the value is `()`.
        let files = self.find_files(|segment| {
            let documents = segment.documents_within(path)?;
            Ok(documents
                .iter()
                .map(|document_number| (document_number, ()))
                .collect())
        })?;
        Ok(files.into_iter().map(|(file, ())| file).collect())
    }

    /// Returns the files that define `name`, each with the positions of the definitions in its list
    /// of symbols.
    pub fn definitions(
        &mut self,
        name: &str,
        fields: Fields,
    ) -> Result<Vec<(IndexedFile, Vec<u32>)>, PluginError> {
        self.find_files(|segment| read_definitions(segment, name, fields))
    }

    /// Returns the files that use the name with this hash, each with the offset of the first use on
    /// every line that has one.
    pub fn uses(&mut self, hash: u64) -> Result<Vec<(IndexedFile, Vec<u32>)>, PluginError> {
        self.find_files(|segment| {
            let mut found = Vec::new();
            for uses in read_uses(segment, hash)? {
                found.push((uses.document, uses.into_offsets()));
            }
            Ok(found)
        })
    }

    /// Like `uses`, but returns `None` if more than `max_files` use the name. That takes little time
    /// even for a very common name.
    pub fn few_uses(
        &mut self,
        name: &str,
        max_files: usize,
    ) -> Result<Option<Vec<Candidate>>, PluginError> {
        self.few_entries(name_hash(name.as_bytes()), max_files)
    }

    /// Returns the files that have any mention of `word`, or `None` if there are more than `max_files`.
    pub fn few_mentions(
        &mut self,
        word: &str,
        max_files: usize,
    ) -> Result<Option<Vec<IndexedFile>>, PluginError> {
        let entries = self.few_entries(format::mention_hash(word.as_bytes()), max_files)?;
        Ok(entries.map(|entries| entries.into_iter().map(|(file, _)| file).collect()))
    }

    /// Returns the files that use or mention `word`, or `None` if more than `max_files` do either.
    pub fn few_files_with_word(
        &mut self,
        word: &str,
        max_files: usize,
    ) -> Result<Option<Vec<IndexedFile>>, PluginError> {
        let Some(uses) = self.few_uses(word, max_files)? else {
            return Ok(None);
        };
        let Some(mut files) = self.few_mentions(word, max_files)? else {
            return Ok(None);
        };
        files.extend(uses.into_iter().map(|(file, _)| file));
        files.sort_by(|a, b| a.document.path.cmp(&b.document.path));
        files.dedup_by(|a, b| a.document.path == b.document.path);
        Ok(Some(files))
    }

    fn few_entries(
        &mut self,
        hash: u64,
        max_files: usize,
    ) -> Result<Option<Vec<Candidate>>, PluginError> {
        // Counting is much quicker than loading each file's document.
        let mut count = 0;
        for segment in &mut self.segments {
            let uses = read_uses(segment, hash)?;
            count += uses
                .iter()
                .filter(|uses| segment.live().contains(uses.document))
                .count();
            if count > max_files {
                return Ok(None);
            }
        }
        if count == 0 {
            return Ok(Some(Vec::new()));
        }
        self.uses(hash).map(Some)
    }

    /// Returns the files that have a relevant mention of `word`, each with the kind of mention. If
    /// a file has several relevant kinds, it gets the one that comes first in the enum `Mention`.
    pub fn mentions(
        &mut self,
        word: &str,
        is_relevant: impl Fn(Mention) -> bool,
    ) -> Result<Vec<(IndexedFile, Mention)>, PluginError> {
        let hash = format::mention_hash(word.as_bytes());
        self.find_files(|segment| {
            let mut found = Vec::new();
            for uses in read_uses(segment, hash)? {
                let document = uses.document;
                // Under a mention hash, the "offsets" are the numbers of `Mention`s, lowest first.
                let first_relevant = uses
                    .into_offsets()
                    .into_iter()
                    .filter_map(Mention::from_number)
                    .find(|mention| is_relevant(*mention));
                if let Some(mention) = first_relevant {
                    found.push((document, mention));
                }
            }
            Ok(found)
        })
    }

    /// Calls `visit` with each defined name whose length, without underscores, is in `lengths`. A
    /// name may be visited more than once.
    pub fn visit_defined_names(
        &mut self,
        lengths: RangeInclusive<usize>,
        mut visit: impl FnMut(&str),
    ) -> Result<(), PluginError> {
        let keys = format::definition_keys(lengths);
        for segment in &mut self.segments {
            let live = segment.live().clone();
            segment.table.for_each(keys.clone(), |_key, value| {
                let defined_names: Vec<DefinedName<&str>> = postcard::from_bytes(value)?;
                for defined in &defined_names {
                    if defined.symbols.iter().any(|id| live.contains(id.document)) {
                        visit(defined.name);
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    }

    /// Runs `search` on each segment. `search` returns the number of each matching document, paired
    /// with a value. Returns the files of the live documents, in order of path, with their values.
    fn find_files<T>(
        &mut self,
        search: impl Fn(&mut Segment) -> Result<Vec<(DocumentId, T)>, PluginError>,
    ) -> Result<Vec<(IndexedFile, T)>, PluginError> {
        let mut files = Vec::new();
        for (segment_position, segment) in self.segments.iter_mut().enumerate() {
            let mut found = search(segment)?;
            found.retain(|(document_number, _)| segment.live().contains(*document_number));
            if found.is_empty() {
                continue;
            }

            let summaries: Vec<FileSummary> = read_list(segment, SUMMARIES_KEY)?;
            for (document_number, value) in found {
                let summary = summaries[usize::from(document_number)];
                let file = IndexedFile {
                    document: segment.document(document_number)?,
                    summary,
                    failure: format::read_failure(segment, document_number, summary.status)?,
                    segment_position,
                    document_number,
                };
                files.push((file, value));
            }
        }
        files.sort_by(|(a, _), (b, _)| a.document.path.cmp(&b.document.path));
        Ok(files)
    }
}

/// Reads which of a segment's documents define `name`, and the positions of the definitions in
/// each.
fn read_definitions(
    segment: &mut Segment,
    name: &str,
    fields: Fields,
) -> Result<Vec<(DocumentId, Vec<u32>)>, PluginError> {
    let defined_names: Vec<DefinedName<String>> = read_list(segment, format::definition_key(name))?;
    // Several names can share a key.
    let Some(defined) = defined_names.iter().find(|defined| defined.name == name) else {
        return Ok(Vec::new());
    };

    let mut found = Vec::new();
    for same_document in defined.symbols.chunk_by(|a, b| a.document == b.document) {
        let mut positions = Vec::new();
        for id in same_document {
            if fields == Fields::Included || !id.is_field() {
                positions.push(id.position());
            }
        }
        if !positions.is_empty() {
            found.push((same_document[0].document, positions));
        }
    }
    Ok(found)
}

/// Reads a segment's uses of the name with this hash.
fn read_uses(segment: &mut Segment, hash: u64) -> Result<Vec<UsesInDocument>, PluginError> {
    let used_names: Vec<UsedName> = read_list(segment, format::use_key(hash))?;
    // The key holds only the high half of the hash, so several names can share it.
    for used in used_names {
        if used.low_hash_bytes == format::low_hash_bytes(hash) {
            return Ok(used.documents);
        }
    }
    Ok(Vec::new())
}

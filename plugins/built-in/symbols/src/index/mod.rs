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
mod signature;
mod stored_symbol;

use guest::PluginError;
use guest::segments::{Document, DocumentId, DocumentSet, Segment};

use crate::mention::Mention;
use crate::symbol::FileSymbols;
pub use builder::{FileRecord, MAX_WEIGHT, SegmentBuilder, UseEntry, merge};
use format::{DefinedName, SUMMARIES_KEY, UsedName, UsesInDocument, read_list};
pub use format::{
    FORMAT, FileSummary, GLOBAL_IMPORT_HASH, NON_UTF8_FILE_HASH, ParseStatus, UNREAD_FILE_HASH,
    default_import_hash, name_hash,
};
use signature::{SIGNATURE_BYTES, Signature, SignatureFilter};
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

    /// Calls `visit` with each defined name that has at least as many characters as `name`, without
    /// underscores. A name may be visited more than once.
    pub fn visit_names_as_long_as(
        &mut self,
        name: &str,
        mut visit: impl FnMut(&str),
    ) -> Result<(), PluginError> {
        let length = signature::characters_of(name).len();
        let keys = format::definition_keys_from(length);
        for segment in &mut self.segments {
            let live = segment.live().clone();
            segment.table.for_each(keys.clone(), |_key, value| {
                visit_live_names(value, &live, &mut visit)
            })?;
        }
        Ok(())
    }

    /// Calls `visit` with each defined name that is within `max_edits` of `name` once both are normalized,
    /// and with some other names. A name may be visited more than once.
    pub fn visit_close_names(
        &mut self,
        name: &str,
        max_edits: usize,
        mut visit: impl FnMut(&str),
    ) -> Result<(), PluginError> {
        let typed = signature::characters_of(name);
        // Each edit changes the length by at most one.
        for length in typed.len().saturating_sub(max_edits)..=typed.len() + max_edits {
            let filter = SignatureFilter::new(&typed, length, max_edits);
            for segment in &mut self.segments {
                let live = segment.live().clone();
                for key in keys_of_close_names(segment, length, &filter)? {
                    visit_live_names(segment.table.get(key)?, &live, &mut visit)?;
                }
                // The signatures of all segments would otherwise stay in memory.
                segment.table.free_block();
            }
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

/// Returns the definition keys, in ascending order, of the segment's names of this length that pass `filter`.
fn keys_of_close_names(
    segment: &mut Segment,
    length: usize,
    filter: &SignatureFilter,
) -> Result<Vec<u32>, PluginError> {
    let mut keys = Vec::new();
    let Some(signatures_key) = format::signatures_key(length) else {
        return Ok(keys);
    };
    let stored = segment.table.get(signatures_key)?;
    let (signatures, _no_rest) = stored.as_chunks::<SIGNATURE_BYTES>();
    for &bytes in signatures {
        let signature = Signature::from_bytes(bytes);
        if filter.may_be_close(signature) {
            keys.push(format::definition_key_for(length, signature));
        }
    }
    Ok(keys)
}

/// Calls `visit` with each name in the value of a definition key that a `live` document defines.
fn visit_live_names(
    value: &[u8],
    live: &DocumentSet,
    visit: &mut impl FnMut(&str),
) -> Result<(), PluginError> {
    for defined in format::decode_items::<DefinedName>(value)? {
        if defined.symbols.iter().any(|id| live.contains(id.document)) {
            visit(defined.name);
        }
    }
    Ok(())
}

/// Reads which of a segment's documents define `name`, and the positions of the definitions in
/// each.
fn read_definitions(
    segment: &mut Segment,
    name: &str,
    fields: Fields,
) -> Result<Vec<(DocumentId, Vec<u32>)>, PluginError> {
    let value = segment.table.get(format::definition_key(name))?;
    let defined_names: Vec<DefinedName> = format::decode_items(value)?;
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
    let value = segment.table.get(format::use_key(hash))?;
    let used_names: Vec<UsedName> = format::decode_items(value)?;
    // The key holds only the high half of the hash, so several names can share it.
    for used in used_names {
        if used.low_hash_bytes == format::low_hash_bytes(hash) {
            return Ok(used.into_documents());
        }
    }
    Ok(Vec::new())
}

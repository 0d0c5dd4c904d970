//! Writes segments: from the records of files, or by merging other segments.
//!
//! A segment stores three kinds of [`UseEntry`] in the same way, and `uses` here means all three:
//!
//! - A *use* is a place where parsed code refers to a name, such as a call.
//! - A *mention* is a word that may be a use or a definition, such as a word in a string.
//! - A *marker* records a fact about the whole file, such as that it was not read.

use std::collections::BTreeMap;

use guest::PluginError;
use guest::segments::{Document, DocumentId, Segment, SegmentWriter, Storage, append_encoded};

use super::format::{
    self, DefinedName, FIRST_USE_KEY, FileSummary, ParseStatus, SUMMARIES_KEY, SymbolId, UsedName,
    UsesInDocument, read_list,
};
use super::signature::{self, Signature};
use crate::mention::Mention;
use crate::symbol::{self, FileSymbols, SymbolKind};

/// The weight at which a segment is full. Weight estimates the memory that building the segment
/// takes, in units of about 30 bytes, which is what one use takes.
pub const MAX_WEIGHT: u32 = 6_000_000;
/// A document weighs enough that a segment is full before it runs out of document numbers.
const DOCUMENT_WEIGHT: u32 = MAX_WEIGHT / DocumentId::MAX as u32 + 1;
const BYTES_PER_WEIGHT: usize = 30;
/// What a symbol weighs beyond its own memory, for its entry among the definitions.
const SYMBOL_WEIGHT: u32 = 4;

/// All that the index keeps of one file.
pub struct FileRecord {
    pub path: String,
    /// The hash of the file's content, or 0 if the file was not read as text.
    pub checksum: u64,
    pub status: ParseStatus,
    /// The reason, if `status` is `Failed`.
    pub failure: Option<String>,
    pub symbols: FileSymbols,
    /// The file's uses, mentions and markers.
    pub uses: Vec<UseEntry>,
}

impl FileRecord {
    /// Creates a record with no checksum, symbols or uses.
    pub fn new(path: String, status: ParseStatus) -> Self {
        Self {
            path,
            checksum: 0,
            status,
            failure: None,
            symbols: FileSymbols::default(),
            uses: Vec::new(),
        }
    }
}

/// One use, mention or marker in a file. Entries sort by hash, and then by offset.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct UseEntry {
    /// The `name_hash` of a use, or the `mention_hash` of a mention.
    pub hash: u64,
    /// The byte offset of a use. For a mention, this holds `Mention as u32` instead.
    pub offset: u32,
}

impl UseEntry {
    pub fn for_mention(word: &[u8], mention: Mention) -> Self {
        Self {
            hash: format::mention_hash(word),
            offset: mention as u32,
        }
    }

    /// Creates a marker, under a hash such as `UNREAD_FILE_HASH`. Its offset means nothing.
    pub fn for_marker(reserved_hash: u64) -> Self {
        Self {
            hash: reserved_hash,
            offset: 0,
        }
    }
}

/// A `UseEntry` with its document. The fields are in the order by which uses are sorted for
/// writing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SegmentUse {
    hash: u64,
    document: DocumentId,
    offset: u32,
}

/// A symbol that defines a name. The fields are in the order by which definitions are sorted for
/// writing.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct SegmentDefinition<'a> {
    /// The name's key in the segment's table. Several names may have the same key.
    key: u32,
    /// The name's normalized length.
    length: u32,
    signature: Signature,
    name: &'a str,
    symbol: SymbolId,
}

/// Collects files in memory, and writes them as one segment.
#[derive(Default)]
pub struct SegmentBuilder {
    // These three lists are indexed by document number.
    documents: Vec<Document>,
    summaries: Vec<FileSummary>,
    symbols: Vec<FileSymbols>,

    failures: Vec<(DocumentId, String)>,
    uses: Vec<SegmentUse>,
    weight: u32,
}

impl SegmentBuilder {
    /// Adds a file. Files must be added in order of path.
    pub fn add(&mut self, file: FileRecord) {
        let document_number = self.documents.len() as DocumentId;
        let mut weight = DOCUMENT_WEIGHT + file.uses.len() as u32;
        for symbol in &file.symbols.symbols {
            weight += SYMBOL_WEIGHT + (symbol.memory_bytes() / BYTES_PER_WEIGHT) as u32;
        }

        self.uses
            .extend(file.uses.into_iter().map(|entry| SegmentUse {
                hash: entry.hash,
                document: document_number,
                offset: entry.offset,
            }));
        self.documents.push(Document {
            path: file.path,
            checksum: file.checksum,
            weight,
        });
        self.summaries.push(FileSummary {
            status: file.status,
            symbol_count: symbol::without_aliases(&file.symbols.symbols).len() as u32,
        });
        if let Some(reason) = file.failure {
            self.failures.push((document_number, reason));
        }
        self.symbols.push(file.symbols);
        self.weight += weight;
    }

    pub fn is_full(&self) -> bool {
        self.weight >= MAX_WEIGHT
    }

    /// Writes the added files as a segment, and empties the builder. Returns `None` if it has no
    /// files.
    pub fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        if self.documents.is_empty() {
            return Ok(None);
        }

        // The writer needs its keys in ascending order, which is the order of these steps.
        let mut writer = SegmentWriter::new(storage)?;
        writer.put(SUMMARIES_KEY, &append_encoded(Vec::new(), &self.summaries))?;
        for document in &self.documents {
            writer.put_document(document)?;
        }
        self.write_symbols(&mut writer)?;
        for (document_number, reason) in &self.failures {
            let key = format::failure_key(*document_number);
            writer.put(key, &append_encoded(Vec::new(), reason))?;
        }
        let definitions = self.sorted_definitions();
        write_signatures(&definitions, &mut writer)?;
        write_definitions(&definitions, &mut writer)?;
        drop(definitions);
        self.write_uses(&mut writer)?;

        self.clear();
        Ok(Some(writer.finish()?))
    }

    /// Empties the builder, but keeps the allocation of `uses`. WebAssembly memory never shrinks,
    /// so growing a new list for the next segment would waste the old list's memory.
    fn clear(&mut self) {
        let mut uses = std::mem::take(&mut self.uses);
        uses.clear();
        *self = Self {
            uses,
            ..Self::default()
        };
    }

    fn write_symbols(&self, writer: &mut SegmentWriter) -> Result<(), PluginError> {
        for (document_number, symbols) in self.symbols.iter().enumerate() {
            if !symbols.symbols.is_empty() {
                let key = format::symbols_key(document_number as DocumentId);
                writer.put(key, &append_encoded(Vec::new(), symbols))?;
            }
        }
        Ok(())
    }

    fn sorted_definitions(&self) -> Vec<SegmentDefinition<'_>> {
        let mut definitions = Vec::new();
        for (document_number, symbols) in self.symbols.iter().enumerate() {
            for (position, symbol) in symbols.symbols.iter().enumerate() {
                if symbol.kind.defines_name() {
                    let characters = signature::characters_of(&symbol.name);
                    let signature = Signature::new(&characters);
                    definitions.push(SegmentDefinition {
                        key: format::definition_key_for(characters.len(), signature),
                        length: characters.len() as u32,
                        signature,
                        name: &symbol.name,
                        symbol: SymbolId::new(
                            document_number as DocumentId,
                            position,
                            symbol.kind == SymbolKind::Field,
                        ),
                    });
                }
            }
        }
        definitions.sort_unstable();
        definitions
    }

    fn write_uses(&mut self, writer: &mut SegmentWriter) -> Result<(), PluginError> {
        // A key is made from the high bits of a hash, so this sorts by key too.
        self.uses.sort_unstable();
        for same_key in self
            .uses
            .chunk_by(|a, b| format::use_key(a.hash) == format::use_key(b.hash))
        {
            let used_names: Vec<UsedName> = same_key
                .chunk_by(|a, b| a.hash == b.hash)
                .map(encode_used_name)
                .collect();
            let key = format::use_key(same_key[0].hash);
            writer.put(key, &format::encode_items(&used_names))?;
        }
        Ok(())
    }
}

fn write_signatures(
    definitions: &[SegmentDefinition],
    writer: &mut SegmentWriter,
) -> Result<(), PluginError> {
    let mut signatures_by_key: BTreeMap<u32, Vec<u8>> = BTreeMap::new();
    for definition in definitions {
        let Some(key) = format::signatures_key(definition.length as usize) else {
            continue;
        };
        let signatures = signatures_by_key.entry(key).or_default();
        let bytes = definition.signature.to_bytes();
        if !signatures.ends_with(&bytes) {
            signatures.extend(bytes);
        }
    }
    for (key, signatures) in signatures_by_key {
        writer.put(key, &signatures)?;
    }
    Ok(())
}

fn write_definitions(
    definitions: &[SegmentDefinition],
    writer: &mut SegmentWriter,
) -> Result<(), PluginError> {
    for same_key in definitions.chunk_by(|a, b| a.key == b.key) {
        let mut defined_names = Vec::new();
        for same_name in same_key.chunk_by(|a, b| a.name == b.name) {
            defined_names.push(DefinedName {
                name: same_name[0].name,
                symbols: same_name
                    .iter()
                    .map(|definition| definition.symbol)
                    .collect(),
            });
        }
        writer.put(same_key[0].key, &format::encode_items(&defined_names))?;
    }
    Ok(())
}

/// Returns the stored form of `uses`, which are the sorted uses of one name.
fn encode_used_name(uses: &[SegmentUse]) -> UsedName {
    let mut documents = Vec::new();
    for same_document in uses.chunk_by(|a, b| a.document == b.document) {
        let offsets = same_document.iter().map(|entry| entry.offset);
        documents.push(UsesInDocument::new(same_document[0].document, offsets));
    }
    UsedName::new(uses[0].hash, documents)
}

/// Copies the documents of `segments` into new segments, leaving out the deleted documents.
pub fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError> {
    let mut files = Vec::new();
    for segment in segments {
        files.extend(read_live_files(segment)?);
    }
    files.sort_by(|a, b| a.path.cmp(&b.path));

    let mut builder = SegmentBuilder::default();
    let mut merged = Vec::new();
    for file in files {
        builder.add(file);
        if !builder.is_full() {
            continue;
        }
        if let Some(segment) = builder.write(storage)? {
            merged.push(segment);
        }
    }
    if let Some(segment) = builder.write(storage)? {
        merged.push(segment);
    }
    Ok(merged)
}

/// Reads a segment's live (not deleted) documents back into the records that they were written
/// from.
fn read_live_files(mut segment: Segment) -> Result<Vec<FileRecord>, PluginError> {
    let mut uses_by_document = read_uses_by_document(&mut segment)?;
    let summaries: Vec<FileSummary> = read_list(&mut segment, SUMMARIES_KEY)?;
    let live = segment.live().clone();

    let mut files = Vec::new();
    for document_number in live.iter() {
        let document = segment.document(document_number)?;
        let symbols = format::read_symbols(&mut segment, document_number)?;
        let status = summaries[usize::from(document_number)].status;
        files.push(FileRecord {
            path: document.path,
            checksum: document.checksum,
            status,
            failure: format::read_failure(&mut segment, document_number, status)?,
            symbols,
            uses: std::mem::take(&mut uses_by_document[usize::from(document_number)]),
        });
    }
    Ok(files)
}

/// Reads all of a segment's uses, into a list that is indexed by document number.
fn read_uses_by_document(segment: &mut Segment) -> Result<Vec<Vec<UseEntry>>, PluginError> {
    let mut uses_by_document: Vec<Vec<UseEntry>> =
        vec![Vec::new(); usize::from(segment.document_count())];
    segment
        .table
        .for_each(FIRST_USE_KEY..=u32::MAX, |key, value| {
            let used_names: Vec<UsedName> = format::decode_items(value)?;
            for used in used_names {
                let hash = used.hash(key);
                for uses in used.into_documents() {
                    let entries = &mut uses_by_document[usize::from(uses.document)];
                    for offset in uses.into_offsets() {
                        entries.push(UseEntry { hash, offset });
                    }
                }
            }
            Ok(())
        })?;
    Ok(uses_by_document)
}

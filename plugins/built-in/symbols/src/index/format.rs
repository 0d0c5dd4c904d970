//! The stored format: the keys of a segment's table, and the values under them.
//!
//! A segment is an immutable part of the index. Each file of the project, parsed or not, is a
//! document in a segment. A segment has no source text. Its values are encoded with postcard, so
//! the order of fields and variants is part of the format, and their names are not.
//!
//! A *symbol* is a definition or declaration, and a *use* is a place where code refers to a name.
//! A *mention* is a word that may or may not be a use, such as a word in a comment. Keys are made
//! from hashes, so several names may share a key.
//!
//! | Key | Value |
//! |---|---|
//! | `SUMMARIES_KEY` | A `FileSummary` for each document |
//! | `symbols_key(document)` | The document's `FileSymbols`, if it has symbols |
//! | `failure_key(document)` | Why the document's language has not parsed it |
//! | `signatures_key(length)` | The `Signature` of each defined name of that length, without a count |
//! | `definition_key(name)` | A `DefinedName` for each name that shares the key, without a count |
//! | `use_key(name_hash(name))` | A `UsedName` for each name that shares the key, without a count |
//! | `use_key(mention_hash(word))` | The same, but each offset is a `Mention` variant `as u32` |

use std::ops::RangeInclusive;

use guest::PluginError;
use guest::segments::{DocumentId, Segment, append_encoded};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use twox_hash::XxHash3_64;

use super::signature::{self, Signature};
use crate::symbol::FileSymbols;

/// The version of the stored format. Increment it whenever the same facts would give different
/// symbols or uses, so that existing indexes are rebuilt.
pub const FORMAT: u32 = 5;

pub const SUMMARIES_KEY: u32 = 0;
/// Leaves room below it for the keys under which `guest::segments` stores its list of documents.
const FIRST_SYMBOLS_KEY: u32 = 1 << 22;
const FIRST_FAILURE_KEY: u32 = 1 << 23;
const FIRST_SIGNATURES_KEY: u32 = 1 << 24;
const FIRST_DEFINITION_KEY: u32 = 1 << 30;
pub const FIRST_USE_KEY: u32 = 1 << 31;

/// How many low bits of a definition key come from the name's signature.
const DEFINITION_HASH_BITS: u32 = 23;
const DEFINITION_HASH_MASK: u32 = (1 << DEFINITION_HASH_BITS) - 1;
/// The largest length that fits in the seven bits above the hash. Longer names count as this long.
const MAX_LENGTH_IN_KEY: usize = 127;

/// A reserved name hash that marks the files that were not read. Each such file has one use with
/// this hash, so that `Index::uses` lists them. Any name may occur in them, so an answer reports
/// that it does not cover them.
pub const UNREAD_FILE_HASH: u64 = 0;

/// A reserved name hash that marks the files that are not UTF-8, as `UNREAD_FILE_HASH` marks the
/// unread files. The index may have missed any name in them that is not ASCII.
pub const NON_UTF8_FILE_HASH: u64 = 1;

/// A reserved name hash that marks the files with an import that counts in other files too.
pub const GLOBAL_IMPORT_HASH: u64 = 2;

/// How much of a file was parsed, or why it was skipped. The index stores a variant by its
/// position, so a new variant goes last.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ParseStatus {
    Parsed,
    /// The language found syntax errors.
    ParsedInPart,
    /// Parsed, except for some branches of an `#if`.
    WithSkippedBranch,
    /// Parsed, except for a part in another language.
    WithEmbeddedCode,
    /// Code in a language that no plugin reads.
    OtherLanguage,
    ProseOrData,
    /// Empty, or binary and not named like source.
    NoText,
    TooLarge,
    /// The language has crashed, hung or given the file up. `failure_key` has the reason.
    Failed,
    /// Binary, but named like source.
    Binary,
    Unreadable,
}

impl ParseStatus {
    /// The statuses of files that were not parsed at all.
    pub const SKIPPED: [Self; 7] = [
        Self::OtherLanguage,
        Self::ProseOrData,
        Self::NoText,
        Self::TooLarge,
        Self::Failed,
        Self::Binary,
        Self::Unreadable,
    ];

    /// Returns whether the file was parsed, fully or in part.
    pub fn is_parsed(self) -> bool {
        !Self::SKIPPED.contains(&self)
    }

    /// Returns a phrase that completes "the file is …".
    pub fn describe(self, max_file_bytes: u64) -> String {
        match self {
            Self::Parsed => "parsed".into(),
            Self::ParsedInPart => "parsed only in part, for syntax errors or macros".into(),
            Self::WithSkippedBranch => "parsed without some branches of #if".into(),
            Self::WithEmbeddedCode => "partly in another language".into(),
            Self::OtherLanguage => "in another language".into(),
            Self::ProseOrData => "prose or data".into(),
            Self::NoText => "without text".into(),
            Self::TooLarge => {
                format!("too large, at over {max_file_bytes} bytes (settings.maxFileBytes)")
            }
            Self::Failed => "not parsed, since its language failed".into(),
            Self::Binary => "binary".into(),
            Self::Unreadable => "unreadable".into(),
        }
    }
}

/// The facts about a file that can be read without loading its symbols.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileSummary {
    pub status: ParseStatus,
    /// Aliases do not count.
    pub symbol_count: u32,
}

/// A name, and the symbols in the segment that define it.
#[derive(Serialize, Deserialize)]
pub struct DefinedName<'a> {
    pub name: &'a str,
    /// Sorted by document, and then by position.
    pub symbols: Vec<SymbolId>,
}

/// Identifies a symbol within a segment.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct SymbolId {
    pub document: DocumentId,
    /// The symbol's position in the document's list of symbols, times two, and plus one for a field.
    position_and_field: u32,
}

impl SymbolId {
    pub fn new(document: DocumentId, position: usize, is_field: bool) -> Self {
        Self {
            document,
            position_and_field: position as u32 * 2 + u32::from(is_field),
        }
    }

    pub fn position(self) -> u32 {
        self.position_and_field / 2
    }

    pub fn is_field(self) -> bool {
        self.position_and_field % 2 == 1
    }
}

/// The uses of one name in a segment.
#[derive(Serialize, Deserialize)]
pub struct UsedName {
    /// The low 32 bits of the name's hash. The key holds the other bits.
    pub low_hash_bytes: [u8; 4],
    /// Each `document` here is stored minus the one before it.
    documents: Vec<UsesInDocument>,
}

impl UsedName {
    /// `documents` must be in ascending order.
    pub fn new(hash: u64, mut documents: Vec<UsesInDocument>) -> Self {
        let mut previous = 0;
        for uses in &mut documents {
            uses.document -= previous;
            previous += uses.document;
        }
        Self {
            low_hash_bytes: low_hash_bytes(hash),
            documents,
        }
    }

    pub fn into_documents(self) -> Vec<UsesInDocument> {
        let mut documents = self.documents;
        let mut previous = 0;
        for uses in &mut documents {
            uses.document += previous;
            previous = uses.document;
        }
        documents
    }

    /// Returns the name's whole hash, given the key under which the name is stored.
    pub fn hash(&self, key: u32) -> u64 {
        let high_bits = u64::from(key - FIRST_USE_KEY);
        let low_bits = u64::from(u32::from_le_bytes(self.low_hash_bytes));
        (high_bits << 32) | low_bits
    }
}

/// The uses of one name in one document.
#[derive(Serialize, Deserialize)]
pub struct UsesInDocument {
    pub document: DocumentId,
    /// Each use's offset, minus the offset of the use before it.
    offset_deltas: Vec<u32>,
}

impl UsesInDocument {
    /// Encodes `offsets`, which must be in ascending order.
    pub fn new(document: DocumentId, offsets: impl ExactSizeIterator<Item = u32>) -> Self {
        let mut offset_deltas = Vec::with_capacity(offsets.len());
        let mut previous = 0;
        for offset in offsets {
            offset_deltas.push(offset - previous);
            previous = offset;
        }
        Self {
            document,
            offset_deltas,
        }
    }

    /// Decodes the offsets, in ascending order.
    pub fn into_offsets(self) -> Vec<u32> {
        let mut offsets = self.offset_deltas;
        let mut previous = 0;
        for offset in &mut offsets {
            *offset += previous;
            previous = *offset;
        }
        offsets
    }
}

/// Returns the hash under which a name's uses are kept, which saves storing the name. In a project
/// with ten million names, the chance that two have the same hash is about 1 in 200,000.
pub fn name_hash(name: &[u8]) -> u64 {
    // Keep 63 bits: a key has room for 31, and `UsedName` for 32 more.
    XxHash3_64::oneshot(name) >> 1
}

/// Returns the hash under which a word's `Mention`s are kept. It differs from the word's
/// `name_hash`, so that mentions and uses stay apart.
pub fn mention_hash(word: &[u8]) -> u64 {
    name_hash(word) ^ 1
}

/// Returns the hash under which the default imports of a module are kept, whatever names they give it.
/// `module` is the module's path, or its name as it is imported. Only its last part counts, without any
/// extension, and for an `index` file that is its folder.
pub fn default_import_hash(module: &str) -> u64 {
    let mut stems = module
        .rsplit('/')
        .map(|part| part.split('.').next().unwrap_or(part));
    let stem = stems.find(|stem| *stem != "index").unwrap_or_default();
    name_hash(format!("default import of {stem}").as_bytes())
}

pub fn read_symbols(
    segment: &mut Segment,
    document: DocumentId,
) -> Result<FileSymbols, PluginError> {
    let bytes = segment.table.get(symbols_key(document))?;
    if bytes.is_empty() {
        return Ok(FileSymbols::default());
    }
    Ok(postcard::from_bytes(bytes)?)
}

pub fn symbols_key(document: DocumentId) -> u32 {
    FIRST_SYMBOLS_KEY + u32::from(document)
}

pub fn failure_key(document: DocumentId) -> u32 {
    FIRST_FAILURE_KEY + u32::from(document)
}

/// Returns why the language has not parsed a document, or `None` if its status is not `Failed`.
pub fn read_failure(
    segment: &mut Segment,
    document: DocumentId,
    status: ParseStatus,
) -> Result<Option<String>, PluginError> {
    if status != ParseStatus::Failed {
        return Ok(None);
    }
    let bytes = segment.table.get(failure_key(document))?;
    Ok(Some(postcard::from_bytes(bytes)?))
}

/// Returns the key for the uses of a name, which holds the high 31 bits of the name's hash.
pub fn use_key(hash: u64) -> u32 {
    FIRST_USE_KEY | (hash >> 32) as u32
}

/// Returns the part of a hash that `use_key` leaves out.
pub fn low_hash_bytes(hash: u64) -> [u8; 4] {
    (hash as u32).to_le_bytes()
}

/// Returns the key for the definitions of a name. Names with the same *normalized length* (their
/// number of characters, without underscores) have adjacent keys.
pub fn definition_key(name: &str) -> u32 {
    let characters = signature::characters_of(name);
    definition_key_for(characters.len(), Signature::new(&characters))
}

/// Returns the `definition_key` of the names with this normalized length and signature.
pub fn definition_key_for(length: usize, signature: Signature) -> u32 {
    let hash_bits = XxHash3_64::oneshot(&signature.to_bytes()) as u32 & DEFINITION_HASH_MASK;
    first_definition_key(length) | hash_bits
}

/// Returns the key for the signatures of the names with this normalized length, or `None` if the length is
/// too great for a key.
pub fn signatures_key(length: usize) -> Option<u32> {
    if length > MAX_LENGTH_IN_KEY {
        return None;
    }
    Some(FIRST_SIGNATURES_KEY + length as u32)
}

/// Returns the definition keys of all names with at least this normalized length.
pub fn definition_keys_from(length: usize) -> RangeInclusive<u32> {
    first_definition_key(length)..=FIRST_USE_KEY - 1
}

/// Returns the lowest key that a name with this normalized length can have.
fn first_definition_key(length: usize) -> u32 {
    let length_bits = length.min(MAX_LENGTH_IN_KEY) as u32;
    FIRST_DEFINITION_KEY | (length_bits << DEFINITION_HASH_BITS)
}

/// Reads the list under `key`. The list is empty if the segment has no such key.
pub fn read_list<T: DeserializeOwned>(
    segment: &mut Segment,
    key: u32,
) -> Result<Vec<T>, PluginError> {
    let bytes = segment.table.get(key)?;
    if bytes.is_empty() {
        return Ok(Vec::new());
    }
    Ok(postcard::from_bytes(bytes)?)
}

/// Encodes the items one after another. Unlike a list, this has no count, which would be a byte for each name.
pub fn encode_items(items: &[impl Serialize]) -> Vec<u8> {
    let mut bytes = Vec::new();
    for item in items {
        bytes = append_encoded(bytes, item);
    }
    bytes
}

pub fn decode_items<'a, T: Deserialize<'a>>(mut bytes: &'a [u8]) -> Result<Vec<T>, PluginError> {
    let mut items = Vec::new();
    while !bytes.is_empty() {
        let (item, rest) = postcard::take_from_bytes(bytes)?;
        items.push(item);
        bytes = rest;
    }
    Ok(items)
}

//! Describes and reads the plugin's *segments*: immutable files that each index some of the
//! project's files.
//!
//! Every file of the project is a *document* of a segment, even if it was skipped. A document is
//! cut into *passages*, which are runs of lines. Passage numbers start at 0 in each segment, and
//! run on from one document to the next. A *term* is the hash of a word or of a word's stem.
//!
//! A segment is a table of keys and values. Beside the keys of its documents, it has these:
//!
//! | Key | Value |
//! |---|---|
//! | `FILE_INFO_KEY` | The `FileInfo` of each document, encoded with postcard |
//! | `PASSAGE_LENGTHS_KEY` | A `PassageLength` for each passage |
//! | `Field::key(term)` | The passages that have the term, with rough counts. See `postings` |
//!
//! The terms of a file's name and folders are listed under the file's first passage. A segment
//! holds no source text. It does not say where a passage lies either, since `passages::split` gives
//! the same ranges when the file is read again.

mod builder;
mod postings;

use std::ops::Range;

use guest::PluginError;
use guest::segments::{DocumentId, Segment};
use serde::{Deserialize, Serialize};

use crate::terms::Term;
pub use builder::{MAX_SEGMENT_WEIGHT, SegmentBuilder, merge_segments};
use guest::file_kind::FileKind;

/// The version number of the index's format. Increment it whenever a change to this plugin would
/// give the same file different passages, terms, keys or `FileInfo`. Every index is then rebuilt.
pub const FORMAT: u32 = 2;

const FILE_INFO_KEY: u32 = 0;
const PASSAGE_LENGTHS_KEY: u32 = 1;
/// The lowest key of a term. It is above the keys that `guest::segments` uses for documents.
const FIRST_TERM_KEY: u32 = 1 << 22;

/// The value in `OpenSegment::document_by_passage` for a passage of a deleted document. A segment
/// has at most `DocumentId::MAX` documents, with ids from 0, so no document has this id.
const DELETED_DOCUMENT: DocumentId = DocumentId::MAX;

/// Where a term occurs. A variant's position is hashed into the keys, so the order must not change.
#[derive(Clone, Copy)]
pub enum Field {
    Text,
    FileName,
    Folders,
    /// The term is the whole of a name that the passage defines.
    Definition,
    /// The same as `Definition`, for a name that starts with a capital, as the names of types do.
    CapitalisedDefinition,
}

impl Field {
    pub fn for_definition(is_capitalised: bool) -> Self {
        if is_capitalised {
            Self::CapitalisedDefinition
        } else {
            Self::Definition
        }
    }

    /// Returns the key of the posting list for `term` in this field.
    ///
    /// The key is a hash, and the term's letters are not stored. Among ten million terms, one in
    /// 400 shares its key with another term.
    pub fn key(self, term: Term) -> u32 {
        /// 2^64 divided by the golden ratio, as in Fibonacci hashing.
        const HASH_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
        /// A little under half of a term's 64 bits. Changing it changes every stored key.
        const MIX_SHIFT: u32 = 29;

        // A multiplication only carries bits upwards, so the term's high bits are first mixed into
        // its low bits.
        let mixed = term.0 ^ (term.0 >> MIX_SHIFT);
        // Adding the field gives the same term a different key in each field.
        let salted = mixed.wrapping_add(self as u64);
        // The high half of the product is the better mixed half.
        let key = (salted.wrapping_mul(HASH_MULTIPLIER) >> 32) as u32;
        // The keys below `FIRST_TERM_KEY` are reserved, so a hash among them is moved up.
        if key < FIRST_TERM_KEY {
            key + FIRST_TERM_KEY
        } else {
            key
        }
    }
}

/// Whether a file's text could be indexed. The index stores a variant's position, so the order must
/// not change.
#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub enum ReadStatus {
    Read,
    /// The file was indexed, but only its ASCII words can be found.
    NotUtf8,
    Binary,
    TooLarge,
    Unreadable,
}

impl ReadStatus {
    /// The statuses of files whose text is not in the index at all.
    pub const SKIPPED: [Self; 3] = [Self::Binary, Self::TooLarge, Self::Unreadable];

    /// Returns a phrase that completes the sentence "the file is …".
    pub fn describe(self, max_file_bytes: u64) -> String {
        match self {
            Self::Read => "read".into(),
            Self::NotUtf8 => "not saved as UTF-8".into(),
            Self::Binary => "binary".into(),
            Self::TooLarge => {
                format!("too large, at over {max_file_bytes} bytes (settings.maxFileBytes)")
            }
            Self::Unreadable => "unreadable".into(),
        }
    }
}

/// What a segment stores about each file. Postcard stores the fields in this order.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct FileInfo {
    pub read_status: ReadStatus,
    pub kind: FileKind,
    /// 0 if the file was skipped or is blank.
    pub passage_count: u16,
    /// The length of the file's text, for scoring. It is counted in stems, repeats included. Each
    /// part of a word gives a stem, so `parseHeader` has two. See `terms`.
    pub text_stem_count: u32,
    /// The length of the file's name, also counted in stems.
    pub name_stem_count: u8,
}

impl FileInfo {
    pub fn without_text(read_status: ReadStatus, kind: FileKind) -> Self {
        Self {
            read_status,
            kind,
            passage_count: 0,
            text_stem_count: 0,
            name_stem_count: 0,
        }
    }
}

/// The length of a passage, stored as the square root of its number of stems so that it fits a
/// byte.
pub type PassageLength = u8;

fn encode_passage_length(stem_count: u32) -> PassageLength {
    (stem_count as f32).sqrt().round() as PassageLength
}

/// Returns the approximate number of stems in a passage.
pub fn decode_passage_length(length: PassageLength) -> f32 {
    let square_root = f32::from(length);
    square_root * square_root
}

/// An entry of a posting list whose document is not deleted.
pub struct LivePosting {
    /// The id of the document that has the passage, as a `usize` for use as an index.
    pub document_id: usize,
    /// The passage's number in the segment.
    pub passage: usize,
    /// About how often the term occurs in the passage.
    pub count: u8,
}

/// A segment, with the data that every question needs loaded into memory.
pub struct OpenSegment {
    pub stored: Segment,
    /// Indexed by document id. Deleted documents are included.
    pub files: Vec<FileInfo>,
    /// The number of each document's first passage, followed by the total number of passages.
    first_passages: Vec<usize>,
    /// For each passage, the id of its document, or `DELETED_DOCUMENT` if that is deleted.
    document_by_passage: Vec<DocumentId>,
}

impl OpenSegment {
    pub fn open_all(segments: Vec<Segment>) -> Result<Vec<Self>, PluginError> {
        segments.into_iter().map(Self::open).collect()
    }

    fn open(mut stored: Segment) -> Result<Self, PluginError> {
        let files: Vec<FileInfo> = postcard::from_bytes(stored.table.get(FILE_INFO_KEY)?)?;
        // The table caches the block of its file that it read last. Here that is the large value
        // which `files` was decoded from, and which is not needed again.
        stored.table.free_block();

        let passage_count: usize = files
            .iter()
            .map(|file| usize::from(file.passage_count))
            .sum();
        let mut first_passages = Vec::with_capacity(files.len() + 1);
        let mut document_by_passage = Vec::with_capacity(passage_count);
        for (index, file) in files.iter().enumerate() {
            let document_id = index as DocumentId;
            let id_or_deleted = if stored.live().contains(document_id) {
                document_id
            } else {
                DELETED_DOCUMENT
            };
            first_passages.push(document_by_passage.len());
            let passages_in_file = usize::from(file.passage_count);
            document_by_passage.extend(std::iter::repeat_n(id_or_deleted, passages_in_file));
        }
        first_passages.push(passage_count);

        Ok(Self {
            stored,
            files,
            first_passages,
            document_by_passage,
        })
    }

    /// Reads the length of each passage, indexed by passage number.
    pub fn read_passage_lengths(&mut self) -> Result<Vec<PassageLength>, PluginError> {
        let lengths = self.stored.table.get(PASSAGE_LENGTHS_KEY)?.to_vec();
        // As in `open`, free the table's own copy of this large value.
        self.stored.table.free_block();
        Ok(lengths)
    }

    pub fn file_info(&self, document_id: DocumentId) -> &FileInfo {
        &self.files[usize::from(document_id)]
    }

    /// Returns the numbers of the document's passages.
    pub fn passages_of(&self, document_id: DocumentId) -> Range<usize> {
        let index = usize::from(document_id);
        self.first_passages[index]..self.first_passages[index + 1]
    }

    /// Returns the `FileInfo` of each document that is not deleted.
    pub fn live_files(&self) -> impl Iterator<Item = &FileInfo> {
        (0..self.stored.document_count())
            .filter(|&id| self.stored.live().contains(id))
            .map(|id| self.file_info(id))
    }

    /// Decodes a posting list of this segment, and calls `visit` for each posting of a live
    /// document.
    pub fn for_each_live_posting(&self, list: &[u8], mut visit: impl FnMut(LivePosting)) {
        postings::decode(list, |passage, count| {
            let document_id = self.document_by_passage[passage];
            if document_id != DELETED_DOCUMENT {
                visit(LivePosting {
                    document_id: usize::from(document_id),
                    passage,
                    count,
                });
            }
        });
    }
}

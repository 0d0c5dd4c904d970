//! Builds a segment in memory and writes it, either from new files or by merging other segments.
//!
//! A *segment* is a part of the index that covers some of the files. Each file is a *document*, and
//! is cut into *passages* of a few lines. A *posting* says how often a *key*, the hash of a search
//! term, occurs in one passage.

use guest::PluginError;
use guest::segments::{Document, DocumentId, Segment, SegmentWriter, Storage};

use super::{
    FILE_INFO_KEY, FIRST_TERM_KEY, FileInfo, OpenSegment, PASSAGE_LENGTHS_KEY, PassageLength,
    encode_passage_length, postings,
};

/// The weight at which a segment is full. *Weight* measures size: each posting and each passage
/// counts as 1. The limit bounds the memory of a build, which needs eight bytes for each unit.
pub const MAX_SEGMENT_WEIGHT: u32 = 12_000_000;
/// The weight of a document itself. It is large enough that a segment is full before its
/// `DocumentId`s run out.
const DOCUMENT_WEIGHT: u32 = MAX_SEGMENT_WEIGHT / DocumentId::MAX as u32 + 1;
/// With more postings than this, a builder reserves room for a full segment and one large file.
const LARGE_JOB_POSTINGS: usize = 1 << 20;
/// The length of `SegmentBuilder::recent_posting_indexes`.
const RECENT_POSTING_SLOTS: usize = 1 << 13;

/// A key (32 bits), a passage number (24 bits) and a count (8 bits), packed from the high bits to
/// the low bits so that postings sort by key and then by passage.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct PackedPosting(u64);

impl PackedPosting {
    fn new(key: u32, passage: u32, count: u8) -> Self {
        Self((u64::from(key) << 32) | (u64::from(passage) << 8) | u64::from(count))
    }

    fn key(self) -> u32 {
        (self.0 >> 32) as u32
    }

    fn passage(self) -> u32 {
        (self.0 as u32) >> 8
    }

    fn count(self) -> u8 {
        self.0 as u8
    }
}

/// The content of a segment that has not been written yet.
///
/// For each passage of a file, call `add_occurrences` for its keys and then `end_passage`. After
/// the file's last passage, call `end_document`. Files must come in order of path.
pub struct SegmentBuilder {
    documents: Vec<Document>,
    /// The `FileInfo` of each of the `documents`.
    files: Vec<FileInfo>,
    passage_lengths: Vec<PassageLength>,
    /// A key may have several postings for one passage. `write` adds up their counts.
    postings: Vec<PackedPosting>,
    /// Maps the low bits of a key to the index in `postings` of the latest posting with those bits.
    /// Most repeats of a key in a passage are found this way, and need no posting of their own.
    recent_posting_indexes: Vec<usize>,
    /// The total weight of the `documents`.
    weight: u32,
}

impl SegmentBuilder {
    pub fn new() -> Self {
        Self {
            documents: Vec::new(),
            files: Vec::new(),
            passage_lengths: Vec::new(),
            postings: Vec::new(),
            recent_posting_indexes: vec![0; RECENT_POSTING_SLOTS],
            weight: 0,
        }
    }

    /// Returns the number of the passage that is being added.
    fn current_passage(&self) -> u32 {
        self.passage_lengths.len() as u32
    }

    /// Adds `count` occurrences of `key` to the current passage.
    #[inline(always)]
    pub fn add_occurrences(&mut self, key: u32, count: u8) {
        let passage = self.current_passage();
        let slot = key as usize % RECENT_POSTING_SLOTS;
        let recent_index = &mut self.recent_posting_indexes[slot];

        // The slot may still be unused, or may lead to another key or an earlier passage.
        if let Some(posting) = self.postings.get_mut(*recent_index)
            && posting.key() == key
            && posting.passage() == passage
        {
            *posting = PackedPosting::new(key, passage, posting.count().saturating_add(count));
        } else {
            *recent_index = self.postings.len();
            self.postings.push(PackedPosting::new(key, passage, count));
        }
    }

    /// Ends the current passage, whose length is `stem_count` word stems.
    pub fn end_passage(&mut self, stem_count: u32) {
        self.passage_lengths.push(encode_passage_length(stem_count));
    }

    /// Adds a document, which gets the passages that have ended since the previous document.
    pub fn end_document(&mut self, path: String, checksum: u64, file_info: FileInfo) {
        self.files.push(file_info);

        // The document's own weight is what the builder has gained since the previous document.
        let content_weight = (self.postings.len() + self.passage_lengths.len()) as u32;
        let document_count = self.files.len() as u32;
        let total_weight = content_weight + DOCUMENT_WEIGHT * document_count;
        self.documents.push(Document {
            path,
            checksum,
            weight: total_weight - self.weight,
        });
        self.weight = total_weight;

        // WebAssembly memory never shrinks, so growing bit by bit would waste each outgrown buffer.
        if self.postings.len() > LARGE_JOB_POSTINGS {
            let expected_postings = MAX_SEGMENT_WEIGHT as usize + LARGE_JOB_POSTINGS;
            self.postings
                .reserve_exact(expected_postings.saturating_sub(self.postings.len()));
        }
    }

    pub fn is_full(&self) -> bool {
        self.weight >= MAX_SEGMENT_WEIGHT
    }

    /// Writes a segment and empties the builder. Returns `None` if the builder has no documents.
    pub fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        if self.documents.is_empty() {
            return Ok(None);
        }

        let mut writer = SegmentWriter::new(storage)?;
        writer.put(
            FILE_INFO_KEY,
            &guest::segments::append_encoded(Vec::new(), &self.files),
        )?;
        writer.put(PASSAGE_LENGTHS_KEY, &self.passage_lengths)?;
        for document in &self.documents {
            writer.put_document(document)?;
        }
        self.write_posting_lists(&mut writer)?;

        self.reset();
        let segment = writer.finish()?;
        Ok(Some(segment))
    }

    fn write_posting_lists(&mut self, writer: &mut SegmentWriter) -> Result<(), PluginError> {
        self.postings.sort_unstable();

        let mut list = Vec::new();
        for same_key in self.postings.chunk_by(|a, b| a.key() == b.key()) {
            let counts_by_passage = same_key
                .chunk_by(|a, b| a.passage() == b.passage())
                .map(|same_passage| (same_passage[0].passage(), total_count(same_passage)));
            list.clear();
            postings::encode(counts_by_passage, &mut list);
            writer.put(same_key[0].key(), &list)?;
        }
        Ok(())
    }

    /// Empties the builder, but keeps the allocation of `postings`. WebAssembly memory never
    /// shrinks, so growing a second large vector would waste memory.
    fn reset(&mut self) {
        let mut postings = std::mem::take(&mut self.postings);
        postings.clear();
        *self = Self {
            postings,
            ..Self::new()
        };
    }
}

fn total_count(postings: &[PackedPosting]) -> u8 {
    let mut total: u8 = 0;
    for posting in postings {
        total = total.saturating_add(posting.count());
    }
    total
}

/// A live (not deleted) document of one of the segments that are being merged.
struct DocumentToMerge {
    document: Document,
    segment_index: usize,
    /// The document's id in its old segment.
    old_id: DocumentId,
}

/// Writes the live documents of the segments as one new segment. The result is empty if there are
/// no live documents.
pub fn merge_segments(
    segments: Vec<Segment>,
    storage: Storage,
) -> Result<Vec<Segment>, PluginError> {
    let mut segments = OpenSegment::open_all(segments)?;
    let documents = live_documents_in_path_order(&mut segments)?;

    let mut lengths_by_segment = Vec::new();
    // For each segment, a table from a passage's old number to its new number. A passage of a
    // deleted document has `None`.
    let mut new_numbers_by_segment: Vec<Vec<Option<u32>>> = Vec::new();
    for segment in &mut segments {
        let lengths = segment.read_passage_lengths()?;
        new_numbers_by_segment.push(vec![None; lengths.len()]);
        lengths_by_segment.push(lengths);
    }

    // The builder's fields are filled directly: the lengths are encoded already, and each document
    // keeps its weight.
    let mut builder = SegmentBuilder::new();
    for to_merge in documents {
        let segment = &segments[to_merge.segment_index];
        let lengths = &lengths_by_segment[to_merge.segment_index];
        let new_numbers = &mut new_numbers_by_segment[to_merge.segment_index];
        for old_number in segment.passages_of(to_merge.old_id) {
            new_numbers[old_number] = Some(builder.current_passage());
            builder.passage_lengths.push(lengths[old_number]);
        }
        builder.files.push(*segment.file_info(to_merge.old_id));
        builder.documents.push(to_merge.document);
    }

    for (mut segment, new_numbers) in segments.into_iter().zip(new_numbers_by_segment) {
        copy_postings(&mut segment.stored, &new_numbers, &mut builder.postings)?;
    }

    match builder.write(storage)? {
        Some(merged) => Ok(vec![merged]),
        None => Ok(Vec::new()),
    }
}

fn live_documents_in_path_order(
    segments: &mut [OpenSegment],
) -> Result<Vec<DocumentToMerge>, PluginError> {
    let mut documents = Vec::new();
    for (segment_index, segment) in segments.iter_mut().enumerate() {
        let live_documents = segment.stored.live().clone();
        for old_id in live_documents.iter() {
            documents.push(DocumentToMerge {
                document: segment.stored.document(old_id)?,
                segment_index,
                old_id,
            });
        }
    }
    documents.sort_by(|a, b| a.document.path.cmp(&b.document.path));
    Ok(documents)
}

/// Appends the segment's postings to `output` with their passages renumbered. Leaves out the
/// passages that have no new number.
fn copy_postings(
    segment: &mut Segment,
    new_numbers: &[Option<u32>],
    output: &mut Vec<PackedPosting>,
) -> Result<(), PluginError> {
    // The table's lower keys hold no postings, but the documents and the passage lengths.
    let term_keys = FIRST_TERM_KEY..=u32::MAX;
    segment.table.for_each(term_keys, |key, list| {
        postings::decode(list, |old_number, count| {
            if let Some(new_number) = new_numbers[old_number] {
                output.push(PackedPosting::new(key, new_number, count));
            }
        });
        Ok(())
    })
}

//! Decides what the index holds for each file: its passages, their terms and the names they define.
//!
//! A *passage* is a run of lines that is scored and returned as one result. A *term* is the stem of
//! a word's part, or a whole word. `parseHeaders` gives two stems and one whole word.

use guest::facts::SourceFile;
use guest::job::Indexer;
use guest::segments::{Segment, Storage};
use guest::{Content, PluginError, Request};

use crate::index::{self, Field, FileInfo, MAX_SEGMENT_WEIGHT, ReadStatus, SegmentBuilder};
use crate::key_cache::KeyCache;
use crate::{definitions, passages, terms};
use guest::file_kind::{self, FileKind};

/// Where a name is defined, each of the name's terms counts as this many extra occurrences.
const EXTRA_OCCURRENCES_FOR_DEFINITION: u8 = 2;
/// The byte-order mark of little-endian UTF-32. It starts with the mark of UTF-16, so the host
/// passes such a file as text. UTF-32 is not decoded, so the file is skipped as binary.
const UTF_32_BYTE_ORDER_MARK: &[u8] = b"\xff\xfe\0\0";

/// Turns files into segments, for a job or for a tool call that finds changed files.
pub struct PassageIndexer {
    max_file_bytes: u64,
    key_cache: KeyCache,
    builder: SegmentBuilder,
}

impl Indexer for PassageIndexer {
    const FORMAT: u32 = index::FORMAT;
    /// Weight is a measure of the memory that a segment needs. A merge gets half of the limit,
    /// because it holds its input in memory as well as its output.
    const MAX_MERGED_WEIGHT: u32 = MAX_SEGMENT_WEIGHT / 2;
    const PART_MEMORY_BYTES: Option<u64> = Some(160 << 20);

    fn new(request: &Request) -> Result<Self, PluginError> {
        Ok(Self {
            max_file_bytes: crate::max_file_bytes(request)?,
            key_cache: KeyCache::new(),
            builder: SegmentBuilder::new(),
        })
    }

    fn max_read_bytes(&self) -> u64 {
        self.max_file_bytes
    }

    fn add(&mut self, SourceFile { path, content, .. }: SourceFile) {
        match content {
            Content::Text(bytes) if bytes.starts_with(UTF_32_BYTE_ORDER_MARK) => {
                self.add_skipped_file(path, ReadStatus::Binary);
            }
            Content::Text(bytes) => self.add_text_file(path, bytes),
            Content::Binary => self.add_skipped_file(path, ReadStatus::Binary),
            Content::TooLarge => self.add_skipped_file(path, ReadStatus::TooLarge),
            Content::Unreadable(_) => self.add_skipped_file(path, ReadStatus::Unreadable),
        }
    }

    fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        self.builder.write(storage)
    }

    fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError> {
        index::merge_segments(segments, storage)
    }
}

impl PassageIndexer {
    /// Adds a document without passages, so that an answer can report that the file was not
    /// searched.
    fn add_skipped_file(&mut self, path: String, read_status: ReadStatus) {
        let file_info = FileInfo::without_text(read_status, FileKind::from_path(&path));
        // The checksum shows whether a file has changed before an answer quotes its lines. A
        // skipped file is never quoted.
        let unused_checksum = 0;
        self.builder.end_document(path, unused_checksum, file_info);
    }

    fn add_text_file(&mut self, path: String, bytes: Vec<u8>) {
        let checksum = guest::files::checksum(&bytes);
        let text = guest::files::decode_if_utf16(bytes);
        let file_info = self.add_passages(&path, &text);
        self.builder.end_document(path, checksum, file_info);
    }

    /// Adds the passages of a file and the terms of its path, and returns the file's `FileInfo`.
    /// For a blank file, nothing is added.
    fn add_passages(&mut self, path: &str, text: &[u8]) -> FileInfo {
        let read_status = if str::from_utf8(text).is_ok() {
            ReadStatus::Read
        } else {
            ReadStatus::NotUtf8
        };
        let kind = FileKind::from_path_and_text(path, text);
        let mut file_info = FileInfo::without_text(read_status, kind);

        let text = passages::strip_byte_order_mark(text);
        if text.trim_ascii().is_empty() {
            return file_info;
        }

        // The path is added first, so that its terms are listed under the file's first passage.
        let (folders, name) = file_kind::split_folders_and_name(path);
        self.add_terms(Field::Folders, folders.as_bytes());
        let name_stem_count = self.add_terms(Field::FileName, name.as_bytes());
        file_info.name_stem_count = u8::try_from(name_stem_count).unwrap_or(u8::MAX);

        for passage_range in passages::split(text) {
            let passage = &text[passage_range];
            let stem_count = self.add_terms(Field::Text, passage);
            for line_range in passages::line_ranges(passage) {
                if let Some(defined_name) = definitions::defined_name(&passage[line_range]) {
                    self.add_definition(defined_name);
                }
            }
            self.builder.end_passage(stem_count);

            file_info.passage_count += 1;
            file_info.text_stem_count += stem_count;
        }
        file_info
    }

    /// Adds one occurrence of each term in `text` to the current passage. Returns how many of the
    /// terms are stems.
    fn add_terms(&mut self, field: Field, text: &[u8]) -> u32 {
        self.key_cache
            .for_each_key(field, text, |key| self.builder.add_occurrences(key, 1))
    }

    /// Records that the current passage defines `name`, and adds extra occurrences of the name's
    /// terms to the passage's text.
    fn add_definition(&mut self, name: &[u8]) {
        self.key_cache.for_each_key(Field::Text, name, |key| {
            self.builder
                .add_occurrences(key, EXTRA_OCCURRENCES_FOR_DEFINITION);
        });

        // Capitalised names have their own field, so that a question about `Parser` ranks the type
        // above a function `parser`. `name` is never empty.
        let is_capitalised = name[0].is_ascii_uppercase();
        let key = Field::for_definition(is_capitalised).key(terms::whole_word_term(name));
        self.builder.add_occurrences(key, 1);
    }
}

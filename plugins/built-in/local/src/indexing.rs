//! Decides what the index holds for each file: its terms, or the reason why it was skipped.
//!
//! A *term* is a number that stands for a piece of text: a trigram, or a *joint* (the bytes
//! around the place where two words of a name meet). A skip reason is stored as a special term. A *segment*
//! is one file of the index, and lists for each term the *documents* (indexed files) that have it.

use guest::facts::SourceFile;
use guest::host::files::Change;
use guest::job::Indexer;
use guest::segments::{Segment, Storage};
use guest::{Checkout, Content, Level, PluginError, Request, files, log};

use crate::builder::{MAX_SEGMENT_WEIGHT, SegmentBuilder};
use crate::postings::{self, SkipReason};
use crate::terms::TermExtractor;

/// Turns files into segments.
pub struct TermIndexer {
    checkout: Checkout,
    max_file_bytes: u64,
    extractor: TermExtractor,
    builder: SegmentBuilder,
}

impl Indexer for TermIndexer {
    const FORMAT: u32 = 2;
    /// A segment's *weight* is roughly the number of terms in its documents, and so measures
    /// memory. A merge holds both its input and its output in memory, so it gets half the limit.
    const MAX_MERGED_WEIGHT: u32 = MAX_SEGMENT_WEIGHT / 2;
    const PART_MEMORY_BYTES: Option<u64> = Some(128 << 20);

    fn new(request: &Request) -> Result<Self, PluginError> {
        Ok(Self {
            checkout: files::checkout(request)?,
            max_file_bytes: crate::max_file_bytes(request)?,
            extractor: TermExtractor::new(),
            builder: SegmentBuilder::default(),
        })
    }

    fn max_read_bytes(&self) -> u64 {
        self.max_file_bytes
    }

    fn add(&mut self, SourceFile { path, content, .. }: SourceFile) {
        let checksum = checksum(&content);
        let skip_reason = match content {
            Content::Text(bytes) => {
                let text = files::decode_if_utf16(bytes);
                let terms = self.extractor.distinct_terms(&text);
                self.builder.add(path, checksum, terms);
                return;
            }
            Content::Binary => SkipReason::Binary,
            Content::TooLarge => self.find_and_log_exceeded_limit(&path),
            Content::Unreadable(_) => SkipReason::Unreadable,
        };
        self.builder.add(path, checksum, &[skip_reason.term()]);
    }

    fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        self.builder.write(storage)
    }

    fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError> {
        let mut documents = Vec::new();
        for segment in segments {
            documents.extend(postings::read_documents(segment)?);
        }
        // `SegmentBuilder::add` needs the documents in order of path.
        documents.sort_by(|(a, _), (b, _)| a.path.cmp(&b.path));

        // A merge's input never outweighs one full segment, so `is_full` needs no check here.
        let mut builder = SegmentBuilder::default();
        for (document, terms) in documents {
            builder.add(document.path, document.checksum, &terms);
        }
        match builder.write(storage)? {
            Some(segment) => Ok(vec![segment]),
            None => Ok(Vec::new()),
        }
    }

    fn summarize_new_index(changes: &[Change]) -> String {
        format!("{} files", files::existing_paths(changes).len())
    }
}

impl TermIndexer {
    /// Logs and returns which limit a file exceeds, since `Content::TooLarge` does not say. The
    /// limit is either `maxFileBytes` or the most that the host lets a plugin hold.
    fn find_and_log_exceeded_limit(&self, path: &str) -> SkipReason {
        // Try to read one byte past `maxFileBytes`. If there is none, the file is within it.
        let byte_past_limit = self.checkout.read_range(path, self.max_file_bytes, 1);
        let is_within_max_file_bytes = byte_past_limit.is_ok_and(|bytes| bytes.is_empty());
        let reason = if is_within_max_file_bytes {
            SkipReason::TooLargeForMemory
        } else {
            SkipReason::TooLarge
        };
        let description = reason.describe(self.max_file_bytes);
        log(
            Level::Info,
            &format!("skipped {path}: it is {description}, so every search reads it"),
        );
        reason
    }
}

/// Returns the `Document::checksum` for a file with this `content`. It is 0 for a skipped file.
pub fn checksum(content: &Content) -> u64 {
    match content {
        Content::Text(bytes) => files::checksum(bytes),
        Content::Binary | Content::TooLarge | Content::Unreadable(_) => 0,
    }
}

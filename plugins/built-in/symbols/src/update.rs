//! What a job keeps of each file.

use std::collections::HashSet;

use on_demand::job::Indexer;
use on_demand::{Content, Request};
use segments::{Catalog, Fault, Segment};
use tree_sitter::Parser;

use crate::index::{self, ANY_ACCENTED_NAME, ANY_NAME, Builder, Contents, MAX_WEIGHT, Reading};
use crate::parse::{self, Language};

/// The words of a file that is too large to parse are noted, so that answers can name it. One beyond
/// this size is not read at all, and every answer names it.
const MAX_SCANNED_BYTES: u64 = 32 << 20;

pub struct Update {
    max_file_bytes: u64,
    parser: Parser,
    builder: Builder,
}

impl Indexer for Update {
    const CATALOG: Catalog = index::CATALOG;
    const MAX_MERGED_WEIGHT: u32 = MAX_WEIGHT / 2;

    fn new(request: &Request) -> Result<Self, Fault> {
        Ok(Self { max_file_bytes: crate::max_file_bytes(request)?, parser: Parser::new(), builder: Builder::default() })
    }

    fn reads(path: &str) -> bool {
        Language::of_path(path).is_some()
    }

    fn max_read_bytes(&self) -> u64 {
        MAX_SCANNED_BYTES.max(self.max_file_bytes)
    }

    fn add(&mut self, path: String, content: Option<Content>) {
        let contents = match Language::of_path(&path).zip(content) {
            Some((language, content)) => self.contents(language, path, content),
            None => unparsed(path, Reading::OtherLanguage, []),
        };
        self.builder.add(contents);
    }

    fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    fn write(&mut self) -> Result<Option<Segment>, Fault> {
        self.builder.write()
    }

    fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault> {
        index::merge(segments)
    }
}

impl Update {
    fn contents(&mut self, language: Language, path: String, content: Content) -> Contents {
        let bytes = match content {
            Content::Text(bytes) => bytes,
            Content::Binary => return unparsed(path, Reading::Binary, [ANY_NAME]),
            Content::TooLarge => return unparsed(path, Reading::TooLarge, [ANY_NAME]),
            Content::Unreadable(_) => return unparsed(path, Reading::Unreadable, [ANY_NAME]),
        };
        let (checksum, is_too_large) = (on_demand::checksum(&bytes), bytes.len() as u64 > self.max_file_bytes);
        let text = segments::without_utf16(bytes);
        let Some(parsed) = (!is_too_large).then(|| parse::parse(&mut self.parser, language, &text)).flatten() else {
            return unparsed(path, if is_too_large { Reading::TooLarge } else { Reading::TooHard }, word_hashes(&text));
        };
        let located = parsed.uses.into_iter().map(|name| (index::name_hash(&text[name.clone()]), name.start as u32));
        let mut uses = Vec::from_iter(located);
        uses.sort_unstable();
        // Only a name's first use on a line is kept, since an answer shows whole lines.
        let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', &text));
        let line = |offset: u32| line_ends.partition_point(|end| *end < offset as usize);
        uses.dedup_by(|later, first| later.0 == first.0 && line(later.1) == line(first.1));
        if parsed.has_errors {
            uses.extend(word_hashes(&text).into_iter().map(|hash| (hash, 0)));
        }
        uses.extend(str::from_utf8(&text).is_err().then_some((ANY_ACCENTED_NAME, 0)));
        let reading = if parsed.has_errors { Reading::ParsedInPart } else { Reading::Parsed };
        Contents { path, checksum, reading, symbols: parsed.symbols, uses }
    }
}

/// Lets an answer name the file if it has the name that was asked for, and may be hiding it.
fn word_hashes(text: &[u8]) -> HashSet<u64> {
    parse::words(text).map(index::name_hash).map(index::unparsed_hash).collect()
}

fn unparsed(path: String, reading: Reading, hashes: impl IntoIterator<Item = u64>) -> Contents {
    Contents {
        path,
        checksum: 0,
        reading,
        symbols: Vec::new(),
        uses: hashes.into_iter().map(|hash| (hash, 0)).collect(),
    }
}

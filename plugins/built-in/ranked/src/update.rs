//! What a job keeps of each file.

use on_demand::job::Indexer;
use on_demand::{Content, Request};
use segments::{Catalog, Fault, Segment, Storage};

use crate::index::{self, Builder, Facts, Field, MAX_WEIGHT, Reading};
use crate::purpose::{self, Purpose};
use crate::vocabulary::Vocabulary;
use crate::{definitions, passages, terms};

/// The words of a name count this many times more where it is defined.
const DEFINITION_COUNT: u8 = 2;
/// It starts as the mark of UTF-16 does, so the host takes such a file for text.
const UTF_32_MARK: &[u8] = b"\xff\xfe\0\0";

pub struct Update {
    max_file_bytes: u64,
    vocabulary: Vocabulary,
    builder: Builder,
}

impl Indexer for Update {
    const CATALOG: Catalog = index::CATALOG;
    const MAX_MERGED_WEIGHT: u32 = MAX_WEIGHT / 2;

    fn new(request: &Request) -> Result<Self, Fault> {
        Ok(Self {
            max_file_bytes: crate::max_file_bytes(request)?,
            vocabulary: Vocabulary::new(),
            builder: Builder::new(),
        })
    }

    fn max_read_bytes(&self) -> u64 {
        self.max_file_bytes
    }

    fn add(&mut self, path: String, content: Content) {
        let skipped = |reading| Facts {
            reading,
            purpose: Purpose::of(&path),
            passages: 0,
            terms: 0,
            name_terms: 0,
        };
        let (checksum, facts) = match content {
            Content::Text(bytes) if bytes.starts_with(UTF_32_MARK) => (0, skipped(Reading::Binary)),
            Content::Text(bytes) => (
                on_demand::checksum(&bytes),
                self.add_text(&path, &segments::without_utf16(bytes)),
            ),
            Content::Binary => (0, skipped(Reading::Binary)),
            Content::TooLarge => (0, skipped(Reading::TooLarge)),
            Content::Unreadable(_) => (0, skipped(Reading::Unreadable)),
        };
        self.builder.end_document(path, checksum, facts);
    }

    fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, Fault> {
        self.builder.write(storage)
    }

    fn merge(segments: Vec<Segment>) -> Result<Vec<Segment>, Fault> {
        index::merge(segments)
    }
}

impl Update {
    fn add_text(&mut self, path: &str, text: &[u8]) -> Facts {
        let reading = if str::from_utf8(text).is_ok() {
            Reading::Read
        } else {
            Reading::NotUtf8
        };
        let mut facts = Facts {
            reading,
            purpose: Purpose::of_text(path, text),
            passages: 0,
            terms: 0,
            name_terms: 0,
        };
        let text = passages::without_mark(text);
        if text.trim_ascii().is_empty() {
            return facts;
        }
        let (folders, name) = purpose::folders_and_name(path);
        self.count_terms(Field::Folders, folders.as_bytes(), 1);
        facts.name_terms = self
            .count_terms(Field::FileName, name.as_bytes(), 1)
            .try_into()
            .unwrap_or(u8::MAX);
        for passage in passages::split(text).into_iter().map(|range| &text[range]) {
            let terms = self.count_terms(Field::Text, passage, 1);
            for name in
                passages::lines(passage).filter_map(|line| definitions::name_in(&passage[line]))
            {
                self.count_terms(Field::Text, name, DEFINITION_COUNT);
                self.builder.count(
                    Field::defined(name[0].is_ascii_uppercase()).key(terms::whole(name)),
                    1,
                );
            }
            self.builder.end_passage(terms);
            facts.passages += 1;
            facts.terms += terms;
        }
        facts
    }

    /// Returns the number of stems.
    fn count_terms(&mut self, field: Field, text: &[u8], count: u8) -> u32 {
        self.vocabulary
            .for_each_key(field, text, |key| self.builder.count(key, count))
    }
}

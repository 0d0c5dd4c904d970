//! What a job keeps of each file.

use std::ops::Range;

use on_demand::job::Indexer;
use on_demand::{Content, Request};
use segments::{Catalog, Fault, Segment, Storage};
use tree_sitter::Parser;

use crate::file_kind;
use crate::index::{self, ANY_ACCENTED_NAME, ANY_NAME, Builder, Contents, MAX_WEIGHT, Reading};
use crate::mention::Mention;
use crate::parse::{self, Language, Parsed};
use crate::spellings;
use crate::words::words;

/// The words of a file that is not parsed are noted, so that answers can name it. A file beyond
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
        Ok(Self {
            max_file_bytes: crate::max_file_bytes(request)?,
            parser: Parser::new(),
            builder: Builder::default(),
        })
    }

    fn max_read_bytes(&self) -> u64 {
        MAX_SCANNED_BYTES.max(self.max_file_bytes)
    }

    fn add(&mut self, path: String, content: Content) {
        let contents = self.contents(path, content);
        self.builder.add(contents);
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
    fn contents(&mut self, path: String, content: Content) -> Contents {
        let language = Language::of_path(&path);
        let bytes = match content {
            Content::Text(bytes) => bytes,
            Content::Binary
                if language.is_none() && !on_demand::paths::has_source_extension(&path) =>
            {
                return without_symbols(path, Reading::NoText, Vec::new());
            }
            Content::Binary => return without_symbols(path, Reading::Binary, vec![(ANY_NAME, 0)]),
            Content::TooLarge => {
                return without_symbols(path, Reading::TooLarge, vec![(ANY_NAME, 0)]);
            }
            Content::Unreadable(_) => {
                return without_symbols(path, Reading::Unreadable, vec![(ANY_NAME, 0)]);
            }
        };
        let checksum = on_demand::checksum(&bytes);
        let is_too_large = bytes.len() as u64 > self.max_file_bytes;
        let text = segments::without_utf16(bytes);

        let mut contents = match language {
            None if text.trim_ascii().is_empty() => {
                without_symbols(path, Reading::NoText, Vec::new())
            }
            None if file_kind::is_prose_or_data(&path, &text) => {
                with_words_only(path, Reading::ProseOrData, &text)
            }
            None => with_words_only(path, Reading::OtherLanguage, &text),
            Some(_) if is_too_large => with_words_only(path, Reading::TooLarge, &text),
            Some(language) => match parse::parse(&mut self.parser, language, &text) {
                Some(parsed) => with_symbols(path, parsed, &text),
                None => with_words_only(path, Reading::TooHard, &text),
            },
        };
        contents.checksum = checksum;
        if str::from_utf8(&text).is_err() {
            contents.uses.push((ANY_ACCENTED_NAME, 0));
        }
        contents
    }
}

fn with_symbols(path: String, parsed: Parsed, text: &[u8]) -> Contents {
    let spelt_otherwise = other_spellings(&path, &parsed, text);
    let mut uses = Vec::with_capacity(parsed.uses.len());
    for name in parsed.uses {
        uses.push((index::name_hash(&text[name.clone()]), name.start as u32));
    }
    uses.sort_unstable();
    // Only a name's first use on a line is kept, since an answer shows whole lines.
    let line_ends = Vec::from_iter(memchr::memchr_iter(b'\n', text));
    let line = |offset: u32| line_ends.partition_point(|end| *end < offset as usize);
    uses.dedup_by(|later, first| later.0 == first.0 && line(later.1) == line(first.1));

    let has = |wanted: Mention| {
        parsed
            .mentions
            .iter()
            .any(|(_, mention)| *mention == wanted)
    };
    let reading = if parsed.has_errors {
        Reading::ParsedInPart
    } else if has(Mention::InSkippedBranch) || has(Mention::UseInSkippedBranch) {
        Reading::WithSkippedBranch
    } else if has(Mention::InEmbeddedCode) {
        Reading::WithEmbeddedCode
    } else {
        Reading::Parsed
    };
    uses.extend(mention_entries(text, parsed.mentions.into_iter()));
    uses.extend(spelt_otherwise);
    Contents {
        path,
        checksum: 0,
        reading,
        symbols: parsed.symbols,
        uses,
    }
}

/// The entries under which a name is found that this file spells in another way.
fn other_spellings(path: &str, parsed: &Parsed, text: &[u8]) -> Vec<(u64, u32)> {
    if spellings::ignores_case(path) {
        let names = parsed
            .uses
            .iter()
            .filter(|name| !text[..name.start].ends_with(b"$"));
        return mention_entries(
            &text.to_ascii_lowercase(),
            names.map(|name| (name.clone(), Mention::UseInAnyCase)),
        );
    }
    if !spellings::has_raw_names(path) {
        return Vec::new();
    }
    let mut mentions = Vec::new();
    for name in &parsed.uses {
        if let Some(bare) = spellings::without_raw_prefix(text, name.clone()) {
            mentions.push((bare, Mention::UseWithPrefix));
        }
    }
    for symbol in &parsed.symbols {
        let start = symbol.name_offset as usize;
        if let Some(bare) = spellings::without_raw_prefix(text, start..start + symbol.name.len()) {
            mentions.push((bare, Mention::DefinitionWithPrefix));
        }
    }
    mention_entries(text, mentions.into_iter())
}

fn with_words_only(path: String, reading: Reading, text: &[u8]) -> Contents {
    let mut more_words = spellings::hyphenated_tags(text);
    // A notebook keeps its code in JSON strings.
    if path.ends_with(".ipynb") {
        more_words.extend(spellings::words_after_escapes(text, 0..text.len()));
    }
    let mentions = words(text)
        .chain(more_words)
        .map(|word| (word, Mention::InUnparsedFile));
    without_symbols(path, reading, mention_entries(text, mentions))
}

fn without_symbols(path: String, reading: Reading, uses: Vec<(u64, u32)>) -> Contents {
    Contents {
        path,
        checksum: 0,
        reading,
        symbols: Vec::new(),
        uses,
    }
}

/// One entry for each word and kind of mention, in the form of `Contents::uses`.
fn mention_entries(
    text: &[u8],
    mentions: impl Iterator<Item = (Range<usize>, Mention)>,
) -> Vec<(u64, u32)> {
    let mut entries = rustc_hash::FxHashSet::default();
    for (word, mention) in mentions {
        let hash = index::mention_hash(index::name_hash(&text[word]));
        entries.insert((hash, mention as u32));
    }
    entries.into_iter().collect()
}

//! Decides what the index keeps of each file: the symbols, uses and mentions of a file that can be
//! parsed, and only the words of any other file.
//!
//! [`FileRecord::uses`] holds three kinds of entry:
//!
//! - A *use* is a place where code refers to a name.
//! - A [`Mention`] is a word that may or may not be a use or a definition, such as a word in a
//!   comment or in a file that is not parsed.
//! - A *marker* is a fact about the whole file, such as that it could not be read.
//!
//! From the mentions and markers, an answer reports its *gaps*: the files that may hold results
//! which the answer lacks.

use std::ops::Range;

use guest::facts::{self, Facts, SourceFile};
use guest::job::Indexer;
use guest::segments::{Segment, Storage};
use guest::{Content, PluginError, Request};
use rustc_hash::FxHashSet;

use crate::index::{
    self, FileRecord, MAX_WEIGHT, NON_UTF8_FILE_HASH, ParseStatus, SegmentBuilder,
    UNREAD_FILE_HASH, UseEntry,
};
use crate::mention::Mention;
use crate::parsed_file::{NameUse, ParsedFile};
use crate::spellings;
use crate::words::{words, words_after_escapes};

/// The size of the largest file whose words are indexed. A larger file is not read at all, and
/// every answer reports it as a gap. A higher `maxFileBytes` setting replaces this limit.
const MAX_READ_BYTES: u64 = 32 << 20;

/// A list of extensions, separated by spaces.
const PROSE_AND_DATA_EXTENSIONS: &str = "adoc asciidoc cfg conf csv diff golden har ini json json5 jsonc jsonl lock \
    lockb log map markdown md mod ndjson org out patch pem plist po pot properties rdoc resx rst rtf snap sum svg tex \
    texi textile toml tsv txt xlf xml yaml yml";

/// A list of file names that have no extension, in lower case and separated by spaces.
const PROSE_AND_DATA_NAMES: &str = ".dockerignore .editorconfig .gitattributes .gitignore .gitmodules .mailmap \
    .npmignore authors changelog changes codeowners contributors copying credits history license licence \
    maintainers news notice readme thanks todo";

/// Turns files into the [`Segment`]s of the index. It runs in an indexing job, and in a tool's call
/// for the files that have changed since the last job.
pub struct SymbolIndexer {
    /// The `maxFileBytes` setting. Of a larger file, only the words are indexed.
    max_parsed_bytes: u64,
    builder: SegmentBuilder,
}

impl Indexer for SymbolIndexer {
    const FORMAT: u32 = index::FORMAT;
    // Weight is an estimate of memory. A merge holds both its input and its output in memory, so it
    // gets half the weight of a full segment.
    const MAX_MERGED_WEIGHT: u32 = MAX_WEIGHT / 2;

    fn new(request: &Request) -> Result<Self, PluginError> {
        Ok(Self {
            max_parsed_bytes: crate::max_file_bytes(request)?,
            builder: SegmentBuilder::default(),
        })
    }

    fn max_read_bytes(&self) -> u64 {
        MAX_READ_BYTES.max(self.max_parsed_bytes)
    }

    fn max_parsed_bytes(&self) -> Option<u64> {
        Some(self.max_parsed_bytes)
    }

    fn add(&mut self, file: SourceFile) {
        let path = file.path;
        let has_language = !matches!(file.status, facts::ParseStatus::NoLanguage);
        let record = match file.content {
            Content::Text(bytes) => record_for_text(path, bytes, file.status, &file.facts),
            // A binary file with the name of a source file may hold code, so it is a gap. Any other
            // binary file, such as an image, is not.
            Content::Binary if has_language || guest::paths::has_source_extension(&path) => {
                record_for_unread_file(path, ParseStatus::Binary)
            }
            Content::Binary => FileRecord::new(path, ParseStatus::NoText),
            Content::TooLarge => record_for_unread_file(path, ParseStatus::TooLarge),
            Content::Unreadable(_) => record_for_unread_file(path, ParseStatus::Unreadable),
        };
        self.builder.add(record);
    }

    fn is_full(&self) -> bool {
        self.builder.is_full()
    }

    fn write(&mut self, storage: Storage) -> Result<Option<Segment>, PluginError> {
        self.builder.write(storage)
    }

    fn merge(segments: Vec<Segment>, storage: Storage) -> Result<Vec<Segment>, PluginError> {
        index::merge(segments, storage)
    }
}

fn record_for_text(
    path: String,
    bytes: Vec<u8>,
    status: facts::ParseStatus,
    facts: &Facts,
) -> FileRecord {
    let checksum = guest::files::checksum(&bytes);
    let text = guest::files::decode_if_utf16(bytes);

    let mut record = match status {
        facts::ParseStatus::Parsed(language) => match ParsedFile::new(facts, &text) {
            Some(parsed) => record_for_parsed_file(path, &language, parsed, &text),
            None => record_for_failed_file(path, "too full of symbols".into(), &text),
        },
        facts::ParseStatus::NoLanguage if text.trim_ascii().is_empty() => {
            FileRecord::new(path, ParseStatus::NoText)
        }
        facts::ParseStatus::NoLanguage if is_prose_or_data(&path, &text) => {
            record_for_unparsed_file(path, ParseStatus::ProseOrData, &text)
        }
        facts::ParseStatus::NoLanguage => {
            record_for_unparsed_file(path, ParseStatus::OtherLanguage, &text)
        }
        facts::ParseStatus::Skipped => record_for_unparsed_file(path, ParseStatus::TooLarge, &text),
        facts::ParseStatus::Failed(reason) => record_for_failed_file(path, reason, &text),
    };
    record.checksum = checksum;
    // In another encoding, a name that is not ASCII has other bytes, so no lookup would find it.
    // Mark the file, so that it is a gap for every such name.
    if str::from_utf8(&text).is_err() {
        record.uses.push(UseEntry::for_marker(NON_UTF8_FILE_HASH));
    }
    record
}

/// Returns the record of a file whose words are unknown, so that it is a gap for every name.
fn record_for_unread_file(path: String, status: ParseStatus) -> FileRecord {
    let mut record = FileRecord::new(path, status);
    record.uses = vec![UseEntry::for_marker(UNREAD_FILE_HASH)];
    record
}

/// Returns a record that has only the file's words, so that it is a gap for the names among them.
fn record_for_unparsed_file(path: String, status: ParseStatus, text: &[u8]) -> FileRecord {
    // `words` would split a tag such as `<my-button>`, which may mean the component `MyButton`.
    let mut extra_words = spellings::hyphenated_tags(text);
    // A notebook keeps its code in JSON strings, where a word may directly follow `\n` or `\t`.
    if path.ends_with(".ipynb") {
        extra_words.extend(words_after_escapes(text, 0..text.len()));
    }
    let mentions = words(text)
        .chain(extra_words)
        .map(|word| (word, Mention::InUnparsedFile));

    let mut record = FileRecord::new(path, status);
    record.uses = mention_entries(text, mentions);
    record
}

fn record_for_failed_file(path: String, reason: String, text: &[u8]) -> FileRecord {
    let mut record = record_for_unparsed_file(path, ParseStatus::Failed, text);
    record.failure = Some(reason);
    record
}

fn record_for_parsed_file(
    path: String,
    language: &str,
    parsed: ParsedFile,
    text: &[u8],
) -> FileRecord {
    let status = parse_status(&parsed);
    let other_spellings = other_spelling_entries(language, &parsed, text);
    let mut entries = use_entries(text, parsed.uses);
    entries.extend(mention_entries(text, parsed.mentions));
    entries.extend(other_spellings);
    for (module, offset) in parsed.default_imports {
        let hash = index::default_import_hash(module);
        entries.push(UseEntry { hash, offset });
    }
    if parsed.has_global_import {
        entries.push(UseEntry::for_marker(index::GLOBAL_IMPORT_HASH));
    }

    let mut record = FileRecord::new(path, status);
    record.symbols = parsed.symbols;
    record.uses = entries;
    record
}

/// Returns the status of a parsed file. A file has only one status, so the first that applies wins.
fn parse_status(parsed: &ParsedFile) -> ParseStatus {
    if parsed.has_errors {
        ParseStatus::ParsedInPart
    } else if parsed.has_mention(Mention::InSkippedBranch)
        || parsed.has_mention(Mention::UseInSkippedBranch)
    {
        ParseStatus::WithSkippedBranch
    } else if parsed.has_mention(Mention::InEmbeddedCode) {
        ParseStatus::WithEmbeddedCode
    } else {
        ParseStatus::Parsed
    }
}

/// Returns an entry for each name's first use on a line. An answer shows whole lines, so later uses
/// on the same line would add nothing.
fn use_entries(text: &[u8], uses: Vec<NameUse>) -> Vec<UseEntry> {
    let mut entries = Vec::with_capacity(uses.len());
    for name_use in uses {
        entries.push(UseEntry {
            hash: index::name_hash(name_use.name),
            offset: name_use.range.start as u32,
        });
    }

    let line_ends: Vec<usize> = memchr::memchr_iter(b'\n', text).collect();
    // `dedup_by` compares only neighbours, so sort by hash and then by offset.
    entries.sort_unstable();
    entries.dedup_by(|later, earlier| {
        later.hash == earlier.hash
            && line_index(&line_ends, later.offset) == line_index(&line_ends, earlier.offset)
    });
    entries
}

/// Returns which line holds `offset`, counting from 0.
fn line_index(line_ends: &[usize], offset: u32) -> usize {
    line_ends.partition_point(|line_end| *line_end < offset as usize)
}

/// Returns one entry for each distinct pair of a word and a `Mention`.
fn mention_entries(
    text: &[u8],
    mentions: impl IntoIterator<Item = (Range<usize>, Mention)>,
) -> Vec<UseEntry> {
    let mut entries = FxHashSet::default();
    for (word, mention) in mentions {
        entries.insert(UseEntry::for_mention(&text[word], mention));
    }
    entries.into_iter().collect()
}

/// Returns the mentions that let a lookup find another spelling of its name, such as PHP's `STRLEN`
/// for `strlen`, or Rust's `r#try` for `try`.
fn other_spelling_entries(language: &str, parsed: &ParsedFile, text: &[u8]) -> Vec<UseEntry> {
    if spellings::ignores_case(language) {
        lower_case_entries(parsed, text)
    } else if spellings::has_raw_names(language) {
        raw_name_entries(parsed, text)
    } else {
        Vec::new()
    }
}

/// Returns a mention in lower case for each use in a PHP file, except for variables, where case
/// matters.
fn lower_case_entries(parsed: &ParsedFile, text: &[u8]) -> Vec<UseEntry> {
    let mentions = parsed
        .uses
        .iter()
        .filter(|name_use| !text[..name_use.range.start].ends_with(b"$"))
        .map(|name_use| (name_use.range.clone(), Mention::UseInAnyCase));
    mention_entries(&text.to_ascii_lowercase(), mentions)
}

/// Returns a mention without the prefix for each name such as `r#try` or `@class`.
fn raw_name_entries(parsed: &ParsedFile, text: &[u8]) -> Vec<UseEntry> {
    let mut mentions = Vec::new();
    for name_use in &parsed.uses {
        if let Some(word) = spellings::without_raw_prefix(text, name_use.range.clone()) {
            mentions.push((word, Mention::UseWithPrefix));
        }
    }
    for symbol in &parsed.symbols.symbols {
        let start = symbol.name_offset as usize;
        if let Some(word) = spellings::without_raw_prefix(text, start..start + symbol.name.len()) {
            mentions.push((word, Mention::DefinitionWithPrefix));
        }
    }
    mention_entries(text, mentions)
}

/// Returns whether a file that no language reads is prose or data, rather than code. An answer's
/// gaps give only the number of such files, but list files of code by name.
fn is_prose_or_data(path: &str, text: &[u8]) -> bool {
    let file_name = path.rsplit('/').next().unwrap_or(path).to_ascii_lowercase();
    // A script is code whatever its name is, and `CMakeLists.txt` is code despite its `.txt`.
    if text.starts_with(b"#!") || file_name == "cmakelists.txt" {
        return false;
    }

    // A name such as `.gitignore` has an empty stem, and counts as having no extension.
    if let Some((stem, extension)) = file_name.rsplit_once('.')
        && !stem.is_empty()
    {
        return is_listed(extension, PROSE_AND_DATA_EXTENSIONS);
    }
    // `LICENSE-MIT` counts as `LICENSE`.
    let before_hyphen = file_name.split('-').next().unwrap_or_default();
    is_listed(before_hyphen, PROSE_AND_DATA_NAMES)
}

fn is_listed(word: &str, list: &str) -> bool {
    list.split(' ').any(|listed| listed == word)
}

//! Finds the mentions in a parsed file.
//!
//! A *use* is a place where code refers to a name. A *mention* is a word that is neither certainly
//! a use nor certainly a definition, such as a word in a string or near a syntax error.

use std::ops::Range;

use guest::facts::{Region, RegionKind};

use crate::mention::Mention;
use crate::words::{words, words_after_escapes};

/// The parts of a file that are not plain code. The ranges in each list are sorted, and do not
/// overlap.
#[derive(Default)]
pub struct TextRegions {
    strings: Vec<Range<usize>>,
    comments: Vec<Range<usize>>,
    /// Code in another language, such as the HTML of a PHP page.
    embedded_code: Vec<Range<usize>>,
    /// The branches of an `#if` that were not parsed.
    skipped_branches: Vec<Range<usize>>,
    /// Code that the parser could not make sense of.
    lost: Vec<Range<usize>>,
    /// The `lost` code, and wherever else a syntax error may have misled the parser.
    near_errors: Vec<Range<usize>>,
    pub has_errors: bool,
}

impl TextRegions {
    pub fn new(regions: &[Region]) -> Self {
        let mut sorted = regions.to_vec();
        sorted.sort_by_key(|region| region.span.start);

        let mut lists = Self::default();
        for region in sorted {
            let range = region.span.range();
            let list = match region.kind {
                RegionKind::Comment => &mut lists.comments,
                RegionKind::String => &mut lists.strings,
                RegionKind::OtherLanguage => &mut lists.embedded_code,
                RegionKind::SkippedBranch => &mut lists.skipped_branches,
                RegionKind::Lost => {
                    push_without_overlap(&mut lists.lost, range.clone());
                    &mut lists.near_errors
                }
                RegionKind::NearError => &mut lists.near_errors,
            };
            push_without_overlap(list, range);
        }
        lists.has_errors = !lists.near_errors.is_empty();
        lists
    }
}

/// Appends a range that starts no earlier than the last one. Merges the two if they overlap.
fn push_without_overlap(ranges: &mut Vec<Range<usize>>, range: Range<usize>) {
    match ranges.last_mut() {
        Some(last) if range.start < last.end => last.end = last.end.max(range.end),
        _ => ranges.push(range),
    }
}

/// The sorted ranges of the names that are known to be a definition or a use.
pub struct KnownNames {
    definitions: Vec<Range<usize>>,
    uses: Vec<Range<usize>>,
}

impl KnownNames {
    pub fn new(mut definitions: Vec<Range<usize>>, mut uses: Vec<Range<usize>>) -> Self {
        definitions.sort_by_key(|range| range.start);
        uses.sort_by_key(|range| range.start);
        Self { definitions, uses }
    }

    /// Counts each further word in the code that the parser has lost as a use, unless it is in a
    /// comment. Returns those words.
    pub fn add_lost_words(&mut self, text: &[u8], regions: &TextRegions) -> Vec<Range<usize>> {
        let mut lost_words = Vec::new();
        for word in words_in_ranges(text, &regions.lost) {
            if !self.contains(&word) && !covers(&regions.comments, word.start) {
                lost_words.push(word);
            }
        }
        if !lost_words.is_empty() {
            self.uses.extend_from_slice(&lost_words);
            self.uses.sort_by_key(|range| range.start);
        }
        lost_words
    }

    fn is_definition(&self, word: &Range<usize>) -> bool {
        covers(&self.definitions, word.start)
    }

    fn is_use(&self, word: &Range<usize>) -> bool {
        covers(&self.uses, word.start)
    }

    fn contains(&self, word: &Range<usize>) -> bool {
        self.is_use(word) || self.is_definition(word)
    }
}

pub fn find_mentions(
    text: &[u8],
    regions: &TextRegions,
    known: &KnownNames,
) -> Vec<(Range<usize>, Mention)> {
    let mut mentions = mentions_in_strings(text, &regions.strings);
    for word in words_in_ranges(text, &regions.comments) {
        mentions.push((word, Mention::InComment));
    }
    for word in words_in_ranges(text, &regions.embedded_code) {
        mentions.push((word, Mention::InEmbeddedCode));
    }
    // Drop the words that are known to be a use or a definition. Even a string can hold those:
    // Rust's `"{total}"` is a use, and the quoted key of a JavaScript method is a definition.
    mentions.retain(|(word, _)| !known.contains(word));

    for word in words_in_ranges(text, &regions.skipped_branches) {
        if known.is_use(&word) {
            mentions.push((word, Mention::UseInSkippedBranch));
        } else if !known.is_definition(&word) {
            mentions.push((word, Mention::InSkippedBranch));
        }
    }
    for word in words_in_ranges(text, &regions.near_errors) {
        if known.is_definition(&word) {
            mentions.push((word, Mention::DefinitionNearError));
        } else if known.is_use(&word) {
            mentions.push((word, Mention::UseNearError));
        } else {
            mentions.push((word, Mention::NearError));
        }
    }
    mentions
}

fn mentions_in_strings(text: &[u8], strings: &[Range<usize>]) -> Vec<(Range<usize>, Mention)> {
    let mut mentions = Vec::new();
    for string in strings {
        // "file not found" is a message, while code may look a name up by "app.views:index".
        let mention = if has_space_between_words(&text[string.clone()]) {
            Mention::InMessage
        } else {
            Mention::InNameString
        };
        for word in words_in_range(text, string) {
            mentions.push((word, mention));
        }
        // In "\nhandler", the loop above finds only `nhandler`. This one adds `handler`.
        for word in words_after_escapes(text, string.clone()) {
            mentions.push((word, mention));
        }
    }
    mentions
}

fn has_space_between_words(text: &[u8]) -> bool {
    text.windows(3).any(|bytes| {
        bytes[0].is_ascii_alphanumeric() && bytes[1] == b' ' && bytes[2].is_ascii_alphanumeric()
    })
}

/// Returns the words in `text[range]`, as ranges of the whole `text`.
fn words_in_range(text: &[u8], range: &Range<usize>) -> impl Iterator<Item = Range<usize>> {
    let start = range.start;
    words(&text[range.clone()]).map(move |word| start + word.start..start + word.end)
}

fn words_in_ranges(text: &[u8], ranges: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    ranges
        .iter()
        .flat_map(move |range| words_in_range(text, range))
}

/// Returns whether the last range that starts at or before `offset` contains it.
fn covers(sorted_ranges: &[Range<usize>], offset: usize) -> bool {
    let started_count = sorted_ranges.partition_point(|range| range.start <= offset);
    let last_started = sorted_ranges[..started_count].last();
    last_started.is_some_and(|range| range.contains(&offset))
}

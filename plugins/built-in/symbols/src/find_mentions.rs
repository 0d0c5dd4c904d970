//! Finds the mentions in a parsed file.
//!
//! A *use* is a place where code refers to a name. A *mention* is a word that is neither certainly
//! a use nor certainly a definition, such as a word in a string or near a syntax error.

use std::ops::Range;

use tree_sitter::Node;

use crate::mention::Mention;
use crate::symbol::Symbol;
use crate::words::{words, words_after_escapes};

/// The kinds of C and C++ node that hold declarations. An error in one declaration leaves its
/// neighbours intact.
const C_CONTAINER_KINDS: [&str; 8] = [
    "class_specifier",
    "declaration_list",
    "field_declaration_list",
    "linkage_specification",
    "namespace_definition",
    "struct_specifier",
    "template_declaration",
    "translation_unit",
];

/// The parts of a file that are not plain code. The ranges in each list are sorted, and do not
/// overlap.
#[derive(Default)]
pub struct TextRegions {
    pub strings: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    /// Code in another language, such as the HTML of a PHP page.
    pub embedded_code: Vec<Range<usize>>,
    /// The branches of an `#if` that were not parsed.
    pub skipped_branches: Vec<Range<usize>>,
    /// Where a syntax error may have misled the parser.
    pub near_errors: Vec<Range<usize>>,
}

/// Returns the end of the last top-level definition or statement before the first error, or 0 if
/// there is none. All the text after that may be parsed wrongly, since one open quote, bracket or
/// comment can change its meaning without causing another error.
pub fn end_of_error_free_prefix(root: Node) -> usize {
    if root.is_error() {
        return 0;
    }

    let mut end = 0;
    for node in root.children(&mut root.walk()) {
        if node.has_error() {
            break;
        }
        // "Extra" nodes, such as comments, are not statements.
        if !node.is_extra() {
            end = node.end_byte();
        }
    }
    end
}

/// Returns the sorted ranges of the C or C++ declarations that have an error. Function bodies were
/// emptied before parsing, so an error does not spread as it does in other languages.
pub fn c_declarations_with_errors(root: Node) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut nodes_with_errors = vec![root];
    while let Some(node) = nodes_with_errors.pop() {
        if C_CONTAINER_KINDS.contains(&node.kind()) {
            // Narrow the error down, as from a namespace to the declarations in it that have one.
            nodes_with_errors.extend(node.children(&mut node.walk()).filter(Node::has_error));
        } else {
            ranges.push(node.byte_range());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// Returns the mentions in a file whose uses come from its syntax tree. `uses` must be sorted.
pub fn find_mentions(
    text: &[u8],
    regions: &TextRegions,
    uses: &[Range<usize>],
    symbols: &[Symbol],
) -> Vec<(Range<usize>, Mention)> {
    let definitions = defined_name_ranges(symbols);

    let mut mentions = mentions_in_strings(text, &regions.strings);
    for word in words_in_ranges(text, &regions.comments) {
        mentions.push((word, Mention::InComment));
    }
    for word in words_in_ranges(text, &regions.embedded_code) {
        mentions.push((word, Mention::InEmbeddedCode));
    }
    for word in words_in_ranges(text, &regions.skipped_branches) {
        mentions.push((word, Mention::InSkippedBranch));
    }
    // Drop the words that are known to be a use or a definition. Even a string can hold those:
    // Rust's `"{total}"` is a use, and the quoted key of a JavaScript method is a definition.
    mentions.retain(|(word, _)| !covers(uses, word.start) && !covers(&definitions, word.start));

    for word in words_in_ranges(text, &regions.near_errors) {
        if covers(&definitions, word.start) {
            mentions.push((word, Mention::DefinitionNearError));
        } else if covers(uses, word.start) {
            mentions.push((word, Mention::UseNearError));
        } else {
            mentions.push((word, Mention::NearError));
        }
    }
    mentions
}

/// Returns the mentions in C or C++. In these languages every name outside strings and comments
/// counts as a use, even in a skipped branch.
///
/// `simplified_text` is what the grammar parsed: `original_text` with its directives, its skipped
/// branches and most function bodies overwritten by spaces. Both texts have the same offsets.
pub fn find_c_mentions(
    original_text: &[u8],
    simplified_text: &[u8],
    regions: &TextRegions,
    symbols: &[Symbol],
) -> Vec<(Range<usize>, Mention)> {
    let definitions = defined_name_ranges(symbols);
    let bodies = function_body_ranges(symbols);

    let mut mentions = mentions_in_strings(original_text, &regions.strings);
    for word in words_in_ranges(original_text, &regions.skipped_branches) {
        // The word is a use already, so it needs a mention only if it may be a missed definition.
        // That is unlikely in a function's body.
        let may_be_definition = match covering_range(&bodies, word.start) {
            Some(body) => is_in_alternative_signature(original_text, body, word.start),
            None => true,
        };
        let is_known_definition = covers(&definitions, word.start);
        if may_be_definition && !is_known_definition {
            mentions.push((word, Mention::UseInSkippedBranch));
        }
    }
    // A syntax error can affect only the words that the grammar saw.
    for word in words_in_ranges(simplified_text, &regions.near_errors) {
        if covers(&definitions, word.start) {
            mentions.push((word, Mention::DefinitionNearError));
        } else if !covers(&regions.comments, word.start) {
            mentions.push((word, Mention::UseNearError));
        }
    }
    mentions
}

/// Returns whether `offset`, though inside a function's `body`, may be in another signature for
/// that function. This happens when each branch of an `#if` has a signature and the opening brace.
fn is_in_alternative_signature(text: &[u8], body: &Range<usize>, offset: usize) -> bool {
    let is_after_statement = memchr::memchr(b';', &text[body.start..offset]).is_some();
    if is_after_statement {
        return false;
    }
    // A signature reaches a `{` before any `;`.
    let remaining_text = &text[offset..];
    match memchr::memchr2(b';', b'{', remaining_text) {
        Some(position) => remaining_text[position] == b'{',
        None => false,
    }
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

/// Returns the sorted ranges of the names that the symbols define.
fn defined_name_ranges(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for symbol in symbols {
        if symbol.kind.defines_name() {
            ranges.push(symbol.name_range());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// Returns the sorted ranges of the functions' bodies.
fn function_body_ranges(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut bodies = Vec::new();
    for symbol in symbols {
        if symbol.kind.is_callable() {
            bodies.push(symbol.signature.end as usize..symbol.whole.end as usize);
        }
    }
    bodies.sort_by_key(|range| range.start);
    bodies
}

/// Returns the last range that starts at or before `offset`, provided that it contains `offset`.
fn covering_range(sorted_ranges: &[Range<usize>], offset: usize) -> Option<&Range<usize>> {
    let started_count = sorted_ranges.partition_point(|range| range.start <= offset);
    let range = sorted_ranges[..started_count].last()?;
    if range.contains(&offset) {
        Some(range)
    } else {
        None
    }
}

fn covers(sorted_ranges: &[Range<usize>], offset: usize) -> bool {
    covering_range(sorted_ranges, offset).is_some()
}

//! Finds the words of a parsed file that are neither a certain use nor a certain definition.

use std::ops::Range;

use tree_sitter::Node;

use crate::mention::Mention;
use crate::spellings::words_after_escapes;
use crate::symbol::Symbol;
use crate::words::words;

/// The nodes of C and C++ that hold declarations. An error in one of those leaves its neighbours intact.
const C_CONTAINERS: [&str; 8] = [
    "class_specifier",
    "declaration_list",
    "field_declaration_list",
    "linkage_specification",
    "namespace_definition",
    "struct_specifier",
    "template_declaration",
    "translation_unit",
];

/// The parts of a file that are not plain code. Ranges of one list do not overlap, and are in order.
#[derive(Default)]
pub struct Parts {
    pub strings: Vec<Range<usize>>,
    pub comments: Vec<Range<usize>>,
    pub embedded_code: Vec<Range<usize>>,
    pub skipped_branches: Vec<Range<usize>>,
    /// Where a syntax error may have misled the parser.
    pub near_errors: Vec<Range<usize>>,
}

/// All that follows the last sound definition or statement before the first error. One open quote, bracket
/// or comment can change the meaning of the rest of the file, without another error.
pub fn from_first_error(root: Node, text_length: usize) -> Range<usize> {
    let mut start = 0;
    if !root.is_error() {
        for node in root
            .children(&mut root.walk())
            .take_while(|node| !node.has_error())
        {
            if !node.is_extra() {
                start = node.end_byte();
            }
        }
    }
    start..text_length
}

/// The declarations of C or C++ that have an error. Bodies were emptied before parsing, so an error does
/// not spread as it does in other languages.
pub fn declarations_with_errors(root: Node) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut pending = vec![root];
    while let Some(node) = pending.pop() {
        if C_CONTAINERS.contains(&node.kind()) {
            pending.extend(node.children(&mut node.walk()).filter(Node::has_error));
        } else {
            ranges.push(node.byte_range());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// For a language whose uses come from its syntax tree. `uses` are in order.
pub fn in_tree(
    text: &[u8],
    parts: &Parts,
    uses: &[Range<usize>],
    symbols: &[Symbol],
) -> Vec<(Range<usize>, Mention)> {
    let definitions = name_ranges(symbols);
    let mut mentions = in_strings(text, &parts.strings);
    let texts = [
        (&parts.comments, Mention::InComment),
        (&parts.embedded_code, Mention::InEmbeddedCode),
        (&parts.skipped_branches, Mention::InSkippedBranch),
    ];
    for (ranges, mention) in texts {
        for word in words_in(text, ranges) {
            mentions.push((word, mention));
        }
    }
    // Such as Rust's `"{total}"`, and a JavaScript method whose key is quoted.
    mentions.retain(|(word, _)| !covers(uses, word.start) && !covers(&definitions, word.start));

    for word in words_in(text, &parts.near_errors) {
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

/// For C and C++, where every name in the code is a use already. `simplified` is the text that was parsed.
pub fn in_c(
    text: &[u8],
    simplified: &[u8],
    parts: &Parts,
    symbols: &[Symbol],
) -> Vec<(Range<usize>, Mention)> {
    let definitions = name_ranges(symbols);
    let bodies = function_bodies(symbols);
    let mut mentions = in_strings(text, &parts.strings);
    for word in words_in(text, &parts.skipped_branches) {
        let is_in_body =
            covers(&bodies, word.start) && !is_in_other_head(text, &bodies, word.start);
        if !is_in_body && !covers(&definitions, word.start) {
            mentions.push((word, Mention::UseInSkippedBranch));
        }
    }
    for word in words_in(simplified, &parts.near_errors) {
        if covers(&definitions, word.start) {
            mentions.push((word, Mention::DefinitionNearError));
        } else if !covers(&parts.comments, word.start) {
            mentions.push((word, Mention::UseNearError));
        }
    }
    mentions
}

/// Whether the word may be in another head for the function whose body covers it, as when each branch of
/// an `#if` ends in the opening brace.
fn is_in_other_head(text: &[u8], bodies: &[Range<usize>], offset: usize) -> bool {
    let body = &bodies[bodies.partition_point(|body| body.start <= offset) - 1];
    if memchr::memchr(b';', &text[body.start..offset]).is_some() {
        return false;
    }
    memchr::memchr2(b';', b'{', &text[offset..]).is_some_and(|next| text[offset + next] == b'{')
}

fn in_strings(text: &[u8], strings: &[Range<usize>]) -> Vec<(Range<usize>, Mention)> {
    let is_between_words = |three: &[u8]| {
        three[0].is_ascii_alphanumeric() && three[1] == b' ' && three[2].is_ascii_alphanumeric()
    };
    let mut mentions = Vec::new();
    for string in strings {
        let is_message = text[string.clone()].windows(3).any(is_between_words);
        let mention = if is_message {
            Mention::InMessage
        } else {
            Mention::InNameString
        };
        for word in words_in(text, std::slice::from_ref(string)) {
            mentions.push((word, mention));
        }
        for word in words_after_escapes(text, string.clone()) {
            mentions.push((word, mention));
        }
    }
    mentions
}

fn words_in(text: &[u8], ranges: &[Range<usize>]) -> impl Iterator<Item = Range<usize>> {
    ranges.iter().flat_map(|range| {
        words(&text[range.clone()]).map(|word| range.start + word.start..range.start + word.end)
    })
}

/// Where the symbols' own names are, in order.
fn name_ranges(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    for symbol in symbols {
        if !symbol.kind.borrows_its_name() {
            let start = symbol.name_offset as usize;
            ranges.push(start..start + symbol.name.len());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

fn function_bodies(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut bodies = Vec::new();
    for symbol in symbols {
        if symbol.kind.is_callable() {
            bodies.push(symbol.signature.end as usize..symbol.whole.end as usize);
        }
    }
    bodies.sort_by_key(|range| range.start);
    bodies
}

/// Whether the last of the sorted `ranges` that starts at or before `offset` contains it.
fn covers(ranges: &[Range<usize>], offset: usize) -> bool {
    let begun = ranges.partition_point(|range| range.start <= offset);
    begun > 0 && ranges[begun - 1].contains(&offset)
}

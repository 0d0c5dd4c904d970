//! Finds the words that may be a definition which the grammar has missed.
//!
//! In C and C++, every name outside strings and comments counts as a use, even in a skipped branch
//! or near a syntax error. So only definitions are in doubt.

use std::ops::Range;

use language_kit::{Facts, Node, Symbol, text};

/// The kinds of C and C++ node that hold declarations. An error in one declaration leaves its
/// neighbours intact.
const CONTAINER_KINDS: [&str; 8] = [
    "class_specifier",
    "declaration_list",
    "field_declaration_list",
    "linkage_specification",
    "namespace_definition",
    "struct_specifier",
    "template_declaration",
    "translation_unit",
];

/// Returns the words in the declarations that have a syntax error. An error can affect only what the
/// grammar saw, so they are taken from `simplified_text`.
pub fn words_near_errors(root: Node, simplified_text: &[u8], facts: &Facts) -> Vec<Range<usize>> {
    let mut words = Vec::new();
    for declaration in declarations_with_errors(root) {
        // An empty range marks the error, even if the declaration has no words.
        words.push(declaration.start..declaration.start);
        for word in text::identifiers(simplified_text, declaration) {
            if covering_range(&facts.regions.comments, word.start).is_none() {
                words.push(word);
            }
        }
    }
    words
}

/// Returns the sorted ranges of the declarations that have an error. Function bodies were
/// emptied before parsing, so an error does not spread as it does in other languages.
fn declarations_with_errors(root: Node) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let mut nodes_with_errors = vec![root];
    while let Some(node) = nodes_with_errors.pop() {
        if CONTAINER_KINDS.contains(&node.kind()) {
            // Narrow the error down, as from a namespace to the declarations in it that have one.
            nodes_with_errors.extend(node.children(&mut node.walk()).filter(Node::has_error));
        } else {
            ranges.push(node.byte_range());
        }
    }
    ranges.sort_by_key(|range| range.start);
    ranges
}

/// Returns the words in the `skipped_lines` that may be a definition. That is unlikely in a
/// function's body.
pub fn words_in_skipped_branches(
    text: &[u8],
    skipped_lines: Vec<Range<usize>>,
    symbols: &[Symbol],
) -> Vec<Range<usize>> {
    let bodies = function_body_ranges(symbols);
    let mut words = Vec::new();
    for line in skipped_lines {
        for word in text::identifiers(text, line) {
            let may_be_definition = match covering_range(&bodies, word.start) {
                Some(body) => is_in_alternative_signature(text, body, word.start),
                None => true,
            };
            if may_be_definition {
                words.push(word);
            }
        }
    }
    words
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

/// Returns the sorted ranges of the functions' bodies.
fn function_body_ranges(symbols: &[Symbol]) -> Vec<Range<usize>> {
    let mut bodies = Vec::new();
    for symbol in symbols {
        if symbol.kind.is_callable() {
            bodies.push(symbol.signature.end..symbol.whole.end);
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

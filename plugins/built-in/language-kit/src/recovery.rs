//! Recovers the definitions that a syntax error has hidden from the grammar, by how their lines
//! begin. One open bracket or quote, as a file has in the middle of an edit, can hide all that
//! follows it.

use std::collections::HashSet;

use crate::text::leading_identifier;
use crate::{Symbol, SymbolKind};

/// The words that may come before the keyword of a definition.
const MODIFIERS: [&str; 14] = [
    "abstract",
    "async",
    "const",
    "default",
    "export",
    "final",
    "internal",
    "private",
    "protected",
    "pub",
    "pub(crate)",
    "public",
    "static",
    "unsafe",
];

/// The lower-case words that may follow the name in a definition, as in `class A extends B` and
/// `type A struct`.
const WORDS_AFTER_NAME: [&str; 4] = [" extends ", " implements ", " struct", " interface"];

/// Adds a symbol for each line such as `pub async fn name`: optional `MODIFIERS`, one of the
/// `keywords`, and a name. Skips the definitions that `symbols` has already. A new symbol covers
/// only its line.
pub fn add_missing_symbols(
    text: &[u8],
    keywords: &[(&str, SymbolKind)],
    symbols: &mut Vec<Symbol>,
) {
    let known_name_offsets: HashSet<usize> = symbols
        .iter()
        .map(|symbol| symbol.name_range.start)
        .collect();
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii();
        let Some((kind, name)) = parse_definition_line(line, keywords) else {
            continue;
        };
        let name_offset = offset_in(text, name);
        if known_name_offsets.contains(&name_offset) {
            continue;
        }

        let line_start = offset_in(text, line);
        let line_end = line_start + line.len();
        // The whole line serves as the signature.
        let signature_end = line_end;
        symbols.push(Symbol::new(
            kind,
            name,
            name_offset,
            line_start..line_end,
            signature_end,
        ));
    }
}

/// Returns where `part`, which must be a slice of `text`, starts in `text`.
fn offset_in(text: &[u8], part: &[u8]) -> usize {
    part.as_ptr().addr() - text.as_ptr().addr()
}

/// Returns the kind and the name that a line defines, or `None` if it does not look like a
/// definition.
fn parse_definition_line<'a>(
    line: &'a [u8],
    keywords: &[(&str, SymbolKind)],
) -> Option<(SymbolKind, &'a [u8])> {
    let (kind, after_keyword) = strip_keyword(strip_modifiers(line), keywords)?;
    let after_receiver = strip_receiver(after_keyword)?;
    let name = leading_identifier(after_receiver)?;
    let after_name = &after_receiver[name.len()..];
    if looks_like_prose(after_name) {
        return None;
    }
    Some((kind, name))
}

/// Returns the text after a leading `word` and one space, or `None` if `text` does not start so.
fn strip_word<'a>(text: &'a [u8], word: &str) -> Option<&'a [u8]> {
    text.strip_prefix(word.as_bytes())?.strip_prefix(b" ")
}

fn strip_modifiers(mut text: &[u8]) -> &[u8] {
    while let Some(after_modifier) = MODIFIERS.iter().find_map(|word| strip_word(text, word)) {
        text = after_modifier;
    }
    text
}

/// Returns the kind of symbol that the leading keyword defines, and the text after the keyword.
fn strip_keyword<'a>(
    text: &'a [u8],
    keywords: &[(&str, SymbolKind)],
) -> Option<(SymbolKind, &'a [u8])> {
    for (keyword, kind) in keywords {
        if let Some(after_keyword) = strip_word(text, keyword) {
            return Some((*kind, after_keyword));
        }
    }
    None
}

/// Skips the receiver before a method's name, if there is one: `(c *Cart) ` in Go, or `self.` in
/// Ruby. Returns `None` if a receiver in parentheses does not end with `) `.
fn strip_receiver(text: &[u8]) -> Option<&[u8]> {
    if text.starts_with(b"(") {
        let closing_parenthesis = memchr::memchr(b')', text)?;
        return text[closing_parenthesis + 1..].strip_prefix(b" ");
    }
    Some(text.strip_prefix(b"self.").unwrap_or(text))
}

/// Returns whether a lower-case word follows the name, as in `class names are unique`. Such a line
/// is more likely prose in a comment or a string than a definition.
fn looks_like_prose(after_name: &[u8]) -> bool {
    let is_lower_case_word_next = matches!(after_name, [b' ', b'a'..=b'z', ..]);
    is_lower_case_word_next
        && !WORDS_AFTER_NAME
            .iter()
            .any(|word| after_name.starts_with(word.as_bytes()))
}

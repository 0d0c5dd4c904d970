//! Looks at source text without a grammar.
//!
//! An *identifier* is a run of letters, digits, `_`, `$` and bytes that are not ASCII, which does
//! not start with a digit.

use std::ops::Range;

pub const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub fn is_identifier_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// Returns the identifier that `text` starts with, or `None` if it starts with anything else.
pub fn leading_identifier(text: &[u8]) -> Option<&[u8]> {
    let length = text
        .iter()
        .take_while(|byte| is_identifier_byte(**byte))
        .count();
    if length == 0 || text[0].is_ascii_digit() {
        return None;
    }
    Some(&text[..length])
}

/// Returns the identifiers in `text[range]`, as ranges of the whole `text`.
pub fn identifiers(text: &[u8], range: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    let mut start = range.start;
    for run in text[range].split(|byte| !is_identifier_byte(*byte)) {
        if run.first().is_some_and(|first| !first.is_ascii_digit()) {
            found.push(start..start + run.len());
        }
        start += run.len() + 1;
    }
    found
}

/// Returns whether only indentation comes before `offset` on its line.
pub fn starts_line(text: &[u8], offset: usize) -> bool {
    let mut before = &text[..offset];
    while let [earlier @ .., b' ' | b'\t'] = before {
        before = earlier;
    }
    before.is_empty() || before.ends_with(b"\n") || before == BYTE_ORDER_MARK
}

/// Overwrites the text with spaces, except for its line breaks. A grammar then skips it, and every
/// offset stays the same.
pub fn blank(text: &mut [u8]) {
    for byte in text {
        if *byte != b'\n' {
            *byte = b' ';
        }
    }
}

//! Finds words in text of any language, without a grammar.
//!
//! A *word* is a run of Unicode letters, digits and underscores. The index keeps the words of text
//! that it cannot parse, such as comments. A word does not start with a digit.

use std::ops::Range;

/// Returns the range of each word. `$` divides words, since templates and shells write `$name` for
/// `name`.
pub fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut offset = 0;
    std::iter::from_fn(move || {
        while offset < text.len() {
            let start = offset;
            while let Some(length) = word_character_length(&text[offset..]) {
                offset += length;
            }
            if offset == start {
                // Skip a byte that is not part of a word.
                offset += 1;
            } else if !text[start].is_ascii_digit() {
                return Some(start..offset);
            }
        }
        None
    })
}

/// Returns the longest word in a name, such as `valid` for `valid?`. Any file that has the name
/// also has this word. Returns `None` for a name like `+`.
pub fn longest_word(name: &str) -> Option<&str> {
    let longest = words(name.as_bytes()).max_by_key(Range::len)?;
    name.get(longest)
}

/// Returns the words in `text[within]` that directly follow `\n`, `\r` or `\t`. For `"\nhandler"`
/// that is `handler`, where `words` finds only `nhandler`.
pub fn words_after_escapes(text: &[u8], within: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for backslash in memchr::memchr_iter(b'\\', &text[within.clone()]) {
        let escape_start = within.start + backslash;
        if let [b'\\', b'n' | b'r' | b't', next, ..] = &text[escape_start..within.end]
            && (next.is_ascii_alphabetic() || *next == b'_')
        {
            let word_start = escape_start + r"\n".len();
            if let Some(word) = words(&text[word_start..within.end]).next() {
                found.push(word_start..word_start + word.len());
            }
        }
    }
    found
}

/// Returns the length in bytes of the first character, or `None` if it cannot be part of a word.
#[inline]
fn word_character_length(text: &[u8]) -> Option<usize> {
    let first = *text.first()?;
    if first.is_ascii_alphanumeric() || first == b'_' {
        return Some(1);
    }
    if first.is_ascii() {
        return None;
    }

    // In UTF-8, the first byte has as many leading ones as the character has bytes.
    let length = first.leading_ones() as usize;
    let encoded = text.get(..length)?;
    let Ok(decoded) = str::from_utf8(encoded) else {
        return None;
    };
    let character = decoded.chars().next()?;
    if character.is_alphanumeric() {
        Some(length)
    } else {
        None
    }
}

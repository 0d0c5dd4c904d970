//! Splits text of any language into words, for the files and the parts of files that are not parsed.

use std::ops::Range;

/// The runs of letters, digits and underscores that do not start with a digit. `$` divides words, since
/// templates and shells write `$name` for `name`.
pub fn words(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        while at < text.len() {
            let start = at;
            while let Some(length) = word_character_length(&text[at..]) {
                at += length;
            }
            if at == start {
                at += 1;
            } else if !text[start].is_ascii_digit() {
                return Some(start..at);
            }
        }
        None
    })
}

/// The word that a file must contain to have this name, as `valid` for `valid?`. None for a name like `+`.
pub fn word_of(name: &str) -> Option<&str> {
    let longest = words(name.as_bytes()).max_by_key(Range::len)?;
    name.get(longest)
}

/// The length in bytes of the first character, if that can be part of a word.
#[inline]
fn word_character_length(text: &[u8]) -> Option<usize> {
    let first = *text.first()?;
    if first.is_ascii() {
        return if first.is_ascii_alphanumeric() || first == b'_' {
            Some(1)
        } else {
            None
        };
    }
    let length = first.leading_ones() as usize;
    let character = str::from_utf8(text.get(..length)?).ok()?.chars().next()?;
    if character.is_alphanumeric() {
        Some(length)
    } else {
        None
    }
}

//! Hides the `in` and `out` of type parameters, which TypeScript's grammar rejects.
//!
//! Stripping the types would mend that too, but would lose their links.

use language_kit::text::{blank, identifiers, leading_identifier};

/// The words that can follow a variable or a type named `out`.
const INFIX_KEYWORDS: [&[u8]; 8] = [
    b"as",
    b"extends",
    b"from",
    b"in",
    b"instanceof",
    b"is",
    b"of",
    b"satisfies",
];

/// Returns the text without its variance modifiers, or `None` if it has none.
pub fn without_variance(text: &[u8]) -> Option<Vec<u8>> {
    let mut rewritten = text.to_vec();
    for word in identifiers(text, 0..text.len()) {
        let is_modifier = match &text[word.clone()] {
            b"in" => matches!(text[..word.start].trim_ascii_end(), [.., b'<' | b',']),
            b"out" => true,
            _ => false,
        };
        if is_modifier
            && let Some(rest) = text[word.end..].strip_prefix(b" ")
            && let Some(next_word) = leading_identifier(rest)
            && !INFIX_KEYWORDS.contains(&next_word)
        {
            blank(&mut rewritten[word]);
        }
    }
    if rewritten == text {
        None
    } else {
        Some(rewritten)
    }
}

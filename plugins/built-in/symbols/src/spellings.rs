//! The other ways in which code may write a name. A file that has one is a gap, since only a compiler
//! could tell whether it means that name.

use std::ops::Range;

use crate::words::words;

/// The languages in which Java's `getSize()` and `setSize()` are written `size`.
const EXTENSIONS_WITH_PROPERTIES: [&str; 5] = [".kt", ".kts", ".groovy", ".gradle", ".jsp"];

/// `size` for `getSize` and `setSize`.
pub fn as_property(name: &str) -> Option<String> {
    let rest = name.strip_prefix("get").or(name.strip_prefix("set"))?;
    // Leading capitals all become small, except one that starts the next word, as in `getURLPath`.
    let capitals = rest.bytes().take_while(u8::is_ascii_uppercase).count();
    if capitals == 0 {
        return None;
    }
    let starts_next_word =
        capitals > 1 && rest[capitals..].starts_with(|next: char| next.is_ascii_lowercase());
    let (start, end) = rest.split_at(capitals - usize::from(starts_next_word));
    Some(start.to_ascii_lowercase() + end)
}

pub fn has_properties(path: &str) -> bool {
    EXTENSIONS_WITH_PROPERTIES
        .iter()
        .any(|extension| path.ends_with(extension))
}

/// `my-button` for `MyButton`, as a template writes a component.
pub fn as_tag(name: &str) -> Option<String> {
    let mut tag = String::new();
    for character in name.chars() {
        if character.is_ascii_uppercase() && !tag.is_empty() {
            tag.push('-');
        }
        tag.push(character.to_ascii_lowercase());
    }
    if tag.contains('-') { Some(tag) } else { None }
}

/// The names of the tags that have a hyphen.
pub fn hyphenated_tags(text: &[u8]) -> Vec<Range<usize>> {
    let mut tags = Vec::new();
    for bracket in memchr::memchr_iter(b'<', text) {
        let start = bracket + 1;
        let length = text[start..]
            .iter()
            .take_while(|byte| byte.is_ascii_alphanumeric() || **byte == b'-')
            .count();
        if text[start..start + length].contains(&b'-') {
            tags.push(start..start + length);
        }
    }
    tags
}

/// The words that an escape runs into, such as `handler` in `"\nhandler"`.
pub fn words_after_escapes(text: &[u8], within: Range<usize>) -> Vec<Range<usize>> {
    let mut found = Vec::new();
    for backslash in memchr::memchr_iter(b'\\', &text[within.clone()]) {
        let escape = within.start + backslash;
        if let [_, b'n' | b'r' | b't', rest @ ..] = &text[escape..within.end]
            && rest
                .first()
                .is_some_and(|first| first.is_ascii_alphabetic() || *first == b'_')
            && let Some(word) = words(rest).next()
        {
            found.push(escape + 2..escape + 2 + word.end);
        }
    }
    found
}

/// Whether a keyword becomes a name by a prefix: `r#` in Rust, and `@` in C#.
pub fn has_raw_names(path: &str) -> bool {
    path.ends_with(".rs") || path.ends_with(".cs")
}

pub fn without_raw_prefix(text: &[u8], name: Range<usize>) -> Option<Range<usize>> {
    match text.get(name.clone())? {
        [b'r', b'#', ..] => Some(name.start + 2..name.end),
        [b'@', ..] => Some(name.start + 1..name.end),
        _ => None,
    }
}

/// PHP ignores the case of functions' and classes' names.
pub fn ignores_case(path: &str) -> bool {
    path.ends_with(".php") || path.ends_with(".phtml")
}

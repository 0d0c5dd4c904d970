//! The other ways in which code may spell a name. Only a compiler could tell whether such a
//! spelling means that name, so an answer reports the file as a gap: a file that may hold more
//! results.

use std::ops::Range;

/// The extensions of the languages in which Java's `getSize()` and `setSize()` are written `size`.
const EXTENSIONS_WITH_PROPERTIES: [&str; 5] = [".kt", ".kts", ".groovy", ".gradle", ".jsp"];

/// Returns the property that a getter or setter stands for: `size` for `getSize` and `setSize`.
/// Returns `None` unless `accessor` starts with `get` or `set` and then a capital.
pub fn property_name(accessor: &str) -> Option<String> {
    let property = accessor
        .strip_prefix("get")
        .or_else(|| accessor.strip_prefix("set"))?;
    let capital_count = property.bytes().take_while(u8::is_ascii_uppercase).count();
    if capital_count == 0 {
        return None;
    }

    // The leading capitals become lower case, except for a capital that starts the second word:
    // `getURLPath` is `urlPath`.
    let after_capitals = &property[capital_count..];
    let last_capital_starts_second_word =
        capital_count > 1 && after_capitals.starts_with(|next: char| next.is_ascii_lowercase());
    let lowered_count = if last_capital_starts_second_word {
        capital_count - 1
    } else {
        capital_count
    };
    let (capitals, unchanged) = property.split_at(lowered_count);
    Some(capitals.to_ascii_lowercase() + unchanged)
}

/// Returns the getter and the setter by which Java reaches a property: `getSize` and `setSize`.
pub fn accessor_names(property: &str) -> [String; 2] {
    let mut capitalized = property.to_owned();
    if let Some(first_letter) = capitalized.get_mut(..1) {
        first_letter.make_ascii_uppercase();
    }
    [format!("get{capitalized}"), format!("set{capitalized}")]
}

/// Returns whether the file's language writes Java's getters and setters as properties.
pub fn has_properties(path: &str) -> bool {
    EXTENSIONS_WITH_PROPERTIES
        .iter()
        .any(|extension| path.ends_with(extension))
}

/// Returns the tag that an HTML template writes for a UI component: `my-button` for `MyButton`.
/// Returns `None` if the tag would have no hyphen.
pub fn tag_name(component: &str) -> Option<String> {
    let mut tag = String::new();
    for character in component.chars() {
        if character.is_ascii_uppercase() && !tag.is_empty() {
            tag.push('-');
        }
        tag.push(character.to_ascii_lowercase());
    }
    if tag.contains('-') { Some(tag) } else { None }
}

/// Returns the range of each tag name that has a hyphen, such as the `my-button` of `<my-button>`.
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

/// Returns whether the language lets a prefix turn a keyword into a name: `r#` in Rust, and
/// `@` in C#.
pub fn has_raw_names(language: &str) -> bool {
    matches!(language, "rust" | "c-sharp")
}

/// Returns the range of `name` without its `r#` or `@`, or `None` if the name has no such prefix.
pub fn without_raw_prefix(text: &[u8], name: Range<usize>) -> Option<Range<usize>> {
    match text.get(name.clone())? {
        [b'r', b'#', ..] => Some(name.start + 2..name.end),
        [b'@', ..] => Some(name.start + 1..name.end),
        _ => None,
    }
}

/// Returns whether the language is PHP, which ignores case in the names of functions and classes.
pub fn ignores_case(language: &str) -> bool {
    language == "php"
}

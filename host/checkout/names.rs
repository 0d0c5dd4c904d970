//! Converts file names between bytes and text without loss, and quotes them for display.
//!
//! Git and the kernel allow any bytes in a name, but the WIT interface and JSON need UTF-8. So in
//! the text form of a name, a byte that is not valid UTF-8 is replaced by a placeholder: the
//! private-use character U+10FF00 plus the byte's value.

use std::borrow::Cow;
use std::ffi::OsString;
use std::os::unix::ffi::OsStringExt;
use std::path::{Path, PathBuf};

/// The code point of the placeholder for the byte 0.
const FIRST_PLACEHOLDER: u32 = 0x10FF00;

/// The bytes that git escapes as a backslash and one character, each with that character.
const SHORT_ESCAPES: [(u8, u8); 9] = [
    (0x07, b'a'),
    (0x08, b'b'),
    (b'\t', b't'),
    (b'\n', b'n'),
    (0x0b, b'v'),
    (0x0c, b'f'),
    (b'\r', b'r'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

fn byte_to_placeholder(byte: u8) -> char {
    // The fallback is never used: the placeholders end at U+10FFFF, the last valid code point.
    char::from_u32(FIRST_PLACEHOLDER + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

/// Returns the byte that a placeholder stands for, or `None` if the character is not a placeholder.
fn placeholder_to_byte(character: char) -> Option<u8> {
    let offset = u32::from(character).checked_sub(FIRST_PLACEHOLDER)?;
    u8::try_from(offset).ok()
}

fn is_placeholder(character: char) -> bool {
    placeholder_to_byte(character).is_some()
}

/// Converts a file name to its text form. `to_bytes` restores the name exactly.
pub fn to_text(name: &[u8]) -> String {
    // A fast path: no placeholder is ASCII.
    if name.is_ascii()
        && let Ok(text) = str::from_utf8(name)
    {
        return text.into();
    }

    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        push_valid_utf8(&mut text, chunk.valid());
        for &byte in chunk.invalid() {
            text.push(byte_to_placeholder(byte));
        }
    }
    text
}

/// Appends the text form of a part of a name that is valid UTF-8.
fn push_valid_utf8(text: &mut String, part: &str) {
    for character in part.chars() {
        if is_placeholder(character) {
            // The name itself contains a character such as U+10FFE9, which `to_bytes` would turn
            // into the byte 0xE9. So write a placeholder for each of the character's four bytes.
            for byte in character.to_string().bytes() {
                text.push(byte_to_placeholder(byte));
            }
        } else {
            text.push(character);
        }
    }
}

/// Converts the text form of a file name back to the name's bytes.
pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return Cow::Borrowed(text.as_bytes());
    }

    let mut name = Vec::with_capacity(text.len());
    let mut utf8_buffer = [0; 4];
    for character in text.chars() {
        match placeholder_to_byte(character) {
            Some(byte) => name.push(byte),
            None => name.extend_from_slice(character.encode_utf8(&mut utf8_buffer).as_bytes()),
        }
    }
    Cow::Owned(name)
}

/// Returns the text form of `path` relative to `folder`, or of all of it if it is outside that folder.
pub fn relative_text(folder: impl AsRef<Path>, path: &Path) -> String {
    let relative_path = path.strip_prefix(folder).unwrap_or(path);
    to_text(relative_path.as_os_str().as_encoded_bytes())
}

/// Converts the text form of a file name to a path that can be opened.
pub fn to_path(text: &str) -> PathBuf {
    let bytes = to_bytes(text).into_owned();
    PathBuf::from(OsString::from_vec(bytes))
}

/// Returns whether the name can be displayed and typed without any escapes.
pub fn is_plain(text: &str) -> bool {
    // A fast path: nearly every name is plain ASCII, and needs no decoding into characters.
    let is_plain_ascii = text
        .bytes()
        .all(|byte| is_printable_ascii(byte) && byte != b'"' && byte != b'\\');
    if is_plain_ascii {
        return true;
    }
    !text.chars().any(needs_escape)
}

fn is_printable_ascii(byte: u8) -> bool {
    matches!(byte, b' '..=b'~')
}

fn needs_escape(character: char) -> bool {
    matches!(character, '"' | '\\')
        || crate::log::is_unprintable(character)
        || is_placeholder(character)
}

/// Returns the name for display. A name that is not plain is quoted in the same way as git quotes
/// it. It then stays on one line, sends no control codes to the terminal, and cannot be mistaken
/// for another file's name.
pub fn quote(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return Cow::Borrowed(text);
    }

    let mut quoted = String::from('"');
    for &byte in to_bytes(text).iter() {
        if let Some(letter) = byte_to_escape_letter(byte) {
            quoted.push('\\');
            quoted.push(char::from(letter));
        } else if is_printable_ascii(byte) {
            quoted.push(char::from(byte));
        } else {
            // A backslash and three octal digits.
            quoted += &format!("\\{byte:03o}");
        }
    }
    quoted.push('"');
    Cow::Owned(quoted)
}

/// Reverses `quote`. Returns `None` if the text is not in quotes, or has an invalid escape.
pub fn unquote(quoted: &str) -> Option<String> {
    let mut remaining = quoted.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut name = Vec::new();
    loop {
        match remaining {
            [] => return Some(to_text(&name)),
            // An octal escape, from `\000` to `\377`.
            [b'\\', b'0'..=b'3', ..] => {
                let digits = str::from_utf8(remaining.get(1..4)?).ok()?;
                name.push(u8::from_str_radix(digits, 8).ok()?);
                remaining = &remaining[4..];
            }
            [b'\\', letter, ..] => {
                name.push(escape_letter_to_byte(*letter)?);
                remaining = &remaining[2..];
            }
            [byte, ..] => {
                name.push(*byte);
                remaining = &remaining[1..];
            }
        }
    }
}

/// Returns the character that follows the backslash in the byte's short escape, if the byte has
/// one.
fn byte_to_escape_letter(byte: u8) -> Option<u8> {
    for (escaped_byte, letter) in SHORT_ESCAPES {
        if escaped_byte == byte {
            return Some(letter);
        }
    }
    None
}

/// Returns the byte that a backslash and `letter` stand for, or `None` if that is not a short
/// escape.
fn escape_letter_to_byte(letter: u8) -> Option<u8> {
    for (byte, escape_letter) in SHORT_ESCAPES {
        if escape_letter == letter {
            return Some(byte);
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_round_trip() {
        let mut rng = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 6] = [
            b"a",
            b"/",
            b"\xe9",
            b"\xf4",
            "é".as_bytes(),
            "\u{10FFE9}".as_bytes(),
        ];
        for _ in 0..2000 {
            let mut name: Vec<u8> = Vec::new();
            for _ in 0..6 {
                name.extend_from_slice(pieces[rng.usize(..pieces.len())]);
            }
            assert_eq!(to_bytes(&to_text(&name)), name);
        }
    }

    #[test]
    fn unusual_names_are_quoted_like_git_and_can_be_unquoted() {
        let cases: [(&[u8], &str); 5] = [
            (b"two\nlines\t.py", r#""two\nlines\t.py""#),
            (b"red\x1b[31m", r#""red\033[31m""#),
            (b"caf\xe9", r#""caf\351""#),
            (br#""a\b""#, r#""\"a\\b\"""#),
            ("a\u{202e}b".as_bytes(), r#""a\342\200\256b""#),
        ];
        for (name, quoted) in cases {
            assert_eq!(quote(&to_text(name)), quoted);
            assert_eq!(unquote(quoted), Some(to_text(name)));
        }

        assert_eq!(quote("größe 1.py"), "größe 1.py");

        assert_eq!(unquote("a.py"), None);
        assert_eq!(unquote(r#""\q""#), None);
        assert_eq!(unquote(r#""\3""#), None);
    }
}

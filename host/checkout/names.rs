//! File names as text. Git and the kernel allow any bytes, while the WIT and JSON want UTF-8, so a
//! stray byte travels as a private-use character and no name is lost.

use std::borrow::Cow;

const FIRST_STAND_IN: u32 = 0x10FF00;
/// The bytes that git writes as a backslash and a letter.
const ESCAPES: [(u8, u8); 9] = [
    (7, b'a'),
    (8, b'b'),
    (9, b't'),
    (10, b'n'),
    (11, b'v'),
    (12, b'f'),
    (13, b'r'),
    (b'"', b'"'),
    (b'\\', b'\\'),
];

fn stand_in(byte: u8) -> char {
    char::from_u32(FIRST_STAND_IN + u32::from(byte)).unwrap_or(char::REPLACEMENT_CHARACTER)
}

fn byte_for(character: char) -> Option<u8> {
    u8::try_from(u32::from(character).checked_sub(FIRST_STAND_IN)?).ok()
}

pub fn to_text(name: &[u8]) -> String {
    let mut text = String::with_capacity(name.len());
    for chunk in name.utf8_chunks() {
        if chunk.valid().is_ascii() {
            text.push_str(chunk.valid());
        } else {
            for character in chunk.valid().chars() {
                match byte_for(character) {
                    Some(_) => text.extend(character.to_string().bytes().map(stand_in)),
                    None => text.push(character),
                }
            }
        }
        text.extend(chunk.invalid().iter().copied().map(stand_in));
    }
    text
}

pub fn to_bytes(text: &str) -> Cow<'_, [u8]> {
    if text.is_ascii() {
        return text.as_bytes().into();
    }
    let mut name = Vec::with_capacity(text.len());
    for character in text.chars() {
        match byte_for(character) {
            Some(byte) => name.push(byte),
            None => name.extend(character.encode_utf8(&mut [0; 4]).bytes()),
        }
    }
    name.into()
}

/// Whether the name can be shown and typed as it is.
pub fn is_plain(text: &str) -> bool {
    // Nearly every name passes this, which is much quicker than looking at characters.
    if text
        .bytes()
        .all(|byte| matches!(byte, b' '..=b'~') && byte != b'"' && byte != b'\\')
    {
        return true;
    }
    !text.contains(|character| {
        matches!(character, '"' | '\\')
            || crate::log::is_unprintable(character)
            || byte_for(character).is_some()
    })
}

/// The name for a reader. One that is not plain is quoted as git quotes it, so that it stays on one line,
/// sends nothing to the terminal, and cannot pass for another file's name.
pub fn quote(text: &str) -> Cow<'_, str> {
    if is_plain(text) {
        return text.into();
    }
    let mut quoted = String::from('"');
    for &byte in to_bytes(text).iter() {
        match ESCAPES.iter().find(|(escaped, _)| *escaped == byte) {
            Some((_, letter)) => quoted.extend(['\\', char::from(*letter)]),
            None if matches!(byte, b' '..=b'~') => quoted.push(byte.into()),
            None => quoted += &format!("\\{byte:03o}"),
        }
    }
    quoted.push('"');
    quoted.into()
}

/// The reverse of `quote`. None if the text is not a quoted name.
pub fn unquote(quoted: &str) -> Option<String> {
    let mut rest = quoted.strip_prefix('"')?.strip_suffix('"')?.as_bytes();
    let mut name = Vec::new();
    loop {
        let (byte, length) = match rest {
            [] => return Some(to_text(&name)),
            [b'\\', b'0'..=b'3', ..] => (
                u8::from_str_radix(str::from_utf8(rest.get(1..4)?).ok()?, 8).ok()?,
                4,
            ),
            [b'\\', letter, ..] => (ESCAPES.iter().find(|(_, known)| known == letter)?.0, 2),
            [byte, ..] => (*byte, 1),
        };
        name.push(byte);
        rest = &rest[length..];
    }
}

pub fn to_path(text: &str) -> std::path::PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(to_bytes(text).into_owned())
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_round_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 6] = [
            b"a",
            b"/",
            b"\xe9",
            b"\xf4",
            "é".as_bytes(),
            "\u{10FFE9}".as_bytes(),
        ];
        for _ in 0..2000 {
            let name: Vec<u8> = (0..6)
                .flat_map(|_| pieces[random.usize(..6)])
                .copied()
                .collect();
            assert_eq!(to_bytes(&to_text(&name)), name);
        }
    }

    #[test]
    fn an_odd_name_is_quoted_as_by_git_and_can_be_read_back() {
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
        assert_eq!(
            [unquote("a.py"), unquote(r#""\q""#), unquote(r#""\3""#)],
            [None, None, None]
        );
    }
}

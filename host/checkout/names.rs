//! File names as text. Git and the kernel allow any bytes, while the WIT and JSON want UTF-8, so a
//! stray byte travels as a private-use character and no name is lost.

use std::borrow::Cow;

const FIRST_STAND_IN: u32 = 0x10FF00;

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

pub fn to_path(text: &str) -> std::path::PathBuf {
    <std::ffi::OsString as std::os::unix::ffi::OsStringExt>::from_vec(to_bytes(text).into_owned()).into()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_name_survives_the_round_trip() {
        let mut random = fastrand::Rng::with_seed(1);
        let pieces: [&[u8]; 6] = [b"a", b"/", b"\xe9", b"\xf4", "é".as_bytes(), "\u{10FFE9}".as_bytes()];
        for _ in 0..2000 {
            let name: Vec<u8> = (0..6).flat_map(|_| pieces[random.usize(..6)]).copied().collect();
            assert_eq!(to_bytes(&to_text(&name)), name);
        }
    }
}

//! Reads a file if it is text and small enough, without loading one that is not.

use std::io::{self, Read};

use super::OpenFile;

/// How much of a file is checked for a NUL. It is as much as ripgrep reads before it reports a first match.
const SNIFFED_BYTES: u64 = 64 << 10;

pub enum Content {
    Text(Vec<u8>),
    Binary,
    TooLarge,
}

pub fn read(open: &OpenFile, max_bytes: u64) -> io::Result<Content> {
    let mut bytes = Vec::new();
    let read_up_to = |end: u64, bytes: &mut Vec<u8>| {
        let wanted = end - bytes.len() as u64;
        bytes.reserve_exact(wanted as usize);
        (&open.file).take(wanted).read_to_end(bytes)
    };
    read_up_to(open.size.min(SNIFFED_BYTES), &mut bytes)?;
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if !is_utf16 && memchr::memchr(0, &bytes).is_some() {
        return Ok(Content::Binary);
    }
    if open.size > max_bytes {
        return Ok(Content::TooLarge);
    }
    read_up_to(open.size, &mut bytes)?;
    Ok(Content::Text(bytes))
}

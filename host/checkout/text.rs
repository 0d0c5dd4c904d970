//! Reads a file as text, unless it is binary or too large.

use std::io::{self, Read};

/// How much of a file is checked for a NUL, which marks the file as binary. Ripgrep reads the same
/// amount before it reports a first match.
const BINARY_CHECK_BYTES: u64 = 64 * 1024;

/// The result of `read_text`.
pub enum FileContent {
    Text(Vec<u8>),
    Binary,
    TooLarge,
}

/// Returns the content of a file that has `size` bytes, if it is text of at most `max_bytes`. A
/// binary file gives `Binary` whatever its size. Only the start of a binary or too large file is read.
pub fn read_text(file: &mut dyn Read, size: u64, max_bytes: u64) -> io::Result<FileContent> {
    let mut bytes = Vec::new();
    read_up_to(file, size.min(BINARY_CHECK_BYTES), &mut bytes)?;

    // UTF-16 text contains NULs too, and is recognised by its byte order mark.
    let is_utf16 = bytes.starts_with(b"\xff\xfe") || bytes.starts_with(b"\xfe\xff");
    if !is_utf16 && memchr::memchr(0, &bytes).is_some() {
        return Ok(FileContent::Binary);
    }
    if size > max_bytes {
        return Ok(FileContent::TooLarge);
    }

    read_up_to(file, size, &mut bytes)?;
    Ok(FileContent::Text(bytes))
}

/// Continues to read into `buffer` until it holds `total_bytes`, or the file ends.
pub fn read_up_to(file: &mut dyn Read, total_bytes: u64, buffer: &mut Vec<u8>) -> io::Result<()> {
    let missing_bytes = total_bytes - buffer.len() as u64;
    buffer.reserve_exact(missing_bytes as usize);
    file.take(missing_bytes).read_to_end(buffer)?;
    Ok(())
}

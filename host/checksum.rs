//! A fast checksum of a file's content. It detects changes and damage, but is not cryptographic.

use std::cell::RefCell;
use std::hash::Hasher;
use std::io::{self, Read};

const BUFFER_BYTES: usize = 128 * 1024;

thread_local! {
    /// Each thread reuses one buffer, so that hashing a file does not allocate another.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; BUFFER_BYTES]);
}

/// Reads `reader` to its end, and returns the XXH3 hash of the bytes.
pub fn from_reader(mut reader: impl Read) -> io::Result<u64> {
    let mut hasher = twox_hash::XxHash3_64::new();
    READ_BUFFER.with_borrow_mut(|buffer| {
        loop {
            let bytes_read = reader.read(buffer)?;
            if bytes_read == 0 {
                return Ok(hasher.finish());
            }
            hasher.write(&buffer[..bytes_read]);
        }
    })
}

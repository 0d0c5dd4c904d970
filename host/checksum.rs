//! A quick hash of a file's bytes. It notices change and damage, not forgery.

use std::cell::RefCell;
use std::hash::Hasher;
use std::io::{self, Read};

pub fn of(mut bytes: impl Read) -> io::Result<u64> {
    thread_local! {
        static BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 128 << 10]);
    }
    let mut hasher = twox_hash::XxHash3_64::new();
    BUFFER.with_borrow_mut(|buffer| {
        loop {
            match bytes.read(buffer)? {
                0 => return Ok(hasher.finish()),
                read => hasher.write(&buffer[..read]),
            }
        }
    })
}

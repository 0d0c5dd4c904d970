//! An encoding that detects damage, shared by the baseline file and the saved scan.
//!
//! # Format
//!
//! The *body* is a value in postcard's encoding. It is followed by the XXH3-64 hash of the body, in
//! eight little-endian bytes. Each file format seeds the hash with a number of its own, so a file
//! in another format fails the check just as a damaged file does.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

/// Encodes `value`. Returns the bytes, and the checksum that they end in.
pub fn encode(value: &impl Serialize, seed: u64) -> Result<(Vec<u8>, u64)> {
    let mut bytes = postcard::to_stdvec(value)?;
    let checksum = XxHash3_64::oneshot_with_seed(seed, &bytes);
    bytes.extend(checksum.to_le_bytes());
    Ok((bytes, checksum))
}

/// Returns the decoded value and its checksum. Returns `None` if the bytes are damaged, or were
/// encoded with another seed.
pub fn decode<T: DeserializeOwned>(bytes: &[u8], seed: u64) -> Option<(T, u64)> {
    let (body, checksum) = verify(bytes, seed)?;
    let value = postcard::from_bytes(body).ok()?;
    Some((value, checksum))
}

/// Returns the undecoded body and its checksum, or `None` if the checksum is wrong.
fn verify(bytes: &[u8], seed: u64) -> Option<(&[u8], u64)> {
    let (body, stored_checksum) = bytes.split_last_chunk()?;
    let checksum = XxHash3_64::oneshot_with_seed(seed, body);
    if checksum != u64::from_le_bytes(*stored_checksum) {
        return None;
    }
    Some((body, checksum))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_or_another_seed_is_refused_even_if_it_would_decode() {
        let seed = 2;
        let other_seed = 3;
        let (bytes, checksum) = encode(&"text", seed).unwrap();
        assert_eq!(decode(&bytes, seed), Some((String::from("text"), checksum)));
        assert_eq!(decode::<String>(&bytes, other_seed), None);

        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1;
            assert_eq!(decode::<String>(&damaged, seed), None, "byte {position}");
        }
    }
}

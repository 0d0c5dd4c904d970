//! A value as bytes that end in their checksum.

use anyhow::Result;
use serde::Serialize;
use serde::de::DeserializeOwned;
use twox_hash::XxHash3_64;

/// The bytes, and the checksum that they end in. Only `open` with the same `format` accepts them.
pub fn seal(value: &impl Serialize, format: u64) -> Result<(Vec<u8>, u64)> {
    let mut bytes = postcard::to_stdvec(value)?;
    let checksum = XxHash3_64::oneshot_with_seed(format, &bytes);
    bytes.extend(checksum.to_le_bytes());
    Ok((bytes, checksum))
}

/// The value and its checksum. None if the bytes are damaged.
pub fn open<T: DeserializeOwned>(bytes: &[u8], format: u64) -> Option<(T, u64)> {
    let (body, checksum) = body_of(bytes, format)?;
    Some((postcard::from_bytes(body).ok()?, checksum))
}

/// Like `open`, for a caller that decodes the bytes itself.
pub fn body_of(bytes: &[u8], format: u64) -> Option<(&[u8], u64)> {
    let (body, stated) = bytes.split_last_chunk()?;
    let checksum = XxHash3_64::oneshot_with_seed(format, body);
    (checksum == u64::from_le_bytes(*stated)).then_some((body, checksum))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_changed_byte_or_another_format_is_refused_even_if_it_would_decode() {
        let (bytes, checksum) = seal(&"text", 2).unwrap();
        assert_eq!(open(&bytes, 2), Some((String::from("text"), checksum)));
        assert_eq!(open::<String>(&bytes, 3), None);
        for position in 0..bytes.len() {
            let mut damaged = bytes.clone();
            damaged[position] ^= 1;
            assert_eq!(open::<String>(&damaged, 2), None, "byte {position}");
        }
    }
}

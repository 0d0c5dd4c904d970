//! The bytes that an index takes for a file's text.

/// Turns UTF-16 with a byte-order mark into UTF-8, as ripgrep does. Any other bytes stay as they are.
pub fn without_utf16(bytes: Vec<u8>) -> Vec<u8> {
    let unit = match bytes[..] {
        [0xff, 0xfe, ..] => u16::from_le_bytes,
        [0xfe, 0xff, ..] => u16::from_be_bytes,
        _ => return bytes,
    };
    let units: Vec<_> = bytes
        .chunks(2)
        .map(|pair| pair.try_into().map_or(0xfffd, unit))
        .collect();
    String::from_utf16_lossy(&units).into()
}

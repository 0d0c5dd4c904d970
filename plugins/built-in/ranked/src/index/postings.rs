//! Encodes and decodes a posting list: the passages (runs of lines in a file) that have a term,
//! each with a rounded count of the term's occurrences there.
//!
//! Each entry is one number. Its low three bits are an index into `ROUNDED_COUNTS`, and its other
//! bits are the distance from the previous passage number. The number is written as a LEB128
//! varint: seven bits to a byte, lowest first, with the top bit set in every byte but the last.

/// A count is rounded down to one of these values. Each repeat of a term adds less to a score than
/// the repeat before, so large counts need no precision.
const ROUNDED_COUNTS: [u8; 8] = [1, 2, 3, 4, 5, 7, 11, 20];
const COUNT_INDEX_BITS: u32 = 3;
const COUNT_INDEX_MASK: usize = (1 << COUNT_INDEX_BITS) - 1;

const VARINT_VALUE_BITS: u32 = 7;
const VARINT_MAX_IN_ONE_BYTE: u32 = (1 << VARINT_VALUE_BITS) - 1;
/// The bit that is set in a byte of a varint if another byte follows.
const VARINT_CONTINUES: u8 = 0x80;

/// Appends an encoded list to `bytes`. Each of the `postings` is a passage number and a count of at
/// least 1. The passage numbers must ascend.
pub fn encode(postings: impl Iterator<Item = (u32, u8)>, bytes: &mut Vec<u8>) {
    let mut previous_passage = 0;
    for (passage, count) in postings {
        let distance = passage - previous_passage;
        let entry = (distance << COUNT_INDEX_BITS) | rounded_count_index(count);
        write_varint(entry, bytes);
        previous_passage = passage;
    }
}

/// Returns the index of the largest of the `ROUNDED_COUNTS` that is at most `count`.
fn rounded_count_index(count: u8) -> u32 {
    let index = ROUNDED_COUNTS.iter().rposition(|&rounded| rounded <= count);
    index.unwrap_or(0) as u32
}

fn write_varint(mut number: u32, bytes: &mut Vec<u8>) {
    while number > VARINT_MAX_IN_ONE_BYTE {
        bytes.push(number as u8 | VARINT_CONTINUES);
        number >>= VARINT_VALUE_BITS;
    }
    bytes.push(number as u8);
}

/// Calls `visit` with the passage number and the rounded count of each entry of an encoded list.
pub fn decode(bytes: &[u8], mut visit: impl FnMut(usize, u8)) {
    let mut passage: usize = 0;
    let mut entry: usize = 0;
    let mut shift: u32 = 0;
    for &byte in bytes {
        entry |= usize::from(byte & !VARINT_CONTINUES) << shift;
        shift += VARINT_VALUE_BITS;

        let is_last_byte_of_entry = byte & VARINT_CONTINUES == 0;
        if is_last_byte_of_entry {
            passage += entry >> COUNT_INDEX_BITS;
            visit(passage, ROUNDED_COUNTS[entry & COUNT_INDEX_MASK]);
            entry = 0;
            shift = 0;
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn postings_are_decoded_with_large_counts_rounded_down() {
        let postings = [(0, 1), (1, 3), (33, 4), (5000, 255), ((1 << 24) - 1, 2)];
        let mut bytes = Vec::new();
        encode(postings.into_iter(), &mut bytes);

        let mut decoded = Vec::new();
        decode(&bytes, |passage, count| decoded.push((passage, count)));

        assert_eq!(
            decoded,
            [(0, 1), (1, 3), (33, 4), (5000, 20), ((1 << 24) - 1, 2)]
        );
    }
}

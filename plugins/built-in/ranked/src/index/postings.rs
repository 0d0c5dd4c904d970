//! A term's list of passages, each with about how often the term occurs there.
//!
//! An entry is a number in groups of seven bits: the gap from the last passage, and then three bits for the count.

/// A count is rounded down to one of these. Each repeat adds less to a score, so large ones need no precision.
const COUNTS: [u8; 8] = [1, 2, 3, 4, 5, 7, 11, 20];

/// `postings` are passages in ascending order, with counts from 1.
pub fn encode(postings: impl Iterator<Item = (u32, u8)>, bytes: &mut Vec<u8>) {
    let mut last = 0;
    for (passage, count) in postings {
        let step = COUNTS[1..].iter().filter(|&&least| least <= count).count() as u32;
        let mut number = (passage - std::mem::replace(&mut last, passage)) << 3 | step;
        while number >= 0x80 {
            bytes.push(number as u8 | 0x80);
            number >>= 7;
        }
        bytes.push(number as u8);
    }
}

pub fn decode(bytes: &[u8], mut visit: impl FnMut(usize, u8)) {
    let (mut passage, mut number, mut shift) = (0, 0, 0);
    for &byte in bytes {
        number |= usize::from(byte & 0x7f) << shift;
        shift += 7;
        if byte < 0x80 {
            passage += number >> 3;
            visit(passage, COUNTS[number & 7]);
            (number, shift) = (0, 0);
        }
    }
}

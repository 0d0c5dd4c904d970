//! Finds the names that may be a few typos away from another, without reading every name.
//!
//! A name is normalized and cut into four *pieces*, with one character left out between each two. An edit,
//! even a swap of two neighbours, then changes at most one piece. So after two edits, two pieces are still
//! whole, though they may have moved a little. A name's *signature* is a short hash of each piece.

use std::ops::Range;

use crate::names;

const PIECE_COUNT: usize = 4;
const PIECE_HASH_BITS: usize = 10;
const PIECE_HASH_COUNT: usize = 1 << PIECE_HASH_BITS;
pub const SIGNATURE_BYTES: usize = PIECE_COUNT * PIECE_HASH_BITS / 8;

/// The hash of each piece. The first piece has the lowest bits.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Signature(pub u64);

impl Signature {
    /// `characters` are those that `characters_of` gives for the name.
    pub fn new(characters: &[u8]) -> Self {
        let mut bits = 0;
        for piece in 0..PIECE_COUNT {
            let hash = hash_piece(&characters[piece_range(characters.len(), piece)]);
            bits |= (hash as u64) << (piece * PIECE_HASH_BITS);
        }
        Self(bits)
    }

    pub fn to_bytes(self) -> [u8; SIGNATURE_BYTES] {
        let [bytes @ .., _, _, _] = self.0.to_le_bytes();
        bytes
    }

    pub fn from_bytes(bytes: [u8; SIGNATURE_BYTES]) -> Self {
        let mut padded = [0; 8];
        padded[..SIGNATURE_BYTES].copy_from_slice(&bytes);
        Self(u64::from_le_bytes(padded))
    }

    fn piece_hash(self, piece: usize) -> usize {
        (self.0 >> (piece * PIECE_HASH_BITS)) as usize % PIECE_HASH_COUNT
    }
}

/// Returns one byte for each character of the normalized name: the first byte of its UTF-8.
pub fn characters_of(name: &str) -> Vec<u8> {
    let mut characters = Vec::with_capacity(name.len());
    for byte in names::normalized_bytes(name) {
        let is_continuation_byte = byte.leading_ones() == 1;
        if !is_continuation_byte {
            characters.push(byte);
        }
    }
    characters
}

/// Rules out most of the names of one length that are too far from a typed name, and none that is close.
pub struct SignatureFilter {
    /// For each piece, 1 for each hash that the piece may have if no edit has changed it.
    is_whole: [[u8; PIECE_HASH_COUNT]; PIECE_COUNT],
    min_whole_pieces: usize,
}

impl SignatureFilter {
    /// `typed` is what `characters_of` gives for the typed name, and `length` is that of the other names.
    pub fn new(typed: &[u8], length: usize, max_edits: usize) -> Self {
        let mut is_whole = [[0; PIECE_HASH_COUNT]; PIECE_COUNT];
        for (piece, hashes) in is_whole.iter_mut().enumerate() {
            let range = piece_range(length, piece);
            for start in range.start.saturating_sub(max_edits)..=range.start + max_edits {
                let end = start + range.len();
                let Some(characters) = typed.get(start..end) else {
                    continue;
                };
                // Each character more or less, before the piece or after it, takes an edit.
                let edits_before = start.abs_diff(range.start);
                let edits_after = (typed.len() - end).abs_diff(length - range.end);
                if edits_before + edits_after <= max_edits {
                    hashes[hash_piece(characters)] = 1;
                }
            }
        }
        Self {
            is_whole,
            min_whole_pieces: PIECE_COUNT.saturating_sub(max_edits),
        }
    }

    pub fn may_be_close(&self, signature: Signature) -> bool {
        let mut whole_pieces = 0;
        for (piece, hashes) in self.is_whole.iter().enumerate() {
            whole_pieces += usize::from(hashes[signature.piece_hash(piece)]);
        }
        whole_pieces >= self.min_whole_pieces
    }
}

/// Returns where a piece is in a name of this length. In a short name, it may be empty.
fn piece_range(length: usize, piece: usize) -> Range<usize> {
    // Each piece has a character after it, if the name's end counts as one.
    let start = (length + 1) * piece / PIECE_COUNT;
    let next_start = (length + 1) * (piece + 1) / PIECE_COUNT;
    start..start.max(next_start.saturating_sub(1))
}

fn hash_piece(characters: &[u8]) -> usize {
    twox_hash::XxHash3_64::oneshot(characters) as usize % PIECE_HASH_COUNT
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn passes(typed: &str, name: &str, max_edits: usize) -> bool {
        let characters = characters_of(name);
        let filter = SignatureFilter::new(&characters_of(typed), characters.len(), max_edits);
        let stored = Signature::new(&characters).to_bytes();
        filter.may_be_close(Signature::from_bytes(stored))
    }

    #[test]
    fn a_name_that_shares_only_one_piece_is_ruled_out() {
        assert!(passes("read_config_flie", "readConfigFile", 2));
        assert!(!passes("read_config_file", "read_socket_addr", 2));
    }

    #[test]
    fn a_close_name_is_never_ruled_out() {
        let letters: Vec<char> = "abcdefghé字".chars().collect();
        for seed in 0..5000 {
            let mut random = Rng::with_seed(seed);
            let mut characters = Vec::new();
            for _ in 0..random.usize(4..24) {
                characters.push(*random.choice(&letters).unwrap());
            }
            let name = String::from_iter(&characters);

            let edit_count = random.usize(..=2);
            for _ in 0..edit_count {
                let position = random.usize(..characters.len() - 1);
                let letter = *random.choice(&letters).unwrap();
                match random.u8(..4) {
                    0 => characters.insert(position, letter),
                    1 => drop(characters.remove(position)),
                    2 => characters[position] = letter,
                    _ => characters.swap(position, position + 1),
                }
            }
            let typed = String::from_iter(&characters);
            assert!(passes(&typed, &name, edit_count), "{typed} for {name}");
        }
    }
}

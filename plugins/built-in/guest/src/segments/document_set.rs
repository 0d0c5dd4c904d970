//! Sets of a segment's documents, and their stored form, which is called a *posting list*.
//! A segment is one file of an index, and its documents are the project's files that it covers.

use super::append_encoded;

/// A document's position in its segment.
pub type DocumentId = u16;

/// A bitmap with one bit for each document of one segment.
#[derive(Clone, Debug, PartialEq)]
pub struct DocumentSet {
    bits: Vec<u8>,
}

impl DocumentSet {
    /// Returns the empty set, for a segment with `capacity` documents.
    pub fn empty(capacity: DocumentId) -> Self {
        Self {
            bits: vec![0; bitmap_bytes(capacity)],
        }
    }

    /// Returns the set of all documents in a segment that has `capacity` of them.
    pub fn full(capacity: DocumentId) -> Self {
        let mut bits = vec![u8::MAX; bitmap_bytes(capacity)];
        // Clear the high bits of the last byte, which stand for no document.
        let unused_bits = bits.len() * 8 - usize::from(capacity);
        if let Some(last_byte) = bits.last_mut() {
            *last_byte >>= unused_bits;
        }
        Self { bits }
    }

    pub(super) fn add(&mut self, id: DocumentId) {
        self.bits[usize::from(id / 8)] |= 1 << (id % 8);
    }

    pub fn remove(&mut self, id: DocumentId) {
        self.bits[usize::from(id / 8)] &= !(1 << (id % 8));
    }

    pub fn contains(&self, id: DocumentId) -> bool {
        self.bits[usize::from(id / 8)] & (1 << (id % 8)) != 0
    }

    pub fn add_all(&mut self, other: &Self) {
        for (byte, other_byte) in self.bits.iter_mut().zip(&other.bits) {
            *byte |= other_byte;
        }
    }

    pub fn keep_only(&mut self, other: &Self) {
        for (byte, other_byte) in self.bits.iter_mut().zip(&other.bits) {
            *byte &= other_byte;
        }
    }

    pub fn len(&self) -> usize {
        self.bits
            .iter()
            .map(|byte| byte.count_ones() as usize)
            .sum()
    }

    pub fn is_empty(&self) -> bool {
        // This avoids `all`, because only a loop with no early exit compiles to SIMD instructions.
        let mut all_bits = 0;
        for byte in &self.bits {
            all_bits |= byte;
        }
        all_bits == 0
    }

    /// Returns the ids in ascending order.
    pub fn iter(&self) -> impl Iterator<Item = DocumentId> {
        self.bits
            .iter()
            .enumerate()
            .filter(|(_, byte)| **byte != 0)
            .flat_map(|(byte_index, byte)| ids_in_byte(byte_index, *byte))
    }

    /// Reads a posting list that `encode_posting_list` wrote with the same `capacity`.
    pub fn decode(list: &[u8], capacity: DocumentId) -> postcard::Result<Self> {
        let is_bitmap = list.len() == bitmap_bytes(capacity);
        if is_bitmap {
            return Ok(Self { bits: list.into() });
        }

        let mut set = Self::empty(capacity);
        let mut id = 0;
        let mut rest = list;
        while !rest.is_empty() {
            let (delta, after_delta) = postcard::take_from_bytes::<DocumentId>(rest)?;
            id += delta;
            set.add(id);
            rest = after_delta;
        }
        Ok(set)
    }
}

fn bitmap_bytes(capacity: DocumentId) -> usize {
    usize::from(capacity).div_ceil(8)
}

fn ids_in_byte(byte_index: usize, byte: u8) -> impl Iterator<Item = DocumentId> {
    let first_id = byte_index as DocumentId * 8;
    (0..8)
        .filter(move |bit| byte & (1 << bit) != 0)
        .map(move |bit| first_id + bit)
}

/// Encodes the ascending `ids` as varints of the differences between them if that is shorter than a
/// bitmap, and otherwise as a bitmap. `DocumentSet::decode` tells the forms apart by their length.
pub fn encode_posting_list(ids: &[DocumentId], capacity: DocumentId) -> Vec<u8> {
    // A varint takes at least one byte, so varints can be shorter only if there are fewer ids than
    // the bitmap has bytes.
    if ids.len() < bitmap_bytes(capacity) {
        let estimated_bytes_per_id = 2;
        let mut list = Vec::with_capacity(ids.len() * estimated_bytes_per_id);
        let mut previous_id = 0;
        for &id in ids {
            list = append_encoded(list, &(id - previous_id));
            previous_id = id;
        }
        if list.len() < bitmap_bytes(capacity) {
            return list;
        }
    }
    let mut set = DocumentSet::empty(capacity);
    for &id in ids {
        set.add(id);
    }
    set.bits
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_posting_list_of_any_density_decodes_to_its_ids() {
        let capacity = 1001;
        for step in [1, 2, 7, 8, 9, 130, 2000] {
            let ids: Vec<DocumentId> = (0..capacity).step_by(step).collect();
            let list = encode_posting_list(&ids, capacity);
            let decoded: Vec<DocumentId> = DocumentSet::decode(&list, capacity)
                .unwrap()
                .iter()
                .collect();
            assert_eq!(decoded, ids, "every {step}");
        }
        assert_eq!(DocumentSet::full(capacity).len(), 1001);
    }
}

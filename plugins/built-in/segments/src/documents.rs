//! Sets of a segment's documents, and the posting lists that store them.

/// A document's number in its segment.
pub type Number = u16;

#[derive(Clone)]
pub struct Documents {
    bits: Vec<u8>,
}

fn bitmap_bytes(capacity: Number) -> usize {
    usize::from(capacity).div_ceil(8)
}

impl Documents {
    pub fn none(capacity: Number) -> Self {
        Self {
            bits: vec![0; bitmap_bytes(capacity)],
        }
    }

    pub fn every(capacity: Number) -> Self {
        let unused_bits = bitmap_bytes(capacity) * 8 - usize::from(capacity);
        let mut bits = vec![u8::MAX; bitmap_bytes(capacity)];
        bits.last_mut()
            .into_iter()
            .for_each(|last| *last >>= unused_bits);
        Self { bits }
    }

    pub(crate) fn add(&mut self, number: Number) {
        self.bits[usize::from(number / 8)] |= 1 << (number % 8);
    }

    pub fn remove(&mut self, number: Number) {
        self.bits[usize::from(number / 8)] &= !(1 << (number % 8));
    }

    pub fn contains(&self, number: Number) -> bool {
        self.bits[usize::from(number / 8)] >> (number % 8) & 1 == 1
    }

    pub fn add_all(&mut self, other: &Self) {
        self.bits
            .iter_mut()
            .zip(&other.bits)
            .for_each(|(ours, theirs)| *ours |= theirs);
    }

    pub fn remove_all(&mut self, other: &Self) {
        self.bits
            .iter_mut()
            .zip(&other.bits)
            .for_each(|(ours, theirs)| *ours &= !theirs);
    }

    pub fn keep_only(&mut self, other: &Self) {
        self.bits
            .iter_mut()
            .zip(&other.bits)
            .for_each(|(ours, theirs)| *ours &= theirs);
    }

    pub fn len(&self) -> usize {
        self.bits
            .iter()
            .map(|byte| byte.count_ones() as usize)
            .sum()
    }

    pub fn is_empty(&self) -> bool {
        self.bits.iter().fold(0, |any, byte| any | byte) == 0
    }

    pub fn iter(&self) -> impl Iterator<Item = Number> {
        let occupied = self.bits.iter().zip(0..).filter(|(byte, _)| **byte != 0);
        occupied.flat_map(|(byte, at)| {
            (0..8)
                .filter(move |bit| byte >> bit & 1 == 1)
                .map(move |bit| at * 8 + bit)
        })
    }

    /// Reads what `encode` wrote.
    pub fn decode(mut list: &[u8], capacity: Number) -> postcard::Result<Self> {
        if list.len() == bitmap_bytes(capacity) {
            return Ok(Self { bits: list.into() });
        }
        let mut set = Self::none(capacity);
        let mut number = 0;
        while !list.is_empty() {
            let (gap, rest): (Number, _) = postcard::take_from_bytes(list)?;
            (number, list) = (number + gap, rest);
            set.add(number);
        }
        Ok(set)
    }
}

/// Encodes a posting list as a bitmap or, if that is shorter, as the gaps between its ascending
/// numbers. `decode` tells the two apart by their length.
pub fn encode(numbers: &[Number], capacity: Number) -> Vec<u8> {
    if numbers.len() < bitmap_bytes(capacity) {
        let gaps = numbers.iter().scan(0, |last, &number| {
            Some(number - std::mem::replace(last, number))
        });
        let list = gaps.fold(Vec::with_capacity(numbers.len() * 2), |list, gap| {
            crate::table::append(list, &gap)
        });
        if list.len() < bitmap_bytes(capacity) {
            return list;
        }
    }
    let mut set = Documents::none(capacity);
    numbers.iter().for_each(|&number| set.add(number));
    set.bits
}

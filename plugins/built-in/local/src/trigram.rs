//! Trigrams over a 7-bit alphabet without case. Folding bytes into that alphabet only adds candidates, and
//! makes the tables that are indexed by trigram small enough for the processor's cache.

use crate::joint;

/// Every trigram is below this.
pub const COUNT: usize = 1 << 21;

const SYMBOLS: [u8; 256] = {
    let mut symbols = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        // Bytes above ASCII take the codes of the capitals, and of controls that text seldom has.
        symbols[byte] = match (byte as u8, byte as u8 % 44) {
            (ascii @ ..128, _) => ascii.to_ascii_lowercase(),
            (_, place @ ..26) => b'A' + place,
            (_, place) => 14 + (place - 26),
        };
        byte += 1;
    }
    symbols
};

pub fn symbol(byte: u8) -> u8 {
    SYMBOLS[usize::from(byte)]
}

/// The trigram that follows `trigram` when the next symbol is `symbol`.
pub fn next(trigram: u32, symbol: u8) -> u32 {
    (trigram << 7 | u32::from(symbol)) % COUNT as u32
}

/// No match spans lines, so trigrams with a line break are left out of the index.
pub fn has_line_break(trigram: u32) -> bool {
    let is_break = |shift: u32| trigram >> shift & 0x7f == u32::from(b'\n');
    is_break(0) | is_break(7) | is_break(14)
}

/// Finds the distinct trigrams and joints of one text after another.
pub struct Extractor {
    seen: Box<[u8; COUNT]>,
    /// It grows with the longest text so far, since clearing room for every term would be much of a small job.
    found: Vec<u32>,
}

impl Extractor {
    pub fn new() -> Self {
        Self {
            seen: vec![0; COUNT].try_into().expect("the length is COUNT"),
            found: Vec::new(),
        }
    }

    pub fn distinct(&mut self, text: &[u8]) -> impl Iterator<Item = u32> {
        // Each byte ends at most one trigram and one joint. A term that is not new needs a place too.
        let room = text.len().saturating_mul(2).min(COUNT) + 1;
        self.found.resize(room.max(self.found.len()), 0);
        let (seen, found) = (&mut *self.seen, &mut self.found[..]);
        let mut count = 0;
        // This has no branch, since the processor cannot predict whether a term is new.
        let mut note_term = |term: u32| {
            found[count] = term;
            count += usize::from(1 - std::mem::replace(&mut seen[term as usize % COUNT], 1));
        };
        let mut trigram = u32::from(b'\n');
        let mut note = |byte: u8| {
            trigram = next(trigram, symbol(byte));
            note_term(trigram);
        };
        // Eight bytes are handled in each turn, since the sandbox checks its deadline on every turn
        // of a loop.
        let (runs, rest) = text.as_chunks::<8>();
        for run in runs {
            run.iter().copied().for_each(&mut note);
        }
        rest.iter().copied().for_each(note);
        joint::terms(text).for_each(note_term);
        let found = &found[..count];
        found
            .iter()
            .for_each(|&term| seen[term as usize % COUNT] = 0);
        found.iter().copied().filter(|&term| !has_line_break(term))
    }
}

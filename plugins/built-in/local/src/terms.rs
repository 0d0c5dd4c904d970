//! The terms that are indexed for a text: trigrams and joints.
//!
//! Each byte is first folded to a *symbol* in a 7-bit alphabet without case. Folding may add false
//! candidates, but loses no match. It keeps the arrays that have an element for each term small
//! enough for the processor's cache.
//!
//! - A *trigram* is three consecutive symbols, packed into 21 bits.
//! - A *joint* is an underscore with the three symbols on each side of it. Names such as
//!   `tx_status_ext` are made of common words, so many files have all their trigrams, but few have
//!   their joints. A joint is hashed into the same 21 bits, where a collision only adds candidates.

const TERM_BITS: u32 = 21;
/// Every trigram and joint is below this.
pub const TERM_LIMIT: usize = 1 << TERM_BITS;

const SYMBOL_BITS: u32 = 7;
const SYMBOL_MASK: u32 = (1 << SYMBOL_BITS) - 1;

pub const JOINT_LENGTH: usize = 7;
/// The index of the underscore in a joint.
const JOINT_MIDDLE: usize = JOINT_LENGTH / 2;

/// The symbol of each byte.
const SYMBOLS: [u8; 256] = {
    let mut symbols = [0; 256];
    let mut byte = 0;
    while byte < 256 {
        symbols[byte] = fold_byte(byte as u8);
        byte += 1;
    }
    symbols
};

/// ASCII is folded to lower case. Bytes that are not ASCII share 44 codes: the 26 codes of the
/// capitals, which folding leaves unused, and the 18 rare control codes from 14 to 31.
const fn fold_byte(byte: u8) -> u8 {
    const CAPITAL_COUNT: u8 = 26;
    const FIRST_RARE_CONTROL: u8 = 14;
    const RARE_CONTROL_COUNT: u8 = 18;

    if byte.is_ascii() {
        return byte.to_ascii_lowercase();
    }
    let code_index = byte % (CAPITAL_COUNT + RARE_CONTROL_COUNT);
    if code_index < CAPITAL_COUNT {
        b'A' + code_index
    } else {
        FIRST_RARE_CONTROL + (code_index - CAPITAL_COUNT)
    }
}

pub fn symbol(byte: u8) -> u8 {
    SYMBOLS[usize::from(byte)]
}

/// Returns the trigram that follows `trigram` in a text when the next symbol is `symbol`.
pub fn next_trigram(trigram: u32, symbol: u8) -> u32 {
    ((trigram << SYMBOL_BITS) | u32::from(symbol)) % TERM_LIMIT as u32
}

/// Hashes a joint into its term. Returns `None` if the middle symbol is not an underscore.
pub fn joint(symbols: [u8; JOINT_LENGTH]) -> Option<u32> {
    /// 2^64 divided by the golden ratio, as in Fibonacci hashing.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    if symbols[JOINT_MIDDLE] != b'_' {
        return None;
    }
    let mut packed = 0;
    for symbol in symbols {
        packed = (packed << 8) | u64::from(symbol);
    }
    let hash = packed.wrapping_mul(MULTIPLIER) >> (u64::BITS - TERM_BITS);
    Some(hash as u32)
}

/// Returns the term of each joint in `text`.
pub fn joints_in(text: &[u8]) -> impl Iterator<Item = u32> {
    memchr::memchr_iter(b'_', text).filter_map(|underscore| {
        let start = underscore.checked_sub(JOINT_MIDDLE)?;
        let bytes = text[start..].first_chunk::<JOINT_LENGTH>()?;
        joint(bytes.map(symbol))
    })
}

/// Returns whether the index keeps this term. No match spans lines, so the index leaves out every
/// trigram with a line break, and any joint whose hash equals such a trigram.
pub fn is_indexed(term: u32) -> bool {
    let line_break = u32::from(b'\n');
    let first = term >> (2 * SYMBOL_BITS);
    let second = (term >> SYMBOL_BITS) & SYMBOL_MASK;
    let third = term & SYMBOL_MASK;
    // This runs for every distinct term of every file, so it uses `&` to avoid the branches of
    // `&&`.
    (first != line_break) & (second != line_break) & (third != line_break)
}

/// Finds the distinct terms of one text after another, and reuses its buffers.
pub struct TermExtractor {
    /// 1 for each term that the current text has. All 0 between texts.
    is_seen: Box<[u8; TERM_LIMIT]>,
    /// Room for the current text's distinct terms. It grows only as far as a text needs, because
    /// zeroing room for every possible term would take much of a small job's time.
    found: Vec<u32>,
}

impl TermExtractor {
    pub fn new() -> Self {
        Self {
            is_seen: vec![0; TERM_LIMIT]
                .try_into()
                .expect("the length is TERM_LIMIT"),
            found: Vec::new(),
        }
    }

    /// Returns each trigram and joint of `text` once, except those that fail `is_indexed`.
    pub fn distinct_terms(&mut self, text: &[u8]) -> impl Iterator<Item = u32> {
        // Each byte ends at most one trigram and one joint. The `+ 1` is for `TermSet::insert`,
        // which writes past the last term even if it adds nothing.
        let capacity = text.len().saturating_mul(2).min(TERM_LIMIT) + 1;
        if self.found.len() < capacity {
            self.found.resize(capacity, 0);
        }
        let mut set = TermSet {
            is_seen: &mut self.is_seen,
            terms: &mut self.found,
            len: 0,
        };

        // The first two bytes make no full trigram. Putting a line break before them makes
        // `is_indexed` reject the two terms that they give.
        let mut trigram = u32::from(b'\n');
        // The text is read in chunks for speed. The sandbox checks its deadline on every turn of a
        // loop, but the compiler unrolls the inner loop, which leaves one check for eight bytes.
        let (chunks, last_bytes) = text.as_chunks::<8>();
        for chunk in chunks {
            for &byte in chunk {
                trigram = next_trigram(trigram, symbol(byte));
                set.insert(trigram);
            }
        }
        for &byte in last_bytes {
            trigram = next_trigram(trigram, symbol(byte));
            set.insert(trigram);
        }
        for joint in joints_in(text) {
            set.insert(joint);
        }

        let term_count = set.len;
        let terms = &self.found[..term_count];
        // Reset `is_seen` for the next text. The `%` only spares the bounds check.
        for &term in terms {
            self.is_seen[term as usize % TERM_LIMIT] = 0;
        }
        terms.iter().copied().filter(|&term| is_indexed(term))
    }
}

/// The distinct terms of one text, in the buffers of a `TermExtractor`.
struct TermSet<'a> {
    is_seen: &'a mut [u8; TERM_LIMIT],
    terms: &'a mut [u32],
    len: usize,
}

impl TermSet<'_> {
    /// Adds `term` unless the set has it. The processor cannot predict whether a term is new, so
    /// this has no branch: it always writes `terms[len]`, and increments `len` only for a new term.
    fn insert(&mut self, term: u32) {
        // The `%` changes nothing, but spares the bounds check.
        let is_seen = &mut self.is_seen[term as usize % TERM_LIMIT];
        self.terms[self.len] = term;
        self.len += usize::from(1 - *is_seen);
        *is_seen = 1;
    }
}

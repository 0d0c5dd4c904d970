//! The terms that are indexed for a text: trigrams, joints and humps.
//!
//! Each byte is first folded to a *symbol* in a 7-bit alphabet without case. Folding may add false
//! candidates, but loses no match. It keeps the arrays that have an element for each term small
//! enough for the processor's cache.
//!
//! - A *trigram* is three consecutive symbols, packed into 21 bits.
//! - A *joint* is where two words of a name meet: an underscore, or a capital after a small letter, with
//!   the three symbols on each side of it. Names such as `tx_status_ext` and `getTxStatus` are made of
//!   common words, so many files have all their trigrams, but few have their joints. A joint is hashed
//!   into the numbers above the trigrams, where a collision only adds candidates. Its hash includes whether
//!   the second word starts with a capital, which keeps `tx_status` apart from the constant `TX_STATUS`.
//! - A *hump* is just the small letter and the capital. It serves a name whose words are too short for a
//!   joint, such as `TxOn`.

const TRIGRAM_LIMIT: u32 = 1 << (3 * SYMBOL_BITS);
const JOINT_HASH_BITS: u32 = 20;
/// Every trigram, joint and hump is below this.
pub const TERM_LIMIT: usize = TRIGRAM_LIMIT as usize + (1 << JOINT_HASH_BITS);

const SYMBOL_BITS: u32 = 7;
const SYMBOL_MASK: u32 = (1 << SYMBOL_BITS) - 1;

pub const JOINT_LENGTH: usize = 7;
/// The index of the underscore or the capital in a joint.
pub const JOINT_MIDDLE: usize = JOINT_LENGTH / 2;
/// How many positions `for_each_joint` tests at once, which is as many as one SIMD instruction can.
const JOINT_SEARCH_WIDTH: usize = 16;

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
    ((trigram << SYMBOL_BITS) | u32::from(symbol)) % TRIGRAM_LIMIT
}

/// Returns whether `byte`, after the byte `previous`, is the middle of a joint.
pub fn is_joint_middle(previous: u8, byte: u8) -> bool {
    // Unlike `||` and `&&`, these operators let the compiler test many bytes at once.
    (byte == b'_') | (previous.is_ascii_lowercase() & byte.is_ascii_uppercase())
}

/// Returns whether a joint's second word starts with a capital, given its middle byte and the next byte.
pub fn is_capitalised(middle: u8, next: u8) -> bool {
    middle != b'_' || next.is_ascii_uppercase()
}

/// Hashes a joint into its term.
pub fn joint(symbols: [u8; JOINT_LENGTH], is_capitalised: bool) -> u32 {
    let mut packed = u64::from(is_capitalised);
    for symbol in symbols {
        packed = (packed << 8) | u64::from(symbol);
    }
    hash(packed)
}

/// Hashes two bytes into their term. Returns `None` if they are no hump.
pub fn hump(previous: u8, byte: u8) -> Option<u32> {
    if byte == b'_' || !is_joint_middle(previous, byte) {
        return None;
    }
    Some(hash(u16::from_le_bytes([previous, byte]).into()))
}

fn hash(packed: u64) -> u32 {
    /// 2^64 divided by the golden ratio, as in Fibonacci hashing.
    const MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let hash = packed.wrapping_mul(MULTIPLIER) >> (u64::BITS - JOINT_HASH_BITS);
    TRIGRAM_LIMIT + hash as u32
}

/// Calls `visit` with the term of each joint and hump in `text`.
pub fn for_each_joint(text: &[u8], mut visit: impl FnMut(u32)) {
    let mut start = 1;
    // The window begins with the byte before `start`.
    while let Some(window) = text[start - 1..].first_chunk::<{ 1 + JOINT_SEARCH_WIDTH }>() {
        let mut flags = [0; JOINT_SEARCH_WIDTH];
        for (offset, flag) in flags.iter_mut().enumerate() {
            *flag = u8::from(is_joint_middle(window[offset], window[offset + 1]));
        }

        // Each byte of `middles` is 1 if a joint has its middle at that offset from `start`.
        let mut middles = u128::from_le_bytes(flags);
        while middles != 0 {
            let offset = (middles.trailing_zeros() / u8::BITS) as usize;
            visit_terms_at(text, start + offset, &mut visit);
            // Clear the lowest bit that is set.
            middles &= middles - 1;
        }
        start += JOINT_SEARCH_WIDTH;
    }

    for middle in start..text.len() {
        if is_joint_middle(text[middle - 1], text[middle]) {
            visit_terms_at(text, middle, &mut visit);
        }
    }
}

/// Calls `visit` with the terms of the hump and the joint around `middle`, if `text` has them.
#[inline(always)]
fn visit_terms_at(text: &[u8], middle: usize, visit: &mut impl FnMut(u32)) {
    if let Some(term) = hump(text[middle - 1], text[middle]) {
        visit(term);
    }
    if let Some(start) = middle.checked_sub(JOINT_MIDDLE)
        && let Some(bytes) = text[start..].first_chunk::<JOINT_LENGTH>()
    {
        let is_capitalised = is_capitalised(bytes[JOINT_MIDDLE], bytes[JOINT_MIDDLE + 1]);
        visit(joint(bytes.map(symbol), is_capitalised));
    }
}

/// Calls `visit` for each item, in a loop that is quicker than a plain one. The sandbox checks its deadline on
/// every turn of a loop, but the compiler unrolls the inner loop here, which leaves one check for eight items.
#[inline(always)]
pub fn for_each_unrolled<T: Copy>(items: &[T], mut visit: impl FnMut(T)) {
    let (chunks, last_items) = items.as_chunks::<8>();
    for chunk in chunks {
        for &item in chunk {
            visit(item);
        }
    }
    for &item in last_items {
        visit(item);
    }
}

/// Returns whether the index keeps this term. No match spans lines, so the index leaves out every
/// trigram with a line break.
pub fn is_indexed(term: u32) -> bool {
    let line_break = u32::from(b'\n');
    let first = term >> (2 * SYMBOL_BITS);
    let second = (term >> SYMBOL_BITS) & SYMBOL_MASK;
    let third = term & SYMBOL_MASK;
    // This runs for every distinct term of every file, so it uses `&` to avoid the branches of
    // `&&`.
    let is_within_line = (first != line_break) & (second != line_break) & (third != line_break);
    is_within_line | (term >= TRIGRAM_LIMIT)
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

    /// Returns each term of `text` once, except those that fail `is_indexed`.
    pub fn distinct_terms(&mut self, text: &[u8]) -> &[u32] {
        // Each byte ends at most one trigram, one joint and one hump. The `+ 1` is for `TermSet::insert`,
        // which writes past the last term even if it adds nothing.
        let capacity = text.len().saturating_mul(3).min(TERM_LIMIT) + 1;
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
        for_each_unrolled(text, |byte| {
            trigram = next_trigram(trigram, symbol(byte));
            set.insert(trigram);
        });
        for_each_joint(text, |joint| set.insert(joint));

        // Reset `is_seen` for the next text, and move the terms to keep to the front.
        let term_count = set.len;
        let terms = &mut self.found[..term_count];
        let mut kept_count = 0;
        for position in 0..term_count {
            let term = terms[position];
            self.is_seen[term as usize] = 0;
            terms[kept_count] = term;
            kept_count += usize::from(is_indexed(term));
        }
        &terms[..kept_count]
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
        let is_seen = &mut self.is_seen[term as usize];
        self.terms[self.len] = term;
        self.len += usize::from(1 - *is_seen);
        *is_seen = 1;
    }
}

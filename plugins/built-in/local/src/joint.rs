//! Joints: an underscore with the three symbols on each side of it. Names such as `tx_status_ext` are
//! made of common words, so many files have all their trigrams, but few have their joints.

use crate::trigram;

pub const LENGTH: usize = 7;
const MIDDLE: usize = LENGTH / 2;

/// The term of these symbols, if they are a joint. It is hashed in among the trigrams, where a
/// collision only adds candidates.
pub fn term(symbols: [u8; LENGTH]) -> Option<u32> {
    const ODD_MULTIPLIER: u64 = 0x9e37_79b9_7f4a_7c15;
    let packed = symbols
        .iter()
        .fold(0, |packed, &symbol| packed << 8 | u64::from(symbol));
    let hash = packed.wrapping_mul(ODD_MULTIPLIER) >> (u64::BITS - trigram::COUNT.ilog2());
    (symbols[MIDDLE] == b'_').then_some(hash as u32)
}

/// The term of each joint in the text.
pub fn terms(text: &[u8]) -> impl Iterator<Item = u32> {
    let around = |underscore: usize| text[underscore.checked_sub(MIDDLE)?..].first_chunk();
    memchr::memchr_iter(b'_', text)
        .filter_map(move |underscore| term(around(underscore)?.map(trigram::symbol)))
}

//! Caches the index keys of recently seen words. Code repeats its words, and computing their terms
//! takes most of a job's time.
//!
//! A word gives several *terms*: `parseHeaders` gives a stem for each of its two parts, and a term
//! for the whole name. A *key* is the hash of a term and its `Field`, such as text or file name.

use twox_hash::XxHash3_64;

use crate::index::Field;
use crate::terms::{self, Analyzer, TermKind};

const CACHE_ENTRIES: usize = 1 << 14;
/// With this many keys, a `CacheEntry` has 64 bytes, the size of a processor's cache line. A word
/// that has more keys is not cached.
const MAX_KEYS_PER_ENTRY: usize = 13;
/// The analyzer's own cache of stems has 2 to this power of entries.
const STEM_CACHE_BITS: u32 = 16;

/// The keys of one word in one field.
#[derive(Clone, Copy, Default)]
struct CacheEntry {
    /// The hash of the word and the field.
    hash: u64,
    /// How many of the keys belong to stems.
    stem_count: u8,
    /// How many of `keys` are in use.
    key_count: u8,
    keys: [u32; MAX_KEYS_PER_ENTRY],
}

/// Turns text into index keys, and runs the `Analyzer` only on words that are not cached.
pub struct KeyCache {
    analyzer: Analyzer,
    /// A word's hash gives its index here. A new word replaces the entry at its index.
    entries: Vec<CacheEntry>,
    /// A reusable buffer for the keys of a word that is not cached.
    computed_keys: Vec<u32>,
}

impl KeyCache {
    pub fn new() -> Self {
        Self {
            analyzer: Analyzer::new(STEM_CACHE_BITS),
            entries: vec![CacheEntry::default(); CACHE_ENTRIES],
            computed_keys: Vec::new(),
        }
    }

    /// Calls `visit` with the key of each term in `text`. Returns how many of the terms are stems,
    /// which is how scoring measures the length of a text.
    pub fn for_each_key(&mut self, field: Field, text: &[u8], mut visit: impl FnMut(u32)) -> u32 {
        let mut stem_count = 0;
        for word_range in terms::word_ranges(text) {
            let word = &text[word_range];
            // A word has different keys in each field, so the field is part of the hash.
            let hash = XxHash3_64::oneshot(word) ^ (field as u64);
            let entry = &self.entries[hash as usize % CACHE_ENTRIES];

            let keys = if entry.hash == hash {
                stem_count += u32::from(entry.stem_count);
                &entry.keys[..usize::from(entry.key_count)]
            } else {
                stem_count += self.compute_keys(field, word, hash);
                self.computed_keys.as_slice()
            };
            for &key in keys {
                visit(key);
            }
        }
        stem_count
    }

    /// Puts the keys of `word` in `computed_keys`, and caches them under `hash` if they fit in an
    /// entry. Returns how many of the keys belong to stems.
    fn compute_keys(&mut self, field: Field, word: &[u8], hash: u64) -> u32 {
        let mut stem_count: u32 = 0;
        self.computed_keys.clear();
        self.analyzer.for_each_term(word, |term, kind| {
            if kind == TermKind::Stem {
                stem_count += 1;
            }
            self.computed_keys.push(field.key(term));
        });

        let key_count = self.computed_keys.len();
        if key_count <= MAX_KEYS_PER_ENTRY {
            let entry = &mut self.entries[hash as usize % CACHE_ENTRIES];
            entry.hash = hash;
            entry.stem_count = stem_count as u8;
            entry.key_count = key_count as u8;
            entry.keys[..key_count].copy_from_slice(&self.computed_keys);
        }
        stem_count
    }
}

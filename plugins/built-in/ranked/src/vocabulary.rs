//! Remembers the keys of recent words. Code repeats its words, and working out their terms is most of a job.

use twox_hash::XxHash3_64;

use crate::index::Field;
use crate::terms::{self, Analyzer, Form};

const WORDS: usize = 1 << 14;
/// With this many, a `Word` fills one line of the processor's cache.
const MAX_KEYS: usize = 13;

#[derive(Clone, Copy, Default)]
struct Word {
    hash: u64,
    stems: u8,
    length: u8,
    keys: [u32; MAX_KEYS],
}

pub struct Vocabulary {
    analyzer: Analyzer,
    /// Each is in the place that its hash gives.
    words: Vec<Word>,
    /// The keys of the last word that was not remembered.
    unusual: Vec<u32>,
}

impl Vocabulary {
    pub fn new() -> Self {
        Self {
            analyzer: Analyzer::new(16),
            words: vec![Word::default(); WORDS],
            unusual: Vec::new(),
        }
    }

    /// Visits the key of each term in the text. Returns how many of them are stems.
    pub fn for_each_key(&mut self, field: Field, text: &[u8], mut visit: impl FnMut(u32)) -> u32 {
        let mut all_stems = 0;
        for word in terms::words(text).map(|range| &text[range]) {
            let hash = XxHash3_64::oneshot(word) ^ field as u64;
            let known = &mut self.words[hash as usize % WORDS];
            let keys = if known.hash == hash {
                all_stems += u32::from(known.stems);
                &known.keys[..known.length.into()]
            } else {
                let (keys, mut stems) = (&mut self.unusual, 0);
                keys.clear();
                self.analyzer.for_each_term(word, |term, form| {
                    stems += u32::from(form == Form::Stem);
                    keys.push(field.key(term));
                });
                if let Some(room) = known.keys.get_mut(..keys.len()) {
                    room.copy_from_slice(keys);
                    (known.hash, known.stems, known.length) = (hash, stems as u8, keys.len() as u8);
                }
                all_stems += stems;
                keys
            };
            keys.iter().for_each(|&key| visit(key));
        }
        all_stems
    }
}

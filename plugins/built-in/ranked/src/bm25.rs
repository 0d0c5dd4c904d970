//! The two halves of BM25.

/// How soon repeats of a term stop counting, and how far a text's length is held against it. Both are the usual values.
const K1: f32 = 1.2;
const B: f32 = 0.75;

/// The inverse document frequency of a term that `holders` of `all` texts have.
pub fn rarity(holders: u64, all: u64) -> f32 {
    (((all - holders) as f32 + 0.5) / (holders as f32 + 0.5)).ln_1p()
}

/// Turns a count into a weight below 1. Each repeat adds less, and a long text needs more of them.
pub struct Saturation {
    per_term: f32,
}

impl Saturation {
    /// For `texts` that have this many `terms` in all.
    pub fn new(terms: u64, texts: u64) -> Self {
        Self {
            per_term: K1 * B * texts as f32 / terms.max(1) as f32,
        }
    }

    pub fn of(&self, count: f32, terms_in_text: f32) -> f32 {
        count / (count + K1 * (1.0 - B) + self.per_term * terms_in_text)
    }
}

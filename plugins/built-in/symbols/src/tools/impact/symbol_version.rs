//! One side of a symbol in a changed file, and the ways to compare it with the other side.

use std::ops::Range;

use rustc_hash::FxHashMap;

use super::changed_files::FileVersion;
use crate::symbol::{self, Symbol, SymbolKind};
use crate::words::words;

/// What differs between two versions of a symbol. A later variant matters more to its users.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Edit {
    Nothing,
    Comments,
    Body,
    Signature,
}

#[derive(Clone, Copy)]
pub struct SymbolVersion<'a> {
    pub file: &'a FileVersion,
    /// Its position in `file.symbols`.
    pub position: usize,
}

impl<'a> SymbolVersion<'a> {
    pub fn symbol(self) -> &'a Symbol {
        &self.file.symbols[self.position]
    }

    pub fn path(self) -> &'a str {
        &self.file.source.path
    }

    pub fn name(self) -> &'a str {
        &self.symbol().name
    }

    pub fn full_name(self) -> String {
        symbol::full_name(&self.file.symbols, self.symbol())
    }

    pub fn container_names(self) -> Vec<&'a str> {
        symbol::container_names(&self.file.symbols, self.symbol())
    }

    /// Tells the symbols of one side of a change apart.
    pub fn id(self) -> (&'a str, usize) {
        (self.path(), self.position)
    }

    pub fn parent(self) -> Option<Self> {
        let position = self.symbol().parent? as usize;
        Some(Self { position, ..self })
    }

    /// Returns whether the symbol only groups others, as a namespace and a Rust `impl` do. Many
    /// files may have such a block, so adding or removing one says nothing.
    pub fn is_block(self) -> bool {
        let kind = self.symbol().kind;
        let is_module = matches!(kind, SymbolKind::Module | SymbolKind::Namespace);
        let has_children = !self.file.children[self.position].is_empty();
        kind.extends_type() || (is_module && has_children)
    }

    /// Returns the signature without its name, its comments and its whitespace. Also leaves out a
    /// comma at the end of a list, which a formatter adds when it breaks the line.
    pub fn signature(self) -> String {
        let range = &self.symbol().signature;
        let with_name = self.file.text_without(range, self.file.comments_in(range));
        let mut text = replace_word(&with_name, self.name(), "");
        text.retain(|byte| !byte.is_ascii_whitespace());
        String::from_utf8_lossy(&text).replace(",)", ")")
    }

    /// Returns the symbol's code without its comments, and without the symbols in it.
    pub fn own_code(self) -> Vec<u8> {
        let whole = &self.symbol().whole;
        let mut holes = self.child_ranges();
        holes.extend_from_slice(self.file.comments_in(whole));
        self.text_without(holes)
    }

    /// Like `own_code`, but with the comments, and with the doc comment above the symbol.
    fn own_text(self) -> Vec<u8> {
        let mut text = self.text_without(self.child_ranges());
        if let Some(doc) = self.symbol().doc() {
            text.extend(self.file.text_without(&doc, &[]));
        }
        text
    }

    fn text_without(self, mut holes: Vec<Range<u32>>) -> Vec<u8> {
        holes.sort_by_key(|hole| hole.start);
        let text = self.file.text_without(&self.symbol().whole, &holes);
        if self.file.children[self.position].is_empty() {
            return text;
        }
        // The separators between the members come and go with those members.
        let mut kept = Vec::new();
        for line in text.split_inclusive(|&byte| byte == b'\n') {
            if words(line).next().is_some() || line.iter().any(u8::is_ascii_digit) {
                kept.extend(line.iter().filter(|byte| !b",;".contains(byte)));
            }
        }
        kept
    }

    /// Returns the range of each symbol in this one, with its comments above and beside it.
    fn child_ranges(self) -> Vec<Range<u32>> {
        let whole = &self.symbol().whole;
        let mut ranges = Vec::new();
        for &position in &self.file.children[self.position] {
            let child = &self.file.symbols[position];
            ranges.push(child.whole.clone());
            ranges.extend(child.doc());
        }
        // A type's comments mostly describe its members.
        if !ranges.is_empty() && !self.symbol().kind.is_callable() {
            ranges.extend_from_slice(self.file.comments_in(whole));
        }
        ranges
    }

    /// Returns what differs in `new`, apart from its name.
    pub fn edit_to(self, new: Self) -> Edit {
        if self.signature() != new.signature() {
            return Edit::Signature;
        }
        let rename = |text: &[u8]| replace_word(text, self.name(), new.name());
        if rename(&self.own_code()) != new.own_code() {
            return Edit::Body;
        }
        if rename(&self.own_text()) != new.own_text() {
            return Edit::Comments;
        }
        Edit::Nothing
    }

    /// Counts the words in the whole symbol, except for its own name.
    pub fn word_counts(self) -> WordCounts<'a> {
        let text = self.file.slice(&self.symbol().whole);
        let mut counts = WordCounts::default();
        for range in words(text) {
            let word = &text[range];
            if word != self.name().as_bytes() {
                *counts.by_word.entry(word).or_default() += 1;
                counts.total += 1;
            }
        }
        counts
    }
}

#[derive(Default)]
pub struct WordCounts<'a> {
    by_word: FxHashMap<&'a [u8], usize>,
    pub total: usize,
}

impl WordCounts<'_> {
    /// Returns the share of their words that two texts have in common, from 0 to 1.
    pub fn similarity(&self, other: &Self) -> f64 {
        let larger_total = self.total.max(other.total);
        if larger_total == 0 {
            return 1.0;
        }
        let mut shared = 0;
        for (word, count) in &self.by_word {
            shared += other.by_word.get(word).map_or(0, |other| *other.min(count));
        }
        shared as f64 / larger_total as f64
    }
}

/// Replaces `old` wherever it is a whole word.
fn replace_word(text: &[u8], old: &str, new: &str) -> Vec<u8> {
    let mut replaced = Vec::with_capacity(text.len());
    let mut offset = 0;
    for word in words(text) {
        if &text[word.clone()] == old.as_bytes() {
            replaced.extend_from_slice(&text[offset..word.start]);
            replaced.extend_from_slice(new.as_bytes());
            offset = word.end;
        }
    }
    replaced.extend_from_slice(&text[offset..]);
    replaced
}

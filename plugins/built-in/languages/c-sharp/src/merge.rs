//! Joins the facts from several parses of one file. The code outside the `#if`s is in every parse,
//! but each of its facts is kept only once.

use std::collections::HashMap;
use std::ops::Range;

use language_kit::{Facts, Symbol};

use crate::merge_links::{keep_first_values, remove_repeated_links};

/// A longer signature is shown as the file has it.
const MAX_REWRITTEN_SIGNATURE_BYTES: usize = 2000;

#[derive(Default)]
pub struct MergedFacts {
    facts: Facts,
    /// The position in `facts.symbols` of the symbol whose name starts at an offset.
    symbols_by_name_offset: HashMap<usize, u32>,
    /// The same, by a symbol's name and the offset of its end. When each branch has a head for the
    /// same body, as with `public class A` and `internal class A`, the heads are one symbol.
    symbols_by_name_and_end: HashMap<(String, usize), u32>,
}

impl MergedFacts {
    /// Adds the facts of `pass_text`, which is the file's `text` with only some branches.
    pub fn add_pass(&mut self, mut pass: Facts, text: &[u8], pass_text: &[u8]) {
        pass.attach_doc_comments(pass_text);

        // For each symbol of the pass, its position in `self.facts.symbols`.
        let mut merged_positions: Vec<u32> = Vec::new();
        for mut symbol in std::mem::take(&mut pass.symbols) {
            if let Some(parent) = &mut symbol.parent {
                *parent = merged_positions[*parent as usize];
            }
            symbol.signature_text = signature_without_directives(&symbol, text, pass_text);
            merged_positions.push(self.add_symbol(symbol));
        }
        // When two heads are one symbol, only the first has its name.
        for (offset, _base) in &mut pass.links.bases {
            if let Some(&position) = self.symbols_by_name_offset.get(offset) {
                *offset = self.facts.symbols[position as usize].name_range.start;
            }
        }
        keep_first_values(&mut pass.links.receivers);
        keep_first_values(&mut pass.links.types);
        self.facts.append(pass);
        remove_repeated_links(&mut self.facts.links);
    }

    /// Adds the symbol, or widens it if an earlier pass has found it. Returns its position.
    fn add_symbol(&mut self, symbol: Symbol) -> u32 {
        let name_offset = symbol.name_range.start;
        let name_and_end = (symbol.name.clone(), symbol.whole.end);
        let known_position = self
            .symbols_by_name_offset
            .get(&name_offset)
            .or(self.symbols_by_name_and_end.get(&name_and_end));

        let position = if let Some(&position) = known_position {
            let known = &mut self.facts.symbols[position as usize];
            known.whole.start = known.whole.start.min(symbol.whole.start);
            known.whole.end = known.whole.end.max(symbol.whole.end);
            known.is_declaration &= symbol.is_declaration;
            position
        } else {
            self.facts.symbols.push(symbol);
            self.facts.symbols.len() as u32 - 1
        };
        self.symbols_by_name_offset.insert(name_offset, position);
        self.symbols_by_name_and_end.insert(name_and_end, position);
        position
    }

    pub fn finish(self) -> Facts {
        let mut facts = self.facts;
        facts.uses.sort_by_key(|name| name.start);
        facts.uses.dedup();
        facts.renamed_uses.sort_by_key(|used| used.range.start);
        facts.renamed_uses.dedup_by_key(|used| used.range.start);

        let regions = &mut facts.regions;
        join_overlapping(&mut regions.strings);
        join_overlapping(&mut regions.comments);
        join_overlapping(&mut regions.skipped_branches);
        join_overlapping(&mut regions.lost);
        join_overlapping(&mut regions.near_errors);
        facts
    }
}

/// Returns the signature as the pass saw it, or `None` if the file has the same text.
fn signature_without_directives(symbol: &Symbol, text: &[u8], pass_text: &[u8]) -> Option<String> {
    let signature = pass_text.get(symbol.signature.clone())?;
    if signature.len() > MAX_REWRITTEN_SIGNATURE_BYTES
        || *signature == text[symbol.signature.clone()]
    {
        return None;
    }
    let signature = String::from_utf8_lossy(signature);
    let words: Vec<&str> = signature.split_ascii_whitespace().collect();
    Some(words.join(" "))
}

/// Sorts the ranges, and replaces those that overlap with one range.
fn join_overlapping(ranges: &mut Vec<Range<usize>>) {
    ranges.sort_by_key(|range| range.start);
    let mut joined: Vec<Range<usize>> = Vec::new();
    for range in ranges.drain(..) {
        match joined.last_mut() {
            Some(last) if range.start < last.end => last.end = last.end.max(range.end),
            _ => joined.push(range),
        }
    }
    *ranges = joined;
}

//! `CellText`: a cell's code, with the place in the notebook's file that each byte came from.

use std::ops::Range;

use language_kit::{Facts, RenamedUse};

use super::json;

/// A signature is cut to this length, since `a, b, c = …` has a copy of its line for each name.
const MAX_SIGNATURE_BYTES: usize = 1000;

#[derive(Default)]
pub struct CellText {
    pub bytes: Vec<u8>,
    /// For each of `bytes`, the range of the byte or the escape that spells it in the file.
    origins: Vec<Range<usize>>,
}

impl CellText {
    /// Decodes and joins the JSON strings that `strings` are the ranges of.
    pub fn decode(file: &[u8], strings: &[Range<usize>]) -> Self {
        let mut text = Self::default();
        for string in strings {
            let mut offset = string.start;
            while offset < string.end {
                if file[offset] == b'\\'
                    && let Some((character, length)) = json::unescape(&file[offset..string.end])
                {
                    for byte in character.encode_utf8(&mut [0; 4]).bytes() {
                        text.push(byte, offset..offset + length);
                    }
                    offset += length;
                } else {
                    text.push(file[offset], offset..offset + 1);
                    offset += 1;
                }
            }
        }
        text
    }

    pub fn push(&mut self, byte: u8, origin: Range<usize>) {
        self.bytes.push(byte);
        self.origins.push(origin);
    }

    pub fn append_part(&mut self, other: &Self, part: Range<usize>) {
        self.bytes.extend_from_slice(&other.bytes[part.clone()]);
        self.origins.extend_from_slice(&other.origins[part]);
    }

    pub fn range_in_file(&self, range: Range<usize>) -> Range<usize> {
        let Some(first) = self.origins.get(range.start) else {
            let end = self.origins.last().map_or(0, |last| last.end);
            return end..end;
        };
        if range.is_empty() {
            return first.start..first.start;
        }
        first.start..self.origins[range.end - 1].end
    }

    /// Turns facts about this text into facts about the file. Keeps the decoded text of each
    /// signature, and of each name that the file spells with escapes.
    pub fn move_facts_to_file(&self, facts: &mut Facts) {
        let mut definition_offsets = Vec::new();
        for symbol in &mut facts.symbols {
            let signature = &self.bytes[symbol.signature.clone()];
            let length = signature.len().min(MAX_SIGNATURE_BYTES);
            symbol.signature_text = Some(String::from_utf8_lossy(&signature[..length]).into());
            definition_offsets.push(symbol.name_range.start);
        }
        definition_offsets.sort_unstable();

        for range in std::mem::take(&mut facts.uses) {
            if self.range_in_file(range.clone()).len() == range.len() {
                facts.uses.push(range);
            } else if definition_offsets.binary_search(&range.start).is_err() {
                let name = String::from_utf8_lossy(&self.bytes[range.clone()]).into();
                facts.renamed_uses.push(RenamedUse { range, name });
            }
        }
        facts.map_ranges(|range| self.range_in_file(range));
    }
}

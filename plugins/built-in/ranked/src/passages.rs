//! Cuts a file into passages of whole lines, preferably where a function or a section begins.
//! A passage is the unit that is indexed, scored and returned as a result.

use std::ops::Range;

/// Once a passage has this size, it ends at the next good place to cut: a barely indented line
/// after a blank line. At twice this size, it ends before any line that is not blank.
const TARGET_PASSAGE_BYTES: usize = 1000;
/// A file has at most about this many passages, so a huge file gets longer passages. Most huge
/// files are generated, and their passages would otherwise fill the index.
const MAX_PASSAGES: usize = 250;
/// A line that is indented further is probably inside a function, which is a bad place to cut.
const MAX_INDENT_AT_CUT: usize = 4;
const TAB_WIDTH: usize = 4;

/// Returns the byte ranges of the passages of `text`. The passages cover the whole text, and there
/// is always at least one.
pub fn split(text: &[u8]) -> Vec<Range<usize>> {
    // Sizes count each line ending as one byte, so that CRLF and LF files are cut at the same
    // lines.
    let carriage_return_count = memchr::memchr_iter(b'\r', text).count();
    let text_size = text.len() - carriage_return_count;
    let target_size = TARGET_PASSAGE_BYTES.max(text_size / MAX_PASSAGES);

    let mut passages = Vec::new();
    let mut passage_start = 0;
    let mut passage_size = 0;
    let mut follows_blank_line = false;
    for line_range in line_ranges(text) {
        let line = text[line_range.clone()].trim_ascii_end();

        if !line.is_empty() && passage_size >= target_size {
            let is_good_place = follows_blank_line && indent_width(line) <= MAX_INDENT_AT_CUT;
            if is_good_place || passage_size >= 2 * target_size {
                passages.push(passage_start..line_range.start);
                passage_start = line_range.start;
                passage_size = 0;
            }
        }

        // The 1 is the line ending, which was trimmed from `line`.
        passage_size += line.len() + 1;
        follows_blank_line = line.is_empty();
    }
    passages.push(passage_start..text.len());
    passages
}

/// Returns the index of the passage that has `line`, which counts from 1. A line past the end is taken
/// for the last.
pub fn index_of_line(text: &[u8], line: u32) -> usize {
    let lines = line_ranges(text).take(line as usize);
    let offset = lines.last().map_or(0, |range| range.start);
    split(text).partition_point(|passage| passage.start <= offset) - 1
}

pub fn strip_byte_order_mark(text: &[u8]) -> &[u8] {
    text.strip_prefix("\u{feff}".as_bytes()).unwrap_or(text)
}

/// Returns the byte range of each line, including its line ending.
pub fn line_ranges(text: &[u8]) -> impl Iterator<Item = Range<usize>> {
    let mut newlines = memchr::memchr_iter(b'\n', text);
    let mut end = 0;
    std::iter::from_fn(move || {
        let start = end;
        if start == text.len() {
            return None;
        }
        end = match newlines.next() {
            Some(newline) => newline + 1,
            None => text.len(),
        };
        Some(start..end)
    })
}

/// Returns the width of the line's indentation in columns.
pub fn indent_width(line: &[u8]) -> usize {
    let mut width = 0;
    for byte in line {
        match byte {
            b' ' => width += 1,
            b'\t' => width += TAB_WIDTH,
            _ => break,
        }
    }
    width
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn passages_begin_at_functions() {
        let body = "        step()\n\n".repeat(40);
        let function = format!("def f():\n    if a:\n{body}\n");
        let text = function.repeat(5);

        let passages = split(text.as_bytes());

        let starts: Vec<usize> = passages.iter().map(|passage| passage.start).collect();
        assert_eq!(starts, [0, 2 * function.len(), 4 * function.len()]);
    }

    #[test]
    fn a_huge_file_has_few_passages_whatever_its_line_endings() {
        let text = "a\n\n".repeat(1_000_000);
        let crlf_text = text.replace('\n', "\r\n");

        let passages = split(text.as_bytes());

        assert!((200..=251).contains(&passages.len()));
        assert_eq!(split(crlf_text.as_bytes()).len(), passages.len());
        let covered_bytes: usize = passages.iter().map(|passage| passage.len()).sum();
        assert_eq!(covered_bytes, text.len());
    }
}

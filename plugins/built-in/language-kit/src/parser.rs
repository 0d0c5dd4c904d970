//! Runs tree-sitter, within limits on its work.

use std::ops::{ControlFlow, Range};

use tree_sitter::{Language, ParseOptions, ParseState, Parser, Point, Tree};

use crate::ParseError;

/// The parser reports progress after each hundred steps. It is allowed one report for this many
/// bytes of text, and is then stopped. Real code needs under one for every 20 bytes, but noise
/// could cost minutes. Counting steps, and not seconds, gives every machine the same index.
const BYTES_PER_PROGRESS_REPORT: usize = 4;
/// The parser gets the text in chunks, so that a scanner (a grammar's tokenizer) that reads the
/// same lines again and again can be noticed and stopped.
const CHUNK_BYTES: usize = 1024;
static SPACES: [u8; CHUNK_BYTES] = [b' '; CHUNK_BYTES];
/// How often the parser may read each chunk, on average, before it is stopped.
const READS_PER_CHUNK: usize = 200;
/// How many progress reports, and how many reads, a text is allowed on top of the share for its
/// size.
const BASE_ALLOWANCE: usize = 2000;
/// A shorter run of white space is quicker to read than to jump over.
const MIN_SKIPPED_BYTES: usize = 48;
/// The parser goes through the list of ranges at every name, so a text may not have many more than this.
const MAX_SKIPPED_RUNS: usize = 1000;

/// Returns the error for a text that takes too much work, or would crash the grammar's scanner.
pub fn beyond_limits() -> ParseError {
    ParseError::Failed("beyond the parser's limits".into())
}

/// Runs the parser on `text[range]`. Fails if it takes too many steps or too many reads.
pub fn build_tree(
    language: &Language,
    text: &[u8],
    range: &Range<usize>,
) -> Result<Tree, ParseError> {
    // Line numbers are computed from offsets, so the tree's own rows do not matter.
    let included_range = tree_sitter::Range {
        start_byte: range.start,
        end_byte: range.end,
        start_point: Point::new(0, 0),
        end_point: Point::new(u32::MAX as usize, 0),
    };
    parse_ranges(language, text, &[included_range], range.len())
}

/// Like `build_tree` for all of `text`, but the parser jumps over long runs of white space, which it would
/// otherwise read a character at a time. Indentation and blank lines must mean nothing in the language.
pub fn build_tree_skipping_blanks(language: &Language, text: &[u8]) -> Result<Tree, ParseError> {
    // The rows are the real ones, since the parser counts lines to choose how to recover from an error.
    let mut ranges = Vec::new();
    let mut start_byte = 0;
    let mut start_point = Point::new(0, 0);
    for blank in long_blanks(text) {
        let end_point = point_after(start_point, &text[start_byte..blank.start]);
        ranges.push(tree_sitter::Range {
            start_byte,
            end_byte: blank.start,
            start_point,
            end_point,
        });
        start_byte = blank.end;
        start_point = point_after(end_point, &text[blank]);
    }
    ranges.push(tree_sitter::Range {
        start_byte,
        end_byte: text.len(),
        start_point,
        end_point: point_after(start_point, &text[start_byte..]),
    });
    parse_ranges(language, text, &ranges, text.len())
}

/// Returns the long runs of white space that follow a line's end, each without its last byte.
fn long_blanks(text: &[u8]) -> Vec<Range<usize>> {
    let min_length = MIN_SKIPPED_BYTES.max(text.len() / MAX_SKIPPED_RUNS);
    let mut blanks = Vec::new();
    let mut offset = 0;
    while let Some(distance) = memchr::memchr(b'\n', &text[offset..]) {
        let line = &text[offset..offset + distance];
        offset += distance + 1;
        // After a backslash, a comment goes on to the end of the next line.
        if line.trim_ascii_end().ends_with(b"\\") {
            continue;
        }
        let rest = &text[offset..];
        let length = rest.len() - rest.trim_ascii_start().len();
        if length >= min_length {
            blanks.push(offset..offset + length - 1);
        }
        offset += length;
    }
    blanks
}

fn point_after(start: Point, text: &[u8]) -> Point {
    let Some(last_line_end) = memchr::memrchr(b'\n', text) else {
        return Point::new(start.row, start.column + text.len());
    };
    let line_count = memchr::memchr_iter(b'\n', text).count();
    Point::new(start.row + line_count, text.len() - last_line_end - 1)
}

/// Runs the parser on the `ranges` of `text`, within the limits for a text of `length` bytes.
fn parse_ranges(
    language: &Language,
    text: &[u8],
    ranges: &[tree_sitter::Range],
    length: usize,
) -> Result<Tree, ParseError> {
    let mut parser = Parser::new();
    if let Err(error) = parser.set_language(language) {
        let reason = format!("not parsed, since the plugin's grammar cannot be used: {error}");
        return Err(ParseError::Failed(reason));
    }

    // This fails only for ranges that are out of order.
    parser
        .set_included_ranges(ranges)
        .map_err(|_| beyond_limits())?;

    let mut reports_left = BASE_ALLOWANCE + length / BYTES_PER_PROGRESS_REPORT;
    let mut on_progress = |_: &ParseState| {
        if reports_left == 0 {
            return ControlFlow::Break(());
        }
        reports_left -= 1;
        ControlFlow::Continue(())
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);

    let chunk_count = 1 + length / CHUNK_BYTES;
    let mut reads_left = BASE_ALLOWANCE + chunk_count * READS_PER_CHUNK;
    let mut read_chunk = |offset: usize, _: Point| {
        let end = text.len().min(offset + CHUNK_BYTES);
        let chunk = text.get(offset..end).unwrap_or_default();
        if reads_left == 0 {
            // With only spaces left, the parser soon ends. An empty chunk would end it sooner, but
            // crashes tree-sitter if it has asked for the rest of a character.
            return &SPACES[..chunk.len()];
        }
        reads_left -= 1;
        chunk
    };

    let old_tree = None;
    let tree = parser.parse_with_options(&mut read_chunk, old_tree, Some(options));
    // `read_chunk` may have replaced a part of the text, so the tree cannot be trusted.
    if reads_left == 0 {
        return Err(beyond_limits());
    }
    tree.ok_or_else(beyond_limits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_skipped_run_starts_after_the_line_break_that_ends_a_comment() {
        let spaces = " ".repeat(MIN_SKIPPED_BYTES);
        let text = format!("// a{spaces}\n{spaces}\nb\n c");
        let run_start = "// a\n".len() + spaces.len();
        let expected = run_start..run_start + spaces.len();
        assert_eq!(long_blanks(text.as_bytes()), [expected]);

        let continued = format!("// a \\\r\n{spaces}\r\nb");
        assert!(long_blanks(continued.as_bytes()).is_empty());
    }
}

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
    let mut parser = Parser::new();
    if let Err(error) = parser.set_language(language) {
        let reason = format!("not parsed, since the plugin's grammar cannot be used: {error}");
        return Err(ParseError::Failed(reason));
    }

    // Line numbers are computed from offsets, so the tree's own rows do not matter.
    let included_range = tree_sitter::Range {
        start_byte: range.start,
        end_byte: range.end,
        start_point: Point::new(0, 0),
        end_point: Point::new(u32::MAX as usize, 0),
    };
    // This fails only for ranges that are out of order.
    parser
        .set_included_ranges(&[included_range])
        .map_err(|_| beyond_limits())?;

    let mut reports_left = BASE_ALLOWANCE + range.len() / BYTES_PER_PROGRESS_REPORT;
    let mut on_progress = |_: &ParseState| {
        if reports_left == 0 {
            return ControlFlow::Break(());
        }
        reports_left -= 1;
        ControlFlow::Continue(())
    };
    let options = ParseOptions::new().progress_callback(&mut on_progress);

    let chunk_count = 1 + range.len() / CHUNK_BYTES;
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

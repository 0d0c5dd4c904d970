//! Prints `path:line:text` for an agent. A long line is cut to the part around its first match.

use std::io::{self, Write};
use std::ops::Range;
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::search::spec::PatternMatcher;
use grep_matcher::Matcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkFinish, SinkMatch};

const MAX_EXCERPT_BYTES: usize = 300;
/// How much of a long line is printed before its first match.
const BYTES_BEFORE_MATCH: usize = 100;
/// The most bytes that follow the first byte of a UTF-8 character.
const MAX_CONTINUATION_BYTES: usize = 3;

/// Receives the lines of one file from ripgrep's searcher.
pub(super) struct BriefSink<'a, W> {
    pub matched_lines: u64,
    path: &'a Path,
    matcher: &'a PatternMatcher,
    /// Set by the search's writer when a write fails. From then on, matches are only counted.
    is_output_closed: &'a AtomicBool,
    /// Whether the searcher has found a NUL. From then on, matches are only counted.
    is_binary: bool,
    out: W,
}

impl<'a, W: Write> BriefSink<'a, W> {
    pub fn new(
        path: &'a Path,
        matcher: &'a PatternMatcher,
        is_output_closed: &'a AtomicBool,
        out: W,
    ) -> Self {
        Self {
            matched_lines: 0,
            path,
            matcher,
            is_output_closed,
            is_binary: false,
            out,
        }
    }

    fn is_printing(&self) -> bool {
        !self.is_binary && !self.is_output_closed.load(Ordering::Relaxed)
    }

    fn print_line(
        &mut self,
        separator: char,
        line_number: Option<u64>,
        line: &[u8],
    ) -> io::Result<()> {
        if !self.is_printing() {
            return Ok(());
        }
        let line = line.strip_suffix(b"\n").unwrap_or(line);
        let excerpt = self.excerpt_range(line);

        let path = self.path.display();
        // The searcher gives no number if line numbers are turned off.
        let line_number = line_number.unwrap_or(0);
        let mut text = format!("{path}{separator}{line_number}{separator}");
        if excerpt.start > 0 {
            text += "[omitted start of long line ...] ";
        }
        text += &String::from_utf8_lossy(&line[excerpt.clone()]);
        if excerpt.end < line.len() {
            text += " [... omitted end of long line]";
        }
        writeln!(self.out, "{text}")
    }

    /// Returns the part of `line` to print: about its first `MAX_EXCERPT_BYTES` or, if those do not
    /// hold all of the first match, as many bytes from shortly before that match.
    fn excerpt_range(&self, line: &[u8]) -> Range<usize> {
        let mut start = 0;
        if let Ok(Some(first_match)) = self.matcher.find(line)
            && first_match.end() > MAX_EXCERPT_BYTES
        {
            start = first_match.start().saturating_sub(BYTES_BEFORE_MATCH);
        }
        next_char_boundary(line, start)..next_char_boundary(line, start + MAX_EXCERPT_BYTES)
    }
}

/// Returns the first offset from `offset` on that is not inside a UTF-8 character.
fn next_char_boundary(line: &[u8], offset: usize) -> usize {
    let offset = offset.min(line.len());
    let continuation_bytes = line[offset..]
        .iter()
        .take(MAX_CONTINUATION_BYTES)
        .take_while(|&&byte| is_continuation_byte(byte))
        .count();
    offset + continuation_bytes
}

/// Returns whether `byte` starts with the bits 10, as all but the first byte of a character do.
fn is_continuation_byte(byte: u8) -> bool {
    byte >> 6 == 0b10
}

/// Each method returns `Ok(true)` to make the searcher go on.
impl<W: Write> Sink for BriefSink<'_, W> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, line: &SinkMatch) -> io::Result<bool> {
        self.matched_lines += 1;
        self.print_line(':', line.line_number(), line.bytes())?;
        Ok(true)
    }

    fn context(&mut self, _: &Searcher, line: &SinkContext) -> io::Result<bool> {
        self.print_line('-', line.line_number(), line.bytes())?;
        Ok(true)
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        if self.is_printing() {
            writeln!(self.out, "--")?;
        }
        Ok(true)
    }

    fn binary_data(&mut self, _: &Searcher, _offset: u64) -> io::Result<bool> {
        self.is_binary = true;
        Ok(true)
    }

    fn finish(&mut self, _: &Searcher, _: &SinkFinish) -> io::Result<()> {
        if self.is_binary && self.matched_lines > 0 {
            writeln!(
                self.out,
                "{}: binary file matches; lines near or after its first NUL are not shown",
                self.path.display()
            )?;
        }
        Ok(())
    }
}

//! Prints `path:line:text` for an agent: of a long line, only the part around the match.

use std::io::{self, Write};
use std::path::Path;
use std::sync::atomic::{AtomicBool, Ordering};

use grep_matcher::Matcher;
use grep_regex::RegexMatcher;
use grep_searcher::{Searcher, Sink, SinkContext, SinkFinish, SinkMatch};

const SHOWN_BYTES: usize = 300;
/// How much of a long line is shown before its first match.
const LEAD_BYTES: usize = 100;

pub struct Brief<'a, W> {
    pub matched_lines: u64,
    path: &'a Path,
    matcher: &'a RegexMatcher,
    /// Set once the output takes no more. From then on, matches are only counted.
    only_counts: &'a AtomicBool,
    is_binary: bool,
    out: W,
}

impl<'a, W: Write> Brief<'a, W> {
    pub fn new(
        path: &'a Path,
        matcher: &'a RegexMatcher,
        only_counts: &'a AtomicBool,
        out: W,
    ) -> Self {
        Self {
            matched_lines: 0,
            path,
            matcher,
            only_counts,
            is_binary: false,
            out,
        }
    }

    fn is_printing(&self) -> bool {
        !self.is_binary && !self.only_counts.load(Ordering::Relaxed)
    }

    fn print(&mut self, separator: char, number: Option<u64>, line: &[u8]) -> io::Result<bool> {
        if self.is_printing() {
            let line = line.strip_suffix(b"\n").unwrap_or(line);
            let first_match = self
                .matcher
                .find(line)
                .ok()
                .flatten()
                .unwrap_or(grep_matcher::Match::zero(0));
            let start = if first_match.end() <= SHOWN_BYTES {
                0
            } else {
                first_match.start().saturating_sub(LEAD_BYTES)
            };
            let (start, end) = (boundary(line, start), boundary(line, start + SHOWN_BYTES));
            let before = if start > 0 {
                "[omitted start of long line ...] "
            } else {
                ""
            };
            let after = if end < line.len() {
                " [... omitted end of long line]"
            } else {
                ""
            };
            let (path, number, text) = (
                self.path.display(),
                number.unwrap_or(0),
                String::from_utf8_lossy(&line[start..end]),
            );
            writeln!(
                self.out,
                "{path}{separator}{number}{separator}{before}{text}{after}"
            )?;
        }
        Ok(true)
    }
}

/// The first place from `at` on that is not inside a UTF-8 character.
fn boundary(line: &[u8], at: usize) -> usize {
    let at = at.min(line.len());
    at + line[at..]
        .iter()
        .take(3)
        .take_while(|&&byte| byte & 0xc0 == 0x80)
        .count()
}

impl<W: Write> Sink for Brief<'_, W> {
    type Error = io::Error;

    fn matched(&mut self, _: &Searcher, found: &SinkMatch) -> io::Result<bool> {
        self.matched_lines += 1;
        self.print(':', found.line_number(), found.bytes())
    }

    fn context(&mut self, _: &Searcher, context: &SinkContext) -> io::Result<bool> {
        self.print('-', context.line_number(), context.bytes())
    }

    fn context_break(&mut self, _: &Searcher) -> io::Result<bool> {
        if self.is_printing() {
            writeln!(self.out, "--").map(|()| true)
        } else {
            Ok(true)
        }
    }

    fn binary_data(&mut self, _: &Searcher, _: u64) -> io::Result<bool> {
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

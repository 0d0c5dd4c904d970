//! Reads redirections, and the here-documents that they announce.

use std::ops::Range;

use crate::lexer::{Lexer, line_end};

/// A here-document whose text starts after the next line break.
pub struct Heredoc {
    delimiter: Vec<u8>,
    has_expansions: bool,
    allows_tabs: bool,
}

impl Lexer<'_> {
    pub fn read_redirection(&mut self) -> Option<()> {
        let length = match self.rest() {
            [b'<', b'<', b'<' | b'-', ..] | [b'&', b'>', b'>', ..] => 3,
            [_, b'<' | b'>' | b'&' | b'|', ..] => 2,
            _ => 1,
        };
        let operator = &self.rest()[..length];
        self.offset += length;
        self.skip_blanks_and_comment();

        let start = self.offset;
        let use_count = self.facts.uses.len();
        self.read_word()?;
        if self.offset == start {
            return None;
        }
        if matches!(operator, b"<<" | b"<<-") {
            self.facts.uses.truncate(use_count);
            let mut delimiter = self.text[start..self.offset].to_vec();
            delimiter.retain(|byte| !b"\"'\\".contains(byte));
            self.pending_heredocs.push(Heredoc {
                // Any quote in the delimiter turns expansions off.
                has_expansions: delimiter.len() == self.offset - start,
                allows_tabs: operator == b"<<-",
                delimiter,
            });
        }
        Some(())
    }

    pub fn read_heredocs(&mut self) -> Option<()> {
        for heredoc in std::mem::take(&mut self.pending_heredocs) {
            let last_line = self.find_delimiter_line(&heredoc)?;
            if heredoc.has_expansions {
                self.read_part(last_line.start, |lexer| lexer.read_quoted_text(None));
            } else {
                self.add_string(self.offset..last_line.start);
            }
            self.offset = self.text.len().min(last_line.end + 1);
        }
        Some(())
    }

    fn find_delimiter_line(&self, heredoc: &Heredoc) -> Option<Range<usize>> {
        let mut start = self.offset;
        while start < self.text.len() {
            let end = line_end(self.text, start);
            let mut line = &self.text[start..end];
            line = line.strip_suffix(b"\r").unwrap_or(line);
            while heredoc.allows_tabs
                && let [b'\t', rest @ ..] = line
            {
                line = rest;
            }
            if line == heredoc.delimiter {
                return Some(start..end);
            }
            start = end + 1;
        }
        None
    }
}

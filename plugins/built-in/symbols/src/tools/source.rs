//! A file's text, and what answers show of it.

use std::ops::Range;

use on_demand::page::Hit;
use serde_json::json;

use crate::symbol::{self, Symbol};

/// The most bytes of a signature or a line that are shown. Minified code has endless lines.
const MAX_SHOWN_BYTES: usize = 300;
/// A larger body is cut, since the host takes only so much.
const MAX_BODY_BYTES: usize = 1 << 20;

pub struct Source {
    pub path: String,
    text: Vec<u8>,
    line_ends: Vec<usize>,
}

impl Source {
    pub fn new(path: &str, text: Vec<u8>) -> Self {
        Self {
            path: path.into(),
            line_ends: memchr::memchr_iter(b'\n', &text).collect(),
            text,
        }
    }

    /// Lines count from 1.
    pub fn line(&self, offset: u32) -> u32 {
        self.line_ends.partition_point(|end| *end < offset as usize) as u32 + 1
    }

    pub fn end_line(&self, symbol: &Symbol) -> u32 {
        self.line(symbol.whole.end.saturating_sub(1).max(symbol.name_offset))
    }

    /// The line around an offset, without its ending or a byte-order mark.
    fn line_at(&self, offset: u32) -> Range<usize> {
        let before = self.line(offset) as usize - 1;
        let first = if self.text.starts_with("\u{feff}".as_bytes()) {
            3
        } else {
            0
        };
        let start = before
            .checked_sub(1)
            .map_or(first, |previous| self.line_ends[previous] + 1);
        let end = self
            .line_ends
            .get(before)
            .copied()
            .unwrap_or(self.text.len());
        start.min(offset as usize)..end - usize::from(self.text[..end].ends_with(b"\r"))
    }

    /// In bytes from 1, as editors take it from ripgrep.
    pub fn column(&self, offset: u32) -> usize {
        offset as usize - self.line_at(offset).start + 1
    }

    /// The line around an offset, or the part of a long line that is near it.
    pub fn excerpt(&self, offset: u32) -> String {
        let line = self.line_at(offset);
        let start = if line.len() > MAX_SHOWN_BYTES {
            line.start
                .max((offset as usize).saturating_sub(MAX_SHOWN_BYTES / 3))
        } else {
            line.start
        };
        let text = self.up_to(start..line.end, MAX_SHOWN_BYTES);
        format!(
            "{}{}",
            if start > line.start { "…" } else { "" },
            text.trim()
        )
    }

    /// On one line, without what opens the body.
    pub fn signature(&self, symbol: &Symbol) -> String {
        let text = self.up_to(
            symbol.signature.start as usize..symbol.signature.end as usize,
            MAX_SHOWN_BYTES,
        );
        let words = Vec::from_iter(text.split_whitespace().filter(|word| *word != "\\")).join(" ");
        words
            .trim_end_matches([' ', '{', ';', ','])
            .replace("( ", "(")
            .replace(", )", ")")
            .replace(" )", ")")
    }

    /// The symbol's source, with the indentation of its first line.
    pub fn body(&self, symbol: &Symbol) -> String {
        let (start, line_start) = (
            symbol.whole.start as usize,
            self.line_at(symbol.whole.start).start,
        );
        let is_first = self.text[line_start..start]
            .iter()
            .all(u8::is_ascii_whitespace);
        self.up_to(
            if is_first { line_start } else { start }..symbol.whole.end as usize,
            MAX_BODY_BYTES,
        )
        .replace("\r\n", "\n")
    }

    fn up_to(&self, range: Range<usize>, max_bytes: usize) -> String {
        let bytes = self.text.get(range).unwrap_or_default();
        let text = String::from_utf8_lossy(&bytes[..bytes.len().min(max_bytes)]);
        if bytes.len() > max_bytes {
            format!("{}…", text.trim_end_matches('\u{fffd}'))
        } else {
            text.into()
        }
    }

    /// A hit for one of the file's symbols, whose text is the signature and then a label in brackets.
    /// `all` are the file's symbols.
    pub fn hit(&self, all: &[Symbol], symbol: &Symbol, label: Label) -> Hit {
        let (line, end_line, signature) = (
            self.line(symbol.name_offset),
            self.end_line(symbol),
            self.signature(symbol),
        );
        let (start_line, container) = (
            self.line(symbol.whole.start),
            symbol::containers(all, symbol).join("."),
        );
        let lines = if start_line == end_line {
            format!("line {line}")
        } else {
            format!("lines {start_line}-{end_line}")
        };
        let (kind, depth) = (symbol.kind.name(), symbol::ancestors(all, symbol).count());
        let declaration = if symbol.is_declaration {
            " declaration"
        } else {
            ""
        };
        let text = match label {
            Label::WithContainer if !container.is_empty() => {
                format!("{signature}  [{kind}{declaration} in {container}, {lines}]")
            }
            Label::WithContainer => format!("{signature}  [{kind}{declaration}, {lines}]"),
            Label::Indented => format!(
                "{}{signature}  [{kind}{declaration}, {lines}]",
                "  ".repeat(depth)
            ),
        };
        let mut fields = json!({
            "name": symbol.name, "kind": kind, "signature": signature, "declaration": symbol.is_declaration,
            "startLine": start_line, "column": self.column(symbol.name_offset), "depth": depth,
        });
        if !container.is_empty() {
            fields["container"] = container.into();
        }
        Hit {
            path: self.path.clone(),
            lines: line..end_line,
            text,
            fields,
        }
    }
}

/// How a hit's text shows where the symbol belongs.
#[derive(Clone, Copy)]
pub enum Label {
    WithContainer,
    Indented,
}

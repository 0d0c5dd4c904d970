//! Splits a stream of bytes into lines, in bounded memory.

/// How many bytes of one line of free-form output are kept. The log shows far fewer.
pub const MAX_FREE_TEXT_LINE_BYTES: usize = 64 * 1024;

/// How much of the end of an overlong line is also kept, because the cause of a crash comes last.
const TAIL_BYTES: usize = 4096;

/// One line without its line break, not yet decoded or redacted.
pub struct RawLine<'a> {
    /// The start of the line, up to the splitter's limit.
    pub bytes: &'a [u8],
    /// The last `TAIL_BYTES` of the whole line, even if `bytes` is truncated.
    pub tail: &'a [u8],
    /// How many characters were past the limit, and are missing from `bytes`.
    pub dropped_chars: u64,
}

/// Takes bytes in pieces of any size, and passes on each line that is not empty.
pub struct LineSplitter {
    max_line_bytes: usize,
    /// The current line so far, up to `max_line_bytes`.
    line_head: Vec<u8>,
    /// Empty until the current line exceeds `max_line_bytes`. Then it holds the line's latest
    /// bytes, up to twice `TAIL_BYTES`.
    overflow_tail: Vec<u8>,
    dropped_chars: u64,
}

impl LineSplitter {
    pub fn new(max_line_bytes: usize) -> Self {
        Self {
            max_line_bytes,
            line_head: Vec::new(),
            overflow_tail: Vec::new(),
            dropped_chars: 0,
        }
    }

    /// Adds `bytes` to the stream, and calls `on_line` for each line that they complete.
    pub fn push(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(RawLine)) {
        while let Some(newline) = memchr::memchr(b'\n', bytes) {
            self.append_to_line(&bytes[..newline]);
            self.flush(&mut on_line);
            bytes = &bytes[newline + 1..];
        }
        self.append_to_line(bytes);
    }

    /// Ends the current line, as at the end of the stream, and calls `on_line` unless it is empty.
    pub fn flush(&mut self, on_line: impl FnOnce(RawLine)) {
        if self.line_head.is_empty() {
            return;
        }
        on_line(RawLine {
            bytes: &self.line_head,
            tail: self.line_tail(),
            dropped_chars: self.dropped_chars,
        });

        self.line_head.clear();
        self.overflow_tail.clear();
        self.dropped_chars = 0;
    }

    fn append_to_line(&mut self, bytes: &[u8]) {
        let room = self.max_line_bytes - self.line_head.len();
        let (kept, overflow) = bytes.split_at(bytes.len().min(room));
        self.line_head.extend_from_slice(kept);

        if !overflow.is_empty() {
            // `overflow` may be too short to fill the tail, so keep the bytes before it too.
            let previous_tail = self.line_tail();
            self.overflow_tail = [previous_tail, last_bytes(overflow)].concat();
            self.dropped_chars += count_utf8_chars(overflow);
        }
    }

    /// Returns the last `TAIL_BYTES` of the current line.
    fn line_tail(&self) -> &[u8] {
        if self.overflow_tail.is_empty() {
            last_bytes(&self.line_head)
        } else {
            last_bytes(&self.overflow_tail)
        }
    }
}

/// Returns the last `TAIL_BYTES` of `bytes`, or all of a shorter slice.
fn last_bytes(bytes: &[u8]) -> &[u8] {
    let start = bytes.len().saturating_sub(TAIL_BYTES);
    &bytes[start..]
}

/// Counts the characters that begin in `bytes`, which may start or end inside a character.
fn count_utf8_chars(bytes: &[u8]) -> u64 {
    let first_bytes = bytes.iter().filter(|&&byte| !is_utf8_continuation(byte));
    first_bytes.count() as u64
}

fn is_utf8_continuation(byte: u8) -> bool {
    byte & 0b1100_0000 == 0b1000_0000
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Returns a line's text, and how many characters it lost.
    fn summarize(line: RawLine) -> (String, u64) {
        let text = String::from_utf8(line.bytes.to_vec()).unwrap();
        (text, line.dropped_chars)
    }

    #[test]
    fn lines_do_not_depend_on_the_size_of_the_reads() {
        let input = "é😀\n\n12345678éé\nlast".as_bytes();
        let max_line_bytes = 8;
        let expected = [
            ("é😀".to_owned(), 0),
            ("12345678".to_owned(), 2),
            ("last".to_owned(), 0),
        ];

        for read_size in 1..=input.len() {
            let mut splitter = LineSplitter::new(max_line_bytes);
            let mut lines = Vec::new();
            for chunk in input.chunks(read_size) {
                splitter.push(chunk, |line| lines.push(summarize(line)));
            }
            splitter.flush(|line| lines.push(summarize(line)));
            assert_eq!(lines, expected, "{read_size}");
        }
    }
}

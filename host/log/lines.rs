//! Splits a stream of bytes into lines, in bounded memory.

/// How much of one line of free-form output is kept. The log shows far less.
pub const FREE_TEXT_LIMIT: usize = 64 * 1024;

/// How much of the end of an overlong line is also kept, since a crash's cause comes last.
const ENDING_BYTES: usize = 4096;

pub struct RawLine<'a> {
    pub bytes: &'a [u8],
    /// The last bytes of the line as it was written.
    pub ending: &'a [u8],
    /// Characters past the limit, which were counted and thrown away.
    pub dropped_chars: u64,
}

pub struct LineSplitter {
    limit: usize,
    pending: Vec<u8>,
    /// The last bytes of the current line. Empty unless the line is past the limit.
    ending: Vec<u8>,
    dropped_chars: u64,
}

impl LineSplitter {
    pub fn new(limit: usize) -> Self {
        Self {
            limit,
            pending: Vec::new(),
            ending: Vec::new(),
            dropped_chars: 0,
        }
    }

    pub fn push(&mut self, mut bytes: &[u8], mut on_line: impl FnMut(RawLine)) {
        while let Some(end) = memchr::memchr(b'\n', bytes) {
            self.keep(&bytes[..end]);
            self.flush(&mut on_line);
            bytes = &bytes[end + 1..];
        }
        self.keep(bytes);
    }

    /// Ends the current line, as at the end of the stream.
    pub fn flush(&mut self, on_line: impl FnOnce(RawLine)) {
        if !self.pending.is_empty() {
            let ending = last_bytes(if self.ending.is_empty() {
                &self.pending
            } else {
                &self.ending
            });
            on_line(RawLine {
                bytes: &self.pending,
                ending,
                dropped_chars: std::mem::take(&mut self.dropped_chars),
            });
            self.pending.clear();
            self.ending.clear();
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (kept, dropped) = bytes.split_at(bytes.len().min(self.limit - self.pending.len()));
        self.pending.extend_from_slice(kept);
        if !dropped.is_empty() {
            let before = if self.ending.is_empty() {
                &self.pending
            } else {
                &self.ending
            };
            self.ending = [last_bytes(before), last_bytes(dropped)].concat();
        }
        let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
        self.dropped_chars += dropped
            .iter()
            .filter(|&&byte| !is_continuation(byte))
            .count() as u64;
    }
}

fn last_bytes(bytes: &[u8]) -> &[u8] {
    &bytes[bytes.len().saturating_sub(ENDING_BYTES)..]
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Each line's text, and how many characters it lost.
    fn split(
        limit: usize,
        reads: impl IntoIterator<Item = impl AsRef<[u8]>>,
    ) -> Vec<(String, u64)> {
        let (mut splitter, mut lines) = (LineSplitter::new(limit), Vec::new());
        let mut note = |line: RawLine| {
            lines.push((
                String::from_utf8(line.bytes.into()).unwrap(),
                line.dropped_chars,
            ))
        };
        reads
            .into_iter()
            .for_each(|bytes| splitter.push(bytes.as_ref(), &mut note));
        splitter.flush(note);
        lines
    }

    #[test]
    fn lines_are_the_same_wherever_the_reads_fall() {
        let bytes = "é😀\n\n12345678éé\nlast".as_bytes();
        for size in 1..=bytes.len() {
            assert_eq!(
                split(8, bytes.chunks(size)),
                [
                    ("é😀".into(), 0),
                    ("12345678".into(), 2),
                    ("last".into(), 0)
                ],
                "{size}"
            );
        }
    }
}

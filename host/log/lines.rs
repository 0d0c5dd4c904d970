//! Splits a stream of bytes into lines, in bounded memory.

/// How much of one line of free-form output is kept. The log shows far less.
pub const FREE_TEXT_LIMIT: usize = 64 * 1024;

pub struct RawLine<'a> {
    pub bytes: &'a [u8],
    /// Characters past the limit, which were counted and thrown away.
    pub dropped_chars: u64,
}

pub struct LineSplitter {
    limit: usize,
    pending: Vec<u8>,
    dropped_chars: u64,
}

impl LineSplitter {
    pub fn new(limit: usize) -> Self {
        Self { limit, pending: Vec::new(), dropped_chars: 0 }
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
            on_line(RawLine { bytes: &self.pending, dropped_chars: std::mem::take(&mut self.dropped_chars) });
            self.pending.clear();
        }
    }

    fn keep(&mut self, bytes: &[u8]) {
        let (kept, dropped) = bytes.split_at(bytes.len().min(self.limit - self.pending.len()));
        self.pending.extend_from_slice(kept);
        let is_continuation = |byte: u8| byte & 0xc0 == 0x80;
        self.dropped_chars += dropped.iter().filter(|&&byte| !is_continuation(byte)).count() as u64;
    }
}

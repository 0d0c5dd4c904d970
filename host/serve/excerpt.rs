//! Takes only as much output as an agent can afford to read.

use std::io::{self, Write};

const MAX_BYTES: usize = 40_000;

pub struct Excerpt {
    bytes: Vec<u8>,
    lines_left: usize,
    pub is_cut: bool,
}

impl Excerpt {
    pub fn new(max_lines: usize) -> Self {
        Self { bytes: Vec::new(), lines_left: max_lines, is_cut: false }
    }

    pub fn text(&self) -> String {
        String::from_utf8_lossy(&self.bytes).trim_end().into()
    }
}

impl Write for Excerpt {
    /// Takes one line at a time. When the excerpt is full, it fails as a closed pipe does.
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let Some(line) = bytes.split_inclusive(|&byte| byte == b'\n').next() else { return Ok(0) };
        let room = MAX_BYTES - self.bytes.len();
        // A line that does not fit is refused, except the first, which is cut short.
        if self.lines_left == 0 || (line.len() > room && !self.bytes.is_empty()) {
            self.is_cut = true;
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        self.lines_left -= 1;
        self.bytes.write(&line[..line.len().min(room)])
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

//! Where a walk's results go.

use std::io::{self, Write};

/// Keeps the first failure to write. To a search, every such failure looks like a reader that has left.
pub struct Output<'a, W> {
    out: W,
    /// The line between two blocks.
    separator: Option<&'a [u8]>,
    has_written: bool,
    error: Option<io::Error>,
}

impl<'a, W: Write> Output<'a, W> {
    pub fn new(out: W, separator: Option<&'a [u8]>) -> Self {
        Self {
            out,
            separator,
            has_written: false,
            error: None,
        }
    }

    /// Fails if any output was lost, unless that is because the reader has left.
    pub fn finish(mut self) -> io::Result<()> {
        let _ = self.flush();
        self.error
            .filter(|error| error.kind() != io::ErrorKind::BrokenPipe)
            .map_or(Ok(()), Err)
    }

    pub fn write_block(&mut self, block: &[u8]) -> io::Result<()> {
        if let Some(separator) = self
            .separator
            .filter(|_| std::mem::replace(&mut self.has_written, true))
        {
            self.write_all(&[separator, b"\n"].concat())?;
        }
        self.write_all(block)
    }

    fn note<T>(&mut self, result: io::Result<T>) -> io::Result<T> {
        result.map_err(|error| {
            self.error.get_or_insert(error);
            io::ErrorKind::BrokenPipe.into()
        })
    }
}

impl<W: Write> Write for Output<'_, W> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let written = self.out.write_all(bytes);
        self.note(written).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        let flushed = self.out.flush();
        self.note(flushed)
    }
}

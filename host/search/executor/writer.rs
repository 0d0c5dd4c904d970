//! The output of a search, which puts separators between files and remembers a failed write.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};

/// Writes a search's results to `out`.
///
/// After its first failure, the writer is *closed*: it writes nothing more, and every call fails
/// with `BrokenPipe`. So the code that searches needs to handle only that one kind of error.
pub(super) struct ResultWriter<'a> {
    out: &'a mut (dyn Write + Send),
    /// Shared with the searching threads, which read it without locking the writer.
    is_closed: &'a AtomicBool,
    first_error: Option<io::Error>,
    /// The bytes between the results of two files.
    separator: Vec<u8>,
    has_separator_before_stats: bool,
    has_written_file: bool,
}

impl<'a> ResultWriter<'a> {
    pub fn new(out: &'a mut (dyn Write + Send), is_closed: &'a AtomicBool) -> Self {
        Self {
            out,
            is_closed,
            first_error: None,
            separator: Vec::new(),
            has_separator_before_stats: false,
            has_written_file: false,
        }
    }

    /// Sets the `line` to write between the results of two files. As in ripgrep on one thread, the
    /// line ends with the input's line `terminator`.
    pub fn separate_sorted_files(&mut self, line: &[u8], terminator: &[u8]) {
        self.separator = [line, terminator].concat();
    }

    /// Sets the `line` to write between the results of two files. As in ripgrep on several threads,
    /// the line always ends with `\n`, and also comes before the statistics.
    pub fn separate_unsorted_files(&mut self, line: &[u8]) {
        self.separator = [line, b"\n"].concat();
        self.has_separator_before_stats = true;
    }

    /// Writes a file's results, or the first part of them, after a separator if one is due.
    pub fn write_file_results(&mut self, bytes: &[u8]) -> io::Result<()> {
        if bytes.is_empty() {
            return Ok(());
        }
        if self.has_written_file && !self.separator.is_empty() {
            let separator = self.separator.clone();
            self.write_all(&separator)?;
        }
        self.has_written_file = true;
        self.write_all(bytes)
    }

    /// Writes the statistics, after a separator if one is due.
    pub fn write_stats(&mut self, text: &str) -> io::Result<()> {
        if self.has_separator_before_stats {
            // The statistics get their separator just as another file's results would.
            return self.write_file_results(text.as_bytes());
        }
        self.write_all(text.as_bytes())
    }

    /// Flushes the output. Fails if any output was lost, unless that is because the reader has gone
    /// away, as `head` does.
    pub fn finish(&mut self) -> io::Result<()> {
        // A failed flush leaves its error in `first_error`.
        let _ = self.flush();
        match self.first_error.take() {
            Some(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error),
            _ => Ok(()),
        }
    }

    /// Runs `operation` on the output, unless the writer is closed. If `operation` fails, keeps its
    /// error for `finish`, and closes the writer.
    fn unless_closed(
        &mut self,
        operation: impl FnOnce(&mut dyn Write) -> io::Result<()>,
    ) -> io::Result<()> {
        if self.is_closed.load(Ordering::Relaxed) {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        if let Err(error) = operation(self.out) {
            self.first_error = Some(error);
            self.is_closed.store(true, Ordering::Relaxed);
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        Ok(())
    }
}

impl Write for ResultWriter<'_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.unless_closed(|out| out.write_all(bytes))?;
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.unless_closed(|out| out.flush())
    }
}

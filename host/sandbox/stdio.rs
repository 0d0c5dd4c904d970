//! The stdout and stderr of a guest (a running plugin), which go to the log line by line.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::log::lines::{LineSplitter, MAX_FREE_TEXT_LINE_BYTES, RawLine};
use crate::log::{self, Level, ProviderLog};

/// How many of the last lines are kept. This is enough for a panic's message, or the end of a
/// traceback.
const MAX_TAIL_LINES: usize = 4;
/// How many characters of the last lines an error quotes. This leaves room in a log line for the
/// message around the quotation.
const MAX_TAIL_CHARS: usize = 1200;

/// One output stream of a guest. Clones write to the same stream.
#[derive(Clone)]
pub struct GuestOutput(Arc<Mutex<OutputState>>);

impl GuestOutput {
    pub fn new(log: &ProviderLog, level: Level) -> Self {
        let state = OutputState {
            splitter: LineSplitter::new(MAX_FREE_TEXT_LINE_BYTES),
            logger: LineLogger {
                log: log.clone(),
                level,
                last_lines: VecDeque::new(),
            },
        };
        Self(Arc::new(Mutex::new(state)))
    }

    /// Logs any unfinished line, and returns the last few lines for an error message: joined into
    /// one line, redacted, and cut to their last `MAX_TAIL_CHARS`.
    pub fn finish(&self) -> String {
        let mut state = self.lock();
        state.log_unfinished_line();

        let last_lines = state.logger.last_lines.make_contiguous().join("\n");
        let redacted = log::one_line(&last_lines);
        let excess_chars = redacted.chars().count().saturating_sub(MAX_TAIL_CHARS);
        redacted.chars().skip(excess_chars).collect()
    }

    fn lock(&self) -> MutexGuard<'_, OutputState> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl IsTerminal for GuestOutput {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for GuestOutput {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 calls this method, and the host does not link WASI 0.3.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for GuestOutput {
    /// Returns at once, since the stream can always take more bytes.
    async fn ready(&mut self) {}
}

impl OutputStream for GuestOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.lock().push(&bytes);
        Ok(())
    }

    /// Does nothing: a line is logged once it is complete, so that a flush does not split it.
    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    /// Returns how many bytes the guest may pass to its next `write`. The stream is never full.
    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MAX_FREE_TEXT_LINE_BYTES)
    }
}

/// The state that the clones of a `GuestOutput` share.
struct OutputState {
    splitter: LineSplitter,
    logger: LineLogger,
}

impl OutputState {
    /// Logs each line that `bytes` completes, and buffers the remainder.
    fn push(&mut self, bytes: &[u8]) {
        self.splitter.push(bytes, |line| self.logger.write(line));
    }

    fn log_unfinished_line(&mut self) {
        self.splitter.flush(|line| self.logger.write(line));
    }
}

/// Writes lines to the log, and keeps the last few for the error message of a crash.
struct LineLogger {
    log: ProviderLog,
    level: Level,
    last_lines: VecDeque<String>,
}

impl LineLogger {
    fn write(&mut self, line: RawLine) {
        if self.last_lines.len() == MAX_TAIL_LINES {
            self.last_lines.pop_front();
        }
        // `tail` is the whole line, or the end of a very long one, where a crash gives its cause.
        let line_tail = String::from_utf8_lossy(line.tail).into_owned();
        self.last_lines.push_back(line_tail);
        self.log.write_raw(self.level, line);
    }
}

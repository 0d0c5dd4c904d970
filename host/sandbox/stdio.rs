//! A guest's stdout and stderr, which go to the log line by line.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use bytes::Bytes;
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::p2::{OutputStream, Pollable, StreamResult};

use crate::log::lines::{FREE_TEXT_LIMIT, LineSplitter, RawLine};
use crate::log::{self, Level, ProviderLog};

/// Enough for a panic's message, or the end of a traceback.
const REMEMBERED_LINES: usize = 4;
/// How much of a guest's last lines an error quotes. It leaves room in a log line for the message around it.
const REMEMBERED_CHARS: usize = 1200;

#[derive(Clone)]
pub struct GuestOutput(Arc<Mutex<(LineSplitter, Sink)>>);

struct Sink {
    log: ProviderLog,
    level: Level,
    last_lines: VecDeque<String>,
}

impl Sink {
    fn write(&mut self, line: RawLine) {
        if self.last_lines.len() == REMEMBERED_LINES {
            self.last_lines.pop_front();
        }
        self.last_lines
            .push_back(String::from_utf8_lossy(line.tail).into());
        self.log.write_raw(self.level, line);
    }
}

impl GuestOutput {
    pub fn new(log: &ProviderLog, level: Level) -> Self {
        let sink = Sink {
            log: log.clone(),
            level,
            last_lines: VecDeque::new(),
        };
        Self(Arc::new(Mutex::new((
            LineSplitter::new(FREE_TEXT_LIMIT),
            sink,
        ))))
    }

    fn lock(&self) -> MutexGuard<'_, (LineSplitter, Sink)> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Logs any unfinished line, and returns the last few lines joined into one.
    pub fn finish(&self) -> String {
        let (splitter, sink) = &mut *self.lock();
        splitter.flush(|line| sink.write(line));
        let text = log::one_line(&sink.last_lines.make_contiguous().join("\n"));
        text.chars()
            .skip(text.chars().count().saturating_sub(REMEMBERED_CHARS))
            .collect()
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

    /// Only WASI 0.3 calls this, and we do not link WASI 0.3.
    fn async_stream(&self) -> Box<dyn tokio::io::AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[wasmtime_wasi::async_trait]
impl Pollable for GuestOutput {
    async fn ready(&mut self) {}
}

impl OutputStream for GuestOutput {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        let (splitter, sink) = &mut *self.lock();
        splitter.push(&bytes, |line| sink.write(line));
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(FREE_TEXT_LIMIT)
    }
}

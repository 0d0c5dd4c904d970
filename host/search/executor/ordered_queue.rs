//! Lets threads search files in parallel while the results are printed in order, in bounded memory.
//!
//! Each file has a position in the output, and its *turn* comes once all earlier files are printed.
//! A thread that finishes a file before the file's turn leaves the results in the queue. A thread
//! that finishes a file in its turn prints that file, and the queued files that directly follow it.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use super::file_searcher::FileMatches;

/// Once a file has this much output, the thread waits for the file's turn, and then prints the
/// output in chunks of this size.
const MAX_CHUNK_BYTES: usize = 1 << 20;
/// How much output may wait in the queue. Beyond this, a thread waits for its turn.
const MAX_QUEUED_BYTES: usize = 8 << 20;

/// A file's output, or one part of it if it is long.
pub(super) struct ResultChunk {
    pub output: Vec<u8>,
    /// Whether this is the file's first chunk.
    pub is_first: bool,
    /// The file's matches, or an error message. Only the file's last chunk has this.
    pub result: Option<Result<FileMatches, String>>,
}

/// Gets the chunks in order, and returns `Break` to stop the search.
type PrintChunk<'a> = &'a mut (dyn FnMut(ResultChunk) -> ControlFlow<()> + Send);

pub(super) struct OrderedQueue<'a> {
    state: Mutex<QueueState<'a>>,
    turn_changed: Condvar,
}

struct QueueState<'a> {
    print_chunk: PrintChunk<'a>,
    /// The position of the file that is printed next.
    turn: usize,
    /// The files that were finished before their turn, by position.
    queued: BTreeMap<usize, ResultChunk>,
    queued_bytes: usize,
    waiting_threads: usize,
    has_stopped: bool,
}

impl QueueState<'_> {
    fn flow(&self) -> ControlFlow<()> {
        if self.has_stopped {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    /// Prints `chunk`, unless the search has stopped. Stops the search if `print_chunk` asks to.
    fn print(&mut self, chunk: ResultChunk) {
        if !self.has_stopped {
            self.has_stopped = (self.print_chunk)(chunk).is_break();
        }
    }

    /// Prints the queued files whose turn has come.
    fn print_ready_files(&mut self) {
        while let Some(chunk) = self.queued.remove(&self.turn) {
            self.queued_bytes -= chunk.output.len();
            self.turn += 1;
            self.print(chunk);
        }
    }
}

impl<'a> OrderedQueue<'a> {
    pub fn new(print_chunk: PrintChunk<'a>) -> Self {
        let state = QueueState {
            print_chunk,
            turn: 0,
            queued: BTreeMap::new(),
            queued_bytes: 0,
            waiting_threads: 0,
            has_stopped: false,
        };
        Self {
            state: Mutex::new(state),
            turn_changed: Condvar::new(),
        }
    }

    /// Returns the writer for the file at `position`. Every position from 0 up must get a writer
    /// that is then finished, or the later files wait for ever.
    pub fn writer_for(&self, position: usize) -> FileWriter<'_, 'a> {
        FileWriter {
            queue: self,
            position,
            buffer: Vec::new(),
            is_first_chunk: true,
        }
    }

    /// Returns `Break` if the search has been stopped.
    pub fn flow(&self) -> ControlFlow<()> {
        self.lock().flow()
    }

    fn lock(&self) -> MutexGuard<'_, QueueState<'a>> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until `is_ready` returns true or the search has stopped, and returns the locked state.
    fn lock_when(&self, is_ready: impl Fn(&QueueState) -> bool) -> MutexGuard<'_, QueueState<'a>> {
        let mut state = self.lock();
        while !is_ready(&state) && !state.has_stopped {
            state.waiting_threads += 1;
            state = self
                .turn_changed
                .wait(state)
                .unwrap_or_else(PoisonError::into_inner);
            state.waiting_threads -= 1;
        }
        state
    }

    /// Unlocks the queue and wakes the waiting threads. Returns `Break` if the search has been
    /// stopped.
    fn unlock(&self, state: MutexGuard<QueueState>) -> ControlFlow<()> {
        // `notify_all` makes a system call even if no thread waits, and this runs for each file.
        if state.waiting_threads > 0 {
            self.turn_changed.notify_all();
        }
        state.flow()
    }
}

/// Collects one file's output.
pub(super) struct FileWriter<'q, 'a> {
    queue: &'q OrderedQueue<'a>,
    position: usize,
    buffer: Vec<u8>,
    /// Whether `buffer` holds the start of the file's output.
    is_first_chunk: bool,
}

impl FileWriter<'_, '_> {
    /// Adds the rest of the file's output, and its result, to the queue, and prints every file
    /// whose turn has come. If the queue is full, first waits for room or for this file's turn.
    /// Returns `Break` if the search has been stopped.
    pub fn finish(mut self, result: Result<FileMatches, String>) -> ControlFlow<()> {
        let mut chunk = self.take_chunk();
        chunk.result = Some(result);
        let mut state = self.queue.lock_when(|state| {
            state.turn == self.position || state.queued_bytes < MAX_QUEUED_BYTES
        });
        state.queued_bytes += chunk.output.len();
        state.queued.insert(self.position, chunk);
        state.print_ready_files();
        self.queue.unlock(state)
    }

    fn take_chunk(&mut self) -> ResultChunk {
        let is_first = self.is_first_chunk;
        self.is_first_chunk = false;
        ResultChunk {
            output: std::mem::take(&mut self.buffer),
            is_first,
            result: None,
        }
    }
}

impl Write for FileWriter<'_, '_> {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.buffer.extend_from_slice(bytes);
        if self.buffer.len() >= MAX_CHUNK_BYTES {
            let chunk = self.take_chunk();
            let mut state = self.queue.lock_when(|state| state.turn == self.position);
            state.print(chunk);
            if self.queue.unlock(state).is_break() {
                // The search has stopped. Failing like a closed output ends this file's search too.
                return Err(io::ErrorKind::BrokenPipe.into());
            }
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// A thread that panics never finishes its file, so the other threads are told to stop waiting for
/// it.
impl Drop for FileWriter<'_, '_> {
    fn drop(&mut self) {
        if std::thread::panicking() {
            self.queue.lock().has_stopped = true;
            self.queue.turn_changed.notify_all();
        }
    }
}

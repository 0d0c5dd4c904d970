//! Reads files and has them parsed on every core, ahead of the provider that asked for their facts.
//!
//! One thread reads the files in order. It passes each file to the parsing threads, and passes the
//! provider a channel on which that file's result will arrive. So the provider gets the results in
//! order, whichever is ready first.

use std::sync::{Arc, Condvar, Mutex, PoisonError, mpsc};
use std::thread;

use tokio::sync::{mpsc as async_mpsc, oneshot};

use super::CheckoutView;
use super::bindings::codeindex::sync::files as wit;
use super::facts::{Facts, FileParser, ParseOptions, ParseOutcome};
use crate::language_table::MAX_FIRST_LINE_BYTES;

/// How much text may be read ahead of the provider. With this much, the parsing threads still have
/// work while the provider writes a part of its index. The facts of a text take about twice its size.
const MAX_READ_AHEAD_BYTES: usize = 16 << 20;
/// What a file counts for beside its text, so that the number of files is limited too.
const FILE_OVERHEAD_BYTES: usize = 4 << 10;

/// The arguments of the WIT's `read-facts`.
pub struct FactRequest {
    pub paths: Vec<String>,
    pub max_bytes: u64,
    pub parse_options: ParseOptions,
}

/// The WIT's `fact-reader` resource. Dropping it stops its threads, once each has finished its file.
pub struct FactReader {
    results: async_mpsc::UnboundedReceiver<oneshot::Receiver<ParsedFile>>,
    /// The facts of the file that `next_file` returned last.
    pub(super) facts: Facts,
}

/// A file that waits for a parsing thread.
struct Task {
    file: wit::File,
    reservation: Reservation,
    result: oneshot::Sender<ParsedFile>,
}

struct ParsedFile {
    file: wit::File,
    outcome: ParseOutcome,
    _reservation: Reservation,
}

impl FactReader {
    pub(super) fn start(
        view: Arc<CheckoutView>,
        parser: Arc<dyn FileParser>,
        request: FactRequest,
        max_threads: usize,
    ) -> std::io::Result<Self> {
        let (task_sender, task_receiver) = mpsc::channel();
        let task_receiver = Arc::new(Mutex::new(task_receiver));
        for _ in 0..max_threads.min(request.paths.len()) {
            let worker = ParsingThread {
                tasks: task_receiver.clone(),
                view: view.clone(),
                parser: parser.clone(),
                options: request.parse_options,
            };
            thread::Builder::new().spawn(move || worker.run())?;
        }

        let (result_sender, results) = async_mpsc::unbounded_channel();
        thread::Builder::new()
            .spawn(move || read_files(&view, request, task_sender, result_sender))?;
        Ok(Self {
            results,
            facts: Facts::default(),
        })
    }

    /// Waits for the next file, and keeps its facts in `self.facts`. Returns `None` after the last.
    pub(super) async fn next_file(
        &mut self,
    ) -> wasmtime::Result<Option<(wit::File, wit::ParseStatus)>> {
        self.facts = Facts::default();
        let Some(result) = self.results.recv().await else {
            return Ok(None);
        };
        let Ok(parsed) = result.await else {
            wasmtime::bail!("a thread that parses files has stopped");
        };

        let status = match parsed.outcome {
            ParseOutcome::NoLanguage => wit::ParseStatus::NoLanguage,
            ParseOutcome::Parsed { language, facts } => {
                self.facts = *facts;
                wit::ParseStatus::Parsed(language)
            }
            ParseOutcome::Skipped => wit::ParseStatus::Skipped,
            ParseOutcome::Refused(reason)
            | ParseOutcome::Failed(reason)
            | ParseOutcome::NotTried(reason) => wit::ParseStatus::Failed(reason),
        };
        Ok(Some((parsed.file, status)))
    }
}

/// Reads the files in order, until the last one or until the `FactReader` is dropped.
fn read_files(
    view: &CheckoutView,
    request: FactRequest,
    tasks: mpsc::Sender<Task>,
    results: async_mpsc::UnboundedSender<oneshot::Receiver<ParsedFile>>,
) {
    let read_ahead = Arc::new(ReadAhead::default());
    for file in view.read_each(request.paths, request.max_bytes) {
        let text_bytes = match &file.content {
            wit::Content::Text(bytes) => bytes.len(),
            _ => 0,
        };
        let (result, result_receiver) = oneshot::channel();
        let task = Task {
            file,
            reservation: read_ahead.reserve(FILE_OVERHEAD_BYTES + text_bytes),
            result,
        };
        if results.send(result_receiver).is_err() || tasks.send(task).is_err() {
            return;
        }
        read_ahead.wait_for_room();
    }
}

struct ParsingThread {
    tasks: Arc<Mutex<mpsc::Receiver<Task>>>,
    view: Arc<CheckoutView>,
    parser: Arc<dyn FileParser>,
    options: ParseOptions,
}

impl ParsingThread {
    fn run(self) {
        while let Some(task) = self.next_task() {
            // The `FactReader` has been dropped. Dropping its tasks lets `read_files` notice that.
            if task.result.is_closed() {
                continue;
            }
            let outcome = self.parse(&task.file);
            let _ = task.result.send(ParsedFile {
                file: task.file,
                outcome,
                _reservation: task.reservation,
            });
        }
    }

    fn next_task(&self) -> Option<Task> {
        let tasks = self.tasks.lock().unwrap_or_else(PoisonError::into_inner);
        tasks.recv().ok()
    }

    fn parse(&self, file: &wit::File) -> ParseOutcome {
        let wit::Content::Text(bytes) = &file.content else {
            // A script may have binary data after its code, as a self-extracting installer has.
            let read_start = || {
                self.view
                    .read_start(&file.path, MAX_FIRST_LINE_BYTES as u64)
            };
            if self.parser.is_source(&file.path, &read_start) {
                return ParseOutcome::Skipped;
            }
            return ParseOutcome::NoLanguage;
        };
        let outcome = self.parser.parse(&file.path, bytes, self.options);
        if let ParseOutcome::NotTried(_) = outcome {
            self.view.mark_for_next_job(&file.path);
        }
        outcome
    }
}

/// Counts the bytes that have been read, and that the provider has not taken yet.
#[derive(Default)]
struct ReadAhead {
    bytes: Mutex<usize>,
    has_shrunk: Condvar,
}

/// One file's share of a `ReadAhead`, which is given back when this is dropped.
struct Reservation {
    read_ahead: Arc<ReadAhead>,
    bytes: usize,
}

impl ReadAhead {
    fn reserve(self: &Arc<Self>, bytes: usize) -> Reservation {
        *self.bytes.lock().unwrap_or_else(PoisonError::into_inner) += bytes;
        Reservation {
            read_ahead: self.clone(),
            bytes,
        }
    }

    fn wait_for_room(&self) {
        let bytes = self.bytes.lock().unwrap_or_else(PoisonError::into_inner);
        let is_full = |bytes: &mut usize| *bytes >= MAX_READ_AHEAD_BYTES;
        drop(self.has_shrunk.wait_while(bytes, is_full));
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        let total = self.read_ahead.bytes.lock();
        *total.unwrap_or_else(PoisonError::into_inner) -= self.bytes;
        self.read_ahead.has_shrunk.notify_one();
    }
}

//! Searches a list of a project's files on all cores, and prints the results in the list's order.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicUsize, Ordering};

use anyhow::Result;
use camino::Utf8Path;

use super::Executor;
use super::file_searcher::{FileMatches, FileSearcher, FileSource, quote_path};
use super::ordered_queue::{FileWriter, OrderedQueue, ResultChunk};
use super::printer::PrinterFactory;
use crate::checkout::{Tree, names};
use crate::search::spec::{OutputMode, PatternMatcher};
use crate::track::CommitFiles;

/// The fewest files that are worth a thread. With fewer, starting the thread costs more than it
/// saves.
const MIN_FILES_PER_THREAD: usize = 4;

/// A file that may have a match.
pub struct Candidate {
    /// Relative to the project.
    pub path: String,
    /// The path to print.
    pub display_path: PathBuf,
    pub origin: Origin,
}

/// Why a file is a candidate.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Git lists the file as part of the project.
    Listed,
    /// The file is in no index. It is in an ignored folder or a nested repository, or a flag such
    /// as `-u` includes it.
    Walked,
    /// The user named the file. As in ripgrep, it is then searched even if it is binary.
    Named,
}

/// Searches the `candidates` in `project`, as they are on disk or in `commit_files`. Returns `Break` if
/// the whole search is to stop.
pub fn search_candidates(
    executor: &Executor,
    matcher: &PatternMatcher,
    project: &Utf8Path,
    candidates: &[Candidate],
    commit_files: Option<&CommitFiles>,
    is_cancelled: &(dyn Fn() -> bool + Sync),
) -> Result<ControlFlow<()>> {
    let spec = executor.spec;
    // Set the line, such as `--`, that goes between the results of two files.
    if let Some(line) = spec.format.file_separator() {
        let terminator = spec.input.line_end.terminator();
        executor
            .writer()
            .separate_sorted_files(line, terminator.as_bytes());
    }

    let mut print = |chunk| {
        if is_cancelled() {
            return ControlFlow::Break(());
        }
        print_chunk(executor, chunk)
    };
    let search = CandidateSearch {
        executor,
        matcher,
        project,
        tree: Tree::new(project)?,
        candidates,
        commit_files,
        next_position: AtomicUsize::new(0),
        queue: OrderedQueue::new(&mut print),
    };

    let useful_threads = candidates.len() / MIN_FILES_PER_THREAD;
    // Asking for the number of cores takes a few system calls, which a small search can do without.
    let thread_count = if useful_threads > 1 {
        spec.thread_count().min(useful_threads)
    } else {
        1
    };
    std::thread::scope(|scope| {
        // The current thread is the first of the threads.
        for _ in 1..thread_count {
            // If a limit on threads or memory refuses this thread, the others do its share.
            let _ = std::thread::Builder::new().spawn_scoped(scope, || search.run_thread());
        }
        search.run_thread();
    });
    Ok(search.queue.flow())
}

/// Writes the chunk's output, and adds its result to the totals. Returns `Break` if the whole
/// search is to stop.
fn print_chunk(executor: &Executor, chunk: ResultChunk) -> ControlFlow<()> {
    let written = if chunk.is_first {
        // Only a file's first chunk may need a separator before it.
        executor.writer().write_file_results(&chunk.output)
    } else {
        executor.writer().write_all(&chunk.output)
    };
    match chunk.result {
        Some(result) => {
            if executor.record(result).is_break() {
                return ControlFlow::Break(());
            }
        }
        None => {
            // The file's result comes with its last chunk, or never if the output is closed first.
            // So record the match now. `--passthru` also prints the lines that do not match.
            let output_proves_match = !executor.spec.format.passthru;
            if output_proves_match {
                executor.totals().has_match = true;
            }
        }
    }
    executor.flow_after_write(written)
}

/// What the threads of `search_candidates` share.
struct CandidateSearch<'a, 'e> {
    executor: &'a Executor<'e>,
    matcher: &'a PatternMatcher,
    project: &'a Utf8Path,
    tree: Tree,
    candidates: &'a [Candidate],
    commit_files: Option<&'a CommitFiles>,
    /// The position of the first candidate that no thread has taken.
    next_position: AtomicUsize,
    queue: OrderedQueue<'a>,
}

impl CandidateSearch<'_, '_> {
    /// Takes one candidate after another, until none is left or the search stops.
    fn run_thread(&self) {
        let mut searcher = FileSearcher::new(self.executor, self.matcher);
        let printer_factory = PrinterFactory::new(&self.executor.spec.format);
        // A `Tree` keeps its most recent folders open, so each thread needs its own.
        let mut tree = self.tree.clone();
        loop {
            let position = self.next_position.fetch_add(1, Ordering::Relaxed);
            let Some(candidate) = self.candidates.get(position) else {
                return;
            };
            let mut writer = self.queue.writer_for(position);
            let result = self.search(
                candidate,
                &mut tree,
                &mut searcher,
                &printer_factory,
                &mut writer,
            );
            let result = matches_or_message(result, candidate);
            if writer.finish(result).is_break() {
                return;
            }
        }
    }

    fn search(
        &self,
        candidate: &Candidate,
        tree: &mut Tree,
        searcher: &mut FileSearcher,
        printer_factory: &PrinterFactory,
        writer: &mut FileWriter,
    ) -> io::Result<FileMatches> {
        // A folder that git cannot read is listed as `folder/*`. That path is opened even for
        // `--files`, so that the error is reported.
        let is_known_file = candidate.origin == Origin::Listed && !candidate.path.ends_with("/*");
        let source = if is_known_file && self.executor.spec.format.mode == OutputMode::Files {
            FileSource::NameOnly
        } else if let Some(commit_files) = self.commit_files
            && let Some(object) = commit_files.open(&candidate.path)?
        {
            FileSource::Git(object)
        } else {
            FileSource::File(self.open(candidate, tree)?)
        };
        let is_named_by_user = candidate.origin == Origin::Named;
        searcher.search(
            source,
            &candidate.display_path,
            is_named_by_user,
            &mut printer_factory.printer(writer),
        )
    }

    /// Opens a regular file, and reports any other kind of file as `NotFound`. Symlinks are
    /// followed only if the origin is `Walked` and the user passed `--follow`.
    fn open(&self, candidate: &Candidate, tree: &mut Tree) -> io::Result<File> {
        let path = &candidate.path;
        match candidate.origin {
            Origin::Walked if self.executor.spec.files.follows_symlinks => {
                let absolute_path = self.project.as_std_path().join(names::to_path(path));
                if !absolute_path.is_file() {
                    return Err(io::ErrorKind::NotFound.into());
                }
                File::open(absolute_path)
            }
            Origin::Walked | Origin::Named => Ok(tree.open_even_in_git_folder(path)?.file),
            Origin::Listed => Ok(tree.open(path)?.file),
        }
    }
}

/// Converts an I/O error into a message. A file that is gone counts as having no match, unless the
/// user named it.
fn matches_or_message(
    result: io::Result<FileMatches>,
    candidate: &Candidate,
) -> Result<FileMatches, String> {
    let error = match result {
        Ok(matches) => return Ok(matches),
        Err(error) => error,
    };
    let path = quote_path(&candidate.display_path);
    if error.kind() != io::ErrorKind::NotFound {
        return Err(format!("{}: {error}", path.display()));
    }
    if candidate.origin == Origin::Named {
        return Err(format!("{}: it is not a regular file", path.display()));
    }
    // The file was deleted, or stopped being a regular file, after it was listed.
    Ok(FileMatches::default())
}

//! Searches the files that ripgrep's walker finds, as it finds them.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;

use ignore::{DirEntry, WalkBuilder, WalkState};

use super::file_searcher::{FileSearcher, FileSource};
use super::printer::{Printer, PrinterFactory};
use super::{Executor, SearchProblem};
use crate::search::spec::{OutputMode, PatternMatcher, SortOrder};

/// Searches every file that `walker` finds. With `is_path_implied`, the user gave no path, so the
/// results are printed without the walker's `./`.
pub fn search_walk(
    executor: &Executor,
    matcher: &PatternMatcher,
    walker: WalkBuilder,
    thread_count: usize,
    is_path_implied: bool,
) {
    let search = WalkSearch {
        executor,
        matcher,
        is_path_implied,
    };
    if thread_count == 1 {
        search.run_on_this_thread(walker);
    } else {
        search.run_in_parallel(walker, thread_count);
    }
}

/// Returns whether an entry of a walk is searched. Stdin and regular files are. A device or a pipe
/// is searched only if the user named it.
pub fn is_searchable(entry: &DirEntry) -> bool {
    if entry.is_stdin() || entry.file_type().is_some_and(|kind| kind.is_file()) {
        return true;
    }
    let is_named_by_user = entry.depth() == 0;
    is_named_by_user && !entry.path().is_dir()
}

struct WalkSearch<'a, 'e> {
    executor: &'a Executor<'e>,
    matcher: &'a PatternMatcher,
    is_path_implied: bool,
}

impl WalkSearch<'_, '_> {
    /// Searches the files one after another, sorted if an order was requested. Each match is
    /// printed at once, so the matches in stdin or a huge file do not wait for the input to end.
    fn run_on_this_thread(&self, mut walker: WalkBuilder) {
        let spec = self.executor.spec;
        let sort_order = spec.files.sort_order;
        // The walker can sort by path as it goes. Any other order needs all the files first.
        if sort_order == Some(SortOrder::BY_PATH) {
            walker.sort_by_file_name(Ord::cmp);
        }
        let walked_files = walker
            .build()
            .filter_map(|entry| self.searchable_file(entry));
        let files: Box<dyn Iterator<Item = DirEntry>> = match sort_order {
            Some(order) if order != SortOrder::BY_PATH => {
                let sorted_files = order.sort(walked_files.collect(), DirEntry::path);
                Box::new(sorted_files.into_iter())
            }
            _ => Box::new(walked_files),
        };

        let mut searcher = FileSearcher::new(self.executor, self.matcher);
        let mut writer = self.executor.writer();
        // A printer that sees every file writes the separators between them itself.
        let mut printer = PrinterFactory::new(&spec.format).printer(&mut *writer);
        for file in files {
            if self.search(&file, &mut searcher, &mut printer).is_break() {
                return;
            }
        }
    }

    /// Searches the files on several threads. Each file's results are printed in one piece, and the
    /// files come in no fixed order.
    fn run_in_parallel(&self, mut walker: WalkBuilder, thread_count: usize) {
        let format = &self.executor.spec.format;
        if let Some(separator) = format.file_separator() {
            self.executor.writer().separate_unsorted_files(separator);
        }
        walker.threads(thread_count).build_parallel().run(|| {
            let mut searcher = FileSearcher::new(self.executor, self.matcher);
            let printer_factory = PrinterFactory::new(format);
            let mut buffer = Vec::new();
            Box::new(move |entry| {
                let Some(file) = self.searchable_file(entry) else {
                    return WalkState::Continue;
                };
                buffer.clear();
                let flow = self.search(
                    &file,
                    &mut searcher,
                    &mut printer_factory.printer(&mut buffer),
                );
                // The writer keeps the error of a failed write, and reports it when it finishes.
                let written = self.write_results(&buffer);
                if flow.is_break() || written.is_err() {
                    return WalkState::Quit;
                }
                WalkState::Continue
            })
        });
    }

    fn write_results(&self, results: &[u8]) -> io::Result<()> {
        if results.is_empty() {
            return Ok(());
        }
        let mut writer = self.executor.writer();
        writer.write_file_results(results)?;
        // Flush after each file, because an editor's picker shows results as they come. `--files`
        // lists paths so quickly that it needs no flush.
        if self.executor.spec.format.mode != OutputMode::Files {
            writer.flush()?;
        }
        Ok(())
    }

    /// Reports any problem with an entry of the walk. Returns the entry if it is a file to search.
    fn searchable_file(&self, entry: Result<DirEntry, ignore::Error>) -> Option<DirEntry> {
        let entry = match entry {
            Ok(entry) => entry,
            Err(error) => {
                self.executor
                    .report(SearchProblem::Error(error.to_string()));
                return None;
            }
        };
        if let Some(error) = entry.error() {
            self.executor
                .report(SearchProblem::BadIgnoreFile(error.to_string()));
        }
        if !is_searchable(&entry) {
            return None;
        }
        Some(entry)
    }

    /// Searches one file, and adds its matches to the totals or reports its error. Returns `Break`
    /// if the whole search is to stop.
    fn search(
        &self,
        file: &DirEntry,
        searcher: &mut FileSearcher,
        printer: &mut Printer,
    ) -> ControlFlow<()> {
        let mut path = file.path();
        if self.is_path_implied {
            path = path.strip_prefix("./").unwrap_or(path);
        }
        let source = if self.executor.spec.format.mode == OutputMode::Files {
            Ok(FileSource::NameOnly)
        } else if file.is_stdin() {
            Ok(FileSource::Stdin)
        } else {
            File::open(path).map(FileSource::File)
        };

        let is_named_by_user = file.depth() == 0;
        let result = match source {
            Ok(source) => searcher.search(source, path, is_named_by_user, printer),
            Err(error) => Err(error),
        };
        match result {
            Ok(matches) => self.executor.record(Ok(matches)),
            // The output is closed. The failed write shows that the file had something to print, so
            // the file counts as a match.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                let mut totals = self.executor.totals();
                totals.has_seen_file = true;
                totals.has_match = true;
                ControlFlow::Break(())
            }
            Err(error) => self
                .executor
                .record(Err(format!("{}: {error}", path.display()))),
        }
    }
}

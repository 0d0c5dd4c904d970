//! Searches files and prints the results, for `search`, `rg` and the `search` tool of `serve`.
//!
//! The callers differ in where their files come from. `search` passes a list from git and the index
//! to [`search_candidates`], and `rg` passes ripgrep's walker to [`search_walk`]. The rest is
//! shared: how a file is searched and printed, what is counted, when the search stops, and how the
//! output ends.

mod brief;
mod candidates;
mod file_searcher;
mod ordered_queue;
mod printer;
mod walk;
mod writer;

use std::io::Write;
use std::ops::ControlFlow;
use std::sync::atomic::AtomicBool;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Instant;

use grep_printer::Stats;

use super::spec::{OutputMode, SearchSpec};
pub use candidates::{Candidate, Origin, search_candidates};
use file_searcher::FileMatches;
pub use walk::{is_searchable, search_walk};
use writer::ResultWriter;

/// Something that went wrong without stopping the search.
pub enum SearchProblem {
    /// A file or folder was not searched, or results were lost.
    Error(String),
    /// A line in an ignore file was skipped. No file is missed as a result, so this does not count
    /// as an error.
    BadIgnoreFile(String),
    /// No file in the current folder passes the filters.
    NothingSearched,
}

#[derive(Default)]
pub struct SearchTotals {
    pub has_match: bool,
    /// Whether there was any problem other than `BadIgnoreFile`.
    pub has_error: bool,
    pub matched_files: u64,
    /// Counted only for `OutputMode::Brief`, and by `Executor::print_ranked_hits`.
    pub matched_lines: u64,
    has_seen_file: bool,
    stats: Stats,
}

/// The state of one search, which its threads share.
pub struct Executor<'a> {
    spec: &'a SearchSpec,
    on_problem: &'a (dyn Fn(SearchProblem) + Sync),
    writer: Mutex<ResultWriter<'a>>,
    /// Set by the writer once a write has failed. Threads read this without locking the writer.
    is_output_closed: &'a AtomicBool,
    totals: Mutex<SearchTotals>,
}

/// Calls `search` with an executor that prints to `out`, and then ends the output.
///
/// If `spec` can match nothing, as with `-m0`, then `search` is not called and nothing is printed.
pub fn run(
    spec: &SearchSpec,
    mut out: impl Write + Send,
    on_problem: &(dyn Fn(SearchProblem) + Sync),
    search: impl FnOnce(&Executor) -> anyhow::Result<()>,
) -> anyhow::Result<SearchTotals> {
    if !spec.can_match() {
        return Ok(SearchTotals::default());
    }
    let started_at = Instant::now();
    let is_output_closed = AtomicBool::new(false);
    let executor = Executor {
        spec,
        on_problem,
        writer: Mutex::new(ResultWriter::new(&mut out, &is_output_closed)),
        is_output_closed: &is_output_closed,
        totals: Mutex::default(),
    };
    search(&executor)?;
    executor.finish_output(started_at);
    Ok(executor
        .totals
        .into_inner()
        .unwrap_or_else(PoisonError::into_inner))
}

impl<'a> Executor<'a> {
    pub fn has_match(&self) -> bool {
        self.totals().has_match
    }

    /// Returns whether any file has been searched, or has failed to open.
    pub fn has_seen_file(&self) -> bool {
        self.totals().has_seen_file
    }

    /// Passes `problem` to the caller of `run`, and sets `has_error` if it counts as an error.
    pub fn report(&self, problem: SearchProblem) {
        if !matches!(problem, SearchProblem::BadIgnoreFile(_)) {
            self.totals().has_error = true;
        }
        (self.on_problem)(problem);
    }

    /// Prints `text`, the formatted hits of a provider that does its own searching and ranking, and
    /// adds the counts to the totals. Returns `Break` if the search should stop.
    pub fn print_ranked_hits(
        &self,
        text: &str,
        hit_count: u64,
        file_count: u64,
    ) -> ControlFlow<()> {
        let mut totals = self.totals();
        totals.has_match |= hit_count > 0;
        totals.matched_lines += hit_count;
        totals.matched_files += file_count;
        drop(totals);

        let result = self.writer().write_all(text.as_bytes());
        self.flow_after_write(result)
    }

    /// Adds one file's matches to the totals, or reports why the file could not be searched.
    /// Returns `Break` if the search needs no more files.
    fn record(&self, result: Result<FileMatches, String>) -> ControlFlow<()> {
        let mut totals = self.totals();
        totals.has_seen_file = true;
        let matches = match result {
            Ok(matches) => matches,
            Err(message) => {
                drop(totals);
                self.report(SearchProblem::Error(message));
                return ControlFlow::Continue(());
            }
        };

        if matches.has_match {
            totals.has_match = true;
            totals.matched_files += 1;
        }
        totals.matched_lines += matches.matched_lines;
        totals.stats += matches.stats;
        if totals.has_match && self.spec.format.stops_at_first_match() {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    /// Returns `Break` after a failed write, unless the search must go on to count the remaining
    /// matches, as it does for `serve`, which gives the totals when a page is full.
    fn flow_after_write(&self, result: std::io::Result<()>) -> ControlFlow<()> {
        if result.is_err() && !self.spec.format.counts_unprinted_matches {
            return ControlFlow::Break(());
        }
        ControlFlow::Continue(())
    }

    /// Prints the statistics, if any are wanted, and flushes the output. Reports an error if any
    /// output was lost.
    fn finish_output(&self, started_at: Instant) {
        let format = &self.spec.format;
        if format.ends_with_stats() {
            let stats = self.totals().stats.clone();
            let text = if format.mode == OutputMode::Json {
                printer::stats_as_json(&stats, started_at.elapsed())
            } else {
                printer::stats_as_text(&stats, started_at.elapsed())
            };
            // The writer keeps any error for `finish`.
            let _ = self.writer().write_stats(&text);
        }

        let result = self.writer().finish();
        if let Err(error) = result {
            let message = format!("cannot write the results: {error}");
            self.report(SearchProblem::Error(message));
        }
    }

    fn totals(&self) -> MutexGuard<'_, SearchTotals> {
        self.totals.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn writer(&self) -> MutexGuard<'_, ResultWriter<'a>> {
        self.writer.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

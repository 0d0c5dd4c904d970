//! Runs `rg`: sets up ripgrep's walker, and hands it to the executor.

use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use anyhow::Result;
use ignore::WalkBuilder;
use ignore::overrides::Override;

use super::WalkFilter;
use crate::search::executor::{self, Executor, SearchProblem, SearchTotals};
use crate::search::spec::{OutputMode, SearchSpec};

/// The path that stands for stdin.
pub const STDIN: &str = "-";

pub struct RipgrepSearch<'a> {
    pub spec: &'a SearchSpec,
    pub current_dir: &'a Path,
    /// Files and folders as the user typed them, and `-` for stdin.
    pub paths: &'a [PathBuf],
    /// The user gave no path, so results have no `./` in front.
    pub is_path_implied: bool,
    pub on_problem: &'a (dyn Fn(SearchProblem) + Sync),
}

/// Returns whether `paths` has just one path, which is stdin or anything else but a folder.
pub fn is_one_file(paths: &[PathBuf]) -> bool {
    match paths {
        [only] => only == Path::new(STDIN) || !only.is_dir(),
        _ => false,
    }
}

impl RipgrepSearch<'_> {
    /// Prints the results to `out`. An error means that nothing has been searched or printed.
    ///
    /// `build_filter` asks the indexes which paths the walk can skip. It runs on another thread,
    /// while the calling thread compiles the regex and the first ignore files.
    pub fn run(
        &self,
        build_filter: impl Fn() -> WalkFilter + Sync,
        out: impl Write + Send,
    ) -> Result<SearchTotals> {
        // The other thread sets this, and the walk waits for it when it checks its first entry.
        let filter = Arc::new(OnceLock::new());
        std::thread::scope(|threads| {
            let spawned = std::thread::Builder::new()
                .spawn_scoped(threads, || set_filter(&filter, &build_filter));
            if spawned.is_err() {
                // No thread could be started, so this thread builds the filter.
                set_filter(&filter, &build_filter);
            }
            // Compile the globs before `executor::run`, which returns early if nothing can match.
            // Ripgrep reports a bad glob even then.
            let globs = self.spec.files.globs.compile(self.current_dir)?;
            executor::run(self.spec, out, self.on_problem, |executor| {
                self.search(executor, globs, &filter)
            })
        })
    }

    fn search(
        &self,
        executor: &Executor,
        globs: Override,
        filter: &Arc<OnceLock<WalkFilter>>,
    ) -> Result<()> {
        let spec = self.spec;
        let matcher = spec.pattern.build_matcher(&spec.input)?;
        let unfiltered_walker = self.build_walker(executor, globs);
        let mut filtered_walker = unfiltered_walker.clone();
        let shared_filter = Arc::clone(filter);
        filtered_walker.filter_entry(move |entry| shared_filter.wait().must_visit(entry));

        // Only a walk on one thread keeps an order, and one file cannot be split among threads.
        let thread_count = if spec.files.sort_order.is_some() || is_one_file(self.paths) {
            1
        } else {
            spec.thread_count()
        };
        executor::search_walk(
            executor,
            &matcher,
            filtered_walker,
            thread_count,
            self.is_path_implied,
        );

        // Ripgrep warns if it was given no path and finds no file to search, except with `--files`.
        let warns_if_no_file = self.is_path_implied && spec.format.mode != OutputMode::Files;
        if warns_if_no_file && !executor.has_seen_file() {
            // Ripgrep has no index, so if `filter` skipped anything, walk again without it.
            let ripgrep_would_find_file =
                filter.wait().has_skipped_any() && finds_any_file(&unfiltered_walker);
            if !ripgrep_would_find_file {
                executor.report(SearchProblem::NothingSearched);
            }
        }
        Ok(())
    }

    /// Returns a walker that finds exactly the files that ripgrep would. Reports any problem with
    /// the files given to `--ignore-file`.
    fn build_walker(&self, executor: &Executor, globs: Override) -> WalkBuilder {
        let (mut walker, ignore_file_errors) = self.spec.files.walk_builder(self.current_dir);
        for error in ignore_file_errors {
            executor.report(SearchProblem::BadIgnoreFile(error.to_string()));
        }
        for path in self.paths {
            walker.add(path);
        }
        walker.overrides(globs);
        // Searching the file that stdout is redirected to would never end.
        walker.skip_stdout(self.spec.format.mode != OutputMode::Files);
        walker
    }
}

/// Sets `filter` to the result of `build_filter`. The walk waits for `filter`, so after a panic it
/// is set to the default, which skips nothing.
fn set_filter(filter: &OnceLock<WalkFilter>, build_filter: &impl Fn() -> WalkFilter) {
    let built = catch_unwind(AssertUnwindSafe(build_filter)).unwrap_or_default();
    // `set` fails only if `filter` is set already, and this function runs once.
    let _ = filter.set(built);
}

fn finds_any_file(walker: &WalkBuilder) -> bool {
    let mut entries = walker.build().flatten();
    entries.any(|entry| executor::is_searchable(&entry))
}

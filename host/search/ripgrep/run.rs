//! Walks, and searches each file as it is found.

use std::fs::File;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use anyhow::Result;
use grep_printer::Stats;
use grep_regex::RegexMatcher;
use ignore::{DirEntry, WalkBuilder, WalkState};

use super::WalkFilter;
use super::output::Output;
use crate::search::printer::{self, Printer, Printers};
use crate::search::reader::{Reader, Subject};
use crate::search::spec::{OutputMode, SearchSpec, SortOrder};

/// The path that stands for stdin.
pub const STDIN: &str = "-";

pub struct Walk<'a> {
    pub spec: &'a SearchSpec,
    pub here: &'a Path,
    /// Files and folders as the user typed them, and `-` for stdin.
    pub paths: &'a [PathBuf],
    /// The user gave no path, so results have no `./` in front.
    pub is_path_implied: bool,
    pub complain: &'a (dyn Fn(Complaint) + Sync),
}

/// What went wrong while the search went on.
pub enum Complaint {
    /// Something was not searched.
    Error(String),
    /// A rule was skipped, which hides no file.
    BadIgnoreFile(String),
    /// The current folder has no file that passes the rules.
    NothingSearched,
}

#[derive(Default)]
pub struct Outcome {
    pub has_match: bool,
    /// There was a complaint of any kind but `BadIgnoreFile`.
    pub has_error: bool,
    has_seen_file: bool,
    stats: Stats,
}

impl Walk<'_> {
    /// Whether the user named just one thing, and that is no folder.
    pub fn is_one_file(paths: &[PathBuf]) -> bool {
        matches!(paths, [only] if only == Path::new(STDIN) || !only.is_dir())
    }

    /// An error means that nothing has been searched or printed. While the sieves are made, the regex
    /// and the first ignore files are compiled.
    pub fn run(
        &self,
        make_sieves: impl Fn() -> WalkFilter + Sync,
        out: impl Write + Send,
    ) -> Result<Outcome> {
        let sieves = Arc::new(OnceLock::new());
        // The walk waits for the sieves, so it must get some even after a panic.
        let make =
            || _ = sieves.set(catch_unwind(AssertUnwindSafe(&make_sieves)).unwrap_or_default());
        std::thread::scope(|threads| {
            if std::thread::Builder::new()
                .spawn_scoped(threads, make)
                .is_err()
            {
                make();
            }
            self.run_with(&sieves, out)
        })
    }

    fn run_with(
        &self,
        sieves: &Arc<OnceLock<WalkFilter>>,
        out: impl Write + Send,
    ) -> Result<Outcome> {
        let (began, spec) = (Instant::now(), self.spec);
        let globs = spec.files.globs.compile(self.here)?;
        if !spec.can_match() {
            return Ok(Outcome::default());
        }
        let matcher = spec.pattern.build_matcher(&spec.input)?;
        let (mut walker, errors) = spec.files.walk_builder(self.here);
        errors
            .iter()
            .for_each(|error| (self.complain)(Complaint::BadIgnoreFile(error.to_string())));
        self.paths.iter().for_each(|path| _ = walker.add(path));
        walker
            .overrides(globs)
            .skip_stdout(spec.format.mode != OutputMode::Files);
        let (mut pruned, for_filter) = (walker.clone(), sieves.clone());
        pruned.filter_entry(move |entry| for_filter.wait().must_visit(entry));

        let running = Running {
            walk: self,
            matcher,
            outcome: Mutex::default(),
            only_counts: AtomicBool::new(false),
        };
        let threads = if spec.files.sort_order.is_some() || Self::is_one_file(self.paths) {
            1
        } else {
            spec.thread_count()
        };
        // On one thread, the printer writes the separators.
        let mut out = Output::new(out, spec.format.file_separator().filter(|_| threads > 1));
        if threads == 1 {
            running.one_by_one(&mut pruned, &mut out);
        } else {
            running.side_by_side(pruned.threads(threads), &mut out);
        }

        // Ripgrep would have searched the files that were passed over, if there are any.
        let has_seen_file = running.outcome().has_seen_file;
        let has_any_file = || {
            sieves.wait().has_skipped_any() && walker.build().flatten().any(|it| is_searched(&it))
        };
        if self.is_path_implied
            && spec.format.mode != OutputMode::Files
            && !has_seen_file
            && !has_any_file()
        {
            running.fail(Complaint::NothingSearched);
        }
        if spec.format.ends_with_stats() {
            let _ = out.write_block(self.summary(&running.outcome().stats, began).as_bytes());
        }
        if let Err(error) = out.finish() {
            running.fail(Complaint::Error(format!(
                "cannot write the results: {error}"
            )));
        }
        Ok(running
            .outcome
            .into_inner()
            .unwrap_or_else(PoisonError::into_inner))
    }

    fn summary(&self, stats: &Stats, began: Instant) -> String {
        if self.spec.format.mode != OutputMode::Json {
            return printer::stats_as_text(stats, began.elapsed());
        }
        let mut summary = printer::stats_as_json(stats, began.elapsed());
        // Ripgrep sorts the keys of this one message.
        summary.sort_all_objects();
        format!("{summary}\n")
    }
}

/// A path that the user named is searched even if it is a device or a pipe.
fn is_searched(entry: &DirEntry) -> bool {
    entry.is_stdin()
        || entry.file_type().is_some_and(|kind| kind.is_file())
        || (entry.depth() == 0 && !entry.path().is_dir())
}

struct Running<'a> {
    walk: &'a Walk<'a>,
    matcher: RegexMatcher,
    outcome: Mutex<Outcome>,
    only_counts: AtomicBool,
}

impl Running<'_> {
    /// Streams the results, so that a match on stdin or in a huge file shows at once.
    fn one_by_one(&self, walker: &mut WalkBuilder, out: impl Write) {
        let spec = self.walk.spec;
        if spec.files.sort_order == Some(SortOrder::BY_PATH) {
            walker.sort_by_file_name(Ord::cmp);
        }
        let (mut reader, mut printer) = (self.reader(), Printers::new(&spec.format).to(out));
        let mut files = walker.build().filter_map(|entry| self.file_of(entry));
        let search = |file: DirEntry| self.search(&file, &mut reader, &mut printer);
        let _ = match spec
            .files
            .sort_order
            .filter(|order| *order != SortOrder::BY_PATH)
        {
            Some(order) => order
                .sort(files.collect(), DirEntry::path)
                .into_iter()
                .try_for_each(search),
            None => files.try_for_each(search),
        };
    }

    /// Each file's results go out whole, in no fixed order.
    fn side_by_side(&self, walker: &WalkBuilder, out: &mut Output<impl Write + Send>) {
        let (out, format) = (&Mutex::new(out), &self.walk.spec.format);
        walker.build_parallel().run(|| {
            let (mut reader, printers, mut block) =
                (self.reader(), Printers::new(format), Vec::new());
            Box::new(move |entry| {
                let Some(file) = self.file_of(entry) else {
                    return WalkState::Continue;
                };
                block.clear();
                let flow = self.search(&file, &mut reader, &mut printers.to(&mut block));
                let write = || {
                    let mut out = out.lock().unwrap_or_else(PoisonError::into_inner);
                    // A picker shows results as they come. Bare paths come too fast for that to matter.
                    out.write_block(&block).and_then(|()| {
                        if format.mode == OutputMode::Files {
                            Ok(())
                        } else {
                            out.flush()
                        }
                    })
                };
                if (!block.is_empty() && write().is_err()) || flow.is_break() {
                    WalkState::Quit
                } else {
                    WalkState::Continue
                }
            })
        });
    }

    fn reader(&self) -> Reader<'_> {
        Reader::new(self.walk.spec, &self.matcher, &self.only_counts)
    }

    fn outcome(&self) -> MutexGuard<'_, Outcome> {
        self.outcome.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn fail(&self, complaint: Complaint) {
        self.outcome().has_error = true;
        (self.walk.complain)(complaint);
    }

    /// Reports whatever is wrong with the entry, and keeps it if it is to be searched.
    fn file_of(&self, entry: Result<DirEntry, ignore::Error>) -> Option<DirEntry> {
        let entry = entry
            .map_err(|error| self.fail(Complaint::Error(error.to_string())))
            .ok()?;
        entry
            .error()
            .iter()
            .for_each(|error| (self.walk.complain)(Complaint::BadIgnoreFile(error.to_string())));
        is_searched(&entry).then_some(entry)
    }

    fn search(
        &self,
        file: &DirEntry,
        reader: &mut Reader,
        printer: &mut Printer,
    ) -> ControlFlow<()> {
        let format = &self.walk.spec.format;
        let shown = self
            .walk
            .is_path_implied
            .then(|| file.path().strip_prefix("./").ok())
            .flatten();
        let subject = Subject {
            shown: shown.unwrap_or(file.path()),
            is_named: file.depth() == 0,
        };
        let searched = match format.mode {
            OutputMode::Files => reader.name(&subject, printer),
            _ if file.is_stdin() => reader.stream(&mut io::stdin().lock(), &subject, printer),
            _ => File::open(subject.shown).and_then(|open| reader.file(&open, &subject, printer)),
        };
        let mut outcome = self.outcome();
        outcome.has_seen_file = true;
        match searched {
            Ok(findings) => {
                outcome.has_match |= findings.has_match;
                outcome.stats += findings.stats;
                if outcome.has_match && format.stops_at_first_match() {
                    return ControlFlow::Break(());
                }
            }
            // The output takes no more, so there was something to print.
            Err(error) if error.kind() == io::ErrorKind::BrokenPipe => {
                outcome.has_match = true;
                return ControlFlow::Break(());
            }
            Err(error) => {
                drop(outcome);
                self.fail(Complaint::Error(format!(
                    "{}: {error}",
                    subject.shown.display()
                )));
            }
        }
        ControlFlow::Continue(())
    }
}

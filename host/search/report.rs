//! Writes a search's results as ripgrep would, and keeps count of them.

use std::collections::BTreeSet;
use std::io::{self, Write};
use std::ops::ControlFlow;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use grep_printer::Stats;
use serde_json::json;

use super::check::Checked;
use super::{OutputFormat, OutputMode, printer};
use crate::checkout::names;
use crate::gap::Gap;
use crate::log;
use crate::model::Hit;

#[derive(Default)]
pub struct Outcome {
    pub has_match: bool,
    pub matched_files: u64,
    /// Counted only for `Layout::Brief`, and for ranked hits.
    pub matched_lines: u64,
    /// What could not be searched.
    pub errors: Vec<String>,
    pub gaps: Vec<Gap>,
    /// Why the search was slow, or covered less than the user may have meant.
    pub warnings: Vec<String>,
}

pub(super) struct Report<'a, W> {
    pub outcome: Outcome,
    /// Warnings that matter only if the whole search finds nothing.
    pub if_no_match: Vec<String>,
    format: &'a OutputFormat,
    out: W,
    /// Set when `out` takes no more.
    is_full: &'a AtomicBool,
    stats: Stats,
    has_output: bool,
}

impl<'a, W: Write> Report<'a, W> {
    pub fn new(format: &'a OutputFormat, out: W, is_full: &'a AtomicBool) -> Self {
        Self {
            outcome: Outcome::default(),
            if_no_match: Vec::new(),
            format,
            out,
            is_full,
            stats: Stats::new(),
            has_output: false,
        }
    }

    pub fn file(&mut self, checked: Checked) -> ControlFlow<()> {
        let Checked {
            output,
            is_continuation,
            is_unfinished,
            findings,
            error,
        } = checked;
        // If the reader leaves midway through a long output, its findings never come.
        self.outcome.has_match |= findings.has_match || (is_unfinished && !self.format.passthru);
        self.outcome.matched_files += u64::from(findings.has_match);
        self.outcome.matched_lines += findings.matched_lines;
        self.outcome.errors.extend(error);
        self.stats += findings.stats;
        let follows_another =
            !output.is_empty() && std::mem::replace(&mut self.has_output, true) && !is_continuation;
        if let Some(separator) = self.format.file_separator().filter(|_| follows_another) {
            self.write(&[separator, b"\n"].concat())?;
        }
        self.write(&output)?;
        let is_settled = self.outcome.has_match && self.format.stops_at_first_match();
        if is_settled {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    }

    /// Writes ranked hits. Their text comes from a backend, so terminal escapes are stripped from it.
    pub fn hits(&mut self, provider: &str, hits: &[Hit]) -> ControlFlow<()> {
        self.outcome.has_match |= !hits.is_empty();
        self.outcome.matched_lines += hits.len() as u64;
        self.outcome.matched_files +=
            BTreeSet::from_iter(hits.iter().filter_map(|hit| hit.path.as_ref())).len() as u64;
        let mut listed = BTreeSet::new();
        hits.iter().try_for_each(|Hit { path, line, end_line, score, text }| {
            let output = match (self.format.mode, path.as_deref().map(|path| names::quote(path).into_owned())) {
                _ if self.format.quiet => String::new(),
                (OutputMode::Json, _) => {
                    let mut data =
                        json!({"provider": provider, "path": path, "line": line, "score": score, "text": text});
                    end_line.iter().for_each(|end_line| data["endLine"] = json!(end_line));
                    format!("{}\n", json!({"type": "hit", "data": data}))
                }
                (OutputMode::FilesWithMatches | OutputMode::Count | OutputMode::CountMatches, Some(_)) if !listed.insert(path) => {
                    String::new()
                }
                (OutputMode::FilesWithMatches, Some(name)) => format!("{name}\n"),
                (OutputMode::Count | OutputMode::CountMatches, Some(name)) => {
                    format!("{name}:{}\n", hits.iter().filter(|hit| hit.path == *path).count())
                }
                (_, name) => {
                    let place = name.into_iter().chain(line.map(|line| line.to_string()));
                    let lines: Vec<_> = text.lines().map(log::printable).collect();
                    place.chain([lines.join("\n") + "\n"]).collect::<Vec<_>>().join(":")
                }
            };
            self.write(output.as_bytes())
        })
    }

    pub fn finish(mut self, elapsed: Duration) -> Outcome {
        if self.format.mode == OutputMode::Json {
            let _ = self
                .write(format!("{}\n", printer::stats_as_json(&self.stats, elapsed)).as_bytes());
        } else if self.format.ends_with_stats() {
            let _ = self.write(printer::stats_as_text(&self.stats, elapsed).as_bytes());
        }
        let _ = self.use_output(W::flush);
        if !self.outcome.has_match {
            self.if_no_match.dedup();
            self.outcome.warnings.append(&mut self.if_no_match);
        }
        self.outcome
    }

    fn write(&mut self, bytes: &[u8]) -> ControlFlow<()> {
        self.use_output(|out| out.write_all(bytes))
    }

    fn use_output(&mut self, operation: impl FnOnce(&mut W) -> io::Result<()>) -> ControlFlow<()> {
        if !self.is_full.load(Ordering::Relaxed) {
            let Err(error) = operation(&mut self.out) else {
                return ControlFlow::Continue(());
            };
            self.is_full.store(true, Ordering::Relaxed);
            if error.kind() != io::ErrorKind::BrokenPipe {
                self.outcome
                    .errors
                    .push(format!("cannot write the results: {error}"));
            }
        }
        if self.format.counts_unprinted_matches {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        }
    }
}

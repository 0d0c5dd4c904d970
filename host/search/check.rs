//! Checks candidate files on all cores, with ripgrep's own searcher and printers.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};

use anyhow::Result;
use camino::Utf8Path;
use grep_printer::{ColorSpecs, JSON, StandardBuilder, Stats, SummaryBuilder, SummaryKind};
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use termcolor::{Ansi, NoColor, WriteColor};

use super::brief::Brief;
use super::in_order::{FileOutput, InOrder, Take};
use crate::checkout::Tree;

/// The fewest files that are worth a thread. With fewer, starting the thread costs more than it saves.
const FILES_PER_THREAD: usize = 4;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Lines,
    Headings,
    /// Like `Lines`, with long lines cut to the part around the match.
    Brief,
    Paths,
    Counts,
    Json,
}

#[derive(Default)]
pub struct Format {
    pub layout: Layout,
    pub colour: bool,
    pub before: usize,
    pub after: usize,
    /// The most matching lines to report for each file.
    pub max_count: Option<u64>,
    /// When the output takes no more, go on to count the remaining matches.
    pub counts_everything: bool,
}

/// Why a file is searched.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    /// Git lists the file as part of the project.
    Listed,
    /// The file was found by walking an ignored folder or a nested repository.
    Walked,
    /// The user named the file. As in ripgrep, it is then searched even if it is binary.
    Named,
}

pub struct Candidate {
    /// Relative to the project.
    pub path: String,
    pub shown: PathBuf,
    pub origin: Origin,
}

/// The result of searching one file, or one part of that result if the output is long.
#[derive(Default)]
pub struct Checked {
    pub output: Vec<u8>,
    /// An earlier part of this file's output has gone out.
    pub is_continuation: bool,
    pub has_match: bool,
    /// Counted only for `Layout::Brief`.
    pub matched_lines: u64,
    /// Counted only for JSON.
    pub stats: Stats,
    pub error: Option<String>,
}

pub struct Checker<'a> {
    pub matcher: &'a RegexMatcher,
    pub format: &'a Format,
    /// Set when the output takes no more.
    pub only_counts: &'a AtomicBool,
}

/// What each thread keeps between files. Each has its own matcher, since a regex fills a cache as it runs.
struct Tools {
    matcher: RegexMatcher,
    searcher: Searcher,
    tree: Tree,
}

impl Checker<'_> {
    /// Searches the candidates and passes each result to `take`, in order, until `take` returns `Break`.
    pub fn check(&self, project: &Utf8Path, candidates: &[Candidate], take: Take) -> Result<ControlFlow<()>> {
        let (tree, order, next) = (Tree::new(project)?, InOrder::new(take), AtomicUsize::new(0));
        let work = || {
            let mut tools = Tools { matcher: self.matcher.clone(), searcher: self.searcher(), tree: tree.clone() };
            loop {
                let position = next.fetch_add(1, Ordering::Relaxed);
                let Some(candidate) = candidates.get(position) else { return };
                let mut output = order.output(position);
                let checked = self.check_one(&mut tools, candidate, &mut output);
                if output.finish(checked).is_break() {
                    return;
                }
            }
        };
        let wanted = candidates.len() / FILES_PER_THREAD;
        let threads =
            if wanted > 1 { std::thread::available_parallelism().map_or(1, usize::from).min(wanted) } else { 1 };
        std::thread::scope(|scope| {
            for _ in 1..threads {
                // If a limit on threads or memory refuses this thread, the others do its share.
                let _ = std::thread::Builder::new().spawn_scoped(scope, work);
            }
            work();
        });
        Ok(order.flow())
    }

    fn searcher(&self) -> Searcher {
        let Format { layout, before, after, max_count, .. } = *self.format;
        let mut builder = SearcherBuilder::new();
        match layout {
            Layout::Paths | Layout::Counts => builder.line_number(false),
            Layout::Lines | Layout::Headings | Layout::Brief | Layout::Json => {
                builder.before_context(before).after_context(after)
            }
        };
        builder.max_matches(max_count).build()
    }

    fn check_one(&self, tools: &mut Tools, candidate: &Candidate, output: &mut FileOutput) -> Checked {
        let is_named = candidate.origin == Origin::Named;
        tools.searcher.set_binary_detection(if is_named {
            BinaryDetection::convert(0)
        } else {
            BinaryDetection::quit(0)
        });
        let opened = match candidate.origin {
            Origin::Listed => tools.tree.open(&candidate.path),
            Origin::Walked | Origin::Named => tools.tree.open_even_in_git_folder(&candidate.path),
        };
        let searched = opened.and_then(|open| match self.format.colour {
            true => self.print(tools, &open.file, &candidate.shown, Ansi::new(output)),
            false => self.print(tools, &open.file, &candidate.shown, NoColor::new(output)),
        });
        searched.unwrap_or_else(|error| {
            let cause = match error.kind() {
                io::ErrorKind::NotFound if is_named => Some("it is not a regular file".into()),
                // The file was deleted, or stopped being a regular file, after it was listed.
                io::ErrorKind::NotFound => None,
                _ => Some(error.to_string()),
            };
            Checked {
                error: cause.map(|cause| format!("{}: {cause}", candidate.shown.display())),
                ..Checked::default()
            }
        })
    }

    fn print(
        &self,
        tools: &mut Tools,
        file: &std::fs::File,
        shown: &std::path::Path,
        out: impl WriteColor,
    ) -> io::Result<Checked> {
        let (matcher, searcher, layout) = (&tools.matcher, &mut tools.searcher, self.format.layout);
        let colours = if self.format.colour { ColorSpecs::default_with_color() } else { ColorSpecs::default() };
        let mut checked = Checked::default();
        match layout {
            Layout::Lines | Layout::Headings => {
                let mut printer =
                    StandardBuilder::new().color_specs(colours).heading(layout == Layout::Headings).build(out);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, file, &mut sink)?;
                checked.has_match = sink.has_match();
            }
            Layout::Brief => {
                let mut sink = Brief::new(shown, matcher, self.only_counts, out);
                searcher.search_file(matcher, file, &mut sink)?;
                (checked.has_match, checked.matched_lines) = (sink.matched_lines > 0, sink.matched_lines);
            }
            Layout::Paths | Layout::Counts => {
                let kind = if layout == Layout::Paths { SummaryKind::PathWithMatch } else { SummaryKind::Count };
                let mut printer = SummaryBuilder::new().color_specs(colours).kind(kind).build(out);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, file, &mut sink)?;
                checked.has_match = sink.has_match();
            }
            Layout::Json => {
                let mut printer = JSON::new(out);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, file, &mut sink)?;
                (checked.has_match, checked.stats) = (sink.has_match(), sink.stats().clone());
            }
        }
        Ok(checked)
    }
}

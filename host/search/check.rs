//! Checks candidate files on all cores, with ripgrep's own searcher and printers.

use std::io;
use std::ops::ControlFlow;
use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use anyhow::Result;
use camino::Utf8Path;
use grep_printer::{ColorSpecs, JSON, StandardBuilder, Stats, SummaryBuilder, SummaryKind};
use grep_regex::RegexMatcher;
use grep_searcher::{BinaryDetection, Searcher, SearcherBuilder};
use rayon::prelude::*;
use termcolor::Buffer;

use crate::checkout::Tree;

/// Results wait in memory until their round is over, so that they come out in order.
const FILES_PER_ROUND: usize = 1024;

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Layout {
    #[default]
    Lines,
    Headings,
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
    /// Matching lines for each file.
    pub max_count: Option<u64>,
    /// Longer lines are cut.
    pub max_columns: Option<u64>,
}

pub struct Candidate {
    /// In the project.
    pub path: String,
    pub shown: PathBuf,
}

/// What one file gave.
#[derive(Default)]
pub struct Checked {
    pub output: Vec<u8>,
    pub has_match: bool,
    /// Counted only for JSON.
    pub stats: Stats,
    pub error: Option<String>,
}

pub struct Checker<'a> {
    pub matcher: RegexMatcher,
    pub format: &'a Format,
}

impl Checker<'_> {
    /// Hands over each file's result in order, until `take` has had enough.
    pub fn check(
        &self,
        project: &Utf8Path,
        candidates: &[Candidate],
        mut take: impl FnMut(Checked) -> ControlFlow<()>,
    ) -> Result<ControlFlow<()>> {
        let tree = Tree::new(project)?;
        // A copy for each thread, kept between tasks, since a regex learns as it runs.
        let kits: Vec<_> = (0..rayon::current_num_threads()).map(|_| Mutex::new(None)).collect();
        let check = |candidate| {
            let kit = &kits[rayon::current_thread_index().unwrap_or(0)];
            let mut kit = kit.lock().unwrap_or_else(PoisonError::into_inner);
            let (matcher, searcher, tree) =
                kit.get_or_insert_with(|| (self.matcher.clone(), self.searcher(), tree.clone()));
            self.check_one(matcher, searcher, tree, candidate)
        };
        Ok(candidates
            .chunks(FILES_PER_ROUND)
            .try_for_each(|round| round.par_iter().map(check).collect::<Vec<_>>().into_iter().try_for_each(&mut take)))
    }

    fn searcher(&self) -> Searcher {
        let Format { layout, before, after, max_count, .. } = *self.format;
        let mut builder = SearcherBuilder::new();
        builder.binary_detection(BinaryDetection::quit(0)).max_matches(max_count);
        match layout {
            Layout::Paths | Layout::Counts => builder.line_number(false),
            Layout::Lines | Layout::Headings | Layout::Json => builder.before_context(before).after_context(after),
        };
        builder.build()
    }

    fn check_one(
        &self,
        matcher: &RegexMatcher,
        searcher: &mut Searcher,
        tree: &mut Tree,
        candidate: &Candidate,
    ) -> Checked {
        let mut checked = Checked::default();
        let mut output = if self.format.colour { Buffer::ansi() } else { Buffer::no_color() };
        let colours = if self.format.colour { ColorSpecs::default_with_color() } else { ColorSpecs::default() };
        let shown = &candidate.shown;
        let searched = tree.open(&candidate.path).and_then(|open| match self.format.layout {
            Layout::Lines | Layout::Headings => {
                let mut builder = StandardBuilder::new();
                builder.color_specs(colours).heading(self.format.layout == Layout::Headings);
                let mut printer =
                    builder.max_columns(self.format.max_columns).max_columns_preview(true).build(&mut output);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, &open.file, &mut sink).map(|()| sink.has_match())
            }
            Layout::Paths | Layout::Counts => {
                let kind =
                    if self.format.layout == Layout::Paths { SummaryKind::PathWithMatch } else { SummaryKind::Count };
                let mut printer = SummaryBuilder::new().color_specs(colours).kind(kind).build(&mut output);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, &open.file, &mut sink).map(|()| sink.has_match())
            }
            Layout::Json => {
                let mut printer = JSON::new(&mut output);
                let mut sink = printer.sink_with_path(matcher, shown);
                searcher.search_file(matcher, &open.file, &mut sink)?;
                checked.stats = sink.stats().clone();
                Ok(sink.has_match())
            }
        });
        match searched {
            Ok(has_match) => checked.has_match = has_match,
            // Deleted, or no longer a regular file, since it was indexed.
            Err(error) if error.kind() == io::ErrorKind::NotFound => {}
            Err(error) => checked.error = Some(format!("{}: {error}", shown.display())),
        }
        Checked { output: output.into_inner(), ..checked }
    }
}

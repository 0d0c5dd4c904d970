//! Searches one file at a time with ripgrep's searcher.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use grep_printer::Stats;
use grep_regex::RegexMatcher;
use grep_searcher::{MmapChoice, Searcher, SearcherBuilder, Sink};

use super::brief::Brief;
use super::printer::Printer;
use super::spec::{EncodingMode, InputOptions, SearchSpec};
use crate::checkout::names;

/// What the search of one file found.
#[derive(Default)]
pub struct Findings {
    /// Whether the file is a result. Under `Layout::PathsWithoutMatch`, that is one without a match.
    pub has_match: bool,
    /// Counted only for `Layout::Brief`.
    pub matched_lines: u64,
    /// Counted only if the output ends with them.
    pub stats: Stats,
}

pub struct Subject<'a> {
    /// The path to print. It leads to the file from the current folder.
    pub shown: &'a Path,
    /// The user named the file, so it is searched even if it is binary.
    pub is_named: bool,
}

enum Source<'a> {
    File(&'a File),
    Stream(&'a mut dyn Read),
}

/// Each thread has a reader with its own matcher, since a regex fills a cache as it runs.
pub struct Reader<'a> {
    input: &'a InputOptions,
    matcher: RegexMatcher,
    searcher: Searcher,
    quotes_paths: bool,
    /// Set when the output takes no more.
    only_counts: &'a AtomicBool,
}

impl<'a> Reader<'a> {
    pub fn new(spec: &'a SearchSpec, matcher: &RegexMatcher, only_counts: &'a AtomicBool) -> Self {
        let SearchSpec {
            pattern,
            input,
            format,
            ..
        } = spec;
        let mut builder = SearcherBuilder::new();
        builder
            .line_terminator(input.line_end.terminator())
            .line_number(format.line_number);
        builder
            .invert_match(pattern.invert_match)
            .multi_line(pattern.multiline);
        builder
            .before_context(format.before_context)
            .after_context(format.after_context)
            .passthru(format.passthru);
        builder
            .max_matches(format.max_count)
            .stop_on_nonmatch(format.stop_on_nonmatch);
        match &input.encoding {
            EncodingMode::Auto => &mut builder,
            EncodingMode::Explicit(encoding) => builder.encoding(Some(encoding.clone())),
            EncodingMode::Disabled => builder.bom_sniffing(false),
        };
        if input.mmap {
            // SAFETY: the map is only read. As with ripgrep, truncating the file meanwhile ends the process.
            builder.memory_map(unsafe { MmapChoice::auto() });
        }
        Self {
            input,
            matcher: matcher.clone(),
            searcher: builder.build(),
            quotes_paths: format.quotes_paths,
            only_counts,
        }
    }

    /// Searches the open file, or what the spec's conversion makes of it.
    pub fn file(
        &mut self,
        file: &File,
        subject: &Subject,
        printer: &mut Printer,
    ) -> io::Result<Findings> {
        let started = self
            .input
            .conversion
            .as_ref()
            .map(|conversion| conversion.start(subject.shown, file));
        let Some(mut converted) = started.transpose()?.flatten() else {
            return match self.input.max_bytes {
                Some(_) => self.stream(&mut &*file, subject, printer),
                None => self.print(Source::File(file), subject, printer),
            };
        };
        let findings = self.stream(&mut converted, subject, printer);
        let ending = converted.close();
        findings.and_then(|findings| ending.map(|()| findings))
    }

    pub fn stream(
        &mut self,
        stream: &mut dyn Read,
        subject: &Subject,
        printer: &mut Printer,
    ) -> io::Result<Findings> {
        let mut limited = stream.take(self.input.max_bytes.unwrap_or(u64::MAX));
        self.print(Source::Stream(&mut limited), subject, printer)
    }

    /// For `Layout::Files`, which needs no open file.
    pub fn name(&mut self, subject: &Subject, printer: &mut Printer) -> io::Result<Findings> {
        self.stream(&mut io::empty(), subject, printer)
    }

    fn print(
        &mut self,
        source: Source,
        subject: &Subject,
        printer: &mut Printer,
    ) -> io::Result<Findings> {
        let path = if self.quotes_paths {
            &quoted(subject.shown)
        } else {
            subject.shown
        };
        let matcher = &self.matcher;
        let searcher = &mut self.searcher;
        searcher.set_binary_detection(self.input.binary_detection(subject.is_named));
        let found = |has_match, stats: Option<&Stats>| Findings {
            has_match,
            matched_lines: 0,
            stats: stats.cloned().unwrap_or_default(),
        };
        match printer {
            Printer::Lines(printer) => {
                let sink =
                    source.search(searcher, matcher, printer.sink_with_path(matcher, path))?;
                Ok(found(sink.has_match(), sink.stats()))
            }
            Printer::Summary(printer) => {
                let sink =
                    source.search(searcher, matcher, printer.sink_with_path(matcher, path))?;
                Ok(found(sink.has_match(), sink.stats()))
            }
            Printer::Json(printer) => {
                let sink =
                    source.search(searcher, matcher, printer.sink_with_path(matcher, path))?;
                Ok(found(sink.has_match(), Some(sink.stats())))
            }
            Printer::Brief(out) => {
                let sink = source.search(
                    searcher,
                    matcher,
                    Brief::new(path, matcher, self.only_counts, out),
                )?;
                Ok(Findings {
                    matched_lines: sink.matched_lines,
                    ..found(sink.matched_lines > 0, None)
                })
            }
            Printer::Files(printer) => printer
                .iter_mut()
                .try_for_each(|printer| printer.write(path))
                .map(|()| found(true, None)),
        }
    }
}

pub(super) fn quoted(path: &Path) -> PathBuf {
    PathBuf::from(&*names::quote(&names::to_text(
        path.as_os_str().as_encoded_bytes(),
    )))
}

impl Source<'_> {
    fn search<S>(
        self,
        searcher: &mut Searcher,
        matcher: &RegexMatcher,
        mut sink: S,
    ) -> io::Result<S>
    where
        S: Sink<Error = io::Error>,
    {
        match self {
            Source::File(file) => searcher.search_file(matcher, file, &mut sink)?,
            Source::Stream(stream) => searcher.search_reader(matcher, stream, &mut sink)?,
        }
        Ok(sink)
    }
}

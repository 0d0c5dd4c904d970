//! Searches one file at a time, with ripgrep's searcher.

use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};
use std::sync::atomic::AtomicBool;

use grep_printer::Stats;
use grep_searcher::{MmapChoice, Searcher, SearcherBuilder, Sink};

use super::Executor;
use super::brief::BriefSink;
use super::printer::Printer;
use crate::checkout::names;
use crate::git::objects::Object;
use crate::search::spec::{EncodingMode, PatternMatcher, SearchSpec};

/// Where a file's bytes come from.
pub(super) enum FileSource {
    File(File),
    Git(Object),
    Stdin,
    /// Nothing is read, since `OutputMode::Files` prints only the path.
    NameOnly,
}

/// What the search of one file found.
#[derive(Default)]
pub(super) struct FileMatches {
    /// Whether the file is a result. With `OutputMode::FilesWithoutMatch`, that is a file without a
    /// match.
    pub has_match: bool,
    /// Counted only for `OutputMode::Brief`.
    pub matched_lines: u64,
    /// Counted only if the output ends with statistics.
    pub stats: Stats,
}

impl FileMatches {
    fn new(has_match: bool, stats: Option<&Stats>) -> Self {
        Self {
            has_match,
            matched_lines: 0,
            stats: stats.cloned().unwrap_or_default(),
        }
    }
}

/// The input of ripgrep's searcher. Files are kept apart from streams because the searcher can map
/// only a file into memory.
enum Haystack<'a> {
    File(&'a File),
    Stream(&'a mut dyn Read),
}

/// One thread's searcher. It has its own copy of the matcher, since a regex fills a cache as it
/// runs.
pub(super) struct FileSearcher<'a> {
    spec: &'a SearchSpec,
    matcher: PatternMatcher,
    searcher: Searcher,
    is_output_closed: &'a AtomicBool,
}

impl<'a> FileSearcher<'a> {
    pub fn new(executor: &Executor<'a>, matcher: &PatternMatcher) -> Self {
        Self {
            spec: executor.spec,
            matcher: matcher.clone(),
            searcher: build_searcher(executor.spec),
            is_output_closed: executor.is_output_closed,
        }
    }

    /// Searches one file, and prints its results with `path` as the file's name. A file that the
    /// user named is searched even if it is binary.
    ///
    /// `path` must be valid from the current folder, since `--pre` and `--search-zip` pass it to a
    /// converter: a program whose output is searched in place of the file.
    pub fn search(
        &mut self,
        source: FileSource,
        path: &Path,
        is_named_by_user: bool,
        printer: &mut Printer,
    ) -> io::Result<FileMatches> {
        let input = &self.spec.input;
        self.searcher
            .set_binary_detection(input.binary_detection(is_named_by_user));
        let mut file = match source {
            FileSource::File(file) => file,
            FileSource::Git(mut object) => return self.search_stream(&mut object, path, printer),
            FileSource::Stdin => return self.search_stream(&mut io::stdin().lock(), path, printer),
            FileSource::NameOnly => return self.search_stream(&mut io::empty(), path, printer),
        };

        if let Some(conversion) = &input.conversion
            && let Some(mut converter) = conversion.start(path, &file)?
        {
            let search_result = self.search_stream(&mut converter, path, printer);
            // Wait for the converter even if the search has failed, but report that failure first.
            let exit_result = converter.close();
            let matches = search_result?;
            exit_result?;
            return Ok(matches);
        }
        if input.max_bytes.is_some() {
            // Only `search_stream` applies the limit.
            return self.search_stream(&mut file, path, printer);
        }
        self.search_haystack(Haystack::File(&file), path, printer)
    }

    /// Searches `stream`, up to the limit of `--max-bytes`.
    fn search_stream(
        &mut self,
        stream: &mut dyn Read,
        path: &Path,
        printer: &mut Printer,
    ) -> io::Result<FileMatches> {
        let mut limited = stream.take(self.spec.input.max_bytes.unwrap_or(u64::MAX));
        self.search_haystack(Haystack::Stream(&mut limited), path, printer)
    }

    fn search_haystack(
        &mut self,
        haystack: Haystack,
        path: &Path,
        printer: &mut Printer,
    ) -> io::Result<FileMatches> {
        let path = if self.spec.format.quotes_paths {
            &quote_path(path)
        } else {
            path
        };
        let matcher = &self.matcher;
        let searcher = &mut self.searcher;
        match printer {
            Printer::Lines(printer) => {
                let mut sink = printer.sink_with_path(matcher, path);
                run_searcher(searcher, matcher, haystack, &mut sink)?;
                Ok(FileMatches::new(sink.has_match(), sink.stats()))
            }
            Printer::Summary(printer) => {
                let mut sink = printer.sink_with_path(matcher, path);
                run_searcher(searcher, matcher, haystack, &mut sink)?;
                Ok(FileMatches::new(sink.has_match(), sink.stats()))
            }
            Printer::Json(printer) => {
                let mut sink = printer.sink_with_path(matcher, path);
                run_searcher(searcher, matcher, haystack, &mut sink)?;
                Ok(FileMatches::new(sink.has_match(), Some(sink.stats())))
            }
            Printer::Brief(out) => {
                let mut sink = BriefSink::new(path, matcher, self.is_output_closed, out);
                run_searcher(searcher, matcher, haystack, &mut sink)?;
                Ok(FileMatches {
                    has_match: sink.matched_lines > 0,
                    matched_lines: sink.matched_lines,
                    stats: Stats::new(),
                })
            }
            Printer::Files(printer) => {
                // With `--quiet` there is no printer.
                if let Some(printer) = printer {
                    printer.write(path)?;
                }
                Ok(FileMatches {
                    has_match: true,
                    ..FileMatches::default()
                })
            }
        }
    }
}

fn run_searcher(
    searcher: &mut Searcher,
    matcher: &PatternMatcher,
    haystack: Haystack,
    sink: impl Sink<Error = io::Error>,
) -> io::Result<()> {
    match haystack {
        Haystack::File(file) => searcher.search_file(matcher, file, sink),
        Haystack::Stream(stream) => searcher.search_reader(matcher, stream, sink),
    }
}

fn build_searcher(spec: &SearchSpec) -> Searcher {
    let format = &spec.format;
    let mut builder = SearcherBuilder::new();
    builder
        .line_terminator(spec.input.line_end.terminator())
        .invert_match(spec.pattern.invert_match)
        .multi_line(spec.pattern.multiline)
        .line_number(format.line_number)
        .before_context(format.before_context)
        .after_context(format.after_context)
        .passthru(format.passthru)
        .max_matches(format.max_count)
        .stop_on_nonmatch(format.stop_on_nonmatch);
    match &spec.input.encoding {
        EncodingMode::Auto => {}
        EncodingMode::Explicit(encoding) => {
            builder.encoding(Some(encoding.clone()));
        }
        EncodingMode::Disabled => {
            builder.bom_sniffing(false);
        }
    }
    if spec.input.mmap {
        // SAFETY: the map is only read. As with ripgrep, truncating the file meanwhile ends the
        // process.
        builder.memory_map(unsafe { MmapChoice::auto() });
    }
    builder.build()
}

/// Quotes a path with unusual characters, as git does.
pub(super) fn quote_path(path: &Path) -> PathBuf {
    let text = names::to_text(path.as_os_str().as_encoded_bytes());
    PathBuf::from(&*names::quote(&text))
}

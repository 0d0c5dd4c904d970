//! Sets up ripgrep's printers for an `OutputFormat`, and formats the statistics.

use std::io::Write;
use std::time::Duration;

use grep_printer::{
    JSON, JSONBuilder, PathPrinter, PathPrinterBuilder, Standard, StandardBuilder, Stats, Summary,
    SummaryBuilder, SummaryKind,
};
use serde_json::json;
use termcolor::{Ansi, NoColor, WriteColor};

use crate::search::spec::{OutputFormat, OutputMode};

type ColorWriter<'a> = Box<dyn WriteColor + 'a>;

/// Prints the results of one file or, with separators between them, of several.
pub(super) enum Printer<'a> {
    Lines(Standard<ColorWriter<'a>>),
    /// Prints at most one line for a file, as with `--count` or `--files-with-matches`.
    Summary(Summary<ColorWriter<'a>>),
    Json(JSON<ColorWriter<'a>>),
    /// Like `Lines`, but cuts long lines to the part around the match. Ripgrep has no such printer,
    /// so this holds only the writer.
    Brief(ColorWriter<'a>),
    /// Prints the paths for `--files`. Holds `None` with `--quiet`.
    Files(Option<PathPrinter<ColorWriter<'a>>>),
}

/// Creates printers for one format. A search on several threads needs a new printer for each file.
pub(super) struct PrinterFactory {
    builder: PrinterBuilder,
    has_color: bool,
}

/// The builder for each variant of `Printer`.
enum PrinterBuilder {
    Lines(StandardBuilder),
    Summary(SummaryBuilder),
    Json(JSONBuilder),
    Brief,
    Files(Option<PathPrinterBuilder>),
}

impl PrinterFactory {
    pub fn new(format: &OutputFormat) -> Self {
        let builder = if format.quiet {
            quiet_builder(format)
        } else {
            match format.mode {
                OutputMode::Lines => lines_builder(format),
                OutputMode::Brief => PrinterBuilder::Brief,
                OutputMode::FilesWithMatches => summary_builder(format, SummaryKind::PathWithMatch),
                OutputMode::FilesWithoutMatch => {
                    summary_builder(format, SummaryKind::PathWithoutMatch)
                }
                OutputMode::Count => summary_builder(format, SummaryKind::Count),
                OutputMode::CountMatches => summary_builder(format, SummaryKind::CountMatches),
                OutputMode::Json => json_builder(format),
                OutputMode::Files => files_builder(format),
            }
        };
        Self {
            builder,
            has_color: format.colors.is_some(),
        }
    }

    /// Returns a printer that writes to `out`.
    pub fn printer<'a>(&self, out: impl Write + 'a) -> Printer<'a> {
        let out: ColorWriter = if self.has_color {
            Box::new(Ansi::new(out))
        } else {
            Box::new(NoColor::new(out))
        };
        match &self.builder {
            PrinterBuilder::Lines(builder) => Printer::Lines(builder.build(out)),
            PrinterBuilder::Summary(builder) => Printer::Summary(builder.build(out)),
            PrinterBuilder::Json(builder) => Printer::Json(builder.build(out)),
            PrinterBuilder::Brief => Printer::Brief(out),
            PrinterBuilder::Files(Some(builder)) => Printer::Files(Some(builder.build(out))),
            PrinterBuilder::Files(None) => Printer::Files(None),
        }
    }
}

/// Returns a builder for `--quiet`, whose printers only find out whether a file is a result.
fn quiet_builder(format: &OutputFormat) -> PrinterBuilder {
    match format.mode {
        OutputMode::Files => PrinterBuilder::Files(None),
        OutputMode::FilesWithoutMatch => summary_builder(format, SummaryKind::QuietWithoutMatch),
        _ => summary_builder(format, SummaryKind::QuietWithMatch),
    }
}

fn lines_builder(format: &OutputFormat) -> PrinterBuilder {
    let mut builder = StandardBuilder::new();
    builder
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone())
        .heading(format.heading)
        .path(format.with_filename)
        .column(format.column)
        .byte_offset(format.byte_offset)
        .per_match(format.vimgrep)
        // With `--vimgrep`, print only the first line of a match that spans lines.
        .per_match_one_line(true)
        .only_matching(format.only_matching)
        .replacement(format.replacement.clone())
        .trim_ascii(format.trim)
        .max_columns(format.max_columns)
        .max_columns_preview(format.max_columns_preview)
        .separator_search(format.file_separator().map(Vec::from))
        .separator_context(format.context_separator.clone())
        .separator_field_match(format.field_match_separator.clone())
        .separator_field_context(format.field_context_separator.clone())
        .separator_path(format.path_separator)
        .path_terminator(format.path_terminator)
        .stats(format.ends_with_stats());
    PrinterBuilder::Lines(builder)
}

fn summary_builder(format: &OutputFormat, kind: SummaryKind) -> PrinterBuilder {
    let mut builder = SummaryBuilder::new();
    builder
        .kind(kind)
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone())
        .path(format.with_filename)
        .exclude_zero(!format.include_zero)
        .separator_path(format.path_separator)
        .path_terminator(format.path_terminator)
        .stats(format.ends_with_stats());
    PrinterBuilder::Summary(builder)
}

fn json_builder(format: &OutputFormat) -> PrinterBuilder {
    let mut builder = JSONBuilder::new();
    builder.replacement(format.replacement.clone());
    PrinterBuilder::Json(builder)
}

fn files_builder(format: &OutputFormat) -> PrinterBuilder {
    let mut builder = PathPrinterBuilder::new();
    builder
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone())
        .separator(format.path_separator)
        .terminator(format.path_terminator.unwrap_or(b'\n'));
    PrinterBuilder::Files(Some(builder))
}

/// Returns the line that ends JSON output.
pub(super) fn stats_as_json(stats: &Stats, elapsed: Duration) -> String {
    let elapsed_total = json!({
        "secs": elapsed.as_secs(),
        "nanos": elapsed.subsec_nanos(),
        "human": format!("{:0.6}s", elapsed.as_secs_f64()),
    });
    let mut summary = json!({
        "type": "summary",
        "data": {"elapsed_total": elapsed_total, "stats": stats},
    });
    // Ripgrep sorts the keys of this one message.
    summary.sort_all_objects();
    format!("{summary}\n")
}

/// Returns the statistics for output that is not JSON. The labels are the same as ripgrep's,
/// because other programs parse them.
pub(super) fn stats_as_text(stats: &Stats, elapsed: Duration) -> String {
    let lines = [
        format!("{} matches", stats.matches()),
        format!("{} matched lines", stats.matched_lines()),
        format!("{} files contained matches", stats.searches_with_match()),
        format!("{} files searched", stats.searches()),
        format!("{} bytes printed", stats.bytes_printed()),
        format!("{} bytes searched", stats.bytes_searched()),
        format!(
            "{:0.6} seconds spent searching",
            stats.elapsed().as_secs_f64()
        ),
        format!("{:0.6} seconds total", elapsed.as_secs_f64()),
    ];
    format!("\n{}\n", lines.join("\n"))
}

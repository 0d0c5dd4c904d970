//! Sets up ripgrep's printers for a `Format`, and writes the statistics.

use std::io::Write;
use std::time::Duration;

use grep_printer::{
    JSON, JSONBuilder, PathPrinter, PathPrinterBuilder, Standard, StandardBuilder, Stats, Summary,
    SummaryBuilder, SummaryKind,
};
use serde_json::json;
use termcolor::{Ansi, NoColor, WriteColor};

use super::{OutputFormat, OutputMode};

type Output<'a> = Box<dyn WriteColor + 'a>;

/// Prints the results of one file after another, with the separator between them.
pub enum Printer<'a> {
    Lines(Standard<Output<'a>>),
    Summary(Summary<Output<'a>>),
    Json(JSON<Output<'a>>),
    Brief(Output<'a>),
    /// None if the paths are not to be printed.
    Files(Option<PathPrinter<Output<'a>>>),
}

/// Makes printers quickly, since a search on several threads needs one for each file.
pub struct Printers {
    builder: Builder,
    has_colour: bool,
}

enum Builder {
    Lines(StandardBuilder),
    Summary(SummaryBuilder),
    Json(JSONBuilder),
    Brief,
    Files(Option<PathPrinterBuilder>),
}

impl Printers {
    pub fn new(format: &OutputFormat) -> Self {
        let builder = match (format.mode, format.quiet) {
            (OutputMode::Files, is_quiet) => Builder::Files((!is_quiet).then(|| files(format))),
            (OutputMode::FilesWithoutMatch, true) => {
                Builder::Summary(summary(format, SummaryKind::QuietWithoutMatch))
            }
            (_, true) => Builder::Summary(summary(format, SummaryKind::QuietWithMatch)),
            (OutputMode::FilesWithoutMatch, _) => {
                Builder::Summary(summary(format, SummaryKind::PathWithoutMatch))
            }
            (OutputMode::FilesWithMatches, _) => {
                Builder::Summary(summary(format, SummaryKind::PathWithMatch))
            }
            (OutputMode::Count, _) => Builder::Summary(summary(format, SummaryKind::Count)),
            (OutputMode::CountMatches, _) => {
                Builder::Summary(summary(format, SummaryKind::CountMatches))
            }
            (OutputMode::Lines, _) => Builder::Lines(lines(format)),
            (OutputMode::Json, _) => Builder::Json(
                JSONBuilder::new()
                    .replacement(format.replacement.clone())
                    .clone(),
            ),
            (OutputMode::Brief, _) => Builder::Brief,
        };
        Self {
            builder,
            has_colour: format.colors.is_some(),
        }
    }

    pub fn to<'a>(&self, out: impl Write + 'a) -> Printer<'a> {
        let out: Output = if self.has_colour {
            Box::new(Ansi::new(out))
        } else {
            Box::new(NoColor::new(out))
        };
        match &self.builder {
            Builder::Lines(builder) => Printer::Lines(builder.build(out)),
            Builder::Summary(builder) => Printer::Summary(builder.build(out)),
            Builder::Json(builder) => Printer::Json(builder.build(out)),
            Builder::Brief => Printer::Brief(out),
            Builder::Files(builder) => {
                Printer::Files(builder.as_ref().map(|builder| builder.build(out)))
            }
        }
    }
}

fn lines(format: &OutputFormat) -> StandardBuilder {
    let mut builder = StandardBuilder::new();
    builder
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone());
    builder.heading(format.heading).path(format.with_filename);
    builder
        .column(format.column)
        .byte_offset(format.byte_offset);
    builder
        .per_match(format.vimgrep)
        .per_match_one_line(true)
        .only_matching(format.only_matching);
    builder
        .replacement(format.replacement.clone())
        .trim_ascii(format.trim);
    builder
        .max_columns(format.max_columns)
        .max_columns_preview(format.max_columns_preview);
    builder.separator_search(format.file_separator().map(Vec::from));
    builder.separator_context(format.context_separator.clone());
    builder.separator_field_match(format.field_match_separator.clone());
    builder.separator_field_context(format.field_context_separator.clone());
    builder
        .separator_path(format.path_separator)
        .path_terminator(format.path_terminator);
    builder.stats(format.ends_with_stats());
    builder
}

fn summary(format: &OutputFormat, kind: SummaryKind) -> SummaryBuilder {
    let mut builder = SummaryBuilder::new();
    builder
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone());
    builder
        .kind(kind)
        .path(format.with_filename)
        .exclude_zero(!format.include_zero);
    builder
        .separator_path(format.path_separator)
        .path_terminator(format.path_terminator);
    builder.stats(format.ends_with_stats());
    builder
}

fn files(format: &OutputFormat) -> PathPrinterBuilder {
    let mut builder = PathPrinterBuilder::new();
    builder
        .color_specs(format.colors.clone().unwrap_or_default())
        .hyperlink(format.hyperlinks.clone());
    builder
        .separator(format.path_separator)
        .terminator(format.path_terminator.unwrap_or(b'\n'));
    builder
}

/// The message that ends JSON output.
pub fn stats_as_json(stats: &Stats, elapsed: Duration) -> serde_json::Value {
    let human = format!("{:0.6}s", elapsed.as_secs_f64());
    let total = json!({"secs": elapsed.as_secs(), "nanos": elapsed.subsec_nanos(), "human": human});
    json!({"type": "summary", "data": {"elapsed_total": total, "stats": stats}})
}

/// The lines that end other output, with the labels that ripgrep's callers look for.
pub fn stats_as_text(stats: &Stats, elapsed: Duration) -> String {
    let counts = [
        (stats.matches(), "matches"),
        (stats.matched_lines(), "matched lines"),
        (stats.searches_with_match(), "files contained matches"),
        (stats.searches(), "files searched"),
        (stats.bytes_printed(), "bytes printed"),
        (stats.bytes_searched(), "bytes searched"),
    ];
    let times = [
        (stats.elapsed(), "seconds spent searching"),
        (elapsed, "seconds total"),
    ];
    let counts = counts
        .map(|(count, label)| format!("{count} {label}\n"))
        .concat();
    let times = times
        .map(|(time, label)| format!("{:0.6} {label}\n", time.as_secs_f64()))
        .concat();
    format!("\n{counts}{times}")
}

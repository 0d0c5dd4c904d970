use std::io::{BufWriter, IsTerminal};
use std::process::ExitCode;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context;
use super::ui::{self, Mark};
use crate::app::App;
use crate::error::problem;
use crate::ops::search::{self, Request, Within};
use crate::paths;
use crate::places::Places;
use crate::search::{Format, IgnoredFiles, Layout, Mode, Pattern, Search};

/// Search the code, as ripgrep would but through an index
#[derive(clap::Args)]
#[command(args_override_self = true)]
pub struct Args {
    /// A Rust regex; for a provider with ranked hits, any text
    #[arg(required_unless_present = "regexp")]
    pattern: Option<String>,

    /// Files and folders to search [default: the current folder]
    #[arg(value_name = "PATH")]
    paths: Vec<Utf8PathBuf>,

    /// A pattern, which may start with a dash; repeat it for several
    #[arg(short = 'e', long, value_name = "PATTERN", allow_hyphen_values = true)]
    regexp: Vec<String>,

    /// Ignore case
    #[arg(short, long, overrides_with_all = ["smart_case", "case_sensitive"])]
    ignore_case: bool,

    /// Ignore case unless the pattern has a capital
    #[arg(short = 'S', long, overrides_with = "case_sensitive")]
    smart_case: bool,

    /// Heed case, as by default
    #[arg(short = 's', long)]
    case_sensitive: bool,

    /// Take the pattern as plain text
    #[arg(short = 'F', long)]
    fixed_strings: bool,

    /// Match whole words only
    #[arg(short, long)]
    word_regexp: bool,

    /// Print only the paths that match
    #[arg(short = 'l', long, overrides_with_all = ["count", "json"])]
    files_with_matches: bool,

    /// Print only how many lines match in each file
    #[arg(short, long, overrides_with = "json")]
    count: bool,

    /// Print JSON lines, in ripgrep's format
    #[arg(long)]
    json: bool,

    /// Search only paths that match, or with a leading ! only those that do not
    #[arg(short, long)]
    glob: Vec<String>,

    /// Show this many lines after each match
    #[arg(short = 'A', long, value_name = "N")]
    after_context: Option<u32>,

    /// Show this many lines before each match
    #[arg(short = 'B', long, value_name = "N")]
    before_context: Option<u32>,

    /// Show this many lines around each match
    #[arg(short = 'C', long, value_name = "N")]
    context: Option<u32>,

    /// Stop after this many matching lines in a file, or this many ranked hits
    #[arg(short, long, value_name = "N")]
    max_count: Option<u64>,

    /// When to use colour
    #[arg(long, value_name = "WHEN", default_value = "auto")]
    color: clap::ColorChoice,

    /// Print path:line:text on a terminal too
    #[arg(long)]
    no_heading: bool,

    /// Line numbers are always shown; fingers that know grep type this anyway
    #[arg(short = 'n', long, hide = true)]
    line_number: bool,

    /// Search every indexed project
    #[arg(long)]
    all: bool,

    /// Take the index as it is, without looking for files that changed since
    #[arg(long)]
    cached: bool,

    /// The provider to ask [default: local]
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,
}

pub fn run(mut args: Args) -> Result<ExitCode> {
    // With -e, the first word is a path like the others.
    match args.pattern.take() {
        Some(pattern) if args.regexp.is_empty() => args.regexp.push(pattern),
        first_path => drop(args.paths.splice(..0, first_path.map(Into::into))),
    }
    let places = Places::from_environment()?;
    let app = App::load(&places, context::loader_with_any_state(&places))?;
    context::warn_if_missing(&app.config);
    let prepared = search::prepare(&app, args.request(&paths::absolute(".".as_ref())?)?)?;
    prepared.unsearchable.iter().for_each(ui::fatal);
    // A terminal gets each file's results as they come.
    let buffer_bytes = if std::io::stdout().is_terminal() { 0 } else { 64 << 10 };
    let outcome = prepared.run(&app, BufWriter::with_capacity(buffer_bytes, std::io::stdout()))?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    outcome.warnings.iter().for_each(|warning| ui::aside(Mark::Warning, warning));
    outcome.errors.iter().for_each(|error| ui::aside(Mark::Bad, error));
    let is_complete = prepared.unsearchable.is_empty() && outcome.errors.is_empty();
    Ok(ExitCode::from(if is_complete { u8::from(!outcome.has_match) } else { 2 }))
}

impl Args {
    fn request<'a>(&'a self, here: &'a Utf8Path) -> Result<Request<'a>> {
        let within = match (self.all, &self.paths[..]) {
            (true, []) => Within::EveryIndexedProject,
            (true, _) => return Err(problem("--all takes no paths", "leave out one or the other")),
            (false, []) => Within::Here,
            (false, paths) => Within::Paths(paths),
        };
        let search = Search {
            pattern: self.pattern(),
            format: self.format(),
            max_hits: self.max_count.map(|count| count.try_into().unwrap_or(u32::MAX)),
            mode: if self.cached { Mode::Cached } else { Mode::Fresh },
            ignored_files: IgnoredFiles::ReadIfNamed,
        };
        Ok(Request { search, here, within, globs: &self.glob, provider: self.provider.as_deref() })
    }

    fn pattern(&self) -> Pattern {
        Pattern {
            alternatives: self.regexp.clone(),
            ignore_case: self.ignore_case,
            smart_case: self.smart_case,
            fixed: self.fixed_strings,
            word: self.word_regexp,
        }
    }

    fn format(&self) -> Format {
        let layout = match self {
            Args { json: true, .. } => Layout::Json,
            Args { count: true, .. } => Layout::Counts,
            Args { files_with_matches: true, .. } => Layout::Paths,
            Args { no_heading: false, .. } if std::io::stdout().is_terminal() => Layout::Headings,
            _ => Layout::Lines,
        };
        let lines = |own: Option<u32>| own.or(self.context).unwrap_or(0) as usize;
        Format {
            layout,
            colour: match self.color {
                clap::ColorChoice::Auto => ui::has_colour(std::io::stdout()),
                choice => choice == clap::ColorChoice::Always,
            },
            before: lines(self.before_context),
            after: lines(self.after_context),
            max_count: self.max_count,
            counts_everything: false,
        }
    }
}

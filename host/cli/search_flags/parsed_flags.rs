//! `ParsedFlags`, which records the flags of `search` and `rg` while they are parsed.

use std::ffi::OsString;
use std::io::{BufWriter, IsTerminal, Write};
use std::path::{Path, PathBuf};

use anyhow::Result;
use grep_printer::{HyperlinkFormat, UserColorSpec};
use ignore::types::{Types, TypesBuilder};

use super::SearchCommand;
use crate::error::problem;
use crate::search::ripgrep::STDIN;
use crate::search::spec::{BinaryMode, Globs, OutputMode, SearchSpec};

/// The size of the output buffer, unless the output is line-buffered.
const BLOCK_BUFFER_BYTES: usize = 64 * 1024;

/// The arguments of `search` or `rg` as they were given. `resolve::resolve` later fills in the
/// defaults, and reads the files that flags name.
///
/// A flag writes straight into `spec` where it can. The other fields are for flags whose effect
/// depends on other flags, on the paths or on the terminal, and for flags that `SearchSpec` does
/// not cover. An `Option` is `None` if no flag has set it.
#[derive(Default)]
pub struct ParsedFlags {
    pub spec: SearchSpec,
    pub action: Action,
    /// The arguments that are not flags: the pattern, unless a flag gives one, and then the paths.
    pub positional_args: Vec<OsString>,
    /// Each `--regexp` and `--file`, in order.
    pub pattern_sources: Vec<PatternSource>,
    /// Each `--in` and `--in0`, in order.
    pub path_lists: Vec<PathList>,
    /// `--threads`, where 0 means one thread for each core.
    pub threads: Option<usize>,
    /// `--engine` or `--pcre2`.
    pub engine: RegexEngine,
    /// The last flag, such as `--debug`, that ripgrep implements and this program does not.
    pub unsupported_flag: Option<&'static str>,

    /// The flags that select and define file types, in order.
    pub type_changes: Vec<TypeChange>,
    /// `--type-list`.
    pub type_list: bool,
    /// `--no-ignore-files`: disregard every `--ignore-file`.
    pub no_ignore_files: bool,
    /// How many times `--unrestricted` (`-u`) was given.
    pub unrestricted_count: u8,

    /// `--search-zip`.
    pub search_zip: bool,
    /// The program given to `--pre`.
    pub preprocessor: Option<PathBuf>,
    /// `--pre-glob`.
    pub preprocessor_globs: Globs,
    /// `--mmap` or `--no-mmap`.
    pub mmap: Option<bool>,

    pub context: ContextLines,
    /// `--heading` or `--no-heading`.
    pub heading: Option<bool>,
    /// `--with-filename` or `--no-filename`.
    pub with_filename: Option<bool>,
    /// `--line-number` or `--no-line-number`.
    pub line_number: Option<bool>,
    /// `--column` or `--no-column`.
    pub column: Option<bool>,
    /// `--color`. `None` means `auto`.
    pub color: Option<bool>,
    /// Each `--colors`, in order.
    pub color_specs: Vec<UserColorSpec>,
    /// `--hyperlink-format`. An empty format means no hyperlinks.
    pub hyperlink_format: HyperlinkFormat,
    /// `--hostname-bin`: the program that prints the host name for hyperlinks.
    pub hostname_bin: Option<PathBuf>,
    /// True for `--line-buffered`, and false for `--block-buffered`.
    pub line_buffered: Option<bool>,

    /// `--no-messages`: do not print errors about files that cannot be read.
    pub no_messages: bool,
    /// `--no-ignore-messages`: do not print errors about invalid ignore files.
    pub no_ignore_messages: bool,
    /// `--no-config`: do not read ripgrep's config file.
    pub no_config: bool,

    /// `search --all`.
    pub all_projects: bool,
    /// `search --cached`.
    pub cached: bool,
    /// `search --rev`.
    pub revision: Option<String>,
    /// `search --provider`.
    pub provider: Option<String>,
    /// `search --verbose`.
    pub verbose: bool,
}

/// What the command was asked to do.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Action {
    /// Search, or print the file types if `ParsedFlags::type_list` is set.
    #[default]
    Search,
    /// `--help`.
    PrintHelp,
    /// `--version`.
    PrintVersion,
}

/// The value of `--engine`. Only a real ripgrep has PCRE2.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum RegexEngine {
    #[default]
    Rust,
    Pcre2,
    /// Rust's engine, or PCRE2 for a pattern that Rust's engine rejects.
    Auto,
}

/// A flag that gives patterns.
pub enum PatternSource {
    /// `--regexp`: one pattern.
    Regexp(String),
    /// `--file`: a file with a pattern on each line, or `-` for stdin.
    File(PathBuf),
}

/// A file that lists paths to search, as given to `--in` or `--in0`.
pub struct PathList {
    /// The file to read, or `-` for stdin.
    pub file: PathBuf,
    /// The byte after each path: a newline for `--in`, and NUL for `--in0`.
    pub terminator: u8,
    /// How many positional arguments came before the flag. The listed paths are inserted after
    /// those arguments, so that all paths keep their order on the command line.
    pub preceding_arg_count: usize,
}

/// A flag that selects or defines a file type.
pub enum TypeChange {
    /// `--type`, with the type's name.
    Select(String),
    /// `--type-not`, with the type's name.
    Exclude(String),
    /// `--type-add`, with a definition such as `web:*.html`.
    Add(String),
    /// `--type-clear`, with the type's name.
    Clear(String),
}

/// The flags that choose how many lines to print around each match.
#[derive(Default)]
pub struct ContextLines {
    /// `--before-context`.
    pub before: Option<usize>,
    /// `--after-context`.
    pub after: Option<usize>,
    /// `--context`, which is the default for both `before` and `after`.
    pub around: usize,
    /// `--passthru`: print every line. A later `-A`, `-B` or `-C` turns this off.
    pub passthru: bool,
}

impl ParsedFlags {
    /// Returns the command's defaults.
    pub fn new(command: SearchCommand) -> Self {
        let mut flags = Self::default();
        match command {
            SearchCommand::Search => {
                flags.with_filename = Some(true);
                flags.line_number = Some(true);
            }
            // `SearchSpec` has the defaults of `search`, and ripgrep's differ in these two rules.
            SearchCommand::Rg => {
                flags.spec.files.includes_hidden = false;
                flags.spec.files.respects_dot_ignore = true;
            }
        }
        flags
    }

    /// Turns every kind of ignore file on or off, except the files given to `--ignore-file`.
    pub fn set_respects_ignore_files(&mut self, respects: bool) {
        let rules = &mut self.spec.files;
        rules.respects_dot_ignore = respects;
        rules.respects_gitignore = respects;
        rules.respects_parent_ignore_files = respects;
        rules.respects_git_exclude = respects;
        rules.respects_global_gitignore = respects;
    }

    /// Applies one `-u`. The first means `--no-ignore`, the second `--hidden`, and the third
    /// `--binary`.
    pub fn add_unrestricted(&mut self) {
        self.unrestricted_count = self.unrestricted_count.saturating_add(1);
        match self.unrestricted_count {
            1 => self.set_respects_ignore_files(false),
            2 => self.spec.files.includes_hidden = true,
            _ => self.spec.input.binary = BinaryMode::ReportMatch,
        }
    }

    /// Sets the output mode, replacing an earlier mode or `--type-list`.
    pub fn set_output_mode(&mut self, mode: OutputMode) {
        self.spec.format.mode = mode;
        self.type_list = false;
    }

    /// Records an `--in` or `--in0`, and its position among the positional arguments.
    pub fn add_path_list(&mut self, file: PathBuf, terminator: u8) {
        self.path_lists.push(PathList {
            file,
            terminator,
            preceding_arg_count: self.positional_args.len(),
        });
    }

    /// Returns the name of a requested feature that only a real ripgrep has, for an error message.
    pub fn unsupported_feature(&self) -> Option<&'static str> {
        if self.unsupported_flag.is_some() {
            self.unsupported_flag
        } else if self.engine == RegexEngine::Pcre2 {
            Some("PCRE2 (-P)")
        } else {
            None
        }
    }

    /// Returns whether `resolve` will read patterns or paths from stdin, a pipe or another source
    /// that can be read only once.
    pub fn reads_single_use_input(&self) -> bool {
        for file in self.pattern_and_path_files() {
            if file == Path::new(STDIN) {
                return true;
            }
            let is_special_file = file.exists() && !file.is_file();
            if is_special_file {
                return true;
            }
        }
        false
    }

    /// Returns the files given to `--file`, `--in` and `--in0`.
    pub fn pattern_and_path_files(&self) -> Vec<&Path> {
        let mut files = Vec::new();
        for source in &self.pattern_sources {
            if let PatternSource::File(file) = source {
                files.push(file.as_path());
            }
        }
        for list in &self.path_lists {
            files.push(list.file.as_path());
        }
        files
    }

    /// Returns ripgrep's built-in file types, with `type_changes` applied.
    pub fn build_file_types(&self) -> Result<Types> {
        let mut builder = TypesBuilder::new();
        builder.add_defaults();
        for change in &self.type_changes {
            match change {
                TypeChange::Select(name) => {
                    builder.select(name);
                }
                TypeChange::Exclude(name) => {
                    builder.negate(name);
                }
                TypeChange::Clear(name) => {
                    builder.clear(name);
                }
                TypeChange::Add(definition) => builder.add_def(definition)?,
            }
        }
        builder
            .build()
            .map_err(|error| problem(error.to_string(), "--type-list shows the types"))
    }

    /// Returns the writer for the results. By default it is line-buffered only on a terminal.
    pub fn buffered_stdout(&self) -> impl Write + Send + use<> {
        let is_line_buffered = self
            .line_buffered
            .unwrap_or_else(|| std::io::stdout().is_terminal());
        // With a capacity of 0, each write goes straight to `Stdout`, which buffers by line.
        let capacity = if is_line_buffered {
            0
        } else {
            BLOCK_BUFFER_BYTES
        };
        BufWriter::with_capacity(capacity, std::io::stdout())
    }
}

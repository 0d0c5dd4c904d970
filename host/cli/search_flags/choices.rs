//! What the flags have chosen, and how the choices that depend on each other become a `SearchSpec`.

use std::collections::HashSet;
use std::ffi::OsString;
use std::io::{BufWriter, IsTerminal, Write};
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context as _, Result, anyhow, ensure};
use grep_cli::DecompressionMatcher;
use grep_printer::{
    ColorSpecs, HyperlinkConfig, HyperlinkEnvironment, HyperlinkFormat, UserColorSpec,
};
use ignore::types::TypesBuilder;

use super::Dialect;
use super::flag::Value;
use super::path_list::PathList;
use crate::cli::ui;
use crate::error::problem;
use crate::search::ripgrep::{STDIN, Walk};
use crate::search::spec::{Binary, Conversion, FileRules, Globs, Layout, SearchSpec};

/// Ripgrep maps files into memory only if it is given at most this many, and no folder.
const MOST_MAPPED_FILES: usize = 10;

/// Flags write straight into `spec` where they can. An `Option` here is None until a flag decides it.
#[derive(Default)]
pub struct Choices {
    pub spec: SearchSpec,
    pub errand: Errand,
    /// The words that are no flags: the pattern, unless a flag gives one, and the paths.
    pub words: Vec<OsString>,
    pub patterns: Vec<PatternSource>,
    path_lists: Vec<PathList>,
    pub threads: Option<usize>,
    pub engine: Engine,
    /// A flag that only a real ripgrep has.
    pub lacking: Option<&'static str>,

    pub type_changes: Vec<TypeChange>,
    pub lists_types: bool,
    pub skips_extra_ignore_files: bool,
    pub times_unrestricted: u8,

    pub decompresses: bool,
    pub preprocessor: Option<PathBuf>,
    pub preprocessor_globs: Globs,
    pub maps_memory: Option<bool>,

    pub context: Context,
    pub has_headings: Option<bool>,
    pub has_path: Option<bool>,
    pub has_line_number: Option<bool>,
    pub has_column: Option<bool>,
    pub has_colour: Option<bool>,
    pub colours: Vec<UserColorSpec>,
    pub hyperlinks: HyperlinkFormat,
    pub hostname_program: Option<PathBuf>,
    pub is_line_buffered: Option<bool>,

    pub hides_file_errors: bool,
    pub hides_ignore_errors: bool,
    pub skips_config: bool,

    pub is_for_all_projects: bool,
    pub is_cached: bool,
    pub provider: Option<String>,
    pub is_verbose: bool,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Errand {
    #[default]
    Search,
    Help,
    Version,
}

#[derive(Clone, Copy, Default, PartialEq)]
pub enum Engine {
    #[default]
    Rust,
    Pcre2,
    /// PCRE2 for a pattern that Rust's engine refuses.
    Auto,
}

pub enum PatternSource {
    Given(String),
    File(PathBuf),
}

pub enum TypeChange {
    Select(String),
    Exclude(String),
    Add(String),
    Clear(String),
}

#[derive(Default)]
pub struct Context {
    pub before: Option<usize>,
    pub after: Option<usize>,
    /// Counts for each side that has no number of its own.
    pub around: usize,
    pub is_every_line: bool,
}

/// A search that is ready to run.
pub struct Resolved {
    pub spec: SearchSpec,
    /// For `rg` there is always one: with none typed, it is stdin or the current folder.
    pub paths: Vec<PathBuf>,
    pub is_path_implied: bool,
}

impl Choices {
    pub fn new(dialect: Dialect) -> Self {
        let mut choices = Self::default();
        match dialect {
            Dialect::Search => {
                (choices.has_path, choices.has_line_number) = (Some(true), Some(true))
            }
            Dialect::Ripgrep => {
                choices.spec.files = FileRules {
                    includes_hidden: false,
                    heeds_dot_ignore: true,
                    ..FileRules::default()
                }
            }
        }
        choices
    }

    pub fn heed_ignore_files(&mut self, heeds: bool) {
        let rules = &mut self.spec.files;
        (
            rules.heeds_dot_ignore,
            rules.heeds_gitignore,
            rules.heeds_parents,
        ) = (heeds, heeds, heeds);
        (rules.heeds_info_exclude, rules.heeds_global_ignore) = (heeds, heeds);
    }

    /// Each `-u` lets more in.
    pub fn unrestrict(&mut self) {
        self.times_unrestricted = self.times_unrestricted.saturating_add(1);
        match self.times_unrestricted {
            1 => self.heed_ignore_files(false),
            2 => self.spec.files.includes_hidden = true,
            _ => self.spec.input.binary = Binary::Reported,
        }
    }

    /// The context, for a flag that sets a number of lines and so ends `--passthru`.
    pub fn limited_context(&mut self) -> &mut Context {
        self.context.is_every_line = false;
        &mut self.context
    }

    pub fn add_path_list(&mut self, file: PathBuf, terminator: u8) {
        self.path_lists.push(PathList {
            file,
            terminator,
            position: self.words.len(),
        });
    }

    /// The flag that only a real ripgrep can honour, if one was given.
    pub fn needs_ripgrep_for(&self) -> Option<&'static str> {
        self.lacking
            .or((self.engine == Engine::Pcre2).then_some("PCRE2 (-P)"))
    }

    /// Whether `resolve` reads patterns or paths from a pipe or the like, so that no other program could
    /// read them again.
    pub fn uses_up_input(&self) -> bool {
        self.input_files()
            .any(|file| file == Path::new(STDIN) || (file.exists() && !file.is_file()))
    }

    /// The files that hold patterns or paths.
    fn input_files(&self) -> impl Iterator<Item = &Path> {
        let pattern_files = self.patterns.iter().filter_map(|source| match source {
            PatternSource::File(file) => Some(file.as_path()),
            PatternSource::Given(_) => None,
        });
        pattern_files.chain(self.path_lists.iter().map(|list| list.file.as_path()))
    }

    /// Where the results go. Without a buffer of ours, stdout writes each line at once.
    pub fn stdout(&self) -> impl Write + Send + use<> {
        let is_line_buffered = self
            .is_line_buffered
            .unwrap_or_else(|| std::io::stdout().is_terminal());
        BufWriter::with_capacity(
            if is_line_buffered { 0 } else { 64 << 10 },
            std::io::stdout(),
        )
    }

    /// Reads the pattern files, and fills in the defaults that depend on other flags, the paths or the terminal.
    pub fn resolve(&mut self, dialect: Dialect, here: &Path) -> Result<Resolved> {
        ensure!(
            self.times_unrestricted <= 3,
            problem(
                "-u is given more than three times",
                "-uuu lets in everything"
            )
        );
        let is_searching = self.spec.format.layout != Layout::Files;
        if !is_searching {
            self.patterns.clear();
        }
        let stdin_uses = self
            .input_files()
            .filter(|file| *file == Path::new(STDIN))
            .count();
        ensure!(
            stdin_uses <= 1,
            problem(
                "stdin can be read only once",
                "give - to only one -f, --in or --in0"
            )
        );
        let is_stdin_used = stdin_uses == 1;
        let first_path = usize::from(is_searching && self.patterns.is_empty());
        if is_searching {
            self.read_patterns()?;
        }
        let mut paths = self.read_paths(first_path)?;
        if is_stdin_used && paths.iter().any(|path| path == Path::new(STDIN)) {
            return Err(problem(
                "stdin cannot give both the text and the patterns or paths",
                "put one of them in a file",
            ));
        }
        self.resolve_threads(dialect)?;
        let is_path_implied = paths.is_empty();
        if is_path_implied && dialect == Dialect::Ripgrep {
            let is_about_stdin = is_searching && !is_stdin_used && grep_cli::is_readable_stdin();
            paths.push(if is_about_stdin { STDIN } else { "./" }.into());
        }
        if !self.type_changes.is_empty() {
            self.spec.files.types = self.types()?;
        }
        // For `search`, `--ignore-dot` only brings back the default.
        self.spec.files.heeds_dot_ignore &= dialect == Dialect::Ripgrep;
        if self.skips_extra_ignore_files {
            self.spec.files.extra_ignore_files.clear();
        }
        self.spec.input.conversion = match self.preprocessor.take() {
            Some(path) => Some(Conversion::Program {
                path,
                globs: self.preprocessor_globs.compile(here)?,
            }),
            None => self
                .decompresses
                .then(|| Conversion::Decompress(DecompressionMatcher::new())),
        };
        let are_few_files =
            || paths.len() <= MOST_MAPPED_FILES && paths.iter().all(|path| path.is_file());
        self.spec.input.maps_memory = self
            .maps_memory
            .unwrap_or_else(|| dialect == Dialect::Ripgrep && are_few_files());
        self.resolve_format(&paths);
        self.resolve_colours(dialect);
        Ok(Resolved {
            spec: std::mem::take(&mut self.spec),
            paths,
            is_path_implied,
        })
    }

    /// The words from `first_path` on, with each list's paths where its flag stood.
    fn read_paths(&self, first_path: usize) -> Result<Vec<PathBuf>> {
        let mut paths = Vec::new();
        let mut next_word = first_path;
        for list in &self.path_lists {
            while next_word < list.position {
                paths.push(PathBuf::from(&self.words[next_word]));
                next_word += 1;
            }
            paths.extend(list.read()?);
        }
        paths.extend(self.words[next_word..].iter().map(PathBuf::from));
        if paths.is_empty() && !self.path_lists.is_empty() {
            return Err(problem(
                "the list of paths is empty",
                "leave out --in to search the current folder",
            ));
        }
        Ok(paths)
    }

    fn resolve_threads(&mut self, dialect: Dialect) -> Result<()> {
        if self.threads.is_none()
            && dialect == Dialect::Ripgrep
            && let Some(value) = std::env::var_os("RIPGREP_THREADS")
        {
            self.threads = Some(Value(value).number().context("invalid RIPGREP_THREADS")?);
        }
        self.spec.threads = self.threads.and_then(NonZeroUsize::new);
        Ok(())
    }

    fn read_patterns(&mut self) -> Result<()> {
        let mut patterns = Vec::new();
        if self.patterns.is_empty() {
            let Some(word) = self.words.first() else {
                return Err(problem(
                    "there is no pattern to search for",
                    "give one, or list the files with --files",
                ));
            };
            patterns.push(
                word.clone()
                    .into_string()
                    .map_err(|_| anyhow!("the pattern is not valid UTF-8"))?,
            );
        }
        for source in &self.patterns {
            match source {
                PatternSource::Given(pattern) => patterns.push(pattern.clone()),
                PatternSource::File(file) if file == Path::new(STDIN) => {
                    patterns.extend(grep_cli::patterns_from_stdin()?);
                }
                PatternSource::File(file) => patterns.extend(grep_cli::patterns_from_path(file)?),
            }
        }
        let mut seen = HashSet::new();
        patterns.retain(|pattern| seen.insert(pattern.clone()));
        self.spec.pattern.alternatives = patterns;
        Ok(())
    }

    pub(super) fn types(&self) -> Result<ignore::types::Types> {
        let mut types = TypesBuilder::new();
        types.add_defaults();
        for change in &self.type_changes {
            match change {
                TypeChange::Select(name) => _ = types.select(name),
                TypeChange::Exclude(name) => _ = types.negate(name),
                TypeChange::Clear(name) => _ = types.clear(name),
                TypeChange::Add(definition) => types.add_def(definition)?,
            }
        }
        types
            .build()
            .map_err(|error| problem(error.to_string(), "--type-list shows the types"))
    }

    fn resolve_format(&mut self, paths: &[PathBuf]) {
        let (format, is_terminal) = (&mut self.spec.format, std::io::stdout().is_terminal());
        format.layout = match format.layout {
            // An inverted search has lines to count, but no matches.
            Layout::MatchCounts if self.spec.pattern.is_inverted => Layout::Counts,
            Layout::Counts if format.shows_only_match => Layout::MatchCounts,
            layout => layout,
        };
        let Context {
            before,
            after,
            around,
            is_every_line,
        } = self.context;
        (format.before, format.after) = (before.unwrap_or(around), after.unwrap_or(around));
        format.shows_every_line = is_every_line;
        format.quotes_paths = is_terminal && format.layout != Layout::Json;
        let is_for_vim = format.repeats_line_per_match;
        format.has_column = self.has_column.unwrap_or(is_for_vim);
        format.has_headings = !is_for_vim && self.has_headings.unwrap_or(is_terminal);
        format.has_path = self
            .has_path
            .unwrap_or_else(|| is_for_vim || !Walk::is_one_file(paths));
        let is_for_person = is_terminal && paths != [Path::new(STDIN)];
        format.has_line_number = match format.layout {
            Layout::Lines => self
                .has_line_number
                .unwrap_or(is_for_person || is_for_vim || format.has_column),
            Layout::Json => self.has_line_number.unwrap_or(true),
            _ => false,
        };
    }

    fn resolve_colours(&mut self, dialect: Dialect) {
        // Unlike our other commands, ripgrep wants to be told what the terminal is.
        let is_term_known = || dialect == Dialect::Search || std::env::var_os("TERM").is_some();
        if !self
            .has_colour
            .unwrap_or_else(|| ui::has_colour(std::io::stdout()) && is_term_known())
        {
            return;
        }
        let specs = [
            grep_printer::default_color_specs(),
            std::mem::take(&mut self.colours),
        ]
        .concat();
        self.spec.format.colours = Some(ColorSpecs::new(&specs));
        if !self.hyperlinks.is_empty() {
            let mut environment = HyperlinkEnvironment::new();
            environment.host(self.hostname());
            environment.wsl_prefix(
                std::env::var("WSL_DISTRO_NAME")
                    .ok()
                    .map(|name| format!("wsl$/{name}")),
            );
            self.spec.format.hyperlinks =
                HyperlinkConfig::new(environment, std::mem::take(&mut self.hyperlinks));
        }
    }

    fn hostname(&self) -> Option<String> {
        let ask = |program| {
            Command::new(program)
                .stdin(Stdio::null())
                .output()
                .ok()
                .filter(|it| it.status.success())
        };
        let told = self
            .hostname_program
            .as_ref()
            .and_then(ask)
            .and_then(|answer| String::from_utf8(answer.stdout).ok());
        let told = told
            .map(|name| name.trim().to_owned())
            .filter(|name| !name.is_empty());
        told.or_else(|| grep_cli::hostname().ok()?.into_string().ok())
    }
}

//! Turns `ParsedFlags` into a search that is ready to run.
//!
//! This step reads the files of patterns and paths, and fills in the defaults that depend on other
//! flags, on the paths or on the terminal.

use std::collections::HashSet;
use std::ffi::OsStr;
use std::io::{IsTerminal, Read};
use std::num::NonZeroUsize;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};
use bstr::ByteSlice;
use grep_cli::DecompressionMatcher;
use grep_printer::{ColorSpecs, HyperlinkConfig, HyperlinkEnvironment};

use super::SearchCommand;
use super::flag::FlagValue;
use super::parsed_flags::{ParsedFlags, PathList, PatternSource};
use crate::cli::ui;
use crate::error::problem;
use crate::search::ripgrep::{self, STDIN};
use crate::search::spec::{Conversion, OutputMode, SearchSpec};

/// By default, ripgrep uses memory maps only if it is given at most this many files, and no folder.
const MAX_FILES_FOR_MMAP: usize = 10;

/// A search that is ready to run.
pub struct ResolvedSearch {
    pub spec: SearchSpec,
    /// The paths to search. If the user gave none, this is empty for `search`, and holds stdin or
    /// the current folder for `rg`.
    pub paths: Vec<PathBuf>,
    /// Whether the user gave no path.
    pub is_path_implied: bool,
}

/// Reads the patterns and paths, completes `flags.spec` and moves it into the result. The flags
/// that the spec does not cover, such as `no_messages`, can still be read afterwards.
pub fn resolve(
    command: SearchCommand,
    flags: &mut ParsedFlags,
    current_dir: &Path,
) -> Result<ResolvedSearch> {
    if flags.unrestricted_count > 3 {
        return Err(problem(
            "-u is given more than three times",
            "-uuu already searches ignored, hidden and binary files",
        ));
    }

    // `--files` takes no pattern, so it disregards `--regexp` and `--file`.
    let needs_pattern = flags.spec.format.mode != OutputMode::Files;
    if !needs_pattern {
        flags.pattern_sources.clear();
    }
    let is_stdin_read_by_flag = any_flag_reads_stdin(flags)?;
    if needs_pattern {
        flags.spec.pattern.alternatives = read_patterns(flags)?;
    }

    let is_first_arg_the_pattern = needs_pattern && flags.pattern_sources.is_empty();
    let mut paths = read_paths(flags, is_first_arg_the_pattern)?;
    if is_stdin_read_by_flag && paths.iter().any(|path| path == Path::new(STDIN)) {
        return Err(problem(
            "stdin cannot be searched while the patterns or paths are read from it",
            "put one of them in a file",
        ));
    }

    flags.spec.threads = resolve_threads(command, flags)?;

    let is_path_implied = paths.is_empty();
    if is_path_implied && command == SearchCommand::Rg {
        // Like ripgrep, search piped text if there is any, and otherwise the current folder.
        if needs_pattern && !is_stdin_read_by_flag && grep_cli::is_readable_stdin() {
            paths.push(PathBuf::from(STDIN));
        } else {
            paths.push(PathBuf::from("./"));
        }
    }

    resolve_file_rules(command, flags)?;
    resolve_input(command, flags, &paths, current_dir)?;
    resolve_format(flags, &paths);
    // Hyperlinks are escape sequences too, so they are printed only together with colours.
    if should_use_color(command, flags) {
        resolve_colors(flags);
        resolve_hyperlinks(flags);
    }

    Ok(ResolvedSearch {
        spec: std::mem::take(&mut flags.spec),
        paths,
        is_path_implied,
    })
}

/// Returns whether a flag reads patterns or paths from stdin. Fails if several flags do.
fn any_flag_reads_stdin(flags: &ParsedFlags) -> Result<bool> {
    let stdin_count = flags
        .pattern_and_path_files()
        .into_iter()
        .filter(|file| *file == Path::new(STDIN))
        .count();
    if stdin_count > 1 {
        return Err(problem(
            "stdin can be read only once",
            "give - to only one -f, --in or --in0",
        ));
    }
    Ok(stdin_count == 1)
}

/// Returns the patterns of `--regexp` and `--file`, without duplicates. Without these flags, the
/// only pattern is the first positional argument.
fn read_patterns(flags: &ParsedFlags) -> Result<Vec<String>> {
    if flags.pattern_sources.is_empty() {
        let Some(first_arg) = flags.positional_args.first() else {
            return Err(problem(
                "there is no pattern to search for",
                "give one, or list the files with --files",
            ));
        };
        let Some(pattern) = first_arg.to_str() else {
            bail!("the pattern is not valid UTF-8");
        };
        return Ok(vec![pattern.to_owned()]);
    }

    let mut patterns = Vec::new();
    for source in &flags.pattern_sources {
        match source {
            PatternSource::Regexp(pattern) => patterns.push(pattern.clone()),
            PatternSource::File(file) if file == Path::new(STDIN) => {
                patterns.extend(grep_cli::patterns_from_stdin()?);
            }
            PatternSource::File(file) => patterns.extend(grep_cli::patterns_from_path(file)?),
        }
    }
    Ok(remove_duplicates(patterns))
}

/// Keeps the first occurrence of each pattern, in the original order.
fn remove_duplicates(patterns: Vec<String>) -> Vec<String> {
    let mut seen = HashSet::new();
    let mut unique_patterns = Vec::new();
    for pattern in patterns {
        let is_new = seen.insert(pattern.clone());
        if is_new {
            unique_patterns.push(pattern);
        }
    }
    unique_patterns
}

/// Returns the paths to search, in the order of the command line: the paths from an `--in` or
/// `--in0` are inserted among the positional arguments where that flag stood.
fn read_paths(flags: &ParsedFlags, is_first_arg_the_pattern: bool) -> Result<Vec<PathBuf>> {
    let args = &flags.positional_args;
    let mut next_arg_index = if is_first_arg_the_pattern { 1 } else { 0 };

    let mut paths = Vec::new();
    for list in &flags.path_lists {
        while next_arg_index < list.preceding_arg_count {
            paths.push(PathBuf::from(&args[next_arg_index]));
            next_arg_index += 1;
        }
        paths.extend(read_path_list(list)?);
    }
    for arg in &args[next_arg_index..] {
        paths.push(PathBuf::from(arg));
    }

    if paths.is_empty() && !flags.path_lists.is_empty() {
        return Err(problem(
            "the list of paths is empty",
            "leave out --in to search the current folder",
        ));
    }
    Ok(paths)
}

/// Reads the paths from the file of an `--in` or `--in0`.
fn read_path_list(list: &PathList) -> Result<Vec<PathBuf>> {
    let contents = if list.file == Path::new(STDIN) {
        let mut contents = Vec::new();
        std::io::stdin()
            .read_to_end(&mut contents)
            .context("cannot read paths from stdin")?;
        contents
    } else {
        std::fs::read(&list.file).with_context(|| format!("cannot read {}", list.file.display()))?
    };

    let mut paths = Vec::new();
    if list.terminator == b'\0' {
        // Unlike `split`, `split_inclusive` yields no empty entry after the last NUL.
        for entry in contents.split_inclusive(|byte| *byte == b'\0') {
            let path = entry.strip_suffix(b"\0").unwrap_or(entry);
            paths.push(PathBuf::from(OsStr::from_bytes(path)));
        }
    } else {
        if contents.contains(&b'\0') {
            let message = format!("{} holds a NUL", list.file.display());
            return Err(problem(message, "use --in0"));
        }
        for line in contents.lines() {
            paths.push(PathBuf::from(OsStr::from_bytes(line)));
        }
    }
    Ok(paths)
}

/// Returns the thread count from `--threads`, or for `rg` from `RIPGREP_THREADS`. Returns `None`,
/// which means one thread for each core, if the count is missing or 0.
fn resolve_threads(command: SearchCommand, flags: &ParsedFlags) -> Result<Option<NonZeroUsize>> {
    if let Some(count) = flags.threads {
        return Ok(NonZeroUsize::new(count));
    }
    if command == SearchCommand::Rg
        && let Some(value) = std::env::var_os("RIPGREP_THREADS")
    {
        let count: usize = FlagValue::new(value)
            .number()
            .context("invalid RIPGREP_THREADS")?;
        return Ok(NonZeroUsize::new(count));
    }
    Ok(None)
}

/// Completes `flags.spec.files`.
fn resolve_file_rules(command: SearchCommand, flags: &mut ParsedFlags) -> Result<()> {
    if !flags.type_changes.is_empty() {
        flags.spec.files.types = flags.build_file_types()?;
    }
    // `search` never reads `.ignore` or `.rgignore`, even if a flag such as `--ignore-dot` has
    // turned them on.
    if command == SearchCommand::Search {
        flags.spec.files.respects_dot_ignore = false;
    }
    // `--no-ignore-files` cancels every `--ignore-file`.
    if flags.no_ignore_files {
        flags.spec.files.extra_ignore_files.clear();
    }
    Ok(())
}

/// Completes `flags.spec.input`.
fn resolve_input(
    command: SearchCommand,
    flags: &mut ParsedFlags,
    paths: &[PathBuf],
    current_dir: &Path,
) -> Result<()> {
    let input = &mut flags.spec.input;

    if let Some(path) = flags.preprocessor.take() {
        let globs = flags.preprocessor_globs.compile(current_dir)?;
        input.conversion = Some(Conversion::Preprocess { path, globs });
    } else if flags.search_zip {
        input.conversion = Some(Conversion::Decompress(DecompressionMatcher::new()));
    }

    input.mmap = match flags.mmap {
        Some(mmap) => mmap,
        None => {
            command == SearchCommand::Rg
                && paths.len() <= MAX_FILES_FOR_MMAP
                && paths.iter().all(|path| path.is_file())
        }
    };
    Ok(())
}

/// Completes `flags.spec.format`, except for the colours and hyperlinks.
fn resolve_format(flags: &mut ParsedFlags, paths: &[PathBuf]) {
    let format = &mut flags.spec.format;
    let is_terminal = std::io::stdout().is_terminal();

    if format.mode == OutputMode::CountMatches && flags.spec.pattern.invert_match {
        // The lines that an inverted search finds contain no matches, so count the lines instead.
        format.mode = OutputMode::Count;
    } else if format.mode == OutputMode::Count && format.only_matching {
        // `--only-matching` gives each match a line of its own, so count the matches.
        format.mode = OutputMode::CountMatches;
    }

    let context = &flags.context;
    format.before_context = context.before.unwrap_or(context.around);
    format.after_context = context.after.unwrap_or(context.around);
    format.passthru = context.passthru;

    // Unusual characters in a path are quoted for a person. A program gets the exact path.
    format.quotes_paths = is_terminal && format.mode != OutputMode::Json;
    format.column = flags.column.unwrap_or(format.vimgrep);
    format.heading = !format.vimgrep && flags.heading.unwrap_or(is_terminal);
    format.with_filename = match flags.with_filename {
        Some(with_filename) => with_filename,
        None => format.vimgrep || !ripgrep::is_one_file(paths),
    };

    let searches_only_stdin = paths == [Path::new(STDIN)];
    let numbers_lines_by_default =
        format.vimgrep || format.column || (is_terminal && !searches_only_stdin);
    format.line_number = match format.mode {
        OutputMode::Lines => flags.line_number.unwrap_or(numbers_lines_by_default),
        OutputMode::Json => flags.line_number.unwrap_or(true),
        _ => false,
    };
}

/// Returns whether to print in colour, as decided by `--color` or else by the terminal.
fn should_use_color(command: SearchCommand, flags: &ParsedFlags) -> bool {
    if let Some(color) = flags.color {
        return color;
    }
    if !ui::has_colour(std::io::stdout()) {
        return false;
    }
    match command {
        SearchCommand::Search => true,
        // Unlike our other commands, ripgrep uses no colour if `TERM` is not set.
        SearchCommand::Rg => std::env::var_os("TERM").is_some(),
    }
}

/// Sets `flags.spec.format.colors` to ripgrep's default colours, as changed by `--colors`.
fn resolve_colors(flags: &mut ParsedFlags) {
    let mut color_specs = grep_printer::default_color_specs();
    color_specs.append(&mut flags.color_specs);
    flags.spec.format.colors = Some(ColorSpecs::new(&color_specs));
}

/// Sets `flags.spec.format.hyperlinks`, if `--hyperlink-format` asks for hyperlinks.
fn resolve_hyperlinks(flags: &mut ParsedFlags) {
    if flags.hyperlink_format.is_empty() {
        return;
    }
    let mut environment = HyperlinkEnvironment::new();
    environment.host(hostname(flags));
    if let Ok(distro_name) = std::env::var("WSL_DISTRO_NAME") {
        // Windows reaches the files of a WSL distribution under this prefix.
        environment.wsl_prefix(Some(format!("wsl$/{distro_name}")));
    }

    let hyperlink_format = std::mem::take(&mut flags.hyperlink_format);
    flags.spec.format.hyperlinks = HyperlinkConfig::new(environment, hyperlink_format);
}

/// Returns the host name for hyperlinks, from `--hostname-bin` or else from the operating system.
fn hostname(flags: &ParsedFlags) -> Option<String> {
    if let Some(program) = &flags.hostname_bin
        && let Some(hostname) = run_hostname_program(program)
    {
        return Some(hostname);
    }
    let system_hostname = grep_cli::hostname().ok()?;
    system_hostname.into_string().ok()
}

/// Returns the program's output, or `None` if the program fails or prints no usable name.
fn run_hostname_program(program: &Path) -> Option<String> {
    let output = Command::new(program).stdin(Stdio::null()).output().ok()?;
    if !output.status.success() {
        return None;
    }
    let stdout = String::from_utf8(output.stdout).ok()?;
    let hostname = stdout.trim();
    if hostname.is_empty() {
        return None;
    }
    Some(hostname.to_owned())
}

//! The `rg` command: a replacement for ripgrep that uses an index where there is one.
//!
//! For a search that it cannot run, such as a search with PCRE2, the command falls back to a real
//! ripgrep on `PATH`.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::search_flags::{self, Action, ParsedFlags, RegexEngine, SearchCommand};
use crate::error::{self, problem};
use crate::ops;
use crate::search::SearchProblem;
use crate::search::ripgrep::{RipgrepSearch, on_path};

/// Programs that run `rg` match on this message, so it must be exactly ripgrep's.
const NOTHING_SEARCHED_MESSAGE: &str = "\
    No files were searched, which means ripgrep probably applied a filter you didn't expect.\n\
    Running with --debug will show why files are being skipped.";

const UTF8_BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

/// Describes the command to clap, for the help and the completions. clap does not parse it.
pub fn clap_command() -> clap::Command {
    let pattern = clap::Arg::new("PATTERN").help("A Rust regex");
    let paths = clap::Arg::new("PATH")
        .num_args(1..)
        .value_hint(clap::ValueHint::AnyPath)
        .help(
            "Files and folders to search, or - for stdin \
             [default: piped text, or the current folder]",
        );
    clap::Command::new("rg")
        .about("Be ripgrep, but faster wherever there is an index")
        .arg(pattern)
        .arg(paths)
        .args(search_flags::clap_args(SearchCommand::Rg))
}

/// Runs `rg` with the arguments that follow the command's name. After an error, replaces this
/// process with a real ripgrep if it can.
pub fn run(args: &[OsString]) -> ExitCode {
    let mut can_fall_back = true;
    let mut failure = match run_search(args, &mut can_fall_back) {
        Ok(exit_code) => return exit_code,
        Err(failure) => failure,
    };

    // `run_search` fails only before it has searched anything, so a real ripgrep can start afresh.
    // That ripgrep may accept arguments that we reject, and otherwise prints its own error.
    if can_fall_back && let Err(exec_error) = exec_real_ripgrep_if_installed(args) {
        failure = exec_error;
    }

    match error::remedy(&failure) {
        Some(remedy) => print_error(&format!("{failure:#}\n\n{remedy}")),
        None => print_error(&format!("{failure:#}")),
    }
    ExitCode::from(search_flags::ERROR_EXIT_CODE)
}

/// Replaces this process with a real ripgrep, and so does not return if that succeeds.
/// Returns `Ok` if there is no real ripgrep on `PATH`.
fn exec_real_ripgrep_if_installed(args: &[OsString]) -> Result<()> {
    let Some(program) = on_path::find_real_ripgrep() else {
        return Ok(());
    };
    let exec_error = Command::new(&program).args(args).exec();
    Err(anyhow::Error::new(exec_error).context(format!("cannot run {}", program.display())))
}

/// Parses the arguments, and runs the search or prints the information that they ask for.
///
/// Sets `can_fall_back` to false before it consumes input that a real ripgrep could not read again,
/// such as patterns on stdin. With `--engine auto`, it first tries to run a real ripgrep instead.
fn run_search(args: &[OsString], can_fall_back: &mut bool) -> Result<ExitCode> {
    let (mut flags, config_error) = parse_with_config_file(args)?;
    // Only a search fails for an unsupported feature: `rg -P --help` still prints the help.
    if flags.action == Action::Search
        && let Some(feature) = flags.unsupported_feature()
    {
        // `run` falls back to a real ripgrep, so the user sees this error only if there is none.
        return Err(problem(
            format!("{feature} needs a real ripgrep, and there is none on PATH"),
            "This rg is codeindex-sync. Install ripgrep in another folder on PATH, \
             and such searches go to it.",
        ));
    }
    if let Some(exit_code) = search_flags::print_info_if_requested(SearchCommand::Rg, &flags)? {
        return Ok(exit_code);
    }

    if flags.reads_single_use_input() {
        // With `--engine auto`, the patterns may turn out to need PCRE2. A real ripgrep could not
        // read the input again once we have consumed it, so fall back before reading. The
        // search goes on here only if no real ripgrep is installed.
        if flags.engine == RegexEngine::Auto {
            exec_real_ripgrep_if_installed(args)?;
        }
        *can_fall_back = false;
    }

    let current_dir = current_dir()?;
    let resolved = search_flags::resolve(SearchCommand::Rg, &mut flags, &current_dir)?;
    if let Some(config_error) = config_error
        && !flags.no_messages
    {
        print_error(&format!("{config_error:#}"));
    }

    let search = RipgrepSearch {
        spec: &resolved.spec,
        current_dir: &current_dir,
        paths: &resolved.paths,
        is_path_implied: resolved.is_path_implied,
        on_problem: &|search_problem: SearchProblem| print_search_problem(search_problem, &flags),
    };
    let totals = ops::rg::run(&search, flags.buffered_stdout())
        .map_err(|error| add_regex_remedy(error, flags.engine))?;
    Ok(search_flags::search_exit_code(
        totals.has_match,
        totals.has_error,
        resolved.spec.format.quiet,
    ))
}

/// Parses the arguments in ripgrep's config file, followed by `args`. The file is not read with
/// `--no-config`, `--help` or `--version`.
///
/// An unreadable config file does not stop the search. In that case this returns the flags from
/// `args` alone, together with the error.
fn parse_with_config_file(args: &[OsString]) -> Result<(ParsedFlags, Option<anyhow::Error>)> {
    let command_line_flags = search_flags::parse(SearchCommand::Rg, args)?;
    if command_line_flags.no_config || command_line_flags.action != Action::Search {
        return Ok((command_line_flags, None));
    }
    let Some(config_file) = path_from_environment("RIPGREP_CONFIG_PATH") else {
        return Ok((command_line_flags, None));
    };

    let mut all_args = match read_config_args(&config_file) {
        Ok(config_args) => config_args,
        Err(error) => return Ok((command_line_flags, Some(error))),
    };
    all_args.extend_from_slice(args);
    let all_flags = search_flags::parse(SearchCommand::Rg, &all_args)?;
    Ok((all_flags, None))
}

/// Reads ripgrep's config file. Each line is one argument, unless it is blank or starts with `#`.
fn read_config_args(config_file: &Path) -> Result<Vec<OsString>> {
    let contents = std::fs::read(config_file).with_context(|| {
        format!(
            "cannot read {}, which RIPGREP_CONFIG_PATH names",
            config_file.display()
        )
    })?;
    let text = contents
        .strip_prefix(UTF8_BYTE_ORDER_MARK)
        .unwrap_or(&contents);

    let mut args = Vec::new();
    for line in text.split(|&byte| byte == b'\n') {
        let line = line.trim_ascii();
        if !line.is_empty() && !line.starts_with(b"#") {
            args.push(OsStr::from_bytes(line).to_owned());
        }
    }
    Ok(args)
}

/// Returns the current folder. If that folder has been deleted, returns `$PWD`, so that absolute
/// paths can still be searched.
fn current_dir() -> Result<PathBuf> {
    let error = match std::env::current_dir() {
        Ok(dir) => return Ok(dir),
        Err(error) => error,
    };
    match path_from_environment("PWD") {
        Some(dir) => Ok(dir),
        None => Err(error).context("cannot find the current folder"),
    }
}

/// Returns the path in an environment variable, or `None` if the variable is unset or empty.
fn path_from_environment(variable: &str) -> Option<PathBuf> {
    let value = std::env::var_os(variable)?;
    if value.is_empty() {
        return None;
    }
    Some(PathBuf::from(value))
}

/// Adds a remedy to an error from compiling the pattern, if a flag or a real ripgrep would help.
/// Returns any other error unchanged.
fn add_regex_remedy(error: anyhow::Error, engine: RegexEngine) -> anyhow::Error {
    use grep_regex::ErrorKind;

    let Some(regex_error) = error.downcast_ref::<grep_regex::Error>() else {
        return error;
    };
    let remedy = match regex_error.kind() {
        // The pattern contains the line terminator.
        ErrorKind::NotAllowed(_) => "To match a line break, add -U.",
        // The pattern contains a NUL, which marks a file as binary.
        ErrorKind::Banned(_) => "To match a NUL, add -a.",
        ErrorKind::Regex(_) if engine == RegexEngine::Auto => {
            // The line break matters: VS Code shows the error only if a line starts with
            // "regex parse error". Otherwise it says "No results".
            return problem(
                format!("the default regex engine refuses the pattern:\n{error}"),
                "To try PCRE2 too, this rg, codeindex-sync, needs a real ripgrep on PATH.",
            );
        }
        ErrorKind::Regex(message)
            if message.contains("look-around") || message.contains("backreferences") =>
        {
            "That takes PCRE2 (-P), for which this rg, codeindex-sync, \
             needs a real ripgrep on PATH."
        }
        _ => return error,
    };
    problem(error.to_string(), remedy)
}

/// Prints an error that does not stop the search, unless the flags suppress that kind of error.
fn print_search_problem(search_problem: SearchProblem, flags: &ParsedFlags) {
    if flags.no_messages {
        return;
    }
    match search_problem {
        SearchProblem::BadIgnoreFile(message) => {
            if !flags.no_ignore_messages {
                print_error(&message);
            }
        }
        SearchProblem::Error(message) => print_error(&message),
        SearchProblem::NothingSearched => print_error(NOTHING_SEARCHED_MESSAGE),
    }
}

/// Prints the message to stderr, in ripgrep's format.
fn print_error(message: &str) {
    let line = format!("rg: {message}\n");
    // Unlike `eprintln!`, this does not panic if stderr is a closed pipe.
    let _ = std::io::stderr().write_all(line.as_bytes());
}

//! Parses the flags of `search` and `rg`, which are ripgrep's flags.
//!
//! Later flags undo earlier flags in ways that clap cannot express, so these two commands parse
//! their own arguments. clap only gets a description of the flags, for help and completions.
//!
//! `parse` looks up each flag in `catalogue` and records its effect in a `ParsedFlags`. `resolve`
//! then fills in the defaults and produces the `SearchSpec`.

mod catalogue;
mod flag;
mod parsed_flags;
mod resolve;

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::{Context, Result};
use lexopt::Arg;

use super::{exit_code, help, ui};
use crate::error::problem;
use crate::program;
use crate::search::ripgrep;
use flag::{Flag, FlagKind, FlagValue};
pub use parsed_flags::{Action, ParsedFlags, RegexEngine};
pub use resolve::resolve;

/// The exit code for an error. It is not 1, since 1 means that nothing matched.
pub const ERROR_EXIT_CODE: u8 = 2;

/// How similar a flag's name must be to an unknown flag for the error to suggest that name.
const MIN_SUGGESTION_SIMILARITY_PERCENT: u32 = 85;

/// The command whose arguments are parsed. The two commands differ in their defaults, and `search`
/// has a few more flags.
#[derive(Clone, Copy, PartialEq)]
pub enum SearchCommand {
    Search,
    Rg,
}

impl SearchCommand {
    fn name(self) -> &'static str {
        match self {
            SearchCommand::Search => "search",
            SearchCommand::Rg => "rg",
        }
    }

    /// Returns every flag that the command accepts.
    fn flags(self) -> impl Iterator<Item = &'static Flag> {
        let own_flags: &'static [Flag] = match self {
            SearchCommand::Search => catalogue::SEARCH_ONLY_FLAGS,
            SearchCommand::Rg => &[],
        };
        catalogue::SHARED_GROUPS
            .iter()
            .flat_map(|group| group.flags)
            .chain(own_flags)
    }
}

/// Parses the command's arguments, applying the flags in the order in which they were given.
pub fn parse(command: SearchCommand, args: &[OsString]) -> Result<ParsedFlags> {
    let mut parsed = ParsedFlags::new(command);
    let mut parser = lexopt::Parser::from_args(args);

    while let Some(arg) = parser.next().context("invalid CLI arguments")? {
        let (typed_flag, flag) = match arg {
            Arg::Value(positional) => {
                parsed.positional_args.push(positional);
                continue;
            }
            Arg::Short(letter) => {
                let flag = command.flags().find(|flag| flag.short == Some(letter));
                (format!("-{letter}"), flag)
            }
            Arg::Long(name) => {
                let flag = command.flags().find(|flag| flag.has_long_name(name));
                (format!("--{name}"), flag)
            }
        };
        let Some(flag) = flag else {
            return Err(unknown_flag_error(command, &typed_flag));
        };

        match flag.kind {
            FlagKind::Switch { apply } => apply(&mut parsed),
            FlagKind::Toggle { negation, apply } => {
                let is_negated = typed_flag.strip_prefix("--") == Some(negation);
                apply(&mut parsed, !is_negated);
            }
            FlagKind::Value { apply, .. } => {
                let value = parser
                    .value()
                    .with_context(|| format!("missing value for flag {typed_flag}"))?;
                apply(&mut parsed, FlagValue::new(value))
                    .with_context(|| format!("error parsing flag {typed_flag}"))?;
            }
        }
    }
    Ok(parsed)
}

/// Returns the error for a flag that does not exist. `typed_flag` includes its dashes.
fn unknown_flag_error(command: SearchCommand, typed_flag: &str) -> anyhow::Error {
    let remedy = match similar_long_name(command, typed_flag) {
        Some(name) => format!("did you mean --{name}?"),
        None => "--help lists the flags; write -e before a pattern that starts with a dash".into(),
    };
    problem(format!("unrecognized flag {typed_flag}"), remedy)
}

/// Returns the long name that the user probably meant by `typed_flag`. Returns `None` for a short
/// flag, or if no name is similar enough.
fn similar_long_name(command: SearchCommand, typed_flag: &str) -> Option<&'static str> {
    if !typed_flag.starts_with("--") {
        return None;
    }
    let typed_name = typed_flag.trim_start_matches('-');
    let closest_name = command
        .flags()
        .flat_map(Flag::long_names)
        .max_by_key(|name| similarity_percent(typed_name, name))?;

    if similarity_percent(typed_name, closest_name) < MIN_SUGGESTION_SIMILARITY_PERCENT {
        return None;
    }
    Some(closest_name)
}

fn similarity_percent(left: &str, right: &str) -> u32 {
    (strsim::jaro_winkler(left, right) * 100.0) as u32
}

/// Describes the command's flags to clap, for the help and the completions.
///
/// The help of `search` shows only the common flags. The help of `rg` shows the flags in groups.
/// `--help` and `--verbose` are left out, because clap already has them for every command.
pub fn clap_args(command: SearchCommand) -> Vec<clap::Arg> {
    let mut args = Vec::new();
    match command {
        SearchCommand::Search => {
            for flag in command.flags() {
                if !flag.is_already_defined_in_clap() {
                    args.push(flag.to_clap_arg().hide(!flag.is_common));
                }
            }
        }
        SearchCommand::Rg => {
            for group in catalogue::SHARED_GROUPS {
                for flag in group.flags {
                    if !flag.is_already_defined_in_clap() {
                        args.push(flag.to_clap_arg().help_heading(group.heading));
                    }
                }
            }
        }
    }
    args
}

/// Handles `--help`, `--version` and `--type-list`, which print information instead of searching.
///
/// Returns the exit code, or `None` if none of these flags was given and the caller should search.
pub fn print_info_if_requested(
    command: SearchCommand,
    flags: &ParsedFlags,
) -> Result<Option<ExitCode>> {
    let code = match flags.action {
        Action::PrintHelp => {
            print_help(command);
            ExitCode::SUCCESS
        }
        Action::PrintVersion => {
            print_version();
            ExitCode::SUCCESS
        }
        Action::Search if flags.type_list => print_type_list(flags)?,
        Action::Search => return Ok(None),
    };
    // Printing returns no error, so a failed write to stdout is reported here.
    ui::check_output()?;
    Ok(Some(code))
}

/// Prints each file type with its globs. The exit code is 1 if there are no types, as in ripgrep.
fn print_type_list(flags: &ParsedFlags) -> Result<ExitCode> {
    let types = flags.build_file_types()?;
    for definition in types.definitions() {
        let globs = definition.globs().join(", ");
        ui::print_raw(format!("{}: {globs}", definition.name()));
    }
    Ok(exit_code(!types.definitions().is_empty()))
}

fn print_help(command: SearchCommand) {
    // clap returns the help text as an error.
    let help_args = [program::NAME, command.name(), "--help"];
    if let Err(help_text) = help::parser_with_all_commands().try_get_matches_from(help_args) {
        let _ = help_text.print();
    }
}

fn print_version() {
    // Programs that run `rg` read ripgrep's version from the start of this line. So the line starts
    // with the release of ripgrep that we imitate, and our own version comes last.
    ui::print_raw(format!(
        "ripgrep {} ({} {})",
        ripgrep::VERSION,
        program::NAME,
        program::VERSION
    ));
}

/// Returns ripgrep's exit code for a search: 0 for a match, 1 for no match and 2 for an error.
pub fn search_exit_code(has_match: bool, has_error: bool, is_quiet: bool) -> ExitCode {
    // `--quiet` asks only whether anything matches, so a match counts for more than an error.
    if is_quiet && has_match {
        ExitCode::SUCCESS
    } else if has_error {
        ExitCode::from(ERROR_EXIT_CODE)
    } else {
        exit_code(has_match)
    }
}

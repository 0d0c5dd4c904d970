//! The `search` command: searches the code through a provider's index, with ripgrep's flags.

use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::search_flags::{self, ParsedFlags, SearchCommand};
use super::ui::{self, Mark};
use super::{answers, context};
use crate::error::problem;
use crate::ops::search::{self, SearchArea, SearchRequest};
use crate::paths;
use crate::search::spec::{SearchSpec, SortKey};
use crate::search::{IgnoredFilePolicy, Search, SearchMode};

/// Describes the command to clap, only for the help and the completions. `search_flags::parse`
/// parses the arguments.
pub fn clap_command() -> clap::Command {
    let pattern =
        clap::Arg::new("PATTERN").help("A Rust regex; for a provider with ranked hits, any text");
    let paths = clap::Arg::new("PATH")
        .num_args(1..)
        .value_hint(clap::ValueHint::AnyPath)
        .help("Files and folders to search [default: the current folder]");
    clap::Command::new("search")
        .about("Search the code, as ripgrep would but through an index")
        .after_help("It also takes the other flags that `codeindex-sync rg --help` lists.")
        .arg(pattern)
        .arg(paths)
        .args(search_flags::clap_args(SearchCommand::Search))
}

/// Runs `search`. `args` does not include the command's name.
pub fn run(args: &[OsString]) -> ExitCode {
    match parse_and_run(args) {
        Ok(exit_code) => exit_code,
        Err(error) => {
            ui::print_error(&error);
            ExitCode::from(search_flags::ERROR_EXIT_CODE)
        }
    }
}

/// Runs `search` for someone who typed `grep`. Refuses the flags that mean something else to grep: `grep -rn`
/// would otherwise replace each match with an `n`.
pub fn run_as_grep(args: &[OsString]) -> ExitCode {
    for arg in args.iter().take_while(|arg| *arg != "--") {
        let arg = arg.to_string_lossy();
        let is_short_flags = arg.starts_with('-') && !arg.starts_with("--");
        if is_short_flags && arg.contains(['r', 'R', 'E', 'G', 'I', 'L', 's', 'z']) {
            ui::print_error(&problem(
                format!("{arg} is read as ripgrep reads it, and not as grep does"),
                "use `codeindex-sync search`, which is recursive and takes extended patterns without a flag",
            ));
            return ExitCode::from(search_flags::ERROR_EXIT_CODE);
        }
    }
    run(args)
}

fn parse_and_run(args: &[OsString]) -> Result<ExitCode> {
    let command = SearchCommand::Search;
    let mut flags = search_flags::parse(command, args)?;
    if let Some(feature) = flags.unsupported_feature() {
        return Err(problem(
            format!("search does not have {feature}"),
            "use `codeindex-sync rg`, with ripgrep on PATH",
        ));
    }
    if let Some(exit_code) = search_flags::print_info_if_requested(command, &flags)? {
        return Ok(exit_code);
    }
    if flags.verbose {
        ui::show_log_on_stderr();
    }

    let current_dir = paths::absolute(Utf8Path::new("."))?;
    let resolved = search_flags::resolve(command, &mut flags, current_dir.as_std_path())?;
    let mut search_paths = Vec::new();
    for path in resolved.paths {
        search_paths.push(paths::to_utf8(path)?);
    }

    if flags.revision.is_some() {
        check_flags_for_revision(&flags, &resolved.spec)?;
    }
    let request = SearchRequest {
        area: where_to_search(&flags, &search_paths)?,
        search: build_search(&flags, resolved.spec),
        current_dir: &current_dir,
        provider: flags.provider.as_deref(),
        revision: flags.revision.as_deref(),
    };
    search_and_print(request, &flags)
}

/// Fails if a flag that is given with `--rev` has a meaning only for files on disk.
fn check_flags_for_revision(flags: &ParsedFlags, spec: &SearchSpec) -> Result<()> {
    let files = &spec.files;
    let sorts_by_time = files
        .sort_order
        .is_some_and(|order| order.key != SortKey::Path);
    for (is_given, name) in [
        (flags.all_projects, "--all"),
        (flags.cached, "--cached"),
        (spec.input.conversion.is_some(), "--pre or --search-zip"),
        (files.follows_symlinks, "--follow"),
        (files.max_filesize.is_some(), "--max-filesize"),
        (sorts_by_time, "sorting by time"),
    ] {
        if is_given {
            return Err(problem(
                format!("--rev cannot be combined with {name}"),
                "leave out one or the other",
            ));
        }
    }
    Ok(())
}

/// Chooses between the given paths, the current folder and, with `--all`, every indexed project.
fn where_to_search<'a>(
    flags: &ParsedFlags,
    search_paths: &'a [Utf8PathBuf],
) -> Result<SearchArea<'a>> {
    if flags.all_projects {
        if !search_paths.is_empty() {
            return Err(problem(
                "--all takes no paths",
                "leave out one or the other",
            ));
        }
        Ok(SearchArea::EveryIndexedProject)
    } else if search_paths.is_empty() {
        Ok(SearchArea::CurrentDir)
    } else {
        Ok(SearchArea::Paths(search_paths))
    }
}

fn build_search(flags: &ParsedFlags, spec: SearchSpec) -> Search {
    // For a provider that ranks its hits, `--max-count` also limits the total number of hits.
    let max_count = spec.format.max_count;
    let max_hits = max_count.map(|count| count.try_into().unwrap_or(u32::MAX));
    let mode = if flags.cached {
        SearchMode::Cached
    } else {
        SearchMode::Fresh
    };
    Search {
        spec,
        max_hits,
        mode,
        ignored_files: IgnoredFilePolicy::ReadIfNamed,
    }
}

/// Runs the search, prints its results, warnings and errors, and returns the exit code.
fn search_and_print(request: SearchRequest, flags: &ParsedFlags) -> Result<ExitCode> {
    let is_quiet = request.search.spec.format.quiet;
    // This succeeds even if the state folder is unusable, since a search can do without it.
    let app = context::open_app_for_questions()?;
    let mut prepared = search::prepare(&app, request)?;
    // The flags were resolved by what is on disk, but a commit may have a folder where there is none.
    if flags.revision.is_some() && flags.with_filename.is_none() {
        let is_one_file = prepared.is_one_file();
        let format = &mut prepared.search.spec.format;
        format.with_filename = format.vimgrep || !is_one_file;
    }
    // The search goes on without the paths or projects that cannot be searched.
    for error in &prepared.unsearchable {
        ui::print_error(error);
    }

    let outcome = prepared.run(&app, flags.buffered_stdout())?;
    // Dropping `app` would shut down the WASM engine, which is wasted time just before the exit.
    std::mem::forget(app);

    answers::print_gaps(&outcome.gaps)?;
    for warning in &outcome.warnings {
        ui::eprint_item(Mark::Warning, warning);
    }
    if !flags.no_messages {
        for error in &outcome.errors {
            ui::eprint_item(Mark::Bad, error);
        }
    }

    let has_error = !prepared.unsearchable.is_empty() || !outcome.errors.is_empty();
    Ok(search_flags::search_exit_code(
        outcome.totals.has_match,
        has_error,
        is_quiet,
    ))
}

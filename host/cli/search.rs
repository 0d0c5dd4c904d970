use std::ffi::OsString;
use std::process::ExitCode;

use anyhow::Result;

use super::search_flags::{Dialect, Resolved};
use super::ui::{self, Mark};
use super::{answers, context, search_flags};
use crate::error::problem;
use crate::ops::search::{self, Request, Within};
use crate::paths;
use crate::search::{IgnoredFilePolicy, Search, SearchMode};

pub fn description() -> clap::Command {
    let pattern =
        clap::Arg::new("PATTERN").help("A Rust regex; for a provider with ranked hits, any text");
    let paths = clap::Arg::new("PATH")
        .num_args(1..)
        .help("Files and folders to search [default: the current folder]");
    let command = clap::Command::new("search")
        .about("Search the code, as ripgrep would but through an index");
    let command =
        command.after_help("It also takes the other flags that `codeindex-sync rg --help` lists.");
    Dialect::Search.describe(
        command
            .arg(pattern)
            .arg(paths.value_hint(clap::ValueHint::AnyPath)),
    )
}

pub fn run(words: &[OsString]) -> ExitCode {
    search(words).unwrap_or_else(|error| {
        ui::print_error(&error);
        search_flags::FAILURE.into()
    })
}

fn search(words: &[OsString]) -> Result<ExitCode> {
    let mut choices = Dialect::Search.parse(words)?;
    if let Some(flag) = choices.needs_ripgrep_for() {
        return Err(problem(
            format!("search does not have {flag}"),
            "use `codeindex-sync rg`, with ripgrep on PATH",
        ));
    }
    if let Some(status) = choices.do_errand(Dialect::Search)? {
        return Ok(status);
    }
    if choices.is_verbose {
        ui::show_log_on_stderr();
    }
    let here = paths::absolute(".".as_ref())?;
    let Resolved { spec, paths, .. } = choices.resolve(Dialect::Search, here.as_std_path())?;
    let paths = paths
        .into_iter()
        .map(paths::to_utf8)
        .collect::<Result<Vec<_>>>()?;
    let within = match (choices.is_for_all_projects, &paths[..]) {
        (true, []) => Within::EveryIndexedProject,
        (true, _) => {
            return Err(problem(
                "--all takes no paths",
                "leave out one or the other",
            ));
        }
        (false, []) => Within::Here,
        (false, paths) => Within::Paths(paths),
    };
    let is_quiet = spec.format.is_quiet;
    let search = Search {
        max_hits: spec
            .format
            .max_count
            .map(|count| count.try_into().unwrap_or(u32::MAX)),
        mode: if choices.is_cached {
            SearchMode::Cached
        } else {
            SearchMode::Fresh
        },
        ignored_files: IgnoredFilePolicy::ReadIfNamed,
        spec,
    };
    let app = context::open_app_for_questions()?;
    let prepared = search::prepare(
        &app,
        Request {
            search,
            here: &here,
            within,
            provider: choices.provider.as_deref(),
        },
    )?;
    prepared.unsearchable.iter().for_each(ui::print_error);
    let outcome = prepared.run(&app, choices.stdout())?;
    // Dropping `app` would take the WASM engine apart, which is wasted time just before the exit.
    std::mem::forget(app);
    answers::print_gaps(&outcome.gaps)?;
    outcome
        .warnings
        .iter()
        .for_each(|warning| ui::eprint_item(Mark::Warning, warning));
    outcome
        .errors
        .iter()
        .filter(|_| !choices.hides_file_errors)
        .for_each(|error| ui::eprint_item(Mark::Bad, error));
    let has_error = !prepared.unsearchable.is_empty() || !outcome.errors.is_empty();
    Ok(search_flags::exit_code(
        outcome.has_match,
        has_error,
        is_quiet,
    ))
}

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};

use anyhow::{Context, Result};

use super::search_flags::{self, Choices, Dialect, Engine, Errand, Resolved};
use crate::error::{self, problem};
use crate::ops;
use crate::search::ripgrep::{Complaint, Walk, on_path};

/// Callers match this message, so it is ripgrep's to the letter.
const NOTHING_SEARCHED: &str = "No files were searched, which means ripgrep probably applied a filter you didn't expect.\n\
                                Running with --debug will show why files are being skipped.";

pub fn description() -> clap::Command {
    let pattern = clap::Arg::new("PATTERN").help("A Rust regex");
    let paths = clap::Arg::new("PATH")
        .num_args(1..)
        .value_hint(clap::ValueHint::AnyPath);
    let paths = paths.help(
        "Files and folders to search, or - for stdin [default: piped text, or the current folder]",
    );
    let command =
        clap::Command::new("rg").about("Be ripgrep, but faster wherever there is an index");
    Dialect::Ripgrep.describe(command.arg(pattern).arg(paths))
}

pub fn run(words: &[OsString]) -> ExitCode {
    let mut can_hand_over = true;
    search(words, &mut can_hand_over).unwrap_or_else(|error| {
        // Nothing has been searched yet. A real ripgrep may well accept what we refuse, and if not,
        // its caller knows its message.
        let error = can_hand_over
            .then(|| hand_over(words))
            .flatten()
            .unwrap_or(error);
        let remedy = error::remedy(&error)
            .map(|remedy| format!("\n\n{remedy}"))
            .unwrap_or_default();
        complain(&format!("{error:#}{remedy}"));
        search_flags::FAILURE.into()
    })
}

/// Makes this process the real ripgrep. It returns None if there is none, and otherwise only to fail.
fn hand_over(words: &[OsString]) -> Option<anyhow::Error> {
    let program = on_path::find_real_ripgrep()?;
    let failure = Command::new(&program).args(words).exec();
    Some(anyhow::Error::new(failure).context(format!("cannot run {}", program.display())))
}

fn search(words: &[OsString], can_hand_over: &mut bool) -> Result<ExitCode> {
    let (mut choices, config_failure) = choose(words)?;
    if let Some(flag) = choices
        .needs_ripgrep_for()
        .filter(|_| choices.errand == Errand::Search)
    {
        return Err(needs_ripgrep(flag));
    }
    if let Some(status) = choices.do_errand(Dialect::Ripgrep)? {
        return Ok(status);
    }
    if choices.uses_up_input() {
        // Whether these patterns need PCRE2 shows only once they are read, which is too late to hand over.
        if let Some(failure) = (choices.engine == Engine::Auto)
            .then(|| hand_over(words))
            .flatten()
        {
            return Err(failure);
        }
        *can_hand_over = false;
    }
    let here = current_folder()?;
    let Resolved {
        spec,
        paths,
        is_path_implied,
    } = choices.resolve(Dialect::Ripgrep, &here)?;
    let Choices {
        hides_file_errors,
        hides_ignore_errors,
        ..
    } = choices;
    config_failure
        .iter()
        .filter(|_| !hides_file_errors)
        .for_each(|failure| complain(&format!("{failure:#}")));
    let complain = &|complaint: Complaint| match complaint {
        _ if hides_file_errors => {}
        Complaint::BadIgnoreFile(_) if hides_ignore_errors => {}
        Complaint::BadIgnoreFile(message) | Complaint::Error(message) => complain(&message),
        Complaint::NothingSearched => complain(NOTHING_SEARCHED),
    };
    let walk = Walk {
        spec: &spec,
        here: &here,
        paths: &paths,
        is_path_implied,
        complain,
    };
    let outcome = ops::rg::run(&walk, choices.stdout())
        .map_err(|error| explain_regex(error, choices.engine))?;
    Ok(search_flags::exit_code(
        outcome.has_match,
        outcome.has_error,
        spec.format.is_quiet,
    ))
}

/// Parses the words, after those of ripgrep's config file. The search goes on if that cannot be read.
fn choose(words: &[OsString]) -> Result<(Choices, Option<anyhow::Error>)> {
    let typed = Dialect::Ripgrep.parse(words)?;
    let file = std::env::var_os("RIPGREP_CONFIG_PATH")
        .filter(|path| !path.is_empty())
        .map(PathBuf::from);
    let Some(file) = file.filter(|_| !typed.skips_config && typed.errand == Errand::Search) else {
        return Ok((typed, None));
    };
    match std::fs::read(&file).with_context(|| {
        format!(
            "cannot read {}, which RIPGREP_CONFIG_PATH names",
            file.display()
        )
    }) {
        Err(failure) => Ok((typed, Some(failure))),
        Ok(text) => {
            let lines = text
                .strip_prefix("\u{feff}".as_bytes())
                .unwrap_or(&text)
                .split(|&byte| byte == b'\n');
            let lines = lines
                .map(<[u8]>::trim_ascii)
                .filter(|line| !matches!(line, [] | [b'#', ..]));
            let all = Vec::from_iter(
                lines
                    .map(|line| OsStr::from_bytes(line).into())
                    .chain(words.iter().cloned()),
            );
            Ok((Dialect::Ripgrep.parse(&all)?, None))
        }
    }
}

/// If the folder has been deleted, absolute paths can still be searched.
fn current_folder() -> Result<PathBuf> {
    let from_shell = |error| {
        std::env::var_os("PWD")
            .filter(|path| !path.is_empty())
            .map(Into::into)
            .ok_or(error)
    };
    std::env::current_dir()
        .or_else(from_shell)
        .context("cannot find the current folder")
}

fn needs_ripgrep(feature: &str) -> anyhow::Error {
    problem(
        format!("{feature} needs a real ripgrep, and there is none on PATH"),
        "This rg is codeindex-sync. Install ripgrep in another folder on PATH, and such searches go to it.",
    )
}

fn explain_regex(error: anyhow::Error, engine: Engine) -> anyhow::Error {
    use grep_regex::ErrorKind;
    let remedy = match error.downcast_ref().map(grep_regex::Error::kind) {
        Some(ErrorKind::NotAllowed(_)) => "To match a line break, add -U.",
        Some(ErrorKind::Banned(_)) => "To match a NUL, add -a.",
        // VS Code shows an error only if a line starts with "regex parse error". Otherwise it says "No results".
        Some(ErrorKind::Regex(_)) if engine == Engine::Auto => {
            return problem(
                format!("the default regex engine refuses the pattern:\n{error}"),
                "To try PCRE2 too, this rg, codeindex-sync, needs a real ripgrep on PATH.",
            );
        }
        Some(ErrorKind::Regex(text))
            if text.contains("look-around") || text.contains("backreferences") =>
        {
            "That takes PCRE2 (-P), for which this rg, codeindex-sync, needs a real ripgrep on PATH."
        }
        _ => return error,
    };
    problem(error.to_string(), remedy)
}

fn complain(message: &str) {
    let _ = std::io::stderr().write_all(format!("rg: {message}\n").as_bytes());
}

//! The command line: parses the process's arguments and runs one command.
//!
//! A command defines its arguments, calls one operation in `ops` and prints the report. Each
//! command has its own file, which it may share with its opposite or with close siblings.
//!
//! clap turns the doc comments of argument structs and subcommand enums into help text. Those
//! types therefore use `//` for any comment that is not meant for the user.

// Helpers that the commands share.
mod answers;
mod context;
mod help;
mod progress_bar;
mod search_flags;
mod ui;

// The commands.
mod call;
mod claim;
mod cleanup;
mod completion;
mod doctor;
mod drain;
mod extensions;
mod find;
mod history;
mod hook;
mod init;
mod install;
mod install_repo;
mod install_rg;
mod languages;
mod list;
mod list_all;
mod log;
mod lsp;
mod once;
mod parked_jobs;
mod plugin;
mod probe;
mod providers;
mod questions;
mod remove;
mod rg;
mod schedule;
mod search;
mod serve;
mod setup;
mod status;
mod sync;
mod tags;
mod tools;
mod uninstall;
mod unlock;
mod verify;
mod watch;
mod worktrees;

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{FromArgMatches, Parser};

use crate::mcp::supervisor;
use crate::search::ripgrep::{launcher, on_path};
use crate::{events, program, sandbox};

/// Answers questions about a git checkout, and keeps code indexes in step with it
#[derive(Parser)]
#[command(name = program::NAME)]
struct Cli {
    /// Stream every line that providers log to stderr
    #[arg(long, global = true)]
    verbose: bool,

    /// Print the version
    #[arg(short = 'V', long)]
    version: bool,

    #[command(subcommand)]
    command: Option<Command>,
}

// Every command except `search` and `rg`, which parse their own arguments. A command appears in
// the help only if `help::GROUPS` lists it too. With `defer`, clap builds a command's arguments
// only when they are needed.
#[derive(clap::Subcommand)]
#[command(defer = true)]
enum Command {
    Ask(questions::AskArgs),
    Find(find::Args),
    #[command(alias = "definition")]
    Def(questions::DefArgs),
    #[command(alias = "references")]
    Refs(questions::RefsArgs),
    /// Show the tree of what calls a function
    Callers(questions::CallsArgs),
    /// Show the tree of what a function calls
    Callees(questions::CallsArgs),
    Outline(questions::OutlineArgs),
    Map(questions::MapArgs),
    Impact(questions::ImpactArgs),
    History(history::Args),
    Status(status::Args),
    Sync(sync::Args),
    List(list::Args),
    Log(log::Args),
    Tools(tools::Args),
    Call(call::Args),
    Tags(tags::Args),
    Languages(languages::Args),
    Setup(setup::Args),
    Init(init::Args),
    Install(install::Args),
    Uninstall(uninstall::Args),
    InstallRepo(install_repo::InstallArgs),
    UninstallRepo(install_repo::UninstallArgs),
    InstallRg(install_rg::InstallArgs),
    UninstallRg(install_rg::UninstallArgs),
    Claim(claim::ClaimArgs),
    Unclaim(claim::UnclaimArgs),
    Remove(remove::Args),
    Plugin(plugin::Args),
    #[command(alias = "mcp")]
    Serve(serve::Args),
    Lsp(lsp::Args),
    Completion(completion::Args),
    Schedule(schedule::ScheduleArgs),
    Unschedule(schedule::UnscheduleArgs),
    Watch(watch::Args),
    Drain(drain::Args),
    Once(once::Args),
    Retry(parked_jobs::RetryArgs),
    Forget(parked_jobs::ForgetArgs),
    Unlock(unlock::Args),
    Doctor(doctor::Args),
    Verify(verify::Args),
    Providers(providers::Args),
    Extensions(extensions::Args),
    Worktrees(worktrees::Args),
    Cleanup(cleanup::Args),
    Hook(hook::Args),
    #[command(name = supervisor::COMMAND, hide = true)]
    Supervise,
}

impl Command {
    fn run(self) -> Result<ExitCode> {
        match self {
            Command::Ask(args) => questions::run_ask(args),
            Command::Find(args) => find::run(args),
            Command::Def(args) => questions::run_def(args),
            Command::Refs(args) => questions::run_refs(args),
            Command::Callers(args) => questions::run_calls(args, "callers"),
            Command::Callees(args) => questions::run_calls(args, "callees"),
            Command::Outline(args) => questions::run_outline(args),
            Command::Map(args) => questions::run_map(args),
            Command::Impact(args) => questions::run_impact(args),
            Command::History(args) => history::run(args),
            Command::Status(args) => status::run(args),
            Command::Sync(args) => sync::run(args),
            Command::List(args) => list::run(args),
            Command::Log(args) => log::run(args),
            Command::Tools(args) => tools::run(args),
            Command::Call(args) => call::run(args),
            Command::Tags(args) => tags::run(args),
            Command::Languages(args) => languages::run(args),
            Command::Setup(args) => setup::run(args),
            Command::Init(args) => init::run(args),
            Command::Install(args) => install::run(args),
            Command::Uninstall(args) => uninstall::run(args),
            Command::InstallRepo(args) => install_repo::run_install(args),
            Command::UninstallRepo(args) => install_repo::run_uninstall(args),
            Command::InstallRg(args) => install_rg::run_install(args),
            Command::UninstallRg(args) => install_rg::run_uninstall(args),
            Command::Claim(args) => claim::run_claim(args),
            Command::Unclaim(args) => claim::run_unclaim(args),
            Command::Remove(args) => remove::run(args),
            Command::Plugin(args) => plugin::run(args),
            Command::Serve(args) => serve::run(args),
            Command::Lsp(args) => lsp::run(args),
            Command::Completion(args) => completion::run(args),
            Command::Schedule(args) => schedule::run_schedule(args),
            Command::Unschedule(args) => schedule::run_unschedule(args),
            Command::Watch(args) => watch::run(args),
            Command::Drain(args) => drain::run(args),
            Command::Once(args) => once::run(args),
            Command::Retry(args) => parked_jobs::run_retry(args),
            Command::Forget(args) => parked_jobs::run_forget(args),
            Command::Unlock(args) => unlock::run(args),
            Command::Doctor(args) => doctor::run(args),
            Command::Verify(args) => verify::run(args),
            Command::Providers(args) => providers::run(args),
            Command::Extensions(args) => extensions::run(args),
            Command::Worktrees(args) => worktrees::run(args),
            Command::Cleanup(args) => cleanup::run(args),
            Command::Hook(args) => hook::run(args),
            Command::Supervise => {
                supervisor::run()?;
                Ok(ExitCode::SUCCESS)
            }
        }
    }
}

/// The commands that answer a question through a built-in provider.
const QUESTION_COMMANDS: [&str; 15] = [
    "search",
    "grep",
    "ask",
    "find",
    "def",
    "definition",
    "refs",
    "references",
    "callers",
    "callees",
    "outline",
    "map",
    "impact",
    "history",
    "tags",
];

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    sandbox::limit_malloc_arenas();
    events::set_long_wait_listener(ui::explain_wait);

    let command_line: Vec<OsString> = std::env::args_os().collect();
    let Some((program_path, args)) = command_line.split_first() else {
        // The process was started without even its own name.
        return ExitCode::FAILURE;
    };

    // We act as ripgrep when we are started under the name `rg`, or through the launcher script
    // that `install-rg` writes.
    if Path::new(program_path).ends_with(on_path::RG_NAME) {
        return rg::run(args);
    }
    // The kernel passes a script's own path to the script's interpreter.
    if let [flag, _launcher_path, rg_args @ ..] = args
        && flag == launcher::AS_RG_FLAG
    {
        return rg::run(rg_args);
    }

    // `search` and `rg` parse their own arguments, so the command's name is found without clap.
    // Only `--verbose` may come before the name.
    let global_flag_count = args.iter().take_while(|arg| *arg == "--verbose").count();
    let (global_flags, remaining_args) = args.split_at(global_flag_count);
    let Some((command_name, command_args)) = remaining_args.split_first() else {
        // No command is named, so `status` runs.
        let error_exit_code = ExitCode::FAILURE;
        return run_clap_command(error_exit_code);
    };

    if let Some(name) = QUESTION_COMMANDS.iter().find(|name| command_name == **name) {
        ui::set_question_command(name);
    }

    if command_name == "rg" {
        rg::run(command_args)
    } else if command_name == "grep" {
        search::run_as_grep(&[global_flags, command_args].concat())
    } else if command_name == "search" {
        search::run(&[global_flags, command_args].concat())
    } else {
        run_clap_command(error_exit_code_for(command_name))
    }
}

/// Returns the code with which the command exits after an error.
fn error_exit_code_for(command_name: &OsStr) -> ExitCode {
    match command_name.to_str() {
        // Like `search`, these commands exit with 1 if nothing was found, so an error must differ.
        Some(
            "ask" | "find" | "def" | "definition" | "refs" | "references" | "callers" | "callees"
            | "outline" | "map" | "impact" | "history" | "call",
        ) => ExitCode::from(search_flags::ERROR_EXIT_CODE),
        _ => ExitCode::FAILURE,
    }
}

/// Parses the command line with clap and runs the command, which is `status` if none is given. Any
/// error is printed, and results in `error_exit_code`.
fn run_clap_command(error_exit_code: ExitCode) -> ExitCode {
    let cli = match parse_command_line() {
        Ok(cli) => cli,
        Err(error) => {
            // A failure to print the error cannot be reported anywhere.
            let _ = error.print();
            // clap also returns the text of `--help` as an error, the only one that goes to stdout.
            let is_help_text = !error.use_stderr();
            if is_help_text {
                return ExitCode::SUCCESS;
            }
            return error_exit_code;
        }
    };

    if cli.version {
        ui::print_raw(program::VERSION);
        return ExitCode::SUCCESS;
    }
    if cli.verbose {
        ui::show_log_on_stderr();
    }

    let command = cli
        .command
        .unwrap_or(Command::Status(status::Args::default()));
    match run_and_check_output(command) {
        Ok(code) => code,
        Err(error) => {
            ui::print_error(&error);
            error_exit_code
        }
    }
}

/// Runs the command, and fails if a write to stdout has failed.
fn run_and_check_output(command: Command) -> Result<ExitCode> {
    let code = command.run()?;
    ui::check_output()?;
    Ok(code)
}

/// Parses without the full help, which is too slow to build for each git hook. After an error or a
/// request for help, parses again with the full help, so that clap can print it.
fn parse_command_line() -> Result<Cli, clap::Error> {
    if let Ok(cli) = Cli::try_parse() {
        return Ok(cli);
    }

    let wants_short_help = std::env::args_os().any(|arg| arg == "-h");
    let matches = help::parser_with_help(wants_short_help).try_get_matches()?;
    Cli::from_arg_matches(&matches)
}

/// Returns 0 for a success, and otherwise 1.
fn exit_code(is_success: bool) -> ExitCode {
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

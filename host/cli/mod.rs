//! The command line. Each command is one file, which parses its arguments, calls one operation and
//! prints the report. The doc comment of its `Args` is its help.

mod context;
mod progress_bar;
mod ui;

mod claim;
mod cleanup;
mod completion;
mod doctor;
mod drain;
mod extensions;
mod forget;
mod hook;
mod init;
mod install;
mod install_repo;
mod list;
mod list_all;
mod log;
mod once;
mod plugin;
mod probe;
mod providers;
mod remove;
mod retry;
mod schedule;
mod search;
mod serve;
mod status;
mod sync;
mod unclaim;
mod uninstall;
mod uninstall_repo;
mod unlock;
mod unschedule;
mod verify;
mod watch;
mod worktrees;

use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::mcp::supervisor;
use crate::{program, sandbox};

/// Makes the parser, the dispatch and the groups of the help from one list of commands.
macro_rules! commands {
    ($($group:literal { $($variant:ident: $module:ident,)* })*) => {
        #[derive(clap::Subcommand)]
        #[command(defer = true)]
        enum Command {
            $($($variant($module::Args),)*)*
            #[command(name = supervisor::COMMAND, hide = true)]
            Supervise,
        }

        impl Command {
            fn run(self) -> Result<ExitCode> {
                match self {
                    $($(Command::$variant(args) => $module::run(args),)*)*
                    Command::Supervise => supervisor::run().map(|()| ExitCode::SUCCESS),
                }
            }
        }

        const GROUPS: &[(&str, &[&str])] = &[$(($group, &[$(stringify!($module)),*])),*];
    };
}

commands! {
    "Everyday" {
        Status: status,
        Search: search,
        Sync: sync,
        List: list,
        Log: log,
    }
    "Setup" {
        Init: init,
        Install: install,
        Uninstall: uninstall,
        InstallRepo: install_repo,
        UninstallRepo: uninstall_repo,
        Claim: claim,
        Unclaim: unclaim,
        Remove: remove,
        Plugin: plugin,
        Serve: serve,
        Completion: completion,
    }
    "Scheduling" {
        Schedule: schedule,
        Unschedule: unschedule,
        Watch: watch,
    }
    "Queue" {
        Drain: drain,
        Once: once,
        Retry: retry,
        Forget: forget,
        Unlock: unlock,
    }
    "Diagnostics" {
        Doctor: doctor,
        Verify: verify,
        Providers: providers,
        Extensions: extensions,
        Worktrees: worktrees,
        Cleanup: cleanup,
    }
    "Internal" {
        Hook: hook,
    }
}

/// Keeps code indexes in step with git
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

/// The parser with its full help. clap has no headings for subcommands, so their list is written
/// into the help's template.
fn definition() -> clap::Command {
    let mut built = Cli::command();
    built.build();
    let mut list = String::new();
    for (group, modules) in GROUPS {
        list += &format!("{group}:\n");
        for command in modules.iter().filter_map(|module| built.find_subcommand(module.replace('_', "-"))) {
            list += &format!("  {:<16}{}\n", command.get_name(), command.get_about().unwrap_or_default());
        }
        list += "\n";
    }
    Cli::command().help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}Options:\n{{options}}"))
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    sandbox::spare_address_space();
    // `search` follows ripgrep, where 1 means "no match" and 2 means an error.
    let is_search = std::env::args_os().skip(1).find(|word| word != "--verbose").is_some_and(|word| word == "search");
    let failure = ExitCode::from(if is_search { 2 } else { 1 });
    // Building the full help takes time that hooks and searches do not have, so it is built only when
    // the first parse ends in an error or a request for help.
    let parse_with_help = |_| definition().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = match Cli::try_parse().or_else(parse_with_help) {
        Ok(cli) => cli,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() { failure } else { ExitCode::SUCCESS };
        }
    };
    if cli.version {
        ui::raw(program::VERSION);
        return ExitCode::SUCCESS;
    }
    if cli.verbose {
        ui::show_log_on_stderr();
    }
    let command = cli.command.unwrap_or(Command::Status(status::Args::default()));
    command.run().and_then(|code| ui::check_output().map(|()| code)).unwrap_or_else(|error| {
        ui::fatal(&error);
        failure
    })
}

fn exit_code(is_success: bool) -> ExitCode {
    if is_success { ExitCode::SUCCESS } else { ExitCode::FAILURE }
}

//! The command line. Each command is one file, which parses its arguments, calls one operation and
//! prints the report. The doc comment of its `Args` is its help.

mod answers;
mod context;
mod progress_bar;
mod search_flags;
mod ui;

mod ask;
mod call;
mod claim;
mod cleanup;
mod completion;
mod def;
mod doctor;
mod drain;
mod extensions;
mod find;
mod forget;
mod hook;
mod init;
mod install;
mod install_repo;
mod install_rg;
mod list;
mod list_all;
mod log;
mod once;
mod outline;
mod plugin;
mod probe;
mod providers;
mod refs;
mod remove;
mod retry;
mod rg;
mod schedule;
mod search;
mod serve;
mod status;
mod sync;
mod tags;
mod tools;
mod unclaim;
mod uninstall;
mod uninstall_repo;
mod uninstall_rg;
mod unlock;
mod unschedule;
mod verify;
mod watch;
mod worktrees;

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::{CommandFactory, FromArgMatches, Parser};

use crate::mcp::supervisor;
use crate::search::ripgrep::{launcher, on_path};
use crate::{program, sandbox};

/// Makes the parser, the dispatch and the groups of the help from one list of commands. Those in
/// brackets parse their own words, and have a `description` for the help.
macro_rules! commands {
    ($($group:literal $([$($own:ident),*])? { $($variant:ident: $module:ident,)* })*) => {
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

        const GROUPS: &[(&str, &[&str])] =
            &[$(($group, &[$($(stringify!($own),)*)? $(stringify!($module)),*])),*];

        fn every_command() -> clap::Command {
            Cli::command()$($($(.subcommand($own::description()))*)?)*
        }
    };
}

commands! {
    "Everyday" [search, rg] {
        Ask: ask,
        Find: find,
        Def: def,
        Refs: refs,
        Outline: outline,
        Status: status,
        Sync: sync,
        List: list,
        Log: log,
    }
    "Tools" {
        Tools: tools,
        Call: call,
        Tags: tags,
    }
    "Setup" {
        Init: init,
        Install: install,
        Uninstall: uninstall,
        InstallRepo: install_repo,
        UninstallRepo: uninstall_repo,
        InstallRg: install_rg,
        UninstallRg: uninstall_rg,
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
    let mut built = every_command();
    built.build();
    let mut list = String::new();
    for (group, modules) in GROUPS {
        list += &format!("{group}:\n");
        for command in modules
            .iter()
            .filter_map(|module| built.find_subcommand(module.replace('_', "-")))
        {
            list += &format!(
                "  {:<16}{}\n",
                command.get_name(),
                command.get_about().unwrap_or_default()
            );
        }
        list += "\n";
    }
    every_command().help_template(format!(
        "{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}Options:\n{{options}}"
    ))
}

/// Runs the command that the process was started with.
pub fn run() -> ExitCode {
    sandbox::limit_malloc_arenas();
    crate::events::set_long_wait_listener(ui::explain_wait);
    let words = Vec::from_iter(std::env::args_os());
    let Some((called_as, words)) = words.split_first() else {
        return ExitCode::FAILURE;
    };
    if Path::new(called_as).ends_with(on_path::NAME) {
        return rg::run(words);
    }
    if let [flag, _script, words @ ..] = words
        && flag == launcher::FLAG
    {
        return rg::run(words);
    }
    let (global_flags, words) =
        words.split_at(words.iter().take_while(|word| *word == "--verbose").count());
    match words.split_first() {
        Some((command, words)) if command == "rg" => rg::run(words),
        Some((command, words)) if command == "search" => {
            search::run(&[global_flags, words].concat())
        }
        // These exit as `search` does, where 1 means that nothing was found.
        Some((command, _))
            if ["ask", "find", "def", "refs", "outline", "call"]
                .iter()
                .any(|name| command == name) =>
        {
            run_other_command(search_flags::FAILURE.into())
        }
        _ => run_other_command(ExitCode::FAILURE),
    }
}

fn run_other_command(failure: ExitCode) -> ExitCode {
    // Building the full help takes time that hooks do not have, so it is built only when
    // the first parse ends in an error or a request for help.
    let parse_with_help = |_| {
        definition()
            .try_get_matches()
            .and_then(|matches| Cli::from_arg_matches(&matches))
    };
    let cli = match Cli::try_parse().or_else(parse_with_help) {
        Ok(cli) => cli,
        Err(message) => {
            let _ = message.print();
            return if message.use_stderr() {
                failure
            } else {
                ExitCode::SUCCESS
            };
        }
    };
    if cli.version {
        ui::raw(program::VERSION);
        return ExitCode::SUCCESS;
    }
    if cli.verbose {
        ui::show_log_on_stderr();
    }
    let command = cli
        .command
        .unwrap_or(Command::Status(status::Args::default()));
    command
        .run()
        .and_then(|code| ui::check_output().map(|()| code))
        .unwrap_or_else(|error| {
            ui::fatal(&error);
            failure
        })
}

fn exit_code(is_success: bool) -> ExitCode {
    if is_success {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    }
}

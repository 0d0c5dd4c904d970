//! The command line: every command, its group in the help, and the exit status of errors.

use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser};

use crate::commands::{self, Command};
use crate::{log, program, ui};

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

pub const GROUPS: [(&str, &[&str]); 6] = [
    ("Everyday", &["status", "search", "sync", "list", "log"]),
    (
        "Setup",
        &[
            "init",
            "install",
            "uninstall",
            "install-repo",
            "uninstall-repo",
            "claim",
            "unclaim",
            "remove",
            "plugin",
            "serve",
            "completion",
        ],
    ),
    ("Scheduling", &["schedule", "unschedule"]),
    ("Queue", &["drain", "once", "retry", "forget", "unlock"]),
    ("Diagnostics", &["doctor", "verify", "providers", "extensions", "worktrees", "cleanup"]),
    ("Internal", &["hook"]),
];

/// clap has no headings for subcommands, so the list is written into the template.
pub fn definition() -> clap::Command {
    let mut built = Cli::command();
    built.build();
    let mut list = String::new();
    for (group, names) in GROUPS {
        list += &format!("{group}:\n");
        for command in names.iter().filter_map(|name| built.find_subcommand(name)) {
            list += &format!("  {:<16}{}\n", command.get_name(), command.get_about().unwrap_or_default());
        }
        list += "\n";
    }
    Cli::command().help_template(format!("{{about}}\n\n{{usage-heading}} {{usage}}\n\n{list}Options:\n{{options}}"))
}

/// Runs the command in the process's arguments.
pub fn run() -> ExitCode {
    crate::sandbox::spare_address_space();
    // `search` follows ripgrep, where 1 means "no match".
    let is_search = std::env::args_os().skip(1).find(|word| word != "--verbose").is_some_and(|word| word == "search");
    let failure = ExitCode::from(if is_search { 2 } else { 1 });
    // The whole definition is built only to explain, since hooks and searches count milliseconds.
    let explained = |_| definition().try_get_matches().and_then(|matches| Cli::from_arg_matches(&matches));
    let cli = match Cli::try_parse().or_else(explained) {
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
        log::echo_to(Some(ui::log_to_stderr));
    }
    commands::run(cli.command.unwrap_or_default(), definition)
        .and_then(|code| ui::check_output().map(|()| code))
        .unwrap_or_else(|error| {
            ui::fatal(&error);
            failure
        })
}

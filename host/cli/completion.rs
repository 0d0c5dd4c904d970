//! The `completion` command, which prints a shell completion script.

use std::process::ExitCode;

use anyhow::Result;
use clap_complete::Shell;

use super::ui;
use crate::error::problem;
use crate::program;

/// Print a completion script
#[derive(clap::Args)]
pub struct Args {
    /// bash, zsh or fish [default: from SHELL]
    shell: Option<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let shell_name = args.shell.or_else(login_shell_name);
    let script = match shell_name.as_deref() {
        Some("bash") | None => generate_bash_script()?,
        Some("zsh") => generate_script(Shell::Zsh, program::NAME)?,
        Some("fish") => generate_script(Shell::Fish, program::NAME)?,
        Some(other) => {
            return Err(problem(
                format!("there is no completion for {other}"),
                "choose bash, zsh or fish",
            ));
        }
    };
    ui::print_raw(script.trim_end());
    Ok(ExitCode::SUCCESS)
}

/// Returns the last component of `$SHELL`, or `None` if the variable is unset or empty.
fn login_shell_name() -> Option<String> {
    let path = std::env::var("SHELL").ok()?;
    if path.is_empty() {
        return None;
    }
    path.rsplit('/').next().map(String::from)
}

/// Generates the completion script for bash.
///
/// With a hyphen in the program's name, clap's bash script completes nothing after the first word.
/// The script is therefore generated for a name with an underscore, and only the `complete`
/// commands that register it get the real name.
fn generate_bash_script() -> Result<String> {
    let underscored_name = program::NAME.replace('-', "_");
    let script = generate_script(Shell::Bash, &underscored_name)?;

    // Each `complete` command ends with `-o default NAME`.
    let generated_registration = format!("-o default {underscored_name}\n");
    let real_registration = format!("-o default {}\n", program::NAME);
    Ok(script.replace(&generated_registration, &real_registration))
}

/// Generates a script that completes every command except the hidden ones.
fn generate_script(shell: Shell, name_in_script: &str) -> Result<String> {
    let full_parser = super::help::parser_with_all_commands();
    let visible_commands = full_parser
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut public_parser = clap::Command::new(program::NAME)
        .args(full_parser.get_arguments())
        .subcommands(visible_commands);

    let mut script = Vec::new();
    clap_complete::generate(shell, &mut public_parser, name_in_script, &mut script);
    Ok(String::from_utf8(script)?)
}

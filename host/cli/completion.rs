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
    let login_shell = std::env::var("SHELL").ok().filter(|path| !path.is_empty());
    let shell = match args.shell.as_deref().or(login_shell
        .as_deref()
        .and_then(|path| path.rsplit('/').next()))
    {
        Some("bash") | None => Shell::Bash,
        Some("zsh") => Shell::Zsh,
        Some("fish") => Shell::Fish,
        Some(other) => {
            return Err(problem(
                format!("there is no completion for {other}"),
                "choose bash, zsh or fish",
            ));
        }
    };
    let definition = super::definition();
    let shown = definition
        .get_subcommands()
        .filter(|command| !command.is_hide_set());
    let mut public = clap::Command::new(program::NAME)
        .args(definition.get_arguments())
        .subcommands(shown);
    let mut script = Vec::new();
    // With a hyphen in the name, clap's bash script completes nothing after the first word.
    let stand_in = program::NAME.replace('-', "_");
    clap_complete::generate(
        shell,
        &mut public,
        if shell == Shell::Bash {
            &stand_in
        } else {
            program::NAME
        },
        &mut script,
    );
    let registration = |name: &str| format!("-o default {name}\n");
    ui::raw(
        String::from_utf8(script)?
            .replace(&registration(&stand_in), &registration(program::NAME))
            .trim_end(),
    );
    Ok(ExitCode::SUCCESS)
}

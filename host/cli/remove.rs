//! The `remove` command, which deletes a project's indexes.

use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::error::shell_quote;
use crate::model::Target;
use crate::ops::remove::{self, DroppedIndex, RemovalCertainty, RemoveStep};

/// Drop a project's index, and stop following it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Drop only this provider's index. Required to drop an index on a shared server
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// Has no effect. It is accepted because `cleanup` takes it
    #[arg(long, hide = true)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let path = args.repo.path();
    let steps = remove::run(&app, &path, args.provider.as_deref(), print_step)?;

    let is_success = steps
        .iter()
        .all(|step| !matches!(step, RemoveStep::Failed(_)));
    Ok(exit_code(is_success))
}

fn print_step(step: &RemoveStep) {
    match step {
        RemoveStep::Dropped(dropped) => print_dropped_index(dropped),
        RemoveStep::Failed(failure) => ui::print_error(failure),
        RemoveStep::Unfollowed => {
            let message = "Hooks leave the project alone until you sync or search there again";
            ui::print_item(Mark::Note, message);
        }
    }
}

/// Reports that an index was removed, and whether its backend confirmed the removal.
pub fn print_dropped_index(dropped: &DroppedIndex) {
    let project = &dropped.target.project;
    let provider = &dropped.target.provider;

    match &dropped.certainty {
        RemovalCertainty::Confirmed => {
            let message = format!("{provider}: removed the index of {project}");
            ui::print_item(Mark::Good, message);
        }
        RemovalCertainty::Unverified(reason) => {
            let message =
                format!("{provider}: removed the index of {project}, unverified since {reason}");
            ui::print_item(Mark::Warning, message);
        }
        RemovalCertainty::LeftOnSharedServer => {
            let message = format!(
                "{provider}: forgot {project}; its index on the server is the team's, and stays"
            );
            ui::print_item(Mark::Note, message);

            let command = format_remove_command(&dropped.target);
            ui::print_remedy(format!("to remove that index for everyone: {command}"));
        }
        RemovalCertainty::ProviderNotConfigured => {
            let message =
                format!("{provider}: no longer configured; deleted what we kept for {project}");
            ui::print_item(Mark::Good, message);
        }
    }
}

/// Returns the shell command that removes the target's index.
pub fn format_remove_command(target: &Target) -> String {
    let project = shell_quote(&target.project);
    let provider = shell_quote(&target.provider);
    format!("codeindex-sync remove {project} --provider {provider}")
}

use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use crate::error::shell_quote;
use crate::model::Target;
use crate::ops::unclaim::{self, Index, Step};

/// Delete a provider's marker file
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// First remove the index
    #[arg(long)]
    remove: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let index = if args.remove {
        Index::Remove
    } else {
        Index::Keep
    };
    unclaim::run(
        &open_app()?,
        &args.repo.folder()?,
        index,
        |step| match step {
            Step::NotClaimed { checkout } => {
                ui::item(Mark::Note, format!("{checkout} is not claimed"))
            }
            Step::Dropped(dropped) => super::remove::print_dropped(dropped),
            Step::Deleted { marker } => ui::item(Mark::Good, format!("Deleted {marker}")),
            Step::IndexLeft(Target { project, provider }) => {
                ui::item(
                    Mark::Warning,
                    format!(
                        "Any index that {provider} has of it is still there, and no longer kept up to date"
                    ),
                );
                let (project, provider) = (shell_quote(project), shell_quote(provider));
                ui::remedy(format!(
                    "drop it with: codeindex-sync remove {project} --provider {provider}"
                ));
            }
        },
    )?;
    Ok(ExitCode::SUCCESS)
}

//! The `claim` and `unclaim` commands, which write and delete a provider's marker file. That file,
//! in a repository, tells the provider to index the repository.

use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::remove::{format_remove_command, print_dropped_index};
use super::ui::{self, Mark};
use crate::ops::claim;

/// Write the marker file by which a provider claims a repository
#[derive(clap::Args)]
pub struct ClaimArgs {
    #[command(flatten)]
    repo: RepoArg,

    /// The provider, if several have markers
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// The project's id in the marker [default: the folder's name]
    #[arg(long)]
    id: Option<String>,

    /// First remove the index that the provider has for this path
    #[arg(long)]
    replace: bool,
}

pub fn run_claim(args: ClaimArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let folder = args.repo.folder()?;
    let request = claim::ClaimRequest {
        provider: args.provider.as_deref(),
        id: args.id.as_deref(),
        replaces_index: args.replace,
    };
    claim::run_claim(&app, &folder, request, print_claim_step)?;
    Ok(ExitCode::SUCCESS)
}

fn print_claim_step(step: &claim::ClaimStep) {
    match step {
        claim::ClaimStep::AlreadyClaimed(target) => {
            let message = format!("{} has already claimed {}", target.provider, target.project);
            ui::print_item(Mark::Note, message);
        }
        claim::ClaimStep::Dropped(dropped) => print_dropped_index(dropped),
        claim::ClaimStep::Wrote { marker, provider } => {
            let message = format!("Wrote {marker}; {provider} claims this repository");
            ui::print_item(Mark::Good, message);
            ui::print_remedy("index it with: codeindex-sync sync");
        }
    }
}

/// Delete a provider's marker file
#[derive(clap::Args)]
pub struct UnclaimArgs {
    #[command(flatten)]
    repo: RepoArg,

    /// First remove the index
    #[arg(long)]
    remove: bool,
}

pub fn run_unclaim(args: UnclaimArgs) -> Result<ExitCode> {
    let app = open_app()?;
    let folder = args.repo.folder()?;
    let index_action = if args.remove {
        claim::IndexAction::Remove
    } else {
        claim::IndexAction::Keep
    };
    claim::run_unclaim(&app, &folder, index_action, print_unclaim_step)?;
    Ok(ExitCode::SUCCESS)
}

fn print_unclaim_step(step: &claim::UnclaimStep) {
    match step {
        claim::UnclaimStep::NotClaimed { checkout } => {
            ui::print_item(Mark::Note, format!("{checkout} is not claimed"));
        }
        claim::UnclaimStep::Dropped(dropped) => print_dropped_index(dropped),
        claim::UnclaimStep::Deleted { marker } => {
            ui::print_item(Mark::Good, format!("Deleted {marker}"));
        }
        claim::UnclaimStep::IndexLeft(target) => {
            let message = format!(
                "Any index that {} has of this project is still there, and no longer kept up to date",
                target.provider
            );
            ui::print_item(Mark::Warning, message);
            ui::print_remedy(format!("drop it with: {}", format_remove_command(target)));
        }
    }
}

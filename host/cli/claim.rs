use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::ui::{self, Mark};
use crate::model::Target;
use crate::ops::claim::{self, Request, Step};

/// Write the marker file by which a provider claims a repository
#[derive(clap::Args)]
pub struct Args {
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

pub fn run(args: Args) -> Result<ExitCode> {
    let request = Request {
        provider: args.provider.as_deref(),
        id: args.id.as_deref(),
        replaces_index: args.replace,
    };
    claim::run(
        &open_app()?,
        &args.repo.folder()?,
        request,
        |step| match step {
            Step::AlreadyClaimed(Target { project, provider }) => ui::item(
                Mark::Note,
                format!("{provider} has already claimed {project}"),
            ),
            Step::Dropped(dropped) => super::remove::print_dropped(dropped),
            Step::Wrote { marker, provider } => {
                ui::item(
                    Mark::Good,
                    format!("Wrote {marker}; {provider} claims this repository"),
                );
                ui::remedy("index it with: codeindex-sync sync");
            }
        },
    )?;
    Ok(ExitCode::SUCCESS)
}

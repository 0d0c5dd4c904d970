use std::process::ExitCode;

use anyhow::Result;

use super::context::{self, RepoArg};
use crate::ops::Folder;
use crate::places::Places;
use crate::serve::{self, Tools};

/// Give an agent search and the providers' tools, as an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Some clients start their servers outside any project.
    let home = args.repo.named_folder()?.or_else(Folder::current);
    let places = Places::from_environment()?;
    serve::run(Tools { loader: context::loader_with_any_state(&places), places, home }).map(|()| ExitCode::SUCCESS)
}

use std::process::ExitCode;

use anyhow::Result;

use super::context::RepoArg;
use crate::places::Places;
use crate::serve::{self, Tools};

/// Give an agent search, status and sync, as an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    // Some clients start their servers outside any project.
    let home = if args.repo.repo.is_some() { Some(args.repo.resolve()?) } else { args.repo.resolve().ok() };
    let places = Places::from_environment()?;
    serve::run(Tools { loader: super::context::loader_without_state(&places), places, home })
        .map(|()| ExitCode::SUCCESS)
}

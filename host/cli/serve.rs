use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;

use super::context::{self, RepoArg};
use super::ui::{self, Mark};
use crate::ops::Folder;
use crate::places::Places;
use crate::serve::clients::Client;
use crate::serve::{self, Tools};

/// Clients give up on a call after a minute or so, and a search may still have every file to read.
const DEFAULT_WAIT_SECONDS: u32 = 15;

/// Give an agent search and the providers' tools, as an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Print the entry that makes this client start the server
    #[arg(long, value_name = "CLIENT")]
    print_config: Option<Client>,

    /// How long a question waits for indexing before it replies without [default: 15]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u32>,
}

pub fn run(Args { repo, print_config, wait }: Args) -> Result<ExitCode> {
    let named = repo.named_folder()?;
    if let Some(client) = print_config {
        let flags = Vec::from_iter(wait.map(|seconds| format!("--wait={seconds}")));
        ui::raw(client.entry(named.as_ref().map(|folder| folder.path.as_path()), &flags)?);
        ui::aside(Mark::Note, format!("This goes into {}", client.config_file()));
        return Ok(ExitCode::SUCCESS);
    }
    // Some clients start their servers outside any project.
    let (home, places) = (named.or_else(Folder::current), Places::from_environment()?);
    let patience = Duration::from_secs(wait.unwrap_or(DEFAULT_WAIT_SECONDS).into());
    serve::run(Tools { loader: context::loader_with_any_state(&places), places, home, patience })?;
    Ok(ExitCode::SUCCESS)
}

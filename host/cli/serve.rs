use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context::{self, RepoArg};
use super::ui::{self, Mark};
use crate::error::problem;
use crate::locations::Locations;
use crate::paths;
use crate::serve::clients::Client;
use crate::serve::{self, Reach, Tools};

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

    /// How long a call waits for indexing before it replies without [default: 15]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u32>,

    /// Also let the agent read this repository, or those under this folder. Repeat it for several
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    allow: Vec<String>,
}

pub fn run(
    Args {
        repo,
        print_config,
        wait,
        allow,
    }: Args,
) -> Result<ExitCode> {
    let allowed: Vec<Utf8PathBuf> = allow
        .iter()
        .map(|path| real(&paths::expand_tilde(path)))
        .collect::<Result<_>>()?;
    if let Some(client) = print_config {
        let mut flags = Vec::from_iter(wait.map(|seconds| format!("--wait={seconds}")));
        for path in &allowed {
            flags.push(format!(
                "--allow={}",
                paths::resolve_existing("".as_ref(), path)?
            ));
        }
        let named = repo
            .repo
            .as_ref()
            .map(|_| paths::resolve_existing("".as_ref(), &repo.path()))
            .transpose()?;
        ui::raw(client.entry(named.as_deref(), &flags)?);
        ui::aside(
            Mark::Note,
            format!("This goes into {}", client.config_file()),
        );
        return Ok(ExitCode::SUCCESS);
    }

    // A server that exits only shows as "failed" in an editor, so each reply says what is wrong instead.
    let mut started_in = real(&repo.path())?;
    if !started_in.is_dir() && repo.path().as_str().contains("${") {
        ui::aside(
            Mark::Warning,
            format!(
                "the client has not filled in {}; serving the current folder",
                repo.path()
            ),
        );
        started_in = real(".".as_ref())?;
    } else if !started_in.is_dir() {
        return Err(problem(
            format!("{} is not a folder", repo.path()),
            "name the project's folder",
        ));
    }
    for path in allowed.iter().filter(|path| !path.is_dir()) {
        ui::aside(
            Mark::Warning,
            format!("--allow names {path}, which is not a folder"),
        );
    }
    let places = Locations::from_environment()?;
    let patience = Duration::from_secs(wait.unwrap_or(DEFAULT_WAIT_SECONDS).into());
    let reach = Reach {
        started_in,
        allowed,
    };
    serve::run(Tools {
        loader: context::loader_with_any_state(&places),
        places,
        reach,
        patience,
    })?;
    Ok(ExitCode::SUCCESS)
}

fn real(path: &Utf8Path) -> Result<Utf8PathBuf> {
    Ok(paths::resolve_symlinks(&paths::absolute(path)?))
}

//! The `serve` command, which starts our MCP server or prints a client's config entry for it.

use std::process::ExitCode;
use std::time::Duration;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context::{self, RepoArg};
use super::ui::{self, Mark};
use crate::agents::Agent;
use crate::agents::server_command::ServerCommand;
use crate::error::problem;
use crate::locations::Locations;
use crate::paths;
use crate::serve::{self, AccessPolicy, ToolContext};

/// The default of `--wait`. Clients time out after a minute, and a search may have to read every
/// file after it has waited, so most of that minute is left for the search.
const DEFAULT_WAIT_SECONDS: u32 = 15;

/// Answer an agent's questions, as an MCP server on stdio
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Print the entry that makes this client start the server. `setup` adds it for you
    #[arg(long, value_name = "CLIENT")]
    print_config: Option<Agent>,

    /// How long a call waits for indexing to finish [default: 15]
    #[arg(long, value_name = "SECONDS")]
    wait: Option<u32>,

    /// Also let the agent read this repository, or those under this folder. Repeat it for several
    #[arg(long, value_name = "PATH", value_hint = clap::ValueHint::DirPath)]
    allow: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut allowed_paths = Vec::new();
    for path in &args.allow {
        allowed_paths.push(real_absolute_path(&paths::expand_tilde(path))?);
    }

    match args.print_config {
        Some(client) => print_client_config(client, &args, &allowed_paths)?,
        None => run_server(&args, allowed_paths)?,
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints the config entry that makes `client` run `serve` with the same arguments as `args`.
/// Fails if a path in the arguments does not exist.
fn print_client_config(client: Agent, args: &Args, allowed_paths: &[Utf8PathBuf]) -> Result<()> {
    let mut flags = Vec::new();
    if let Some(seconds) = args.wait {
        flags.push(format!("--wait={seconds}"));
    }
    for path in allowed_paths {
        flags.push(format!("--allow={}", existing_path(path)?));
    }
    let repo = if args.repo.is_given() {
        Some(existing_path(&args.repo.path())?)
    } else {
        None
    };

    let command = ServerCommand::new(client, repo.as_deref(), &flags)?;
    ui::print_raw(command.to_config_text(client));
    ui::eprint_item(
        Mark::Note,
        format!("This goes into {}", client.describe_config_file()),
    );
    Ok(())
}

/// Runs the server until the client closes stdin.
///
/// If a server exits, an editor shows "failed" without the reason. So the config and the state
/// folder are not checked here, and each reply reports what is wrong with them instead.
fn run_server(args: &Args, allowed_paths: Vec<Utf8PathBuf>) -> Result<()> {
    let start_dir = resolve_start_dir(&args.repo.path())?;
    for path in &allowed_paths {
        if !path.is_dir() {
            let message = format!("--allow names {path}, which is not a folder");
            ui::eprint_item(Mark::Warning, message);
        }
    }

    let locations = Locations::from_environment()?;
    let loader = context::loader_ignoring_state_errors(&locations);
    let wait_seconds = args.wait.unwrap_or(DEFAULT_WAIT_SECONDS);
    serve::run(ToolContext {
        locations,
        loader,
        access: AccessPolicy {
            start_dir,
            allowed_paths,
        },
        indexing_timeout: Duration::from_secs(wait_seconds.into()),
    })
}

/// Returns the real, absolute path of the folder `repo_path`. Warns and returns the current folder
/// if `repo_path` is a placeholder, such as `${workspaceFolder}`, that the client did not fill in.
fn resolve_start_dir(repo_path: &Utf8Path) -> Result<Utf8PathBuf> {
    let start_dir = real_absolute_path(repo_path)?;
    if start_dir.is_dir() {
        return Ok(start_dir);
    }

    if repo_path.as_str().contains("${") {
        let message =
            format!("the client has not filled in {repo_path}; serving the current folder");
        ui::eprint_item(Mark::Warning, message);
        return real_absolute_path(Utf8Path::new("."));
    }
    Err(problem(
        format!("{repo_path} is not a folder"),
        "name the project's folder",
    ))
}

/// Makes the path absolute and resolves its symlinks. The path need not exist.
fn real_absolute_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    let absolute = paths::absolute(path)?;
    Ok(paths::resolve_symlinks(&absolute))
}

/// Like `real_absolute_path`, but fails if the path does not exist.
fn existing_path(path: &Utf8Path) -> Result<Utf8PathBuf> {
    // The current folder is written as "" rather than ".", so that an empty `path` stays an error.
    let current_dir = Utf8Path::new("");
    paths::resolve_existing(current_dir, path)
}

//! The `lsp` command, which starts our language server.

use std::process::ExitCode;

use anyhow::Result;

use super::{context, exit_code};
use crate::locations::Locations;
use crate::lsp;

/// Give an editor definitions, references and calls, as a language server on stdio
#[derive(clap::Args)]
pub struct Args {
    // Many editors add this flag by themselves.
    #[arg(long = "stdio", hide = true)]
    _stdio: bool,
}

/// If a server exits, an editor seldom shows why. So the config and the state folder are not checked here, and
/// each response reports what is wrong with them.
pub fn run(_: Args) -> Result<ExitCode> {
    let locations = Locations::from_environment()?;
    let loader = context::loader_ignoring_state_errors(&locations);
    let was_shut_down = lsp::run(locations, loader)?;
    Ok(exit_code(was_shut_down))
}

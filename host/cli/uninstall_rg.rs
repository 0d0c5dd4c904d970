use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::ui::{self, Mark};
use crate::ops::rg_link;
use crate::paths;

/// Take our rg out of a folder
#[derive(clap::Args)]
pub struct Args {
    /// The folder that was given to install-rg
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Utf8PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    match rg_link::remove(&paths::expand_tilde(args.folder.as_str()))? {
        Some(link) => ui::item(Mark::Good, format!("Removed {link}")),
        None => ui::item(Mark::Note, format!("There is no rg in {}", args.folder)),
    }
    Ok(ExitCode::SUCCESS)
}

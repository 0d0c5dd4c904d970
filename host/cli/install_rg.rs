use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::ui::{self, Mark};
use crate::ops::rg_link::{self, Added};
use crate::paths;

/// Put a program named rg in a folder, so that editors and agents use the index
#[derive(clap::Args)]
pub struct Args {
    /// A folder that comes before ripgrep's on PATH
    #[arg(value_hint = clap::ValueHint::DirPath)]
    folder: Utf8PathBuf,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Added {
        link,
        rival,
        is_on_path,
    } = rg_link::add(&paths::expand_tilde(args.folder.as_str()))?;
    ui::item(Mark::Good, format!("Made {link}"));
    match rival {
        Some(rival) => ui::item(
            Mark::Warning,
            format!("The first rg on PATH is still {}", rival.display()),
        ),
        None if !is_on_path => ui::item(Mark::Warning, "Its folder is not on PATH"),
        None => return Ok(ExitCode::SUCCESS),
    }
    ui::remedy("put the folder first on PATH, or give this path to each program");
    Ok(ExitCode::SUCCESS)
}

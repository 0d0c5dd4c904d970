use anyhow::Result;

use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops;

/// Uninstall a plugin, with its providers, their jobs and their data folders
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,
}

pub fn run(Args { name }: Args) -> Result<()> {
    ops::plugin::remove::run(&open_app()?, &name)?;
    ui::item(Mark::Good, format!("Removed {name}; whatever it sent to a backend is still there"));
    Ok(())
}

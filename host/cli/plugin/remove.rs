use anyhow::Result;

use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::remove::{self, Removed};

/// Uninstall a plugin, with its providers, their jobs and their data folders
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,
}

pub fn run(Args { name }: Args) -> Result<()> {
    let text = match remove::run(&open_app()?, &name)? {
        Removed::Wholly => format!("Removed {name}; whatever it sent to a backend is still there"),
        Removed::OnlyTheLink => {
            format!(
                "Unlinked {name}. The config still names it; `codeindex-sync plugin install` gets a pinned one"
            )
        }
    };
    ui::item(Mark::Good, text);
    Ok(())
}

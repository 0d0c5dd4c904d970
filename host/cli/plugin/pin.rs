use anyhow::Result;

use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::pin;
use crate::provider::installed::InstalledPlugin;
use crate::provider::source;

/// Record an installed plugin's source and SHA-256 in the config
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,
}

pub fn run(Args { name }: Args) -> Result<()> {
    let record = pin::run(&open_app()?, &name)?;
    ui::item(Mark::Good, format!("Pinned {name} to {}", record.digest));
    say_who_can_fetch(&record);
    Ok(())
}

/// Warns if the config's source may not be enough for a teammate.
pub fn say_who_can_fetch(record: &InstalledPlugin) {
    let shown = source::redacted(&record.source);
    if record.source.contains(['?', '@']) && shown != record.source {
        ui::item(
            Mark::Note,
            format!(
                "The config has its source as {shown}, since a user or a query may be a secret"
            ),
        );
        ui::remedy(
            "if others cannot fetch it without those, publish it to a registry, or edit that source by hand",
        );
    }
}

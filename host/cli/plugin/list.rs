use anyhow::Result;
use serde_json::json;

use crate::cli::context::open_loader;
use crate::cli::ui;
use crate::ops;
use crate::provider::installed::InstalledPlugin;

/// List the built-in and the installed plugins
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let plugins = ops::plugin::inspect::all(&open_loader()?)?;
    if args.json {
        return ui::json(&json!({"plugins": plugins}));
    }
    let row = |plugin: InstalledPlugin| {
        let grants: Vec<_> = plugin.grants.iter().map(ToString::to_string).collect();
        let source = plugin.source + if plugin.is_linked { " (linked)" } else { "" };
        [
            plugin.name,
            plugin.version,
            plugin.digest.chars().take(12).collect(),
            grants.join(" "),
            source,
        ]
    };
    ui::table(
        ["NAME", "VERSION", "SHA256", "GRANTS", "SOURCE"],
        plugins.into_iter().map(row),
    );
    Ok(())
}

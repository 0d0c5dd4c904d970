use anyhow::Result;
use serde_json::json;

use crate::commands::context::open_loader;
use crate::provider::installed::Installed;
use crate::{built_in, ui};

/// List the built-in and the installed plugins
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let loader = open_loader()?;
    let mut plugins = built_in::ALL.iter().map(|built_in| loader.record(built_in.name)).collect::<Result<Vec<_>>>()?;
    plugins.extend(Installed::all(&loader.state)?.iter().map(Installed::without_secrets));
    if args.json {
        return ui::json(&json!({"plugins": plugins}));
    }
    let row = |plugin: Installed| {
        let grants: Vec<_> = plugin.grants.iter().map(ToString::to_string).collect();
        [plugin.name, plugin.version, plugin.digest.chars().take(12).collect(), grants.join(" "), plugin.source]
    };
    ui::table(["NAME", "VERSION", "SHA256", "GRANTS", "SOURCE"], plugins.into_iter().map(row));
    Ok(())
}

use anyhow::Result;

use super::offer::{self, Offer};
use crate::commands::context::open_loader;
use crate::provider::installed::Installed;
use crate::sandbox::Plugin;
use crate::{built_in, ui};

/// Show what a plugin is, exports and asks for
#[derive(clap::Args)]
pub struct Args {
    /// A plugin's name, or a source as for `add`
    plugin: String,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<()> {
    let loader = open_loader()?;
    let name = &args.plugin;
    if built_in::find(name).is_some() || !name.contains(['/', '.']) {
        return print(&loader.record(name)?, &loader.plugin(name)?.0, args.json);
    }
    let mut offer = Offer::fetch(&loader, name, None)?;
    offer.record.grants.clear();
    print(&offer.record, &offer.plugin, args.json)
}

fn print(record: &Installed, plugin: &Plugin, json: bool) -> Result<()> {
    if json {
        let mut json = serde_json::to_value(record.without_secrets())?;
        json["exports"] = offer::exports(plugin).into();
        return ui::json(&json);
    }
    offer::show(record, plugin);
    offer::show_grants("It asks to:", &record.needs, None);
    offer::show_grants("It may:", &record.grants, None);
    Ok(())
}

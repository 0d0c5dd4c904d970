use anyhow::Result;

use super::consent;
use crate::cli::context::open_loader;
use crate::cli::ui;
use crate::ops::plugin::inspect::{self, Report};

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
    let Report { record, plugin } = inspect::one(&open_loader()?, &args.plugin)?;
    if args.json {
        let mut json = serde_json::to_value(&record)?;
        json["openWorld"] = record.is_open_world().into();
        json["exports"] = consent::exports(&plugin).into();
        return ui::json(&json);
    }
    consent::show(&record, &plugin);
    consent::show_grants("It asks to:", &record.needs, &[]);
    consent::show_grants("It may:", &record.grants, &[]);
    consent::show_tools("It offers these tools:", &record.tools, &record);
    Ok(())
}

//! The `plugin list` and `plugin inspect` commands, which show plugins and change nothing.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::consent;
use crate::cli::context::open_loader;
use crate::cli::ui;
use crate::ops::plugin::inspect;
use crate::provider::installed::InstalledPlugin;

const TABLE_HEADER: [&str; 5] = ["NAME", "VERSION", "SHA256", "GRANTS", "SOURCE"];

/// How many characters of a plugin's SHA-256 the table shows.
const SHORT_DIGEST_LENGTH: usize = 12;

/// List the built-in providers and the installed plugins
#[derive(clap::Args)]
pub struct ListArgs {
    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run_list(args: ListArgs) -> Result<ExitCode> {
    let loader = open_loader()?;
    let plugins = inspect::list_plugins(&loader)?;

    if args.json {
        ui::print_json(&json!({"plugins": plugins}))?;
    } else {
        ui::print_table(TABLE_HEADER, plugins.into_iter().map(table_row));
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the cells for the columns of `TABLE_HEADER`.
fn table_row(plugin: InstalledPlugin) -> [String; 5] {
    let short_digest: String = plugin.digest.chars().take(SHORT_DIGEST_LENGTH).collect();
    let grants: Vec<String> = plugin.grants.iter().map(ToString::to_string).collect();
    let mut source = plugin.source;
    if plugin.is_linked {
        source += " (linked)";
    }
    [
        plugin.name,
        plugin.version,
        short_digest,
        grants.join(" "),
        source,
    ]
}

/// Show what a plugin is, exports and asks for
#[derive(clap::Args)]
pub struct InspectArgs {
    /// A plugin's name, or a source as for `add`
    plugin: String,

    /// Print JSON
    #[arg(long)]
    json: bool,
}

pub fn run_inspect(args: InspectArgs) -> Result<ExitCode> {
    let loader = open_loader()?;
    let report = inspect::run(&loader, &args.plugin)?;
    let record = &report.record;
    let compiled_plugin = &report.plugin;

    if args.json {
        let mut object = serde_json::to_value(record)?;
        // "Open world" is MCP's term: the plugin reaches a host or a server, or asks to.
        object["openWorld"] = record.is_open_world().into();
        object["exports"] = consent::optional_export_names(compiled_plugin).into();
        ui::print_json(&object)?;
    } else if record.is_language() {
        consent::print_plugin_summary(record, compiled_plugin);
        consent::print_languages(record);
    } else {
        consent::print_plugin_summary(record, compiled_plugin);
        // The two lists differ if the user has revoked a permission.
        consent::print_grants("It asks to:", &record.needs);
        consent::print_grants("It may:", &record.grants);
        consent::print_tools("It offers these tools:", &record.tools, record);
    }
    Ok(ExitCode::SUCCESS)
}

//! The `providers` command, which shows the configured providers, the presets (ready-made provider
//! entries) or the config's schema. `providers probe` is in `probe.rs`.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::context::load_config;
use super::probe;
use super::ui::{self, Mark};
use crate::config::{Backend, Config, ProviderEntry, presets};
use crate::net;

/// Show the configured providers and the presets
#[derive(clap::Args)]
pub struct Args {
    /// Print a config to start from
    #[arg(long)]
    example: bool,

    /// Print the config's JSON Schema
    #[arg(long, conflicts_with = "example")]
    schema: bool,

    #[command(subcommand)]
    command: Option<Command>,
}

#[derive(clap::Subcommand)]
enum Command {
    Probe(probe::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(Command::Probe(probe_args)) = args.command {
        probe::run(probe_args)?;
    } else if args.example {
        let preset = presets::find("generic-mcp")?;
        ui::print_json(&json!({"providers": [preset.provider]}))?;
    } else if args.schema {
        ui::print_json(&Config::schema())?;
    } else {
        let config = load_config()?;
        ui::print_heading("Providers");
        for entry in &config.providers {
            print_provider(entry);
        }
        ui::print_blank_line();
        print_presets();
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints a summary of the entry. Its `args` may hold secrets, so they are never shown.
pub fn print_provider(entry: &ProviderEntry) {
    let mut details = vec![describe_backend(entry)];
    // An `alongside` provider runs in addition to a project's main provider.
    if entry.alongside {
        details.push("alongside".into());
    }
    if !entry.marker.files.is_empty() {
        let markers = entry.marker.files.join(" or ");
        details.push(format!("claims projects with {markers}"));
    }
    if !entry.projects.is_empty() {
        details.push(format!("only in {}", entry.projects.globs.join(", ")));
    }

    ui::print_item(
        Mark::Note,
        format!("{} ({})", entry.name, details.join("; ")),
    );
    if let Some(description) = &entry.description {
        ui::print_line(format!("  {description}"));
    }
}

/// Names the provider's *backend*: the MCP server that it drives. A provider without a server does
/// all the work in its plugin, so this names the plugin.
fn describe_backend(entry: &ProviderEntry) -> String {
    match &entry.backend {
        Backend::Stdio(server) => format!("MCP server {}", server.command),
        Backend::Http(server) => format!("shared MCP server {}", net::without_secrets(&server.url)),
        Backend::None => format!("plugin {}", entry.plugin),
    }
}

pub fn print_presets() {
    ui::print_heading("Presets");
    for preset in presets::all() {
        let description = preset.provider["description"].as_str().unwrap_or_default();
        ui::print_line(format!("  {:<19}{description}", preset.id));
    }
}

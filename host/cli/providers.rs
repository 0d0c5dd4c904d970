use std::process::ExitCode;

use anyhow::Result;
use serde_json::json;

use super::ui::{self, Mark};
use crate::config::Backend;
use crate::config::{Config, ProviderEntry, presets};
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
    Probe(super::probe::Args),
}

pub fn run(args: Args) -> Result<ExitCode> {
    if let Some(Command::Probe(args)) = args.command {
        super::probe::run(args)?;
    } else if args.example {
        ui::json(&json!({"providers": [presets::find("generic-mcp")?.provider]}))?;
    } else if args.schema {
        ui::json(&Config::schema())?;
    } else {
        let config = super::context::load_config()?;
        ui::heading("Providers");
        config.providers.iter().for_each(print);
        ui::raw("");
        print_presets();
    }
    Ok(ExitCode::SUCCESS)
}

/// Prints a summary of the entry. Its `args` may hold secrets, so they are never shown.
pub fn print(entry: &ProviderEntry) {
    let mut facts = vec![match &entry.backend {
        Backend::Stdio(server) => format!("MCP server {}", server.command),
        Backend::Http(server) => format!("shared MCP server {}", net::without_secrets(&server.url)),
        Backend::None => format!("plugin {}", entry.plugin),
    }];
    if entry.alongside {
        facts.push("alongside".into());
    }
    if !entry.marker.files.is_empty() {
        facts.push(format!(
            "claims projects with {}",
            entry.marker.files.join(" or ")
        ));
    }
    if !entry.projects.is_empty() {
        facts.push(format!("only in {}", entry.projects.globs.join(", ")));
    }
    ui::item(Mark::Note, format!("{} ({})", entry.name, facts.join("; ")));
    entry
        .description
        .iter()
        .for_each(|description| ui::line(format!("  {description}")));
}

pub fn print_presets() {
    ui::heading("Presets");
    for preset in presets::all() {
        ui::line(format!(
            "  {:<19}{}",
            preset.id,
            preset.provider["description"].as_str().unwrap_or_default()
        ));
    }
}

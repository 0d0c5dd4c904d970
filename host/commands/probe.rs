use anyhow::Result;
use camino::Utf8Path;
use serde_json::{Value, json};

use crate::commands::context::open_state;
use crate::mcp::{Server, probe};
use crate::{paths, ui, words};

/// Parts of names, likeliest first.
const UPDATING: [&str; 6] = ["update", "reindex", "index_", "sync", "build", "index"];
const NOT_UPDATING: [&str; 7] = ["status", "get_", "list", "clear", "remove", "search", "stop"];
const PATHS: [&str; 5] = ["path", "root", "folder", "dir", "repo"];

/// Start an MCP server, and show its tools and an entry to start from
#[derive(clap::Args)]
pub struct Args {
    /// The server's command and arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let command = paths::program(&args.words[0])?;
    let name = Utf8Path::new(&command).file_stem().unwrap_or("server");
    let mut entry = json!({"name": name, "command": command, "args": args.words[1..], "killAfterMs": 2000});
    let server = Server::new(
        &open_state()?,
        &serde_json::from_value(entry.clone())?,
        &command,
        super::context::checkout_here().as_deref(),
    )?;
    let offering = probe::run(&server, name, &crate::events::Events::begin_task(&ui::Terminal, name))?;
    ui::heading(format!("MCP revision {}, with {}", offering.revision, words::count(offering.tools.len(), "tool")));
    offering.tools.iter().for_each(print_tool);

    let updating = offering.tools.iter().filter(|tool| !NOT_UPDATING.iter().any(|part| name_of(tool).contains(part)));
    let update = UPDATING.iter().find_map(|part| updating.clone().find(|tool| name_of(tool).contains(part)));
    let path = update.and_then(|tool| {
        PATHS.iter().find_map(|part| arguments(tool).find(|(name, _)| name.to_lowercase().contains(part)))
    });
    entry["killAfterMs"] = Value::Null;
    entry["tools"] = json!({"update": update.map_or("<the tool that updates the index>", name_of)});
    entry["repoArg"] = json!(path.map(|(name, _)| name));
    ui::raw("");
    ui::heading("An entry for \"providers\" to start from; check its guesses:");
    ui::json(&ui::without_nulls(entry))
}

fn name_of(tool: &Value) -> &str {
    tool["name"].as_str().unwrap_or_default()
}

fn arguments(tool: &Value) -> impl Iterator<Item = (&String, &Value)> {
    tool["inputSchema"]["properties"].as_object().into_iter().flatten()
}

fn print_tool(tool: &Value) {
    let summary = tool["description"].as_str().and_then(|text| text.trim().lines().next()).unwrap_or_default();
    ui::line(format!("  {}  {}", name_of(tool), String::from_iter(summary.chars().take(100))));
    for (name, schema) in arguments(tool) {
        let is_required = tool["inputSchema"]["required"].as_array().is_some_and(|names| names.contains(&json!(name)));
        let kind =
            [&schema["type"], &schema["type"][0], &schema["anyOf"][0]["type"]].into_iter().find_map(Value::as_str);
        ui::line(format!("      {name}: {}{}", kind.unwrap_or("any"), if is_required { ", required" } else { "" }));
    }
}

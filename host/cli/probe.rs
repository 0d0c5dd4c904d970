use anyhow::Result;

use super::context::open_state;
use super::ui;
use crate::ops::probe::{self, Argument, Report, Tool};
use crate::words;

/// Start an MCP server, and show its tools and an entry to start from
#[derive(clap::Args)]
pub struct Args {
    /// The server's command and arguments
    #[arg(required = true, trailing_var_arg = true, allow_hyphen_values = true, value_name = "COMMAND")]
    words: Vec<String>,
}

pub fn run(args: Args) -> Result<()> {
    let (command, arguments) = (&args.words[0], &args.words[1..]);
    let Report { revision, tools, entry } = probe::run(&open_state()?, &ui::Terminal, command, arguments)?;
    ui::heading(format!("MCP revision {revision}, with {}", words::count(tools.len(), "tool")));
    tools.iter().for_each(print_tool);
    ui::raw("");
    ui::heading("An entry for \"providers\" to start from; check its guesses:");
    ui::json(&entry)
}

fn print_tool(tool: &Tool) {
    let summary = tool.description.trim().lines().next().unwrap_or_default();
    ui::line(format!("  {}  {}", tool.name, String::from_iter(summary.chars().take(100))));
    for Argument { name, kind, is_required } in &tool.arguments {
        let required = if *is_required { ", required" } else { "" };
        ui::line(format!("      {name}: {}{required}", kind.as_deref().unwrap_or("any")));
    }
}

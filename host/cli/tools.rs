//! The `tools` command, which lists the tools that providers offer.

use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::context::open_app;
use super::exit_code;
use super::ui::{self, Mark};
use crate::config::ProviderEntry;
use crate::ops::Folder;
use crate::ops::tools::{self, OfferedTool};
use crate::sandbox::Tool;

/// List the tools that providers offer
#[derive(clap::Args)]
pub struct Args {
    /// Print JSON, with each tool's schema
    #[arg(long)]
    json: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    // Some servers must be started in a project, even to list their tools.
    let folder = Folder::current();
    let may_start_any_backend = |_: &ProviderEntry| true;
    let report = tools::list(
        &app.config,
        &app.loader,
        folder.as_ref(),
        may_start_any_backend,
    );

    if args.json {
        let objects: Vec<Value> = report.tools.iter().map(tool_to_json).collect();
        ui::print_json(&json!({"tools": objects}))?;
    } else {
        for offered in &report.tools {
            print_tool(offered);
        }
    }

    // A tool that `serve` leaves out is only a warning, since `call` can still run it.
    for reason_not_served in report.refusals() {
        ui::eprint_item(Mark::Warning, reason_not_served);
    }
    for failure in &report.failures {
        ui::print_error(failure);
    }
    Ok(exit_code(report.failures.is_empty()))
}

fn print_tool(offered: &OfferedTool) {
    let signature = format_tool_signature(&offered.tool, offered.is_open_world);
    ui::print_heading(format!("{} {signature}", offered.provider));

    // A backend's description may go on for pages, so print only its first paragraph. `--json` has
    // the whole description.
    let description = &offered.tool.description;
    let first_paragraph: Vec<&str> = description
        .lines()
        .map(str::trim)
        .take_while(|line| !line.is_empty())
        .collect();
    ui::print_unredacted(format!("  {}", first_paragraph.join(" ")));
}

/// Formats a tool's name, arguments and effects, such as `find(name, [limit]): read-only`.
/// `is_open_world` says that the tool's plugin can reach a host or a server.
pub fn format_tool_signature(tool: &Tool, is_open_world: bool) -> String {
    let effect = if tool.is_read_only {
        "read-only"
    } else {
        "may change things"
    };
    let suffix = if is_open_world { ", open-world" } else { "" };
    format!("{}({}): {effect}{suffix}", tool.name, tool.usage())
}

fn tool_to_json(offered: &OfferedTool) -> Value {
    let tool = &offered.tool;
    let mut object = json!({
        "provider": offered.provider,
        "name": tool.name,
        "description": tool.description,
        "inputSchema": tool.input_schema,
        "readOnly": tool.is_read_only,
        "openWorld": offered.is_open_world,
    });

    let is_served = offered.reason_not_served.is_none();
    if is_served {
        object["servedAs"] = json!(offered.served_name);
    }
    if let Some(backend_details) = &tool.backend_details {
        if let Some(output_schema) = &backend_details.output_schema {
            object["outputSchema"] = json!(output_schema);
        }
        if !backend_details.annotations.is_empty() {
            object["annotations"] = json!(backend_details.annotations);
        }
    }
    object
}

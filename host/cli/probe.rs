//! The `providers probe` command, which connects to an MCP server and suggests a config entry.

use anyhow::Result;
use clap::Parser;
use serde_json::{Map, Value};

use super::context::open_state;
use super::ui::{self, TerminalEvents};
use crate::error::problem;
use crate::formatting;
use crate::ops::probe::{self, Address, ProbedTool};

/// How much of the first line of a tool's description is shown.
const MAX_SUMMARY_CHARS: usize = 100;

/// Start or reach an MCP server, and show its tools and a suggested config entry
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    http: HttpArgs,

    /// The server's command and arguments, or its URL
    #[arg(
        required = true,
        trailing_var_arg = true,
        allow_hyphen_values = true,
        value_name = "COMMAND"
    )]
    command_line: Vec<String>,
}

// The flags that apply only to a URL. They may come before or after the URL.
#[derive(clap::Parser)]
struct HttpArgs {
    /// With a URL: a header to send. It may hold ${env:NAME} or ${file:PATH}
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,

    /// With a URL: allow plain http that is not on loopback
    #[arg(long)]
    allow_http: bool,
}

pub fn run(args: Args) -> Result<()> {
    let address = parse_address(&args)?;
    let state = open_state()?;
    let report = probe::run(&state, &TerminalEvents, address)?;

    let tool_count = formatting::pluralize(report.tools.len(), "tool");
    ui::print_heading(format!(
        "MCP revision {}, with {tool_count}",
        report.revision
    ));
    for tool in &report.tools {
        print_tool(tool);
    }

    ui::print_blank_line();
    ui::print_heading("An entry for \"providers\" to start from; check its guesses:");
    ui::print_json(&report.entry)
}

/// Returns the URL or the program that the arguments name.
fn parse_address(args: &Args) -> Result<Address<'_>> {
    // clap requires `command_line`, so it has a first item.
    let command_or_url = &args.command_line[0];
    let trailing_args = &args.command_line[1..];

    if command_or_url.contains("://") {
        return parse_url_address(command_or_url, &args.http, trailing_args);
    }
    if args.http.allow_http || !args.http.headers.is_empty() {
        return Err(problem(
            "--header and --allow-http go with a URL",
            "give the URL, with its https://",
        ));
    }
    Ok(Address::Program {
        command: command_or_url,
        args: trailing_args,
    })
}

/// Returns the address of `url`, with the flags from before and after it. Exits the process, as
/// clap does, if `trailing_args` are not valid flags.
fn parse_url_address<'a>(
    url: &'a str,
    leading_flags: &HttpArgs,
    trailing_args: &[String],
) -> Result<Address<'a>> {
    // clap leaves everything after `COMMAND` unparsed, since a program has arguments of its own.
    // So the flags after a URL need a second parse.
    let program_name_for_usage = String::from("codeindex-sync providers probe <URL>");
    let mut command_line = vec![program_name_for_usage];
    command_line.extend_from_slice(trailing_args);
    let trailing_flags = HttpArgs::parse_from(command_line);

    let mut headers = Map::new();
    for header in leading_flags.headers.iter().chain(&trailing_flags.headers) {
        let Some((name, value)) = header.split_once(':') else {
            return Err(problem(
                "a header has no colon",
                "write it as 'NAME: VALUE'",
            ));
        };
        headers.insert(name.trim().to_owned(), Value::from(value.trim()));
    }

    Ok(Address::Url {
        url,
        headers,
        allows_http: leading_flags.allow_http || trailing_flags.allow_http,
    })
}

fn print_tool(tool: &ProbedTool) {
    let first_line = tool.description.trim().lines().next().unwrap_or_default();
    let summary: String = first_line.chars().take(MAX_SUMMARY_CHARS).collect();
    ui::print_line(format!("  {}  {summary}", tool.name));

    for argument in &tool.arguments {
        let json_type = argument.json_type.as_deref().unwrap_or("any");
        let suffix = if argument.is_required {
            ", required"
        } else {
            ""
        };
        ui::print_line(format!("      {}: {json_type}{suffix}", argument.name));
    }
}

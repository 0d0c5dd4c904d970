use anyhow::Result;
use clap::Parser;

use super::context::open_state;
use super::ui;
use crate::error::problem;
use crate::formatting;
use crate::ops::probe::{self, Address, Argument, Report, Tool};

/// Start or reach an MCP server, and show its tools and an entry to start from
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
    words: Vec<String>,
}

#[derive(clap::Parser)]
struct HttpArgs {
    /// With a URL: a header to send. It may hold ${env:NAME} or ${file:PATH}
    #[arg(long = "header", value_name = "NAME: VALUE")]
    headers: Vec<String>,

    /// With a URL: allow plain http that is not on loopback
    #[arg(long)]
    allow_http: bool,
}

pub fn run(Args { mut http, words }: Args) -> Result<()> {
    let address = if words[0].contains("://") {
        // What follows a command is the server's, so flags after a URL have not been read yet.
        let later = HttpArgs::parse_from(
            ["codeindex-sync providers probe <URL>".into()]
                .iter()
                .chain(&words[1..]),
        );
        http.headers.extend(later.headers);
        let header = |text: &String| {
            let (name, value) = text
                .split_once(':')
                .ok_or_else(|| problem("a header has no colon", "write it as 'NAME: VALUE'"))?;
            Ok((name.trim().into(), value.trim().into()))
        };
        let headers = http.headers.iter().map(header).collect::<Result<_>>()?;
        Address::Url {
            url: &words[0],
            headers,
            allows_http: http.allow_http || later.allow_http,
        }
    } else if http.allow_http || !http.headers.is_empty() {
        return Err(problem(
            "--header and --allow-http go with a URL",
            "give the URL, with its https://",
        ));
    } else {
        Address::Program {
            command: &words[0],
            args: &words[1..],
        }
    };
    let Report {
        revision,
        tools,
        entry,
    } = probe::run(&open_state()?, &ui::Terminal, address)?;
    ui::heading(format!(
        "MCP revision {revision}, with {}",
        formatting::pluralize(tools.len(), "tool")
    ));
    tools.iter().for_each(print_tool);
    ui::raw("");
    ui::heading("An entry for \"providers\" to start from; check its guesses:");
    ui::json(&entry)
}

fn print_tool(tool: &Tool) {
    let summary = tool.description.trim().lines().next().unwrap_or_default();
    ui::line(format!(
        "  {}  {}",
        tool.name,
        String::from_iter(summary.chars().take(100))
    ));
    for Argument {
        name,
        kind,
        is_required,
    } in &tool.arguments
    {
        let required = if *is_required { ", required" } else { "" };
        ui::line(format!(
            "      {name}: {}{required}",
            kind.as_deref().unwrap_or("any")
        ));
    }
}

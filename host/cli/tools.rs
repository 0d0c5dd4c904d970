use std::process::ExitCode;

use anyhow::Result;
use serde_json::{Value, json};

use super::context::open_app;
use super::exit_code;
use super::ui::{self, Mark};
use crate::ops::Folder;
use crate::ops::tools::{self, Offered};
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
    let report = tools::list(&app.config, &app.loader, Folder::current().as_ref(), |_| {
        true
    });
    if args.json {
        ui::json(&json!({"tools": Vec::from_iter(report.tools.iter().map(as_json))}))?;
    } else {
        for Offered {
            provider,
            tool,
            is_open_world,
            ..
        } in &report.tools
        {
            ui::heading(format!("{provider} {}", head(tool, *is_open_world)));
            // A backend's description may go on for pages, and `--json` has all of it.
            let opening = tool
                .description
                .lines()
                .take_while(|line| !line.trim().is_empty())
                .map(str::trim);
            ui::result(format!("  {}", Vec::from_iter(opening).join(" ")));
        }
    }
    report
        .refusals()
        .into_iter()
        .for_each(|refusal| ui::aside(Mark::Warning, refusal));
    report.failures.iter().for_each(ui::fatal);
    Ok(exit_code(report.failures.is_empty()))
}

/// Such as `find(name, [limit]): read-only`.
pub fn head(tool: &Tool, is_open_world: bool) -> String {
    let effect = if tool.is_read_only {
        "read-only"
    } else {
        "may change things"
    };
    format!(
        "{}({}): {effect}{}",
        tool.name,
        tool.usage(),
        if is_open_world { ", open-world" } else { "" }
    )
}

fn as_json(
    Offered {
        provider,
        tool,
        is_open_world,
        served_name,
        refusal,
    }: &Offered,
) -> Value {
    let exposed = tool.exposed.as_ref();
    ui::without_nulls(json!({
        "provider": provider, "name": tool.name, "description": tool.description, "inputSchema": tool.input_schema,
        "readOnly": tool.is_read_only, "openWorld": is_open_world, "servedAs": refusal.is_none().then_some(served_name),
        "outputSchema": exposed.and_then(|exposed| exposed.output_schema.as_ref()),
        "annotations": exposed.map(|exposed| &exposed.annotations).filter(|annotations| !annotations.is_empty()),
    }))
}

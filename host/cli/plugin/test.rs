use std::process::ExitCode;

use anyhow::Result;

use super::SettingArgs;
use crate::cli::context::open_loader;
use crate::cli::exit_code;
use crate::cli::ui::{self, Mark};
use crate::error::shell_quote;
use crate::formatting;
use crate::kit::conformance::Verdict;
use crate::ops::plugin::test::{self, Report, Request, Step};
use crate::sandbox::Grant;

/// Check a component against the contract, without installing it
#[derive(clap::Args)]
pub struct Args {
    /// The component, or a source as for `add`
    file: String,

    #[command(flatten)]
    settings: SettingArgs,

    /// A host or variable to allow; the scripted checkout and a data folder always are
    #[arg(long = "grant", value_name = "GRANT")]
    grants: Vec<Grant>,

    /// The deadline of each call
    #[arg(long, value_name = "MS", default_value_t = 60_000)]
    timeout_ms: u32,

    /// The MCP server, for a plugin that needs one [default: our own `serve`]
    #[arg(last = true, value_name = "COMMAND")]
    server: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let request = Request {
        source: &args.file,
        settings: args.settings.to_json(),
        grants: &args.grants,
        timeout_ms: args.timeout_ms,
        server: &args.server,
    };
    ui::show_log_on_stdout();
    let Report { name, failures } = test::run(&open_loader()?, request, print)?;
    ui::heading(match failures {
        0 => format!("{name} passes"),
        _ => format!("{name} fails {}", formatting::pluralize(failures, "check")),
    });
    Ok(exit_code(failures == 0))
}

fn print(step: Step) {
    match step {
        Step::UsingStandInServer => ui::item(
            Mark::Note,
            "No MCP server was given after --, so `codeindex-sync serve` stands in",
        ),
        Step::Withheld(grant) => {
            let flag = format!("--grant {}", shell_quote(grant.to_string()));
            ui::item(
                Mark::Warning,
                format!("It may not {}; allow that with {flag}", grant.action()),
            )
        }
        Step::Checked(check, Verdict::Passed) => ui::item(Mark::Good, check),
        Step::Checked(check, Verdict::Skipped(why)) => {
            ui::item(Mark::Note, format!("{check}: {why}"))
        }
        Step::Checked(check, Verdict::Failed(why)) => {
            ui::item(Mark::Bad, format!("{check}: {why}"))
        }
    }
}

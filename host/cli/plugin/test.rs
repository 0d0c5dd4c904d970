//! The `plugin test` command, which runs the conformance checks on a plugin.

use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::SettingArgs;
use crate::cli::context::open_loader;
use crate::cli::exit_code;
use crate::cli::ui::{self, Mark};
use crate::error::shell_quote;
use crate::formatting;
use crate::kit::conformance::Verdict;
use crate::ops::plugin::test::{self, TestRequest, TestStep};
use crate::sandbox::Grant;

/// Run the conformance checks on a plugin, without installing it
#[derive(clap::Args)]
pub struct Args {
    /// The component, or a source as for `add`
    file: String,

    #[command(flatten)]
    settings: SettingArgs,

    /// Allow a host or a variable. Every other kind of grant is given automatically
    #[arg(long = "grant", value_name = "GRANT")]
    grants: Vec<Grant>,

    /// The deadline of each call
    #[arg(long, value_name = "MS", default_value_t = 60_000)]
    timeout_ms: u32,

    /// For a language: the folder of sample files, whose lines have marks such as `@defines function total`
    #[arg(long, value_name = "DIR", default_value = "samples")]
    samples: Utf8PathBuf,

    /// The MCP server, for a plugin that needs one [default: our own `serve`]
    #[arg(last = true, value_name = "COMMAND")]
    server: Vec<String>,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let request = TestRequest {
        // Despite its name, `file` may be any source that `plugin add` takes.
        source: &args.file,
        settings: args.settings.to_json(),
        grants: &args.grants,
        timeout_ms: args.timeout_ms,
        server: &args.server,
        samples: &args.samples,
    };
    ui::show_log_on_stdout();
    let loader = open_loader()?;
    let report = test::run(&loader, request, print_step)?;

    let has_passed = report.failure_count == 0;
    if has_passed {
        ui::print_heading(format!("{} passes", report.name));
    } else {
        let check_count = formatting::pluralize(report.failure_count, "check");
        ui::print_heading(format!("{} fails {check_count}", report.name));
    }
    Ok(exit_code(has_passed))
}

fn print_step(step: TestStep) {
    match step {
        TestStep::UsingOwnServer => {
            let message =
                "No MCP server was given after --, so the test uses `codeindex-sync serve`";
            ui::print_item(Mark::Note, message);
        }
        TestStep::GrantRefused(grant) => {
            let flag = format!("--grant {}", shell_quote(grant.to_string()));
            let message = format!(
                "The plugin may not {}; allow that with {flag}",
                grant.action()
            );
            ui::print_item(Mark::Warning, message);
        }
        TestStep::Checked(check, verdict) => match verdict {
            Verdict::Passed => ui::print_item(Mark::Good, check),
            Verdict::Skipped(reason) => ui::print_item(Mark::Note, format!("{check}: {reason}")),
            Verdict::Failed(reason) => ui::print_item(Mark::Bad, format!("{check}: {reason}")),
        },
    }
}

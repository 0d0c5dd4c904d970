//! The `plugin update` command, which replaces an installed plugin with a newly fetched version.

use std::process::ExitCode;

use anyhow::Result;

use super::consent;
use crate::cli::context::open_app;
use crate::cli::ui::{self, Mark};
use crate::config::Config;
use crate::ops::plugin::update::{self, PreparedUpdate, UpdateRequest};

/// Fetch a plugin again, and pin that version in the config
#[derive(clap::Args)]
pub struct Args {
    /// The plugin's name
    name: String,

    /// A new source [default: the last one]
    source: Option<String>,

    /// Refuse it unless it has this digest
    #[arg(long, value_name = "HEX")]
    sha256: Option<String>,

    /// Grant whatever more it asks for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let request = UpdateRequest {
        name: &args.name,
        source: args.source.as_deref(),
        sha256: args.sha256.as_deref(),
    };
    let prepared = update::prepare(&app, request)?;

    if prepared.needs_consent() {
        print_changes(&prepared, &app.config);
        if !args.yes {
            consent::ask_user()?;
        }
    }
    prepared.install(&app)?;

    let record = &prepared.fetched.record;
    let message = if record.digest == prepared.old_record.digest {
        format!("{} is up to date", record.name)
    } else {
        format!(
            "Updated {} to {} ({})",
            record.name, record.version, record.digest
        )
    };
    ui::print_item(Mark::Good, message);
    Ok(ExitCode::SUCCESS)
}

/// Prints a summary of the new version, and those of its changes that need the user's consent.
fn print_changes(prepared: &PreparedUpdate, config: &Config) {
    let old_record = &prepared.old_record;
    let new_record = &prepared.fetched.record;
    let new_grants = &prepared.additions.needs;
    let changed_tools = &prepared.additions.tools;

    consent::print_plugin_summary(new_record, &prepared.fetched.plugin);
    // The user installed the old version with `--sha256`, and gave no digest for the new version.
    if prepared.differs_from_user_digest {
        ui::print_line(format!(
            "It was pinned to the digest {}.",
            old_record.digest
        ));
    }

    let entries = config.providers_of_plugin(&old_record.name);
    consent::print_grants_with_hosts("Beyond what it has, it asks to:", new_grants, &entries);
    consent::print_tools(
        "These of its tools are new or changed:",
        changed_tools,
        new_record,
    );
}

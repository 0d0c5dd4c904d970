//! The `plugin install` command, which fetches the pinned plugins. A plugin is *pinned* if the
//! config gives its source and its SHA-256.

use std::process::ExitCode;

use anyhow::Result;

use super::consent;
use crate::cli::context::open_app;
use crate::cli::exit_code;
use crate::cli::ui::{self, Mark};
use crate::config::Config;
use crate::ops::plugin::FetchedPlugin;
use crate::ops::plugin::install::{self, InstallOutcome};

/// Fetch the plugins that the config pins, where they are missing or differ
#[derive(clap::Args)]
pub struct Args {
    /// Grant what they ask for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let outcomes = install::run(
        &app,
        |fetched| get_consent(fetched, &app.config, &args),
        print_outcome,
    );
    if outcomes.is_empty() {
        ui::print_item(Mark::Note, "The config pins no plugin");
    }

    let has_failure = outcomes
        .iter()
        .any(|outcome| matches!(outcome, InstallOutcome::Failed(_)));
    Ok(exit_code(!has_failure))
}

/// Shows what the plugin asks for. Succeeds only if the user agrees or has passed `--yes`.
fn get_consent(fetched: &FetchedPlugin, config: &Config, args: &Args) -> Result<()> {
    let entries = config.providers_of_plugin(&fetched.record.name);
    // Hooks index every repository under this folder, so the offer names it.
    let followed_root = config.root();
    consent::print_offer(fetched, &entries, followed_root.as_deref());
    if !args.yes {
        consent::ask_user()?;
    }
    Ok(())
}

fn print_outcome(outcome: &InstallOutcome) {
    match outcome {
        InstallOutcome::AlreadyInstalled(plugin) => {
            let message = format!("{} {} is installed already", plugin.name, plugin.version);
            ui::print_item(Mark::Good, message);
        }
        InstallOutcome::Installed(plugin) => {
            let message = format!("Installed {} {}", plugin.name, plugin.version);
            ui::print_item(Mark::Good, message);
        }
        // The user has linked their own build in place of the pinned one.
        InstallOutcome::Linked(plugin) => {
            let message = format!("{} stays linked to {}", plugin.name, plugin.source);
            ui::print_item(Mark::Warning, message);
            ui::print_remedy(format!(
                "to install the pinned version, first run: codeindex-sync plugin remove {}",
                plugin.name
            ));
        }
        InstallOutcome::Failed(failure) => ui::print_error(failure),
    }
}

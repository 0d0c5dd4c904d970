//! The `plugin install` command, which fetches the plugins that the config pins.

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
    let steps = install::run(
        &app,
        |offer| get_consent(offer, &app.config, &args),
        print_step,
    );
    if steps.is_empty() {
        ui::print_item(Mark::Note, "The config pins no plugin");
    }

    let has_failure = steps
        .iter()
        .any(|step| matches!(step, InstallOutcome::Failed(_)));
    Ok(exit_code(!has_failure))
}

/// Shows what the plugin asks for. Fails unless the user agrees, or has passed `--yes`.
fn get_consent(offer: &FetchedPlugin, config: &Config, args: &Args) -> Result<()> {
    let entries = config.providers_of_plugin(&offer.record.name);
    consent::print_offer(offer, &entries, config.root().as_deref());
    if !args.yes {
        consent::ask_user()?;
    }
    Ok(())
}

fn print_step(step: &InstallOutcome) {
    match step {
        InstallOutcome::AlreadyInstalled(plugin) => {
            let message = format!("{} {} is installed already", plugin.name, plugin.version);
            ui::print_item(Mark::Good, message);
        }
        InstallOutcome::Installed(plugin) => {
            let message = format!("Installed {} {}", plugin.name, plugin.version);
            ui::print_item(Mark::Good, message);
        }
        InstallOutcome::Linked(plugin) => {
            let message = format!("{} stays linked to {}", plugin.name, plugin.source);
            ui::print_item(Mark::Warning, message);
            ui::print_remedy(format!(
                "for the pinned one, first run: codeindex-sync plugin remove {}",
                plugin.name
            ));
        }
        InstallOutcome::Failed(failure) => ui::print_error(failure),
    }
}

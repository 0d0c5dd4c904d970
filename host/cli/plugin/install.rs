use std::process::ExitCode;

use anyhow::Result;

use super::consent;
use crate::cli::context::open_app;
use crate::cli::exit_code;
use crate::cli::ui::{self, Mark};
use crate::ops::plugin::Offer;
use crate::ops::plugin::install::{self, Step};

/// Fetch the plugins that the config pins, where they are missing or differ
#[derive(clap::Args)]
pub struct Args {
    /// Grant what they ask for, without a question
    #[arg(long, short)]
    yes: bool,
}

pub fn run(Args { yes }: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let consent = |offer: &Offer| {
        consent::ask_for_all(
            offer,
            &app.config.providers_of_plugin(&offer.record.name),
            app.config.root().as_deref(),
            yes,
        )
    };
    let steps = install::run(&app, consent, |step| match step {
        Step::AlreadyThere(plugin) => ui::item(
            Mark::Good,
            format!("{} {} is installed already", plugin.name, plugin.version),
        ),
        Step::Installed(plugin) => ui::item(
            Mark::Good,
            format!("Installed {} {}", plugin.name, plugin.version),
        ),
        Step::Linked(plugin) => {
            ui::item(
                Mark::Warning,
                format!("{} stays linked to {}", plugin.name, plugin.source),
            );
            ui::remedy(format!(
                "for the pinned one, first run: codeindex-sync plugin remove {}",
                plugin.name
            ));
        }
        Step::Failed(failure) => ui::fatal(failure),
    });
    if steps.is_empty() {
        ui::item(Mark::Note, "The config pins no plugin");
    }
    Ok(exit_code(
        !steps.iter().any(|step| matches!(step, Step::Failed(_))),
    ))
}

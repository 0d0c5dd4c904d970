//! The `init` command, which writes the config file from a preset, or lists the presets.

use std::process::ExitCode;

use anyhow::Result;

use super::providers::print_presets;
use super::ui::{self, Mark};
use crate::locations::Locations;
use crate::ops::init::{self, IfExists, InitStep};

/// Write a config from a preset
#[derive(clap::Args)]
pub struct Args {
    /// The preset to use; without this flag, the presets are listed
    #[arg(long, value_name = "ID")]
    preset: Option<String>,

    /// Replace the providers of an existing config
    #[arg(long)]
    force: bool,

    /// Add the preset alongside the providers that are there
    #[arg(long, requires = "preset", conflicts_with = "force")]
    add: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let locations = Locations::from_environment()?;
    let if_exists = if args.add {
        IfExists::AddAlongside
    } else if args.force {
        IfExists::ReplaceProviders
    } else {
        IfExists::Refuse
    };

    // Without a preset, this writes nothing, but still refuses an existing config unless `--force`
    // is given.
    init::run(&locations, args.preset.as_deref(), if_exists, print_step)?;

    if args.preset.is_none() {
        print_presets();
        ui::print_remedy("choose one with: codeindex-sync init --preset <id>");
    }
    Ok(ExitCode::SUCCESS)
}

fn print_step(step: &InitStep) {
    match step {
        InitStep::KeptCopy(copy_path) => {
            let message = format!("The old config was invalid; a copy is at {copy_path}");
            ui::print_item(Mark::Warning, message);
        }
        InitStep::Wrote { file, preset } => {
            let message = format!("Wrote {file} with the provider {}", preset.provider["name"]);
            ui::print_item(Mark::Good, message);

            // Such a provider indexes a repository only after `claim` has written `markerContent`
            // to a file there.
            let needs_claim = preset.provider.get("markerContent").is_some();
            let next_command = if needs_claim {
                "codeindex-sync claim && codeindex-sync sync"
            } else {
                "codeindex-sync sync"
            };
            ui::print_remedy(format!("in a repository, run: {next_command}"));
        }
    }
}

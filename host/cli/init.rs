use std::process::ExitCode;

use anyhow::Result;

use super::ui::{self, Mark};
use crate::locations::Locations;
use crate::ops::init::{self, IfExists, Step};

/// Write a config from a preset
#[derive(clap::Args)]
pub struct Args {
    /// The preset to use; without it, they are listed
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
    let if_exists = match args {
        Args { add: true, .. } => IfExists::AddAlongside,
        Args { force: true, .. } => IfExists::ReplaceProviders,
        _ => IfExists::Refuse,
    };
    init::run(
        &Locations::from_environment()?,
        args.preset.as_deref(),
        if_exists,
        |step| match step {
            Step::KeptCopy(copy) => ui::item(
                Mark::Warning,
                format!("The old config was invalid; a copy is at {copy}"),
            ),
            Step::Wrote { file, preset } => {
                ui::item(
                    Mark::Good,
                    format!("Wrote {file} with the provider {}", preset.provider["name"]),
                );
                let claim = if preset.provider.get("markerContent").is_some() {
                    "codeindex-sync claim && "
                } else {
                    ""
                };
                ui::remedy(format!("in a repository, run: {claim}codeindex-sync sync"));
            }
        },
    )?;
    if args.preset.is_none() {
        super::providers::print_presets();
        ui::remedy("choose one with: codeindex-sync init --preset <id>");
    }
    Ok(ExitCode::SUCCESS)
}

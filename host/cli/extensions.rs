//! The `extensions` command, which lists the providers that have `alongside` set. Such a provider
//! runs in addition to a project's main provider, which is the first other one that accepts the
//! project.

use std::process::ExitCode;

use anyhow::Result;

use super::context::load_config;
use super::providers::print_provider;
use super::ui::{self, Mark};

/// Show the providers that run alongside a project's index
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let config = load_config()?;

    // The main provider differs from project to project, so one fixed line stands for it.
    ui::print_item(
        Mark::Note,
        "index (the first provider that claims the project)",
    );
    for entry in &config.providers {
        if entry.alongside {
            print_provider(entry);
        }
    }
    ui::print_remedy("add one with: codeindex-sync plugin add <source>");
    Ok(ExitCode::SUCCESS)
}

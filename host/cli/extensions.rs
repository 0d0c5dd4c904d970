use std::process::ExitCode;

use anyhow::Result;

use super::context::load_config;
use super::ui::{self, Mark};

/// Show the providers that run alongside a project's index
#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args) -> Result<ExitCode> {
    let config = load_config()?;
    ui::item(
        Mark::Note,
        "index (the first provider that claims the project)",
    );
    config
        .providers
        .iter()
        .filter(|entry| entry.alongside)
        .for_each(super::providers::print);
    ui::remedy("add one with: codeindex-sync plugin add <source>");
    Ok(ExitCode::SUCCESS)
}

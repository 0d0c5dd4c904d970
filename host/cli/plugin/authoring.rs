//! The `plugin new` and `plugin publish` commands, for the authors of plugins.

use std::process::ExitCode;

use anyhow::Result;

use crate::cli::context::open_loader;
use crate::cli::ui::{self, Mark};
use crate::error::shell_quote;
use crate::kit::template::{GrammarCrate, Language, Template};
use crate::ops;

/// Write a folder with a small plugin to start from
#[derive(clap::Args)]
pub struct NewArgs {
    /// The name of the plugin, and of the new folder
    name: String,

    /// The language to write it in
    #[arg(long, default_value = "rust")]
    lang: Language,

    /// Make a language from this tree-sitter grammar, such as tree-sitter-zig, in place of a provider
    #[arg(long, value_name = "CRATE[@VERSION]", conflicts_with = "lang")]
    grammar: Option<GrammarCrate>,
}

pub fn run_new(args: NewArgs) -> Result<ExitCode> {
    let name = &args.name;
    let template = match args.grammar {
        Some(grammar) => Template::Language(grammar),
        None => Template::Provider(args.lang),
    };
    ops::plugin::new::run(name, &template)?;

    let build_steps = template.build_steps(name);
    let component = &build_steps.component;
    ui::print_item(Mark::Good, format!("Wrote {name}/. Next:"));
    ui::print_line(format!("  cd {name}"));
    if let Template::Language(_) = template {
        ui::print_line("  # Write samples and a query, as README.md says.");
    }
    for command in build_steps.commands.lines() {
        ui::print_line(format!("  {command}"));
    }
    ui::print_line(format!("  codeindex-sync plugin test {component}"));
    Ok(ExitCode::SUCCESS)
}

/// Push a plugin to a registry, with the login in Docker's config
#[derive(clap::Args)]
pub struct PublishArgs {
    /// The component
    file: String,

    /// Such as oci://registry/name:tag
    destination: String,
}

pub fn run_publish(args: PublishArgs) -> Result<ExitCode> {
    let loader = open_loader()?;
    let record = ops::plugin::publish::run(&loader, &args.file, &args.destination)?;

    let message = format!(
        "Published {} {}. Others get it with:",
        record.name, record.version
    );
    ui::print_item(Mark::Good, message);
    ui::print_raw(format!(
        "codeindex-sync plugin add {} --sha256 {}",
        shell_quote(&record.source),
        record.digest
    ));
    Ok(ExitCode::SUCCESS)
}

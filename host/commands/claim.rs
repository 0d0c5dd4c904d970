use std::io::Write;
use std::process::ExitCode;

use anyhow::{Context, Result};

use super::context::{RepoArg, open_app};
use super::remove;
use crate::error::problem;
use crate::model::Target;
use crate::sandbox::NoAnswer;
use crate::ui::{self, Mark};

/// Write the marker file by which a provider claims a repository
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// The provider, if several have markers
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// The project's id in the marker [default: the folder's name]
    #[arg(long)]
    id: Option<String>,

    /// First remove the index that the provider has for this path
    #[arg(long)]
    replace: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let config = &app.config;
    let top = args.repo.resolve()?.0.main().top;
    if let Some(root) = config.root().filter(|root| !top.starts_with(root)) {
        return Err(problem(
            format!("{top} is outside the root, {root}"),
            "move it there, or change \"root\" in the config",
        ));
    }
    let mut entries = config.selected(args.provider.as_deref())?;
    if entries.len() > 1 {
        entries.retain(|entry| !entry.alongside || entry.marker_content.is_some());
    }
    let [entry] = entries[..] else { return Err(config.ambiguity()) };
    let name = &entry.name;
    if entry.is_marked(&top) {
        ui::item(Mark::Note, format!("{name} has already claimed {top}"));
        return Ok(ExitCode::SUCCESS);
    }
    let text = entry.marker_text(args.id.as_deref().or(top.file_name()).unwrap_or_default())?;
    let file = entry.marker_file(&top)?;
    match app.loader.ask(entry, |provider| provider.listed(&top)) {
        Ok(None) | Err(NoAnswer::Unsupported) => {}
        Ok(Some(_)) if args.replace => remove::drop_index(&app, entry, &top)?,
        Ok(Some(_)) => {
            return Err(problem(
                format!("{name} already has an index of {top}, which a new id would orphan"),
                "add --replace to remove it first",
            ));
        }
        Err(failure) => {
            return Err(problem(
                format!("cannot tell whether {name} has an index of {top}: {failure}"),
                "see `codeindex-sync doctor`",
            ));
        }
    }
    // The marker may name another index than the one we last synced.
    app.slot(&Target::new(&top, name)).lock()?.forget_baseline()?;
    let created =
        std::fs::create_dir_all(file.parent().unwrap_or(&top)).and_then(|()| std::fs::File::create_new(&file));
    created.and_then(|mut marker| marker.write_all(text.as_bytes())).with_context(|| format!("cannot write {file}"))?;
    ui::item(Mark::Good, format!("Wrote {file}; {name} claims this repository"));
    ui::remedy("index it with: codeindex-sync sync");
    Ok(ExitCode::SUCCESS)
}

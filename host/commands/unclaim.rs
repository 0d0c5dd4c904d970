use std::process::ExitCode;

use anyhow::{Context, Result};

use super::context::{RepoArg, open_app};
use super::remove;
use crate::error::{problem, shell_word};
use crate::ui::{self, Mark};

/// Delete a provider's marker file
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// First remove the index
    #[arg(long)]
    remove: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let (repository, dir) = args.repo.resolve()?;
    let projects = app.config.providers.iter().map(|entry| (entry, app.config.project_for(entry, &repository, &dir)));
    let mut claims = projects.filter(|(entry, project)| entry.claims(project));
    let marked = claims.clone().find(|(entry, project)| entry.is_marked(project));
    let Some((entry, top)) = marked.or(claims.find(|(entry, _)| !entry.alongside)) else {
        ui::item(Mark::Note, format!("{} is not claimed", repository.top));
        return Ok(ExitCode::SUCCESS);
    };
    let (name, file) = (&entry.name, entry.marker_file(&top)?);
    if file.symlink_metadata().is_err() {
        return Err(problem(
            format!("{file} is not there; {name} claims this by another of its detectFiles"),
            "delete that one yourself",
        ));
    }
    // While the marker is there, since it tells the backend which index is meant.
    if args.remove {
        remove::drop_index(&app, entry, &top)?;
    }
    std::fs::remove_file(&file).with_context(|| format!("cannot delete {file}"))?;
    ui::item(Mark::Good, format!("Deleted {file}"));
    if !args.remove && !matches!(app.loader.ask(entry, |provider| provider.listed(&top)), Ok(None)) {
        ui::item(
            Mark::Warning,
            format!("Any index that {name} has of it is still there, and no longer kept up to date"),
        );
        ui::remedy(format!("drop it with: codeindex-sync remove {} --provider {}", shell_word(&top), shell_word(name)));
    }
    Ok(ExitCode::SUCCESS)
}

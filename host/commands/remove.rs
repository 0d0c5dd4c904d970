use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::{Context, Result};
use camino::Utf8Path;

use super::context::{RepoArg, open_app};
use super::exit_code;
use crate::app::App;
use crate::config::ProviderEntry;
use crate::error::{problem, shell_word};
use crate::model::Target;
use crate::paths;
use crate::provider::Removal;
use crate::track::{Slot, inventory};
use crate::ui::{self, Mark};
use crate::worker::follow::{self, Following};
use crate::worker::removal;

/// Drop a project's index, and stop following it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Only this provider's
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// Not needed, since the project is named; accepted as for `cleanup`
    #[arg(long, hide = true)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let App { state, config, .. } = &app;
    let path = paths::real(&paths::absolute(&args.repo.path())?);
    // A project that is gone, or no longer a repository, can still have an index.
    let place = args.repo.resolve().ok();
    let routed = BTreeSet::from_iter(place.iter().flat_map(|(repository, dir)| config.route(repository, dir)));
    let mut outcomes = Vec::new();
    for entry in config.selected(args.provider.as_deref())? {
        let project =
            place.as_ref().map_or(path.clone(), |(repository, dir)| config.project_for(entry, repository, dir));
        let target = Target::new(&project, &entry.name);
        let is_known = routed.contains(&target) || Slot::of(state, &target).exists();
        let is_listed = || !matches!(app.loader.ask(entry, |provider| provider.listed(&project)), Ok(None));
        // In a linked worktree most providers mean the main checkout, which was not named.
        if place.as_ref().is_none_or(|(repository, _)| project.starts_with(&repository.top))
            && (is_known || (args.provider.is_some() && is_listed()))
        {
            follow::stop(state, &target, Following::for_flag(args.provider.as_deref()))?;
            let removal = removal::drop_index(&app, entry, &project);
            // Only naming the project lets the user dismiss an index that we can never remove.
            if let Ok(Removal::Impossible) = removal {
                Slot::of(state, &target).lock()?.delete()?;
            }
            outcomes.push(report(entry, &project, removal).inspect_err(ui::fatal).is_ok());
        }
    }
    let top = place.as_ref().map_or(&path, |(repository, _)| &repository.top);
    for target in inventory::all_targets(state)? {
        if target.project == *top && args.provider.is_none() && config.provider(&target.provider).is_none() {
            drop_unconfigured(&app, &target)?;
            outcomes.push(true);
        }
    }
    if outcomes.is_empty() {
        return Err(problem(
            format!("no index of {path} is known"),
            "see `codeindex-sync list --all`, and name its --provider",
        ));
    }
    if place.is_some() {
        ui::item(Mark::Note, "Hooks leave it alone until you sync or search there again");
    }
    Ok(exit_code(!outcomes.contains(&false)))
}

/// Removes the index and its jobs.
pub fn drop_index(app: &App, entry: &ProviderEntry, project: &Utf8Path) -> Result<()> {
    report(entry, project, removal::drop_index(app, entry, project))
}

/// Says how sure the removal is, and fails if the index is still there.
pub fn report(entry: &ProviderEntry, project: &Utf8Path, removal: Result<Removal>) -> Result<()> {
    let name = &entry.name;
    match removal.with_context(|| format!("cannot remove the index of {project}"))? {
        Removal::Impossible => {
            let remedy =
                "give its entry a tools.remove, or use the backend's own means; `codeindex-sync remove` forgets it";
            return Err(problem(format!("{name} has no way to remove the index of {project}"), remedy));
        }
        Removal::SharedWith(sharer) => {
            let remedy = format!("to drop it for both: codeindex-sync remove {}", shell_word(&sharer));
            return Err(problem(format!("cannot remove the index of {project}: {sharer} uses the same index"), remedy));
        }
        Removal::Confirmed => ui::item(Mark::Good, format!("{name}: removed the index of {project}")),
        Removal::Unverified(why) => {
            ui::item(Mark::Warning, format!("{name}: removed the index of {project}, unverified since {why}"))
        }
    }
    Ok(())
}

/// Without its entry there is no backend to tell, only our own files.
pub fn drop_unconfigured(app: &App, target: &Target) -> Result<()> {
    removal::drop_own_records(app, target)?;
    ui::item(
        Mark::Good,
        format!("{}: no longer configured; deleted what we kept for {}", target.provider, target.project),
    );
    Ok(())
}

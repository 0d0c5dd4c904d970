use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::{exit_code, remove};
use crate::app::App;
use crate::error::{self, shell_word};
use crate::mcp::launch;
use crate::model::Target;
use crate::provider::Removal;
use crate::sandbox::NoAnswer;
use crate::state::leftovers;
use crate::track::{inventory, location};
use crate::ui::{self, Mark};
use crate::worker::followed::FollowRecord;
use crate::worker::removal;

/// Find the indexes of deleted projects, and those whose removal failed
#[derive(clap::Args)]
pub struct Args {
    /// Remove them
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let mut targets: BTreeSet<_> = inventory::all_targets(&app.state)?.into_iter().collect();
    let mut has_failed = false;
    for entry in &app.config.providers {
        let name = &entry.name;
        match app.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => targets.extend(projects.iter().map(|project| Target::new(project.path.as_ref(), name))),
            Err(NoAnswer::Unsupported) => {
                ui::item(Mark::Note, format!("{}, so only our own records are checked", launch::why_no_listing(entry)));
            }
            Err(failure) => {
                ui::item(Mark::Bad, format!("{name} could not list its projects: {failure}"));
                targets.retain(|target| target.provider != *name);
                has_failed = true;
            }
        }
    }
    let mut found = 0;
    for target in &targets {
        let Some(why) = reason_to_remove(&app, target)? else { continue };
        found += 1;
        if !args.apply {
            ui::item(Mark::Warning, format!("{}: {} {why}", target.provider, target.project));
        } else if let Err(failure) = remove(&app, target) {
            ui::item(Mark::Bad, error::with_remedy(&failure));
            has_failed = true;
        }
    }
    if args.apply {
        leftovers::sweep(&app.state)?;
    }
    if found == 0 && !has_failed {
        ui::item(Mark::Good, "No index belongs to a deleted project");
    } else if found > 0 && !args.apply {
        ui::remedy("remove them with: codeindex-sync cleanup --apply");
    }
    Ok(exit_code(!has_failed))
}

/// Says so if a missing project is spared.
fn reason_to_remove(app: &App, target: &Target) -> Result<Option<&'static str>> {
    let Target { project, provider } = target;
    let slot = app.slot(target);
    if slot.failed_removal()?.is_some() {
        return Ok(Some("could not be removed before"));
    }
    if !project.is_absolute() || project.exists() {
        return Ok(None);
    }
    if location::is_deleted(project, slot.record()?.and_then(|record| record.location)) {
        return Ok(Some("is gone"));
    }
    ui::item(Mark::Note, format!("{provider}: keeping {project}, whose volume may just not be mounted"));
    let only = app.config.provider(provider).map(|_| format!(" --provider {}", shell_word(provider)));
    ui::remedy(format!(
        "if it is gone for good: codeindex-sync remove {}{}",
        shell_word(project),
        only.unwrap_or_default()
    ));
    Ok(None)
}

fn remove(app: &App, target: &Target) -> Result<()> {
    match app.config.provider(&target.provider) {
        Some(entry) => match removal::drop_index(app, entry, &target.project) {
            Ok(Removal::SharedWith(sharer)) => {
                ui::item(
                    Mark::Note,
                    format!("{}: keeping {}: {sharer} uses the same index", entry.name, target.project),
                );
            }
            removal => remove::report(entry, &target.project, removal)?,
        },
        None => remove::drop_unconfigured(app, target)?,
    }
    if target.project.exists() { Ok(()) } else { FollowRecord::forget(&app.state, &target.project) }
}

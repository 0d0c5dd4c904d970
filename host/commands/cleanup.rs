use std::collections::BTreeSet;
use std::process::ExitCode;

use anyhow::Result;

use super::{Context, exit_code, remove};
use crate::error::{self, shell_word};
use crate::sandbox::NoAnswer;
use crate::state::followed::Followed;
use crate::state::slot::{self, Slot, Target};
use crate::state::whereabouts;
use crate::ui::{self, Mark};

/// Find the indexes of projects that were deleted
#[derive(clap::Args)]
pub struct Args {
    /// Remove them
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let context = Context::new()?;
    let mut targets: BTreeSet<_> = slot::all_records(&context.state)?.into_iter().map(|record| record.target).collect();
    let mut has_failed = false;
    for entry in &context.config.providers {
        let name = &entry.name;
        match context.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => targets.extend(projects.iter().map(|project| Target::new(project.path.as_ref(), name))),
            Err(NoAnswer::Unsupported) => {
                ui::item(Mark::Note, format!("{name} cannot list its projects, so only our own records are checked"));
            }
            Err(failure) => {
                ui::item(Mark::Bad, format!("{name} could not list its projects: {failure}"));
                targets.retain(|target| target.provider != *name);
                has_failed = true;
            }
        }
    }
    let mut found = 0;
    for target in targets.iter().filter(|target| target.project.is_absolute() && !target.project.exists()) {
        found += usize::from(handle(&context, target, args.apply)?);
    }
    if found == 0 && !has_failed {
        ui::item(Mark::Good, "No index belongs to a deleted project");
    } else if found > 0 && !args.apply {
        ui::remedy("remove them with: codeindex-sync cleanup --apply");
    }
    Ok(exit_code(!has_failed))
}

/// Returns whether the missing project counts as deleted.
fn handle(context: &Context, target: &Target, apply: bool) -> Result<bool> {
    let Target { project, provider } = target;
    let last_seen = Slot::of(&context.state, target).record()?.and_then(|record| record.whereabouts);
    if !whereabouts::is_deleted(project, last_seen) {
        ui::item(Mark::Note, format!("{provider}: keeping {project}, whose volume may just not be mounted"));
        let only = context.config.provider(provider).map(|_| format!(" --provider {}", shell_word(provider)));
        ui::remedy(format!(
            "if it is gone for good: codeindex-sync remove {}{}",
            shell_word(project),
            only.unwrap_or_default()
        ));
        return Ok(false);
    }
    let removed = match context.config.provider(provider) {
        _ if !apply => {
            ui::item(Mark::Warning, format!("{provider}: {project} is gone"));
            return Ok(true);
        }
        Some(entry) => remove::drop_index(context, entry, project),
        None => remove::drop_unconfigured(context, target),
    };
    removed.unwrap_or_else(|failure| ui::item(Mark::Bad, error::with_remedy(&failure)));
    Followed::forget(&context.state, project).map(|()| true)
}

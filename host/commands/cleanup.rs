use std::collections::BTreeMap;
use std::process::ExitCode;

use anyhow::Result;
use camino::Utf8PathBuf;

use super::{Context, exit_code, remove};
use crate::config::ProviderEntry;
use crate::error::shell_word;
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
    let (mut found, mut has_failed) = (0, false);
    for entry in &context.config.providers {
        let listed = match context.loader.ask(entry, |provider| provider.projects()) {
            Ok(projects) => projects,
            Err(NoAnswer::Unsupported) => {
                ui::item(
                    Mark::Note,
                    format!("{} cannot list its projects, so only our own records are checked", entry.name),
                );
                Vec::new()
            }
            Err(failure) => {
                ui::item(Mark::Bad, format!("{} could not list its projects: {failure}", entry.name));
                has_failed = true;
                continue;
            }
        };
        let records =
            slot::all_records(&context.state)?.into_iter().filter(|record| record.target.provider == entry.name);
        let mut is_listed: BTreeMap<_, _> = records.map(|record| (record.target.project, false)).collect();
        is_listed.extend(listed.into_iter().map(|project| (Utf8PathBuf::from(project.path), true)));
        for (project, is_listed) in
            is_listed.into_iter().filter(|(project, _)| project.is_absolute() && !project.exists())
        {
            found += usize::from(handle(&context, entry, &Target::new(&project, &entry.name), is_listed, args.apply)?);
        }
    }
    if found == 0 && !has_failed {
        ui::item(Mark::Good, "No index belongs to a deleted project");
    } else if found > 0 && !args.apply {
        ui::remedy("remove them with: codeindex-sync cleanup --apply");
    }
    Ok(exit_code(!has_failed))
}

/// Returns whether the missing project counts as deleted.
fn handle(context: &Context, entry: &ProviderEntry, target: &Target, is_listed: bool, apply: bool) -> Result<bool> {
    let (slot, Target { project, provider }) = (Slot::of(&context.state, target), target);
    if !whereabouts::is_deleted(project, slot.record()?.and_then(|record| record.whereabouts)) {
        ui::item(Mark::Note, format!("{provider}: keeping {project}, whose volume may just not be mounted"));
        ui::remedy(format!(
            "if it is gone for good: codeindex-sync remove {} --provider {}",
            shell_word(project),
            shell_word(provider)
        ));
        return Ok(false);
    }
    if !apply {
        ui::item(Mark::Warning, format!("{provider}: {project} is gone"));
        return Ok(true);
    }
    match remove::drop_index(context, entry, project) {
        Ok(()) => {}
        Err(failure) if is_listed => ui::item(Mark::Bad, crate::error::with_remedy(&failure)),
        // Nothing says that the backend still has it, and our record must not outlive the project.
        Err(failure) => {
            slot.delete()?;
            ui::item(Mark::Warning, format!("Forgot {project}; {failure:#}"));
        }
    }
    Followed::forget(&context.state, project).map(|()| true)
}

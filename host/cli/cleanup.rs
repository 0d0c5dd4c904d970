use std::process::ExitCode;

use anyhow::Result;

use super::context::open_app;
use super::exit_code;
use super::ui::{self, Mark};
use crate::error::{self, shell_quote};
use crate::model::Target;
use crate::ops::Action;
use crate::ops::cleanup::{self, Step};

/// Find the indexes of deleted projects, and those whose removal failed
#[derive(clap::Args)]
pub struct Args {
    /// Remove them
    #[arg(long)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let steps = cleanup::run(
        &open_app()?,
        if args.apply {
            Action::Apply
        } else {
            Action::List
        },
        print,
    )?;
    if steps
        .iter()
        .all(|step| matches!(step, Step::NoListing(_) | Step::MaybeUnmounted { .. }))
    {
        ui::item(Mark::Good, "No index belongs to a deleted project");
    } else if steps
        .iter()
        .any(|step| matches!(step, Step::Unwanted { .. }))
    {
        ui::remedy("remove them with: codeindex-sync cleanup --apply");
    }
    Ok(exit_code(!steps.iter().any(Step::is_failure)))
}

fn print(step: &Step) {
    match step {
        Step::NoListing(why) => ui::item(
            Mark::Note,
            format!("{why}, so only our own records are checked"),
        ),
        Step::ListingFailed { provider, failure } => ui::item(
            Mark::Bad,
            format!("{provider} could not list its projects: {failure}"),
        ),
        Step::MaybeUnmounted {
            target: Target { project, provider },
            names_provider,
        } => {
            ui::item(
                Mark::Note,
                format!("{provider}: keeping {project}, whose volume may just not be mounted"),
            );
            let only = if *names_provider {
                format!(" --provider {}", shell_quote(provider))
            } else {
                String::new()
            };
            ui::remedy(format!(
                "if it is gone for good: codeindex-sync remove {}{only}",
                shell_quote(project)
            ));
        }
        Step::Unwanted { target, why } => ui::item(
            Mark::Warning,
            format!("{}: {} {why}", target.provider, target.project),
        ),
        Step::Dropped(dropped) => super::remove::print_dropped(dropped),
        Step::Shared {
            target: Target { project, provider },
            sharer,
        } => ui::item(
            Mark::Note,
            format!("{provider}: keeping {project}: {sharer} uses the same index"),
        ),
        Step::RemovalFailed(failure) => ui::item(Mark::Bad, error::format_with_remedy(failure)),
    }
}

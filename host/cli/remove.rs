use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::exit_code;
use super::ui::{self, Mark};
use crate::error::shell_quote;
use crate::model::Target;
use crate::ops::remove::{self, Certainty, Dropped, Step};

/// Drop a project's index, and stop following it
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,

    /// Drop only this provider's index. A shared server loses one only if it is named here
    #[arg(long, value_name = "NAME")]
    provider: Option<String>,

    /// Not needed, since the project is named; accepted as for `cleanup`
    #[arg(long, hide = true)]
    apply: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let steps = remove::run(
        &open_app()?,
        &args.repo.path(),
        args.provider.as_deref(),
        |step| match step {
            Step::Dropped(dropped) => print_dropped(dropped),
            Step::Failed(failure) => ui::fatal(failure),
            Step::Unfollowed => ui::item(
                Mark::Note,
                "Hooks leave it alone until you sync or search there again",
            ),
        },
    )?;
    Ok(exit_code(
        !steps.iter().any(|step| matches!(step, Step::Failed(_))),
    ))
}

pub fn print_dropped(
    Dropped {
        target: Target { project, provider },
        certainty,
    }: &Dropped,
) {
    match certainty {
        Certainty::Confirmed => ui::item(
            Mark::Good,
            format!("{provider}: removed the index of {project}"),
        ),
        Certainty::Unverified(why) => ui::item(
            Mark::Warning,
            format!("{provider}: removed the index of {project}, unverified since {why}"),
        ),
        Certainty::LeftToTeam => {
            ui::item(
                Mark::Note,
                format!(
                    "{provider}: forgot {project}; its index on the server is the team's, and stays"
                ),
            );
            let (project, provider) = (shell_quote(project), shell_quote(provider));
            ui::remedy(format!(
                "to remove that for everyone: codeindex-sync remove {project} --provider {provider}"
            ));
        }
        Certainty::BackendNotTold => ui::item(
            Mark::Good,
            format!("{provider}: no longer configured; deleted what we kept for {project}"),
        ),
    }
}

use std::process::ExitCode;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context::open_app;
use super::ui::{self, Mark};
use crate::hooks::coverage::Coverage;
use crate::ops::install::{self, Request, Step};

/// Make git wake us in every repository
#[derive(clap::Args)]
pub struct Args {
    /// Use dispatchers in this folder, as on git before 2.54 [default there: ~/.config/git/hooks]
    #[arg(long, value_name = "DIR")]
    hooks_dir: Option<Utf8PathBuf>,

    /// Take over a core.hooksPath that names another folder; its hooks still run
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let request = Request {
        hooks_dir: args.hooks_dir.as_deref(),
        may_take_over: args.yes,
    };
    install::run(&open_app()?, request, print).map(|_| ExitCode::SUCCESS)
}

fn print(step: &Step) {
    match step {
        Step::Declared => ui::item(
            Mark::Good,
            "Declared our hooks in git's global config; other hooks run as before",
        ),
        Step::RemovedDispatchers { dir, restored } => {
            ui::item(Mark::Good, format!("Removed the dispatchers in {dir}"));
            if let Some(folder) = restored {
                let effect = "so git runs the hooks there, and no longer a repository's own";
                ui::item(
                    Mark::Warning,
                    format!("core.hooksPath is {folder} again, {effect}"),
                );
            }
        }
        Step::WroteDispatchers {
            dir,
            displaced,
            runs_reference_hooks,
        } => {
            ui::item(
                Mark::Good,
                format!("Wrote dispatchers to {dir}, and pointed the global core.hooksPath there"),
            );
            for folder in displaced {
                ui::line(format!(
                    "  The hooks in {folder} still run; for other events, each repository's own do."
                ));
            }
            ui::item(
                Mark::Warning,
                "That setting gets in the way of some tools. Git 2.54 and later do without it.",
            );
            ui::line(
                "  husky sets its own, and so bypasses us: run `codeindex-sync install-repo` there",
            );
            ui::line(
                "  pre-commit and lefthook refuse to install: run them with GIT_CONFIG_GLOBAL=/dev/null",
            );
            ui::line(
                "  git-lfs works, but set it up with `git lfs install --skip-repo`, never --force",
            );
            if !runs_reference_hooks {
                ui::line(
                    "  a repository's reference-transaction hook does not run until you run `codeindex-sync install` in it",
                );
            }
        }
        Step::Following { root, checkouts } => {
            let under_root = root
                .as_ref()
                .map(|root| format!(", and every repository under {root}"))
                .unwrap_or_default();
            ui::item(
                Mark::Note,
                format!("Hooks follow each project that you sync or search by hand{under_root}:"),
            );
            if checkouts.is_empty() {
                ui::line("  none yet; run `codeindex-sync sync` in a repository");
            }
            checkouts
                .iter()
                .for_each(|(top, coverage)| print_coverage(top, coverage));
        }
        Step::Shadowed(hook) => {
            ui::item(Mark::Warning, &hook.cause);
            ui::remedy(&hook.remedy);
        }
    }
}

fn print_coverage(top: &Utf8Path, coverage: &Result<Coverage>) {
    match coverage {
        Ok(Coverage::Broken { cause, remedy }) => {
            ui::item(Mark::Warning, format!("{top} is not covered: {cause}"));
            ui::remedy(remedy);
        }
        Ok(_) => ui::line(format!("  {top}")),
        Err(failure) => ui::item(Mark::Warning, format!("{top}: {failure:#}")),
    }
}

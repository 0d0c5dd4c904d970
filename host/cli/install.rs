//! The `install` command, which installs our git hooks for every repository.
//!
//! On git 2.54 and later, the hooks are declared in git's config. On older versions,
//! `core.hooksPath` points at a folder of *dispatchers*: scripts that run both our hook and the
//! user's hook of the same name.

use std::process::ExitCode;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context::open_app;
use super::ui::{self, Mark};
use crate::hooks::coverage::Coverage;
use crate::ops::install::{self, InstallRequest, InstallStep};

/// Install our git hooks for every repository
#[derive(clap::Args)]
pub struct Args {
    /// Put hook scripts in this folder, as on git before 2.54, where the default is
    /// ~/.config/git/hooks
    #[arg(long, value_name = "DIR")]
    hooks_dir: Option<Utf8PathBuf>,

    /// Take over a core.hooksPath that names another folder; its hooks still run
    #[arg(long)]
    yes: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let request = InstallRequest {
        hooks_dir: args.hooks_dir.as_deref(),
        may_take_over: args.yes,
    };
    install::run(&app, request, print_step)?;
    Ok(ExitCode::SUCCESS)
}

pub fn print_step(step: &InstallStep) {
    match step {
        InstallStep::Declared => {
            let message = "Declared our hooks in git's global config; other hooks run as before";
            ui::print_item(Mark::Good, message);
        }
        InstallStep::RemovedDispatchers {
            dir,
            restored: restored_hooks_path,
        } => {
            ui::print_item(Mark::Good, format!("Removed the dispatchers in {dir}"));
            if let Some(hooks_path) = restored_hooks_path {
                let message = format!(
                    "core.hooksPath is {hooks_path} again, so git runs the hooks there, \
                     and no longer a repository's own"
                );
                ui::print_item(Mark::Warning, message);
            }
        }
        InstallStep::WroteDispatchers {
            dir,
            displaced,
            runs_reference_hooks,
        } => {
            let message =
                format!("Wrote dispatchers to {dir}, and pointed the global core.hooksPath there");
            ui::print_item(Mark::Good, message);
            // `displaced` has the folders that `core.hooksPath` named earlier.
            for folder in displaced {
                ui::print_line(format!(
                    "  The hooks in {folder} still run; for other events, each repository's own do."
                ));
            }
            print_hooks_path_drawbacks(*runs_reference_hooks);
        }
        InstallStep::Following { root, checkouts } => {
            print_followed_checkouts(root.as_deref(), checkouts)
        }
        InstallStep::Shadowed(shadowed_hook) => {
            ui::print_item(Mark::Warning, &shadowed_hook.cause);
            ui::print_remedy(&shadowed_hook.remedy);
        }
    }
}

/// Lists the tools that a global `core.hooksPath` interferes with, each with its workaround.
/// `runs_reference_hooks` says whether a repository's own `reference-transaction` hook still runs.
fn print_hooks_path_drawbacks(runs_reference_hooks: bool) {
    ui::print_item(
        Mark::Warning,
        "That setting gets in the way of some tools. With git 2.54 or later, we do not need it.",
    );
    ui::print_line(
        "  husky sets its own core.hooksPath, and so bypasses us: run `codeindex-sync install-repo` there",
    );
    ui::print_line(
        "  pre-commit and lefthook refuse to install: run them with GIT_CONFIG_GLOBAL=/dev/null",
    );
    ui::print_line(
        "  git-lfs works, but set it up with `git lfs install --skip-repo`, never --force",
    );
    if !runs_reference_hooks {
        ui::print_line(
            "  a repository's reference-transaction hook does not run until you run `codeindex-sync install` in it",
        );
    }
}

/// Lists, by their top folders, the checkouts whose indexes our hooks keep up to date. Warns about
/// each checkout in which our hooks are installed but do not run.
///
/// `root` is the config's `root`: the folder under which hooks follow every repository.
fn print_followed_checkouts(
    root: Option<&Utf8Path>,
    checkouts: &[(Utf8PathBuf, Result<Coverage>)],
) {
    let mut heading = String::from("Hooks follow each project that you sync or search by hand");
    if let Some(root) = root {
        heading += &format!(", and every repository under {root}");
    }
    ui::print_item(Mark::Note, format!("{heading}:"));

    if checkouts.is_empty() {
        ui::print_line("  none yet; run `codeindex-sync sync` in a repository");
    }
    for (top, coverage) in checkouts {
        match coverage {
            Ok(Coverage::Broken { cause, remedy }) => {
                ui::print_item(Mark::Warning, format!("{top} is not covered: {cause}"));
                ui::print_remedy(remedy);
            }
            Ok(_) => ui::print_line(format!("  {top}")),
            Err(failure) => ui::print_item(Mark::Warning, format!("{top}: {failure:#}")),
        }
    }
}

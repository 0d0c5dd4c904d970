use std::process::ExitCode;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::context::{checkout_here, open_app};
use crate::app::App;
use crate::error::problem;
use crate::git::{Repository, Settings};
use crate::hooks::coverage::{self, Coverage};
use crate::hooks::dispatcher::{self, Installed};
use crate::hooks::{declared, per_ref};
use crate::mcp::launch;
use crate::paths;
use crate::ui::{self, Mark};
use crate::worker::discovery;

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
    let app = open_app()?;
    let earlier = Installed::find(Settings::Global)?;
    let known = super::context::known_repositories(&app)?;
    if args.hooks_dir.is_none() && declared::are_supported()? && !earlier.as_ref().is_some_and(Installed::is_shared) {
        declared::install(Settings::Global)?;
        ui::item(Mark::Good, "Declared our hooks in git's global config; other hooks run as before");
        if let Some(earlier) = earlier {
            earlier.restore_setting(Settings::Global)?;
            earlier.delete_files()?;
            ui::item(Mark::Good, format!("Removed the dispatchers in {}", earlier.dir));
            if let Some(folder) = earlier.original() {
                let effect = "so git runs the hooks there, and no longer a repository's own";
                ui::item(Mark::Warning, format!("core.hooksPath is {folder} again, {effect}"));
            }
        }
    } else {
        let home = match (&args.hooks_dir, &earlier) {
            (Some(dir), _) => paths::lexical(&paths::absolute(&paths::expand(dir.as_str()))?),
            (None, Some(earlier)) => earlier.home().into(),
            (None, None) => paths::home()?.join(".config/git/hooks"),
        };
        install_dispatchers(&home, args.hooks_dir.is_some(), args.yes || earlier.is_some(), &known)?;
    }
    save_path(&app)?;
    print_coverage(&app)?;
    for hook in known.iter().flat_map(|repository| per_ref::shadowed(repository).unwrap_or_default()) {
        ui::item(Mark::Warning, hook.cause);
        ui::remedy(hook.remedy);
    }
    Ok(ExitCode::SUCCESS)
}

fn install_dispatchers(home: &Utf8Path, is_chosen: bool, may_take_over: bool, known: &[Repository]) -> Result<()> {
    let is_foreign =
        |dir: &String| paths::real(dir.as_ref()) != paths::real(home) && !dispatcher::is_ours(dir.as_ref());
    let foreign = dispatcher::hooks_path(Settings::Global)?.filter(is_foreign);
    if let Some(dir) = foreign.as_ref().filter(|_| !may_take_over) {
        return Err(problem(
            format!("core.hooksPath is {dir}, which is not ours"),
            "add --yes to take it over: its hooks still run, and `uninstall` puts it back",
        ));
    }
    let dir = dispatcher::install(Settings::Global, home, is_chosen, known)?;
    declared::uninstall(Settings::Global)?;
    ui::item(Mark::Good, format!("Wrote dispatchers to {dir}, and pointed the global core.hooksPath there"));
    for displaced in Installed::find(Settings::Global)?.iter().flat_map(Installed::displaced) {
        ui::line(format!("  The hooks in {displaced} still run; for other events, each repository's own do."));
    }
    ui::item(Mark::Warning, "That setting gets in the way of some tools. Git 2.54 and later do without it.");
    ui::line("  husky sets its own, and so bypasses us: run `codeindex-sync install-repo` there");
    ui::line("  pre-commit and lefthook refuse to install: run them with GIT_CONFIG_GLOBAL=/dev/null");
    ui::line("  git-lfs works, but set it up with `git lfs install --skip-repo`, never --force");
    if !dir.join(per_ref::REFERENCE_TRANSACTION).exists() {
        ui::line(
            "  a repository's reference-transaction hook does not run until you run `codeindex-sync install` in it",
        );
    }
    Ok(())
}

/// Hooks and timers may run with a bare PATH, and must still find each backend's launcher.
pub fn save_path(app: &App) -> Result<()> {
    launch::save_path(&app.state, checkout_here().as_deref())
}

fn print_coverage(App { state, config, .. }: &App) -> Result<()> {
    let under_root = config.root().map(|root| format!(", and every repository under {root}")).unwrap_or_default();
    ui::item(Mark::Note, format!("Hooks follow each project that you sync or search by hand{under_root}:"));
    let repositories = discovery::followed(state, config)?;
    if repositories.is_empty() {
        ui::line("  none yet; run `codeindex-sync sync` in a repository");
    }
    for Repository { top, .. } in &repositories {
        match coverage::check(Settings::Local(top)) {
            Ok(Coverage::Broken { cause, remedy }) => {
                ui::item(Mark::Warning, format!("{top} is not covered: {cause}"));
                ui::remedy(remedy);
            }
            Ok(_) => ui::line(format!("  {top}")),
            Err(failure) => ui::item(Mark::Warning, format!("{top}: {failure:#}")),
        }
    }
    Ok(())
}

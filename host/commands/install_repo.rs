use std::process::ExitCode;

use anyhow::Result;

use super::context::{RepoArg, open_app};
use super::install;
use crate::git::Settings;
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, Installed};
use crate::ui::{self, Mark};
use crate::worker::follow::{self, Following};

/// Make git wake us in one repository
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    repo: RepoArg,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let app = open_app()?;
    let (repository, dir) = args.repo.resolve()?;
    let top = repository.main().top;
    let settings = Settings::Local(&top);
    let home = (!declared::are_supported()?).then(|| dispatcher::home_for(&repository.main())).transpose()?;
    let is_outdated = |earlier: &Installed| earlier.is_for_one_repository() && home.as_deref() != Some(earlier.home());
    // Its files stay, since a copy of the repository may still use them.
    Installed::find(settings)?.filter(is_outdated).map(|earlier| earlier.restore_setting(settings)).transpose()?;
    if let Some(home) = &home {
        let dir = dispatcher::install(settings, home, false, &[repository.main(), repository.clone()])?;
        ui::item(Mark::Good, format!("Pointed the core.hooksPath of {top} at {dir}; its other hooks still run"));
        ui::line("  If a tool such as husky sets it again, run this command again.");
    } else {
        declared::install(settings)?;
        ui::item(Mark::Good, format!("Declared our hooks in the git config of {top}; other hooks run as before"));
    }
    install::save_path(&app)?;
    let targets = app.config.route(&repository, &dir);
    if targets.is_empty() {
        ui::item(Mark::Warning, "No provider claims this repository yet; see `codeindex-sync claim`");
    }
    targets
        .iter()
        .try_for_each(|target| follow::start(&app.state, target, Following::EveryProvider))
        .map(|()| ExitCode::SUCCESS)
}

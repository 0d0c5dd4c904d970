//! Makes git run our hooks in one repository, and follows that repository.

use anyhow::Result;
use camino::Utf8PathBuf;

use super::{Folder, Steps};
use crate::app::App;
use crate::git::GitConfig;
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};
use crate::hooks::installation::{self, ChosenBy};
use crate::worker::follow::{self, FollowScope};

pub enum Step {
    Declared {
        top: Utf8PathBuf,
    },
    WroteDispatchers {
        top: Utf8PathBuf,
        dir: Utf8PathBuf,
    },
    /// No provider claims the repository, so the hooks have nothing to do yet.
    Unclaimed,
}

pub fn run(app: &App, folder: &Folder, on_step: impl FnMut(&Step)) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let main = folder.checkout.main_worktree();
        let (top, settings) = (main.top.clone(), GitConfig::Local(&main.top));
        let home = (!declared::are_supported()?)
            .then(|| dispatcher::dir_for_repository(&main))
            .transpose()?;
        let is_outdated = |earlier: &InstalledDispatchers| {
            earlier.is_for_one_repository() && home.as_deref() != Some(earlier.base_dir())
        };
        if let Some(earlier) = InstalledDispatchers::find(settings)?.filter(is_outdated) {
            // The earlier dispatchers' files stay, since a copy of the repository may still use them.
            earlier.restore_hooks_path(settings)?;
        }
        done.push(match &home {
            Some(home) => {
                let dir = installation::install(
                    settings,
                    home,
                    ChosenBy::Program,
                    &[main.clone(), folder.checkout.clone()],
                )?;
                Step::WroteDispatchers { top, dir }
            }
            None => declared::install(settings).map(|()| Step::Declared { top })?,
        });
        super::install::save_path(app)?;
        let targets = folder.targets(&app.config);
        done.extend(targets.is_empty().then_some(Step::Unclaimed));
        targets
            .iter()
            .try_for_each(|target| follow::start(&app.state, target, FollowScope::EveryProvider))
    })
}

//! Makes git run our hooks in every repository: declared in its config where it supports that, and
//! otherwise as a folder of dispatchers.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::Steps;
use super::folder::{current_checkout, known_repositories};
use crate::app::App;
use crate::error::problem;
use crate::git::{GitConfig, Repository};
use crate::hooks::coverage::{self, Coverage};
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};
use crate::hooks::installation::{self, ChosenBy};
use crate::hooks::per_ref::{self, ShadowedHook};
use crate::mcp::launch;
use crate::paths;
use crate::worker::discovery;

const DEFAULT_HOOKS_DIR: &str = ".config/git/hooks";

pub struct Request<'a> {
    /// Use dispatchers in this folder, whatever git supports.
    pub hooks_dir: Option<&'a Utf8Path>,
    /// The user agrees to replace a `core.hooksPath` that names someone else's folder.
    pub may_take_over: bool,
}

pub enum Step {
    Declared,
    /// Declared hooks have replaced our dispatchers. `restored` is the `core.hooksPath` that was put back.
    RemovedDispatchers {
        dir: Utf8PathBuf,
        restored: Option<String>,
    },
    WroteDispatchers {
        dir: Utf8PathBuf,
        /// The folders whose hooks the dispatchers also run.
        displaced: Vec<String>,
        /// Whether a `reference-transaction` hook of some other repository would run.
        runs_reference_hooks: bool,
    },
    /// The checkouts that hooks follow, each with whether our hooks fire there.
    Following {
        root: Option<Utf8PathBuf>,
        checkouts: Vec<(Utf8PathBuf, Result<Coverage>)>,
    },
    Shadowed(ShadowedHook),
}

pub fn run(app: &App, request: Request, on_step: impl FnMut(&Step)) -> Result<Vec<Step>> {
    Steps::record(on_step, |done| {
        let (earlier, known) = (
            InstalledDispatchers::find(GitConfig::Global)?,
            known_repositories(app)?,
        );
        let others_rely_on_earlier = earlier
            .as_ref()
            .is_some_and(InstalledDispatchers::has_dependent_foreign_hooks);
        if request.hooks_dir.is_none() && declared::are_supported()? && !others_rely_on_earlier {
            declared::install(GitConfig::Global)?;
            done.push(Step::Declared);
            if let Some(earlier) = earlier {
                earlier.restore_hooks_path(GitConfig::Global)?;
                earlier.delete_files()?;
                done.push(Step::RemovedDispatchers {
                    restored: earlier.original_hooks_path().map(Into::into),
                    dir: earlier.dir,
                });
            }
        } else {
            done.push(write_dispatchers(request, earlier, &known)?);
        }
        save_path(app)?;
        let followed = discovery::followed_checkouts(&app.state, &app.config)?.into_iter();
        let checkouts = followed
            .map(|Repository { top, .. }| (top.clone(), coverage::check(GitConfig::Local(&top))))
            .collect();
        done.push(Step::Following {
            root: app.config.root(),
            checkouts,
        });
        done.extend(
            known
                .iter()
                .flat_map(|repository| per_ref::find_shadowed_hooks(repository).unwrap_or_default())
                .map(Step::Shadowed),
        );
        Ok(())
    })
}

fn write_dispatchers(
    request: Request,
    earlier: Option<InstalledDispatchers>,
    known: &[Repository],
) -> Result<Step> {
    let (home, chosen_by) = match (request.hooks_dir, &earlier) {
        (Some(dir), _) => (
            paths::normalize(&paths::absolute(&paths::expand_tilde(dir.as_str()))?),
            ChosenBy::User,
        ),
        (None, Some(earlier)) => (earlier.base_dir().into(), ChosenBy::Program),
        (None, None) => (
            paths::home_dir()?.join(DEFAULT_HOOKS_DIR),
            ChosenBy::Program,
        ),
    };
    let is_foreign = |dir: &String| {
        paths::resolve_symlinks(dir.as_ref()) != paths::resolve_symlinks(&home)
            && !dispatcher::contains_dispatchers(dir.as_ref())
    };
    let foreign = dispatcher::hooks_path(GitConfig::Global)?.filter(is_foreign);
    if let Some(dir) = foreign.filter(|_| !request.may_take_over && earlier.is_none()) {
        return Err(problem(
            format!("core.hooksPath is {dir}, which is not ours"),
            "add --yes to take it over: its hooks still run, and `uninstall` puts it back",
        ));
    }
    let dir = installation::install(GitConfig::Global, &home, chosen_by, known)?;
    declared::uninstall(GitConfig::Global)?;
    Ok(Step::WroteDispatchers {
        displaced: InstalledDispatchers::find(GitConfig::Global)?
            .iter()
            .flat_map(InstalledDispatchers::displaced_folders)
            .cloned()
            .collect(),
        runs_reference_hooks: dir.join(per_ref::REFERENCE_TRANSACTION).exists(),
        dir,
    })
}

/// Hooks and timers may run with a bare PATH, and must still find each backend's command.
pub(super) fn save_path(app: &App) -> Result<()> {
    launch::save_path(&app.state, current_checkout().as_deref())
}

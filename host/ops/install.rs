//! The `install` operation, which makes git run our hooks in every repository.
//!
//! If git supports it, the hooks are declared in git's global config. Otherwise the global
//! `core.hooksPath` is pointed at a folder of *dispatchers*: scripts that run our hook, and also
//! the user's hook of the same name.

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};

use super::StepRecorder;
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

/// The default folder for the dispatchers, relative to the home folder.
const DEFAULT_HOOKS_DIR: &str = ".config/git/hooks";

/// The options of `run`.
pub struct InstallRequest<'a> {
    /// Use dispatchers in this folder, even if git supports declared hooks.
    pub hooks_dir: Option<&'a Utf8Path>,
    /// Whether the user agrees to replace a `core.hooksPath` that names someone else's folder.
    pub may_take_over: bool,
}

/// A step that `run` reports.
pub enum InstallStep {
    /// Our hooks were declared in git's global config.
    Declared,
    /// The dispatchers of an earlier installation were removed, because declared hooks replace
    /// them.
    RemovedDispatchers {
        dir: Utf8PathBuf,
        /// The `core.hooksPath` that was put back, or `None` if the setting was removed.
        restored: Option<String>,
    },
    /// Dispatchers were written, and the global `core.hooksPath` points at them.
    WroteDispatchers {
        dir: Utf8PathBuf,
        /// The folders that `core.hooksPath` named earlier. The dispatchers also run the hooks
        /// there.
        displaced: Vec<String>,
        /// Whether there is a dispatcher for `reference-transaction`. Without it, git does not run
        /// a repository's own hook of that name.
        runs_reference_hooks: bool,
    },
    /// A summary of the checkouts that the hooks follow, that is, keep indexed.
    Following {
        /// The folder under which every repository is followed, if one is configured.
        root: Option<Utf8PathBuf>,
        /// The top folder of each followed checkout, and whether our hooks fire there.
        checkouts: Vec<(Utf8PathBuf, Result<Coverage>)>,
    },
    /// A repository has a hook of its own that our hooks keep from running.
    Shadowed(ShadowedHook),
}

/// Installs our hooks globally, and saves the user's `PATH` for them. Then reports the repositories
/// that the hooks cover, and any other hooks that they keep from running.
pub fn run(
    app: &App,
    request: InstallRequest,
    on_step: impl FnMut(&InstallStep),
) -> Result<Vec<InstallStep>> {
    let mut steps = StepRecorder::new(on_step);
    let old_dispatchers = InstalledDispatchers::find(GitConfig::Global)?;
    let repositories = known_repositories(app)?;

    // Declaring hooks removes the old dispatchers, which may be all that runs another tool's hooks.
    let other_hooks_need_dispatchers = old_dispatchers
        .as_ref()
        .is_some_and(InstalledDispatchers::has_dependent_foreign_hooks);
    let should_declare_hooks =
        request.hooks_dir.is_none() && declared::are_supported()? && !other_hooks_need_dispatchers;
    if should_declare_hooks {
        declared::install(GitConfig::Global)?;
        steps.record(InstallStep::Declared);
        if let Some(old_dispatchers) = old_dispatchers {
            steps.record(remove_dispatchers(old_dispatchers)?);
        }
    } else {
        steps.record(write_dispatchers(request, old_dispatchers, &repositories)?);
    }
    save_path_variable(app)?;

    steps.record(check_followed_checkouts(app)?);
    for repository in &repositories {
        // The hooks are installed by now, so a repository in which git fails is only skipped.
        let shadowed_hooks = per_ref::find_shadowed_hooks(repository).unwrap_or_default();
        for shadowed_hook in shadowed_hooks {
            steps.record(InstallStep::Shadowed(shadowed_hook));
        }
    }
    Ok(steps.into_vec())
}

/// Restores the global `core.hooksPath`, and deletes the dispatchers.
fn remove_dispatchers(dispatchers: InstalledDispatchers) -> Result<InstallStep> {
    dispatchers.restore_hooks_path(GitConfig::Global)?;
    dispatchers.delete_files()?;

    let restored = dispatchers.original_hooks_path().map(String::from);
    Ok(InstallStep::RemovedDispatchers {
        dir: dispatchers.dir,
        restored,
    })
}

/// Writes the dispatchers, points the global `core.hooksPath` at them, and removes our declared
/// hooks. Fails if `core.hooksPath` names someone else's folder, unless `may_take_over` is set.
fn write_dispatchers(
    request: InstallRequest,
    old_dispatchers: Option<InstalledDispatchers>,
    repositories: &[Repository],
) -> Result<InstallStep> {
    let base_dir = choose_base_dir(request.hooks_dir, old_dispatchers.as_ref())?;
    let chosen_by = if request.hooks_dir.is_some() {
        ChosenBy::User
    } else {
        ChosenBy::Program
    };

    // If an earlier installation has set `core.hooksPath`, the setting is already ours.
    let may_replace_hooks_path = request.may_take_over || old_dispatchers.is_some();
    if let Some(hooks_path) = dispatcher::hooks_path(GitConfig::Global)?
        && is_foreign_hooks_dir(Utf8Path::new(&hooks_path), &base_dir)
        && !may_replace_hooks_path
    {
        return Err(problem(
            format!("core.hooksPath is {hooks_path}, which is not ours"),
            "add --yes to take it over: its hooks still run, and `uninstall` puts it back",
        ));
    }

    // The scripts go into `dir`, which is `base_dir`, or a subfolder if `base_dir` has other hooks.
    let dir = installation::install(GitConfig::Global, &base_dir, chosen_by, repositories)?;
    declared::uninstall(GitConfig::Global)?;

    let displaced = match InstalledDispatchers::find(GitConfig::Global)? {
        Some(new_dispatchers) => new_dispatchers.displaced_folders().to_vec(),
        None => Vec::new(),
    };
    let runs_reference_hooks = dir.join(per_ref::REFERENCE_TRANSACTION).exists();
    Ok(InstallStep::WroteDispatchers {
        dir,
        displaced,
        runs_reference_hooks,
    })
}

/// Returns the folder for the dispatchers: the one that the user named, or else the folder of the
/// earlier installation, or else the default.
fn choose_base_dir(
    requested_dir: Option<&Utf8Path>,
    old_dispatchers: Option<&InstalledDispatchers>,
) -> Result<Utf8PathBuf> {
    if let Some(requested_dir) = requested_dir {
        let expanded_dir = paths::expand_tilde(requested_dir.as_str());
        let absolute_dir = paths::absolute(&expanded_dir)?;
        return Ok(paths::normalize(&absolute_dir));
    }
    if let Some(old_dispatchers) = old_dispatchers {
        return Ok(old_dispatchers.base_dir().to_path_buf());
    }
    Ok(paths::home_dir()?.join(DEFAULT_HOOKS_DIR))
}

/// Returns whether `hooks_dir` is someone else's: it is not `our_dir`, and holds no dispatchers.
fn is_foreign_hooks_dir(hooks_dir: &Utf8Path, our_dir: &Utf8Path) -> bool {
    let is_our_dir = paths::resolve_symlinks(hooks_dir) == paths::resolve_symlinks(our_dir);
    !is_our_dir && !dispatcher::contains_dispatchers(hooks_dir)
}

/// Checks whether our hooks fire in each followed checkout.
fn check_followed_checkouts(app: &App) -> Result<InstallStep> {
    let mut checkouts = Vec::new();
    for checkout in discovery::followed_checkouts(&app.state, &app.config)? {
        let hook_coverage = coverage::check(GitConfig::Local(&checkout.top));
        checkouts.push((checkout.top, hook_coverage));
    }
    Ok(InstallStep::Following {
        root: app.config.root(),
        checkouts,
    })
}

/// Saves the user's `PATH` in the state folder. Hooks and timers may run with a minimal `PATH`, and
/// must still find each backend's command. Relative folders and the current checkout's
/// `node_modules/.bin` are left out, since a repository could put its own program there.
pub(super) fn save_path_variable(app: &App) -> Result<()> {
    launch::save_path(&app.state, current_checkout().as_deref())
}

/// Returns whether our global hooks are installed, and work.
pub fn is_installed() -> bool {
    matches!(coverage::check(GitConfig::Global), Ok(Coverage::Covered(_)))
}

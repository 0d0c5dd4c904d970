//! The `uninstall` operation, which removes our hooks from git's global config and stops the
//! watchers. Also lists what remains on the machine afterwards.

use std::collections::HashSet;
use std::os::unix::fs::MetadataExt;

use anyhow::Result;
use camino::{Utf8Path, Utf8PathBuf};
use walkdir::WalkDir;

use super::setup::{self, Connection};
use super::{StepRecorder, schedule, watch};
use crate::config::Config;
use crate::error::{problem, shell_quote};
use crate::git::GitConfig;
use crate::hooks::declared;
use crate::hooks::dispatcher::{self, InstalledDispatchers};
use crate::locations::Locations;
use crate::search::ripgrep::{launcher, on_path};
use crate::state::{self, State, files};
use crate::track::inventory;
use crate::worker::discovery;
use crate::{app, paths, program, sandbox};

/// A step that `run` reports.
pub enum UninstallStep {
    /// This many watchers were stopped.
    StoppedWatchers(usize),
    /// The hooks that we declared as `hook.*` keys were removed from git's global config.
    RemovedDeclaredHooks,
    /// The global `core.hooksPath` no longer points at our hook scripts (see [`dispatcher`]).
    RestoredHooksPath,
}

/// Removes our global hooks, stops every watcher, and returns the steps that were needed. Fails if
/// there was nothing to undo, not even of `setup`, and the global `core.hooksPath` names someone else's folder.
pub fn run(
    state: &State,
    has_undone_setup: bool,
    on_step: impl FnMut(&UninstallStep),
) -> Result<Vec<UninstallStep>> {
    let mut steps = StepRecorder::new(on_step);

    let had_declared_hooks = declared::uninstall(GitConfig::Global)?;
    if had_declared_hooks {
        steps.record(UninstallStep::RemovedDeclaredHooks);
    }

    let every_checkout = None;
    let stopped_checkouts = watch::stop(state, every_checkout)?;
    if !stopped_checkouts.is_empty() {
        steps.record(UninstallStep::StoppedWatchers(stopped_checkouts.len()));
    }

    let dispatchers = InstalledDispatchers::find(GitConfig::Global)?;
    let hooks_path = dispatcher::hooks_path(GitConfig::Global)?;
    if let Some(dispatchers) = dispatchers {
        dispatchers.restore_hooks_path(GitConfig::Global)?;
        // Keep the scripts of version 0.5, as its own `uninstall` did, because a repository's
        // `core.hooksPath` may point at them.
        let is_from_0_5 = dispatchers.lacks_record();
        if !is_from_0_5 {
            dispatchers.delete_files()?;
        }
        steps.record(UninstallStep::RestoredHooksPath);
    } else if let Some(hooks_path) = hooks_path
        && steps.recorded().is_empty()
        && !has_undone_setup
    {
        return Err(problem(
            format!("core.hooksPath is {hooks_path}, which is not ours"),
            "there is nothing to uninstall; to unset it anyway: git config --global --unset core.hooksPath",
        ));
    }
    Ok(steps.into_vec())
}

/// Something of ours that `uninstall` leaves on the machine.
pub struct Leftover {
    pub description: String,
    /// The size on disk. It is `None` if the size is negligible, or if a server holds the data.
    pub bytes: Option<u64>,
    /// The shell command that removes the leftover or, if there is none, what to do by hand.
    pub removal_command: String,
}

impl Leftover {
    /// Returns a leftover that this program removes when it is run with `arguments`.
    fn for_subcommand(description: impl Into<String>, arguments: &str) -> Self {
        Self {
            description: description.into(),
            bytes: None,
            removal_command: format!("{} {arguments}", program::NAME),
        }
    }

    /// Returns a leftover that is a single file.
    fn for_file(label: &str, file: &Utf8Path) -> Self {
        Self {
            description: format!("{label}: {file}"),
            bytes: Some(total_file_size(&[file.to_path_buf()])),
            removal_command: format!("rm {}", shell_quote(file)),
        }
    }

    /// Returns a leftover for our part of `dir`, or `None` if `dir` is missing or no part is ours.
    ///
    /// An environment variable can make `dir` a folder that holds other files too, such as the home
    /// folder. The removal command then names only the entries whose names `is_our_entry` accepts.
    fn for_dir(label: &str, dir: &Utf8Path, is_our_entry: impl Fn(&str) -> bool) -> Option<Self> {
        if !dir.exists() {
            return None;
        }
        let entries = files::list_all(dir).ok()?;

        let mut our_entries = Vec::new();
        let mut has_other_entries = false;
        for entry in entries {
            if entry.file_name().is_some_and(&is_our_entry) {
                our_entries.push(entry);
            } else {
                has_other_entries = true;
            }
        }

        // A folder that is named after this program counts as ours, whatever else it holds.
        let is_whole_dir_ours = !has_other_entries || dir.ends_with(program::NAME);
        let paths_to_remove = if is_whole_dir_ours {
            vec![dir.to_path_buf()]
        } else {
            our_entries
        };
        if paths_to_remove.is_empty() {
            return None;
        }

        let quoted_paths: Vec<String> = paths_to_remove.iter().map(shell_quote).collect();
        Some(Self {
            description: format!("{label}: {dir}"),
            bytes: Some(total_file_size(&paths_to_remove)),
            removal_command: format!("rm -r {}", quoted_paths.join(" ")),
        })
    }
}

/// Returns what remains after `run`, in the order in which to remove it. The config and the program
/// come last, because the earlier removal commands need them.
///
/// The list only informs the user, so anything that cannot be inspected is left out.
pub fn find_leftovers(locations: &Locations) -> Vec<Leftover> {
    let state = State::new(locations);
    let config = app::load_config(locations).unwrap_or_default();

    let mut leftovers = Vec::new();
    if schedule::is_installed().unwrap_or(false) {
        let description = "The timer, which goes on syncing";
        leftovers.push(Leftover::for_subcommand(description, "unschedule"));
    }
    leftovers.extend(find_repository_hooks(&state, &config));
    leftovers.extend(find_rg_scripts());
    for Connection {
        agent, config_file, ..
    } in setup::find_connections(&state)
    {
        leftovers.push(Leftover {
            description: format!("The entry that starts our server in {}", agent.title()),
            bytes: None,
            removal_command: format!("delete it from {config_file}"),
        });
    }
    leftovers.extend(find_server_indexes(&state, &config));
    leftovers.extend(find_own_files(locations));
    leftovers
}

/// Returns a leftover for each repository that has hooks from `install-repo`.
fn find_repository_hooks(state: &State, config: &Config) -> Vec<Leftover> {
    let mut leftovers = Vec::new();
    for checkout in discovery::known_checkouts(state, config).unwrap_or_default() {
        let top = &checkout.top;
        // Skip linked worktrees, which share the git config of their main worktree.
        if !checkout.is_linked() && has_hooks_from_install_repo(top) {
            let description = format!("Our hooks in {top}");
            let arguments = format!("uninstall-repo {}", shell_quote(top));
            leftovers.push(Leftover::for_subcommand(description, &arguments));
        }
    }
    leftovers
}

fn has_hooks_from_install_repo(top: &Utf8Path) -> bool {
    let git_config = GitConfig::Local(top);
    if declared::are_installed(git_config).unwrap_or(false) {
        return true;
    }

    // Otherwise, the repository's `core.hooksPath` may point at our hook scripts (dispatchers).
    match InstalledDispatchers::find(git_config) {
        Ok(Some(dispatchers)) => dispatchers.is_for_one_repository(),
        Ok(None) | Err(_) => false,
    }
}

/// Returns a leftover for each `rg` on `PATH` that `install-rg` made.
fn find_rg_scripts() -> Vec<Leftover> {
    let mut leftovers = Vec::new();
    for rg_path in on_path::find_all_rg() {
        if !launcher::is_launcher(&rg_path) {
            continue;
        }
        let Ok(script_path) = paths::to_utf8(rg_path) else {
            continue;
        };

        // `uninstall-rg` takes the folder that holds the script.
        let folder = script_path.parent().unwrap_or(&script_path);
        let description = format!("Our stand-in for ripgrep, {script_path}");
        let arguments = format!("uninstall-rg {}", shell_quote(folder));
        leftovers.push(Leftover::for_subcommand(description, &arguments));
    }
    leftovers
}

/// Returns a leftover for each index that is kept by an MCP server that we start ourselves.
fn find_server_indexes(state: &State, config: &Config) -> Vec<Leftover> {
    let mut leftovers = Vec::new();
    for target in inventory::all_targets(state).unwrap_or_default() {
        let project = &target.project;
        let provider = &target.provider;
        // Only a server that we start keeps its index on this machine.
        let has_stdio_server = config
            .provider(provider)
            .is_some_and(|entry| entry.backend.is_stdio());
        if !has_stdio_server {
            continue;
        }

        let description = format!("The index that the server of {provider} keeps of {project}");
        let arguments = format!(
            "remove {} --provider {}",
            shell_quote(project),
            shell_quote(provider)
        );
        leftovers.push(Leftover::for_subcommand(description, &arguments));
    }
    leftovers
}

/// Returns whether `cache_dir` holds anything but our compiled plugins.
fn has_foreign_files(cache_dir: &Utf8Path) -> bool {
    // A folder that is missing holds nothing.
    let entries = files::list_all(cache_dir).unwrap_or_default();
    entries
        .iter()
        .any(|entry| !entry.file_name().is_some_and(sandbox::is_cache_file))
}

/// Returns the leftovers for the state folder, the cache, the config file and the program.
fn find_own_files(locations: &Locations) -> Vec<Leftover> {
    let mut leftovers = Vec::new();

    let state_dir = &locations.state_dir;
    let cache_dir = &locations.cache_dir;
    // A state folder that holds other files too may have had a `cache` before we first used it.
    let has_foreign_cache = has_foreign_files(&state_dir.join("cache"));
    let is_our_state_entry = |name: &str| {
        if name == "cache" && has_foreign_cache {
            return false;
        }
        state::is_own_entry(name)
    };
    let state_label = "Indexes, plugins and the log";
    if let Some(leftover) = Leftover::for_dir(state_label, state_dir, is_our_state_entry) {
        leftovers.push(leftover);
    }

    let is_removed_with_state = cache_dir.starts_with(state_dir) && !has_foreign_cache;
    let cache_label = "Compiled plugins";
    if !is_removed_with_state
        && let Some(leftover) = Leftover::for_dir(cache_label, cache_dir, sandbox::is_cache_file)
    {
        leftovers.push(leftover);
    }

    if locations.config_file.exists() {
        leftovers.push(Leftover::for_file("The config", &locations.config_file));
    }
    if let Ok(program_path) = program::stable_path()
        && program_path.exists()
    {
        leftovers.push(Leftover::for_file("The program", &program_path));
    }
    leftovers
}

/// Returns the total size in bytes of the files at or under `roots`. Unreadable entries are
/// skipped.
fn total_file_size(roots: &[Utf8PathBuf]) -> u64 {
    // Worktrees and clones share their index files by hard links, and a shared file counts only
    // once.
    let mut counted_files = HashSet::new();
    let mut total_bytes = 0;

    for root in roots {
        let readable_entries = WalkDir::new(paths::resolve_symlinks(root))
            .into_iter()
            .flatten();
        for entry in readable_entries {
            let Ok(metadata) = entry.metadata() else {
                continue;
            };
            if !metadata.is_file() {
                continue;
            }
            let is_new_file = counted_files.insert((metadata.dev(), metadata.ino()));
            if is_new_file {
                total_bytes += metadata.len();
            }
        }
    }
    total_bytes
}
